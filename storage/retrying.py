"""Stores that wait out an outage instead of raising, so that claimed work is not lost to one."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeVar

from storage.blobs import Blobs, Listed
from storage.errors import StoreFull, StoreUnavailable
from storage.ledger import FOREVER, Change, Ledger

T = TypeVar("T")

# How long a worker that is stopping still tries to store a blob, which may be an answer that was paid for.
_GRACE_S = 20


class GaveUp(StoreUnavailable):
    """An operation is not worth repeating here, and its work should be handed back."""


class Retry(Protocol):
    def __call__(self, operation: Callable[[], T], grace_s: float = 0) -> T:
        """Repeats an operation through an outage, and for `grace_s` more once the worker is stopping."""
        ...


class OutageRetry:
    """Repeats an operation until it works or raises `GaveUp`, or until `give_up` is set."""

    def __init__(self, give_up: threading.Event, on_outage: Callable[[StoreUnavailable], None]) -> None:
        self._give_up = give_up
        self._on_outage = on_outage
        self._waiting: dict[int, str] = {}

    @property
    def trouble(self) -> str | None:
        """What an operation is waiting out now."""
        return next(iter(self._waiting.copy().values()), None)

    def __call__(self, operation: Callable[[], T], grace_s: float = 0) -> T:
        pause = 0.05
        ends_at = math.inf
        try:
            while True:
                try:
                    return operation()
                except GaveUp:
                    raise
                except StoreUnavailable as error:
                    self._waiting[threading.get_ident()] = str(error)
                    self._on_outage(error)
                    if self._give_up.wait(pause):
                        ends_at = min(ends_at, time.monotonic() + grace_s)
                        if time.monotonic() >= ends_at or isinstance(error, StoreFull):
                            raise
                        time.sleep(pause)
                    pause = min(pause * 2, 1)
        finally:
            if self._waiting:
                self._waiting.pop(threading.get_ident(), None)


class RetryingLedger:
    """A commit whose reply was lost is repeated and may then fail on its own effect: after False, read again."""

    def __init__(self, ledger: Ledger, retry: OutageRetry) -> None:
        self._ledger = ledger
        self._retry = retry

    def now(self) -> int:
        return self._retry(self._ledger.now)

    def read(self, table: str, keys: Sequence[str]) -> list[str | None]:
        return self._retry(lambda: self._ledger.read(table, keys))

    def scan(self, index: str, limit: int, up_to: int = FOREVER) -> list[tuple[str, int]]:
        return self._retry(lambda: self._ledger.scan(index, limit, up_to))

    def commit(self, changes: Sequence[Change]) -> bool:
        return self._retry(lambda: self._ledger.commit(changes))


class RetryingBlobs:
    def __init__(self, blobs: Blobs, retry: Retry) -> None:
        self._blobs = blobs
        self._retry = retry

    def get(self, key: str) -> bytes | None:
        return self._retry(lambda: self._blobs.get(key))

    def put(self, key: str, data: bytes) -> None:
        self._retry(lambda: self._blobs.put(key, data), _GRACE_S)

    def list(self, folder: str) -> Iterator[Listed]:
        return iter(self._retry(lambda: [*self._blobs.list(folder)]))

    def delete(self, keys: Sequence[str]) -> None:
        self._retry(lambda: self._blobs.delete(keys))
