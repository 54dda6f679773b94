"""Thousands of seeded schedules of crashes, duplicates and delays. A failure names its seed."""

import json
import random
from functools import cache

import pytest

from tasks.control import resume, submit
from tasks.control.sources import Sources
from tasks.coordinator import budget
from tasks.model import tables
from tasks.model.job import parse_job
from tasks.model.stored import Spend, Status
from tasks.model.stored_run import Caps, RunStop
from tasks.results.exports import enveloped
from tasks.state import manifest
from tasks.state.heartbeats import Worker
from tests.support.shop import MODEL, SCHEMA, values
from tests.tasks.simulation.world import ENVIRON, THROTTLED, World

ORIGIN = "https://shop.example"
SITE = {
    f"{ORIGIN}/": '<p>SKU: A-0</p><a href="/a">a</a> <a href="/gone">b</a>',
    f"{ORIGIN}/a": f'<p>SKU: A-1 {"x" * 40}</p><p>SKU: A-2 {"x" * 20}</p><a href="/b">b</a>',
    f"{ORIGIN}/b": "<p>SKU: A-3</p>",
}
BUDGETS = [{}, {"maxProviderCalls": 2}, {"maxProviderCalls": 3}, {"maxTotalTokens": 5000}, {"maxCost": 0.005}]
SHARDS = 4
SEEDS = 500


@cache
def job_with(which):
    return parse_job(
        {
            "sources": [ORIGIN],
            "crawl": {},
            "targetSchema": SCHEMA,
            "provider": MODEL | {"prices": {"input": 1, "output": 4}, "maxOutputTokens": 100},
            "extract": {"chunkSize": 60, "chunkOverlap": 0, "links": False},
            "budget": BUDGETS[which],
        }
    )


def submitted(seed, which=0):
    world = World(seed, job_with(which), SITE)
    with Sources(world.job, None) as sources:
        return world, submit.submit(world.stores, world.job, sources, ENVIRON).id


def simulate(seed):
    chance = random.Random(seed)
    world, run_id = submitted(seed, chance.randrange(len(BUDGETS)))
    if chance.random() < 0.15:
        for _ in range(chance.randrange(40)):
            world.step()
        resume.cancel(world.stores, run_id)
    run = world.finish(run_id)
    check_spend(world, run)
    if run.stop is RunStop.MAX_PROVIDER_CALLS:
        assert run.spend.calls == run.caps.calls, "the run stopped with budget to spare"
    if (run.stop or run.totals.retryable) and chance.random() < 0.5:
        world.faults_left = 0
        resume.resume(world.stores, run_id, Caps(10**3, 10**9, 10**18), ENVIRON, lease_ms=0)
        run = world.finish(run_id)
        check_spend(world, run)
    check_pages(world, run)


def check_spend(world, run):
    charged = run.spend + run.presumed
    for what in ("calls", "tokens", "cost"):
        cap = getattr(run.caps, what)
        used = getattr(world.accepted, what)
        assert cap is None or used <= cap, "a cap broke"
        assert used <= getattr(charged, what), "spend went unreported"


def check_pages(world, run):
    rows = list(manifest.rows(world.ledger, world.stores.archive, run))
    assert sorted(row.n for row in rows) == list(range(run.totals.pages)), "a page was lost or doubled"
    assert not [name for name, held in world.ledger.data.items() if held and name.startswith(run.id)]
    if not run.stop and not run.totals.retryable:
        results = [json.loads(line)["result"] for _, line in enveloped(world.stores, run)]
        assert values(results) == ["A-0", "A-1", "A-2", "A-3"], "a page was lost or doubled"


def simulate_all(seeds):
    for seed in seeds:
        try:
            simulate(seed)
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise


@pytest.mark.long
@pytest.mark.parametrize("shard", range(SHARDS))
def test_every_run_ends_no_cap_breaks_and_no_reservation_leaks(shard):
    simulate_all(range(shard * SEEDS, (shard + 1) * SEEDS))


def _forget_calls_in_flight(monkeypatch):
    real = budget.reserve

    def reserve(state, worst_case):
        held = state.reserved
        state.reserved = Spend()
        try:
            return real(state, worst_case)
        finally:
            state.reserved += held

    monkeypatch.setattr(budget, "reserve", reserve)


def _keep_the_reservations_of_lost_calls(monkeypatch):
    real = budget.settle

    def settle(state, reserved, spent, metered=True):
        real(state, reserved, spent, metered=metered)
        state.reserved += Spend() if metered else reserved

    monkeypatch.setattr(budget, "settle", settle)


def _never_end_a_lease(monkeypatch):
    monkeypatch.setattr(Worker, "held_until", lambda self, unit, holder, now: now + 1000)


@pytest.mark.parametrize(
    ("sabotage", "complaint"),
    [
        (_forget_calls_in_flight, "a cap broke"),
        (_keep_the_reservations_of_lost_calls, "a reservation leaked"),
        (_never_end_a_lease, "the run never ended"),
    ],
)
def test_each_check_fails_when_the_code_is_broken(monkeypatch, sabotage, complaint):
    sabotage(monkeypatch)

    with pytest.raises(AssertionError, match=complaint):
        simulate_all(range(200))


def test_a_provider_that_accepts_nothing_for_15_minutes_stops_the_run():
    world, run_id = submitted(1)
    world.faults_left = 0
    world.refusal = lambda: THROTTLED

    run = world.finish(run_id, 100_000)

    assert run.stop == RunStop.PROVIDER_REFUSED
    assert run.spend == Spend()
    assert 15 <= (run.finished_at - run.created_at) / 60_000 < 16
    assert Status.SUCCESS not in run.totals.ended
    assert not world.ledger.data[tables.HALTS]
