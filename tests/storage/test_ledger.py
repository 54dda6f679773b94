"""One suite for both ledgers."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from storage.errors import StoreUnavailable
from storage.ledger import drop, expect, put, rank
from storage.redis_connection import SharedConnection
from storage.redis_ledger import RedisLedger
from storage.sqlite_ledger import SqliteLedger
from tests.support.services import Redis, free_port, until


@pytest.fixture(params=["sqlite", "redis"])
def connect(request, tmp_path):
    if request.param == "sqlite":
        return lambda: SqliteLedger(tmp_path / "ledger.db")
    url = request.getfixturevalue("redis_server").fresh_url()
    return lambda: RedisLedger(url)


@pytest.fixture
def ledger(connect):
    return connect()


@pytest.mark.parametrize(
    "value", ["", "7", "null", '{"a": ["é😀\\u0000\\n"]}', "[1]", pytest.param("x" * 300_000, id="large")]
)
def test_a_record_reads_back_as_written(ledger, value):
    assert ledger.commit([put("t", "é/1", value)])

    assert ledger.read("t", ["absent", "é/1", "é/1"]) == [None, value, value]
    assert ledger.read("t", ["é/1"]) == [value]
    assert ledger.read("other", ["é/1"]) == [None]
    assert ledger.commit([expect("t", "é/1", value)])
    assert not ledger.commit([expect("t", "é/1", None)])


@pytest.mark.parametrize("key", ["", "7", "null", 'a "b" \\ é😀', "a b\r\nc", "a\0b"])
def test_a_key_reads_the_same_alone_and_among_others(ledger, key):
    ledger.commit([put("t", key, "value")])

    assert ledger.read("t", [key]) == ["value"]
    assert ledger.read("t", ["absent", key]) == [None, "value"]


def test_a_stale_commit_changes_nothing(ledger):
    ledger.commit([put("t", "a", "first")])

    assert not ledger.commit([put("t", "b", "new"), rank("i", "b", 1), drop("t"), expect("t", "a", "other")])
    assert ledger.read("t", ["a", "b"]) == ["first", None]
    assert ledger.scan("i", 10) == []


def test_expectations_see_the_state_before_the_commit(ledger):
    assert ledger.commit([put("t", "a", "1"), expect("t", "a", None), put("t", "a", "2")])
    assert ledger.read("t", ["a"]) == ["2"]


def test_an_index_is_scanned_in_order_of_score_then_name(ledger):
    late = 1_800_000_000_123
    ledger.commit([rank("i", "c", 5), rank("i", "b", 5), rank("i", "a", late), rank("i", "gone", 0), rank("i", "9", 9)])
    ledger.commit([rank("i", "gone", None), rank("i", "9", 0)])

    assert ledger.scan("i", 10) == [("9", 0), ("b", 5), ("c", 5), ("a", late)]
    assert ledger.scan("i", 2) == [("9", 0), ("b", 5)]
    assert ledger.scan("i", 10, up_to=late - 1) == [("9", 0), ("b", 5), ("c", 5)]


def test_deleting_and_dropping_leave_the_rest(ledger):
    ledger.commit([put("t", "a", "1"), put("u", "a", "2"), put("u", "b", "3"), rank("i", "a", 1)])
    ledger.commit([drop("t"), drop("i"), put("u", "a", None)])

    assert ledger.read("t", ["a"]) == [None]
    assert ledger.read("u", ["a", "b"]) == [None, "3"]
    assert ledger.scan("i", 1) == []


def test_racing_writers_lose_no_update(connect):
    def count(ledger):
        for _ in range(50):
            while True:
                (seen,) = ledger.read("t", ["n"])
                if ledger.commit([expect("t", "n", seen), put("t", "n", str(int(seen or 0) + 1))]):
                    break

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(count, [connect(), connect()] * 2))

    assert connect().read("t", ["n"]) == ["200"]


def test_sqlite_commits_that_wait_together_succeed_or_fail_as_they_would_in_turn(tmp_path):
    ledger = SqliteLedger(tmp_path / "ledger.db")
    commits = [
        ([expect("t", "a", "0"), put("t", "first", "x")], False),
        ([expect("t", "a", None), put("t", "a", "1")], True),
        ([], True),
        ([put("t", "lost", "x"), expect("t", "a", "1"), expect("t", "a", None)], False),
        ([expect("t", "a", "1"), put("t", "a", "2")], True),
        ([put("t", "b", "1")], True),
        ([expect("t", "b", None)], False),
    ]
    with ThreadPoolExecutor(len(commits)) as threads, ledger._lock:
        outcomes = []
        for changes, _ in commits:
            outcomes.append(threads.submit(ledger.commit, changes))
            until(lambda: len(ledger._waiting) == len(outcomes))
        with pytest.raises(UnicodeEncodeError):
            ledger.commit([put("t", "half", "\ud800")])

    assert [outcome.result() for outcome in outcomes] == [expected for _, expected in commits]
    assert SqliteLedger(tmp_path / "ledger.db").read("t", ["a", "b", "first", "lost"]) == ["2", "1", None, None]


def test_the_clock_is_in_milliseconds_since_the_epoch(ledger):
    assert ledger.now() == pytest.approx(time.time() * 1000, abs=60_000)


def test_a_reply_that_is_read_late_does_not_set_the_clock_behind(redis_server, monkeypatch):
    run = SharedConnection.run
    lateness = iter([1])

    def late_at_first(line, *command):
        reply = run(line, *command)
        time.sleep(next(lateness, 0))
        return reply

    monkeypatch.setattr(SharedConnection, "run", late_at_first)
    ledger = RedisLedger(redis_server.fresh_url())
    ledger.now()

    assert time.time() * 1000 - 100 < ledger.now() <= time.time() * 1000 + 100


def test_an_unreachable_redis_is_named_without_its_password():
    port = free_port()

    with pytest.raises(StoreUnavailable, match=f"Redis at 127.0.0.1:{port}") as raised:
        RedisLedger(f"redis://user:hunter2@127.0.0.1:{port}").read("t", ["a"])
    assert "hunter2" not in str(raised.value)


def test_a_connection_that_redis_closed_while_it_was_idle_is_replaced_unnoticed(redis_server):
    url = redis_server.fresh_url()
    ledger = RedisLedger(f"{url}?client_name=idle")
    ledger.commit([put("t", "k", "v")])
    server = redis.from_url(url)
    (idle,) = [client for client in server.client_list() if client["name"] == "idle"]
    server.client_kill(idle["addr"])
    time.sleep(0.6)

    assert ledger.read("t", ["k"]) == ["v"]


def test_threads_that_share_a_redis_connection_each_get_their_own_reply_or_error(redis_server):
    ledger = RedisLedger(redis_server.fresh_url())
    ledger.commit([rank("index", "a", 1), *(put("t", str(n), f"value {n}") for n in range(600))])

    def read(n):
        try:
            # Redis refuses to read an index as a table.
            return ledger.read("t" if n % 7 else "index", [str(n)])
        except StoreUnavailable:
            return None

    with ThreadPoolExecutor(50) as pool:
        assert list(pool.map(read, range(600))) == [[f"value {n}"] if n % 7 else None for n in range(600)]


def test_a_connection_to_a_primary_that_has_become_a_replica_is_given_up(tmp_path):
    with Redis(tmp_path) as server:
        ledger = RedisLedger(f"{server.url}?client_name=ours")
        admin = redis.from_url(server.url, decode_responses=True)

        def connections():
            return {client["id"] for client in admin.client_list() if client["name"] == "ours"}

        ledger.commit([put("t", "a", "1")])
        before = connections()
        admin.replicaof("127.0.0.1", free_port())
        with pytest.raises(StoreUnavailable, match="read only"):
            ledger.commit([put("t", "a", "2")])

        assert ledger.read("t", ["a"]) == ["1"]
        assert bool(connections() - before) is True
