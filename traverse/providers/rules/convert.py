"""Matched text to a field's type. Text that does not plainly read as that type stays text, for a reviewer to see."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from typing import Any

from traverse.base import canonical_json
from traverse.base.json_values import survives_as_double
from traverse.base.patterns import lazy_re
from traverse.providers.rules.rule import Rule

_BOOLEANS = {"yes": True, "true": True, "no": False, "false": False}
_SPACERS = " \xa0\u202f\u2009'’"
_NUMERAL = lazy_re(rf"(?:(?<![\w.,])[.,])?[0-9]+(?:[.,][0-9]+|[{_SPACERS}][0-9]{{3}}(?![0-9]))*")
_MINUS = lazy_re(r"(?<!\w)[-−](?:[$€£¥₹] ?)?\Z")
# What makes a numeral something other than its face value: a code's letters, a bound, brackets, a loose dash.
_DOUBT_BEFORE = lazy_re(r"(?:[^\W\d][-−]?|[(<>≤≥–—][$€£¥₹ ]*|[-−] [$€£¥₹]?)\Z")
_DOUBT_AFTER = lazy_re(
    r"[m½¼¾⅓⅔](?!\w)|[-−](?!\w)| ?(?:[万萬億亿千½¼¾⅓⅔]|(?:[kKMB]|(?i:bn|mn|mio|mrd|lakhs?|crores?))(?!\w)"
    r"|(?i:hundred|thousand|million|billion|trillion))"
)
_GROUPED = lazy_re(
    rf"[0-9]*|[1-9][0-9]{{0,2}}([.,{_SPACERS}])[0-9]{{3}}(?:\1[0-9]{{3}})*|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
)
_NUMERIC_DATE = lazy_re(r"([0-9]{1,2})([./-]) ?([0-9]{1,2})\2 ?([0-9]{4})")


class AmbiguousNumber(ValueError):
    """The numeral has two readings, as `1,234` has."""


def convert(text: str, field: Mapping[str, Any], rule: Rule) -> Any:
    """The value that the matched text stands for, in the field's type where it can be read as that."""
    if rule.value is not None:
        return rule.value
    match field["type"]:
        case "number":
            number = _number(text, rule.decimal)
            return text if number is None else number
        case "date" if rule.date_order and (written := _NUMERIC_DATE.fullmatch(text)):
            day, month = written.group(1, 3) if rule.date_order == "day-first" else written.group(3, 1)
            with suppress(ValueError):
                return date(int(written[4]), int(month), int(day)).isoformat()
        case "boolean":
            return _BOOLEANS.get(text.lower().rstrip("."), text)
        case "enum":
            listed = [value for value in field.get("enumValues") or () if value.casefold() == text.casefold()]
            return listed[0] if len(listed) == 1 else text
        case "array" | "object" if text[0] == ("[" if field["type"] == "array" else "{"):
            try:
                value = canonical_json.loads(text)
                canonical_json.dumps(value)
            except ValueError:
                return text
            return value
    return text


def _number(text: str, decimal: str | None) -> float | str | None:
    """The one numeral in the text, whatever currency or unit stands around it. As digits if a double would round it."""
    numeral = _NUMERAL.search(text)
    if not numeral or _NUMERAL.search(text, numeral.end()):
        return None
    before = text[: numeral.start()][-8:]
    if _DOUBT_BEFORE.search(before) or _DOUBT_AFTER.match(text, numeral.end()):
        return None
    readings = {_read(numeral[0], mark) for mark in decimal or ".,"}
    values = [reading for reading in readings if reading is not None]
    if len(values) > 1:
        raise AmbiguousNumber
    if not values:
        return None
    digits = f"-{values[0]}" if values[0] != "0" and _MINUS.search(before) else values[0]
    if not survives_as_double(digits):
        return digits
    value = float(digits)
    return int(digits) if value.is_integer() else value


def _read(numeral: str, decimal: str) -> str | None:
    """The numeral in plain digits, with a point before any fraction."""
    whole, mark, fraction = numeral.partition(decimal)
    if not _GROUPED.fullmatch(whole) or (mark and not fraction.isdigit()):
        return None
    whole = "".join(filter(str.isdigit, whole)).lstrip("0") or "0"
    return f"{whole}.{fraction.rstrip('0')}".rstrip(".")
