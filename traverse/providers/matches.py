"""Where excerpts stand in a chunk, and how far apart two places are to a reader."""

import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from traverse.base.patterns import lazy_re

# Distances are in characters. A line break counts for more than a line's length, and a heading for many lines.
LINE = 1_000
_HEADING = 20 * LINE
_LETTER = r"[^\W\d_\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7af]"
# A place inside a number or a word. Scripts that put no space between words have none.
# A capital after a small letter starts a word: markup between two words may have left no space.
_INSIDE = lazy_re(rf"(?<=\d)\.?\d|(?<=\d\.)\d|(?<={_LETTER})(?!(?<=[a-z])[A-Z]){_LETTER}")
_AT_A_NUMBERS_COMMA = lazy_re(r"(?<=\d),\d|(?<=\d,)\d")
_SEPARATING_COMMA = r"[^\d\s],\S|\S,[^\d\s]"
_MARKUP = lazy_re(r"[^\w\n]{0,8}")


class Place(NamedTuple):
    start: int
    end: int


class Matches(NamedTuple):
    """The starts of one excerpt's exact matches."""

    # Overlapping ones too, as a hint counts them.
    every: Sequence[int]
    # Without those inside a longer number or word, unless there are no others.
    whole: Sequence[int]


class ChunkText:
    """A chunk, and the `starts` of every excerpt in it."""

    def __init__(self, text: str, starts: Mapping[str, Sequence[int]]) -> None:
        self._text = text
        self.matches = {excerpt: self._matches(excerpt, every) for excerpt, every in starts.items()}

    @cached_property
    def _breaks(self) -> list[int]:
        return self._starts(r"\n")

    @cached_property
    def _cells(self) -> list[int]:
        return self._starts(r"[|\t]")

    @cached_property
    def _headings(self) -> list[int]:
        return [found.start() for found in re.finditer(r"\n#{1,6} ", f"\n{self._text}")]

    @cached_property
    def _comma_separated(self) -> bool:
        return 2 * len(self._starts(_SEPARATING_COMMA)) > len(self._breaks)

    def _matches(self, excerpt: str, every: Sequence[int]) -> Matches:
        if len(every) == 1:
            return Matches(every, every)
        whole = [start for start in every if not (self._inside(start) or self._inside(start + len(excerpt)))]
        return Matches(every, whole or every)

    def distance(self, one: Place, other: Place) -> int:
        """Zero for places that overlap."""
        start, end = _gap(one, other)
        return end - start + LINE * _count(self._breaks, start, end) + _HEADING * _count(self._headings, start, end)

    def offset(self, one: Place, other: Place) -> tuple[int, int]:
        """The lines and the table cells between two places, which are the same in each item of a regular list."""
        start, end = _gap(one, other)
        return _count(self._breaks, start, end), _count(self._cells, start, end)

    def markup(self, start: int) -> tuple[str, str]:
        """The signs that open this place's line, and the one before it. They tell a heading from a menu's link."""
        line = bisect_left(self._breaks, start)
        line_start = self._breaks[line - 1] + 1 if line else 0
        opening = _MARKUP.match(self._text, line_start, start)
        return opening[0] if opening else "", self._text[max(start - 1, line_start) : start]

    def _inside(self, position: int) -> bool:
        if _INSIDE.match(self._text, position):
            return True
        return _AT_A_NUMBERS_COMMA.match(self._text, position) is not None and not self._comma_separated

    def _starts(self, pattern: str) -> list[int]:
        return [found.start() for found in re.finditer(pattern, self._text)]


def _gap(one: Place, other: Place) -> tuple[int, int]:
    start = min(one.end, other.end)
    return start, max(start, one.start, other.start)


def _count(positions: list[int], start: int, end: int) -> int:
    return bisect_left(positions, end) - bisect_left(positions, start)
