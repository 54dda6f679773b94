"""What sets some pages of a template apart from the others: their labels, and the words that open their lines."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from traverse.templates.finding import Text

_LABEL = re.compile(r"(?:^|\| )\W{0,4}([^\W\d][\w -]{1,24})(?::| \|)", re.MULTILINE)
_OPENING = re.compile(r"^[\W\d]{0,12}([^\W\d]{2,})", re.MULTILINE)
_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]{3,}")
_DIGIT = re.compile(r"\d")
_LINES_BESIDE = 2
_SHORT_LINE = 60
# A trait of fewer pages than this may well be content, and not a part of the template.
_WIDESPREAD = 0.06


class Traits:
    """A label is written with its colon, which tells it from an opening word."""

    def __init__(self, examples: Iterable[Text], waiting: Sequence[Text], thrifty: bool) -> None:
        self._of: dict[int, frozenset[str]] = {}
        self._seen = {trait for page in examples for trait in self.of(page)}
        self._counts = Counter(trait for page in waiting for trait in self.of(page))
        self._many = max(3, _WIDESPREAD * len(waiting))
        self._least = self._many if thrifty else 2

    def of(self, page: Text) -> frozenset[str]:
        if page.n not in self._of:
            self._of[page.n] = frozenset(each for chunk in page.chunks for each in _labels(chunk) | _openings(chunk))
        return self._of[page.n]

    def is_telling(self, trait: str) -> bool:
        return trait.endswith(":") or self._counts[trait] >= self._many

    def around(self, page: Text, found: Sequence[str], said: Sequence[str]) -> set[str]:
        """Those beside the excerpts that rules found, and in the lines of those that the model gave instead."""
        lasts = {excerpt.rpartition("\n")[2] for excerpt in said}
        lines = [line for chunk in page.chunks for line in chunk.split("\n") if any(last in line for last in lasts)]
        own = {trait for line in lines for trait in _labels(line) or _openings(line)}
        return own | {trait for chunk in page.chunks for trait in _beside(chunk, found)}

    def novelty(self, page: Text) -> float:
        """How much the model's answer on this page would show about the waiting ones, for each call."""
        return sum(self._counts[trait] - 1 for trait in self.of(page) - self._seen) / max(1, len(page.chunks))

    def strange(self, page: Text, names: str, excerpts: Sequence[str], lacks_a_field: bool) -> set[str]:
        """Traits that the model has not been shown, and that may bear on a value.

        `names` are the fields' paths and labels, and `excerpts` what the rules found on the page.
        """
        unseen = self.of(page) - self._seen
        words = _words(names)
        strange = {trait for trait in unseen if trait.endswith(":") and _words(trait) & words}
        if lacks_a_field:
            strange |= {trait for trait in unseen if self._counts[trait] > 1 and self.is_telling(trait)}
        if recurring := {trait for trait in unseen if self._counts[trait] >= self._least}:
            strange |= recurring & {trait for chunk in page.chunks for trait in _beside(chunk, excerpts)}
        # A title with a colon, or the first cell of a list's row, is no label.
        return {trait for trait in strange if not any(trait.rstrip(":") in excerpt for excerpt in excerpts)}


def _beside(chunk: str, excerpts: Sequence[str]) -> set[str]:
    """A rival to a value stands close to it: under a label or, if both are figures, in a short line."""
    lines = list(filter(None, chunk.split("\n")))
    traits = set()
    for last in {excerpt.rpartition("\n")[2] for excerpt in excerpts}:
        for place in (place for place, line in enumerate(lines) if last in line):
            for line in lines[max(0, place - _LINES_BESIDE) : place + _LINES_BESIDE + 1]:
                is_figure = len(line) < _SHORT_LINE and _DIGIT.search(last) and _DIGIT.search(line)
                if line != lines[place]:
                    traits |= _labels(line) or (_openings(line) if is_figure else set())
    return traits


def _labels(text: str) -> set[str]:
    return {f"{label}:" for label in _LABEL.findall(text)}


def _openings(text: str) -> set[str]:
    return set(_OPENING.findall(text))


def _words(text: str) -> set[str]:
    return {word.casefold() for word in _WORD.findall(text)}
