"""One step of the coordinator: records are read once, changed in memory, and committed together."""

from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar

import msgspec

from storage.ledger import FOREVER, Change, Ledger, put, rank
from tasks.coordinator import unmatched
from tasks.model import tables
from tasks.model.job import Job
from tasks.model.live import Host, Line, PageCalls, PendingLinks, Place, RunState, Seed, Sent, SiteOrder, Stage, Unit
from tasks.model.stored import Page, Row, Status
from tasks.model.templates import Group, Revision
from tasks.state import counters, gc_lock
from tasks.state.heartbeats import Fleet
from traverse.fetch import urls

T = TypeVar("T")

# A run takes a step at least this often, so a lost message to the coordinator costs no more.
POLL_MS = 1000


class StaleStep(Exception):
    """Another coordinator committed first, so the ledger no longer matches the state that this step read."""


def _progress(row: Row) -> int:
    """An envelope with prepared text counts for more than one without, and that for more than none."""
    if row.extracted is None:
        return 0
    return 2 if row.prepared else 1


class Table(Generic[T]):
    """A ledger table behind a cache. Whatever differs from what was read is written back."""

    def __init__(self, ledger: Ledger, name: str, kind: type[T]) -> None:
        self._ledger = ledger
        self._name = name
        self._kind = kind
        self._stored: dict[str, str | None] = {}
        self._records: dict[str, T | None] = {}

    def load(self, keys: Iterable[str]) -> None:
        """Reads many records in one round trip."""
        wanted = [key for key in dict.fromkeys(keys) if key not in self._records]
        for key, value in zip(wanted, self._ledger.read(self._name, wanted), strict=True):
            self._stored[key] = value
            self._records[key] = tables.decode(value, self._kind)

    def is_loaded(self, key: str) -> bool:
        """Whether `get` would answer without a round trip."""
        return key in self._records

    def get(self, key: str) -> T | None:
        """The record, or None. Indexing raises `StaleStep` for a missing record instead."""
        if key not in self._records:
            self.load([key])
        return self._records[key]

    def __getitem__(self, key: str) -> T:
        record = self.get(key)
        if record is None:
            raise StaleStep(f"{self._name} lacks {key}")
        return record

    def __setitem__(self, key: str, record: T) -> None:
        self._records[key] = record

    def add(self, key: str, record: T) -> None:
        """Sets a key that is known to be absent, so that a record deleted in the same step is never written."""
        self._stored.setdefault(key, None)
        self._records[key] = record

    def pop(self, key: str) -> T:
        """Deletes a record and returns it. Raises `StaleStep` if it is missing."""
        record = self[key]
        self._records[key] = None
        return record

    def changes(self) -> Iterator[Change]:
        """The writes for every record that differs from what was read."""
        for key, record in self._records.items():
            value = None if record is None else tables.encode(record)
            if key not in self._stored or value != self._stored[key]:
                yield put(self._name, key, value)


class Transaction:
    """A run's state and tables during one step, with the writes and messages that the step has decided on."""

    def __init__(self, ledger: Ledger, state: RunState, job: Job, fleet: Fleet, now: int, lease_ms: int) -> None:
        self.ledger = ledger
        self.state = state
        self.run = state.run
        self.job = job
        self.fleet = fleet
        self.now = now
        self.lease_ms = lease_ms
        names = tables.RunTables(self.run.id)
        self.names = names
        self.page_calls = Table(ledger, names.page_calls, PageCalls)
        self.seen = Table(ledger, names.seen, int)
        self.sent = Table(ledger, names.sent, Sent)
        self.hosts = Table(ledger, names.hosts, Host)
        self.frontier = Table(ledger, names.frontier, Page)
        self.seeds = Table(ledger, names.seeds, Seed)
        self.site_orders = Table(ledger, names.site_orders, SiteOrder)
        self.turns = Table(ledger, names.turns, PendingLinks)
        self.lines = Table(ledger, names.lines, Line)
        self.places = Table(ledger, names.places, Place)
        self.layouts = Table(ledger, names.layouts, dict[str, list[int]])
        self.groups = Table(ledger, names.groups, Group)
        self.revisions = Table(ledger, names.revisions, dict[str, Revision])
        self.writes: list[Change] = []
        self.wake_at = now + POLL_MS
        # By id, the new units as the ledger will hold them.
        self.started: dict[str, str] = {}
        self.to_send: list[tuple[str, Unit]] = []
        # Hosts, pages and groups that this step has changed, and must look at again. Dicts keep the order.
        self.changed_hosts: dict[str, None] = {}
        self.changed_pages: dict[int, None] = {}
        self.changed_groups: dict[str, None] = {}
        # By host and place, the pages that this step has seen prepared or ended.
        self.settled_places: dict[tuple[str, int], Place] = {}

    def start(self, unit: Unit, at: int = 0) -> None:
        """Creates a unit. Its message goes out after the commit, or when `at` comes."""
        unit_id = str(self.state.work.next_unit)
        self.state.work.next_unit += 1
        unit.at = max(at, self.now)
        if self.run.previous and unit.stage in (Stage.FETCH, Stage.PREPARE):
            unit.rows_before = self.state.rows
        self.state.work.by_stage[unit.stage] = self.state.work.by_stage.get(unit.stage, 0) + 1
        self.started[unit_id] = tables.encode(unit)
        self.writes.append(put(self.names.units, unit_id, self.started[unit_id]))
        if at > self.now:
            self.check_at(unit_id, at)
        else:
            self.send(unit_id, unit)

    def restart(self, unit: Unit, at: int = 0, **changes: Any) -> None:
        """The same work under a new id, which no late report or message can touch."""
        self.start(msgspec.structs.replace(unit, worker=None, claim="", claimed_at=0, report=None, **changes), at)

    def send(self, unit_id: str, unit: Unit) -> None:
        """Publishes the unit's message after the commit, and checks on it before a lease would end."""
        self.to_send.append((unit_id, unit))
        self.check_at(unit_id, self.now + self.lease_ms * 5 // 6)

    def check_at(self, unit_id: str, at: int) -> None:
        """Has the coordinator check on a unit at this time."""
        self.writes.append(rank(self.names.due, unit_id, at))
        self.wake(at)

    def wake(self, at: int) -> None:
        """Asks for the next step to come no later than this."""
        self.wake_at = min(self.wake_at, at)

    def retire(self, unit_id: str, stage: Stage) -> None:
        """Deletes a unit whose report is being applied. Raises `StaleStep` if the state never counted its stage."""
        if stage not in self.state.work.by_stage:
            raise StaleStep(f"unit {unit_id} is newer than the run's state")
        self.state.work.by_stage[stage] -= 1
        names = self.names
        self.writes += [
            put(names.units, unit_id, None),
            rank(names.due, unit_id, None),
            rank(names.reports, unit_id, None),
        ]

    def next_slot(self, earliest: int, spacing_ms: int, longest_ms: int = FOREVER) -> int:
        """A start time for a waiting unit, `spacing_ms` after the last one that was given out.

        Returns `earliest` if that time is not after it, or is more than `longest_ms` after it.
        """
        place = self.state.work.last_slot_at + spacing_ms
        if not earliest < place <= earliest + longest_ms:
            place = earliest
        self.state.work.last_slot_at = place
        return place

    def end(self, page: Page, status: Status, **facts: Any) -> None:
        """Gives a page its row in the manifest."""
        row = Row(page.n, page.url, status, depth=page.depth, seed=page.seed, sitemaps=page.sitemaps, **facts)
        row.snapshot = page.snapshot
        row.render = page.render
        row.content_key = page.content_key
        row.variant = page.variant
        if page.place is not None:
            self.settled_places[urls.host(page.url), page.place] = Place()
        counters.count(self.state, f"pages {status} {row.reason or ''}")
        earlier = page.earlier
        if earlier:
            # A resumed page that got nowhere this time keeps the envelope that it had.
            if _progress(earlier) > _progress(row):
                row = earlier
            else:
                row.spend += earlier.spend
        self.record(row)

    def record(self, row: Row) -> None:
        """Appends a finished row to the manifest, and adds it to the run's totals."""
        self.run.totals.add(row)
        unmatched.on_row(self.run, row)
        self.writes.append(put(self.names.rows, str(self.state.rows), tables.encode(row)))
        self.writes += gc_lock.unpin(self.names, row)
        self.state.rows += 1

    def changes(self) -> list[Change]:
        """All that this step writes, apart from the run's state."""
        cached = [table for table in vars(self).values() if isinstance(table, Table)]
        return [*self.writes, *(change for table in cached for change in table.changes())]
