"""Keeping `gc` from deleting what a run uses.

A worker *pins* a shared blob in the ledger before it reads or writes it. The pin lasts until a row of the run names the
blob. `gc` opens a *sweep*, and only then reads the pins and the rows. What is pinned later is also listed as *spared*.
`gc` *condemns* each batch in a commit that fails if any of it is spared, and a pin waits while its blob is condemned.

*Writers*, which start a run or add a schedule, take turns with those batches: each side announces itself and then looks
for the other, and `gc` gives way. A writer notes its record, which `gc` reads before the next batch.
"""

import copy
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from storage import keys
from storage.blobs import Blobs, Listed
from storage.errors import StoreUnavailable
from storage.ledger import Change, Ledger, drop, expect, put, rank
from tasks.model import tables
from tasks.model.stored import Record, Row

_SWEEP = "sweep"
_WRITER_MS = 30_000
_BATCH_MS = 60_000
# A delete cannot be called back, so one is sent only while its blob stays condemned for longer than a request can take.
_DELETE_MS = 40_000
_RENEW_MS = 5000
# Workers end the sweep of a `gc` that has been silent for this long, or its list of spared blobs would grow for ever.
_ABANDONED_MS = 600_000
_PATIENCE_MS = 600_000
_POLL_S = 0.1
_ALL = 100_000_000


class Interrupted(Exception):
    """The sweep cannot go on. The message says why."""


class _Sign(Record):
    """Says that a sweep is open."""

    id: str
    at: int


def needs(row: Row) -> Iterator[str]:
    """The keys of the shared blobs that a row rests on."""
    yield keys.latest_snapshot(row.url)
    yield from map(keys.body, row.body_hashes)
    if row.prepared:
        yield keys.text(row.prepared.text_digest)
        yield from map(keys.answer, row.prepared.answers)


def start_pinning(run_id: str) -> Change:
    """Lets workers pin blobs for a run, until its tables are dropped."""
    return put(tables.RunTables(run_id).pinning, "on", "1")


def pinned(ledger: Ledger, run_id: str) -> list[str] | None:
    """The keys that a run has pinned. None if it has ended, or was started by a release without pins."""
    names = tables.RunTables(run_id)
    if ledger.read(names.pinning, ["on"]) == [None]:
        return None
    return [key for key, _ in ledger.scan(names.pins, _ALL)]


def unpin(names: tables.RunTables, row: Row) -> list[Change]:
    """Commit these with a row, which keeps its blobs from then on. So pins grow with the window, not with the run."""
    return [rank(names.pins, key, None) for key in needs(row)]


class PinningBlobs:
    """The blob store for a run's stages. `wait` sleeps for some seconds, and returns whether the worker is stopping."""

    def __init__(self, blobs: Blobs, ledger: Ledger, run_id: str, wait: Callable[[float], bool]) -> None:
        self._blobs = blobs
        self._ledger = ledger
        self._names = tables.RunTables(run_id)
        self._wait = wait
        self._last_sign: str | None = None
        self._held: frozenset[str] = frozenset()

    def get(self, key: str) -> bytes | None:
        self.pin(key)
        return self._blobs.get(key)

    def put(self, key: str, data: bytes) -> None:
        self.pin(key)
        self._blobs.put(key, data)

    def list(self, folder: str) -> Iterator[Listed]:
        return self._blobs.list(folder)

    def delete(self, keys: Sequence[str]) -> None:
        self._blobs.delete(keys)

    def without_pinning(self, held: Iterable[str]) -> "PinningBlobs":
        """This store, for a stage that knows these keys to be pinned for the run already."""
        blobs = copy.copy(self)
        blobs._held = frozenset(held)
        return blobs

    def pin(self, *wanted: str) -> None:
        """Returns once no `gc` will delete these blobs. They may be gone already, so touch them only afterwards."""
        shared = [key for key in wanted if key.startswith(keys.SHARED) and key not in self._held]
        if not shared:
            return
        ledger = self._ledger
        lapsed: dict[str, str] = {}
        while not ledger.commit(self._changes(shared, self._last_sign, lapsed)):
            if ledger.read(self._names.pinning, ["on"]) == [None]:
                return
            self._last_sign = _open_sweep(ledger)
            condemned = dict(zip(shared, ledger.read(tables.CONDEMNED, shared), strict=True))
            now = ledger.now()
            lapsed = {key: until for key, until in condemned.items() if until and int(until) <= now}
            awaited = [key for key, until in condemned.items() if until and key not in lapsed]
            if awaited and self._wait(_POLL_S):
                raise StoreUnavailable(f"`traverse gc` is deleting {awaited[0]}")

    def _changes(self, shared: Sequence[str], sign: str | None, lapsed: dict[str, str]) -> Sequence[Change]:
        changes = [expect(self._names.pinning, "on", "1"), expect(tables.FLAGS, _SWEEP, sign)]
        for key in shared:
            changes += [expect(tables.CONDEMNED, key, lapsed.get(key)), rank(self._names.pins, key, 0)]
            if sign:
                changes.append(put(tables.SPARED, key, "1"))
        return changes


@contextmanager
def writing(ledger: Ledger) -> Iterator[None]:
    """Waits until `gc` is between two batches, and keeps it from deleting until the block ends. See also `note`."""
    with _announced(ledger):
        while _anyone(ledger, tables.SWEEPERS):
            time.sleep(_POLL_S)
        yield


def note(ledger: Ledger, key: str) -> None:
    """Tells an open sweep of the run's or schedule's record that is about to be written. Call it inside `writing`."""
    if _open_sweep(ledger):
        ledger.commit([rank(tables.NOTED, key, 0)])


class Sweep:
    """The side of `gc`. Any method raises `Interrupted` if the sweep has been ended, or writers never pause."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._id = os.urandom(8).hex()
        self._sign: str | None = None
        self._renewed_at = 0
        self._turn_ends_at = 0
        self._condemned: list[str] = []
        self._may_still_delete = False

    def __enter__(self) -> "Sweep":
        """Waits for any other `gc` to end, or to fall silent."""
        ledger = self._ledger
        while True:
            (other,) = ledger.read(tables.FLAGS, [_SWEEP])
            sign = tables.decode(other, _Sign)
            is_live = sign is not None and ledger.now() < sign.at + _BATCH_MS
            if is_live or _anyone(ledger, tables.SWEEPERS):
                time.sleep(_POLL_S)
            elif self._replace_sign(other, [*_ended(), drop(tables.CONDEMNED)]):
                break
        # A writer that began before the sweep has noted nothing.
        with self.turn():
            return self

    def __exit__(self, *_: object) -> None:
        with suppress(StoreUnavailable):
            self._ledger.commit([expect(tables.FLAGS, _SWEEP, self._sign), *_ended()])

    def renew(self) -> None:
        """Shows that this `gc` is alive. Call it often."""
        if self._ledger.now() > self._renewed_at + _RENEW_MS and not self._replace_sign(self._sign, []):
            self._check_open()

    @contextmanager
    def turn(self) -> Iterator[list[str]]:
        """Holds writers back, for one batch. Gives the records that they have noted since the last turn."""
        ledger = self._ledger
        gives_up_at = ledger.now() + _PATIENCE_MS
        while not self._take_turn():
            if ledger.now() > gives_up_at:
                raise Interrupted("runs were being started without a pause")
            time.sleep(_POLL_S)
        try:
            noted = [key for key, _ in ledger.scan(tables.NOTED, _ALL)]
            self._commit([rank(tables.NOTED, key, None) for key in noted])
            yield noted
        finally:
            # After a failure the batch stays condemned, and writers wait, for as long as a delete may yet arrive.
            if not self._may_still_delete:
                freed = [put(tables.CONDEMNED, key, None) for key in self._condemned]
                ledger.commit([expect(tables.FLAGS, _SWEEP, self._sign), *freed])
                ledger.commit([rank(tables.SWEEPERS, self._id, None)])
            self._condemned = []

    def condemn(self, wanted: Sequence[str]) -> list[str]:
        """Returns those of the keys that no run has pinned during the sweep. None can until the turn ends."""
        ledger = self._ledger
        while True:
            spared = ledger.read(tables.SPARED, wanted)
            free = [key for key, mark in zip(wanted, spared, strict=True) if mark is None]
            changes = [expect(tables.SPARED, key, None) for key in free]
            changes += [put(tables.CONDEMNED, key, str(self._turn_ends_at)) for key in free]
            if ledger.commit([expect(tables.FLAGS, _SWEEP, self._sign), *changes]):
                self._condemned = free
                return free
            self._check_open()

    def delete(self, key: str, delete: Callable[[Sequence[str]], None]) -> bool:
        """Deletes a blob, unless too little of the turn is left. Several threads may call it."""
        if self._ledger.now() + _DELETE_MS > self._turn_ends_at:
            return False
        try:
            delete([key])
        except StoreUnavailable:
            self._may_still_delete = True
            raise
        return True

    def _take_turn(self) -> bool:
        ledger = self._ledger
        self.renew()
        if _anyone(ledger, tables.WRITERS):
            return False
        self._turn_ends_at = ledger.now() + _BATCH_MS
        self._commit([rank(tables.SWEEPERS, self._id, self._turn_ends_at)])
        if not _anyone(ledger, tables.WRITERS):
            return True
        ledger.commit([rank(tables.SWEEPERS, self._id, None)])
        return False

    def _replace_sign(self, old: str | None, changes: Sequence[Change]) -> bool:
        now = self._ledger.now()
        sign = tables.encode(_Sign(self._id, now))
        self._ledger.commit([expect(tables.FLAGS, _SWEEP, old), *changes, put(tables.FLAGS, _SWEEP, sign)])
        # A commit that is repeated after a lost reply fails on its own effect.
        if self._ledger.read(tables.FLAGS, [_SWEEP]) != [sign]:
            return False
        self._sign = sign
        self._renewed_at = now
        return True

    def _commit(self, changes: Sequence[Change]) -> None:
        while not self._ledger.commit([expect(tables.FLAGS, _SWEEP, self._sign), *changes]):
            self._check_open()

    def _check_open(self) -> None:
        if self._ledger.read(tables.FLAGS, [_SWEEP]) != [self._sign]:
            raise Interrupted("this `gc` stalled and was given up on, or the ledger lost its data")


def _open_sweep(ledger: Ledger) -> str | None:
    (value,) = ledger.read(tables.FLAGS, [_SWEEP])
    sign = tables.decode(value, _Sign)
    is_abandoned = sign is not None and ledger.now() > sign.at + _ABANDONED_MS
    if is_abandoned and ledger.commit([expect(tables.FLAGS, _SWEEP, value), *_ended()]):
        return None
    return value


def _ended() -> list[Change]:
    return [put(tables.FLAGS, _SWEEP, None), drop(tables.SPARED), drop(tables.NOTED)]


def _anyone(ledger: Ledger, index: str) -> bool:
    members = ledger.scan(index, 100_000)
    now = ledger.now()
    ended = [rank(index, member, None) for member, until in members if until <= now]
    if ended:
        ledger.commit(ended)
    return len(members) > len(ended)


@contextmanager
def _announced(ledger: Ledger) -> Iterator[None]:
    member = os.urandom(8).hex()
    done = threading.Event()

    def extend_lease() -> None:
        ledger.commit([rank(tables.WRITERS, member, ledger.now() + _WRITER_MS)])

    def renew() -> None:
        while not done.wait(_WRITER_MS / 6000):
            with suppress(StoreUnavailable):
                extend_lease()

    extend_lease()
    thread = threading.Thread(target=renew, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        with suppress(StoreUnavailable):
            ledger.commit([rank(tables.WRITERS, member, None)])
