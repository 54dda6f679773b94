"""The Celery tasks. A message is only a doorbell: it names a run and its units, and the ledger holds the rest."""

from celery import shared_task

from tasks import assemble, call, coordinator, crawl, fetch, prepare
from tasks.runtime import Runtime
from tasks.units import each, run_leased

_runtime: Runtime | None = None


def install(runtime: Runtime | None) -> None:
    """A worker process does this once, before it takes any message."""
    global _runtime
    _runtime = runtime


def current_runtime() -> Runtime:
    assert _runtime, "the tasks run only in a worker started from worker.app"
    return _runtime


@shared_task(name="traverse.fetch")
def fetch_task(run_id: str, unit_ids: list[str]) -> None:
    run_leased(current_runtime(), run_id, unit_ids, each(fetch.fetch))


@shared_task(name="traverse.render")
def render_task(run_id: str, unit_ids: list[str]) -> None:
    run_leased(current_runtime(), run_id, unit_ids, each(fetch.render))


@shared_task(name="traverse.crawl")
def crawl_task(run_id: str, unit_ids: list[str]) -> None:
    run_leased(current_runtime(), run_id, unit_ids, each(crawl.crawl))


@shared_task(name="traverse.prepare")
def prepare_task(run_id: str, unit_ids: list[str]) -> None:
    run_leased(current_runtime(), run_id, unit_ids, each(prepare.prepare))


@shared_task(name="traverse.call")
def call_task(run_id: str, unit_ids: list[str]) -> None:
    run_leased(current_runtime(), run_id, unit_ids, each(call.call))


@shared_task(name="traverse.assemble")
def assemble_task(run_id: str, unit_ids: list[str]) -> None:
    run_leased(current_runtime(), run_id, unit_ids, assemble.assemble)


@shared_task(name="traverse.coordinate")
def coordinate_task(run_id: str, unit_ids: list[str]) -> None:
    coordinator.coordinate(current_runtime(), run_id)
