"""The pages that a table has rows for, in order, each with the row of the `sourcesFile` that led to it."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from tasks.model.stored import DUPLICATE, Row, Status
from tasks.model.stored_run import Input, Run
from tasks.results.duplicates import Originals
from tasks.results.exports import ended_rows
from tasks.state.runs import Stores


class Entry(NamedTuple):
    # None for an input row with an empty URL cell.
    url: str | None
    # The page whose status and values it shows.
    page: Row
    # Empty unless it stands for an input row.
    cells: Sequence[str] = ()
    # Whether it has a row even if it has no value.
    is_kept: bool = False


def entries(stores: Stores, run: Run) -> Iterator[Entry]:
    """The pages that were read, and every input row. Raises Damaged if a stored blob is."""
    if run.inputs is None:
        yield from (Entry(row.url, row) for row in ended_rows(stores, run) if row.was_read)
        return
    # The join is made on disk, so that memory stays flat.
    with closing(sqlite3.connect("", check_same_thread=False)) as scratch:
        originals = Originals(scratch, "originals", stores.archive.job(run.id, run.job_checksum).ignore_params)
        _load(scratch, originals, stores, run)
        others = "SELECT row FROM pages WHERE was_read AND source NOT IN (SELECT n FROM listed) ORDER BY n"
        yield from (Entry(row.url, row) for row in _found(scratch, others))
        for listed in _inputs(stores, run):
            yield from _entries_of(scratch, originals, run, listed)


def _has_values(row: Row) -> bool:
    return bool(row.prepared and row.prepared.proposals)


def _inputs(stores: Stores, run: Run) -> Iterator[Input]:
    assert run.inputs
    for part in range(len(run.inputs.checksums)):
        yield from stores.archive.inputs(run, part)


def _load(scratch: sqlite3.Connection, originals: Originals, stores: Stores, run: Run) -> None:
    scratch.executescript("""
        CREATE TABLE pages (n INTEGER PRIMARY KEY, source, was_read, row);
        CREATE INDEX by_source ON pages (source, n);
        CREATE TABLE listed (n INTEGER PRIMARY KEY);
    """)
    for row in ended_rows(stores, run):
        scratch.execute("INSERT INTO pages VALUES (?, ?, ?, ?)", _indexed(row))
        originals.add(row)
    numbers = ((listed.n,) for listed in _inputs(stores, run) if listed.n is not None)
    scratch.executemany("INSERT OR IGNORE INTO listed VALUES (?)", numbers)


def _indexed(row: Row) -> tuple[object, ...]:
    source = row.n if row.seed is None else row.seed
    return row.n, source, row.was_read, msgspec.json.encode(row)


def _found(scratch: sqlite3.Connection, query: str, *values: object) -> Iterator[Row]:
    return (msgspec.json.decode(row, type=Row) for (row,) in scratch.execute(query, values))


def _entries_of(scratch: sqlite3.Connection, originals: Originals, run: Run, listed: Input) -> Iterator[Entry]:
    """The input row's own page, and in a crawl those that were reached from it."""
    own = next(_found(scratch, "SELECT row FROM pages WHERE n = ?", listed.n), None)
    if own is None:
        if listed.n is None or run.finished_at is not None:
            yield Entry(listed.url, Row(-1, "", Status.SKIPPED), listed.cells, is_kept=True)
        return
    page = own
    if own.reason == DUPLICATE:
        page = next(_found(scratch, "SELECT row FROM pages WHERE n = ?", originals.number_for(own)), own)
    reached = "SELECT row FROM pages WHERE source = ? AND n != source AND was_read ORDER BY n"
    if page.was_read:
        yield Entry(own.url, page, listed.cells, is_kept=True)
    elif page.status is not Status.SKIPPED or not any(map(_has_values, _found(scratch, reached, listed.n))):
        # A seed that was fetched only for its links needs no row if those links gave some.
        yield Entry(own.url, replace(page, extracted=None), listed.cells, is_kept=True)
    yield from (Entry(row.url, row, listed.cells) for row in _found(scratch, reached, listed.n))
