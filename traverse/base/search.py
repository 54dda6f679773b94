"""Every exact match of many excerpts in one text, overlapping ones included."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

_LONGEST_PREFIX = 32
# One pass over the text in Python costs about as much as this many passes by `str.find`.
_FINDS_PER_SCAN = 128


def find_all(text: str, excerpts: Iterable[str]) -> dict[str, Sequence[int]]:
    """The ascending string indexes at which each excerpt starts.

    A search per excerpt would be quadratic on a long page with many values. So excerpts of like length share one
    pass, and the number of passes is bounded however many excerpts there are.
    """
    distinct = dict.fromkeys(filter(None, excerpts))
    if len(distinct) <= _FINDS_PER_SCAN:
        return {excerpt: find(text, excerpt) for excerpt in distinct}
    by_prefix_length: dict[int, set[str]] = defaultdict(set)
    for excerpt in distinct:
        by_prefix_length[min(1 << (len(excerpt).bit_length() - 1), _LONGEST_PREFIX)].add(excerpt)
    starts: dict[str, Sequence[int]] = {}
    for width, group in by_prefix_length.items():
        if len(group) > _FINDS_PER_SCAN:
            starts.update(_scan(text, group, width))
        else:
            starts.update((excerpt, find(text, excerpt)) for excerpt in group)
    return starts


def find(text: str, excerpt: str) -> Sequence[int]:
    """The index of every match of the excerpt, overlapping ones included."""
    starts = array("I")
    size = len(excerpt)
    start = text.find(excerpt)
    while start >= 0:
        if starts and (period := start - starts[-1]) < size:
            # Overlapping matches mean that the text repeats, so only each further period needs comparing.
            tail = excerpt[-period:]
            while text.startswith(tail, start + size):
                starts.append(start)
                start += period
        starts.append(start)
        start = text.find(excerpt, start + 1)
    return starts


def _scan(text: str, excerpts: Collection[str], width: int) -> dict[str, Sequence[int]]:
    starts = {excerpt: array("I") for excerpt in excerpts}
    sizes: dict[str, set[int]] = defaultdict(set)
    for excerpt in excerpts:
        sizes[excerpt[:width]].add(len(excerpt))
    length = len(text)
    for start in range(length - width + 1):
        if text[start : start + width] in sizes:
            for size in sizes[text[start : start + width]]:
                if start + size <= length and (candidate := text[start : start + size]) in starts:
                    starts[candidate].append(start)
    return dict(starts)
