"""The view of a run's changes: what it is compared with, and where the two sides of each change lead."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tasks.model.stored_run import Run
from tasks.results import diff
from tasks.results.diff_pages import EVENT_WORDS, Event
from tasks.state import runs
from tasks.state.runs import NotFound, Stores
from worker.review.comparison import Comparison
from worker.review.markup import value_anchor

_RUNS_OFFERED = 30
_LABELS = {
    Event.NEW: "New page",
    Event.RETURNED: "Page is back",
    Event.FIRST_READ: "Not read before",
    Event.GONE: "Page gone",
    Event.UNLINKED: "No longer linked",
    Event.UNLISTED: "No longer a source",
    Event.UNREACHED: "Not reached",
    Event.FAILED: "Page failed",
    Event.SKIPPED: "Page skipped",
    Event.EMPTIED: "Page emptied",
}


@dataclass
class Baseline:
    """What a run is compared with."""

    old: Run
    # Empty if the reader chose `old`.
    further_back: Sequence[Run] = ()
    is_chosen: bool = False

    def compare(self, stores: Stores, run: Run) -> Comparison:
        """Takes seconds for large runs."""
        return Comparison(stores, self.old, run, self.further_back)


def baseline_of(stores: Stores, run: Run, since: str | None) -> Baseline | None:
    """The run `since`, or else each page's last reading. Raises NotFound if `since` cannot be compared with."""
    if not since:
        old = diff.before(stores, run)
        return Baseline(old, diff.behind(stores, old)) if old else None
    old = runs.named(stores, since)
    if old.trial_pages or run.trial_pages:
        raise NotFound("a trial reads too few pages to compare: choose a full run")
    if not old.finished_at or old.id >= run.id:
        raise NotFound(f"run {old.id} is not a finished run from before {run.id}")
    return Baseline(old, is_chosen=True)


def runs_to_choose(stores: Stores, run: Run) -> list[Run]:
    """The latest of the runs that `baseline_of` takes as `since`."""
    return list(diff.earlier(stores, run, _RUNS_OFFERED))


@dataclass
class ChangeLinks:
    """Addresses that only this view needs. None is a page that is not there."""

    lists: Callable[[str, int], str | None]
    # The view of a page of this run, by its number.
    page: Callable[[int], str | None]
    # For a run's id and a page's number, its view and the number that its anchors have there.
    earlier_page: Callable[[str, int], tuple[str, int] | None]
    # This view, compared with a run or by default. Only a server can offer that.
    since: Callable[[str | None], str] | None = None

    def before(self, entry: dict[str, Any], index: int | None = None) -> str | None:
        """An entry's older page, or the evidence of one of its proposals."""
        found = entry["old_n"] is not None and self.earlier_page(entry["old_id"], entry["old_n"])
        return _within(*found, index) if found else None

    def after(self, entry: dict[str, Any], index: int | None = None) -> str | None:
        """An entry's newer page, or the evidence of one of its proposals."""
        address = entry["new_n"] is not None and self.page(entry["new_n"])
        return _within(address, entry["new_n"], index) if address else None


def _within(address: str, n: int, index: int | None) -> str:
    return address if index is None else f"{address.partition('#')[0]}#{value_anchor(n, index)}"


def event_words() -> dict[str, tuple[str, str]]:
    """The label and the sentence for each thing that can happen to a page."""
    return {event.value: (_LABELS[event], EVENT_WORDS[event]) for event in Event}
