"""Anthropic's Messages API, and the servers that imitate it."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from traverse.providers.cache_marks import MARKS, mark_style
from traverse.providers.config import AnswerMode, ProviderConfig
from traverse.providers.dialects import Schema, for_anthropic
from traverse.providers.endpoint import Access, Endpoint, Variables, read_header_lines
from traverse.providers.error_objects import SHARED_PARAMETER, read_error
from traverse.providers.failures import ApiError
from traverse.providers.parser import Completion, names_the_tool
from traverse.providers.prompt import TOOL_DESCRIPTION, TOOL_NAME, Prompt, schema_in
from traverse.providers.wire import billed, count, merged, object_of, objects, temperature, text_of

# Every compatible server knows this version. The next one refuses a temperature even for models that take one.
_VERSION = "2023-06-01"
_TOKEN = "ANTHROPIC_AUTH_TOKEN"
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
# These are a plain 400 with no code. If the wording changes, each page fails alone and the run goes on.
_EVERY_CALL = re.compile(r"credit balance|usage limits|\Amax_tokens:", re.IGNORECASE)


class Messages:
    variables = Variables(
        "ANTHROPIC", "https://api.anthropic.com", ("ANTHROPIC_API_KEY", _TOKEN), ("ANTHROPIC_BASE_URL",)
    )
    # The newest models refuse a forced tool, and a model may pass over an optional one.
    default_mode = AnswerMode.JSON_SCHEMA

    def url(self, endpoint: Endpoint, config: ProviderConfig) -> str:
        return endpoint.url("/v1/messages")

    def headers(self, access: Access, environ: Mapping[str, str]) -> dict[str, str]:
        key = {"authorization": f"Bearer {access.key}"} if access.key_name == _TOKEN else {"x-api-key": access.key}
        return {"anthropic-version": _VERSION, **key, **read_header_lines(environ, "ANTHROPIC_CUSTOM_HEADERS")}

    def dialect(self, schema: Schema) -> Schema | None:
        return for_anthropic(schema)

    def body(
        self, endpoint: Endpoint, config: ProviderConfig, mode: AnswerMode, prompt: Prompt, page: str
    ) -> dict[str, Any]:
        mark = MARKS["anthropic"] if mark_style(endpoint, config) else {}
        body: dict[str, Any] = {
            "model": config.model,
            "max_tokens": config.max_output_tokens,
            # The cache holds everything up to this mark, and tools come before it.
            "system": [{"type": "text", "text": prompt.instructions, **mark}],
            "messages": [{"role": "user", "content": page}],
            **temperature(config),
        }
        if mode is AnswerMode.JSON_SCHEMA and (schema := schema_in(self.dialect, prompt)):
            body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        else:
            # A tool takes any schema, so it also carries one that JSON output cannot. Either kind of answer is read.
            body["tools"] = [{"name": TOOL_NAME, "description": TOOL_DESCRIPTION, "input_schema": prompt.answer_schema}]
            forced = mode is AnswerMode.FORCED_TOOL
            body["tool_choice"] = {"type": "tool", "name": TOOL_NAME} if forced else {"type": "auto"}
        return merged(config.parameters, body)

    def error(self, status: int, reply: Mapping[str, Any]) -> ApiError | None:
        if not reply.get("error") and reply.get("type") != "error":
            return None
        error = read_error(status, reply.get("error") or reply)
        # There is no `param` here: a message starts with the parameter that it blames.
        shared = SHARED_PARAMETER.match(error.message) or _EVERY_CALL.search(error.message)
        return replace(error, permanent=True) if shared else error

    def completion(self, reply: Mapping[str, Any]) -> Completion | None:
        if not isinstance(reply.get("content"), list) and reply.get("type") != "message":
            return None
        usage = object_of(reply.get("usage"))
        stop = reply.get("stop_reason")
        calls = [block for block in objects(reply.get("content")) if block.get("type") == "tool_use"]
        tokens, output_tokens = billed(count(usage, *_INPUT_COUNTS), count(usage, "output_tokens"), None)
        return Completion(
            calls=[call.get("input") for call in calls if names_the_tool(call)],
            content=text_of(reply.get("content")),
            truncated=stop in ("max_tokens", "model_context_window_exceeded"),
            discarded=stop in ("refusal", "schema_enforcement_failed", "pause_turn"),
            model=reply.get("model"),
            tokens=tokens,
            output_tokens=output_tokens,
            prompt_tokens=count(usage, *_INPUT_COUNTS),
            reasoning_tokens=count(object_of(usage.get("output_tokens_details")), "thinking_tokens"),
            reasoning="".join(text_of(block.get("thinking")) for block in objects(reply.get("content"))),
        )
