"""The numerals in plain text, and the amounts that each could mean."""

from decimal import Decimal

from traverse.base.patterns import lazy_re, lazy_regex

NUMERAL = lazy_regex(
    r"(?=[0-9.])(?<![0-9])(?:"
    r"(?<![A-Za-z][0-9]*|[0-9][.,/:-])[1-9][0-9]{0,2}(?:[ \xa0][0-9]{3}(?![0-9]))++(?:[.,][0-9]++)?(?![.,][0-9])"
    r"|(?<=(?:CHF|EUR|USD|kr|R))[1-9][0-9]{0,2}(?:[ \xa0][0-9]{3}(?![0-9]))++(?:[.,][0-9]++)?"
    r"|[0-9]++(?:[.,'][0-9]++)*+"
    r"|(?<![\w.)\]])\.[0-9]++(?![.,][0-9]))"
)
CURRENCY = (
    r"(?:\p{Sc}|(?<![A-Za-z])(?i:usd|eur|euros?|gbp|chf|s?fr|jpy|cny|inr|rs|rp|aud|cad|nzd|brl|mxn|ars|clp|cop|sek|nok"
    r"|dkk|kr|pln|zł|czk|kč|huf|ft(?-i:(?<=Ft))|ron|lei|tl|rub|руб|грн|лв|zar|idr|vnd|aed)\.?(?![A-Za-z])|[円元원])"
)
_MONEY_BEFORE = lazy_regex(rf"(?<=(?P<sign>{CURRENCY})[ \xa0]?-?)")
_MONEY_AFTER = lazy_regex(rf"{CURRENCY}|[ \xa0]{CURRENCY}(?![0-9])|[.,][-–]")
# In threes, or as in India: three digits, and twos above them.
_GROUPED = lazy_re(r"[1-9][0-9]{0,2}([.,' \xa0])(?:[0-9]{3}\1)*[0-9]{3}|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}")
_NOT_DIGIT = lazy_re("[^0-9]")


def readings(numeral: str) -> dict[str, Decimal]:
    """What the numeral means under each decimal mark that it allows. A date or a version allows neither."""
    if numeral.isascii() and numeral.isdigit():
        return dict.fromkeys(".,", Decimal(numeral))
    found = {}
    for mark in ".,":
        whole, _, fraction = numeral.partition(mark)
        if _NOT_DIGIT.search(fraction):
            continue
        if not _NOT_DIGIT.search(whole) or _GROUPED.fullmatch(whole):
            found[mark] = Decimal(f"0{_NOT_DIGIT.sub('', whole)}.{fraction}")
    return found


def currency_before(text: str, start: int) -> str:
    """The currency that stands before the numeral at `start`, or an empty string."""
    match = _MONEY_BEFORE.match(text, start)
    return match["sign"] if match else ""


def currency_after(text: str, end: int) -> str:
    """The currency, or the dash for no cents, that follows the numeral ending at `end`, or an empty string."""
    match = _MONEY_AFTER.match(text, end)
    return match[0].strip() if match else ""
