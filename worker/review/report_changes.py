"""A run's changes in a report, which also holds the older runs' pages so that both sides of a change have evidence."""

from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from msgspec.structs import replace

from tasks.model.stored import Row
from tasks.model.stored_run import Run
from tasks.state.runs import NotFound
from traverse.errors import InvalidJob
from worker.review.catalogue import UNREADABLE, Catalogue
from worker.review.changes_view import Baseline, ChangeLinks, baseline_of
from worker.review.comparison import CHANGES, Comparison
from worker.review.filters import ALL
from worker.review.rendering import render
from worker.review.views import Links, Views

# What a single file spends on the older runs' pages.
_SINGLE_FILE_PAGES = 100
_SINGLE_FILE_BYTES = 2_000_000


class EarlierPage(NamedTuple):
    # Within the single file.
    number: int
    html: str


class ReportChanges:
    def __init__(self, catalogue: Catalogue, since: str | None) -> None:
        """Raises InvalidJob if the run cannot be compared with `since`."""
        self._stores = catalogue.stores
        self._run = run = catalogue.run
        self._baseline: Baseline | None = None
        self._compared: Comparison | None = None
        self._fault: Exception | None = None
        self._views: dict[str, Views] = {}
        try:
            self._baseline = baseline_of(self._stores, run, since)
            if self._baseline and run.finished_at:
                self._compared = self._baseline.compare(self._stores, run)
        except NotFound as error:
            raise InvalidJob(f"cannot compare: {error}") from error
        except UNREADABLE as error:
            self._fault = error

    @property
    def kinds(self) -> list[str]:
        """The lists that a link leads to."""
        return [kind for kind in CHANGES if kind == ALL or (self._compared and self._compared.counts[kind])]

    @property
    def is_damaged(self) -> bool:
        """Whether an older page had to say that something is damaged."""
        return any(views.damaged for views in self._views.values())

    def listed(self, views: Views, sides: ChangeLinks, kind: str, number: int) -> tuple[str, bool]:
        """One list of changes, and whether another follows."""
        return views.changes(self._baseline, self._fault or self._compared, sides, kind, number)

    def earlier_files(self, links: Links, summary: dict[str, Any], stylesheet: str) -> Iterator[tuple[str, int, str]]:
        """For a folder, each older page's run id, number and HTML."""
        for run, row in self._compared.earlier_pages() if self._compared else ():
            view = self._earlier(run, row, links)
            html = render("earlier_page", run=summary, links=links, stylesheet=stylesheet, url=row.url, view=view)
            yield run.id, row.n, html

    def changed_pages(self, lines: int) -> set[int]:
        """The numbers of this run's pages that are within the first `lines` of a list."""
        return {entry["new_n"] for entry in self._entries(lines) if entry["new_n"] is not None}

    def earlier_that_fit(self, links: Links, lines: int) -> dict[tuple[str, int], EarlierPage]:
        """For a single file, older pages by run id and number."""
        kept: dict[tuple[str, int], EarlierPage] = {}
        room = _SINGLE_FILE_BYTES
        wanted = dict.fromkeys((entry["old_id"], entry["old_n"]) for entry in self._entries(lines))
        for key in wanted:
            found = self._compared and self._compared.earlier_page(*key)
            if not found:
                continue
            run, row = found
            # Anchors hold a page's number, so these pages are numbered on from the run's own.
            number = self._run.totals.pages + len(kept)
            view = self._earlier(run, replace(row, n=number), links)
            html = render("single_page", links=links, view=view, back=links.changes(ALL, 1))
            if (size := len(html.encode())) <= room:
                kept[key] = EarlierPage(number, html)
                room -= size
            if len(kept) == _SINGLE_FILE_PAGES:
                break
        return kept

    def _entries(self, lines: int) -> Iterator[dict[str, Any]]:
        """The lists take turns, so that the first lines of each have their evidence."""
        lists = [self._compared.entries(kind, 0, lines) for kind in self.kinds] if self._compared else []
        return filter(None, chain.from_iterable(zip_longest(*lists)))

    def _earlier(self, run: Run, row: Row, links: Links) -> str:
        if run.id not in self._views:
            self._views[run.id] = Views(Catalogue(self._stores, run.id), links, fragment=True, is_earlier=True)
        return self._views[run.id].page(row)
