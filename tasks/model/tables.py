"""The ledger's layout.

For the whole fleet:
    runs               table   run id -> RunState
    wake               index   run id, by when its coordinator is next due
    bells              table   run id -> when the coordinator message that is under way counts as lost
    halts              table   run id -> Halt
    small-runs         index   run id, by when larger runs stop making way for it
    workers            table   worker id -> Heartbeat
    alive              index   worker id, by when its lease ends
    host-gates         table   host -> when its next request may go
    provider-gates     table   provider account -> its rate limits' state
    robots             table   origin -> its robots.txt
    submissions        table   hash of an idempotency key -> Submission
    resumes            table   run id -> a mark that changes whenever the run is resumed or deleted
    expiry             index   "<table> <key>", by when a record of the five tables above is useless
    timers, outbox     tables  a schedule's name -> Timer; a finished run -> Delivery. Each has an index, "<table>-due"
    flags              table   "timers" -> set once all schedules have timers; "tally" -> see `tasks.state.counters`;
                               "woken", "trial" -> see `tasks.runtime.wakeups`;
                               "sweep" -> see `tasks.state.gc_lock`;
                               "sole-run" -> see `tasks.state.sole_run`
    writers, sweepers  indexes who is about to start a run, and which `gc` is deleting, by when their lease ends
    spared, condemned  tables  blob key -> pinned while `gc` runs; until when `gc` may delete it. See `gc_lock`
    noted              index   key of a run or schedule that was written while `gc` runs

For each run, under "<run id>/":
    units              table   unit id -> Unit
    due                index   unit id, by when to send its message or check on its worker
    reports            index   unit id, by when it reported
    readings           table   page number -> PageCalls
    parts              table   page number -> PreparedPage; "<page>:<chunk>" -> the outcome of that chunk or follow-up
    seen               table   fingerprint of a URL, or of a page's content -> nothing
    sent               table   the start of an answer's key -> Sent. See `tasks.coordinator.identical`
    hosts              table   host -> Host
    ready              index   host, by when it can take another request
    low                index   host whose queue runs low, by the part of the listing that has its next pages
    frontier           table   "<host id>:<place>" -> Page
    seeds              table   page number -> Seed
    lanes              table   origin -> SiteOrder
    turns              table   "<origin> <turn>" -> PendingLinks
    lines              table   host -> Line
    places             table   "<host> <place>" -> Place
    layouts            table   origin -> the layout of each of its groups
    groups             table   group key -> Group
    learning           table   group key -> Learning
    revisions          table   origin -> a Revision for each of its groups that were reviewed last
    endpoints          index   with templates, each model endpoint that has answered
    rows               table   sequence number -> a Row not yet in the bucket's manifest
    pins               index   key of a shared blob that the run uses, and no row names yet
    pinning            table   "on" -> set while the run takes pins
"""

from base64 import b64encode
from hashlib import blake2b
from typing import TypeVar

import msgspec

from storage.ledger import Change, Ledger, drop
from tasks.model.live import CallStatus, HostQueues, RunState, UnitCounts, Window

RUNS = "runs"
WAKE = "wake"
WAKEUPS = "bells"
HALTS = "halts"
SMALL_RUNS = "small-runs"
WORKERS = "workers"
ALIVE = "alive"
HOST_GATES = "host-gates"
PROVIDER_GATES = "provider-gates"
ROBOTS = "robots"
RESUMES = "resumes"
EXPIRY = "expiry"
TIMERS = "timers"
OUTBOX = "outbox"
FLAGS = "flags"
WRITERS = "writers"
SWEEPERS = "sweepers"
SPARED = "spared"
CONDEMNED = "condemned"
NOTED = "noted"

_STATE_PARTS = {"window": Window, "hosts": HostQueues, "work": UnitCounts, "calls": CallStatus}

T = TypeVar("T")


class RunTables:
    """The names of one run's tables and indexes."""

    def __init__(self, run_id: str) -> None:
        self.units = f"{run_id}/units"
        self.due = f"{run_id}/due"
        self.reports = f"{run_id}/reports"
        self.page_calls = f"{run_id}/readings"
        self.parts = f"{run_id}/parts"
        self.seen = f"{run_id}/seen"
        self.sent = f"{run_id}/sent"
        self.hosts = f"{run_id}/hosts"
        self.ready = f"{run_id}/ready"
        self.low = f"{run_id}/low"
        self.frontier = f"{run_id}/frontier"
        self.seeds = f"{run_id}/seeds"
        self.site_orders = f"{run_id}/lanes"
        self.turns = f"{run_id}/turns"
        self.lines = f"{run_id}/lines"
        self.places = f"{run_id}/places"
        self.layouts = f"{run_id}/layouts"
        self.groups = f"{run_id}/groups"
        self.learning = f"{run_id}/learning"
        self.revisions = f"{run_id}/revisions"
        self.endpoints = f"{run_id}/endpoints"
        self.rows = f"{run_id}/rows"
        self.pins = f"{run_id}/pins"
        self.pinning = f"{run_id}/pinning"

    def dropped(self) -> list[Change]:
        """The changes that delete them all."""
        return [drop(name) for name in vars(self).values()]


def outcome_key(page: int, chunk: int) -> str:
    """The key of a chunk's outcome in a run's `parts` table."""
    return f"{page}:{chunk}"


def sent_key(answer_key: str) -> str:
    """The key in a run's `sent` table. It is short, as the answer itself is looked up by its whole key."""
    return answer_key[:16]


def encode(record: object) -> str:
    """A record as the JSON that the ledger holds."""
    if isinstance(record, RunState):
        record = flat = msgspec.to_builtins(record)
        for name in _STATE_PARTS:
            flat.update(flat.pop(name, {}))
    return msgspec.json.encode(record).decode()


def decode(value: str | bytes | None, kind: type[T]) -> T | None:
    """The record of type `kind` in this JSON, or None for None.

    Raises `msgspec.DecodeError` if the JSON does not fit the type.
    """
    if value is None:
        return None
    record = msgspec.json.decode(value, type=kind)
    if isinstance(record, RunState):
        for name, part in _STATE_PARTS.items():
            setattr(record, name, msgspec.json.decode(value, type=part))
    return record


def read_one(ledger: Ledger, table: str, key: str, kind: type[T]) -> T | None:
    """The record under a key, or None if there is none."""
    return decode(ledger.read(table, [key])[0], kind)


def fingerprint(url: str) -> str:
    """A short hash of a URL, for a run's `seen` table."""
    return b64encode(blake2b(url.encode(), digest_size=12).digest()).decode()
