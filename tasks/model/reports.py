"""What the stages tell the coordinator."""

from msgspec import Struct, field

from tasks.model.stored import Extracted, Plain, Spend, Status
from tasks.model.stored_run import Checks
from tasks.model.templates import Shape
from traverse.fetch.outcomes import Progress, RenderEscalation
from traverse.fetch.snapshot import SnapshotInfo
from traverse.providers.protocol import Failure


class Report(Struct, omit_defaults=True):
    """Its tag is stored in the ledger, so a class may be renamed but its tag may not."""


class Pace(Struct, omit_defaults=True):
    """What a fetch learned of its host."""

    delay_ms: int | None = None
    ready_at: int = 0
    slow: bool = False


class FetchReport(Report, tag="Fetched"):
    snapshot: SnapshotInfo
    sitemaps: list[str]
    pace: Pace
    render: RenderEscalation | None = None
    # The seed of a crawl has turned out to be a sitemap or a feed.
    is_sitemap: bool = False
    # The details of what the run should remark on, by the name of the note.
    notes: dict[str, str] = {}
    variant: str = ""


class Postponed(Report, tag="Postponed"):
    """The fetch must wait for longer than a worker should, or goes on in a browser."""

    progress: Progress | None
    pace: Pace
    plain: Plain | None = None
    needs_body: bool = False


SNAPSHOT_ARCHIVED = "snapshot-archived"


class Dropped(Report, tag="Dropped"):
    """The page ends here, without prepared text."""

    status: Status
    reason: str
    detail: str | None = None
    retry: bool = False
    # The stored snapshot is no use, so `resume` must fetch the page again.
    refetch: bool = False
    pace: Pace | None = None
    # The envelope that says why preparation failed.
    extracted: Extracted | None = None
    # Of a seed: the sitemaps that robots.txt names.
    sitemaps: list[str] = []


class Crawled(Report, tag="Crawled"):
    links: list[str] = []
    sitemaps: list[str] = []
    traps: list[str] = []
    # Links that carry a credential, with the credential taken out.
    redacted: list[str] = []
    warning: str | None = None
    is_dead_end: bool = False


class PrepareReport(Report, tag="Prepared"):
    """Each chunk has either a stored answer or the most that calling for it could cost."""

    estimates: list[Spend | None]
    saved: Spend
    shape: Shape | None = None
    # The selectors of `extract.keep` that match nothing on the page.
    unmatched_keep: list[str] = []
    # What duplicates share, or nothing if the page can have none, and whether it names its canonical URL.
    content_key: str = ""
    has_canonical: bool = False
    # By chunk, what identical chunks have in common.
    keys: dict[int, str] = {}


class LearnReport(Report, tag="Reviewed"):
    template: str
    # The pages that rules answer, with what the model would have cost, and the pages that the group is to learn from.
    answered: dict[int, Spend]
    ask: list[int]
    # The pages that rules cannot help with. The model reads them like any other.
    unruled: list[int] = []
    # The fields that rules leave to the model, though they are not inferred.
    unlearned: list[str] = field(default=[], name="left_to_model")
    # The digest of the group's new `Learning`.
    revision: str = ""
    check_every: int = 0
    # Those that are new in this review, by field.
    checks: dict[str, Checks] = {}


class Called(Report, tag="Called"):
    failures: list[Failure | None]
    spend: Spend
    # False if the call may have been billed for more than `spend`.
    metered: bool
    # The chunks for which the model spent its whole output cap on reasoning.
    all_reasoning: list[int] = []
    # The prompt was too long, and has enough text to be asked in pieces.
    will_split: bool = False


class Recovered(Report, tag="Recovered"):
    """No call was needed: one that was given up for lost, or one for an identical chunk, had stored its answers."""

    saved: Spend = Spend()


class Deferred(Report, tag="Deferred"):
    """The provider's rate limit leaves no room yet, and the call was not sent."""

    until: int
    spacing_ms: int


class Halted(Report, tag="Halted"):
    """Nothing was sent: the run has stopped, or a unit that only reuses an answer found none."""


class FollowUps(Report, tag="FollowUps"):
    """The page's answers call for more asks. Each has a stored answer, or the most that calling for it could cost."""

    estimates: list[Spend | None]
    saved: Spend
    # As in `PrepareReport`, by the ask's number among all of the page's.
    keys: dict[int, str] = {}


class Assembled(Report, tag="Assembled"):
    status: Status
    extracted: Extracted
    reason: str | None = None
    detail: str | None = None
    retry: bool = False


class Broke(Report, tag="Broke"):
    """The stage raised, or its worker died."""

    reason: str
    detail: str


class Denied(Report, tag="Denied"):
    """The blob store refused the stage for good. No call was sent."""

    detail: str


class HandedBack(Report, tag="HandedBack"):
    """This worker cannot do the unit, and another may. Nothing was paid for."""


AnyReport = (
    FetchReport
    | Postponed
    | Dropped
    | Crawled
    | PrepareReport
    | LearnReport
    | Called
    | Recovered
    | Deferred
    | Halted
    | FollowUps
    | Assembled
    | Broke
    | Denied
    | HandedBack
)
