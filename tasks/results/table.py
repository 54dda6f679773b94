"""A run as a table: a row for each page or item, and a column for each field. Memory stays flat."""

import json
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import tee, zip_longest
from typing import Any, NamedTuple

from tasks.model.stored import Row, Status
from tasks.model.stored_run import Run
from tasks.results.exports import unchecked, with_envelopes
from tasks.results.table_cells import Candidate, Cell, CellMaker, candidate
from tasks.results.table_columns import Layout
from tasks.results.table_pages import Entry, entries
from tasks.results.values import page_values
from tasks.state.archive import Damaged
from tasks.state.runs import Stores


class TableRow(NamedTuple):
    """A row with all that it was made from."""

    # By column.
    values: dict[str, Any]
    # By the column of each field.
    cells: dict[str, Cell]
    page: Row
    # The numbers of its item, one for each list that gives the rows. A page or item with no item below has fewer.
    item: tuple[int, ...]


class Table:
    """Iterating gives each row as a dict with the keys `columns`, for the pages that have ended.

    `rows` names the list whose items are the rows, `evidence` adds columns for each value's evidence, and
    `on_conflict` is None, "first" or "all". Raises InvalidJob if they are wrong, and Damaged if a stored blob is.
    """

    def __init__(
        self, stores: Stores, run: Run, rows: str | None = None, evidence: bool = False, on_conflict: str | None = None
    ) -> None:
        self._stores = stores
        self._run = run
        self._on_conflict = on_conflict
        schema = stores.archive.job(run.id, run.job_checksum).target_schema
        self.layout = Layout(schema, rows, evidence, run.inputs.columns if run.inputs else ())
        self.columns = [column.name for column in self.layout.columns]
        self._fields = {each.path: each for each in self.layout.fields}

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (row.values for row in self.detailed(strict=True))

    def detailed(self, *, strict: bool = False) -> Iterator[TableRow]:
        """The rows with their cells' candidates.

        A value that does not fit its column's type stays in its cell, or with `strict` goes to `conflicts`.
        """
        damage: list[Damaged] = []
        ours, ahead = tee(entries(self._stores, self._run))
        envelopes = with_envelopes(self._stores, self._run, (entry.page for entry in ahead))
        for entry, (_, envelope) in zip(ours, envelopes, strict=True):
            result = json.loads(envelope)["result"] if envelope else {}
            if entry.is_kept or not is_unread(entry.page, result):
                yield from self._rows_of(entry, result, strict, damage)
            del damage[1:]
        if damage:
            raise unchecked(damage[0])

    def of_page(self, page: Row, result: dict[str, Any], damage: list[Damaged]) -> list[TableRow]:
        """The rows of one page, from the result in its envelope. A page that was not read has none."""
        if not page.was_read or is_unread(page, result):
            return []
        return list(self._rows_of(Entry(page.url, page, is_kept=True), result, False, damage))

    def _rows_of(self, entry: Entry, result: dict[str, Any], strict: bool, damage: list[Damaged]) -> Iterator[TableRow]:
        values = page_values(self._stores.archive, entry.page, result.get("proposals", []), damage)
        if self.layout.row_list and not (values or entry.is_kept):
            return
        found: dict[tuple[str, tuple[int, ...]], list[Candidate]] = defaultdict(list)
        for each in values:
            columns = self._fields[each.field]
            page = bisect_right(result.get("pdfPageOffsets", ()), each.start) or None
            found[each.field, each.numbers[: columns.shared]].append(candidate(each, columns.value.kind, page))
        maker = CellMaker(values, self._on_conflict, strict)
        # A cell of the page, or of an outer item, is made once for all the rows that repeat it.
        latest: dict[str, tuple[tuple[int, ...], Cell]] = {}
        for item in maker.items(self.layout.row_list):
            for columns in self.layout.fields:
                name = columns.value.name
                owner = item[: columns.shared]
                if name not in latest or latest[name][0] != owner:
                    latest[name] = (owner, maker.cell(columns, owner, found.get((columns.path, owner), [])))
            cells = {name: cell for name, (_, cell) in latest.items()}
            yield TableRow(self._values(entry, cells), cells, entry.page, item)

    def _values(self, entry: Entry, cells: dict[str, Cell]) -> dict[str, Any]:
        values: dict[str, Any] = {"url": entry.url, "status": entry.page.status.value}
        values.update(zip_longest((column.name for column in self.layout.inputs), entry.cells))
        conflicts: dict[str, list[Any]] = {}
        for cell in cells.values():
            values |= cell.values
            conflicts |= cell.conflicts
        values["conflicts"] = conflicts or None
        values["unsupported"] = [name for name, cell in cells.items() if cell.is_unsupported] or None
        return values


def is_unread(page: Row, result: dict[str, Any]) -> bool:
    """For a row that was stored without `is_unread`."""
    coverage = result.get("coverage") if page.status is Status.PARTIAL else None
    return bool(coverage and all(span["status"] == "unread" for span in coverage))
