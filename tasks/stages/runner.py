"""The life of a unit in a worker: claim it, do the work, report. Every step is safe to repeat."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import TypeVar

import msgspec
import structlog
from msgspec.structs import replace

from storage.errors import StoreRefused, StoreUnavailable, WriteRefused
from storage.ledger import Change, expect, put, rank
from storage.retrying import GaveUp
from tasks.model import tables
from tasks.model.live import Unit
from tasks.model.reports import Broke, Denied, HandedBack
from tasks.model.stored_job import NotUnderstood
from tasks.runtime import log_fields, wakeups
from tasks.runtime.bucket_access import working_on
from tasks.runtime.context import Context, Done, Runtime
from tasks.state import refusals
from tasks.state.archive import Damaged
from traverse.errors import TraverseError

log = structlog.get_logger()

T = TypeVar("T")

# A message may carry several units of a quick stage. They are claimed together and reported together.
Work = Callable[[Context, dict[str, Unit]], list[Done]]


def run_leased(runtime: Runtime, run_id: str, unit_ids: Sequence[str], work: Work) -> None:
    """Claims those of the units that nobody holds, does `work` on them, reports, and wakes the coordinator."""
    claim = runtime.worker.new_claim(run_id)
    try:
        units = claim_units(runtime, run_id, unit_ids, claim)
        if units:
            report(runtime, run_id, units, attempt(runtime, run_id, units, work))
            wakeups.wake_soon(runtime, run_id)
    except StoreUnavailable:
        # A worker gives up on an outage only when it is stopping, and has reported it. The units' lease will end.
        log.warning("unit.abandoned", run=run_id, units=list(unit_ids))
    except msgspec.ValidationError as error:
        # A newer release wrote the units. They are unclaimed, so their message is sent again.
        runtime.leave_to_others(run_id, error)
    finally:
        runtime.worker.release(claim)


def claim_units(runtime: Runtime, run_id: str, unit_ids: Sequence[str], claim: str) -> dict[str, Unit]:
    """Marks the unclaimed units with `claim`. Returns, by id, those that now have it."""
    ledger = runtime.ledger
    table = tables.RunTables(run_id).units
    # The commit fails if one of these is out of date.
    values = [runtime.started.get(f"{run_id} {unit_id}") for unit_id in unit_ids]
    if None in values:
        values = ledger.read(table, unit_ids)
    while True:
        units: dict[str, Unit] = {}
        changes: list[Change] = []
        for unit_id, value in zip(unit_ids, values, strict=True):
            unit = tables.decode(value, Unit)
            if unit and not unit.claim:
                unit = replace(unit, worker=runtime.worker.id, claim=claim, claimed_at=ledger.now())
                changes += [expect(table, unit_id, value), put(table, unit_id, tables.encode(unit))]
            if unit and unit.claim == claim:
                units[unit_id] = unit
        if not changes or ledger.commit(changes):
            return units
        values = ledger.read(table, unit_ids)


def attempt(runtime: Runtime, run_id: str, units: dict[str, Unit], work: Work) -> list[Done]:
    """Does the work, and turns an error into a report for each unit. Raises only `StoreUnavailable`."""
    handed_back = [Done(HandedBack())] * len(units)
    if runtime.is_sick():
        return handed_back
    try:
        with working_on(run_id):
            return _work_on(runtime, run_id, units, work)
    except GaveUp as error:
        log.warning("unit.handed_back", run=run_id, units=list(units), cause=str(error))
        return handed_back
    except NotUnderstood as error:
        runtime.leave_to_others(run_id, error)
        return handed_back
    except StoreUnavailable:
        raise
    except Exception as error:
        return [_failed(run_id, error, run=run_id, units=list(units))] * len(units)


def _work_on(runtime: Runtime, run_id: str, units: dict[str, Unit], work: Work) -> list[Done]:
    try:
        context = runtime.context(run_id)
    except StoreRefused:
        raise
    except Damaged as error:
        # No page can do without the job, and the coordinator may have read it before it was damaged.
        log.warning("store.damaged", run=run_id, cause=str(error))
        return [Done(Broke("store-damaged", str(error)), [refusals.halt(run_id, error)])] * len(units)
    return work(context, units)


def report(runtime: Runtime, run_id: str, units: dict[str, Unit], results: list[Done]) -> None:
    """Stores each unit's report with its writes. A report counts only while the unit is still ours."""
    ledger = runtime.ledger
    names = tables.RunTables(run_id)
    now = ledger.now()
    commits = [
        [
            expect(names.units, unit_id, tables.encode(unit)),
            put(names.units, unit_id, tables.encode(replace(unit, report=done.report))),
            rank(names.reports, unit_id, now),
            *done.writes,
        ]
        for (unit_id, unit), done in zip(units.items(), results, strict=True)
    ]
    if not ledger.commit([change for commit in commits for change in commit]):
        for unit_id, commit in zip(units, commits, strict=True):
            if not ledger.commit(commit):
                log.info("unit.report_ignored", run=run_id, unit=unit_id)


def each(stage: Callable[[Context, Unit], Done]) -> Work:
    """Work that does its units one by one."""

    def work(context: Context, units: dict[str, Unit]) -> list[Done]:
        return [alone(context, unit_id, unit, partial(stage, context, unit)) for unit_id, unit in units.items()]

    return work


def alone(context: Context, unit_id: str, unit: Unit, action: Callable[[], T]) -> T | Done:
    """Does something for one unit. An error becomes its report, and spoils no other unit of the message."""
    with logged(context, unit_id, unit):
        try:
            return action()
        except StoreUnavailable:
            raise
        except Exception as error:
            return _failed(context.run.id, error)


def logged(context: Context, unit_id: str, unit: Unit) -> AbstractContextManager[None]:
    """Adds the unit's ids to every log line in the block."""
    return log_fields.Bound(run=context.run.id, page=unit.page.n, unit=unit_id, stage=unit.stage)


def _failed(run_id: str, error: Exception, **logged_fields: object) -> Done:
    if isinstance(error, StoreRefused):
        log.warning("store.refused", run=run_id, cause=str(error))
        return Done(Denied(str(error)), [refusals.halt(run_id, error)] if isinstance(error, WriteRefused) else [])
    log.exception("unit.broke", **logged_fields)
    # A foreign error's text may quote a page or a key.
    return Done(Broke("internal-error", str(error) if isinstance(error, TraverseError) else type(error).__name__))
