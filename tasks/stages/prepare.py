"""The prepare stage: from a snapshot to stored prepared text, and for each chunk a stored answer or a price."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial
from itertools import compress
from typing import NamedTuple

from storage import keys
from storage.ledger import put
from tasks.model import tables
from tasks.model.live import TRIES, PreparedPage, Unit
from tasks.model.reports import SNAPSHOT_ARCHIVED, Dropped, PrepareReport
from tasks.model.stored import Extracted, Spend, Status
from tasks.model.templates import Candidate, KnownGroup
from tasks.runtime import parsing, template_work
from tasks.runtime.body_memory import BODIES, size_to_prepare
from tasks.runtime.context import Context, Done
from tasks.runtime.process_pool import ChildFailed
from tasks.runtime.selecting import prepare_and_select
from tasks.stages.learn import learn_group
from tasks.stages.runner import alone, each
from tasks.stages.stored_answers import StoredAnswers
from tasks.state import templates
from tasks.state.archive import Archived, Damaged, text_digest
from traverse import envelope
from traverse.base.prepared import MissingExtractor, PreparationFailed, Prepared
from traverse.engine import assembly
from traverse.engine.selecting import reads_markup
from traverse.fetch import urls
from traverse.fetch.bodies import SMALL_BYTES
from traverse.fetch.snapshot import Snapshot, SnapshotInfo, snapshot_ref
from traverse.providers.config import RULES
from traverse.providers.protocol import Request
from traverse.providers.registry import likely_tokens, token_bounds

# Gives the groups of a site that have rules.
_Groups = Callable[[str], list[KnownGroup]]


class _Parsed(NamedTuple):
    """A page of which nothing is stored yet."""

    record: PreparedPage
    text: str
    requests: list[Request]
    # Without its estimates, which depend on the stored answers.
    report: PrepareReport


def prepare(context: Context, units: dict[str, Unit]) -> list[Done]:
    """Prepares each unit's snapshot and stores the text, or for a unit with a group reviews it.

    Reports `Dropped` for a snapshot that is damaged or cannot be prepared, and `Broke` if the parser crashes, so that
    the unit is tried again.
    """
    if any(unit.group for unit in units.values()):
        return each(learn_group)(context, units)
    snapshots = (unit.page.snapshot for unit in units.values() if unit.page.snapshot)
    sizes = (size_to_prepare(snapshot, context.job.fetch.max_bytes) for snapshot in snapshots)
    # Small pages never wait for room, however many share a message.
    with BODIES.room(sum(size for size in sizes if size > SMALL_BYTES)):
        parse = partial(_parse_page, context, cache(partial(templates.known_groups, context.ledger, context.names)))
        pages = [alone(context, unit_id, unit, partial(parse, unit)) for unit_id, unit in units.items()]
        records = [page.record for page in pages if isinstance(page, _Parsed)]
        # The later stages count on these pins.
        answer_keys = [key for record in records for key in record.answer_keys]
        answers = StoredAnswers(context, answer_keys, also_pin=[keys.text(record.digest) for record in records])
        return [
            page if isinstance(page, Done) else alone(context, unit_id, unit, partial(_store, answers, unit, page))
            for (unit_id, unit), page in zip(units.items(), pages, strict=True)
        ]


def _parse_page(context: Context, groups_of: _Groups, unit: Unit) -> _Parsed | Done:
    page = unit.page
    job = context.job
    assert page.snapshot
    try:
        snapshot = context.archive.snapshot(page.snapshot)
        prepared, content, shape, read = _parse(context, groups_of, page.n, snapshot)
    except Damaged as error:
        # Left in place, the record would have the site answer "not modified" for bytes that are gone.
        context.archive.forget_latest(page.url)
        reason = SNAPSHOT_ARCHIVED if isinstance(error, Archived) else "snapshot-damaged"
        return Done(Dropped(Status.FAILED, reason, str(error), retry=True, refetch=True))
    except PreparationFailed as error:
        return _failed(context, page.snapshot, error, retry=isinstance(error, MissingExtractor))
    except ChildFailed as error:
        if not error.timed_out and unit.tries + 1 < TRIES:
            raise
        failure = PreparationFailed(str(error), unexpected=not error.timed_out)
        return _failed(context, page.snapshot, failure, retry=not error.timed_out)

    requests = context.requests(page.snapshot.content_type, prepared, range(len(prepared.chunks)))
    endpoints = context.callers_endpoints()
    answers = [context.request_key(request, endpoints) for request in requests]
    digest = text_digest(prepared.text)
    candidate = None
    if shape and _is_all_sent(context, prepared):
        candidate = Candidate(context.division_key(digest, endpoints), read=read)
    record = PreparedPage(replace(prepared, text=""), digest, page.snapshot, answers, candidate=candidate)
    row = context.previous.row(page.url, unit.rows_before)
    record.previous = row.extracted if row else None
    unmatched = [selector for selector in job.extract.keep if selector not in prepared.matched_keep]
    report = PrepareReport([], Spend(), shape, unmatched)
    if content:
        report.content_key = content.key
        report.has_canonical = content.is_declared
    return _Parsed(record, prepared.text, requests, report)


def _store(answers: StoredAnswers, unit: Unit, parsed: _Parsed) -> Done:
    """Stores a page's text, and finds for each chunk an answer or a price."""
    context = answers.context
    job = context.job
    record, text, requests, report = parsed
    if record.previous and record.previous.text_digest == record.digest:
        answers.archive.keep_text(text, record.digest)
    else:
        answers.archive.put_text(text, record.digest)
    copies = context.previous.answers(record.previous)
    candidate = record.candidate
    division = copies.divisions.get(candidate.key) if candidate else None
    writes = []
    for request, key in zip(requests, record.answers, strict=True):
        # A page that a template answered last time had no stored answers, and needs none now.
        stored = None if division else answers.find(key, copies)
        if stored:
            writes.append(context.keep_outcome(unit.page.n, request.chunk_index, stored, reused=True))
            report.saved += job.spend(1, stored.tokens - stored.output_tokens, stored.output_tokens)
        report.estimates.append(None if stored else job.spend(1, *token_bounds(job.provider, request)))
    if candidate and any(report.estimates):
        candidate.reused = division or answers.find_division(candidate.key)
        candidate.likely = _likely_spend(context, compress(requests, report.estimates))
        if candidate.reused:
            report.estimates = [None] * len(requests)
    if not (candidate and any(report.estimates)):
        report.shape = None
    if job.provider.type != RULES:
        priced = (chunk for chunk, cost in enumerate(report.estimates) if cost)
        report.keys = {chunk: tables.sent_key(record.answers[chunk]) for chunk in priced}
    return Done(report, [*writes, put(context.names.parts, str(unit.page.n), tables.encode(record))])


def _parse(context: Context, groups_of: _Groups, n: int, snapshot: Snapshot) -> template_work.Parsed:
    job = context.job
    if job.learns and snapshot.content_type == "html" and urls.normalize(snapshot.url):
        groups = groups_of(urls.origin(snapshot.url))
        question = template_work.Question(job.target_schema, job.preparation)
        return context.runtime.isolate(template_work.prepare_and_read, question, n, snapshot, groups)
    if reads_markup(job.provider.rules):
        settings = (job.provider.rules, job.provider.timeout_s, job.extract.max_content_chars)
        return template_work.Parsed(*context.runtime.isolate(prepare_and_select, snapshot, job.preparation, *settings))
    return template_work.Parsed(*context.runtime.isolate(parsing.prepare_page, snapshot, job.preparation))


def _is_all_sent(context: Context, prepared: Prepared) -> bool:
    """Rules read a whole page, so the model can check them only on a page that the job's limits do not cut."""
    builder = context.builder("html")
    return not prepared.capped and all(builder.seen(span, prepared) == span for span in prepared.chunks)


def _likely_spend(context: Context, requests: Iterable[Request]) -> Spend:
    job = context.job
    return sum((job.spend(1, likely_tokens(job.provider, request), 0) for request in requests), Spend())


def _failed(context: Context, snapshot: SnapshotInfo, error: PreparationFailed, *, retry: bool) -> Done:
    """Stores the envelope that `extract()` would give. It has no prepared text, so its row names none."""
    result = assembly.failed(
        *(assembly.UNEXPECTED if error.unexpected else assembly.UNPREPARED),
        str(error),
        provider=context.run.provider,
        source_ref=snapshot_ref(snapshot),
        snapshot_ref=None,
        run_id=assembly.new_run_id(),
        extracted_at=assembly.timestamp(context.run.created_at),
    )
    pack = context.archive.put_envelopes(context.run.id, [envelope.dumps(result.envelope)])
    extracted = Extracted(pack, line=0, text_digest="", artifact_ref="", answers=[], values_digest="")
    return Done(Dropped(Status.FAILED, "preparation-failed", str(error), retry=retry, extracted=extracted))
