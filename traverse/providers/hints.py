"""Which of an excerpt's exact matches a model meant, where it did not say or is plainly wrong.

A list's most telling field, such as a name, anchors each item, in the order of the items. Another field is then looked
for between the neighbouring anchors, on the side and at the offset where most items have it. A list inside an item is
placed in the same way, within that item's text.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeVar

from traverse.base.json_values import is_uint, trim
from traverse.base.search import find_all
from traverse.providers.matches import LINE, ChunkText, Matches, Place
from traverse.providers.protocol import Proposed

_T = TypeVar("_T")
_K = TypeVar("_K", bound=Hashable)

_INDEX = re.compile(r"\[([0-9]{1,15})\]")
# How many matches are weighed for one value. It keeps a list of like items from taking quadratic time.
_WEIGHED = 16
_DEEPEST = 16
# What speaks against a place for an anchor, as a distance.
_OUT_OF_ORDER = 10_000 * LINE
_OTHER_MARKUP = 8 * LINE
_AGAINST_THE_HINT = 10 * LINE


@dataclass(eq=False, slots=True)
class _Value:
    proposal: Proposed
    field: str
    indices: tuple[int, ...]
    excerpt: str
    matches: Matches
    # Starts of matches: the one that the model's hint names, and the one that is chosen here.
    hinted: int | None
    chosen: int | None = None

    def at(self, start: int) -> Place:
        return Place(start, start + len(self.excerpt))

    def near(self, position: int, within: Place, before: int, after: int) -> list[int]:
        """Up to so many matches before a position, and from it on."""
        starts = self.matches.whole
        middle = bisect_left(starts, position)
        found = starts[max(middle - before, 0) : middle + after]
        return [start for start in found if within.start <= start < within.end]


class _Item(NamedTuple):
    anchor: _Value
    place: Place
    # From the previous item's anchor to the next one's.
    reach: Place

    def side(self, after: bool) -> Place:
        return Place(self.place.start, self.reach.end) if after else Place(self.reach.start, self.place.end)


def supply_hints(proposals: list[Proposed], content: str) -> None:
    """Set `occurrenceHint` on the proposals whose excerpt stands more than once in the chunk, where it can be told."""
    starts = find_all(content, [trim(proposal["provenance"]["excerpt"]) for proposal in proposals])
    if max(map(len, starts.values()), default=0) < 2:
        return
    text = ChunkText(content, starts)
    values = _values(proposals, text)
    everywhere = Place(0, len(content))
    listed = [value for value in values if value.indices]
    if _places_matter(listed, values):
        _place_lists(text, listed, 1, everywhere)
    _place_page_values(text, values, everywhere)
    for value in values:
        if value.chosen is not None and len(value.matches.every) > 1:
            value.proposal["occurrenceHint"] = bisect_left(value.matches.every, value.chosen) + 1


def _places_matter(listed: list[_Value], values: list[_Value]) -> bool:
    """Whether an item's value has several matches, or its only match starts where one of such a value does."""
    if not listed:
        return False
    in_doubt = {value.excerpt: value.matches.every for value in values if len(value.matches.every) > 1}
    starts = {value.matches.every[0] for value in listed}
    return any(not starts.isdisjoint(every) for every in in_doubt.values())


def _values(proposals: list[Proposed], text: ChunkText) -> list[_Value]:
    values = []
    for proposal in proposals:
        path = trim(proposal["fieldPath"])
        excerpt = trim(proposal["provenance"]["excerpt"])
        matches = text.matches.get(excerpt)
        indices = tuple(map(int, _INDEX.findall(path)))
        # Without its number, a value belongs to no item.
        if matches and matches.every and "[]" not in path and len(indices) <= _DEEPEST:
            hint = proposal.get("occurrenceHint")
            hinted = matches.every[int(hint) - 1] if is_uint(hint) and 1 <= hint <= len(matches.every) else None
            values.append(_Value(proposal, _INDEX.sub("[]", path), indices, excerpt, matches, hinted))
    return values


def _grouped(members: Iterable[_T], key: Callable[[_T], _K]) -> dict[_K, list[_T]]:
    groups = defaultdict(list)
    for member in members:
        groups[key(member)].append(member)
    return groups


def _place_lists(text: ChunkText, values: list[_Value], depth: int, within: Place) -> None:
    for members in _grouped(values, lambda value: tuple(value.field.split("[]")[:depth])).values():
        own = [value for value in members if len(value.indices) == depth]
        if own:
            _place_list(text, members, _anchored_items(text, own, within), depth)
        else:
            _place_lists(text, members, depth + 1, within)


def _place_list(text: ChunkText, members: list[_Value], items: dict[tuple[int, ...], _Item], depth: int) -> None:
    others = [value for value in members if value.indices in items and value is not items[value.indices].anchor]
    taken = {(index, item.place) for index, item in items.items()}
    for alike in _grouped(others, lambda value: (items[value.indices].anchor.field, value.field)).values():
        _place_field(text, [(value, items[value.indices]) for value in alike], taken)
    nested = [value for value in members if len(value.indices) > depth and value.indices[:depth] in items]
    for inner in _grouped(nested, lambda value: value.field.split("[]")[depth]).values():
        after = _stands_after(text, [(value, items[value.indices[:depth]]) for value in inner])
        for index, of_item in _grouped(inner, lambda value: value.indices[:depth]).items():
            _place_lists(text, of_item, depth + 1, items[index].side(after))


def _anchored_items(text: ChunkText, values: list[_Value], within: Place) -> dict[tuple[int, ...], _Item]:
    rank = {
        field: (-len({value.excerpt for value in alike}), sum(len(value.matches.whole) for value in alike) / len(alike))
        for field, alike in _grouped(values, lambda value: value.field).items()
    }
    items = []
    for _, fields in sorted(_grouped(values, lambda value: value.indices).items()):
        present = [value for value in fields if value.near(within.start, within, 0, 1)]
        present.sort(key=lambda value: rank[value.field])
        # Some models give all items one number, and then it says nothing of where a value belongs.
        if present and len({value.excerpt for value in present if value.field == present[0].field}) == 1:
            items.append(present)
    if not items:
        return {}
    places = [fields[0].at(start) for fields, start in zip(items, _anchor_starts(text, items, within), strict=True)]
    ordered = sorted(set(places))
    lows = {later: earlier.end for earlier, later in pairwise(ordered)}
    highs = {earlier: later.start for earlier, later in pairwise(ordered)}
    anchored = {}
    for (anchor, *_), place in zip(items, places, strict=True):
        anchor.chosen = place.start
        reach = Place(min(lows.get(place, within.start), place.start), highs.get(place, within.end))
        anchored[anchor.indices] = _Item(anchor, place, reach)
    return anchored


def _anchor_starts(text: ChunkText, items: list[list[_Value]], within: Place) -> list[int]:
    """The cheapest way through the items: anchors in order, marked up alike, and near their other fields."""
    if all(len(anchor.matches.whole) == 1 for anchor, *_ in items):
        return [anchor.matches.whole[0] for anchor, *_ in items]
    # For each item, the start of the previous anchor on the cheapest way to each start of its own.
    steps: list[dict[int, int]] = []
    costs = {-1: 0}
    earliest = within.start - 1
    previous = None
    for anchor, *others in items:
        # One passage may state several items, as in "Sizes: S, M".
        shared = previous is not None and _one_passage(previous, anchor)
        ahead = anchor.near(earliest if shared else earliest + 1, within, 0, _WEIGHED)
        starts = {*ahead, *anchor.near(earliest + 1, within, 2 if ahead else _WEIGHED, 0)}
        if anchor.hinted is not None:
            starts.update(anchor.near(anchor.hinted, within, 0, 1))
        earliest = ahead[0] if ahead else earliest
        markups = {start: text.markup(start) for start in (*costs, *starts) if start >= 0}
        ways = {}
        for start in sorted(starts):
            ways[start] = min(
                (
                    cost
                    + _OUT_OF_ORDER * (start < last or (start == last and not shared))
                    + _OTHER_MARKUP * (last >= 0 and markups[last] != markups[start]),
                    last,
                )
                for last, cost in costs.items()
            )
        steps.append({start: last for start, (_, last) in ways.items()})
        costs = {start: cost + _anchor_cost(text, anchor, start, others, within) for start, (cost, _) in ways.items()}
        previous = anchor
    chosen = [min(costs, key=costs.__getitem__)]
    for step in reversed(steps[1:]):
        chosen.append(step[chosen[-1]])
    return chosen[::-1]


def _one_passage(one: _Value, other: _Value) -> bool:
    return one.excerpt == other.excerpt and one.proposal["candidateValue"] != other.proposal["candidateValue"]


def _anchor_cost(text: ChunkText, anchor: _Value, start: int, others: list[_Value], within: Place) -> int:
    cost = _AGAINST_THE_HINT * (anchor.hinted not in (None, start))
    for other in others:
        distances = (text.distance(anchor.at(start), other.at(near)) for near in other.near(start, within, 1, 1))
        cost += min(distances, default=0)
    return cost


def _beside(text: ChunkText, value: _Value, item: _Item, after: bool) -> list[Place]:
    """The value's matches on one side of its item's anchor, nearest first. One that overlaps it is on both sides."""
    places = map(value.at, value.near(item.place.start, Place(0, item.reach.end), _WEIGHED, _WEIGHED))
    if after:
        found = [place for place in places if place.end > item.place.start]
    else:
        found = [place for place in places if item.reach.start <= place.start < item.place.end]
    return sorted(found, key=lambda place: text.distance(item.place, place))


def _stands_after(text: ChunkText, values: list[tuple[_Value, _Item]]) -> bool:
    """Whether a field follows its anchor: the side on which more items have it, or else the nearer side."""

    def merit(after: bool) -> tuple[int, int]:
        sides = ((item, _beside(text, value, item, after)) for value, item in values)
        distances = [text.distance(item.place, places[0]) for item, places in sides if places]
        return len(distances), -sum(distances)

    return merit(True) >= merit(False)


def _place_field(
    text: ChunkText, values: list[tuple[_Value, _Item]], taken: set[tuple[tuple[int, ...], Place]]
) -> None:
    after = _stands_after(text, values)
    options = [_beside(text, value, item, after) or _beside(text, value, item, not after) for value, item in values]
    votes: Counter[tuple[int, int]] = Counter()
    for (_, item), places in zip(values, options, strict=True):
        votes.update({text.offset(item.place, place) for place in places})
    for (value, item), places in zip(values, options, strict=True):
        if places:
            merits = [(votes[text.offset(item.place, each)], (value.indices, each) not in taken) for each in places]
            place = places[merits.index(max(merits))]
            value.chosen = place.start
            taken.add((value.indices, place))
    owners = {value.chosen: value.indices for value, _ in values}
    for value, item in values:
        if value.hinted is None:
            if value.chosen is None:
                # What several items share, such as their section's heading, stands above them.
                value.chosen = next(iter(value.near(item.place.start, Place(0, item.place.start), 1, 0)), None)
        elif _is_credible(value, item.reach) and owners.get(value.hinted, value.indices) == value.indices:
            value.chosen = value.hinted


def _is_credible(value: _Value, within: Place) -> bool:
    """Whether the model's hint names a match within these bounds that is no part of a longer number or word."""
    return value.hinted is not None and value.near(value.hinted, within, 0, 1) == [value.hinted]


def _place_page_values(text: ChunkText, values: list[_Value], within: Place) -> None:
    """A value outside any list stands near the others, and not where a list's item has the same words."""
    own = [value for value in values if not value.indices]
    known = sorted(value.at(value.matches.whole[0]) for value in own if len(value.matches.whole) == 1)
    taken = {value.chosen for value in values}

    def cost(place: Place) -> tuple[bool, int]:
        middle = bisect_left(known, place)
        neighbours = known[max(middle - 1, 0) : middle + 1]
        return place.start in taken, min((text.distance(place, other) for other in neighbours), default=0)

    in_doubt = (value for value in own if len(value.matches.every) > 1)
    for alike in _grouped(in_doubt, lambda value: value.excerpt).values():
        whole = alike[0].matches.whole
        best = min(map(alike[0].at, whole), key=cost).start if known else min(whole, key=taken.__contains__)
        fields = Counter(value.field for value in alike)
        for value in alike:
            # Grounding gives a repeated proposal each match in turn, and any other the first.
            usual = value.hinted is None and best == value.matches.every[0]
            if fields[value.field] == 1 and not usual and not _is_credible(value, within):
                value.chosen = best
