"""From a run's answers to its proposals: declared path, typed value, exact place, and no repeats."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from traverse.base import canonical_json, utf16
from traverse.base.json_values import MAX_UINT
from traverse.base.notices import Code, Notice
from traverse.base.prepared import Span
from traverse.base.schema import INDEX, Field
from traverse.grounding.answer import Item, Malformed
from traverse.grounding.check import Checker
from traverse.grounding.losses import NOT_DECLARED, NOT_VERBATIM, DroppedValue, KeptValue, lost_values
from traverse.grounding.match import evidence_match
from traverse.grounding.normalize import normalize
from traverse.grounding.occurrence import Resolver

__all__ = ["NOT_VERBATIM", "DroppedValue", "Grounder", "Proposal"]

Proposal = dict[str, Any]


class Grounder:
    """Collects one run's proposals. It is told every item in advance, so that the text is searched only once."""

    def __init__(
        self,
        target_schema: Sequence[Field],
        units: utf16.Units,
        items: Iterable[Item | Malformed],
        language: str | None = None,
    ) -> None:
        self._checker = Checker(units.text, language)
        self._fields = {field["path"]: field for field in target_schema}
        self._units = units
        self._resolver = Resolver(units, (item.excerpt for item in items if isinstance(item, Item)))
        self._proposals: dict[Hashable, Proposal] = {}
        self._duplicates = 0
        self._kept: list[KeptValue] = []
        self._dropped: list[DroppedValue] = []
        self._sent: dict[int, Span] = {}

    def lost(self) -> list[DroppedValue]:
        """The dropped values whose field, or item's field, has no other value."""
        return lost_values(self._dropped, self._kept, self._sent)

    def __len__(self) -> int:
        return len(self._proposals)

    def add(self, item: Item | Malformed, chunk: int, sent: Span, produced_by: dict[str, str] | None) -> list[str]:
        """Ground one item in the text that was sent. Gives a message for each drop, omission or clamp."""
        self._sent[chunk] = sent
        if isinstance(item, Malformed):
            self._drop_malformed(item, chunk)
            return [] if item.by_provider else [f"dropped a proposal: {item.reason}"]
        field, indices = self._field(item.path)
        given = canonical_json.loads(item.value)
        if field is None:
            self._dropped.append(DroppedValue(chunk, item.path, (), given, item.excerpt, NOT_DECLARED))
            return [f"dropped a proposal: {item.path[:100]!r} is not in the target schema"]
        path = field["path"]
        value, rewrite = normalize(given, field["type"])
        claim = path, indices, canonical_json.dumps(value) if rewrite else item.value, item.excerpt
        messages = [f"omitted the confidence for {path!r}: it is not a number"] if item.bad_confidence else []
        occurrence = self._resolver.resolve(item.excerpt, sent, claim, item.hint)
        if occurrence is None:
            self._dropped.append(DroppedValue(chunk, path, indices, value, item.excerpt, NOT_VERBATIM))
            return [*messages, f"dropped a proposal for {path!r}: {NOT_VERBATIM}"]
        place = Span(occurrence["selected"]["start"], occurrence["selected"]["end"])
        self._kept.append(KeptValue(place, chunk, path, indices, value))

        proposal = self._proposal(item, field, value, occurrence)
        if item.confidence is not None:
            proposal["confidence"] = min(max(item.confidence, 0), 1)
            if proposal["confidence"] != item.confidence:
                messages.append(f"clamped the confidence for {path!r} to {proposal['confidence']}")
        if indices:
            proposal["pathIndices"] = list(indices)
        if produced_by:
            proposal["producedBy"] = dict(produced_by)
        if rewrite:
            proposal["valueNormalization"] = rewrite
        self._keep((claim, place.start), proposal)
        return messages

    def finish(self) -> tuple[list[Proposal], list[Notice]]:
        proposals = list(self._proposals.values())
        messages = [f"removed {self._duplicates} duplicate proposals"] if self._duplicates else []
        messages += [
            f"rewrote a value of {proposal['fieldPath']!r}: {proposal['valueNormalization']['kind']}"
            for proposal in proposals
            if "valueNormalization" in proposal
        ]
        return proposals, [Notice(Code.PROPOSAL_NORMALIZATION, message) for message in messages]

    def _drop_malformed(self, item: Malformed, chunk: int) -> None:
        # Models say in these ways that the page has no value, and then have nothing to quote.
        if item.value in ("null", '""'):
            return
        field, indices = self._field(item.path)
        value = canonical_json.loads(item.value) if item.value else None
        path = field["path"] if field else item.path
        self._dropped.append(DroppedValue(chunk, path, indices, value, item.excerpt, item.reason))

    def _field(self, path: str) -> tuple[Field | None, tuple[int, ...]]:
        """Models write `offers[2].price` for the declared `offers[].price`; the index is information, not noise."""
        if path in self._fields:
            return self._fields[path], ()
        parts = INDEX.split(path)
        indices = list(map(float, parts[1::2]))
        if max(indices, default=0) > MAX_UINT:
            return None, ()
        return self._fields.get("[]".join(parts[::2])), tuple(map(int, indices))

    def _proposal(self, item: Item, field: Field, value: Any, occurrence: dict[str, Any]) -> Proposal:
        selected = occurrence["selected"]
        start = self._units.index(selected["start"])
        end = start + len(item.excerpt)
        proposal = {
            "fieldPath": field["path"],
            "candidateValue": value,
            "extractor": item.extractor,
            "provenance": {
                "excerpt": item.excerpt,
                "locator": f"chars:{selected['start']}-{selected['end']}",
                "occurrence": occurrence,
            },
            "valueType": field["type"],
            "evidenceMatch": evidence_match(field, value, self._units.text, start, end),
            "check": self._checker.check(field, value, start, end),
        }
        if "inferenceType" in field:
            proposal["inferenceType"] = field["inferenceType"]
        if field.get("enumValues"):
            proposal["enumValues"] = list(field["enumValues"])
        return proposal

    def _keep(self, key: Hashable, proposal: Proposal) -> None:
        earlier = self._proposals.setdefault(key, proposal)
        if earlier is not proposal:
            self._duplicates += 1
            if _rewritten_from(proposal) < _rewritten_from(earlier):
                self._proposals[key] = proposal


def _rewritten_from(proposal: Proposal) -> bytes:
    """Orders duplicates: one that was not rewritten comes first. Confidence plays no part."""
    return utf16.encode(proposal.get("valueNormalization", {}).get("from", ""))
