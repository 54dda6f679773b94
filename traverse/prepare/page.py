"""An HTML page to prepared text: parse once, read the scripts and the head, prune, convert."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from itertools import accumulate, chain
from operator import attrgetter

from ada_url import URL, join_url
from selectolax.lexbor import LexborHTMLParser

from traverse.base import utf16
from traverse.base.content_types import PreparationMode
from traverse.base.credentials import text_without_credentials
from traverse.base.elements import ElementMap
from traverse.base.notices import Code, Notice
from traverse.base.prepared import Landmarks, PreparationFailed, Prepared, PrepareOptions, Span
from traverse.base.url_params import possible_sessions, shared_sessions, text_without_sessions
from traverse.prepare.chunks import cap, fits, line_chunks
from traverse.prepare.embedded import embedded_state, is_shell, shell_notice
from traverse.prepare.facts import Facts
from traverse.prepare.labels import spell_out_labels
from traverse.prepare.limits import MAX_TEXT_UNITS, check_text_length
from traverse.prepare.lines import Kind, Line, tidy
from traverse.prepare.mapping import Mapper, parts_of, restore_attributes
from traverse.prepare.markdown import Converter
from traverse.prepare.metadata import head_lines, language_of, structured_lines, title_of
from traverse.prepare.outline import outline_from, size_of_level
from traverse.prepare.prune import Pruner
from traverse.prepare.rewrite import rewrite
from traverse.prepare.text_lines import text_lines
from traverse.prepare.tracing import Part
from traverse.prepare.tree import parse
from traverse.prepare.walk import Walk

# Raise this with any change that can alter the prepared text of some page.
_REVISION = 6
_PIECE = 4_096
_FRAME = re.compile(r"<i?frame\s", re.IGNORECASE)
_FRAMED = "the page has no text of its own, only frames; give the addresses of the framed pages as sources"


@cache
def html_version() -> str:
    """The `preparationVersion` of HTML: our revision and those of the libraries that shape the text."""
    libraries = "".join(f"+{name}@{version(name)}" for name in ("selectolax", "markdownify", "ada-url"))
    return f"traverse-html-{_REVISION}{libraries}"


class Page:
    """A page that is parsed and pruned, but not yet converted."""

    def __init__(self, html: str, options: PrepareOptions, url: str | None) -> None:
        self._html = html
        self._options = options
        tree = self._tree = parse(html)
        self.state, self._notices = embedded_state(tree)
        may_have_session = any(possible_sessions(link.attrs.get("href") or "") for link in tree.css('a[href*="="]'))
        self._base = _base(tree, url) if options.links or may_have_session else None
        self._ignore_params = [*options.ignore_params, *(_sessions(tree, self._base) if may_have_session else ())]
        # A frameset has no body.
        self._body = tree.body or tree.create_node("body")
        self._language = language_of(tree)
        pruner = Pruner(tree, self._body, options)
        self._matched_keep = pruner.matched_keep
        pruner.remove_dropped()
        # Meta tags and microdata may sit in hidden elements, so they are read before those go.
        title = title_of(tree)
        self._head = head_lines(tree, title)
        self._has_title = bool(title)
        json_ld = self.state["jsonLd"] if self.state else []
        self._tail = structured_lines(tree, json_ld) if options.structured_data else []
        # With all of the structured data in the text, only the address can add to it.
        self._facts = Facts(tree, [] if options.structured_data else json_ld, url) if options.facts else None
        spell_out_labels(self._body)
        pruner.remove_unread()
        self._retagged = rewrite(tree, self._body)
        self._notices += pruner.notices()

    def least_length(self, enough: int) -> int:
        """A length that the prepared text is sure to reach, found without converting. Counting stops past `enough`."""
        text = self._body.text()
        length = 0
        for start in range(0, len(text), _PIECE):
            length += len(tidy(text[start : start + _PIECE]).replace(" ", ""))
            if length > enough:
                break
        return length

    def prepare(self, mapped: bool = False) -> Prepared:
        if len(self._html) > MAX_TEXT_UNITS:
            check_text_length(self.least_length(MAX_TEXT_UNITS))
        options = self._options
        walk, markup = self._convert(mapped)
        traces = parts_of(walk.lines) if mapped else []
        lines = [*self._head, *walk.lines, *self._tail]
        for line in lines:
            if "/" in line.text:
                line.text = self._redact(line.text)
        if lines:
            lines[0].gap = ""
        text = "".join([line.gap + line.text for line in lines])
        notices = list(self._notices)
        if is_shell(self._html, text):
            notices.append(shell_notice(self.state is not None))
        elif not walk.lines and _FRAME.search(self._html):
            notices.append(Notice(Code.PREPARATION_WARNING, _FRAMED))
        if self._facts:
            facts = self._facts.lines(text, self._language, self._ignore_params)
            lines += facts
            text += "".join(line.gap + line.text for line in facts)
        length = utf16.length(text)
        check_text_length(length)
        starts, ends = _places(lines, len if length == len(text) else utf16.length)
        cards = _cards(walk, starts[len(self._head) :], ends[len(self._head) :])
        mode: PreparationMode = "markdown" if markup else "text"
        placed = list(zip(lines, starts, strict=True))
        landmarks = Landmarks(
            title=Span(starts[0], ends[0]) if self._has_title else None,
            headings=[(start, size_of_level(line.level)) for line, start in placed if line.level],
            rows=[start for line, start in placed if line.kind is Kind.ROW],
        )
        prepared = Prepared(
            text,
            mode,
            html_version(),
            chunks=[Span(0, length)] if length else [],
            notices=notices,
            embedded_state=self.state,
            language=self._language,
            cards=cards,
            landmarks=landmarks,
            whole_words=options.chunking == "lines",
            matched_keep=self._matched_keep,
            elements=self._map(text, lines, traces, markup) if mapped else None,
        )
        return prepared if fits(length, options) else _in_chunks(prepared, landmarks, options)

    def _redact(self, text: str) -> str:
        return text_without_credentials(text_without_sessions(text, self._ignore_params))

    def _map(self, text: str, lines: list[Line], traces: list[tuple[str, list[Part]]], markup: bool) -> ElementMap:
        restore_attributes(self._retagged)
        mapper = Mapper(self._tree, text, self._redact, markup)
        body_start = len(self._head)
        body_end = body_start + len(traces)
        if self._has_title:
            mapper.add_title(lines[0])
        mapper.add_facts(lines[int(self._has_title) : body_start])
        mapper.add_body(lines[body_start:body_end], traces)
        mapper.add_facts(lines[body_end:])
        return mapper.finish(self.state["jsonLd"] if self.state else [])

    def _convert(self, traced: bool) -> tuple[Walk, bool]:
        if self._options.prep == "markdown":
            try:
                converter = Converter(
                    markup=True,
                    links=self._options.links,
                    base=self._base,
                    ignore_params=self._ignore_params,
                    traced=traced,
                )
                return converter.walk(self._body), True
            except PreparationFailed:
                raise
            except Exception as error:
                message = f"used flat text, because conversion to Markdown raised {type(error).__name__}"
                self._notices.append(Notice(Code.UNCLASSIFIED, message))
        return Converter(markup=False, links=False, base=None, traced=traced).walk(self._body), False


def _in_chunks(whole: Prepared, landmarks: Landmarks, options: PrepareOptions) -> Prepared:
    lines = text_lines(whole.text)
    chunks, capped = cap(line_chunks(whole, lines, options), options)
    if len(chunks) <= 1:
        return replace(whole, chunks=chunks, capped=capped)
    return replace(whole, chunks=chunks, capped=capped, landmarks=None, outline=outline_from(whole, lines, landmarks))


def _places(lines: list[Line], length_of: Callable[[str], int]) -> tuple[list[int], list[int]]:
    """Where each line starts, and where each ends."""
    edges = list(accumulate(map(length_of, chain.from_iterable(map(attrgetter("gap", "text"), lines)))))
    return edges[::2], edges[1::2]


def _cards(walk: Walk, starts: list[int], ends: list[int]) -> list[Span]:
    """The cards of several lines, and the blocks of code."""
    ranges = [(first, last) for first, last in walk.cards() if last - first > 1]
    ranges += [(index, index + 1) for index, line in enumerate(walk.lines) if line.kind is Kind.CODE]
    return sorted({Span(starts[first], ends[last - 1]) for first, last in ranges})


def _sessions(tree: LexborHTMLParser, base: str | None) -> list[str]:
    targets = set()
    for anchor in tree.css("a[href]"):
        href = (anchor.attrs.get("href") or "").partition("#")[0]
        with suppress(ValueError):
            targets.add(join_url(base, href) if base else href)
    return shared_sessions(targets - {base or ""}, base or "")


def _base(tree: LexborHTMLParser, url: str | None) -> str | None:
    base = url
    with suppress(ValueError):
        declared = next((node for node in tree.tags("base") if "href" in node.attrs), None)
        if declared:
            href = declared.attributes["href"] or ""
            if not href.lstrip().lower().startswith(("data:", "javascript:")):
                base = join_url(url, href) if url else URL(href).href
    if base is None:
        return None
    with suppress(ValueError):
        # Relative links would inherit a password from the page's address.
        parts = URL(base)
        if parts.username or parts.password:
            parts.username = parts.password = ""
        return parts.href if len(parts.href) <= 8_192 else parts.origin
    return None
