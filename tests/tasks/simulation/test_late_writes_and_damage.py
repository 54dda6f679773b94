"""Writes that land after their writer was overtaken, and a run whose own files are damaged while it runs."""

import os
import stat

import pytest

from storage import keys
from storage.folder_blobs import FolderBlobs
from tasks.control import resume, submit
from tasks.control.sources import Sources
from tasks.coordinator import saving
from tasks.housekeeping.deletion import delete
from tasks.model.job import parse_job
from tasks.model.stored import Status
from tasks.model.stored_run import Caps, RunStop
from tasks.results.formats import FORMATS
from tasks.results.verify import Checked, verify
from tasks.state import manifest, runs
from tasks.state.archive import Damaged
from tests.support.shop import MODEL, SCHEMA
from tests.tasks.simulation.world import ENVIRON, World
from traverse.errors import InvalidJob

SITE = {f"https://shop.example/{n}": f"<p>SKU: A-{n}</p>" for n in range(5)}


def submitted(**budget):
    job = parse_job({"sources": list(SITE), "targetSchema": SCHEMA, "provider": MODEL, "budget": budget})
    world = World(1, job, SITE)
    world.faults_left = 0
    with Sources(job, None) as sources:
        return world, submit.submit(world.stores, job, sources, ENVIRON).id


def complete(world, run_id, calls=100):
    resume.resume(world.stores, run_id, Caps(calls), ENVIRON, lease_ms=0)
    return world.finish(run_id)


def before_put(world, is_chosen, meanwhile):
    """Holds back the first chosen write until `meanwhile` has happened."""
    put = world.blobs.put

    def late(key, data):
        if is_chosen(key, data):
            world.blobs.put = put
            meanwhile()
        put(key, data)

    world.blobs.put = late


def successes(world, run_id):
    run, _ = runs.find(world.stores, run_id)
    return sum(row.status is Status.SUCCESS for row in manifest.rows(world.ledger, world.stores.archive, run))


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(manifest, "PART_ROWS", 2)
    monkeypatch.setattr(saving, "PART_ROWS", 2)


def lose_the_ledger_after_a_part(world, run_id):
    while not runs.find(world.stores, run_id)[0].manifest_parts:
        world.step()
    world.ledger.data.clear()
    world.pass_time(1)


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("is_lost", [False, True], ids=["stopped", "lost"])
def test_no_write_from_before_a_resume_changes_its_result(is_lost):
    world, run_id = submitted(maxProviderCalls=2)
    first_start = dict(world.blobs)
    lose_the_ledger_after_a_part(world, run_id) if is_lost else world.finish(run_id)
    written = [*world.blobs.items(), *first_start.items()]
    run = complete(world, run_id)

    for key, data in written:
        world.blobs[key] = data

        assert (runs.find(world.stores, run_id)[0], successes(world, run_id)) == (run, 5), key


@pytest.mark.parametrize("folder", ["/manifest/", "/records/", keys.RUNS])
def test_an_overtaken_coordinator_leaves_the_newest_record_in_both_places(folder):
    world, run_id = submitted(maxProviderCalls=2)
    before_put(world, lambda key, _: folder in key, lambda: (world.finish(run_id), complete(world, run_id)))

    run = world.finish(run_id)

    assert successes(world, run_id) == 5
    assert list(verify(world.stores, run, Checked())) == []
    assert world.blobs[keys.run(run_id)] == world.blobs[max(key for key in world.blobs if "/records/" in key)]


def test_an_overtaken_coordinator_does_not_bring_a_deleted_run_back():
    world, run_id = submitted()
    before_put(world, lambda key, _: keys.RUNS in key, lambda: (world.finish(run_id), delete(world.stores, run_id)))

    with pytest.raises(runs.NotFound):
        world.finish(run_id)


@pytest.mark.parametrize("folder", ["/sources/", "/records/", keys.RUNS])
def test_an_overtaken_resume_does_not_start_from_the_older_result(folder):
    world, run_id = submitted(maxProviderCalls=2)
    world.finish(run_id)
    before_put(world, lambda key, _: folder in key, lambda: complete(world, run_id))

    complete(world, run_id, calls=3)

    assert successes(world, run_id) == 5


@pytest.mark.usefixtures("small_parts")
def test_a_lost_run_without_its_checkpoint_does_not_pass_for_empty():
    world, run_id = submitted()
    lose_the_ledger_after_a_part(world, run_id)
    for key in sorted(key for key in world.blobs if "/records/" in key)[1:]:
        del world.blobs[key]

    with pytest.raises(Damaged, match="checkpoint"):
        successes(world, run_id)


@pytest.fixture(params=["job.json", "sources/0/000000.jsonl"])
def damaged(request):
    """A run that has not begun, with one of its files emptied, and that file's key and bytes."""
    world, run_id = submitted()
    for worker in world.workers:
        worker.runtime.context = worker.runtime._load
    key = keys.run_data(run_id) + request.param
    sound = world.blobs[key]
    world.blobs[key] = b""
    return world, run_id, key, sound


@pytest.mark.parametrize("is_cancelled", [False, True])
@pytest.mark.parametrize("is_missing", [False, True])
def test_a_run_ends_and_names_its_damaged_file(damaged, is_missing, is_cancelled):
    world, run_id, key, _ = damaged
    if is_missing:
        del world.blobs[key]
    if is_cancelled:
        resume.cancel(world.stores, run_id)

    run = ended(world, run_id)

    assert run.stop is RunStop.STORE_DAMAGED
    assert key in run.stop_detail


def ended(world, run_id):
    for _ in range(50):
        world.step()
    run, state = runs.find(world.stores, run_id)
    assert state is None
    return run


def test_the_export_of_a_run_that_damage_stopped_fails(damaged):
    world, run_id, key, _ = damaged

    with pytest.raises(Damaged, match=key):
        list(FORMATS["pages"](world.stores, ended(world, run_id)))


def test_resume_names_damage_that_is_still_there(damaged):
    world, run_id, key, _ = damaged
    ended(world, run_id)

    with pytest.raises(Damaged, match=key):
        complete(world, run_id)


def test_resume_completes_a_run_whose_file_was_restored(damaged):
    world, run_id, key, sound = damaged
    ended(world, run_id)
    world.blobs[key] = sound
    for worker in world.workers:
        worker.runtime.context = worker.context

    complete(world, run_id)

    assert successes(world, run_id) == 5


def test_delete_takes_a_damaged_run_out_of_the_ledger(damaged):
    world, run_id, _, _ = damaged
    ended(world, run_id)

    delete(world.stores, run_id)

    assert runs.read(world.stores, run_id) is None


def test_a_running_run_is_not_deleted():
    world, run_id = submitted()

    with pytest.raises(InvalidJob, match="traverse cancel"):
        delete(world.stores, run_id)


def test_a_folder_store_syncs_a_blob_before_it_has_its_name_and_its_folders_too(tmp_path, monkeypatch):
    blob = tmp_path / "a/b"
    synced = []

    def fsync(descriptor):
        status = os.fstat(descriptor)
        synced.append((status.st_ino, blob.exists(), stat.S_ISDIR(status.st_mode)))

    monkeypatch.setattr(os, "fsync", fsync)

    FolderBlobs(tmp_path).put("a/b", b"x")

    inodes = [path.stat().st_ino for path in (tmp_path, blob, blob.parent)]
    assert synced == list(zip(inodes, [False, False, True], [True, False, True], strict=True))
