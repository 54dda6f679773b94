"""The Celery tasks. A message only names a run and its units, and the ledger holds the rest."""

from celery import shared_task

from tasks.coordinator import step
from tasks.model.live import Stage
from tasks.runtime.context import Runtime
from tasks.stages import assemble, call, crawl, fetch, prepare
from tasks.stages.runner import Work, each, run_leased

WORK: dict[Stage, Work] = {
    Stage.FETCH: each(fetch.fetch),
    Stage.RENDER: each(fetch.render),
    Stage.CRAWL: crawl.crawl,
    Stage.PREPARE: prepare.prepare,
    Stage.CALL: each(call.call),
    Stage.ASSEMBLE: assemble.assemble,
}

_runtime: Runtime | None = None


def install(runtime: Runtime | None) -> None:
    """Sets the runtime that this process's tasks use. A worker does so before it takes any message."""
    global _runtime
    _runtime = runtime


def current_runtime() -> Runtime:
    """The runtime that was last installed."""
    assert _runtime, "the tasks run only in a worker that Traverse started"
    return _runtime


def _register(stage: Stage) -> None:
    @shared_task(name=f"traverse.{stage}")
    def stage_task(run_id: str, unit_ids: list[str]) -> None:
        run_leased(current_runtime(), run_id, unit_ids, WORK[stage])


for _stage in Stage:
    _register(_stage)


@shared_task(name="traverse.coordinate")
def coordinate_task(run_id: str, stamps: list[str]) -> None:
    """Takes one step of a run. Its message has the same form as a stage's, with a stamp in place of units."""
    step.coordinate(current_runtime(), run_id, stamps)
