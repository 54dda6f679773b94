"""The Gemini API's generateContent."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from traverse.base.config_model import plain
from traverse.providers.config import AnswerMode, ProviderConfig
from traverse.providers.dialects import Schema, for_gemini
from traverse.providers.endpoint import Access, Endpoint, Variables
from traverse.providers.error_objects import read_error
from traverse.providers.failures import ApiError
from traverse.providers.parser import Completion, names_the_tool
from traverse.providers.prompt import TOOL_DESCRIPTION, TOOL_NAME, Prompt, schema_in
from traverse.providers.wire import billed, count, first, merged, object_of, objects, temperature

_VERSIONED = re.compile(r"(/v1(?:alpha|beta)?)(?:/models(?:/[^/]*)?)?\Z")
# Google's SDK takes these beside the others, so that is where people write them. The API wants them one level down.
_GENERATION_SETTINGS = {"thinkingconfig", "topp", "topk", "seed", "presencepenalty", "frequencypenalty"}
_CUT_OFF = ("MAX_TOKENS", "CONTINUATION")
_BROKEN = ("MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS")


class GenerateContent:
    variables = Variables(
        "GEMINI",
        "https://generativelanguage.googleapis.com",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        ("GOOGLE_GEMINI_BASE_URL", "GEMINI_BASE_URL"),
    )
    default_mode = AnswerMode.JSON_SCHEMA

    def url(self, endpoint: Endpoint, config: ProviderConfig) -> str:
        model = config.model or ""
        collection = "tunedModels" if model.startswith("tunedModels/") else "models"
        name = quote(model.removeprefix(f"{collection}/"), safe="")
        versioned = _VERSIONED.search(endpoint.path)
        # Only v1beta knows aliases such as `gemini-flash-latest`.
        base = endpoint.path[: versioned.end(1)] if versioned else f"{endpoint.path}/v1beta"
        return replace(endpoint, path=base).url(f"/{collection}/{name}:generateContent")

    def headers(self, access: Access, environ: Mapping[str, str]) -> dict[str, str]:
        return {"x-goog-api-key": access.key}

    def dialect(self, schema: Schema) -> Schema:
        return for_gemini(schema)

    def body(
        self, endpoint: Endpoint, config: ProviderConfig, mode: AnswerMode, prompt: Prompt, page: str
    ) -> dict[str, Any]:
        generation: dict[str, Any] = {"maxOutputTokens": config.max_output_tokens, **temperature(config)}
        body: dict[str, Any] = {
            "systemInstruction": {"parts": [{"text": prompt.instructions}]},
            "contents": [{"role": "user", "parts": [{"text": page}]}],
            "generationConfig": generation,
        }
        schema = schema_in(self.dialect, prompt)
        if mode is AnswerMode.JSON_SCHEMA:
            generation |= {"responseMimeType": "application/json", "responseJsonSchema": schema}
        else:
            function = {"name": TOOL_NAME, "description": TOOL_DESCRIPTION, "parametersJsonSchema": schema}
            forced = {"mode": "ANY", "allowedFunctionNames": [TOOL_NAME]}
            body["tools"] = [{"functionDeclarations": [function]}]
            body["toolConfig"] = {
                "functionCallingConfig": forced if mode is AnswerMode.FORCED_TOOL else {"mode": "AUTO"}
            }
        loose = {name: value for name, value in config.parameters.items() if plain(name) in _GENERATION_SETTINGS}
        others = {name: value for name, value in config.parameters.items() if name not in loose}
        return merged({"generationConfig": loose}, merged(others, body))

    def error(self, status: int, reply: Mapping[str, Any]) -> ApiError | None:
        return read_error(status, reply["error"]) if reply.get("error") else None

    def completion(self, reply: Mapping[str, Any]) -> Completion | None:
        if reply.keys().isdisjoint({"candidates", "promptFeedback", "usageMetadata"}):
            return None
        candidate = first(reply.get("candidates"))
        usage = object_of(reply.get("usageMetadata"))
        parts = [part for part in objects(object_of(candidate.get("content")).get("parts")) if not part.get("thought")]
        functions = [object_of(part.get("functionCall")) for part in parts]
        calls = [function.get("args") for function in functions if names_the_tool(function)]
        finish = candidate.get("finishReason") or "STOP"
        tokens, output_tokens = billed(
            count(usage, "promptTokenCount", "toolUsePromptTokenCount"),
            count(usage, "candidatesTokenCount", "thoughtsTokenCount"),
            count(usage, "totalTokenCount"),
        )
        return Completion(
            # The API withholds an answer that it could not read, but one was attempted.
            calls=[None] if finish in _BROKEN else calls,
            content="".join(str(part.get("text") or "") for part in parts),
            truncated=finish in _CUT_OFF,
            discarded=finish not in ("STOP", *_CUT_OFF),
            model=reply.get("modelVersion"),
            tokens=tokens,
            output_tokens=output_tokens,
            prompt_tokens=count(usage, "promptTokenCount"),
            reasoning_tokens=count(usage, "thoughtsTokenCount"),
        )
