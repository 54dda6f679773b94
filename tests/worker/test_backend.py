"""Starting and describing runs in this process, with no worker."""

import os
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from storage.ledger import put, rank
from tasks.control.sources import Sources
from tasks.housekeeping import schedules
from tasks.model import tables
from tasks.model.job import parse_job
from tasks.model.live import SMALL_RUN_PAGES, RunState
from tasks.model.stored import Row, Status
from tasks.model.stored_run import Caps, RunStop
from tasks.results.formats import FORMATS
from tasks.state import manifest, runs
from tasks.state.heartbeats import Worker
from tests.support.shop import RULES, SCHEMA
from worker.backend import Backend
from worker.cli.describe import describe
from worker.review.catalogue import Catalogue
from worker.settings import load_settings


@pytest.fixture
def backend(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("TRAVERSE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TRAVERSE_HOME", str(tmp_path))
    settings = load_settings()
    return Backend(settings, settings.open_stores())


def job_of(pages, **keys):
    sources = [f"http://127.0.0.1/never-fetched/{n}" for n in range(pages)]
    return parse_job({"sources": sources, "targetSchema": SCHEMA, "provider": RULES} | keys)


def submit(backend, pages=1, key=None):
    job = job_of(pages)
    with Sources(job, None) as sources:
        return backend.submit(job, sources, key=key)[0]


def prioritized(backend):
    return [run_id for run_id, _ in backend.stores.ledger.scan(tables.SMALL_RUNS, 10)]


@pytest.mark.parametrize("key", [None, "key"])
def test_a_small_run_gets_priority_with_or_without_an_idempotency_key(backend, key):
    run_id = submit(backend, key=key)

    assert prioritized(backend) == [run_id]


@pytest.mark.parametrize("key", [None, "key"])
def test_a_large_run_gets_no_priority(backend, key):
    submit(backend, SMALL_RUN_PAGES + 1, key)

    assert prioritized(backend) == []


def test_a_small_resumed_run_gets_priority(backend):
    run_id = submit(backend)
    backend.stores.ledger.commit([put(tables.RUNS, run_id, None), rank(tables.SMALL_RUNS, run_id, None)])

    backend.resume(run_id, Caps())

    assert prioritized(backend) == [run_id]


def test_a_small_scheduled_run_gets_priority(backend, monkeypatch):
    stores = backend.stores
    job = job_of(1, schedule={"cron": "* * * * *"})
    with Sources(job, None) as sources:
        backend.add_schedule(job, sources)
    later = stores.ledger.now() + 61_000
    monkeypatch.setattr(stores.ledger, "now", lambda: later)
    worker = Worker(stores.ledger, 60_000, [], 1)

    schedules.fire_due(
        SimpleNamespace(**vars(stores), worker=worker, stopping=threading.Event(), is_sick=lambda: False)
    )

    assert prioritized(backend) == [backend.run("job").id]


def test_review_and_export_both_see_the_rows_that_an_unsaved_run_left_in_the_ledger(backend):
    stores = backend.stores
    run = replace(backend.run(submit(backend)), finished_at=1, unsaved=True)
    row = Row(0, "http://127.0.0.1/never-fetched/0", Status.FAILED)
    stores.ledger.commit(
        [
            put(tables.RUNS, run.id, tables.encode(RunState(run, rows=1))),
            put(tables.RunTables(run.id).rows, "0", tables.encode(row)),
        ]
    )

    assert list(manifest.rows(stores.ledger, stores.archive, runs.named(stores, run.id))) == [row]
    assert Catalogue(stores, run.id).row(0) == row


@pytest.mark.parametrize("stop", RunStop)
def test_every_stop_reason_has_words(backend, stop):
    summary = backend.summary(submit(backend)) | {"state": "finished", "stop": stop.value, "resumable": True}

    assert "stopped early: " in describe(summary, embedded=True)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_writes_bytes(backend, name):
    pieces = list(FORMATS[name](backend.stores, backend.run(submit(backend))))

    assert all(isinstance(piece, bytes) for piece in pieces)


def test_the_command_line_loads_no_slow_library_before_a_command_runs():
    script = "import sys, worker.cli; print(*sorted({'pydantic', 'msgspec', 'celery'} & sys.modules.keys()))"

    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"
