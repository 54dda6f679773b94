"""Checking a file that holds one envelope, laid out in any way, or JSON Lines of them."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import TextIO

from traverse import envelope
from traverse.envelope.rules import MAX_LENGTH


def check_file(file: TextIO) -> Iterator[tuple[int, envelope.InvalidEnvelope | None]]:
    """For each envelope, the line that it begins on and its fault. One envelope is in memory at a time."""
    # A line past the limit is cut here, and the reader refuses what is left of it for its length.
    numbered = enumerate(iter(lambda: file.readline(MAX_LENGTH + 1), ""), 1)
    lines = ((number, line) for number, line in numbered if line.strip())
    opening = list(islice(lines, 2))
    # Looking at two lines lets JSON Lines whose first is broken still be checked line by line.
    if opening and not any(line.startswith("{") and line.rstrip().endswith("}") for _, line in opening):
        yield opening[0][0], envelope.check("".join(line for _, line in opening) + file.read(MAX_LENGTH))
        return
    for number, line in chain(opening, lines):
        yield number, envelope.check(line)
        if len(line) > MAX_LENGTH:
            return
