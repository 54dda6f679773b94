"""`resume` with reasons to retry."""

import pytest

from tasks.control import resume
from tasks.model.stored_run import Caps
from tests.tasks.simulation.test_selected_pages import SHOP, Shop
from tests.tasks.simulation.world import ENVIRON, LEASE_MS
from traverse.errors import InvalidJob


def retried(shop, run, *reasons):
    shop.site_fault = lambda url: None
    shop.fetched.clear()
    resume.resume(shop.stores, run.id, Caps(), ENVIRON, LEASE_MS, reasons)
    return shop.finish(run.id)


@pytest.mark.parametrize("reason", ["http-403", "failed/http-403"])
def test_only_pages_with_the_reason_are_fetched_again(reason):
    shop = Shop()
    shop.site_fault = {f"{SHOP}/p/1": 403, f"{SHOP}/p/2": 401}.get

    run = retried(shop, shop.run(), reason)

    assert shop.fetched == [f"{SHOP}/p/1"]
    assert shop.reasons(run) == {"": "not-selected", "1": None, "2": "http-401"}


def test_a_retried_seed_leads_to_its_pages():
    shop = Shop()
    shop.site_fault = lambda url: 403

    assert shop.reasons(retried(shop, shop.run(), "http-403")) == {"": "not-selected", "1": None, "2": None}


@pytest.mark.parametrize(("reason", "message"), [("403", "are: http-403"), ("not-selected", "change the job")])
def test_a_reason_that_would_do_nothing_is_refused(reason, message):
    shop = Shop()
    shop.site_fault = {f"{SHOP}/p/1": 403}.get

    with pytest.raises(InvalidJob, match=message):
        retried(shop, shop.run(), reason)
