"""An answer reduced, the moment it arrives, to plain data that is safe to store.

A provider may return anything at all. Nothing after `receive` sees that, so an answer gives the same envelope whether
it stayed in memory or went through the queue.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice, repeat
from typing import Any, NamedTuple, Self

from traverse.base import canonical_json
from traverse.base.json_values import is_number, is_text, is_uint, one_line, trim
from traverse.base.notices import Code, Notice, classify
from traverse.base.references import is_identity
from traverse.base.schema import is_list

MAX_ENTRIES = 100_000
MAX_ANSWER_LENGTH = 32_000_000
MAX_VALUE_LENGTH = 1_000_000
# An envelope holds each value four levels down.
MAX_VALUE_DEPTH = canonical_json.MAX_DEPTH - 4
MODEL_SOURCES = ("provider-reported", "configured")
# Asking for the abstract class takes several times as long.
_MAPPING = (dict, Mapping)


class Item(NamedTuple):
    """A proposed value that passed every check that needs neither the schema nor the text."""

    path: str
    extractor: str
    excerpt: str
    # Canonical JSON, which is also how values are compared.
    value: str
    confidence: float | None
    bad_confidence: bool
    hint: int | None


class Malformed(NamedTuple):
    """A proposal that cannot be grounded, with as much of it as could be read."""

    reason: str
    path: str = ""
    excerpt: str = ""
    # Canonical JSON. None if it has no value that can be stored.
    value: str | None = None
    # The provider dropped it, and has given its own warning.
    by_provider: bool = False


class _Flag(NamedTuple):
    key: str
    code: Code
    prefixes: tuple[str, ...]
    message: str


_MISSING_TOOL_CALL = _Flag(
    "missingToolCall",
    Code.MISSING_TOOL_CALL,
    ("provider returned no extraction tool call", "provider returned no extraction function call"),
    "the model made no extraction tool call",
)
_TRUNCATED = _Flag(
    "truncated", Code.OUTPUT_TRUNCATED, ("response truncated at maxTokens",), "the answer stopped at the output cap"
)


@dataclass(slots=True)
class Received:
    items: list[Item | Malformed] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    # Counts of malformed tool items: dropped, and in all.
    malformed: list[int] | None = None
    truncated: bool = False
    missing_tool_call: bool = False
    unusable: bool = False
    # The sound parts of the provider's `raw`, without the response.
    raw: dict[str, Any] | None = None
    response: Any = field(default=None, compare=False, repr=False)

    @property
    def answered(self) -> bool:
        return not (self.missing_tool_call or self.unusable)

    def to_json(self) -> dict[str, Any]:
        return {
            "items": [list(item) if isinstance(item, Item) else item._asdict() for item in self.items],
            "notices": [[notice.code.value, notice.message] for notice in self.notices],
            "malformed": self.malformed,
            "truncated": self.truncated,
            "missing_tool_call": self.missing_tool_call,
            "unusable": self.unusable,
            "raw": self.raw,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        items = list(map(_stored_item, data["items"]))
        notices = [Notice(Code(code), message) for code, message in data["notices"]]
        return cls(**{**data, "items": items, "notices": notices})


def _stored_item(stored: Any) -> Item | Malformed:
    if isinstance(stored, (list, tuple)):
        return Item(*stored)
    if isinstance(stored, str):
        # Format v1 kept only the reason.
        return Malformed(stored)
    return Malformed(**stored)


class _TooLarge(Exception):
    pass


def receive(output: object) -> Received:
    """Read whatever a provider returned into plain data. An answer that cannot be read is marked unusable."""
    answer = Received()
    try:
        _read(output if isinstance(output, _MAPPING) else {}, answer)
    except Exception as error:
        # Any method of a provider's own objects may raise. The tokens read so far were still spent.
        cause = str(error) if isinstance(error, _TooLarge) else type(error).__name__
        answer.notices.append(Notice(Code.PROPOSAL_NORMALIZATION, f"the answer could not be read: {cause}"))
        answer.items = []
        answer.unusable = True
    return answer


def _read(output: Mapping[str, Any], answer: Received) -> None:
    raw = output.get("raw")
    bad_model = False
    if isinstance(raw, _MAPPING):
        answer.raw = _read_raw(raw)
        answer.response = raw.get("response")
        bad_model = "model" not in answer.raw and raw.get("model") not in (None, "")
    _read_warnings(output, answer)
    if bad_model:
        answer.notices.append(Notice(Code.PROVIDER_WARNING, "the model's name is not an identity, so it is left out"))

    counts = output.get("malformedToolItems")
    if counts is not None and isinstance(counts, _MAPPING):
        dropped = counts.get("dropped")
        total = counts.get("total")
        if is_uint(dropped) and is_uint(total) and 0 < dropped <= total:
            answer.malformed = [int(dropped), int(total)]

    proposals: Any = output.get("proposals")
    answer.unusable = output.get("unusable") is True or not is_list(proposals)
    if not is_list(proposals):
        answer.notices.append(Notice(Code.PROVIDER_WARNING, "the answer has no list of proposals"))
        return
    if len(proposals) > MAX_ENTRIES:
        raise _TooLarge(f"it has more than {MAX_ENTRIES:,} proposals")
    room = MAX_ANSWER_LENGTH
    left_out = _dropped_by_provider(output, answer.malformed[0]) if answer.malformed else ()
    for item in chain(map(_read_item, proposals), left_out):
        answer.items.append(item)
        room -= len(item.path) + len(item.excerpt) + len(item.value or "")
        if room < 0:
            raise _TooLarge(f"it is longer than {MAX_ANSWER_LENGTH:,} characters")


def _dropped_by_provider(output: Mapping[str, Any], count: int) -> Iterator[Malformed]:
    """One for each item that the provider counted as malformed, even if it does not say what the item held."""
    given: Any = output.get("malformedProposals")
    items: Iterator[object] = chain(given if is_list(given) else (), repeat({}))
    for item in islice(items, min(count, MAX_ENTRIES)):
        read = _read_item(item)
        yield Malformed(
            "it lacks a field, an excerpt or a value", read.path, read.excerpt, read.value, by_provider=True
        )


def _read_raw(raw: Mapping[str, Any]) -> dict[str, Any]:
    sound: dict[str, Any] = {key: int(raw[key]) for key in ("tokensUsed", "outputTokens") if is_uint(raw.get(key))}
    model = raw.get("model")
    if is_identity(model):
        sound["model"] = model
    source = raw.get("modelSource")
    if isinstance(source, str) and source in MODEL_SOURCES:
        sound["modelSource"] = source
    cause = raw.get("cutBy")
    if isinstance(cause, str) and cause in ("reasoning", "context"):
        sound["cutBy"] = cause
    return sound


def _read_warnings(output: Mapping[str, Any], answer: Received) -> None:
    warnings: Any = output.get("warnings")
    if not is_list(warnings):
        warnings = [] if warnings is None else [warnings]
    if len(warnings) > MAX_ENTRIES:
        raise _TooLarge(f"it has more than {MAX_ENTRIES:,} warnings")
    answer.notices = [_notice(warning) for warning in warnings]
    answer.missing_tool_call = _apply(_MISSING_TOOL_CALL, output, warnings, answer.notices)
    answer.truncated = _apply(_TRUNCATED, output, warnings, answer.notices)


def _notice(warning: object) -> Notice:
    if isinstance(warning, Notice):
        return Notice(Code(warning.code), one_line(warning.message))
    if isinstance(warning, str):
        return Notice(classify(warning), one_line(warning))
    return Notice(Code.UNCLASSIFIED, f"the provider gave a warning of type {type(warning).__name__}")


def _apply(flag: _Flag, output: Mapping[str, Any], warnings: list[Any], notices: list[Notice]) -> bool:
    """Whether the flag is in effect. Its code is among the notices exactly if it is, so it always means a loss."""
    stated = output.get(flag.key)
    if not warnings and stated is None:
        return False
    reports = [
        index
        for index, warning in enumerate(warnings)
        if notices[index].code is flag.code or (isinstance(warning, str) and warning.startswith(flag.prefixes))
    ]
    in_effect = stated if isinstance(stated, bool) else bool(reports)
    for index in reports:
        notices[index] = Notice(flag.code if in_effect else Code.PROVIDER_WARNING, notices[index].message)
    if in_effect and not reports:
        notices.append(Notice(flag.code, flag.message))
    return in_effect


def _read_item(item: object) -> Item | Malformed:
    if not isinstance(item, _MAPPING):
        return Malformed("it is not an object")
    path = _trimmed(item.get("fieldPath"))
    extractor = _trimmed(item.get("extractor"))
    provenance = item.get("provenance")
    excerpt = _trimmed(provenance.get("excerpt")) if isinstance(provenance, _MAPPING) else ""
    value, fault = _read_value(item)
    if not path:
        fault = "it has no field path"
    elif not is_identity(extractor):
        fault = "its extractor is not an identity"
    elif not excerpt:
        fault = "its excerpt is missing, empty or ill-formed"
    if fault or value is None:
        return Malformed(fault, path, excerpt, value)
    stated = item.get("confidence")
    hint = item.get("occurrenceHint")
    # Adding zero drops the sign of a negative zero.
    confidence = float(stated) + 0.0 if is_number(stated) else None
    bad_confidence = confidence is None and stated is not None
    return Item(path, extractor, excerpt, value, confidence, bad_confidence, int(hint) if is_uint(hint) else None)


def _read_value(item: Mapping[str, Any]) -> tuple[str | None, str]:
    """An item's value as canonical JSON, or else why it has none."""
    if "candidateValue" not in item:
        return None, "it has no value"
    try:
        value = canonical_json.dumps(
            item["candidateValue"],
            max_length=MAX_VALUE_LENGTH,
            max_depth=MAX_VALUE_DEPTH,
            unsign_zero=True,
            keep_digits=True,
        )
    except canonical_json.InvalidJson as error:
        return None, one_line(f"its value {error.fault}")
    return value, ""


def _trimmed(value: object) -> str:
    return trim(value) if is_text(value) else ""
