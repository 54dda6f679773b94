"""Deciding, for the waiting pages of one layout, what rules answer and what the model is asked.

Rules answer a page only once the model has answered a later one. So a page waits for the next check, and no answer has
to be taken back. Of the pages in doubt, one is asked at a time: the one that would settle the most.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from traverse.base.schema import Field
from traverse.templates.evidence import Trend
from traverse.templates.judging import Judge
from traverse.templates.novelty import Novelty
from traverse.templates.parts import has_region
from traverse.templates.state import GIVEN, UNKNOWN, Choice, Learned, Order, Reading, RuleData
from traverse.templates.verdicts import Verdict

_FIRST_EXAMPLES = 4
# A field may cost this many whole pages, and one more for each few pages on which rules settle it.
_LESSONS = 16
_SETTLED_PER_LESSON = 6
_EXAMPLES_FOR_REGIONS = 24


@dataclass
class Plan:
    """How a page is answered."""

    # An empty list says that the field is absent.
    rules: dict[str, list[RuleData]]
    choice: Choice
    # The fields that the model is asked alone.
    ask: list[str]


@dataclass
class Decision:
    """Pages that are neither asked nor answered go on waiting."""

    learned: Learned
    # Pages for the model to read whole, for all fields.
    ask: list[int] = field(default_factory=list)
    answered: dict[int, Plan] = field(default_factory=dict)


@dataclass
class _Case:
    reading: Reading
    verdicts: dict[str, Verdict]
    # Each is a field's path, or an empty one for the page, and what is in doubt.
    doubts: set[tuple[str, Hashable]] = field(default_factory=set)
    # For each settled field, whether it has a value here.
    claims: set[tuple[str, bool]] = field(init=False)

    def __post_init__(self) -> None:
        self.claims = {(path, bool(verdict.rule)) for path, verdict in self.verdicts.items() if not verdict.doubts}

    @property
    def order(self) -> Order:
        return self.reading.order


def lacks_examples(learned: Learned) -> bool:
    """Whether it is too early for what the rules find to matter."""
    return len(learned.examples) < _FIRST_EXAMPLES


def first_examples(learned: Learned, waiting: Sequence[Order]) -> list[int]:
    """The pages to ask while examples are lacking. Those that are far apart are less alike."""
    waiting = sorted(waiting)
    count = min(_FIRST_EXAMPLES - len(learned.examples), len(waiting))
    return [waiting[(step + 1) * len(waiting) // count - 1][1] for step in range(count)]


def decide(schema: Sequence[Field], learned: Learned, waiting: Sequence[Reading], *, closing: bool) -> Decision:
    """With `closing`, no more pages are coming for now, so none is left to wait for a later check."""
    learned = learned.copy()
    decision = Decision(learned)
    waiting = sorted(waiting, key=lambda reading: reading.order)
    if lacks_examples(learned):
        decision.ask = first_examples(learned, [reading.order for reading in waiting])
        return decision

    judge = Judge(schema, learned)
    cases = [_Case(reading, judge.verdicts(reading)) for reading in waiting]
    _give_up(learned, cases)
    novelty = Novelty(learned, [(case.reading, case.verdicts) for case in cases])
    for case in cases:
        for path, verdict in case.verdicts.items():
            if verdict.doubts and not learned.fields[path].is_given_up:
                case.doubts |= {(path, doubt) for doubt in verdict.doubts}
        if case.claims:
            case.doubts |= {("", doubt) for doubt in novelty.doubts(case.reading, case.verdicts)}
        # Until a field's region is known the whole page is sent anyway, so it may as well teach.
        if not case.doubts and len(learned.examples) < _EXAMPLES_FOR_REGIONS and len(case.claims) < len(schema):
            alone = _plan(schema, case).ask
            case.doubts = {(path, "region") for path in alone if not has_region(learned.fields[path])}

    last_checks = _last_checks(learned)
    unchecked = []
    for case in cases:
        if case.doubts:
            continue
        if all(case.order < last_checks[claim] for claim in case.claims):
            decision.answered[case.order[1]] = _plan(schema, case)
            for path, _ in case.claims:
                learned.fields[path].answered += 1
        else:
            unchecked.append(case)

    if doubted := [case for case in cases if case.doubts]:
        decision.ask = [_ask_about(learned, doubted).order[1]]
    elif unchecked and (closing or len(unchecked) >= learned.check_every):
        decision.ask = [_best_check(unchecked, last_checks).order[1]]
    return decision


def _give_up(learned: Learned, cases: Sequence[_Case]) -> None:
    """A field that has cost too many lessons goes to the model alone, on the pages where it is in doubt."""
    settled = Counter(path for case in cases for path, _ in case.claims)
    for path, state in learned.fields.items():
        state.is_given_up = state.lessons >= _LESSONS + (state.answered + settled[path]) // _SETTLED_PER_LESSON


def _plan(schema: Sequence[Field], case: _Case) -> Plan:
    settled = {path: each.rule for path, each in case.verdicts.items() if not each.doubts}
    rules = {path: [each.rule] if each else [] for path, each in settled.items()}
    choice = {path: each.id if each else None for path, each in settled.items()}
    return Plan(rules, choice, [each["path"] for each in schema if each["path"] not in rules])


def _last_checks(learned: Learned) -> dict[tuple[str, bool], Order]:
    """The latest example that bears on each claim. That one page lacks a value says nothing of another's value."""
    last: dict[tuple[str, bool], Order] = defaultdict(lambda: ("", -1))
    for path, state in learned.fields.items():
        for order, said in zip(learned.examples, state.said, strict=True):
            if said != UNKNOWN:
                last[path, False] = order
            if said == GIVEN:
                last[path, True] = order
    return last


def _ask_about(learned: Learned, doubted: Sequence[_Case]) -> _Case:
    case = _most_telling(learned, doubted)
    for path in {path for path, _ in case.doubts} - {""}:
        learned.fields[path].lessons += 1
    if ("", Novelty.NEW_STRUCTURE) in case.doubts:
        learned.streak = 0
    elif all(path == "" for path, _ in case.doubts):
        learned.idle_asks += 1
    return case


def _most_telling(learned: Learned, doubted: Sequence[_Case]) -> _Case:
    for odd, cases in ((Trend.ODD_BEFORE, doubted), (Trend.ODD_AFTER, doubted[::-1])):
        for case in cases:
            if any(doubt is odd for _, doubt in case.doubts):
                return case
    shared = Counter(doubt for case in doubted for doubt in case.doubts)
    worth = [sum(shared[doubt] for doubt in case.doubts) for case in doubted]
    most = max(worth)
    by_gap = defaultdict(list)
    for case, each in zip(doubted, worth, strict=True):
        if each == most:
            by_gap[bisect_left(learned.examples, case.order)].append(case)
    # Halving the longest stretch between two examples finds where a site changed.
    longest = max(by_gap.values(), key=len)
    return longest[len(longest) // 2]


def _best_check(unchecked: Sequence[_Case], last_checks: dict[tuple[str, bool], Order]) -> _Case:
    """The page whose answer would free the most of those before it."""
    waiting_for = Counter[frozenset[tuple[str, bool]]]()
    freed = []
    for case in unchecked:
        waiting_for[frozenset(claim for claim in case.claims if last_checks[claim] < case.order)] += 1
        serves = case.claims | {(path, False) for path in case.verdicts}
        freed.append(sum(count for needs, count in waiting_for.items() if needs <= serves))
    return unchecked[max(reversed(range(len(freed))), key=freed.__getitem__)]
