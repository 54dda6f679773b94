"""Which of an excerpt's exact matches a proposal points at."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any

from traverse.base.json_values import is_uint
from traverse.base.prepared import Span
from traverse.base.search import find_all
from traverse.base.utf16 import Units

RESOLVER_VERSION = "exact-occurrence-v1"


class Resolver:
    """Serves one run, because a repeated proposal takes the next match that it has not taken yet."""

    def __init__(self, units: Units, excerpts: Iterable[str]) -> None:
        self._units = units
        self._starts = find_all(units.text, excerpts)
        # For each key, every used match leads to a later one that may be free.
        self._used: dict[Hashable, dict[int, int]] = defaultdict(dict)

    def resolve(self, excerpt: str, visible: Span, key: Hashable, hint: object = None) -> dict[str, Any] | None:
        """The occurrence record, or None if no match lies wholly in the visible text. `hint` counts from 1."""
        units = self._units
        starts = self._starts.get(excerpt, ())
        first = bisect_left(starts, visible.start, key=units.offset) if visible.start else 0
        stop = bisect_right(starts, units.index(visible.end) - len(excerpt))
        if first >= stop:
            return None
        used = self._used[key]
        if is_uint(hint) and 1 <= hint <= stop - first:
            index = first + int(hint) - 1
            hinted = True
        else:
            index = min(_first_free(used, first), stop - 1) if used else first
            hinted = False
        used.setdefault(index, index + 1)
        start = starts[index]
        return {
            "resolverVersion": RESOLVER_VERSION,
            "count": len(starts),
            "selected": {"index": index, "start": units.offset(start), "end": units.offset(start + len(excerpt))},
            "selection": "occurrence-hint" if hinted else "source-order",
            "hintUsed": hinted,
            "ambiguous": len(starts) > 1,
        }


def _first_free(used: dict[int, int], index: int) -> int:
    passed = []
    while index in used:
        passed.append(index)
        index = used[index]
    # Shortcuts keep thousands of identical proposals from each walking the whole trail.
    for step in passed:
        used[step] = index
    return index
