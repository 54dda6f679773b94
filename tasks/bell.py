"""Calling a run's coordinator. However many reports come in, one message is under way at a time."""

from storage.ledger import expect, put
from tasks import tables
from tasks.runtime import COORDINATE, Runtime

# A second coordinator wastes work but does no harm, so a bell is given up on well before a lease would end.
_LOST_AFTER_MS = 3000


def ring(runtime: Runtime, run_id: str, replacing: str | None = None) -> None:
    lost_at = runtime.ledger.now() + min(_LOST_AFTER_MS, runtime.presence.lease_ms // 2)
    if runtime.ledger.commit([expect(tables.BELLS, run_id, replacing), put(tables.BELLS, run_id, str(lost_at))]):
        runtime.send(COORDINATE, run_id, ())


def silence(runtime: Runtime, run_id: str) -> None:
    runtime.ledger.commit([put(tables.BELLS, run_id, None)])


def ring_due(runtime: Runtime, only: str | None = None) -> None:
    """Every worker does this several times a second, so timers and lost messages need no process of their own."""
    now = runtime.ledger.now()
    due = [run_id for run_id, _ in runtime.ledger.scan(tables.WAKE, 1000, now) if only in (None, run_id)]
    for run_id, lost_at in zip(due, runtime.ledger.read(tables.BELLS, due), strict=True):
        if lost_at is None or int(lost_at) <= now:
            ring(runtime, run_id, lost_at)
