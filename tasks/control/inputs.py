"""The other columns of a `sourcesFile`, on their way to the bucket. The table gives them back as `input.NAME`."""

import json
import sqlite3
from collections.abc import Iterator
from itertools import count

import msgspec

from storage import keys
from tasks.control.url_lists import ListedRow, UrlList
from tasks.model.stored_run import Input, Inputs
from tasks.state import damage
from tasks.state.archive import Archive
from traverse.fetch import urls

_PART_BYTES = 256 * 1024


class InputRows:
    """Keeps the rows in the database that has the table `sources`, so that memory stays flat."""

    def __init__(self, scratch: sqlite3.Connection) -> None:
        self._scratch = scratch
        self._scratch.execute("CREATE TABLE inputs (url TEXT, cells TEXT)")
        # The places of the columns that have a heading or a cell, but for the URL's.
        self._places: set[int] = set()
        self._heading: list[str] = []

    def add(self, listed: UrlList, row: ListedRow) -> str:
        """Keeps a row of a table, and returns text that tells it from another."""
        cells = ["" if place == listed.column else cell for place, cell in enumerate(row.cells)]
        if row.url and urls.holds_secret(row.url):
            # Another column may repeat the URL.
            cells = [urls.redact(cell) if urls.holds_secret(cell.strip()) else cell for cell in cells]
        self._heading = listed.heading
        self._places |= {place for place, cell in enumerate(cells) if cell.strip()}
        self._places |= {place for place, name in enumerate(listed.heading) if name and place != listed.column}
        written = json.dumps(cells)
        self._scratch.execute("INSERT INTO inputs VALUES (?, ?)", (row.url, written))
        return written

    @property
    def columns(self) -> list[str]:
        """A column without a heading is named by its place, and a repeated heading is numbered."""
        names: dict[str, None] = {}
        for place in sorted(self._places):
            name = "".join(self._heading[place : place + 1]) or f"column{place + 1}"
            if name in names:
                numbered = (f"{name}.{number}" for number in count(2))
                name = next(each for each in numbered if each not in names and each not in self._heading)
            names[name] = None
        return list(names)

    def store(self, archive: Archive, run_id: str) -> Inputs | None:
        """Writes the rows under a run's id. None if the list has no other column."""
        if not self._places:
            return None
        inputs = Inputs(self.columns, [])
        for part, data in enumerate(self._parts()):
            archive.blobs.put(keys.inputs(run_id, part), data)
            inputs.checksums.append(damage.checksum(data))
        return inputs

    def _parts(self) -> Iterator[bytes]:
        places = sorted(self._places)
        part = bytearray()
        joined = "SELECT sources.rowid - 1, url, cells FROM inputs LEFT JOIN sources USING (url) ORDER BY inputs.rowid"
        for n, url, written in self._scratch.execute(joined):
            cells = json.loads(written)
            kept = [cells[place] if place < len(cells) else "" for place in places]
            part += msgspec.json.encode(Input(kept, n, url and urls.redact(url))) + b"\n"
            if len(part) >= _PART_BYTES:
                yield bytes(part)
                part.clear()
        if part:
            yield bytes(part)
