"""What changed between two runs. A value is called added or removed only if the run that lacks it looked."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache, partial
from typing import Any

import msgspec

from tasks import control, manifest, tables
from tasks.changes import Proposal, Values, differences
from tasks.control import Stores
from tasks.runs import Row, Run, Status
from traverse.errors import InvalidJob

_GONE = ("http-404", "http-410")
_GAPS = {"max-pages", "links-unread", "sitemap-unread"}


def last_two(stores: Stores, name: str) -> tuple[Run, Run]:
    run_ids = stores.archive.series(name)
    new = _latest_finished(stores, run_ids)
    old = new and before(stores, new)
    if not (old and new):
        raise InvalidJob(f"{name!r} does not have two finished runs to compare: `traverse status` lists the runs")
    return old, new


def before(stores: Stores, run: Run) -> Run | None:
    """The finished run that comes before this one in its series."""
    return _latest_finished(stores, [run_id for run_id in stores.archive.series(run.name) if run_id < run.id])


def _latest_finished(stores: Stores, run_ids: list[str]) -> Run | None:
    return next((run for run_id in reversed(run_ids) if (run := control.find(stores, run_id)[0]).finished_at), None)


def diff(stores: Stores, old_run: Run, new_run: Run) -> Iterator[dict[str, Any]]:
    """The runs are joined on disk, and only pages whose values differ are read."""
    with closing(sqlite3.connect("", check_same_thread=False)) as scratch:
        old, new = _Side(stores, old_run, scratch, "old"), _Side(stores, new_run, scratch, "new")
        for query in (
            "SELECT old.row, new.row FROM new LEFT JOIN old USING (url) ORDER BY new.n",
            "SELECT row, NULL FROM old WHERE url NOT IN (SELECT url FROM new) ORDER BY n",
        ):
            for stored in scratch.execute(query):
                yield from _of_page(old, new, *(tables.decode(row, Row) for row in stored))


class _Side:
    def __init__(self, stores: Stores, run: Run, scratch: sqlite3.Connection, table: str) -> None:
        job = stores.archive.job(run.id)
        self.paths = {field["path"] for field in job.target_schema}
        self._pack = lru_cache(32)(partial(stores.archive.envelopes, run.id))
        # Down to this depth, a URL that the run does not have is one that no page linked to.
        self._thorough_to = -1 if run.stop or not run.finished_at or _GAPS & run.notes.keys() else float("inf")
        scratch.execute(f"CREATE TABLE {table} (url TEXT PRIMARY KEY, n, row)")
        for row in manifest.rows(stores.ledger, stores.archive, run):
            if job.crawl and row.status is Status.FAILED and not row.snapshot and row.reason not in _GONE:
                self._thorough_to = min(self._thorough_to, row.depth)
            scratch.execute(f"REPLACE INTO {table} VALUES (?, ?, ?)", (row.url, row.n, msgspec.json.encode(row)))

    def values(self, row: Row | None) -> Values:
        if not (row and row.extracted):
            return Values([], [])
        envelope = json.loads(self._pack(row.extracted.pack)[row.extracted.line])
        return Values(envelope["result"]["proposals"], row.extracted.per_chunk)

    def looked(self, row: Row | None, depth: int) -> bool:
        return row.status is Status.SUCCESS or row.reason in _GONE if row else depth <= self._thorough_to


def _of_page(old: _Side, new: _Side, old_row: Row | None, new_row: Row | None) -> Iterator[dict[str, Any]]:
    row = new_row or old_row
    assert row
    digests = [each.extracted.values_digest if each and each.extracted else None for each in (old_row, new_row)]
    if digests[0] == digests[1]:
        return
    old_looked, new_looked = old.looked(old_row, row.depth), new.looked(new_row, row.depth)
    for path, was, now in differences(old.values(old_row), new.values(new_row)):
        change = "changed" if was and now else "removed" if was else "added"
        if (was and not (new_looked and path in new.paths)) or (not was and not (old_looked and path in old.paths)):
            change = "unknown"
        yield {"url": row.url, "fieldPath": path, "change": change, "before": _shown(was), "after": _shown(now)}


def _shown(proposal: Proposal | None) -> dict[str, Any] | None:
    if proposal is None:
        return None
    provenance = proposal["provenance"]
    return {"value": proposal["candidateValue"], "excerpt": provenance["excerpt"], "locator": provenance["locator"]}
