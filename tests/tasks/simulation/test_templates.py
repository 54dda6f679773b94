"""Templates on the real coordinator and stages: divided pages, reruns, budgets, faults and a run of release 0.1.0."""

import json
import lzma
import re
from pathlib import Path

import pytest

from storage import keys
from tasks.control import resume, submit
from tasks.control.sources import Sources
from tasks.coordinator import template_groups
from tasks.housekeeping.retention import collect
from tasks.model import tables
from tasks.model.job import Job, parse_job
from tasks.model.live import RunState
from tasks.model.stored import Status
from tasks.model.stored_run import Caps, RunStop
from tasks.model.templates import PageReading
from tasks.results.formats import FORMATS
from tasks.results.summary import summarize
from tasks.results.verify import Checked, verify
from tasks.runtime import parsing, template_work
from tasks.state import runs
from tests.support.catalogue import SCHEMA, facts, page, teach
from tests.support.shop import MODEL
from tests.tasks.simulation.world import ENVIRON, LEASE_MS, Process, World
from traverse import Failure, FailureKind, ProviderError, envelope
from traverse.engine.division import Division

RELEASED = json.loads(lzma.decompress(Path(__file__).with_name("v1-templates.json.xz").read_bytes()))
WITH_MOOD = [*SCHEMA, {"path": "mood", "type": "string", "inferenceType": "inferred"}]
MOOD = re.compile(r"Buyers of no\. (\d+) are (\w+)")
HARD = (13, 17, 22)
FILLER = "".join(f"<p>{'A long story of light and shade. ' * 25}</p>" for _ in range(5))


def reviewed(n):
    """A long page whose only evidence for `mood` is in a small block."""
    return f'{page(n)}<div class="story">{FILLER}</div><div class="review"><p>Buyers of no. {n} are glad</p></div>'


def answer(request):
    """It gives whatever it finds, asked for or not. Some moods it can tell only from a whole page."""
    is_whole = "Ships in" in request.content
    found = teach(request.content) if is_whole else []
    mood = MOOD.search(request.content)
    if mood and (is_whole or int(mood[1]) not in HARD):
        found.append({"fieldPath": "mood", "excerpt": mood[0], "value": mood[2]})
    proposals = [
        {"fieldPath": each["fieldPath"], "candidateValue": each["value"], "provenance": each, "extractor": "stand-in"}
        for each in found
    ]
    return {"proposals": proposals, "raw": {"model": "m", "modelSource": "configured", "tokensUsed": 100}}


class Shop:
    def __init__(self, monkeypatch):
        self.requests = []
        self.model = answer
        monkeypatch.setattr(Process, "extract", lambda _, request: self.requests.append(request) or self.model(request))

    def open(self, pages, seed=None, sites=1, **keys):
        site = {f"https://lamps{n % sites or ''}.example/{n}": html for n, html in enumerate(pages)}
        job = {"name": "lamps", "sources": list(site), "targetSchema": SCHEMA, "provider": MODEL, "templates": True}
        self.job = parse_job(job | {"fetch": {"minDelayMs": 0}} | keys)
        self.world = World(seed or 0, Job.from_stored(self.job.stored()), site)
        self.world.site_fault = lambda url: None
        if seed is None:
            self.world.faults_left = 0
        return self

    def submit(self, **options):
        with Sources(self.job, None) as sources:
            return submit.submit(self.world.stores, self.job, sources, ENVIRON, **options).id

    def finish(self, run_id=None):
        self.requests.clear()
        self.run = self.world.finish(run_id or self.submit(), 100_000)
        return self.run

    def resume(self, **caps):
        return self.finish(resume.resume(self.world.stores, self.run.id, Caps(**caps), ENVIRON, LEASE_MS).id)

    @property
    def results(self):
        return [envelope.loads(line.decode())["result"] for line in FORMATS["envelopes"](self.world.stores, self.run)]

    @property
    def parts(self):
        return [each for each in self.requests if len(each.target_schema) == 1]

    def assert_whole(self, *more):
        assert self.run.totals.ended == {Status.SUCCESS: len(self.world.site)}
        assert [values(each) for each in self.results] == [
            sorted([*facts(n), *more]) for n in range(len(self.world.site))
        ]
        assert list(verify(self.world.stores, self.run, Checked())) == []


def values(result):
    return sorted(
        (each["fieldPath"].replace("[]", str(each.get("pathIndices", ""))), each["candidateValue"])
        for each in result["proposals"]
    )


@pytest.fixture
def shop(monkeypatch):
    return Shop(monkeypatch)


@pytest.fixture(scope="module")
def divided():
    """A finished run with an inferred field."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        shop = Shop(monkeypatch).open(map(reviewed, range(36)), targetSchema=WITH_MOOD)
        shop.finish()
    return shop


def test_a_divided_page_has_each_value_once_and_verifies(divided):
    divided.assert_whole(("mood", "glad"))


def test_the_model_is_asked_only_for_its_field_on_a_part_of_the_page(divided):
    short = [each for each in divided.parts if len(each.content) < 1500]

    assert len(short) > 18
    assert {each.target_schema[0]["path"] for each in divided.parts} == {"mood"}


def test_a_miss_is_asked_on_the_whole_page(divided):
    missed = {int(MOOD.search(each.content)[1]) for each in divided.parts if "Ships in" in each.content}

    assert set() < missed <= set(HARD)


def test_each_value_says_whether_rules_or_the_model_gave_it(divided):
    result = max(divided.results, key=lambda each: each["providerCalls"])

    assert [each["fieldPath"] for each in result["proposals"] if "producedBy" in each] == ["mood"]
    assert all(each["extractor"].startswith("template:") != ("producedBy" in each) for each in result["proposals"])
    assert result["providerCalls"] == 2


def test_every_ask_is_charged(divided):
    assert divided.run.spend.calls == len(divided.requests)


def test_the_summary_bounds_the_error_of_each_field_that_rules_answered(divided):
    checks = summarize(divided.run, None)["templateChecks"]

    assert "mood" not in checks
    assert checks["name"]["disagreements"] == 0
    assert checks["name"]["errorBound"] == pytest.approx(1 - 0.05 ** (1 / checks["name"]["checks"]), abs=0.0002)


@pytest.mark.long
def test_unchanged_pages_cost_no_call_after_gc(shop):
    shop.open(map(reviewed, range(24)), targetSchema=WITH_MOOD).finish()
    assert shop.parts
    collect(shop.world.stores, 1, 0, dry_run=False)

    assert shop.finish().spend.calls == 0
    shop.assert_whole(("mood", "glad"))


@pytest.mark.long
def test_refresh_reuses_no_answer_of_a_template(shop):
    shop.open(map(page, range(24))).finish()

    assert shop.finish(shop.submit(refresh=True)).totals.reused == 0


@pytest.mark.long
def test_a_budget_stops_the_asks_for_one_field_and_resume_pays_only_for_the_rest(shop):
    shop.open(map(reviewed, range(30)), targetSchema=WITH_MOOD, budget={"maxProviderCalls": 20}).finish()
    assert shop.run.stop is RunStop.MAX_PROVIDER_CALLS
    assert len(shop.requests) == 20
    asked = {each.content for each in shop.parts}
    assert asked

    shop.resume(calls=100)

    assert asked.isdisjoint(each.content for each in shop.parts)
    shop.assert_whole(("mood", "glad"))


@pytest.mark.long
def test_a_failed_ask_leaves_the_page_partial_with_the_values_of_its_rules(shop):
    def fails_on_parts(request):
        if len(request.target_schema) == 1:
            raise ProviderError(Failure(FailureKind.INVALID_REQUEST, False, "no", unbilled=True))
        return answer(request)

    shop.model = fails_on_parts
    shop.open(map(reviewed, range(24)), targetSchema=WITH_MOOD).finish()

    partial = {n: values(each) for n, each in enumerate(shop.results) if each["outcome"]["status"] == "partial"}
    assert len(partial) == len(shop.parts) > 0
    assert partial == {n: sorted(facts(n)) for n in partial}


def test_unrelated_pages_cost_one_call_each(shop):
    def unrelated(n):
        """Three pages at most share a layout."""
        blocks = "".join(f'<div class="{"abcd"[n % 4]}-{part}"></div>' for part in "abcdefghijklmnopqrst")
        return page(n) + blocks

    run = shop.open(map(unrelated, range(10))).finish()

    shop.assert_whole()
    assert len(shop.requests) == 10
    assert summarize(run, None)["answeredBy"] == {"provider": 10, "template": 0}


def test_a_model_that_answers_no_page_ends_the_run(shop):
    shop.model = lambda request: {"unusable": True}

    assert shop.open(map(page, range(40))).finish().totals.ended == {Status.FAILED: 40}


@pytest.mark.long
def test_once_rules_hold_a_page_is_parsed_once_and_stores_one_answer(shop, monkeypatch):
    parsed = []
    prepare = parsing.prepare
    monkeypatch.setattr(parsing, "prepare", lambda html, *a, **k: parsed.append(html) or prepare(html, *a, **k))

    shop.open(map(page, range(450))).finish()

    shop.assert_whole()
    assert sum(parsed.count(page(n)) for n in range(350, 450)) < 110
    assert sum(key.startswith(keys.ANSWERS) for key in shop.world.blobs) == 450


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.long
def test_faults_and_a_cancellation_spoil_no_page(shop, seed):
    shop.open(map(reviewed, range(36)), seed, targetSchema=WITH_MOOD)
    run_id = shop.submit()
    if seed % 2:
        while sum(_state(shop, run_id).window.waiting.values()) < 10:
            shop.world.step()
        resume.cancel(shop.world.stores, run_id)
    shop.finish(run_id)
    shop.world.faults_left = 0
    shop.resume()

    shop.assert_whole(("mood", "glad"))


def test_when_too_many_pages_wait_many_small_groups_make_room_together(shop, monkeypatch):
    monkeypatch.setattr(template_groups, "_MOST_WAITING", 8)
    monkeypatch.setattr(template_groups, "_STRETCHES_WAITING", 0)
    closed = []
    largest = template_groups._largest
    monkeypatch.setattr(template_groups, "_largest", lambda waiting: closed.append(largest(waiting)) or closed[-1])

    shop.open((f"<p>Page {n}</p>" for n in range(60)), sites=20).finish()

    assert shop.run.totals.ended == {Status.SUCCESS: 60}
    assert len(closed[0]) > 1


def _state(shop, run_id):
    return tables.read_one(shop.world.ledger, tables.RUNS, run_id, RunState)


@pytest.mark.long
@pytest.mark.parametrize("moment", RELEASED)
def test_a_run_that_the_release_left_with_pages_in_groups_finishes_whole(shop, moment):
    """Commit 76c3780 wrote the stores at each of these moments. The fixture must never be written anew."""
    world = shop.open(map(page, range(40))).world
    stored = RELEASED[moment]
    world.blobs.update({key: text.encode() for key, text in stored["blobs"].items()})
    for name, records in stored["ledger"].items():
        world.ledger.data[name].update(records)
    world.pass_time(stored["clock"] - world.ledger.clock)
    shop.run = runs.named(world.stores, "lamps")
    world.job = world.stores.archive.job(shop.run.id)

    if moment == "stopped":
        shop.resume(calls=100)
    else:
        shop.finish(shop.run.id)

    shop.assert_whole()


def test_no_waiting_page_is_parsed_again_to_choose_the_first_examples(shop, monkeypatch):
    examples = []
    read_again = template_work.read_again

    def counted(question, source, learning, choice):
        examples.append(len(json.loads(learning)["learned"]["examples"]))
        return read_again(question, source, learning, choice)

    monkeypatch.setattr(template_work, "read_again", counted)

    shop.open(map(page, range(20))).finish()

    shop.assert_whole()
    assert min(examples) == 4


def test_a_reading_answers_only_for_its_template_its_fields_and_its_rules():
    read = PageReading(None, Division("t", []), {"name": [0, 2], "colour": [None]})

    assert read.is_answer_to("t", {"name": 2, "colour": None})
    assert not read.is_answer_to("other", {"name": 2, "colour": None})
    assert not read.is_answer_to("t", {"name": 1, "colour": None})
    assert not read.is_answer_to("t", {"name": 2, "colour": 0})
    assert not read.is_answer_to("t", {"name": 2})
