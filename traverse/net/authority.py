"""The parts of a URL that say where a request goes, and what it asks for."""

import re
from functools import lru_cache
from typing import NamedTuple

from ada_url import HostType, parse_url

# Nothing after this can change how it is parsed.
_START = re.compile(r"https?://[\w.:\[\]-]{1,300}/", re.ASCII)
# A path and query that the parser would leave as they are: nothing to escape, no dot segment and no empty query.
_PLAIN_TARGET = re.compile(r"(?:/(?!\.|%2[eE])[\w!$%&()*+,.:;=@~-]*+)++(?:\?[\w!$%&()*+,./:;=?@~-]++)?", re.ASCII)


class Authority(NamedTuple):
    protocol: str
    # With the port, unless it is the scheme's default.
    host: str
    hostname: str
    port: str
    origin: str
    host_type: HostType


def authority(url: str) -> Authority:
    """The URL's scheme, host and port. Raises `ValueError` for an invalid URL.

    Results are cached, because the parser releases the interpreter lock for every part, which slows busy threads.
    """
    start = _START.match(url)
    return _parse_cached(start[0]) if start else _parse(url)


def request_target(url: str) -> str:
    """The path and query of a URL whose `authority` is valid."""
    start = _START.match(url)
    if start and (plain := _PLAIN_TARGET.fullmatch(url, start.end() - 1)):
        return plain[0]
    parts = parse_url(url, ("pathname", "search"))
    return parts["pathname"] + parts["search"]


def _parse(url: str) -> Authority:
    return Authority(**parse_url(url, Authority._fields))  # type: ignore[misc]


_parse_cached = lru_cache(4096)(_parse)
