"""Whether a page's text already states a fact, in any notation. Said twice, it would look like two values."""

import re
import unicodedata
from contextlib import suppress
from datetime import date, timedelta
from decimal import ROUND_DOWN, ROUND_HALF_UP, Decimal
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from traverse.grounding.notation import Notation

_WORD = re.compile(r"[^\W_]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,8})(?:[.,][0-9]{1,16})?")
_FIGURE = re.compile(r"\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d{1,2})?(?!\d)|\d+(?:[.,]\d+)*")
# Cents set apart from the whole units, as in "19 € 99".
_SPLIT_PRICE = re.compile(r"(?<!\d)(\d{1,9})[^\w]{1,4}(\d\d)(?!\d)")
_DATE = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})([T ][0-9].*)?")
_DURATION = re.compile(r"P(?:0Y)?(?:0M)?(?:(\d{1,4})D)?T?(?:(\d{1,4})H)?(?:(\d{1,5})M)?(?:[\d.]+S)?")
_PHONE = re.compile(r"\+?[\d ()./-]{9,}")
_CURRENCY = re.compile(
    r"[$¢-¥₠-₿円元원]|(?<![a-z])(?:kr|zł|kc|ft|lei|rs|rm|rp|tl|fr|chf|euros?|dollars?|руб|р|грн|лв)(?![^\W\d])"
)
_STOCK = re.compile(
    r"stock|availab|sold out|pre-?order|lager|lieferbar|verfugbar|ausverkauft|disponi|epuise|agotado|esaurito|esgotado"
    r"|estoque|voorraad|uitverkocht|dostepn|sklad|наличи|在庫|库存|有货|재고|품절"
)
_MOST_DATES = 60


class Stated:
    """What a text says, worked out as facts need it."""

    def __init__(self, text: str, language: str | None) -> None:
        self._text = text
        self._language = language

    def has(self, name: str, value: str) -> bool:
        """Whether the text gives this value of the schema.org property `name`."""
        if name == "availability":
            return bool(_STOCK.search(self._folded))
        if name.lower().endswith("currency"):
            return bool(_CURRENCY.search(self._folded)) or self.has_code(value)
        if self.has_code(value):
            return True
        if name.startswith(("gtin", "isbn")):
            return any(self.has_code(value.lstrip("0").zfill(length)) for length in (8, 12, 13, 14))
        if name in ("telephone", "faxNumber") and _PHONE.fullmatch(value):
            # The last digits are the same with and without the country's code.
            return "".join(filter(str.isdigit, value))[-7:] in self._joined
        if _PLAIN_NUMBER.fullmatch(value):
            return self._has_number(Decimal(value.replace(",", ".")))
        if day := _DATE.fullmatch(value):
            return self._has_date(day[1], has_time=bool(day[2]))
        if duration := _DURATION.fullmatch(value):
            days, hours, minutes = (int(each or 0) for each in duration.groups())
            return self._has_minutes((days * 24 + hours) * 60 + minutes)
        return self._has_words(value)

    def has_code(self, code: str) -> bool:
        """Whether the text has these letters and digits as a whole, however they are spaced."""
        letters = "".join(_WORD.findall(_fold(code)))
        # This spares most pages a pattern of their own, which is slow to compile.
        if letters in self._words:
            return True
        if letters not in self._joined:
            return False
        if not letters:
            return True
        before = "(?<![0-9].)" if letters[0].isdigit() else "(?<![a-z].)"
        after = "(?![0-9])" if letters[-1].isdigit() else "(?![a-z])"
        # A search is many times faster for a pattern that starts with a character, so the look behind comes second.
        spaced = r"[\W_]{0,3}".join([letters[0] + before, *letters[1:]])
        return bool(re.search(spaced + after, self._folded))

    def _has_number(self, number: Decimal) -> bool:
        """A rating of 4.4667 is shown as 4.5 or 4.47."""
        forms = {abs(number)}
        if number != round(number, 1):
            steps = ("0.1", "0.01") if abs(number) <= 10 else ("0.01",)
            forms |= {abs(number).quantize(Decimal(step), way) for step in steps for way in (ROUND_HALF_UP, ROUND_DOWN)}
        return not forms.isdisjoint(self._numbers)

    def _has_date(self, day: str, *, has_time: bool) -> bool:
        try:
            given = date.fromisoformat(day)
            # A moment falls on another day in the reader's time zone.
            days = [given + timedelta(shift) for shift in ((0, -1, 1) if has_time else (0,))]
        except (ValueError, OverflowError):
            return True
        return any(map(self._has_day, days))

    def _has_day(self, day: date) -> bool:
        # Imported here because the tables of dates are slow to load, and most pages state none.
        from traverse.grounding.check_dates import Dates
        from traverse.grounding.excerpt import excerpt_at

        for number in islice(re.finditer(rf"(?<![0-9])0?{day.day}(?![0-9])", self._text), _MOST_DATES):
            around = excerpt_at(self._text, number.start(), number.end())
            for shown in Dates(around, self._notation).found:
                if (shown.month, shown.day) == (day.month, day.day) and shown.year in (None, day.year, day.year % 100):
                    return True
        return False

    def _has_minutes(self, total: int) -> bool:
        hours, minutes = divmod(total, 60)
        forms = [rf"{total}\W{{0,3}}(?:m|分|분|м|')"]
        if hours and minutes:
            forms.append(rf"{hours}\D{{1,14}}0?{minutes}(?!\d)")
        elif hours:
            forms.append(rf"{hours}\W{{0,3}}(?:h|st|or|uu|t|ч|時|小)")
        if minutes == 30:
            forms.append(rf"{hours}(?:[.,]5| ?1[/⁄]2)")
        return not total or bool(re.search(rf"(?<!\d)(?:{'|'.join(forms)})", self._folded))

    def _has_words(self, value: str) -> bool:
        """`Doe, Jane` is `Jane Doe`, and `4 servings` is `Servings: 4`."""
        words = set(_WORD.findall(_fold(value)))
        longest = max(words, key=len)
        return any(words <= set(_WORD.findall(line)) for line in self._folded.split("\n") if longest in line)

    @cached_property
    def _folded(self) -> str:
        return _fold(self._text)

    @cached_property
    def _words(self) -> list[str]:
        return _WORD.findall(self._folded)

    @cached_property
    def _joined(self) -> str:
        return "".join(self._words)

    @cached_property
    def _notation(self) -> "Notation":
        from traverse.grounding.notation import Notation

        return Notation(self._text, self._language)

    @cached_property
    def _numbers(self) -> set[Decimal]:
        """Each figure in both of its readings, since either mark may be the decimal one."""
        readings = {f"{whole}.{cents}" for whole, cents in _SPLIT_PRICE.findall(self._folded)}
        for figure in set(_FIGURE.findall(self._folded)):
            for part in {re.sub("[ '’]", "", figure), *figure.split()}:
                readings |= {part.replace(",", ""), part.replace(".", "").replace(",", ".")}
        numbers = set()
        for reading in readings:
            with suppress(ArithmeticError):
                numbers.add(Decimal(reading))
        return numbers


def _fold(text: str) -> str:
    """Without case, accents or special forms of characters."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold())))
