"""What becomes of a run's steps and units when a worker cannot do them."""

import msgspec
from msgspec.structs import replace

from storage.errors import StoreRefused
from storage.ledger import Ledger, expect, put, rank
from tasks.coordinator import saving
from tasks.coordinator.transaction import POLL_MS, Transaction
from tasks.model import tables
from tasks.model.live import RunState, Unit
from tasks.model.stored_run import RunStop
from tasks.runtime.context import Runtime
from tasks.state import runs

_FIRST_PAUSE_MS = 50
_LONGEST_PAUSE_MS = 1000


def on_handed_back(transaction: Transaction, unit: Unit) -> None:
    """Offers the unit again, with its reservation and at no cost in tries.

    The same worker may take it again, so the pause grows: a sick worker should not keep the coordinator busy.
    """
    pause_ms = min(_FIRST_PAUSE_MS * (unit.handed_back + 1), _LONGEST_PAUSE_MS)
    transaction.restart(unit, transaction.now + pause_ms, handed_back=unit.handed_back + 1)


def is_deserted(transaction: Transaction, unit: Unit, patience_ms: int) -> bool:
    """Whether the run is cancelled, and the unit would wait for a worker that the fleet does not have."""
    if not transaction.state.halted:
        return False
    able = transaction.fleet.able(transaction.run.id, unit.stage, outage_ms=patience_ms)
    return not able and runs.is_cancelled(transaction.ledger, transaction.run.id)


def pass_step_on(runtime: Runtime, run_id: str) -> None:
    """Makes the run due again, soon if another worker could take the step."""
    pause_ms = _FIRST_PAUSE_MS if runtime.fleet().able(run_id, outage_ms=0) else POLL_MS
    ledger = runtime.ledger
    (fence,) = ledger.read(tables.RUNS, [run_id])
    if fence and msgspec.json.decode(fence)["run"].get("finishedAt") is None:
        ledger.commit([expect(tables.RUNS, run_id, fence), rank(tables.WAKE, run_id, ledger.now() + pause_ms)])


def end_cancelled(ledger: Ledger, run_id: str, cause: str) -> None:
    """Lets a cancelled run wind down without the bucket, as `tasks.state.refusals` describes."""
    (fence,) = ledger.read(tables.RUNS, [run_id])
    state = tables.decode(fence, RunState)
    if fence is None or state is None or state.run.finished_at is not None:
        return
    run = state.run
    if run.unsaved:
        saving.on_refused(ledger, fence, StoreRefused(cause))
        return
    state.run = replace(run, unsaved=True, stop=run.stop or RunStop.CANCELLED, stop_detail=run.stop_detail or cause)
    ledger.commit([expect(tables.RUNS, run.id, fence), put(tables.RUNS, run.id, tables.encode(state))])
