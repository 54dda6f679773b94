"""What a run need not look up while no other run writes to the store. Each lookup costs a request to a bucket.

A run that directly follows the previous one of its series finds URLs' records and answers as that one left them.

If the store holds few answers when a run starts, their keys go into the run's `sent` table, beside those of its own
calls. That table then names every answer there is.
"""

from collections.abc import Sequence
from itertools import islice

from storage import keys
from storage.blobs import Blobs
from storage.ledger import Change, Ledger, put
from tasks.model import tables
from tasks.model.live import Sent
from tasks.model.stored import Record
from tasks.model.stored_run import Run

_FLAG = "sole-run"
# Keys are hashes, so one of their 256 folders shows how many there are. This stands for about 2,000.
_SAMPLE = f"{keys.ANSWERS}00/"
_MOST_IN_SAMPLE = 8


class _Sole(Record):
    """The latest run to start, unless another has been at work since."""

    id: str
    knows_answers: bool = False


def is_latest(ledger: Ledger, run_id: str | None) -> bool:
    """Whether this run was alone from its start, and none is running now."""
    sole = _read(ledger)
    return sole is not None and sole.id == run_id and not ledger.scan(tables.WAKE, 1)


def on_start(ledger: Ledger, blobs: Blobs, run: Run) -> list[Change]:
    """The changes to commit with a run's start."""
    # After a `resume`, an answer from before it may still be on its way to the store.
    if run.resumes or run.restarted_at or ledger.scan(tables.WAKE, 1):
        return [disturb()]
    if next(islice(blobs.list(_SAMPLE), _MOST_IN_SAMPLE, None), None):
        return [put(tables.FLAGS, _FLAG, tables.encode(_Sole(run.id)))]
    answers = () if run.refresh else blobs.list(keys.ANSWERS)
    marks = [note_answer(run.id, item.key.rpartition("/")[2]) for item in answers]
    return [put(tables.FLAGS, _FLAG, tables.encode(_Sole(run.id, knows_answers=True))), *marks]


def on_end(ledger: Ledger, run_id: str) -> list[Change]:
    """The changes to commit with a run's end. Of two runs that start at the same moment, one seems alone."""
    sole = _read(ledger)
    return [disturb()] if sole and sole.id != run_id else []


def disturb() -> Change:
    """The change after which runs look everything up, for whoever alters the store behind their backs."""
    return put(tables.FLAGS, _FLAG, None)


def note_answer(run_id: str, answer_key: str) -> Change:
    """Tells a run of a stored answer that none of its own calls gave."""
    return put(tables.RunTables(run_id).sent, tables.sent_key(answer_key), tables.encode(Sent.ANSWERED))


def maybe_stored(ledger: Ledger, run_id: str, answer_keys: Sequence[str]) -> set[str]:
    """Those of the keys under which the store may have an answer."""
    if _read(ledger) != _Sole(run_id, knows_answers=True) or len(ledger.scan(tables.WAKE, 2)) > 1:
        return set(answer_keys)
    marks = ledger.read(tables.RunTables(run_id).sent, list(map(tables.sent_key, answer_keys)))
    return {key for key, mark in zip(answer_keys, marks, strict=True) if mark is not None}


def _read(ledger: Ledger) -> _Sole | None:
    return tables.read_one(ledger, tables.FLAGS, _FLAG, _Sole)
