"""Writing a request's head, and reading a response's, whose lines are taken as leniently as browsers take them."""

import re
from collections.abc import Mapping
from contextlib import suppress

from traverse.net.errors import HttpError

# No error quotes a line, which may hold a secret.
MALFORMED = "the server closed the connection early or sent malformed HTTP"
INVALID = "the request is not valid HTTP: check its URL and headers"

_NAME = r"[0-9A-Za-z!#$%&'*+.^_`|~-]++"
_TEXT = r"[^\0\n\r\f\v]*+"
_REQUEST_LINE = re.compile(rf"{_NAME} [!-~]++ HTTP/1\.1")
_REQUEST_NAME = re.compile(_NAME)
_REQUEST_VALUE = re.compile(rf"(?![ \t]){_TEXT}(?<![ \t])")
_STATUS_LINE = re.compile(rf"HTTP/([0-9]\.[0-9]) ([1-9][0-9][0-9])(?: {_TEXT})?\r?$", re.MULTILINE)
_FIELD = re.compile(rf"\n({_NAME})[ \t]*+:[ \t]*+({_TEXT})\r?$", re.MULTILINE)
_NOT_A_FIELD = re.compile(rf"\n(?!{_NAME}[ \t]*+:|[ \t])[^\n]*+")
_FOLD = re.compile(r"(?<=.)\r?\n[ \t]++")
_LENGTH = re.compile(r"([0-9]{1,20})(?:[ \t]*+,[ \t]*+\1)*+")


class Headers(dict[str, str]):
    """A response's headers, by their names in lower case. The values of a repeated one are joined with commas."""

    def __init__(self, fields: list[tuple[str, str]], encoding: str) -> None:
        self._fields = fields
        self._encoding = encoding
        for name, value in fields:
            name = name.lower()
            value = value.rstrip(" \t")
            self[name] = f"{self[name]}, {value}" if name in self else value

    def __repr__(self) -> str:
        """Without the values, which may be secret."""
        return f"Headers({list(self)})"

    def get_list(self, name: str) -> list[str]:
        """Each value of a header."""
        if name not in self:
            return []
        return [value.rstrip(" \t") for each, value in self._fields if each.lower() == name]

    @property
    def raw(self) -> list[tuple[bytes, bytes]]:
        """The names and values as they were sent."""
        return [(name.encode(), value.rstrip(" \t").encode(self._encoding)) for name, value in self._fields]


def write_head(method: str, target: str, fields: Mapping[str, str]) -> bytes:
    """Raises `HttpError` if any part could be read as more than it is."""
    lines = [f"{method} {target} HTTP/1.1"]
    if not _REQUEST_LINE.fullmatch(lines[0]):
        raise HttpError(INVALID)
    for name, value in fields.items():
        if not (_REQUEST_NAME.fullmatch(name) and _REQUEST_VALUE.fullmatch(value)):
            raise HttpError(INVALID)
        lines.append(f"{name}: {value}")
    try:
        return "\r\n".join(lines).encode() + b"\r\n\r\n"
    except UnicodeError:
        raise HttpError(INVALID) from None


def set_length(fields: dict[str, str], body: bytes | None) -> None:
    """Announce the body. Raises `HttpError` if the fields announce another, since the rest would be a new request."""
    length = str(len(body or b""))
    if fields.get("content-length", length) != length or "transfer-encoding" in fields:
        raise HttpError(INVALID)
    if body is not None:
        fields["content-length"] = length


def read_head(head: str) -> tuple[str, int, Headers]:
    """The version, status and headers in a head that was decoded as Latin-1. Raises `HttpError`."""
    start = _STATUS_LINE.match(head)
    if not start:
        raise HttpError(MALFORMED)
    headers = read_fields(head[start.end() :])
    if "content-length" in headers:
        length = _LENGTH.fullmatch(headers["content-length"])
        if not length:
            raise HttpError(MALFORMED)
        headers["content-length"] = length[1]
    if headers.get("transfer-encoding", "chunked").lower() != "chunked":
        raise HttpError(MALFORMED)
    return start[1], int(start[2]), headers


def read_fields(lines: str) -> Headers:
    """Each line starts with a line feed. Spaces may stand before a colon, and a line that is no header is left out."""
    fields = _FIELD.findall(lines)
    if len(fields) != lines.count("\n"):
        lines = _FOLD.sub(" ", _NOT_A_FIELD.sub("", lines))
        fields = _FIELD.findall(lines)
        if len(fields) != lines.count("\n"):
            raise HttpError(MALFORMED)
    if not lines.isascii():
        with suppress(UnicodeError):
            return Headers([(name, value.encode("latin-1").decode()) for name, value in fields], "utf-8")
    return Headers(fields, "latin-1")


def says_close(fields: Mapping[str, str]) -> bool:
    """Whether a request or a response is the last on its connection."""
    options = fields.get("connection", "").lower()
    return "close" in options and "close" in map(str.strip, options.split(","))
