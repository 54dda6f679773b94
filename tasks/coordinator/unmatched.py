"""Finding the patterns of `extract.only`, and the selectors of `extract.keep`, that match nothing in a whole run."""

from functools import lru_cache

from tasks.model.reports import PrepareReport
from tasks.model.stored import Row
from tasks.model.stored_run import Run, remark
from traverse.fetch.scope import Selection


def on_row(run: Run, row: Row) -> None:
    """Strikes off the patterns that a page matches, however it ended."""
    run.unmatched_only = [each for each in run.unmatched_only if not _selection(each).selects(row.final_url)]


def on_prepared(run: Run, report: PrepareReport) -> None:
    """Strikes off the selectors that a page matches."""
    run.unmatched_keep = [each for each in run.unmatched_keep if each in report.unmatched_keep]


def note(run: Run) -> None:
    """Gives a run that is ending a note of what is left, unless it stopped before it had seen every page."""
    selectors = run.unmatched_keep if run.totals.read else []
    for name, left in (("only-unmatched", run.unmatched_only), ("keep-unmatched", selectors)):
        run.notes.pop(name, None)
        if left and not run.stop and not 0 < run.trial_pages <= run.totals.read:
            remark(run.notes, name, "", ", ".join(f"`{each}`" for each in left), count=len(left))


@lru_cache(maxsize=4096)
def _selection(pattern: str) -> Selection:
    return Selection([pattern])
