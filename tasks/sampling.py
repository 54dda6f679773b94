"""Reading a few of a job's pages in this process, with no run."""

import random
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from tasks import parsing
from tasks.archive import Archive
from tasks.job import Crawl, Extract, Fetch, Job
from tasks.sources import Sources, read_file
from traverse.errors import InvalidJob, TraverseError
from traverse.fetch import urls
from traverse.fetch.network import Network
from traverse.fetch.outcomes import FetchError
from traverse.fetch.scope import Scope
from traverse.fetch.snapshot import Snapshot
from traverse.fetch.source import Driver, FetchResult
from traverse.prepare.prepared import ContentType, PreparationFailed, Prepared

_PAGES_PER_SEED = 5
_SITEMAPS_PER_SEED = 5


@dataclass
class Sample:
    pages: list[tuple[ContentType, Prepared]] = field(default_factory=list)
    # Why each of the other sampled pages gave no text.
    faults: list[str] = field(default_factory=list)
    # How many pages the whole job has, and the most that it can have.
    likely_pages: float = 0
    most_pages: float = 0


def prepare_source(source: str, fetch: Fetch, extract: Extract, network: Network) -> Prepared:
    """Of one URL or file."""
    read: Snapshot | FetchError | None
    if urls.normalize(source):
        result = Driver("live", None, network, None).fetch(fetch.source(source, ""))
        read = result.snapshot or result.error
    elif Path(source).is_file():
        read = read_file(Path(source).absolute(), "", fetch.max_bytes)
    else:
        raise InvalidJob(f"{urls.redact(source)} is not a file, nor a URL that begins with http:// or https://")
    if isinstance(read, FetchError):
        raise TraverseError(f"{urls.redact(source)}: {read.message}")
    assert read
    return parsing.prepare_snapshot(read, extract.preparation)


class Sampler:
    """With an archive, pages come from its snapshots and not from the network."""

    def __init__(self, job: Job, network: Network, archive: Archive | None = None) -> None:
        self._job = job
        self._archive = archive
        self._driver = Driver("live", None, network, None)
        self._random = random.Random(0)
        self._sample = Sample()

    def sample(self, sources: Sources, size: int) -> Sample:
        sample, crawl = self._sample, self._job.crawl
        chosen = sources.spread(max(1, size // _PAGES_PER_SEED) if crawl else size)
        for url, path in chosen:
            result = self._read(url, path)
            likely = most = 1.0
            if crawl and result.snapshot and not path:
                likely, most = self._explore(crawl, url, result.snapshot, result.sitemaps, size // len(chosen) - 1)
            sample.likely_pages += likely * sources.count / len(chosen)
            sample.most_pages += most * sources.count / len(chosen)
        return sample

    def _explore(
        self, crawl: Crawl, seed: str, page: Snapshot | None, sitemaps: tuple[str, ...], size: int
    ) -> tuple[float, float]:
        """Follows links at random, as the first pages of a crawl are seldom typical. Returns the site's size."""
        assert page
        scope = Scope(urls.origin(page.url if urls.same_site(seed, page.url) else seed), crawl.include, crawl.exclude)
        depths, depth = {seed: 0, page.url: 0}, 0
        waiting: list[str] = []
        # How many of the pages that were read link to each URL.
        sightings: Counter[str] = Counter()
        listed = self._listed(list(sitemaps) or [f"{scope.origin}/sitemap.xml"], scope) if crawl.sitemaps else []
        for left in reversed(range(size + 1)):
            if depth != crawl.max_depth:
                links = parsing.find_links(page, scope, False)[0].pages if page and page.content_type == "html" else []
                sightings.update(set(links))
                for link in dict.fromkeys(links if depth else links + listed):
                    if link not in depths:
                        depths[link] = depth + 1
                        waiting.append(link)
            if not (left and waiting):
                break
            url = waiting.pop(self._random.randrange(len(waiting)))
            page, depth = self._read(url, None).snapshot, depths[url]
        known = 1 + sum(map(bool, depths.values()))
        if not any(depths[url] != crawl.max_depth for url in waiting):
            return min(known, crawl.max_pages), min(known, crawl.max_pages)
        # Chao's estimate of how many were never seen: the more URLs were seen only once, the more there are.
        seen = Counter(sightings[url] for url in depths if depths[url] > 1)
        return min(known + seen[1] * (seen[1] - 1) / (2 * seen[2] + 2), crawl.max_pages), crawl.max_pages

    def _listed(self, sitemaps: list[str], scope: Scope) -> list[str]:
        pages: list[str] = []
        for _ in range(_SITEMAPS_PER_SEED):
            if sitemaps and (snapshot := self._fetch(sitemaps.pop(0), is_sitemap=True).snapshot):
                found = parsing.find_links(snapshot, scope, True)[0]
                pages += found.pages
                sitemaps += [url for url in found.sitemaps if urls.same_site(scope.origin, url)]
        return pages

    def _read(self, url: str, path: Path | None) -> FetchResult:
        if path:
            read = read_file(path, url, self._job.fetch.max_bytes)
            result = FetchResult(read) if isinstance(read, Snapshot) else FetchResult(error=read)
        else:
            result = self._fetch(url)
        fault = result.error.message if result.error else "no earlier run stored it"
        if result.snapshot:
            try:
                prepared = parsing.prepare_snapshot(result.snapshot, self._job.extract.preparation)
                self._sample.pages.append((result.snapshot.content_type, prepared))
                return result
            except PreparationFailed as error:
                fault = str(error)
        self._sample.faults.append(f"{urls.redact(url)}: {fault}")
        return result

    def _fetch(self, url: str, *, is_sitemap: bool = False) -> FetchResult:
        if self._archive is None:
            return self._driver.fetch(self._job.fetch.source(url, url), any_media=is_sitemap)
        latest = self._archive.latest(url)
        return (
            FetchResult(self._archive.snapshot(latest.snapshot), sitemaps=(*latest.sitemaps,))
            if latest
            else FetchResult()
        )
