"""A rerun pays only for what changed, and says what changed."""

import base64
import json
import re
import shutil
import threading
from itertools import count

import pytest
from standardwebhooks import Webhook

from tests.support.edits import insert_paragraph, longest_pages
from tests.support.model_server import ModelServer, Reply
from tests.support.services import MANUAL, missing, until
from tests.support.shop import MODEL, RULES, SCHEMA, codes, item_urls, read_skus, shop, skus, values
from tests.support.site import Response, Site

SECRET = "whsec_" + base64.b64encode(b"0123456789abcdef01234567").decode()
OFFERS = [
    *SCHEMA,
    {"path": "offers[].name", "type": "string"},
    {"path": "offers[].price", "type": "number"},
]


def read_offers(chunk):
    if "unreadable" in chunk:
        return Reply(400)
    offers = [
        {"fieldPath": f"offers[{n}].{field}", "excerpt": found[0], "value": value}
        for n, found in enumerate(re.finditer(r"(\w+) costs (\d+)", chunk))
        for field, value in (("name", found[1]), ("price", int(found[2])))
    ]
    return read_skus(chunk) + offers


@pytest.mark.long
def test_the_manual_costs_nothing_again_and_little_after_ten_edits(embedded, tmp_path):
    if not MANUAL.is_dir():
        missing("postgresql-doc-15")
    # The longest pages have the most chunks to disturb; `benchmarks.reruns` does this on the whole manual.
    (tmp_path / "manual").mkdir()
    longest = longest_pages(MANUAL, 14)
    files = [shutil.copy(path, tmp_path / "manual" / path.name) for path in longest]
    with Site(folder=tmp_path / "manual") as site, ModelServer() as model:
        embedded.env["OPENAI_BASE_URL"] = model.url
        job = {"sources": [f"{site.url}/{file.name}" for file in files], "targetSchema": SCHEMA, "provider": MODEL}
        first = embedded.run(**job)
        second = embedded.run(**job)
        assert len(model.requests) == first["spend"]["providerCalls"] > 60
        assert all("if-none-match" in hit.headers for hit in site.hits[-14:])
        for file in files[:10]:
            insert_paragraph(file)
        third = embedded.run(**job)

    assert second["spend"]["providerCalls"] == 0
    assert second["saved"] == first["spend"]
    assert 10 <= third["spend"]["providerCalls"] <= 15


@pytest.mark.long
def test_answers_are_reused_only_for_the_same_question_and_replay_needs_no_network(embedded):
    nonces = count()
    with ModelServer(read_skus) as model:
        embedded.env["OPENAI_BASE_URL"] = model.url

        def calls(*flags, **changes):
            return embedded.run(*flags, **job | changes)["spend"]["providerCalls"]

        with Site({"/": lambda hit: f"<script nonce={next(nonces)}>go()</script><p>SKU: A-0</p>"}) as site:
            job = {"sources": [site.url], "targetSchema": SCHEMA, "provider": MODEL}
            assert [calls(), calls()] == [1, 0]
            assert codes(embedded.results("job")[0]) == ["answer-reused"]
        job["fetch"] = {"mode": "replay"}
        changes = [
            {"targetSchema": [SCHEMA[0] | {"description": "The code"}]},
            {"task": {"guidance": "Be exact."}},
            {"provider": MODEL | {"model": "other"}},
            {"provider": MODEL | {"parameters": {"seed": 1}}},
        ]
        assert [calls("--refresh"), *(calls(**change) for change in changes)] == [1] * 5

    assert values(embedded.results("job")) == skus(1)


def test_the_diff_and_a_signed_webhook_have_exactly_the_real_changes(fleet):
    def page(*lines):
        return "".join(f"<p>{line}</p>" for line in lines)

    before = {
        "/changed": page("SKU: A-1", "Rope costs 5", "Bell costs 7"),
        "/removed": page("SKU: B-1", "Oar costs 9", "Net costs 4"),
        "/moved": page("SKU: C-1", "Some words"),
        "/reordered": page("Buoy costs 1", "Flag costs 2", "Lamp costs 2"),
        "/broken": page("SKU: D-1"),
        "/unread": page("SKU: E-1"),
        "/gone": page("SKU: F-1"),
    }
    after = {
        "/changed": page("SKU: A-2", "Bell costs 7", "Rope costs 6"),
        "/removed": page("Net costs 4"),
        "/moved": page("Other words", "And more", "SKU: C-1"),
        "/reordered": page("Lamp costs 2", "Buoy costs 1", "Flag costs 2"),
        "/broken": Response(503),
        "/unread": page("unreadable"),
        "/new": page("SKU: G-1"),
    }
    attempts = count()
    killed = threading.Event()

    def receive(hit):
        attempt = next(attempts)
        if attempt == 2:
            # The second run's first message is in flight, and its worker dies.
            doomed.kill()
            killed.set()
        return Response(500 if attempt == 0 else 204)

    fleet.env |= {"TRAVERSE_WEBHOOK_SECRET": SECRET, "TRAVERSE_LEASE_SECONDS": "2"}
    with Site(before) as site, ModelServer(read_offers) as model, Site({"/hook": receive}) as receiver:
        fleet.env["OPENAI_BASE_URL"] = model.url
        (doomed,) = fleet.workers()
        job = {
            "sources": [site.url + path for path in before | after],
            "fetch": {"minDelayMs": 0, "retries": 0},
            "targetSchema": OFFERS,
            "provider": MODEL,
            "webhook": {"url": f"{receiver.url}/hook"},
        }
        first = fleet.run(**job)
        until(lambda: len(receiver.hits) == 2)
        site.pages = after
        second = fleet.run(expect=3, **job)
        assert killed.wait(30)
        fleet.workers()
        until(lambda: len(receiver.hits) == 5)

    lines = [json.loads(line) for line in fleet.command("diff", "job", "--json").stdout.splitlines()]
    assert [
        (
            line["url"].removeprefix(site.url),
            line["change"],
            *(line[side] and line[side]["value"] for side in ("before", "after")),
        )
        for line in lines
    ] == [
        ("/changed", "changed", "A-1", "A-2"),
        ("/changed", "changed", 5, 6),
        ("/removed", "removed", "B-1", None),
        ("/removed", "removed", "Oar", None),
        ("/removed", "removed", 9, None),
        ("/broken", "unknown", "D-1", None),
        ("/unread", "unknown", "E-1", None),
        ("/gone", "removed", "F-1", None),
        ("/new", "added", None, "G-1"),
    ]
    assert "6, from “Rope costs 6”" in fleet.command("diff", first["id"], second["id"]).stdout
    messages = [Webhook(SECRET).verify(hit.body, hit.headers) for hit in receiver.hits]
    assert [message["type"] for message in messages] == ["run.finished"] * 4 + ["values.changed"]
    assert len({hit.headers["webhook-id"] for hit in receiver.hits}) == 3
    assert messages[-1]["data"]["changes"] == [line for line in lines if line["change"] != "unknown"]
    assert SECRET[6:] not in fleet.log()


def test_an_embedded_run_delivers_its_webhook_before_it_exits(embedded):
    with Site(shop(1) | {"/hook": Response(200)}) as site:
        job = {"sources": item_urls(site, 1), "targetSchema": SCHEMA, "provider": RULES}
        file = embedded.job(webhook={"url": f"{site.url}/hook"}, **job)
        assert "TRAVERSE_WEBHOOK_SECRET" in embedded.command("run", file, expect=1).stderr
        embedded.env["TRAVERSE_WEBHOOK_SECRET"] = SECRET
        run = embedded.json("run", file)

    assert Webhook(SECRET).verify(site.hits[-1].body, site.hits[-1].headers)["data"]["pages"] == run["pages"]


@pytest.mark.long
def test_gc_deletes_only_what_no_kept_or_running_run_needs(embedded):
    def stored():
        return {item.key for item in embedded.stores.archive.blobs.list("v1/")}

    pages = shop(3)
    with Site(pages) as site, ModelServer(read_skus) as model:
        pages["/sitemap.xml"] = "\n".join(item_urls(site, 3))
        embedded.env["OPENAI_BASE_URL"] = model.url
        job = {
            "sources": [f"{site.url}/item/1"],
            "crawl": {"sitemaps": True},
            "targetSchema": SCHEMA,
            "provider": MODEL,
        }
        old = embedded.run(**job)
        pages["/item/0"] = "<p>SKU: B-0</p>"
        embedded.run(**job)
        waiting = embedded.submit(name="replay", fetch={"mode": "replay"}, **job)
    retention = ("gc", "--keep-last", 1, "--keep-days", 0)
    before = stored()

    assert embedded.json("gc")["runs"] == []
    assert embedded.json(*retention, "--dry-run")["runs"] == [old["id"]]
    assert stored() == before
    assert waiting in embedded.json(*retention)["unfinished"]
    gone = sorted(key.split("/")[1] for key in before - stored())
    assert [folder for folder in gone if folder != "run-data"] == ["answers", "bodies", "runs", "series", "text"]
    assert values(embedded.results(embedded.json("wait", waiting))) == ["A-1", "B-0", "A-2"]
    again = embedded.run(fetch={"mode": "replay"}, **job)
    assert values(embedded.results(again)) == ["A-1", "B-0", "A-2"]
    assert again["reusedAnswers"] == 3
