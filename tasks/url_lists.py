"""A `sourcesFile`: one URL a line, or a table with a URL column, as editors and spreadsheets save them."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from traverse.errors import InvalidJob
from traverse.fetch import urls

_DELIMITERS = "\t;,|"
_URL_HEADING = re.compile(r"(?:(?:page|source|web)[ _-]?)?(?:urls?|links?|uri|address|href|loc|website)", re.IGNORECASE)
# What someone meant as an address, right or wrong. Such a line is never taken for a title.
_MEANT_AS_URL = re.compile(
    r"\s*\"?(?:\w+:?//|https?:|www\.|[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}(?:/|\"?$)|[\w.-]+:\d+/|[\d.]{7,}/|/\w\S*$)",
    re.IGNORECASE,
)
_SAMPLE_LINES = 200
_FAULTS_SHOWN = 5


def listed_urls(path: Path) -> Iterator[str]:
    """Raises InvalidJob at the end if any line is bad, naming the first few."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            sample = list(islice(file, _SAMPLE_LINES))
            yield from _urls(path.name, chain(sample, file), _delimiter(sample))
    except UnicodeDecodeError:
        raise InvalidJob(
            f"{path.name} is not UTF-8 text: save it as UTF-8, or from a spreadsheet as CSV UTF-8"
        ) from None
    except csv.Error as error:
        raise InvalidJob(
            f"{path.name} is not a readable table ({error}): look for a quote that is never closed"
        ) from None
    except OSError as error:
        raise InvalidJob(f"cannot read {path} ({error.strerror}): sourcesFile must name a text file") from None


def _urls(name: str, lines: Iterator[str], delimiter: str | None) -> Iterator[str]:
    heading: list[str] = []
    column: int | None = None
    faults: list[int] = []
    count = 0
    for number, cells in _rows(lines, delimiter):
        if column is None:
            meant = [place for place, cell in enumerate(cells) if _MEANT_AS_URL.match(cell)]
            if not meant and not _is_heading(heading):
                heading = cells
                continue
            column = _url_column(name, number, heading, cells, meant)
        cell = cells[column] if column < len(cells) else ""
        # Two URLs on a line would pass as one with a space in its path.
        url = None if re.search(r"\shttps?://|[\r\n]", cell) else urls.normalize(cell)
        if url:
            yield url
        elif cells != heading:
            count += 1
            faults += [number] * (count <= _FAULTS_SHOWN)
    if faults:
        where = f"line{'s' * (count > 1)} {', '.join(map(str, faults))}"
        more = f" and {count - len(faults):,} more" if count > len(faults) else ""
        raise InvalidJob(f"{name}, {where}{more}: expected one URL that begins with http:// or https://")
    if column is None:
        raise InvalidJob(f"{name} holds no URL that begins with http:// or https://")


def _rows(lines: Iterator[str], delimiter: str | None) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds anything, with its line number."""
    lines = ("\n" if _is_comment(line) else line for line in lines)
    if delimiter is None:
        rows = enumerate(([re.sub(r"\s+#.*", "", line).strip().strip('"')] for line in lines), 1)
        return ((number, cells) for number, cells in rows if cells[0])
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    swallowed = re.compile(rf"[\r\n]\s*https?://|[\r\n].*{re.escape(delimiter)}\s*https?://")

    def checked(cells: list[str]) -> list[str]:
        if any(map(swallowed.search, cells)):
            raise csv.Error(f"one cell holds several rows, up to line {reader.line_num}")
        return [cell.strip() for cell in cells]

    return ((reader.line_num, cells) for cells in map(checked, reader) if any(cells))


def _is_comment(line: str) -> bool:
    """A table's first heading may be a bare `#`, for a column of row numbers."""
    return re.match(rf"\s*#(?![{_DELIMITERS}])", line) is not None


def _is_heading(cells: list[str]) -> bool:
    return any(_URL_HEADING.fullmatch(cell) for cell in cells)


def _url_column(name: str, number: int, heading: list[str], cells: list[str], meant: list[int]) -> int:
    named = [place for place, cell in enumerate(heading) if _URL_HEADING.fullmatch(cell)]
    exact = [place for place in named if heading[place].lower() == "url"]
    valid = [place for place in meant if urls.normalize(cells[place])]
    for candidates in (exact, [place for place in named if place in valid], valid, named, meant):
        if len(candidates) == 1:
            return candidates[0]
        if candidates:
            break
    raise InvalidJob(f"{name}, line {number}: several columns hold URLs; put the heading `url` above the one to read")


def _delimiter(sample: list[str]) -> str | None:
    """None for a plain list, in which a comma or semicolon is part of a URL."""
    lines = [line.strip("\r\n ") for line in sample if line.strip() and not _is_comment(line)]
    first = next((place for place, line in enumerate(lines) if "://" in line), None)
    if first is None:
        return None
    heading, rows = lines[first - 1] if first else "", [line for line in lines[first:] if "://" in line]
    candidates = [mark for mark in _DELIMITERS if (any if mark == "\t" else all)(mark in row for row in rows)]
    for mark in sorted(candidates, key=lambda mark: -heading.count(mark)):
        if mark in heading and len(_cells(heading, mark)) == len(_cells(rows[0], mark)):
            return mark
    if _URL_HEADING.fullmatch(heading.strip('"')):
        return None
    for mark in candidates:
        # Without a heading, only what no URL would hold shows that the mark parts cells.
        if mark == "\t" or any(not re.fullmatch(r"https?://[^\s\"]*[^\s\",;|]", row) for row in rows):
            return mark
    if candidates:
        raise InvalidJob(
            f"every line of the sourcesFile has {candidates[0]!r}, which may belong to the URLs or part columns: "
            "add a first line that says `url`, or that names the columns"
        )
    return next((mark for mark in _DELIMITERS if mark in heading and _is_heading(_cells(heading, mark))), None)


def _cells(line: str, mark: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=mark))]
