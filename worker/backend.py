"""What users can do with runs. The command line and the HTTP API both go through this, and add only their own I/O."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from tasks.control import idempotency, resume, submit
from tasks.control.sources import Sources
from tasks.model.job import Job
from tasks.model.stored_run import Caps, Run
from tasks.results.summary import current_summary, summarize
from tasks.state import runs
from tasks.state.archive import Damaged
from tasks.state.runs import NotFound, Stores
from worker.settings import Settings


class Backend:
    """Every method raises StoreUnavailable in an outage, and NotFound if it is given a run that does not exist."""

    def __init__(self, settings: Settings, stores: Stores) -> None:
        self.settings = settings
        self.stores = stores

    def submit(self, job: Job, sources: Sources, *, refresh: bool = False, key: str | None = None) -> tuple[str, bool]:
        """Starts a run, and returns its id and whether it is new. An idempotency `key` starts at most one.

        `refresh` ignores stored answers. Raises InvalidJob or Misconfigured if the job cannot run here.
        """
        self.settings.check(job)
        if key is not None:
            return idempotency.submit_once(self.stores, key, job, sources, os.environ, refresh=refresh)
        return submit.submit(self.stores, job, sources, os.environ, refresh=refresh).id, True

    def unfinished(self, job: Job, sources: Sources, *, refresh: bool = False) -> str | None:
        """The id of a running run of this very job, if there is one. Raises as `submit` does."""
        self.settings.check(job)
        for state in runs.running(self.stores):
            if state.run.job_digest == sources.digest and state.run.refresh == refresh:
                submit.check_provider(self.stores, job, os.environ)
                return state.run.id
        return None

    def run(self, id_or_name: str) -> Run:
        """The run with this id, or the latest run of the job with this name."""
        return runs.named(self.stores, id_or_name)

    def summary(self, id_or_name: str) -> dict[str, Any]:
        """A run's summary as of now, with what it is waiting for."""
        return current_summary(self.stores, runs.resolve(self.stores, id_or_name))

    def latest(
        self, limit: int, name: str | None = None, before: str | None = None
    ) -> Iterator[tuple[str, dict[str, Any] | Damaged]]:
        """Yields each run's id, newest first, with its summary or the reason why its record cannot be read.

        `name` keeps only one job's runs, and `before` only those older than the run with that id.
        """
        ids = self.stores.archive.run_ids() if name is None else self.stores.archive.whole_series(name)
        older = (run_id for run_id in reversed(ids) if before is None or run_id < before)
        for run_id in islice(older, limit):
            try:
                yield run_id, summarize(*runs.find(self.stores, run_id))
            except NotFound:
                continue  # `gc` has just deleted it.
            except Damaged as error:
                yield run_id, error

    def cancel(self, run_id: str) -> bool:
        """Stops a run's new spend. Returns False if it had already finished."""
        return resume.cancel(self.stores, run_id)

    def is_stopping(self, run_id: str) -> bool:
        """Whether a run was stopped, and still counts as running until its calls in flight have ended."""
        run, state = runs.find(self.stores, run_id)
        return state is not None and (run.stop is not None or runs.has_halt(self.stores, run_id))

    def resume(self, run_id: str, caps: Caps, retry: Sequence[str] = ()) -> None:
        """Starts a finished run again on what it is missing. Raises InvalidJob if it cannot take `caps` or `retry`."""
        resume.resume(self.stores, run_id, caps, os.environ, self.settings.lease_ms, retry)

    def add_schedule(self, job: Job, sources: Sources) -> dict[str, Any]:
        """Adds or replaces the schedule of a job, and describes it. Raises as `submit` does."""
        from tasks.housekeeping import schedules  # Loads a worker's runtime, which other commands do without.

        self.settings.check(job)
        return schedules.add(self.stores, job, sources, os.environ)
