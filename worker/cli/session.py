"""What the command line adds to the backend: following a run, printing it, and Ctrl-C."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from itertools import count
from typing import Any, NoReturn

from storage.errors import StoreUnavailable
from tasks.model import tables
from tasks.results.text import json_line
from worker import startup
from worker.backend import Backend
from worker.cli.describe import describe
from worker.cli.output import emit, printable, tell
from worker.cli.progress import Show, progress
from worker.logs import configure_logs
from worker.settings import installed_stages, load_settings

_POLL_S = 0.05
_SHOW_EVERY = 8
_WEBHOOK_ATTEMPTS = 4


class Session(Backend):
    """The backend that the environment's settings name. Raises Misconfigured if they are wrong."""

    def __init__(self) -> None:
        settings = load_settings()
        configure_logs(settings.log_level or "error")
        with startup.loading():
            stores = settings.open_stores()
        super().__init__(settings, stores)

    def show(self, summary: dict[str, Any], as_json: bool) -> None:
        """Prints a summary, for programs or for people."""
        emit([json_line(summary) if as_json else describe(summary, self.settings.embedded)])

    def follow(
        self,
        run_id: str,
        concurrency: int | None = None,
        display: Callable[[], AbstractContextManager[Show]] = progress,
    ) -> dict[str, Any]:
        """Waits until a run has finished or the user interrupts, and returns its summary.

        Embedded, this process does the work meanwhile, and raises any error that ends its worker.
        """
        summary = self.summary(run_id)
        if summary["state"] == "finished":
            return summary
        with ExitStack() as stack:
            service = None
            leaving = threading.Event()
            if self.settings.embedded:
                with startup.loading():
                    from worker.hosting import hosted_worker

                worker = hosted_worker(self.settings, installed_stages(), concurrency, only=run_id)
                stack.enter_context(interruptible(leaving, draining=True))
                service = stack.enter_context(worker)
                # The summary was read before this worker began, and says that there is none.
                summary |= {"waitingFor": []}
            else:
                stack.enter_context(interruptible(leaving, draining=False))
            show = stack.enter_context(display())
            for poll in count(1):
                if leaving.wait(_POLL_S) or (service and service.stopping.is_set()):
                    break
                summary = self._summary_or(summary, whole=poll % _SHOW_EVERY == 0)
                show(summary)
                if summary["state"] != "running":
                    break
            if service and not service.stopping.is_set():
                self._await_webhooks(leaving)
        if service and service.fatal:
            raise service.fatal
        return self._summary_or(summary, whole=True)

    def follow_and_exit(self, run_id: str, as_json: bool, concurrency: int | None = None) -> NoReturn:
        """Follows a run, prints its summary, and exits with 3 if work is left or no page was read, or else 0."""
        summary = self.follow(run_id, concurrency)
        self.show(summary, as_json)
        is_done = summary["state"] == "finished" and not summary["resumable"]
        sys.exit(0 if is_done and summary["pagesRead"] else 3)

    def _await_webhooks(self, leaving: threading.Event) -> None:
        """Embedded, nobody is left to deliver once this process has gone."""
        # Loads a worker's runtime, which a fleet's client does without.
        from tasks.runtime.webhook_outbox import OUTBOX

        while True:
            waiting = OUTBOX.all(self.stores.ledger)
            if not waiting or not self.settings.webhook_key():
                return
            if all(each.failures >= _WEBHOOK_ATTEMPTS for each in waiting) or leaving.wait(_POLL_S):
                cause = printable(waiting[-1].last_failure or "interrupted")
                tell(f"A webhook is not delivered yet ({cause}). The next `traverse run` or `worker` tries again.")
                return

    def _summary_or(self, last: dict[str, Any], *, whole: bool) -> dict[str, Any]:
        """The run outlives an outage of its stores, and so should the wait for it."""
        try:
            if not whole and self.stores.ledger.read(tables.RUNS, [last["id"]]) != [None]:
                return last
            return self.summary(last["id"])
        except StoreUnavailable as error:
            return last | {"waitingFor": [{"cause": "outage", "detail": str(error)}]}


@contextmanager
def interruptible(leaving: threading.Event, *, draining: bool) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM sets `leaving`; a second Ctrl-C ends the process at once."""

    def on_signal(number: int, frame: object) -> None:
        if leaving.is_set() and number == signal.SIGINT:
            os._exit(130)
        # Not set here: the handler may have interrupted this very thread inside the event's lock.
        threading.Thread(target=leave).start()

    def leave() -> None:
        if draining and sys.stderr.isatty():
            tell("Finishing the work under way. Press Ctrl-C again to stop at once.")
        leaving.set()

    before = {number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
