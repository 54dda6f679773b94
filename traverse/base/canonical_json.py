"""Canonical JSON: one spelling for each value. The strict form is RFC 8785 without negative zero."""

import json
import math
import sys
from collections.abc import Mapping
from decimal import Decimal
from json.encoder import encode_basestring
from typing import Any, NoReturn

import msgspec

from traverse.base import utf16
from traverse.base.hashing import sha256_hex
from traverse.base.json_values import MAX_UINT, survives_as_double, well_formed
from traverse.errors import TraverseError

MAX_DEPTH = 200
_PATH_SHOWN = 12
# Bounds the breadth-first look at a value, which a cycle would otherwise widen without end.
_QUICK = 2_000_000


class InvalidJson(TraverseError, ValueError):
    """A fault, and the keys and indexes that lead to it. Each container adds its own on the way out."""

    def __init__(self, fault: str, *steps: str | int) -> None:
        super().__init__(fault, *steps)
        self.fault = fault
        self.steps = list(steps)

    def under(self, *steps: str | int) -> None:
        self.steps[:0] = steps

    @property
    def path(self) -> str:
        """Such as `$.result.proposals[0].extractor`."""
        shown = "".join(map(_step, self.steps[:_PATH_SHOWN]))
        return f"${shown}..." if len(self.steps) > _PATH_SHOWN else f"${shown}"

    def __str__(self) -> str:
        return f"{self.path}: {self.fault}"


def _step(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    return f".{step[:60]}" if step.isascii() and step.isidentifier() else f"[{json.dumps(step[:60])}]"


def dumps(
    value: object,
    *,
    max_length: int = sys.maxsize,
    max_depth: int = MAX_DEPTH,
    unsign_zero: bool = False,
    keep_digits: bool = False,
) -> str:
    """The strict form. Negative zero (unless unsigned), NaN, infinities and unpaired surrogates are errors.

    With `keep_digits`, a whole number that a double would round is written as a string.
    """
    if type(value) is str and well_formed(value) and len(text := encode_basestring(value)) <= max_length:
        return text
    return _Writer(max_length, max_depth, unsign_zero, surrogates=False, keep_digits=keep_digits).document(value)


def digest(value: object) -> str:
    """The hash of the digest form, which writes negative zero as 0 and escapes unpaired surrogates."""
    data = _if_ordinary(value, _QUICK, MAX_DEPTH)
    if data is None:
        text = _Writer(sys.maxsize, MAX_DEPTH, unsign_zero=True, surrogates=True).write(value, 0, sys.maxsize)
        data = text.encode(errors="backslashreplace")
    return "sha256:" + sha256_hex(data)


def loads(text: str | bytes) -> Any:
    """Parse one document. A number becomes the nearest double, given as an `int` when that is exact and safe.

    A value that only `dumps` refuses is kept, since a later duplicate key may replace it.
    """
    try:
        return _DECODER.decode(decode(text))
    except RecursionError:
        raise InvalidJson(f"is nested more than {MAX_DEPTH} levels deep") from None
    except json.JSONDecodeError as error:
        cause = "it starts with a byte-order mark" if error.doc.startswith("\ufeff") else error
        raise InvalidJson(f"is not JSON: {cause}") from None


def decode(text: str | bytes) -> str:
    """Bytes as UTF-8 text. Raises `InvalidJson` if they are not that."""
    try:
        return text if isinstance(text, str) else text.decode()
    except UnicodeDecodeError as error:
        raise InvalidJson(f"is not UTF-8 at byte {error.start}") from None


def number(value: float) -> str:
    """A finite double as JavaScript prints it."""
    if value == 0:
        return "0"
    text = float.__repr__(value)
    if "e" not in text:
        return text.removesuffix(".0")
    digits, exponent = text.split("e")
    return f"{Decimal(text):f}" if -7 < int(exponent) < 21 else f"{digits}e{int(exponent):+d}"


def _is_negative_zero(value: float) -> bool:
    return value == 0 and math.copysign(1, value) < 0


def _read_number(literal: str) -> float:
    value = float(literal)
    return int(value) if value.is_integer() and abs(value) <= MAX_UINT and not _is_negative_zero(value) else value


def _refuse_constant(literal: str) -> NoReturn:
    raise InvalidJson(f"is not JSON: it holds {literal}")


_DECODER = json.JSONDecoder(parse_int=_read_number, parse_float=_read_number, parse_constant=_refuse_constant)


_ENCODER = msgspec.json.Encoder(order="sorted")


def _if_ordinary(value: object, room: int, max_depth: int) -> bytes | None:
    """The document in UTF-8, if msgspec can write it, which is many times faster than `_Writer`."""
    if type(value) not in (dict, list) or not _is_ordinary(value, room, max_depth):
        return None
    try:
        return _ENCODER.encode(value)
    except (UnicodeEncodeError, TypeError):
        # An unpaired surrogate, or a key of a subclass of `str`.
        return None


def _is_ordinary(value: Any, room: int, max_depth: int) -> bool:
    """Whether the value is within bounds and msgspec would spell it as we do."""
    level = [value]
    for _ in range(max_depth):
        below: list[Any] = []
        for member in level:
            kind = type(member)
            if kind is str:
                room -= len(member)
            elif kind is dict:
                try:
                    keys = "".join(member)
                except TypeError:
                    return False
                room -= len(keys) + len(member)
                if room < 0 or not keys.isascii():
                    return False
                below += member.values()
            elif kind is int:
                if abs(member) > MAX_UINT:
                    return False
            elif kind is list:
                room -= len(member)
                if room < 0:
                    return False
                below += member
            elif not (kind is bool or member is None or (kind is float and abs(member) >= 1e-4 and member % 1 > 0)):
                return False
        if not below:
            return room >= 0
        level = below
    return False


class _Writer:
    """Limits are checked on the way down, so a cycle or a heavily shared value is refused before it is expanded."""

    def __init__(
        self, max_length: int, max_depth: int, unsign_zero: bool, surrogates: bool, keep_digits: bool = False
    ) -> None:
        self.max_length = max_length
        self.max_depth = max_depth
        self.unsign_zero = unsign_zero
        self.surrogates = surrogates
        self.keep_digits = keep_digits

    def document(self, value: object) -> str:
        data = _if_ordinary(value, min(self.max_length, _QUICK), self.max_depth)
        text = self.write(value, 0, self.max_length) if data is None else data.decode()
        if len(text) > self.max_length:
            raise self.too_long()
        return text

    def too_long(self) -> InvalidJson:
        return InvalidJson(f"passes the limit of {self.max_length:,} characters")

    def write(self, value: object, depth: int, room: int) -> str:
        if isinstance(value, str):
            if not (value.isascii() or self.surrogates or well_formed(value)):
                raise InvalidJson("holds an unpaired surrogate")
            return encode_basestring(value)
        if isinstance(value, bool):
            return "true" if value else "false"
        if isinstance(value, int) and -MAX_UINT <= value <= MAX_UINT:
            return int.__repr__(value)
        if value is None:
            return "null"
        if isinstance(value, int) and self.keep_digits and abs(value) <= sys.float_info.max:
            digits = int.__repr__(value)
            return self.double(value) if survives_as_double(digits) else f'"{digits}"'
        if isinstance(value, (int, float)):
            return self.double(value)
        if depth >= self.max_depth:
            raise InvalidJson(f"is nested more than {self.max_depth} levels deep, or contains itself")
        if isinstance(value, (dict, Mapping)):
            return self.members(value, depth + 1, room)
        if isinstance(value, (list, tuple)):
            return self.items(value, depth + 1, room)
        raise InvalidJson(f"is a {type(value).__name__}, which JSON cannot hold")

    def double(self, value: float) -> str:
        try:
            value = float(value)
        except OverflowError:
            value = math.inf
        if not math.isfinite(value):
            raise InvalidJson("is not a finite number")
        if _is_negative_zero(value) and not self.unsign_zero:
            raise InvalidJson("is negative zero")
        return number(value)

    def items(self, values: list[Any] | tuple[Any, ...], depth: int, room: int) -> str:
        parts: list[str] = []
        try:
            for value in values:
                part = self.write(value, depth, room)
                room -= len(part) + 1
                if room < 0:
                    raise self.too_long()
                parts.append(part)
        except InvalidJson as error:
            error.under(len(parts))
            raise
        return f"[{','.join(parts)}]"

    def members(self, values: Mapping[Any, Any], depth: int, room: int) -> str:
        try:
            keys = "".join(values)
        except TypeError:
            raise InvalidJson("has a key that is not a string") from None
        if not (self.surrogates or well_formed(keys)):
            raise InvalidJson("has a key with an unpaired surrogate")
        parts = []
        for key in sorted(values) if keys.isascii() else sorted(values, key=utf16.encode):
            try:
                part = f"{encode_basestring(key)}:{self.write(values[key], depth, room)}"
            except InvalidJson as error:
                error.under(key)
                raise
            room -= len(part) + 1
            if room < 0:
                raise self.too_long()
            parts.append(part)
        return f"{{{','.join(parts)}}}"
