"""The `error` object of a model API. Gateways pass on one vendor's in another's API, so one reader knows them all."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from traverse.base.patterns import lazy_re
from traverse.net.errors import retry_after
from traverse.providers.failures import ApiError
from traverse.providers.wire import object_of, objects

_EXHAUSTED = {
    "insufficient_quota",
    "billing_error",
    "billing_hard_limit_reached",
    "budget_exceeded",
    "contract_spend_limit_reached",
    "credit_balance_exhausted",
    "enforced_spend_limit_reached",
    "exceeded_current_quota_error",
    "organization_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "project_spend_limit_exceeded",
}
_PERMANENT = {
    "data_residency_mismatch",
    "inference_geo_required",
    "invalid_function_parameters",
    "invalid_json_schema",
    "model_not_found",
    "organization_on_hold",
    "unknown_parameter",
    "unsupported_parameter",
    "unsupported_value",
}
# Parameters that are the same in every call. The cap is not among them: servers blame it for a page that is too long.
SHARED_PARAMETER = lazy_re(
    r"`?(model|tools|tool_choice|response_format|text|output_config|temperature|top_[pk]|thinking|reasoning(_effort)?)\b",
    re.IGNORECASE,
)
_MODE_PARAMETER = lazy_re(r"`?(tools|tool_choice|response_format|(text|output_config)\.format)\b")
# Many servers name no parameter. Their message must name a way of answering and also turn it down, since one about a
# page's length, or about one bad answer, may mention tools too.
_MODE = lazy_re(
    r"\b(response.format|json.(schema|mode)|structured outputs?|tools|tool.(choice|use|calling)|function.calling)\b",
    re.IGNORECASE,
)
_TURNED_DOWN = lazy_re(
    r"(not|n't) (\w+ )?(support|available|enabled|allowed)|un(supported|available|recognized)|requires --|must be '",
    re.IGNORECASE,
)
# Gemini and OpenRouter give these as a bare 429, like a passing shortage. LiteLLM's may be a 400 of any type.
_OUT_OF_MONEY = lazy_re("spending cap|credits are depleted|free-models-per-day", re.IGNORECASE)
_OVER_BUDGET = "Budget has been exceeded"
_TOO_LONG_CODES = {
    "context_length_exceeded",
    "exceed_context_size_error",
    "request_too_large",
    "string_above_max_length",
}
# Only OpenAI and llama.cpp have a code for it.
_TOO_LONG = lazy_re(
    r"(prompt|input) (is )?too (long|large)|maximum (context|prompt|model) length|ContextWindowExceeded"
    r"|(exceeds?|exceeded|than) (the )?(\S+ ){0,2}context (window|size|length|limit)|input token count.{0,30} exceeds"
    r"|context (window|size|length) (\w+ ){0,2}exceeded|context length (is|of) only|reduce the length of the",
    re.IGNORECASE,
)
# Groq gives a 413 for this, and OpenAI a 429. The prompt would fit the model.
_RATE = lazy_re(r"per min|\bTPM\b|rate.limit", re.IGNORECASE)
# A message may go on to quote the request, and a page's words must not stop a run.
_OWN_WORDS = 200
_DELAY = lazy_re(r"([0-9]{1,9}(?:\.[0-9]+)?)s")
# For an error inside a 200 that gives no status of its own.
_STATUSES = {
    "invalid_api_key": 401,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "model_not_found": 404,
    "rate_limit_exceeded": 429,
    "rate_limit_error": 429,
    "slow_down": 429,
    "server_is_overloaded": 503,
    "overloaded_error": 503,
    "timeout_error": 504,
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "context_length_exceeded": 400,
    "data_residency_mismatch": 400,
    "bio_policy": 400,
    "misalignment_policy_violation": 400,
}


def read_error(status: int, error: Any) -> ApiError:
    """Read an API's error object. One that came with a success status gets the status that it implies."""
    fields = error if isinstance(error, dict) else {"message": error}
    # The more exact names come first.
    given = (object_of(fields.get("details")).get("error_code"), fields.get("code"), fields.get("type"))
    names = [name for name in given if isinstance(name, str) and name]
    if status < 300:
        numbered = str(fields.get("code"))
        named = (_STATUSES[name] for name in names if name in _STATUSES)
        status = int(numbered) if re.fullmatch("[45][0-9][0-9]", numbered) else next(named, 502)
    message = str(fields.get("message") or "")
    parameter = str(fields.get("param"))
    opening = message[:_OWN_WORDS]
    blames_mode = _MODE_PARAMETER.match(parameter) or (_MODE.search(opening) and _TURNED_DOWN.search(opening))
    metadata = object_of(fields.get("metadata"))
    # OpenRouter repeats a reply's headers here, which for an error inside a 200 is the only place.
    headers = {name.lower(): str(value) for name, value in object_of(metadata.get("headers")).items()}
    # OpenRouter's moderation answers 403, though it objects to this page alone.
    if status == 403 and not {"reasons", "flagged_input"}.isdisjoint(metadata):
        return ApiError(status, message, names[0] if names else None, moderated=True)
    # OpenRouter wraps the error of the server behind it.
    too_long = _is_too_long(status, names, f"{opening} {str(metadata.get('raw', ''))[: 2 * _OWN_WORDS]}")
    # OpenAI answers 429 for a request that is larger than a whole minute's tokens, which no wait can fix.
    if status == 429 and opening.startswith("Request too large"):
        status = 413
    read = ApiError(
        401 if "invalid_api_key" in names else status,
        message,
        names[0] if names else None,
        exhausted=not _EXHAUSTED.isdisjoint(names) or _OVER_BUDGET in opening,
        permanent=not _PERMANENT.isdisjoint(names) or bool(SHARED_PARAMETER.match(parameter)),
        wrong_mode=bool(blames_mode),
        too_long=too_long,
        retry_after=retry_after(headers),
    )
    return _with_details(read, fields)


def _is_too_long(status: int, names: list[str], words: str) -> bool:
    if status in (401, 402, 403, 429) or _RATE.search(" ".join([words, *names])):
        return False
    return status == 413 or not _TOO_LONG_CODES.isdisjoint(names) or bool(_TOO_LONG.search(words))


def _with_details(error: ApiError, fields: Mapping[str, Any]) -> ApiError:
    """Google's `status` and `details`, which its OpenAI-compatible endpoint sends too."""
    details = objects(fields.get("details"))
    name = fields.get("status")
    reasons = [str(detail["reason"]) for detail in details if detail.get("reason")]
    quotas = [quota for detail in details for quota in objects(detail.get("violations"))]
    blamed = [str(fault.get("field")) for detail in details for fault in objects(detail.get("fieldViolations"))]
    delays = [float(found[1]) for detail in details if (found := _DELAY.fullmatch(str(detail.get("retryDelay"))))]
    # Every quota error speaks of billing and names a short delay, a daily one too.
    spent = any("PerDay" in str(quota.get("quotaId")) or quota.get("quotaValue") in (0, "0") for quota in quotas)
    spent = spent or (not delays and bool(_OUT_OF_MONEY.search(error.message)))
    return replace(
        error,
        # A key that is wrong or has expired is a 400.
        status=401 if any(reason.startswith("API_KEY_") for reason in reasons) else error.status,
        code=next(iter(reasons), None) or error.code or (name if isinstance(name, str) else None),
        exhausted=error.exhausted or (error.status == 429 and spent),
        permanent=error.permanent
        or name == "FAILED_PRECONDITION"
        or any(not field.startswith(("contents", "messages")) for field in blamed),
        retry_after=max(delays, default=error.retry_after),
    )
