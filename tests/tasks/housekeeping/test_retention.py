"""`gc` beside running runs and damaged records."""

from types import SimpleNamespace

import pytest
import structlog

from storage import keys
from storage.errors import StoreUnavailable
from storage.folder_blobs import FolderBlobs
from storage.ledger import drop
from tasks.control import submit
from tasks.control.sources import Sources
from tasks.housekeeping import retention, schedules
from tasks.model import tables
from tasks.model.job import parse_job
from tasks.model.stored import Status
from tasks.results.verify import Checked, verify
from tasks.state import gc_lock, runs
from tasks.state.archive import Archive, Damaged
from tasks.state.runs import Stores
from tests.support.shop import MODEL, SCHEMA
from tests.tasks.simulation.world import ENVIRON, World

URL = "https://shop.example/a"
JOB = {"sources": [URL], "targetSchema": SCHEMA, "provider": MODEL}
LOOSE = keys.body("ab" * 32)


@pytest.fixture
def world(monkeypatch):
    world = World(1, parse_job(JOB), {URL: "<p>SKU: A-1</p>"})
    world.faults_left = 0
    world.blobs[LOOSE] = b"no run needs this"
    monkeypatch.setattr(gc_lock, "time", SimpleNamespace(sleep=lambda _: world.pass_time(1000)))
    with structlog.testing.capture_logs():
        yield world


def start(world, folder=None, **changes):
    world.pass_time(1000)
    job = parse_job(JOB | changes)
    with Sources(job, folder) as sources:
        return submit.submit(world.stores, job, sources, ENVIRON).id


def finished(world, **changes):
    run_id = world.finish(start(world, **changes)).id
    world.pass_time(1000)
    return run_id


def gc(world, keep_last=0):
    return retention.collect(world.stores, keep_last, 0, dry_run=False)


def shared(world):
    return {key for key in world.blobs if key.startswith(keys.SHARED)}


def below(world, folder):
    return [key for key in sorted(world.blobs) if key.startswith(folder)]


def assert_sound(world, run_id):
    run = world.finish(run_id)
    assert run.totals.ended == {Status.SUCCESS: 1}
    assert list(verify(world.stores, run, Checked())) == []


def on_listing(world, folder, action):
    """Does something once, after `gc` has listed a folder and before it deletes from it."""
    real = world.blobs.list

    def listing(asked):
        found = real(asked)
        if asked == folder:
            world.blobs.list = real
            action()
        return found

    world.blobs.list = listing


def test_a_shared_blob_is_freed_while_a_run_is_running(world):
    start(world)

    swept = gc(world)

    assert LOOSE not in world.blobs
    assert swept.unfinished is None


@pytest.mark.parametrize("steps", range(12))
def test_a_run_is_sound_whenever_gc_deletes_the_run_whose_blobs_it_shares(world, steps):
    finished(world, name="old")
    run_id = start(world)
    for _ in range(steps):
        world.step()

    gc(world, keep_last=0 if runs.running(world.stores) else 1)

    assert_sound(world, run_id)


@pytest.mark.parametrize("folder", keys.SHARED)
def test_a_run_that_starts_and_ends_during_gc_keeps_its_blobs(world, folder):
    finished(world)
    needed = len(shared(world)) - 1
    started = []
    on_listing(world, folder, lambda: started.append(finished(world)))

    gc(world)

    assert_sound(world, started[0])
    assert len(shared(world) - {LOOSE}) == needed


def test_a_file_that_is_submitted_during_gc_is_kept(world, tmp_path):
    (tmp_path / "a.html").write_text("<p>SKU: A-1</p>")
    finished(world, folder=tmp_path, sources=["a.html"])
    started = []
    on_listing(world, keys.BODIES, lambda: started.append(start(world, tmp_path, sources=["a.html"])))

    gc(world)

    assert_sound(world, started[0])


def add_schedule(world, folder):
    (folder / "a.html").write_text("<p>SKU: A-7</p>")
    job = parse_job(JOB | {"sources": ["a.html"], "schedule": {"cron": "@daily"}})
    with Sources(job, folder) as sources:
        schedules.add(world.stores, job, sources, ENVIRON)


def test_a_schedule_that_is_added_during_gc_keeps_its_file(world, tmp_path):
    add_schedule(world, tmp_path)
    schedules.remove(world.stores, world.job.name)
    on_listing(world, keys.BODIES, lambda: add_schedule(world, tmp_path))

    gc(world)

    assert [world.blobs[key] for key in shared(world)] == [b"<p>SKU: A-7</p>"]


def test_a_waiting_replay_keeps_every_snapshot(world):
    finished(world, name="old")
    snapshots = {*below(world, keys.SNAPSHOTS), *below(world, keys.BODIES)} - {LOOSE}
    start(world, sources=["https://shop.example/"], crawl={}, fetch={"mode": "replay"})

    gc(world)

    assert shared(world) == snapshots


def test_a_run_that_an_older_release_started_keeps_every_shared_blob(world):
    run_id = start(world)
    world.ledger.commit([drop(tables.RunTables(run_id).pinning)])

    assert run_id in gc(world).unfinished
    assert LOOSE in world.blobs


def test_a_page_that_has_ended_leaves_no_pin(world):
    run_id = start(world)
    names = tables.RunTables(run_id)
    while not world.ledger.data[names.rows]:
        world.step()

    assert gc_lock.pinned(world.ledger, run_id) == []


def test_a_worker_does_not_trust_what_another_run_left_in_its_cache(world):
    archive = Archive(world.blobs)
    digest = archive.for_run("a", world.blobs).put_text("text")
    world.blobs.delete([keys.text(digest)])

    with pytest.raises(Damaged, match="missing"):
        archive.for_run("b", world.blobs).text(digest)


def test_a_page_pins_what_it_stores_in_two_commits(world):
    run_id = start(world)
    pins = tables.RunTables(run_id).pins
    commit = world.ledger.commit
    batches = []

    def noting(changes):
        batches.append([each.key.split("/")[1] for each in changes if each.name == pins and each.value is not None])
        return commit(changes)

    world.ledger.commit = noting
    world.finish(run_id)

    # A worker that did not fetch the page pins its body again.
    made = [batch for batch in batches if batch not in ([], ["bodies"])]
    assert made == [["bodies", "snapshots"], ["answers", "text"]]


@pytest.mark.parametrize("others", [[], [keys.body("cd" * 32)]])
def test_a_write_waits_for_a_delete_that_got_no_answer(world, others):
    run_id = start(world)
    began = world.ledger.clock

    def no_answer(_):
        raise StoreUnavailable("no answer")

    world.blobs.delete = no_answer
    with pytest.raises(StoreUnavailable):
        gc(world)

    world.workers[0].context(run_id).pin([*others, LOOSE]).blobs.put(LOOSE, b"wanted again")

    assert world.ledger.clock - began >= 40_000


def test_workers_end_the_sweep_of_a_gc_that_was_killed(world):
    gc_lock.Sweep(world.ledger).__enter__()
    world.pass_time(3_600_000)

    finished(world)

    assert not world.ledger.data[tables.SPARED]


def test_a_gc_that_was_taken_over_deletes_no_more(world):
    on_listing(world, keys.BODIES, gc_lock.Sweep(world.ledger).__enter__)

    assert "stalled" in gc(world).unfinished
    assert LOOSE in world.blobs


@pytest.mark.parametrize("harm", ["empty", "delete"])
@pytest.mark.parametrize("what", ["record", "manifest"])
def test_a_damaged_run_is_named_and_all_that_it_may_rest_on_is_kept(world, what, harm):
    run_id = finished(world)
    records = [keys.run(run_id), *(key for key in below(world, keys.run_data(run_id)) if "/record" in key)]
    for key in records if what == "record" else below(world, keys.run_data(run_id) + "manifest/"):
        world.blobs[key] = b""
        world.blobs.delete([key] if harm == "delete" else [])
    before = dict(world.blobs)

    swept = gc(world, keep_last=1)

    assert [run_id in damage for damage in swept.damaged] == [True]
    assert world.blobs == before


def test_a_damaged_run_takes_the_place_of_no_sound_one(world):
    oldest, sound, damaged = (finished(world) for _ in range(3))
    world.blobs.delete(below(world, keys.run_data(damaged) + "manifest/"))

    assert gc(world, keep_last=1).runs == [oldest]
    assert_sound(world, sound)


def test_a_damaged_schedule_is_named_and_keeps_its_job_and_files(world, tmp_path):
    add_schedule(world, tmp_path)
    (key,) = below(world, keys.SCHEDULES)
    world.blobs[key] = b""
    before = set(world.blobs)

    swept = gc(world)

    assert key in swept.damaged[0]
    assert before - set(world.blobs) == {LOOSE}


def test_a_damaged_snapshot_record_is_named_and_passed_over(world):
    finished(world)
    world.blobs[keys.latest_snapshot(URL)] = b""
    before = set(world.blobs)

    swept = gc(world, keep_last=1)

    assert keys.latest_snapshot(URL) in swept.damaged[0]
    assert before - set(world.blobs) == {LOOSE}


def test_no_empty_folder_is_left(world, tmp_path):
    finished(world)
    folder = FolderBlobs(tmp_path)
    for key, data in world.blobs.items():
        folder.put(key, data)

    retention.collect(Stores(world.ledger, Archive(folder)), 0, 0, dry_run=False)

    assert list(tmp_path.glob("v1/*")) == []


def test_a_marker_and_results_that_arrive_after_their_run_was_deleted_are_no_damage(world):
    finished(world)
    late = {key: data for key, data in world.blobs.items() if key.startswith(keys.SERIES) or "/manifest/" in key}
    retention.collect(world.stores, 0, 0, dry_run=False)
    world.blobs |= late

    swept = retention.collect(world.stores, 0, 0, dry_run=False)

    assert (swept.blobs, swept.damaged, swept.unfinished) == (2, [], None)
    assert world.blobs == {}
