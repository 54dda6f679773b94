"""The real command on loopback: embedded without a token, and as two servers of a fleet with one."""

import json
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import jsonschema
import pytest

import traverse
from storage import keys
from tasks.model.live import Stage
from tasks.results.formats import FORMATS
from tasks.state import runs
from tests.support.deployment import Deployment
from tests.support.model_server import ModelServer
from tests.support.services import until
from tests.support.shop import MODEL, RULES, SCHEMA, item_urls, read_skus, shop, skus, values
from tests.support.site import Response, Site
from tests.worker.api.serving import figures, serve
from worker.api.bodies import MAX_BYTES

TOKEN = "a-token-for-tests"


@pytest.fixture(scope="module")
def site():
    with Site(shop(40)) as site:
        yield site


@pytest.fixture(scope="module")
def model():
    with ModelServer(read_skus) as model:
        yield model


@pytest.fixture(scope="module")
def home(tmp_path_factory, model):
    with Deployment(tmp_path_factory.mktemp("served"), **model.environ) as deployment:
        deployment.url = serve(deployment)[1]()
        yield deployment


@pytest.fixture
def http(home):
    with httpx.Client(base_url=home.url, trust_env=False, timeout=60) as http:
        yield http


@pytest.fixture
def client(home):
    with traverse.Client(home.url, "") as client:
        yield client


def job(site, items=2, **given):
    return {
        "sources": item_urls(site, items),
        "fetch": {"minDelayMs": 0},
        "targetSchema": SCHEMA,
        "provider": RULES,
    } | given


def test_a_run_is_submitted_stopped_resumed_exported_and_counted(home, client, http, site):
    before = figures(http)
    priced = MODEL | {"prices": {"input": 1, "output": 5}}
    started = client.submit(job(site, 40, name="shop", provider=priced, budget={"maxProviderCalls": 3}))
    stopped = client.wait(started["id"], timeout=60)
    assert stopped["stop"] == "max-provider-calls"
    assert stopped["spend"]["providerCalls"] == 3

    client.resume("shop", budget={"maxProviderCalls": 100})
    done = client.wait("shop", timeout=60)

    assert done == home.status(started["id"])
    assert done["stop"] is None
    assert done["pages"]["success"] == 40
    assert values(traverse.envelope.loads(line)["result"] for line in client.export("shop")) == skus(40)
    run = runs.find(home.stores, done["id"])[0]
    for form, export in FORMATS.items():
        assert "".join(client.export(run.id, form)).encode() == b"".join(export(home.stores, run))
    assert http.get("/v1/runs/shop/export?format=csv").headers["content-type"] == "text/csv; charset=utf-8"
    rose = {name: value - before.get(name, 0) for name, value in figures(http).items()}
    assert rose["provider_calls_total",] == 40
    assert rose["tokens_total",] == 4800
    assert rose["cost_total",] == pytest.approx(done["spend"]["cost"]) == 0.008
    assert rose["pages_total", "", "success"] == 40
    for path in ("/", f"/runs/{run.id}"):
        page = http.get(path, follow_redirects=True)
        assert page.status_code == 200
        assert run.id in page.text
        assert "default-src 'none'" in page.headers["content-security-policy"]
    assert http.get("/runs/nothing").status_code == 404


def test_resume_retries_the_pages_that_ended_with_a_reason(client):
    with Site(shop(2) | {"/item/1": Response(403)}) as site:
        run_id = client.wait(client.submit(job(site, name="refused"))["id"], timeout=60)["id"]
        site.pages |= shop(2)
        with pytest.raises(traverse.InvalidJob, match="its reasons to retry are: http-403"):
            client.resume(run_id, retry="http-401")
        client.resume(run_id, retry="http-403")

        assert client.wait(run_id, timeout=60)["pages"]["success"] == 2


def test_a_schedule_fires_and_its_runs_are_listed_and_compared(client):
    name = "watch/é ?#"
    with Site(shop(1)) as site:
        first = client.wait(client.submit(job(site, 1, name=name))["id"], timeout=60)
        with pytest.raises(traverse.InvalidJob, match="no finished run"):
            list(client.diff(first["id"]))
        site.pages["/item/0"] = "<p>SKU: B-0</p>"
        added = client.add_schedule(job(site, 1, name=name, schedule={"cron": "* * * * * *"}))
        assert added["name"] == name
        assert [each["name"] for each in client.schedules()] == [name]
        # A run is listed just before it starts, and removing the schedule at that moment keeps it from starting.
        until(lambda: sum(run["pages"]["success"] for run in client.runs(name=name)) > 1)
        client.remove_schedule(name)
        second = client.wait(client.runs(name=name)[-2]["id"], timeout=60)

    (change,) = client.diff(first["id"], second["id"])
    assert change["before"]["value"] == "A-0"
    assert change["after"]["value"] == "B-0"
    assert list(client.diff(second["id"])) == [change]
    assert [run["id"] for run in client.runs(name=name, before=second["id"], limit=1)] == [first["id"]]
    assert client.schedules() == []
    with pytest.raises(traverse.ApiError, match="no schedule") as raised:
        client.remove_schedule("..")
    assert raised.value.status == 404


def test_unacceptable_requests_get_one_message_and_start_nothing(home, http, site):
    (home.folder / "private.txt").write_text("SKU: hush")
    good = job(site, name="unacceptable")
    for given, status, words in [
        ({"sources": [str(home.folder / "private.txt")]}, 422, "not a valid URL"),
        ({"sources": [(home.folder / "private.txt").as_uri()]}, 422, "not a valid URL"),
        ({"sourcesFile": "private.txt"}, 422, "only the command line"),
        ({"provider": MODEL | {"baseUrl": f"{site.url}/hush"}}, 422, "no key or endpoint"),
        ({"provider": MODEL | {"apiKeyEnv": "hush"}}, 422, "no key or endpoint"),
        ({"budgte": {}}, 422, "did you mean 'budget'"),
        ({"task": {"guidance": "\ud800"}}, 422, "Unicode"),
        ({"webhook": {"url": f"{site.url}/hook"}}, 503, "TRAVERSE_WEBHOOK_SECRET"),
    ]:
        for path in ("/v1/runs", "/v1/schedules"):
            response = http.post(path, content=json.dumps(good | {"schedule": {"cron": "@daily"}} | given))
            assert response.status_code == status, response.text
            assert (words in response.json()["detail"]) is True, response.text
            assert "hush" not in response.text
    deep = json.dumps(good | {"task": {"examples": [{"content": "HERE"}]}}).replace('"HERE"', "[" * 900 + "]" * 900)
    for body in (b"", b"[]", b"{", b"\xff\xff\xff", b"[" * 100_000, b'{"name": "a", "name": "b"}', deep):
        assert http.post("/v1/runs", content=body).status_code == 422
    assert http.post("/v1/runs", content=json.dumps(good), headers={"content-type": "text/plain"}).status_code == 415
    for body in (b" " * (MAX_BYTES + 1), iter([b" " * MAX_BYTES, b" "])):
        response = http.post("/v1/runs", content=body)
        assert response.status_code == 413
        assert "at most" in response.json()["detail"]
    for path, status in {"/v1/runs/nothing": 404, "/v1/runs/%00": 404, "/docs": 404, "/v1/runs?limit=0": 422}.items():
        response = http.get(path)
        assert response.status_code == status
        assert type(response.json()["detail"]) is str
    assert "'csv'" in http.get("/v1/runs/nothing/export?format=cvs").json()["detail"]
    assert "write onConflict" in http.get("/v1/runs/nothing/export?on_conflict=first").json()["detail"]
    assert http.get("/v1/runs/nothing/export?onConflict=first&_=1").status_code == 404
    assert http.get("/v1/runs?name=unacceptable").json() == {"runs": []}


def test_without_a_token_another_site_can_neither_read_nor_change(home, http, site):
    for headers in (
        {"host": "other.example"},
        {"host": "localhost.other.example:80", "origin": "http://localhost.other.example:80"},
        {"origin": "https://other.example"},
        {"origin": "https://other.example", "x-forwarded-host": "other.example"},
        {"origin": site.url},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site", "sec-fetch-dest": "iframe"},
    ):
        assert http.post("/v1/runs", json=job(site, name="forged"), headers=headers).status_code == 403
        assert {http.get(path, headers=headers).status_code for path in ("/", "/v1/runs", "/metrics")} == {403}
    assert http.get("/v1/runs?name=forged").json() == {"runs": []}
    link = {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}
    for headers in ({"origin": home.url}, {"host": "localhost:1"}, {"host": "[::1]:1"}, link):
        assert http.get("/", headers=headers).status_code == 200
    assert http.post("/v1/runs/shop/cancel", headers=link).status_code == 403


def test_the_openapi_document_describes_a_job(http, site):
    document = http.get("/openapi.json").json()
    schema = document["paths"]["/v1/runs"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    validator = jsonschema.Draft202012Validator(schema | {"components": document["components"]})

    validator.validate(job(site, provider=MODEL, crawl={"maxPages": 3}))
    validator.validate(job(site))
    validator.validate(job(site, targetSchema={"properties": {"sku": {"type": "string"}}}, extract={"only": ["/p/*"]}))
    assert not validator.is_valid(job(site, targetSchema="schema.json"))
    assert not validator.is_valid(job(site, sourcesFile="urls.txt"))
    assert set(re.findall(r'#/components/schemas/(\w+)"', json.dumps(document))) <= set(
        document["components"]["schemas"]
    )


def test_cancel_and_then_sigterm_keep_the_call_in_flight(home, client, http, site, model):
    """The last use of this server."""
    release = threading.Event()
    model.answer = lambda chunk: release.wait(60) and read_skus(chunk)
    calls = len(model.requests)
    run = client.submit(job(site, 1, provider=MODEL), refresh=True)["id"]
    until(lambda: len(model.requests) > calls)
    with pytest.raises(TimeoutError):
        client.wait(run, timeout=0.1)
    assert figures(http)["units_in_hand", "call"] == 1
    assert home.command("health").stdout == "ok\n"
    assert client.cancel(run)["id"] == run
    until(lambda: client.status(run)["stop"] == "cancelled")

    server = home.processes[0]
    server.send_signal(signal.SIGTERM)
    until(lambda: _is_down(client))
    assert server.poll() is None
    release.set()

    assert server.wait(60) == 0
    assert "Traceback" not in home.log()
    blobs = home.stores.archive.blobs
    assert [json.loads(blobs.get(item.key))["run"] for item in blobs.list(keys.ANSWERS)].count(run) == 1


def _is_down(client):
    try:
        client.runs(limit=1)
    except traverse.ApiError as error:
        return error.status is None
    return False


@pytest.mark.long
def test_two_servers_with_a_token_share_keys_sessions_and_figures(fleet, site):
    fleet.env["TRAVERSE_API_TOKEN"] = f"{TOKEN}\n"
    urls = [url() for _, url in [serve(fleet), serve(fleet)]]
    bearer = {"authorization": f"Bearer {TOKEN}"}
    with httpx.Client(base_url=urls[0], trust_env=False, timeout=60) as http:
        assert http.get("/healthz").json() == {"status": "ok"}
        described = http.get("/openapi.json", headers=bearer).json()["paths"]
        routes = [(method, path) for path, methods in described.items() for method in methods if path != "/healthz"]
        for method, path in [*routes, ("get", "/"), ("get", "/runs/a"), ("get", "/openapi.json"), ("get", "/nothing")]:
            for headers in ({}, {"authorization": f"Bearer {TOKEN}x"}, {"cookie": f"traverse_session={TOKEN}"}):
                assert http.request(method, path, headers=headers).status_code == 401
        assert http.get("/v1/runs", params={"token": TOKEN}).status_code == 401
        assert http.get("/v1/runs", headers=bearer | {"host": "traverse-api:8000"}).status_code == 200
        assert http.get("/v1/runs", headers=bearer | {"origin": "https://other.example"}).status_code == 403

        assert 'name="next" type="hidden" value="/runs/%22a"' in http.get('/runs/"a', params={"token": TOKEN}).text
        assert http.post("/sign-in", data={"token": "wrong"}).status_code == 401
        assert not http.cookies
        assert http.post("/sign-in", data={"token": "a" * 100_000}).status_code == 413
        proxied = {"origin": "https://public.example", "x-forwarded-host": "public.example"}
        signed = http.post("/sign-in", data={"token": TOKEN, "next": "//other.example"}, headers=proxied)
        assert signed.headers["location"] == "/"
        assert "Secure" in signed.headers["set-cookie"]
        signed = http.post("/sign-in", data={"token": TOKEN, "next": "/runs/a?b=c"}, headers={"origin": urls[0]})
        cookie = signed.headers["set-cookie"]
        assert signed.status_code == 303
        assert signed.headers["location"] == "/runs/a?b=c"
        assert "HttpOnly" in cookie
        assert "SameSite" in cookie
        assert TOKEN not in cookie
        assert http.get(f"{urls[1]}/").status_code == 200
        assert http.get("/", headers={"cookie": cookie.partition(";")[0].replace("=", "=9")}).status_code == 401
        assert http.post("/v1/runs", json=job(site), headers={"origin": site.url}).status_code == 403

        def submit(n, **given):
            body = job(site, 40, **given)
            body = dict(reversed(body.items())) if n % 3 else body
            return http.post(f"{urls[n % 2]}/v1/runs", json=body, headers={"Idempotency-Key": "once"})

        assert submit(0, provider={"type": "nonesuch"}).status_code == 422
        with ThreadPoolExecutor(12) as threads:
            answers = list(threads.map(submit, range(12)))
        assert sorted(answer.status_code for answer in answers) == [200] * 11 + [201]
        (run,) = {answer.json()["id"] for answer in answers}
        assert "another job" in submit(1, name="other").json()["detail"]
        assert fleet.stores.archive.run_ids() == [run]

        idle = figures(http)
        assert idle["frontier_pages",] == 40
        assert idle["runs_running",] == 1
        assert idle["workers",] == 0
        assert {idle[name, stage] for name in ("queue_depth", "queue_oldest_seconds") for stage in Stage} == {0}
        fleet.start("worker", "--stages", "fetch")
        until(lambda: figures(http)["queue_depth", "prepare"] == 40)
        waiting = figures(http)
        assert waiting["queue_oldest_seconds", "prepare"] > 0 == waiting["queue_depth", "fetch"]
        assert waiting["frontier_pages",] == 0
        assert waiting["workers",] == 1
        assert waiting["worker_slots", "prepare"] == 0

    with traverse.Client(urls[1], TOKEN) as client:
        assert client.submit(job(site, 40), idempotency_key="once")["id"] == run
    with traverse.Client(urls[1], "wrong") as client, pytest.raises(traverse.ApiError) as raised:
        client.runs()
    assert raised.value.status == 401
    assert TOKEN not in fleet.log()
