"""The changes between finished runs, worked out once and kept on disk so that they can be paged."""

import json
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from tasks.model.stored import Row
from tasks.model.stored_run import Run
from tasks.results.diff import changed_pages
from tasks.results.diff_pages import Change, Event, PageChanges, item_name
from tasks.state.runs import Stores
from worker.review.filters import ALL
from worker.review.index import scratch

CHANGES = (ALL, "changed", "added", "removed", "unknown", *(event.value for event in Event))
# Of a page that came or went as a whole. Its own view has them all.
_VALUES_KEPT = 12


class Comparison:
    """An entry is one value that differs, or one page to which something happened as a whole."""

    def __init__(self, stores: Stores, old: Run, new: Run, further_back: Sequence[Run] = ()) -> None:
        self.counts: Counter[str] = Counter()
        self.old_runs = {run.id: run for run in (old, *further_back)}
        self._lock = threading.Lock()
        self._db = db = scratch(self)
        db.execute("CREATE TABLE entries (entry)")
        db.execute("CREATE TABLE lists (kind, place, entry, PRIMARY KEY (kind, place)) WITHOUT ROWID")
        db.execute("CREATE TABLE earlier (run, n, row, PRIMARY KEY (run, n))")
        for page in changed_pages(stores, old, new, further_back):
            for entry in _entries(page):
                stored = db.execute("INSERT INTO entries VALUES (?)", (json.dumps(entry),)).lastrowid
                for kind in filter(None, (ALL, entry["change"], entry["event"])):
                    db.execute("INSERT INTO lists VALUES (?, ?, ?)", (kind, self.counts[kind], stored))
                    self.counts[kind] += 1
            if page.old_row and any(change.before is not None for change in page.changes):
                values = (page.old_id, page.old_row.n, msgspec.json.encode(page.old_row))
                db.execute("REPLACE INTO earlier VALUES (?, ?, ?)", values)

    def entries(self, kind: str, start: int, stop: int) -> list[dict[str, Any]]:
        """A stretch of the list of one of the CHANGES."""
        query = (
            "SELECT entries.entry FROM lists JOIN entries ON entries.rowid = lists.entry "
            "WHERE kind = ? AND place >= ? AND place < ? ORDER BY place"
        )
        with self._lock:
            return [json.loads(entry) for (entry,) in self._db.execute(query, (kind, start, stop))]

    def earlier_pages(self) -> Iterator[tuple[Run, Row]]:
        """The older runs' pages that hold a value from before a change. For one thread only."""
        for run_id, row in self._db.execute("SELECT run, row FROM earlier ORDER BY run, n"):
            yield self.old_runs[run_id], msgspec.json.decode(row, type=Row)

    def earlier_page(self, run_id: str, n: int | None) -> tuple[Run, Row] | None:
        """One of `earlier_pages`."""
        with self._lock:
            found = self._db.execute("SELECT row FROM earlier WHERE run = ? AND n = ?", (run_id, n)).fetchone()
        return (self.old_runs[run_id], msgspec.json.decode(found[0], type=Row)) if found else None


def _entries(page: PageChanges) -> Iterator[dict[str, Any]]:
    titles = (row.prepared.title for row in (page.new_row, page.old_row) if row and row.prepared)
    where = {
        "url": page.url,
        "title": next(filter(None, titles), None),
        "old_id": page.old_id,
        "old_n": page.old_row and page.old_row.n,
        "new_n": page.new_row and page.new_row.n,
        "event": page.event and page.event.value,
        "reason": page.reason,
    }
    if not page.event:
        yield from (where | _value(change) for change in page.changes)
        return
    # A field that only one run's schema has is unknown, and the page is new or gone all the same.
    kinds = [change.line["change"] for change in page.changes]
    kind = next((kind for kind in kinds if kind != "unknown"), "unknown")
    totals = {side: sum(bool(change.line[side]) for change in page.changes) for side in ("before", "after")}
    yield where | {"change": kind, "totals": totals, "changes": list(map(_value, page.changes[:_VALUES_KEPT]))}


def _value(change: Change) -> dict[str, Any]:
    line = change.line
    return {
        "change": line["change"],
        "field": line["fieldPath"],
        "item": item_name(line),
        "before": line["before"] and line["before"] | {"index": change.before},
        "after": line["after"] and line["after"] | {"index": change.after},
    }
