"""Data goes to standard output, always as UTF-8; everything for people goes to standard error."""

import os
import sys
from collections.abc import Callable, Iterable

import click

from traverse.errors import TraverseError


def emit(pieces: Iterable[str]) -> None:
    """Writes bytes, so that neither the locale nor newline translation can change stored text."""
    for piece in pieces:
        _output(sys.stdout.buffer.write, piece.encode(errors="backslashreplace"))
    _output(sys.stdout.buffer.flush)


def _output(operation: Callable[..., object], *data: bytes) -> None:
    try:
        operation(*data)
    except BrokenPipeError:
        # A reader such as `head` has had enough, and click leaves quietly.
        raise
    except OSError as error:
        # Python would try the rest of the buffer again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise TraverseError(f"cannot write the output ({error.strerror}), so it is incomplete") from None


def tell(message: str) -> None:
    click.echo(message, err=True)


def printable(text: str) -> str:
    """One line, in which no page or server can move the cursor or recolour the terminal."""
    return "".join(char if char.isprintable() else " " if char.isspace() else "\ufffd" for char in text)
