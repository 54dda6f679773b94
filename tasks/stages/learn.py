"""The review of a group, which is a unit of the prepare stage: learn from the model, and decide on waiting pages."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec
import structlog

from storage import keys
from storage.ledger import Change, put
from tasks.model import tables
from tasks.model.live import PreparedPage, Unit
from tasks.model.reports import LearnReport
from tasks.model.stored import Record, Spend
from tasks.model.stored_run import Checks
from tasks.model.templates import AnsweredPage, Candidate, Group, Learning, PageReading
from tasks.runtime import template_work
from tasks.runtime.context import Context, Done
from tasks.runtime.process_pool import ChildFailed
from tasks.runtime.template_work import Answered, Question, Source
from tasks.state import templates
from tasks.state.archive import Damaged
from traverse.base import canonical_json
from traverse.templates.decision import Plan, decide, first_examples, lacks_examples
from traverse.templates.layout import is_alike
from traverse.templates.report import tallies, unlearned
from traverse.templates.state import Choice, Learned, Order

log = structlog.get_logger()

_RECORDS_PER_READ = 100


def learn_group(context: Context, unit: Unit) -> Done:
    """Learns from a group's new examples, and reports which of its pages rules answer and which need the model."""
    group = unit.group
    assert group
    schema = context.job.target_schema
    taught_by = canonical_json.digest(sorted(context.teachers()))[-12:]
    learning = _learning(context, group, taught_by)
    checks_before = tallies(learning.learned)
    if group.examples:
        _learn(context, group, learning, taught_by)

    pages = _WaitingPages(context, learning)
    numbers = [member.n for member in group.waiting]
    report = LearnReport(learning.template, answered={}, ask=[], unruled=[])
    if lacks_examples(learning.learned):
        report.ask = first_examples(learning.learned, pages.orders(numbers))
    else:
        report.unruled = pages.read_all(numbers)
    if pages.read:
        readings = [each.reading for each in pages.read.values()]
        decision = decide(schema, learning.learned, readings, closing=unit.closing)
        learning.learned = decision.learned
        report.ask = decision.ask
        for n, plan in decision.answered.items():
            if pages.divide(n, plan):
                report.answered[n] = pages.likely[n]
            else:
                report.unruled.append(n)
        if any(plan.ask for plan in decision.answered.values()):
            report.unlearned = unlearned(schema, learning.learned)
    report.check_every = learning.learned.check_every
    report.checks = {
        path: Checks(*tally) - Checks(*checks_before.get(path, ())) for path, tally in tallies(learning.learned).items()
    }
    if group.examples:
        templates.save(context.archive, context.job, group, learning)
    stored = tables.encode(learning)
    report.revision = templates.revision_digest(stored)
    return Done(report, [put(context.names.learning, group.key, stored), *pages.writes.values()])


def _learning(context: Context, group: Group, taught_by: str) -> Learning:
    """What the group has learned so far, or else what an earlier run learned of its layout from the same model."""
    learning = tables.read_one(context.ledger, context.names.learning, group.key, Learning)
    if learning:
        return learning
    for template in templates.stored(context.archive, context.job, group.site):
        if template.learned and template.taught_by == taught_by and is_alike(template.layout, group.layout):
            return Learning(template.id, taught_by, template.learned)
    return Learning(_new_id(group, taught_by), taught_by, Learned())


def _new_id(group: Group, taught_by: str) -> str:
    return canonical_json.digest([group.site, group.layout, taught_by])[-12:]


def _learn(context: Context, group: Group, learning: Learning, taught_by: str) -> None:
    # The workers of the call stage may have changed since the group's template was chosen.
    if learning.taught_by != taught_by:
        learning.template = _new_id(group, taught_by)
        learning.taught_by = taught_by
    new = list(_answered(context, group.examples))
    earlier = list(_answered(context, learning.examples))
    question = Question(context.job.target_schema, context.job.preparation)
    learning.learned = context.runtime.isolate(template_work.learn_from, question, learning.learned, new, earlier)
    wanted = set(learning.learned.wanted_examples())
    learning.examples = [each for each in learning.examples + group.examples if each.n in wanted]


def _answered(context: Context, examples: Sequence[AnsweredPage]) -> Iterator[Answered]:
    for each in examples:
        # Learning can do without an example, and `verify` reports the damage.
        with suppress(Damaged):
            envelope = json.loads(context.archive.envelopes(context.run.id, each.pack)[each.line])
            source = Source(each.n, context.archive.snapshot(each.snapshot), each.text_digest)
            yield Answered(source, envelope["result"]["proposals"])


class _Waiting(Record):
    """The little that a review needs of most pages' `PreparedPage`. Decoding skips the rest."""

    candidate: Candidate | None = None


class _WaitingPages:
    """What the rules found on each page. A page is parsed again only if the rules have changed since it was read."""

    def __init__(self, context: Context, learning: Learning) -> None:
        self._context = context
        self._template = learning.template
        self._edition = learning.learned.edition
        self._learning = tables.encode(learning)
        self._question = Question(context.job.target_schema, context.job.preparation)
        self.read: dict[int, PageReading] = {}
        self.likely: dict[int, Spend] = {}
        self.writes: dict[int, Change] = {}

    def orders(self, numbers: list[int]) -> list[Order]:
        return [(_whole(value).snapshot.fetched_at, n) for n, value in self._records(numbers)]

    def read_all(self, numbers: list[int]) -> list[int]:
        """Returns the pages that cannot be read."""
        unreadable = []
        for n, value in self._records(numbers):
            candidate = msgspec.json.decode(value, type=_Waiting).candidate
            read = candidate and candidate.read
            if not (read and read.reading.edition == self._edition):
                read = self._read_again(n, _whole(value), None)
            if read and candidate:
                self.read[n] = read
                self.likely[n] = candidate.likely
            else:
                unreadable.append(n)
        return unreadable

    def divide(self, n: int, plan: Plan) -> bool:
        """Leaves the page with the division that follows from the plan. Returns whether it has one."""
        if not plan.rules:
            return False
        read: PageReading | None = self.read[n]
        if not self.read[n].is_answer_to(self._template, plan.choice):
            ((_, value),) = self._records([n])
            read = self._read_again(n, _whole(value), plan.choice)
        return bool(read and read.division)

    def _records(self, numbers: list[int]) -> Iterator[tuple[int, str]]:
        for first in range(0, len(numbers), _RECORDS_PER_READ):
            batch = numbers[first : first + _RECORDS_PER_READ]
            values = self._context.ledger.read(self._context.names.parts, list(map(str, batch)))
            for n, value in zip(batch, values, strict=True):
                assert value
                yield n, value

    def _read_again(self, n: int, record: PreparedPage, choice: Choice | None) -> PageReading | None:
        context = self._context
        if record.candidate is None:
            return None
        try:
            snapshot = context.archive_holding([keys.body(record.snapshot.body_hash)]).snapshot(record.snapshot)
            source = Source(n, snapshot, record.digest)
            read = context.runtime.isolate(template_work.read_again, self._question, source, self._learning, choice)
        except (Damaged, ChildFailed) as error:
            # Its text is stored, so the model can still read it.
            log.warning("template.page_unread", waiting_page=n, cause=str(error))
            return None
        record.candidate.read = read
        self.writes[n] = put(context.names.parts, str(n), tables.encode(record))
        return read


def _whole(value: str) -> PreparedPage:
    return msgspec.json.decode(value, type=PreparedPage)
