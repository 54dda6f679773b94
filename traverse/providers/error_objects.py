"""The `error` object of OpenAI's and Anthropic's APIs. Gateways mix the two, so one reader knows both."""

import re
from typing import Any

from traverse.providers.failures import ApiError
from traverse.providers.wire import object_of

_EXHAUSTED = {
    "insufficient_quota",
    "billing_error",
    "billing_hard_limit_reached",
    "contract_spend_limit_reached",
    "credit_balance_exhausted",
    "enforced_spend_limit_reached",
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
SHARED_PARAMETER = re.compile(
    r"`?(model|tools|tool_choice|response_format|text|output_config|temperature|top_[pk]|thinking|reasoning(_effort)?)\b",
    re.IGNORECASE,
)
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
    fields = error if isinstance(error, dict) else {"message": error}
    # The more exact names come first.
    given = (object_of(fields.get("details")).get("error_code"), fields.get("code"), fields.get("type"))
    names = [name for name in given if isinstance(name, str) and name]
    if status < 300:
        numbered = str(fields.get("code"))
        named = (_STATUSES[name] for name in names if name in _STATUSES)
        status = int(numbered) if re.fullmatch("[45][0-9][0-9]", numbered) else next(named, 502)
    return ApiError(
        401 if "invalid_api_key" in names else status,
        str(fields.get("message") or ""),
        names[0] if names else None,
        exhausted=not _EXHAUSTED.isdisjoint(names),
        permanent=not _PERMANENT.isdisjoint(names) or bool(SHARED_PARAMETER.match(str(fields.get("param")))),
    )
