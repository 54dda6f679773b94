"""The summary names the field or the key to change."""

import pytest

from tasks.model.stored import Drop, Extracted, FieldCounts, Row, Status
from tasks.model.stored_run import Caps, Listing, Run, RunStop
from tasks.results.advice import advice
from traverse.engine.cost_guard import Limits


def row(status=Status.SUCCESS, reason=None, **found):
    return Row(0, "https://shop.example/", status, reason, extracted=Extracted("", 0, "text", "ref", [], "", **found))


def run_of(*rows, limits=None, stop=None):
    run = Run("id", "job", "", 1, "rules", limits or Limits(), Caps(), False, Listing("0", 1, 1), finished_at=2)
    run.stop = stop
    for each in rows:
        run.totals.add(each)
    return run


def said(*rows, **keys):
    return " ".join(each["detail"] for each in advice(run_of(*rows, **keys)))


@pytest.mark.parametrize(
    ("reason", "run", "key"),
    [
        ("cancelled", {}, "traverse resume"),
        ("max-chunks", {}, "extract.maxChunks"),
        ("content-truncated", {}, "extract.maxContentChars"),
        ("output-truncated", {}, "provider.maxOutputTokens"),
        ("provider-failure", {}, "provider.model"),
        ("max-provider-calls", {"limits": Limits(max_provider_calls=1)}, "raise extract.maxProviderCalls"),
        ("max-total-tokens", {"limits": Limits(max_total_tokens=1)}, "raise extract.maxTotalTokens"),
        ("max-provider-calls", {"stop": RunStop.MAX_PROVIDER_CALLS}, "raise budget.maxProviderCalls"),
        ("max-total-tokens", {"stop": RunStop.MAX_TOTAL_TOKENS}, "raise budget.maxTotalTokens"),
        ("max-total-tokens", {"stop": RunStop.MAX_COST}, "raise budget.maxCost"),
    ],
)
def test_a_partial_page_names_the_key_to_change(reason, run, key):
    assert key in said(row(Status.PARTIAL, reason), **run)


def test_a_required_field_that_some_pages_lack_is_named():
    lacking = row(lacks_required=["sku"], fields={"sku": FieldCounts(empty=1)})

    assert "sku is missing on 1 page" in said(lacking, row(fields={"sku": FieldCounts(filled=1)}))


def test_a_required_field_that_some_items_lack_is_named():
    assert "o[].price is missing in 3 items" in said(row(fields={"o[].price": FieldCounts(filled=1, items_lacking=3)}))


def test_an_optional_field_that_some_page_has_needs_no_advice():
    assert said(row(fields={"sku": FieldCounts(empty=1)}), row(fields={"sku": FieldCounts(filled=1)})) == ""


def test_a_page_that_got_no_answer_is_not_blamed_on_a_field():
    assert said(row(), row(Status.FAILED, "provider-failure", lacks_required=["sku"], is_unread=True)) == ""


def test_a_partial_page_that_got_no_answer_was_not_read():
    assert "no page was read" in said(row(Status.PARTIAL, "cancelled", is_unread=True))


def test_totals_count_every_dropped_value_and_keep_one_of_a_field():
    totals = run_of(*[row(dropped=40, drops=[Drop("brand", "x", "x", "not verbatim")] * 10)] * 3).totals

    assert totals.dropped == 120
    assert len(totals.drops) == 1


def test_an_empty_field_is_not_blamed_on_its_description_when_no_page_was_read_whole():
    cut = row(Status.PARTIAL, "output-truncated", fields={"sku": FieldCounts(empty=1)})

    assert "no page has a value for sku: no page was read whole" in said(cut)


@pytest.mark.parametrize("left_out", [True, False])
def test_a_field_that_no_page_has_is_said_to_be_in_a_link_only_if_links_were_left_out(left_out):
    run = run_of(row(fields={"manual": FieldCounts(empty=1)}))
    run.links_left_out = left_out

    assert ("links were left out" in advice(run)[0]["detail"]) is left_out
