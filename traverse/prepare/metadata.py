"""What a page says about itself outside its body text: title, meta tags, JSON-LD and microdata."""

import json
import re
from collections.abc import Iterator
from html import unescape
from itertools import islice
from typing import Any

from selectolax.lexbor import LexborHTMLParser, LexborNode

from traverse.base.credentials import without_credentials
from traverse.base.url_params import without_visit_ids
from traverse.prepare.language import language_tag
from traverse.prepare.lines import BLANK_LINE, NEXT_LINE, Line, tidy

# A list of what describes the page, because the other meta tags hold tokens that change with every visit.
_DESCRIPTIVE = re.compile(
    r"(?:og:|twitter:)?(?:title|description)|author|keywords|date|pubdate|publish[_-]?date|publisher"
    r"|og:(?:site_name|price:\w+|availability|brand)|article:(?:author|section|published_time|modified_time)"
    r"|(?:product|book):[\w:]+|dc(?:terms)?\.(?:title|creator|date|issued|description|publisher|identifier)"
    r"|citation_(?:title|author|date|publication_date|journal_title|doi|isbn|issn)"
)
_MICRODATA_ATTRIBUTES = ("content", "datetime", "value", "href", "src")
# One word with a query, a fragment or a user: a URL, which may be relative.
_ADDRESS = re.compile(r"\s*+[^\s?#@]*+[?#@]\S*+\s*+")
_MAX_MICRODATA_TEXT = 300
_SURROGATE = re.compile("[\ud800-\udfff]")


def well_formed(text: str) -> str:
    """The text with U+FFFD for each surrogate."""
    return _SURROGATE.sub("\ufffd", text)


def title_of(tree: LexborHTMLParser) -> str:
    """The page's title, which is empty if it has none."""
    title = next((node for node in tree.tags("title") if not _in_drawing(node)), None)
    return "" if title is None else tidy(title.text())


def language_of(tree: LexborHTMLParser) -> str | None:
    """The language of `<html>`, or else of a `content-language` or `og:locale` meta tag."""
    root = tree.root.attributes if tree.root else {}
    declared = [root.get("lang"), root.get("xml:lang")]
    metas = [meta.attributes for meta in tree.tags("meta")]
    for wanted in ("content-language", "og:locale"):
        for meta in metas:
            if (meta.get("http-equiv") or meta.get("property") or meta.get("name") or "").strip().lower() == wanted:
                declared.append(meta.get("content"))
    return next(filter(None, map(language_tag, declared)), None)


def head_lines(tree: LexborHTMLParser, title: str) -> list[Line]:
    """The title, then each descriptive meta tag that says something new."""
    texts = {title: title} if title else {}
    for meta in tree.tags("meta"):
        attributes = meta.attributes
        name = (attributes.get("property") or attributes.get("name") or "").strip().lower()
        if _DESCRIPTIVE.fullmatch(name) and (value := tidy(attributes.get("content") or "")):
            # Two prices may be equal and still be two facts; a title said again is not.
            key = value if name.endswith(("title", "description")) else f"{name}: {value}"
            texts.setdefault(key, f"{name}: {value}")
    return [Line(text) for text in texts.values()]


def _in_drawing(node: LexborNode) -> bool:
    parent = node.parent
    return parent is not None and parent.tag in ("svg", "g", "symbol", "path", "defs", "use", "circle", "rect")


def structured_lines(tree: LexborHTMLParser, json_ld: list[Any]) -> list[Line]:
    """One `path: value` line for each value, in a paragraph for each block."""
    groups = [*(_json_values(block, "") for block in json_ld), _microdata(tree)]
    lines = []
    for group in groups:
        gap = BLANK_LINE
        for path, value in group:
            if value.strip() and not value.startswith("data:"):
                shown = without_credentials(without_visit_ids(value.strip())) if _ADDRESS.fullmatch(value) else value
                lines.append(Line(tidy(well_formed(f"{path}: {shown}" if path else shown)), gap))
                gap = NEXT_LINE
    return lines


def _json_values(value: object, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            if key != "@context":
                yield from _json_values(item, f"{path}.{key}"[-200:] if path else key[:200])
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _json_values(item, f"{path}[{index}]")
    elif value is not None:
        yield path, unescape(value) if isinstance(value, str) else json.dumps(value)


def _microdata(tree: LexborHTMLParser) -> Iterator[tuple[str, str]]:
    for node in tree.css("[itemprop]:not([itemscope])"):
        value = microdata_value(node)
        if value:
            yield node.attributes["itemprop"] or "", value


def microdata_value(node: LexborNode) -> str | None:
    """The value of an element with `itemprop`. None for long text, which is in the body already."""
    value = next(filter(None, map(node.attributes.get, _MICRODATA_ATTRIBUTES)), None)
    if value is None and len(list(islice(node.traverse(), 10))) < 10:
        text = tidy(node.text())
        return text if len(text) <= _MAX_MICRODATA_TEXT else None
    return value
