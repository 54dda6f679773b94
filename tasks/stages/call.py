"""The call stage: one physical call to the provider, for one chunk or one batch of them."""

from collections.abc import Sequence
from dataclasses import replace

import structlog

from storage import keys as storage_keys
from storage.errors import StoreRefused
from storage.ledger import Change, put, rank
from storage.retrying import GaveUp
from tasks.model import tables
from tasks.model.live import Halt, PreparedPage, Unit
from tasks.model.reports import Called, Deferred, Halted, HandedBack, Recovered
from tasks.model.stored import Spend
from tasks.model.stored_run import RunStop
from tasks.runtime.body_memory import BODIES, size_of_text
from tasks.runtime.bucket_access import Cancelled
from tasks.runtime.context import Context, Done, Filed
from tasks.stages import own_key
from tasks.state import refusals
from tasks.state.archive import Archive
from tasks.state.rate_limits import ProviderGate
from traverse.engine.dispatch import Outcome, call_provider
from traverse.engine.follow_ups import SHORT_PROMPT
from traverse.errors import InvalidJob, Misconfigured
from traverse.providers.protocol import UNREACHABLE, Request
from traverse.providers.registry import likely_tokens

log = structlog.get_logger()


def call(context: Context, unit: Unit) -> Done:
    """Asks the provider about a unit's chunks, and stores the answers.

    Reports `Called`. If nothing was sent, it reports `Recovered`, `Deferred` or `Halted`. If this worker's key is
    missing or refused and another's may work, it reports `HandedBack`.
    """
    if own_key.leaves_calls(context):
        return Done(HandedBack())
    prepared_page = tables.read_one(context.ledger, context.names.parts, str(unit.page.n), PreparedPage)
    assert prepared_page
    content_type = prepared_page.snapshot.content_type
    with BODIES.room(size_of_text(prepared_page.prepared)):
        requests = context.requests(
            content_type, context.prepared(prepared_page), unit.chunks, prepared_page.follow_ups
        )
    if unit.output_cap:
        requests = [replace(request, max_output_tokens=unit.output_cap) for request in requests]
    try:
        provider = context.provider
    except (Misconfigured, InvalidJob) as error:
        if own_key.on_missing(context, str(error)):
            return Done(HandedBack())
        return Done(Halted(), [_refusal(context, f"worker {context.runtime.worker.id}: {error}")])

    keys = [context.request_key(request) for request in requests]
    # Preparation has looked for stored answers, but perhaps not for those of this worker's endpoint.
    looked_for = [prepared_page.answer_key(chunk) for chunk in unit.chunks]
    if unit.only_reuses:
        return _reuse(context, unit, keys[0])
    if unit.tries or keys != looked_for:
        stored = [answer for answer in map(context.stored_answer, keys) if answer and answer.is_whole]
        if len(stored) == len(requests):
            return Done(Recovered(), _keep_outcomes(context, unit, stored, list(map(Filed, keys)), reused=True))

    config = context.job.provider
    gate = ProviderGate(context.ledger, context.account, config.requests_per_minute, config.tokens_per_minute)
    held_back = _wait_for_slot(context, gate, unit, requests)
    if held_back:
        return Done(held_back)
    outcomes = call_provider(provider, requests)

    refusal = next((each.failure for each in outcomes if each.failure and each.failure.refused), None)
    if refusal and own_key.on_refused(context, refusal):
        if all(each.failure and each.failure.refused for each in outcomes):
            gate.settle(0, accepted=False)
            return Done(HandedBack())
        outcomes = list(map(_retryable_if_refused, outcomes))
    elif not refusal and any(outcome.answered for outcome in outcomes):
        own_key.on_accepted(context)

    archive = context.archive_holding([storage_keys.answer(key) for key in looked_for])
    writes = _store(context, archive, unit, keys, outcomes)
    failures = [outcome.failure for outcome in outcomes]
    busy = [each for each in failures if each and (each.throttled or (each.retryable and unit.in_outage))]
    tokens = sum(each.tokens for each in outcomes)
    output_tokens = sum(each.output_tokens for each in outcomes)
    metered = all(each.failure.unbilled if each.failure else each.tokens for each in outcomes)
    if busy:
        gate.slow_down(busy[0].retry_after)
    gate.settle(tokens if metered else None, accepted=not any(each and each.retryable for each in failures))

    failure = next(filter(None, failures), None)
    if failure:
        log.warning("call.failed", kind=failure.kind, code=failure.code, diagnostic=failure.message)
        if failure.refused:
            writes.append(_refusal(context, failure.message))
    turned_away = all(each and (each.throttled or (each.unbilled and each.code == UNREACHABLE)) for each in failures)
    spend = context.job.spend(int(not turned_away), tokens - output_tokens, output_tokens)
    all_reasoning = [chunk for chunk, outcome in zip(unit.chunks, outcomes, strict=True) if outcome.all_reasoning]
    will_split = bool(failure and failure.too_long) and len(requests[0].content) > SHORT_PROMPT
    return Done(Called(failures, spend, metered, all_reasoning, will_split), writes)


def _reuse(context: Context, unit: Unit, key: str) -> Done:
    """Takes an identical chunk's answer, as preparation would have, had it come a little later."""
    stored = context.stored_answer(key)
    if stored is None:
        return Done(Halted())
    # After a lost call, the answer may be the one that this page was charged for.
    saved = Spend() if unit.tries else context.job.spend(1, stored.tokens - stored.output_tokens, stored.output_tokens)
    return Done(Recovered(saved), _keep_outcomes(context, unit, [stored], [Filed(key)], reused=True))


def _wait_for_slot(
    context: Context, gate: ProviderGate, unit: Unit, requests: list[Request]
) -> Deferred | Halted | None:
    """Waits for the rate limit. None means that the call may be sent now."""
    config = context.job.provider
    likely = sum(likely_tokens(config, request) for request in requests) if config.tokens_per_minute else 0
    deferred = gate.enter(unit.reserved.tokens, likely, context.runtime.stopping.wait)
    if deferred:
        return deferred
    return Halted() if context.is_halted() else None


def _retryable_if_refused(outcome: Outcome) -> Outcome:
    """Part of a batch was answered, so the call counts. Another worker is asked for the rest."""
    if outcome.failure and outcome.failure.refused:
        return replace(outcome, failure=replace(outcome.failure, refused=False, retryable=True))
    return outcome


def _store(
    context: Context, archive: Archive, unit: Unit, keys: list[str], outcomes: Sequence[Outcome]
) -> list[Change]:
    """Stores the answers, and returns the writes for the report: the call is paid for, whatever the store does."""
    writes = []
    filed = []
    for key, outcome in zip(keys, outcomes, strict=True):
        is_owed = False
        try:
            # A cut answer is kept too: it tells a later run which pieces to look for.
            if outcome.answered and not (outcome.all_reasoning or outcome.prompt_too_long):
                archive.put_answer(key, outcome, context.run.id)
        except GaveUp:
            is_owed = True
        except Cancelled:
            is_owed = True
            context.runtime.unstored[key] = (outcome, context.run.id)
        except StoreRefused as error:
            writes.append(refusals.halt(context.run.id, error))
        filed.append(Filed(key, is_owed))
    if context.job.learns and any(outcome.answered for outcome in outcomes):
        writes += [rank(context.names.endpoints, endpoint, 0) for endpoint in context.own_endpoints]
    return [*_keep_outcomes(context, unit, outcomes, filed), *writes]


def _keep_outcomes(
    context: Context, unit: Unit, outcomes: Sequence[Outcome], filed: list[Filed], *, reused: bool = False
) -> list[Change]:
    return [
        context.keep_outcome(unit.page.n, chunk, outcome, reused=reused, filed=place)
        for chunk, outcome, place in zip(unit.chunks, outcomes, filed, strict=True)
    ]


def _refusal(context: Context, detail: str) -> Change:
    """Written with the report, so that other workers stop calling before the coordinator has heard."""
    return put(tables.HALTS, context.run.id, tables.encode(Halt(RunStop.PROVIDER_REFUSED, detail)))
