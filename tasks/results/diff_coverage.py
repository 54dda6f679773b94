"""Which pages a run read in full, and so whether a value that it lacks is really absent."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from hashlib import sha256
from typing import Any

import msgspec

from tasks.model import tables
from tasks.model.items import Proposal
from tasks.model.stored import DUPLICATE, NOT_SELECTED, SITEMAP, Row, Status
from tasks.model.stored_run import UNLISTED, Run
from tasks.results.diff_emptied import BELIEVED_AFTER, Reading, is_emptied, is_error_notice
from tasks.results.diff_pairs import Spellings
from tasks.results.diff_values import Values
from tasks.state import manifest
from tasks.state.archive import Damaged
from tasks.state.runs import Stores
from traverse.base.notices import Code
from traverse.base.prepared import PreparationFailed
from traverse.fetch.snapshot import SnapshotInfo
from traverse.fetch.wall_signs import is_personal

# The reasons that say that a page is no longer there.
GONE = ("http-404", "http-410")
_BLOCKED = "blocked"
_GAPS = {"max-pages", "links-unread", "sitemap-unread", UNLISTED}
_DROPS = (Code.PROPOSAL_NORMALIZATION, Code.MALFORMED_TOOL_ITEMS)
_NO_TEXT = sha256(b"").hexdigest()


class RunCoverage:
    """The run's rows are copied to `table`, so that runs of any size can be joined.

    `earlier` gives the runs before it, newest first. `ignore_params` are those of the diff's newer run.
    """

    def __init__(
        self,
        stores: Stores,
        run: Run,
        scratch: sqlite3.Connection,
        table: str,
        earlier: Callable[[], Iterator["RunCoverage"]],
        ignore_params: tuple[str, ...],
    ) -> None:
        job = stores.archive.job(run.id, run.job_checksum)
        self.table = table
        self.paths = {field["path"] for field in job.target_schema}
        self._depths: dict[RunCoverage, float] = {}
        self.id = run.id
        self.is_crawl = bool(job.crawl)
        self._earlier = earlier
        self._unread_text = lru_cache(8)(self._prepare)
        self._archive = stores.archive
        self._scratch = scratch
        self._crawl = job.crawl
        self._extract = job.extract
        self._preparation = job.preparation
        self._ignore_params = ignore_params
        self._scope = job.crawl and (
            set(job.crawl.include),
            set(job.crawl.exclude),
            job.crawl.sitemaps,
            set(job.crawl.origins),
        )
        self._own_ignore_params = set(job.ignore_params)
        self._pack = lru_cache(32)(partial(stores.archive.envelopes, run.id))
        self._parsed = lru_cache(1)(lambda pack, line: json.loads(self._pack(pack)[line])["result"])
        self._cut_at = job.crawl.max_depth if job.crawl and "max-depth" in run.notes else None
        has_gaps = run.stop or not run.finished_at or _GAPS & run.notes.keys()
        self._has_failures = bool(has_gaps or run.totals.retryable)
        self._no_gaps_to = -1 if has_gaps else float("inf")
        scratch.execute(f"CREATE TABLE {table} (url TEXT PRIMARY KEY, n, row)")
        for row in manifest.rows(stores.ledger, stores.archive, run):
            if job.crawl and row.status is Status.FAILED and not row.snapshot and row.reason not in (*GONE, _BLOCKED):
                self._no_gaps_to = min(self._no_gaps_to, row.depth)
            scratch.execute(f"REPLACE INTO {table} VALUES (?, ?, ?)", (row.url, row.n, msgspec.json.encode(row)))

    @cached_property
    def spellings(self) -> Spellings:
        """Its rows, by the other URLs that their pages may have."""
        return Spellings(self._scratch, self.table, self._ignore_params)

    def row(self, url: str) -> Row | None:
        """The run's row for a URL, if it has one."""
        found = self._scratch.execute(f"SELECT row FROM {self.table} WHERE url = ?", (url,)).fetchone()
        return tables.decode(found[0], Row) if found else None

    def counterpart(self, row: Row, of: "RunCoverage") -> Row | None:
        """The run's row for the same page as another run's row, under whichever URL that page counts here."""
        return self.spellings.find(row, of.spellings)

    def rows(self, where: str = "1") -> Iterator[Row]:
        """The rows that meet an SQL condition, by page number."""
        for (stored,) in self._scratch.execute(f"SELECT row FROM {self.table} WHERE {where} ORDER BY n"):
            yield msgspec.json.decode(stored, type=Row)

    def values(self, row: Row | None) -> Values:
        """The values of a row's page. Without a row or prepared text, there are none."""
        if row and row.prepared:
            return Values(self._result(row)["proposals"], row.prepared.per_chunk, self._ignore_params)
        return Values([], [])

    def covers(self, row: Row | None, page: Row, other: "RunCoverage", *, within_depth: bool = False) -> bool:
        """Whether the run read the whole page or found it gone. `row` is its own row, and `page` any run's."""
        # A run says nothing of a page that it would not have read.
        fetched = page if page.snapshot else other.row(page.url) or page
        if not (row and row.prepared) and not self._extract.selects(fetched.final_url):
            return False
        if row:
            if row.status is not Status.SUCCESS:
                return row.reason in GONE
            return not (self.doubts(row, other) or self._went_blank(row, other))
        if within_depth and self._cut_at is not None:
            return page.depth <= min(self._cut_at, self._links_read_to(other))
        return page.depth <= self.complete_depth(other)

    def doubts(self, row: Row | None, other: "RunCoverage") -> bool:
        """Whether the page was emptied so lately that an error or a wall may stand in its place."""
        if not (row and _has_text(row)):
            return False
        readings = self._earlier_readings(row)
        # The diff of two sound runs does not rest on an older one's blobs.
        with suppress(Damaged):
            if any(self._is_emptied(row, run, theirs) for run, theirs in readings):
                return True
        theirs = other.row(row.url)
        if len(readings) == BELIEVED_AFTER - 1 or not (theirs and _has_text(theirs)):
            return False
        # A page that began small and has grown is news, unless it began as an error.
        return self._is_emptied(row, other, theirs) and (other.id < self.id or is_error_notice(self._text(row)))

    def may_have_missed(self, row: Row | None, proposal: Proposal) -> bool:
        """Whether the page has the excerpt of another run's proposal, and may have lost its own in grounding.

        A page whose actions were cut short may have missed anything.
        """
        if row and row.snapshot and row.snapshot.cut_short:
            return True
        if not (row and row.prepared and self._may_have_dropped(row)):
            return False
        provenance = proposal["provenance"]
        # Counted, since a short excerpt that one item has lost still stands in others.
        count = self._archive.text(row.prepared.text_digest).count(provenance["excerpt"])
        return bool(count >= provenance["occurrence"]["count"])

    def complete_depth(self, other: "RunCoverage") -> float:
        """Down to this depth, a URL that the run does not have is one that no page linked to."""
        return -1 if self._cut_at is not None else self._links_read_to(other)

    def _links_read_to(self, other: "RunCoverage") -> float:
        if other not in self._depths:
            # Another scope may leave out any page but a seed.
            is_as_wide = self._scope == other._scope and self._own_ignore_params <= other._own_ignore_params
            depth = min(self._no_gaps_to, float("inf") if is_as_wide else 0)
            for row in self.rows() if self._crawl else ():
                if row.depth < depth and self._hides_links(row, other):
                    depth = row.depth
            self._depths[other] = depth
        return self._depths[other]

    def _hides_links(self, row: Row, other: "RunCoverage") -> bool:
        if row.snapshot and row.snapshot.cut_short:
            return True
        if row.reason == _BLOCKED:
            # Many sites have a link that always leads to their sign-in form.
            theirs = other.row(row.url)
            if theirs:
                return theirs.reason != _BLOCKED
            # Or each product's link to the wish list would hide what comes and goes with that product.
            return row.retry or not is_personal(row.url)
        if row.depth == 0 and row.reason not in (SITEMAP, *GONE):
            # An error page in a sitemap's place says nothing of the pages that it listed.
            theirs = other.row(row.url)
            if theirs and theirs.reason == SITEMAP:
                return True
        if self.doubts(row, other):
            return True
        if row.status is Status.SKIPPED and not row.snapshot:
            theirs = other.row(row.url)
            return bool(theirs and theirs.snapshot and theirs.snapshot.content_type == "html")
        if row.reason == DUPLICATE and row.content_key and self.spellings.original(row) == row:
            theirs = other.row(row.url)
            return bool(theirs and theirs.prepared and theirs.content_key != row.content_key)
        if row.reason == NOT_SELECTED:
            theirs = other.row(row.url)
            if not (theirs and theirs.snapshot):
                return self._is_blank_unread(row)
            is_changed = row.snapshot is not None and row.snapshot.body_hash != theirs.snapshot.body_hash
            return is_changed and self._is_blank_unread(row) and not other._is_blank_unread(theirs)
        return self._went_blank(row, other)

    def _is_blank_unread(self, row: Row) -> bool:
        """As `_is_blank`, for a page of which only the snapshot may be stored."""
        if not (row.snapshot and row.snapshot.content_type == "html"):
            return False
        text = self._unread_text(row.snapshot)
        return text is not None and self._is_bare(row, text)

    def _went_blank(self, row: Row, other: "RunCoverage") -> bool:
        """A page that is as bare in both runs hides nothing that one of them had."""
        if not row.prepared:
            return False
        theirs = other.row(row.url)
        if theirs and theirs.prepared:
            is_changed = row.prepared.text_digest != theirs.prepared.text_digest
            return is_changed and self._is_blank(row) and not other._is_blank(theirs)
        return not row.prepared.proposals and self._is_blank(row)

    def _is_blank(self, row: Row) -> bool:
        """Its text is empty, or it is a JavaScript shell."""
        return self._is_bare(row, self._text(row))

    def _is_bare(self, row: Row, text: str) -> bool:
        # Where enough runs have read the page, `doubts` judges an empty one, and in time believes it.
        if not text and len(self._earlier_readings(row)) < BELIEVED_AFTER - 1:
            return True
        if not (row.snapshot and row.snapshot.content_type == "html"):
            return False
        from traverse.prepare import embedded  # Loads the HTML parser, which a comparison may do without.

        # Wider than preparation's warning, which spares a shell that is small beside its "enable JavaScript".
        is_short = len(text) < embedded.SHELL_TEXT_UNITS
        return is_short and embedded.has_shell_markup(self._archive.snapshot(row.snapshot).body)

    def _earlier_readings(self, row: Row) -> list[tuple["RunCoverage", Row]]:
        """The page's last few rows with text, each with its run."""
        found = []
        for run in self._earlier():
            theirs = run.row(row.url)
            if theirs and _has_text(theirs):
                found.append((run, theirs))
            is_new_page = theirs is None and not run._has_failures
            if is_new_page or len(found) == BELIEVED_AFTER - 1:
                break
        return found

    def _is_emptied(self, row: Row, other: "RunCoverage", theirs: Row) -> bool:
        """Whether this run's page has lost what the other's held. Most are told apart without reading either."""
        if row.snapshot and theirs.snapshot and row.snapshot.body_hash == theirs.snapshot.body_hash:
            return False
        if row.prepared and theirs.prepared:
            has_same_values = row.prepared.proposals and row.prepared.values_digest == theirs.prepared.values_digest
            if has_same_values or row.prepared.text_digest == theirs.prepared.text_digest:
                return False
        return is_emptied(self._reading(row), other._reading(theirs))

    def _reading(self, row: Row) -> Reading:
        proposals = self._result(row)["proposals"] if row.prepared else ()
        values = frozenset((each["fieldPath"], json.dumps(each["candidateValue"])) for each in proposals)
        return Reading(self._text(row), values)

    def _text(self, row: Row) -> str:
        if row.prepared:
            return "" if row.prepared.text_digest == _NO_TEXT else self._archive.text(row.prepared.text_digest)
        assert row.snapshot
        return self._unread_text(row.snapshot) or ""

    def _prepare(self, snapshot: SnapshotInfo) -> str | None:
        from tasks.runtime import parsing

        try:
            return parsing.prepare_snapshot(self._archive.snapshot(snapshot), self._preparation).text
        except PreparationFailed:
            return None

    def _may_have_dropped(self, row: Row) -> bool:
        warnings = self._result(row).get("warningClassifications", ())
        return any(f"{each['category']}/{each['code']}" in _DROPS for each in warnings)

    def _result(self, row: Row) -> dict[str, Any]:
        assert row.prepared
        result: dict[str, Any] = self._parsed(row.prepared.pack, row.prepared.line)
        return result


def _has_text(row: Row) -> bool:
    """Whether it was prepared, or is HTML that was fetched only for its links."""
    if row.prepared:
        return True
    return row.status is Status.SKIPPED and row.snapshot is not None and row.snapshot.content_type == "html"
