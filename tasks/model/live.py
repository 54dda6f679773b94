"""The records of a running run, kept in the ledger.

Only a run that is `unsaved` leaves any of them behind. A run may outlast an upgrade, so their fields are a storage
format.
"""

from enum import IntEnum, StrEnum

from msgspec import field

from tasks.model.reports import AnyReport, Crawled, Dropped, PrepareReport
from tasks.model.stored import Kept, Page, Record, Spend
from tasks.model.stored_run import Run, RunStop
from tasks.model.templates import Candidate, Group
from traverse.base.prepared import Prepared
from traverse.engine.asks import Ask
from traverse.engine.cost_guard import ChunkState, Stop
from traverse.fetch.snapshot import SnapshotInfo

SMALL_RUN_PAGES = 100
# How often a stage may break on a page before the page fails.
TRIES = 5


class Stage(StrEnum):
    """Each is a Celery task with a queue of the same name."""

    FETCH = "fetch"
    RENDER = "render"
    CRAWL = "crawl"
    PREPARE = "prepare"
    CALL = "call"
    ASSEMBLE = "assemble"


# The stages that send requests to a page's host.
FETCHING = (Stage.FETCH, Stage.RENDER)


class Claimable(Record, kw_only=True):
    """Work that one worker at a time holds, under its lease."""

    worker: str | None = None
    claim: str = ""
    claimed_at: int = 0
    # When it is due.
    at: int = 0


class Unit(Claimable):
    """One stage of one page: waiting until a worker claims it, then held until it has a report."""

    stage: Stage
    page: Page
    # Earlier units for this same work that broke.
    tries: int = 0
    # And those that a worker handed back.
    handed_back: int = 0
    # Of a crawl unit: the origin that links must stay in. Of a fetch in a crawl: the one that gets `fetch.cookies`.
    origin: str = ""
    # Of a fetch or prepare unit in a rerun: how many pages had ended before it. See `tasks.state.previous_run`.
    rows_before: int = 0
    # Of a call unit: its chunks, and the part of the budget set aside for it.
    chunks: list[int] = []
    reserved: Spend = Spend()
    # Of a call unit: the cap on output, if it is more than the job's.
    output_cap: int | None = None
    # Of a call unit: it takes the stored answer of an identical chunk, and sends nothing. It has no reservation.
    only_reuses: bool = False
    # Of a call unit: the provider seems to be down, so a failure slows every worker.
    in_outage: bool = False
    # Of a prepare unit that reviews a group: the group, with only the waiting pages that it is to decide on.
    group: Group | None = None
    closing: bool = False
    report: AnyReport | None = None


class PreparedPage(Record):
    """A prepared page without its text, which is in the bucket under `digest`."""

    prepared: Prepared
    digest: str
    snapshot: SnapshotInfo
    # For each chunk, the key of its answer.
    answers: list[str]
    # What was asked after the chunks, and the keys of those answers. Calls number them as further chunks.
    follow_ups: list[Ask] = []
    follow_up_answers: list[str] = []
    candidate: Candidate | None = None
    # What the series' previous run kept of the page.
    previous: Kept | None = None

    @property
    def answer_keys(self) -> list[str]:
        """The keys of all the answers that the page may have, a template's included."""
        return [*self.answers, *self.follow_up_answers, *([self.candidate.key] if self.candidate else [])]

    def answer_key(self, number: int) -> str:
        """The key of the answer to a chunk or a follow-up."""
        chunks = len(self.prepared.chunks)
        return self.answers[number] if number < chunks else self.follow_up_answers[number - chunks]

    def set_answer_key(self, number: int, key: str) -> None:
        """Corrects a key, once it is known which endpoint has answered."""
        chunks = len(self.prepared.chunks)
        if number < chunks:
            self.answers[number] = key
        else:
            self.follow_up_answers[number - chunks] = key


class Sent(IntEnum):
    """How far the call for a chunk's text has come."""

    IN_FLIGHT = 0
    ANSWERED = 1


class PageCalls(Record):
    """A prepared page whose chunks are being answered."""

    page: Page
    states: list[ChunkState]
    estimates: list[Spend | None]
    failed_attempts: list[int]
    # Every attempt, as the envelope counts them. `spend` leaves out those that the API turned away unbilled.
    calls: int = 0
    spend: Spend = Spend()
    reused: int = 0
    saved: Spend = Spend()
    # By chunk, what identical chunks have in common. One without a key is sent whatever the others do.
    keys: dict[int, str] = {}
    not_before: int = 0
    lost_calls: int = 0
    stop: Stop | None = None
    group: str | None = None
    template: str | None = None
    template_saved: Spend = Spend()


class Refused(Record):
    """A page that could not be fetched, and why."""

    page: Page
    why: Dropped


class Parts(Record):
    """The parts of a listing from `start` up to, but without, `stop`."""

    start: int
    stop: int


class Host(Record):
    """A run's queue of pages on one host."""

    id: int
    head: int = 0
    tail: int = 0
    busy: int = 0
    ready_at: int = 0
    # None until robots.txt has been read.
    delay_ms: int | None = None
    slow: bool = False
    # See `tasks.coordinator.host_outages`.
    rests: int = 0
    held: list[Refused] = []
    # Timeouts in a row, and until when they make its pages fail untried.
    silences: int = 0
    down_until: int = 0
    # See `tasks.coordinator.listing`: where its pages wait in the bucket, and the `n` from which they do.
    unread: list[Parts] = []
    unread_from: int = 0
    # So many places just before place 0 are kept for seeds that are still in the bucket.
    seeds_due: int = 0

    @property
    def at_hand(self) -> int:
        """How many pages can be taken from the front of its queue."""
        end = -self.seeds_due if self.seeds_due else self.tail
        return end - self.head


class Seed(Record):
    """One starting URL of a crawl: the origin that its links must stay in, and how much it has admitted."""

    # The origin whose `SiteOrder` its pages take turns in.
    site: str = field(name="lane")
    origin: str
    admitted: int = 0
    sitemaps: int = 0


class SiteOrder(Record):
    """Hands out turns to the pages of one site, so that their links are admitted in breadth-first order."""

    issued: int = 0
    serving: int = 0
    # So many turns just before turn 0 are kept for seeds that are still in the bucket.
    seeds_due: int = 0


class PendingLinks(Record):
    """A page's links, which wait until those of every earlier page of its site are admitted."""

    page: Page
    found: Crawled


class Line(Record):
    """Hands out places to the pages of one host, so that the earlier of two duplicates counts."""

    issued: int = 0
    serving: int = 0
    # The first place of a page whose URL has a campaign tag or the like.
    first_tagged: int | None = None


class Place(Record):
    """A page that is prepared or has ended, while an earlier one of its line is not."""

    key: str = ""
    # Both are set if the page waits to learn whether it is a duplicate.
    page: Page | None = None
    report: PrepareReport | None = None


class Halt(Record):
    """Asks a run to stop. Stages read it before they send anything."""

    stop: RunStop
    detail: str | None = None


class Window(Record):
    """The pages between the frontier and the manifest. Written by `tasks.coordinator.window`."""

    open: int = 0
    # Pages that wait in a template's group, by its key. They do not count as open.
    waiting: dict[str, int] = {}
    # The most pages that a group has let wait for one check.
    longest_stretch: int = 0


class HostQueues(Record):
    """The frontier. Written by `tasks.coordinator.host_queues` and `tasks.coordinator.listing`."""

    next_host: int = 0
    queued: int = 0
    # Pages that their hosts have left in the bucket for later.
    unread: int = 0
    # Seeds whose places are kept, from this part of the listing on, and which no host has been offered yet.
    seeds_ahead: int = 0
    seed_part: int = 0
    # For `status`: the latest wait for a host's delay.
    paced_until: int = 0
    paced_host: str = ""


class UnitCounts(Record):
    """The units that the coordinator has started. Written by its `Transaction`."""

    next_unit: int = 0
    by_stage: dict[Stage, int] = field(default={}, name="units")
    # The time given to the latest unit that was told to wait.
    last_slot_at: int = field(default=0, name="line_ends_at")


class CallStatus(Record):
    """How the run's calls are faring. Written by `tasks.coordinator.calls`."""

    # Pages waiting for calls in flight to show what is left of the budget.
    blocked: list[int] = []
    # Pages waiting for the answer to an identical chunk.
    sharing: list[int] = []
    # When the provider began to accept nothing.
    failing_since: int | None = None
    last_failure: str = ""
    # Chunks whose first call has failed since then, and whether any call of the run was accepted before.
    failed_in_a_row: int = 0
    was_accepted: bool = False
    throttled: bool = False
    # For `status`: the latest wait for the provider's rate limit.
    deferred_until: int = 0
    # Rejected calls whose prompt was too long, and which are asked again in pieces.
    too_long: int = 0
    # See `tasks.coordinator.output_room`.
    output_cap: int | None = None
    output_cap_on_trial: bool = False
    answered: int = 0
    lost_to_reasoning: int = 0


class RunState(Record):
    """A running run. Only the coordinator writes it, and each of its commits is fenced by this record.

    Use `tables.encode` and `tables.decode`: the ledger holds its fields and those of its parts as one flat object, so
    no two of them may have the same stored name.
    """

    run: Run
    version: int = 0
    halted: bool = False
    parts_loaded: int = 0
    next_page: int = 0
    rows: int = 0
    # The part of the budget that calls in flight may use. Written by `tasks.coordinator.budget`.
    reserved: Spend = Spend()
    tally: dict[str, int] = {}
    window: Window = field(default_factory=Window)
    hosts: HostQueues = field(default_factory=HostQueues)
    work: UnitCounts = field(default_factory=UnitCounts)
    calls: CallStatus = field(default_factory=CallStatus)
    # In a trial: the pages that went on to be read, and the links admitted that `extract.only` selects.
    tried: int = 0
    trial_links: int = 0

    @property
    def has_tried_enough(self) -> bool:
        """Whether the run is a trial that has all its pages."""
        return 0 < self.run.trial_pages <= self.tried

    @property
    def fetches_no_more(self) -> bool:
        """Whether the pages in the frontier only need their rows."""
        return self.run.stop is not None or self.has_tried_enough

    @property
    def is_listed(self) -> bool:
        """Whether every page of the listing has come in from the bucket."""
        return self.parts_loaded == self.run.listing.parts and not (self.hosts.unread or self.hosts.seeds_ahead)
