"""Exports, and the check of a run's evidence."""

import csv
import io

import pytest

from storage import keys
from tasks.results.exports import csv_line, inert
from tasks.results.verify import Checked, verify
from tasks.state import runs
from tests.end_to_end.test_reruns import OFFERS, read_offers
from tests.support.model_server import ModelServer
from tests.support.shop import MODEL, RULES, SCHEMA, shop
from tests.support.site import Response, Site


def test_csv_and_records_keep_every_candidate_and_no_text_becomes_a_formula(embedded):
    def answer(chunk):
        return [*read_offers(chunk), {"fieldPath": "sku", "excerpt": "Rope", "value": "made up"}]

    chunks = ['SKU: =1+1,"é" Rope costs 5', "SKU: B-2 Bell costs 7 Oar costs 9"]
    (embedded.folder / "a.txt").write_text("".join(chunk.ljust(50) for chunk in chunks))
    schema = [*OFFERS, {"path": "colour", "type": "string", "required": True}]
    with ModelServer(answer) as model:
        embedded.env["OPENAI_BASE_URL"] = model.url
        extract = {"chunkSize": 50, "chunkOverlap": 0}
        run = embedded.run(sources=["a.txt"], targetSchema=schema, provider=MODEL, extract=extract)

    text = embedded.command("export", "job", "--format", "csv").stdout
    rows = list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline="")))
    assert text[0] == "\ufeff"
    assert len(rows) == 9
    assert run["unsupportedValues"] == 1
    assert run["pagesLackingRequired"] == 1
    assert [rows[0][column] for column in ("field", "value", "locator")] == ["sku", '\'=1+1,"é"', "chars:0-13"]
    assert [row["item"] for row in rows if row["field"] == "offers[].name"] == ["offers[0]", "offers[1]", "offers[2]"]
    record = embedded.export(run, "records")[0]["record"]
    assert [candidate["value"] for candidate in record["sku"]] == ['=1+1,"é"', "made up", "B-2"]
    assert [(item["name"][0]["value"], item["price"][0]["value"]) for item in record["offers"]] == [
        ("Rope", 5),
        ("Bell", 7),
        ("Oar", 9),
    ]


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_no_cell_is_a_formula_whatever_a_spreadsheet_splits_on(delimiter):
    hostile = ["x;=2+3;y", 'x;"=2+3', "x; =2", "x\t@SUM(1)", "x\n+1", "x\r-1", "x\n- cmd|' /C a'!A0", ["x;=2+3;y"]]
    ordinary = ["a; b", "cold; -5 °C", "a=b; c+d", "Has:\n- a wick\n- a hook"]

    text = "".join(csv_line(["url", inert(value), "end"]) for value in hostile)

    cells = [cell for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter) for cell in row]
    assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))] == []
    assert list(csv.reader(io.StringIO(csv_line(map(inert, ordinary)), newline=""))) == [ordinary]


def test_verify_names_the_link_that_any_changed_byte_breaks(embedded):
    unprepared = Response(200, {"content-type": "application/pdf"}, b"not a PDF")
    with Site(shop(1) | {"/a.pdf": unprepared}) as site:
        embedded.run(sources=[f"{site.url}/item/0", f"{site.url}/a.pdf"], targetSchema=SCHEMA, provider=RULES)
    stores = embedded.stores
    blobs = embedded.stores.archive.blobs
    run, _ = runs.find(stores, runs.resolve(stores, "job"))
    folders = {
        keys.BODIES: "snapshot",
        keys.TEXTS: "prepared-text",
        f"{keys.run_data(run.id)}envelopes/": "envelope",
    }
    links = {item.key: link for folder, link in folders.items() for item in blobs.list(folder)}
    assert len(links) == 5, "the failed preparation has a snapshot and an envelope"
    assert "all sound" in embedded.command("verify", "job").stderr

    for key, link in links.items():
        data = blobs.get(key)
        for place in range(0, len(data), len(data) // 30 + 1):
            blobs.put(key, data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :])
            assert (link, key) in [(broken.link, broken.key) for broken in verify(stores, run, Checked())]
        blobs.put(key, data)

    (text,) = blobs.list(keys.TEXTS)
    blobs.put(text.key, blobs.get(text.key).replace(b"A-0", b"A-1"))
    faults = embedded.command("verify", "job", expect=1).stdout.splitlines()
    assert [fault.split()[:2] for fault in faults] == [
        [f"{site.url}/item/0:", link] for link in ("prepared-text", "locator")
    ]
