"""The rules of a crawl, with no I/O. The library's crawler, a job's frontier and the estimate all apply them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from traverse.base.url_params import shared_sessions, without_tracking
from traverse.fetch import urls
from traverse.fetch.links import Links, links
from traverse.fetch.outcomes import FetchError
from traverse.fetch.scope import Scope
from traverse.fetch.sitemaps import parse_sitemap
from traverse.fetch.snapshot import Snapshot, SnapshotInfo

MAX_SITEMAPS = 50_000


@dataclass(frozen=True)
class CrawlPolicy:
    """The settings of a crawl from one seed, and the decisions that depend on them."""

    max_pages: int
    max_depth: int | None
    include: Sequence[str]
    exclude: Sequence[str]
    sitemaps: bool
    origins: Sequence[str] = ()
    ignore_params: Sequence[str] = ()

    def limit_reached(self, depth: int, admitted: int) -> Literal["max-depth", "max-pages"] | None:
        """The limit that keeps out a new URL at `depth`, after `admitted` pages. Either makes the crawl truncated."""
        if self.max_depth is not None and depth > self.max_depth:
            return "max-depth"
        return "max-pages" if admitted >= self.max_pages else None

    def redirect_refusal(self, final_url: str, depth: int) -> str | None:
        """Why a page that ended at `final_url` is skipped, or None. The seed, at depth 0, never is."""
        if depth and Scope(urls.origin(final_url), exclude=self.exclude).refusal(final_url) == "excluded":
            return f"it redirects to {final_url}, which crawl.exclude names"
        return None

    def first_sitemaps(self, origin: str, listed: Sequence[str], seed_error: FetchError | None = None) -> list[str]:
        """The sitemaps to start from: those `listed` in robots.txt, or else the usual one.

        A seed that failed for good, as with a 404, still has them read. One that a later run could fetch does not.
        """
        if not self.sitemaps or (seed_error and seed_error.retryable):
            return []
        return list(filter(urls.is_fetchable, listed)) or [f"{origin}/sitemap.xml"]

    def find_links(self, snapshot: Snapshot, origin: str, is_sitemap: bool = False) -> Links:
        """Parse a page or a sitemap, and sort its links for a crawl of `origin`. Those out of scope are dropped."""
        if is_sitemap:
            parsed = parse_sitemap(snapshot.data, snapshot.url)
        elif self.has_links(snapshot, origin):
            parsed = Links(links(snapshot.body, snapshot.url))
        else:
            return Links()
        scope = self._scope(origin)
        parsed.pages = list(dict.fromkeys(map(scope.secured, parsed.pages)))
        found = Links(sitemaps=list(filter(urls.is_fetchable, parsed.sitemaps)), warning=parsed.warning)
        found.traps += map(urls.redact, filter(urls.is_too_long, parsed.sitemaps))
        asked_url = (*snapshot.redirects, snapshot.url)[0]
        ignored = [*self.ignore_params, *shared_sessions(parsed.pages, snapshot.url, asked_url)]
        for link in dict.fromkeys(without_tracking(link, ignored) for link in parsed.pages):
            match scope.refusal(link):
                case None if urls.holds_secret(link):
                    found.redacted.append(urls.redact(link))
                case None:
                    found.pages.append(link)
                case "trap":
                    found.traps.append(urls.redact(link))
        if is_sitemap and parsed.pages and all(scope.refusal(link) == "off-origin" for link in parsed.pages):
            other = urls.origin(parsed.pages[0])
            found.warning = f"its pages are not on {origin}; to read them, start from {other} or add it to origins"
        return found

    def has_links(self, snapshot: Snapshot | SnapshotInfo, origin: str) -> bool:
        """Whether a crawl of `origin` follows this page's links."""
        return snapshot.content_type == "html" and self._scope(origin).has_origin(urls.origin(snapshot.url))

    def sitemap_refusal(self, url: str, origin: str, admitted: int) -> str | None:
        """Why a crawl of `origin` that has admitted so many sitemaps does not read this one, or None."""
        if not (urls.same_site(origin, url) or self._scope(origin).has_origin(urls.origin(url))):
            return "it is on another site"
        return f"the site has over {MAX_SITEMAPS:,}" if admitted >= MAX_SITEMAPS else None

    def _scope(self, origin: str) -> Scope:
        return _shared_scope(origin, tuple(self.include), tuple(self.exclude), tuple(self.origins))


# Every page of a crawl has the same.
_shared_scope = lru_cache(64)(Scope)


def crawl_origin(seed_url: str, final_url: str) -> str:
    """The origin to crawl: where the seed redirected to if that is on its site, and otherwise its own."""
    return urls.origin(final_url if urls.same_site(seed_url, final_url) else seed_url)
