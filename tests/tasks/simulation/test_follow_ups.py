"""Answers that were cut or misquoted are asked again, on the real coordinator and stages."""

import json
import re

import pytest

from tasks.control import resume, submit
from tasks.control.sources import Sources
from tasks.model.job import Job, parse_job
from tasks.model.stored import Status
from tasks.model.stored_run import Caps, RunStop
from tasks.results.formats import FORMATS
from tasks.state import manifest
from tests.support.shop import MODEL
from tests.tasks.simulation.world import ENVIRON, LEASE_MS, Process, World
from traverse import Failure, FailureKind, ProviderError, envelope

SCHEMA = [{"path": "boats[].name", "type": "string"}, {"path": "boats[].maker", "type": "string"}]
ROW = re.compile(r"(Boat \d+) by (O’Day|Hunter)")
TOO_LONG = Failure(FailureKind.INVALID_REQUEST, False, "the prompt is too long", unbilled=True, too_long=True)


def boats(count):
    return [(f"Boat {n:03}", "Hunter" if n % 3 else "O’Day") for n in range(count)]


def proposal(index, field, value, hint=None):
    quoted = {"provenance": {"excerpt": value}, "extractor": "stand-in", "occurrenceHint": hint}
    return {"fieldPath": f"boats[{index}].{field}", "candidateValue": value, **quoted}


def read(request):
    proposals = []
    for index, row in enumerate(ROW.finditer(request.content)):
        hint = request.content.count(row[2], 0, row.end())
        proposals += [proposal(index, "name", row[1]), proposal(index, "maker", row[2], hint)]
    return proposals


def answer(proposals, *, truncated=False, **raw):
    return {"proposals": proposals, "truncated": truncated, "raw": {"tokensUsed": 100, "outputTokens": 50, **raw}}


def whole(request):
    return answer(read(request))


def capped(request):
    return answer(read(request)[:65], truncated=len(read(request)) > 65)


def capped_field_by_field(request):
    return answer((read(request)[::2] + read(request)[1::2])[:65], truncated=len(read(request)) > 65)


def refuses_long_prompts(request):
    if len(request.content) > 1000:
        raise ProviderError(TOO_LONG)
    return whole(request)


def cuts_long_prompts(request):
    return answer(read(request)[-20:], cutBy="context") if len(request.content) > 1000 else whole(request)


def retyped(request):
    return json.loads(json.dumps(read(request), ensure_ascii=False).replace("’", "'"))


def reasons(tokens):
    def model(request):
        has_room = (request.max_output_tokens or 4096) >= tokens
        return whole(request) if has_room else answer([], truncated=True, cutBy="reasoning")

    return model


class Harbour:
    def __init__(self, monkeypatch):
        self.requests = []
        monkeypatch.setattr(Process, "extract", lambda _, request: self.requests.append(request) or self.model(request))

    def start(self, model, rows=200, pages=1, seed=None, **keys):
        listing = "".join(f"<p>{name} by {maker}</p>" for name, maker in boats(rows))
        site = {f"https://harbour.example/{n}": f"<h1>Pier {n}</h1>{listing}" for n in range(pages)}
        self.job = parse_job({"sources": list(site), "targetSchema": SCHEMA, "provider": MODEL} | keys)
        self.world = World(seed or 0, Job.from_stored(self.job.stored()), site)
        self.world.site_fault = lambda url: None
        if seed is None:
            self.world.faults_left = 0
        return self.rerun(model)

    def rerun(self, model):
        with Sources(self.job, None) as sources:
            return self._finish(model, submit.submit(self.world.stores, self.job, sources, ENVIRON))

    def resume(self, model, **caps):
        return self._finish(model, resume.resume(self.world.stores, self.run.id, Caps(**caps), ENVIRON, LEASE_MS))

    def _finish(self, model, run):
        self.model = model
        self.requests.clear()
        self.run = self.world.finish(run.id, 100_000)
        return self.run

    @property
    def row(self):
        return next(iter(manifest.rows_in_order(self.world.ledger, self.world.stores.archive, self.run)))

    @property
    def result(self):
        (line,) = FORMATS["envelopes"](self.world.stores, self.run)
        return envelope.loads(line.decode())["result"]

    @property
    def boats(self):
        (line,) = FORMATS["records"](self.world.stores, self.run)
        items = json.loads(line)["record"].get("boats", [])
        return [tuple(each["value"] for field in ("name", "maker") for each in item.get(field, ())) for item in items]


@pytest.fixture
def harbour(monkeypatch):
    return Harbour(monkeypatch)


CUTTING = [capped, capped_field_by_field, refuses_long_prompts, cuts_long_prompts]


@pytest.mark.parametrize("model", CUTTING)
def test_a_cut_chunk_is_asked_in_pieces_until_it_is_whole(harbour, model):
    harbour.start(model)

    assert harbour.row.status is Status.SUCCESS
    assert harbour.boats == boats(200)


@pytest.mark.parametrize("model", CUTTING)
def test_a_rerun_of_a_page_that_was_cut_costs_no_call(harbour, model):
    harbour.start(model)
    harbour.rerun(model)

    assert harbour.requests == []
    assert harbour.boats == boats(200)


@pytest.mark.parametrize("seed", range(1, 16))
def test_pieces_survive_crashes_and_lost_messages(harbour, seed):
    harbour.start(capped, seed=seed)

    assert harbour.boats == boats(200)


def test_pieces_are_sized_from_how_far_the_answer_got(harbour):
    harbour.start(capped)

    assert len(harbour.requests) <= 1 + 9


def test_items_that_share_a_value_are_not_taken_for_a_loop(harbour):
    def makers_without_hints(request):
        makers = [each | {"occurrenceHint": None} for each in read(request)[1::2]]
        return answer(makers[:20], truncated=len(makers) > 20)

    harbour.start(makers_without_hints)

    assert harbour.row.status is Status.SUCCESS


def test_an_answer_that_fits_is_asked_once(harbour):
    harbour.start(whole)

    assert len(harbour.requests) == 1


@pytest.mark.parametrize("calls", [1, 2, 3, 5])
def test_a_budget_that_stops_the_pieces_keeps_each_paid_value_once(harbour, calls):
    harbour.start(capped, budget={"maxProviderCalls": calls})

    assert len(harbour.requests) == calls
    assert harbour.result["outcome"] == {"status": "partial", "reason": "max-provider-calls"}
    assert harbour.boats[:32] == boats(32)
    assert len({boat[0] for boat in harbour.boats}) == len(harbour.boats)
    assert "budget.maxProviderCalls" in harbour.row.detail


def test_coverage_calls_complete_only_what_a_whole_answer_read(harbour):
    harbour.start(capped, budget={"maxProviderCalls": 2})

    statuses = [entry["status"] for entry in harbour.result["coverage"]]
    assert statuses[:3] == ["complete", "output-truncated", "unread"]


def test_resume_pays_only_for_the_missing_pieces(harbour):
    needed = harbour.start(capped).spend.calls
    harbour.start(capped, budget={"maxProviderCalls": 3})

    assert harbour.resume(capped, calls=100).spend.calls == needed
    assert harbour.boats == boats(200)


def test_the_answer_to_a_cut_prompt_is_not_kept(harbour):
    harbour.start(cuts_long_prompts, budget={"maxProviderCalls": 1})

    assert harbour.boats == []


def test_a_mended_server_is_asked_about_the_whole_chunk_again(harbour):
    harbour.start(lambda request: answer([], cutBy="context"))
    assert "longer context" in harbour.row.detail

    harbour.resume(whole)

    assert len(harbour.requests) == 1
    assert harbour.boats == boats(200)


def test_many_prompts_that_are_too_long_do_not_stop_the_run(harbour):
    run = harbour.start(refuses_long_prompts, rows=3300, extract={"chunkSize": 2000}, pages=2)

    assert run.totals.ended == {Status.SUCCESS: 2}


@pytest.mark.parametrize(
    "loop", [lambda values: [], lambda values: values[:2] * 100, lambda values: values], ids=["blank", "repeat", "tail"]
)
def test_a_model_that_loops_is_not_split_for_ever(harbour, loop):
    harbour.start(lambda request: answer(loop(read(request)), truncated=True))

    assert len(harbour.requests) <= 15
    assert harbour.row.reason == "output-truncated"
    assert "maxOutputTokens" in harbour.row.detail


def test_a_cut_answer_is_never_the_last_word(harbour):
    harbour.start(lambda request: answer(read(request)[:1], truncated=True), rows=2)
    harbour.rerun(whole)

    assert harbour.row.status is Status.SUCCESS
    assert harbour.boats == boats(2)


def test_a_model_that_reasons_gets_more_room_for_the_rest_of_the_run(harbour):
    run = harbour.start(reasons(10_000), rows=2, pages=60)

    assert run.totals.ended == {Status.SUCCESS: 60}
    assert len(harbour.requests) <= 60 + 16


def test_more_room_is_reserved_in_the_budget(harbour):
    run = harbour.start(reasons(10_000), rows=2, budget={"maxTotalTokens": 16_000})

    assert run.stop is RunStop.MAX_TOTAL_TOKENS
    assert len(harbour.requests) == 1


@pytest.mark.parametrize("cap", [{}, {"maxOutputTokens": 4096}])
def test_a_run_stops_early_if_reasoning_takes_every_cap(harbour, cap):
    run = harbour.start(reasons(10**6), rows=2, pages=120, provider=MODEL | cap)

    assert "maxOutputTokens" in run.stop_detail
    assert len(harbour.requests) <= 24


def test_a_cap_that_the_job_set_is_never_raised(harbour):
    harbour.start(reasons(10_000), rows=2, provider=MODEL | {"maxOutputTokens": 4096})

    assert [request.max_output_tokens for request in harbour.requests] == [None]
    assert "maxOutputTokens" in harbour.row.detail


def corrections_only(request):
    makers = [each for each in read(request) if "’" in each["candidateValue"]]
    return [proposal(index, "maker", each["candidateValue"]) for index, each in enumerate(makers)]


def renumbered(request):
    return [
        each | {"fieldPath": re.sub(r"\d+", lambda n: str(int(n[0]) + 1), each["fieldPath"])} for each in read(request)
    ]


@pytest.mark.parametrize("second", [read, corrections_only, renumbered])
def test_a_misquoted_value_is_asked_once_more_and_joins_its_item(harbour, second):
    harbour.start(lambda request: answer(second(request) if request.misquoted else retyped(request)), rows=10)

    assert harbour.requests[1].misquoted[0] == ("boats[0].maker", "O'Day")
    assert harbour.boats == boats(10)
    assert len({each["provenance"]["locator"] for each in harbour.result["proposals"]}) == 20


def test_a_value_that_is_misquoted_twice_is_not_asked_again_even_by_a_rerun(harbour):
    harbour.start(lambda request: answer(retyped(request)), rows=10)
    assert len(harbour.requests) == 2

    harbour.rerun(whole)

    assert harbour.requests == []


def test_a_misquote_that_loses_nothing_is_not_asked_again(harbour):
    harbour.start(lambda request: answer(read(request) + retyped(request)), rows=10)

    assert len(harbour.requests) == 1


def test_a_job_reads_more_than_forty_chunks(harbour):
    harbour.start(whole, extract={"chunkSize": 80, "chunkOverlap": 0})

    assert len(harbour.requests) > 40
    assert harbour.boats == boats(200)


def test_a_job_that_chose_forty_chunks_keeps_them(harbour):
    harbour.start(whole, extract={"chunkSize": 80, "chunkOverlap": 0, "maxChunks": 40})

    assert len(harbour.requests) == 40
    assert "extract.maxChunks" in harbour.row.detail


def test_the_defaults_in_a_job_of_format_1_are_no_choice():
    stored = {"targetSchema": SCHEMA, "provider": MODEL | {"maxOutputTokens": 4096}, "extract": {"maxChunks": 40}}

    job = Job.from_stored(json.dumps(stored).encode())

    assert job.extract.max_chunks is None
    assert not job.sets_output_cap


@pytest.mark.long
def test_a_listing_that_is_sent_as_one_ordinary_page_still_comes_out_whole(harbour):
    harbour.start(capped, rows=1100)

    assert len(harbour.requests[0].content) > 12_000
    assert harbour.row.status is Status.SUCCESS
    assert harbour.boats == boats(1100)
