"""Data goes to standard output, always as UTF-8; everything for people goes to standard error."""

import sys
from collections.abc import Iterable

import click


def emit(pieces: Iterable[str]) -> None:
    """Writes bytes, so that neither the locale nor newline translation can change stored text."""
    for piece in pieces:
        sys.stdout.buffer.write(piece.encode(errors="backslashreplace"))
    sys.stdout.buffer.flush()


def tell(message: str) -> None:
    click.echo(message, err=True)


def printable(text: str) -> str:
    """One line, in which no page or server can move the cursor or recolour the terminal."""
    return "".join(char if char.isprintable() else " " if char.isspace() else "\ufffd" for char in text)
