"""One pass over a parsed page that turns its text into lines. A loop, not recursion, so depth costs nothing."""

from collections import Counter
from collections.abc import Callable

from selectolax.lexbor import LexborNode

from traverse.prepare.lines import BLANK_LINE, CLOSED, DISTINCT, NEXT_LINE, OPENED, RAISED, Line, separator, tidy

# Called where an element starts. What it returns is called where the element ends; None skips the element's content.
Handler = Callable[[LexborNode], Callable[[], None] | None]

BLOCK_GAPS = {
    **dict.fromkeys(("p", "blockquote", "dl", "figure", "hr", "pre", "table", "ul", "ol", "menu"), BLANK_LINE),
    **dict.fromkeys(("article", "aside", "footer", "header", "main", "nav", "section"), BLANK_LINE),
    **dict.fromkeys(("h1", "h2", "h3", "h4", "h5", "h6", "listing", "xmp", "plaintext"), BLANK_LINE),
    **dict.fromkeys(("div", "address", "br", "center", "dd", "dt", "li", "dir", "figcaption", "hgroup"), NEXT_LINE),
    **dict.fromkeys(("caption", "thead", "tbody", "tfoot", "tr", "td", "th", "marquee", "noscript"), NEXT_LINE),
    **dict.fromkeys(("details", "summary", "dialog", "form", "fieldset", "legend", "search"), NEXT_LINE),
}
_STRESS = frozenset({"b", "strong", "i", "em", "u", "mark", "font", "wbr", "-comment"})
_SPACED = frozenset({"button", "label", "select", "option", "optgroup", "textarea", "rt", "svg", "text"})
# Each level of list, quote or table may rewrite the lines inside it, so the deepest are left as plain text.
_MAX_FORMATTED_DEPTH = 64


class Walk:
    def __init__(self, handlers: dict[str, Handler]) -> None:
        self.lines: list[Line] = []
        # The pieces of the line being read, white space still raw.
        self.pieces: list[str] = []
        # Elements that cover several lines, with the range of those lines.
        self.blocks: list[tuple[LexborNode, int, int]] = []
        self.gap = BLANK_LINE
        # In code, tags only colour the text.
        self.in_code = False
        self._handlers = handlers

    def end_line(self, gap: str) -> None:
        if self.pieces:
            text = tidy("".join(self.pieces))
            self.pieces.clear()
            if text:
                self.lines.append(Line(text, self.gap))
                self.gap = gap
                return
        if gap is BLANK_LINE:
            self.gap = gap

    def run(self, root: LexborNode) -> None:
        lines, pieces, handlers, end_line = self.lines, self.pieces, self._handlers, self.end_line
        stack: list[tuple[LexborNode, str, str | None, Callable[[], None] | None, int]] = []
        seam = formatted_depth = 0
        node = root.first_child
        while node is not None or stack:
            if node is None:
                node, tag, gap, finish, first = stack.pop()
                if gap:
                    end_line(gap)
                elif tag in _SPACED and pieces:
                    pieces.append(" ")
                else:
                    seam = seam & ~RAISED | (CLOSED if tag in _STRESS else CLOSED | DISTINCT)
                if finish:
                    formatted_depth -= 1
                    finish()
                if (last := len(lines) + bool(pieces)) - first > 1:
                    self.blocks.append((node, first, last))
            elif (text := node.text_content) is not None:
                if pieces and text:
                    if seam and not (text[0] == " " or pieces[-1][-1] == " " or self.in_code):
                        text = separator(pieces[-1], text, seam) + text
                    pieces.append(text)
                elif text and not text.isspace():
                    pieces.append(text)
                seam = 0
            else:
                tag = node.tag or ""
                child = node.first_child
                if gap := BLOCK_GAPS.get(tag):
                    end_line(gap)
                elif tag in _SPACED:
                    if pieces:
                        pieces.append(" ")
                elif tag not in _STRESS:
                    seam |= OPENED | DISTINCT | RAISED if tag == "sup" else OPENED | DISTINCT
                elif child is not None:
                    seam |= OPENED
                finish = None
                if tag in handlers and (child is None or formatted_depth < _MAX_FORMATTED_DEPTH):
                    finish = handlers[tag](node)
                    if finish is None:
                        child = None
                    else:
                        formatted_depth += 1
                if child is not None or finish:
                    stack.append((node, tag, gap, finish, len(lines)))
                    node = child
                    continue
            node = node.next
        end_line(BLANK_LINE)

    def cards(self) -> list[tuple[int, int]]:
        """The line ranges of table rows, and of elements with two or more siblings of the same tag and classes."""
        families: dict[int, Counter[tuple[str | None, frozenset[str]]]] = {}
        ranges = []
        for node, first, last in self.blocks:
            if (parent := node.parent) is None:
                continue
            if parent.mem_id not in families:
                families[parent.mem_id] = Counter(map(_look, parent.iter()))
            if node.tag == "tr" or families[parent.mem_id][_look(node)] >= 3:
                ranges.append((first, min(last, len(self.lines))))
        return ranges


def _look(node: LexborNode) -> tuple[str | None, frozenset[str]]:
    return node.tag, frozenset((node.attributes.get("class") or "").split())
