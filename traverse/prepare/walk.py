"""One pass over a parsed page that turns its text into lines. A loop, not recursion, so depth costs nothing."""

import re
from collections import defaultdict
from collections.abc import Callable

from selectolax.lexbor import LexborNode

from traverse.prepare.lines import (
    BLANK_LINE,
    CLOSED,
    DISTINCT,
    NEXT_LINE,
    OPENED,
    RAISED,
    Line,
    is_cut_number,
    separator,
    tidy,
)
from traverse.prepare.tracing import joined, written
from traverse.prepare.tree import tag_and_classes

# Called where an element starts. What it returns is called where the element ends; None skips the element's content.
Handler = Callable[[LexborNode], Callable[[], None] | None]

BLOCK_GAPS = {
    **dict.fromkeys(("p", "blockquote", "dl", "figure", "hr", "pre", "table", "ul", "ol", "menu"), BLANK_LINE),
    **dict.fromkeys(("article", "aside", "footer", "header", "main", "nav", "section"), BLANK_LINE),
    **dict.fromkeys(("h1", "h2", "h3", "h4", "h5", "h6", "listing", "xmp", "plaintext"), BLANK_LINE),
    **dict.fromkeys(("div", "address", "br", "center", "dd", "dt", "li", "dir", "figcaption", "hgroup"), NEXT_LINE),
    **dict.fromkeys(("caption", "thead", "tbody", "tfoot", "tr", "td", "th", "marquee", "noscript"), NEXT_LINE),
    **dict.fromkeys(("details", "summary", "dialog", "form", "fieldset", "legend", "search", "iframe"), NEXT_LINE),
}
_STRESS = frozenset({"b", "strong", "i", "em", "u", "mark", "font", "wbr", "-comment", "ruby", "rb", "rt", "rtc"})
_SPACED = frozenset({"button", "label", "select", "option", "optgroup", "textarea", "svg", "text"})
_RUN_STYLE = re.compile(r"font-family|mso-|letter-spacing")
_SET_APART = re.compile(r"display|margin|padding|float|position|width|vertical-align:(?!baseline)")
_FONT_SIZE = re.compile(r"font-size:[^;]*")
_NAMED_BY = ("itemprop", "class")
_NAME = re.compile("[a-z]{3}")
_LOOKS = re.compile(r"highl|match|mark|bold|ital|under|colou?r|accent|logo|brand|char|letter|syll|text-|font|css-")
_SIBLINGS = OPENED | CLOSED | DISTINCT
_LEVELS = {f"h{level}": level for level in range(1, 7)}
# Each level of list, quote or table may rewrite the lines inside it, so the deepest are left as plain text.
_MAX_FORMATTED_DEPTH = 64


class Walk:
    def __init__(self, handlers: dict[str, Handler], traced: bool = False) -> None:
        self.lines: list[Line] = []
        # The pieces of the line being read, white space still raw.
        self.pieces: list[str] = []
        # Elements that cover several lines, with the range of those lines.
        self.blocks: list[tuple[LexborNode, int, int]] = []
        self.gap = BLANK_LINE
        # In code, tags only colour the text.
        self.in_code = False
        # Called before the pieces become a line.
        self.on_line_end: Callable[[], None] | None = None
        # The readings of the line's ruby. They follow the line, where they cut no word.
        self.readings: list[str] = []
        self._handlers = handlers
        self._traced = traced

    def end_line(self, gap: str) -> None:
        if self.on_line_end:
            self.on_line_end()
        if self.readings:
            readings = tidy("".join(self.readings))
            self.readings.clear()
            if readings:
                self.pieces.append(f" ({readings})")
        if self.pieces:
            text = tidy("".join(self.pieces))
            if self._traced:
                text = joined(text, self.pieces)
            self.pieces.clear()
            if text:
                self.lines.append(Line(text, self.gap))
                self.gap = gap
                return
        if gap is BLANK_LINE:
            self.gap = gap

    def run(self, root: LexborNode) -> None:
        lines = self.lines
        pieces = self.pieces
        handlers = self._handlers
        end_line = self.end_line
        traced = self._traced
        stack: list[tuple[LexborNode, str, str | None, Callable[[], None] | None, int]] = []
        boundary = 0
        formatted_depth = 0
        node = root.first_child
        while node is not None or stack:
            if node is None:
                node, tag, gap, finish, first = stack.pop()
                if gap:
                    end_line(gap)
                elif pieces and tag in _SPACED:
                    pieces.append(" ")
                else:
                    boundary = boundary & ~RAISED | (CLOSED if tag in _STRESS else CLOSED | DISTINCT)
                if finish:
                    formatted_depth -= 1
                    finish()
                if len(lines) > first:
                    if tag in _LEVELS:
                        lines[first].level = _LEVELS[tag]
                    last = len(lines) + bool(pieces)
                    if last - first > 1:
                        self.blocks.append((node, first, last))
            elif (text := node.text_content) is not None:
                own = text
                if pieces and text:
                    if boundary and not (text[0] == " " or pieces[-1][-1] == " " or self.in_code):
                        between = separator(pieces[-1], text, boundary)
                        if not between and boundary == _SIBLINGS and _starts_word(node, pieces, text):
                            between = " "
                        if between != " " or not (is_cut_number("".join(pieces[-4:]), text) or _continues_run(node)):
                            text = between + text
                    pieces.append(written(text, (node, own, "")) if traced and not own.isspace() else text)
                elif text and not text.isspace():
                    pieces.append(written(text, (node, own, "")) if traced else text)
                boundary = 0
            else:
                tag = node.tag or ""
                child = node.first_child
                gap = BLOCK_GAPS.get(tag)
                if gap:
                    end_line(gap)
                elif tag in _SPACED:
                    if pieces:
                        pieces.append(" ")
                elif tag not in _STRESS:
                    boundary |= OPENED | DISTINCT | RAISED if tag == "sup" else OPENED | DISTINCT
                elif child is not None:
                    boundary |= OPENED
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
        families: dict[int, dict[str | None, list[LexborNode]]] = {}
        repeated: set[int] = set()
        ranges = []
        for node, first, last in self.blocks:
            parent = node.parent
            if parent is None:
                continue
            tag = node.tag
            if tag != "tr":
                if parent.mem_id not in families:
                    families[parent.mem_id] = _children_by_tag(parent)
                # Classes are slow to read, so they are compared only among these, and once.
                siblings = families[parent.mem_id].pop(tag, [])
                if len(siblings) >= 3:
                    repeated.update(_repeated(siblings))
            if tag == "tr" or node.mem_id in repeated:
                ranges.append((first, min(last, len(self.lines))))
        return ranges


def _children_by_tag(parent: LexborNode) -> dict[str | None, list[LexborNode]]:
    children = defaultdict(list)
    for child in parent.iter():
        children[child.tag].append(child)
    return children


def _repeated(siblings: list[LexborNode]) -> list[int]:
    """The ids of those that share their tag and classes with two or more others."""
    alike = defaultdict(list)
    for node in siblings:
        alike[tag_and_classes(node)].append(node.mem_id)
    return [each for family in alike.values() if len(family) >= 3 for each in family]


def _starts_word(text: LexborNode, pieces: list[str], right: str) -> bool:
    """Whether letters that touch across two elements are two words, as a recipe's unit and ingredient are."""
    left = pieces[-1]
    if not (left[-1].islower() and len(right) > 2 and right[:3].isalpha() and right[0].islower()):
        return False
    if len(pieces) > 1 and pieces[-2].rstrip()[-1:].isnumeric() and left.strip().isalpha():
        return True
    element = text.parent
    if element is None or text.prev is not None or len(left) < 2:
        return False
    own = _field_name(element)
    other = _field_name(element.prev)
    return bool(own and other) and own != other


def _field_name(node: LexborNode | None) -> str:
    """What the markup calls the element, unless that only says how it looks."""
    if node is None or not node.is_element_node:
        return ""
    attributes = node.attributes
    names = [attributes.get(key) or "" for key in _NAMED_BY] + [key for key in attributes if key.startswith("data-")]
    name = " ".join(names).lower()
    return name if _NAME.search(name) and not _LOOKS.search(name) else ""


def _continues_run(text: LexborNode) -> bool:
    """Word processors cut text into spans anywhere. Two that are set alike, with no class, show as one."""
    span = text.parent
    if span is None or text.prev is not None:
        return False
    setting = _run_setting(span)
    return setting is not None and span.prev is not None and _run_setting(span.prev) == setting


def _run_setting(node: LexborNode) -> list[str] | None:
    if node.tag != "span":
        return None
    attributes = node.attributes
    if not attributes.keys() <= {"lang", "xml:lang", "dir", "style"}:
        return None
    style = (attributes.get("style") or "").lower().replace(" ", "")
    language = attributes.get("lang") or ""
    if not (language or _RUN_STYLE.search(style)) or _SET_APART.search(style):
        return None
    return [language, *_FONT_SIZE.findall(style)]
