"""Whether an excerpt shows a number, read as its page writes numbers."""

import re
from collections.abc import Iterator
from decimal import Decimal

from traverse.base.patterns import lazy_re, lazy_regex
from traverse.grounding.excerpt import Excerpt, without_link_targets
from traverse.grounding.notation import Notation
from traverse.grounding.numerals import CURRENCY, NUMERAL, currency_after, currency_before, readings
from traverse.grounding.verdicts import SUPPORTED, UNCHECKED, UNSUPPORTED, Check

# An amount, and whether the text certainly means it.
Reading = tuple[Decimal, bool]

_POWERS = {
    -2: "% percent ¢ cent cents ct p pence",
    3: "k thousand tsd tys тыс 千 천",
    4: "万 萬 만",
    5: "lakh lakhs lac",
    6: "m mm mn mio mln млн million millions millionen millones milioni milhões miljoen",
    7: "cr crore crores",
    8: "亿 億 억",
    9: "b bn mrd mld млрд billion milliard milliards milliarde milliarden",
    12: "tn trillion",
}
_SCALES = {word: power for power, words in _POWERS.items() for word in words.split()}
# Without a currency, these may be metres, bytes, kelvins or pixels.
_ALSO_UNITS = frozenset({"m", "mm", "b", "p", "k", "ct", "cr"})
_SUFFIX = lazy_regex(r"[ \xa0]?([%¢千万萬亿億천만억]|\p{L}++)")
_EXPONENT = lazy_regex(r"(?:[eE]| ?[×x] ?10\^)([+-]?[0-9]{1,3})(?!\w)")
_MINUS = lazy_regex(
    rf"(?<=(?<![\w%)/-]|[0-9]{CURRENCY})(?P<dash>[-–])(?P<gap>[ \xa0])?(?:{CURRENCY}[ \xa0]?)?"
    rf"|(?<![0-9][ \xa0]?){CURRENCY}[ \xa0]?(?P<dash>[-–]))"
)
_AFTER_NUMBER = lazy_regex(rf"(?<=[0-9][ \xa0]?{CURRENCY}?[ \xa0])")
_OPENED = lazy_regex(rf"(?<=\((?:{CURRENCY}[ \xa0]?)?)")
_CLOSED = lazy_regex(rf"(?:[ \xa0]?{CURRENCY})?\)")
_TRAILING_MINUS = lazy_regex(r"-(?![\w\p{Sc}])")
_IN_WORD = lazy_regex(r"(?<=[A-Za-z])")
_DATE_OR_TIME = lazy_re(r"(?<![0-9])[0-9]++(?:([-/])[0-9]++(?:\1[0-9]++)++|(?::[0-9]{2})++)")
_FRACTION = lazy_re(r"(?<![0-9.,/])(?:([0-9]{1,6})[ \xa0-])?([0-9]{1,3})/([1-9][0-9]{0,2})(?![0-9/])")
_SPLIT_PRICE = lazy_regex(rf"(?:(?P<sign> ?{CURRENCY} ?)|[.,]?[\s^|]{{1,3}}[.,]?)(?P<cents>[0-9]{{2}})(?![.,]?[0-9])")
_LONG_DIGITS = lazy_re(r"(?<![0-9])[0-9]++(?:[ \xa0-][0-9]++)++")
_EMPHASIS = lazy_re(r"(?<![0-9*])\*++|(?<!\*)\*++(?![0-9])")
_COMPOUND = lazy_re("[0-9][千万萬亿億천만억] ?[0-9]")
_HAN_NUMERAL = lazy_re("[一二三四五六七八九十百千万]")
_ENGLISH = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen twenty"
)
_NUMBER_WORDS = {word: Decimal(number) for number, word in enumerate(_ENGLISH.split())}


def _without_markup(text: str) -> str:
    text = without_link_targets(text)
    return _EMPHASIS.sub("", text) if "*" in text else text


class Numbers:
    """An excerpt read as numbers. A numeral that its edge cuts is read whole."""

    def __init__(self, excerpt: Excerpt, notation: Notation) -> None:
        self._notation = notation
        self._written = excerpt.quoted
        self._excerpt = excerpt.map(_without_markup)
        self._text = self._excerpt.text
        self._in_dates = {index for run in _DATE_OR_TIME.finditer(self._text) for index in range(*run.span())}
        self._amounts: dict[Decimal, bool] = {}
        self._add(self._numerals())
        self._has_read_all = False

    def check(self, value: Decimal) -> Check:
        """Compares every digit."""
        if not (self._amounts.get(value) or self._has_read_all):
            self._add(self._other_forms())
            self._has_read_all = True
        if value in self._amounts:
            return SUPPORTED if self._amounts[value] else UNCHECKED
        quoted = self._excerpt.quoted
        if _COMPOUND.search(quoted) or (not self._amounts and _HAN_NUMERAL.search(quoted)):
            return UNCHECKED
        return UNSUPPORTED

    def _add(self, found: Iterator[Reading]) -> None:
        for amount, is_certain in found:
            self._amounts[amount] = is_certain or self._amounts.get(amount, False)

    def _numerals(self) -> Iterator[Reading]:
        first = self._excerpt.start
        last = self._excerpt.end
        # No numeral runs across a line break.
        for numeral in NUMERAL.finditer(self._text, self._text.rfind("\n", 0, first) + 1):
            start, end = numeral.span()
            if start >= last:
                break
            if end <= first:
                continue
            # Only zero cents can be left out of an excerpt without changing what it shows.
            is_quoted = start >= first and self._text[last:end] in ("", ".0", ".00", ",00")
            is_amount = is_quoted and start not in self._in_dates
            for amount, is_certain in self._in_context(numeral[0], start, end):
                yield amount, is_certain and is_amount

    def _other_forms(self) -> Iterator[Reading]:
        """Fractions, long numbers in groups, words, and the digits in a link's address."""
        excerpt = self._excerpt
        for fraction in _FRACTION.finditer(self._text):
            if excerpt.start <= fraction.start(2) and fraction.end() <= excerpt.end:
                part = Decimal(fraction[2]) / Decimal(fraction[3])
                amount = int(fraction[1] or 0) + part
                yield from ((amount, True), (part, False), (Decimal(str(float(amount))), True))
                yield from ((round(amount, places), True) for places in (2, 3, 4))
        for run in _LONG_DIGITS.finditer(self._text):
            digits = re.sub("[^0-9]", "", run[0])
            if excerpt.start <= run.start() and run.end() <= excerpt.end and len(digits) >= 9:
                yield Decimal(digits), True
        for word in re.findall("[a-z]+", excerpt.quoted.lower()):
            if word in _NUMBER_WORDS:
                yield _NUMBER_WORDS[word], False
        if without_link_targets(self._written) != self._written:
            hidden = set(re.findall("[0-9]+", self._written)) - set(re.findall("[0-9]+", excerpt.quoted))
            yield from ((Decimal(digits), False) for digits in hidden)

    def _in_context(self, numeral: str, start: int, end: int) -> Iterator[Reading]:
        """The numeral with its sign, its scale and any cents that stand apart."""
        text = self._text
        before = currency_before(text, start)
        after = currency_after(text, end)
        is_money = bool(before or after)
        is_free = bool(before) or not _IN_WORD.match(text, start)
        amounts = list(self._digits(numeral, before, after))
        cents = _SPLIT_PRICE.match(text, end)
        if cents and (is_money or currency_after(text, cents.end())):
            is_joined = bool(cents["sign"]) and " " not in cents[0] and not before
            wholes = [(amount, is_certain) for amount, is_certain in amounts if amount == amount.to_integral_value()]
            amounts = [(amount, is_certain and not is_joined) for amount, is_certain in amounts]
            amounts += [(whole + Decimal(f"0.{cents['cents']}"), sure and is_joined) for whole, sure in wholes]
        scales = self._scales(end, is_money)
        signs = self._signs(numeral, start, end, is_money)
        for amount, is_certain in amounts:
            for power, is_scale in scales:
                for is_negative, is_sign in signs:
                    # Arithmetic would round a long number.
                    scaled = Decimal(f"{'-' if is_negative else ''}{amount:f}e{power}")
                    yield scaled, is_certain and is_scale and is_sign and is_free

    def _digits(self, numeral: str, before: str, after: str) -> Iterator[Reading]:
        meanings = readings(numeral)
        amounts = set(meanings.values())
        if not amounts:
            # A date, a version or a list.
            yield from ((Decimal(part), False) for part in re.findall("[0-9]+", numeral))
            for part in numeral.split(","):
                yield from ((amount, False) for amount in readings(part).values())
            yield Decimal(re.sub("[^0-9]", "", numeral)), False
        elif len(amounts) > 1:
            mark = self._notation.decimal_mark(numeral, before, after)
            yield from ((amount, mark is not None) for each, amount in meanings.items() if mark in (None, each))
        elif " " in numeral and not self._is_one_number(numeral, before, after):
            yield amounts.pop(), "." not in numeral
            groups = numeral.split(" ")
            for part in {*groups, " ".join(groups[1:]), " ".join(groups[:-1])}:
                yield from ((amount, False) for amount in readings(part).values())
        else:
            yield amounts.pop(), True

    def _is_one_number(self, numeral: str, before: str, after: str) -> bool:
        """A plain space also parts the columns of a table, as in `2 150.00`."""
        is_continental_price = "." not in numeral and (bool(after) or before not in ("", "$", "£"))
        if " 0" in numeral or is_continental_price:
            return True
        return self._notation.groups_with_spaces

    def _scales(self, end: int, is_money: bool) -> list[tuple[int, bool]]:
        """The powers of ten that what follows a numeral may call for."""
        exponent = _EXPONENT.match(self._text, end)
        if exponent:
            return [(int(exponent[1]), True), (0, False)]
        suffix = _SUFFIX.match(self._text, end)
        word = suffix[1].lower() if suffix else ""
        if suffix is None or word not in _SCALES:
            return [(0, True)]
        power = _SCALES[word]
        if power < 0:
            return [(0, True), (power, True)]
        is_attached = suffix.start(1) == end
        is_count = is_attached and (word == "k" or suffix[1] in ("M", "B"))
        if word in _ALSO_UNITS and not (is_money or is_count or currency_after(self._text, suffix.end())):
            return [(0, True), (power, False)]
        # The field may itself be in thousands or millions.
        return [(power, True), (0, False)]

    def _signs(self, numeral: str, start: int, end: int, is_money: bool) -> list[tuple[bool, bool]]:
        """Whether the numeral may be negative, and whether that is certain."""
        text = self._text
        minus = _MINUS.match(text, start)
        if minus:
            # A bullet or a range.
            if minus["gap"]:
                return [(False, True), (True, False)]
            if _AFTER_NUMBER.match(text, minus.start("dash")) or minus["dash"] == "–":
                return [(True, True), (False, False)]
            # `-20%` is a discount of 20.
            if text[end : end + 2].lstrip().startswith("%"):
                return [(True, True), (False, False)]
            return [(True, True)]
        # Accounts put a loss in brackets, and shops a count of reviews.
        if _OPENED.match(text, start) and _CLOSED.match(text, end):
            return [(False, numeral.isdigit() and not is_money), (True, False)]
        if _TRAILING_MINUS.match(text, end):
            return [(False, True), (True, False)]
        return [(False, True)]
