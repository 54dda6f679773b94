"""Cancelling and resuming runs. These only write to the stores; workers notice by themselves."""

import os
from collections.abc import Collection, Mapping

import msgspec
from msgspec.structs import asdict, astuple, replace

from storage.ledger import check_room, expect, put, rank
from tasks.control.submit import check_provider, start_changes, write_listing
from tasks.model import tables
from tasks.model.job import Job
from tasks.model.live import Halt, RunState
from tasks.model.stored import NOT_SELECTED, Page, Row, Spend
from tasks.model.stored_run import Caps, Run, RunStop, Totals
from tasks.state import gc_lock, manifest, refusals, run_records
from tasks.state.archive import Archive
from tasks.state.heartbeats import await_stragglers
from tasks.state.runs import Stores, find, overtake_resumes
from traverse.errors import InvalidJob

# The job itself leaves these pages out, so another try would end the same way.
_BY_DESIGN = ("duplicate", "excluded", "credential-in-url", NOT_SELECTED)


def cancel(stores: Stores, run_id: str) -> bool:
    """Tells a run to stop. Returns False if it had already finished, and raises NotFound if there is none."""
    ledger = stores.ledger
    while (fence := ledger.read(tables.RUNS, [run_id])[0]) is not None:
        if msgspec.json.decode(fence, type=RunState).run.finished_at is not None:
            return False
        halt = put(tables.HALTS, run_id, tables.encode(Halt(RunStop.CANCELLED)))
        ledger.commit([halt])
        # Only a run that is still there may be woken, and only such a run clears its halt away.
        if ledger.commit([expect(tables.RUNS, run_id, fence), rank(tables.WAKE, run_id, 0)]):
            return True
    ledger.commit([expect(tables.RUNS, run_id, None), put(tables.HALTS, run_id, None)])
    find(stores, run_id)
    return False


def resume(
    stores: Stores, run_id: str, caps: Caps, environ: Mapping[str, str], lease_ms: int, retry: Collection[str] = ()
) -> Run:
    """Starts a finished run again on what it is missing, and returns it. With nothing missing, nothing changes.

    A cap in `caps` replaces the run's, and counts what is already spent. Pages that ended with a reason in `retry`
    count as missing. Raises NotFound, InvalidJob for a reason that no page has or for new caps or reasons on a running
    run, and whatever `check_provider` does.
    """
    run, state = find(stores, run_id)
    if not state and run.finished_at is None:
        # Calls in flight can be counted, and need not be repeated, once their answers are in the bucket.
        await_stragglers(stores.ledger, run_id, lease_ms)
    with gc_lock.writing(stores.ledger):
        resumed = None
        while resumed is None:
            resumed = _resume(stores, run_id, caps, environ, retry)
        return resumed


def _resume(stores: Stores, run_id: str, caps: Caps, environ: Mapping[str, str], retry: Collection[str]) -> Run | None:
    """None if the run was resumed or deleted meanwhile, so that what was read of it is out of date."""
    (mark,) = stores.ledger.read(tables.RESUMES, [run_id])
    (in_ledger,) = stores.ledger.read(tables.RUNS, [run_id])
    run, state = find(stores, run_id)
    if run.trial_pages:
        raise InvalidJob(f"run {run_id} is a trial, which is not resumed: `traverse try` reuses its answers")
    replacing = in_ledger if run.unsaved else None
    given = {name: cap for name, cap in asdict(caps).items() if cap is not None}
    if state:
        if given:
            raise InvalidJob(f"run {run_id} is still running: to change its budget, cancel it and then resume it")
        if retry:
            raise InvalidJob(f"run {run_id} is still running: retry its pages once it has finished")
        return run
    reasons = _reasons_to_retry(run, retry)
    job = stores.archive.job(run_id, run.job_checksum)
    run.caps = replace(run.caps, **given)
    job.check_caps(run.caps)
    if run.finished_at is not None and not run.stop and not run.totals.retryable and not reasons:
        return run
    check_provider(stores, job, environ)
    check_room(stores.ledger)
    # If the ledger lost the run midway, its manifest lacks the frontier. It starts again from its last listing.
    if refusals.is_whole(run):
        grown = _seeds_with_pages(stores, run) if job.crawl else set()
        rows = manifest.rows_in_order(stores.ledger, stores.archive, run)
        pages = (_page_of(replace(row, retry=True) if row.reason in reasons else row, grown) for row in rows)
        run.listing = write_listing(stores, run_id, os.urandom(4).hex(), pages)
        run.restarted_at = 0
    else:
        # Starting again gives up the rows so far, so the listing must be sound.
        for part in range(run.listing.parts):
            stores.archive.sources(run, part)
        run.restarted_at = max(stores.ledger.now(), run.restarted_at + 1)
        if not run.unsaved:
            run.spend = _recounted(stores.archive, run, job)
    if run.finished_at is not None:
        run.resumes += 1
    run.manifest_checksums = {}
    run = replace(
        run, finished_at=None, stop=None, stop_detail=None, manifest_parts=0, totals=Totals(run.listing.pages)
    )
    run.unsaved = False
    run.notes = {note: first for note, first in run.notes.items() if note not in ("sitemap-unread", "seed-moved")}
    # A record that follows from another resume's result would rank above that result, though it never starts.
    if stores.ledger.read(tables.RESUMES, [run_id]) != [mark]:
        return None
    start = start_changes(stores, run, job, replacing)
    if stores.ledger.commit([expect(tables.RESUMES, run_id, mark), *start, *overtake_resumes(stores.ledger, run_id)]):
        return run
    run_records.undo_late_write(stores.archive.blobs, run_id)
    current, state = find(stores, run_id)
    return current if state else None


def _reasons_to_retry(run: Run, asked: Collection[str]) -> set[str]:
    """Takes `http-403`, or `failed/http-403` as the summary has it."""
    known = {name.partition("/")[2] for name in run.totals.reasons}
    reasons = {each.rpartition("/")[2].strip().lower() for each in asked}
    for reason in sorted(reasons):
        if reason in _BY_DESIGN:
            raise InvalidJob(f"pages that ended as {reason} would do so again: change the job, and start a new run")
        if reason not in known:
            choices = ", ".join(sorted(known.difference(_BY_DESIGN))) or "none"
            raise InvalidJob(f"no page of run {run.id} ended as {reason!r}; its reasons to retry are: {choices}")
    return reasons


def _recounted(archive: Archive, run: Run, job: Job) -> Spend:
    """The ledger took the run's latest spend with it, but every answer that was paid for is in the bucket."""
    # A template's answers are stored like a model's, but took no tokens.
    paid = (each for each in archive.paid_for_by(run) if each.tokens or not job.learns)
    found = sum((job.spend(1, each.tokens - each.output_tokens, each.output_tokens) for each in paid), Spend())
    return Spend(*map(max, astuple(found), astuple(run.spend)))


def _seeds_with_pages(stores: Stores, run: Run) -> set[int | None]:
    return {row.seed for row in manifest.rows(stores.ledger, stores.archive, run) if row.seed != row.n}


def _page_of(row: Row, grown_seeds: set[int | None]) -> Page:
    is_untouched = row.retry and not (row.snapshot or row.extracted or row.sitemaps or row.spend.calls)
    if row.seed == row.n and is_untouched and row.n not in grown_seeds:
        # As a new seed it can wait in the bucket.
        return Page(row.n, row.url, seed=row.n)
    return Page(
        row.n,
        row.url,
        row.depth,
        row.seed,
        sitemaps=row.sitemaps,
        snapshot=row.snapshot,
        render=row.render,
        earlier=row,
        variant=row.variant,
    )
