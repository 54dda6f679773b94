"""Redis as providers host it: behind TLS, with a user whom an ACL limits, or as a cluster."""

import re
from contextlib import contextmanager
from pathlib import Path

import pytest
import redis

from storage import redis_probe
from storage.errors import StoreUnavailable
from storage.ledger import put
from storage.redis_ledger import RedisLedger
from tests.support.certificates import make_certificates
from tests.support.deployment import Deployment
from tests.support.hosted_redis import OWN_KEYS_ONLY, PASSWORD, USER, HostedRedis, Relay
from tests.support.model_server import ModelServer
from tests.support.services import Redis, free_port, program, until
from tests.support.shop import MODEL, SCHEMA, item_urls, read_skus, shop, skus, values
from tests.support.site import Site
from traverse.errors import Misconfigured

MANUAL = (Path(__file__).parents[2] / "docs/redis.md").read_text()
LEAST_ACL = re.search(r"ACL SETUSER traverse on >PASSWORD (.+)", MANUAL)[1]
COMMANDS = re.findall(r"\+(\w+)", LEAST_ACL)


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory, certificates):
    with HostedRedis(tmp_path_factory.mktemp("hosted"), certificates.ca, certificates.cert, certificates.key) as server:
        yield server


@pytest.fixture
def server(shared_server):
    allow(shared_server, OWN_KEYS_ONLY)
    shared_server.admin().acl_log_reset()
    return shared_server


@pytest.fixture
def trusting(monkeypatch, certificates):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates.ca))


def allow(server, acl):
    server.admin().execute_command("ACL", "SETUSER", USER, "reset", "on", f">{PASSWORD}", *acl.split())


@contextmanager
def fleet_on(url, folder):
    with Deployment(folder, TRAVERSE_REDIS_URL=url, TRAVERSE_STORE_URL=(folder / "store").as_uri()) as fleet:
        yield fleet


@pytest.mark.parametrize(
    "command", ["traverse worker", pytest.param("celery -A traverse.celery_app worker", marks=pytest.mark.long)]
)
def test_a_run_finishes_over_tls_with_the_least_acl_and_no_password_in_clear(server, trusting, tmp_path, command):
    program, *arguments = command.split()
    allow(server, LEAST_ACL)
    with (
        Relay(server.port) as relay,
        Site(shop(3)) as site,
        ModelServer(read_skus) as model,
        fleet_on(f"{server.fresh_url(relay.port)}?protocol=3", tmp_path) as fleet,
    ):
        fleet.env["OPENAI_BASE_URL"] = model.url
        worker = fleet.start(*arguments, program=program)
        fleet.await_workers([worker])
        run = fleet.run(sources=item_urls(site, 3), targetSchema=SCHEMA, provider=MODEL)
        assert values(fleet.results(run)) == skus(3)
        assert fleet.command("health").stdout == "ok\n"
        worker.terminate()
        assert worker.wait(30) == 0

    # Each connection opens with a TLS handshake record.
    assert {bytes(link.sent[:2]) for link in relay.links} == {b"\x16\x03"}
    assert not relay.saw(PASSWORD)
    # The client offers its name and version, and does without.
    assert {entry["object"] for entry in server.admin().acl_log(128)} <= {"client|setinfo"}
    assert not re.search(f"{PASSWORD}|Traceback|warning", fleet.log())


def test_a_worker_refuses_a_certificate_from_an_unknown_issuer(server, tmp_path):
    with fleet_on(server.fresh_url(), tmp_path) as fleet:
        refusal = fleet.command("worker", expect=1, timeout=60).stderr

    assert re.fullmatch(r"traverse: cannot use Redis at .*TLS certificate was refused.*SSL_CERT_FILE.*\n", refusal)


def test_a_certificate_for_another_host_is_refused(tmp_path):
    other = make_certificates(tmp_path, names=("elsewhere.test",))
    with HostedRedis(tmp_path, other.ca, other.cert, other.key) as server:
        url = f"{server.fresh_url()}?ssl_ca_certs={other.ca}"
        with pytest.raises(StoreUnavailable, match=r"certificate was refused.*mismatch"):
            RedisLedger(url).now()

        assert RedisLedger(f"{url}&ssl_check_hostname=false").now()


@pytest.mark.parametrize("option", ["ssl_ca_certs={ca}", "ssl_cert_reqs=none", "ssl_cert_reqs=CERT_NONE"])
def test_the_url_may_say_what_to_trust(server, certificates, option):
    assert RedisLedger(f"{server.fresh_url()}?{option.format(ca=certificates.ca)}").now()


def test_a_missing_certificate_file_is_named(server, tmp_path):
    with pytest.raises(Misconfigured, match=r"ssl_ca_certs .*absent\.pem"):
        RedisLedger(f"{server.fresh_url()}?ssl_ca_certs={tmp_path}/absent.pem")


def test_a_worker_shows_its_client_certificate_on_every_connection(certificates, trusting, tmp_path):
    with HostedRedis(tmp_path, certificates.ca, certificates.cert, certificates.key, mutual=True) as server:
        url = f"{server.fresh_url()}?ssl_certfile={certificates.cert}&ssl_keyfile={certificates.key}"
        with Site(shop(1)) as site, ModelServer(read_skus) as model, fleet_on(url, tmp_path) as fleet:
            fleet.env["OPENAI_BASE_URL"] = model.url
            fleet.workers()
            run = fleet.run(sources=item_urls(site, 1), targetSchema=SCHEMA, provider=MODEL)

            assert values(fleet.results(run)) == skus(1)


def test_a_plain_url_for_a_tls_port_is_told_of_rediss(server):
    with pytest.raises(StoreUnavailable, match="rediss://"):
        RedisLedger(f"redis://127.0.0.1:{server.port}").now()


@pytest.mark.parametrize("command", COMMANDS)
def test_the_probe_names_each_command_that_the_acl_lacks(server, trusting, command):
    allow(server, f"{LEAST_ACL} -{command}")

    with pytest.raises(StoreUnavailable, match=f"'{command}'.*its ACL must give"):
        redis_probe.check_access(server.fresh_url())


def test_the_probe_leaves_no_key(server, trusting):
    url = server.fresh_url()
    redis_probe.check_access(url)

    assert server.admin(url.rpartition("/")[2]).keys() == []


def test_a_worker_that_may_not_use_the_queues_says_so_and_ends(server, trusting, tmp_path):
    allow(server, "~traverse:v1:* +@all")
    with fleet_on(server.fresh_url(), tmp_path) as fleet:
        refusal = fleet.command("worker", expect=1, timeout=60).stderr

    assert re.fullmatch(r"traverse: Redis at \S+ refuses UNLINK .* ~traverse:\* .*\n", refusal)


def test_a_refusal_inside_a_commit_names_the_acl(server, trusting):
    allow(server, f"{LEAST_ACL} -hset")

    with pytest.raises(StoreUnavailable, match="its ACL must give"):
        RedisLedger(server.fresh_url()).commit([put("t", "a", "1")])


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    class Cluster(Redis):
        def start(self):
            options = ["--cluster-enabled", "yes", "--cluster-port", str(free_port()), "--save", ""]
            self.launch([program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port), *options])

    with Cluster(tmp_path_factory.mktemp("cluster")) as server:
        admin = redis.from_url(server.url)
        admin.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        until(lambda: admin.cluster("info")["cluster_state"] == "ok")
        yield server


def test_a_worker_refuses_a_cluster(cluster, tmp_path):
    with fleet_on(cluster.url, tmp_path) as fleet:
        assert "is a cluster" in fleet.command("worker", expect=1, timeout=60).stderr


@pytest.mark.parametrize("database", [0, 1])
def test_a_client_refuses_a_cluster(cluster, database):
    with pytest.raises(StoreUnavailable, match="is a cluster"):
        RedisLedger(f"{cluster.url}/{database}").now()
