"""Patterns that are compiled when first used. A process needs few of them, and compiling all would slow its start."""

import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    import regex


class _Lazy:
    def __init__(self, method_named: Callable[[str], object]) -> None:
        self._method_named = method_named

    def __getattr__(self, name: str) -> Any:
        method = self._method_named(name)
        setattr(self, name, method)
        return method


def lazy_re(source: str, flags: int = 0) -> re.Pattern[str]:
    """The methods of `re.compile(source, flags)`. It is not the object that a match has as its `re`."""
    return cast(re.Pattern[str], _Lazy(lambda name: getattr(re.compile(source, flags), name)))


def lazy_regex(source: str) -> "regex.Pattern[str]":
    """The methods of `regex.compile(source)`, except that they keep the interpreter lock.

    By default `regex` lets go of it, and winning it back takes longer than a match.
    """

    def method_named(name: str) -> object:
        import regex

        return partial(getattr(regex.compile(source), name), concurrent=False)

    return cast("regex.Pattern[str]", _Lazy(method_named))
