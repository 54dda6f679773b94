"""Schedules. The bucket holds each one's job and sources; the ledger holds only when it is next due."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import structlog
from msgspec.structs import replace

from storage import keys
from storage.errors import SourceUnread, StoreRefused
from storage.ledger import expect, put
from tasks.control import submit
from tasks.control.folders import Folder
from tasks.control.inboxes import with_inboxes
from tasks.control.sources import Sources
from tasks.model import tables
from tasks.model.cron import next_time
from tasks.model.job import Job
from tasks.model.live import Claimable
from tasks.model.stored import Stored
from tasks.model.stored_run import Run
from tasks.runtime.context import Runtime
from tasks.runtime.due_work import Claimed, DueTable
from tasks.state import damage, gc_lock, runs
from tasks.state.archive import Archive, Damaged
from tasks.state.runs import NotFound, Stores
from traverse.errors import InvalidJob

log = structlog.get_logger()

_RECHECK_MS = 500
_REFUSED_MS = 60_000


class Schedule(Stored):
    cron: str
    timezone: str
    # What each of its runs starts as. The job and the sources are stored under this one's id.
    model_run: Run
    # The sources that are listed anew for each run, besides the pages of `model_run`.
    inboxes: list[Folder] = []


class Timer(Claimable, kw_only=True):
    name: str
    # The time that is due, which `at` passes while an earlier run is still going.
    fire_at: int
    # Chosen before anything is stored, so that a worker that takes over finishes the same run.
    run_id: str | None = None


TIMERS = DueTable(tables.TIMERS, Timer, "the schedule")


def add(stores: Stores, job: Job, sources: Sources, environ: Mapping[str, str]) -> dict[str, Any]:
    """Adds a job's schedule, or replaces the one of its name, and returns it as `listed` does.

    Raises InvalidJob if the job has no `schedule`, and whatever `submit.check_provider` does.
    """
    if job.schedule is None:
        raise InvalidJob('the job has no schedule: add `schedule: {cron: "0 3 * * *", timezone: UTC}`')
    with gc_lock.writing(stores.ledger):
        run = submit.define(stores, f"schedule-{os.urandom(8).hex()}", job, sources, environ)
        schedule = Schedule(job.schedule.cron, job.schedule.timezone, run, sources.inboxes)
        gc_lock.note(stores.ledger, keys.schedule(job.name))
        stores.archive.blobs.put(keys.schedule(job.name), damage.seal(schedule))
        timer = _timer(schedule, stores.ledger.now())
        stores.ledger.commit(TIMERS.set(job.name, timer, timer.at))
    return _described(stores, schedule)


def remove(stores: Stores, name: str) -> None:
    """Removes the schedule of this name, and keeps its runs. Raises NotFound if there is none."""
    if stores.archive.blobs.get(keys.schedule(name)) is None and TIMERS.get(stores.ledger, name) is None:
        raise NotFound(f"there is no schedule {name!r}: `traverse schedule list` lists them")
    stores.archive.blobs.delete([keys.schedule(name)])
    stores.ledger.commit(TIMERS.set(name, None))


def read(archive: Archive, key: str) -> Schedule | None:
    """The schedule under a key, or None. Raises Damaged if it cannot be read."""
    data = archive.blobs.get(key)
    with damage.decoding(key, key):
        return None if data is None else damage.unseal(data, Schedule)


def _log(error: Damaged) -> None:
    log.error("store.damaged", cause=str(error))


def stored(archive: Archive, on_damage: Callable[[Damaged], None] = _log) -> list[Schedule]:
    """The schedules in the bucket, by name. Each that cannot be read is left out, and given to `on_damage`."""
    found = []
    for item in archive.blobs.list(keys.SCHEDULES):
        try:
            found.append(read(archive, item.key))
        except Damaged as error:
            on_damage(error)
    return sorted(filter(None, found), key=lambda schedule: schedule.model_run.name)


def listed(stores: Stores, on_damage: Callable[[Damaged], None] = _log) -> list[dict[str, Any]]:
    """Each schedule as `--json` and the API give it, with its next time and its last run. See `stored`."""
    for error in missing(stores):
        on_damage(error)
    unmarked = stores.archive.unmarked()
    return [_described(stores, each, unmarked[each.model_run.name]) for each in stored(stores.archive, on_damage)]


def missing(stores: Stores) -> list[Damaged]:
    """An error for each schedule that has its timer in the ledger, but no record in the bucket."""
    timers = TIMERS.all(stores.ledger)
    present = {item.key for item in stores.archive.blobs.list(keys.SCHEDULES)}
    return [_missing(timer.name) for timer in timers if keys.schedule(timer.name) not in present]


def _missing(name: str) -> Damaged:
    return damage.damaged(keys.schedule(name), f"the schedule {name!r} is missing", keys.schedule(name))


def restore(runtime: Runtime) -> None:
    """Gives a new or wiped ledger its timers."""
    stores = Stores(runtime.ledger, runtime.archive)
    if stores.ledger.read(tables.FLAGS, [tables.TIMERS]) == [None]:
        for schedule in stored(stores.archive):
            timer = _timer_from_history(stores, schedule)
            stores.ledger.commit([expect(TIMERS.table, timer.name, None), *TIMERS.set(timer.name, timer, timer.at)])
        stores.ledger.commit([put(tables.FLAGS, tables.TIMERS, "restored")])


def fire_due(runtime: Runtime) -> None:
    """Starts a run of each schedule that is due, unless one of its name is still running."""
    TIMERS.do_due(runtime, _fire)


def _fire(runtime: Runtime, claimed: Claimed[Timer]) -> None:
    try:
        _start_run(runtime, claimed)
    except SourceUnread as error:
        log.error("schedule.unlisted", name=claimed.record.name, cause=str(error))
        # An id sorts by its time, and another run of the series may start before the bucket is back.
        claimed.record.run_id = None
        claimed.again_at(runtime.ledger.now() + _REFUSED_MS)
    except (StoreRefused, Damaged) as error:
        # A schedule lasts until it is removed, and its next time may be in the very blob that cannot be read.
        log.error("schedule.refused", name=claimed.record.name, cause=str(error))
        claimed.again_at(runtime.ledger.now() + _REFUSED_MS)


def _start_run(runtime: Runtime, claimed: Claimed[Timer]) -> None:
    stores = Stores(runtime.ledger, runtime.archive)
    timer = claimed.record
    blobs = runtime.archive.blobs
    if any(state.run.series == timer.name for state in runs.running(stores)):
        claimed.again_at(stores.ledger.now() + _RECHECK_MS)
        return
    schedule = read(stores.archive, keys.schedule(timer.name))
    if schedule is None:
        raise _missing(timer.name)
    # Read first, so that a worker that does not understand it stores nothing.
    job = stores.archive.job(schedule.model_run.id, schedule.model_run.job_checksum)
    with gc_lock.writing(stores.ledger):
        now = stores.ledger.now()
        defined = schedule.model_run
        timer.run_id = timer.run_id or submit.new_run_id(now)
        if not claimed.save():
            return
        run = defined
        if schedule.inboxes:
            embedded = runtime.worker.is_alone
            run = with_inboxes(stores, runtime.buckets, defined, timer.run_id, job, schedule.inboxes, embedded=embedded)
            # Listing may have outlasted the claim, and only its holder may write the run's record.
            if not claimed.save():
                return
        run = replace(run, id=timer.run_id, created_at=now, scheduled_for=timer.fire_at)
        folder = keys.run_data(defined.id)
        for item in blobs.list(folder):
            blobs.put(keys.run_data(run.id) + item.key.removeprefix(folder), stores.archive.whole(item.key))
        start = submit.start_changes(stores, run, job)
        # However many times were missed, the next is the first one from now.
        timer.fire_at = next_time(schedule.cron, schedule.timezone, now)
        timer.run_id = None
        if claimed.again_at(timer.fire_at, start):
            log.info("schedule.fired", run=run.id)


def _timer(schedule: Schedule, after: int) -> Timer:
    at = next_time(schedule.cron, schedule.timezone, after)
    return Timer(name=schedule.model_run.name, fire_at=at, at=at)


def _timer_from_history(stores: Stores, schedule: Schedule) -> Timer:
    latest = []
    # Without its last run's time, the worst is that a schedule fires once too soon.
    with suppress(Damaged):
        latest = [stores.archive.run(run_id) for run_id in stores.archive.series(schedule.model_run.name)[-1:]]
    return _timer(schedule, max(run.created_at for run in (schedule.model_run, *latest) if run))


def _described(stores: Stores, schedule: Schedule, unmarked: Sequence[str] = ()) -> dict[str, Any]:
    name = schedule.model_run.name
    timer = TIMERS.get(stores.ledger, name) or _timer_from_history(stores, schedule)
    return {
        "name": name,
        "cron": schedule.cron,
        "timezone": schedule.timezone,
        "nextFireAt": datetime.fromtimestamp(timer.fire_at // 1000, ZoneInfo(schedule.timezone)).isoformat(),
        "lastRun": max([*stores.archive.series(name), *unmarked], default=None),
    }
