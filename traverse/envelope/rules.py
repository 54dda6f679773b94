"""Version 1 of the envelope: each object's members, and the rules that relate them."""

import math
from typing import Any

from traverse.base import canonical_json, utf16
from traverse.base.json_values import is_number, is_uint, trim
from traverse.base.references import is_identity, is_reference
from traverse.base.schema import INFERENCE_TYPES, TYPES
from traverse.envelope import artifact
from traverse.envelope.layout import LAYOUT, PAGE_OFFSETS, check_placement
from traverse.envelope.shape import (
    BOOLEAN,
    COUNT,
    STRING,
    TEXT,
    UINT,
    Shape,
    array,
    by_status,
    matching,
    one_of,
    record,
    require,
    scalar,
)
from traverse.grounding import match
from traverse.grounding.answer import MAX_VALUE_DEPTH, MODEL_SOURCES
from traverse.grounding.occurrence import RESOLVER_VERSION
from traverse.providers.exceptions import is_failure_code
from traverse.providers.protocol import FailureKind

FORMAT = "traverse-extraction-result"
RUN_ID_PREFIX = "traverse-extraction-run:"
MAX_LENGTH = 100_000_000

Json = dict[str, Any]

_LOSSES = ("provider-failure", "content-truncated", "output-truncated")
_NAME = {"type": "string", "pattern": "^[A-Za-z0-9][A-Za-z0-9._:@/+~-]*$"}
_IDENTITY = scalar(is_identity, "an identity: a short ASCII name that is no credential", **_NAME, maxLength=256)
_REFERENCE = scalar(is_reference, "text that carries no credential", **TEXT.schema)
_HEX64 = matching(artifact.HEX64, "64 lower-case hex digits")
_DIGEST = matching(f"sha256:{artifact.HEX64}", "sha256: and 64 lower-case hex digits")
_VERSION = scalar(lambda value: is_uint(value) and value == 1, "1, the only version that this reader knows", const=1)
_ARTIFACT_REF = matching(artifact.REF_PREFIX + artifact.HEX64, "a prepared artifact's reference")
_PARTIAL_REASON = one_of("cancelled", "max-provider-calls", "max-total-tokens", "max-chunks", *_LOSSES)


def _check_value(value: Any) -> None:
    canonical_json.dumps(value, max_length=MAX_LENGTH, max_depth=MAX_VALUE_DEPTH)


def _occurrence_rule(occurrence: Json) -> None:
    require(occurrence["selected"]["index"] < occurrence["count"], "must be below count", "selected", "index")
    hinted = occurrence["selection"] == "occurrence-hint"
    require(occurrence["hintUsed"] == hinted, "must agree with selection", "hintUsed")
    require(occurrence["ambiguous"] == (occurrence["count"] > 1), "must agree with count", "ambiguous")


def _provenance_rule(provenance: Json) -> None:
    selected = provenance["occurrence"]["selected"]
    start = int(selected["start"])
    end = int(selected["end"])
    require(provenance["locator"] == f"chars:{start}-{end}", "must be the selected occurrence's span", "locator")
    require(end - start == utf16.length(provenance["excerpt"]), "must span the excerpt's UTF-16 length", "locator")


def _proposal_rule(proposal: Json) -> None:
    if "evidenceMatch" not in proposal:
        return
    require("valueType" in proposal, "is missing, and evidenceMatch needs it", "valueType")
    value = proposal["candidateValue"]
    value_type = proposal["valueType"]
    excerpt = proposal["provenance"]["excerpt"]
    for key, verdict in (
        ("schema", match.schema_verdict(value, value_type, proposal.get("enumValues"))),
        ("valueInExcerpt", match.excerpt_verdict(value, value_type, proposal.get("inferenceType"), excerpt)),
    ):
        if proposal["evidenceMatch"][key] != verdict:
            raise canonical_json.InvalidJson(f"must be {verdict} for this proposal", "evidenceMatch", key)


_OCCURRENCE = record(
    {
        "resolverVersion": one_of(RESOLVER_VERSION),
        "count": COUNT,
        "selected": record({"index": UINT, "start": UINT, "end": UINT}),
        "selection": one_of("source-order", "occurrence-hint"),
        "hintUsed": BOOLEAN,
        "ambiguous": BOOLEAN,
    },
    _occurrence_rule,
)
_LOCATOR = matching("chars:(0|[1-9][0-9]*)-(0|[1-9][0-9]*)", "chars:<start>-<end>")
_PROPOSAL = record(
    {
        "fieldPath": TEXT,
        "candidateValue": Shape(_check_value, {}),
        "extractor": _IDENTITY,
        "provenance": record({"excerpt": TEXT, "locator": _LOCATOR, "occurrence": _OCCURRENCE}, _provenance_rule),
        "confidence?": scalar(
            lambda value: is_number(value) and math.copysign(1, value) > 0 and value <= 1,
            "a number from 0 to 1",
            type="number",
            minimum=0,
            maximum=1,
        ),
        "pathIndices?": array(UINT),
        "valueType?": one_of(*TYPES),
        "inferenceType?": one_of(*INFERENCE_TYPES),
        "enumValues?": array(STRING),
        "producedBy?": record({"model": _IDENTITY, "modelSource": one_of(*MODEL_SOURCES), "requestDigest": _DIGEST}),
        "evidenceMatch?": record(
            {
                "checkerVersion": one_of(match.CHECKER_VERSION),
                "schema": one_of(*match.SCHEMA_VERDICTS),
                "valueInExcerpt": one_of(*match.VERDICTS),
                "tokenBoundary?": BOOLEAN,
            }
        ),
    },
    _proposal_rule,
)


def _artifact_rule(prepared: Json) -> None:
    require(trim(prepared["preparationVersion"]), "must not be blank", "preparationVersion")
    require(prepared["ref"] == artifact.ref_of(prepared), "is not the hash of the artifact's other members", "ref")


_ARTIFACT = record(
    {
        "format": one_of(artifact.FORMAT),
        "version": _VERSION,
        "digest": _HEX64,
        "ref": _ARTIFACT_REF,
        "preparationMode": one_of(*artifact.MODES),
        "preparationVersion": TEXT,
        "contentLength": UINT,
        "sourceSnapshotRef?": _REFERENCE,
    },
    _artifact_rule,
)
_REFS = {"canonicalRef": _ARTIFACT_REF, "requestedRef": _REFERENCE}
_ARTIFACT_STATE = by_status(
    {
        **dict.fromkeys(["available", "unavailable", "storage-error", "identity-mismatch"], _REFS),
        "digest-mismatch": {**_REFS, "actualDigest": _HEX64, "actualContentLength": UINT},
        "invalid-artifact": {"canonicalRef": _ARTIFACT_REF, "reason": one_of(*artifact.REASONS)},
    }
)
_OUTCOME = by_status(
    {
        "success": {},
        "partial": {"reason": _PARTIAL_REASON},
        "failure": {
            "category": one_of("invalid-task", "invalid-config", "preparation", "provider", "unexpected"),
            "code": _IDENTITY,
        },
    }
)
_RANGE = {"chunk": COUNT, "start": UINT, "end": UINT}
_COVERAGE_ENTRY = by_status(
    {
        "complete": _RANGE,
        "output-truncated": _RANGE,
        "unread": {
            **_RANGE,
            "reason": one_of("provider-failure", "content-truncated", "missing-tool-call", "not-dispatched"),
        },
    }
)
_WARNING = record(
    {
        "category": one_of("preparation", "storage", "content", "limit", "provider", "normalization", "other"),
        "code": _IDENTITY,
    }
)
_PROVIDER_FAILURE = record(
    {
        "provider": _IDENTITY,
        "kind": one_of(*(kind.value for kind in FailureKind)),
        "retryable": BOOLEAN,
        "code?": scalar(is_failure_code, "an identity of at most 128 characters", **_NAME, maxLength=128),
    }
)


def _result_rule(result: Json) -> None:
    outcome = result["outcome"]
    reason = outcome.get("reason")
    fault = "must be present exactly when the outcome is partial, with the same reason"
    require(result.get("partial", {}).get("reason") == reason, fault, "partial")
    if reason in _LOSSES:
        entries = result.get("coverage", ())
        lost = any(entry["status"] != "complete" and entry.get("reason") != "not-dispatched" for entry in entries)
        require(lost, f"must show a loss in a chunk that was sent, since the reason is {reason}", "coverage")
    if "preparedArtifact" not in result:
        for key in ("coverage", "pdfLayout", "preparedArtifactState"):
            require(key not in result, "needs preparedArtifact", key)
        return
    length = result["preparedArtifact"]["contentLength"]
    for index, proposal in enumerate(result["proposals"]):
        end = proposal["provenance"]["occurrence"]["selected"]["end"]
        require(end <= length, "runs past the prepared text", "proposals", index, "provenance", "locator")
    _check_coverage(result.get("coverage", []), length, outcome["status"] == "success")
    if "preparedArtifactState" in result:
        _check_state(result["preparedArtifactState"], result["preparedArtifact"]["ref"])
    if "pdfLayout" in result:
        try:
            check_placement(result["pdfLayout"], length)
        except canonical_json.InvalidJson as error:
            error.under("pdfLayout")
            raise


def _check_coverage(entries: list[Json], length: int, success: bool) -> None:
    previous_start = 0
    latest: dict[int, Json] = {}
    for index, entry in enumerate(entries):
        at = "coverage", index
        require(entry["start"] < entry["end"] <= length, "must be a non-empty range of the prepared text", *at)
        require(entry["start"] >= previous_start, "must not start before the entry above it", *at)
        require(not success or entry["status"] == "complete", "must be complete, since the outcome is success", *at)
        earlier = latest.get(entry["chunk"])
        if earlier:
            was_sent = earlier.get("reason") not in ("content-truncated", "not-dispatched")
            is_tail = entry.get("reason") == "content-truncated" and entry["start"] == earlier["end"]
            require(was_sent and is_tail, "repeats a chunk without being the cut tail of its sent part", *at)
        previous_start = entry["start"]
        latest[entry["chunk"]] = entry


def _check_state(state: Json, ref: str) -> None:
    require(state["canonicalRef"] == ref, "must be the result's artifact", "preparedArtifactState", "canonicalRef")
    differs = state.get("requestedRef", ref) != ref
    fault = "must differ from canonicalRef exactly on an identity mismatch"
    require(differs == (state["status"] == "identity-mismatch"), fault, "preparedArtifactState", "requestedRef")


_RESULT = record(
    {
        "proposals": array(_PROPOSAL),
        "provider": _IDENTITY,
        "model?": _IDENTITY,
        "runId": matching(
            RUN_ID_PREFIX + "[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}",
            f"{RUN_ID_PREFIX} and a lower-case version-4 UUID",
        ),
        "extractedAt": TEXT,
        "raw": record({"tokensUsed?": UINT}),
        "outcome": _OUTCOME,
        "providerCalls": UINT,
        "totalTokensUsed": UINT,
        "warningClassifications?": array(_WARNING),
        "partial?": record(
            {"reason": _PARTIAL_REASON, "completedChunks": UINT, "remainingChunks": UINT, "tokenOvershoot?": COUNT}
        ),
        "coverage?": array(_COVERAGE_ENTRY),
        "providerFailures?": array(_PROVIDER_FAILURE),
        "taskDigest?": _DIGEST,
        "exampleDigests?": array(_DIGEST),
        "pdfPageOffsets?": PAGE_OFFSETS,
        "pdfLayout?": LAYOUT,
        "ocrDerived?": scalar(lambda value: value is True, "true, or absent", const=True),
        "preparedArtifact?": _ARTIFACT,
        "preparedArtifactState?": _ARTIFACT_STATE,
    },
    _result_rule,
)


def _envelope_rule(envelope: Json) -> None:
    refs = (
        envelope["source"].get("snapshotRef"),
        envelope["result"].get("preparedArtifact", {}).get("sourceSnapshotRef"),
    )
    require(None in refs or refs[0] == refs[1], "must equal the artifact's sourceSnapshotRef", "source", "snapshotRef")


_HEADER = {"format": one_of(FORMAT), "version": _VERSION}
HEADER = record(_HEADER)
ENVELOPE = record(
    {
        **_HEADER,
        "source": record({"ref": _REFERENCE, "snapshotRef?": _REFERENCE}),
        "result": _RESULT,
    },
    _envelope_rule,
)
