"""What the runs and schedules that `gc` keeps rest on. The list is on disk, so that memory stays flat."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from storage import keys
from storage.blobs import Listed
from storage.errors import StoreRefused
from tasks.housekeeping import schedules
from tasks.model.stored import Page
from tasks.model.stored_run import Run
from tasks.state import gc_lock, refusals, runs
from tasks.state.archive import Damaged
from tasks.state.manifest import PART_ROWS, Manifest
from tasks.state.runs import Stores
from traverse.errors import TraverseError
from traverse.fetch.snapshot import page_id

_SCHEDULE_DATA = f"{keys.RUN_DATA}schedule-"


class Needed:
    """The keys and folders that must stay, and the damage that was met in finding them."""

    def __init__(self, stores: Stores, scratch: sqlite3.Connection, sweep: gc_lock.Sweep | None) -> None:
        self.damage: list[str] = []
        # Why any shared blob may be needed.
        self.unknown: str | None = None
        # A running run that may yet replay any URL's latest snapshot.
        self.replaying: str | None = None
        self._stores = stores
        self._scratch = scratch
        self._sweep = sweep
        self._written_since = float("inf")
        scratch.execute("CREATE TABLE needed (key TEXT PRIMARY KEY) WITHOUT ROWID")

    def add(self, needed: Iterable[str]) -> None:
        """Keeps these keys, or folders of a run's data."""
        self._scratch.executemany("INSERT OR IGNORE INTO needed VALUES (?)", ((key,) for key in needed))

    def __contains__(self, key: str) -> bool:
        return self._scratch.execute("SELECT 1 FROM needed WHERE key = ?", (key,)).fetchone() is not None

    def has_blob(self, item: Listed) -> bool:
        """Whether a shared blob, or a run's data or marker, must stay."""
        if item.key.startswith(keys.RUN_DATA):
            return keys.run_data(item.key.split("/")[2]) in self
        if item.key.startswith(keys.SERIES):
            return keys.run_data(item.key.rpartition("/")[2]) in self
        if self.unknown or (self.replaying and item.key.startswith(keys.SNAPSHOTS)):
            return True
        return item.key in self or item.modified_ms >= self._written_since

    def has_series_of(self, source_id: str) -> bool:
        """Whether a run is kept of the series that took the snapshot with this id."""
        return "".join(source_id.partition("::")[:2]) in self

    def find(self, run_id: str) -> tuple[Run, bool] | None:
        """A run, and whether it is running. None if there is none, or if its record is damaged, which keeps it."""
        with self._passing_over(run_id):
            found = runs.read(self._stores, run_id)
            return found and (found[0], found[1] is not None and found[0].finished_at is None)
        return None

    def add_run(self, run: Run) -> bool:
        """Keeps a run and all that it rests on. Returns False if it is damaged."""
        self.add([keys.run(run.id), keys.run_data(run.id), page_id(run.name, "")])
        with self._passing_over(run.id):
            # A pin gives way to a row, so the pins are read first.
            pinned = None if run.finished_at else gc_lock.pinned(self._stores.ledger, run.id)
            self.add(pinned or ())
            manifest = Manifest(self._stores, run)
            if manifest.state:
                self._add_running(manifest.run, has_pins=pinned is not None)
            elif not refusals.is_whole(manifest.run):
                # The ledger lost it, and with it the list of what it had stored.
                self._written_since = min(self._written_since, run.created_at - 1000)
            if not refusals.is_whole(manifest.run):
                self._add_listing(manifest.run)
            self._add_rows(manifest)
            return True
        return False

    def stray_markers(self) -> list[Listed]:
        """The markers of runs of which nothing else is left, as after a write that came late."""
        markers = [(item, item.key.rpartition("/")[2]) for item in self._stores.archive.blobs.list(keys.SERIES)]
        unkept = [(item, run_id) for item, run_id in markers if keys.run_data(run_id) not in self]
        return [item for item, run_id in unkept if self.find(run_id) is None and keys.run(run_id) not in self]

    def add_schedule(self, key: str) -> None:
        """Keeps the job, sources and files of the schedule under this key."""
        try:
            schedule = schedules.read(self._stores.archive, key)
        except Damaged as error:
            self.damage.append(str(error))
            self._add_every_schedules_data()
            return
        if schedule is None:
            return
        run = schedule.model_run
        self.add([keys.run_data(run.id)])
        with self._passing_over(run.id):
            self._add_listing(run)

    def add_missing_schedules(self) -> None:
        """Keeps what a schedule whose record is missing may rest on."""
        missing = schedules.missing(self._stores)
        self.damage.extend(map(str, missing))
        if missing:
            self._add_every_schedules_data()

    def _add_every_schedules_data(self) -> None:
        archive = self._stores.archive
        for item in archive.blobs.list(keys.RUN_DATA):
            if item.key.startswith(_SCHEDULE_DATA):
                _, _, owner, kind, *_ = item.key.split("/")
                self.add([keys.run_data(owner)])
                if kind == "sources":
                    with self._passing_over(owner):
                        self._add_pages(archive.lines(item.key, Page))

    def _add_running(self, run: Run, *, has_pins: bool) -> None:
        if run.previous:
            self.add([keys.run(run.previous)])
        if not has_pins and gc_lock.pinned(self._stores.ledger, run.id) is None and self._is_running(run.id):
            self.unknown = f"run {run.id} was started by an older release, and may use any shared blob"
        try:
            replays = self._stores.archive.job(run.id).fetch.mode == "replay"
        except TraverseError:
            replays = True
        if replays:
            self.replaying = run.id

    def _is_running(self, run_id: str) -> bool:
        found = self.find(run_id)
        return found is not None and found[1]

    def _add_listing(self, run: Run) -> None:
        for part in range(run.listing.parts):
            self._add_pages(self._stores.archive.sources(run, part))

    def _add_pages(self, pages: Iterable[Page]) -> None:
        self._renew()
        for page in pages:
            self.add([keys.latest_snapshot(page.url)])
            if page.earlier:
                self.add(gc_lock.needs(page.earlier))
            if page.snapshot:
                self.add([keys.body(page.snapshot.body_hash)])

    def _add_rows(self, manifest: Manifest) -> None:
        for number, row in enumerate(manifest.rows()):
            if number % PART_ROWS == 0:
                self._renew()
            self.add(gc_lock.needs(row))
            if row.prepared:
                self.add([keys.artifact(row.prepared.artifact_ref)])

    def _renew(self) -> None:
        if self._sweep:
            self._sweep.renew()

    @contextmanager
    def _passing_over(self, run_id: str) -> Iterator[None]:
        try:
            yield
        except StoreRefused:
            raise
        except Damaged as error:
            self._keep_damaged(run_id, str(error))

    def _keep_damaged(self, run_id: str, damage: str) -> None:
        self.add([keys.run(run_id), keys.run_data(run_id)])
        self.damage.append(damage)
        self.unknown = f"{run_id} is damaged, and may rest on any shared blob: restore it, or `traverse delete` it"
