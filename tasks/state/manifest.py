"""The manifest: one row for every admitted URL. Rows gather in the ledger, and move to the bucket a part at a time."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from typing import TypeVar

import msgspec

from storage import keys
from storage.ledger import Ledger
from tasks.model import tables
from tasks.model.live import RunState
from tasks.model.stored import Row, Status, Stored
from tasks.model.stored_run import Run
from tasks.state import damage, runs
from tasks.state.archive import Archive, Damaged

T = TypeVar("T", bound=Stored)

# A part's rows are fixed by its folder and its number, so writing one twice writes the same bytes.
PART_ROWS = 500


class Manifest:
    """The rows of the pages that had ended at one moment, with the run and its state at that moment."""

    def __init__(self, stores: runs.Stores, run: Run) -> None:
        self.run = run
        self.state: RunState | None = None
        self._archive = stores.archive
        self._in_ledger: list[str] = []
        while self.run.finished_at is None or self.run.unsaved:
            self.run, state = runs.read(stores, run.id) or (self.run, None)
            self.state = state if self.run.finished_at is None else None
            stored = stores.ledger.read(tables.RunTables(run.id).rows, unflushed(state)) if state else []
            self._in_ledger = [row for row in stored if row]
            # A row is gone from the ledger if its part was written meanwhile.
            if None not in stored:
                break

    def part(self, number: int, kind: type[T]) -> Iterator[T]:
        """One part's rows, decoded as `kind`. Raises Damaged if the part is.

        The rows that are still in the ledger count as the part after the last, `run.manifest_parts`.
        """
        if number == self.run.manifest_parts:
            return (msgspec.json.decode(row, type=kind) for row in self._in_ledger)
        run = self.run
        count = PART_ROWS
        if run.finished_at is not None and not run.unsaved:
            count = min(count, run.totals.pages - number * PART_ROWS)
        checksum = run.manifest_checksums.get(number, "")
        return self._archive.lines(part_key(run, number), kind, checksum=checksum, count=count)

    def rows(self) -> Iterator[Row]:
        """Every row, in the order in which the pages ended.

        Raises Damaged for a part that is missing, short or changed. That may be after the last row.
        """
        run = self.run
        found = (row for number in range(run.manifest_parts + 1) for row in self.part(number, Row))
        has_checksums = len(run.manifest_checksums) == run.manifest_parts > 0
        yield from found if has_checksums else _cross_checked(run, found)
        is_lost = run.finished_at is None and self.state is None
        if is_lost and self._archive.cached(part_key(run, run.manifest_parts)) is not None:
            raise Damaged(
                f"the checkpoint that counts {part_key(run, run.manifest_parts)} is missing from the store: "
                f"`traverse resume {run.id}` completes the run"
            )


def part_key(run: Run, number: int) -> str:
    """The key of a part of a run's manifest."""
    return keys.manifest(run.id, run.manifest_id, number)


def is_behind(state: RunState) -> bool:
    """Whether the ledger holds a whole part's rows, which are due to move to the bucket."""
    return state.rows >= (state.run.manifest_parts + 1) * PART_ROWS


def rows(ledger: Ledger, archive: Archive, run: Run) -> Iterator[Row]:
    """The pages that have ended so far, as `Manifest.rows` gives them."""
    yield from Manifest(runs.Stores(ledger, archive), run).rows()


def _cross_checked(run: Run, found: Iterator[Row]) -> Iterator[Row]:
    """Parts that have no checksum are checked against what else the rows and the run's totals say."""
    ended = Counter[Status]()
    proposals = 0
    numbers = 0
    for row in found:
        if row.snapshot and not row.snapshot.source_id.endswith(row.url):
            raise _changed(run, "a row's URL is not the one that its snapshot was taken for")
        ended[row.status] += 1
        proposals += row.prepared.proposals if row.prepared else 0
        numbers += row.n
        yield row
    if run.finished_at is None or run.unsaved:
        return
    totals = run.totals
    if (ended, proposals, numbers) != (Counter(totals.ended), totals.proposals, sum(range(totals.pages))):
        raise _changed(run, f"its rows do not add up to the totals in {keys.run(run.id)}")


def _changed(run: Run, fault: str) -> Damaged:
    return damage.damaged(part_key(run, 0).rpartition("/")[0], fault)


def rows_in_order(ledger: Ledger, archive: Archive, run: Run) -> Iterator[Row]:
    """The same rows in the order in which their pages were admitted, sorted on disk so that memory stays flat."""
    with closing(sqlite3.connect("", check_same_thread=False)) as scratch:
        scratch.execute("CREATE TABLE rows (n INTEGER PRIMARY KEY, row)")
        numbered = ((row.n, tables.encode(row)) for row in rows(ledger, archive, run))
        try:
            scratch.executemany("INSERT INTO rows VALUES (?, ?)", numbered)
        except sqlite3.IntegrityError as error:
            raise _changed(run, "two rows are of the same page") from error
        for (row,) in scratch.execute("SELECT row FROM rows ORDER BY n"):
            yield msgspec.json.decode(row, type=Row)


def unflushed(state: RunState) -> list[str]:
    """The keys of the rows that are still in the ledger."""
    return [str(place) for place in range(state.run.manifest_parts * PART_ROWS, state.rows)]
