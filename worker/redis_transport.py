"""Kombu's Redis transport, on the same connections as the ledger, for messages that only announce work.

traverse:queue:<stage>    a list of messages
"""

import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import quote

import msgspec
import redis
import structlog
from celery.worker import state
from kombu.transport import redis as kombu_redis

from storage.redis_server import QUEUE_PREFIX, RedisServer
from worker.broker_watch import WATCH

log = structlog.get_logger()

# How long a connection may be silent before it is replaced. At worst that sends a message twice, which is harmless.
_SILENCE_S = 5
# How long a consumer waits before it looks whether it should stop.
_WAIT_S = 1
# A full Redis refuses a plain LPUSH, but not one in a script that has first deleted something, as the ledger's does.
_PUSH = "redis.call('UNLINK', KEYS[1] .. '-nothing') return redis.call('LPUSH', KEYS[1], ARGV[1])"


class Channel(kombu_redis.Channel):
    # Leases bring back unfinished work. Kombu would too, and with Redis down it would dump messages into files.
    do_restore = False
    _queue_cycle: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._freed = threading.Event()
        super().__init__(*args, **kwargs)

    def push(self, messages: Iterable[tuple[str, Any]]) -> None:
        """Puts each message in the queue that it comes with, in one round trip."""
        commands = [("EVAL", _PUSH, 1, QUEUE_PREFIX + queue, msgspec.json.encode(each)) for queue, each in messages]
        self._ask(commands)

    def pop(self) -> tuple[Any, str] | None:
        """Waits a moment for a free thread and then for a message. Returns it with its queue, or None."""
        # A worker that is stopping asks for messages once more, and would not work on them.
        if not self._await_room() or state.should_stop is not None:
            return None
        queues = self._queue_cycle.consume(len(self.active_queues))
        WATCH.awaiting(queues)
        try:
            (reply,) = self._ask([("BRPOP", *(QUEUE_PREFIX + queue for queue in queues), _WAIT_S)])
        except redis.TimeoutError as error:
            log.warning("broker.silent", queues=queues, cause=str(error))
            return None
        WATCH.answered(queues)
        if reply is None:
            WATCH.awaiting(queues)
            return None
        queue = reply[0].decode().removeprefix(QUEUE_PREFIX)
        self._queue_cycle.rotate(queue)
        try:
            return msgspec.json.decode(reply[1]), queue
        except msgspec.DecodeError:
            log.warning("message.unreadable", queue=queue)
            return None

    def basic_ack(self, delivery_tag: Any, multiple: bool = False) -> None:
        super().basic_ack(delivery_tag, multiple)
        if not self._freed.is_set():
            self._freed.set()

    def _await_room(self) -> bool:
        while not self.qos.can_consume():
            if self._freed.is_set():
                # It may have been set since we looked, so we look again.
                self._freed.clear()
            elif not self._freed.wait(_WAIT_S):
                return False
        return True

    def _ask(self, commands: list[tuple[Any, ...]]) -> list[Any]:
        link = self._link
        try:
            link.send_packed_command([b"".join(link.pack_commands(commands))])
            return [link.read_response() for _ in commands]
        except BaseException:
            # Replies may be left unread. And after a failover the connection still works, but leads to a replica.
            link.disconnect()
            raise

    @cached_property
    def _link(self) -> Any:
        """It opens at its first command, and again after a failure. Kombu closes it with the rest of the pool."""
        return self.pool.get_connection()

    def _connparams(self, asynchronous: bool = False) -> dict[str, Any]:
        """Kombu reads fewer forms of URL than redis-py, and turns TLS on only for a transport that is named rediss."""
        server: RedisServer = self.connection.client.transport_options["server"]  # type: ignore[union-attr, index]
        return {"db": 0} | server.options | {"socket_timeout": _SILENCE_S}

    def _size(self, queue: str) -> int:
        # Kombu asks in a transaction whenever a consumer starts, and a full Redis refuses those.
        with self.conn_or_acquire() as client:
            return int(client.llen(queue))

    def _queue_bind(self, *binding: Any) -> None:
        # Our messages go straight to their queues, so a consumer can do without a binding.
        with suppress(redis.OutOfMemoryError):
            super()._queue_bind(*binding)  # type: ignore[misc]

    def basic_cancel(self, consumer_tag: str) -> Any:
        # The queues are unserved until a new consumer is answered.
        WATCH.awaiting(self.active_queues)
        return super().basic_cancel(consumer_tag)


class Transport(kombu_redis.Transport):
    Channel = Channel
    channels: list[Any]
    # A consumer blocks on its own socket. In Celery's event loop, each message and each acknowledgement would cost
    # several system calls, and after each the consumer waits behind the pool's threads for the interpreter lock.
    implements = kombu_redis.Transport.implements.extend(asynchronous=False)

    def drain_events(self, connection: Any, timeout: float | None = None, **_: Any) -> None:
        """Delivers one message, or raises `TimeoutError` after about a second."""
        consuming = [channel for channel in self.channels if channel.active_queues]
        popped = consuming[0].pop() if consuming else None
        if popped is None:
            raise TimeoutError
        self._deliver(*popped)


def celery_settings(server: RedisServer) -> dict[str, Any]:
    """What makes a Celery application use this server."""
    return {
        # Only a name for Celery's logs, so it has no password.
        "broker_url": f"redis://{quote(server.place, safe=':[]')}/{server.options.get('db', 0)}",
        "broker_transport": "worker.redis_transport:Transport",
        "broker_transport_options": {
            "server": server,
            "global_keyprefix": QUEUE_PREFIX,
            "priority_steps": [0],
            # Leases decide when work has been lost, so Redis need not keep a message until it is acknowledged.
            "ack_emulation": False,
            # A producer does not wait for Redis to come back: the ledger has its units.
            "max_retries": 0,
        },
    }
