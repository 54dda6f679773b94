"""OpenAI's Chat Completions, which Ollama, vLLM, llama.cpp and most gateways speak too."""

from collections.abc import Mapping
from typing import Any

from traverse.providers.config import AnswerMode, ProviderConfig
from traverse.providers.endpoint import Endpoint, read_header_value
from traverse.providers.failures import ApiError
from traverse.providers.parser import Completion
from traverse.providers.prompt import TOOL_DESCRIPTION, TOOL_NAME, Prompt
from traverse.values import is_uint

_EXHAUSTED = {
    "insufficient_quota",
    "billing_hard_limit_reached",
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "project_spend_limit_exceeded",
}
_PERMANENT = {"model_not_found", "unknown_parameter", "unsupported_parameter", "unsupported_value"}
# For an error inside a 200 that gives no status of its own. The more exact names come first.
_STATUSES = {
    "invalid_api_key": 401,
    "authentication_error": 401,
    "rate_limit_exceeded": 429,
    "rate_limit_error": 429,
    "slow_down": 429,
    "server_is_overloaded": 503,
    "overloaded_error": 503,
    "invalid_request_error": 400,
}


class ChatCompletions:
    variables = "OPENAI"
    default_base_url = "https://api.openai.com/v1"
    # Small models ignore a forced tool, and OpenAI's newest refuse tools on this API.
    default_mode = AnswerMode.JSON_SCHEMA

    def url(self, endpoint: Endpoint, config: ProviderConfig) -> str:
        return endpoint.url("/chat/completions")

    def headers(self, key: str, environ: Mapping[str, str]) -> dict[str, str]:
        headers = {
            "authorization": key and f"Bearer {key}",
            "openai-organization": read_header_value(environ, "OPENAI_ORG_ID"),
            "openai-project": read_header_value(environ, "OPENAI_PROJECT_ID"),
        }
        return {name: value for name, value in headers.items() if value}

    def body(
        self, endpoint: Endpoint, config: ProviderConfig, mode: AnswerMode, prompt: Prompt, page: str
    ) -> dict[str, Any]:
        # OpenAI's reasoning models refuse the older name. Ollama ignores the newer one, which would leave no cap.
        official = endpoint.host.endswith((".openai.com", ".azure.com"))
        cap = config.output_cap_parameter or ("max_completion_tokens" if official else "max_tokens")
        body: dict[str, Any] = {
            **config.parameters,
            "model": config.model,
            "messages": [{"role": "system", "content": prompt.instructions}, {"role": "user", "content": page}],
            cap: config.max_output_tokens,
        }
        if config.temperature is not None:
            body["temperature"] = config.temperature
        if mode is AnswerMode.JSON_SCHEMA:
            schema = {"name": TOOL_NAME, "schema": prompt.answer_schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
            return body
        function = {"name": TOOL_NAME, "description": TOOL_DESCRIPTION, "parameters": prompt.answer_schema}
        body["tools"] = [{"type": "function", "function": function}]
        # With one tool, `required` forces it, and llama.cpp honours only this form.
        body["tool_choice"] = "required" if mode is AnswerMode.FORCED_TOOL else "auto"
        return body

    def error(self, status: int, reply: Mapping[str, Any]) -> ApiError | None:
        choice = _first_choice(reply)
        error = reply.get("error") or choice.get("error")
        if not error and (reply.get("object") == "error" or choice.get("finish_reason") == "error"):
            error = reply
        if not error:
            return None
        details = error if isinstance(error, dict) else {"message": error}
        names = [name for name in (details.get("code"), details.get("type")) if isinstance(name, str) and name]
        if status < 300:
            named = (_STATUSES[name] for name in names if name in _STATUSES)
            numbered = str(details.get("code"))
            is_status = len(numbered) == 3 and numbered.isdecimal() and numbered[0] in "45"
            status = int(numbered) if is_status else next(named, 502)
        return ApiError(
            401 if "invalid_api_key" in names else status,
            str(details.get("message") or ""),
            names[0] if names else None,
            exhausted=not _EXHAUSTED.isdisjoint(names),
            permanent=not _PERMANENT.isdisjoint(names),
        )

    def completion(self, reply: Mapping[str, Any]) -> Completion | None:
        if not isinstance(reply.get("choices"), list):
            return None
        choice = _first_choice(reply)
        message = _object(choice.get("message"))
        functions = [_object(call.get("function")) for call in _objects(message.get("tool_calls"))]
        functions.append(_object(message.get("function_call")))
        tokens, output_tokens = _usage(_object(reply.get("usage")))
        return Completion(
            calls=[function.get("arguments") for function in functions if function.get("name") == TOOL_NAME],
            content=_text(message.get("content")),
            truncated=choice.get("finish_reason") in ("length", "model_length"),
            discarded=choice.get("finish_reason") in ("content_filter", "abort"),
            model=reply.get("model"),
            tokens=tokens,
            output_tokens=output_tokens,
        )


def _usage(usage: Mapping[str, Any]) -> tuple[int | None, int | None]:
    prompt, completion, total = (
        int(usage[name]) if is_uint(usage.get(name)) else None
        for name in ("prompt_tokens", "completion_tokens", "total_tokens")
    )
    if prompt is None or (completion is None and total is None):
        return total, None if total is None or completion is None else min(completion, total)
    # Some servers count reasoning in the total alone. It is billed as output.
    total = max(total or 0, prompt + (completion or 0))
    return total, total - prompt


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join(str(part.get("text", "")) for part in _objects(content) if part.get("type") == "text")


def _first_choice(reply: Mapping[str, Any]) -> Mapping[str, Any]:
    return next(iter(_objects(reply.get("choices"))), {})


def _object(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def _objects(value: Any) -> list[Mapping[str, Any]]:
    return [_object(item) for item in value] if isinstance(value, list) else []
