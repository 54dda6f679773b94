"""Whether a field's rules settle its value on a page.

Rules that find different things on a page are compared on the examples where they differed in the same way. So a rule
for the sale price beats the rule for the usual price where both find something, and loses where it finds nothing.
"""

from bisect import bisect_left
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from traverse.templates.evidence import REFUSALS, Trend, Vote, trend
from traverse.templates.state import (
    BOTH_EMPTY,
    EXTRA,
    GIVEN,
    MISSED,
    NOT_GIVEN,
    RIGHT,
    WRONG,
    Candidate,
    Learned,
    Outcome,
    Reading,
)

_LEAST_EXAMPLES = 4
_NEARBY = 12
_EMPTY_LABELS = 2

# By how a rule and its rival did on one example.
_WHEN_BOTH_FIND = {
    RIGHT + WRONG: Vote(True),
    EXTRA + WRONG: Vote(True, is_weak=True),
    RIGHT + EXTRA: Vote(True, is_weak=True),
    WRONG + RIGHT: Vote(False),
    WRONG + EXTRA: Vote(False, is_weak=True),
    EXTRA + RIGHT: Vote(False, is_weak=True),
}
_WHEN_RIVAL_IS_EMPTY = {
    RIGHT + MISSED: Vote(True),
    EXTRA + BOTH_EMPTY: Vote(False, is_weak=True),
}


class Verdict(NamedTuple):
    """With no doubts, the rule answers the field. With no rule either, the field is absent."""

    rule: Candidate | None = None
    outcome: Outcome | None = None
    # Why the model must read this page, or another with the same doubts.
    doubts: frozenset[Hashable] = frozenset()


class FieldJudge:
    """Gives one field's verdicts. Pages on which the rules split alike share the work."""

    def __init__(self, learned: Learned, path: str) -> None:
        self._examples = learned.examples
        self._path = path
        self._field = learned.fields[path]
        self._confirmed = set(self._field.confirmed)
        self._by_split: dict[Hashable, tuple[Candidate | None, frozenset[Hashable]]] = {}

    def verdict(self, reading: Reading) -> Verdict:
        outcomes = reading.outcomes.get(self._path, [])
        gap = bisect_left(self._examples, reading.order)
        split = (gap, *[tuple(outcome.rules) for outcome in outcomes])
        if split not in self._by_split:
            self._by_split[split] = self._choose(outcomes, gap)
        rule, doubts = self._by_split[split]
        if doubts:
            return Verdict(doubts=doubts)
        if rule is None:
            # A label with no value may mean that the value has moved, until the model too has found none by it.
            labels = reading.mentions.get(self._path, [])
            return Verdict(
                doubts=frozenset(each for each in labels if self._field.refused.get(each, 0) < _EMPTY_LABELS)
            )
        (outcome,) = [each for each in outcomes if rule.id in each.rules]
        if not outcome.major and outcome.digest not in self._field.refused:
            return Verdict(rule, outcome)
        strange = set(outcome.major) | ({outcome.digest} & self._field.refused.keys())
        strange -= self._confirmed
        # The model keeps passing over such a value, as it does over a placeholder.
        if any(self._field.refused.get(feature, 0) >= REFUSALS for feature in strange):
            return Verdict()
        return Verdict(rule, outcome, frozenset(strange))

    def _choose(self, outcomes: Sequence[Outcome], gap: int) -> tuple[Candidate | None, frozenset[Hashable]]:
        if len(self._examples) < _LEAST_EXAMPLES:
            return None, frozenset(["too few examples"])
        if not self._is_regular(gap):
            return None, frozenset(["irregular"])
        candidates = self._field.candidates
        groups = [group for outcome in outcomes if (group := [each for each in candidates if each.id in outcome.rules])]
        finding = [each for group in groups for each in group]
        empty = [each for each in candidates if each not in finding]
        doubts: set[Hashable] = set()
        for group in groups:
            proved = [each for each in group if each.is_proved]
            trends = {rival.id: _best(proved, rival, _WHEN_BOTH_FIND, gap) for rival in finding if rival not in group}
            trends |= {rival.id: _best(proved, rival, _WHEN_RIVAL_IS_EMPTY, gap) for rival in empty}
            if Trend.AGAINST in trends.values():
                continue
            records = ((each, trend(_own_votes(each, empty), gap)) for each in proved)
            rule, own = next((pair for pair in records if pair[1] is not Trend.AGAINST), (None, Trend.OPEN))
            if {own, *trends.values()} == {Trend.FOR}:
                return rule, frozenset()
            doubts |= {("rival", rival) for rival, each in trends.items() if each is not Trend.FOR}
            doubts |= {("rule", group[0].id), own, *trends.values()}
        if not doubts:
            # Nothing is left, but a value is absent only if each rule that found one is known to overreach.
            for each in finding:
                if not any(trend(_votes(each, rival, _WHEN_RIVAL_IS_EMPTY), gap) is Trend.AGAINST for rival in empty):
                    doubts.add(("rule", each.id))
            absence = trend(self._absence_votes(empty), gap)
            if absence is not Trend.FOR:
                doubts |= {"absent", absence}
        return None, frozenset(doubts - {Trend.FOR, Trend.AGAINST, Trend.OPEN})

    def _is_regular(self, gap: int) -> bool:
        """Whether proved rules give most of the model's values near a page. If not, any that fit do so by chance."""
        given = [place for place, said in enumerate(self._field.said) if said == GIVEN]
        nearest = sorted(given, key=lambda place: abs(place + 0.5 - gap))[:_NEARBY]
        proved = [each for each in self._field.candidates if each.is_proved]
        explained = sum(any(each.record[place] == RIGHT for each in proved) for place in nearest)
        return len(nearest) < _LEAST_EXAMPLES or 3 * explained >= 2 * len(nearest)

    def _absence_votes(self, empty: Sequence[Candidate]) -> dict[int, Vote]:
        """On the examples where the proved rules that find nothing here found nothing either."""
        proved = [each for each in empty if each.is_proved]
        votes = {}
        for place, said in enumerate(self._field.said):
            if not any(each.record[place] in (RIGHT, EXTRA) for each in proved):
                votes[place] = Vote(said == NOT_GIVEN, is_weak=said != GIVEN)
        return votes


def _best(rules: Sequence[Candidate], rival: Candidate, table: Mapping[str, Vote], gap: int) -> Trend:
    """Of rules that agree on this page, the best that has been compared with the rival speaks for all."""
    is_contest = table is _WHEN_BOTH_FIND and rival.is_proved
    for rule in rules:
        votes = _votes(rule, rival, table)
        # One answer may be a stray, so it does not decide between two values that proved rules give.
        if not votes or (len(votes) == 1 and (is_contest or any(vote.is_weak for vote in votes.values()))):
            continue
        result = trend(votes, gap)
        # A rule that was right only on later pages may owe that to a redesign, so the earliest page is asked.
        if result is Trend.FOR and is_contest and RIGHT not in rule.record[:gap]:
            return Trend.ODD_BEFORE
        return result
    return Trend.OPEN


def _votes(rule: Candidate, rival: Candidate, table: Mapping[str, Vote]) -> dict[int, Vote]:
    pairs = map(str.__add__, rule.record, rival.record)
    return {place: table[pair] for place, pair in enumerate(pairs) if pair in table}


def _own_votes(rule: Candidate, empty: Sequence[Candidate]) -> dict[int, Vote]:
    """An error was on another kind of page if a proved rule was right there that finds nothing here."""
    others = [each for each in empty if each.is_proved]
    votes = {}
    for place, result in enumerate(rule.record):
        if result == RIGHT:
            votes[place] = Vote(True)
        elif result == WRONG and not any(each.record[place] == RIGHT for each in others):
            votes[place] = Vote(False)
    return votes
