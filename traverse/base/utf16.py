"""Offsets in UTF-16 units. Readers of an envelope index strings that way, so an emoji counts as two."""

import re
from bisect import bisect_left

_ASTRAL = re.compile("[\U00010000-\U0010ffff]")


def encode(text: str) -> bytes:
    """Big-endian, so that the bytes sort as the units do."""
    return text.encode("utf-16-be", "surrogatepass")


def length(text: str) -> int:
    """The length in UTF-16 units, in which a character above U+FFFF counts as two."""
    return len(text) if text.isascii() else len(encode(text)) // 2


class Units:
    """One text, addressed in units. Building it is linear; each lookup is logarithmic."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.length = length(text)
        self._indices: list[int] = []
        self._offsets: list[int] = []
        if self.length > len(text):
            self._indices = [match.start() for match in _ASTRAL.finditer(text)]
            self._offsets = [index + before for before, index in enumerate(self._indices)]

    def offset(self, index: int) -> int:
        """The unit offset of a Python string index."""
        return index + bisect_left(self._indices, index)

    def index(self, offset: int) -> int:
        """The index of the character that holds this unit."""
        return offset - bisect_left(self._offsets, offset)

    def slice(self, start: int, end: int) -> str:
        """The text between two offsets. An edge inside a surrogate pair leaves that half in the result."""
        end = min(end, self.length)
        if start >= end:
            return ""
        if not self._indices:
            return self.text[start:end]
        first = self.index(start)
        last = self.index(end - 1) + 1
        piece = self.text[first:last]
        base = self.offset(first)
        if base == start and self.offset(last) == end:
            return piece
        return encode(piece)[2 * (start - base) : 2 * (end - base)].decode("utf-16-be", "surrogatepass")
