"""All that a worker process runs beside Celery's pool: its heartbeat, its timers, and the coordinator's consumer."""

import gc
import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import structlog
from celery import Celery
from kombu import Message
from kombu.exceptions import OperationalError

from storage import probe
from storage.errors import StoreFull, StoreUnavailable
from storage.retrying import OutageRetry, RetryingBlobs, RetryingLedger
from tasks import celery_tasks
from tasks.housekeeping import schedules, webhooks
from tasks.model.live import Stage
from tasks.runtime import wakeups
from tasks.runtime.body_memory import return_freed_bodies
from tasks.runtime.bucket_access import BucketAccess
from tasks.runtime.context import COORDINATE, Runtime
from tasks.runtime.process_pool import ProcessPool, cores
from tasks.runtime.webhook_outbox import OUTBOX
from tasks.state import rate_limits
from tasks.state.archive import Archive
from tasks.state.heartbeats import Worker
from traverse.fetch.browser import PlaywrightRenderer
from traverse.fetch.fetcher import Fetcher
from traverse.providers.registry import usable_endpoints
from worker import broker
from worker.broker_watch import WATCH
from worker.settings import Settings

log = structlog.get_logger()

_LINGER_S = 0.02
_TICK_S = 0.1
_DUE_WORK_S = 0.25
_CLEAN_UP_S = 5
_PARSE_DEADLINE_S = 300
_OUTAGE_LOG_S = 10
_RECONNECT_S = 1


class Service:
    """A worker's runtime and background threads. With `only`, it takes up that one run and no other."""

    def __init__(
        self, settings: Settings, app: Celery, stages: Sequence[Stage], concurrency: int, only: str | None = None
    ) -> None:
        self._app = app
        self._only = only
        self._queues = [COORDINATE, *(stage.value for stage in stages)]
        self._embedded = settings.embedded
        self._stopped = threading.Event()
        self._outage_logged_at = -float(_OUTAGE_LOG_S)
        # Set when the worker should finish what it holds and take no more.
        self.stopping = threading.Event()
        self.fatal: StoreFull | None = None

        if settings.redis_url:
            from storage import redis_probe

            redis_probe.check_access(settings.redis_url.get_secret_value())
        buckets = settings.buckets()
        ledger = settings.open_ledger()
        blobs = settings.open_blobs(concurrency + 8)
        probe.check_access(blobs)
        lease_ms = settings.lease_ms
        # The heartbeat must show an outage as a gap, so it does not retry.
        endpoints = usable_endpoints(os.environ)
        self._worker = Worker(ledger, lease_ms, stages, concurrency, endpoints, is_alone=settings.embedded)
        return_freed_bodies()
        self._processes = ProcessPool(min(concurrency, cores()), _PARSE_DEADLINE_S)
        if Stage.PREPARE in stages:
            # One child does not keep up with a worker's threads, but a single run may have only one page.
            self._processes.warm(1 if only else 2)
        self._retry = OutageRetry(self.stopping, self._on_outage)
        retrying = RetryingLedger(ledger, self._retry)
        self._network = settings.network()
        self._webhook_key = settings.webhook_key()
        self._browser = PlaywrightRenderer(self._network, browsers=cores()) if Stage.RENDER in stages else None
        fetcher = Fetcher(
            self._network, rate_limits.HostGates(retrying, lease_ms), rate_limits.RobotsFiles(retrying), self._browser
        )
        self._bucket = BucketAccess(self._worker, retrying, blobs, self._retry)
        archive = Archive(RetryingBlobs(blobs, self._bucket))
        send = partial(broker.send, app)
        self.runtime = Runtime(
            retrying, archive, self._worker, send, fetcher, self._processes, os.environ, self.stopping, buckets
        )

    def start(self) -> None:
        """Joins the fleet and starts the background threads. Raises `StoreUnavailable` if the ledger is down."""
        self._worker.beat()
        if self._embedded:
            _let_threads_finish()
        else:
            WATCH.awaiting(self._queues)
        celery_tasks.install(self.runtime)
        waker = wakeups.Waker(self.runtime)
        self.runtime.waker = waker.ask
        self._repeat(waker.wake_asked, _LINGER_S, self._stopped)
        self._repeat(self._beat, self._worker.interval_ms / 1000, self._stopped)
        self._repeat(partial(wakeups.wake_due, self.runtime, self._only), _TICK_S, self.stopping)
        self._repeat(self._bucket.check, _DUE_WORK_S, self._stopped)
        self._repeat(self.runtime.store_unstored, _DUE_WORK_S, self.stopping)
        self._repeat(self._clean_up, _CLEAN_UP_S, self.stopping)
        self._repeat(self._coordinate, _TICK_S, self.stopping)
        self._repeat(self._deliver, _DUE_WORK_S, self.stopping)
        if not self._only:
            self._repeat(partial(schedules.fire_due, self.runtime), _DUE_WORK_S, self.stopping)
        # What is loaded by now stays for good, and the collector need not go over it again and again.
        gc.freeze()
        log.info("worker.started", worker=self._worker.id)

    def stop(self) -> None:
        """Ends the threads and child processes, and leaves the fleet. Call it once the pool has drained."""
        self.stopping.set()
        self._stopped.set()
        self._processes.close()
        if self._browser:
            self._browser.close()
        with suppress(StoreUnavailable):
            self._worker.leave()
        log.info("worker.stopped", worker=self._worker.id)

    def _beat(self) -> None:
        self._worker.trouble = self._worker.trouble or self._retry.trouble
        fault = self._worker.bucket_fault
        if fault:
            self._worker.trouble = self._worker.trouble or fault.detail
        # A worker that is stopping no longer listens to the broker.
        if not self.stopping.is_set():
            self._worker.trouble = self._worker.trouble or WATCH.trouble
        self._worker.beat()

    def _coordinate(self) -> None:
        """The coordinator's queue has a consumer of its own, so that it never waits behind slow calls in the pool."""

        def run(body: list[list[object]], message: Message) -> None:
            celery_tasks.coordinate_task.run(*body[0])  # type: ignore[arg-type]

        queue = self._app.amqp.queues[COORDINATE]
        with self._app.connection_for_read() as connection:
            lost: tuple[type[BaseException], ...]
            lost = (*connection.connection_errors, *connection.channel_errors, OperationalError)
            try:
                with connection.Consumer([queue], callbacks=[run], accept=["json"], no_ack=True):
                    while not self.stopping.is_set():
                        with suppress(TimeoutError):
                            connection.drain_events(timeout=1)
            except lost as error:
                log.warning("broker.lost", queue=COORDINATE, cause=str(error))
                self.stopping.wait(_RECONNECT_S)

    def _clean_up(self) -> None:
        rate_limits.sweep(self.runtime.ledger)
        self._worker.forget_dead_workers()
        schedules.restore(self.runtime)
        overdue = self.runtime.ledger.now() - _CLEAN_UP_S * 2000
        if not self._webhook_key and self.runtime.ledger.scan(OUTBOX.due, 1, overdue):
            log.warning("webhook.waiting", cause="no worker has TRAVERSE_WEBHOOK_SECRET")

    def _deliver(self) -> None:
        if self._webhook_key:
            webhooks.deliver_due(self.runtime, self._network, self._webhook_key)

    def _repeat(self, action: Callable[[], None], pause_s: float, until: threading.Event) -> None:
        def loop() -> None:
            while True:
                try:
                    action()
                except StoreUnavailable as error:
                    self._on_outage(error)
                except Exception:
                    log.exception("worker.chore_failed")
                    until.wait(1)
                if until.wait(pause_s):
                    return

        threading.Thread(target=loop, daemon=True).start()

    def _on_outage(self, error: StoreUnavailable) -> None:
        self._worker.trouble = str(error)
        if self._embedded and isinstance(error, StoreFull):
            # Someone is at the terminal, and would rather be told than kept waiting.
            self.fatal = error
            self.stopping.set()
        elif time.monotonic() - self._outage_logged_at > _OUTAGE_LOG_S:
            self._outage_logged_at = time.monotonic()
            log.error("store.unavailable", cause=str(error))


def _let_threads_finish() -> None:
    """Has Linux not interrupt a running thread for one that wakes, which would only wait for the interpreter lock.

    It holds for the threads that are started after this. On Redis it gains nothing: replies are then read late.
    """
    with suppress(AttributeError, OSError):
        if os.sched_getscheduler(0) == os.SCHED_OTHER:
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
