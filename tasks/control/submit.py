"""Starting runs. This only writes to the stores; workers notice by themselves."""

import os
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from itertools import islice

import msgspec

from storage import keys
from storage.ledger import Change, check_room, expect, put, rank
from tasks.control.sources import Sources
from tasks.model import tables
from tasks.model.job import Job
from tasks.model.live import SMALL_RUN_PAGES, RunState, Stage
from tasks.model.stored import Page
from tasks.model.stored_run import Listing, Run, Totals, remark
from tasks.state import damage, gc_lock, refusals, sole_run
from tasks.state.heartbeats import Fleet
from tasks.state.runs import Stores
from traverse.engine.cost_guard import Limits
from traverse.engine.dispatch import check_capabilities, limits_for
from traverse.errors import InvalidJob, Misconfigured
from traverse.providers.registry import build_provider, is_built_in

# For how long large runs leave room for a small one that has just started.
_PRIORITY_MS = 10_000
_PART_PAGES = 2000
# The listing of a run's own sources, as against those that `resume` writes.
_FIRST_LISTING = "0"


def new_run_id(now: int) -> str:
    """An id that sorts by the time `now`, in milliseconds."""
    suffix = f"{now % 1000:03}{os.urandom(3).hex()}"
    return f"{datetime.fromtimestamp(now / 1000, UTC):%Y%m%d-%H%M%S}-{suffix}"


def check_provider(stores: Stores, job: Job, environ: Mapping[str, str]) -> tuple[str, Limits]:
    """Returns the name of the job's provider, and the limits of one page.

    Raises Misconfigured if neither this process nor a worker has its key, and InvalidJob if it cannot do the job.
    """
    extract = job.extract
    try:
        provider = build_provider(job.provider, environ)
    except Misconfigured as error:
        if not is_built_in(job.provider.type):
            raise
        # Whoever submits need not hold the key, so long as a worker that makes calls does.
        callers = [beat for beat in Fleet(stores.ledger).workers.values() if Stage.CALL in beat.stages]
        if not any(job.provider.type in beat.providers for beat in callers):
            raise Misconfigured(f"{error}; no running worker of the call stage has the key either") from error
        return job.provider.type, Limits(extract.max_provider_calls, extract.max_total_tokens, extract.concurrency)
    lacking = check_capabilities(provider, job.task is not None)
    if lacking:
        raise InvalidJob(f"the provider {job.provider.type!r} cannot run this job: {lacking}")
    return provider.name, limits_for(
        provider,
        max_provider_calls=extract.max_provider_calls,
        max_total_tokens=extract.max_total_tokens,
        concurrency=extract.concurrency,
        batch_size=extract.batch_size,
    )


def submit(stores: Stores, job: Job, sources: Sources, environ: Mapping[str, str], *, refresh: bool = False) -> Run:
    """Starts a run of a job on its sources, and returns it. `refresh` ignores stored answers.

    `environ` holds the providers' keys. Raises as `check_provider` does.
    """
    with gc_lock.writing(stores.ledger):
        run = define(stores, new_run_id(stores.ledger.now()), job, sources, environ, refresh=refresh)
        stores.ledger.commit(start_changes(stores, run, job))
    return run


def define(
    stores: Stores, run_id: str, job: Job, sources: Sources, environ: Mapping[str, str], *, refresh: bool = False
) -> Run:
    """Stores a job and its sources under an id, and returns the run that would start from them.

    The caller holds `gc_lock.writing`. Raises as `check_provider` does.
    """
    provider, limits = check_provider(stores, job, environ)
    check_room(stores.ledger)
    now = stores.ledger.now()
    stores.archive.blobs.put(keys.job(run_id), job.stored())
    listing = write_listing(stores, run_id, _FIRST_LISTING, sources.pages(stores.archive))
    run = Run(
        run_id,
        job.name,
        sources.digest,
        now,
        provider,
        limits,
        job.budget.caps,
        job.provider.prices is not None,
        listing,
        job_checksum=damage.checksum(job.stored()),
        refresh=refresh,
        repeated_sources=sources.listed - sources.count,
        notes=dict(sources.notes),
        inputs=sources.inputs.store(stores.archive, run_id),
    )
    run.unmatched_only = list(dict.fromkeys(job.extract.only))
    run.unmatched_keep = list(dict.fromkeys(job.extract.keep))
    run.links_left_out = not job.extract.links
    if job.templates and job.template_obstacle:
        remark(run.notes, "templates-unused", "", job.template_obstacle)
    return run


def start_changes(stores: Stores, run: Run, job: Job, replacing: str | None = None) -> list[Change]:
    """Stores a run's record, and returns the ledger changes that start it.

    Every run starts here: submitted, scheduled or resumed. The caller commits the changes with any condition of its
    own. For an unsaved run, `replacing` is the record that it left in the ledger.
    """
    run.totals = Totals(run.listing.pages)
    run.previous = max((run_id for run_id in stores.archive.series(run.series) if run_id < run.id), default=None)
    run.follows_directly = sole_run.is_latest(stores.ledger, run.previous)
    gc_lock.note(stores.ledger, keys.run(run.id))
    stores.archive.put_run(run)
    stores.archive.blobs.put(keys.series(run.series) + run.id, b"")
    return [
        expect(tables.RUNS, run.id, replacing),
        *(refusals.forget(run.id) if replacing else ()),
        put(tables.RUNS, run.id, tables.encode(RunState(run, next_page=run.listing.pages))),
        put(tables.HALTS, run.id, None),
        gc_lock.start_pinning(run.id),
        *sole_run.on_start(stores.ledger, stores.archive.blobs, run),
        rank(tables.WAKE, run.id, 0),
        *_priority_if_small(run, job, stores.ledger.now()),
    ]


def write_listing(stores: Stores, run_id: str, listing_id: str, pages: Iterable[Page]) -> Listing:
    """Stores the pages that a run starts from, in parts, and returns the listing that counts them."""
    listing = Listing(listing_id, 0, 0)
    remaining = iter(pages)
    while part := list(islice(remaining, _PART_PAGES)):
        data = msgspec.json.Encoder().encode_lines(part)
        stores.archive.blobs.put(keys.sources(run_id, listing_id, listing.parts), data)
        listing.checksums.append(damage.checksum(data))
        listing.parts += 1
        listing.pages += len(part)
    return listing


def _priority_if_small(run: Run, job: Job, now: int) -> list[Change]:
    most_pages = run.trial_pages or run.listing.pages * (job.crawl.max_pages if job.crawl else 1)
    return [rank(tables.SMALL_RUNS, run.id, now + _PRIORITY_MS)] if most_pages <= SMALL_RUN_PAGES else []
