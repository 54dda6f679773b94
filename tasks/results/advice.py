"""What a run did not get, and which field or key of the job to change."""

from collections.abc import Iterator

from tasks.model.remedies import REMEDIES, spend_remedy
from tasks.model.stored import Status
from tasks.model.stored_run import Run, RunStop
from traverse.engine.cost_guard import Stop

_FIELD_REMEDY = "check its description in targetSchema, or its rule, against `traverse prepare URL`"
_LINKS_REMEDY = "links were left out of the text, so if it stands in a link or an image, set extract.links: true"
_BUDGET_STOPS = {
    RunStop.MAX_PROVIDER_CALLS: Stop.JOB_MAX_PROVIDER_CALLS,
    RunStop.MAX_TOTAL_TOKENS: Stop.JOB_MAX_TOTAL_TOKENS,
    RunStop.MAX_COST: Stop.JOB_MAX_COST,
}


def advice(run: Run) -> list[dict[str, str]]:
    """Each as a `cause` for programs and a `detail` for people."""
    found = [*_nothing_read(run), *_partial_pages(run), *_lacking_fields(run)]
    return [{"cause": cause, "detail": detail} for cause, detail in found]


def _nothing_read(run: Run) -> Iterator[tuple[str, str]]:
    if run.finished_at is None or run.totals.read:
        return
    reasons = sorted(run.totals.reasons.items(), key=lambda item: -item[1].count)
    why = ", ".join(f"{first.count:,} {reason.replace('/', ' (', 1)})" for reason, first in reasons)
    yield "nothing-read", f"no page was read: {why or 'the sources hold none'}"


def _partial_pages(run: Run) -> Iterator[tuple[str, str]]:
    for name, first in run.totals.reasons.items():
        status, _, reason = name.partition("/")
        if status == Status.PARTIAL:
            yield name, f"{_count(first.count, 'page')} partial, as {REMEDIES.get(reason) or _limit(run, reason)}"


def _limit(run: Run, reason: str) -> str:
    """The envelope gives the same reason for a page's limit and for the run's budget."""
    if reason == RunStop.MAX_PROVIDER_CALLS:
        stops = [Stop.MAX_PROVIDER_CALLS] if run.limits.max_provider_calls else []
    else:
        stops = [Stop.MAX_TOTAL_TOKENS] if run.limits.max_total_tokens else []
    if run.stop in _BUDGET_STOPS:
        stops.append(_BUDGET_STOPS[run.stop])
    return spend_remedy(*stops)


def _lacking_fields(run: Run) -> Iterator[tuple[str, str]]:
    totals = run.totals
    # Until the run ends, a later page may have the field.
    empty = [path for path, counts in totals.fields.items() if run.finished_at and counts.empty == totals.read]
    for path in empty:
        if totals.fields[path].dropped:
            remedy = "what was proposed for it was dropped"
        elif not totals.ended.get(Status.SUCCESS):
            remedy = "no page was read whole, so mend that first"
        elif run.links_left_out:
            remedy = f"{_LINKS_REMEDY}; otherwise {_FIELD_REMEDY}"
        else:
            remedy = _FIELD_REMEDY
        yield "field-empty", f"no page has a value for {path}: {remedy}"
    for path, first in totals.lacking.items():
        if path not in empty:
            pages = _count(first.count, "page")
            yield "field-lacking", f"the required field {path} is missing on {pages}, such as {first.url}"
    for path, counts in totals.fields.items():
        if counts.items_lacking and counts.filled:
            yield "field-lacking", f"the required field {path} is missing in {_count(counts.items_lacking, 'item')}"


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
