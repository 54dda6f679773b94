"""Telling which pages were made from one template, by the elements that they are built of."""

import re
from typing import TYPE_CHECKING
from zlib import crc32

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser

_SKETCH = 64
_LEAST_SHARED = 0.35
_DIGITS = re.compile(r"\d+")


def layout_of(tree: "LexborHTMLParser") -> list[int]:
    """The smallest hashes of the page's kinds of element, each named with its parent. Text plays no part."""
    kinds = set()
    for node in tree.body.traverse() if tree.body else ():
        if node.is_element_node:
            parent = node.parent
            attributes = node.attributes
            kinds.add((parent.tag if parent else None, node.tag, attributes.get("class"), attributes.get("id")))
    # The parser lets no NUL into a name.
    names = _DIGITS.sub("", "\0".join([" ".join(filter(None, kind)) for kind in kinds]))
    hashes = set(map(crc32, names.encode(errors="replace").split(b"\0"))) if kinds else ()
    return sorted(hashes)[:_SKETCH]


def is_alike(one: list[int], other: list[int]) -> bool:
    sample = sorted({*one, *other})[:_SKETCH]
    return len(set(sample).intersection(one, other)) >= _LEAST_SHARED * len(sample)
