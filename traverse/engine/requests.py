"""What is asked of every chunk of a page."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from threading import Event
from typing import Any

from traverse.base import canonical_json
from traverse.base.prepared import Prepared, Selected, Span
from traverse.base.schema import Field
from traverse.base.utf16 import Units
from traverse.prepare.outline import context
from traverse.prepare.words import last_break
from traverse.providers.protocol import Request


@dataclass(frozen=True, slots=True)
class RequestBuilder:
    target_schema: Sequence[Field]
    content_type: str
    field_hints: Mapping[str, str] | None = None
    task_spec: Mapping[str, Any] | None = None
    max_content_chars: int = 32_000
    # All of a run's requests share it.
    cancel: Event = field(default_factory=Event, compare=False)

    def narrowed(self, paths: Sequence[str]) -> "RequestBuilder":
        """A builder that asks only for these fields, with their hints and examples. With no paths, it asks for all."""
        if not paths or len(paths) == len(self.target_schema):
            return self
        schema = [each for each in self.target_schema if each["path"] in paths]
        hints = self.field_hints and {path: hint for path, hint in self.field_hints.items() if path in paths}
        task = self.task_spec and {
            **self.task_spec,
            "targetSchema": schema,
            "examples": [_narrowed_example(example, paths) for example in self.task_spec.get("examples", ())],
        }
        return replace(self, target_schema=schema, field_hints=hints, task_spec=task)

    def seen(self, span: Span, prepared: Prepared) -> Span:
        """The part of a chunk that is sent."""
        limit = span.start + max(self.max_content_chars, 0)
        if span.end <= limit:
            return span
        if not prepared.whole_words:
            return Span(span.start, limit)
        chunk = Units(Units(prepared.text).slice(*span))
        return Span(span.start, span.start + chunk.offset(last_break(chunk.text, chunk.index(limit - span.start))))

    def request(self, prepared: Prepared, units: Units, span: Span, chunk_index: int, run_id: str) -> Request:
        """The request for any span of the prepared text: a chunk, or a piece of one."""
        seen = self.seen(span, prepared)
        content = units.slice(*seen)
        return Request(
            content,
            self.content_type,
            self.target_schema,
            self.field_hints,
            self.task_spec,
            chunk_index,
            run_id,
            self.cancel,
            context=context(prepared, units, span.start),
            cut_at_items=prepared.whole_words,
            selected=self._selected(prepared, units, seen),
        )

    def _selected(self, prepared: Prepared, units: Units, span: Span) -> list[Selected] | None:
        if prepared.selected is None:
            return None
        earlier = bisect_left(prepared.chunks, span.end, key=attrgetter("end"))
        before = prepared.chunks[earlier - 1] if earlier else None
        proposed_until = self.seen(before, prepared).end if before and before.start < span.start else 0
        return _selected_in(prepared.selected, units, span, proposed_until)

    def request_digest(self, content: str) -> str:
        request = {
            "content": content,
            "contentType": self.content_type,
            "targetSchema": self.target_schema,
            "fieldHints": self.field_hints,
            "taskSpec": self.task_spec,
        }
        return canonical_json.digest({key: value for key, value in request.items() if value is not None})


def _selected_in(selected: list[Selected], units: Units, chunk: Span, proposed_until: int) -> list[Selected]:
    """Those in a chunk and not in the one before, in a form that says nothing of where the chunk is."""
    origin = units.index(chunk.start)
    first = bisect_left(selected, chunk.start, key=attrgetter("position"))
    last = bisect_left(selected, chunk.end, key=attrgetter("position"))
    items: defaultdict[str, dict[int, int]] = defaultdict(dict)
    inside = []
    for each in selected[first:last]:
        if each.extent.start < chunk.start or not proposed_until < each.extent.end <= chunk.end:
            continue
        numbers = items[each.path.partition("[]")[0]]
        item = None if each.item is None else numbers.setdefault(each.item, len(numbers))
        excerpt = Span(units.index(each.excerpt.start) - origin, units.index(each.excerpt.end) - origin)
        position = units.index(each.position) - origin
        inside.append(each._replace(excerpt=excerpt, position=position, item=item, extent=excerpt))
    return inside


def _narrowed_example(example: Mapping[str, Any], paths: Sequence[str]) -> dict[str, Any]:
    return {**example, "proposals": [each for each in example["proposals"] if each["fieldPath"] in paths]}
