"""One worker's fault stops no run that another can do. Each test has real Redis, S3 and worker processes."""

import threading
import time
from collections import Counter
from contextlib import contextmanager

import pytest

from storage import keys
from tasks.housekeeping import schedules
from tasks.state.heartbeats import Fleet
from tests.support.buckets import Hosted, error
from tests.support.catalogue import SCHEMA as CATALOGUE_SCHEMA
from tests.support.catalogue import Catalogue
from tests.support.model_server import ModelServer, Reply
from tests.support.services import until
from tests.support.shop import MODEL, SCHEMA, item_urls, read_skus, shop, skus, values
from tests.support.site import Site

pytestmark = pytest.mark.long

PAGES = 6
JOB = {"targetSchema": SCHEMA, "provider": MODEL}
NEWER_RELEASE = """
from tasks.model.job import Job
from pydantic.fields import FieldInfo

Job.model_fields["colour"] = FieldInfo(annotation=str, default="", alias="colour")
Job.model_rebuild(force=True)
from worker.cli import main
main()
"""


@pytest.fixture
def site():
    with Site(shop(PAGES)) as site:
        yield site


@pytest.fixture
def model(fleet):
    with ModelServer(read_skus) as model:
        fleet.env |= {"OPENAI_BASE_URL": model.url, "TRAVERSE_LEASE_SECONDS": "6"}
        yield model


@contextmanager
def environment(fleet, **variables):
    before = fleet.env
    fleet.env = before | variables
    yield
    fleet.env = before


def worker_with(fleet, *arguments, **variables):
    with environment(fleet, **variables):
        return fleet.workers(1, *arguments)[0]


def heartbeat(fleet, process):
    return next(beat for name, beat in Fleet(fleet.stores.ledger).workers.items() if f"-{process.pid}-" in name)


def causes(fleet, run_id):
    return {wait["cause"]: wait["detail"] for wait in fleet.status(run_id)["waitingFor"]}


def finished(fleet, run_id):
    until(lambda: fleet.status(run_id)["state"] == "finished")
    return fleet.status(run_id)


def stop(process):
    process.terminate()
    process.wait(30)


@pytest.mark.parametrize("refusal", [(400, "ExpiredToken"), (403, "AccessDenied")])
def test_a_worker_that_loses_the_bucket_hands_back_its_work_and_rejoins(fleet, s3_server, site, model, refusal):
    with Hosted(s3_server) as bucket:
        sick = worker_with(fleet, AWS_ENDPOINT_URL=bucket.url)
        healthy = worker_with(fleet, "--stages", "fetch,prepare,assemble")

        def answer_and_lose_the_bucket(chunk):
            until(lambda: len(model.requests) == PAGES - 2)
            bucket.rules[:] = [lambda *_: error(*refusal)]
            return read_skus(chunk)

        model.answer = answer_and_lose_the_bucket
        first = finished(fleet, fleet.submit(sources=item_urls(site, PAGES - 2), **JOB))
        assert values(fleet.results(first)) == skus(PAGES - 2)

        is_alone = threading.Event()
        model.answer = lambda chunk: is_alone.wait(30) and read_skus(chunk)
        second = fleet.submit(sources=item_urls(site, PAGES), **JOB)
        assert refusal[1] in causes(fleet, second)["sick-worker"]
        assert f"-{sick.pid}-" in fleet.command("health", expect=1).stderr
        until(lambda: fleet.status(second)["pages"]["success"] == PAGES - 2)

        # In this order, since a refusal stops the run once no other worker is left.
        bucket.rules.clear()
        until(lambda: heartbeat(fleet, sick).bucket_fault is None)
        stop(healthy)
        is_alone.set()
        run = finished(fleet, second)

    assert values(fleet.results(run)) == skus(PAGES)
    assert max(Counter(request.chunk for request in model.requests).values()) == 1, "a paid answer was lost"
    assert first["spend"]["providerCalls"] + run["spend"]["providerCalls"] == PAGES
    assert heartbeat(fleet, sick).bucket_fault is None


def test_a_refusal_stops_the_run_when_the_last_sound_worker_leaves_and_resume_loses_nothing(
    fleet, s3_server, site, model
):
    with Hosted(s3_server) as bucket:
        sick = worker_with(fleet, AWS_ENDPOINT_URL=bucket.url)
        healthy = worker_with(fleet, "--stages", "fetch,prepare,assemble")
        bucket.rules[:] = [lambda *_: error(403, "AccessDenied")]
        run_id = fleet.submit(sources=item_urls(site, PAGES), **JOB)
        until(lambda: "sick-worker" in causes(fleet, run_id))

        stop(healthy)
        assert finished(fleet, run_id)["stop"] == "store-refused"

        bucket.rules.clear()
        until(lambda: heartbeat(fleet, sick).bucket_fault is None)
        run = fleet.json("resume", run_id)

    assert values(fleet.results(run)) == skus(PAGES)
    assert len(model.requests) == PAGES


def test_cancel_ends_a_run_while_no_worker_reaches_the_bucket_and_the_paid_answers_are_kept(
    fleet, s3_server, site, model
):
    with Hosted(s3_server) as bucket:
        worker = worker_with(fleet, AWS_ENDPOINT_URL=bucket.url)

        def answer_and_lose_the_bucket(chunk):
            until(lambda: len(model.requests) == PAGES)
            bucket.rules[:] = [lambda *_: error(400, "ExpiredToken")]
            return read_skus(chunk)

        model.answer = answer_and_lose_the_bucket
        run_id = fleet.submit(sources=item_urls(site, PAGES), **JOB)
        until(lambda: "outage" in causes(fleet, run_id))
        fleet.command("cancel", run_id)
        assert finished(fleet, run_id)["stop"] == "cancelled"

        bucket.rules.clear()
        until(lambda: len(list(fleet.stores.archive.blobs.list(keys.ANSWERS))) == PAGES)
        until(lambda: heartbeat(fleet, worker).bucket_fault is None)
        run = fleet.json("resume", run_id)

    assert values(fleet.results(run)) == skus(PAGES)
    assert len(model.requests) == PAGES


def test_a_worker_with_the_wrong_store_leaves_the_run_to_others(fleet, site, model, tmp_path):
    worker_with(fleet, TRAVERSE_STORE_URL=(tmp_path / "elsewhere").as_uri())
    worker_with(fleet, "--stages", "coordinate")
    run_id = fleet.submit(sources=item_urls(site, PAGES), **JOB)
    until(lambda: "TRAVERSE_STORE_URL" in causes(fleet, run_id).get("left-to-others", ""))
    fleet.workers()

    assert finished(fleet, run_id)["pages"]["success"] == PAGES


def test_a_refused_or_missing_key_stops_the_run_only_when_no_worker_has_a_good_one(fleet, site, model):
    revoked = {"Bearer old"}
    reply_to = model.reply_to
    model.reply_to = lambda sent: Reply(401) if sent.headers.get("authorization") in revoked else reply_to(sent)
    model.answer = lambda chunk: time.sleep(0.2) or read_skus(chunk)
    sick = worker_with(fleet, OPENAI_API_KEY="old")
    keyless = worker_with(fleet, OPENAI_BASE_URL="")
    healthy = worker_with(fleet, "--concurrency", 1, OPENAI_API_KEY="new")

    run = fleet.run(sources=item_urls(site, PAGES), budget={"maxProviderCalls": PAGES}, **JOB)
    assert values(fleet.results(run)) == skus(PAGES)
    assert run["spend"]["providerCalls"] == PAGES
    assert f"-{sick.pid}-" in fleet.command("health", expect=1).stderr
    assert f"-{sick.pid}-" in fleet.command("status").stderr

    stop(healthy)
    stop(keyless)
    stopped = fleet.run("--refresh", sources=item_urls(site, PAGES), expect=3, **JOB)
    assert stopped["stop"] == "provider-refused"

    revoked.clear()
    assert values(fleet.results(fleet.json("resume", stopped["id"]))) == skus(PAGES)
    assert not heartbeat(fleet, sick).key_faults


def test_a_worker_leaves_a_newer_releases_runs_and_schedules_to_others(fleet, site, model):
    (fleet.folder / "newer.py").write_text(NEWER_RELEASE)

    def newer(*arguments):
        return fleet.start("-P", "newer.py", *arguments, program="python")

    job = {"sources": item_urls(site, PAGES), "colour": "red"} | JOB
    fleet.workers()
    nightly = fleet.job("nightly.json", name="nightly", schedule={"cron": "0 3 1 1 *"}, **job)
    assert newer("schedule", "add", nightly).wait(30) == 0, fleet.log()
    assert newer("submit", fleet.job("a.json", name="cancelled", **job)).wait(30) == 0
    assert newer("submit", fleet.job("b.json", name="waiting", **job)).wait(30) == 0
    timer = schedules.TIMERS.get(fleet.stores.ledger, "nightly")
    timer.at = 0
    fleet.stores.ledger.commit(schedules.TIMERS.set("nightly", timer, 0))

    until(lambda: "unknown key 'colour'" in causes(fleet, "waiting").get("no-worker", ""))
    assert "no worker understands the schedule 'nightly'" in fleet.command("status").stderr
    fleet.command("cancel", "cancelled")
    assert finished(fleet, "cancelled")["stop"] == "cancelled"

    newer("worker")
    run = finished(fleet, "waiting")
    until(lambda: fleet.stores.archive.series("nightly"))
    scheduled = finished(fleet, "nightly")

    assert run["pages"]["success"] == PAGES
    assert scheduled["pages"]["success"] == PAGES
    assert run["spend"]["providerCalls"] + scheduled["spend"]["providerCalls"] == len(model.requests)


def test_an_answer_is_reused_only_for_the_endpoint_that_gave_it(fleet, site, model):
    def misquote_at_first(chunk):
        asked = sum(request.chunk == chunk for request in staging.requests)
        return read_skus(chunk) if asked > 1 else [{"fieldPath": "sku", "excerpt": "Article no. Z", "value": "Z"}]

    def run_with_calls_to(server):
        caller = worker_with(fleet, "--stages", "call", OPENAI_BASE_URL=server.url)
        runs = [fleet.run(sources=item_urls(site, PAGES), **JOB) for _ in range(2)]
        stop(caller)
        return [run["spend"]["providerCalls"] for run in runs]

    worker_with(fleet, "--stages", "fetch,prepare,assemble", OPENAI_BASE_URL="")
    with ModelServer(misquote_at_first) as staging:
        assert run_with_calls_to(staging) == [2 * PAGES, 0]
    assert run_with_calls_to(model) == [PAGES, 0]
    assert len(model.requests) == PAGES


def test_templates_are_reused_only_for_the_endpoint_that_taught_them(fleet):
    catalogue = Catalogue(40)
    job = {"targetSchema": CATALOGUE_SCHEMA, "provider": MODEL, "templates": True}
    worker_with(fleet, "--stages", "fetch,prepare,assemble")
    templates = []
    with catalogue.site as site, ModelServer(catalogue.teach) as staging, ModelServer(catalogue.teach) as production:
        for server in (staging, production):
            caller = worker_with(fleet, "--stages", "call", OPENAI_BASE_URL=server.url)
            run = fleet.run(sources=catalogue.urls(site), **job)
            stop(caller)
            assert run["reusedAnswers"] == 0
            extractors = {each["extractor"] for result in fleet.results(run) for each in result["proposals"]}
            templates.append({name for name in extractors if name.startswith("template:")})

    assert all(templates)
    assert templates[0].isdisjoint(templates[1])
