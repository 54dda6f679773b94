"""What sets a value or a page apart from others, as digests. One that the model has never been shown is a doubt."""

import re
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import NamedTuple
from zlib import crc32

from traverse.base.schema import Field
from traverse.prepare.tree import ancestors
from traverse.templates.page import Match, Page
from traverse.templates.places import is_in_card
from traverse.templates.state import RIGHT, FieldState

_DIGITS = re.compile(r"\d+")
_LINK_TARGET = re.compile(r"\]\([^)\n]*\)")
# Both need a line break before the first line too. With `^` in its place they would be tried at every character.
_LABEL = re.compile(r"(?:\n|\| )[^\w\n]{0,4}([^\W\d][\w -]{1,24})\**(?::| \|)")
_FIGURE_LINE = re.compile(r"\n[^\w\n]{0,4}([^\W\d][^\d\n:|]{1,30})\d[^\n]{0,20}$", re.MULTILINE)
_NAME_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]{3,}")
_MONEY = re.compile(r"[$€£¥₹] ?\d|\d ?[$€£¥₹]")
_SIGN = re.compile(r"[$€£¥₹%~<>≤≥]|\d ?[-–] ?\W?\d")
_SEPARATORS = (re.compile(", "), re.compile(r"[;|•·]| / "), re.compile(" (?:&|and) "))
_PLACEHOLDER = re.compile(
    r"\W*(?:n/?a|none|null|undefined|unknown|unspecified|unavailable|tb[acd]|not? \w+(?: \w+)?|coming soon|0+)\W*",
    re.IGNORECASE,
)
_LINES_BESIDE = 2
_SHORT_LINE = 60
_MATCHES_DESCRIBED = 12


class PageFeatures(NamedTuple):
    elements: set[int]
    lines: set[int]
    # Labels that hold a word of a field's name, as `Sale price:` does.
    labels: set[int]


def digest(*parts: object) -> int:
    return crc32(repr(parts).encode())


def answer_digest(found: Sequence[Match]) -> int:
    return digest(*sorted({each.key for each in found}))


def page_features(schema: Sequence[Field], page: Page) -> PageFeatures:
    """Of the elements, only those with text of their own count."""
    holders = (run.node.parent for run in page.elements.runs)
    kinds = {(node.tag, node.attrs.get("class") or "") for node in holders if node is not None and node.is_element_node}
    names = _words(" ".join(field["path"] for field in schema))
    lines = f"\n{page.text}"
    labels = set(_LABEL.findall(lines))
    return PageFeatures(
        {digest(tag, _DIGITS.sub("", classes)) for tag, classes in kinds},
        set(map(digest, [*labels, *_FIGURE_LINE.findall(lines)])),
        {digest("named", label) for label in labels if _words(label) & names},
    )


def labels_of(field: Field, state: FieldState) -> set[str]:
    """The field's name, and the labels that its value has had."""
    most = max((each.record.count(RIGHT) for each in state.candidates), default=0)
    best = [each.rule for each in state.candidates if each.record.count(RIGHT) == most]
    labels = {rule["beside"].casefold() for rule in best if "beside" in rule}
    labels.add(" ".join(_NAME_WORD.findall(field["path"].rpartition(".")[2])).casefold())
    return labels - {""}


def mentions(labels: set[str], page: Page) -> set[int]:
    """The page's texts that are one of the labels, each with its kind of element."""
    runs = compress(page.elements.runs, map(labels.__contains__, page.bare_texts))
    texts = filter(labels.__contains__, page.bare_texts)
    holders = (run.node.parent for run in runs)
    return {digest("mention", text, node.tag) for text, node in zip(texts, holders, strict=True) if node}


def value_features(field: Field, page: Page, found: Sequence[Match]) -> tuple[set[int], set[int]]:
    """The major features of what a rule found, and the minor ones."""
    major: set[object] = {("several", len({each.key for each in found}) > 1)}
    major.add(("several lines", "\n" in page.text[found[0].found.position : found[-1].found.position]))
    minor: set[object] = set()
    for match in found[:_MATCHES_DESCRIBED]:
        major.update(_of_text(match))
        major.add(_edges(page, match))
        node = match.found.node
        if node is not None:
            around = [node, *ancestors(node, 4)]
            major.add(("card", is_in_card(node, page.cards)))
            minor.add(tuple(each.tag for each in around))
            minor.add(("class", _DIGITS.sub("", node.attrs.get("class") or "")))
    own, beside = _lines_at(page.text, found[0].found.position)
    is_figure = field["type"] == "number"
    if is_figure:
        major.update(_SIGN.findall(_DIGITS.sub("0", own)))
        major.add(("figures", min(len(_MONEY.findall(own)), 3)))
        minor.add(("line", *re.findall(r"[^\W\d]+", own)[:4]))
    # Beside a list's value stand the other items.
    for line in beside if "[]" not in field["path"] else ():
        openings = _LABEL.findall(f"\n{line}")[:1] or (_FIGURE_LINE.findall(f"\n{line}") if _DIGITS.search(own) else [])
        # Another sum of money beside a price may be the price now.
        if is_figure and len(line) < _SHORT_LINE and _MONEY.search(line):
            major.add(("rival", *openings))
        elif not line.startswith("#"):
            minor.update(("beside", opening) for opening in openings)
    return set(map(digest, major)), set(map(digest, minor))


def _of_text(match: Match) -> Iterable[object]:
    text = match.found.value
    yield "kind", match.is_typed, any(map(str.isalpha, text)), any(map(str.isalnum, text))
    if any(map(str.isalpha, text)):
        yield "tiny", len(text) < 3
        yield from (separator.pattern for separator in _SEPARATORS if separator.search(text))
    if _PLACEHOLDER.fullmatch(text) or not match.is_typed:
        yield "placeholder", _DIGITS.sub("0", match.key)


def _edges(page: Page, match: Match) -> object:
    """Whether the value starts and ends where a text of the page does. A name that is cut short does not."""
    start = match.found.position
    end = start + len(match.found.value)
    runs = page.elements.runs_in(start, end)
    return "edges", bool(runs) and runs[0].start >= start, bool(runs) and runs[-1].end <= end


def _lines_at(text: str, position: int) -> tuple[str, list[str]]:
    """The line at a position, and those next to it."""
    before = _LINK_TARGET.sub("]", text[max(0, position - 1_000) : position]).split("\n")
    after = _LINK_TARGET.sub("]", text[position : position + 1_000]).split("\n")
    above = list(filter(None, before[:-1]))[-_LINES_BESIDE:]
    below = list(filter(None, after[1:]))[:_LINES_BESIDE]
    return before[-1] + after[0], above + below


def _words(text: str) -> set[str]:
    return {word.casefold() for word in _NAME_WORD.findall(text)}
