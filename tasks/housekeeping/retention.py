"""`gc`: deleting old runs, and then the shared blobs that no kept run or schedule needs.

`tasks.state.gc_lock` says how this is safe beside running runs.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import islice

import msgspec

from storage import keys
from storage.blobs import Listed
from storage.folder_blobs import FolderBlobs
from tasks.housekeeping.needed import Needed
from tasks.model import tables
from tasks.model.stored import Status
from tasks.model.stored_run import Run
from tasks.results import diff
from tasks.results.diff_coverage import GONE
from tasks.runtime.webhook_outbox import OUTBOX
from tasks.state import gc_lock, refusals, runs
from tasks.state.archive import Damaged, Latest
from tasks.state.runs import Stores

_BATCH = 200


@dataclass
class Swept:
    runs: list[str] = field(default_factory=list)
    blobs: int = 0
    bytes: int = 0
    # Why some blobs were not looked at.
    unfinished: str | None = None
    # What is wrong with each record that was passed over.
    damaged: list[str] = field(default_factory=list)


def collect(stores: Stores, keep_last: int, keep_ms: int, *, dry_run: bool) -> Swept:
    """Deletes old runs and the blobs that only they need, and returns what went. `dry_run` only counts.

    A run stays if it is among the `keep_last` latest of its name, is younger than `keep_ms`, or is still in use.
    """
    swept = Swept()
    try:
        with (
            nullcontext() if dry_run else gc_lock.Sweep(stores.ledger) as sweep,
            closing(sqlite3.connect("")) as scratch,
            ThreadPoolExecutor(8) as threads,
        ):
            _Collector(stores, Needed(stores, scratch, sweep), sweep, threads, swept).run(keep_last, keep_ms)
    except gc_lock.Interrupted as reason:
        swept.unfinished = str(reason)
    return swept


class _Collector:
    """Without a sweep, it only counts."""

    def __init__(
        self, stores: Stores, needed: Needed, sweep: gc_lock.Sweep | None, threads: ThreadPoolExecutor, swept: Swept
    ) -> None:
        self._stores = stores
        self._blobs = stores.archive.blobs
        self._needed = needed
        self._sweep = sweep
        self._threads = threads
        self._swept = swept
        swept.damaged = needed.damage

    def run(self, keep_last: int, keep_ms: int) -> None:
        needed = self._needed
        self._keep_runs_in_use()
        self._delete_old_runs(keep_last, self._stores.ledger.now() - keep_ms)
        self._delete_unneeded(needed.stray_markers())
        for item in self._blobs.list(keys.SCHEDULES):
            needed.add_schedule(item.key)
        needed.add_missing_schedules()
        self._delete_unneeded(self._listed(keys.RUN_DATA))
        if not needed.unknown:
            self._delete_snapshots()
        for folder in (keys.ARTIFACTS, keys.TEXTS, keys.BODIES, keys.ANSWERS):
            if not needed.unknown:
                self._delete_unneeded(self._listed(folder))
        if self._sweep and isinstance(self._blobs, FolderBlobs):
            self._blobs.remove_empty_folders(keys.ALL)
        replay = needed.replaying and f"run {needed.replaying} may replay any stored snapshot"
        self._swept.unfinished = needed.unknown or replay

    def _keep_runs_in_use(self) -> None:
        stores = self._stores
        in_use = [run_id for state in runs.running(stores) for run_id in (state.run.id, state.run.previous)]
        # A webhook that is still to be sent compares its run with those before.
        for run in (delivery.run for delivery in OUTBOX.all(stores.ledger)):
            in_use += [run.id, run.previous]
            try:
                in_use += [each.id for each in diff.earlier(stores, run)]
            except Damaged:
                in_use += stores.archive.series(run.series)
        self._needed.add(keys.run(run_id) for run_id in in_use if run_id)

    def _delete_old_runs(self, keep_last: int, oldest: int) -> None:
        needed = self._needed
        newer = Counter[str]()
        qualities: set[tuple[str, str]] = set()
        running = (state.run.id for state in runs.running(self._stores))
        for run_id in sorted({*running, *self._stores.archive.run_ids()}, reverse=True):
            found = needed.find(run_id)
            if found is None:
                continue
            run, is_running = found
            # A series' latest runs may have met an outage, so its latest good one is kept too.
            last_to_have = {(run.series, quality) for quality in _qualities(run) if keep_last} - qualities
            is_recent = newer[run.series] < keep_last or (run.finished_at or run.created_at) > oldest
            if not (is_running or is_recent or last_to_have) and self._delete_run(run):
                continue
            # A damaged run takes the place of no sound one.
            if needed.add_run(run) and not is_running:
                newer[run.series] += 1
                qualities |= last_to_have

    def _delete_run(self, run: Run) -> bool:
        """Deletes a run's record, which leaves its data unneeded. Returns False if the run is in use."""
        sweep = self._sweep
        records = [keys.series(run.series) + run.id, keys.run(run.id)]
        is_gone = False
        while not is_gone:
            with self._turn():
                if keys.run(run.id) in self._needed:
                    return False
                is_gone = sweep is None or all(sweep.delete(key, self._blobs.delete) for key in records)
                if sweep and is_gone and run.unsaved:
                    self._stores.ledger.commit(refusals.forget(run.id))
        self._swept.blobs += len(records)
        self._swept.runs.append(run.id)
        return True

    def _delete_snapshots(self) -> None:
        """A URL's latest snapshot may be newer than any kept run's. While its record stays, so must its bytes."""
        items = self._listed(keys.SNAPSHOTS)
        while batch := list(islice(items, _BATCH)):
            records = self._threads.map(self._stores.archive.cached, (item.key for item in batch))
            bodies = {}
            for item, data in zip(batch, records, strict=True):
                latest = self._latest(item.key, data)
                if latest is None:
                    continue
                bodies[item.key] = keys.body(latest.snapshot.body_hash)
                # Sitemaps have no row in a manifest, but a replay reads them.
                if latest.is_sitemap and self._needed.has_series_of(latest.snapshot.source_id):
                    self._needed.add([item.key])
            deleted = self._delete_batch([item for item in batch if not self._needed.has_blob(item)])
            self._needed.add(body for key, body in bodies.items() if key not in deleted)

    def _latest(self, key: str, data: bytes | None) -> Latest | None:
        try:
            return tables.decode(data, Latest)
        except msgspec.DecodeError:
            # No result rests on it: rows name their own bodies.
            self._needed.damage.append(f"{key} in the store is damaged: remove it with `traverse delete {key}`")
            return None

    def _listed(self, folder: str) -> Iterator[Listed]:
        for number, item in enumerate(self._blobs.list(folder)):
            if self._sweep and number % _BATCH == 0:
                self._sweep.renew()
            yield item

    def _delete_unneeded(self, items: Iterable[Listed]) -> None:
        unneeded = (item for item in items if not self._needed.has_blob(item))
        while batch := list(islice(unneeded, _BATCH)):
            self._delete_batch(batch)

    def _delete_batch(self, batch: list[Listed]) -> set[str]:
        """Deletes those of the blobs that are still not needed, and returns their keys."""
        sizes = {item.key: item.size for item in batch}
        deleted = set() if self._sweep else set(sizes)
        while batch and self._sweep:
            outcomes = self._try_to_delete(self._sweep, batch)
            deleted |= {key for key, is_gone in outcomes.items() if is_gone}
            batch = [item for item in batch if outcomes.get(item.key) is False]
        self._swept.blobs += len(deleted)
        self._swept.bytes += sum(sizes[key] for key in deleted)
        return deleted

    def _try_to_delete(self, sweep: gc_lock.Sweep, batch: list[Listed]) -> dict[str, bool]:
        """For each blob that may go, whether the turn was long enough for it."""
        with self._turn():
            condemned = sweep.condemn([item.key for item in batch if not self._needed.has_blob(item)])
            deletes = [self._threads.submit(sweep.delete, key, self._blobs.delete) for key in condemned]
            wait(deletes)
            return {key: delete.result() for key, delete in zip(condemned, deletes, strict=True)}

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Holds writers back, with all that they have written so far marked as needed."""
        with self._sweep.turn() if self._sweep else nullcontext(list[str]()) as noted:
            for key in noted:
                if key.startswith(keys.SCHEDULES):
                    self._needed.add_schedule(key)
                elif found := self._needed.find(key.removeprefix(keys.RUNS)):
                    self._needed.add_run(found[0])
            yield


def _qualities(run: Run) -> Iterator[str]:
    """The ways in which a run is good. In a series that always loses some page, no run has the second."""
    if run.finished_at and run.totals.ended.get(Status.SUCCESS):
        yield "read something"
        reasons = (name.partition("/") for name in run.totals.reasons)
        if not run.stop and all(status == Status.SKIPPED or reason in GONE for status, _, reason in reasons):
            yield "lost nothing"
