"""`extract.only`, and the notes for patterns and selectors that match nothing."""

import pytest

from tasks.control import resume, submit
from tasks.control.estimate import predict
from tasks.control.sampling import Sampler
from tasks.control.sources import Sources
from tasks.model.job import parse_job
from tasks.model.stored_run import Caps
from tasks.results import diff
from tasks.state import manifest
from tests.support.shop import MODEL, SCHEMA
from tests.tasks.simulation.world import ENVIRON, LEASE_MS, Process, World
from traverse.errors import TraverseError
from traverse.fetch.outcomes import Fetched
from traverse.fetch.snapshot import Snapshot

SHOP = "https://shop.example"
REDIRECTS = {f"{SHOP}/go": f"{SHOP}/p/3", f"{SHOP}/p/old": f"{SHOP}/sale"}


class Redirected(Process):
    def advance(self, config, progress, **options):
        if config.url not in REDIRECTS:
            return super().advance(config, progress, **options)
        url = REDIRECTS[config.url]
        return Fetched(Snapshot.capture(self.world.site[url], source_id=config.source_id, url=url, content_type="html"))


class Shop(World):
    process_type = Redirected

    def __init__(self):
        site = {f"{SHOP}/p/{n}": f"<p class='code'>SKU: A-{n}</p>" for n in (1, 2, 3)}
        site[f"{SHOP}/sale"] = "<p>SKU: A-9</p>"
        super().__init__(1, job(), site)
        self.faults_left = 0
        self.link("/p/1", "/p/2")

    def link(self, *paths):
        self.site[f"{SHOP}/"] = "<p>SKU: A-0</p>" + "".join(f"<a href='{path}'>Lamp</a>" for path in paths)

    def run(self, folder=None, **changes):
        self.job = job(**changes)
        with Sources(self.job, folder) as sources:
            return self.finish(submit.submit(self.stores, self.job, sources, ENVIRON).id)

    def reasons(self, run):
        rows = manifest.rows(self.stores.ledger, self.stores.archive, run)
        return {row.url.rpartition("/")[2]: row.reason for row in rows}

    def changes(self, old, new):
        return {line["url"].removeprefix(SHOP): line["change"] for line in diff.diff(self.stores, old, new)}


def job(only="/p/*", keep=(), **changes):
    given = {"sources": [f"{SHOP}/"], "crawl": {}, "targetSchema": SCHEMA, "provider": MODEL}
    return parse_job(given | {"extract": {"only": only, "keep": list(keep)}} | changes)


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def folder(tmp_path):
    for name in ("bills/a.txt", "notes/b.txt"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("SKU: A-1")
    return tmp_path


def test_a_listing_is_skipped_and_its_links_are_followed(shop):
    assert shop.reasons(shop.run()) == {"": "not-selected", "1": None, "2": None}


def test_a_listing_costs_no_call(shop):
    assert shop.run().spend.calls == 2


def test_a_page_is_selected_by_where_it_lands(shop):
    shop.link("/go", "/p/old")

    assert shop.reasons(shop.run()) == {"": "not-selected", "go": None, "old": "not-selected"}


def test_a_pattern_for_files_may_begin_at_any_folder(shop, folder):
    run = shop.run(folder, sources=["."], crawl=False, only="bills/*")

    assert shop.reasons(run) == {"a.txt": None, "b.txt": "not-selected"}


def test_the_estimate_counts_calls_only_for_selected_pages(folder):
    files = job(sources=["."], crawl=False, only="bills/*")
    with Sources(files, folder) as sources:
        estimate = predict(files, Sampler(files, None).sample(sources, 20))

    assert [estimate[each]["providerCalls"] for each in ("likely", "most")] == [1, 1]


def test_an_estimate_without_a_selected_page_says_so(folder):
    files = job(sources=["."], crawl=False)
    with Sources(files, folder) as sources, pytest.raises(TraverseError, match=r"extract\.only matches no sampled"):
        predict(files, Sampler(files, None).sample(sources, 20))


def test_resume_leaves_a_listing_unread(shop):
    stopped = shop.run(budget={"maxProviderCalls": 1})
    resume.resume(shop.stores, stopped.id, Caps(calls=9), ENVIRON, LEASE_MS)

    assert shop.reasons(shop.finish(stopped.id)) == {"": "not-selected", "1": None, "2": None}


def test_a_page_that_is_no_longer_selected_is_not_removed(shop):
    assert shop.changes(shop.run(), shop.run(only="/p/1")) == {"/p/2": "unknown"}


def test_pages_behind_an_unselected_listing_are_compared(shop):
    old = shop.run()
    shop.link("/p/1", "/p/3")
    shop.site[f"{SHOP}/p/1"] = "<p>SKU: B-1</p>"

    assert shop.changes(old, shop.run()) == {"/p/1": "changed", "/p/2": "removed", "/p/3": "added"}


def test_an_unselected_listing_that_went_blank_removes_nothing(shop):
    old = shop.run()
    shop.site[f"{SHOP}/"] = "<div id='root'></div><script src='/app.js'></script>"

    assert shop.changes(old, shop.run()) == {"/p/1": "unknown", "/p/2": "unknown"}


def test_what_matched_nothing_is_noted(shop):
    run = shop.run(only=["/p/*", "/item/*"], keep=[".code", ".price"])

    assert {name: note.detail for name, note in run.notes.items()} == {
        "only-unmatched": "`/item/*`",
        "keep-unmatched": "`.price`",
    }


def test_a_pattern_that_matched_a_failed_page_gets_no_note(shop):
    shop.link("/p/missing")

    assert shop.run().notes == {}


def test_a_run_that_stopped_early_notes_no_pattern(shop):
    assert shop.run(only=["/p/*", "/item/*"], budget={"maxProviderCalls": 1}).notes == {}
