"""A `Refresh` header or a `<meta>` refresh that stands in for a redirect."""

import re

from selectolax.lexbor import LexborHTMLParser

from traverse.fetch import urls
from traverse.fetch.snapshot import Snapshot

# After so few seconds nobody has read the page. A notice that it has moved may stay a little longer.
_AT_ONCE_S = 1
_NOTICE_S = 5
_NOTICE_CHARS = 500
_SEARCHED_BYTES = 128 * 1024

# The hyphen comes first, because a search is many times faster for a pattern that starts with a sign, not a letter.
_MENTION = re.compile(rb"""-(?<=http-)equiv\s*+=\s*+["']?\s*+refresh""", re.IGNORECASE)
# A refresh in `noscript` leads away from the real page, to one that asks for scripts.
_INERT = re.compile(
    r"<!--.*?(?:-->|\Z)|<(script|style|noscript|template|textarea|title)(?=[\s>]).*?(?:</\1|\Z)[^<>]*+>?",
    re.IGNORECASE | re.DOTALL,
)
_TAG = re.compile(r"""<[a-z/!?](?:[^<>"']++|"[^"]*+"|'[^']*+')*+>""", re.IGNORECASE)
_CONTENT = re.compile(r"\s*+(\d{1,9}|(?=\.))(?:\.[\d.]*+)?(?:[;,\s]\s*+[;,]?\s*+(?:url\s*+=\s*+)?(.*))?", re.I | re.S)
# A browser saves these, and stays on the page.
_DOWNLOAD = re.compile(r"\.(?:zip|t?gz|bz2|xz|7z|rar|tar|exe|msi|dmg|pkg|deb|rpm|apk|iso|jar)$", re.IGNORECASE)


def refresh_target(snapshot: Snapshot, url: str, header: str | None) -> str | None:
    """Where the page from `url` promptly sends a browser, which may be `url` again. None if the page is to be read."""
    if snapshot.is_binary or not (header or _MENTION.search(snapshot.data, 0, _SEARCHED_BYTES)):
        return None
    markup = _INERT.sub("", snapshot.body[:_SEARCHED_BYTES])
    choices = [(header, url)] if header else []
    if snapshot.content_type == "html":
        choices += _meta_refreshes(markup, url)
    for content, base in choices:
        match = _CONTENT.fullmatch(content)
        if match is None:
            continue
        is_notice = len(" ".join(_TAG.sub("", markup).split())) <= _NOTICE_CHARS
        if int(match[1] or 0) > (_NOTICE_S if is_notice else _AT_ONCE_S):
            return None
        address = _unquoted(match[2] or "")
        target = urls.normalize(address, base) if address else url
        return None if target and _DOWNLOAD.search(target.partition("?")[0]) else target
    return None


def _meta_refreshes(markup: str, url: str) -> list[tuple[str, str]]:
    """The content of each, with the URL that it is relative to."""
    # Only these tags are parsed, since a whole page can tie up the parser.
    tree = LexborHTMLParser("".join(tag for tag in _TAG.findall(markup) if tag[1:5].lower() in ("meta", "base")))
    element = tree.css_first("base[href]")
    base = urls.normalize(element.attrs.get("href") or "", url) if element else None
    return [
        (meta.attrs.get("content") or "", base or url)
        for meta in tree.css("meta[http-equiv]")
        if (meta.attrs.get("http-equiv") or "").strip().lower() == "refresh"
    ]


def _unquoted(address: str) -> str:
    if address.startswith(("'", '"')):
        return address[1:].partition(address[0])[0]
    return address.strip()
