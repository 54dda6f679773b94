"""Whether an excerpt shows a date, in digits or with a month's name in any common language."""

from collections.abc import Iterator
from typing import NamedTuple

import regex

from traverse.base.patterns import lazy_re, lazy_regex
from traverse.grounding.excerpt import Excerpt
from traverse.grounding.locales import months_named
from traverse.grounding.notation import Notation
from traverse.grounding.verdicts import SUPPORTED, UNCHECKED, UNSUPPORTED, Check, best

_GAP = r"[\s,.*_/'-]{0,4}(?:(?:de|del|of)\s)?"
_ORDINAL = r"(?:st|nd|rd|th|er|o|°)?"
_DAY = rf"(?P<day>[0-9]{{1,2}}){_ORDINAL}(?:\.? ?[-–] ?(?P<day>[0-9]{{1,2}}){_ORDINAL})?(?![0-9]|:[0-9])"
_NAME = r"(?<![\p{L}\p{M}])(?P<name>[\p{L}\p{M}]{3,12}+)(?!\p{L})"
_YEAR = r"(?P<year>[0-9]{4})"
_MONTH = r"(?P<month>[0-9]{1,2})"
_FIRST = r"(?<![0-9]|[0-9][.,:])"
# The fullest forms come first, and a later one never reads the same characters again.
_FORMS = [
    lazy_regex(form + "(?![0-9])")
    for form in (
        rf"{_FIRST}{_YEAR} ?(?:[-/年년]|\.) ?{_MONTH} ?[-/.月월] ?(?P<day>[0-9]{{1,2}})",
        rf"{_FIRST}(?P<year>(?:19|20)[0-9]{{2}})(?P<month>[01][0-9])(?P<day>[0-3][0-9])",
        rf"{_FIRST}(?P<one>[0-9]{{1,2}})(?P<mark>[-/.]) ?(?P<two>[0-9]{{1,2}})(?P=mark) ?"
        r"(?P<year>[0-9]{4}|[0-9]{2})",
        rf"{_FIRST}{_DAY} (?:tháng|thg) {_MONTH}(?:,| năm) {_YEAR}",
        rf"{_FIRST}{_DAY}{_GAP}{_NAME}{_GAP}{_YEAR}",
        rf"{_NAME}{_GAP}{_DAY}{_GAP}{_YEAR}",
        rf"{_FIRST}{_YEAR}{_GAP}{_NAME}{_GAP}{_DAY}",
        rf"{_FIRST}{_DAY}[ -]{_NAME}(?:-| ')(?P<year>[0-9]{{2}})",
        rf"{_NAME}{_GAP}{_DAY}, '?(?P<year>[0-9]{{2}})(?!:)",
        rf"{_FIRST}{_DAY}{_GAP}{_NAME}",
        rf"{_NAME}{_GAP}{_DAY}",
        rf"{_NAME}{_GAP}{_YEAR}",
        rf"{_FIRST}{_YEAR} ?[-/年년] ?{_MONTH}",
        rf"{_FIRST}{_MONTH}[/.]{_YEAR}",
        rf"{_FIRST}{_MONTH}[月월] ?(?P<day>[0-9]{{1,2}})",
        rf"{_FIRST}(?P<year>(?:1[5-9]|2[01])[0-9]{{2}})",
    )
]
_CLOCK = lazy_re(r"(?<![0-9:+])([0-9]{1,2})(?:[:h]([0-9]{2})(?::[0-9]{2})?|(?= ?[ap]\.?m\b))(?: ?([ap])\.?m\b)?")
# A year further off than this belongs to another calendar, such as the Thai or Persian.
_OTHER_CALENDAR = 500


class _Date(NamedTuple):
    """As much of a date as the text gives. A year under 100 lacks its century."""

    year: int | None
    month: int | None
    day: int | None
    is_certain: bool


class Dates:
    """An excerpt read as dates. One that its edge cuts is read whole."""

    def __init__(self, excerpt: Excerpt, notation: Notation) -> None:
        self._excerpt = excerpt.map(str.casefold)
        self._notation = notation
        self.found = set(self._read())

    def check(self, value: str) -> Check:
        """For a value in ISO form. An excerpt without a date, such as `yesterday`, leaves it unchecked."""
        if not self.found:
            return UNCHECKED
        day, _, time = value.partition("T")
        wanted = [int(part) for part in day.split("-")]
        check = best(_compare(wanted, date) for date in self.found)
        if check == SUPPORTED and time:
            return self._check_time(time)
        return check

    def _check_time(self, time: str) -> Check:
        shown = set()
        for hours, minutes, half in _CLOCK.findall(self._excerpt.quoted):
            hour = int(hours)
            if half:
                hour = hour % 12 + (12 if half == "p" else 0)
            shown.add(f"{hour:02}:{minutes or '00'}")
        if time[:5] in (shown or {"00:00"}):
            return SUPPORTED
        # With a zone, the time may have been converted.
        has_zone = any(sign in time for sign in "Z+-")
        return UNSUPPORTED if shown and not has_zone else UNCHECKED

    def _read(self) -> Iterator[_Date]:
        excerpt = self._excerpt
        text = excerpt.text
        taken: set[int] = set()
        for form in _FORMS:
            for match in form.finditer(text, overlapped=True):
                start, end = match.span()
                if end <= excerpt.start or start >= excerpt.end or not taken.isdisjoint(range(start, end)):
                    continue
                dates = self._meanings(match)
                if dates:
                    taken.update(range(start, end))
                is_quoted = excerpt.start <= start and end <= excerpt.end
                yield from (date._replace(is_certain=date.is_certain and is_quoted) for date in dates)

    def _meanings(self, match: regex.Match[str]) -> list[_Date]:
        parts = match.groupdict()
        year = int(parts["year"]) if "year" in parts else None
        if "one" in parts:
            orders = self._orders(int(parts["one"]), int(parts["two"]), parts["mark"])
            dates = [_Date(year, month, day, len(orders) == 1) for month, day in orders]
            if len(parts["year"]) == 2 and len(parts["one"]) == 2:
                # Some countries put even a short year first.
                dates.append(_Date(int(parts["one"]), int(parts["two"]), year, False))
            return dates
        months: set[int] | set[None] = {None}
        if "name" in parts:
            months = months_named(parts["name"], self._notation.language)
        elif "month" in parts:
            months = {int(parts["month"])} & set(range(1, 13))
        days: list[int] | list[None] = [None]
        if "day" in parts:
            days = [day for day in map(int, match.captures("day")) if 1 <= day <= 31]
        return [_Date(year, month, day, len(months) == 1) for month in months for day in days]

    def _orders(self, one: int, two: int, mark: str) -> set[tuple[int, int]]:
        """The months and days that two numbers can be."""
        orders = {(month, day) for month, day in ((one, two), (two, one)) if 1 <= month <= 12 and 1 <= day <= 31}
        if len(orders) < 2:
            return orders
        day_first = self._notation.day_first
        if mark == ".":
            # Points nearly always follow the day, but some American pages use them too.
            day_first = None if day_first is False else True
        if day_first is None:
            return orders
        return {(two, one) if day_first else (one, two)}


def _compare(wanted: list[int], date: _Date) -> Check:
    shown = [date.year, date.month, date.day]
    if date.year is not None and date.year < 100:
        shown[0] = wanted[0] // 100 * 100 + date.year
    elif date.year is not None and abs(date.year - wanted[0]) > _OTHER_CALENDAR:
        return UNCHECKED
    pairs = list(zip(wanted, shown, strict=False))
    if any(theirs not in (ours, None) for ours, theirs in pairs):
        return UNSUPPORTED
    is_whole = all(theirs is not None for _, theirs in pairs)
    return SUPPORTED if is_whole and date.is_certain else UNCHECKED
