"""The prepared artifact: the identity of the exact text that a result's locators point into."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, get_args

import msgspec

from traverse.base import utf16
from traverse.base.content_types import PreparationMode
from traverse.base.hashing import sha256_hex
from traverse.base.json_values import is_uint, trim, well_formed
from traverse.errors import InvalidJob

FORMAT = "traverse-prepared-artifact"
REF_PREFIX = "traverse-prepared-artifact:v1:sha256:"
HEX64 = "[0-9a-f]{64}"
MODES = get_args(PreparationMode)

_BINDING = (
    "format",
    "version",
    "digest",
    "preparationMode",
    "preparationVersion",
    "contentLength",
    "sourceSnapshotRef",
)


def _matches(pattern: str) -> Callable[[Any], object]:
    match = re.compile(pattern).fullmatch
    return lambda value: isinstance(value, str) and match(value)


# In the order in which faults are reported.
_RULES: tuple[tuple[str, Callable[[Any], object], str], ...] = (
    ("format", lambda value: value == FORMAT, "invalid-format"),
    ("version", lambda value: is_uint(value) and value == 1, "invalid-version"),
    ("digest", _matches(HEX64), "invalid-digest"),
    ("ref", _matches(REF_PREFIX + HEX64), "invalid-ref"),
    ("preparationMode", MODES.__contains__, "invalid-preparation-mode"),
    ("preparationVersion", lambda value: isinstance(value, str) and trim(value), "invalid-preparation-version"),
    ("contentLength", is_uint, "invalid-content-length"),
)
REASONS = (
    "not-an-object",
    *(reason for _, _, reason in _RULES),
    "invalid-source-snapshot-ref",
    "ill-formed-unicode",
    "invalid-resolved-text",
)


class ArtifactStore(Protocol):
    """Keeps prepared text under its artifact's `ref`. A plain dict will do."""

    def get(self, ref: str, /) -> str | None: ...

    def __setitem__(self, ref: str, text: str, /) -> None: ...


@dataclass(frozen=True, slots=True)
class Resolution:
    """What came of looking up an artifact's text. Only an `available` one has `text`."""

    status: Literal[
        "available", "unavailable", "storage-error", "invalid-artifact", "identity-mismatch", "digest-mismatch"
    ]
    artifact: Any
    text: str | None = field(default=None, repr=False)
    reason: str | None = None
    actual_digest: str | None = None
    actual_content_length: int | None = None


def create_artifact(text: str, mode: str, version: str, snapshot_ref: str | None = None) -> dict[str, Any]:
    """The artifact that names this prepared text. Raises `InvalidJob` if the text is ill-formed or an option is bad."""
    try:
        digest = _hash(text)
    except UnicodeEncodeError:
        raise InvalidJob("the prepared text holds an unpaired surrogate") from None
    artifact = {
        "format": FORMAT,
        "version": 1,
        "digest": digest,
        # Stands in until the rest is known to be fit for hashing.
        "ref": REF_PREFIX + digest,
        "preparationMode": mode,
        "preparationVersion": version,
        "contentLength": utf16.length(text),
    }
    if snapshot_ref is not None:
        artifact["sourceSnapshotRef"] = snapshot_ref
    reason = find_fault(artifact)
    if reason:
        raise InvalidJob(f"the prepared artifact cannot be made: {reason}")
    artifact["ref"] = ref_of(artifact)
    return artifact


def find_fault(artifact: object) -> str | None:
    """The first of `REASONS` for which this is not a valid artifact, or None."""
    if not isinstance(artifact, (dict, Mapping)):
        return "not-an-object"
    for key, test, reason in _RULES:
        if not test(artifact.get(key)):
            return reason
    snapshot_ref = artifact.get("sourceSnapshotRef", "")
    if "sourceSnapshotRef" in artifact and not (isinstance(snapshot_ref, str) and snapshot_ref):
        return "invalid-source-snapshot-ref"
    return None if well_formed(artifact["preparationVersion"] + snapshot_ref) else "ill-formed-unicode"


def ref_of(artifact: Mapping[str, Any]) -> str:
    """The `ref` that a sound artifact's other members hash to. Their order is fixed, not sorted."""
    binding = {key: artifact.get(key) for key in _BINDING}
    binding.update(version=1, contentLength=int(artifact["contentLength"]))
    # A caller's text may be of a subclass of `str`.
    return REF_PREFIX + sha256_hex(msgspec.json.encode(binding, enc_hook=str.__str__))


def resolve_artifact(artifact: Any, store: ArtifactStore | None) -> Resolution:
    """Look up an envelope's `preparedArtifact` in `store`, and check the text against its digest and length.

    Returns a `Resolution`, whose `status` says what was found. Never raises.
    """
    reason = find_fault(artifact)
    if reason:
        return Resolution("invalid-artifact", artifact, reason=reason)
    if artifact["ref"] != ref_of(artifact):
        return Resolution("identity-mismatch", artifact)
    if store is None:
        return Resolution("storage-error", artifact)
    try:
        text = store.get(artifact["ref"])
    except Exception:
        return Resolution("storage-error", artifact)
    if text is None:
        return Resolution("unavailable", artifact)
    if not isinstance(text, str) or not well_formed(text):
        return Resolution("invalid-artifact", artifact, reason="invalid-resolved-text")
    digest = _hash(text)
    length = utf16.length(text)
    if (digest, length) != (artifact["digest"], artifact["contentLength"]):
        return Resolution("digest-mismatch", artifact, actual_digest=digest, actual_content_length=length)
    return Resolution("available", artifact, text)


def _hash(text: str) -> str:
    return sha256_hex(text.encode())
