"""The application behind `traverse.celery_app`. `traverse worker` starts the same parts."""

import sys
from typing import Any

from celery import signals
from celery.concurrency import get_implementation

from tasks.runtime.context import COORDINATE
from traverse.errors import Misconfigured, TraverseError
from worker.broker import create_app
from worker.logs import configure_logs
from worker.service import Service
from worker.settings import installed_stages, load_settings

try:
    settings = load_settings()
except TraverseError as error:
    sys.exit(f"traverse: {error}")
app = create_app(settings)


@signals.setup_logging.connect
def _log_our_way(**_: Any) -> None:
    configure_logs(settings.log_level or "info")


@signals.worker_init.connect
def _start_service(sender: Any, **_: Any) -> None:
    # Celery sets up its logging only after this signal.
    _log_our_way()
    queues = app.amqp.queues
    stages = [stage for stage in installed_stages() if stage in queues.consume_from]
    try:
        if settings.embedded:
            raise Misconfigured("a Celery worker needs a broker: set TRAVERSE_REDIS_URL, or use `traverse worker`")
        pools = map(get_implementation, (app.conf.worker_pool, "threads", "solo"))
        if get_implementation(sender.pool_cls) not in pools:
            raise Misconfigured("the stages run in threads, and parse in child processes: leave out --pool")
        if sender.options.get("autoscale"):
            raise Misconfigured("a worker starts its threads as it needs them: leave out --autoscale")
        if not stages and COORDINATE not in queues.consume_from:
            raise Misconfigured("the render queue needs a browser: install the extra traverse-worker[render]")
        service = Service(settings, app, stages, sender.concurrency)
        service.start()
    except TraverseError as error:
        # Celery logs and ignores any other exception from here.
        sys.exit(f"traverse: {error}")
    # Workers hear of each other through the ledger. Celery's own ways need more of Redis than the minimal ACL allows.
    sender.options.update(without_mingle=True, without_gossip=True)
    if not sender.task_events:
        sender.options.update(without_heartbeat=True, task_events=False)
    if stages:
        # The service consumes the coordinator's queue itself.
        queues.select([stage.value for stage in stages])
    signals.worker_shutting_down.connect(lambda **_: service.stopping.set(), weak=False)
    signals.worker_shutdown.connect(lambda **_: service.stop(), weak=False)
