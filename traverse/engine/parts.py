"""From the outcomes of a page's asks to the chunks of its result. A chunk that was asked in pieces becomes those."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from traverse.base.prepared import Prepared, Span
from traverse.base.utf16 import Units
from traverse.engine.asks import Ask, Located, locate
from traverse.engine.dispatch import Outcome
from traverse.engine.division import Division
from traverse.engine.requoting import mend
from traverse.grounding.answer import Item, Malformed, Received
from traverse.providers.protocol import Failure


@dataclass(slots=True)
class Part:
    """A range of the text that the envelope counts as one chunk, and what is known of it."""

    span: Span
    # The leading part of the span that is sent.
    seen: Span
    # The text that `outcome` answers. It is more than `seen` where the values come from a larger, cut answer.
    asked: Span
    # None if nothing is known.
    outcome: Outcome | None
    # Why its own call failed, even if a cut answer gives it values.
    failure: Failure | None
    # The number of the ask that answered it whole.
    answered_by: int | None
    # The paths that were asked for, if not all were.
    fields: tuple[str, ...] = ()


def parts_of(
    prepared: Prepared, asks: Sequence[Ask], outcomes: Sequence[Outcome | None], division: Division | None = None
) -> list[Part]:
    """The chunks of a page's result, in the order of the text. `outcomes` has None for an ask that was not sent.

    With a `division`, they are what the model was asked for its fields, and last the whole text, which the rules read.
    """
    if not division and len(asks) == len(prepared.chunks):
        answers = zip(prepared.chunks, asks, outcomes, strict=True)
        return [_part(chunk, ask.span, outcome, number) for number, (chunk, ask, outcome) in enumerate(answers)]
    units = Units(prepared.text)
    children: dict[int | None, list[int]] = defaultdict(list)
    for number, ask in enumerate(asks):
        if outcomes[number] or not ask.misquoted:
            children[ask.parent].append(number)

    # A recursive closure is a reference cycle. One that held the text would keep it until a garbage collection.
    def resolve(units: Units, number: int) -> list[Part]:
        span = asks[number].span
        outcome = outcomes[number]
        later = [outcomes[child] for child in children[number]]
        if outcome and outcome.is_cut and any(later):
            pieces = [part for child in children[number] for part in resolve(units, child)]
            return _with_paid_values(units, span, outcome, pieces)
        if outcome and outcome.is_whole:
            for second in filter(None, later):
                outcome = mend(units, span, outcome, second)
        return [_part(span, span, outcome, number)]

    parts: list[Part] = []
    if division:
        for number in (number for number in children[None] if asks[number].fields):
            parts += [replace(part, fields=asks[number].fields) for part in resolve(units, number)]
        whole = Span(0, units.length)
        return [*parts, Part(whole, whole, whole, Outcome(Received(list(division.values))), None, None)]
    for number, chunk in enumerate(prepared.chunks):
        *leading, last = resolve(units, number)
        # What `maxContentChars` left out of the chunk stays unread.
        parts += [*leading, replace(last, span=Span(last.span.start, chunk.end))]
    return parts


def _part(span: Span, seen: Span, outcome: Outcome | None, number: int) -> Part:
    """A range that the ask with this number was about, and that was not asked in pieces."""
    if outcome is None:
        return Part(span, seen, seen, None, None, None)
    return Part(span, seen, seen, outcome, outcome.failure, number if outcome.is_whole else None)


def _with_paid_values(units: Units, span: Span, cut: Outcome, pieces: list[Part]) -> list[Part]:
    """Gives each piece that has no whole answer the cut answer's values in it, if those are more than its own."""
    if not cut.answered or all(piece.answered_by is not None for piece in pieces):
        return pieces
    items: dict[object, list[Located]] = defaultdict(list)
    for number, value in enumerate(locate(units, span, cut.answer.items)):
        # The values of one item stay together.
        items[value.item.path.partition("]")[0] if value.owner else number].append(value)
    inherited: dict[int, list[Item | Malformed]] = defaultdict(list)
    for values in items.values():
        home = _unread_piece(values, pieces)
        if home is not None:
            inherited[home] += [value.item for value in values]
    result = list(pieces)
    for index, values_there in inherited.items():
        piece = pieces[index]
        own = locate(units, piece.asked, piece.outcome.answer.items) if piece.outcome else []
        if len(values_there) > len({(value.field, value.span) for value in own if value.span}):
            outcome = replace(cut, answer=replace(cut.answer, items=values_there))
            result[index] = replace(piece, asked=span, outcome=outcome)
    return result


def _unread_piece(values: list[Located], pieces: list[Part]) -> int | None:
    """The index of the first piece that holds one of the values where no whole answer has read."""
    for place in filter(None, (value.span for value in values)):
        holders = [index for index, piece in enumerate(pieces) if piece.seen.start <= place.start < piece.seen.end]
        if holders and all(pieces[index].answered_by is None for index in holders):
            return holders[0]
    return None
