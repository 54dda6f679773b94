"""What the ledger holds of a run's templates."""

from typing import NamedTuple

from msgspec import Struct, field

from tasks.model.stored import Record, Spend
from traverse.engine.division import Division
from traverse.fetch.snapshot import SnapshotInfo
from traverse.templates.state import Choice, Learned, Reading

# Rules that fit the model's answers are told apart by what they find on waiting pages, so some must have gathered.
PAGES_TO_COMPARE = 30


class Shape(Record):
    """What a prepared page needs to join a group."""

    layout: list[int]
    # The group whose rules have read it. With one, the layout is not needed, and is left empty.
    group: str | None = None


class Member(Struct):
    n: int


class AnsweredPage(Record):
    """A page that the model has read whole, and where its envelope is."""

    n: int
    snapshot: SnapshotInfo
    text_digest: str
    pack: str
    line: int


class Group(Record):
    """A run's pages of one site and layout. Every step that adds a page rewrites it, so it holds little else."""

    key: str
    site: str
    layout: list[int]
    waiting: list[Member] = []
    # With the model now, and answered by it since the last review.
    asked: list[Member] = []
    examples: list[AnsweredPage] = field(default=[], name="new_examples")
    in_review: bool = False
    # The model is done with what the last review asked.
    is_due: bool = False
    # So many waiting pages call for a review.
    review_at: int = PAGES_TO_COMPARE
    # How many pages the last review saw and left waiting.
    undecided: int = 0
    given_up: bool = False
    # Pages that were asked and gave no example, and pages that rules answered.
    failed: int = 0
    answered_in_all: int = 0
    # The fields that the run's notes name as left to the model.
    unlearned: list[str] = []


class Learning(Record):
    """What a group has learned. Only its reviews write it."""

    template: str
    # A digest of the endpoints whose answers it comes from.
    taught_by: str
    learned: Learned
    examples: list[AnsweredPage] = []


class Revision(Record):
    """Tells the prepare stage that a group has rules, and by `digest` which `Learning` is the latest."""

    layout: list[int]
    digest: str


class KnownGroup(NamedTuple):
    key: str
    layout: list[int]
    # As the ledger holds it: text is quicker to pass to a process than what it decodes to.
    learning: str


class PageReading(Record):
    """What a group's rules found on a page, kept so that the page need not be parsed again."""

    reading: Reading
    # The page's answer if a review chooses among `rules`. None if they leave it all to the model.
    division: Division | None
    # For each field that rules answer, the ids of those that give this answer.
    rules: dict[str, list[int | None]] = {}

    def is_answer_to(self, template: str, choice: Choice) -> bool:
        if self.division and self.division.template != template:
            return False
        return self.rules.keys() == choice.keys() and all(rule in self.rules[path] for path, rule in choice.items())


class Candidate(Record):
    """What a page that a template may answer carries with its prepared text."""

    # Of the stored division.
    key: str
    # What the model would likely cost for the whole page.
    likely: Spend = Spend()
    read: PageReading | None = None
    # The division of an earlier run, for the same text.
    reused: Division | None = None
