"""Recognising a wall: a firewall's challenge, or a sign-in or consent page, in place of the page asked for."""

import re
from collections.abc import Mapping
from itertools import islice
from operator import itemgetter
from urllib.parse import parse_qsl, unquote, urlsplit

from selectolax.lexbor import LexborHTMLParser

from traverse.base.prepared import PreparationFailed
from traverse.fetch import wall_signs as signs
from traverse.fetch.outcomes import FetchError, SignInWall
from traverse.net.errors import HttpError
from traverse.prepare.tree import parse

# No more of a body is looked at.
MAX_BYTES = 1024 * 1024
# A wall has little to say. A page with more text is read, whatever its markup.
_MOST_TEXT = 2500
_BARE_TEXT = 200
_NEXT_TEXT = re.compile(
    rb"\s*+(?:<(?:!--.*?(?:-->|\Z)|(script|style|svg|template)\b(?:[^<]++|<(?!/\1))*+|[^>]*+>?)\s*+)*([^<]*+)",
    re.DOTALL | re.IGNORECASE,
)
_ANY_ELEMENT = ", ".join(each.element for each in signs.MARKUP if each.element)
_ANY_WORDS = re.compile("|".join(each.words for each in signs.MARKUP if each.words))
_TITLE = re.compile(signs.TITLE)
_PASSWORD = 'input[type="password" i]'


class Blocked(HttpError):
    """Ends a render at a wall, before the browser can run the challenge."""

    def __init__(self, error: FetchError) -> None:
        super().__init__(error.message)
        self.error = error


def in_response(status: int, body: bytes, asked: str, landed: str) -> FetchError | None:
    """The `blocked` error, if a request for `asked` ended at a wall, by its body and its address `landed`."""
    return in_body(status, body) or after_redirect(asked, landed, body)


def in_headers(status: int, headers: Mapping[str, str]) -> FetchError | None:
    """The `blocked` error, if a firewall names its block in a header."""
    for name, values, firewall in signs.HEADERS + (signs.ERROR_HEADERS if status >= 400 else ()):
        value = headers.get(name)
        if value is not None and (not values or value.strip().lower() in values):
            return _by_firewall(firewall, status)
    return None


def in_body(status: int, body: bytes) -> FetchError | None:
    """The `blocked` error, if the body is a firewall's own page, whatever its declared type."""
    start = body[:MAX_BYTES]
    if not (_is_markup(start) and _is_short(start)):
        return None
    tree = _parse(start)
    firewall = _firewall(tree) if tree else None
    return _by_firewall(firewall, status) if firewall else None


def after_redirect(asked: str, landed: str, body: bytes) -> FetchError | None:
    """The `blocked` error, if `asked` led to a page that wants a sign-in, consent or proof of being a person.

    An address alone is not enough, since a manual may have a page named `login`. Nor is a sign-in box alone.
    """
    if asked == landed or _place(asked) == _place(landed) or _destination(asked):
        return None
    destination = _destination(landed)
    leads_back = _leads_back(asked, landed)
    start = body[:MAX_BYTES]
    if start and not _is_markup(start):
        return None
    is_short = _is_short(start)
    tree = _parse(start) if destination or leads_back or is_short else None
    if tree is None:
        return None
    has_password = tree.css_first(_PASSWORD) is not None
    if destination:
        has_control = tree.css_first("form, input, button") is not None
        is_named_host = re.match(destination.host, urlsplit(landed).hostname or "") is not None
        asks = has_password or (has_control and (is_short or is_named_host))
        is_wall = leads_back or asks or len(_text(tree)) < _BARE_TEXT
    else:
        is_titled = re.search(signs.SIGN_IN_TITLE, _title(tree)) is not None
        is_wall = has_password and (is_titled or (leads_back and is_short))
    return _by_redirect(destination or signs.SIGN_IN, landed) if is_wall else None


def at_forbidden_address(asked: str, landed: str) -> FetchError | None:
    """As `after_redirect`, where robots.txt forbids the look at the page, as it often does for a sign-in form."""
    destination = _destination(landed)
    return _by_redirect(destination, landed) if destination and not _destination(asked) else None


def _by_firewall(firewall: str, status: int) -> FetchError:
    message = f"{firewall} sent a challenge or a block (HTTP {status}): try later, or ask the site to allow this client"
    return FetchError("blocked", message, status)


def _by_redirect(destination: signs.Destination, landed: str) -> FetchError:
    error = SignInWall if destination is signs.SIGN_IN else FetchError
    # The rest of the address often holds a token.
    return error("blocked", f"the site redirects to {destination.name}, on {urlsplit(landed).hostname}")


def _is_markup(body: bytes) -> bool:
    return body[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")


def _is_short(html: bytes) -> bool:
    """Stops early on an ordinary page, which so is never parsed here."""
    length = 0
    texts = filter(None, map(itemgetter(2), _NEXT_TEXT.finditer(html)))
    while some := list(islice(texts, 16)):
        # The spaces that join the texts do not count.
        length += len(b" ".join(b" ".join(some).split())) - (len(some) - 1)
        if length > _MOST_TEXT:
            return False
    return True


def _parse(html: bytes) -> LexborHTMLParser | None:
    try:
        # The signs are ASCII, or nearly so.
        return parse(html.decode("utf-8-sig", "replace"))
    except PreparationFailed:
        return None


def _firewall(tree: LexborHTMLParser) -> str | None:
    if tree.css_first(_ANY_ELEMENT):
        return next(each.firewall for each in signs.MARKUP if each.element and tree.css_first(each.element))
    scripts, sources = _scripts(tree)
    title = _title(tree)
    is_titled = _TITLE.fullmatch(title) is not None
    has_widget = is_titled and tree.css_first(signs.WIDGET) is not None
    text = _text(tree)
    words = f"{title} | {text}"
    has_words = _ANY_WORDS.match(words) is not None
    for each in signs.MARKUP:
        if scripts and each.script and re.search(each.script, scripts):
            return each.firewall
        if has_words and each.words and re.match(each.words, words):
            return each.firewall
    if is_titled and (has_widget or re.search(signs.DEMAND, text)):
        return "a firewall"
    # A shell has an element to fill, or a script of its own.
    if (
        sources
        and len(text) < _BARE_TEXT
        and not tree.css_first("body :not(noscript, noscript *, #challenge-container)")
    ):
        for part, firewall in signs.SCRIPTS:
            if all(part in source for source in sources):
                return firewall
    return None


def _scripts(tree: LexborHTMLParser) -> tuple[str, list[str]]:
    """The inline scripts in lower case, and the addresses of the others."""
    if not tree.css_first("script"):
        return "", []
    # Embedded JSON is the page's content, which may quote anything.
    inline = " ".join(node.text() for node in tree.css('script:not([type*="json"])')).lower()
    return inline, [node.attrs.get("src") or "" for node in tree.css("script[src]")]


def _title(tree: LexborHTMLParser) -> str:
    node = tree.css_first("title")
    return " ".join(node.text().lower().split())[:300] if node else ""


def _text(tree: LexborHTMLParser) -> str:
    """Takes the scripts, and any quoted code, out of the tree."""
    tree.strip_tags(["script", "style", "template", "code", "q", "blockquote"])
    return " ".join(tree.body.text(separator=" ").lower().split())[:_MOST_TEXT] if tree.body else ""


def _place(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    route = parts.fragment.removeprefix("!").partition("?")[0]
    path = parts.path.rstrip("/") + (route.rstrip("/") if route.startswith("/") else "")
    return (parts.hostname or "").removeprefix("www."), path


def _destination(url: str) -> signs.Destination | None:
    host, path = _place(url)
    segments = [re.sub(r"[.;].*|[-_]", "", segment) for segment in path.lower().split("/")]
    for each in signs.DESTINATIONS:
        if re.match(each.host, host) or any(re.fullmatch(each.segment, segment) for segment in segments):
            return each
    return None


def _leads_back(asked: str, landed: str) -> bool:
    """Whether a parameter names the page that was asked for, as in `?next=/lamp`."""
    host, path = _place(asked)
    values = (unquote(value).partition("?")[0] for _, value in parse_qsl(urlsplit(landed).query))
    return any(value.rstrip("/").endswith(unquote(path) or host) or value == "/" for value in values)
