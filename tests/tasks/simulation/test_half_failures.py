"""Seeded schedules of late writes, sick workers, and `gc` and `resume` at any moment. A failure names its seed."""

import re
from types import SimpleNamespace
from unittest import mock

import pytest

from storage import keys
from tasks.housekeeping import retention
from tasks.model import tables
from tasks.model.stored import Status
from tasks.model.stored_run import RunStop
from tasks.results import verify
from tasks.runtime.bucket_access import BucketAccess
from tasks.stages import own_key
from tasks.state import gc_lock, manifest, refusals, run_records, runs
from tests.tasks.simulation.half_failures import FrailWorld, Inline
from tests.tasks.simulation.test_schedules_of_faults import ORIGIN, job_with

SITE = {f"{ORIGIN}/": '<p>SKU: A-0</p><a href="/a">a</a>', f"{ORIGIN}/a": "<p>SKU: A-1</p>"}
SHARDS = 4
SEEDS = 500
# What a page may fail of in this world. Any other reason is Traverse's own doing.
_LOST_BLOB = ("snapshot-damaged", "internal-error", "store-damaged")
_REFUSED = (RunStop.STORE_REFUSED, RunStop.PROVIDER_REFUSED)


class Watcher:
    """Remembers what each finished run has shown, and holds it to that."""

    def __init__(self, world):
        self.world = world
        self.read = {}
        self._seen = None

    def finished(self):
        world = self.world
        for run_id in world.run_ids:
            # A late write can bring back a piece of a deleted run.
            is_whole = keys.run(run_id) in world.blobs and keys.job(run_id) in world.blobs
            is_listed = is_whole and any(key.startswith(keys.SERIES) and key.endswith(run_id) for key in world.blobs)
            assert is_listed or run_id in world.expendable, "gc took a run that it was to keep"
            if is_listed and run_id not in world.ledger.data[tables.WAKE]:
                run = runs.find(world.stores, run_id)[0]
                # With no sound worker to read its sources, a run ends without rows until it is resumed.
                if refusals.is_whole(run) or not (run.unsaved and world.had_no_sound_worker):
                    yield run

    def look(self):
        world = self.world
        state = (dict(world.blobs), set(world.ledger.data[tables.WAKE]))
        if state == self._seen:
            return
        self._seen = state
        for run in self.finished():
            assert run.finished_at, "a finished result got worse"
            rows = list(manifest.rows(world.ledger, world.stores.archive, run))
            read = {row.url for row in rows if row.status is Status.SUCCESS}
            assert read >= self.read.get(run.id, set()), "a finished result got worse"
            assert not [row for row in rows if row.reason in _LOST_BLOB], "a page failed for want of a blob"
            is_refused = run.stop in _REFUSED or any(row.reason in _REFUSED for row in rows)
            assert world.had_no_sound_worker or not is_refused, "one sick worker stopped a run"
            self.read[run.id] = read
            for row in rows:
                needed = set(gc_lock.needs(row)) - {keys.latest_snapshot(row.url)}
                if world.had_no_sound_worker:
                    # An answer that the bucket refuses to every worker is used, but never stored.
                    needed = {key for key in needed if not key.startswith(keys.ANSWERS)}
                assert row.status is not Status.SUCCESS or needed <= set(world.blobs), "a kept run lacks a blob"

    def verify(self):
        for run in self.finished():
            broken = list(verify.verify(self.world.stores, run, verify.Checked()))
            assert not broken, f"a kept run does not verify: {broken}"


def simulate(seed):
    world = FrailWorld(seed, job_with(0), SITE)
    watcher = Watcher(world)
    clock = SimpleNamespace(sleep=lambda _: world.pass_time(5000))
    with mock.patch.object(gc_lock, "time", clock):
        world.submit(world.stores)
        for _ in range(3000):
            if not (world.ledger.data[tables.WAKE] or world.commands_left):
                break
            world.step()
            watcher.look()
        else:
            raise AssertionError("the run never ended")
        while world.on_the_way:
            world.pass_time(10_000)
            watcher.look()
        watcher.verify()
        retention.collect(world.stores, 0, 0, dry_run=False)
    assert not [key for key in world.blobs if not key.startswith(keys.PROBES)], "gc left a blob that nothing needs"
    assert not [name for name, held in world.ledger.data.items() if held and "/" in name], "the ledger kept a table"


def simulate_all(seeds):
    with (
        mock.patch.object(retention, "ThreadPoolExecutor", Inline),
        mock.patch.object(verify, "ThreadPoolExecutor", Inline),
    ):
        for seed in seeds:
            try:
                simulate(seed)
            except BaseException as error:
                error.add_note(f"seed {seed}")
                raise


@pytest.mark.long
@pytest.mark.parametrize("shard", range(SHARDS))
def test_every_run_ends_no_result_gets_worse_and_every_kept_run_verifies(shard):
    simulate_all(range(shard * SEEDS, (shard + 1) * SEEDS))


def _pin_nothing(monkeypatch):
    monkeypatch.setattr(gc_lock.PinningBlobs, "pin", lambda self, *keys: None)


def _overlook_earlier_pins(monkeypatch):
    real = gc_lock.pinned
    monkeypatch.setattr(gc_lock, "pinned", lambda ledger, run_id: real(ledger, run_id) and [])


def _condemn_what_is_spared(monkeypatch):
    monkeypatch.setattr(gc_lock.Sweep, "condemn", lambda self, wanted: list(wanted))


def _overlook_new_runs(monkeypatch):
    monkeypatch.setattr(gc_lock, "note", lambda ledger, key: None)


def _delete_no_shared_blob(monkeypatch):
    monkeypatch.setattr(gc_lock.Sweep, "condemn", lambda self, wanted: [])


def _trust_the_last_write(monkeypatch):
    monkeypatch.setattr(run_records, "latest", lambda blobs, run_id: run_records._read(blobs, keys.run(run_id), run_id))


def _stop_at_one_refused_key(monkeypatch):
    monkeypatch.setattr(own_key, "on_refused", lambda context, failure: False)


def _stop_at_one_refused_request(monkeypatch):
    monkeypatch.setattr(BucketAccess, "_is_refused_to_all", lambda self, failing_since: True)


def _hand_nothing_back(monkeypatch):
    monkeypatch.setattr(BucketAccess, "_give_up_if_due", lambda self, error, failing_since: None)


def _overlook_texts(monkeypatch):
    real = gc_lock.needs
    monkeypatch.setattr(gc_lock, "needs", lambda row: (key for key in real(row) if keys.TEXTS not in key))


def _complaints(seeds):
    for seed in seeds:
        try:
            simulate_all([seed])
        except (AssertionError, pytest.fail.Exception) as error:
            yield str(error)


@pytest.mark.long
@pytest.mark.parametrize(
    ("sabotage", "complaint"),
    [
        (_pin_nothing, "lacks a blob|for want of a blob"),
        (_overlook_earlier_pins, "lacks a blob|for want of a blob"),
        (_condemn_what_is_spared, "lacks a blob|for want of a blob"),
        (_overlook_texts, "a kept run does not verify"),
        (_overlook_new_runs, "gc took a run that it was to keep|lacks a blob|for want of a blob"),
        (_delete_no_shared_blob, "gc left a blob that nothing needs"),
        (_trust_the_last_write, "a finished result got worse"),
        (_stop_at_one_refused_key, "one sick worker stopped a run"),
        (_stop_at_one_refused_request, "one sick worker stopped a run"),
        (_hand_nothing_back, "a worker kept its work for ever"),
    ],
)
def test_each_check_fails_when_the_code_is_broken(monkeypatch, sabotage, complaint):
    sabotage(monkeypatch)

    # One fault can trip several checks, and which comes first depends on the schedule.
    assert any(re.search(complaint, each) for each in _complaints(range(SHARDS * SEEDS)))
