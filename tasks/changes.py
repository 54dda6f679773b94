"""How the values of one page differ between two runs. Where a value stands, and in what order, is no difference."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from tasks.grouping import with_chunks
from traverse import canonical

Proposal = dict[str, Any]
# A field's path and a value as canonical JSON.
_Fact = tuple[str, str]
_Item = dict[_Fact, Proposal]


class Difference(NamedTuple):
    path: str
    before: Proposal | None
    after: Proposal | None


class Values:
    """A page's proposals: those outside any list, and the items of each list."""

    def __init__(self, proposals: list[Proposal], per_chunk: list[int]) -> None:
        self.single: _Item = {}
        items: dict[str, dict[object, _Item]] = defaultdict(dict)
        for place, (chunk, proposal) in enumerate(with_chunks(proposals, per_chunk)):
            path, indices = proposal["fieldPath"], proposal.get("pathIndices")
            name, is_listed, _ = path.rpartition("[]")
            item = items[name].setdefault((chunk, *indices) if indices else place, {}) if is_listed else self.single
            item.setdefault((path, canonical.dumps(proposal["candidateValue"])), proposal)
        self.lists = {name: list(found.values()) for name, found in items.items()}


def differences(old: Values, new: Values) -> Iterator[Difference]:
    yield from _within(old.single, new.single)
    for name in old.lists | new.lists:
        yield from _of_list(old.lists.get(name, []), new.lists.get(name, []))


def _within(old: _Item, new: _Item) -> Iterator[Difference]:
    sides: dict[str, tuple[list[Proposal], list[Proposal]]] = defaultdict(lambda: ([], []))
    for side, (item, other) in enumerate([(old, new), (new, old)]):
        for fact, proposal in item.items():
            if fact not in other:
                sides[fact[0]][side].append(proposal)
    for path, (gone, come) in sides.items():
        yield from (Difference(path, before, after) for before, after in zip_longest(gone, come))


def _of_list(old: list[_Item], new: list[_Item]) -> Iterator[Difference]:
    gone, come = _unmatched(old, new), _unmatched(new, old)
    pairs = [(gone.pop(a), come.pop(b)) for a, b in _same_things(old, new, gone, come)]
    pairs += [*((item, {}) for item in gone.values()), *(({}, item) for item in come.values())]

    # A chunk's edge can cut an item in two, and its values then only seem to leave one item for another.
    whole = max(len({path for path, _ in item}) for item in old + new)
    loose = [(a, b) for a, b in pairs if any(0 < len({path for path, _ in item}) < whole for item in (a, b))]
    moved = Counter(fact for a, b in loose for fact in a if fact not in b)
    moved &= Counter(fact for a, b in loose for fact in b if fact not in a)
    budgets = moved.copy(), moved
    for pair in loose:
        for item, other, budget in zip(pair, pair[::-1], budgets, strict=True):
            for fact in [fact for fact in item if fact not in other and budget[fact]]:
                budget[fact] -= 1
                del item[fact]
    for before, after in pairs:
        yield from _within(before, after)


def _unmatched(items: list[_Item], others: list[_Item]) -> dict[int, _Item]:
    """The items that have no exact twin, by their place in the list."""
    twins = Counter(frozenset(item) for item in others)
    left = {}
    for place, item in enumerate(items):
        twins[frozenset(item)] -= 1
        if twins[frozenset(item)] < 0:
            left[place] = dict(item)
    return left


def _same_things(
    old: list[_Item], new: list[_Item], gone: dict[int, _Item], come: dict[int, _Item]
) -> list[tuple[int, int]]:
    """Which changed items describe the same thing: those that share a value that no other item has, such as a name."""
    counts = [Counter(fact for item in items for fact in item) for items in (old, new)]
    owners = {fact: b for b, item in come.items() for fact in item if counts[0][fact] == counts[1][fact] == 1}
    likeness: Counter[tuple[int, int]] = Counter()
    for a, item in gone.items():
        for fact in item.keys() & owners.keys():
            # Two things have the same price far more often than the same name.
            likeness[a, owners[fact]] += 2 if item[fact]["valueType"] == "string" else 1
    likely = sorted((pair for pair in likeness if likeness[pair] > 1), key=lambda pair: (-likeness[pair], pair))
    if len(old) == len(new):
        likely += [(a, a) for a in gone if a in come and (len(gone[a]) == len(come[a]) == 1 or likeness[a, a])]
    pairs: dict[int, int] = {}
    taken = set()
    for a, b in likely:
        if a not in pairs and b not in taken:
            pairs[a] = b
            taken.add(b)
    return sorted(pairs.items())
