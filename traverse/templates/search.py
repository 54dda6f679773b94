"""Finding rules that give the model's values on one page. Other pages decide among them."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest

from pydantic import ValidationError
from selectolax.lexbor import LexborNode

from traverse.base.elements import Reading as Text
from traverse.base.schema import Field
from traverse.prepare.tree import ancestors
from traverse.templates.cuts import cuts, phrase, splits
from traverse.templates.examples import Place, Truth, Value
from traverse.templates.page import Page, matches
from traverse.templates.places import is_in_card, selectors
from traverse.templates.state import RIGHT, RuleData

_MOST_TRIED = 400
_MOST_FOUND = 80
_PLACES_TRIED = 6
_LEVELS_UP = 2
_MOST_MATCHES = 30
_MOST_TEXT_AROUND = 600
_LONGEST_LABEL = 40
_LONGEST_PATTERN = 300
_ATTRIBUTES = ("content", "datetime", "href", "src", "alt", "value")


def fitting_rules(field: Field, page: Page, truth: Truth) -> list[RuleData]:
    """Rules of as many kinds and places as there is room for, the plainest first."""
    # In a list, the first item and the last may be marked up differently.
    values = truth.values[:1] + truth.values[1:][-1:]
    sources = []
    for value in values:
        places = value.places
        if len(truth.values) == 1 and not value.item:
            places = [place for place in places if not is_in_card(place.node, page.cards)]
        sources += [_at(field, page, truth, value, place) for place in places[:_PLACES_TRIED]]
        sources.append(_outside_the_text(page, value))
    distinct = {repr(rule): rule for rule in islice(_in_turn(sources), _MOST_TRIED)}
    fitting = (each for rule in distinct.values() for each in _fitted(rule, field, page, truth))
    return list(islice(fitting, _MOST_FOUND))


def _fitted(rule: RuleData, field: Field, page: Page, truth: Truth) -> Iterator[RuleData]:
    """The rule if it fits, or else its first, second or last element if that does."""
    try:
        found = matches(rule, field, page)
    except ValidationError:
        # The page's own words made a label or a pattern that a job could not hold.
        return
    if truth.judge(found) == RIGHT:
        yield rule
    elif "[]" not in field["path"] and any(truth.judge([each]) == RIGHT for each in found[:2] + found[-1:]):
        placed = (rule | {"nth": nth} for nth in (1, 2, -1))
        yield from islice((each for each in placed if truth.judge(matches(each, field, page)) == RIGHT), 1)


def _at(field: Field, page: Page, truth: Truth, value: Value, place: Place) -> Iterator[RuleData]:
    ways = []
    for level, node in enumerate((place.node, *ancestors(place.node, _LEVELS_UP))):
        text = page.elements.read(node)
        if text is None or node.tag in ("html", "head"):
            break
        if level == 0 and any(child.is_element_node for child in node.iter()):
            for stretch in page.elements.own(node):
                if stretch.start <= place.start and place.end <= stretch.end:
                    ways.append(_in(field, page, truth, value, place, node, stretch, {"own": True}))
        if level == 0 or len(text.text) <= _MOST_TEXT_AROUND + len(value.written):
            ways.append(_in(field, page, truth, value, place, node, text, {}))
    return _in_turn(ways)


def _in(
    field: Field, page: Page, truth: Truth, value: Value, place: Place, node: LexborNode, text: Text, part: RuleData
) -> Iterator[RuleData]:
    """Rules for the value in one element's text."""
    label = page.elements.label_before(text.start)
    is_label = 0 < len(label) <= _LONGEST_LABEL and not any(map(str.isdigit, label[:1])) and node.tag != "meta"
    scopes: list[RuleData] = []
    # A selector that matches all over the page is slow, and right only by chance.
    narrow = [
        css for css in selectors(node) if len(page.elements.tree.css(css)) <= _MOST_MATCHES + 3 * len(truth.values)
    ]
    for css in narrow:
        scopes.append({"css": css} | part)
        if is_label and len(scopes) < 4:
            scopes.append({"css": css} | part | {"beside": label})
    narrowings = [
        each | notation for each in _narrowings(field, truth, value, place, text) for notation in value.notations
    ]
    # Every narrowing comes with the best scope before any comes with the worst.
    pairs = sorted((a + b, a, b) for a in range(len(scopes)) for b in range(len(narrowings)))
    return (scopes[a] | narrowings[b] for _, a, b in pairs)


def _narrowings(field: Field, truth: Truth, value: Value, place: Place, text: Text) -> list[RuleData]:
    span = _within(text, value.written, place)
    if span is None:
        return []
    start, end = span
    if "value" in value.notations[0]:
        line = text.text[:start].rpartition("\n")[2] + text.text[start:].partition("\n")[0]
        patterns = [phrase(line)]
    elif not (text.text[:start] + text.text[end:]).strip():
        return [{}]
    else:
        is_number = field["type"] == "number"
        if is_number and re.match(r"[^\w\s(]", text.text[max(start - 1, 0) : start]):
            start -= 1
        if is_number and end - start == len(text.text):
            return [{}]
        others = (_within(text, each.written, at) for each in truth.values[:20] for at in each.places)
        patterns = [
            *splits(text.text, sorted(set(filter(None, others)))),
            *cuts(text.text, start, end, is_number=is_number),
        ]
    return [{"pattern": pattern} for pattern in patterns if len(pattern) <= _LONGEST_PATTERN]


def _within(text: Text, written: str, place: Place) -> tuple[int, int] | None:
    """The place as a span of the element's own text."""
    if not text.start <= place.start < text.end:
        return None
    spans = (
        each.span() for each in re.finditer(r"\s+".join(map(re.escape, written.split())), text.text, re.IGNORECASE)
    )
    return next((span for span in spans if text.span(*span)[0] == place.start), None)


def _outside_the_text(page: Page, value: Value) -> Iterator[RuleData]:
    """Rules for a value in structured data or in an attribute."""
    if "value" in value.notations[0]:
        return
    rules: list[RuleData] = [{"jsonLd": path} for path, text in page.elements.json_ld() if text.text == value.written]
    for name in _ATTRIBUTES:
        for node in page.elements.tree.css(f"[{name}]"):
            text = page.elements.attribute(node, name)
            if text and text.text == value.written and not is_in_card(node, page.cards):
                rules += [{"css": css, "attribute": name} for css in selectors(node)[:3]]
    yield from (rule | notation for rule in rules for notation in value.notations)


def _in_turn(sources: Iterable[Iterator[RuleData]]) -> Iterator[RuleData]:
    return (rule for row in zip_longest(*sources) for rule in row if rule is not None)
