import json
import time
from pathlib import Path

import pytest

from tests.support.model_server import TOOL, Reply, completion, tool_call
from traverse.providers.protocol import ProviderError, Request

CASES = [json.loads(line) for line in Path(__file__).with_name("answers.jsonl").read_text().splitlines()]
ITEM = {"fieldPath": "price", "excerpt": "Price: $45", "value": 45}
ONE = json.dumps({"proposals": [ITEM]})
KEY = "test-key-0123456789abcdef"
FLAGS = {"truncated": "output-truncated", "missingToolCall": "missing-tool-call", "unusable": "unusable-answer"}


def outcome(answer):
    return "+".join(name for flag, name in FLAGS.items() if answer.get(flag)) or "answered"


def said(finish_reason="stop", **message):
    return Reply(body=completion(message, finish_reason=finish_reason))


def failure_of(call, *arguments, **keys):
    with pytest.raises(ProviderError) as caught:
        call(*arguments, **keys)
    return caught.value.failure


@pytest.mark.parametrize("mode", ["json-schema", "forced-tool", "optional-tool"])
@pytest.mark.parametrize("case", [case for case in CASES if case["api"] == "openai"], ids=lambda case: case["name"])
def test_each_field_case_has_its_outcome_after_one_request(ask, server, case, mode):
    reply = Reply(case["status"], case["headers"], case["body"])
    if case["expected"].startswith("failure"):
        failure = failure_of(ask, reply, answerMode=mode)
        assert f"failure:{failure.kind}:{str(failure.retryable).lower()}" == case["expected"]
        assert failure.retry_after == case.get("retryAfterSeconds")
    else:
        answer = ask(reply, answerMode=mode)
        assert outcome(answer) in [case["expected"], *case.get("alsoAcceptable", [])]
        if "proposalCount" in case:
            assert len(answer["proposals"]) == case["proposalCount"]
        if "totalTokens" in case:
            assert answer["raw"]["tokensUsed"] == case["totalTokens"]
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("reply", "expected", "count"),
    [
        (said(content=ONE), "answered", 1),
        (said(content=[{"type": "thinking", "text": "{"}, {"type": "text", "text": ONE}]), "answered", 1),
        (said(content=f'<think>```json\n{{"proposals": 1}}```</think>\n{ONE}'), "answered", 1),
        (said(content=f'<tool_call>{{"name": "{TOOL}", "arguments": {ONE}}}</tool_call>'), "answered", 1),
        (said(content=ONE.replace("Price: ", "Price:\n")), "answered", 1),
        (said(content=json.dumps({"proposals": json.dumps([ITEM])})), "answered", 1),
        (said(content=ONE, tool_calls=[tool_call('{"proposals": []}')]), "answered", 0),
        (said(tool_calls=[tool_call(ONE), tool_call(ONE)]), "answered", 2),
        (said(tool_calls=[tool_call(ONE), tool_call("{")]), "unusable-answer", 1),
        (said(content=ONE, tool_calls=[tool_call(None)]), "unusable-answer", 0),
        (said(content='{"proposals": [{"value": 1}, 7]}'), "unusable-answer", 0),
        (said(content='{"proposals": ' + "[" * 100_000), "unusable-answer", 0),
        (said("content_filter", content=ONE), "unusable-answer", 0),
        (said(tool_calls=[tool_call(ONE, name="other")]), "missing-tool-call", 0),
        (said(content='I could say {"proposals": []}, but will not.'), "missing-tool-call", 0),
        (Reply(body={"choices": []}), "missing-tool-call", 0),
        (Reply(body={"choices": [{"message": 3}], "usage": "none"}), "missing-tool-call", 0),
        (
            said("length", content=ONE[:-2] + ', {"fieldPath": "price", "excerpt": "P", "value": 4'),
            "output-truncated",
            1,
        ),
        (said("length", content="<think>Well"), "output-truncated", 0),
    ],
)
def test_only_a_readable_list_counts_as_answered(ask, reply, expected, count):
    answer = ask(reply)

    assert (outcome(answer), len(answer["proposals"])) == (expected, count)


def test_malformed_items_are_counted_and_the_rest_kept(ask):
    bad = [None, ITEM | {"excerpt": " "}, ITEM | {"value": float("nan")}, ITEM | {"value": "\ud83d"}]
    answer = ask([*bad, ITEM | {"value": None, "confidence": 0.5, "occurrenceHint": 2, "extractor": "forged"}])

    assert answer["malformedToolItems"] == {"dropped": 4, "total": 5}
    assert len(answer["warnings"]) == 4
    assert answer["proposals"] == [
        {
            "fieldPath": "price",
            "candidateValue": None,
            "extractor": "openai-compatible",
            "provenance": {"excerpt": "Price: $45"},
            "confidence": 0.5,
            "occurrenceHint": 2,
        }
    ]


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ({"prompt_tokens": 10, "completion_tokens": 5}, (15, 5)),
        ({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 40}, (40, 30)),
        ({"total_tokens": 40}, (40, None)),
        ({"prompt_tokens": 10}, (None, None)),
        ({"prompt_tokens": -1, "completion_tokens": True}, (None, None)),
    ],
)
def test_usage_counts_each_token_once_or_is_left_unknown(ask, usage, expected):
    raw = ask(Reply(body=completion({"content": ONE}) | {"usage": usage}))["raw"]

    assert (raw.get("tokensUsed"), raw.get("outputTokens")) == expected


@pytest.mark.parametrize(
    ("reported", "expected"),
    [("tiny-2", ("tiny-2", "provider-reported")), ("/m/a b.gguf", ("tiny", "configured")), (7, ("tiny", "configured"))],
)
def test_the_reported_model_is_recorded_if_an_envelope_can_carry_it(ask, reported, expected):
    raw = ask(Reply(body=completion({"content": ONE}, model=reported)))["raw"]

    assert (raw["model"], raw["modelSource"]) == expected


@pytest.mark.parametrize(
    ("reply", "kind", "flags"),
    [
        (Reply(429), "rate-limit", "retryable throttled unbilled"),
        (Reply(429, body={"error": {"code": "project_spend_limit_exceeded"}}), "rate-limit", "refused unbilled"),
        (Reply(429, {"x-should-retry": "false"}), "rate-limit", "unbilled"),
        (Reply(402), "rate-limit", "refused unbilled"),
        (Reply(403), "authentication", "refused unbilled"),
        (Reply(404, body={"error": "model not found"}), "invalid-request", "refused unbilled"),
        (Reply(307, {"location": "/v2/chat/completions"}), "invalid-request", "refused unbilled"),
        (Reply(400, body={"error": {"code": "context_length_exceeded"}}), "invalid-request", "unbilled"),
        (Reply(400, body=[{"error": {"code": "unsupported_parameter"}}]), "invalid-request", "refused unbilled"),
        (Reply(400, body={"error": {"message": "rate limit timeout"}}), "invalid-request", "unbilled"),
        (Reply(500), "unavailable", "retryable unbilled"),
        (Reply(503), "unavailable", "retryable throttled unbilled"),
        (Reply(504), "timeout", "retryable"),
        (Reply(200, body={"choices": [{"error": {"code": 429}}]}), "rate-limit", "retryable throttled unbilled"),
        (Reply(200, body={"error": {"type": "insufficient_quota"}}), "rate-limit", "refused unbilled"),
        (Reply(200, body="<html>Sign in</html>"), "unavailable", "retryable"),
        (Reply(200, body=b" " * (9 * 2**20)), "unknown", ""),
        (Reply(0), "unavailable", "retryable"),
    ],
)
def test_a_failure_says_whether_to_retry_and_what_it_cost(ask, server, reply, kind, flags):
    failure = failure_of(ask, reply)

    assert failure.kind == kind
    assert [
        name for name in ("retryable", "throttled", "refused", "unbilled") if getattr(failure, name)
    ] == flags.split()
    assert len(server.requests) == 1


def test_the_more_exact_retry_delay_wins(ask):
    assert failure_of(ask, Reply(429, {"retry-after": "2", "retry-after-ms": "1500"})).retry_after == 1.5


def test_a_server_that_is_down_cost_nothing(server, ask):
    server.shutdown()
    server.server_close()
    failure = failure_of(ask, [])

    assert (failure.kind, failure.retryable, failure.unbilled) == ("unavailable", True, True)
    assert "OPENAI_BASE_URL" in failure.message


def test_a_call_that_ran_out_of_time_may_have_been_billed(server, connect):
    server.answer = lambda chunk: time.sleep(30) or []
    failure = failure_of(connect(timeoutMs=500).extract, Request("a", "text", [{"path": "a", "type": "string"}]))

    assert (failure.kind, failure.retryable, failure.unbilled) == ("timeout", True, False)


def test_a_key_that_the_server_repeats_is_kept_nowhere(ask):
    environ = {"OPENAI_API_KEY": KEY}
    error = {"error": {"message": f"Bad\n\x1b[31m key {KEY} or sk-abc***wxyz", "code": KEY}}
    failure = failure_of(ask, Reply(401, body=error), environ)
    cut = failure_of(ask, Reply(502, body="x" * 390 + KEY), environ)
    answer = ask(Reply(body=completion({"content": ONE}, model=KEY)), environ)

    assert failure.message.endswith("(status 401: Bad [31m key [redacted] or [redacted])")
    assert KEY[:8] not in repr([failure, cut, answer])
