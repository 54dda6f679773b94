"""Deleting one run or one record, whether or not it can still be read."""

import re

from storage import keys
from storage.ledger import expect
from tasks.housekeeping import schedules
from tasks.model import tables
from tasks.model.live import RunState
from tasks.state import refusals, runs, sole_run
from tasks.state.runs import NotFound, Stores
from traverse.errors import InvalidJob

# The records that stand alone: no run's results rest on them.
_RECORD_KEY = re.compile(rf"(?:{keys.SCHEDULES}|{keys.SNAPSHOTS}|{keys.TEMPLATES})[\w-]+(?:/[\w-]+)*")


def delete(stores: Stores, target: str) -> None:
    """Deletes the run with this id, or the schedule, snapshot record or template with this key.

    The shared blobs that only it needed are left to `gc`. Raises NotFound, or InvalidJob for a running run.
    """
    if runs.is_id(target):
        _delete_run(stores, target)
        return
    if not _RECORD_KEY.fullmatch(target):
        raise InvalidJob(f"{target!r} is neither a run's id nor the key of a schedule, a snapshot record or a template")
    blobs = stores.archive.blobs
    timers = [timer for timer in schedules.TIMERS.all(stores.ledger) if keys.schedule(timer.name) == target]
    if timers:
        schedules.remove(stores, timers[0].name)
    elif any(item.key == target for item in blobs.list(target.rpartition("/")[0] + "/")):
        blobs.delete([target])
        stores.ledger.commit([sole_run.disturb()])
    else:
        raise NotFound(f"there is no {target} in the store")


def _delete_run(stores: Stores, run_id: str) -> None:
    ledger = stores.ledger
    blobs = stores.archive.blobs
    (in_ledger,) = ledger.read(tables.RUNS, [run_id])
    state = tables.decode(in_ledger, RunState)
    # A damaged record does not tell the run's name, so its marker is looked for in every series.
    markers = [item.key for item in blobs.list(keys.SERIES) if item.key.endswith(f"/{run_id}")]
    data = [item.key for item in blobs.list(keys.run_data(run_id))]
    if not (state or markers or data or run_id in stores.archive.run_ids()):
        raise NotFound(f"there is no run {run_id!r} here: `traverse status` lists the runs")
    is_running = state is not None and state.run.finished_at is None
    # A `resume` that has already read the run must not start it.
    forget = [expect(tables.RUNS, run_id, in_ledger), *refusals.forget(run_id), *runs.overtake_resumes(ledger, run_id)]
    if is_running or not ledger.commit(forget):
        raise InvalidJob(f"run {run_id} is running: stop it first with `traverse cancel {run_id}`")
    # In this order, no run is ever listed without its data.
    blobs.delete([*markers, keys.run(run_id), *data])
