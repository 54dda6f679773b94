"""What a page costs in requests to the blob store, and that sparing them loses nothing."""

from collections import Counter
from hashlib import sha256

import pytest

from storage import keys
from tasks.control import submit
from tasks.control.sources import Sources
from tasks.housekeeping.deletion import delete
from tasks.model import tables
from tasks.model.job import parse_job
from tasks.results.prepared_text import digest_of, prepared_text
from tasks.results.verify import Checked, verify
from tasks.state import manifest
from tasks.state.archive import Damaged
from tasks.state.runs import NotFound
from tests.support.shop import MODEL, SCHEMA, read_skus
from tests.tasks.simulation.world import ENVIRON, MemoryBlobs, Process, World
from traverse.fetch.outcomes import Fetched, NotModified
from traverse.fetch.snapshot import Snapshot

FIRST = "https://shop.example/0"


class CountingBlobs(MemoryBlobs):
    def __init__(self):
        self.requests = Counter()

    def get(self, key):
        self.requests["get", key.split("/")[1]] += 1
        return super().get(key)

    def put(self, key, data):
        self.requests["put", key.split("/")[1]] += 1
        self[key] = data


class Revalidating(Process):
    def advance(self, config, progress, previous=None, **_):
        html = self.world.site[config.url]
        etag = sha256(html.encode()).hexdigest()
        if previous and previous.etag == etag:
            return NotModified(config.url)
        self.world.fetched.append(config.url)
        return Fetched(
            Snapshot.capture(html, source_id=config.source_id, url=config.url, content_type="html", etag=etag)
        )


class Shop(World):
    process_type = Revalidating

    def __init__(self, pages=12):
        super().__init__(1, None, {f"https://shop.example/{n}": f"<p>SKU: A-{n}</p>" for n in range(pages)})
        self.faults_left = 0
        self.blobs = self.stores.archive.blobs = CountingBlobs()
        self.workers = [self.process_type(self)]

    def start(self, name="shop", refresh=False, **more):
        job = {"name": name, "sources": list(self.site), "targetSchema": SCHEMA, "provider": MODEL}
        self.job = parse_job(job | more)
        self.pass_time(1000)
        with Sources(self.job, None) as sources:
            return submit.submit(self.stores, self.job, sources, ENVIRON, refresh=refresh).id

    def run(self, *arguments, **more):
        run_id = self.start(*arguments, **more)
        self.blobs.requests.clear()
        self.fetched.clear()
        return self.finish(run_id, steps=5000)

    def shared_requests(self):
        return {kind: count for kind, count in self.blobs.requests.items() if f"v1/{kind[1]}/" in keys.SHARED}

    def rows(self, run):
        return {row.url: row for row in manifest.rows(self.ledger, self.stores.archive, run)}

    def is_sound(self, run):
        return run.totals.read == len(self.site) and not list(verify(self.stores, run, Checked()))


def lamps(pages):
    shop = Shop(0)
    layout = "<h1>Lamp {0}</h1><div class=box><p>SKU: <b class=sku>A-{0}</b></p><p>In stock</p></div>"
    shop.site = {f"https://shop.example/{n}": layout.format(n) for n in range(pages)}
    return shop


def without_prefix(chunk):
    return [each | {"value": each["value"].removeprefix("A-")} for each in read_skus(chunk)]


def test_a_first_run_only_writes():
    shop = Shop()

    shop.run()

    assert shop.shared_requests() == {("put", kind): 12 for kind in ("bodies", "snapshots", "text", "answers")}


def test_an_unchanged_rerun_only_reads_each_pages_bytes_and_text():
    shop = Shop()
    first = shop.run()

    for _ in range(2):
        rerun = shop.run()

        assert shop.shared_requests() == {("get", "bodies"): 12, ("get", "text"): 12}
        assert (shop.fetched, rerun.spend.calls, rerun.totals.saved) == ([], 0, first.spend)
        assert shop.is_sound(rerun)


def test_a_rerun_with_templates_looks_up_no_answer_either():
    shop = lamps(80)
    first = shop.run(templates=True)

    rerun = shop.run(templates=True)

    assert first.totals.by_template > 40
    assert shop.shared_requests() == {("get", "bodies"): 80, ("get", "text"): 80}
    assert (rerun.spend.calls, rerun.totals.proposals) == (0, 80)


def test_rows_are_found_in_any_part_though_pages_were_added_ahead_of_them(monkeypatch):
    for module in ("state.manifest", "state.previous_run", "coordinator.saving"):
        monkeypatch.setattr(f"tasks.{module}.PART_ROWS", 10)
    shop = Shop(100)
    shop.run()
    known = list(shop.site.items())
    shop.site = {}
    for n, (url, html) in enumerate(known):
        shop.site |= {url: html} | ({f"{url}/new": f"<p>SKU: N-{n}</p>"} if n % 2 else {})

    shop.run()

    assert len(shop.fetched) == shop.shared_requests()["get", "snapshots"] == 50


@pytest.mark.parametrize("damage", [None, b"changed"])
@pytest.mark.parametrize(
    "folder", [keys.BODIES, keys.SNAPSHOTS, keys.TEXTS, keys.ANSWERS, "/manifest/", "/envelopes/", "/records/"]
)
def test_a_rerun_is_sound_and_free_whatever_the_store_has_lost(folder, damage):
    shop = Shop()
    shop.run()
    for key in [key for key in shop.blobs if folder in key]:
        shop.blobs.pop(key) if damage is None else shop.blobs.put(key, damage)

    rerun = shop.run()

    assert shop.is_sound(rerun)
    assert rerun.spend.calls == 0


def test_a_changed_page_is_asked_again_and_refresh_asks_about_all():
    shop = Shop()
    shop.run()
    shop.site[FIRST] = "<p>SKU: B-0</p>"

    assert shop.run().spend.calls == 1
    assert shop.run(refresh=True).spend.calls == 12


def test_an_answer_that_another_run_refreshed_replaces_the_series_own():
    shop = Shop()
    shop.run()
    shop.answer = without_prefix
    shop.run("other", refresh=True)

    for _ in range(2):
        assert shop.rows(shop.run())[FIRST].extracted.short_values == '["0"]'


def test_the_models_answer_from_another_run_replaces_a_templates():
    shop = lamps(80)
    url = next(url for url, row in shop.rows(shop.run(templates=True)).items() if row.template)
    shop.answer = without_prefix
    asked = shop.rows(shop.run("trial", sources=[url]))[url]

    assert shop.rows(shop.run(templates=True))[url].extracted.short_values == asked.extracted.short_values


def test_a_run_finds_the_answers_of_its_own_templates():
    shop = lamps(80)
    run_id = shop.start(templates=True)
    marked = shop.ledger.data[tables.RunTables(run_id).sent]

    shop.finish(run_id)

    assert marked.keys() == {tables.sent_key(key[-64:]) for key in shop.blobs if key.startswith(keys.ANSWERS)}


@pytest.mark.parametrize("remedy", ["delete", "replay"])
def test_a_damaged_snapshot_record_is_written_anew_once_it_is_deleted_or_missed(remedy):
    shop = Shop()
    shop.run()
    shop.blobs.put(keys.latest_snapshot(FIRST), b"{")
    if remedy == "delete":
        delete(shop.stores, keys.latest_snapshot(FIRST))
    else:
        assert shop.rows(shop.run(fetch={"mode": "replay"}))[FIRST].reason == "no-snapshot"

    shop.run()

    assert shop.fetched == [FIRST]
    assert shop.is_sound(shop.run(fetch={"mode": "replay"}))


def test_other_fetch_settings_download_every_page():
    shop = Shop()
    shop.run()

    shop.run(fetch={"headers": {"accept-language": "de"}})

    assert len(shop.fetched) == 12


def test_a_page_that_changed_back_after_another_job_saw_it_is_replayed_as_it_is_now():
    shop = Shop()
    before = shop.rows(shop.run())[FIRST]
    shop.site[FIRST] = "<p>SKU: B-0</p>"
    shop.run("other")
    shop.site[FIRST] = "<p>SKU: A-0</p>"
    shop.run()

    replayed = shop.rows(shop.run("replay", fetch={"mode": "replay"}))[FIRST]

    assert replayed.snapshot.body_hash == before.snapshot.body_hash


@pytest.mark.parametrize("most_in_sample", [0, 8])
def test_a_new_job_finds_the_answers_of_another_among_few_or_many(monkeypatch, most_in_sample):
    monkeypatch.setattr("tasks.state.sole_run._MOST_IN_SAMPLE", most_in_sample)
    shop = Shop()
    shop.run("trial")
    shop.blobs.put(keys.answer("00" * 32), b"")
    shop.site["https://shop.example/new"] = "<p>SKU: N</p>"

    assert shop.run().spend.calls == 1
    assert shop.shared_requests()["get", "answers"] == (12 if most_in_sample else 13)


@pytest.mark.parametrize("at_the_same_moment", [False, True])
def test_a_run_finds_the_answers_that_another_stored_after_it_began(at_the_same_moment):
    shop = Shop()
    slow = shop.start("slow")
    flags = dict(shop.ledger.data["flags"])
    due = shop.ledger.data["wake"]
    due[slow] = 2**52
    quick = shop.start("quick")
    if at_the_same_moment:
        shop.ledger.data["flags"] |= flags
    shop.finish(quick)
    due[slow] = 0

    assert shop.finish(slow).spend.calls == 0


def test_text_is_found_by_its_reference_in_any_run_and_past_a_damaged_one():
    shop = Shop()
    old = shop.rows(shop.run())[FIRST].extracted
    shop.site[FIRST] = "<p>SKU: B-0</p>"
    second = shop.run()
    new = shop.rows(second)[FIRST].extracted

    assert [digest_of(shop.stores, each.artifact_ref) for each in (old, new)] == [old.text_digest, new.text_digest]
    with pytest.raises(NotFound):
        digest_of(shop.stores, old.artifact_ref[:-8] + "0" * 8)
    with pytest.raises(NotFound):
        prepared_text(shop.stores, old.artifact_ref[-64:])
    del shop.blobs[manifest.part_key(second, 0)]
    assert digest_of(shop.stores, old.artifact_ref) == old.text_digest
    with pytest.raises(Damaged):
        digest_of(shop.stores, new.artifact_ref)
