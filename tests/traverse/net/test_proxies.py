"""Requests through an HTTP or HTTPS proxy."""

import socket
import threading
from contextlib import closing, contextmanager, suppress
from select import select

import pytest

from tests.support.certificates import make_certificates
from tests.support.site import Response, Site
from traverse.errors import Misconfigured
from traverse.net.pool import CertificateRefused, HttpError, Pool

LOGIN = "Basic bWU6cEB3"


@pytest.fixture
def trusted(tmp_path, monkeypatch):
    made = make_certificates(tmp_path / "trusted")
    monkeypatch.setenv("SSL_CERT_FILE", str(made.ca))
    return made.server_context()


@pytest.fixture(params=["http", "https"])
def proxy_tls(request, trusted):
    return trusted if request.param == "https" else None


@contextmanager
def tunnel_to(site, tls):
    """A proxy that joins its first client to `site`. Yields its URL and a list for the head that it is sent."""
    heads = []

    def serve():
        client = listener.accept()[0]
        with (
            suppress(OSError),
            tls.wrap_socket(client, server_side=True) if tls else client as near,
            socket.create_connection(("127.0.0.1", site.port)) as far,
        ):
            heads.append(near.recv(65536).decode())
            near.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            while data := (source := select([near, far], [], [])[0][0]).recv(65536):
                (far if source is near else near).sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"{'https' if tls else 'http'}://me:p%40w@127.0.0.1:{listener.getsockname()[1]}", heads


def post(pool, url, body=b""):
    with pool.open("POST", url, body=body, timeout_s=60) as response:
        return response.read(1_000_000)


def test_https_goes_through_one_tunnel_and_the_login_only_to_the_proxy(trusted, proxy_tls):
    body = bytes(range(256)) * 1000
    with (
        Site({"/a": lambda hit: hit.body}, tls=trusted) as site,
        tunnel_to(site, proxy_tls) as (url, heads),
        closing(Pool(proxy=url)) as pool,
    ):
        assert [post(pool, f"{site.url}/a", body) for _ in range(2)] == [body] * 2
    target = f"127.0.0.1:{site.port}"
    assert heads == [
        f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\nAccept: */*\r\nProxy-Authorization: {LOGIN}\r\n\r\n"
    ]
    assert site.paths == ["/a"] * 2
    assert not any("proxy-authorization" in hit.headers for hit in site.hits)


def test_a_certificate_is_checked_inside_a_tunnel(proxy_tls, tmp_path):
    unknown = make_certificates(tmp_path / "unknown").server_context()
    with Site(tls=unknown) as site, tunnel_to(site, proxy_tls) as (url, _), pytest.raises(CertificateRefused):
        post(Pool(proxy=url), site.url)
    assert site.hits == []


def test_a_proxys_own_certificate_is_checked(tmp_path):
    unknown = make_certificates(tmp_path / "unknown").server_context()
    with Site() as site, Site(tls=unknown) as proxy, pytest.raises(CertificateRefused):
        post(Pool(proxy=proxy.url), site.url)
    assert proxy.hits == []


def test_http_is_asked_of_the_proxy_by_its_whole_url(proxy_tls):
    with Site() as site, Site({"*": "hi"}, tls=proxy_tls) as proxy:
        assert post(Pool(proxy=proxy.url.replace("//", "//me:p%40w@")), f"{site.url}/a b?c#d") == b"hi"
    assert proxy.paths == [f"{site.url}/a%20b?c"]
    assert proxy.hits[0].headers["proxy-authorization"] == LOGIN


def test_a_refused_tunnel_is_named_by_its_status(trusted, proxy_tls):
    with (
        Site(tls=trusted) as site,
        Site({"*": Response(407)}, tls=proxy_tls) as proxy,
        pytest.raises(HttpError, match="the proxy refused the connection with status 407"),
    ):
        post(Pool(proxy=proxy.url), site.url)


def test_a_refused_tunnel_does_not_count_as_a_request_that_was_sent():
    sent = []
    with Site({"*": Response(502)}) as proxy, pytest.raises(HttpError, match="status 502"):
        request = Pool(proxy=proxy.url).open(
            "POST", "https://127.0.0.1:9/", timeout_s=5, on_sent=lambda: sent.append(1)
        )
        request.__enter__()

    assert sent == []


def test_an_invalid_proxy_is_not_quoted():
    with pytest.raises(Misconfigured) as caught:
        Pool(proxy="http://me:hunter2/@proxy.example")
    assert "hunter2" not in str(caught.value)
