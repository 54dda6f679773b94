"""How a worker runs its tasks: Celery's pool of threads and its task strategy, without what no stage uses.

The ledger holds results, retries and timers, so a message needs no request object, tracer or future.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import msgspec
import structlog
from celery import Celery, Task, signals
from celery.concurrency.base import BasePool, apply_target
from celery.exceptions import InvalidTaskError
from celery.worker import strategy as celery_strategy

log = structlog.get_logger()

_BODY = msgspec.json.Decoder(tuple[list[Any], dict[str, Any], Any])
_TASK_SIGNALS = (
    signals.task_received,
    signals.task_prerun,
    signals.task_postrun,
    signals.task_success,
    signals.task_failure,
)


class ThreadPool(BasePool):
    """Up to `limit` threads, each started when it is first needed."""

    signal_safe = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._waiting: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        # An entry for each thread that has become free. A list counts across threads without a lock.
        self._free: list[None] = []

    def submit(self, work: Callable[[], object]) -> None:
        """Has a thread call `work`. Only the consumer's thread may submit."""
        self._waiting.put(work)
        if len(self._threads) == self.limit:
            return
        if self._free:
            self._free.pop()
        else:
            self._threads.append(threading.Thread(target=self._serve, daemon=True))
            self._threads[-1].start()

    def on_apply(self, target: Any, args: Any = (), kwargs: Any = None, **options: Any) -> None:
        """For tasks that come through Celery's own strategy."""
        self.submit(partial(apply_target, target, args, kwargs, options["callback"], options["accept_callback"]))

    def on_stop(self) -> None:
        """Waits for the tasks that have begun. The others' messages are sent again when their units fall due."""
        with suppress(Empty):
            while True:
                self._waiting.get_nowait()
        for _ in self._threads:
            self._waiting.put(None)
        for thread in self._threads:
            thread.join()

    def _serve(self) -> None:
        while work := self._waiting.get():
            try:
                work()
            except BaseException:
                log.exception("task.failed")
            if len(self._threads) != self.limit:
                self._free.append(None)


def strategy(task: "Task[Any, Any]", app: Celery, consumer: Any, **options: Any) -> Any:
    """Celery's `Task.Strategy`: gives the function that takes this task's messages.

    It is Celery's own on another pool, or if a monitoring tool wants to hear of each task.
    """
    pool = consumer.pool
    has_events = consumer.event_dispatcher and consumer.event_dispatcher.enabled
    if not isinstance(pool, ThreadPool) or has_events or any(signal.receivers for signal in _TASK_SIGNALS):
        return celery_strategy.default(task, app, consumer, **options)

    def run(message: Any, args: list[Any], kwargs: dict[str, Any]) -> None:
        try:
            task.run(*args, **kwargs)
        finally:
            # Our transports only count what a worker holds, so any thread may acknowledge.
            message.ack()

    def receive(message: Any, *_: object) -> None:
        try:
            args, kwargs, _embedded = _BODY.decode(message.body)
        except (msgspec.DecodeError, TypeError) as error:
            raise InvalidTaskError(str(error)) from None
        pool.submit(partial(run, message, args, kwargs))

    return receive
