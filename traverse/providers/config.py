"""A job's `provider` block."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, StringConstraints, field_validator, model_validator
from pydantic.alias_generators import to_camel

from traverse import canonical
from traverse.blocks import Block, plain, refuse_secrets, suggest
from traverse.errors import InvalidJob
from traverse.providers.rules.rule import Rules

RULES = "rules"
OPENAI = "openai"
OPENAI_COMPATIBLE = "openai-compatible"
ANTHROPIC = "anthropic"
GEMINI = "gemini"

_SPEND_KEYS = {"model", "prices", "requests_per_minute", "tokens_per_minute", "max_output_tokens"}
_MODEL_KEYS = _SPEND_KEYS | {"temperature", "answer_mode", "parameters", "timeout_ms"}
_CUSTOM_KEYS = _SPEND_KEYS | {"options"}
_KEYS = {
    RULES: {"rules", "timeout_ms"},
    OPENAI: _MODEL_KEYS,
    OPENAI_COMPATIBLE: _MODEL_KEYS | {"output_cap_parameter"},
    ANTHROPIC: _MODEL_KEYS,
    GEMINI: _MODEL_KEYS,
}

# Request parameters that would defeat the budget or the parser, as each API and server spells them.
_FORBIDDEN = {
    plain(name): reason
    for reason, names in {
        "set the provider's model instead": "model models fallbacks",
        "set maxOutputTokens instead": "max_tokens max_completion_tokens max_output_tokens max_new_tokens "
        "max_tokens_to_sample n_predict num_predict",
        "set the provider's temperature instead": "temperature",
        "set answerMode instead": "tools tool_choice tool_config parallel_tool_calls functions function_call "
        "format output_format response_format response_mime_type response_schema response_json_schema json_schema "
        "grammar guided_json guided_regex guided_choice guided_grammar structured_outputs modalities "
        "response_modalities",
        "put instructions in task.guidance instead": "messages input contents prompt system system_instruction "
        "instructions",
        "the budget pays for one answer a call": "n n_cmpl best_of candidate_count num_return_sequences "
        "prediction prewarm",
        "the budget cannot bound what it adds to a call": "web_search_options plugins mcp_servers container "
        "previous_response_id conversation context_management cached_content continuation_token",
        "replies are read whole": "stream stream_options stop stop_sequences background",
    }.items()
    for name in names.split()
}
# Groups that hold the cap or the format. A job's settings join those that are already there.
_GROUPS = {"generationconfig", "outputconfig", "text"}

_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Count = Annotated[int, Field(gt=0, lt=2**31)]


class AnswerMode(StrEnum):
    """How a model is asked to give its answer."""

    JSON_SCHEMA = "json-schema"
    FORCED_TOOL = "forced-tool"
    OPTIONAL_TOOL = "optional-tool"


class Prices(Block):
    """Per million tokens, in the currency of the run's `maxCost`."""

    input: Decimal = Field(ge=0)
    output: Decimal = Field(ge=0)


class ProviderConfig(Block):
    type: _Name
    model: _Name | None = None
    prices: Prices | None = None
    requests_per_minute: _Count | None = None
    tokens_per_minute: _Count | None = None
    max_output_tokens: _Count = 4096
    output_cap_parameter: Literal["max_tokens", "max_completion_tokens"] | None = None
    temperature: float | None = Field(None, ge=0)
    answer_mode: AnswerMode | None = None
    parameters: dict[str, JsonValue] = Field(default={})
    timeout_ms: _Count | None = None
    rules: dict[str, Rules] = Field(default={})
    options: dict[str, JsonValue] = Field(default={})

    @property
    def timeout_s(self) -> float:
        """The deadline of one call to a model, or of one rule on one chunk."""
        if self.timeout_ms:
            return self.timeout_ms / 1000
        return 2.0 if self.type == RULES else 300.0

    @field_validator("parameters")
    @classmethod
    def _harmless(cls, parameters: dict[str, JsonValue]) -> dict[str, JsonValue]:
        names = list(_keys_within(parameters))
        refuse_secrets(names, addresses=True)
        for name in names:
            if reason := _FORBIDDEN.get(plain(name)):
                raise ValueError(f"{name!r} is not allowed in parameters: {reason}")
        for name, value in parameters.items():
            if plain(name) in _GROUPS and not isinstance(value, dict):
                raise ValueError(f"{name!r} is a group of settings: write it as `{name}: {{NAME: VALUE}}`")
        canonical.dumps(parameters)
        return parameters

    @field_validator("options")
    @classmethod
    def _without_secrets(cls, options: dict[str, JsonValue]) -> dict[str, JsonValue]:
        refuse_secrets(options, addresses=False)
        canonical.dumps(options)
        return options

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        allowed = _KEYS.get(self.type, _CUSTOM_KEYS) | {"type"}
        for name, field in type(self).model_fields.items():
            if name not in allowed and getattr(self, name) != field.default:
                if self.type in _KEYS:
                    raise ValueError(f"{to_camel(name)} does not apply to the provider type {self.type!r}: remove it")
                raise ValueError(
                    f"{self.type!r} is not a built-in provider type, so it takes options and not {to_camel(name)}; "
                    f"for a built-in type, {suggest(self.type, _KEYS)}"
                )
        if self.type == RULES and not self.rules:
            raise ValueError("the rules provider needs rules, such as `rules: {sku: {label: SKU}}`")
        if self.type in _KEYS and "model" in allowed and not self.model:
            raise ValueError(f"{self.type} needs a model, as there is no default: add `model: NAME`")
        return self

    def check_against(self, target_schema: Sequence[Mapping[str, Any]]) -> None:
        """Raise `InvalidJob` if a rule is for a field that the schema does not declare."""
        declared = [field["path"] for field in target_schema]
        for path in self.rules:
            if path not in declared:
                raise InvalidJob(
                    f"provider.rules has {path!r}, which is not in targetSchema: {suggest(path, declared)}"
                )


def _keys_within(value: JsonValue) -> Iterator[str]:
    """At any depth, as APIs and gateways nest their settings."""
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _keys_within(item)
