"""Fields that every log line of a thread gets for a while. structlog's own way costs several times as much."""

from collections.abc import MutableMapping
from contextvars import ContextVar
from typing import Any

_current: ContextVar[dict[str, object] | None] = ContextVar("log_fields", default=None)


class Bound:
    """Within the block, log lines get these fields in place of any outer block's."""

    def __init__(self, **fields: object) -> None:
        self._fields = fields

    def __enter__(self) -> None:
        self._outer = _current.set(self._fields)

    def __exit__(self, *_: object) -> None:
        _current.reset(self._outer)


def add_to_line(logger: object, level: str, line: MutableMapping[str, Any]) -> MutableMapping[str, Any]:
    """A processor for structlog. A line's own fields outrank the block's."""
    for name, value in (_current.get() or {}).items():
        line.setdefault(name, value)
    return line
