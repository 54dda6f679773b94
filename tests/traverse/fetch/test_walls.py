"""Walls fail as `blocked`, and pages that only resemble one are read."""

from contextlib import closing

import httpx
import pytest

from tests.support.site import Response, Site, redirect
from tests.support.walls import CONSENT, SIGN_IN, WALLS, page
from tests.traverse.fetch.helpers import anchors, cases, fetch, loopback, quick
from traverse.fetch import (
    FolderSnapshotStore,
    Network,
    PlaywrightRenderer,
    Rendered,
    crawl_source,
    fetch_source,
    replay_source,
)
from traverse.fetch.wall_signs import is_personal
from traverse.fetch.walls import in_body

PROSE = "<p>The lamp is made of brass, and gives a warm light.</p>" * 80
SHELL = page("Shop", '<div id="root"></div><script src="/app.js"></script>')
ORDINARY = {
    "speaks of captchas": page("Captchas", "<p>Verify you are human, they say. Just a moment...</p>"),
    "quotes markup": page("Notes", '<pre>&lt;div id="px-captcha"&gt; window._cf_chl_opt = {}</pre>'),
    "quotes it in its state": page("Notes", '<script type="application/json">"window._cf_chl_opt = {}"</script>'),
    "has a wall's title": page("Just a moment...", "<p>A novel. Price: 18.40</p>"),
    "is a book": page("Access Denied", "<p>Price: 18.40</p>"),
    "is long": page("Vercel Security Checkpoint", PROSE + '<div id="px-captcha"></div>'),
    "has a widget": page("Contact", '<form><div class="cf-turnstile"></div>Verify you are human</form>'),
    "has a sign-in box": page("Lamp", '<p>Price: 18.40</p><input type="password">'),
    "was let through": page(
        "Lamp", '<p>18.40</p><script src="/cdn-cgi/challenge-platform/scripts/jsd/main.js"></script>'
    ),
    "is a guarded shell": page("Shop", '<div id="root"></div><script src="/_Incapsula_Resource?SWJIYLWA=7"></script>'),
}


@pytest.fixture
def site():
    with Site() as site:
        yield site


@cases("walls")
def test_a_walled_page_of_a_small_site_is_blocked(case):
    def answer(request):
        reply = case["responses"].get(str(request.url), {"status": 404, "headers": {}, "body": ""})
        return httpx.Response(reply["status"], headers=reply["headers"], content=reply["body"].encode())

    pages = crawl_source(quick(case["seed"]), network=Network(transport=httpx.MockTransport(answer))).pages

    assert {each.url: each.fetch.error.kind for each in pages if each.fetch.error} == dict.fromkeys(
        case["mustNotSucceed"], "blocked"
    )


@pytest.mark.parametrize("status", [200, 403, 404, 503])
@pytest.mark.parametrize("name", WALLS)
def test_a_firewalls_page_is_blocked_under_any_status(site, name, status):
    site.pages["/lamp"] = Response(status, {}, WALLS[name])

    error = fetch(f"{site.url}/lamp", retries=2).error

    assert error.kind == "blocked"
    assert error.message.startswith(name.split()[0])
    assert error.retryable
    assert site.paths == ["/robots.txt", "/lamp"], "a wall is neither followed nor asked again at once"


@pytest.mark.parametrize(
    ("status", "name", "value"),
    [(202, "x-amzn-waf-action", "challenge"), (200, "CF-Mitigated", "challenge"), (403, "x-dd-b", "1")],
)
@pytest.mark.parametrize("body", ["", PROSE], ids=["empty", "long"])
def test_a_header_names_a_block(site, status, name, value, body):
    site.pages["/lamp"] = Response(status, {name: value, "content-type": "application/json"}, body)

    assert fetch(f"{site.url}/lamp").error.kind == "blocked"


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_page_is_read(site, name):
    site.pages["/lamp"] = Response(200, {"cf-ray": "1", "x-datadome": "protected", "x-iinfo": "1"}, ORDINARY[name])

    assert fetch(f"{site.url}/lamp").snapshot.body == ORDINARY[name]


def test_a_plain_refusal_keeps_its_status(site):
    site.pages["/lamp"] = Response(403, {}, page("403 Forbidden", "<h1>Forbidden</h1>"))

    assert fetch(f"{site.url}/lamp").error.kind == "http-error"


@pytest.mark.parametrize(
    ("target", "body"),
    [
        ("/login", SIGN_IN),
        ("/users/sign_in", SIGN_IN + PROSE),
        ("/wp-login.php?redirect_to=%2Flamp", SHELL),
        ("/gate", SIGN_IN),
        ("/consent?continue=/lamp", CONSENT + PROSE),
        ("/cookie-wall", CONSENT),
    ],
    ids=range(6),
)
def test_a_redirect_to_a_wall_is_blocked(site, target, body):
    site.pages |= {"/lamp": redirect(target), target: body}

    assert fetch(f"{site.url}/lamp").error.kind == "blocked"


def test_so_is_one_that_robots_txt_forbids(site):
    site.pages |= {"/lamp": redirect("/login"), "/robots.txt": "User-agent: *\nDisallow: /login"}

    assert fetch(f"{site.url}/lamp").error.kind == "blocked"


@pytest.mark.parametrize(
    ("asked", "target", "body"),
    [
        ("/signin", "/login", SIGN_IN),
        ("/docs/auth", "/docs/login", page("Login", PROSE)),
        ("/lamp", "/lamps/brass", ORDINARY["has a sign-in box"]),
        ("/book", "/books/age-of-consent", page("Age of Consent", "<button>Buy</button>")),
    ],
    ids=range(4),
)
def test_another_redirect_is_followed(site, asked, target, body):
    site.pages |= {asked: redirect(target), target: body}

    assert fetch(site.url + asked).snapshot.body == body


@pytest.mark.parametrize("status", [200, 403])
def test_a_walled_robots_txt_allows_nothing(site, status):
    site.pages |= {"/robots.txt": Response(status, {}, WALLS["Cloudflare"]), "/lamp": PROSE}

    assert fetch(f"{site.url}/lamp").error.kind == "blocked"
    assert site.paths == ["/robots.txt"]


def test_a_walled_sitemap_is_named(site):
    site.pages |= {"/": anchors(), "/sitemap.xml": WALLS["Anubis"]}

    (warning,) = crawl_source(quick(site.url), sitemaps=True, network=loopback()).warnings

    assert "Anubis" in warning


@pytest.mark.parametrize("policy", ["always", "on-shell-warning"])
def test_a_rendered_wall_does_not_replace_the_stored_page(site, tmp_path, policy):
    site.pages["/"] = SHELL
    source = quick(site.url, id="home", render_policy=policy)
    options = {"mode": "live-with-capture", "store": FolderSnapshotStore(tmp_path), "network": loopback()}
    fetch_source(source, renderer=lambda url, **_: Rendered(PROSE), **options)

    result = fetch_source(source, renderer=lambda url, **_: Rendered(WALLS["PerimeterX"]), **options)

    assert result.error.kind == "blocked"
    assert replay_source(options["store"], "home").snapshot.body == PROSE


@pytest.mark.long
def test_the_browser_does_not_run_a_challenge(site):
    pytest.importorskip("playwright")
    site.pages["/markup"] = WALLS["Anubis"] + "<script>location = '/solved'</script>"
    site.pages["/header"] = Response(202, {"x-amzn-waf-action": "challenge"}, "<script>location = '/solved'</script>")
    site.pages |= {"/private": redirect("/login"), "/robots.txt": "User-agent: *\nDisallow: /login"}

    with closing(PlaywrightRenderer(loopback())) as renderer:
        for path in ("/markup", "/header", "/private"):
            source = quick(site.url + path, render_policy="always", timeout_ms=60_000)
            assert fetch_source(source, network=loopback(), renderer=renderer).error.kind == "blocked"

    assert "/solved" not in site.paths


@pytest.mark.parametrize("path", ["/MyAccount", "/customer/account/", "/mein-konto", "/index.php?route=account/edit"])
def test_a_visitors_own_page_is_known_by_its_address(path):
    assert is_personal(f"https://shop.example{path}")


@pytest.mark.parametrize("path", ["/", "/accounting", "/p/ink-cartridge", "/borders", "/remember"])
def test_other_addresses_are_not_personal(path):
    assert not is_personal(f"https://account.example{path}")


@pytest.mark.parametrize(("last", "is_wall"), [("", True), ("x", False)])
def test_only_the_text_counts_towards_the_most_that_a_wall_says(last, is_wall):
    body = '<div id="px-captcha"></div>' + "<p>\n ab \n cd </p>\n" * 500 + last

    assert (in_body(200, body.encode()) is not None) == is_wall
