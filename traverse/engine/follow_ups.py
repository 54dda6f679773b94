"""What a job asks next about a page: smaller pieces of a chunk that was cut, or a chunk whose answer misquoted it.

Each choice follows from the answers alone, so a rerun makes the same ones and finds their answers stored.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from traverse.base.prepared import Prepared, Span
from traverse.base.schema import INDEX
from traverse.base.utf16 import Units
from traverse.engine.asks import Ask, locate
from traverse.engine.dispatch import Outcome
from traverse.grounding.answer import Item
from traverse.grounding.losses import NOT_VERBATIM, DroppedValue
from traverse.prepare.chunks import split

# Text this short is not what overruns a limit, nor is one line of up to `_SHORT_LINE` units.
_SHORTEST = 80
_SHORT_LINE = 400
# Rows differ in length, so a piece is meant to fill only this share of the output cap.
_FILL = 0.75
_MOST_PIECES = 32
_FEWEST_VALUES = 3
_MOST_FUTILE_CUTS = 2
_PIECES_OF_A_LONG_PROMPT = 3
# If a prompt is still too long after this many cuts, and its text is short, the instructions are what does not fit.
_MOST_PROMPT_CUTS = 3
SHORT_PROMPT = 1500


def pieces_to_ask(prepared: Prepared, asks: Sequence[Ask], outcomes: Sequence[Outcome | None]) -> list[Ask]:
    """The asks that follow from cut answers and prompts which have not been followed up yet."""
    followed = {ask.parent for ask in asks}
    new: list[Ask] = []
    planner = None
    for number, (ask, outcome) in enumerate(zip(asks, outcomes, strict=True)):
        if outcome and outcome.is_cut and number not in followed and not ask.misquoted:
            planner = planner or _Planner(prepared, asks, outcomes)
            new += planner.follow(number, outcome)
    return new


def quotes_to_ask(asks: Sequence[Ask], answered_by: Sequence[int | None], dropped: Iterable[DroppedValue]) -> list[Ask]:
    """One more ask for each whole answer that lost a value by misquoting.

    `answered_by` has, for each chunk of the result, the number of the ask that answered it whole.
    """
    followed = {ask.parent for ask in asks}
    misquoted: dict[int, dict[tuple[str, str], None]] = defaultdict(dict)
    for value in dropped:
        number = answered_by[value.chunk]
        if number is not None and number not in followed and value.reason == NOT_VERBATIM:
            misquoted[number][_indexed_path(value), value.excerpt] = None
    return [replace(asks[number], parent=number, misquoted=tuple(quotes)) for number, quotes in misquoted.items()]


def prompts_to_remember(asks: Sequence[Ask], outcomes: Sequence[Outcome | None]) -> list[int]:
    """The asks whose prompt was too long, and which a later run should cut into pieces without trying them.

    Where no piece was short enough, the server has to be mended, and after that the whole chunk may well fit.
    """
    if not any(outcome and outcome.prompt_too_long for outcome in outcomes):
        return []
    followed = {ask.parent for ask in asks}
    helped: set[int] = set()
    hopeless: set[int] = set()
    for number, outcome in enumerate(outcomes):
        if outcome and outcome.answered and not outcome.prompt_too_long:
            helped.update(_ancestors(asks, number))
        elif outcome and outcome.prompt_too_long and number not in followed:
            hopeless.update(_ancestors(asks, number))
    return [
        number
        for number, outcome in enumerate(outcomes)
        if outcome and outcome.prompt_too_long and not outcome.reused
        if number in followed and (number in helped or number not in hopeless)
    ]


def _ancestors(asks: Sequence[Ask], number: int) -> list[int]:
    parent = asks[number].parent
    return [] if parent is None else [parent, *_ancestors(asks, parent)]


def _indexed_path(value: DroppedValue) -> str:
    path = value.field
    for index in value.indices:
        path = path.replace("[]", f"[{index}]", 1)
    return path


class _Planner:
    def __init__(self, prepared: Prepared, asks: Sequence[Ask], outcomes: Sequence[Outcome | None]) -> None:
        self._prepared = prepared
        self._units = Units(prepared.text)
        self._asks = asks
        self._outcomes = outcomes

    def follow(self, number: int, outcome: Outcome) -> list[Ask]:
        ask = replace(self._asks[number], parent=number)
        count: int | None
        if outcome.prompt_too_long:
            count = self._count_for_prompt(number)
        else:
            count = self._count_for_answer(number)
            if count is None:
                ask = replace(ask, futile_cuts=ask.futile_cuts + 1)
                count = 2 if ask.futile_cuts <= _MOST_FUTILE_CUTS else 1
        spans = split(self._prepared, ask.span, count) if count > 1 and not self._is_short(ask.span) else []
        if len(spans) > 1 and ask.span not in spans:
            return [replace(ask, span=span) for span in spans]
        # Nothing smaller can be asked, but an earlier run's cut answer is never the last word.
        return [replace(self._asks[number], parent=number)] if outcome.reused else []

    def _is_short(self, span: Span) -> bool:
        text = self._units.slice(*span).strip()
        return len(text) <= (_SHORTEST if "\n" in text else _SHORT_LINE)

    def _count_for_prompt(self, number: int) -> int:
        above = (self._outcomes[each] for each in _ancestors(self._asks, number))
        cuts = sum(bool(each and each.prompt_too_long) for each in above)
        span = self._asks[number].span
        is_hopeless = cuts >= _MOST_PROMPT_CUTS and span.end - span.start <= SHORT_PROMPT
        return 1 if is_hopeless else _PIECES_OF_A_LONG_PROMPT

    def _count_for_answer(self, number: int) -> int | None:
        """How many pieces should each fit under the cap. None if the text's length is not what filled the answer."""
        ask = self._asks[number]
        places, given = self._values(number)
        found = sum(map(len, places.values()))
        if found < _FEWEST_VALUES or found * 3 < given:
            return None
        # A cap holds about as many values each time, so a piece that was cut after far fewer was cut by a loop.
        if ask.parent is not None and found < 0.7 * sum(map(len, self._values(ask.parent)[0].values())):
            return None
        commonest = max(places.values(), key=len)
        if len(commonest) < 2:
            return 2
        starts = [span.start for span in commonest]
        reach = max(1, (max(starts) - min(starts)) * len(starts) / (len(starts) - 1))
        return min(max(2, math.ceil((ask.span.end - ask.span.start) / (reach * _FILL))), _MOST_PIECES)

    def _values(self, number: int) -> tuple[dict[str, set[Span]], int]:
        """The distinct places that an answer gave for each field, and how many verbatim values it gave in all."""
        outcome = self._outcomes[number]
        assert outcome
        places: dict[str, set[Span]] = defaultdict(set)
        given = 0
        # Without its index, a value that many items share takes the next match each time, and only a loop runs out.
        items = [
            item._replace(path=INDEX.sub("[]", item.path)) for item in outcome.answer.items if isinstance(item, Item)
        ]
        for value in locate(self._units, self._asks[number].span, items):
            if value.span:
                places[value.field].add(value.span)
                given += 1
        return places, given
