"""From what a model said, in any API's words, to an answer."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from traverse.base.json_values import is_number, is_text, trim
from traverse.base.notices import Code, Notice
from traverse.providers.content import DECODER, json_in
from traverse.providers.digits import Digits, unrounded
from traverse.providers.prompt import TOOL_NAME
from traverse.providers.protocol import Answer, Proposed

_STRICT = json.JSONEncoder(allow_nan=False, ensure_ascii=False)
_LIST_START = re.compile(r'\A\[|"proposals"\s*:\s*\[')
_GAP = re.compile(r"[\s,]*")


@dataclass(slots=True)
class Completion:
    """A successful reply, as a wire format reads it."""

    # The arguments of each call of our tool: JSON text, or already parsed.
    calls: Sequence[Any] = ()
    content: str = ""
    # A token limit ended the output.
    truncated: bool = False
    # The API says that what the model produced must not be used.
    discarded: bool = False
    model: object = None
    # Each token counted once, cached and reasoning tokens included. None if the API did not say.
    tokens: int | None = None
    output_tokens: int | None = None
    # The whole prompt as the server counted it, cached tokens included.
    prompt_tokens: int | None = None
    reasoning_tokens: int | None = None
    # Reasoning that the API gives apart from the content.
    reasoning: str = ""
    from_ollama: bool = False


def parse_json(text: str) -> Any:
    """The value of a JSON text, or None if it is not one."""
    try:
        return DECODER.decode(text)
    except (ValueError, RecursionError):
        return None


def to_answer(completion: Completion, extractor: str) -> Answer:
    """Everything of an answer but its `raw`."""
    attempts = completion.calls or _attempts_in(completion.content, completion.truncated)
    lists = [None if completion.discarded else _items(attempt, completion.truncated) for attempt in attempts]
    items = [item for found in lists for item in found or ()]
    read = [_proposal(item, extractor) for item in items]
    proposals = [proposal for proposal in read if proposal]
    answer = Answer(proposals=proposals)
    dropped = len(items) - len(proposals)
    if dropped:
        notice = Notice(Code.PROPOSAL_NORMALIZATION, "dropped malformed tool item: it lacks a field, excerpt or value")
        answer["warnings"] = [notice] * dropped
        answer["malformedToolItems"] = {"dropped": dropped, "total": len(items)}
        answer["malformedProposals"] = [_remains(item) for item, sound in zip(items, read, strict=True) if not sound]
    if completion.truncated:
        answer["truncated"] = True
    elif not attempts:
        answer["missingToolCall"] = True
    elif None in lists or (items and not proposals):
        answer["unusable"] = True
    return answer


def _attempts_in(content: str, truncated: bool) -> list[Any]:
    """Calls add up. Other answers must agree, as nothing says which of two the model meant."""
    whole = parse_json(content)
    if whole and isinstance(whole, dict):
        return [whole]
    attempts = [_attempt(source) for source in json_in(content, truncated)]
    if all(map(_is_call, attempts)):
        return attempts
    first, *others = (_items(attempt, truncated) for attempt in attempts)
    return attempts[:1] if all(other == first for other in others) else [None]


def _attempt(source: str) -> Any:
    value = parse_json(source)
    return {"proposals": value} if isinstance(value, list) else value or source


def names_the_tool(call: Mapping[str, Any]) -> bool:
    """Some models are shown their tools in a namespace, such as `functions`, and call them by the full name."""
    name = call.get("name")
    return isinstance(name, str) and name.rpartition(".")[2] == TOOL_NAME


def _is_call(value: Any) -> bool:
    """A server that does not recognise its model's tool call passes it on as content."""
    return isinstance(value, dict) and names_the_tool(value)


def _items(attempt: Any, truncated: bool) -> list[Any] | None:
    arguments = _parsed(attempt)
    if arguments is None and truncated and isinstance(attempt, str):
        return _whole_items(attempt)
    if _is_call(arguments):
        arguments = _parsed(arguments.get("arguments", arguments.get("parameters")))
    items = _parsed(arguments.get("proposals")) if isinstance(arguments, dict) else None
    return items if isinstance(items, list) else None


def _parsed(value: Any) -> Any:
    return parse_json(value) if isinstance(value, str) else value


def _whole_items(text: str) -> list[Any]:
    """The items that were complete when the output was cut. They are paid for, and are grounded like any others."""
    items: list[Any] = []
    gap = _LIST_START.search(text)
    with suppress(ValueError, RecursionError):
        while gap and (gap := _GAP.match(text, gap.end())):
            item, end = DECODER.raw_decode(text, gap.end())
            items.append(item)
            gap = _GAP.match(text, end)
    return items


def _remains(item: Any) -> dict[str, Any]:
    """What a malformed item holds, so that its loss can be named."""
    if not isinstance(item, dict):
        return {}
    remains = {"fieldPath": item.get("fieldPath"), "provenance": {"excerpt": item.get("excerpt")}}
    return remains | {"candidateValue": item["value"]} if "value" in item else remains


def _can_be_stored(item: dict[str, Any]) -> bool:
    """NaN and half a surrogate pair parse, but could not be stored."""
    if all(is_text(each) or each is None or is_number(each) for each in (*item, *item.values())):
        return True
    try:
        _STRICT.encode(item).encode()
    except (ValueError, RecursionError):
        return False
    return True


def _proposal(item: Any, extractor: str) -> Proposed | None:
    if not isinstance(item, dict) or "value" not in item:
        return None
    path = item.get("fieldPath")
    excerpt = item.get("excerpt")
    if not (is_text(path) and is_text(excerpt) and trim(path) and trim(excerpt)):
        return None
    if not _can_be_stored(item):
        return None
    value = unrounded(item["value"], excerpt)
    proposal = Proposed(fieldPath=path, candidateValue=value, extractor=extractor, provenance={"excerpt": excerpt})
    confidence = item.get("confidence")
    if confidence is not None:
        proposal["confidence"] = float(confidence) if isinstance(confidence, Digits) else confidence
    if item.get("occurrenceHint") is not None:
        proposal["occurrenceHint"] = item["occurrenceHint"]
    return proposal
