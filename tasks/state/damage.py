"""Noticing that a blob is not what was written."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from typing import TypeVar

import msgspec

from storage.blobs import Blobs
from storage.errors import BlobArchived
from traverse.errors import TraverseError

T = TypeVar("T")

# Enough to notice an accident. A running run's state holds one for every part, so they are kept short.
_CHECKSUM_DIGITS = 10
_SEALED = re.compile(rb'(.*),"checksum":"([^"]*)"\}', re.DOTALL)


class Damaged(TraverseError):
    """A blob that should be there is missing, or is not what was written."""


class Missing(Damaged):
    """The blob is not there at all."""


class Archived(Damaged, BlobArchived):
    """A blob in cold storage. Code that can recover from `Damaged` does so, and other code sees a refusal."""


def damaged(key: str, fault: str, deletable: str | None = None) -> Damaged:
    """The error for a blob. `deletable` is what `traverse delete` takes to be rid of it."""
    otherwise = f", or remove it with `traverse delete {deletable}`" if deletable else ""
    return Damaged(f"{key} in the store is damaged ({fault}): restore it from a backup{otherwise}")


@contextmanager
def decoding(key: str, deletable: str | None = None) -> Iterator[None]:
    """Turns a failure to decode the blob into `Damaged`."""
    try:
        yield
    except (msgspec.DecodeError, ValueError) as error:
        raise damaged(key, "it is empty, cut short or changed", deletable) from error


def get(blobs: Blobs, key: str) -> bytes | None:
    """A blob's bytes, or None. Raises `Archived` if it is in cold storage."""
    try:
        return blobs.get(key)
    except BlobArchived as error:
        raise Archived(str(error)) from error


def checksum(data: bytes) -> str:
    """A short hash, which the record that names a blob keeps of it."""
    return sha256(data).hexdigest()[:_CHECKSUM_DIGITS]


def seal(record: msgspec.Struct) -> bytes:
    """A record as JSON that ends in its own checksum."""
    data = msgspec.json.encode(record)
    return data[:-1] + f',"checksum":"{checksum(data)}"}}'.encode()


def unseal(data: bytes, kind: type[T]) -> T:
    """The record that `seal` wrote, or an older one that has no checksum. Call it inside `decoding`."""
    sealed = _SEALED.fullmatch(data)
    if sealed and checksum(sealed[1] + b"}").encode() != sealed[2]:
        raise ValueError("the checksum differs")
    return msgspec.json.decode(data, type=kind)
