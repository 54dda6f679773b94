"""A page's outcomes to its result. `extract()` and the queue both end here, but only the queue has follow-ups."""

import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from traverse.base.json_values import MAX_UINT
from traverse.base.notices import Code, Notice
from traverse.base.prepared import Prepared
from traverse.base.utf16 import Units
from traverse.engine.asks import Ask, all_asks
from traverse.engine.cost_guard import Limits, Stop
from traverse.engine.coverage import SentChunk, conclude, coverage_of, nothing_answered
from traverse.engine.dispatch import Outcome
from traverse.engine.division import Division
from traverse.engine.parts import parts_of
from traverse.engine.requests import RequestBuilder
from traverse.engine.result import Result
from traverse.envelope.artifact import create_artifact
from traverse.envelope.rules import FORMAT, MAX_LENGTH, RUN_ID_PREFIX
from traverse.grounding.answer import Item, Received
from traverse.grounding.proposals import Grounder, Proposal
from traverse.providers.exceptions import is_failure_code
from traverse.providers.protocol import Failure

# The category and code of a failure before there is prepared text.
UNPREPARED = "preparation", "content-preparation-failure"
UNEXPECTED = "unexpected", "unexpected-extraction-failure"
_JOB_STOPS = {
    Stop.JOB_MAX_PROVIDER_CALLS: Notice(Code.JOB_MAX_PROVIDER_CALLS, "the run's call budget is spent"),
    Stop.JOB_MAX_TOTAL_TOKENS: Notice(Code.JOB_MAX_TOTAL_TOKENS, "the run's token budget is spent"),
    Stop.JOB_MAX_COST: Notice(Code.JOB_MAX_COST, "the run's money budget is spent"),
}
# The rest of an envelope's room is for coverage and layout.
_ROOM_FOR_ANSWERS = MAX_LENGTH * 3 // 4
# Upper bounds on what the envelope adds to an item or a warning, and on how much escaping lengthens a string.
_PROPOSAL_LENGTH = 1_300
_WARNING_LENGTH = 80
_ESCAPED = 6


def new_run_id() -> str:
    return f"{RUN_ID_PREFIX}{uuid.uuid4()}"


def timestamp(ms: int) -> str:
    """Milliseconds since the epoch, written like `2026-03-01T08:00:00.000Z`."""
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(ms // 1000)) + f".{ms % 1000:03}Z"


def failed(
    category: str,
    code: str,
    message: str,
    *,
    provider: str,
    source_ref: str,
    snapshot_ref: str | None,
    run_id: str,
    extracted_at: str,
) -> Result:
    """The result of a run that ended before it had prepared text."""
    envelope = _envelope(provider, source_ref, snapshot_ref, run_id, extracted_at)
    envelope["result"]["outcome"] = {"status": "failure", "category": category, "code": code}
    return Result(envelope, error=message)


def assemble(
    builder: RequestBuilder,
    prepared: Prepared,
    outcomes: Sequence[Outcome | None],
    *,
    provider: str,
    source_ref: str,
    snapshot_ref: str | None,
    run_id: str,
    extracted_at: str,
    calls: int,
    tokens: int,
    limits: Limits,
    stop: Stop | None,
    follow_ups: Sequence[Ask] = (),
    division: Division | None = None,
) -> Result:
    """`outcomes` has the last attempt at each chunk and then at each follow-up.

    It has None for one that was never sent, which takes a `stop` to explain. With a `division`, only the asks for
    its fields count, and its own values are grounded like theirs.
    """
    parts = parts_of(prepared, all_asks(builder, prepared, follow_ups), outcomes, division)
    sent = [
        SentChunk(number, part.span, part.seen, part.asked, part.outcome, part.failure)
        for number, part in enumerate(parts, 1)
        if part.outcome is not None
    ]
    unsent = len(parts) - len(sent)
    capped = len(prepared.capped)
    tokens = min(tokens, MAX_UINT)
    if unsent and not stop:
        raise ValueError(f"{unsent} chunks were not sent, yet the page did not stop")
    _refuse_overflow(sent, builder)
    silent = nothing_answered(sent)

    notices = list(prepared.notices)
    if stop:
        message = f"stopped at {stop} after {calls} calls and {tokens} tokens, with {unsent} chunks unsent"
        notices += [Notice(Code.PARTIAL_STOP, message), *([_JOB_STOPS[stop]] if stop in _JOB_STOPS else [])]
    units = Units(prepared.text)
    grounder = Grounder(
        builder.target_schema, units, (item for chunk in sent for item in chunk.outcome.answer.items), prepared.language
    )
    per_chunk = [0] * len(parts)
    for chunk in sent:
        before = len(grounder)
        asker = builder.narrowed(parts[chunk.number - 1].fields)
        notices += [Notice(n.code, f"chunk {chunk.number}: {n.message}") for n in _fold(chunk, asker, units, grounder)]
        per_chunk[chunk.number - 1] = 0 if silent else len(grounder) - before
    proposals, closing = ([], []) if silent else grounder.finish()
    notices += closing
    if division and len(parts) > 1:
        # Rules and the model answer different fields, so nothing that they give is a repeat from an overlap.
        per_chunk[-2:] = [sum(per_chunk[-2:])]
    if len(per_chunk) > 1 and not silent:
        notices.append(Notice(Code.CONTENT_CHUNKING, f"the text was split into {len(per_chunk)} chunks"))
    if capped:
        notices.append(Notice(Code.CONTENT_TRUNCATED, f"{capped} chunks beyond maxChunks were not read"))

    unread = [*prepared.unread_scans, *(loss.span for loss in prepared.lost_attachments + prepared.lost_text)]
    coverage = coverage_of(sent, [*(part.span for part in parts), *prepared.capped], unread)
    failures = [chunk.failure for chunk in sent if chunk.failure]
    raw = {} if silent else _last_raw(sent)
    envelope = _envelope(provider, source_ref, snapshot_ref, run_id, extracted_at)
    optional = {
        "model": raw.get("model"),
        "raw": {"tokensUsed": raw["tokensUsed"]} if "tokensUsed" in raw else None,
        "warningClassifications": [_classification(notice) for notice in notices],
        "providerFailures": [_portable_failure(failure, provider) for failure in failures],
        "pdfPageOffsets": prepared.pdf_page_offsets,
        "pdfLayout": prepared.pdf_layout,
        "ocrDerived": prepared.mode == "image-ocr" or prepared.has_ocr_text,
    }
    envelope["result"] |= {
        "proposals": [_portable_proposal(proposal) for proposal in proposals],
        "providerCalls": calls,
        "totalTokensUsed": tokens,
        "preparedArtifact": create_artifact(prepared.text, prepared.mode, prepared.version, snapshot_ref),
        **conclude(sent, coverage, unsent=unsent, capped=capped, stop=stop, tokens=tokens, limits=limits),
        **{key: value for key, value in optional.items() if value},
    }
    if builder.task_spec is not None and not silent:
        envelope["result"]["taskDigest"] = builder.task_spec["digest"]
        envelope["result"]["exampleDigests"] = [example["digest"] for example in builder.task_spec.get("examples", ())]
    error = _why_unanswered(failures) if silent else None
    return Result(
        envelope,
        proposals,
        error,
        notices,
        failures,
        coverage,
        raw,
        prepared.embedded_state,
        prepared.text,
        per_chunk,
        grounder.lost(),
    )


def _envelope(provider: str, source_ref: str, snapshot_ref: str | None, run_id: str, at: str) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "version": 1,
        "source": {"ref": source_ref} if snapshot_ref is None else {"ref": source_ref, "snapshotRef": snapshot_ref},
        "result": {
            "proposals": [],
            "provider": provider,
            "runId": run_id,
            "extractedAt": at,
            "raw": {},
            "providerCalls": 0,
            "totalTokensUsed": 0,
        },
    }


def _refuse_overflow(sent: Sequence[SentChunk], builder: RequestBuilder) -> None:
    """An answer that could make the envelope too large to read back is unusable, so the loss shows in coverage."""
    enum_length = max((len(ascii(field.get("enumValues", ""))) for field in builder.target_schema), default=0)
    each = _PROPOSAL_LENGTH + 2 * enum_length
    room = _ROOM_FOR_ANSWERS
    for chunk in sent:
        answer: Received = chunk.outcome.answer
        length = _WARNING_LENGTH * (len(answer.notices) + len(answer.items)) + sum(
            each + len(item.value) + _ESCAPED * (len(item.path) + len(item.excerpt))
            for item in answer.items
            if isinstance(item, Item)
        )
        if length <= room:
            room -= length
        else:
            notice = Notice(Code.PROPOSAL_NORMALIZATION, f"no room for the answer in {MAX_LENGTH:,} characters")
            chunk.outcome = replace(chunk.outcome, answer=Received(notices=[notice], unusable=True, raw=answer.raw))


def _fold(chunk: SentChunk, builder: RequestBuilder, units: Units, grounder: Grounder) -> Iterator[Notice]:
    """Ground one chunk's answer, and give its warnings in the order that readers expect."""
    outcome = chunk.outcome
    answer: Received = outcome.answer
    if chunk.seen != chunk.span:
        yield Notice(Code.TRUNCATED_AT_DISPATCH, f"only the first {builder.max_content_chars} characters were sent")
    if chunk.failure:
        yield Notice(Code.CHUNK_PROVIDER_FAILURE, f"the call failed: {_describe(chunk.failure)}")
    if outcome.failure:
        return
    if outcome.reused:
        yield Notice(Code.ANSWER_REUSED, "an earlier answer was reused")
    yield from answer.notices
    produced_by: dict[str, str] | None = None
    if answer.items and answer.raw and "model" in answer.raw:
        produced_by = {key: answer.raw[key] for key in ("model", "modelSource") if key in answer.raw}
        produced_by["requestDigest"] = builder.request_digest(units.slice(*chunk.asked))
    for item in answer.items:
        for message in grounder.add(item, chunk.number - 1, chunk.asked, produced_by):
            yield Notice(Code.PROPOSAL_NORMALIZATION, message)
    if answer.unusable and not answer.missing_tool_call:
        yield Notice(Code.UNUSABLE_ANSWER, "the answer is unusable")
    if answer.malformed:
        yield Notice(Code.MALFORMED_TOOL_ITEMS, "dropped {} of {} tool items as malformed".format(*answer.malformed))


def _last_raw(sent: Sequence[SentChunk]) -> dict[str, Any]:
    for chunk in reversed(sent):
        answer = chunk.outcome.answer
        if answer.raw is not None:
            unspent = ("tokensUsed", "outputTokens") if chunk.outcome.reused else ()
            return {key: value for key, value in answer.raw.items() if key not in unspent} | {
                "response": answer.response
            }
    return {}


def _describe(failure: Failure) -> str:
    return failure.message or failure.kind.value


def _why_unanswered(failures: Sequence[Failure]) -> str:
    return f"the provider failed: {_describe(failures[0])}" if failures else "the provider gave no usable answer"


def _classification(notice: Notice) -> dict[str, str]:
    category, code = notice.code.split("/")
    return {"category": category, "code": code}


def _portable_failure(failure: Failure, provider: str) -> dict[str, Any]:
    portable = {"provider": provider, "kind": failure.kind.value, "retryable": failure.retryable}
    return {**portable, "code": failure.code} if is_failure_code(failure.code) else portable


def _portable_proposal(proposal: Proposal) -> Proposal:
    portable = dict(proposal)
    portable.pop("valueNormalization", None)
    portable.pop("check", None)
    if "modelSource" not in portable.get("producedBy", ()):
        portable.pop("producedBy", None)
    if portable.get("confidence") in (0, 1):
        # As a reader gets it. One `1.0` would have the whole envelope written in the slow way.
        portable["confidence"] = int(portable["confidence"])
    return portable
