"""Commands that do, follow and steer the work. In place of a run's id, a job's name stands for its latest run."""

import threading

import click

from tasks.results.text import json_line
from traverse.errors import InvalidJob, Misconfigured
from worker import startup
from worker.cli.options import concurrency_option, json_option, run_argument
from worker.cli.output import emit, printable, tell


@click.command()
@click.option(
    "--stages",
    multiple=True,
    metavar="A,B",
    help="Any of fetch, render, crawl, prepare, call, assemble.  [default: all]",
)
@concurrency_option
def worker(stages: tuple[str, ...], concurrency: int | None) -> None:
    """Do the work of every run, until Ctrl-C or SIGTERM."""
    with startup.loading():
        from tasks.model.live import Stage
        from tasks.runtime.context import COORDINATE
        from worker.cli.session import interruptible
        from worker.hosting import hosted_worker
        from worker.logs import configure_logs
        from worker.settings import installed_stages, load_settings

    names = {name for listed in stages for name in listed.replace(",", " ").split()} or set(installed_stages())
    unknown = names - {*Stage, COORDINATE}
    if unknown:
        raise InvalidJob(f"there is no stage {min(unknown)!r}: choose from {', '.join(Stage)}")
    if names - {*installed_stages(), COORDINATE}:
        raise Misconfigured("the render stage needs a browser: install the extra traverse-worker[render]")
    served = [stage for stage in Stage if stage in names]
    settings = load_settings()
    if settings.embedded and served != installed_stages():
        raise InvalidJob("without Redis one process does every stage: leave out --stages, or set TRAVERSE_REDIS_URL")
    configure_logs(settings.log_level or "info")
    leaving = threading.Event()
    with interruptible(leaving, draining=True), hosted_worker(settings, served, concurrency) as service:
        while not leaving.wait(0.2):
            if service.stopping.is_set():
                raise service.fatal or click.ClickException("the Celery worker ended by itself; see the log above")


@click.command()
@click.argument("run_id", metavar="[ID]", required=False)
@json_option
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="The most runs to list.")
def status(run_id: str | None, as_json: bool, limit: int) -> None:
    """Show a run, or list the latest runs."""
    from tasks.results.sick_workers import left_work, sickness
    from tasks.state.archive import Damaged
    from tasks.state.heartbeats import Fleet
    from worker.cli.describe import spend_text
    from worker.cli.session import Session

    session = Session()
    if run_id:
        session.show(session.summary(run_id), as_json)
        return
    fleet = Fleet(session.stores.ledger)
    for detail in [*sickness(fleet).values(), *(detail for _, detail in left_work(fleet))]:
        tell(printable(detail))
    summaries = []
    for _, found in session.latest(limit):
        if isinstance(found, Damaged):
            tell(printable(str(found)))
        else:
            summaries.append(found)
    if as_json:
        emit(map(json_line, summaries))
        return
    for summary in summaries:
        state = "lost" if summary["lost"] else summary["stop"] or summary["state"]
        pages = f"{summary['pages']['success']:,}/{summary['pages']['total']:,} pages"
        name = f"{summary['name']} (trial)" if summary["trial"] else summary["name"]
        line = f"{summary['id']}  {name:20} {state:18} {pages:18} {spend_text(summary['spend'])}"
        emit([printable(line) + "\n"])
    if not summaries:
        tell("There are no runs yet. Start one with `traverse run JOB`.")


@click.command()
@run_argument
@json_option
@concurrency_option
def wait(run_id: str, as_json: bool, concurrency: int | None) -> None:
    """Wait for a run to finish. Without Redis, also do the work."""
    from worker.cli.session import Session

    session = Session()
    session.follow_and_exit(session.run(run_id).id, as_json, concurrency)


@click.command()
@run_argument
def cancel(run_id: str) -> None:
    """Stop a run's spending, and keep what it has finished."""
    from worker.cli.session import Session

    session = Session()
    run_id = session.run(run_id).id
    if not session.cancel(run_id):
        tell(f"Run {run_id} had already finished.")
        return
    if session.settings.embedded:
        causes = [wait["cause"] for wait in session.summary(run_id)["waitingFor"]]
        if "no-worker" in causes:
            session.follow(run_id)
    tell(f"Cancelled run {run_id}. Calls in flight will finish; `traverse resume {run_id}` does the rest.")


@click.command()
@run_argument
@json_option
@click.option("--max-provider-calls", metavar="N", help="A new cap on the run's calls, those already made included.")
@click.option("--max-total-tokens", metavar="N", help="Likewise for tokens.")
@click.option("--max-cost", metavar="N", help="Likewise for money.")
@click.option(
    "--retry",
    metavar="REASON",
    multiple=True,
    help="Also take up the pages that ended with this reason, such as http-403. May be repeated.",
)
@concurrency_option
def resume(run_id: str, as_json: bool, retry: tuple[str, ...], concurrency: int | None, **caps: str | None) -> None:
    """Do only what a run is missing, from its stored snapshots and answers."""
    from pydantic.alias_generators import to_camel

    from tasks.model.job import Budget, parse_block
    from worker.cli.session import Session

    budget = parse_block(Budget, {to_camel(name): cap for name, cap in caps.items()})
    session = Session()
    run_id = session.run(run_id).id
    if session.is_stopping(run_id):
        session.follow(run_id, concurrency)
    session.resume(run_id, budget.caps, [reason for each in retry for reason in each.split(",")])
    session.follow_and_exit(run_id, as_json, concurrency)
