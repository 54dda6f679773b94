"""What the model's answer on a page teaches: each value as the page writes it, and where it stands."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from selectolax.lexbor import LexborNode

from traverse.base.elements import Reading as Text
from traverse.base.schema import Field
from traverse.grounding.check import check_value
from traverse.grounding.verdicts import SUPPORTED
from traverse.prepare.tree import ancestors
from traverse.templates.page import Match, Page, key_of, parse_rule, typed
from traverse.templates.places import is_in_card
from traverse.templates.state import BOTH_EMPTY, EXTRA, MISSED, RIGHT, UNKNOWN, WRONG, RuleData

_WORD = re.compile(r"[-+(]*\d[\d.,]*\d|[-+(]*\d|[^\W\d]+")
_ISO_DATE = re.compile(r"\d{4}-\d\d(?:-\d\d)?")
_NOTATIONS: dict[str, list[RuleData]] = {
    "number": [{"decimal": "."}, {"decimal": ","}],
    "date": [{}, {"dateOrder": "day-first"}, {"dateOrder": "month-first"}],
}
_LONGEST_TYPED_WORDS = 6
_MOST_PLACES = 12
# The values of one field stand together. One that is further off than this is another part's answer.
_FAR = 2_000


class Example(NamedTuple):
    """A page that the model read whole, for all fields."""

    page: Page
    proposals: Sequence[Mapping[str, Any]]


class Place(NamedTuple):
    """Where a value is written: its span of prepared text, and the smallest element that holds it."""

    start: int
    end: int
    node: LexborNode


class Value(NamedTuple):
    key: str
    written: str
    # What a rule must say to read the written text as the value. With `value`, the text only stands for it.
    notations: list[RuleData]
    places: list[Place]
    # The indices of its item, in a list.
    item: str


class Truth(NamedTuple):
    """The model's values for one field. They are unknown if its excerpts do not spell them."""

    values: list[Value]
    is_known: bool = True

    def judge(self, found: Sequence[Match]) -> str:
        """How a rule did that found these."""
        if not self.is_known:
            return UNKNOWN
        if not found:
            return MISSED if self.values else BOTH_EMPTY
        keys = {each.key for each in found}
        given = {each.key for each in self.values}
        if keys > given:
            return EXTRA
        lacking = [value for value in self.values if value.key not in keys]
        return RIGHT if keys <= given and all(_is_far(value, found) for value in lacking) else WRONG


def _is_far(value: Value, found: Sequence[Match]) -> bool:
    distances = (abs(place.start - each.found.start) for place in value.places for each in found)
    return not value.item and all(distance > _FAR for distance in distances)


def excerpts(example: Example, path: str) -> Iterator[tuple[Mapping[str, Any], int, int]]:
    """The field's proposals, each with its excerpt's span."""
    text = example.page.text
    for proposal in example.proposals:
        if proposal["fieldPath"] == path:
            excerpt = proposal["provenance"]["excerpt"]
            # A locator counts UTF-16 units, so the excerpt starts there or a little before.
            units = int(proposal["provenance"]["locator"].removeprefix("chars:").partition("-")[0])
            start = text.rfind(excerpt, 0, units + len(excerpt))
            yield proposal, max(start, 0), start + len(excerpt) if start >= 0 else 0


def truth_of(example: Example, field: Field, *, has_own_place: bool) -> Truth:
    """`has_own_place` says that the field is known to stand outside cards, so a card's value is not this page's."""
    given = [_value(example.page, field, *each) for each in excerpts(example, field["path"])]
    values = [value for value in given if value]
    if "[]" in field["path"]:
        # The rest of a list is not the whole of it.
        return Truth(values, len(values) == len(given))
    cards = example.page.cards
    own = [each for each in values if not each.places or not all(is_in_card(at.node, cards) for at in each.places)]
    if own or (values and has_own_place):
        return Truth(own)
    # One card's value is about another thing. Values from several cards may be what was asked for.
    return Truth(values, len(values) > 1 or not given)


def _value(page: Page, field: Field, proposal: Mapping[str, Any], start: int, end: int) -> Value | None:
    excerpt = page.elements.between(start, end, struck=True)
    text = " ".join((excerpt.text if excerpt else "").split())
    value = proposal["candidateValue"]
    item = str(proposal.get("pathIndices") or "")
    # Structured data and link targets belong to no run of text.
    for source in (text, page.text[start:end]):
        if spelling := _spelling(field, value, source):
            written, notations = spelling
            key = key_of(typed(written, field, parse_rule({"css": "p"} | notations[0]).rule), field)
            return Value(key, written, notations, _places(page, written), item)
    if excerpt and field["type"] in ("boolean", "enum"):
        place = Place(excerpt.start, excerpt.end, holder(excerpt))
        return Value(key_of(value, field), text, [{"value": value}], [place], item)
    return None


def _spelling(field: Field, value: Any, excerpt: str) -> tuple[str, list[RuleData]] | None:
    """How the excerpt writes the value, which the model may have tidied."""
    is_text = isinstance(value, str) and field["type"] in ("string", "date", "enum")
    if is_text and value.strip() and (found := re.search(_pattern(value), excerpt, re.IGNORECASE)):
        return found[0], [{}]
    wanted = key_of(value, field)
    windows = list(_windows(excerpt, _LONGEST_TYPED_WORDS))
    for window in windows:
        notations = [
            each
            for each in _NOTATIONS.get(field["type"], [{}])
            if key_of(typed(window, field, parse_rule({"css": "p"} | each).rule), field) == wanted
        ]
        if notations:
            # A whole number says nothing of the decimal mark, and a rule without one refuses to guess.
            return window, [{}] if len(notations) > 1 and field["type"] == "number" else notations
    if not is_text:
        return None
    letters = _letters(value)
    for window in _windows(excerpt, len(value.split()) + _LONGEST_TYPED_WORDS):
        if letters and _letters(window) == letters:
            return window, [{}]
    if _ISO_DATE.fullmatch(value):
        for window in windows:
            if check_value({"path": "", "type": "date"}, value, window, 0, len(window), None) == SUPPORTED:
                return window, [{}]
    return None


def _windows(text: str, most_words: int) -> Iterator[str]:
    """Runs of words, the shortest first."""
    words = list(islice(_WORD.finditer(text), 100))
    for length in range(most_words):
        for first, last in zip(words, words[length:], strict=False):
            window = text[first.start() : last.end()]
            yield window if ")" in window else window.lstrip("(")


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def _pattern(written: str) -> str:
    """Matches neither part of a longer word or number, nor `€` in `€€`."""
    written = written.strip()
    edges = ["[A-Za-z0-9]" if edge.isalnum() else re.escape(edge) for edge in (written[0], written[-1])]
    before = r"(?<!\d[.,])" * written[0].isdigit()
    after = r"(?![.,]\d)" * written[-1].isdigit()
    return f"(?<!{edges[0]}){before}" + r"\s+".join(map(re.escape, written.split())) + f"(?!{edges[1]}){after}"


def _places(page: Page, written: str) -> list[Place]:
    """Every place counts, because the one that the model quoted is often not the one that a rule can find."""
    whole = page.elements.between(0, len(page.text), struck=True)
    if whole is None:
        return []
    places = []
    for found in islice(re.finditer(_pattern(written), whole.text, re.IGNORECASE), 10 * _MOST_PLACES):
        text = page.elements.between(*whole.span(*found.span()), struck=True)
        if text:
            places.append(Place(text.start, text.end, holder(text)))
    # A value that fills its element is likelier to be the page's statement of it than one in a sentence.
    places.sort(key=lambda place: (place.node.tag in ("title", "meta"), len(place.node.text()) > 40 + 2 * len(written)))
    return places[:_MOST_PLACES]


def holder(text: Text) -> LexborNode:
    """The smallest element that holds all of a text."""
    first = text.runs[0].node
    last = text.runs[-1].node
    around_last = {each.mem_id for each in (last, *ancestors(last, 30))}
    around_first = [each for each in (first, *ancestors(first, 30)) if each.is_element_node]
    return next((each for each in around_first if each.mem_id in around_last), around_first[0])
