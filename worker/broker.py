"""The Celery application, on Redis or in memory."""

import os
from collections.abc import Sequence

import structlog
from celery import Celery
from kombu.exceptions import OperationalError

import celeryconfig
from tasks import celery_tasks
from worker.settings import Settings

log = structlog.get_logger()


def create_app(settings: Settings) -> Celery:
    # Celery lets these outrank any configuration, and a user may have them set for another application.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    app = Celery("traverse", fixups=[])
    # The module itself, because by name Celery would load a user's own celeryconfig.py from the current folder.
    app.config_from_object(celeryconfig)
    if settings.redis_url:
        app.conf.update(broker_url=settings.redis_url.get_secret_value())
    else:
        app.conf.update(broker_url="memory://")
        app.conf.broker_transport_options = {"polling_interval": 0.005}
        # On this transport Celery acknowledges only between messages, so a prefetch limit would stall it.
        app.conf.worker_prefetch_multiplier = 0
    app.set_default()
    assert celery_tasks.coordinate_task.name in app.tasks
    return app


def send(app: Celery, name: str, run_id: str, unit_ids: Sequence[str]) -> None:
    try:
        app.tasks[f"traverse.{name}"].apply_async((run_id, list(unit_ids)))
    except OperationalError:
        # The ledger still has the unit, and its message is sent again when it falls due.
        log.warning("message.lost", run=run_id, task=name)
