"""Long lists and many seeds wait in the bucket, and the run has the same pages as if they did not."""

from collections import Counter

import pytest

from tasks.control import resume, submit
from tasks.control.sources import Sources
from tasks.coordinator import host_queues
from tasks.model import tables
from tasks.model.job import parse_job
from tasks.model.stored import Status
from tasks.model.stored_run import Caps
from tasks.state import manifest
from tests.support.shop import MODEL, SCHEMA
from tests.tasks.simulation.world import ENVIRON, LEASE_MS, Process, World
from traverse.fetch import urls
from traverse.fetch.outcomes import Fetched


def start(sources, site=None, seed=1, faults=False, **keys):
    job = parse_job({"sources": sources, "targetSchema": SCHEMA, "provider": MODEL} | keys)
    world = World(seed, job, site or dict.fromkeys(sources, "<p>SKU: A-1</p>"))
    if not faults:
        world.faults_left = 0
    with Sources(job, None) as listed:
        return world, submit.submit(world.stores, job, listed, ENVIRON).id


def rows(world, run_id):
    run = world.finish(run_id, 100_000)
    return list(manifest.rows_in_order(world.ledger, world.stores.archive, run))


def records(world, run_id, *names):
    return sum(len(world.ledger.data[getattr(tables.RunTables(run_id), name)]) for name in names)


def fetch(world, count):
    while len(world.fetched) < count:
        world.step()


def pages_of(host, count):
    return [f"https://{host}.example/{n}" for n in range(count)]


@pytest.fixture
def paced(monkeypatch):
    advance = Process.advance

    def with_delay(*arguments, **options):
        got = advance(*arguments, **options)
        return Fetched(got.snapshot, delay_ms=1000) if isinstance(got, Fetched) else got

    monkeypatch.setattr(Process, "advance", with_delay)


@pytest.fixture
def short_parts(monkeypatch):
    monkeypatch.setattr(submit, "_PART_PAGES", 5)
    monkeypatch.setattr(host_queues, "SHARE", 2)
    monkeypatch.setattr(host_queues, "_LOW", 1)


@pytest.mark.parametrize("keys", [{}, {"crawl": {"maxPages": 2}}], ids=["list", "crawl"])
def test_a_paced_host_holds_only_its_share_in_the_ledger(paced, keys):
    world, run_id = start(pages_of("a", 5000), **keys)

    fetch(world, 20)

    assert records(world, run_id, "frontier") <= host_queues.SHARE + 20
    assert records(world, run_id, "seeds") <= host_queues.SHARE + 20


def test_a_list_sorted_by_host_keeps_every_host_busy(paced):
    world, _ = start([url for host in "abc" for url in pages_of(host, 2100)])

    fetch(world, 60)

    fetched = Counter(map(urls.host, world.fetched))
    assert min(fetched[f"{host}.example"] for host in "abc") >= 15


def test_a_cancelled_list_gets_its_rows_without_entering_the_ledger(paced):
    world, run_id = start(pages_of("a", 7000))
    fetch(world, 5)

    resume.cancel(world.stores, run_id)
    most = 0
    while run_id in world.ledger.data[tables.RUNS]:
        world.step()
        most = max(most, records(world, run_id, "frontier", "seen", "rows"))

    assert most < 3000
    assert [row.n for row in rows(world, run_id)] == list(range(7000))


def linked_sites():
    site = {}
    for host, count in (("a", 30), ("b", 3), ("c", 12)):
        for n, url in enumerate(pages_of(host, count)):
            links = "".join(f'<a href="/{(n * step + 7) % count}">More</a>' for step in (2, 5))
            site[url] = f"<p>SKU: A-{n}</p>{links}"
    return site


SEEDS = [*pages_of("a", 9), *pages_of("b", 1), *pages_of("c", 4), "https://a.example/20", "https://a.example/missing"]
CRAWL = {"maxPages": 3}


def tree(found):
    return sorted((row.url, row.seed, row.depth, row.status) for row in found)


@pytest.fixture(scope="module")
def crawled_in_one_part():
    return tree(rows(*start(SEEDS, linked_sites(), crawl=CRAWL)))


@pytest.mark.parametrize("seed", range(4))
def test_a_crawl_has_the_same_pages_when_its_seeds_wait(crawled_in_one_part, short_parts, seed):
    assert tree(rows(*start(SEEDS, linked_sites(), seed, crawl=CRAWL))) == crawled_in_one_part


@pytest.mark.parametrize("keys", [{}, {"crawl": {"maxPages": 1}}], ids=["list", "crawl"])
@pytest.mark.parametrize("seed", range(8))
def test_every_listed_page_is_read_through_faults_a_cancel_and_a_resume(short_parts, seed, keys):
    sources = [*pages_of("a", 11), *pages_of("b", 2), *pages_of("c", 6), "https://a.example/last"]
    world, run_id = start(sources, seed=seed, faults=True, **keys)
    fetch(world, seed * 2)
    resume.cancel(world.stores, run_id)
    assert [row.url for row in rows(world, run_id)] == sources

    world.faults_left = 0
    resume.resume(world.stores, run_id, Caps(), ENVIRON, LEASE_MS)

    assert [(row.url, row.status) for row in rows(world, run_id)] == [(url, Status.SUCCESS) for url in sources]
