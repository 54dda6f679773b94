"""What the examples before and after a page say of a claim, given that the model errs and that sites change."""

from bisect import bisect_left
from collections.abc import Mapping
from enum import Enum, auto
from functools import lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple

_NEARBY = 6
_TOO_MANY_CHANGES = 5
# Two omissions in a row happen by chance.
REFUSALS = 3


class Trend(Enum):
    FOR = auto()
    AGAINST = auto()
    # No example tells, or they contradict each other.
    OPEN = auto()
    # One example stands against the rest. The page next to it shows whether the model erred or the site changed.
    ODD_BEFORE = auto()
    ODD_AFTER = auto()


class Vote(NamedTuple):
    is_for: bool
    # It rests on the model's silence, so it counts only next to another like it.
    is_weak: bool = False


def trend(votes: Mapping[int, Vote], gap: int) -> Trend:
    """`votes` are by the example's place, in order. The page lies before the example at the place `gap`."""
    return _trend(tuple(votes.items()), gap)


@lru_cache(maxsize=256)
def _trend(votes: tuple[tuple[int, Vote], ...], gap: int) -> Trend:
    """Many rules have the same record."""
    counted = _without_lone(list(votes), weak_only=True)
    at = bisect_left([place for place, _ in counted], gap)
    nearby = [vote.is_for for _, vote in counted[max(0, at - _NEARBY) : at + _NEARBY]]
    if sum(one != other for one, other in pairwise(nearby)) >= _TOO_MANY_CHANGES:
        return Trend.OPEN

    counted = _without_lone(counted, weak_only=False)
    sides = [vote.is_for for _, vote in counted]
    at = bisect_left([place for place, _ in counted], gap)
    if at > 0 and _is_odd(sides, at - 1):
        return Trend.ODD_BEFORE
    if at < len(sides) and _is_odd(sides, at):
        return Trend.ODD_AFTER
    nearest = set(sides[max(0, at - 1) : at + 1])
    if len(nearest) != 1 or _may_be_chance([vote for _, vote in counted], max(0, at - 1)):
        return Trend.OPEN
    return Trend.FOR if nearest.pop() else Trend.AGAINST


def _without_lone(votes: list[tuple[int, Vote]], *, weak_only: bool) -> list[tuple[int, Vote]]:
    """Drops the weak votes that no neighbour shares, or else any vote between two opposite ones."""
    kept = []
    for at, (place, vote) in enumerate(votes):
        neighbours = [other.is_for for _, other in votes[max(0, at - 1) : at] + votes[at + 1 : at + 2]]
        is_lone = vote.is_for not in neighbours
        if not is_lone or not (vote.is_weak if weak_only else len(neighbours) == 2):
            kept.append((place, vote))
    return kept


def _may_be_chance(votes: list[Vote], at: int) -> bool:
    """Whether the vote is against the claim, in a row that a few omissions would explain."""
    end = 0
    for is_for, alike in groupby(votes, key=lambda vote: vote.is_for):
        row = list(alike)
        end += len(row)
        if at < end:
            return not is_for and len(row) < REFUSALS and all(vote.is_weak for vote in row)
    return False


def _is_odd(sides: list[bool], at: int) -> bool:
    return len(sides) > 1 and sides[at] not in sides[max(0, at - 1) : at] + sides[at + 1 : at + 2]
