"""What counts as a space, a number or text. Python's own answers differ from those of an envelope's readers."""

import math
from decimal import Decimal, InvalidOperation
from typing import Any, TypeGuard

MAX_UINT = 2**53 - 1
_LONGEST_MESSAGE = 1_000

# Not `str.isspace`, which adds U+001C to U+001F and U+0085, and omits U+FEFF.
SPACES = "\t\n\v\f\r \xa0\u1680" + "".join(map(chr, range(0x2000, 0x200B))) + "\u2028\u2029\u202f\u205f\u3000\ufeff"
SPACE = f"[{SPACES}]"


def trim(text: str) -> str:
    """The text without `SPACES` at either end."""
    return text.strip(SPACES)


def well_formed(text: str) -> bool:
    """Free of surrogates."""
    if text.isascii():
        return True
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def is_text(value: object) -> TypeGuard[str]:
    """Whether this is a well-formed string that is not empty."""
    return isinstance(value, str) and value != "" and (value.isascii() or well_formed(value))


def is_number(value: object) -> TypeGuard[float]:
    """A finite double, and never a boolean."""
    if isinstance(value, bool) or not isinstance(value, (int, float)):
        return False
    try:
        return math.isfinite(value)
    except OverflowError:
        return False


def is_uint(value: Any) -> TypeGuard[int]:
    """A whole number that a double holds exactly. `3.0` qualifies and `-0.0` does not."""
    if type(value) is int:
        return 0 <= value <= MAX_UINT
    if value is None:
        return False
    return is_number(value) and value % 1 == 0 and math.copysign(1, value) > 0 and value <= MAX_UINT


def survives_as_double(literal: str) -> bool:
    """Whether the nearest double is written with the same digits, so that reading this number changes nothing."""
    try:
        return Decimal(repr(float(literal))) == Decimal(literal)
    except InvalidOperation:
        return False


def is_positive_whole(value: object) -> TypeGuard[int]:
    return is_number(value) and value >= 1 and value % 1 == 0


def one_line(message: str) -> str:
    """Someone else's text, made fit for a log line or a stored record."""
    return " ".join(message[:_LONGEST_MESSAGE].split()).encode(errors="backslashreplace").decode()
