"""Measuring markup before it is parsed.

The HTML parser cannot be interrupted, and its time grows with the square of nesting, of the number of attributes on
a tag and of the number of distinct names.
"""

import re
from collections import Counter, defaultdict

from traverse.prepare import limits
from traverse.prepare.limits import check_page

_RAW_TEXT = "|".join(rf"{name}[\s>][^<]*+(?:<(?!/{name})[^<]*+)*+" for name in ("script", "style", "textarea"))
# Its one group is the tag without its brackets. With more groups, the search takes nearly twice as long.
_TAG = re.compile(
    rf"<(?:!--.*?(?:-->|\Z)|{_RAW_TEXT}"
    r"""|(/?+[a-z][^\s/>]*+[^>=]*+(?:="[^"]*+"[^>=]*+)*+(?:=\s*+(?:"[^"]*+"|'[^']*+'|)[^>=]*+)*+))""",
    re.DOTALL | re.ASCII,
)
_NAME = re.compile(r"(/?)([^\s/>]*+)", re.ASCII)
_ATTRIBUTE = re.compile(r"""([^\s/=]++)(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|\S*+))?""", re.ASCII)
_VOID = frozenset(
    {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param", "source", "track", "wbr"}
)
_FORMATTING = frozenset({"b", "big", "code", "em", "font", "i", "s", "small", "strike", "strong", "tt", "u"})
# No end tag but a table's own reaches out of these.
_SCOPES = frozenset({"table", "object", "marquee", "applet", "template"})
_CONTAINERS = _SCOPES | {"article", "aside", "blockquote", "dl", "nav", "ol", "section", "select", "ul"}
# A start tag of these ends the last one in the same container.
_SELF_ENDING = frozenset({"a", "dd", "dt", "li", "optgroup", "option", "p", "td", "th", "tr", "tbody"})
_BLOCKS = (
    (_CONTAINERS | _SELF_ENDING) - {"a", "option", "optgroup"}
    | {"address", "button", "caption", "center", "details", "dir", "div", "fieldset", "figcaption", "figure", "footer"}
    | {"form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hgroup", "listing", "main", "menu", "noscript", "pre"}
    | {"search", "summary", "tfoot", "thead"}
)


def check_markup(html: bytes) -> None:
    """Raise `PreparationFailed`, before parsing, for HTML that is over a limit."""
    check_page(len(html), limits.MAX_HTML_BYTES, "bytes")
    count = html.count(b"<")
    check_page(count, limits.MAX_TAGS, "tags")
    if count <= 2_000 and len(html) <= 50_000:  # Too small to keep the parser busy for long.
        return
    source = html.lower().decode("latin-1")
    # Even if no element were ever closed, so few could not nest too deeply.
    starts = count - html.count(b"</")
    few = starts <= limits.MAX_DEPTH and count * starts <= limits.MAX_SEARCHES
    distinct = set(_TAG.findall(source)) if few else {match[1] or "" for match in _TAG.finditer(source)}
    tags = {tag: _NAME.split(tag, 1)[1:] for tag in distinct}
    _check_names({name for _, name, _ in tags.values()}, {attributes for _, _, attributes in tags.values()})
    if not few or count * sum(name in _FORMATTING for _, name, _ in tags.values()) > limits.MAX_COPIES:
        _check_nesting(source, tags)


def _check_names(names: set[str], attribute_lists: set[str]) -> None:
    # Short lists, and pages with few of them, cannot hold enough names to matter.
    count_all = sum(map(len, attribute_lists)) > 15 * limits.MAX_NAMES
    for attributes in attribute_lists:
        if count_all or len(attributes) > 2 * limits.MAX_ATTRIBUTES:
            found = _ATTRIBUTE.findall(attributes)
            check_page(len(found), limits.MAX_ATTRIBUTES, "attributes on one tag")
            names.update(found)
    check_page(len(names), limits.MAX_NAMES, "distinct tag and attribute names")


def _check_nesting(source: str, tags: dict[str, list[str]]) -> None:
    """`tags` has the closing slash, the name and the attributes of each tag."""
    stack = _OpenElements()
    searches = 0
    for match in _TAG.finditer(source):
        closing, name, attributes = tags[match[1] or ""]
        depth = len(stack.names)
        if depth > limits.MAX_DEPTH:
            break
        searches += depth
        if closing:
            stack.end(name)
        elif name and name not in _VOID:
            stack.start(name, attributes)
    check_page(len(stack.names), limits.MAX_DEPTH, "levels of nesting")
    check_page(searches, limits.MAX_SEARCHES, "levels of nesting summed over its tags")
    check_page(stack.copies, limits.MAX_COPIES, "repeats of unclosed formatting tags")


class _Formatting:
    """The formatting tags left unclosed in one table cell, or outside all tables."""

    def __init__(self, position: int) -> None:
        self.position = position
        self.by_name: defaultdict[str, list[str]] = defaultdict(list)
        self.distinct: Counter[str] = Counter()

    def open(self, name: str, attributes: str) -> None:
        self.by_name[name].append(name + attributes)
        self.distinct[name + attributes] += 1

    def close(self, name: str) -> None:
        if self.by_name[name]:
            tag = self.by_name[name].pop()
            self.distinct[tag] -= 1
            if not self.distinct[tag]:
                del self.distinct[tag]


class _OpenElements:
    """The parser's stack, followed closely enough to tell ordinary pages from ruinous ones."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.copies = 0
        self._positions: defaultdict[str, list[int]] = defaultdict(list)
        self._blocks = [-1]
        self._containers = [-1]
        self._scopes = [-1]
        self._formatting = [_Formatting(-1)]

    def start(self, name: str, attributes: str) -> None:
        same = self._positions[name]
        if attributes[-1:] == "/" and (name == "svg" or self._positions["svg"] or self._positions["math"]):
            return
        if name in _SELF_ENDING and same and same[-1] > self._containers[-1]:
            self._close_from(same[-1])
        position = len(self.names)
        if name in _FORMATTING:
            self._formatting[-1].open(name, attributes)
        elif name in _BLOCKS:
            self._blocks.append(position)
            unclosed = len(self._formatting[-1].distinct)
            if unclosed > 8:
                self.copies += unclosed
            if name in _CONTAINERS:
                self._containers.append(position)
                if name in _SCOPES:
                    self._scopes.append(position)
            elif name in ("td", "th") and self._positions["table"]:
                self._formatting.append(_Formatting(position))
        same.append(position)
        self.names.append(name)

    def end(self, name: str) -> None:
        if name in _FORMATTING:
            self._formatting[-1].close(name)
        same = self._positions[name]
        if not same or (same[-1] < self._scopes[-1] and name != "table"):
            return
        if name in _BLOCKS or same[-1] > self._blocks[-1]:
            self._close_from(same[-1])
        elif name in _FORMATTING or name == "a":
            # Closed from inside a block, it leaves the stack and the block stays. Other inline tags are ignored there.
            self.names[same.pop()] = ""

    def _close_from(self, position: int) -> None:
        names = self.names
        while len(names) > position or (names and not names[-1]):
            name = names.pop()
            if name:
                self._positions[name].pop()
        if self._blocks[-1] >= position:
            for marks in (self._blocks, self._containers, self._scopes):
                while marks[-1] >= position:
                    marks.pop()
            while self._formatting[-1].position >= position:
                self._formatting.pop()
