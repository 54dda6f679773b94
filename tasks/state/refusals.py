"""Stopping a run when something that the whole run needs is refused by the blob store for good, or is damaged.

If the coordinator needs it, the run cannot end as others do, by moving to the bucket. It ends `unsaved`: its record
and last rows stay in the ledger, where every command finds them, until `resume`, `gc` or `delete` takes them out.
"""

from storage.errors import StoreRefused
from storage.ledger import Change, put
from tasks.model import tables
from tasks.model.live import Halt
from tasks.model.stored_run import Run, RunStop
from tasks.state.damage import Damaged


def stop_for(error: StoreRefused | Damaged) -> RunStop:
    """Why a run stops that has met this error."""
    return RunStop.STORE_REFUSED if isinstance(error, StoreRefused) else RunStop.STORE_DAMAGED


def halt(run_id: str, error: StoreRefused | Damaged) -> Change:
    """Stops the run, so that no more is fetched or paid for than can be kept."""
    return put(tables.HALTS, run_id, tables.encode(Halt(stop_for(error), str(error))))


def is_whole(run: Run) -> bool:
    """Whether every page of a run that has ended has its row. One that could not read its job or sources lacks some."""
    return run.finished_at is not None and (not run.unsaved or sum(run.totals.ended.values()) == run.totals.pages)


def forget(run_id: str) -> list[Change]:
    """Takes an unsaved run out of the ledger."""
    return [put(tables.RUNS, run_id, None), *tables.RunTables(run_id).dropped()]
