"""Dates as pages write them. Not `datetime`, which has no year 0 and parses too leniently."""

import calendar
import re
from collections.abc import Iterator

import regex

from traverse.base.json_values import SPACE
from traverse.base.patterns import lazy_regex
from traverse.grounding.words import FREE_LEFT, FREE_RIGHT

Date = tuple[int, int, int]

_NAMES = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTHS = {spelling: number for number, name in enumerate(_NAMES, 1) for spelling in (name, name[:3])} | {"sept": 9}


def any_case(*words: str) -> str:
    """A pattern for these words in any ASCII case. The IGNORECASE flag would also take `ı` for `i`."""
    return "(?:" + "|".join("".join(f"[{letter}{letter.upper()}]" for letter in word) for word in words) + ")"


_MONTH = rf"(?P<month>{any_case(*_MONTHS)})\.?"
_DAY = rf"(?P<day>[0-9]{{1,2}}){any_case('st', 'nd', 'rd', 'th')}?"
_YEAR = rf",?{SPACE}++(?P<year>[0-9]{{4}})"
_ISO, *_WRITTEN = (
    lazy_regex(FREE_LEFT + form + FREE_RIGHT)
    for form in (
        "(?P<year>[0-9]{4})-(?P<month>[0-9]{2})-(?P<day>[0-9]{2})",
        f"{_MONTH}{SPACE}++{_DAY}{_YEAR}",
        f"{_DAY}{SPACE}++{_MONTH}{_YEAR}",
    )
)
_CLOCK = "(?:[01][0-9]|2[0-3]):[0-5][0-9]"
_TIME = rf"T{_CLOCK}(?::[0-5][0-9](?:\.[0-9]+)?)?(?:Z|[+-]{_CLOCK})?"
_VALUE = re.compile(rf"([0-9]{{4}})(?:-([0-9]{{2}})(?:-([0-9]{{2}})(?:{_TIME})?)?)?")


def is_date_value(text: str) -> bool:
    """A year, a month, a day, or a day with a time, in ISO 8601."""
    match = _VALUE.fullmatch(text)
    return match is not None and _exists(*map(int, match.groups("1")))


def iso_date(text: str) -> Date | None:
    """The date, if the whole text is one in ISO form."""
    return _date(_ISO.fullmatch(text))


def written_date(text: str) -> Date | None:
    """The date, if the whole text is one such as `3rd March 2026` or `Mar. 3, 2026`."""
    return _date(_WRITTEN[0].fullmatch(text) or _WRITTEN[1].fullmatch(text))


def dates_in(text: str) -> Iterator[Date]:
    """Every date in the text, in ISO form or written out."""
    return filter(None, (_date(match) for form in (_ISO, *_WRITTEN) for match in form.finditer(text)))


def _date(match: regex.Match[str] | None) -> Date | None:
    if match is None:
        return None
    date = int(match["year"]), _MONTHS.get(match["month"].lower()) or int(match["month"]), int(match["day"])
    return date if _exists(*date) else None


def _exists(year: int, month: int, day: int) -> bool:
    # The calendar repeats every 400 years.
    return 1 <= month <= 12 and 1 <= day <= calendar.monthrange(2000 + year % 400, month)[1]
