"""Table rows. A row of data becomes one line; a row that only lays out the page keeps its blocks."""

import re
from dataclasses import dataclass, field

from traverse.prepare.lines import BORDER, Kind, Line, run_together
from traverse.prepare.tracing import as_mark, joined, without_edge_bars

_MAX_COLSPAN = 64
_MAX_ROWSPAN = 65_534
_MAX_REPEATED_LENGTH = 1_000
_SPAN = re.compile(r"\s*\+?([0-9]{1,9})")


@dataclass(slots=True)
class Cell:
    lines: list[Line]
    header: bool
    colspan: str | None
    rowspan: str | None


@dataclass(slots=True)
class Table:
    markup: bool
    traced: bool = False
    # By column: the text of a cell that spans rows, and the last row it reaches.
    _spanning: dict[int, tuple[str, int]] = field(default_factory=dict)
    _row: int = 0
    _written: bool = False
    _headed: bool = False

    def end_section(self) -> None:
        self._spanning.clear()

    def end_row(self, cells: list[Cell]) -> str | None:
        """The row as one line, or None where its lines should stay as they are."""
        self._row += 1
        is_data = self._is_data(cells)
        texts = self._place(cells, is_data)
        if not is_data:
            return None
        row = self._write(texts, cells)
        return joined(row, texts) if self.traced else row

    def _write(self, texts: list[str], cells: list[Cell]) -> str:
        first = not self._written
        self._written = True
        if not self.markup:
            self._headed |= first and _is_head(cells)
            return " ".join(filter(None, texts))
        row = f"| {' | '.join(texts)} |"
        if first and _is_head(cells):
            self._headed = True
            return f"{row}\n|{' --- |' * len(texts)}"
        return row

    def _is_data(self, cells: list[Cell]) -> bool:
        filled = [cell.lines for cell in cells if cell.lines]
        if not filled:
            return False
        tallest = max(map(len, filled))
        if tallest == 1:
            in_grid = self._written and len(cells) > 1
            return len(filled) > 1 or in_grid or self._headed or bool(self._spanning) or _is_head(cells)
        lines = [line for cell in filled for line in cell]
        length = sum(len(line.text) for line in lines)
        if self._headed or (len(filled) > 1 and _is_head(cells)):
            return length <= 10_000
        nested_rows = sum(line.kind is Kind.ROW for line in lines)
        return len(filled) + len(self._spanning) > 1 and nested_rows < 2 and tallest <= 8 and length <= 2_000

    def _text(self, cell: Cell) -> str:
        text = run_together(cell.lines)
        if "|" not in text or not self.markup:
            return text
        # The borders of a table inside the cell stay borders, unless they would shift values under another header.
        texts = [(run_together([line]), line.kind is Kind.ROW and not self._headed) for line in cell.lines]
        return " ".join(text if has_borders else BORDER.sub(r"\\|", text) for text, has_borders in texts)

    def _as_in_cell(self, line: Line) -> str:
        return without_edge_bars(line.text) if line.kind is Kind.ROW and not self.markup else line.text

    def _place(self, cells: list[Cell], is_data: bool) -> list[str]:
        """The text of each column. A cell that spans rows is repeated, so that each row can be quoted whole."""
        if not cells:
            return []
        if not (self._spanning or self.traced or any(cell.colspan or cell.rowspan for cell in cells)):
            return [self._text(cell) for cell in cells] if is_data else []
        above = {column: span for column, span in self._spanning.items() if span[1] >= self._row}
        self._spanning = dict(above)
        texts: list[str] = []
        for cell in cells:
            while len(texts) in above:
                texts.append(above.pop(len(texts))[0])
            text = self._text(cell) if is_data or cell.rowspan else ""
            if self.traced and text:
                text = joined(text, map(self._as_in_cell, cell.lines))
            columns = [text] + [""] * (min(_span(cell.colspan), _MAX_COLSPAN) - 1)
            rows = _span(cell.rowspan) or _MAX_ROWSPAN
            if rows > 1:
                for column, repeated in enumerate(columns, len(texts)):
                    if column < _MAX_COLSPAN:
                        if self.traced:
                            repeated = as_mark(repeated)
                        short = len(repeated) <= _MAX_REPEATED_LENGTH
                        self._spanning[column] = (repeated if short else "", self._row + rows - 1)
            texts += columns
        for column in sorted(above):
            if above[column][0]:
                texts += [""] * (column - len(texts)) + [above[column][0]]
        return texts


def _is_head(cells: list[Cell]) -> bool:
    return all(cell.header for cell in cells if cell.lines)


def _span(value: str | None) -> int:
    match = _SPAN.match(value) if value else None
    return int(match[1]) if match else 1
