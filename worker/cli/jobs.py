"""Commands that take a job file."""

import os
import sys
from importlib.resources import files
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING

import click

from tasks.results.text import json_line
from traverse.errors import InvalidJob
from worker import startup
from worker.cli.options import concurrency_option, job_argument, json_option
from worker.cli.output import emit, exit_if_damaged, printable, tell

if TYPE_CHECKING:
    from worker.cli.session import Session

_refresh_option = click.option("--refresh", is_flag=True, help="Ignore stored answers, and ask the provider again.")


@click.command()
@click.argument("path", default="job.yaml", type=click.Path(path_type=Path))
def init(path: Path) -> None:
    """Write a commented starter job."""
    try:
        with path.open("xb") as file:
            file.write(files("worker").joinpath("starter.yaml").read_bytes())
    except OSError as error:
        raise InvalidJob(f"cannot write {path} ({error.strerror}): give `traverse init` another file name") from None
    tell(f"Wrote {path}. Edit it, then: traverse run {path}")


@click.command()
@job_argument
@json_option
@_refresh_option
@concurrency_option
def run(job_file: Path, as_json: bool, refresh: bool, concurrency: int | None) -> None:
    """Submit a job and wait for it. Without Redis, also do the work.

    Exits 0 when nothing is left to retry, 3 when `resume` could do more or no page was read, 2 for bad input, and 1 if
    it could not run.
    """
    session, run_id = _submit(job_file, refresh, is_followed=True)
    session.follow_and_exit(run_id, as_json, concurrency)


@click.command()
@job_argument
@_refresh_option
def submit(job_file: Path, refresh: bool) -> None:
    """Submit a job, print the run's id and return."""
    _, run_id = _submit(job_file, refresh, is_followed=False)
    emit([f"{run_id}\n"])


@click.command()
@job_argument
@json_option
@click.option("--sample", type=click.IntRange(1, 10_000), default=20, show_default=True, help="The most pages to read.")
def estimate(job_file: Path, as_json: bool, sample: int) -> None:
    """Sample a job's pages, and predict its calls, tokens and cost. No model is called."""
    from tasks.control.estimate import predict
    from tasks.control.sampling import Sampler
    from tasks.control.sources import Sources
    from worker.cli.describe import describe_estimate
    from worker.job_file import load_job
    from worker.settings import load_settings

    job = load_job(job_file)
    settings = load_settings()
    archive = settings.open_stores().archive if job.fetch.mode == "replay" else None
    with Sources(job, job_file.absolute().parent, settings.buckets()) as sources:
        if sys.stderr.isatty():
            tell(f"Reading up to {sample:,} pages…")
        prediction = predict(job, Sampler(job, settings.network(), archive).sample(sources, sample))
    emit([json_line(prediction) if as_json else describe_estimate(prediction)])


@click.command()
@click.argument("source", metavar="FILE_OR_URL")
@click.option("--job", "job_file", type=click.Path(path_type=Path), help="Use this job's fetch and extract settings.")
@click.option("--chunks", is_flag=True, help="Print each chunk as it is sent, under a line with its range.")
def prepare(source: str, job_file: Path | None, chunks: bool) -> None:
    """Print the text that a provider would see of a file or a page. Nothing is stored.

    Without --job it has links, and no appended facts, as in a job with rules.
    """
    from tasks.control.sampling import prepare_source
    from tasks.model.job import Extract, Fetch
    from traverse.base.utf16 import Units
    from traverse.engine.requests import RequestBuilder
    from worker.job_file import load_job
    from worker.settings import load_settings

    job = load_job(job_file) if job_file else None
    fetch = job.fetch if job else Fetch.model_validate({"minDelayMs": 0})
    extract = job.extract if job else Extract()
    options = job.preparation if job else extract.preparation
    settings = load_settings()
    prepared = prepare_source(source, fetch, options, settings.network(), settings.buckets())
    for notice in prepared.notices:
        tell(f"warning: {printable(notice.message)}")
    if prepared.capped:
        tell(f"warning: the text from {prepared.chunks[-1].end:,} on is beyond extract.maxChunks, and is not sent")
    if not chunks:
        emit([prepared.text])
        return
    units = Units(prepared.text)
    builder = RequestBuilder((), "", max_content_chars=extract.max_content_chars)
    for number, span in enumerate(prepared.chunks, 1):
        start, end = builder.seen(span, prepared)
        heading = f"----- chunk {number} of {len(prepared.chunks)}, chars:{start}-{end} -----"
        emit([f"{heading}\n{units.slice(start, end)}\n"])


@click.command()
@job_argument
def templates(job_file: Path) -> None:
    """Print the templates learned for a job's schema, each as a provider block that a job can pin."""
    import yaml

    from tasks.state import templates
    from worker.cli.session import Session
    from worker.job_file import load_job

    faults: list[Exception] = []
    job = load_job(job_file)
    stored = templates.stored(Session().stores.archive, job, on_damage=faults.append)
    # A layout that shows none of the fields, such as a listing's, has nothing to pin.
    found = [template for template in stored if any(field.rules for field in template.fields.values())]
    for template in found:
        rules = {path: field.rules for path, field in template.fields.items() if field.rules}
        # In quotes, a page's `1e3` or `null` stays text under any version of YAML.
        block = yaml.safe_dump(rules, allow_unicode=True, default_flow_style=None, default_style='"', width=10_000)
        paths = (field["path"] for field in job.target_schema)
        absent = "".join(f"# No rule was learned for {path!r}.\n" for path in paths if path not in rules)
        heading = f"---\n# template:{template.id} of {template.site}\n{absent}"
        # Rules find only what is in the prepared text, for which a job with rules has other defaults.
        extract = yaml.safe_dump({"extract": template.extract}) if template.extract else ""
        emit([heading, extract, "provider:\n  type: rules\n  rules:\n", indent(block, "    ")])
    exit_if_damaged(faults)
    if not found:
        tell("No template has been learned for this schema. Run the job with `templates: true`.")


def _submit(job_file: Path, refresh: bool, *, is_followed: bool) -> tuple["Session", str]:
    from tasks.runtime.process_pool import start_ahead

    # The settings take a while to load, and a child that is started in vain does no harm.
    will_parse = is_followed and not os.environ.get("TRAVERSE_REDIS_URL")
    if will_parse:
        start_ahead()
    with startup.loading():
        from tasks.control.sources import Sources
        from worker.cli.session import Session
        from worker.job_file import load_job
        from worker.settings import load_settings

    job = load_job(job_file)
    if will_parse and job.crawl:
        # Even its first page is parsed twice at once: for its links, and for its text.
        start_ahead()
    with Sources(job, job_file.absolute().parent, load_settings().buckets()) as sources:
        session = Session()
        if is_followed and session.settings.embedded:
            run_id = session.unfinished(job, sources, refresh=refresh)
            if run_id:
                tell(f"Going on with the unfinished run {run_id}.")
                return session, run_id
        run_id, _ = session.submit(job, sources, refresh=refresh)
        return session, run_id
