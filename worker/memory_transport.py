"""Kombu's in-memory transport, with a consumer that sleeps until it has a message instead of polling."""

import threading
from queue import Empty
from typing import Any

from celery.worker import state
from kombu.transport import memory

# For each queue, the events of the transports that consume it.
_listeners: dict[str, set[threading.Event]] = {}


class Channel(memory.Channel):
    def basic_consume(self, queue: str, *args: Any, **kwargs: Any) -> Any:
        assert isinstance(self.connection, Transport)
        _listeners.setdefault(queue, set()).add(self.connection.arrived)
        return super().basic_consume(queue, *args, **kwargs)

    def _put(self, queue: str, message: Any, **kwargs: Any) -> None:
        super()._put(queue, message, **kwargs)
        for arrived in tuple(_listeners.get(queue, ())):
            arrived.set()


class Transport(memory.Transport):
    Channel = Channel

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.arrived = threading.Event()

    def drain_events(self, connection: Any, timeout: float | None = None, **_: Any) -> None:
        assert self.cycle
        while True:
            self.arrived.clear()
            try:
                self.cycle.get(self._deliver)
                return
            except Empty:
                # A worker that is stopping waits for messages once more, which would hold up every exit.
                if state.should_stop is not None or not self.arrived.wait(timeout):
                    raise TimeoutError from None
