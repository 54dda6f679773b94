"""What is known of one layout, and what its rules found on a page. Both are stored, so neither holds a page's text."""

from typing import Any, Self

from msgspec import Struct, json

from traverse.base.schema import Field

# A rule as a job writes it.
RuleData = dict[str, Any]
# For each field that rules answer on a page, the id of the rule. None says that the field is absent.
Choice = dict[str, int | None]
# When a page was fetched, and its number. Pages are ordered in time, since a site changes over time.
Order = tuple[str, int]

# How a rule did on an example.
RIGHT = "+"
WRONG = "-"
# It found what the model gave, if anything, and more. That may be the model's omission.
EXTRA = "?"
MISSED = "."
BOTH_EMPTY = "0"
UNKNOWN = " "
# What the model said of a field, besides UNKNOWN.
GIVEN = "v"
NOT_GIVEN = "n"

_FIRST_INTERVAL = 25
_INTERVAL_GROWTH = 1.6
_LONGEST_INTERVAL = 1_000
_EXAMPLES_READ_AGAIN = 12


def is_learnable(field: Field) -> bool:
    """Whether a rule could give the field's value: whether it stands on the page as one piece of text."""
    return field.get("inferenceType") != "inferred" and field["type"] not in ("array", "object")


class Candidate(Struct, array_like=True):
    """A rule that fitted at least one of the model's answers."""

    id: int
    rule: RuleData
    # One character for each of the layout's examples.
    record: str
    # Digests of the first two different answers that it got right.
    answers: list[int]

    @property
    def is_proved(self) -> bool:
        """A menu or a footer can repeat one value by chance, so a rule must have followed a change of value."""
        needed = 2 if len(self.answers) > 1 or "value" in self.rule else 8
        return self.record.count(RIGHT) >= needed


class FieldState(Struct, omit_defaults=True):
    # The best first.
    candidates: list[Candidate] = []
    next_id: int = 0
    # One character for each of the layout's examples.
    said: str = ""
    # Features of values that the model agreed with, and how often it passed over a value with some other feature.
    confirmed: list[int] = []
    refused: dict[int, int] = {}
    # Selectors for the parts of a page where evidence has stood, and how often they held the next evidence.
    regions: list[str] = []
    region_hits: int = 0
    region_misses: int = 0
    # The examples with no evidence at all, and the words that all evidence has had.
    absences: int = 0
    cues: list[str] = []
    # In this run: pages asked to settle this field, and pages on which rules answered it.
    lessons: int = 0
    answered: int = 0
    checks: int = 0
    disagreements: int = 0
    is_given_up: bool = False


class Learned(Struct, omit_defaults=True):
    """All that is known of one layout."""

    # Rises when rules are added, the best is dropped or a region changes, which outdates every reading.
    edition: int = 0
    # The pages that the model answered, in order. Those of earlier runs have negative numbers.
    examples: list[Order] = []
    fields: dict[str, FieldState] = {}
    # Features of whole pages that the model has read. The sure ones cannot hide a value that it omitted.
    seen: list[int] = []
    sure: list[int] = []
    # Since the last disagreement: checks passed, and pages asked for a minor novelty.
    streak: int = 0
    idle_asks: int = 0

    @property
    def check_every(self) -> int:
        """How many pages wait for one check."""
        return min(round(_FIRST_INTERVAL * _INTERVAL_GROWTH ** min(self.streak, 20)), _LONGEST_INTERVAL)

    def wanted_examples(self) -> list[int]:
        """The pages on which new rules are tried."""
        return [n for _, n in self.examples if n >= 0][-_EXAMPLES_READ_AGAIN:]

    def copy(self) -> Self:
        """It shares nothing with this one. Going through JSON is many times quicker than `deepcopy`."""
        return json.decode(json.encode(self), type=type(self))

    def for_next_run(self) -> Self:
        """The rules and their evidence, without this run's counts."""
        kept = self.copy()
        kept.examples = [("", n) for n in range(-len(self.examples), 0)]
        kept.streak = 0
        for field in kept.fields.values():
            field.lessons = field.answered = field.checks = field.disagreements = 0
            field.is_given_up = False
        return kept


class Outcome(Struct, array_like=True, omit_defaults=True):
    """What some of a field's rules agree on, on one page. Rules that found nothing have no outcome."""

    rules: list[int]
    digest: int
    # Features that the model has not confirmed. A major one is always asked about, and a minor one if it recurs.
    major: list[int] = []
    minor: list[int] = []
    # Where each value starts, for a field of a list.
    starts: list[int] = []


class Reading(Struct, array_like=True):
    """What a layout's rules found on one page."""

    order: Order
    edition: int
    outcomes: dict[str, list[Outcome]]
    # The page's features that are not sure: kinds of element, forms of line, and labels with a field's name in them.
    elements: list[int]
    lines: list[int]
    labels: list[int]
    element_count: int
    # For each field, the labels of it that are on the page.
    mentions: dict[str, list[int]] = {}
