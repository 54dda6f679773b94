"""A provider that asks a model over HTTP. What differs between APIs is in a `WireFormat`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec

from traverse.base.notices import Code, Notice
from traverse.base.references import is_identity
from traverse.net.pool import BodyTooLarge, CertificateRefused, HttpError, HttpTimeout, Pool
from traverse.providers.config import AnswerMode, ProviderConfig
from traverse.providers.context_quotes import without_context
from traverse.providers.cuts import fills_a_context, prompt_was_cut, reasoning_took_the_cap
from traverse.providers.endpoint import Redactor, read_access, read_endpoint, read_proxy
from traverse.providers.error_objects import read_error
from traverse.providers.failures import ApiError, classify
from traverse.providers.hints import supply_hints
from traverse.providers.parser import Completion, parse_json, to_answer
from traverse.providers.prompt import prompt_for, user_message
from traverse.providers.protocol import UNREACHABLE, Answer, Failure, FailureKind, ProviderError, Raw, Request
from traverse.providers.wire import WireFormat

_MAX_REPLY_BYTES = 8 * 2**20
_MAX_DIAGNOSTIC = 400
_PROMPT_CUT = (
    "the server read only {:,} tokens of the prompt: give the model a longer context, or lower extract.chunkSize"
)


class Calls:
    """What a job's calls look like on the wire. It needs no key."""

    def __init__(self, wire: WireFormat, config: ProviderConfig, environ: Mapping[str, str]) -> None:
        self._wire = wire
        self._config = config
        self.endpoint = read_endpoint(environ, wire.variables)
        self._mode = config.answer_mode or wire.default_mode
        self.by_tool = self._mode is not AnswerMode.JSON_SCHEMA

    def body(self, request: Request) -> bytes:
        prompt = prompt_for(request, by_tool=self.by_tool)
        config = self._config
        if request.max_output_tokens:
            config = config.model_copy(update={"max_output_tokens": request.max_output_tokens})
        return msgspec.json.encode(self._wire.body(self.endpoint, config, self._mode, prompt, user_message(request)))

    def text(self, request: Request) -> str:
        """All that the model is given to read."""
        return prompt_for(request, by_tool=self.by_tool).instructions + user_message(request)


class ModelProvider:
    """Makes one request for each call and never retries. Any number of threads may share it."""

    capabilities: Mapping[str, Any] = {
        "supported": ["structured-output", "exact-excerpts", "task-specifications", "usage", "warnings"]
    }

    def __init__(self, wire: WireFormat, config: ProviderConfig, environ: Mapping[str, str]) -> None:
        self.name = config.type
        self._wire = wire
        self._config = config
        self._calls = Calls(wire, config, environ)
        endpoint = self._calls.endpoint
        self._access = read_access(environ, wire.variables)
        self._url = wire.url(endpoint, config)
        headers = {"content-type": "application/json", "user-agent": "traverse", **wire.headers(self._access, environ)}
        self._headers = {name: value for name, value in headers.items() if value}
        self._redact = Redactor(self._headers, endpoint)
        self._pool = Pool(proxy=read_proxy(environ, endpoint))

    def extract(self, request: Request, /) -> Answer:
        status, headers, text = self._post(self._calls.body(request))
        parsed = parse_json(text)
        # Some gateways wrap their error in a list.
        reply = parsed[0] if isinstance(parsed, list) and parsed else parsed
        reply = reply if isinstance(reply, dict) else {}
        error = self._wire.error(status, reply)
        completion = self._wire.completion(reply)
        if error or not 200 <= status < 300:
            error = error or ApiError(status, text, too_long=read_error(status, text).too_long)
            code = error.code and self._diagnostic(error.code)
            error = replace(error, message=self._diagnostic(error.message), code=code)
            failure = classify(error, headers, self._access)
            # A call that failed part way reports what it used, and the budget must count it.
            used = completion is not None and completion.tokens
            raise ProviderError(replace(failure, unbilled=False, throttled=False) if used else failure)
        if completion is None:
            message = f"the reply is not a model's: check {self._access.url_name} ({self._diagnostic(text)})"
            raise ProviderError(Failure(FailureKind.UNAVAILABLE, True, message))
        return self._answer(request, completion, self._raw(completion, text))

    def close(self) -> None:
        self._pool.close()

    def _answer(self, request: Request, completion: Completion, raw: Raw) -> Answer:
        by_tool = self._calls.by_tool
        if fills_a_context(completion) and prompt_was_cut(completion, self._calls.text(request)):
            # The instructions are the first to go, so even what the model did say cannot be trusted.
            raw["cutBy"] = "context"
            notice = Notice(Code.OUTPUT_TRUNCATED, _PROMPT_CUT.format(completion.prompt_tokens))
            return Answer(proposals=[], truncated=True, warnings=[notice], raw=raw)
        answer = to_answer(completion, self.name)
        if reasoning_took_the_cap(completion, len(answer["proposals"]), by_tool=by_tool):
            raw["cutBy"] = "reasoning"
        answer["proposals"] = without_context(answer["proposals"], request)
        supply_hints(answer["proposals"], request.content)
        answer["raw"] = raw
        return answer

    def _post(self, body: bytes) -> tuple[int, Mapping[str, str], str]:
        sent: list[bool] = []
        seconds = self._config.timeout_s
        origin = self._calls.endpoint.origin
        try:
            with self._pool.open(
                "POST",
                self._url,
                headers=self._headers,
                body=body,
                timeout_s=seconds,
                on_sent=lambda: sent.append(True),
            ) as response:
                return response.status, response.headers, response.read(_MAX_REPLY_BYTES).decode("utf-8-sig", "replace")
        except BodyTooLarge as error:
            failure = Failure(FailureKind.UNKNOWN, False, f"the reply from {origin} was refused: {error}")
        except CertificateRefused as error:
            message = f"nothing was sent to {origin}: {error}"
            failure = Failure(FailureKind.UNAVAILABLE, False, message, UNREACHABLE, refused=True)
        except HttpTimeout:
            message = f"no reply from {origin} within {seconds:g} s: if the model is slow, raise provider.timeoutMs"
            failure = Failure(FailureKind.TIMEOUT, True, message)
        except HttpError as error:
            message = f"no reply from {origin} ({error}): check the server and {self._access.url_name}"
            failure = Failure(FailureKind.UNAVAILABLE, True, message, None if sent else UNREACHABLE)
        raise ProviderError(replace(failure, unbilled=not sent))

    def _raw(self, completion: Completion, text: str) -> Raw:
        raw = Raw(response=self._redact(text), model=self._config.model or "", modelSource="configured")
        # A local server may report the path of its weights, which an envelope cannot carry.
        if is_identity(completion.model) and self._redact(completion.model) == completion.model:
            raw["model"] = completion.model
            raw["modelSource"] = "provider-reported"
        if completion.tokens is not None:
            raw["tokensUsed"] = completion.tokens
        if completion.output_tokens is not None:
            raw["outputTokens"] = completion.output_tokens
        return raw

    def _diagnostic(self, text: str) -> str:
        """One short, printable line. Secrets go first, as the cut could leave half of one unrecognised."""
        line = " ".join(self._redact(text)[: 10 * _MAX_DIAGNOSTIC].split())
        return "".join(filter(str.isprintable, line[:_MAX_DIAGNOSTIC]))
