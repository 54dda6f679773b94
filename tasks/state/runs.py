"""Finding runs, in the ledger while they run and in the bucket afterwards."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

from storage.ledger import Change, Ledger, put, rank
from tasks.model import tables
from tasks.model.live import Halt, RunState
from tasks.model.stored import Record
from tasks.model.stored_run import Run, RunStop
from tasks.state.archive import Archive
from traverse.errors import InvalidJob

_RUN_ID = re.compile(r"\d{8}-\d{6}-[0-9a-z]{1,32}")
_MARK_MS = 24 * 3_600_000


class NotFound(InvalidJob):
    """There is no such run, schedule or page."""


@dataclass(frozen=True)
class Stores:
    ledger: Ledger
    archive: Archive


class _ResumeMark(Record):
    token: str
    # `rate_limits.sweep` deletes the record after this.
    expires: int


def is_id(text: str) -> bool:
    """Whether this has the form of a run's id."""
    return _RUN_ID.fullmatch(text) is not None


def overtake_resumes(ledger: Ledger, run_id: str) -> list[Change]:
    """The changes after which a `resume` that read the run earlier can no longer start it."""
    mark = _ResumeMark(os.urandom(8).hex(), ledger.now() + _MARK_MS)
    return [
        put(tables.RESUMES, run_id, tables.encode(mark)),
        rank(tables.EXPIRY, f"{tables.RESUMES} {run_id}", mark.expires),
    ]


def find(stores: Stores, run_id: str) -> tuple[Run, RunState | None]:
    """A run, and while it is running its state in the ledger. Raises NotFound, or Damaged for a bad record."""
    found = read(stores, run_id) if is_id(run_id) else None
    if found is None:
        raise NotFound(f"there is no run {run_id!r} here: `traverse status` lists the runs")
    run, state = found
    return run, (state if run.finished_at is None else None)


def read(stores: Stores, run_id: str) -> tuple[Run, RunState | None] | None:
    """A run's latest record, with any state that the ledger has of it, even once finished. None if there is no run."""
    state = tables.read_one(stores.ledger, tables.RUNS, run_id, RunState)
    if state:
        return state.run, state
    run = stores.archive.run(run_id)
    return (run, None) if run else None


def resolve(stores: Stores, id_or_name: str) -> str:
    """The id of the latest run of the job with this name. An id, or an unknown name, is returned as it is."""
    if is_id(id_or_name):
        return id_or_name
    return next(reversed(stores.archive.whole_series(id_or_name)), id_or_name)


def named(stores: Stores, id_or_name: str) -> Run:
    """The run with this id, or the latest of this name. Raises as `find` does."""
    return find(stores, resolve(stores, id_or_name))[0]


def newest_first(stores: Stores) -> Iterator[tuple[Run, RunState | None]]:
    """Every run in the bucket, as `find` gives it."""
    return (find(stores, run_id) for run_id in reversed(stores.archive.run_ids()))


def running(stores: Stores) -> list[RunState]:
    """The state of every run that is running, oldest first."""
    ids = sorted(run_id for run_id, _ in stores.ledger.scan(tables.WAKE, 100_000))
    states = (tables.decode(value, RunState) for value in stores.ledger.read(tables.RUNS, ids))
    return [state for state in states if state]


def is_cancelled(ledger: Ledger, run_id: str) -> bool:
    """Whether a run has been cancelled, and has not finished since."""
    halt = tables.read_one(ledger, tables.HALTS, run_id, Halt)
    if halt is None or halt.stop is RunStop.CANCELLED:
        return halt is not None
    # A later reason to stop replaces the halt, but not the run's first.
    state = tables.read_one(ledger, tables.RUNS, run_id, RunState)
    return state is not None and state.run.stop is RunStop.CANCELLED


def has_halt(stores: Stores, run_id: str) -> bool:
    """Whether a run has been told to stop, and has not finished since."""
    return stores.ledger.read(tables.HALTS, [run_id]) != [None]
