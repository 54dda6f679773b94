"""The assembly stage: from a page's answers to its stored envelope."""

import json
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import msgspec
import structlog

from storage import keys
from storage.ledger import Change, put
from tasks.model import tables
from tasks.model.live import PageCalls, PreparedPage, Unit
from tasks.model.remedies import ATTACHMENT_UNREAD, NEEDS_OCR, TEXT_UNREAD
from tasks.model.reports import Assembled, FollowUps
from tasks.model.stored import Spend, Status
from tasks.model.titles import short_values, title_of
from tasks.runtime.body_memory import BODIES, size_of_text
from tasks.runtime.context import Context, Done, Endpoints, Filed
from tasks.stages.findings import findings
from tasks.stages.remedies import detail_of
from tasks.stages.runner import logged
from tasks.stages.stored_answers import StoredAnswers
from tasks.state import sole_run
from tasks.state.previous_run import Copies
from traverse import envelope
from traverse.engine import assembly, follow_ups
from traverse.engine.asks import Ask, all_asks
from traverse.engine.cost_guard import Stop
from traverse.engine.dispatch import Outcome
from traverse.engine.division import Division, as_asked, asks_after_miss, first_asks
from traverse.engine.parts import Part, parts_of
from traverse.engine.result import Result
from traverse.fetch.bodies import Reserve
from traverse.fetch.snapshot import snapshot_ref
from traverse.providers.config import RULES
from traverse.providers.registry import token_bounds

log = structlog.get_logger()

_STATUS = {"success": Status.SUCCESS, "partial": Status.PARTIAL, "failure": Status.FAILED}
# A page's own limits would stop it at the same place again.
_OWN_LIMITS = (Stop.MAX_PROVIDER_CALLS, Stop.MAX_TOTAL_TOKENS)


class _Envelopes(NamedTuple):
    """What one message's pages have yet to store."""

    lines: list[str]
    answers: list[str]


def assemble(context: Context, units: dict[str, Unit]) -> list[Done]:
    """Builds each unit's envelope, and stores them as one pack. Returns a report for each unit, in order.

    A page whose answers were cut or misquoted gets no envelope yet. It reports `FollowUps`, and comes here again.
    """
    values = context.ledger.read(context.names.page_calls, [str(unit.page.n) for unit in units.values()])
    pages = [msgspec.json.decode(value or "", type=PageCalls) for value in values]
    wanted = [key for page_calls in pages for key in _part_keys(page_calls)]
    parts = dict(zip(wanted, context.ledger.read(context.names.parts, wanted), strict=True))
    envelopes = _Envelopes([], [])
    teachers = cache(context.teachers)
    results: list[Done] = []
    for (unit_id, unit), page_calls in zip(units.items(), pages, strict=True):
        with logged(context, unit_id, unit), BODIES.room() as reserve:
            results.append(_Page(context, page_calls, parts, reserve).conclude(envelopes, teachers))
    if envelopes.lines:
        pack = context.archive.put_envelopes(context.run.id, envelopes.lines + envelopes.answers)
        for done in results:
            if isinstance(done.report, Assembled):
                extracted = done.report.extracted
                extracted.pack = pack
                extracted.answers_line = len(envelopes.lines) + extracted.line
    return results


def _part_keys(page_calls: PageCalls) -> list[str]:
    """The keys of a page's record and of its outcomes, in the run's `parts` table."""
    n = page_calls.page.n
    return [str(n), *(tables.outcome_key(n, chunk) for chunk in range(len(page_calls.states)))]


def _division(record: PreparedPage, page_calls: PageCalls) -> Division | None:
    """A page's rules count once a review has chosen them, in this run or an earlier one."""
    candidate = record.candidate
    if candidate and candidate.read and page_calls.template:
        return candidate.read.division
    return candidate.reused if candidate else None


class _Page:
    """A page whose calls have all ended."""

    def __init__(self, context: Context, page_calls: PageCalls, parts: dict[str, str | None], reserve: Reserve) -> None:
        stored_page, *stored_outcomes = (parts[key] for key in _part_keys(page_calls))
        prepared_page = tables.decode(stored_page, PreparedPage)
        assert prepared_page
        self.context = context
        self.calls = page_calls
        self.record = prepared_page
        reserve(size_of_text(prepared_page.prepared))
        self.prepared = context.prepared(prepared_page)
        self.builder = context.builder(prepared_page.snapshot.content_type)
        self.asks = all_asks(self.builder, self.prepared, prepared_page.follow_ups)
        kept: list[dict[str, Any]] = [json.loads(value) if value else {} for value in stored_outcomes]
        self.outcomes = [Outcome.from_json(each) if each else None for each in kept]
        self.whole_answers = {
            number: msgspec.Raw(stored or "")
            for number, (stored, outcome) in enumerate(zip(stored_outcomes, self.outcomes, strict=True))
            if outcome and outcome.is_whole
        }
        self.filed = {number: Filed(*each["filed"]) for number, each in enumerate(kept) if "filed" in each}
        for number, filed in self.filed.items():
            prepared_page.set_answer_key(number, filed.key)
        self.division = _division(prepared_page, page_calls)
        if self.division:
            paths = [field["path"] for field in context.job.target_schema]
            self.outcomes = [
                as_asked(ask, outcome, paths) if ask.fields else None
                for ask, outcome in zip(self.asks, self.outcomes, strict=True)
            ]

    def conclude(self, envelopes: _Envelopes, teachers: Callable[[], Endpoints]) -> Done:
        """Asks for more, or adds the page's envelope to `envelopes`."""
        context = self.context
        if self.division and self.division.fields and not self.record.follow_ups:
            return self._follow_up(first_asks(self.division, self.prepared))
        more = follow_ups.pieces_to_ask(self.prepared, self.asks, self.outcomes)
        if more:
            return self._follow_up(more)
        parts = parts_of(self.prepared, self.asks, self.outcomes, self.division)
        result = self._result()
        if context.job.provider.type != RULES:
            more = follow_ups.quotes_to_ask(self.asks, [part.answered_by for part in parts], result.dropped)
        if self.division and not more and result.envelope["result"]["outcome"]["status"] == "success":
            more = asks_after_miss(self.prepared, self.asks, result.proposals, self.division.conclusive)
        if more:
            return self._follow_up(more)

        owed = [number for number, filed in self.filed.items() if filed.is_owed]
        for number in [*owed, *follow_ups.prompts_to_remember(self.asks, self.outcomes)]:
            outcome = self.outcomes[number]
            assert outcome
            context.archive.put_answer(self.record.answer_key(number), outcome, context.run.id)
        writes = self._store_division(teachers)
        envelopes.answers.append(self._copies().line())
        report = self._report(result, parts, len(envelopes.lines))
        log.info("page.extracted", status=report.status, proposals=report.extracted.proposals)
        envelopes.lines.append(envelope.dumps(result.envelope))
        return Done(report, writes)

    def _copies(self) -> Copies:
        copies = Copies({self.record.answer_key(number): answer for number, answer in self.whole_answers.items()})
        if self.division and self.record.candidate:
            copies.divisions[self.record.candidate.key] = self.division
        return copies

    def _store_division(self, teachers: Callable[[], Endpoints]) -> list[Change]:
        context = self.context
        candidate = self.record.candidate
        if not (self.division and candidate) or candidate.reused:
            return []
        archive = context.archive_holding([keys.answer(candidate.key)])
        # It belongs to the endpoints that taught the template, which may not be those that preparation expected.
        candidate.key = context.division_key(self.record.digest, teachers())
        archive.put_division(candidate.key, self.division, context.run.id)
        return [sole_run.note_answer(context.run.id, candidate.key)]

    def _follow_up(self, more: list[Ask]) -> Done:
        context = self.context
        job = context.job
        record = self.record
        numbers = range(len(self.asks), len(self.asks) + len(more))
        record.follow_ups += more
        requests = context.requests(record.snapshot.content_type, self.prepared, numbers, record.follow_ups)
        report = FollowUps([], Spend())
        writes = []
        endpoints = context.callers_endpoints()
        answers = [context.request_key(request, endpoints) for request in requests]
        record.follow_up_answers += answers
        # The call stage counts on these pins.
        stored_answers = StoredAnswers(context, answers)
        copies = context.previous.answers(record.previous)
        for number, ask, request, key in zip(numbers, more, requests, answers, strict=True):
            # The same question again is asked because its stored answer will not do.
            is_repeat = ask.parent is not None and ask.span == self.asks[ask.parent].span and not ask.misquoted
            stored = None if is_repeat else stored_answers.find(key, copies)
            if stored:
                writes.append(context.keep_outcome(self.calls.page.n, number, stored, reused=True))
                report.saved += job.spend(1, stored.tokens - stored.output_tokens, stored.output_tokens)
            elif not is_repeat and job.provider.type != RULES:
                report.keys[number] = tables.sent_key(key)
            report.estimates.append(None if stored else job.spend(1, *token_bounds(job.provider, request)))
        log.info("page.followed_up", asks=len(more), reused=report.estimates.count(None))
        return Done(report, [*writes, put(context.names.parts, str(self.calls.page.n), tables.encode(record))])

    def _result(self) -> Result:
        run = self.context.run
        reference = snapshot_ref(self.record.snapshot)
        return assembly.assemble(
            self.builder,
            self.prepared,
            self.outcomes,
            provider=run.provider,
            source_ref=reference,
            snapshot_ref=reference,
            run_id=assembly.new_run_id(),
            extracted_at=assembly.timestamp(run.created_at),
            calls=self.calls.calls,
            tokens=self.calls.spend.tokens,
            limits=run.limits,
            stop=self.calls.stop,
            follow_ups=self.record.follow_ups,
            division=self.division,
        )

    def _report(self, result: Result, parts: list[Part], line: int) -> Assembled:
        outcome = result.envelope["result"]["outcome"]
        stop = self.calls.stop
        second_tries = (each for ask, each in zip(self.asks, self.outcomes, strict=True) if each and ask.misquoted)
        mendable = any(self._is_mendable(part) for part in parts) or any(
            each.failure and (each.failure.retryable or each.failure.refused) for each in second_tries
        )
        stopped_by_run = stop is not None and stop not in _OWN_LIMITS
        needs_ocr = bool(self.prepared.unread_scans)
        reason = outcome.get("reason") or outcome.get("code")
        if needs_ocr and reason == "content-truncated":
            reason = NEEDS_OCR
        lost = self.prepared.lost_attachments
        if lost and reason == "content-truncated":
            reason = ATTACHMENT_UNREAD
        if self.prepared.lost_text and reason == "content-truncated":
            reason = TEXT_UNREAD
        needs_extra = needs_ocr or any(loss.needs_extra for loss in lost)
        extracted = findings(self.context, result, self.record.answer_keys, line)
        extracted.title = title_of(self.prepared.text)
        extracted.short_values = short_values(each["candidateValue"] for each in result.proposals)
        return Assembled(
            _STATUS[outcome["status"]],
            extracted,
            reason=reason,
            detail=detail_of(result, parts, stop, self.prepared),
            retry=mendable or stopped_by_run or needs_extra,
        )

    def _is_mendable(self, part: Part) -> bool:
        """Asking again can mend a failed call or a model's bad answer, but not a request that the API finds wrong."""
        if part.failure:
            return part.failure.retryable or part.failure.refused or part.failure.too_long
        if part.outcome is None or part.outcome.is_whole:
            return False
        return self.context.job.provider.type != RULES
