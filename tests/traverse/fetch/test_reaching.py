"""What stands between a URL and its page: cookies, refreshes, wrong labels and untidy headers."""

import socket

import httpx
import pytest

from tests.support.site import Raw, Response, Site, redirect
from tests.traverse.fetch.helpers import fetch, loopback, new_fetcher, quick
from traverse.fetch import Network, fetch_source
from traverse.fetch.outcomes import Wait
from traverse.net import connecting, pool, streams

ARTICLE = "<p>" + "A long article. " * 100


def gate(cookie="seen=crumb; Path=/", location="/", page="in"):
    setting = Response(302, {"location": location, "set-cookie": cookie})
    return lambda hit: page if "seen=crumb" in hit.headers.get("cookie", "") else setting


def cookies_sent(site):
    return [hit.headers.get("cookie") for hit in site.hits if hit.path != "/robots.txt"]


def meta(content):
    return f'<meta http-equiv="refresh" content="{content}">'


@pytest.mark.parametrize("attributes", ["", "; HttpOnly; SameSite=Lax; Max-Age=60", "; Domain=127.0.0.1; Version=1"])
def test_a_cookie_lasts_for_one_fetch_and_is_not_recorded(attributes):
    with Site({"/": gate(f"seen=crumb{attributes}")}) as site:
        results = [fetch(site.url), fetch(site.url)]
    assert results[1].snapshot.body == "in"
    assert cookies_sent(site) == [None, "seen=crumb"] * 2
    assert "crumb" not in repr(results)


@pytest.mark.parametrize("attribute", ["Path=/other", "Secure", "Max-Age=0"])
def test_a_cookie_that_does_not_apply_is_not_sent(attribute):
    with Site({"/": gate(f"seen=crumb; {attribute}")}) as site:
        assert fetch(site.url).error.kind == "too-many-redirects"


def test_no_cookie_goes_to_another_port():
    with Site({"/": "there"}) as other, Site({"/": gate(location=other.url)}) as site:
        assert fetch(site.url, cookies={"lang": "de"}).snapshot.body == "there"
    assert cookies_sent(site) == ["lang=de"]
    assert cookies_sent(other) == [None]


def test_cookies_go_over_to_https_but_not_to_a_subdomain():
    hops = {"http://example.com/": "https://example.com/", "https://example.com/": "https://shop.example.com/"}
    sent = []

    def answer(request):
        sent.append(request.headers.get("cookie"))
        location = hops.get(str(request.url))
        if location is None:
            return httpx.Response(200, html="hi")
        return httpx.Response(302, headers={"location": location, "set-cookie": "a=1; Domain=.example.com"})

    config = quick("http://example.com/", respect_robots=False, cookies={"lang": "de"})
    fetch_source(config, network=Network(transport=httpx.MockTransport(answer)))
    assert sent == ["lang=de", "a=1; lang=de", None]


def test_a_sites_cookie_is_sent_beside_the_operators():
    with Site({"/": gate()}) as site:
        fetch_source(quick(site.url), network=loopback(secret_headers={site.url: {"Cookie": "login=1"}}))
    assert cookies_sent(site) == ["login=1", "seen=crumb; login=1"]


class EveryOtherTurn:
    """Stands in for `RequestSlot`, so that a fetch has to wait before each request."""

    turns = 0

    def __init__(self, *_):
        EveryOtherTurn.turns += 1
        self.wait = EveryOtherTurn.turns % 2

    def sent(self):
        pass

    def end(self, pause_s=0):
        pass


def test_processes_that_take_turns_at_a_fetch_pass_no_cookie_between_them(monkeypatch):
    monkeypatch.setattr("traverse.fetch.fetcher.RequestSlot", EveryOtherTurn)
    monkeypatch.setattr(EveryOtherTurn, "turns", 0)
    fetchers = [new_fetcher(), new_fetcher()]
    with Site({"/": gate(location="/next"), "/next": gate(location="/no-cookies")}) as site:
        config = quick(site.url, respect_robots=False)
        outcome = fetchers[0].advance(config)
        while isinstance(outcome, Wait):
            assert "crumb" not in repr(outcome)
            fetchers.reverse()
            outcome = fetchers[0].advance(config, outcome.progress)
    assert outcome.snapshot.url == f"{site.url}/next"
    assert outcome.snapshot.redirects == (f"{site.url}/",)


def test_a_robots_txt_behind_a_cookie_is_obeyed():
    with Site({"/robots.txt": gate(location="/robots.txt", page="User-agent: *\nDisallow: /")}) as site:
        assert fetch(site.url).error.kind == "robots-denied"


@pytest.mark.parametrize(
    "cookies", [{"PHPSESSID": "x9x"}, {"auth_token": "x9x"}, {"a": "x9x; b=1"}, {"a": "x9x\r\n"}, {"a=x9x": ""}]
)
def test_a_secret_or_malformed_cookie_is_refused_unquoted(cookies):
    problem = quick("https://example.com/", cookies=cookies).problem()
    assert "cookie" in problem
    assert "x9x" not in problem


@pytest.mark.parametrize(
    "page",
    [
        meta("0; url=/new") + ARTICLE,
        meta("0;URL='/new'"),
        meta("0.5, /new"),
        meta("5; url = new#top") + "We have moved.",
        "<META CONTENT='1; Url=/new' HTTP-EQUIV=Refresh>",
        '<base href="/x/y/">' + meta("0; url=../../new"),
        Response(200, {"refresh": "0; url=/new"}),
    ],
)
def test_a_prompt_refresh_is_a_redirect(page):
    with Site({"/": page, "/new": "new"}) as site:
        snapshot = fetch(site.url).snapshot
    assert snapshot.url == f"{site.url}/new"
    assert snapshot.redirects == (f"{site.url}/",)


@pytest.mark.parametrize(
    "page",
    [
        meta("600; url=/new"),
        meta("5; url=/new") + ARTICLE,
        meta("0"),
        meta("0; url=/#top"),
        meta("soon; url=/new"),
        meta("0; url=app://open"),
        meta("1; url=/setup.exe"),
        f"<noscript><img src=x>{meta('0; url=/new')}</noscript>",
        f"<!-- {meta('0; url=/new')} -->",
        f"<script>s = '{meta('0; url=/new')}'</script>",
        Response(200, {"content-type": "text/plain"}, meta("0; url=/new")),
    ],
)
def test_any_other_refresh_leaves_the_page_to_be_read(page):
    with Site({"/": page}) as site:
        assert fetch(site.url).snapshot.url == f"{site.url}/"
    assert site.paths == ["/robots.txt", "/"]


def test_a_refresh_has_the_limits_of_a_redirect():
    pages = {"/robots.txt": "User-agent: *\nDisallow: /no", "/": meta("0; url=/no"), "/a": meta("0; url=/b")}
    with Site(pages | {"/b": redirect("/a")}) as site:
        assert fetch(site.url).error.kind == "robots-denied"
        assert fetch(f"{site.url}/a").error.kind == "too-many-redirects"


def test_a_page_that_reloads_for_its_cookie_is_asked_for_once_more():
    reload = Response(200, {"set-cookie": "seen=1"}, meta("0"))
    with Site({"/": reload}) as site:
        assert fetch(site.url).snapshot
    assert cookies_sent(site) == [None, "seen=1"]


@pytest.mark.parametrize(
    ("label", "body", "content_type"),
    [
        ("text/html", b"%PDF-1.7\n1 0 obj", "pdf"),
        ("text/plain", b"\xef\xbb\xbf\r\n%PDF-1.4\r%\xe2\xe3", "pdf"),
        ("text/html", b"\x89PNG\r\n", "png"),
        ("text/plain", b"%PDF-1.4 is how a PDF begins.", "text"),
        ("text/html", b"<pre>\n%PDF-1.4\n</pre>", "html"),
    ],
)
def test_a_pdf_is_known_by_its_start_whatever_its_label(label, body, content_type):
    with Site({"/": Response(200, {"content-type": label}, body)}) as site:
        assert fetch(site.url).snapshot.content_type == content_type


@pytest.mark.parametrize("line", [b"X-Frame : a", b"X Frame: a", b"no colon", b": a", b"X-\xc3\xa9: a", b"X: a\r\n b"])
@pytest.mark.parametrize("interim", [b"", b"HTTP/1.1 103 Early Hints\r\nLink : x\r\n\r\n"])
def test_untidy_headers_are_read_and_the_body_is_left_alone(line, interim):
    body = b"a : b\r\n\r\nc d"
    reply = interim + b"HTTP/1.1 200 OK\r\n" + line + b"\r\nContent-Type : text/html\r\n" + line + b"\r\n\r\n" + body
    with Site({"/": Raw([reply])}) as site:
        snapshot = fetch(site.url).snapshot
    assert snapshot.content_type == "html"
    assert snapshot.data == body


def test_a_head_may_arrive_a_byte_at_a_time(monkeypatch):
    monkeypatch.setattr(streams, "PIECE", 1)
    reply = Raw([b"HTTP/1.1 200 OK\r\nA : b\r\n\r\nbody"])
    with Site({"/": reply}) as site, pool.Pool().open("GET", site.url, timeout_s=60) as response:
        assert response.headers == {"a": "b"}
        assert response.read(4) == b"body"


def test_silent_ipv6_addresses_are_not_waited_for(monkeypatch):
    tried = []
    connect = socket.create_connection

    def connect_over_ipv4_only(address, *rest):
        tried.append(address[0])
        if ":" in address[0]:
            raise TimeoutError
        return connect(address, *rest)

    monkeypatch.setattr(connecting, "resolve", lambda *_: ["::1"] * 8 + ["127.0.0.1"])
    monkeypatch.setattr(socket, "create_connection", connect_over_ipv4_only)
    with Site({"/": "hi"}) as site, pool.Pool().open("GET", site.url, timeout_s=60) as response:
        assert response.status == 200
    assert tried == ["127.0.0.1"]
