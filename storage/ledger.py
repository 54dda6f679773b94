"""The ledger: small records in named tables, and ordered indexes, changed together by compare-and-set.

All policy is written once, above these four methods.
"""

from collections.abc import Sequence
from typing import Literal, Protocol

import msgspec

from storage.errors import StoreFull

_CHECKS = {"expect", "expect-room"}


class Change(msgspec.Struct, array_like=True, frozen=True, gc=False):
    op: Literal["expect", "expect-room", "put", "rank", "drop"]
    name: str
    key: str = ""
    value: str | int | None = None


def expect(table: str, key: str, value: str | None) -> Change:
    """Commit only if the record held this value (None: was absent) before the commit."""
    return Change("expect", table, key, value)


def put(table: str, key: str, value: str | None) -> Change:
    """Write a record, or with None delete it."""
    return Change("put", table, key, value)


def rank(index: str, member: str, score: int | None) -> Change:
    """Place a member in an index, or with None take it out."""
    return Change("rank", index, member, score)


def drop(name: str) -> Change:
    """Delete a whole table or index."""
    return Change("drop", name)


def checks_first(changes: Sequence[Change]) -> list[Change]:
    """The changes with all expectations first, and otherwise in their order."""
    checks = [change for change in changes if change.op in _CHECKS]
    return checks + [change for change in changes if change.op not in _CHECKS]


FOREVER = 2**53 - 1


class Ledger(Protocol):
    def now(self) -> int:
        """The store's clock in milliseconds, so that workers whose own clocks differ still agree."""
        ...

    def read(self, table: str, keys: Sequence[str]) -> list[str | None]:
        """The value of each key, in order, with None for one that is absent."""
        ...

    def scan(self, index: str, limit: int, up_to: int = FOREVER) -> list[tuple[str, int]]:
        """The first members whose score is at most `up_to`, by score and then by name."""
        ...

    def commit(self, changes: Sequence[Change]) -> bool:
        """Apply all the changes in order, or none of them if an expectation fails.

        A limit on the store's memory does not stop a commit, or nothing could end a run and free any. Whoever adds
        work asks `is_full` first.
        """
        ...


FULL = "Redis is out of memory: cancel a run, or raise its maxmemory"


def is_full(ledger: Ledger) -> bool:
    """Whether the store has reached the limit on its memory. Only Redis has one."""
    return not ledger.commit([Change("expect-room", "")])


def check_room(ledger: Ledger) -> None:
    """Raises StoreFull if the store has reached the limit on its memory."""
    if is_full(ledger):
        raise StoreFull(FULL)
