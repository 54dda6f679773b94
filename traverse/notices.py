"""Warnings. The code is chosen where the event happens, so rewording a message never changes the wire format."""

from dataclasses import dataclass
from enum import StrEnum


class Code(StrEnum):
    """`category/code`, as the envelope's `warningClassifications` carry them."""

    NAVIGATION_PRUNED = "preparation/navigation-pruned"
    PREPARATION_WARNING = "preparation/content-preparation-warning"
    STORAGE_FAILED = "storage/prepared-artifact-storage-failed"
    CONTENT_CHUNKING = "content/content-chunking"
    CONTENT_TRUNCATED = "limit/content-truncated"
    TRUNCATED_AT_DISPATCH = "limit/content-truncated-at-dispatch"
    PARTIAL_STOP = "limit/partial-stop"
    JOB_MAX_PROVIDER_CALLS = "limit/job-max-provider-calls"
    JOB_MAX_TOTAL_TOKENS = "limit/job-max-total-tokens"
    JOB_MAX_COST = "limit/job-max-cost"
    CHUNK_PROVIDER_FAILURE = "provider/chunk-provider-failure"
    MISSING_TOOL_CALL = "provider/missing-tool-call"
    OUTPUT_TRUNCATED = "provider/output-truncated"
    UNUSABLE_ANSWER = "provider/unusable-answer"
    PROVIDER_WARNING = "provider/provider-warning"
    ANSWER_REUSED = "provider/answer-reused"
    PROPOSAL_NORMALIZATION = "normalization/proposal-normalization"
    MALFORMED_TOOL_ITEMS = "normalization/malformed-tool-items"
    UNCLASSIFIED = "other/unclassified-warning"


@dataclass(frozen=True, slots=True)
class Notice:
    """One warning. Only its code reaches the envelope; the message is for the caller or operator."""

    code: Code
    message: str
