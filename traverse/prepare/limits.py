"""Limits on input.

The HTML parser cannot be interrupted, and its time grows with the square of nesting, of the number of attributes on
a tag and of the number of distinct names. So the markup is measured before the parser sees it.
"""

import re
from collections import Counter

from traverse.prepare.prepared import PreparationFailed

MAX_TEXT_UNITS = 5_000_000
MAX_HTML_BYTES = 32 * 2**20
MAX_TAGS = 2_000_000
MAX_DEPTH = 10_000
MAX_ATTRIBUTES = 1_000
MAX_NAMES = 20_000
# The sum over all tags of their depth: the parser may search every open element for each tag.
_MAX_SEARCHES = 200_000_000
# The parser copies each unclosed formatting element into every block that follows.
_MAX_COPIES = 1_000_000

_TAG = re.compile(
    r"<(?:!--.*?(?:-->|\Z)|(script|style|textarea)[\s>](?:[^<]++|<(?!/\1))*+"
    r"""|(/?)([a-z][^\s/>]*+)((?:[^>=]++|=\s*+"[^"]*+"|=\s*+'[^']*+'|=)*+))""",
    re.DOTALL | re.ASCII,
)
_ATTRIBUTE = re.compile(r"""([^\s/=]++)(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|\S*+))?""")
_VOID = frozenset(
    {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param", "source", "track", "wbr"}
)
_FORMATTING = frozenset({"b", "big", "code", "em", "font", "i", "s", "small", "strike", "strong", "tt", "u"})
_CONTAINERS = frozenset({"article", "blockquote", "div", "dl", "ol", "section", "select", "table", "ul"})
# A start tag of these ends the last one in the same container.
_SELF_ENDING = frozenset({"a", "dd", "dt", "li", "optgroup", "option", "p", "td", "th", "tr"})
_BLOCKS = (_CONTAINERS | _SELF_ENDING) - {"a"}
_NOT_BLOCKS = _FORMATTING | {"a", "span"}


def check_text_length(units: int) -> None:
    if units > MAX_TEXT_UNITS:
        raise PreparationFailed(
            f"the prepared text is over the limit of {MAX_TEXT_UNITS:,} UTF-16 units; split the document"
        )


def check_markup(html: bytes) -> None:
    _check(len(html), MAX_HTML_BYTES, "bytes")
    tags = html.count(b"<")
    _check(tags, MAX_TAGS, "tags")
    if tags > 2_000 or len(html) > 50_000:  # Nothing smaller can keep the parser busy for long.
        _scan(html.lower().decode("latin-1"))


def _check(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise PreparationFailed(f"the page is over the limit of {limit:,} {what}")


def _scan(html: str) -> None:
    """Follow the parser's stack of open elements, closely enough to tell ordinary pages from ruinous ones."""
    stack: list[str] = []
    positions: dict[str, list[int]] = {}
    containers = [-1]
    unclosed: dict[str, list[str]] = {name: [] for name in _FORMATTING}
    styles: Counter[str] = Counter()
    attribute_lists = set()
    searches = copies = 0

    def close_from(position: int) -> None:
        while len(stack) > position:
            positions[stack.pop()].pop()
        while containers[-1] >= position:
            containers.pop()

    for match in _TAG.finditer(html):
        _, closing, name, attributes = match.groups()
        if not name:
            continue
        searches += len(stack)
        same = positions.setdefault(name, [])
        if closing:
            # An inline end tag cannot reach past an open container.
            if same and (name not in _NOT_BLOCKS or same[-1] > containers[-1]):
                close_from(same[-1])
            if name in _FORMATTING and unclosed[name]:
                style = unclosed[name].pop()
                styles[style] -= 1
                if not styles[style]:
                    del styles[style]
            continue
        attribute_lists.add(attributes)
        if name in _VOID or (attributes[-1:] == "/" and (positions.get("svg") or positions.get("math"))):
            continue
        if name in _FORMATTING:
            unclosed[name].append(name + attributes)
            styles[name + attributes] += 1
        elif name in _BLOCKS:
            if name in ("td", "th"):  # A cell's formatting ends with it.
                if styles:
                    styles.clear()
                    unclosed = {name: [] for name in _FORMATTING}
            elif len(styles) > 8:
                copies += len(styles)
        if name in _CONTAINERS:
            containers.append(len(stack))
        elif name in _SELF_ENDING and same and same[-1] > containers[-1]:
            close_from(same[-1])
        same.append(len(stack))
        stack.append(name)
        if len(stack) > MAX_DEPTH:
            break
    _check(len(stack), MAX_DEPTH, "levels of nesting")
    _check(searches, _MAX_SEARCHES, "levels of nesting summed over its tags")
    _check(copies, _MAX_COPIES, "repeats of unclosed formatting tags")
    _check_names(set(positions), attribute_lists)


def _check_names(names: set[str], attribute_lists: set[str]) -> None:
    # A name takes two characters at least, so short lists and small pages need no count.
    count_all = sum(map(len, attribute_lists)) > 10 * MAX_NAMES
    for attributes in attribute_lists:
        if count_all or len(attributes) > 2 * MAX_ATTRIBUTES:
            found = _ATTRIBUTE.findall(attributes)
            _check(len(found), MAX_ATTRIBUTES, "attributes on one tag")
            names.update(found)
    _check(len(names), MAX_NAMES, "distinct tag and attribute names")
