"""The Celery application, on Redis or in memory."""

import os
from collections.abc import Sequence
from itertools import count
from typing import Any

import msgspec
import structlog
from celery import Celery
from kombu.exceptions import OperationalError

import celeryconfig
from tasks import celery_tasks
from tasks.runtime.context import Message
from worker.broker_watch import WATCH
from worker.settings import Settings

log = structlog.get_logger()

_SENDER = os.urandom(8).hex()
_sent = count()


def create_app(settings: Settings) -> Celery:
    """The Celery application for these settings, which also becomes the process's default one."""
    # Celery lets these outrank any configuration, and a user may have them set for another application.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    app = Celery("traverse", fixups=[])
    # The module itself, because by name Celery would load a user's own celeryconfig.py from the current folder.
    app.config_from_object(celeryconfig)
    if settings.redis_url:
        from storage.redis_server import RedisServer
        from worker.redis_transport import celery_settings

        app.conf.update(celery_settings(RedisServer(settings.redis_url.get_secret_value())))
    else:
        app.conf.update(broker_url="memory://localhost/", broker_transport="worker.memory_transport:Transport")
        # No other worker could take a message.
        app.conf.worker_prefetch_multiplier = 0
    app.set_default()
    assert celery_tasks.coordinate_task.name in app.tasks
    return app


def send(app: Celery, run_id: str, messages: Sequence[Message]) -> None:
    """Publishes the messages, or gives them up within seconds if the broker does not take them."""
    queued = [(name, _celery_message(name, run_id, unit_ids)) for name, unit_ids in messages]
    pool: Any = app.pool
    with pool.acquire(block=True) as connection:
        # The first attempt may only find that Redis has restarted, or that the connection has gone silent.
        for _ in range(2):
            try:
                connection.default_channel.push(queued)
            except (OperationalError, *connection.connection_errors, *connection.channel_errors) as error:
                cause = str(error.__cause__ or error)
            else:
                WATCH.sent()
                return
    # The ledger still has the units, and their messages are sent again when they fall due.
    WATCH.failed(cause)
    log.warning("message.lost", run=run_id, messages=len(messages), cause=cause)


def _celery_message(name: str, run_id: str, unit_ids: Sequence[str]) -> dict[str, Any]:
    """As Kombu keeps it in a queue. `apply_async` costs more than most of the units that it would announce."""
    message_id = f"{_SENDER}-{next(_sent)}"
    return {
        "body": msgspec.json.encode([[run_id, list(unit_ids)], {}, {}]).decode(),
        "content-type": "application/json",
        "content-encoding": "utf-8",
        "headers": {"lang": "py", "task": f"traverse.{name}", "id": message_id},
        "properties": {"delivery_tag": message_id, "delivery_info": {"exchange": "", "routing_key": name}},
    }
