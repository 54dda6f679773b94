"""The fetch and render stages: from a URL to a stored snapshot."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import structlog
from msgspec import structs

from storage import keys
from storage.buckets import is_object
from tasks.model.live import Stage, Unit
from tasks.model.reports import Dropped, FetchReport, Halted, Pace, Postponed
from tasks.model.stored import Page, Plain, Status
from tasks.runtime import parsing
from tasks.runtime.body_memory import BODIES, size_of
from tasks.runtime.context import Context, Done
from tasks.stages import fetch_object
from tasks.state.archive import Archive, Damaged, Latest, sitemap_list_name
from tasks.state.rate_limits import SHORT_WAIT_MS
from traverse.base import canonical_json
from traverse.fetch import outcomes, urls, walls
from traverse.fetch.bodies import Reserve
from traverse.fetch.config import SourceConfig
from traverse.fetch.outcomes import FetchError, NotModified, Progress, RenderEscalation, Validators, Wait
from traverse.fetch.sitemaps import is_sitemap
from traverse.fetch.snapshot import Snapshot, page_id
from traverse.fetch.wall_signs import is_personal

log = structlog.get_logger()

_SLOW_MS = 1000
_HALT_LAG_MS = 200

_Success = outcomes.Fetched | NotModified
_Pairs = tuple[tuple[str, str], ...]


def fetch(context: Context, unit: Unit) -> Done:
    """Fetch or replay the unit's page, and store its snapshot.

    Reports `FetchReport` with the snapshot, `Postponed` if the page must wait or needs a browser, `Dropped` if it
    failed or was skipped, and `Halted` if the run has stopped.
    """
    with BODIES.room() as reserve:
        done = _fetch(context, unit, reserve)
        if unit.page.n == unit.page.seed and not unit.page.is_sitemap:
            _find_sitemaps(context, unit, done, reserve)
        return done


def _find_sitemaps(context: Context, unit: Unit, done: Done, reserve: Reserve) -> None:
    """Adds to a seed's report whether it is itself a sitemap or, if it failed, those that a replay needs."""
    report = done.report
    if isinstance(report, FetchReport) and not report.snapshot.is_binary:
        reserve(size_of(report.snapshot, context.job.fetch.max_bytes))
        report.is_sitemap = is_sitemap(context.archive.snapshot(report.snapshot))
    elif isinstance(report, Dropped) and context.job.fetch.mode == "replay":
        listed = context.archive.latest(sitemap_list_name(unit.page.url))
        report.sitemaps = listed.sitemaps if listed else []


def _sitemaps_despite(context: Context, page: Page, error: FetchError) -> list[str]:
    """The sitemaps that robots.txt names, if the page is a seed. They are stored, as a replay cannot ask for them."""
    crawl = context.job.crawl
    if page.n != page.seed or page.is_sitemap or not (crawl and crawl.sitemaps):
        return []
    config = _config(context, page)
    sitemaps = list(filter(urls.is_fetchable, context.runtime.fetcher.sitemaps_despite(config, error)))
    if sitemaps:
        name = sitemap_list_name(page.url)
        listing = Snapshot.capture("\n".join(sitemaps), source_id=config.source_id, url=page.url, content_type="text")
        archive = context.pin([keys.body(listing.body_hash), keys.latest_snapshot(name)])
        archive.put_snapshot(listing)
        archive.put_latest(name, Latest(listing.info, "", sitemaps, is_sitemap=True))
    return sitemaps


def _fetch(context: Context, unit: Unit, reserve: Reserve) -> Done:
    page = unit.page
    fetcher = context.runtime.fetcher
    if context.is_halted(within_ms=_HALT_LAG_MS):
        return Done(Halted())
    if is_object(page.url) and (refused := fetch_object.refusal(context, page.url)):
        return Done(refused)
    if context.job.fetch.mode == "replay":
        return Done(_replay(context, page.url))
    if is_object(page.url):
        return Done(fetch_object.fetch_object(context, page.url, reserve))
    config = _config(context, page, unit.origin)
    variant = _variant(config)
    latest = _stored_before(context, unit)
    previous = None
    if latest and latest.variant == variant and not config.needs_browser:
        previous = Validators(latest.snapshot.url, latest.snapshot.etag, latest.snapshot.last_modified)

    any_media = page.is_fetched_as_sitemap
    result = _run_steps(
        context,
        page,
        lambda at: fetcher.advance(config, at, previous=previous, any_media=any_media, reserve=reserve),
    )
    if not isinstance(result, tuple):
        return Done(result)
    got, pace = result
    audit = None if config.policy == "never" else RenderEscalation(config.policy)
    if isinstance(got, NotModified):
        assert latest
        reserve(size_of(latest.snapshot, config.max_bytes))
        try:
            # The next stages would read it anyway, and mostly find it in this process's cache.
            stored = context.archive.snapshot(latest.snapshot).info
        except Damaged:
            context.archive.forget_latest(page.url)
            return Done(Postponed(None, pace, needs_body=True))
        if stored.size != latest.snapshot.size:
            context.archive.put_latest(page.url, structs.replace(latest, snapshot=stored))
        snapshot = replace(stored, source_id=config.source_id, from_cache=True, not_modified=True)
        return Done(FetchReport(snapshot, _sitemaps(page, got), pace, audit, variant=variant))
    archive = context.pin([keys.body(got.snapshot.body_hash), keys.latest_snapshot(page.url)])
    archive.put_snapshot(got.snapshot)
    if not _is_for_browser(context, page, config, got):
        return Done(_save_latest(archive, page, replace(got, render_escalation=audit), pace, variant))
    if context.runtime.worker.fleet(context.ledger.now()).capacity(Stage.RENDER):
        return Done(Postponed(None, pace, Plain(got.snapshot.info, _sitemaps(page, got))))
    unrendered = fetcher.render(config, None, got)
    if isinstance(unrendered, FetchError):
        detail = "only a browser shows the page at the route after #, and no worker serves the render stage"
        return Done(Dropped(Status.FAILED, "needs-rendering", detail, retry=True, pace=pace))
    assert isinstance(unrendered, outcomes.Fetched), "a worker that serves no render stage has no renderer"
    return Done(_save_latest(archive, page, unrendered, pace))


def _stored_before(context: Context, unit: Unit) -> Latest | None:
    """The snapshot that the site may be asked to confirm."""
    # In the first run of a series there is seldom any, and every lookup costs a request.
    if unit.page.needs_body or not context.run.previous:
        return None
    # Another job may have stored a newer state of the page, which must give way if the page has changed back.
    row = context.previous.row(unit.page.url, unit.rows_before) if context.run.follows_directly else None
    if row and row.snapshot and row.variant:
        return Latest(row.snapshot, row.variant)
    return context.archive.latest(unit.page.url)


def render(context: Context, unit: Unit) -> Done:
    """Load the unit's page in a browser, and store its snapshot. Reports as `fetch` does."""
    plain = unit.page.plain
    with BODIES.room(size_of(plain.snapshot, context.job.fetch.max_bytes) if plain else 0):
        return _render(context, unit)


def _render(context: Context, unit: Unit) -> Done:
    page = unit.page
    if context.is_halted(within_ms=_HALT_LAG_MS):
        return Done(Halted())
    config = _config(context, page, unit.origin)
    plain = None
    if page.plain:
        plain = outcomes.Fetched(context.archive.snapshot(page.plain.snapshot), tuple(page.plain.sitemaps))
    result = _run_steps(context, page, lambda at: context.runtime.fetcher.render(config, at, plain))
    if not isinstance(result, tuple):
        return Done(result)
    got, pace = result
    assert isinstance(got, outcomes.Fetched)
    if got.snapshot.rendered:
        context.archive.put_snapshot(got.snapshot)
    else:
        pace.delay_ms = None
    for warning in got.warnings:
        log.warning("render.warning", detail=warning)
    return Done(_save_latest(context.archive, page, got, pace))


def _config(context: Context, page: Page, cookie_origin: str = "") -> SourceConfig:
    return context.job.fetch.source(page.url, page_id(context.job.name, page.url), cookie_origin)


def _variant(config: SourceConfig) -> str:
    return _digest_of(config.user_agent, tuple(config.headers.items()), tuple(config.cookies.items()), config.policy)


@lru_cache
def _digest_of(user_agent: str, headers: _Pairs, cookies: _Pairs, policy: str) -> str:
    return canonical_json.digest([user_agent, dict(headers), dict(cookies), policy])[-16:]


def _replay(context: Context, url: str) -> FetchReport | Dropped:
    latest = context.archive.latest(url)
    if latest is None:
        detail = "no earlier run stored this page: run the job once with fetch.mode: live"
        return Dropped(Status.FAILED, "no-snapshot", detail, pace=Pace(0))
    context.blobs.pin(keys.body(latest.snapshot.body_hash))
    snapshot = replace(latest.snapshot, source_id=page_id(context.job.name, url), from_cache=True)
    return FetchReport(snapshot, latest.sitemaps, Pace(0))


def _run_steps(
    context: Context, page: Page, advance: Callable[[Progress | None], _Success | FetchError | Wait]
) -> tuple[_Success, Pace] | Postponed | Dropped:
    """Call `advance` until it ends. Short waits are slept here, and long ones go back to the coordinator."""
    ledger = context.ledger
    progress = page.progress
    wait_until = ledger.now() + SHORT_WAIT_MS
    while True:
        started = ledger.now()
        step = advance(progress)
        now = ledger.now()
        slow = now - started > _SLOW_MS
        if not isinstance(step, Wait):
            break
        progress = step.progress
        ready_at = now + int(step.seconds * 1000)
        if ready_at > wait_until or context.runtime.stopping.wait(step.seconds):
            return Postponed(progress, Pace(None, ready_at, slow), page.plain)

    if step is outcomes.NO_WEB_PAGE:
        return Postponed(Progress(urls.normalize(page.url) or page.url, is_plain=True), Pace(None, 0, slow))
    if isinstance(step, FetchError):
        log.info("fetch.failed", kind=step.kind, status=step.status)
        if step.status in (404, 410):
            # Or a replay would bring the page back.
            context.archive.forget_latest(page.url)
        reason = f"http-{step.status}" if step.kind == "http-error" else step.kind
        status = Status.SKIPPED if step.skipped else Status.FAILED
        sitemaps = _sitemaps_despite(context, page, step)
        retry = step.retryable and not _is_for_members(context, page, step)
        return Dropped(status, reason, step.message, retry, pace=Pace(None, 0, slow), sitemaps=sitemaps)
    return step, Pace(step.delay_ms, started + step.delay_ms, slow)


def _is_for_members(context: Context, page: Page, error: FetchError) -> bool:
    """Whether this is a link, such as "My account", that leads to a sign-in page on any day."""
    if not isinstance(error, outcomes.SignInWall) or page.depth == 0 or page.is_sitemap:
        return False
    # In a first run, only the address tells such a link from a page behind a passing wall.
    if not (context.run.previous or is_personal(page.url)):
        return False
    latest = context.archive.latest(page.url)
    # Earlier versions stored the sign-in page in the link's place.
    return latest is None or walls.at_forbidden_address(page.url, latest.snapshot.url) is not None


def _is_for_browser(context: Context, page: Page, config: SourceConfig, got: outcomes.Fetched) -> bool:
    if context.job.fetch.render_policy != "on-shell-warning" or page.is_sitemap or got.snapshot.content_type != "html":
        return False
    if config.needs_browser:
        return True
    return context.runtime.isolate(parsing.is_shell, got.snapshot, context.job.extract.preparation)


def _sitemaps(page: Page, got: _Success) -> list[str]:
    return list(filter(urls.is_fetchable, got.sitemaps)) if page.n == page.seed else []


def _save_latest(archive: Archive, page: Page, got: outcomes.Fetched, pace: Pace, variant: str = "") -> FetchReport:
    """Without a `variant` the snapshot is never revalidated: a shell can stay the same while its page changes."""
    latest = Latest(got.snapshot.info, variant, _sitemaps(page, got), page.is_sitemap)
    archive.put_latest(page.url, latest)
    return FetchReport(latest.snapshot, latest.sitemaps, pace, got.render_escalation, notes=got.notes, variant=variant)
