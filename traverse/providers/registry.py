"""From a job's `provider` block to a provider, and to what the queue must know of it without calling it."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from functools import lru_cache
from importlib.metadata import entry_points
from typing import Any

from pydantic import ValidationError

from traverse.base import canonical_json
from traverse.base.references import is_identity
from traverse.base.spelling import suggest
from traverse.errors import InvalidJob, Misconfigured, TraverseError
from traverse.providers.chat_completions import ChatCompletions
from traverse.providers.config import ANTHROPIC, GEMINI, OPENAI, OPENAI_COMPATIBLE, RULES, AnswerMode, ProviderConfig
from traverse.providers.endpoint import read_access, read_endpoint
from traverse.providers.generate_content import GenerateContent
from traverse.providers.messages import Messages
from traverse.providers.model import Calls, ModelProvider
from traverse.providers.prompt import TOOL_DESCRIPTION, Prompt, prompt_for, user_message
from traverse.providers.protocol import Provider, Request
from traverse.providers.responses import Responses
from traverse.providers.rules.provider import RULES_VERSION, RulesProvider
from traverse.providers.wire import WireFormat

ENTRY_POINTS = "traverse.providers"

_WIRE_FORMATS: dict[str, WireFormat] = {
    OPENAI: Responses(),
    OPENAI_COMPATIBLE: ChatCompletions(),
    ANTHROPIC: Messages(),
    GEMINI: GenerateContent(),
}
# What a server adds to a request: role markers, a chat template's preamble, its own instructions for tools.
_FRAMING_TOKENS = 1024
# Raise it when the same reply would be stored as another answer, so that those stored before are not reused.
_READING_VERSION = 2

# Between them these draw on every sentence of the prompt and every branch of the answer schema,
# so a change of wording changes the fingerprint without anyone having to remember a version number.
_PROBE_EXAMPLE = {"content": "a", "proposals": [{"fieldPath": "a", "excerpt": "a", "candidateValue": "a"}]}
_PROBES = [
    Request(
        "a",
        "text",
        [
            {"path": kind, "type": kind, "inferenceType": "inferred", "required": True}
            for kind in ("string", "number", "boolean", "date", "array", "object")
        ],
    ),
    Request(
        "</page>",
        "html",
        [{"path": "a[].b", "type": "enum", "enumValues": ["c"], "description": "d", "inferenceType": "explicit"}],
        {"a[].b": "hint"},
        {"guidance": "guidance", "examples": [_PROBE_EXAMPLE]},
        context="</context>",
        misquoted=[("a[].b", "c")],
    ),
]


def build_provider(config: ProviderConfig, environ: Mapping[str, str]) -> Provider:
    """Makes no request. Raises `Misconfigured` for a fault of the environment and `InvalidJob` for an unknown type."""
    if config.type == RULES:
        return RulesProvider(config.rules, config.timeout_s)
    wire = _WIRE_FORMATS.get(config.type)
    if wire:
        return ModelProvider(wire, config, environ)
    return _installed_provider(config)


def is_built_in(provider_type: str) -> bool:
    """Whether Traverse itself supplies this type, and not an installed plug-in."""
    return provider_type == RULES or provider_type in _WIRE_FORMATS


def usable_endpoints(environ: Mapping[str, str]) -> dict[str, str]:
    """The model APIs that this environment has a key or a server for, each with its address."""
    usable = {}
    for name, wire in _WIRE_FORMATS.items():
        with suppress(Misconfigured):
            read_access(environ, wire.variables)
            usable[name] = read_endpoint(environ, wire.variables).public_name
    return usable


def endpoint_of(provider_type: str, environ: Mapping[str, str]) -> str | None:
    """The address of a model API without its secrets, or None if the type has none or its variable is malformed."""
    wire = _WIRE_FORMATS.get(provider_type)
    with suppress(Misconfigured):
        return read_endpoint(environ, wire.variables).public_name if wire else None
    return None


def environ_for(provider_type: str, endpoint: str) -> Mapping[str, str]:
    """An environment in which a model API has this address."""
    return {_WIRE_FORMATS[provider_type].variables.urls[0]: endpoint}


def fingerprint(config: ProviderConfig, environ: Mapping[str, str]) -> str:
    """A digest of all of the provider that can change an answer. Work it out once for a run."""
    wire = _WIRE_FORMATS.get(config.type)
    if wire:
        # The order of a body's keys matters in the answer schema, but not in the parameters.
        # Cache marks change only an answer's price.
        calls = Calls(wire, config.model_copy(update={"parameters": {}, "cache_marks": None}), environ)
        bodies = [calls.body(probe).decode() for probe in _PROBES]
        # Gemini's model is in the URL and not in the body.
        asked = [config.type, calls.endpoint.public_name, config.model, bodies, config.parameters]
        return canonical_json.digest([*asked, _READING_VERSION])
    if config.type == RULES:
        rules = {
            path: [rule.model_dump(exclude_defaults=True) for rule in rules] for path, rules in config.rules.items()
        }
        return canonical_json.digest([config.type, RULES_VERSION, rules])
    return canonical_json.digest(
        [config.type, config.model, config.max_output_tokens, config.options, _READING_VERSION]
    )


def account(config: ProviderConfig, environ: Mapping[str, str]) -> str:
    """A short name for what rate limits apply to. Runs with the same one share their limits."""
    wire = _WIRE_FORMATS.get(config.type)
    endpoint = Calls(wire, config, environ).endpoint.public_name if wire else None
    return canonical_json.digest([config.type, endpoint, config.model])[-16:]


def token_bounds(config: ProviderConfig, request: Request) -> tuple[int, int]:
    """The most input and output tokens that a call can be billed. No tokenizer makes more than a token of a byte."""
    if config.type == RULES:
        return 0, 0
    prompt = prompt_for(request, by_tool=_by_tool(config))
    schema_bytes = max(prompt.schema_bytes, _dialect_bytes(config.type, prompt))
    sent = prompt.instruction_bytes + schema_bytes + len(user_message(request).encode())
    extra = len(canonical_json.dumps(config.parameters).encode()) if config.parameters else 0
    return sent + extra + len(TOOL_DESCRIPTION) + _FRAMING_TOKENS, request.max_output_tokens or config.max_output_tokens


def likely_tokens(config: ProviderConfig, request: Request) -> int:
    """A guess at a call's input tokens, for pacing."""
    if config.type == RULES:
        return 0
    prompt = prompt_for(request, by_tool=_by_tool(config))
    page = len(user_message(request).encode())
    # Prose takes about four bytes a token and Markdown with links three. Most of the schema's bytes are indentation.
    return prompt.instruction_bytes // 4 + prompt.schema_bytes // 12 + page // 3


@lru_cache(maxsize=128)
def _dialect_bytes(provider_type: str, prompt: Prompt) -> int:
    """An API's own form of the answer schema can be the longer one."""
    wire = _WIRE_FORMATS.get(provider_type)
    return len(json.dumps(wire.dialect(prompt.answer_schema), indent=4)) if wire else 0


def _by_tool(config: ProviderConfig) -> bool:
    wire = _WIRE_FORMATS.get(config.type)
    return wire is None or (config.answer_mode or wire.default_mode) is not AnswerMode.JSON_SCHEMA


def _installed_provider(config: ProviderConfig) -> Provider:
    installed = entry_points(group=ENTRY_POINTS)
    if config.type not in installed.names:
        known = {RULES, *_WIRE_FORMATS, *installed.names}
        raise InvalidJob(f"unknown provider type {config.type!r}: {suggest(config.type, known)}")
    entry = installed[config.type]
    try:
        provider: Provider = entry.load()(model=config.model, options=deepcopy(config.options))
    except TraverseError:
        raise
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise Misconfigured(f"the provider {config.type!r} did not start ({cause}): check {entry.value}") from error
    if not is_identity(getattr(provider, "name", None)) or not callable(getattr(provider, "extract", None)):
        raise Misconfigured(f"{entry.value} must return a provider, with an extract method and a name like 'my-model'")
    return provider


def create_provider(block: Mapping[str, Any], environ: Mapping[str, str] | None = None) -> Provider:
    """Make a provider from `block`, which is what a job file has under `provider`. No request is made.

    Keys and endpoints come from `environ`, by default the process's. Raises `InvalidJob` for a fault in the block, and
    `Misconfigured` for one in the environment, such as a missing key.
    """
    try:
        config = ProviderConfig.model_validate(block)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, ["provider", *fault["loc"]]))
        raise InvalidJob(f"{place}: {fault['msg'].removeprefix('Value error, ')}") from None
    return build_provider(config, os.environ if environ is None else environ)
