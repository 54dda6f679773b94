"""CSS selectors for an element, and what its place in the tree says of it."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile

from selectolax.lexbor import LexborNode

from traverse.prepare.tree import ancestors, neighbour

# A name with several digits is made anew for each page or each build of the site.
_STABLE_NAME = re.compile(r"(?!.*\d{3})[A-Za-z_][A-Za-z0-9_-]{0,60}")
_PLAIN_VALUE = re.compile(r"(?!.*\d{3})[\w:. -]{1,60}")
_PLAIN_TAG = re.compile(r"[a-z][a-z0-9-]*")
_NAMING_ATTRIBUTES = ("itemprop", "property", "name", "data-testid", "data-test", "data-qa", "data-field")
_LEVELS = 12
_CARD_LEVELS = 7


def selectors(node: LexborNode) -> list[str]:
    """Selectors that match the element. They rest on different things, so that one change does not mislead all."""
    step, *other_steps = _names(node) or [_tag(node)]
    chain = [node, *takewhile(lambda each: each.tag != "html", ancestors(node, _LEVELS))]
    named = [(depth, names[0]) for depth, each in enumerate(chain) if depth and (names := _names(each))]
    depth, top = named[0] if named else (len(chain) - 1, _tag(chain[-1]))
    # The elements between the nearest named one and this, by their tags alone and by their places.
    plain = [top, *map(_tag, reversed(chain[1:depth]))]
    placed = [top, *map(_placed, reversed(chain[1:depth]))]
    paths = [[*plain, step], [*plain, _placed(node)], [*placed, _tag(node)], [*placed, _placed(node)]] if depth else []
    inside = [f"{name} {step}" for _, name in named[:3]]
    children = [" > ".join(path) for path in paths]
    return list(dict.fromkeys([step, *inside[:1], *other_steps[:2], *children[:2], *inside[1:], *children[2:]]))


def is_in_card(node: LexborNode, known: dict[int, bool]) -> bool:
    """Whether the element is part of one of several like blocks, each with a link and a few texts of its own.

    `known` keeps the verdicts on one page's blocks, since its values mostly lie in the same few.
    """
    for block in (node, *ancestors(node, _CARD_LEVELS)):
        if block.mem_id not in known:
            known[block.mem_id] = _has_card_beside(block)
        if known[block.mem_id]:
            return True
    return False


def _has_card_beside(block: LexborNode) -> bool:
    # The cheapest test comes first.
    beside = (neighbour(block, "prev"), neighbour(block, "next"))
    alike = [other for other in beside if other and other.tag == block.tag and _kind(other) == _kind(block)]
    return bool(alike) and _is_card(block) and any(_is_card(other) and _are_alike(block, other) for other in alike)


def _is_card(block: LexborNode) -> bool:
    if block.tag in ("body", "html") or block.css_first("a[href]") is None or block.css_first("h1") is not None:
        return False
    texts = (text for each in block.traverse(include_text=True) if (text := (each.text_content or "").strip()))
    # A label with its linked value is no card, and neither is a whole section.
    count = sum(not text.endswith(":") for text in islice(texts, 30))
    return 2 <= count < 30


def _are_alike(one: LexborNode, other: LexborNode) -> bool:
    # The rows of a table of facts are alike too, but they begin with a label and not with a link.
    if not all(_has_linked_title(block) for block in (one, other)):
        return False
    kinds = [{_kind(each) for each in block.traverse() if each.is_element_node} for block in (one, other)]
    shared = kinds[0] & kinds[1]
    return len(shared) >= 3 and 4 * len(shared) >= 3 * len(kinds[0] | kinds[1])


def _has_linked_title(block: LexborNode) -> bool:
    if block.css_first("h2,h3,h4,h5,h6,img") is not None:
        return True
    link = block.css_first("a[href]")
    return link is not None and block.text().strip().startswith(link.text().strip())


def _kind(node: LexborNode) -> tuple[str | None, str]:
    return node.tag, (node.attrs.get("class") or "").strip().partition(" ")[0]


def _siblings(node: LexborNode, side: str) -> Iterator[LexborNode]:
    other = getattr(node, side)
    while other is not None:
        if other.is_element_node:
            yield other
        other = getattr(other, side)


def _placed(node: LexborNode) -> str:
    place = 1 + sum(each.tag == node.tag for each in _siblings(node, "prev"))
    return f"{_tag(node)}:nth-of-type({place})"


def _tag(node: LexborNode) -> str:
    return node.tag if node.tag and _PLAIN_TAG.fullmatch(node.tag) else "*"


def _names(node: LexborNode) -> list[str]:
    attributes = {name: value or "" for name, value in node.attributes.items()}
    names = [
        f'[{name}="{attributes[name]}"]'
        for name in _NAMING_ATTRIBUTES
        if _PLAIN_VALUE.fullmatch(attributes.get(name, ""))
    ]
    # An id that ends in a number names one item of many.
    if _STABLE_NAME.fullmatch(attributes.get("id", "")) and not attributes["id"][-1].isdigit():
        names.append(f"#{attributes['id']}")
    names += [f".{name}" for name in attributes.get("class", "").split() if _STABLE_NAME.fullmatch(name)]
    return [_tag(node) + name for name in names]
