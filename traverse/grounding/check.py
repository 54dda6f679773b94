"""`check`: whether a value's excerpt supports it. Like `evidenceMatch` it only annotates, but it covers every type."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

from traverse.base.json_values import MAX_UINT, is_number, survives_as_double
from traverse.base.patterns import lazy_regex
from traverse.base.schema import Field, format_of
from traverse.grounding.check_dates import Dates
from traverse.grounding.check_numbers import Numbers
from traverse.grounding.check_text import Words
from traverse.grounding.dates import is_date_value
from traverse.grounding.excerpt import Excerpt, excerpt_at
from traverse.grounding.locales import is_currency_code
from traverse.grounding.match import schema_verdict
from traverse.grounding.notation import Notation
from traverse.grounding.numerals import CURRENCY
from traverse.grounding.verdicts import SUPPORTED, UNCHECKED, UNSUPPORTED, Check, best

__all__ = ["SUPPORTED", "UNCHECKED", "UNSUPPORTED", "Check", "Checker", "check_value"]

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,4})?")
_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:\S+")
_CURRENCY = lazy_regex(CURRENCY)


def check_value(field: Field, value: Any, text: str, start: int, end: int, language: str | None) -> Check:
    """Whether the excerpt `text[start:end]` supports the value.

    `text` is the whole prepared text, since what stands around an excerpt and elsewhere on the page decides how it
    reads. `language` is the tag that the page declares, if any.
    """
    return _checker(text, language).check(field, value, start, end)


class Checker:
    """Checks the values of one page, and works out only once how that page writes numbers and dates."""

    def __init__(self, text: str, language: str | None) -> None:
        self._text = text
        self._notation = Notation(text, language)

    def check(self, field: Field, value: Any, start: int, end: int) -> Check:
        """As `check_value`."""
        if field.get("inferenceType") == "inferred":
            return UNCHECKED
        evidence = _Evidence(excerpt_at(self._text, start, end), self._notation)
        kind = field["type"]
        if _breaks_format(value, field):
            return UNSUPPORTED
        if kind == "number" and _is_long_number(value):
            return evidence.numbers.check(Decimal(value))
        if schema_verdict(value, kind, field.get("enumValues")) != "ok":
            return UNSUPPORTED
        if kind == "date":
            return evidence.dates.check(value)
        if kind == "enum":
            return evidence.check_option(value, field)
        if isinstance(value, (str, int, float)):
            return evidence.check(value)
        checks = {evidence.check(member) for member in _members(value)}
        if UNSUPPORTED in checks:
            return UNSUPPORTED
        return SUPPORTED if checks == {SUPPORTED} else UNCHECKED


# Callers go through a page's values in turn, so a few pages are enough.
_checker = lru_cache(maxsize=4)(Checker)


class _Evidence:
    """An excerpt, read as words, numbers or dates when a value first needs that."""

    def __init__(self, excerpt: Excerpt, notation: Notation) -> None:
        self._excerpt = excerpt
        self._notation = notation
        # Not `cached_property`: in Python 3.11 all threads would wait for its one lock.
        self._words: Words | None = None
        self._numbers: Numbers | None = None
        self._dates: Dates | None = None

    @property
    def words(self) -> Words:
        self._words = self._words or Words(self._excerpt)
        return self._words

    @property
    def numbers(self) -> Numbers:
        self._numbers = self._numbers or Numbers(self._excerpt, self._notation)
        return self._numbers

    @property
    def dates(self) -> Dates:
        self._dates = self._dates or Dates(self._excerpt, self._notation)
        return self._dates

    def check(self, value: str | float) -> Check:
        if isinstance(value, bool):
            return self.words.check_truth(value)
        if isinstance(value, str):
            literal = self.words.check(value)
            return literal if literal == SUPPORTED else best(self._as_text(value, literal))
        return self.numbers.check(Decimal(str(value)))

    def _as_text(self, value: str, literal: Check) -> Iterator[Check]:
        """Text may also be a date, a number or a currency that the model wrote in a standard form."""
        yield literal
        if "-" in value and is_date_value(value) and self.dates.found:
            yield self.dates.check(value)
        if literal == UNSUPPORTED and _NUMBER.fullmatch(value):
            yield self.numbers.check(Decimal(value))
        if is_currency_code(value) and _CURRENCY.search(self._excerpt.quoted):
            yield UNCHECKED

    def check_option(self, value: str, field: Field) -> Check:
        own = self.words.check(value)
        options = field.get("enumValues", ())
        if own == SUPPORTED:
            # `Like new` also shows `new`.
            fuller = (option for option in options if len(option) > len(value) and _shows(option, value))
            return UNCHECKED if SUPPORTED in map(self.words.check, fuller) else SUPPORTED
        if field.get("inferenceType") == "explicit" or SUPPORTED in map(self.words.check, options):
            return own
        # An option is the schema's word, and the page may say the same in its own.
        return UNCHECKED


@lru_cache(maxsize=4096)
def _shows(option: str, other: str) -> bool:
    return Words.of(option).check(other) == SUPPORTED


def _breaks_format(value: Any, field: Field) -> bool:
    match format_of(field):
        case "integer" if is_number(value) or _is_long_number(value):
            number = Decimal(str(value))
            return number != number.to_integral_value()
        case "uri":
            return not (isinstance(value, str) and _URI.fullmatch(value))
    return False


def _is_long_number(value: Any) -> bool:
    """Whether this is a number that is kept as text, because a double would lose some of its digits."""
    if not isinstance(value, str) or not _NUMBER.fullmatch(value):
        return False
    return abs(float(value)) > MAX_UINT or not survives_as_double(value)


def _members(value: Any) -> Iterator[str | float]:
    """The value itself, or all that an array or object holds. A null claims nothing."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for member in value:
            yield from _members(member)
    elif value is not None:
        yield value
