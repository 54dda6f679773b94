"""The broker reaches the Redis that the ledger does, however its URL is written."""

import pytest
from kombu import Connection

from storage.redis_ledger import RedisLedger
from tests.support.services import Redis, program
from traverse.errors import Misconfigured
from worker.redis_transport import Transport, broker_url


@pytest.mark.parametrize(
    "form",
    [
        "redis://:a%2Fb%40c@127.0.0.1:{port}/3",
        "redis://default:a%2Fb%40c@127.0.0.1:{port}?db=3",
        "redis://127.0.0.1:{port}/3?password=a%2Fb%40c&socket_timeout=5",
        "unix://:a%2Fb%40c@{socket}?db=3",
    ],
)
def test_both_reach_the_same_database(form, tmp_path_factory):
    folder = tmp_path_factory.mktemp("r")

    class Guarded(Redis):
        def start(self):
            options = ["--unixsocket", str(folder / "s"), "--requirepass", "a/b@c", "--save", ""]
            self.launch([program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port), *options])

        def ready(self):
            return (folder / "s").exists()

    with Guarded(folder) as server:
        url = form.format(port=server.port, socket=folder / "s")
        with Connection(broker_url(url), transport=Transport) as broker:
            broker.default_channel.client.hset("traverse:v1:t", "a", "1")

        assert RedisLedger(url).read("t", ["a"]) == ["1"]


def test_an_unknown_option_is_refused_without_quoting_the_url():
    with pytest.raises(Misconfigured, match="unknown option") as refusal:
        RedisLedger("redis://:hunter2@127.0.0.1/0?colour=red")

    assert "hunter2" not in str(refusal.value)
