"""Refusals and outages, in this process."""

import os
import socket

import httpx
import pytest
from click.testing import CliRunner

import traverse
from storage.errors import StoreUnavailable
from tasks.control import idempotency, submit
from tasks.control.sources import Sources
from tasks.model.job import parse_job
from tasks.results import exports
from tasks.state import rate_limits, runs
from tasks.state.heartbeats import Worker
from tests.support.services import Redis
from tests.support.shop import RULES, SCHEMA
from worker.api.app import create_app
from worker.api.server import listen, serving, url_of
from worker.cli import cli, serve
from worker.settings import Settings, load_settings

JOB = {"sources": ["http://127.0.0.1/never-fetched"], "targetSchema": SCHEMA, "provider": RULES}


@pytest.fixture(autouse=True)
def settings(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("TRAVERSE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TRAVERSE_HOME", str(tmp_path))
    monkeypatch.setattr("worker.logs.configure_logs", lambda level: None)
    return load_settings()


def refusal(*arguments):
    return str(CliRunner().invoke(cli, arguments).exception)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "0", "192.0.2.1", "localhost.example"])
def test_another_address_needs_a_token(host, monkeypatch):
    def never_listen(*_, **__):
        raise OSError(0, "it got as far as listening")

    monkeypatch.setattr(socket, "create_server", never_listen)
    monkeypatch.setenv("TRAVERSE_API_TOKEN", " ")
    assert "needs TRAVERSE_API_TOKEN" in refusal("serve", "--host", host)
    monkeypatch.setenv("TRAVERSE_API_TOKEN", "set")
    assert "as far as listening" in refusal("serve", "--host", host)


def test_a_taken_port_and_a_missing_extra_are_named(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "choose another" in refusal("serve", "--port", str(taken.getsockname()[1]))
    monkeypatch.setattr(serve, "find_spec", lambda name: None)
    assert "traverse-worker[serve]" in refusal("serve")


def test_health_looks_only_at_this_hosts_workers(settings):
    ours, theirs = (Worker(settings.open_ledger(), 60_000, [], 1) for _ in range(2))
    theirs.id = f"{socket.gethostname()}-2-77-abcdef"
    theirs.beat()
    assert "no worker on" in refusal("health")
    ours.trouble = "the bucket is away"
    ours.beat()
    assert "the bucket is away" in refusal("health")
    ours.beat()
    assert CliRunner().invoke(cli, ["health"]).exit_code == 0


def test_an_outage_is_a_503_without_the_password(tmp_path):
    with Redis(tmp_path / "redis") as redis:
        # This server has no such user, so it refuses every command.
        settings = Settings(redis_url=redis.url.replace("//", "//nobody:hush@"), store_url=tmp_path.as_uri())
        with (
            listen("127.0.0.1", 0, has_token=False) as listener,
            httpx.Client(base_url=url_of(listener), trust_env=False) as http,
            serving(create_app(settings, settings.open_stores()), listener),
        ):
            answers = [http.get("/healthz"), http.get("/metrics"), http.post("/v1/runs", json=JOB)]

    assert [answer.status_code for answer in answers] == [503] * 3
    assert not any("hush" in answer.json()["detail"] for answer in answers)


@pytest.mark.parametrize(("lines", "status"), [(0, 503), (100_000, None)])
def test_an_export_that_breaks_off_never_passes_for_whole(settings, monkeypatch, lines, status):
    def failing(stores, run):
        yield from ["é\u2028\r\n".encode()] * lines
        raise StoreUnavailable("the bucket is away")

    monkeypatch.setattr(exports, "write_pages", failing)
    received = set()
    with (
        listen("127.0.0.1", 0, has_token=False) as listener,
        traverse.Client(url_of(listener)) as client,
        serving(create_app(settings, settings.open_stores()), listener),
        pytest.raises(traverse.ApiError) as raised,
    ):
        received.update(client.export(client.submit(JOB)["id"], "pages"))

    assert raised.value.status == status
    assert received == ({"é\u2028\r\n"} if lines else set())


@pytest.mark.parametrize("fault", [StoreUnavailable, KeyboardInterrupt])
def test_a_submission_that_broke_off_is_finished_by_its_repeat(settings, monkeypatch, fault):
    stores = settings.open_stores()
    job = parse_job(JOB)
    start_changes = submit.start_changes
    now = stores.ledger.now()

    def break_off(*arguments):
        start_changes(*arguments)
        raise fault

    with Sources(job, None) as sources:
        with monkeypatch.context() as patch, pytest.raises(fault):
            patch.setattr(submit, "start_changes", break_off)
            idempotency.submit_once(stores, "key", job, sources, {})
        if fault is KeyboardInterrupt:
            # As after a crash, nothing let go of the key.
            monkeypatch.setattr(stores.ledger, "now", lambda: now + 60_000)
        run_id, is_new = idempotency.submit_once(stores, "key", job, sources, {})
        assert is_new
        assert stores.archive.run_ids() == [run_id] == [each.run.id for each in runs.running(stores)]

        monkeypatch.setattr(stores.ledger, "now", lambda: now + 25 * 3_600_000)
        rate_limits.sweep(stores.ledger)
        assert stores.ledger.scan("expiry", 1) == []
        assert idempotency.submit_once(stores, "key", job, sources, {})[0] != run_id
