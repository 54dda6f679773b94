"""Templates answer most pages, and the model keeps them honest."""

import random

import yaml

from tests.support import catalogue
from tests.support.catalogue import SCHEMA, Catalogue
from tests.support.model_server import ModelServer
from tests.support.services import until
from tests.support.shop import MODEL
from traverse.prepare.content import prepare
from traverse.templates.finding import Finder, Text, comparable
from traverse.templates.layout import is_alike, layout_of
from traverse.templates.learning import Example
from traverse.templates.review import review

JOB = {"targetSchema": SCHEMA, "provider": MODEL, "templates": True}


def test_rules_are_learned_reused_checked_after_a_redesign_and_can_be_pinned(embedded):
    shop = Catalogue(120)
    with shop.site as site, ModelServer(shop.teach) as model:
        embedded.env["OPENAI_BASE_URL"] = model.url

        def run(**changes):
            shop.served, model.requests = 0, []
            summary = embedded.run(sources=shop.urls(site), **JOB | changes)
            assert shop.count_right(embedded.results(summary)) == 120
            return summary

        first = run()
        assert first["answeredBy"]["template"] == first["savedByTemplates"]["providerCalls"] >= 100
        assert first["answeredBy"]["provider"] == len(model.requests) == 120 - first["answeredBy"]["template"]
        proposals = [each for result in embedded.results(first) for each in result["proposals"]]
        assert all(("producedBy" in each) != each["extractor"].startswith("template:") for each in proposals)
        assert run()["spend"]["providerCalls"] == 0
        shop.redesign_after = 0
        assert 3 < run()["spend"]["providerCalls"] < 20
        (pinned,) = yaml.safe_load_all(embedded.command("templates", "job.json").stdout)
        run(templates=False, **pinned)


def test_a_redesign_in_mid_run_and_a_dead_worker_spoil_no_page(fleet):
    shop = Catalogue(160)
    shop.redesign_after = 90
    fleet.env["TRAVERSE_LEASE_SECONDS"] = "2"
    with shop.site as site, ModelServer(shop.teach) as model:
        fleet.env["OPENAI_BASE_URL"] = model.url
        workers = fleet.workers(2, "--concurrency", 4)
        run_id = fleet.submit(sources=shop.urls(site), fetch={"minDelayMs": 0, "concurrency": 1}, **JOB)
        until(lambda: len(model.requests) >= 6)
        workers[0].kill()
        run = fleet.json("wait", run_id)

    assert shop.count_right(fleet.results(run)) == 160
    assert len(model.requests) < 50


def test_a_budget_stops_the_learning_and_resume_finishes_it(embedded):
    shop = Catalogue(60)
    with shop.site as site, ModelServer(shop.teach) as model:
        embedded.env["OPENAI_BASE_URL"] = model.url
        stopped = embedded.run(expect=3, sources=shop.urls(site), budget={"maxProviderCalls": 3}, **JOB)
        assert (stopped["stop"], len(model.requests), stopped["answeredBy"]["template"]) == ("max-provider-calls", 3, 0)
        resumed = embedded.json("resume", stopped["id"], "--max-provider-calls", 30)

    assert shop.count_right(embedded.results(resumed)) == 60


def test_an_inferred_field_keeps_every_page_with_the_model(embedded):
    shop = Catalogue(8)
    with shop.site as site, ModelServer(shop.teach) as model:
        embedded.env["OPENAI_BASE_URL"] = model.url
        schema = [*SCHEMA, {"path": "mood", "type": "string", "inferenceType": "inferred"}]
        run = embedded.run(sources=shop.urls(site), **JOB | {"targetSchema": schema})

    assert (len(model.requests), "mood" in run["notes"]["templates-unused"]["detail"]) == (8, True)


def test_a_teachers_slips_are_not_learned():
    field, chance = SCHEMA[1], random.Random(11)
    pages = {n: Text("", n, [prepare(catalogue.page(n, redesigned=True), "html").text]) for n in range(150)}

    def price(n, off=0):
        return round(dict(catalogue.facts(n))["price"] + off, 2)

    def taught(n):
        # The slip is always the list price, which a rule could learn as well as the right one.
        value = price(n, 70 * (n == 0 or chance.random() < 0.1))
        return Example(pages[n], {"price": {comparable(value, field): f"€{value:.2f}"}})

    guesses, heard, new, waiting, answered = {}, [], [taught(0)], set(pages) - {0}, {}
    while waiting:
        result = review([field], guesses, heard, new, [pages[n] for n in waiting], closing=True, quota=1)
        guesses, heard, new = result.guesses, heard + new, list(map(taught, result.ask))
        waiting -= {*result.ask, *result.answered}
        answered |= result.answered

    assert len(answered) > 120
    assert all(
        Finder(field)(rules["price"], pages[n]) == {comparable(price(n), field)} for n, rules in answered.items()
    )


def test_a_layout_depends_on_a_pages_elements_and_not_on_its_text():
    item, listing = layout_of(catalogue.page(1)), layout_of('<ul class="items"><li><a href="/1">Lamp</a></li></ul>')

    assert (is_alike(item, layout_of(catalogue.page(4))), is_alike(item, listing)) == (True, False)
