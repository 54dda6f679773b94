"""What makes two pages one: the same text, and the same canonical URL."""

import re
from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

from traverse.base.prepared import PreparationFailed, PrepareOptions
from traverse.base.url_params import possible_sessions, without_tracking
from traverse.fetch import urls
from traverse.fetch.snapshot import Snapshot
from traverse.prepare.embedded import SHELL_TEXT_UNITS, has_shell_markup
from traverse.prepare.tree import parse

_HEAD_END = re.compile(r"</head\s*>", re.IGNORECASE)
_CANONICAL = re.compile(r"""<link\s[^<>]*?canonical""", re.IGNORECASE)


class Content(NamedTuple):
    # Equal for duplicates.
    key: str
    # Whether the page names its canonical URL.
    is_declared: bool


def content_of(snapshot: Snapshot, text: str, options: PrepareOptions) -> Content | None:
    """What a fetched page with this prepared text is compared by. None if the text cannot tell it from others."""
    is_html = snapshot.content_type == "html"
    if not text or (is_html and len(text) < SHELL_TEXT_UNITS and has_shell_markup(snapshot.body)):
        return None
    try:
        declared = _declared(snapshot.body, snapshot.url) if is_html else None
        # Two products with a wrong tag may be alike in the part that a job keeps.
        left_out = _all_text(snapshot.body) if declared and (options.keep or options.drop) else ""
    except PreparationFailed:
        return None
    # A link to a part of the page repeats the address at which it was fetched.
    text = text.replace(f"({snapshot.url}#", "(#")
    parts = (_bare(declared or snapshot.url, options.ignore_params), text, left_out)
    return Content(blake2b("\0".join(parts).encode(), digest_size=12).hexdigest(), declared is not None)


def _declared(html: str, url: str) -> str | None:
    end = _HEAD_END.search(html)
    head = html[: end.start()] if end else html
    if not _CANONICAL.search(head):
        return None
    link = parse(head).css_first('link[rel~="canonical" i][href]')
    return urls.normalize(link.attrs.get("href") or "", url) if link else None


def _all_text(html: str) -> str:
    tree = parse(html)
    tree.strip_tags(["script", "style"])
    return " ".join(tree.text().split())


def _bare(url: str, ignored: Sequence[str]) -> str:
    """With the text to go by as well, a parameter that only may be a session can be left out."""
    return without_tracking(url, [*ignored, *possible_sessions(url)])
