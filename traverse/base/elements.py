"""Where each element of an HTML page stands in its prepared text. Offsets are Python indices, not UTF-16 units."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from itertools import islice, pairwise
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser, LexborNode

_START = attrgetter("start")
_END = attrgetter("end")
_WORD = re.compile(r"\w")
_IMAGE = re.compile(r"!\[[^\]]*\]")
# A shorter value could stand inside other text by chance.
_DISTINCTIVE_LENGTH = 6


class Run(NamedTuple):
    """What one text node wrote, or an element that shows an attribute as text. `text` has no escapes."""

    start: int
    end: int
    node: "LexborNode"
    text: str


class Reading:
    """Text without Markdown's marks, that knows where each of its characters stands in the prepared text."""

    def __init__(self, prepared: str, runs: list[Run]) -> None:
        self.start = runs[0].start
        self.end = runs[-1].end
        self.runs = runs
        self._offsets = [0]
        pieces = [runs[0].text]
        length = len(pieces[0])
        for before, run in pairwise(runs):
            gap = _clean_gap(prepared[before.end : run.start])
            self._offsets.append(length + len(gap))
            length += len(gap) + len(run.text)
            pieces += (gap, run.text)
        self.text = "".join(pieces)

    def span(self, start: int, end: int) -> tuple[int, int]:
        """The place of `text[start:end]` in the prepared text."""
        return self._place(start, bisect_right(self._offsets, start)), self._place(end, bisect_left(self._offsets, end))

    def _place(self, offset: int, following: int) -> int:
        number = max(following - 1, 0)
        run = self.runs[number]
        inside = min(offset - self._offsets[number], len(run.text))
        if run.end - run.start == len(run.text):
            return run.start + inside
        # In a table's cell, a bar has gained a backslash.
        return min(run.start + inside + run.text.count("|", 0, inside), run.end)


def _clean_gap(gap: str) -> str:
    if gap in ("", " "):
        return gap
    if "\n" in gap:
        return "\n"
    gap = _IMAGE.sub("", gap)
    if " " in gap or ")[" in gap:
        return " "
    return "^" if gap.endswith("^") else ""


class ElementMap:
    """A page's tree, as pruned, and its prepared text. It holds the whole tree, so it is never stored."""

    def __init__(self, tree: "LexborHTMLParser", text: str) -> None:
        self.tree = tree
        self.text = text
        # In the order of the text.
        self.runs: list[Run] = []
        # Gives the path and value of everything in the page's JSON-LD.
        self.data: Callable[[], Iterable[tuple[str, str]]] = tuple
        self._by_node: dict[int, Run] = {}
        self._attributes: dict[int, dict[str, Run]] = {}
        # By value: the name and start of each line that states it outside the body.
        self._facts: dict[str, list[tuple[str, int]]] = {}
        # Many rules may look at one element.
        self._read: dict[tuple[int, bool], Reading | None] = {}
        self._own: dict[tuple[int, bool], list[Reading]] = {}
        self._selected: dict[str, list[LexborNode]] = {}
        # Where rules have looked and what they have found, for the rules' own use.
        self.found: dict[Hashable, list[Any]] = {}

    def add_run(self, run: Run) -> None:
        self.runs.append(run)
        self._by_node[run.node.mem_id] = run

    def add_attribute(self, run: Run, name: str) -> None:
        self._attributes.setdefault(run.node.mem_id, {})[name] = run

    def add_fact(self, name: str, value: str, start: int) -> None:
        self._facts.setdefault(value, []).append((name, start))

    def select(self, css: str) -> list["LexborNode"]:
        if css not in self._selected:
            self._selected[css] = self.tree.css(css)
        return self._selected[css]

    def runs_in(self, start: int, end: int) -> list[Run]:
        """The runs that overlap a span."""
        return self.runs[bisect_right(self.runs, start, key=_END) : bisect_left(self.runs, end, key=_START)]

    def span(self, node: "LexborNode") -> tuple[int, int] | None:
        """From the first to the last character that the node wrote, struck out or not."""
        runs = self._runs_of(node) or list(self._attributes.get(node.mem_id, {}).values())
        if runs:
            return runs[0].start, runs[-1].end
        content = self.attribute(node, "content") if node.tag == "meta" else None
        return (content.start, content.end) if content else None

    def read(self, node: "LexborNode", struck: bool = False) -> Reading | None:
        """All the text of an element or text node. That of a meta tag is its content."""
        if node.tag == "meta":
            return self.attribute(node, "content")
        key = (node.mem_id, struck)
        if key not in self._read:
            self._read[key] = self._reading(self._runs_of(node), struck)
        return self._read[key]

    def own(self, node: "LexborNode", struck: bool = False) -> list[Reading]:
        """Each stretch of the element's own text, between its child elements."""
        key = (node.mem_id, struck)
        if key not in self._own:
            self._own[key] = self._stretches(node, struck)
        return self._own[key]

    def _stretches(self, node: "LexborNode", struck: bool) -> list[Reading]:
        stretches: list[list[Run]] = [[]]
        for child in self._children(node):
            if child.is_element_node:
                stretches.append([])
            elif child.mem_id in self._by_node:
                stretches[-1].append(self._by_node[child.mem_id])
        readings = (self._reading(runs, struck) for runs in stretches)
        return [reading for reading in readings if reading]

    def between(self, start: int, end: int, struck: bool = False) -> Reading | None:
        """The text of a span, without its marks."""
        runs = []
        for run in self.runs_in(start, end):
            if run.start < start or run.end > end:
                first = max(run.start, start)
                last = min(run.end, end)
                text = self.text[first:last]
                run = Run(first, last, run.node, text.replace("\\|", "|") if "\\|" not in run.text else text)
            runs.append(run)
        return self._reading(runs, struck)

    def with_marks(self, start: int, end: int) -> tuple[int, int]:
        """The span, run out over the marks on either side, as far as other text or the end of the line."""
        before = bisect_right(self.runs, start, key=_END)
        after = bisect_left(self.runs, end, key=_START)
        line_start = self.text.rfind("\n", 0, start) + 1
        line_end = self.text.find("\n", end)
        if before and self.runs[before - 1].end > line_start:
            line_start = start
        if line_end < 0:
            line_end = len(self.text)
        if after < len(self.runs):
            line_end = min(line_end, self.runs[after].start)
        return line_start, line_end

    def attribute(self, node: "LexborNode", name: str, struck: bool = False) -> Reading | None:
        """The attribute's value, if the element wrote it or a line of metadata states it. An address is absolute."""
        run = self._attributes.get(node.mem_id, {}).get(name)
        if run:
            return self._reading([run], struck)
        attributes = node.attributes if node.is_element_node else {}
        value = " ".join((attributes.get(name) or "").split())
        if not value or (node.mem_id in self._struck and not struck):
            return None
        own = self._reading(self._runs_of(node), struck)
        start = _find_whole(own.text, value) if own else -1
        if own and start >= 0:
            return self.between(*own.span(start, start + len(value)), struck)
        called = attributes.get("itemprop") or attributes.get("property") or attributes.get("name") or ""
        return self._fact(called.strip(), value, node)

    def label_before(self, start: int) -> str:
        """The nearest text with words before an offset, without its colon. A row's cells label nothing outside it."""
        following = bisect_right(self.runs, start, key=_END)
        for number in range(following - 1, -1, -1):
            run = self.runs[number]
            if _WORD.search(run.text) and run.node.mem_id not in self._struck:
                is_apart = following < len(self.runs) and self._leaves_row(run, self.runs[following])
                return "" if is_apart else run.text.strip("*:： ")
        return ""

    def json_ld(self, wanted: Callable[[str], bool] | None = None) -> list[tuple[str, Reading]]:
        """The values of the page's JSON-LD that stand in the text, each with its path, such as `Product.sku`."""
        root = self.tree.root
        assert root is not None
        found = []
        seen: dict[tuple[str, str], int] = {}
        for path, value in self.data():
            if value and (wanted is None or wanted(path)):
                # Two offers at one price have a line each.
                repeat = seen[path, value] = seen.get((path, value), -1) + 1
                reading = self._fact(path.rpartition(".")[2], value, root, repeat)
                if reading is None and not repeat:
                    reading = self._shown(value)
                if reading:
                    found.append((path, reading))
        return found

    def _leaves_row(self, label: Run, value: Run) -> bool:
        if self.text.find("\n", label.end, value.start) < 0:
            return False
        row = next(_rows_around(label.node), None)
        if row is None or len(list(islice(row.iter(), 2))) < 2:
            return False
        return all(each.mem_id != row.mem_id for each in _rows_around(value.node))

    def _fact(self, key: str, value: str, node: "LexborNode", repeat: int = 0) -> Reading | None:
        lines = self._facts.get(value, [])
        named = [start for name, start in lines if _last_key(name).casefold() == _last_key(key).casefold()]
        if not named and len(value) >= _DISTINCTIVE_LENGTH:
            named = [start for _, start in lines]
        if repeat >= len(named):
            return None
        return Reading(self.text, [Run(named[repeat], named[repeat] + len(value), node, value)])

    def _shown(self, value: str) -> Reading | None:
        """Where the page shows a value that structured data states."""
        run = self._by_text.get(value)
        if run:
            return Reading(self.text, [run])
        start = _find_whole(self.text, value) if len(value) >= _DISTINCTIVE_LENGTH else -1
        while start >= 0:
            reading = self.between(start, start + len(value))
            if reading and reading.text == value:
                return reading
            start = _find_whole(self.text, value, start + 1)
        return None

    @cached_property
    def _by_text(self) -> dict[str, Run]:
        return {run.text: run for run in reversed(self.runs) if run.node.mem_id not in self._struck}

    @cached_property
    def _struck(self) -> set[int]:
        struck: set[int] = set()
        for node in self.tree.css("del,s,strike"):
            if node.mem_id not in struck:
                struck.update(part.mem_id for part in node.traverse(include_text=True))
        return struck

    def _children(self, node: "LexborNode") -> Iterator["LexborNode"]:
        """Preparation puts an `s` around the content of an element that is struck out by its style."""
        only = node.first_child
        is_wrapped = only is not None and only.tag == "s" and only.next is None
        return (only if only is not None and is_wrapped else node).iter(include_text=True)

    def _runs_of(self, node: "LexborNode") -> list[Run]:
        by_node = self._by_node
        parts = node.traverse(include_text=True) if node.first_child is not None else [node]
        return [run for part in parts if (run := by_node.get(part.mem_id))]

    def _reading(self, runs: list[Run], struck: bool) -> Reading | None:
        if not struck and self._struck:
            runs = [run for run in runs if run.node.mem_id not in self._struck]
        return Reading(self.text, runs) if runs else None


def _rows_around(node: "LexborNode") -> Iterator["LexborNode"]:
    parent = node.parent
    while parent is not None:
        if parent.tag == "tr":
            yield parent
        parent = parent.parent


def _last_key(name: str) -> str:
    return name.rpartition(".")[2].partition("[")[0]


def _find_whole(text: str, value: str, start: int = 0) -> int:
    """Where the value stands, but not as part of a longer word or number; -1 if nowhere."""
    while (start := text.find(value, start)) >= 0:
        before = text[max(0, start - 2) : start]
        after = text[start + len(value) : start + len(value) + 2]
        if not (re.search(r"\w\Z|\d[.,]\Z", before) or re.match(r"\w|[.,]\d", after)):
            return start
        start += 1
    return -1
