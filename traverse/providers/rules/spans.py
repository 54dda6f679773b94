"""Where a rule matched, and the plain text of what it found."""

from typing import NamedTuple

from traverse.base.json_values import SPACES
from traverse.base.patterns import lazy_re

# A window's edge can leave half of a surrogate pair at either end of a chunk.
_EDGE = SPACES + "".join(map(chr, range(0xD800, 0xE000)))
_WRAPPER = lazy_re(r"\*\*([^*]+)\*\*|\*([^*]+)\*|`([^`]+)`|\[([^\[\]]+)\]\((?:[^()]|\([^()]*\))*\)")


class Span(NamedTuple):
    """The excerpt is `text[start:end]`, and the value begins at `position`."""

    position: int
    start: int
    end: int
    value: str


def span(text: str, start: int, end: int, position: int, value: str) -> Span | None:
    """Trimmed as grounding trims an excerpt; None if no value is left."""
    value = value.strip(_EDGE)
    if not value:
        return None
    excerpt = text[start:end]
    lead = len(excerpt) - len(excerpt.lstrip(_EDGE))
    return Span(position, start + lead, start + len(excerpt.rstrip(_EDGE)), value)


def lead_in(context: str) -> str:
    """A context as it stands before its chunk. Rows follow their header directly, and other text stands apart."""
    return context + ("\n" if context.endswith("|") else "\n\n")


def within(text: str, shift: int, found: Span | None) -> Span | None:
    """A match in a lead-in of `shift` characters and a text, as one in the text. None if its value is not there."""
    if not found or found.position < shift:
        return None
    start = found.start if found.start >= shift else found.position
    return span(text, start - shift, found.end - shift, found.position - shift, found.value)


def unmarked(value: str) -> str:
    """A value without the emphasis, code marks or link that wrap the whole of it."""
    value = value.strip(SPACES)
    while wrapped := _WRAPPER.fullmatch(value):
        value = wrapped[wrapped.lastindex or 0].strip(SPACES)
        if wrapped[3]:
            break
    return value
