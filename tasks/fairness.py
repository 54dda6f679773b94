"""How many of a run's pages may be in motion at once, and how large runs make way for small ones."""

from storage.ledger import Change, rank
from tasks import tables
from tasks.draft import Draft
from tasks.job import Job
from tasks.runs import Run

_SMALLEST_WINDOW = 16
_SMALL_RUN_PAGES = 100
_RIGHT_OF_WAY_MS = 10_000


def announce(run: Run, job: Job, now: int) -> list[Change]:
    most_pages = run.listing.pages * (job.crawl.max_pages if job.crawl else 1)
    return [rank(tables.SMALL_RUNS, run.id, now + _RIGHT_OF_WAY_MS)] if most_pages <= _SMALL_RUN_PAGES else []


def window(draft: Draft) -> int:
    """Somewhat more than the fleet can work on, so that no thread waits for the coordinator."""
    capacity = draft.fleet.capacity()
    if draft.run.totals.pages > _SMALL_RUN_PAGES:
        small = draft.ledger.scan(tables.SMALL_RUNS, 100)
        if ended := [rank(tables.SMALL_RUNS, run_id, None) for run_id, until in small if until <= draft.now]:
            draft.writes += ended
        if len(small) > len(ended):
            return max(1, capacity // 8, capacity - _SMALL_RUN_PAGES)
    return max(_SMALLEST_WINDOW, capacity * 3 // 2)
