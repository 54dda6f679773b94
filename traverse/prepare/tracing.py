"""Which node wrote which part of a line. Only a page that is mapped is traced.

A traced string is the same string, with a note of its parts, so tracing cannot change the prepared text.
"""

from collections.abc import Iterable

from selectolax.lexbor import LexborNode

# A node, what it wrote, and the attribute that this came from, if any. A mark has no node.
Part = tuple[LexborNode | None, str, str]


class Traced(str):
    __slots__ = ("parts",)
    parts: list[Part]


def written(text: str, *parts: Part) -> Traced:
    """`text`, in which these parts stand in this order."""
    traced = Traced(text)
    traced.parts = list(parts)
    return traced


def joined(text: str, sources: Iterable[str]) -> Traced:
    """`text`, in which these strings stand in this order. One that is not traced is a mark."""
    parts: list[Part] = []
    for source in sources:
        if isinstance(source, Traced):
            parts += source.parts
        elif source.strip():
            parts.append((None, source, ""))
    traced = Traced(text)
    traced.parts = parts
    return traced


def as_mark(text: str) -> Traced:
    """A copy of a traced string, which its nodes do not own."""
    parts = text.parts if isinstance(text, Traced) else []
    return written(text, *[(None, part, "") for _, part, _ in parts])


def without_edge_bars(text: str) -> Traced:
    """A row of flat text as it stands in another table's cell, which takes bars at its ends for borders."""
    parts = list(text.parts) if isinstance(text, Traced) else []
    for edge, strip in ((0, str.lstrip), (-1, str.rstrip)):
        while parts:
            node, part, attribute = parts[edge]
            rest = strip(" ".join(part.split()), "| ")
            if rest:
                parts[edge] = (node, rest, attribute)
                break
            del parts[edge]
    return written(text, *parts)


def wrapped(whole: str, marked: str, text: str, sources: list[str], element: object) -> str:
    """`whole`, traced. It ends in `marked`, which is the `text` of the sources inside the element's marks."""
    if isinstance(element, dict):
        target = written("", (None, "](", ""), (element["node"], element["href"], "href"), (None, ")", ""))
        return joined(whole, ["[", *sources, target])
    mark = marked[: (len(marked) - len(text)) // 2]
    return joined(whole, [mark, *sources, mark])
