"""From traced lines to the map of a page's elements."""

from collections.abc import Callable, Iterator
from html import unescape
from json import dumps
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from traverse.base.elements import ElementMap, Run
from traverse.prepare.lines import BORDER, Kind, Line, tidy, tidy_code
from traverse.prepare.rewrite import Retagged
from traverse.prepare.tracing import Part, Traced


def parts_of(lines: list[Line]) -> list[tuple[str, list[Part]]]:
    """Each line's text and parts, to be kept while secrets are removed from the lines."""
    return [(line.text, line.text.parts if isinstance(line.text, Traced) else []) for line in lines]


class Mapper:
    def __init__(self, tree: LexborHTMLParser, text: str, redact: Callable[[str], str], markup: bool) -> None:
        self._markup = markup
        self._page = ElementMap(tree, text)
        self._redact = redact
        self._offset = 0

    def add_facts(self, lines: list[Line]) -> None:
        """Lines of the form `name: value`, from meta tags or structured data."""
        for line in lines:
            start = self._advance(line)
            name, _, value = line.text.partition(": ")
            if value:
                self._page.add_fact(name, value, start + len(name) + 2)

    def add_title(self, line: Line) -> None:
        start = self._advance(line)
        tree = self._page.tree
        if tree.head is not None and tree.css_first("title") is None:
            # Stray text in the head puts the title in the body, from which it has been removed.
            made = tree.create_node("title")
            made.insert_child(line.text)
            tree.head.insert_child(made, move=True)
        title = tree.css_first("title")
        if title is not None and title.first_child is not None:
            self._page.add_run(Run(start, self._offset, title.first_child, line.text))
        self._page.add_fact("title", line.text, start)

    def add_body(self, lines: list[Line], traces: list[tuple[str, list[Part]]]) -> None:
        for line, (unredacted, parts) in zip(lines, traces, strict=True):
            start = self._advance(line)
            if line.text != unredacted:
                parts = [(node, self._redact(part), attribute) for node, part, attribute in parts]
            self._place(line, start, parts)

    def finish(self, json_ld: list[Any]) -> ElementMap:
        self._page.data = lambda: (found for block in json_ld for found in _json_ld_values(block))
        return self._page

    def _advance(self, line: Line) -> int:
        start = self._offset + len(line.gap)
        self._offset = start + len(line.text)
        return start

    def _place(self, line: Line, start: int, parts: list[Part]) -> None:
        """Marks that could be taken for text are parts too, so each part is the next of its spelling."""
        text = line.text
        cursor = text.find(" ") if line.kind is Kind.HEADING else 0
        spell = _code_spelling if line.kind is Kind.CODE else tidy
        has_borders = line.kind is Kind.ROW and self._markup
        for node, part, attribute in parts:
            clean = shown = spell(part)
            if not clean:
                continue
            if has_borders and "|" in clean:
                shown = BORDER.sub(r"\\|", clean)
            found = text.find(shown, cursor)
            if found < 0:
                continue
            cursor = found + len(shown)
            if node is None:
                continue
            run = Run(start + found, start + cursor, node, clean)
            if attribute:
                self._page.add_attribute(run, attribute)
            else:
                self._page.add_run(run)


def _code_spelling(part: str) -> str:
    return tidy_code(part).strip()


def _json_ld_values(block: object) -> Iterator[tuple[str, str]]:
    """Each value with its path, which starts at the type of an outermost object."""
    if isinstance(block, list):
        for item in block:
            yield from _json_ld_values(item)
    elif isinstance(block, dict):
        yield from _json_ld_values(block.get("@graph"))
        kind = block.get("@type")
        if isinstance(kind, list) and kind:
            kind = kind[0]
        yield from _values(block, kind.rpartition("/")[2] if isinstance(kind, str) else "Thing")


def _values(value: object, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            if key not in ("@context", "@graph"):
                yield from _values(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _values(item, path)
    elif value is not None:
        yield path, tidy(unescape(value)) if isinstance(value, str) else dumps(value)


def restore_attributes(retagged: list[Retagged]) -> None:
    """Give the parts of an ARIA table their classes back, now that these cannot affect the text or its chunks."""
    for node, attributes in retagged:
        for name, value in attributes.items():
            node.attrs[name] = value or ""
