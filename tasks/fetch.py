"""The fetch stage: from a URL to a stored snapshot."""

from dataclasses import replace

import structlog

from tasks.archive import Latest
from tasks.gates import SHORT_WAIT_MS
from tasks.records import Dropped, Fetched, Halted, Pace, Page, Postponed, Unit
from tasks.runs import Status
from tasks.runtime import Context, Done
from traverse import canonical
from traverse.fetch import outcomes, urls
from traverse.fetch.config import SourceConfig
from traverse.fetch.outcomes import FetchError, NotModified, Validators, Wait
from traverse.fetch.snapshot import page_id

log = structlog.get_logger()

_SLOW_MS = 1000


def fetch(context: Context, unit: Unit) -> Done:
    page, settings = unit.page, context.job.fetch
    if context.is_halted():
        return Done(Halted())
    config = settings.source(page.url, page_id(context.job.name, page.url))
    latest = context.archive.latest(page.url)
    if settings.mode == "live":
        return Done(_fetch_live(context, page, config, latest))
    if latest is None:
        detail = "no earlier run stored this page: run the job once with fetch.mode: live"
        return Done(Dropped(Status.FAILED, "no-snapshot", detail, pace=Pace(0)))
    snapshot = replace(latest.snapshot, source_id=config.source_id, from_cache=True)
    return Done(Fetched(snapshot, latest.sitemaps, Pace(0)))


def _fetch_live(
    context: Context, page: Page, config: SourceConfig, latest: Latest | None
) -> Fetched | Postponed | Dropped:
    runtime, ledger = context.runtime, context.ledger
    variant = canonical.digest([config.user_agent, dict(config.headers), config.policy])[-16:]
    previous = None
    if latest and latest.variant == variant and not latest.snapshot.rendered:
        previous = Validators(latest.snapshot.url, latest.snapshot.etag, latest.snapshot.last_modified)

    progress, patience_ends = page.progress, ledger.now() + SHORT_WAIT_MS
    while True:
        started = ledger.now()
        step = runtime.fetcher.advance(config, progress, previous=previous, any_media=page.is_sitemap)
        now = ledger.now()
        slow = now - started > _SLOW_MS
        if not isinstance(step, Wait):
            break
        progress, ready_at = step.progress, now + int(step.seconds * 1000)
        if ready_at > patience_ends or runtime.stopping.wait(step.seconds):
            return Postponed(progress, Pace(None, ready_at, slow))

    if isinstance(step, FetchError):
        log.info("fetch.failed", kind=step.kind, status=step.status)
        reason = f"http-{step.status}" if step.kind == "http-error" else step.kind
        status = Status.SKIPPED if step.skipped else Status.FAILED
        return Dropped(status, reason, step.message, step.retryable, pace=Pace(None, 0, slow))
    return _keep(context, page, config, step, latest, variant, Pace(step.delay_ms, started + step.delay_ms, slow))


def _keep(
    context: Context,
    page: Page,
    config: SourceConfig,
    step: outcomes.Fetched | NotModified,
    latest: Latest | None,
    variant: str,
    pace: Pace,
) -> Fetched:
    sitemaps = [url for url in step.sitemaps if not urls.holds_secret(url)] if page.n == page.seed else []
    if isinstance(step, NotModified):
        assert latest
        snapshot = replace(latest.snapshot, source_id=config.source_id, from_cache=True, not_modified=True)
    else:
        snapshot = step.snapshot.info
        context.archive.put_snapshot(step.snapshot)
        context.archive.put_latest(page.url, Latest(snapshot, variant, sitemaps))
    return Fetched(snapshot, sitemaps, pace)
