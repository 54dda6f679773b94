"""Kombu's in-memory transport, with a consumer that sleeps until it has a message instead of polling."""

import threading
from collections import defaultdict, deque
from collections.abc import Iterable
from typing import Any

from celery.worker import state
from kombu.transport import memory

_queues: defaultdict[str, deque[Any]] = defaultdict(deque)
# For each queue, the events of the transports that consume it.
_listeners: defaultdict[str, set[threading.Event]] = defaultdict(set)


class Channel(memory.Channel):
    def basic_consume(self, queue: str, *args: Any, **kwargs: Any) -> Any:
        assert isinstance(self.connection, Transport)
        _listeners[queue].add(self.connection.arrived)
        return super().basic_consume(queue, *args, **kwargs)

    def push(self, messages: Iterable[tuple[str, Any]]) -> None:
        """Puts each message in the queue that it comes with."""
        for queue, message in messages:
            self._put(queue, message)

    def _put(self, queue: str, message: Any, **kwargs: Any) -> None:
        _queues[queue].append(message)
        for arrived in tuple(_listeners[queue]):
            if not arrived.is_set():
                arrived.set()


class Transport(memory.Transport):
    Channel = Channel

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.arrived = threading.Event()

    def drain_events(self, connection: Any, timeout: float | None = None, **_: Any) -> None:
        """Delivers a message of each queue that has one, or raises `TimeoutError`."""
        while not self._deliver_ready():
            if self.arrived.is_set():
                # It may have been set since we looked, so we look again.
                self.arrived.clear()
            # A worker that is stopping waits for messages once more, which would hold up every exit.
            elif state.should_stop is not None or not self.arrived.wait(timeout):
                raise TimeoutError

    def _deliver_ready(self) -> bool:
        ready = [queue for queue in self._callbacks or () if _queues[queue]]
        for queue in ready:
            try:
                message = _queues[queue].popleft()
            except IndexError:
                continue  # The consumer of this process's previous worker has yet to end, and took it.
            self._deliver(message, queue)
        return bool(ready)
