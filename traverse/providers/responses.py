"""OpenAI's Responses API."""

from collections.abc import Mapping
from typing import Any

from traverse.providers.cache_marks import MARKS, ONLY_BREAKPOINTS, mark_style
from traverse.providers.config import AnswerMode, ProviderConfig
from traverse.providers.dialects import Schema, for_openai
from traverse.providers.endpoint import Access, Endpoint
from traverse.providers.error_objects import read_error
from traverse.providers.failures import ApiError
from traverse.providers.openai_common import VARIABLES, openai_headers
from traverse.providers.parser import Completion, names_the_tool
from traverse.providers.prompt import TOOL_DESCRIPTION, TOOL_NAME, Prompt, schema_in
from traverse.providers.wire import billed, count, merged, object_of, objects, temperature, text_of, whole_prompt


class Responses:
    variables = VARIABLES
    default_mode = AnswerMode.JSON_SCHEMA

    def url(self, endpoint: Endpoint, config: ProviderConfig) -> str:
        return endpoint.url("/responses")

    def headers(self, access: Access, environ: Mapping[str, str]) -> dict[str, str]:
        return openai_headers(access, environ)

    def dialect(self, schema: Schema) -> Schema | None:
        return for_openai(schema)

    def body(
        self, endpoint: Endpoint, config: ProviderConfig, mode: AnswerMode, prompt: Prompt, page: str
    ) -> dict[str, Any]:
        # Unless told otherwise, this API keeps every page and answer for later retrieval.
        defaults: dict[str, Any] = {"store": False}
        body: dict[str, Any] = {"model": config.model}
        user = {"role": "user", "content": page}
        if mark_style(endpoint, config):
            defaults |= ONLY_BREAKPOINTS
            fixed = {"type": "input_text", "text": prompt.instructions, **MARKS["openai"]}
            body["input"] = [{"role": "developer", "content": [fixed]}, user]
        else:
            body |= {"instructions": prompt.instructions, "input": [user]}
        body |= {"max_output_tokens": config.max_output_tokens, **temperature(config)}

        strict = schema_in(self.dialect, prompt)
        schema = strict or prompt.answer_schema
        named = {"name": TOOL_NAME, "strict": strict is not None}
        if mode is AnswerMode.JSON_SCHEMA:
            body["text"] = {"format": {"type": "json_schema", **named, "schema": schema}}
        else:
            body["tools"] = [{"type": "function", **named, "description": TOOL_DESCRIPTION, "parameters": schema}]
            body["tool_choice"] = {"type": "function", "name": TOOL_NAME} if mode is AnswerMode.FORCED_TOOL else "auto"
        return merged(merged(defaults, config.parameters), body)

    def error(self, status: int, reply: Mapping[str, Any]) -> ApiError | None:
        error = reply.get("error") or (reply if reply.get("object") == "error" else None)
        if not error and reply.get("status") in ("failed", "cancelled", "queued", "in_progress"):
            error = f"the response is {reply['status']}"
        return read_error(status, error) if error else None

    def completion(self, reply: Mapping[str, Any]) -> Completion | None:
        if not isinstance(reply.get("output"), list):
            return None
        items = objects(reply["output"])
        usage = object_of(reply.get("usage"))
        calls = [item for item in items if item.get("type") == "function_call" and names_the_tool(item)]
        messages = [item for item in items if item.get("type") == "message" and item.get("phase") != "commentary"]
        incomplete = reply.get("status") == "incomplete"
        at_cap = object_of(reply.get("incomplete_details")).get("reason") in ("max_output_tokens", None)
        tokens, output_tokens = billed(
            count(usage, "input_tokens"), count(usage, "output_tokens"), count(usage, "total_tokens")
        )
        # Ollama calls a response completed although the cap ended it.
        spent = output_tokens is not None and output_tokens == reply.get("max_output_tokens")
        return Completion(
            calls=[call.get("arguments") for call in calls],
            content="".join(text_of(message.get("content"), "output_text") for message in messages),
            truncated=at_cap if incomplete else spent,
            discarded=incomplete and not at_cap,
            model=reply.get("model"),
            tokens=tokens,
            output_tokens=output_tokens,
            prompt_tokens=whole_prompt(count(usage, "input_tokens"), usage.get("input_tokens_details")),
            reasoning_tokens=count(object_of(usage.get("output_tokens_details")), "reasoning_tokens"),
            reasoning="".join(
                text_of(item.get("content"), "reasoning_text") or text_of(item.get("summary"), "summary_text")
                for item in items
                if item.get("type") == "reasoning"
            ),
        )
