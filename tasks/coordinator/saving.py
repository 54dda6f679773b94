"""Moving a run from the ledger to the blob store: its manifest as it grows, and its record when it ends."""

from collections.abc import Sequence

import structlog

from storage.errors import StoreRefused
from storage.ledger import Change, Ledger, drop, expect, put, rank
from tasks.coordinator import budget
from tasks.coordinator.transaction import StaleStep, Transaction
from tasks.model import tables
from tasks.model.live import RunState
from tasks.model.stored import Spend
from tasks.runtime.context import Runtime
from tasks.runtime.webhook_outbox import OUTBOX, Delivery
from tasks.state import counters, damage, refusals, run_records, sole_run
from tasks.state.archive import Archive, Damaged
from tasks.state.manifest import PART_ROWS, is_behind, part_key, unflushed

log = structlog.get_logger()


def finish(runtime: Runtime, transaction: Transaction, fence: str) -> bool:
    """Moves the last of the run to the bucket. The ledger keeps nothing of it, unless it is unsaved."""
    run = transaction.run
    run.finished_at = transaction.now
    flush(transaction, runtime.archive, last=True)
    messages: list[Change] = []
    webhook = transaction.job.webhook
    if webhook:
        messages += OUTBOX.set(f"{run.id} {run.listing.id}", Delivery(run=run, url=webhook.url), transaction.now)
    if _close(transaction.ledger, transaction.state, fence, messages):
        return True
    if not run.unsaved:
        run_records.undo_late_write(runtime.archive.blobs, run.id)
    return False


def _close(ledger: Ledger, state: RunState, fence: str, also: Sequence[Change] = ()) -> bool:
    run = state.run
    names = tables.RunTables(state.run.id)
    gone = [put(tables.HALTS, run.id, None), rank(tables.WAKE, run.id, None), rank(tables.SMALL_RUNS, run.id, None)]
    gone += sole_run.on_end(ledger, run.id)
    gone.append(put(tables.RUNS, run.id, tables.encode(state) if run.unsaved else None))
    gone += [change for change in names.dropped() if not (run.unsaved and change == drop(names.rows))]
    finished = ledger.commit([expect(tables.RUNS, run.id, fence), *gone, *counters.add_in(ledger, state), *also])
    if finished:
        log.info("run.finished", run=run.id, stop=run.stop, pages=run.totals.pages, calls=run.spend.calls)
    return finished


def on_refused(ledger: Ledger, fence: str, error: StoreRefused | Damaged) -> None:
    """Stops the run, which then winds down without the bucket. See `tasks.state.refusals`."""
    state = tables.decode(fence, RunState)
    assert state
    run = state.run
    if run.unsaved:
        # Even its job cannot be read, so no report can be applied. The calls in flight count as lost.
        budget.settle(state, state.reserved, Spend(calls=state.reserved.calls), metered=False)
        run.finished_at = ledger.now()
        _close(ledger, state, fence)
        return
    log.warning("store.refused" if isinstance(error, StoreRefused) else "store.damaged", run=run.id, cause=str(error))
    run.unsaved = True
    run.stop = refusals.stop_for(error)
    run.stop_detail = str(error)
    stopped = put(tables.RUNS, run.id, tables.encode(state))
    ledger.commit([expect(tables.RUNS, run.id, fence), stopped, refusals.halt(run.id, error)])


def flush(transaction: Transaction, archive: Archive, *, last: bool = False) -> None:
    """Writes the parts that are complete, or with `last` the remainder, and then the run's record."""
    state = transaction.state
    run = transaction.run
    if run.unsaved or not (last or is_behind(state)):
        return
    while is_behind(state) or (last and unflushed(state)):
        places = unflushed(state)[:PART_ROWS]
        rows = transaction.ledger.read(transaction.names.rows, places)
        if None in rows:
            raise StaleStep("rows of the manifest have left the ledger")
        data = "".join(f"{row}\n" for row in rows).encode()
        archive.blobs.put(part_key(run, run.manifest_parts), data)
        run.manifest_checksums[run.manifest_parts] = damage.checksum(data)
        transaction.writes += [put(transaction.names.rows, place, None) for place in places]
        run.manifest_parts += 1
    if last:
        archive.put_run(run)
    else:
        archive.put_checkpoint(run)
