"""Each kind of stored object is emptied, shortened, changed and deleted in turn, and every command is run on the store.

A command must give what it gave on the sound store, or name the damage. The commands run in this process, for speed.
"""

import json
import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import pytest
import structlog
from click.testing import CliRunner

from storage import keys
from storage.folder_blobs import FolderBlobs
from tasks.control import resume, submit
from tasks.control.sources import Sources
from tasks.housekeeping import schedules
from tasks.model.job import parse_job
from tasks.model.stored_run import Caps
from tasks.results.formats import FORMATS
from tests.support.shop import MODEL, SCHEMA
from tests.tasks.simulation.world import ENVIRON, World
from traverse.errors import TraverseError
from worker.cli import cli
from worker.settings import load_settings

SITE = {f"https://shop.example/{n}": f"<p>SKU: A-{n}</p>" for n in range(3)}
JOB = {"name": "shop", "sources": list(SITE), "targetSchema": SCHEMA, "provider": MODEL}
RELEASED = json.loads((Path(__file__).parents[1] / "storage/v1-store.json").read_bytes())
DAMAGES = {
    "emptied": lambda data: b"",
    "halved": lambda data: data[: len(data) // 2],
    "without its last line": lambda data: b"".join(data.splitlines(keepends=True)[:-1]) if b"\n" in data else data,
    "changed": lambda data: re.sub(rb"(?<=shop.example/)\d|(?<=A-)\d|(?<=\"sku)\"", rb"9\g<0>", data, count=1),
    "deleted": lambda data: None,
}
KINDS = {
    "body": "v1/bodies/",
    "snapshot record": "v1/snapshots/",
    "text": "v1/text/",
    "artifact": "v1/artifacts/",
    "answer": "v1/answers/",
    "record": "v1/runs/",
    "record version": "v1/run-data/2.*/records/",
    "marker": "v1/series/",
    "job": "v1/run-data/2.*/job.json",
    "sources": "v1/run-data/2.*/sources/",
    "manifest": "v1/run-data/2.*/manifest/",
    "envelopes": "v1/run-data/2.*/envelopes/",
    "schedule": "v1/schedules/",
    "schedule's job": "v1/run-data/schedule.*/job.json",
    "schedule's sources": "v1/run-data/schedule.*/sources/",
    "template": "v1/templates/",
}
# The released store has no versions of a record. The other has no copies of artifacts, and has learned no template.
CASES = [
    (store, kind)
    for store, lacking in (("today", ["artifact", "template"]), ("released", ["record version"]))
    for kind in KINDS
    if kind not in lacking
]


class Result(NamedTuple):
    status: int
    output: str
    message: str


class Store:
    """A folder store that can be put back as it was."""

    def __init__(self, folder, blobs):
        self.folder = folder
        self.blobs = blobs
        self.variables = {"TRAVERSE_HOME": str(folder / "home"), "TRAVERSE_STORE_URL": (folder / "store").as_uri()}
        self.ids = sorted(key.removeprefix(keys.RUNS) for key in blobs if key.startswith(keys.RUNS))
        self.reset()
        (folder / "job.json").write_text(json.dumps(json.loads(blobs[keys.job(self.ids[-1])]) | {"sources": [*SITE]}))
        self.sound = {command: self.run(command) for command in self.readers()}

    def reset(self):
        shutil.rmtree(self.folder / "store", ignore_errors=True)
        for key, data in self.blobs.items():
            self.write(key, data)
        with patch.dict(os.environ, self.variables, clear=True):
            ledger = load_settings().open_ledger()
        ledger.commit(schedules.TIMERS.set("shop", schedules.Timer(name="shop", fire_at=0, at=0), 0))

    def write(self, key, data):
        path = self.folder / "store" / key
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink() if data is None else path.write_bytes(data)

    def last(self, kind):
        return max(key for key in self.blobs if re.match(KINDS[kind], key))

    def present(self):
        return {item.key for item in FolderBlobs(self.folder / "store").list("v1/")}

    def readers(self):
        envelope = json.loads(self.blobs[self.last("envelopes")].partition(b"\n")[0])
        ref = envelope["result"]["preparedArtifact"]["ref"]
        return [
            *(f"export shop --format {form}" for form in FORMATS),
            f"export {self.ids[-1]}",
            "status --json",
            "status shop --json",
            "wait shop --json",
            "cancel shop",
            "resume shop --json",
            "diff shop --json" if self.ids[1:] else "diff shop shop --json",
            f"text {ref}",
            "schedule list --json",
            f"templates {self.folder / 'job.json'}",
            "verify shop",
        ]

    def run(self, command):
        done = CliRunner().invoke(cli, command.split(), env=self.variables | ENVIRON | {"TRAVERSE_REDIS_URL": None})
        if isinstance(done.exception, TraverseError):
            return Result(1, done.stdout, str(done.exception))
        if not isinstance(done.exception, SystemExit | None):
            raise done.exception
        return Result(done.exit_code, done.stdout, done.stderr)


def two_runs_and_a_schedule():
    """The second run was cancelled and resumed, and found a changed value."""
    world = World(1, parse_job(JOB | {"schedule": {"cron": "0 3 * * *", "timezone": "UTC"}}), dict(SITE))
    world.faults_left = 0
    with Sources(world.job, None) as sources:
        world.finish(submit.submit(world.stores, world.job, sources, ENVIRON).id)
        world.site["https://shop.example/1"] = "<p>SKU: A-7</p>"
        world.pass_time(1000)
        run_id = submit.submit(world.stores, world.job, sources, ENVIRON).id
        resume.cancel(world.stores, run_id)
        stopped = world.finish(run_id)
        resume.resume(world.stores, run_id, Caps(), ENVIRON, lease_ms=0)
        world.finish(run_id)
        schedules.add(world.stores, world.job, sources, ENVIRON)
    # Nothing reads the listing and the manifest from before the resume.
    outdated = re.compile(rf"{keys.run_data(run_id)}\w+/{stopped.listing.id}/")
    return {key: data for key, data in world.blobs.items() if not outdated.match(key)}


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch, structlog.testing.capture_logs():
        monkeypatch.setattr("worker.cli.session.configure_logs", lambda level: None)
        released = {key: text.encode() for key, text in RELEASED.items()}
        yield {
            "today": Store(tmp_path_factory.mktemp("today"), two_runs_and_a_schedule()),
            "released": Store(tmp_path_factory.mktemp("released"), released),
        }


def each_damage(store, kind):
    """Leaves the store damaged in each way in turn."""
    key = store.last(kind)
    sound = store.blobs[key]
    for how, damage in DAMAGES.items():
        # Nothing lists the templates, so one that is gone was simply never learned.
        if damage(sound) != sound and (kind, how) != ("template", "deleted"):
            store.reset()
            store.write(key, damage(sound))
            yield how, key


def names_damage(result):
    return bool(re.search("damaged|missing|no longer|no text is stored|broken link", result.message))


@pytest.mark.parametrize("which", ["today", "released"])
def test_every_command_succeeds_on_the_sound_store(stores, which):
    assert {command: result.status for command, result in stores[which].sound.items() if result.status} == {}


@pytest.mark.long
@pytest.mark.parametrize(("which", "kind"), CASES)
def test_every_command_gives_the_right_result_or_names_the_damage(stores, which, kind):
    store = stores[which]
    wrong = []
    for how, _ in each_damage(store, kind):
        for command, sound in store.sound.items():
            result = store.run(command)
            is_right = (result.status, result.output) == (sound.status, sound.output)
            # The list of runs passes over a damaged one.
            is_named = names_damage(result) and (result.status or command == "status --json")
            if not (is_right or is_named):
                wrong.append((how, command, result.status, result.message))

    assert wrong == []


@pytest.mark.long
@pytest.mark.parametrize(("which", "kind"), CASES)
def test_gc_deletes_nothing_else_because_of_the_damage(stores, which, kind):
    store = stores[which]
    store.reset()
    store.run("gc")
    kept = store.present()
    for how, key in each_damage(store, kind):
        assert store.run("gc").status == 0, how
        assert kept - store.present() <= {key}, how


@pytest.mark.parametrize("which", ["today", "released"])
@pytest.mark.parametrize("kind", ["record", "marker", "job", "sources", "manifest", "envelopes"])
def test_verify_fails_for_any_damaged_file_of_a_run(stores, which, kind):
    store = stores[which]

    assert [how for how, _ in each_damage(store, kind) if store.run("verify shop").status == 0] == []


@pytest.mark.parametrize("which", ["today", "released"])
@pytest.mark.parametrize("kind", ["record", "marker", "job", "manifest"])
def test_a_damaged_run_can_be_deleted(stores, which, kind):
    store = stores[which]
    for how, _ in each_damage(store, kind):
        store.run(f"delete {store.ids[-1]}")

        assert [key for key in store.present() if store.ids[-1] in key] == [], how


@pytest.mark.parametrize("kind", ["schedule", "snapshot record", "template"])
def test_a_damaged_record_can_be_deleted_by_its_key(stores, kind):
    store = stores["released"]
    _, key = next(each_damage(store, kind))

    store.run(f"delete {key}")

    assert store.present() == store.blobs.keys() - {key}


@pytest.mark.parametrize("target", ["shop", "v1/schedules/../runs", "v1/snapshots/", "20260101-000000-abc", "text"])
def test_delete_refuses_all_but_an_id_or_a_record(stores, target):
    store = stores["released"]
    store.reset()

    assert store.run(f"delete {store.last(target) if target in KINDS else target}").status == 1
    assert store.present() == store.blobs.keys()
