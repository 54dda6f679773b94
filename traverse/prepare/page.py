"""An HTML page to prepared text: parse once, read the scripts and the head, prune, convert."""

import re
from contextlib import suppress
from functools import cache
from importlib.metadata import version

from ada_url import URL, join_url
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from traverse import utf16
from traverse.notices import Code, Notice
from traverse.prepare.chunks import block_chunks, cap
from traverse.prepare.embedded import embedded_state, is_shell, shell_notice
from traverse.prepare.limits import check_markup, check_text_length
from traverse.prepare.lines import tidy
from traverse.prepare.markdown import Converter
from traverse.prepare.metadata import head_lines, structured_lines, well_formed
from traverse.prepare.prepared import PreparationFailed, Prepared, PrepareOptions
from traverse.prepare.prune import prune
from traverse.prepare.walk import Walk

# Raise this with any change that can alter the prepared text of some page.
_REVISION = 1
# XHTML may close these in their start tag. An HTML parser would take the rest of the page as their content.
_SELF_CLOSED = re.compile(r"<(script|style|title|textarea|iframe)(\s[^<>]*)?/>")


@cache
def html_version() -> str:
    libraries = "".join(f"+{name}@{version(name)}" for name in ("selectolax", "markdownify", "ada-url"))
    return f"traverse-html-{_REVISION}{libraries}"


class Page:
    """A page that is parsed and pruned, but not yet converted."""

    def __init__(self, html: str, options: PrepareOptions, url: str | None) -> None:
        self._html, self._options = html, options
        tree = _parse(html)
        self.state, self._notices = embedded_state(tree)
        self._base = _base(tree, url)
        self._head = head_lines(tree)
        json_ld = self.state["jsonLd"] if self.state else []
        self._tail = structured_lines(tree, json_ld) if options.structured_data else []
        # A frameset has no body.
        self._body = tree.body or tree.create_node("body")
        self._notices += prune(tree, self._body, options)

    def least_length(self) -> int:
        """A length that the prepared text is sure to reach, found without converting."""
        return len(tidy(self._body.text()).replace(" ", ""))

    def prepare(self) -> Prepared:
        options = self._options
        walk, markup = self._convert()
        lines = [*self._head, *walk.lines, *self._tail]
        if lines:
            lines[0].gap = ""
        text = "".join([line.gap + line.text for line in lines])
        length = utf16.length(text)
        check_text_length(length)
        notices = list(self._notices)
        if is_shell(self._html, text):
            notices.append(shell_notice(self.state is not None))
        shift = len(self._head)
        cards = [(a + shift, b + shift) for a, b in walk.cards()] if length > options.chunk_size else []
        chunks, capped = cap(block_chunks(text, lines, cards, options), options)
        mode = "markdown" if markup else "text"
        return Prepared(text, mode, html_version(), chunks, capped, notices, embedded_state=self.state)

    def _convert(self) -> tuple[Walk, bool]:
        if self._options.prep == "markdown":
            try:
                return Converter(markup=True, links=self._options.links, base=self._base).walk(self._body), True
            except PreparationFailed:
                raise
            except Exception as error:
                message = f"used flat text, because conversion to Markdown raised {type(error).__name__}"
                self._notices.append(Notice(Code.UNCLASSIFIED, message))
        return Converter(markup=False, links=False, base=None).walk(self._body), False


def _parse(html: str) -> LexborHTMLParser:
    html = html.removeprefix("\ufeff")
    if html.startswith("<?xml") or "www.w3.org/1999/xhtml" in html[:1000]:
        html = _SELF_CLOSED.sub(r"<\1\2></\1>", html)
    try:
        markup = html.encode()
    except UnicodeEncodeError:
        markup = well_formed(html).encode()
    check_markup(markup)
    return LexborHTMLParser(markup, options=LexborDocumentOptions.WO_EVENTS)


def _base(tree: LexborHTMLParser, url: str | None) -> str | None:
    base = url
    with suppress(ValueError):
        if declared := next((node for node in tree.tags("base") if "href" in node.attrs), None):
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
