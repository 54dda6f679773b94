"""How one page writes numbers and dates, from its language and from those of them that can be read only one way."""

from collections import Counter
from functools import cached_property
from typing import NamedTuple

from traverse.base.patterns import lazy_re
from traverse.grounding import locales
from traverse.grounding.excerpt import plain, without_link_targets
from traverse.grounding.numerals import NUMERAL, currency_after, currency_before, readings

_SLASHED_DATE = lazy_re(r"(?<![0-9/-])([0-9]{1,2})([/-])([0-9]{1,2})\2(?:[0-9]{4}|[0-9]{2})(?![0-9/-])")
# A habit is clear when it is this many times as common as its opposite.
_MAJORITY = 4
# Fewer numbers than this may be versions or ratings, so they cannot overrule a language.
_ENOUGH = 3
# Where one of these leads a price, a comma groups thousands.
_POINT_CURRENCIES = frozenset({"$", "£", "¥", "₹", "USD", "GBP", "JPY", "INR", "RS"})


class _Marks(NamedTuple):
    """How often each decimal mark is the only one that a numeral allows."""

    prices: Counter[str]
    numbers: Counter[str]


class Notation:
    """Reads the page at most once for numbers and once for dates, and only if a value is ambiguous."""

    def __init__(self, text: str, language: str | None) -> None:
        self._text = text
        self.language = language

    def decimal_mark(self, numeral: str, before: str, after: str) -> str | None:
        """The decimal mark for a numeral such as `1.299`, between these currencies. None if the signs disagree."""
        if after[:1] in (".", ","):
            return after[0]
        declared = locales.number_symbol(self.language, "decimal")
        prices, numbers = self._marks
        shown = _majority(prices or numbers)
        is_habit = shown is not None and (bool(prices) or numbers[shown] >= _ENOUGH)
        # A price seldom has three decimals, so a currency suggests that the separator groups thousands.
        suggested = None
        if before or after:
            suggested = "," if "." in numeral else "."

        if prices and shown is None:
            return declared if declared == suggested else None
        if suggested and suggested == shown:
            return shown if prices or declared in (None, shown) or locales.is_english(self.language) else None
        if declared and shown and declared != shown:
            if suggested and not prices:
                return declared
            # Many pages say that they are English because their template did.
            return shown if is_habit and locales.is_english(self.language) and not suggested else None
        mark = declared or shown
        if mark is None:
            return "." if suggested == "." and before.rstrip(".").upper() in _POINT_CURRENCIES else None
        if suggested in (None, mark):
            return mark
        # A price has three decimals, as for fuel, only if its currency too is written as this notation has it.
        if numeral.endswith("0") or not (declared or prices):
            return None
        is_native = before in ("$", "£") if mark == "." else bool(after)
        return mark if is_native else None

    @cached_property
    def groups_with_spaces(self) -> bool:
        return (locales.number_symbol(self.language, "group") or "").isspace()

    @cached_property
    def day_first(self) -> bool | None:
        """Whether `3/4/2026` is in April, or None if the page does not settle it."""
        orders = set()
        for first, _, second in _SLASHED_DATE.findall(self._plain):
            low, high = sorted((int(first), int(second)))
            if 1 <= low <= 12 < high <= 31:
                orders.add(int(first) == high)
        if orders:
            return orders.pop() if len(orders) == 1 else None
        return locales.writes_day_first(self.language)

    @cached_property
    def _plain(self) -> str:
        return plain(without_link_targets(self._text))

    @cached_property
    def _marks(self) -> _Marks:
        text = self._plain
        marks = _Marks(Counter(), Counter())
        for numeral in NUMERAL.finditer(text):
            if "." not in numeral[0] and "," not in numeral[0]:
                continue
            allowed = list(readings(numeral[0]))
            if len(allowed) == 1:
                marks.numbers.update(allowed)
                if currency_before(text, numeral.start()) or currency_after(text, numeral.end()):
                    marks.prices.update(allowed)
        return marks


def _majority(counts: Counter[str]) -> str | None:
    for mark, other in (".,", ",."):
        if counts[mark] and counts[mark] >= _MAJORITY * counts[other]:
            return mark
    return None
