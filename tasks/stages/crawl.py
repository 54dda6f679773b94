"""The crawl stage: from a snapshot to the links that the frontier has not seen."""

from functools import partial

from tasks.model.live import Unit
from tasks.model.reports import Crawled
from tasks.model.tables import fingerprint
from tasks.runtime.body_memory import BODIES, size_of
from tasks.runtime.context import Context, Done
from tasks.stages.runner import alone
from traverse.fetch.crawl_policy import CrawlPolicy


def crawl(context: Context, units: dict[str, Unit]) -> list[Done]:
    """Parses each unit's stored page or sitemap, and reports its new links as `Crawled`."""
    assert context.job.crawl
    policy = CrawlPolicy(**dict(context.job.crawl))
    results = [alone(context, each, unit, partial(_find_links, context, policy, unit)) for each, unit in units.items()]
    # Most links were seen long ago. Dropping them here saves work for the coordinator, of which a run has only one.
    reports = [done.report for done in results if isinstance(done.report, Crawled)]
    links = list(dict.fromkeys(link for report in reports for link in report.links))
    marks = context.ledger.read(context.names.seen, list(map(fingerprint, links)))
    new = {link for link, mark in zip(links, marks, strict=True) if mark is None}
    for report in reports:
        report.links = [link for link in report.links if link in new]
    return results


def _find_links(context: Context, policy: CrawlPolicy, unit: Unit) -> Done:
    page = unit.page
    assert page.snapshot
    if not (page.is_sitemap or policy.has_links(page.snapshot, unit.origin)):
        return Done(Crawled())
    with BODIES.room(size_of(page.snapshot, context.job.fetch.max_bytes)):
        snapshot = context.archive.snapshot(page.snapshot)
        found = context.runtime.isolate(policy.find_links, snapshot, unit.origin, page.is_sitemap)
    links = list(found.pages)
    return Done(Crawled(links, found.sitemaps, found.traps, found.redacted, found.warning, is_dead_end=not links))
