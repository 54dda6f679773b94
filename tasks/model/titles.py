"""What a page is called in a list, and what a search finds it by."""

import json
import re
from collections.abc import Iterable

_TITLE_CHARS = 200
# Rows wait in the ledger, and every list reads them, so they must stay small.
_VALUES_CHARS = 1_000
# A line with a letter or digit, without the marks of a Markdown heading.
_FIRST_LINE = re.compile(r"^(?:#{1,6} )?(.*?[^\W_].*)", re.MULTILINE)
_COMPACT = json.JSONEncoder(separators=(",", ":"))


def title_of(text: str) -> str:
    """The first line of prepared text, which for HTML is the `<title>` if there is one."""
    line = _FIRST_LINE.search(text, 0, 10 * _TITLE_CHARS)
    title = " ".join(line[1].split()) if line else ""
    return title if len(title) <= _TITLE_CHARS else f"{title[: _TITLE_CHARS - 1]}…"


def short_values(values: Iterable[object]) -> str:
    """The values as a JSON list, or nothing if that is too long for a row."""
    text = _COMPACT.encode(list(values))
    return text if len(text) <= _VALUES_CHARS else ""
