"""What changed between two runs. A value is added or removed only if the run without it read the page."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import count, islice, takewhile
from typing import Any

import structlog

from tasks.model.stored import DUPLICATE, Row
from tasks.model.stored_run import Run
from tasks.results.diff_coverage import RunCoverage
from tasks.results.diff_pages import PageChanges, compare_page
from tasks.state import runs
from tasks.state.archive import Archived, Damaged
from tasks.state.runs import NotFound, Stores
from traverse.errors import InvalidJob

log = structlog.get_logger()

# How many runs back a page's last reading is looked for.
_LOOK_BACK = 10


def last_two(stores: Stores, name: str) -> tuple[Run, Run]:
    """The last two finished runs of a name, older first. Raises InvalidJob if it has fewer."""
    latest = list(islice(_finished(stores, stores.archive.whole_series(name)), 2))
    if len(latest) < 2:
        raise InvalidJob(f"{name!r} does not have two finished runs to compare: `traverse status` lists the runs")
    return latest[1], latest[0]


def before(stores: Stores, run: Run) -> Run | None:
    """The finished run that comes before this one in its series. Raises Damaged if its record is."""
    if run.trial_pages:
        return None
    return next(_finished(stores, [each for each in stores.archive.whole_series(run.name) if each < run.id]), None)


def earlier(stores: Stores, run: Run, most: int = _LOOK_BACK) -> Iterator[Run]:
    """The last few finished runs before this one in its series, newest first, without any whose record is damaged."""
    run_ids = {each for each in [*stores.archive.series(run.name), run.previous] if each and each < run.id}
    return islice(_readable(stores, sorted(run_ids)), most)


def behind(stores: Stores, previous: Run) -> list[Run]:
    """The runs in which to look for a page that the previous run did not read, as `further_back`."""
    return list(earlier(stores, previous, _LOOK_BACK - 1))


def _readable(stores: Stores, run_ids: list[str]) -> Iterator[Run]:
    for run_id in reversed(run_ids):
        try:
            yield from _finished(stores, [run_id])
        except NotFound:
            continue
        except Archived:
            raise
        except Damaged as error:
            log.warning("store.damaged", run=run_id, cause=str(error))


def _finished(stores: Stores, run_ids: list[str]) -> Iterator[Run]:
    found = (runs.find(stores, run_id)[0] for run_id in reversed(run_ids))
    return (run for run in found if run.finished_at)


def diff(stores: Stores, old_run: Run, new_run: Run, further_back: Sequence[Run] = ()) -> Iterator[dict[str, Any]]:
    """Yields each value that differs between two runs, as a line of `traverse diff --json`."""
    for page in changed_pages(stores, old_run, new_run, further_back):
        yield from (change.line for change in page.changes)


def changed_pages(
    stores: Stores, old_run: Run, new_run: Run, further_back: Sequence[Run] = ()
) -> Iterator[PageChanges]:
    """Yields each page whose values differ between two runs.

    A page that the old run did not read is compared with the first run of `further_back` that did. The runs are
    joined on disk, and only pages whose values differ are read.
    """
    for run in (old_run, new_run):
        if run.trial_pages:
            raise InvalidJob(f"run {run.id} is a trial, which reads too few pages to compare: name a full run")
    old_runs = [old_run, *further_back]
    with closing(sqlite3.connect("", check_same_thread=False)) as scratch:
        coverages = _Coverages(stores, scratch, stores.archive.job(new_run.id, new_run.job_checksum).ignore_params)
        new = coverages.of(new_run)

        def old(back: int) -> RunCoverage:
            return coverages.of(old_runs[back])

        def of_page(row: Row, run: RunCoverage, new_row: Row | None) -> Iterator[PageChanges]:
            readers = (
                back for back in range(len(old_runs)) if old(back).covers(old(back).counterpart(row, run), row, new)
            )
            back = next(readers, 0) if further_back else 0
            page = compare_page(row.url, old(back), new, old(back).counterpart(row, run), new_row)
            if not page:
                return
            if back:
                for change in page.changes:
                    change.line["previousId"] = page.old_id
            yield page

        for row in new.rows():
            if not _repeats_its_original(old(0), new, row):
                yield from of_page(row, new, new.spellings.original(row))
        absent = f"url NOT IN (SELECT url FROM {new.table})"
        for back in range(len(old_runs)):
            for row in old(back).rows(where=absent):
                later = [new, *map(old, range(back))]
                if row.reason != DUPLICATE and not any(run.counterpart(row, old(back)) for run in later):
                    yield from of_page(row, old(back), None)
            if back + 1 == len(old_runs) or old(back).complete_depth(new) == float("inf"):
                break
            absent += f" AND url NOT IN (SELECT url FROM {old(back).table})"


class _Coverages:
    """The runs that one diff looks at, each loaded once and only if it is needed."""

    def __init__(self, stores: Stores, scratch: sqlite3.Connection, ignore_params: tuple[str, ...]) -> None:
        self._ignore_params = ignore_params
        self._stores = stores
        self._scratch = scratch
        self._numbers = count()
        self._loaded: dict[str, RunCoverage] = {}
        self._before: dict[str, list[Run]] = {}

    def of(self, run: Run) -> RunCoverage:
        if run.id not in self._loaded:
            table = f"run{next(self._numbers)}"
            self._loaded[run.id] = RunCoverage(
                self._stores, run, self._scratch, table, partial(self._earlier, run), self._ignore_params
            )
        return self._loaded[run.id]

    def _earlier(self, run: Run) -> Iterator[RunCoverage]:
        """Two sound runs can be compared even if an older one cannot be read."""
        try:
            if run.id not in self._before:
                self._before[run.id] = list(earlier(self._stores, run))
            yield from map(self.of, self._before[run.id])
        except (Damaged, NotFound):
            self._before[run.id] = list(takewhile(lambda each: each.id in self._loaded, self._before.get(run.id, ())))


def _repeats_its_original(old: RunCoverage, new: RunCoverage, row: Row) -> bool:
    """Whether a row is a duplicate with nothing to tell but what the page that counts for it tells."""
    original = new.spellings.original(row)
    if original == row:
        return False
    was = old.counterpart(row, new)
    if not (was and was.prepared):
        return True
    original_was = old.counterpart(original, new)
    return bool(
        original_was and original_was.prepared and original_was.prepared.values_digest == was.prepared.values_digest
    )
