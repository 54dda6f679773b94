"""One page under several URLs: which counts, and what the table and the diff make of the others."""

import pytest

from tasks.control import resume, submit
from tasks.control.sources import Sources
from tasks.model.job import parse_job
from tasks.model.stored_run import Caps
from tasks.results.diff import diff
from tasks.results.table import Table
from tasks.state import manifest
from tests.support.shop import MODEL, SCHEMA
from tests.tasks.simulation.world import ENVIRON, LEASE_MS, Process, World
from traverse.errors import InvalidJob
from traverse.fetch.outcomes import Fetched
from traverse.fetch.snapshot import Snapshot

SHOP = "https://shop.example"
SHELL = f'<div id="root"></div><script>{"go();" * 400}</script>'


def page(body, canonical="/lamp"):
    tag = f'<link rel="canonical" href="{canonical}">' if canonical else ""
    return f"<html><head><title>Shop</title>{tag}</head><body>{body}</body></html>"


def item(number, canonical="/lamp"):
    return page(f'<p>SKU: A-{number}</p><a href="#reviews">Reviews</a>', canonical)


def links(*paths):
    return "".join(f'<a href="{path}">Lamp</a>' for path in paths)


class Redirecting(Process):
    def advance(self, config, progress, **options):
        url = self.world.site.get(config.url, "")
        if not url.startswith(SHOP):
            return super().advance(config, progress, **options)
        return Fetched(Snapshot.capture(self.world.site[url], source_id=config.source_id, url=url, content_type="html"))


class Shop(World):
    process_type = Redirecting

    def __init__(self, seed=0, faults=0):
        super().__init__(seed, None, {})
        self.faults_left = faults
        self.site_fault = lambda url: None

    def run(self, pages, folder=None, **keys):
        """Crawls from a home page that links to the pages in their order."""
        self.site = {SHOP + path: html for path, html in ({"/": links(*pages)} | pages).items()}
        given = {"sources": [SHOP], "crawl": {}, "fetch": {"minDelayMs": 0}, "targetSchema": SCHEMA, "provider": MODEL}
        self.job = parse_job(given | keys)
        self.pass_time(1000)
        with Sources(self.job, folder) as sources:
            return self.finish(submit.submit(self.stores, self.job, sources, ENVIRON).id)

    def paths(self, run, reason=None):
        rows = manifest.rows_in_order(self.stores.ledger, self.stores.archive, run)
        return [row.url.removeprefix(SHOP) for row in rows if row.reason == reason and row.url != f"{SHOP}/"]

    def changes(self, old, new, *further_back):
        return [(line["url"].removeprefix(SHOP), line["change"]) for line in diff(self.stores, old, new, further_back)]


def listed(paths):
    return {"sources": [SHOP + path for path in paths], "crawl": False}


@pytest.mark.parametrize("is_crawl", [True, False])
@pytest.mark.parametrize("seed", range(8))
def test_the_earliest_of_several_duplicates_counts_on_any_schedule(seed, is_crawl):
    pages = {f"/{name}": item(1) for name in ("sale/lamp", "lamp", "new/lamp", "top/lamp")}
    pages |= {f"/go/{n}": f"{SHOP}/rope" for n in range(4)}
    shop = Shop(seed, faults=10)

    keys = {} if is_crawl else listed(pages)
    run = shop.run(pages | {"/": links(*pages), "/rope": item(2, None)}, **keys)

    assert shop.paths(run) == ["/sale/lamp", "/go/0"]
    assert len(shop.paths(run, "duplicate")) == 6


@pytest.mark.parametrize(
    ("pages", "keys"),
    [
        ({"/a": item(1, "/"), "/b": item(2, "/")}, {}),
        ({"/a": item(1, "/a"), "/b": item(1, "/b")}, {}),
        ({"/a": item(1, None), "/b": item(1, None)}, {}),
        ({"/a": item(1, "http://["), "/b": item(1, "http://[")}, {}),
        ({"/a": page(SHELL, "/"), "/b": page(SHELL, "/")}, {}),
        ({f"/{name}": page(f"<h1>{name}</h1><p>SKU: A-1</p>") for name in "ab"}, {"extract": {"keep": ["p"]}}),
    ],
    ids=["wrong tag", "own tags", "no tags", "broken tags", "shells", "alike in the kept part"],
)
def test_different_pages_are_all_read(pages, keys):
    shop = Shop()
    assert shop.paths(shop.run(pages, **keys)) == ["/a", "/b"]


def test_a_page_counts_when_its_canonical_url_is_gone_and_a_duplicates_links_are_followed():
    shop = Shop()
    hidden = '<p>SKU: A-1</p><nav><a href="{}">More</a></nav>'
    pages = {"/": links("/lamp", "/a", "/b"), "/a": page(hidden.format("/")), "/b": page(hidden.format("/c"))}
    run = shop.run(pages | {"/c": item(3)}, extract={"links": False})

    assert shop.paths(run) == ["/a", "/c"]
    assert shop.paths(run, "duplicate") == ["/b"]


def test_links_lose_their_tags_and_the_parameters_that_the_job_names():
    shop = Shop()
    home = links("/lamp?utm_source=a", "/lamp;jsessionid=1F", "/lamp?ref=top", "/lamp?Sort_By=x&size=2", "/rope")
    pages = {
        "/": home,
        "/lamp": item(1),
        "/lamp?size=2": item(2),
        "/rope": f"{SHOP}/rope?ref=7",
        "/rope?ref=7": item(3),
    }
    run = shop.run(pages, crawl={"ignoreParams": ["ref", "sort_*"]})

    assert shop.paths(run) == ["/lamp", "/lamp?size=2", "/rope"]
    assert run.totals.pages == 4


@pytest.mark.parametrize("name", ["", "ref=", "?ref", "ref, sort"])
def test_a_parameter_is_named_alone(name):
    with pytest.raises(InvalidJob, match="ignoreParams lists names alone"):
        Shop().run({}, crawl={"ignoreParams": name})


def test_every_input_row_has_the_values_of_the_page_that_counts(tmp_path):
    pages = {"/lamp?utm_source=a": item(1, None), "/lamp": item(1, None), "/sale": item(1), "/rope": item(2)}
    (tmp_path / "urls.csv").write_text("id,url\n" + "".join(f"{n},{SHOP}{path}\n" for n, path in enumerate(pages)))
    shop = Shop()
    run = shop.run(pages, tmp_path, sources=[], sourcesFile="urls.csv", crawl=False)

    assert shop.paths(run, "duplicate") == ["/lamp", "/sale"]
    rows = [(row["url"].removeprefix(SHOP), row["sku"]) for row in Table(shop.stores, run)]
    assert rows == list(zip(pages, ["A-1", "A-1", "A-1", "A-2"], strict=True))


def test_a_resumed_run_knows_the_pages_that_it_has_read():
    shop = Shop()
    shop.site_fault = lambda url: url.endswith("/b") and 500
    run = shop.run({"/a": item(1), "/b": item(1)})
    assert shop.paths(run, "http-500") == ["/b"]
    shop.site_fault = lambda url: None

    run = shop.finish(resume.resume(shop.stores, run.id, Caps(), ENVIRON, LEASE_MS).id)

    assert shop.paths(run, "duplicate") == ["/b"]


@pytest.mark.parametrize(("before", "after"), [("ab", "ba"), ("ab", "b"), ("b", "ab"), ("a", "ab"), ("ab", "ab")])
@pytest.mark.parametrize("number", [1, 2])
def test_a_page_changes_once_or_not_at_all_whichever_url_counts(before, after, number):
    shop = Shop()
    old = shop.run({f"/{name}": item(1) for name in before})
    new = shop.run({f"/{name}": item(number) for name in after})

    assert shop.changes(old, new) == ([] if number == 1 else [(f"/{after[0]}", "changed")])


def test_a_page_that_moves_to_another_url_with_its_text_and_tag_is_no_change():
    shop = Shop()
    assert shop.changes(shop.run({"/lamp?v=1": item(1)}), shop.run({"/lamp?v=2": item(1)})) == []


def test_a_page_that_stops_or_starts_being_a_duplicate_has_changed():
    shop = Shop()
    same = shop.run({"/a": item(1), "/b": item(1)})
    apart = shop.run({"/a": item(1), "/b": item(2)})

    assert shop.changes(same, apart) == [("/b", "changed")]
    assert shop.changes(apart, same) == [("/b", "changed")]


def test_a_page_that_goes_with_its_duplicate_is_removed_once():
    shop = Shop()
    old = shop.run({"/a": item(1), "/b": item(1), "/c": item(2)})
    assert shop.changes(old, shop.run({"/c": item(2)})) == [("/a", "removed")]


def test_one_notice_at_every_url_is_no_change_that_night_or_the_next():
    shop = Shop()
    site = {"/about": page("About us", None), "/list": links("/rope"), "/lamp": item(1)}
    up = site | {"/": links(*site), "/rope": item(2)}
    first = shop.run(up)
    down = shop.run(dict.fromkeys(site, page("Back soon", "/")))
    again = shop.run(up)

    assert shop.changes(first, down) == [("/lamp", "unknown"), ("/rope", "unknown")]
    assert shop.changes(down, again, first) == []


def test_naming_a_parameter_or_ceasing_to_is_no_change():
    shop = Shop()
    pages = {"/lamp": item(1, None), "/lamp?ref=a": item(1, None)}
    plain = shop.run(pages)
    named = shop.run(pages, crawl={"ignoreParams": "ref"})

    assert shop.changes(plain, named) == []
    assert shop.changes(named, plain) == [("/lamp?ref=a", "unknown")]
