"""Outages of a site or a provider that last longer than a page's retries, on the simulated clock."""

from collections import Counter

import pytest

from tasks.control import submit
from tasks.control.sources import Sources
from tasks.model.job import parse_job
from tasks.model.stored import Status
from tasks.model.stored_run import RunStop
from tests.support.shop import MODEL, SCHEMA
from tests.tasks.simulation.world import ENVIRON, THROTTLED, UNAVAILABLE, World

URLS = [f"https://shop.example/{n}" for n in range(60)]


def finished(world):
    with Sources(world.job, None) as sources:
        run = world.finish(submit.submit(world.stores, world.job, sources, ENVIRON).id, 100_000)
    return run, (run.finished_at - run.created_at) / 1000


@pytest.fixture
def world():
    job = parse_job({"sources": URLS, "targetSchema": SCHEMA, "provider": MODEL})
    world = World(1, job, {url: f"<p>SKU: A-{n}</p>" for n, url in enumerate(URLS)})
    world.faults_left = 0
    return world


def outage(world, has_begun, seconds, fault):
    began = []

    def now(*_):
        began.extend([world.ledger.clock] * (has_begun() and not began))
        return fault if began and world.ledger.clock < began[0] + seconds * 1000 else None

    return now


@pytest.mark.parametrize(("status", "after"), [(429, 0), (429, 10), (503, 10), (429, 57), (429, 59), (502, 55)])
def test_a_site_that_refuses_for_half_a_minute_loses_no_page(world, status, after):
    world.site_fault = outage(world, lambda: len(world.fetched) > after, 30, status)

    assert finished(world)[0].totals.ended == {Status.SUCCESS: 60}
    assert len(world.fetched) <= 60 + 16 + 5


def test_a_site_that_stays_down_fails_its_pages_for_resume_to_mend(world):
    world.site_fault = outage(world, lambda: len(world.fetched) > 10, 10**6, 503)

    totals = finished(world)[0].totals

    assert totals.ended == {Status.SUCCESS: 10, Status.FAILED: 50}
    assert totals.retryable == 50


@pytest.mark.parametrize(("seconds", "ended"), [(30, {Status.SUCCESS: 3}), (10**6, {Status.FAILED: 1})])
def test_a_crawl_waits_a_minute_for_its_throttled_seed(seconds, ended):
    job = parse_job({"sources": URLS[:1], "crawl": {"maxPages": 3}, "targetSchema": SCHEMA, "provider": MODEL})
    world = World(1, job, {url: f'<p>SKU: A-{n}</p><a href="/{n + 1}">Next</a>' for n, url in enumerate(URLS)})
    world.faults_left = 0
    world.site_fault = outage(world, lambda: True, seconds, 429)

    run, took = finished(world)

    assert run.totals.ended == ended
    assert 30 <= took < 70
    assert len(world.fetched) <= 8


def test_broken_pages_are_not_taken_for_an_outage(world):
    world.site_fault = lambda url: url in (URLS[20], URLS[59]) and 503

    run, seconds = finished(world)

    assert run.totals.ended[Status.FAILED] == 2
    assert max(Counter(world.fetched).values()) == 1
    assert seconds < 10


@pytest.mark.parametrize("fault", [UNAVAILABLE, THROTTLED])
def test_a_provider_that_is_down_for_half_a_minute_loses_no_page_and_little_time(world, fault):
    world.refusal = outage(world, lambda: world.accepted.calls >= 5, 30, fault)

    run, seconds = finished(world)

    assert run.totals.ended == {Status.SUCCESS: 60}
    assert run.spend.calls < 60 + 40
    assert seconds < 90


def test_a_provider_that_stays_down_stops_the_run_before_it_fails_every_page(world):
    world.refusal = lambda: UNAVAILABLE

    run, seconds = finished(world)

    assert run.stop == RunStop.PROVIDER_REFUSED
    assert 15 <= seconds / 60 < 16
    assert run.spend.calls < 60 * 4
