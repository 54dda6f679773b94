"""From a message in a queue to its task, in a worker whose stages only say what they were given."""

import subprocess
import sys

import pytest

from tests.support.deployment import Deployment

# Celery's state belongs to the process, so each worker gets one of its own.
WORKER = """
import queue, threading, time
from celery import current_app as app, signals
from tasks import celery_tasks
from tasks.model.live import Stage
from worker.hosting import hosted_worker
from worker.settings import load_settings

begun = queue.SimpleQueue()
may_end = threading.Semaphore(0)

def stage(runtime, run_id, unit_ids, work):
    begun.put(unit_ids[0])
    if run_id == "broken":
        raise ValueError
    if run_id == "held":
        may_end.acquire()

def taken(count):
    return sorted(begun.get(timeout=30) for _ in range(count))

celery_tasks.run_leased = stage
{before}
with hosted_worker(load_settings(), [Stage.FETCH, Stage.CALL], 2) as service:
    send = service.runtime.send
    try:
{body}
    finally:
        may_end.release(100)
"""


@pytest.fixture
def on_redis(tmp_path, redis_server):
    stores = {"TRAVERSE_REDIS_URL": redis_server.fresh_url(), "TRAVERSE_STORE_URL": (tmp_path / "store").as_uri()}
    return Deployment(tmp_path, **stores)


@pytest.fixture(params=["memory", "redis"])
def anywhere(request, tmp_path):
    return request.getfixturevalue("on_redis") if request.param == "redis" else Deployment(tmp_path)


def printed(deployment, *lines, before=""):
    script = WORKER.format(before=before, body="\n".join(" " * 8 + line for line in lines))
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=deployment.folder, env=deployment.env, capture_output=True, timeout=100
    )
    assert done.returncode == 0, done.stderr.decode()
    return [line.removeprefix("> ") for line in done.stdout.decode().splitlines() if line.startswith("> ")]


@pytest.mark.long
def test_a_worker_takes_no_more_messages_than_it_has_free_threads(on_redis):
    assert printed(
        on_redis,
        "import os, redis",
        "server = redis.from_url(os.environ['TRAVERSE_REDIS_URL'])",
        "send('held', [('call', [name]) for name in 'abcde'])",
        "for count in (2, 1):",
        "    names = taken(count)",
        "    time.sleep(0.3)",
        "    print('>', *names, server.llen('traverse:queue:call'))",
        "    may_end.release()",
    ) == ["a b 3", "c 2"]


@pytest.mark.long
def test_failing_tasks_and_unreadable_messages_cost_no_thread(anywhere):
    assert printed(
        anywhere,
        "send('broken', [('fetch', [name]) for name in 'abc'])",
        "with app.producer_pool.acquire() as producer:",
        "    for _ in range(3):",
        "        producer.publish('text', 'fetch', exchange='', headers={'task': 'traverse.fetch', 'id': '1'})",
        "send('held', [('fetch', ['d']), ('fetch', ['e'])])",
        "print('>', *taken(5))",
    ) == ["a b c d e"]


@pytest.mark.long
def test_messages_that_celery_or_kombu_wrote_are_understood(anywhere):
    """The first release published with Kombu, which wraps the body in base64."""
    assert printed(
        anywhere,
        "app.tasks['traverse.call'].delay('run', ['é'])",
        "with app.producer_pool.acquire() as producer:",
        "    headers = {'lang': 'py', 'task': 'traverse.fetch', 'id': '1'}",
        "    producer.publish([['run', ['a']], {}, {}], 'fetch', exchange='', headers=headers)",
        "print('>', *taken(2))",
    ) == ["a é"]


@pytest.mark.long
def test_a_tool_that_listens_to_celerys_signals_hears_of_each_task(anywhere):
    assert printed(
        anywhere,
        "send('run', [('fetch', [name]) for name in 'abc'])",
        "print('>', *taken(6))",
        before="signals.task_postrun.connect(lambda task, **_: begun.put(task.name), weak=False)",
    ) == ["a b c" + " traverse.fetch" * 3]
