"""Rules that name a page's elements, or a path in its JSON-LD."""

import time
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

from traverse.base.elements import ElementMap, Reading
from traverse.providers.rules.labels import Label
from traverse.providers.rules.patterns import Pattern
from traverse.providers.rules.rule import Rule

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

_Place = tuple[Reading, "LexborNode | None"]


class Found(NamedTuple):
    """The excerpt is `page.text[start:end]`, and the value begins at `position`. JSON-LD has no `node`."""

    start: int
    end: int
    position: int
    value: str
    node: "LexborNode | None"


class Finder:
    """Runs one rule on any number of pages. It stands for the rule as a key, since a rule is slow to hash."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self._labels = {label.casefold() for label in rule.beside}
        self._scope = (rule.css, rule.json_ld, rule.own, rule.attribute, rule.struck)
        self._has_pattern = bool(rule.pattern or rule.after or rule.before)

    def find(self, page: ElementMap, timeout_s: float = 2.0) -> list[Found]:
        """The rule's values on a page, in the order of the text. Raises `TimeoutError` if that takes too long."""
        # A template runs all its rules, and then those that it chose.
        found = page.found.get(self)
        if found is None:
            found = page.found[self] = self._find(page, timeout_s)
        return found

    def _find(self, page: ElementMap, timeout_s: float) -> list[Found]:
        deadline = _Deadline(timeout_s)
        # A template's rules often look in the same places.
        places = page.found.get(self._scope)
        if places is None:
            places = page.found[self._scope] = _places(self.rule, page, deadline)
        chosen = self._chosen(places, page, deadline)
        pattern = _pattern(self, timeout_s) if chosen and self._has_pattern else None
        found: dict[tuple[int, str], Found] = {}
        for reading, node in chosen:
            deadline.check()
            for start, end, position, text in _within(self.rule, pattern, page, reading, timeout_s):
                value = " ".join(text.split())
                if value:
                    found.setdefault((position, value), Found(start, end, position, value, node))
        return [found[key] for key in sorted(found)]

    def _chosen(self, places: list[_Place], page: ElementMap, deadline: "_Deadline") -> list[_Place]:
        if self._labels:
            places = [place for place in places if self._is_beside_label(place[0], page, deadline)]
        nth = self.rule.nth
        if not nth:
            return places
        return [places[nth - 1 if nth > 0 else nth]] if abs(nth) <= len(places) else []

    def _is_beside_label(self, reading: Reading, page: ElementMap, deadline: "_Deadline") -> bool:
        deadline.check()
        return page.label_before(reading.start).casefold() in self._labels


finder_of = lru_cache(maxsize=4096)(Finder)


def find(rule: Rule, page: ElementMap, timeout_s: float = 2.0) -> list[Found]:
    """As `Finder.find`."""
    return finder_of(rule).find(page, timeout_s)


class _Deadline:
    """In the thread's CPU time. Reading that is a system call, so it is read only once as much real time has passed."""

    def __init__(self, timeout_s: float) -> None:
        self._earliest = time.monotonic() + timeout_s
        self._at = time.thread_time() + timeout_s

    def check(self) -> None:
        if time.monotonic() > self._earliest and time.thread_time() > self._at:
            raise TimeoutError


def _places(rule: Rule, page: ElementMap, deadline: _Deadline) -> list[_Place]:
    """Where the rule's selector or path leads, in the order of the text."""
    places: dict[tuple[int, int], _Place] = {}
    for reading, node in _readings(rule, page):
        deadline.check()
        # An element and a wrapper with no other text are one place.
        places.setdefault((reading.start, reading.end), (reading, node))
    return [places[place] for place in sorted(places)]


def why_empty(rule: Rule, page: ElementMap, timeout_s: float) -> str | None:
    """For a rule that found nothing though the page has what it names: the cause, and the remedy."""
    if not rule.struck and find(rule.model_copy(update={"struck": True}), page, timeout_s):
        return "found only struck-out text: give it `struck: true` if you want that"
    if rule.json_ld:
        is_stated = any(value and _is_path(rule.json_ld, path) for path, value in page.data())
        if is_stated and not any(_readings(rule, page)):
            return "names a value that is not in the prepared text: set extract.structuredData to true"
    if rule.css and rule.attribute:
        is_stated = any(node.attributes.get(rule.attribute) for node in page.tree.css(rule.css))
        if is_stated and not any(_readings(rule, page)):
            return "names an attribute that is not in the prepared text: see extract.links and extract.structuredData"
    return None


def _readings(rule: Rule, page: ElementMap) -> Iterator[_Place]:
    if rule.json_ld:
        yield from ((reading, None) for _, reading in page.json_ld(partial(_is_path, rule.json_ld)))
        return
    for node in page.select(rule.css or ""):
        if rule.own:
            yield from ((reading, node) for reading in page.own(node, rule.struck))
            continue
        reading = page.attribute(node, rule.attribute, rule.struck) if rule.attribute else page.read(node, rule.struck)
        if reading:
            yield reading, node


def _is_path(wanted: str, path: str) -> bool:
    return wanted in (path, path.partition(".")[2])


def _within(
    rule: Rule, pattern: Pattern | None, page: ElementMap, reading: Reading, timeout_s: float
) -> Iterator[tuple[int, int, int, str]]:
    """The start and end of each excerpt, with the position and text of its value."""
    if rule.label:
        yield from _labelled(rule, page, reading, timeout_s)
    elif pattern:
        for span in filter(None, pattern.find(reading.text)):
            yield *reading.span(span.start, span.end), reading.span(span.position, span.end)[0], span.value
    else:
        yield reading.start, reading.end, reading.start, reading.text


def _labelled(rule: Rule, page: ElementMap, reading: Reading, timeout_s: float) -> Iterator[tuple[int, int, int, str]]:
    """Labels are known by the marks of tables and lists, so they are matched with the marks around the element."""
    start, end = page.with_marks(reading.start, reading.end)
    for span in filter(None, _label(rule.label, timeout_s).find(page.text[start:end])):
        value = page.between(start + span.position, start + span.end, rule.struck)
        if value:
            yield start + span.start, start + span.end, value.start, value.text


@lru_cache(maxsize=1024)
def _pattern(finder: Finder, timeout_s: float) -> Pattern:
    return Pattern(finder.rule, timeout_s)


@lru_cache(maxsize=1024)
def _label(labels: tuple[str, ...], timeout_s: float) -> Label:
    return Label(labels, labels, timeout_s)
