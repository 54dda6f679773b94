"""One connection to Redis for all of a process's threads. Commands that wait at the same time share a round trip.

With a connection each, hundreds of threads would spend more on passing the interpreter lock around than on their work.
"""

import threading
import time
import weakref
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

import hiredis
import redis

_FRESH_SECONDS = 0.5

# A command as Redis reads it, and where its reply or error goes.
_Order = tuple[bytes, SimpleQueue[Any]]


class SharedConnection:
    def __init__(self, connection: Any) -> None:
        self._orders: SimpleQueue[_Order | None] = SimpleQueue()
        threading.Thread(target=_serve, args=(connection, self._orders), daemon=True).start()
        weakref.finalize(self, self._orders.put, None).atexit = False

    def run(self, *command: str | bytes | int) -> Any:
        replies: SimpleQueue[Any] = SimpleQueue()
        # hiredis declares a tuple of one part, and takes any number.
        self._orders.put((hiredis.pack_command(command), replies))  # type: ignore[arg-type]
        reply = replies.get()
        if isinstance(reply, Exception):
            raise reply
        return reply


def _serve(connection: Any, orders: SimpleQueue[_Order | None]) -> None:
    used_at = float("inf")
    while first := orders.get():
        batch = [first, *filter(None, (orders.get() for _ in range(orders.qsize())))]
        answered = 0
        try:
            if time.monotonic() - used_at > _FRESH_SECONDS and _has_hung_up(connection):
                connection.disconnect()
            connection.send_packed_command([b"".join(command for command, _ in batch)])
            for _, replies in batch:
                replies.put(_reply(connection))
                answered += 1
        except Exception as error:
            # Replies that are still to come would otherwise be taken for those of the next batch.
            with suppress(Exception):
                connection.disconnect()
            for _, replies in batch[answered:]:
                replies.put(error)
        used_at = time.monotonic()
    connection.disconnect()


def _reply(connection: Any) -> Any:
    try:
        return connection.read_response()
    except redis.ReadOnlyError:
        # After a failover, only a new connection leads to the new primary.
        raise
    except redis.ResponseError as error:
        return error


def _has_hung_up(connection: Any) -> bool:
    try:
        return bool(connection.can_read())
    except redis.ConnectionError:
        return True
