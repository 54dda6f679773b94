"""The view of a run's changes on a server, which compares in the background and lets the reader choose the run."""

import threading
from concurrent.futures import Future, wait
from urllib.parse import urlencode

from tasks.model.stored_run import Run
from tasks.state.runs import Stores
from traverse.base.ttl_cache import TtlCache
from worker.review.catalogue import UNREADABLE
from worker.review.changes_view import Baseline, ChangeLinks, baseline_of, runs_to_choose
from worker.review.comparison import Comparison
from worker.review.filters import ALL
from worker.review.views import Views

_CACHED = 8
_CACHE_S = 3600
_WAIT_S = 1


class LiveChanges:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._lock = threading.Lock()
        self._comparisons: TtlCache[Future[Comparison]] = TtlCache(_CACHED)

    def html(self, views: Views, kind: str, number: int, since: str | None, refresh: int | None) -> str:
        """One list of changes. Safe to call from many threads."""
        run = views.catalogue.run
        baseline = baseline_of(self._stores, run, since)
        compared: Comparison | Exception | None = None
        others = []
        if baseline and run.finished_at:
            others = runs_to_choose(self._stores, run)
            try:
                compared = self._compared(baseline, run)
            except UNREADABLE as error:
                # The reader can still choose a run that is sound.
                compared = error
            refresh = None if compared else 1
        sides = _links(run.id, baseline.old.id if baseline and baseline.is_chosen else None)
        return views.changes(baseline, compared, sides, kind, number, others=others, refresh=refresh)[0]

    def _compared(self, baseline: Baseline, run: Run) -> Comparison | None:
        """Large runs take seconds to compare, which no request waits for."""
        involved = (run, baseline.old, *baseline.further_back)
        key = " ".join(f"{each.id}/{each.listing.id}/{each.resumes}" for each in involved)
        with self._lock:
            future = self._comparisons.get(key)
            if not future:
                future = Future()
                threading.Thread(target=self._compare, args=(future, baseline, run), daemon=True).start()
            self._comparisons.put(key, future, _CACHE_S)
        if not wait([future], _WAIT_S).done:
            return None
        if future.exception():
            self._comparisons.discard(key)
        return future.result()

    def _compare(self, future: Future[Comparison], baseline: Baseline, run: Run) -> None:
        try:
            future.set_result(baseline.compare(self._stores, run))
        except Exception as error:
            future.set_exception(error)


def changes_address(run_id: str, kind: str = ALL, number: int = 1, since: str | None = None) -> str:
    """The address of one list of a run's changes."""
    pairs = {"since": since, "change": kind != ALL and kind, "page": number > 1 and number}
    query = urlencode({key: value for key, value in pairs.items() if value})
    return f"/runs/{run_id}/changes" + (query and f"?{query}")


def _links(run_id: str, since: str | None) -> ChangeLinks:
    return ChangeLinks(
        lists=lambda kind, number: changes_address(run_id, kind, number, since),
        page=lambda n: f"/runs/{run_id}/pages/{n}",
        earlier_page=lambda old_id, n: (f"/runs/{old_id}/pages/{n}", n),
        since=lambda old_id: changes_address(run_id, since=old_id),
    )
