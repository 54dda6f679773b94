"""What follows from each report: the path of a page from the frontier to the manifest."""

from urllib.parse import urlsplit

from msgspec.structs import replace

from storage.buckets import is_object
from tasks.coordinator import (
    calls,
    duplicates,
    frontier,
    handover,
    host_outages,
    host_queues,
    template_groups,
    unmatched,
    window,
)
from tasks.coordinator.transaction import Transaction
from tasks.model.live import TRIES, Refused, Stage, Unit
from tasks.model.reports import (
    SNAPSHOT_ARCHIVED,
    AnyReport,
    Assembled,
    Broke,
    Called,
    Crawled,
    Deferred,
    Denied,
    Dropped,
    FetchReport,
    FollowUps,
    Halted,
    HandedBack,
    LearnReport,
    Postponed,
    PrepareReport,
    Recovered,
)
from tasks.model.stored import NOT_SELECTED, NOT_TRIED, Extracted, Page, Status
from tasks.model.stored_run import RunStop, remark
from tasks.state import counters
from traverse.fetch import urls
from traverse.fetch.media import is_download_only


def launch(transaction: Transaction, page: Page) -> None:
    """Lets a page from the frontier into the window."""
    window.enter(transaction)
    if page.snapshot:
        _prepare(transaction, page)
    elif transaction.state.fetches_no_more or (page.is_sitemap and frontier.is_full(transaction, page)):
        if not transaction.state.fetches_no_more:
            remark(transaction.run.notes, "max-pages", urls.redact(page.url))
        apply(transaction, Unit(Stage.FETCH, page), Halted())
    elif why := host_outages.why_untried(transaction, page):
        window.leave(transaction)
        host_queues.release(transaction, page, None)
        _end_unfetched(transaction, [Refused(page, why)])
    else:
        stage = Stage.RENDER if _is_for_browser(transaction, page) else Stage.FETCH
        origin = frontier.cookie_origin(transaction, page)
        transaction.start(Unit(stage, host_outages.as_trial(transaction, page), origin=origin))


def _is_for_browser(transaction: Transaction, page: Page) -> bool:
    if is_object(page.url):
        return False
    if transaction.job.fetch.render_policy != "always" or transaction.job.fetch.mode != "live":
        return page.plain is not None
    if page.progress and page.progress.is_plain:
        return False
    return not page.is_fetched_as_sitemap and not is_download_only(urlsplit(page.url).path)


def apply(transaction: Transaction, unit: Unit, report: AnyReport) -> None:
    """Moves a unit's page on, as its report says. The caller has already retired the unit."""
    page = unit.page
    match report:
        case FetchReport():
            host_queues.release(transaction, page, report.pace)
            _end_unfetched(transaction, host_outages.on_answered(transaction, page))
            _note_rendering(transaction, page, report)
            fetched = replace(page, snapshot=report.snapshot, progress=None, plain=None, render=report.render)
            fetched.variant = report.variant
            _on_fetched(transaction, fetched, report)
        case Postponed():
            host_queues.release(transaction, page, report.pace)
            postponed = replace(page, progress=report.progress, plain=report.plain)
            postponed.needs_body |= report.needs_body
            host_queues.enqueue(transaction, [postponed], first=True)
            window.leave(transaction)
        case Crawled():
            frontier.take_turn(transaction, page, report)
        case PrepareReport():
            unmatched.on_prepared(transaction.run, report)
            duplicates.on_prepared(transaction, page, report)
        case LearnReport():
            assert unit.group
            template_groups.on_learned(transaction, unit.group, report)
        case Called():
            calls.on_called(transaction, unit, report)
        case Deferred():
            calls.on_deferred(transaction, unit, report)
        case Recovered() | Halted() if unit.stage is Stage.CALL:
            calls.on_unsent(transaction, unit, report if isinstance(report, Recovered) else None)
        case Halted() if unit.group:
            template_groups.on_learned(transaction, unit.group, None)
        case Halted():
            _drop(transaction, unit, _stopped(transaction))
        case FollowUps():
            calls.on_follow_ups(transaction, page, report)
        case Assembled():
            _close(transaction, page, report.status, report.extracted, **_facts(report))
        case Dropped():
            _drop(transaction, unit, report)
        case Broke():
            counters.count(transaction.state, f"lost {unit.stage}")
            _on_broke(transaction, unit, report)
        case HandedBack():
            handover.on_handed_back(transaction, unit)
        case Denied():
            _on_denied(transaction, unit, report)


def _on_fetched(transaction: Transaction, page: Page, report: FetchReport) -> None:
    if page.turn is not None:
        if page.n == page.seed and not page.is_sitemap:
            frontier.settle_origin(transaction, page)
        _note_sitemaps(transaction, page, report.sitemaps)
        if report.is_sitemap:
            page = frontier.seed_as_sitemap(transaction, page)
        transaction.start(Unit(Stage.CRAWL, page, origin=transaction.seeds[str(page.seed)].origin))
    if not page.is_sitemap and frontier.landed(page) == page.url:
        _prepare(transaction, page)
        return
    # In a crawl, a redirected page waits for its turn to learn if it is a duplicate. It leaves the window meanwhile,
    # or such pages could fill it and shut out the earlier page that they wait for.
    window.leave(transaction)
    if page.turn is None:
        frontier.settle_redirect(transaction, page)


def _note_rendering(transaction: Transaction, page: Page, report: FetchReport) -> None:
    if report.snapshot.cut_short:
        remark(transaction.run.notes, "actions-cut-short", page.url, report.snapshot.cut_short)
    for what, detail in report.notes.items():
        remark(transaction.run.notes, what, page.url, detail)


def _note_sitemaps(transaction: Transaction, page: Page, listed: list[str]) -> None:
    if page.n == page.seed and not page.is_sitemap:
        page.sitemaps = frontier.policy_of(transaction).first_sitemaps(transaction.seeds[str(page.seed)].origin, listed)


def _prepare(transaction: Transaction, page: Page) -> None:
    unit = Unit(Stage.PREPARE, page)
    url = frontier.landed(page)
    if not transaction.job.extract.selects(url):
        what = "it" if url == page.url else f"{url}, to which it redirects"
        _drop(transaction, unit, Dropped(Status.SKIPPED, NOT_SELECTED, f"extract.only does not match {what}"))
    elif transaction.state.fetches_no_more:
        _drop(transaction, unit, _stopped(transaction))
    else:
        transaction.state.tried += bool(transaction.run.trial_pages)
        transaction.start(unit)


def _on_broke(transaction: Transaction, unit: Unit, broke: Broke) -> None:
    if unit.stage is Stage.CALL:
        calls.on_lost(transaction, unit, broke)
    elif unit.tries + 1 < TRIES:
        # Units that died together twice go on one at a time, so that only the one at fault uses up its tries.
        at = transaction.next_slot(transaction.now, 1000) if unit.tries else 0
        transaction.restart(unit, at, tries=unit.tries + 1)
    elif unit.group:
        template_groups.on_learned(transaction, unit.group, None)
    else:
        detail = f"the {unit.stage} stage broke {TRIES} times: {broke.detail}"
        _drop(transaction, unit, Dropped(Status.FAILED, broke.reason, detail, retry=True))


def _on_denied(transaction: Transaction, unit: Unit, denied: Denied) -> None:
    if unit.stage is Stage.CALL:
        calls.on_denied(transaction, unit, denied)
    elif unit.group:
        template_groups.on_learned(transaction, unit.group, None)
    else:
        _drop(transaction, unit, Dropped(Status.FAILED, RunStop.STORE_REFUSED.value, denied.detail, retry=True))


def _stopped(transaction: Transaction) -> Dropped:
    if transaction.state.has_tried_enough and not transaction.run.stop:
        return Dropped(Status.SKIPPED, NOT_TRIED)
    return Dropped(Status.SKIPPED, transaction.run.stop or "max-pages", retry=True)


def _drop(transaction: Transaction, unit: Unit, why: Dropped) -> None:
    page = unit.page
    if unit.stage is Stage.ASSEMBLE:
        _close(transaction, page, why.status, None, **_facts(why))
    elif unit.stage is Stage.CRAWL:
        _note_unread(transaction, page, why)
        frontier.take_turn(transaction, page, Crawled())
    elif unit.stage is Stage.PREPARE:
        window.leave(transaction)
        if why.reason == SNAPSHOT_ARCHIVED and _may_fetch_again(transaction, page):
            frontier.fetch_again(transaction, page)
        else:
            ended = replace(page, snapshot=None) if why.refetch else page
            transaction.end(ended, why.status, extracted=why.extracted, **_facts(why))
    else:
        window.leave(transaction)
        host_queues.release(transaction, page, why.pace)
        if host_outages.is_refusal(why):
            _end_unfetched(transaction, host_outages.on_refused(transaction, page, why))
        else:
            if why.retry or why.status is Status.SKIPPED:
                failed = host_outages.on_inconclusive(transaction, page)
            else:
                failed = host_outages.on_answered(transaction, page)
            _end_unfetched(transaction, [*failed, Refused(page, why)])


def _may_fetch_again(transaction: Transaction, page: Page) -> bool:
    """Only for a snapshot from before a `resume`, so that it happens once. A file has no site to ask."""
    is_old = page.earlier is not None and page.earlier.snapshot == page.snapshot
    return is_old and transaction.job.fetch.mode == "live" and not page.url.startswith("file:")


def _end_unfetched(transaction: Transaction, refused: list[Refused]) -> None:
    for each in refused:
        if not each.why.retry:
            _note_sitemaps(transaction, each.page, each.why.sitemaps)
        if each.page.is_sitemap:
            _note_unread(transaction, each.page, each.why)
        else:
            transaction.end(each.page, each.why.status, **_facts(each.why))
        frontier.take_turn(transaction, each.page, Crawled())


def _note_unread(transaction: Transaction, page: Page, why: Dropped) -> None:
    # `resume` reads a site's sitemaps again.
    if page.is_sitemap and why.retry and not transaction.run.stop:
        transaction.run.totals.retryable += 1
    if why.detail:
        what = "sitemap-unread" if page.is_sitemap else "links-unread"
        remark(transaction.run.notes, what, urls.redact(page.url), why.detail)


def _facts(end: Dropped | Assembled) -> dict[str, object]:
    return {"reason": end.reason, "detail": end.detail, "retry": end.retry}


def _close(transaction: Transaction, page: Page, status: Status, extracted: Extracted | None, **facts: object) -> None:
    page_calls = calls.close(transaction, page)
    template_groups.on_ended(transaction, page_calls, extracted if status is Status.SUCCESS else None)
    facts |= {"extracted": extracted, "template": page_calls.template, "template_saved": page_calls.template_saved}
    transaction.end(
        page_calls.page, status, spend=page_calls.spend, reused=page_calls.reused, saved=page_calls.saved, **facts
    )
    window.leave(transaction)
