"""Comparing a run's table with a user's known answers."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from tasks.model.stored import Row
from tasks.model.stored_run import Run
from tasks.results.exports import ended_rows
from tasks.results.gold import Gold, GoldRow, read_gold
from tasks.results.gold_pages import find_pages
from tasks.results.gold_values import Ambiguous, Notation, key_of, unescaped
from tasks.results.table import Table
from tasks.results.table_cells import Candidate, Cell, plain
from tasks.results.table_columns import PAGE_ROWS, Column
from tasks.state.runs import Stores
from traverse.errors import InvalidJob

# Of the items that share a value, such as a currency, only so many are compared. It keeps the work linear.
_ITEMS_COMPARED = 50
_LIKE_A_PLACE = re.compile(r"\w\.\w|://")


class _Known(NamedTuple):
    key: str
    value: Any
    line: int


# A page's own fields, or an item of a list, by column.
_Expected = dict[str, _Known]
_Found = dict[str, list[Candidate]]


def score(stores: Stores, run: Run, path: Path) -> dict[str, Any]:
    """Precision and recall for each column of a gold file, and each miss. Raises InvalidJob for a fault in the file."""
    table = Table(stores, run, PAGE_ROWS, evidence=True)
    gold = read_gold(path, table.layout)
    pages = find_pages((row.url for row in gold.rows), ended_rows(stores, run))
    by_page: dict[str, list[GoldRow]] = defaultdict(list)
    for row in gold.rows:
        # Such as a row of totals, which would count as a page that was missed.
        if row.url not in pages and not _LIKE_A_PLACE.search(row.url):
            raise InvalidJob(f"{gold.name}, line {row.line}: {row.url!r} is no URL or file: mend or remove the row")
        by_page[pages[row.url].final_url if row.url in pages else row.url].append(row)
    cells: dict[str, dict[str, Cell]] = {}
    repeats = Counter[str]()
    for each in table.detailed():
        if each.page.final_url in by_page and each.page.prepared:
            cells[each.page.final_url] = each.cells
            repeats[each.page.final_url] += 1

    scorer = _Scorer(gold)
    for url, rows in by_page.items():
        why = None if url in cells else _why_unread(pages.get(rows[0].url))
        scorer.add_page(rows, cells.get(url, {}), why, is_repeated=repeats[url] > 1)
    return {
        "id": run.id,
        "name": run.name,
        "pages": len(by_page),
        "urlsNotInRun": [url for url, rows in by_page.items() if rows[0].url not in pages],
        "ignoredColumns": gold.ignored,
        **_rates(sum(scorer.counts.values(), Counter[str]())),
        "fields": {path: _rates(counts) for path, counts in scorer.counts.items()},
        "misses": scorer.misses,
    }


def _why_unread(page: Row | None) -> str:
    return f"the page ended {page.status} ({page.reason})" if page else "the run has no such page"


def _rates(counts: Counter[str]) -> dict[str, Any]:
    return {
        "precision": counts["correct"] / counts["found"] if counts["found"] else None,
        "recall": counts["correct"] / counts["expected"] if counts["expected"] else None,
    } | {name: counts[name] for name in ("correct", "found", "expected")}


class _Scorer:
    def __init__(self, gold: Gold) -> None:
        self._name = gold.name
        self._notation = Notation(gold)
        self.counts = {column.path: Counter[str]() for column in gold.columns}
        self.misses: list[dict[str, Any]] = []
        # By the list that they are in. The page's own fields are in none.
        self._groups: dict[str, list[Column]] = defaultdict(list)
        for column in gold.columns:
            self._groups["".join(str(column.path).rpartition("[]")[:2])].append(column)

    def add_page(
        self, rows: list[GoldRow], cells: Mapping[str, Cell], why_unread: str | None, *, is_repeated: bool
    ) -> None:
        """Scores the rows of one page. `is_repeated` says that the table itself has the page more than once."""
        # The rows of one list repeat the items of another.
        has_repeats = is_repeated or sum(map(bool, self._groups)) > 1
        for name, columns in self._groups.items():
            found = _found_items(columns, cells)
            literal = {
                (column, _as_text(each.value)): each for item in found for column in item for each in item[column]
            }
            expected = [item for row in rows for item in self._expected_items(row, columns, literal)]
            if name:
                pairs = list(_paired(expected, found, columns, has_repeats))
            else:
                pairs = [(self._merged(expected), found[0] if found else {})]
            for known, item in pairs:
                for column in columns:
                    self._compare(rows[0].url, column, known.get(column.name), item.get(column.name, []), why_unread)

    def _expected_items(
        self, row: GoldRow, columns: list[Column], literal: Mapping[tuple[str, str], Candidate]
    ) -> list[_Expected]:
        items: dict[tuple[int, ...], _Expected] = defaultdict(dict)
        for column in (column for column in columns if column.name in row.cells):
            cell = row.cells[column.name]
            is_one_value = (column.name, _as_text(cell)) in literal
            for numbers, text in [((), cell)] if is_one_value else _listed(cell, column):
                # What the table itself would write needs no reading, even if it is no number or date.
                same = literal.get((column.name, _as_text(text)))
                try:
                    value = same.value if same and not same.fits else self._read(text, column, same)
                except Ambiguous as error:
                    raise InvalidJob(f"{self._name}, line {row.line}: {column.name} {text!r} {error}") from None
                items[numbers][column.name] = _Known(key_of(value, column.kind), plain(value), row.line)
        return list(items.values())

    def _read(self, text: str, column: Column, same: Candidate | None) -> Any:
        if same and isinstance(same.value, str):
            return same.value
        return self._notation.read(unescaped(text), column.kind)

    def _merged(self, rows: list[_Expected]) -> _Expected:
        """A page's own field may be on each of its rows, or on only one."""
        merged: _Expected = {}
        for name, known in (pair for row in rows for pair in row.items()):
            first = merged.setdefault(name, known)
            if first.key != known.key:
                raise InvalidJob(
                    f"{self._name}, lines {first.line} and {known.line} give one page two values for {name}, "
                    "which is in no list: keep one"
                )
        return merged

    def _compare(
        self, url: str, column: Column, known: _Known | None, found: list[Candidate], why_unread: str | None
    ) -> None:
        counts = self.counts[column.path]
        key = _cell_key(found, column)
        counts["expected"] += known is not None
        counts["found"] += key is not None
        if key == (known.key if known else None):
            counts["correct"] += known is not None
            return
        if key is not None:
            kind = "wrong" if known else "unexpected"
        else:
            kind = "conflict" if found else "unread" if why_unread else "missing"
        miss = {"url": url, "field": column.path, "kind": kind, "detail": why_unread}
        miss_of = {"line": known and known.line, "expected": known and known.value}
        self.misses.append(miss | miss_of | {"found": [_evidence(each) for each in found]})


def _as_text(value: Any) -> str:
    value = plain(value)
    return key_of(unescaped(value) if isinstance(value, str) else value, "text")


def _evidence(found: Candidate) -> dict[str, Any]:
    return {"value": plain(found.value), "excerpt": found.excerpt, "locator": found.locator, "check": found.check}


def _cell_key(found: list[Candidate], column: Column) -> str | None:
    """None where the table's cell is empty, as it is for a conflict."""
    return key_of(found[0].value, column.kind) or None if len(found) == 1 else None


def _found_items(columns: list[Column], cells: Mapping[str, Cell]) -> list[_Found]:
    items: dict[tuple[int, ...], _Found] = defaultdict(dict)
    for column in columns:
        for each in cells.get(column.name, Cell()).candidates:
            items[each.placed.numbers].setdefault(column.name, []).append(each)
    return [items[numbers] for numbers in sorted(items)]


def _listed(cell: str, column: Column) -> list[tuple[tuple[int, ...], str]]:
    """The values in a cell, each with its item's numbers. A list that gives no rows is written as a JSON array."""
    if column.depth and cell.startswith("["):
        with suppress(ValueError, RecursionError):
            return list(_leaves(json.loads(unescaped(cell)), (), column.depth))
    return [((), cell)]


def _leaves(value: Any, numbers: tuple[int, ...], depth: int) -> Iterator[tuple[tuple[int, ...], str]]:
    if isinstance(value, list) and len(numbers) < depth:
        for number, each in enumerate(value):
            yield from _leaves(each, (*numbers, number), depth)
    elif isinstance(value, float):
        # No file's habits can change what this means.
        yield numbers, f"{value:.17e}"
    elif value not in (None, ""):
        yield numbers, value if isinstance(value, str) else json.dumps(value)


def _paired(
    expected: list[_Expected], found: list[_Found], columns: list[Column], has_repeats: bool
) -> Iterator[tuple[_Expected, _Found]]:
    """Pairs the items that agree in most, whatever their order. An item without a partner is paired with nothing."""
    wanted = [frozenset((name, known.key) for name, known in item.items()) for item in expected]
    shown = [
        frozenset((each.name, key) for each in columns if (key := _cell_key(item.get(each.name, []), each)))
        for item in found
    ]
    offered = [
        {(each.name, key_of(one.value, each.kind)) for each in columns for one in item.get(each.name, [])}
        for item in found
    ]
    equals: dict[frozenset[tuple[str, str]], list[int]] = defaultdict(list)
    for place in reversed(range(len(found))):
        equals[shown[place]].append(place)
    partners = {number: equals[facts].pop() for number, facts in enumerate(wanted) if equals[facts]}
    seen = {wanted[number] for number in partners}
    waiting = []
    for number, facts in enumerate(wanted):
        if number not in partners and not (has_repeats and facts in seen):
            waiting.append(number)
            seen.add(facts)
    free = sorted(set(range(len(found))) - set(partners.values()))
    partners |= _closest({number: wanted[number] for number in waiting}, {place: offered[place] for place in free})

    left = [number for number in waiting if number not in partners]
    free = sorted(set(free) - set(partners.values()))
    if len(left) == len(free) == 1:
        partners[left[0]] = free.pop()
    for number in sorted({*waiting, *partners}):
        yield expected[number], found[partners[number]] if number in partners else {}
    yield from (({}, found[place]) for place in free)


def _closest(wanted: dict[int, frozenset[tuple[str, str]]], offered: dict[int, set[tuple[str, str]]]) -> dict[int, int]:
    holders: dict[tuple[str, str], dict[int, None]] = defaultdict(dict)
    for place, facts in offered.items():
        for fact in facts:
            holders[fact][place] = None
    partners: dict[int, int] = {}
    for needed in range(max(map(len, wanted.values()), default=0), 0, -1):
        for number in (number for number in wanted if number not in partners):
            near = sorted({place for fact in wanted[number] for place in islice(holders[fact], _ITEMS_COMPARED)})
            best = next((place for place in near if len(wanted[number] & offered[place]) >= needed), None)
            if best is not None:
                partners[number] = best
                for fact in offered[best]:
                    del holders[fact][best]
    return partners
