"""A run's record, with its totals and its sources. It is kept in the bucket, so its fields are a storage format."""

from enum import StrEnum

from msgspec import Struct, field
from msgspec.structs import replace

from tasks.model.stored import DROPS_KEPT, Drop, Extracted, FieldCounts, Row, Spend, Status, Stored
from traverse.engine.cost_guard import Limits

# A trial has this many pages in reserve for dead links, and looks through this many that `extract.only` leaves out.
TRIAL_SPARE_PAGES = 10
TRIAL_SEARCH_PAGES = 100
# The note of a scheduled run that could not list all of a folder or a prefix.
UNLISTED = "source-unlisted"


class Caps(Stored):
    """A run's budget. None is no cap."""

    calls: int | None = None
    tokens: int | None = None
    cost: int | None = None


class RunStop(StrEnum):
    CANCELLED = "cancelled"
    MAX_PROVIDER_CALLS = "max-provider-calls"
    MAX_TOTAL_TOKENS = "max-total-tokens"
    MAX_COST = "max-cost"
    PROVIDER_REFUSED = "provider-refused"
    STORE_REFUSED = "store-refused"
    STORE_DAMAGED = "store-damaged"


class Checks(Struct, array_like=True, frozen=True):
    """How often a field's learned rules were compared with the model, and how often they differed."""

    made: int = 0
    disagreements: int = 0

    def __add__(self, other: "Checks") -> "Checks":
        return Checks(self.made + other.made, self.disagreements + other.disagreements)

    def __sub__(self, other: "Checks") -> "Checks":
        return Checks(self.made - other.made, self.disagreements - other.disagreements)


class Remark(Stored):
    """How often something happened, with the first instance."""

    count: int
    url: str
    detail: str | None = None


class Totals(Stored):
    """Sums over the manifest, kept as it grows."""

    pages: int = 0
    ended: dict[Status, int] = {}
    reasons: dict[str, Remark] = {}
    retryable: int = 0
    proposals: int = 0
    unsupported: int = 0
    lacking_required: int = 0
    reused: int = 0
    saved: Spend = Spend()
    by_provider: int = 0
    by_template: int = 0
    template_saved: Spend = Spend()
    # Partial pages that stopped before any of their text got an answer.
    unread_partial: int = 0
    dropped: int = 0
    # The first for each field.
    drops: list[Drop] = []
    fields: dict[str, FieldCounts] = {}
    # For each required field, the pages that were read and lack it.
    lacking: dict[str, Remark] = {}

    @property
    def read(self) -> int:
        """How many pages were read, whole or in part."""
        return self.ended.get(Status.SUCCESS, 0) + self.ended.get(Status.PARTIAL, 0) - self.unread_partial

    def add(self, row: Row) -> None:
        """Counts a page that has ended."""
        self.ended[row.status] = self.ended.get(row.status, 0) + 1
        if row.reason:
            remark(self.reasons, f"{row.status}/{row.reason}", row.url, row.detail)
        self.retryable += row.retry
        self.reused += row.reused
        self.saved += row.saved
        self.by_provider += bool(row.spend.calls)
        self.by_template += bool(row.template)
        self.template_saved += row.template_saved
        if row.prepared:
            self._add_values(row, row.prepared)

    def _add_values(self, row: Row, extracted: Extracted) -> None:
        self.proposals += extracted.proposals
        self.unsupported += extracted.unsupported
        self.lacking_required += bool(row.lacks_required)
        self.unread_partial += row.status is Status.PARTIAL and extracted.is_unread
        self.dropped += extracted.dropped
        for drop in extracted.drops:
            if len(self.drops) < DROPS_KEPT and all(drop.field != kept.field for kept in self.drops):
                self.drops.append(replace(drop, url=row.url))
        if row.status is Status.FAILED or extracted.is_unread:
            return
        for path, counts in extracted.fields.items():
            self.fields[path] = self.fields.get(path, FieldCounts()) + counts
        for path in extracted.lacks_required:
            # Where only some items lack it, `fields` counts those.
            if not extracted.fields.get(path, FieldCounts()).filled:
                remark(self.lacking, path, row.url)


def remark(remarks: dict[str, Remark], what: str, url: str, detail: str | None = None, count: int = 1) -> None:
    """Adds `count` to the remark named `what`, which keeps the URL and detail of its first instance."""
    remarks.setdefault(what, Remark(0, url, detail)).count += count


class Listing(Stored):
    """The pages that a run starts from, in the bucket."""

    id: str
    parts: int
    pages: int
    # Of each part. Older listings have none.
    checksums: list[str] = []


class Input(Stored):
    """A row of a `sourcesFile` that has other columns than the URL's."""

    # One for each of `Inputs.columns`.
    cells: list[str]
    # Its page. Both are None if its URL cell is empty.
    n: int | None = None
    url: str | None = None


class Inputs(Stored):
    """The other columns of a run's `sourcesFile`, whose rows are in the bucket."""

    columns: list[str]
    # Of each part.
    checksums: list[str]


class Run(Stored):
    """One execution of a job, with its limits and its totals so far."""

    id: str
    name: str
    job_digest: str
    created_at: int
    provider: str
    limits: Limits
    caps: Caps
    priced: bool
    listing: Listing
    refresh: bool = False
    # The run before it in its series.
    previous: str | None = None
    # No other run was at work since that one began.
    follows_directly: bool = False
    scheduled_for: int | None = None
    # Sources that were listed more than once, and are read once.
    repeated_sources: int = 0
    finished_at: int | None = None
    stop: RunStop | None = None
    stop_detail: str | None = None
    # The bucket failed its coordinator, so its record and last rows stay in the ledger. Never true in the bucket.
    unsaved: bool = False
    spend: Spend = Spend()
    # Charged to the budget though never reported: the reservations of calls that were lost or gave no usage.
    presumed: Spend = Spend()
    manifest_parts: int = 0
    totals: Totals = field(default_factory=Totals)
    # What limited the crawl, or went wrong outside any page.
    notes: dict[str, Remark] = {}
    # Of `job.json`, and of the manifest's parts by number. Older runs have none.
    job_checksum: str = ""
    manifest_checksums: dict[int, str] = {}
    # How often it was resumed after it had finished.
    resumes: int = 0
    # When it began its listing again, if it has, because some of its pages had no row.
    restarted_at: int = 0
    # In a trial, how many pages it is to read.
    trial_pages: int = 0
    inputs: Inputs | None = None
    # The patterns of `extract.only`, and the selectors of `extract.keep`, that no page has matched yet.
    unmatched_only: list[str] = []
    unmatched_keep: list[str] = []
    # Of its templates, by field.
    checks: dict[str, Checks] = {}
    links_left_out: bool = False

    @property
    def series(self) -> str:
        """The name of its series. A job's trials have their own, under a name that no job can have."""
        return f"{self.name}\ntrials" if self.trial_pages else self.name

    @property
    def manifest_id(self) -> str:
        """Names the folder of its manifest. Each start has its own, which no write of an earlier one can reach."""
        return f"{self.listing.id}-{self.restarted_at}" if self.restarted_at else self.listing.id
