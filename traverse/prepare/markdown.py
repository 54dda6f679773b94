"""A parsed page to Markdown or flat text.

markdownify writes the markup, driven by our own walk of the selectolax tree. Lists and tables, where its converters
search the tree again for every item and row, have their own paths. Bold, italic and inline code get no marks, because
a mark in the middle of a phrase is what a model leaves out when it quotes.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

from ada_url import join_url
from markdownify import ATX, MarkdownConverter
from selectolax.lexbor import LexborNode

from traverse.base.credentials import without_credentials
from traverse.base.url_params import without_visit_ids
from traverse.prepare.images import image_addresses
from traverse.prepare.labels import is_wordless, states_a_value
from traverse.prepare.limits import check_text_length
from traverse.prepare.lines import BLANK_LINE, NEXT_LINE, Kind, Line, run_together, tidy, tidy_code
from traverse.prepare.numbering import Numbering, is_numbered
from traverse.prepare.tables import Cell, Table
from traverse.prepare.tracing import Part, joined, wrapped, written
from traverse.prepare.walk import BLOCK_GAPS, Handler, Walk

_Finish = Callable[[], None]
_NO_PARENTS: frozenset[str] = frozenset()
_MAX_URL_LENGTH = 2_048
_NOT_A_PLACE = re.compile(r"#|data:|blob:|about:|javascript:|vbscript:", re.IGNORECASE)
_UNSEEN_INPUTS = frozenset({"hidden", "password", "file", "image", "range", "color"})


class _Marks(MarkdownConverter):
    # markdownify's type stubs leave out its converters.
    convert_a: Callable[..., str]
    convert_blockquote: Callable[..., str]
    convert_del: Callable[..., str]
    convert_hN: Callable[..., str]
    convert_img: Callable[..., str]
    convert_pre: Callable[..., str]
    convert_q: Callable[..., str]


_MARKS = _Marks(heading_style=ATX, autolinks=False)


class Converter:
    def __init__(
        self, *, markup: bool, links: bool, base: str | None, ignore_params: Sequence[str] = (), traced: bool = False
    ) -> None:
        self._markup = markup
        self._links = markup and links
        self._base = base
        self._ignore_params = ignore_params
        self._urls: dict[str, str] = {}
        self._tables: list[Table] = []
        self._rows: list[list[Cell]] = []
        # For each open list; None for bullets.
        self._bullets: list[Numbering | None] = []
        self._generated = 0
        self._traced = traced

    def walk(self, root: LexborNode) -> Walk:
        handlers: dict[str, Handler] = {
            "a": self._link,
            "img": self._image,
            "input": self._input,
            "option": self._option,
            "q": partial(self._inline, _MARKS.convert_q),
            "ruby": self._ruby,
            **dict.fromkeys(("rt", "rtc"), self._reading),
            "table": self._table,
            "tr": self._row,
            **dict.fromkeys(("td", "th"), self._cell),
            **dict.fromkeys(("thead", "tbody", "tfoot"), self._section),
            **dict.fromkeys(("code", "kbd", "samp"), self._code),
            **dict.fromkeys(("pre", "listing", "xmp", "plaintext"), self._preformatted),
        }
        if self._markup:
            handlers |= {
                "li": self._item,
                "blockquote": self._quote,
                **dict.fromkeys(("ul", "ol", "menu"), self._list),
                **dict.fromkeys(("del", "s", "strike"), self._struck),
                **{f"h{level}": partial(self._heading, level) for level in range(1, 7)},
            }
        self._walk = Walk(handlers, self._traced)
        self._walk.run(root)
        # The handlers hold this converter; without them the tree is freed as soon as the caller is done.
        handlers.clear()
        return self._walk

    def _generate(self, length: int) -> None:
        """Count text that the page does not spell out, which a small page can multiply without end."""
        self._generated += length
        check_text_length(self._generated)

    def _url(self, reference: str | None) -> str:
        if not reference or len(reference) > _MAX_URL_LENGTH:
            return ""
        url = self._urls.get(reference)
        if url is None:
            url = reference.strip()
            if _NOT_A_PLACE.match(url):
                url = ""
            elif url and self._base:
                with suppress(ValueError):
                    url = join_url(self._base, url)
            url = without_visit_ids(url, self._ignore_params)
            url = self._urls[reference] = without_credentials(url) if len(url) <= _MAX_URL_LENGTH else ""
        self._generate(len(url))
        # In a cell a bar would get a backslash, which would make it another address.
        return url.replace("|", "%7C") if self._rows else url

    def _inline(self, convert: Callable[..., str], element: object) -> _Finish:
        """Mark the element's text; where it holds blocks, mark the first of them."""
        lines = self._walk.lines
        pieces = self._walk.pieces
        first_line = len(lines)
        first_piece = len(pieces)

        def finish() -> None:
            if len(lines) == first_line:
                self._mark(convert, element, first_piece)
                return
            # Text that came before the element has become a line of its own, or the start of one.
            for line in lines[first_line + bool(first_piece) : first_line + 2]:
                if line.kind is Kind.TEXT or line.kind is Kind.HEADING:
                    text = run_together([line])
                    marked = convert(element, text, _NO_PARENTS)
                    whole = line.text.removesuffix(text) + marked
                    line.text = wrapped(whole, marked, text, [line.text], element) if self._traced else whole
                    return
            if isinstance(element, dict):
                self._write(f" <{element['href']}> ", (element["node"], element["href"], "href"))

        return finish

    def _mark(self, convert: Callable[..., str], element: object, first_piece: int) -> None:
        pieces = self._walk.pieces
        raw = "".join(pieces[first_piece:])
        text = tidy(raw)
        if text:
            marked = convert(element, text, _NO_PARENTS)
            piece = f"{' ' * raw[0].isspace()}{marked}{' ' * raw[-1].isspace()}"
            if self._traced:
                piece = wrapped(piece, marked, text, pieces[first_piece:], element)
            pieces[first_piece:] = [piece]

    def _write(self, piece: str, *parts: Part) -> None:
        self._walk.pieces.append(written(piece, *parts) if self._traced else piece)

    def _struck(self, node: LexborNode) -> _Finish:
        """Mark every line of the element: one without the mark would read as still true."""
        walk = self._walk
        if walk.on_line_end:
            return _nothing
        first_piece = len(walk.pieces)

        def mark() -> None:
            nonlocal first_piece
            self._mark(_MARKS.convert_del, node, first_piece)
            first_piece = 0

        def finish() -> None:
            mark()
            walk.on_line_end = None

        walk.on_line_end = mark
        return finish

    def _link(self, node: LexborNode) -> _Finish:
        pieces = self._walk.pieces
        if self._links and (href := self._url(node.attributes.get("href"))):
            if href.startswith(("mailto:", "tel:")) or "aria-label" in node.attrs:
                return self._labelled_link(node, href)
            return self._inline(_MARKS.convert_a, {"href": href, "node": node})
        following = node.next
        return partial(pieces.append, " ") if following is not None and following.tag == "a" else _nothing

    def _labelled_link(self, node: LexborNode, href: str) -> _Finish:
        """A link that is worth keeping even if it shows only an icon."""
        lines = self._walk.lines
        pieces = self._walk.pieces
        first_line = len(lines)
        first_piece = len(pieces)
        mark = self._inline(_MARKS.convert_a, {"href": href, "node": node})

        def finish() -> None:
            if len(lines) == first_line and not tidy("".join(pieces[first_piece:])):
                pieces.append(f" {node.attributes.get('aria-label') or href.partition(':')[2]} ")
            mark()

        return finish

    def _image(self, node: LexborNode) -> None:
        attributes = node.attributes
        # Spacers and tracking pixels say nothing, and their addresses change with every visit.
        if attributes.get("width") in ("0", "1") or attributes.get("height") in ("0", "1"):
            return
        alt = tidy(attributes.get("alt") or "")
        if not self._links:
            if states_a_value(alt):
                self._write(f" {alt} ", (node, alt, ""))
            return
        if not alt and (parent := node.parent) is not None and parent.tag == "noscript":
            return
        source = next(filter(None, map(self._url, image_addresses(node, attributes))), "")
        # Only what is also there without links counts as the text of the elements around it.
        described = (node, alt, "" if self._traced and states_a_value(alt) else "alt")
        if source:
            image = SimpleNamespace(attrs={"alt": alt, "src": source})
            self._write(_MARKS.convert_img(image, "", _NO_PARENTS), (None, "![", ""), described, (node, source, "src"))
        elif alt:
            self._write(f" {alt} ", described)

    def _input(self, node: LexborNode) -> None:
        attributes = node.attributes
        kind = (attributes.get("type") or "").lower()
        if kind in ("checkbox", "radio"):
            # An empty box with no words by it only drives a menu or a swatch.
            if "checked" in attributes or self._rows or not is_wordless(node.parent or node):
                self._walk.pieces.append(" [x] " if "checked" in attributes else " [ ] ")
        elif kind not in _UNSEEN_INPUTS and (value := attributes.get("value")):
            self._write(f" {value} ", (node, value, ""))

    def _option(self, node: LexborNode) -> _Finish:
        # One without a value is a prompt, such as "Choose a size".
        if "selected" in node.attrs and node.attributes.get("value", "text") and node.first_child is not None:
            return partial(self._walk.pieces.append, "(selected) ")
        return _nothing

    def _ruby(self, node: LexborNode) -> _Finish:
        previous = node.prev
        if previous is None or previous.tag != "ruby":
            self._walk.readings.append(" ")
        return _nothing

    def _reading(self, node: LexborNode) -> None:
        reading = tidy(node.text())
        # Kana run together, and syllables in Latin letters do not.
        self._walk.readings.append(f" {reading} " if reading.islower() or reading.istitle() else reading)

    def _code(self, _: LexborNode) -> _Finish:
        outside = self._walk.in_code
        self._walk.in_code = True
        return partial(setattr, self._walk, "in_code", outside)

    def _preformatted(self, node: LexborNode) -> None:
        pieces = ["\n"]
        parts: list[Part] = [(None, "```" if self._markup else "", "")]
        for part in node.traverse(include_text=True):
            previous = part.prev
            starts_line = part.tag in BLOCK_GAPS or (previous is not None and previous.tag in BLOCK_GAPS)
            if part.tag == "br" or (starts_line and pieces[-1][-1] != "\n"):
                pieces.append("\n")
            text = part.text_content
            if text:
                pieces.append(text)
                if self._traced:
                    parts.append((part, text, ""))
        code = tidy_code("".join(pieces))
        if code.strip():
            code = _MARKS.convert_pre(node, code, _NO_PARENTS) if self._markup else code.rstrip()
            code = code.strip("\n")
            if self._traced:
                code = written(code, *parts, parts[0])
            self._walk.lines.append(Line(code, BLANK_LINE, Kind.CODE))

    def _merge(self, first_line: int, first_block: int, text: str, kind: Kind, gap: str) -> None:
        self._walk.lines[first_line:] = [Line(text, gap, kind)]
        del self._walk.blocks[first_block:]

    def _heading(self, level: int, node: LexborNode) -> _Finish:
        lines = self._walk.lines
        first_line = len(lines)
        first_block = len(self._walk.blocks)

        def finish() -> None:
            # An unclosed heading swallows the blocks after it, which must keep their shape.
            if 0 < len(lines) - first_line <= 4 and all(line.kind is not Kind.ROW for line in lines[first_line:]):
                text = _MARKS.convert_hN(level, node, run_together(lines[first_line:]), _NO_PARENTS).strip()
                if self._traced:
                    text = joined(text, [line.text for line in lines[first_line:]])
                self._merge(first_line, first_block, text, Kind.HEADING, BLANK_LINE)

        return finish

    def _quote(self, node: LexborNode) -> _Finish:
        lines = self._walk.lines
        first = len(lines)

        def finish() -> None:
            for line in lines[first:]:
                if line.kind is Kind.TEXT and not line.text.startswith("> "):
                    text = _MARKS.convert_blockquote(node, line.text, _NO_PARENTS).strip()
                    line.text = joined(text, [">", line.text]) if self._traced else text

        return finish

    def _list(self, node: LexborNode) -> _Finish:
        self._bullets.append(Numbering(node) if is_numbered(node) else None)
        return partial(self._bullets.__delitem__, -1)

    def _item(self, node: LexborNode) -> _Finish:
        lines = self._walk.lines
        bullets = self._bullets
        first = len(lines)
        numbering = bullets[-1] if bullets else None
        bullet = numbering.marker(node) if numbering else "-"

        def finish() -> None:
            if len(lines) > first and (line := lines[first]).kind is Kind.TEXT:
                text = f"{'  ' * (len(bullets) - 1)}{bullet} {line.text}"
                line.text = joined(text, [bullet, line.text]) if self._traced else text
                line.kind = Kind.ITEM
                if len(bullets) > 1 or (first and lines[first - 1].kind is Kind.ITEM):
                    line.gap = NEXT_LINE

        return finish

    def _table(self, _: LexborNode) -> _Finish:
        self._tables.append(Table(self._markup, self._traced))
        return partial(self._tables.__delitem__, -1)

    def _section(self, _: LexborNode) -> _Finish:
        return self._tables[-1].end_section if self._tables else _nothing

    def _cell(self, node: LexborNode) -> _Finish:
        if not self._rows:  # Inside SVG, any tag can stand anywhere.
            return _nothing
        lines = self._walk.lines
        cells = self._rows[-1]
        attributes = node.attributes
        first = len(lines)
        header = node.tag == "th"
        return lambda: cells.append(Cell(lines[first:], header, attributes.get("colspan"), attributes.get("rowspan")))

    def _row(self, _: LexborNode) -> _Finish:
        if not self._tables:
            return _nothing
        walk = self._walk
        table = self._tables[-1]
        first_line = len(walk.lines)
        first_block = len(walk.blocks)
        gap = walk.gap
        self._rows.append([])

        def finish() -> None:
            lines = walk.lines[first_line:]
            cells = self._rows.pop()
            # Text outside the cells, as in a row nested too deeply to have any, must not be replaced.
            if sum(len(cell.lines) for cell in cells) == len(lines) and (row := table.end_row(cells)) is not None:
                self._generate(max(0, len(row) - sum(len(line.text) for line in lines)))
                self._merge(first_line, first_block, row, Kind.ROW, gap)
                walk.gap = NEXT_LINE

        return finish


def _nothing() -> None:
    pass
