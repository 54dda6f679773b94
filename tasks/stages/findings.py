"""What the manifest keeps of a page's result, so that a summary need not read its envelope."""

import json
from collections import Counter
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from tasks.model import checks
from tasks.model.field_counts import field_counts, list_of
from tasks.model.items import Placed, once_each, place
from tasks.model.stored import DROPS_KEPT, Drop, Extracted, FieldCounts
from tasks.runtime.context import Context
from traverse.base.schema import Field
from traverse.engine.result import Result
from traverse.grounding.losses import DroppedValue

_KEPT_CHARS = 120


def findings(context: Context, result: Result, answers: list[str], line: int) -> Extracted:
    """Sums up a result whose envelope is the given line of a pack. The caller names the pack once it is stored."""
    written = result.envelope["result"]
    given = [(each["fieldPath"], each.get("pathIndices"), each["candidateValue"]) for each in written["proposals"]]
    digest = sha256(json.dumps(given).encode()).hexdigest()[:24]
    artifact = written.get("preparedArtifact")
    if artifact is None:
        return Extracted("", line, text_digest="", artifact_ref="", answers=answers, values_digest=digest)
    schema = context.job.target_schema
    placed = place(result.proposals, result.proposals_per_chunk)
    values = once_each(placed)
    lost = _still_lost(result.dropped, placed)
    counts = field_counts(schema, values, [each.field for each in lost])
    is_unread = bool(result.coverage) and all(entry["status"] == "unread" for entry in result.coverage)
    return Extracted(
        pack="",
        line=line,
        text_digest=artifact["digest"],
        artifact_ref=artifact["ref"],
        answers=answers,
        values_digest=digest,
        proposals=len(values),
        per_chunk=result.proposals_per_chunk,
        unsupported=sum(each.proposal["check"] == "unsupported" for each in values),
        lacks_required=[] if is_unread else [field["path"] for field in schema if _lacks(field, counts[field["path"]])],
        checks=checks.encode(proposal["check"] for proposal in result.proposals),
        dropped=len(lost),
        drops=_examples(lost),
        fields={} if is_unread else counts,
        is_unread=is_unread,
    )


def _lacks(field: Field, counts: FieldCounts) -> bool:
    return bool(counts.items_lacking or (field.get("required") and counts.empty))


def _still_lost(dropped: Sequence[DroppedValue], placed: list[Placed]) -> list[DroppedValue]:
    """Counts a value in an overlap once, and not at all if the other chunk gave its item that field."""
    if not dropped:
        return []
    filled = {(each.field, each.numbers) for each in placed}
    items = {
        (each.chunk, list_of(each.field), tuple(each.proposal["pathIndices"])): each.numbers
        for each in placed
        if "pathIndices" in each.proposal
    }
    alike = Counter((each.chunk, _fact(each)) for each in dropped)
    lost: dict[object, DroppedValue] = {}
    for position, each in enumerate(dropped):
        numbers = items.get((each.chunk, list_of(each.field), each.indices)) if list_of(each.field) else ()
        if not each.field:
            lost[position] = each
        elif numbers is None:
            # Nothing of its item was located, so only a value that no other item has can be told for a repeat.
            is_repeat = alike[each.chunk, _fact(each)] == alike[each.chunk - 1, _fact(each)] == 1
            if not is_repeat:
                lost[position] = each
        elif (each.field, numbers) not in filled:
            lost.setdefault((numbers, _fact(each)), each)
    return list(lost.values())


def _fact(dropped: DroppedValue) -> tuple[str, str]:
    return dropped.field, json.dumps(dropped.value, sort_keys=True)


def _examples(lost: list[DroppedValue]) -> list[Drop]:
    """The first drop of each field comes before the second of any, so that one field cannot hide another."""
    if not lost:
        return []
    seen: Counter[str] = Counter()
    turns = []
    for position, each in enumerate(lost):
        turns.append((seen[each.field], position))
        seen[each.field] += 1
    chosen = (lost[position] for _, position in sorted(turns)[:DROPS_KEPT])
    return [
        Drop(_short(each.field), _short_value(each.value), _short(each.excerpt), _short(each.reason)) for each in chosen
    ]


def _short_value(value: Any) -> Any:
    if isinstance(value, str):
        return _short(value)
    written = json.dumps(value, ensure_ascii=False)
    return value if _short(written) == written else _short(written)


def _short(text: str) -> str:
    # Half a surrogate pair has no UTF-8, so a row could not hold it.
    text = text.encode(errors="backslashreplace").decode()
    return text if len(text) <= _KEPT_CHARS else f"{text[: _KEPT_CHARS - 1]}…"
