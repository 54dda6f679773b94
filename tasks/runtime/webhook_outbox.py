"""Finished runs whose webhook has yet to hear of them. The commit that finishes a run puts it here."""

from tasks.model import tables
from tasks.model.live import Claimable
from tasks.model.stored_run import Run
from tasks.runtime.due_work import DueTable


class Delivery(Claimable, kw_only=True):
    """A finished run's webhook, and how far sending it has come."""

    # As it was when it finished: it may be resumed before all is delivered.
    run: Run
    url: str
    sent: int = 0
    failures: int = 0
    last_failure: str = ""


OUTBOX = DueTable(tables.OUTBOX, Delivery)
