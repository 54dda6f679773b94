"""What goes over one connection: the framing of bodies, reuse, and requests that must not be sent."""

import random
import socket
import threading
from contextlib import closing, contextmanager, suppress

import pytest

from tests.support.certificates import make_certificates
from tests.support.site import Raw, Response, Site
from traverse.net import connection, streams
from traverse.net.pool import HeadersTooLarge, HttpError, HttpTimeout, Pool

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: Chunked\r\n\r\n"
HI = OK + b"content-length: 2\r\n\r\nhi"


@pytest.fixture(params=["http", "https"])
def tls(request, tmp_path, monkeypatch):
    if request.param == "http":
        return None
    made = make_certificates(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(made.ca))
    return made.server_context()


@pytest.fixture
def pool():
    with closing(Pool()) as pool:
        yield pool


def ask(pool, url, method="GET", timeout_s=60, **options):
    with pool.open(method, url, timeout_s=timeout_s, **options) as response:
        return response.read(20_000_000)


@contextmanager
def answering(reply, tls=None):
    """A site that gives `reply` to each request and keeps the connection open."""
    with Site(tls=tls) as site:

        class Handler(site._server.RequestHandlerClass):
            def _write(self, response, hit):
                self.wfile.write(reply)
                return True

        site._server.RequestHandlerClass = Handler
        yield site


def connections(site):
    return len({hit.client_port for hit in site.hits})


@pytest.mark.parametrize("piece", [1, 65536])
@pytest.mark.parametrize(
    ("method", "reply", "body"),
    [
        ("GET", HI, b"hi"),
        ("GET", b"HTTP/1.1 200\ncontent-length: 2\n\nhi", b"hi"),
        ("GET", OK + b"content-length: 2, 2\r\nContent-Length: 2\r\n\r\nhi", b"hi"),
        ("GET", b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\ncontent-length: 9\r\n\r\n" + HI, b"hi"),
        ("GET", CHUNKED + b"1;a=b\r\nh\r\n0A \r\n\r\n0\r\n\r\nabc\r\n0\r\n\r\n", b"h\r\n0\r\n\r\nabc"),
        ("GET", CHUNKED + b"2\r\nhi\r\n0\r\nx-sum: 1\r\n\r\n", b"hi"),
        ("GET", OK + b"content-length: 1\r\ntransfer-encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n", b"hi"),
        ("HEAD", OK + b"content-length: 9\r\n\r\n", b""),
        ("HEAD", CHUNKED, b""),
        ("GET", b"HTTP/1.1 304 Same\r\ncontent-length: 9\r\n\r\n", b""),
        ("GET", b"HTTP/1.1 204 None\r\n\r\n", b""),
    ],
)
def test_a_body_ends_where_its_head_says_and_the_connection_goes_on(pool, monkeypatch, piece, method, reply, body):
    monkeypatch.setattr(streams, "PIECE", piece)
    with answering(reply) as site:
        assert [ask(pool, site.url, method) for _ in range(2)] == [body] * 2
    assert connections(site) == 1


@pytest.mark.parametrize(
    ("reply", "headers"),
    [
        (HI.replace(b"1.1", b"1.0"), {}),
        (OK + b"connection: x, Close\r\ncontent-length: 2\r\n\r\nhi", {}),
        (HI, {"Connection": "close"}),
        (HI + HI.replace(b"hi", b"no"), {}),
    ],
)
def test_a_connection_that_is_to_close_or_says_too_much_is_not_reused(pool, tls, reply, headers):
    with answering(reply, tls) as site:
        assert [ask(pool, site.url, headers=headers) for _ in range(2)] == [b"hi"] * 2
    assert connections(site) == 2


def test_a_connection_with_an_unread_body_is_not_reused(pool):
    with answering(OK + b"content-length: 2\r\n\r\n") as site:
        for _ in range(2):
            with pool.open("GET", site.url, timeout_s=60):
                pass
    assert connections(site) == 2


def test_a_connection_that_was_idle_for_long_is_not_reused(pool, monkeypatch):
    monkeypatch.setattr(connection, "_KEEP_ALIVE_S", 0)
    with Site({"/": "hi"}) as site:
        assert [ask(pool, site.url) for _ in range(2)] == [b"hi"] * 2
    assert connections(site) == 2


def test_a_connection_that_the_server_closed_while_idle_is_replaced(pool, tls):
    with Site({"/": "hi"}, tls=tls) as site:
        ask(pool, site.url)
        for each in list(site._connections):
            socket.socket.shutdown(each, socket.SHUT_RDWR)
        while pool._idle[0].stream.is_quiet():
            pass
        assert ask(pool, site.url, "POST", body=b"once") == b"hi"
    assert [hit.body for hit in site.hits] == [b"", b"once"]


def test_a_request_that_gets_no_answer_on_a_reused_connection_is_not_sent_again(pool, tls):
    with Site({"/": "hi", "/drop": Raw([])}, tls=tls) as site:
        ask(pool, site.url)
        with pytest.raises(HttpError, match="early"):
            ask(pool, f"{site.url}/drop", "POST", body=b"once")
    assert site.paths == ["/", "/drop"]
    assert connections(site) == 1


def test_large_bodies_go_both_ways(pool, tls):
    body = random.Random(1).randbytes(9_000_000)
    with Site({"/": lambda hit: hit.body, "/close": Response(body=[body])}, tls=tls) as site:
        assert ask(pool, site.url, "POST", body=body) == body
        assert ask(pool, f"{site.url}/close") == body
    assert connections(site) == 1


@pytest.mark.parametrize(
    "reply",
    [
        OK,
        b"HTTP/1.1 099 Low\r\n\r\n" + HI,
        b"HTTP/1.1 101 Switching\r\n\r\n" + HI,
        b"HTTP/1.1 2000\r\n\r\n",
        OK + b"a: b\0set-cookie: c\r\n\r\n",
        OK + b"a: b\rc\r\n\r\n",
        OK + b"content-length: 1\r\ncontent-length: 11\r\n\r\nhello, world",
        OK + b"content-length: -1\r\n\r\n",
        OK + b"transfer-encoding: gzip\r\n\r\n0\r\n\r\n",
        CHUNKED + b"2\r\nh",
        CHUNKED + b"2\r\nhi\r\n",
        CHUNKED + b"2\r\nhi\r\n0\r\n",
        CHUNKED + b"1\r\nhi!0\r\n\r\n",
        CHUNKED + b"0x2\r\nhi\r\n0\r\n\r\n",
    ],
)
def test_a_malformed_or_cut_response_is_an_error(pool, reply):
    with Site({"/": Raw([reply])}) as site, pytest.raises(HttpError, match="early or sent malformed"):
        ask(pool, site.url)


@pytest.mark.parametrize("start", [OK + b"a: ", CHUNKED + b"1;", CHUNKED + b"0\r\na: "])
def test_a_head_a_chunks_size_and_trailers_are_bounded(pool, start):
    with answering(start + b"x" * 200_000) as site, pytest.raises(HeadersTooLarge):
        ask(pool, site.url)


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_headers_are_given_joined_apart_and_as_sent(pool, encoding):
    reply = b"HTTP/1.1 200 \xe9\r\n" + "A: é \r\nb:\r\na:\tx,\r\n\t y\r\n\r\n".encode(encoding)
    with Site({"/": Raw([reply])}) as site, pool.open("GET", site.url, timeout_s=60) as response:
        assert dict(response.headers) == {"a": "é, x, y", "b": ""}
        assert response.headers.get_list("a") == ["é", "x, y"]
        assert response.headers.raw == [(b"A", "é".encode(encoding)), (b"b", b""), (b"a", b"x, y")]


@pytest.mark.parametrize(
    ("method", "headers"),
    [
        ("GET / HTTP/1.1\r\nx:", {}),
        ("GET", {"a": "b\r\nc: d"}),
        ("GET", {"a": "b\n"}),
        ("GET", {"a": "b\0"}),
        ("GET", {"a: b\r\nc": "d"}),
        ("GET", {"": "d"}),
        ("POST", {"Content-Length": "1"}),
        ("POST", {"Transfer-Encoding": "chunked"}),
    ],
)
def test_a_request_that_could_be_misread_is_not_sent(pool, method, headers):
    with Site() as site, pytest.raises(HttpError, match="not valid HTTP"):
        ask(pool, site.url, method, headers=headers, body=b"body")
    assert site.hits == []


def test_an_answer_is_read_though_the_server_did_not_take_the_whole_request(pool, tls):
    def refuse():
        client = listener.accept()[0]
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError), tls.wrap_socket(client, server_side=True) if tls else client as peer:
            peer.recv(1000)
            peer.sendall(b"HTTP/1.1 413 Large\r\ncontent-length: 2\r\n\r\nno")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=refuse, daemon=True).start()
        url = f"{'https' if tls else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
        assert ask(pool, url, "POST", body=bytes(30_000_000)) == b"no"


@pytest.mark.parametrize(("scheme", "was_sent"), [("http", True), ("https", False)])
def test_a_server_that_never_reads_ends_at_the_deadline(pool, scheme, was_sent):
    sent = []
    with socket.create_server(("127.0.0.1", 0)) as listener, pytest.raises(HttpTimeout):
        url = f"{scheme}://127.0.0.1:{listener.getsockname()[1]}"
        ask(pool, url, "POST", 0.5, body=bytes(30_000_000), on_sent=lambda: sent.append(True))
    assert bool(sent) == was_sent


def test_nothing_is_sent_once_the_time_is_up(pool):
    with Site({"/": "hi"}) as site:
        ask(pool, site.url)
        with pytest.raises(HttpTimeout):
            ask(pool, site.url, timeout_s=0, on_sent=pytest.fail)
    assert len(site.hits) == 1
