"""What a wire format is, and the few things that all of them do alike."""

from collections.abc import Mapping
from typing import Any, Protocol

from traverse.base.config_model import plain
from traverse.base.json_values import is_uint
from traverse.providers.config import AnswerMode, ProviderConfig
from traverse.providers.dialects import Schema
from traverse.providers.endpoint import Access, Endpoint, Variables
from traverse.providers.failures import ApiError
from traverse.providers.parser import Completion
from traverse.providers.prompt import Prompt


class WireFormat(Protocol):
    """One API's spelling of a call and its reply. It holds no state and no policy."""

    variables: Variables
    default_mode: AnswerMode

    def url(self, endpoint: Endpoint, config: ProviderConfig) -> str: ...

    def headers(self, access: Access, environ: Mapping[str, str]) -> dict[str, str]:
        """Those with an empty value are not sent."""

    def dialect(self, schema: Schema) -> Schema | None:
        """The answer schema in the subset that this API enforces, or None if that would rule out good answers."""

    def body(
        self, endpoint: Endpoint, config: ProviderConfig, mode: AnswerMode, prompt: Prompt, page: str
    ) -> dict[str, Any]: ...

    def error(self, status: int, reply: Mapping[str, Any]) -> ApiError | None:
        """The error that a reply describes, whatever its status."""

    def completion(self, reply: Mapping[str, Any]) -> Completion | None:
        """None if this is not a reply of this API at all."""


def merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Both, with nested settings joined. `over` wins in any spelling: some APIs take a key in two and keep the last."""
    result = dict(over)
    spellings = {plain(name): name for name in over} if under else {}
    for name, value in under.items():
        known = spellings.setdefault(plain(name), name)
        if known not in result:
            result[known] = value
        elif isinstance(value, dict) and isinstance(result[known], dict):
            result[known] = merged(value, result[known])
    return result


def temperature(config: ProviderConfig) -> dict[str, float]:
    return {} if config.temperature is None else {"temperature": config.temperature}


def count(usage: Mapping[str, Any], *names: str) -> int | None:
    """The sum of those counts that a reply gives, or None if it gives none of them."""
    total = None
    for name in names:
        if name in usage and is_uint(usage[name]):
            total = (total or 0) + int(usage[name])
    return total


def billed(prompt: int | None, output: int | None, total: int | None) -> tuple[int | None, int | None]:
    """All of a call's tokens, and those of them at the output price."""
    if prompt is None or (output is None and total is None):
        return total, None if total is None or output is None else min(output, total)
    # Some servers count reasoning in the total alone. It is billed as output.
    total = max(total or 0, prompt + (output or 0))
    return total, total - prompt


def whole_prompt(prompt: int | None, details: Any) -> int | None:
    """Cached tokens are part of OpenAI's count. A gateway that gives more of them than that has counted them apart."""
    cached = count(object_of(details), "cached_tokens") or 0
    return prompt + cached if prompt is not None and cached > prompt else prompt


def text_of(content: Any, kind: str = "text") -> str:
    """The text of a message's content, which is a string or a list of typed parts."""
    if isinstance(content, str):
        return content
    return "".join(str(part.get("text") or "") for part in objects(content) if part.get("type") == kind)


def object_of(value: Any) -> Mapping[str, Any]:
    """The value if it is a JSON object, and otherwise an empty one."""
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[Mapping[str, Any]]:
    """A JSON list's members as objects; empty for anything but a list."""
    return [object_of(item) for item in value] if isinstance(value, list) else []


def first(value: Any) -> Mapping[str, Any]:
    """The first object of a JSON list, or an empty one."""
    return object_of(value[0]) if isinstance(value, list) and value else {}
