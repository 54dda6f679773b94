"""A run goes on when the broker's connections go silent, or its messages lie where no worker looks."""

import time

import pytest
import redis

from tests.support.deployment import Deployment
from tests.support.hosted_redis import Relay
from tests.support.model_server import ModelServer
from tests.support.services import until
from tests.support.shop import MODEL, SCHEMA, item_urls, read_skus, shop, skus, values
from tests.support.site import Site
from worker import broker_watch

JOB = {"targetSchema": SCHEMA, "provider": MODEL}
WORKER = ("traverse", "worker")
CELERY = ("celery", "-A", "traverse.celery_app", "worker")


@pytest.fixture
def relay(redis_server):
    with Relay(redis_server.port) as relay:
        yield relay


@pytest.fixture
def site():
    with Site(shop(4)) as site:
        yield site


@pytest.fixture
def fleet(tmp_path, redis_server, relay):
    url = redis_server.fresh_url()
    stores = {"TRAVERSE_REDIS_URL": url, "TRAVERSE_STORE_URL": (tmp_path / "store").as_uri()}
    with ModelServer(read_skus) as model, Deployment(tmp_path, OPENAI_BASE_URL=model.url, **stores) as fleet:
        # The test looks at the stores directly, and only the fleet's processes go through the relay.
        assert fleet.stores
        fleet.env["TRAVERSE_REDIS_URL"] = url.replace(f":{redis_server.port}/", f":{relay.port}/")
        yield fleet


def finish(fleet, run_id):
    until(lambda: fleet.status(run_id)["state"] == "finished", seconds=60)
    return values(fleet.results(run_id))


def start(fleet, command):
    worker = fleet.start(*command[1:], program=command[0])
    fleet.await_workers([worker])
    return worker


@pytest.mark.long
@pytest.mark.parametrize("command", [WORKER, CELERY], ids=["traverse", "celery"])
@pytest.mark.parametrize("silenced", [b"BRPOP", b"LPUSH", b""], ids=["consumers", "producers", "all"])
def test_a_run_finishes_within_a_minute_of_connections_going_silent(fleet, relay, site, silenced, command):
    worker = start(fleet, command)
    finish(fleet, fleet.submit(sources=item_urls(site, 1), **JOB))
    run_id = fleet.submit(sources=item_urls(site, 4), fetch={"minDelayMs": 1000}, **JOB)

    assert relay.go_silent(silenced)
    assert finish(fleet, run_id) == skus(4)
    worker.terminate()
    assert worker.wait(30) == 0
    assert "Traceback" not in fleet.log()


@pytest.mark.long
def test_a_message_that_is_not_json_ends_no_worker(fleet, site):
    redis.from_url(fleet.env["TRAVERSE_REDIS_URL"]).lpush("traverse:queue:fetch", "x")
    start(fleet, WORKER)

    assert finish(fleet, fleet.submit(sources=item_urls(site, 1), **JOB)) == skus(1)
    assert "message.unreadable" in fleet.log()


def test_celerys_command_refuses_to_autoscale(fleet):
    assert fleet.start(*CELERY[1:], "--autoscale=10", program="celery").wait(60) == 1
    assert "leave out --autoscale" in fleet.log()


def test_idle_consumers_that_go_silent_are_replaced(fleet, relay):
    def consumers():
        return [link for link in relay.links if link.sent.count(b"BRPOP") > 1 and not link.silent]

    start(fleet, WORKER)
    until(lambda: len(consumers()) == 2)

    assert relay.go_silent(b"BRPOP")
    until(lambda: len(consumers()) == 2, seconds=60)


@pytest.mark.long
def test_health_fails_for_as_long_as_a_workers_consumers_get_no_answer(fleet, relay):
    start(fleet, WORKER)
    # The ledger's connection never names a queue, and health's own probe names none of the stages'.
    relay.silent_on = b"traverse:queue:fetch"
    until(lambda: "the broker does not answer" in fleet.command("health", expect=None).stderr, seconds=60)
    relay.silent_on = None

    until(lambda: fleet.command("health", expect=None).stdout == "ok\n", seconds=60)


@pytest.mark.long
def test_health_fails_while_a_worker_cannot_send_and_the_run_then_goes_on(fleet, relay, site):
    start(fleet, WORKER)
    # A script pushes each message, and the queue is its one key. A consumer's BRPOP has no such count of keys.
    relay.silent_on = b"$1\r\n1\r\n$25\r\ntraverse:queue:coordinate"
    run_id = fleet.submit(sources=item_urls(site, 4), **JOB)
    until(lambda: any(link.silent for link in relay.links), seconds=60)
    until(lambda: "the broker takes no messages" in fleet.command("health", expect=None).stderr, seconds=60)
    relay.silent_on = None

    assert finish(fleet, run_id) == skus(4)


@pytest.mark.long
def test_a_worker_whose_slots_are_all_busy_is_healthy(fleet, site):
    with ModelServer(lambda chunk: time.sleep(20) or read_skus(chunk)) as model:
        fleet.env |= {"OPENAI_BASE_URL": model.url, "TRAVERSE_LEASE_SECONDS": "6"}
        fleet.workers(1, "--concurrency", 1)
        fleet.submit(sources=item_urls(site, 1), **JOB)
        until(lambda: model.requests)
        time.sleep(13)

        assert fleet.command("health").stdout == "ok\n"


def test_a_failure_to_send_is_trouble_until_a_message_goes_out():
    watch = broker_watch.BrokerWatch()
    watch.failed("it timed out")
    assert watch.trouble == "the broker takes no messages: it timed out"

    watch.sent()
    assert watch.trouble is None


def test_the_queue_on_which_celery_greets_other_workers_is_never_overdue(monkeypatch):
    monkeypatch.setattr(broker_watch, "_OVERDUE_S", -1)
    watch = broker_watch.BrokerWatch()

    watch.awaiting(["fetch", "af32d481.reply.celery.pidbox"])

    assert watch.trouble == "the broker does not answer for the queues fetch"


@pytest.mark.long
def test_a_run_whose_messages_wait_in_queues_without_a_prefix_goes_on(fleet, relay, site):
    """The first release named a queue's key after its stage alone."""
    fleet.env["TRAVERSE_LEASE_SECONDS"] = "3"
    server = redis.from_url(fleet.env["TRAVERSE_REDIS_URL"])
    # This worker announces the pages, and never hears of them.
    relay.silent_on = b"BRPOP\r\n$20\r\ntraverse:queue:fetch"
    (old,) = fleet.workers(1, "--stages", "fetch")
    run_id = fleet.submit(sources=item_urls(site, 4), **JOB)
    until(lambda: server.llen("traverse:queue:fetch"))
    old.kill()
    old.wait()
    relay.silent_on = None
    server.rename("traverse:queue:fetch", "fetch")
    fleet.workers()

    assert finish(fleet, run_id) == skus(4)
