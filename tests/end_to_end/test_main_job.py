"""A site goes through all five stages into grounded envelopes."""

import json
import signal

import pytest

from storage import keys
from storage.blobs import open_blobs
from tests.support.model_server import ModelServer
from tests.support.services import MANUAL, missing, until
from tests.support.shop import MODEL, RULES, SCHEMA, codes, item_urls, read_skus, shop, skus, sliced, values
from tests.support.site import Site
from traverse import envelope


def test_a_crawl_gives_values_whose_locators_slice_the_stored_text(either):
    pages = shop(5)
    pages["/"] += '<a href="/gone">gone</a>'
    with Site(pages) as site, ModelServer(read_skus) as model:
        either.env["OPENAI_BASE_URL"] = model.url
        either.workers(2)
        run = either.run(sources=[site.url], crawl={}, targetSchema=SCHEMA, provider=MODEL)

    assert run["state"] == "finished"
    assert run["stop"] is None
    assert run["reusedAnswers"] == 0
    assert run["pages"] == {"total": 7, "success": 6, "partial": 0, "failed": 1, "skipped": 0}
    assert run["spend"] == {"providerCalls": 6, "totalTokens": 720, "cost": None}
    assert [(page["status"], page["reason"]) for page in either.export(run, "pages")][-1] == ("failed", "http-404")
    lines = either.command("export", run["id"], "--format", "envelopes").stdout.splitlines()
    assert [envelope.dumps(envelope.loads(line)) for line in lines] == lines
    results = [json.loads(line)["result"] for line in lines]
    assert values(results) == skus(5)
    text = either.command("text", results[1]["preparedArtifact"]["ref"]).stdout
    assert "😀" in text
    assert either.command("text", results[1]["preparedArtifact"]["digest"]).stdout == text
    assert sliced(text, results[1]["proposals"][0]) == "SKU: A-0"


def test_an_excerpt_that_is_not_verbatim_is_dropped_with_a_warning(embedded):
    invented = {"fieldPath": "sku", "excerpt": "SKU: B-9", "value": "B-9"}
    with Site(shop(1)) as site, ModelServer(lambda chunk: [invented, *read_skus(chunk)]) as model:
        embedded.env["OPENAI_BASE_URL"] = model.url
        (result,) = embedded.results(embedded.run(sources=item_urls(site, 1), targetSchema=SCHEMA, provider=MODEL))

    assert values([result]) == ["A-0"]
    assert codes(result) == ["proposal-normalization"]


@pytest.mark.parametrize(
    ("limit", "reason"),
    [({"maxProviderCalls": 2}, "max-provider-calls"), ({"maxTotalTokens": 200}, "max-total-tokens")],
)
def test_a_page_stops_at_its_own_limits(embedded, limit, reason):
    (embedded.folder / "long.txt").write_text("".join(f"SKU: A-{n}".ljust(50) for n in range(5)))
    with ModelServer(read_skus) as model:
        embedded.env["OPENAI_BASE_URL"] = model.url
        extract = {"chunkSize": 50, "chunkOverlap": 0, "concurrency": 1} | limit
        run = embedded.run(sources=["long.txt"], targetSchema=SCHEMA, provider=MODEL, extract=extract)

    (result,) = embedded.results(run)
    assert result["outcome"] == {"status": "partial", "reason": reason}
    assert values([result]) == skus(2)
    assert len(model.requests) == 2


def test_a_slow_pattern_fails_its_page_and_no_other(embedded):
    (embedded.folder / "a.txt").write_text("a" * 60 + "!")
    (embedded.folder / "b.txt").write_text("aaa")
    provider = {"type": "rules", "rules": {"sku": {"pattern": "^((?:a|aa)+)$"}}, "timeoutMs": 200}

    run = embedded.run(sources=["a.txt", "b.txt"], targetSchema=SCHEMA, provider=provider)

    assert [page["status"] for page in embedded.export(run, "pages")] == ["failed", "success"]


@pytest.mark.long
def test_celery_workers_serve_the_queues_that_they_are_given(fleet):
    fleet.env["CELERY_BROKER_URL"] = "redis://127.0.0.1:1"

    def celery(queues):
        return fleet.start("-A", "traverse.celery_app", "worker", "-Q", queues, "-c", "2", program="celery")

    with Site(shop(3)) as site:
        workers = [celery("coordinate"), celery("fetch,crawl"), celery("prepare,assemble")]
        fleet.await_workers(workers)
        run_id = fleet.submit(sources=[site.url], crawl={}, targetSchema=SCHEMA, provider=RULES)
        stuck = until(lambda: fleet.json("status", run_id)["waitingFor"])
        workers.append(celery("call"))
        run = fleet.json("wait", run_id)

    assert "no worker serves the call queue" in stuck[0]["detail"]
    assert values(fleet.results(run)) == skus(3)
    for worker in workers:
        worker.send_signal(signal.SIGTERM)
    assert [worker.wait(30) for worker in workers] == [0] * 4
    events = [json.loads(line) for line in fleet.log().splitlines() if '"page.extracted"' in line]
    assert sorted((event["run"], event["page"], bool(event["unit"])) for event in events) == [
        (run_id, n, True) for n in range(4)
    ]


@pytest.mark.long
def test_the_postgresql_manual_gives_the_same_proposals_embedded_and_on_two_workers(embedded, fleet, monkeypatch):
    if not MANUAL.is_dir():
        missing("postgresql-doc-15")
    job = {
        "crawl": {"maxPages": 5000},
        "targetSchema": [{"path": "heading", "type": "string", "inferenceType": "explicit"}],
        "provider": {"type": "rules", "rules": {"heading": {"pattern": "^#+ (.+)$"}}},
    }
    fleet.workers(2)
    with Site(folder=MANUAL) as site:
        runs = [each.run(sources=[f"{site.url}/index.html"], **job) for each in (embedded, fleet)]

    pages = len(list(MANUAL.glob("*.html")))
    assert [(run["pages"]["total"], run["pages"]["success"]) for run in runs] == [(pages, pages)] * 2
    here = embedded.results(runs[0])
    there = fleet.results(runs[1])
    assert [result["proposals"] for result in here] == [result["proposals"] for result in there]
    assert len(values(here)) > pages
    for name, value in fleet.env.items():
        monkeypatch.setenv(name, value)
    stores = [(embedded.folder / ".traverse/store").as_uri(), fleet.env["TRAVERSE_STORE_URL"]]
    for blobs in map(open_blobs, stores):
        for result in here:
            text = blobs.get(keys.text(result["preparedArtifact"]["digest"])).decode()
            assert all(sliced(text, each) == each["provenance"]["excerpt"] for each in result["proposals"])
