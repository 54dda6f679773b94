"""Reading a rerun's validators and answers in bulk, from the run before it, where each would cost a request.

Two runs of a series end their pages in much the same order. So a page's earlier row is looked for in the few parts of
the earlier manifest that lie as far in as this run has come. It is only a shortcut: what is not found here, for any
reason, is looked up under its own key.
"""

import threading
from contextlib import suppress
from functools import cached_property

import msgspec

from storage.errors import StoreRefused
from tasks.model.stored import Kept, Stored
from tasks.model.stored_run import Run
from tasks.state.archive import Archive, Damaged
from tasks.state.manifest import PART_ROWS, part_key
from traverse.base.ttl_cache import TtlCache
from traverse.engine.division import Division
from traverse.fetch.snapshot import SnapshotInfo

_NEARBY_PARTS = (0, 1, -1, 2, -2)
_CACHED_ROWS = 12_000
_CACHE_SECONDS = 24 * 3600


class PreviousRow(Stored):
    """The part of a `Row` that a rerun can use."""

    url: str
    snapshot: SnapshotInfo | None = None
    variant: str = ""
    extracted: Kept | None = None


class Copies(Stored):
    """A page's whole answers by their keys, as a line of its pack of envelopes keeps them."""

    # Each is an `Outcome` as JSON.
    answers: dict[str, msgspec.Raw] = {}
    divisions: dict[str, Division] = {}

    def line(self) -> str:
        return msgspec.json.encode(self).decode()


class RowCache(TtlCache[dict[str, PreviousRow]]):
    """The parts of manifests that a process has at hand, over all its runs."""

    def __init__(self) -> None:
        super().__init__(_CACHED_ROWS)


class PreviousRun:
    """The run before `run` in its series. If there is none, nothing is found."""

    def __init__(self, archive: Archive, run: Run, cache: RowCache) -> None:
        self._archive = archive
        self._run = run
        self._cache = cache
        self._reading = threading.RLock()
        # A part that has left the cache is not read again, or many reruns at once could read one for every page.
        self._parts_read: set[int] = set()
        # By how many parts the last row that was found lay further in than expected.
        self._drift = 0

    def row(self, url: str, rows_before: int) -> PreviousRow | None:
        """The row of a URL that this run has come to after `rows_before` others."""
        if not self._run.previous:
            return None
        expected = rows_before // PART_ROWS
        for number in [expected + self._drift + offset for offset in _NEARBY_PARTS]:
            row = self._part(number).get(url)
            if row:
                self._drift = number - expected
                return row
        return None

    def answers(self, kept: Kept | None) -> Copies:
        """The answers that a page had. There are none if another run may have replaced them, or this one is to."""
        run = self._run
        if kept and kept.answers_line and run.previous and run.follows_directly and not run.refresh:
            with suppress(Damaged, StoreRefused):
                line = self._archive.pack_line(run.previous, kept.pack, kept.answers_line)
                return msgspec.json.decode(line, type=Copies)
        return Copies()

    def _part(self, number: int) -> dict[str, PreviousRow]:
        name = f"{self._run.id} {number}"
        if number not in self._parts_read:
            with self._reading:
                if number not in self._parts_read:
                    rows = self._read_part(number)
                    self._cache.put(name, rows, _CACHE_SECONDS, 1 + len(rows))
                    self._parts_read.add(number)
        return self._cache.get(name) or {}

    def _read_part(self, number: int) -> dict[str, PreviousRow]:
        record = self._record
        # Without a checksum, a changed row could lead to another page's snapshot.
        if record and number in record.manifest_checksums:
            with suppress(Damaged, StoreRefused):
                checksum = record.manifest_checksums[number]
                return {
                    row.url: row
                    for row in self._archive.lines(part_key(record, number), PreviousRow, checksum=checksum)
                }
        return {}

    @cached_property
    def _record(self) -> Run | None:
        with suppress(Damaged, StoreRefused):
            return self._archive.run(self._run.previous or "")
        return None
