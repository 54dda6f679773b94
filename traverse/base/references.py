"""Identities and references: the names that an envelope may carry, which must never hold a credential."""

import re
from functools import lru_cache
from typing import TypeGuard
from urllib.parse import parse_qsl

from ada_url import parse_url

from traverse.base.json_values import SPACE, is_text

_IDENTITY = re.compile(
    r"(?!gh[pousr]_|sk-[A-Za-z0-9]|A[KS]IA[A-Z0-9]|eyJ[A-Za-z0-9_-]+\.eyJ)[A-Za-z0-9][A-Za-z0-9._:@/+~-]*"
)
_LONGEST_IDENTITY = 256
_NAMES = "token|secret|password|passwd|api[-_]?key|authorization|signature|credential"
_SECRET_NAME = re.compile(rf"(?:\A|[-_])(?:{_NAMES})(?:[-_]|\Z)", re.ASCII | re.IGNORECASE)
_HEADER = re.compile(rf"authorization{SPACE}*[:=]|bearer{SPACE}+[a-z0-9._~-]", re.ASCII | re.IGNORECASE)
# A query without any of these is harmless however it is parsed. The URL parser removes tabs and line breaks.
# An escaped `/` or `:`, which every snapshot's reference has, spells no name and starts no query.
_WORTH_PARSING = re.compile(rf"%(?!2f|3a)|[?\t\n\r]|{_NAMES}|bearer")
_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_NESTING = 2


def is_identity(value: object) -> TypeGuard[str]:
    """A short, stable name of a provider, model, extractor or code."""
    return isinstance(value, str) and len(value) <= _LONGEST_IDENTITY and _is_identity(value)


@lru_cache(256)
def _is_identity(name: str) -> bool:
    return _IDENTITY.fullmatch(name) is not None and not _carries(name, 0)


def is_reference(value: object) -> TypeGuard[str]:
    """Whether this is text that holds no credential."""
    return is_text(value) and not carries_credential(value)


@lru_cache(256)
def carries_credential(ref: str) -> bool:
    """Whether this holds a header's secret, a URL's user or password, or a parameter named like a secret."""
    return _carries(ref, 0)


def _carries(ref: str, nesting: int) -> bool:
    if nesting > _MAX_NESTING:
        return True
    lowered = ref.lower()
    if ("authorization" in lowered or "bearer" in lowered) and _HEADER.search(ref):
        return True
    if "@" not in ref:
        query = lowered.partition("?")[2]
        if not query or (nesting < _MAX_NESTING and not _WORTH_PARSING.search(query)):
            return False
    try:
        url = parse_url(_SURROGATE.sub("\ufffd", ref), attributes=("username", "password", "search"))
    except ValueError:
        return False
    if url["username"] or url["password"]:
        return True
    parameters = parse_qsl(url["search"][1:], keep_blank_values=True)
    return any(_SECRET_NAME.search(name) or _carries(value, nesting + 1) for name, value in parameters)
