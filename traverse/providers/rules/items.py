"""Which item of a list each match belongs to."""

from collections import Counter, defaultdict
from collections.abc import Sequence


def indexed(paths: Sequence[str]) -> list[str]:
    """Given each match's declared path in reading order, its path with indices: `offers[2].price`.

    Where a list's fields all matched equally often, their nth matches make its nth item, however the page lays
    them out. Otherwise an item lasts until one of its fields comes again, so a gap does not shift the later items.
    """
    counts: defaultdict[str, set[int]] = defaultdict(set)
    for path, count in Counter(paths).items():
        # A nested list never counts as even.
        counts[path.partition("[]")[0]].update([count] if path.count("[]") == 1 else [0, count])

    seen: Counter[str] = Counter()
    # For each list, by its indexed path: its current item's index, and the fields which that item has.
    current: Counter[str] = Counter()
    filled: defaultdict[str, set[str]] = defaultdict(set)
    result = []
    for path in paths:
        prefix, *steps = path.split("[]")
        if steps and len(counts[prefix]) == 1:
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
