"""The coordinator: the one writer of a run.

A step reads reports and ended leases in a batch, applies the transitions, and commits pages, budget and new units
together, fenced by the run's record. So completion, cancellation and the budget have no races.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec
import structlog

from storage.errors import StoreRefused
from storage.ledger import FOREVER, expect, is_full, put, rank
from storage.retrying import GaveUp
from tasks.coordinator import (
    calls,
    duplicates,
    handover,
    host_queues,
    listing,
    saving,
    template_groups,
    transitions,
    trial,
    unmatched,
    window,
)
from tasks.coordinator.transaction import POLL_MS, StaleStep, Transaction
from tasks.model import tables
from tasks.model.live import FETCHING, Halt, RunState, Stage, Unit
from tasks.model.reports import Broke, Halted
from tasks.model.stored_job import NotUnderstood
from tasks.runtime import wakeups
from tasks.runtime.body_memory import size_of
from tasks.runtime.bucket_access import Cancelled, working_on
from tasks.runtime.context import Message, Runtime
from tasks.state import runs
from tasks.state.archive import Damaged
from tasks.state.heartbeats import Heartbeat
from tasks.state.manifest import is_behind
from traverse.fetch import urls
from traverse.fetch.bodies import SMALL_BYTES
from traverse.fetch.snapshot import SnapshotInfo

log = structlog.get_logger()

_BATCH = 500
_STARTED_SECONDS = 60
# Units of these stages never wait on another party, so several share a message.
_QUICK = (Stage.CRAWL, Stage.PREPARE, Stage.ASSEMBLE)
_UNITS_PER_MESSAGE = 8


def coordinate(runtime: Runtime, run_id: str, stamps: Sequence[str] = ()) -> None:
    """Takes one step, and sends another wake-up if there is more to do. Runs thus take turns."""
    try:
        more = step(runtime, run_id)
    except GaveUp:
        handover.pass_step_on(runtime, run_id)
        return
    finally:
        wakeups.clear_wakeup(runtime, run_id, stamps)
    # A report that arrived during the step sent no wake-up, because one was pending.
    if more:
        wakeups.wake(runtime, run_id)
    elif runtime.ledger.scan(tables.RunTables(run_id).reports, 1):
        wakeups.wake_soon(runtime, run_id)


def step(runtime: Runtime, run_id: str) -> bool:
    """Applies a run's pending reports and starts the work that follows, in one commit.

    Returns whether another step is due at once. Raises `StaleStep` only if a record is missing though no other
    coordinator has committed, and `GaveUp` if this worker cannot take the step.
    """
    if runtime.is_sick():
        raise GaveUp("this worker cannot use the blob store")
    try:
        # One thread takes the steps of every run, so it must not wait for the blob store.
        with working_on(run_id, may_wait=False):
            return _step_or_stop(runtime, run_id)
    except (NotUnderstood, msgspec.ValidationError) as error:
        runtime.leave_to_others(run_id, error)
        # A record in the ledger that this release cannot read is not one that it may rewrite.
        may_end = isinstance(error, NotUnderstood) and runs.is_cancelled(runtime.ledger, run_id)
        if not may_end or runtime.fleet().able(run_id, outage_ms=runtime.worker.patience_ms):
            raise GaveUp(str(error)) from error
        handover.end_cancelled(runtime.ledger, run_id, str(error))
        return True


def _step_or_stop(runtime: Runtime, run_id: str) -> bool:
    (fence,) = runtime.ledger.read(tables.RUNS, [run_id])
    state = tables.decode(fence, RunState)
    if fence is None or state is None or state.run.finished_at is not None:
        return False
    try:
        return _step(runtime, state, fence)
    except Cancelled as error:
        handover.end_cancelled(runtime.ledger, run_id, str(error))
        return True
    except (StoreRefused, Damaged) as error:
        saving.on_refused(runtime.ledger, fence, error)
        return True


def _step(runtime: Runtime, state: RunState, fence: str) -> bool:
    ledger = runtime.ledger
    run_id = state.run.id
    now = ledger.now()
    job = runtime.context(run_id).job
    transaction = Transaction(ledger, state, job, runtime.worker.fleet(now), now, runtime.worker.lease_ms)
    try:
        if _is_over(state):
            unmatched.note(state.run)
            return not saving.finish(runtime, transaction, fence)
        saving.flush(transaction, runtime.archive)
        _decide(runtime, transaction)
    except StaleStep:
        # If nobody else has committed, the record is missing through a fault, which must show.
        if ledger.read(tables.RUNS, [run_id]) == [fence]:
            raise
        return False

    state.version += 1
    changes = [*transaction.changes(), put(tables.RUNS, run_id, tables.encode(state))]
    changes.append(rank(tables.WAKE, run_id, transaction.wake_at))
    if not ledger.commit([expect(tables.RUNS, run_id, fence), *changes]):
        return True
    for unit_id, value in transaction.started.items():
        runtime.started.put(f"{run_id} {unit_id}", value, _STARTED_SECONDS, len(value))
    if transaction.to_send:
        runtime.send(run_id, list(_messages(transaction.to_send)))
    return transaction.wake_at <= now or _is_over(state)


def _decide(runtime: Runtime, transaction: Transaction) -> None:
    newly_halted = _apply_halt(transaction)
    ledger = transaction.ledger
    names = transaction.names
    reported = [unit_id for unit_id, _ in ledger.scan(names.reports, _BATCH)]
    if newly_halted:
        # Units that wait for a later time need not wait for it to learn that the run has stopped.
        timers = ledger.scan(names.due, 1_000_000)
        horizon = FOREVER
    else:
        timers = ledger.scan(names.due, _BATCH, transaction.now + POLL_MS)
        horizon = transaction.now
    due = [unit_id for unit_id, at in timers if at <= horizon]
    transaction.wake(min((at for _, at in timers if at > horizon), default=FOREVER))
    if _BATCH in (len(reported), len(due)):
        transaction.wake(transaction.now)

    ids = list(dict.fromkeys(reported + due))
    values = dict(zip(ids, ledger.read(names.units, ids), strict=True))
    units = {unit_id: unit for unit_id in ids if (unit := tables.decode(values[unit_id], Unit))}
    _read_ahead(transaction, list(units.values()))
    workers = list({unit.worker for unit in units.values() if unit.worker and not unit.report})
    beats = dict(zip(workers, ledger.read(tables.WORKERS, workers), strict=True))
    for unit_id, unit in units.items():
        report = unit.report
        if report is None:
            holder = tables.decode(beats.get(unit.worker or ""), Heartbeat)
            report = _check_overdue(runtime, transaction, unit_id, unit, holder)
            if report is None:
                continue
            transaction.writes.append(expect(names.units, unit_id, values[unit_id]))
        transaction.retire(unit_id, unit.stage)
        transitions.apply(transaction, unit, report)

    duplicates.advance(transaction)
    calls.advance_all(transaction)
    _fill_window(runtime, transaction)
    # A page can end as soon as it starts, and others may have waited for it.
    if duplicates.advance(transaction):
        calls.advance_all(transaction)
    template_groups.start_learning(transaction)
    host_queues.update_index(transaction)


def _apply_halt(transaction: Transaction) -> bool:
    if transaction.state.halted:
        return False
    halt = tables.read_one(transaction.ledger, tables.HALTS, transaction.run.id, Halt)
    if halt is None:
        return False
    transaction.state.halted = True
    if transaction.run.stop is None:
        transaction.run.stop = halt.stop
        transaction.run.stop_detail = halt.detail
    return True


def _read_ahead(transaction: Transaction, units: list[Unit]) -> None:
    """Loads in a few round trips what the transitions would read one by one."""
    transaction.page_calls.load(str(unit.page.n) for unit in units if unit.stage in (Stage.CALL, Stage.ASSEMBLE))
    transaction.hosts.load(host_queues.name_of(unit.page) for unit in units if unit.stage in FETCHING)
    transaction.lines.load(urls.host(unit.page.url) for unit in units if unit.page.place is not None)
    transaction.seeds.load(str(unit.page.seed) for unit in units if unit.page.turn is not None)


def _check_overdue(
    runtime: Runtime, transaction: Transaction, unit_id: str, unit: Unit, holder: Heartbeat | None
) -> Broke | Halted | None:
    """A unit is due and has not reported. Returns the report to make on its behalf, if any."""
    if unit.worker:
        until = runtime.worker.held_until(unit, holder, transaction.now)
        if until:
            transaction.check_at(unit_id, until)
            return None
        log.warning(
            "unit.lost", run=transaction.run.id, page=unit.page.n, unit=unit_id, stage=unit.stage, worker=unit.worker
        )
        return Broke("worker-died", "its worker died")
    if transaction.state.halted and unit.stage in (*FETCHING, Stage.CALL):
        return Halted()
    if handover.is_deserted(transaction, unit, runtime.worker.patience_ms):
        return Halted()
    if transaction.fleet.able(transaction.run.id, unit.stage):
        transaction.send(unit_id, unit)
    else:
        # Messages would only pile up in a queue that nobody serves.
        transaction.check_at(unit_id, transaction.now + POLL_MS)
    return None


def _fill_window(runtime: Runtime, transaction: Transaction) -> None:
    if listing.holds_up_crawl(transaction):
        listing.load(transaction, runtime.archive, wants_more=True)
        return
    state = transaction.state
    size = 0 if template_groups.is_full(transaction) else window.size(transaction)
    room = _BATCH if state.fetches_no_more else trial.fetch_room(transaction, min(_BATCH, size - state.window.open))
    # Each page of a crawl may add any number of links to the ledger.
    if transaction.job.crawl and not transaction.run.stop and room > 0 and is_full(transaction.ledger):
        return
    pages = host_queues.take(transaction, room)
    duplicates.join_lines(transaction, pages)
    for page in pages:
        transitions.launch(transaction, page)
    if pages and (state.fetches_no_more or state.window.open < size):
        transaction.wake(transaction.now)
    listing.load(transaction, runtime.archive, wants_more=len(pages) < room)


def _messages(units: list[tuple[str, Unit]]) -> Iterator[Message]:
    together: dict[Stage, list[str]] = defaultdict(list)
    for unit_id, unit in units:
        is_heavy = unit.stage is Stage.PREPARE and not _is_light(unit.page.snapshot)
        if unit.stage in _QUICK and not unit.tries and not is_heavy:
            together[unit.stage].append(unit_id)
        else:
            yield unit.stage, [unit_id]
    for stage, ids in together.items():
        for first in range(0, len(ids), _UNITS_PER_MESSAGE):
            yield stage, ids[first : first + _UNITS_PER_MESSAGE]


def _is_light(snapshot: SnapshotInfo | None) -> bool:
    """Pages that are prepared together are in memory together."""
    return snapshot is not None and not snapshot.is_binary and size_of(snapshot, FOREVER) <= SMALL_BYTES


def _is_over(state: RunState) -> bool:
    if state.window.open or state.window.waiting or any(state.work.by_stage.values()):
        return False
    if not state.is_listed:
        # Without the bucket it will never get the rest, nor the seeds that its queued pages wait behind.
        return state.run.unsaved
    return not state.hosts.queued and (state.run.unsaved or not is_behind(state))
