"""Which URLs become pages of a run, by the rules in `traverse.fetch.crawl_policy`.

Pages are fetched in parallel, but a page's links are admitted only after those of every earlier page of its site.
The set of pages is then that of a sequential breadth-first search, on any number of workers.
"""

from msgspec.structs import replace

from tasks.coordinator import duplicates, host_queues, trial
from tasks.coordinator.transaction import Transaction
from tasks.model.live import PendingLinks, Seed, SiteOrder
from tasks.model.reports import Crawled
from tasks.model.stored import DUPLICATE, SITEMAP, Page, Status, credential_row
from tasks.model.stored_run import remark
from tasks.model.tables import fingerprint
from traverse.fetch import urls
from traverse.fetch.crawl_policy import CrawlPolicy, crawl_origin
from traverse.fetch.links import REDACTED, Links


def landed(page: Page) -> str:
    """The page's URL after redirects."""
    return page.snapshot.url if page.snapshot else page.url


def admit_listed(transaction: Transaction, pages: list[Page]) -> None:
    """Takes in one part of the run's listing: its sources, or after `resume` every page that it had."""
    transaction.seen.load(fingerprint(page.url) for page in pages)
    if transaction.job.crawl:
        transaction.seeds.load(str(page.seed) for page in pages if page.seed not in (None, page.n))
        transaction.site_orders.load(urls.origin(page.url) for page in pages if page.seed == page.n)
    queued = []
    for page in map(_without_credential, pages):
        is_redacted = page.earlier is not None and page.earlier.reason == "credential-in-url"
        is_new = _claim(transaction, REDACTED + page.url if is_redacted else page.url)
        if page.snapshot:
            transaction.seen[fingerprint(duplicates.redirect_target(transaction, page) or page.snapshot.url)] = 1
        if page.seed == page.n:
            transaction.seeds[str(page.n)] = Seed(urls.origin(page.url), urls.origin(page.url))
            settle_origin(transaction, page)
            for sitemap in _sitemaps(transaction, page, page.sitemaps):
                queued.append(replace(sitemap, turn=_next_turn(transaction, page.n)))
        if page.seed is not None:
            transaction.seeds[str(page.seed)].admitted += 1

        if page.earlier and not page.earlier.retry:
            duplicates.remember(transaction, page.earlier)
            transaction.record(page.earlier)
        elif not is_new and not page.earlier and page.seed is None:
            _end_as_duplicate(transaction, page)
        else:
            if page.seed is not None and not page.snapshot:
                page.turn = _next_turn(transaction, page.seed)
            queued.append(page)
    host_queues.enqueue(transaction, queued)


def skip_listed(transaction: Transaction, pages: list[Page]) -> None:
    """Gives listed pages of a stopped run their rows at once, so that nothing else of them enters the ledger."""
    transaction.seen.load(fingerprint(page.url) for page in pages)
    for page in pages:
        if page.earlier and not page.earlier.retry:
            transaction.record(page.earlier)
        elif not page.earlier and page.seed is None and transaction.seen.get(fingerprint(page.url)):
            _end_as_duplicate(transaction, page)
        else:
            transaction.end(page, Status.SKIPPED, reason=transaction.run.stop, retry=True)


def expect_seeds(transaction: Transaction, seeds: list[Page]) -> None:
    """Marks seeds as seen, and keeps their turns and places ahead of all other pages, for `admit_seeds`."""
    transaction.site_orders.load(urls.origin(seed.url) for seed in seeds)
    transaction.hosts.load(host_queues.name_of(seed) for seed in seeds)
    for seed in seeds:
        transaction.seen[fingerprint(seed.url)] = 1
        order = _order_of(transaction, urls.origin(seed.url))
        order.serving -= 1
        order.seeds_due += 1
        host_queues.keep_place(transaction, seed)


def admit_seeds(transaction: Transaction, seeds: list[Page]) -> None:
    """Takes in seeds that were expected. Those of one host must come in their order."""
    transaction.site_orders.load(urls.origin(seed.url) for seed in seeds)
    for seed in seeds:
        site = urls.origin(seed.url)
        transaction.seeds.add(str(seed.n), Seed(site, site, admitted=1))
        order = transaction.site_orders[site]
        seed.turn = -order.seeds_due
        order.seeds_due -= 1
        host_queues.fill_place(transaction, seed)


def settle_origin(transaction: Transaction, seed: Page) -> None:
    """A seed that redirects within its site sets the crawl's origin where it lands."""
    transaction.seeds[str(seed.n)].origin = crawl_origin(seed.url, landed(seed))
    if not urls.same_site(seed.url, landed(seed)):
        remark(transaction.run.notes, "seed-moved", seed.url, landed(seed))


def seed_as_sitemap(transaction: Transaction, seed: Page) -> Page:
    """Ends a seed that is a sitemap or a feed, and returns the sitemap that takes its turn."""
    _claim(transaction, f"sitemap {seed.url}")
    # `resume` reads again the sitemaps that a seed's row lists.
    listed = replace(seed, sitemaps=list(dict.fromkeys([seed.url, *seed.sitemaps])))
    transaction.end(listed, Status.SKIPPED, reason=SITEMAP, detail="it is a sitemap or a feed, read for its pages")
    return replace(seed, is_sitemap=True)


def cookie_origin(transaction: Transaction, page: Page) -> str:
    """In a crawl, the source's origin that gets `fetch.cookies` while this page is fetched."""
    if page.seed is None or not transaction.job.fetch.cookies:
        return ""
    origin = urls.origin(page.url)
    return origin if transaction.site_orders.get(origin) else transaction.seeds[str(page.seed)].site


def is_full(transaction: Transaction, page: Page) -> bool:
    """Whether the crawl from this page's seed has admitted `maxPages`."""
    return policy_of(transaction).limit_reached(0, transaction.seeds[str(page.seed)].admitted) is not None


def settle_redirect(transaction: Transaction, page: Page) -> None:
    """Queue a redirected page for extraction, unless its final URL is excluded or belongs to another page."""
    url = landed(page)
    refusal = policy_of(transaction).redirect_refusal(url, page.depth) if transaction.job.crawl else None
    if refusal:
        transaction.end(page, Status.SKIPPED, reason="excluded", detail=refusal)
    elif _may_have_target(transaction, page):
        host_queues.enqueue(transaction, [replace(page, turn=None)])
    else:
        _end_as_duplicate(transaction, page)


def fetch_again(transaction: Transaction, page: Page) -> None:
    """Queues a page without its snapshot. If it redirects as before, it must not count as its own duplicate."""
    target = duplicates.redirect_target(transaction, page)
    if target and transaction.seen.get(fingerprint(target)) is not None:
        transaction.seen.pop(fingerprint(target))
    host_queues.enqueue(transaction, [replace(page, snapshot=None, render=None)])


def take_turn(transaction: Transaction, page: Page, found: Crawled) -> None:
    """Notes a page's links, and admits those of every page whose turn has now come."""
    if page.turn is None:
        return
    name = transaction.seeds[str(page.seed)].site
    order = transaction.site_orders[name]
    transaction.turns.add(f"{name} {page.turn}", PendingLinks(page, found))
    if page.turn != order.serving:
        return
    while order.serving < order.issued:
        key = f"{name} {order.serving}"
        if not transaction.turns.is_loaded(key):
            transaction.turns.load(
                f"{name} {turn}" for turn in range(order.serving, min(order.serving + 32, order.issued))
            )
        if transaction.turns.get(key) is None:
            return
        order.serving += 1
        _admit_links(transaction, transaction.turns.pop(key))


def _admit_links(transaction: Transaction, pending: PendingLinks) -> None:
    page = pending.page
    found = pending.found
    policy = policy_of(transaction)
    assert page.seed is not None
    if landed(page) != page.url and not page.is_sitemap:
        settle_redirect(transaction, page)
    if found.traps:
        remark(transaction.run.notes, "trap", found.traps[0], count=len(found.traps))
    if found.is_dead_end and page.n == page.seed and not (page.is_sitemap or page.sitemaps):
        remark(transaction.run.notes, "no-links", page.url)
    if found.warning:
        remark(transaction.run.notes, "sitemap-unread", page.url, found.warning)

    seed = transaction.seeds[str(page.seed)]
    links = Links(found.links, found.redacted).candidates
    marks = [fingerprint(link) for link in links]
    transaction.seen.load(marks)
    admitted = []
    for link, mark in zip(links, marks, strict=True):
        if transaction.seen.get(mark):
            continue
        url = link.removeprefix(REDACTED)
        limit = policy.limit_reached(page.depth + 1, seed.admitted)
        if limit:
            remark(transaction.run.notes, limit, url)
            break
        transaction.seen[mark] = 1
        seed.admitted += 1
        if not trial.admits(transaction, url):
            continue
        transaction.run.totals.pages += 1
        child = Page(transaction.state.next_page, url, page.depth + 1, page.seed)
        transaction.state.next_page += 1
        if url == link:
            child.turn = _next_turn(transaction, page.seed)
            admitted.append(child)
        else:
            transaction.record(credential_row(child))
    admitted = trial.hurry(transaction, admitted)
    host_queues.enqueue(transaction, admitted)
    _put_first(transaction, seed.site, _sitemaps(transaction, page, page.sitemaps + found.sitemaps))
    # Such a seed has led to no page, and a cancelled crawl may have a million of them.
    if page.n == page.seed and not (page.snapshot or page.sitemaps or page.is_sitemap or page.earlier):
        transaction.seeds.pop(str(page.n))


def _put_first(transaction: Transaction, site: str, sitemaps: list[Page]) -> None:
    """A sitemap's pages are at depth 1, so it goes before every page that waits, on a turn that has been served."""
    order = transaction.site_orders[site]
    for sitemap in reversed(sitemaps):
        order.serving -= 1
        sitemap.turn = order.serving
    if transaction.run.trial_pages:
        # A trial wants its few pages soon, and may never need the sitemaps.
        host_queues.enqueue(transaction, sitemaps)
    else:
        host_queues.enqueue(transaction, sitemaps[::-1], first=True)


def _without_credential(page: Page) -> Page:
    """A schedule or a resumed run may list a URL from before its parameter counted as a credential."""
    if page.snapshot or not urls.holds_secret(page.url):
        return page
    redacted = Page(page.n, urls.redact(page.url), page.depth)
    redacted.earlier = credential_row(redacted)
    return redacted


def _sitemaps(transaction: Transaction, page: Page, found: list[str]) -> list[Page]:
    assert page.seed is not None
    seed = transaction.seeds[str(page.seed)]
    transaction.seen.load(fingerprint(f"sitemap {url}") for url in found)
    sitemaps = []
    for url in found:
        if refusal := policy_of(transaction).sitemap_refusal(url, seed.origin, seed.sitemaps):
            remark(transaction.run.notes, "sitemap-unread", urls.redact(url), refusal)
        elif _claim(transaction, f"sitemap {url}"):
            seed.sitemaps += 1
            sitemaps.append(Page(page.seed, url, 0, page.seed, is_sitemap=True))
    return sitemaps


def policy_of(transaction: Transaction) -> CrawlPolicy:
    assert transaction.job.crawl
    return CrawlPolicy(**dict(transaction.job.crawl))


def _claim(transaction: Transaction, url: str) -> bool:
    """Marks a URL as seen, and says whether it was new."""
    mark = fingerprint(url)
    is_new = not transaction.seen.get(mark)
    transaction.seen[mark] = 1
    return is_new


def _may_have_target(transaction: Transaction, page: Page) -> bool:
    target = duplicates.redirect_target(transaction, page)
    if target is None:
        return True
    if transaction.job.crawl or page.place is None:
        return _claim(transaction, target)
    # A listed URL claims it when its place comes, so that the earlier of two gets it and not the quicker.
    return not transaction.seen.get(fingerprint(target))


def _next_turn(transaction: Transaction, seed: int) -> int:
    order = _order_of(transaction, transaction.seeds[str(seed)].site)
    order.issued += 1
    return order.issued - 1


def _order_of(transaction: Transaction, site: str) -> SiteOrder:
    order = transaction.site_orders.get(site) or SiteOrder()
    transaction.site_orders[site] = order
    return order


def _end_as_duplicate(transaction: Transaction, page: Page) -> None:
    transaction.end(page, Status.SKIPPED, reason=DUPLICATE, detail=f"another URL of this run leads to {landed(page)}")
