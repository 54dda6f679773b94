"""Cutting prepared text into chunks."""

from traverse.prepare.prepared import Span


def windows(length: int, size: int, overlap: int) -> list[Span]:
    step = size - overlap
    return (
        [Span(start, min(start + size, length)) for start in range(0, max(length - overlap, 1), step)] if length else []
    )
