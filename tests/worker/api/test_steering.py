"""Names, keys, resuming and damage, through a server in this process."""

import os
import socket
import threading

import httpx
import pytest

import traverse
from storage import keys
from storage.ledger import put
from tasks.model import tables
from tasks.model.live import Stage
from tasks.model.stored_run import RunStop
from tasks.state import runs
from tasks.state.heartbeats import Worker
from tests.support.shop import MODEL
from tests.worker.api.test_faults import JOB, refusal, settings  # noqa: F401
from worker.api import routes
from worker.api.app import create_app
from worker.api.server import listen, serving, url_of


@pytest.fixture
def stores(settings):  # noqa: F811
    return settings.open_stores()


@pytest.fixture
def http(settings, stores):  # noqa: F811
    with (
        listen("127.0.0.1", 0, has_token=False) as listener,
        httpx.Client(base_url=url_of(listener), trust_env=False) as http,
        serving(create_app(settings, stores), listener),
    ):
        yield http


def finish(stores, run_id):
    """What a coordinator does once a cancelled run's calls have ended."""
    run = runs.named(stores, run_id)
    run.finished_at = stores.ledger.now()
    run.stop = RunStop.CANCELLED
    stores.archive.put_run(run)
    stores.ledger.commit([put(tables.RUNS, run_id, None), put(tables.HALTS, run_id, None)])


def test_an_unnamed_job_is_named_by_what_it_reads_and_extracts(http):
    def name(**changes):
        return http.post("/v1/schedules", json=JOB | {"schedule": {"cron": "0 3 * * *"}} | changes).json()["name"]

    first = name()
    assert first.startswith("127.0.0.1-")
    assert http.post("/v1/runs", json=JOB).json()["name"] == first
    assert name(budget={"maxProviderCalls": 3}, fetch={"minDelayMs": 5}, sources=JOB["sources"] * 2) == first
    wider = [*JOB["targetSchema"], {"path": "more", "type": "string"}]
    others = {name(sources=["http://127.0.0.1/other"]), name(crawl={}), name(targetSchema=wider), name(name="job")}
    assert {each["name"] for each in http.get("/v1/schedules").json()["schedules"]} == {first, *others}
    assert len({first, *others}) == 5
    assert "job" in others


def test_only_the_key_of_a_worker_that_makes_calls_counts(http, stores, monkeypatch):
    for name in [name for name in os.environ if name.startswith("OPENAI_")]:
        monkeypatch.delenv(name)
    Worker(stores.ledger, 60_000, [Stage.PREPARE], 1, {MODEL["type"]: "endpoint"}).beat()
    Worker(stores.ledger, 60_000, [Stage.CALL], 1).beat()
    refused = http.post("/v1/runs", json=JOB | {"provider": MODEL})
    assert refused.status_code == 503
    assert "no running worker" in refused.json()["detail"]
    Worker(stores.ledger, 60_000, [Stage.CALL], 1, {MODEL["type"]: "endpoint"}).beat()
    assert http.post("/v1/runs", json=JOB | {"provider": MODEL}).status_code == 201


def test_resume_waits_for_a_cancelled_run_to_stop(http, stores, monkeypatch):
    run_id = http.post("/v1/runs", json=JOB).json()["id"]
    http.post(f"/v1/runs/{run_id}/cancel")
    with monkeypatch.context() as patch:
        patch.setattr(routes, "_STOP_WAIT_S", 0)
        assert http.post(f"/v1/runs/{run_id}/resume").status_code == 409

    threading.Timer(0.2, finish, [stores, run_id]).start()
    assert http.post(f"/v1/runs/{run_id}/resume").json()["state"] == "running"
    assert not runs.has_halt(stores, run_id)


def test_a_damaged_run_is_named_and_hides_no_other(http, stores):
    damaged, sound = (http.post("/v1/runs", json=JOB).json()["id"] for _ in range(2))
    finish(stores, damaged)
    versions = [item.key for item in stores.archive.blobs.list(keys.run_versions(damaged))]
    for key in (keys.run(damaged), *versions):
        stores.archive.blobs.put(key, b'{"id":"\xff')

    listed = http.get("/v1/runs").json()
    assert [run["id"] for run in listed["runs"]] == [sound]
    assert listed["damaged"] == [damaged]
    for command in ("verify", "status"):
        assert refusal(command, damaged).startswith(f"{max(versions)} in the store is damaged")


def test_health_asks_the_bucket_itself(http, stores, monkeypatch):
    assert http.head("/healthz").status_code == 200
    Worker(stores.ledger, 60_000, [], 1).beat()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "dummy")
        monkeypatch.setenv("TRAVERSE_STORE_URL", "s3://away")
        assert "cannot reach the bucket away" in refusal("health")


def test_the_client_says_that_a_path_is_no_job(http):
    with traverse.Client(str(http.base_url)) as client, pytest.raises(traverse.InvalidJob, match="load a job file"):
        client.submit("job.yaml")
