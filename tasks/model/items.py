"""A page's proposals, grouped into the items of its lists. Chunks overlap, so two of them may give the same value."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations, pairwise, product, repeat
from operator import attrgetter
from typing import Any

from traverse.base import canonical_json

Proposal = dict[str, Any]

# Excerpts are compared only with those in the same stretch of text, which keeps the work linear.
_STRETCH = 64
_CHECK_ORDER = ("supported", "unchecked", "unsupported")


@dataclass(eq=False)
class Placed:
    """A proposal, and which item of the whole page it belongs to."""

    proposal: Proposal
    chunk: int
    field: str
    # As canonical JSON.
    value: str
    start: int
    end: int
    # One for each `[]` of its path. Unlike `pathIndices`, they do not restart in every chunk.
    numbers: tuple[int, ...] = ()

    @property
    def path(self) -> str:
        """Such as `offers[21].price`."""
        path = self.field
        for number in self.numbers:
            path = path.replace("[]", f"[{number}]", 1)
        return path

    @property
    def item(self) -> str:
        """Such as `offers[21]`, or nothing outside a list."""
        return self.path[: self.path.rfind("]") + 1] if self.numbers else ""

    @property
    def fact(self) -> tuple[str, str]:
        """Its field and value."""
        return self.field, self.value

    @property
    def stretches(self) -> range:
        """The numbers of the stretches of text that its excerpt touches."""
        return range(self.start // _STRETCH, self.end // _STRETCH + 1)

    def overlaps(self, other: "Placed") -> bool:
        """Whether their excerpts share some text."""
        return self.start < other.end and other.start < self.end


@dataclass(eq=False)
class _Item:
    # How many lists lie around its own.
    depth: int
    members: list[Placed]
    # The chunks that gave it, each with a field if the value had no index. What one chunk gave apart stays apart.
    origins: set[tuple[int, str]]

    def take(self, other: "_Item") -> None:
        for field, stretches in other.index.items():
            for stretch, members in stretches.items():
                self.index[field][stretch] += members
        self.members += other.members
        self.origins |= other.origins
        other.members = []

    @cached_property
    def index(self) -> dict[str, dict[int, list[Placed]]]:
        """Its values by field and stretch, since an item with an inner list may run through the whole page."""
        index: dict[str, dict[int, list[Placed]]] = defaultdict(lambda: defaultdict(list))
        for each in self.members:
            for stretch in each.stretches:
                index[each.field][stretch].append(each)
        return index

    @property
    def layout(self) -> list[str]:
        """Its fields, in the order of the text."""
        return list(dict.fromkeys(each.field for each in sorted(self.members, key=attrgetter("start"))))

    @property
    def start(self) -> int:
        return min(each.start for each in self.members)


def place(proposals: Sequence[Proposal], per_chunk: Sequence[int]) -> list[Placed]:
    """Gives each of a page's proposals its item. `per_chunk` says how many of them, in order, each chunk gave."""
    chunks = chain.from_iterable(repeat(chunk, count) for chunk, count in enumerate(per_chunk))
    placed = []
    for chunk, each in zip(chunks, proposals, strict=True):
        span = each["provenance"]["occurrence"]["selected"]
        value = canonical_json.dumps(each["candidateValue"])
        placed.append(Placed(each, chunk, each["fieldPath"], value, span["start"], span["end"]))
    _number(placed, 0)
    return placed


def once_each(placed: Sequence[Placed]) -> list[Placed]:
    """Leaves out the repeats of a value. Of its copies, the first with the best `check` stays."""
    equals: dict[object, list[Placed]] = defaultdict(list)
    for each in placed:
        equals[each.numbers, each.fact].append(each)
    if len(equals) == len(placed):
        return list(placed)
    kept = {min(copies, key=_preference) for equal in equals.values() for copies in _copies_of_values(equal)}
    return [each for each in placed if each in kept]


def _preference(placed: Placed) -> tuple[int, int]:
    return _CHECK_ORDER.index(placed.proposal["check"]), placed.chunk


def _copies_of_values(equal: list[Placed]) -> list[list[Placed]]:
    """Equal values of a field are one if their excerpts overlap, or if different chunks gave them for one item."""
    groups: list[list[Placed]] = []
    for each in sorted(equal, key=attrgetter("start")):
        last = groups[-1] if groups else []
        is_same_text = all(each.overlaps(other) for other in last)
        is_same_item = each.numbers and all(each.chunk != other.chunk for other in last)
        if last and (is_same_text or is_same_item):
            last.append(each)
        else:
            groups.append([each])
    return groups


def _number(placed: list[Placed], depth: int) -> None:
    lists: dict[tuple[str, ...], list[Placed]] = defaultdict(list)
    for each in placed:
        if each.field.count("[]") > depth:
            lists[tuple(each.field.split("[]")[: depth + 1])].append(each)
    for members in lists.values():
        items = _as_given(members, depth)
        if len({each.chunk for each in members}) > 1:
            items = _join_halves(_join_copies(items))
        has_inner_lists = any(each.field.count("[]") > depth + 1 for each in members)
        for number, item in enumerate(items):
            for each in item.members:
                each.numbers += (number,)
            if has_inner_lists:
                _number(item.members, depth + 1)


def _as_given(placed: list[Placed], depth: int) -> list[_Item]:
    """The items of each chunk in turn."""
    items: dict[tuple[int, bool, int], _Item] = {}
    for position, each in enumerate(placed):
        indices = each.proposal.get("pathIndices", ())
        if len(indices) > depth:
            key = (each.chunk, False, indices[depth])
            items.setdefault(key, _Item(depth, [], {(each.chunk, "")})).members.append(each)
        else:
            # Without an index, nothing says which item a value belongs to, so it makes one of its own.
            items[each.chunk, True, position] = _Item(depth, [each], {(each.chunk, each.field)})
    return [items[key] for key in sorted(items)]


def _join_copies(given: list[_Item]) -> list[_Item]:
    """Joins what several chunks gave of one item, beginning with the copies that agree most."""
    holders = Counter(key for item in given for key in {(each.chunk, each.fact) for each in item.members})
    ranks = {}
    for first, second in _sharing(given):
        shared, disputed = _compare(given[first], given[second])
        ranks[first, second] = (len(disputed) - len(shared), -len(shared), first, second)
    joined_to = list(range(len(given)))

    def current(number: int) -> int:
        while joined_to[number] != number:
            number = joined_to[number]
        return number

    for pair in sorted(ranks, key=ranks.__getitem__):
        first, second = sorted(map(current, pair))
        if _are_one(given[first], given[second], holders):
            given[first].take(given[second])
            joined_to[second] = first
    return [item for item in given if item.members]


def _sharing(given: list[_Item]) -> set[tuple[int, int]]:
    """The pairs of items, from different chunks, that may have the same value in the same place."""
    near: dict[object, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, item in enumerate(given):
        for each in item.members:
            for stretch in each.stretches:
                near[each.fact, stretch][each.chunk].append(number)
    return {pair for chunks in near.values() for two in combinations(chunks.values(), 2) for pair in product(*two)}


def _compare(one: _Item, other: _Item) -> tuple[dict[tuple[str, str], tuple[Placed, Placed]], set[str]]:
    """The values that both have in the same place, and the fields that both have, but in different places."""
    common = one.index.keys() & other.index.keys()
    # An inner list goes on from chunk to chunk, so its values may well be in different places.
    disputed = {field for field in common if field.count("[]") == one.depth + 1}
    shared = {}
    for field in common:
        for stretch in one.index[field].keys() & other.index[field].keys():
            for ours, theirs in product(one.index[field][stretch], other.index[field][stretch]):
                if ours.overlaps(theirs):
                    disputed.discard(field)
                    if ours.value == theirs.value:
                        shared[ours.fact] = (ours, theirs)
    return shared, disputed


def _are_one(one: _Item, other: _Item, holders: Counter[tuple[int, tuple[str, str]]]) -> bool:
    """`holders` counts the items of each chunk that have each value."""
    if one.origins & other.origins:
        return False
    shared, disputed = _compare(one, other)
    if not disputed:
        return bool(shared)
    # A value that several items have, such as a heading above them or a common price, identifies none.
    own = [pair for pair in shared.values() if all(holders[each.chunk, each.fact] == 1 for each in pair)]
    equal = {each.fact for each in one.members} & {each.fact for each in other.members}
    contradicted = disputed - {field for field, _ in equal}
    if not contradicted:
        return bool(own)
    # An excerpt that the page repeats may have been located in a neighbour.
    certain = [pair for pair in own if any(each.proposal["provenance"]["occurrence"]["count"] == 1 for each in pair)]
    begin_alike = any(ours.start == one.start and theirs.start == other.start for ours, theirs in certain)
    return begin_alike and len(certain) >= len(contradicted)


def _join_halves(items: list[_Item]) -> list[_Item]:
    """Joins the two sides of an item that a chunk's edge cut where the overlap holds none of its values."""
    layouts = {tuple(item.layout) for item in items}
    follows = {pair for layout in layouts for pair in combinations(layout, 2)}
    for head, tail in reversed(list(_across_edges(items))):
        first = head.layout
        rest = tail.layout
        # The page's other items must show that these fields come later in an item, and never open one.
        goes_on = all((first[0], field) in follows and (field, first[0]) not in follows for field in rest)
        if goes_on and not set(first) & set(rest):
            head.take(tail)
    return [item for item in items if item.members]


def _across_edges(items: list[_Item]) -> Iterator[tuple[_Item, _Item]]:
    """Neighbours in the text that have indices, and that no chunk gave both of."""
    for head, tail in pairwise(sorted(items, key=attrgetter("start"))):
        is_indexed = not any(field for _, field in head.origins | tail.origins)
        if is_indexed and max(head.origins) < min(tail.origins):
            yield head, tail
