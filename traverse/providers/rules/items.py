"""Which item of a list each match belongs to."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import pairwise

from traverse.base.patterns import lazy_re
from traverse.providers.rules.spans import Span

# What may stand between two matches, from the surest sign of a new item down.
_BREAKS = [lazy_re(each) for each in (r"\n(?:#|---)", r"\n(?:[-*|]|\d+\.) ", r"\n\n", r"\n")]


def cut_off(text: str, matches: Sequence[tuple[str, Span]], declared: Sequence[str], cut_at_items: bool) -> set[int]:
    """The places of the matches that end an item which began before this chunk.

    Items begin with the field that the plainest break always comes before. Where several do, it is the chunk's first
    if the text was cut between items, and otherwise the schema's first.
    """
    lists = defaultdict(list)
    for place, (path, _) in enumerate(matches):
        if path.count("[]") == 1:
            lists[path.partition("[]")[0]].append(place)
    strays: set[int] = set()
    for places in lists.values():
        paths = [matches[place][0] for place in places]
        starts = [matches[place][1].position for place in places]
        counts = Counter(paths)
        weakest = dict.fromkeys(paths, 0)
        items = max(counts.values())
        if items < 2 or starts[0] > (starts[-1] - starts[0]) / (items - 1):
            continue
        for path, (start, end) in zip(paths[1:], pairwise(starts), strict=True):
            rank = next((rank for rank, each in enumerate(_BREAKS) if each.search(text, start, end)), len(_BREAKS))
            weakest[path] = max(weakest[path], rank)
        usual = (path for path in declared if counts[path] >= max(2, items - 1))
        opening = min(usual, key=weakest.__getitem__)
        if cut_at_items and counts[paths[0]] > 1 and weakest[paths[0]] <= weakest[opening]:
            continue
        before = paths.index(opening)
        # If a field comes twice before the first item, the page does not lay its items out one after another.
        if len(set(paths[:before])) == before:
            strays.update(places[:before])
    return strays


def indexed(paths: Sequence[str], strays: Collection[int]) -> list[str]:
    """Given each match's declared path in reading order, its path with indices: `offers[2].price`.

    Where a list's fields all matched equally often, their nth matches make its nth item, however the page lays
    them out. Otherwise an item lasts until one of its fields comes again, so a gap does not shift the later items.
    The matches at the places in `strays` make an item of their own.
    """
    counts: defaultdict[str, set[int]] = defaultdict(set)
    for path, count in Counter(path for place, path in enumerate(paths) if place not in strays).items():
        # A nested list never counts as even.
        counts[path.partition("[]")[0]].update([count] if path.count("[]") == 1 else [0, count])

    shifted = {paths[place].partition("[]")[0] for place in strays}
    seen = Counter({path for path in paths if path.partition("[]")[0] in shifted})
    # For each list, by its indexed path: its current item's index, and the fields which that item has.
    current = Counter(shifted)
    filled: defaultdict[str, set[str]] = defaultdict(set)
    result = []
    for place, path in enumerate(paths):
        prefix, *steps = path.split("[]")
        if place in strays:
            prefix = f"{prefix}[0]{steps.pop()}"
        elif steps and len(counts[prefix]) == 1:
            prefix = f"{prefix}[{seen[path]}]{steps.pop()}"
            seen[path] += 1
        for depth, step in enumerate(steps, 1):
            if depth == len(steps):
                if step in filled[prefix]:
                    current[prefix] += 1
                    filled[prefix].clear()
                filled[prefix].add(step)
            prefix = f"{prefix}[{current[prefix]}]{step}"
        result.append(prefix)
    return result
