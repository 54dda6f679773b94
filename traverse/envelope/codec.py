"""Reading and writing envelopes. Both refuse anything that is not exactly version 1."""

from importlib.resources import files
from typing import Any

from traverse.base import canonical_json
from traverse.envelope.layout import sort_layout
from traverse.envelope.rules import ENVELOPE, HEADER, MAX_LENGTH
from traverse.envelope.shape import without_unknown_keys
from traverse.errors import TraverseError

_TOO_LONG = f"passes the limit of {MAX_LENGTH:,} characters"
_LONGEST_CHARACTER = 4


class InvalidEnvelope(TraverseError, ValueError):
    """`path` names the offending place, as in `$.result.proposals[0].extractor`."""

    def __init__(self, path: str, fault: str) -> None:
        super().__init__(path, fault)
        self.path = path
        self.fault = fault

    def __str__(self) -> str:
        return f"{self.path}: {self.fault}"


def dumps(envelope: dict[str, Any]) -> str:
    """The envelope as one line of canonical JSON. Raises `InvalidEnvelope` rather than write what a reader refuses."""
    try:
        return canonical_json.dumps(_validated(envelope), max_length=MAX_LENGTH)
    except canonical_json.InvalidJson as error:
        raise InvalidEnvelope(error.path, error.fault) from None


def loads(text: str | bytes) -> dict[str, Any]:
    """Parse and validate an untrusted envelope, given as JSON text or UTF-8 bytes.

    Returns a plain dict. Raises `InvalidEnvelope`, which names the place of the first fault.
    """
    try:
        if len(text) > MAX_LENGTH * _LONGEST_CHARACTER:
            raise canonical_json.InvalidJson(_TOO_LONG)
        text = canonical_json.decode(text)
        if len(text) > MAX_LENGTH:
            raise canonical_json.InvalidJson(_TOO_LONG)
        return _validated(canonical_json.loads(text))
    except canonical_json.InvalidJson as error:
        raise InvalidEnvelope(error.path, error.fault) from None


def check(envelope: object) -> InvalidEnvelope | None:
    """The first fault in an envelope, given parsed or as JSON text, or None if it is valid. Never raises."""
    try:
        if isinstance(envelope, str | bytes):
            loads(envelope)
        else:
            dumps(envelope)  # type: ignore[arg-type]
    except InvalidEnvelope as error:
        return error
    except Exception as error:
        return InvalidEnvelope("$", f"is not plain data: reading it raised {type(error).__name__}")
    return None


def json_schema() -> dict[str, Any]:
    """The envelope's shape. Rules that relate members, such as recomputed hashes, are checked only by `loads`."""
    schema: dict[str, Any] = canonical_json.loads(files(__package__).joinpath("envelope.v1.schema.json").read_bytes())
    return schema


def _validated(envelope: Any) -> dict[str, Any]:
    try:
        ENVELOPE.check(envelope)
    except canonical_json.InvalidJson:
        # A later version should be refused as that, not for the first new key that it happens to hold.
        HEADER.check(without_unknown_keys(envelope, HEADER.schema))
        raise
    result = envelope["result"]
    if "pdfLayout" in result:
        result = {**result, "pdfLayout": sort_layout(result["pdfLayout"])}
    return {**envelope, "result": result}
