"""A run's summary in words: what happened, why it ended, and what to do next."""

import json
import shlex
from collections import Counter
from collections.abc import Iterator
from typing import Any

from pydantic.alias_generators import to_camel

from tasks.model.stored_run import RunStop
from tasks.results.diff_pages import EVENT_WORDS, Event, PageChanges, item_name
from tasks.results.reasons import STOPS, note_words
from worker.cli.output import count, printable

_REASONS_SHOWN = 6
_QUOTED_CHARS = 200


def describe(summary: dict[str, Any], embedded: bool) -> str:
    """A run's summary as lines for people. `embedded` says that no worker goes on without this command."""
    rows = [*_facts(summary), *(("Next", step) for step in _next_steps(summary, embedded))]
    return _table(_headline(summary), rows)


def shortfall(summary: dict[str, Any]) -> str | None:
    """For a Python caller: why a finished run read nothing or has work left, and what to do. None if neither holds."""
    if summary["pagesRead"] and not summary["resumable"]:
        return None
    rows = [row for row in _facts(summary) if row[0] in ("Pages", "Missing", "Note")]
    if summary["resumable"]:
        is_capped = summary["stop"] and STOPS[summary["stop"]][1]
        budget = f'budget={{"{to_camel(summary["stop"].replace("-", "_"))}": N}}' if is_capped else ""
        rows.append(("Next", f'traverse.open_run("{summary["id"]}").resume({budget})   # does only what is missing'))
    return _table(_headline(summary), rows).rstrip()


def describe_estimate(estimate: dict[str, Any]) -> str:
    """An estimate as lines for people."""
    likely = estimate["likely"]
    most = estimate["most"]
    rows = [
        ("Likely", f"{count(likely['pages'], 'page')}, {spend_text(likely)}"),
        ("At most", f"{count(most['pages'], 'page')}, {spend_text(most)}"),
        *(("Assumes", assumption) for assumption in estimate["assumptions"]),
        *(("Note", note) for note in estimate["notes"]),
    ]
    return _table(f"Estimate for {estimate['name']}, from {count(estimate['sampledPages'], 'page')}:", rows)


def describe_trial(report: dict[str, Any], job_file: str) -> str:
    """A trial's pages, and then its summary, as lines for people."""
    pages = [_table(f"{page['url']} ({page['reason'] or page['status']})", _findings(page)) for page in report["tried"]]
    headline = f"Trial {report['id']} ({report['name']}) read {count(report['pagesRead'], 'page')}"
    rows = list(_reasons(report))
    if report["stop"]:
        detail = f" ({report['stopDetail']})" if report["stopDetail"] else ""
        headline += f", and stopped early: {STOPS[report['stop']][0]}{detail}"
    elif report["only"] and len(pages) < report["pagesWanted"]:
        among = count(report["pages"]["total"], "URL")
        headline += f": among {among} it found no {'other' if pages else 'page'} to read that extract.only selects"
    rows += [*_fields(report), *(("Missing", each["detail"]) for each in report["advice"]), *_spending(report)]
    # What a trial did not come across says nothing of the whole site.
    if len(pages) < report["pagesWanted"]:
        rows += _notes(report)
    if report["proposals"]:
        rows.append(("Next", f"traverse run {shlex.quote(job_file)}   # reads every page, and reuses these answers"))
    return "\n".join([*pages, _table(f"{headline}.", rows)])


def _findings(page: dict[str, Any]) -> list[tuple[str, str]]:
    rows = [("Value", f"{each['path']} = {_evidence(each)}") for each in page["values"]]
    for drop in page["dropped"]:
        what = f"{drop['field']} = {_quoted(drop['value'])}" if drop["field"] else "a malformed proposal"
        source = f", from “{drop['excerpt']}”" if drop["excerpt"] else ""
        rows.append(("Dropped", f"{what}{source}: {drop['reason']}"))
    if page["droppedValues"] > len(page["dropped"]):
        rows.append(("Dropped", f"and {page['droppedValues'] - len(page['dropped']):,} more"))
    if page["emptyFields"]:
        rows.append(("Empty", ", ".join(page["emptyFields"])))
    return rows


def describe_score(score: dict[str, Any]) -> str:
    """A score as lines for people: each miss, and then each field."""
    misses = []
    for miss in score["misses"]:
        expected = "nothing" if miss["line"] is None else f"{_quoted(miss['expected'])} (line {miss['line']})"
        found = [_evidence(each) for each in miss["found"]] or [miss["detail"] or "nothing"]
        rows = [("Expected", expected), *(("Found", each) for each in found)]
        misses.append(_table(f"{miss['kind']}: {miss['field']} on {miss['url']}", rows))
    rows = [("Fields", f"{path}: {_rates(rates)}") for path, rates in score["fields"].items()]
    rows.append(("All", _rates(score)))
    absent = score["urlsNotInRun"]
    if absent:
        rows.append(("Note", f"the run lacks {count(len(absent), 'URL')}, such as {absent[0]}"))
    if score["ignoredColumns"]:
        rows.append(("Note", f"not scored, as the run has no such field: {', '.join(score['ignoredColumns'])}"))
    headline = f"Run {score['id']} ({score['name']}) against the answers for {count(score['pages'], 'page')}:"
    return "".join(misses) + _table(headline, rows)


def _rates(rates: dict[str, Any]) -> str:
    def rate(name: str, whole: int) -> str:
        # Rounded down, so that 100% means no miss.
        percent = f"{rates['correct'] * 1000 // whole / 10:g}%" if whole else "-"
        return f"{name} {percent} ({rates['correct']:,} of {whole:,})"

    return f"{rate('precision', rates['found'])}, {rate('recall', rates['expected'])}"


def _evidence(candidate: dict[str, Any]) -> str:
    """Such as `34.5, from “Price: €34.50” (supported)`."""
    return f"{_quoted(candidate['value'])}, from “{_cut(candidate['excerpt'])}” ({candidate['check']})"


def _quoted(value: object) -> str:
    """A value as JSON, cut short if it is long."""
    return _cut(json.dumps(value, ensure_ascii=False))


def _cut(text: str) -> str:
    return text if len(text) <= _QUOTED_CHARS else f"{text[: _QUOTED_CHARS - 1]}…"


def describe_changes(page: PageChanges) -> Iterator[str]:
    """A page's part of a diff, for people. What happened to the whole page is said once."""
    lines = [change.line for change in page.changes]
    since = [("Since", f"run {page.old_id}")] if "previousId" in lines[0] else []
    if page.event:
        reason = f" ({page.reason})" if page.reason else ""
        kinds = Counter(line["change"] for line in lines)
        values = ", ".join(f"{number:,} {kind}" for kind, number in kinds.items())
        rows = [("Page", EVENT_WORDS[page.event]), ("Values", values), *since]
        if page.event in (Event.NEW, Event.RETURNED):
            rows += [("After", _field_and_value(line)) for line in lines]
        yield _table(f"{page.event}: {page.url}{reason}", rows)
        return
    for line in lines:
        rows = [("Item", _cut(name))] if (name := item_name(line)) else []
        for side in ("before", "after"):
            if shown := line[side]:
                value = json.dumps(shown["value"], ensure_ascii=False)
                rows.append((side.title(), f"{value}, from “{shown['excerpt']}”"))
        yield _table(f"{line['change']}: {line['fieldPath']} on {line['url']}", rows + since)


def _field_and_value(line: dict[str, Any]) -> str:
    name = item_name(line)
    return f"{line['fieldPath']} {_quoted(line['after']['value'])}" + (f" of {_cut(name)}" if name else "")


def _table(headline: str, rows: list[tuple[str, str]]) -> str:
    lines = [headline]
    above = ""
    for label, text in rows:
        lines.append(f"  {'' if label == above else label:8} {text}")
        above = label
    return "".join(f"{printable(line)}\n" for line in lines)


def spend_text(spend: dict[str, Any]) -> str:
    """Such as `3 calls, 360 tokens, cost 0.0006`. Tokens are left out if none are known, and cost without prices."""
    text = count(spend["providerCalls"], "call")
    if spend["totalTokens"]:
        text += f", {count(spend['totalTokens'], 'token')}"
    return text if spend["cost"] is None else f"{text}, cost {spend['cost']:,.4f}"


def _headline(summary: dict[str, Any]) -> str:
    run = f"{'Trial' if summary['trial'] else 'Run'} {summary['id']} ({summary['name']})"
    if summary["state"] == "running":
        return f"{run} is not finished yet."
    if summary["lost"]:
        return f"{run} did not finish: the ledger lost it."
    if summary["trial"] and not summary["stop"]:
        return f"{run} finished."
    if summary["stop"]:
        detail = f" ({summary['stopDetail']})" if summary["stopDetail"] else ""
        return f"{run} stopped early: {STOPS[summary['stop']][0]}{detail}."
    if not summary["pagesRead"]:
        return f"{run} finished, but read no page."
    return f"{run} finished: {'it reached a limit of the crawl' if summary['truncated'] else 'no pages are left'}."


def _facts(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    pages = summary["pages"]
    ended = ", ".join(f"{number:,} {status}" for status, number in pages.items() if number and status != "total")
    yield "Pages", f"{pages['total']:,}: {ended or 'none has ended yet'}"
    yield from _reasons(summary)

    values = [count(summary["proposals"], "proposal")]
    if summary["unsupportedValues"]:
        values.append(f"{summary['unsupportedValues']:,} not supported by their excerpt")
    if summary["droppedValues"]:
        values.append(f"{summary['droppedValues']:,} dropped")
    if summary["pagesLackingRequired"]:
        values.append(f"a required field is missing on {count(summary['pagesLackingRequired'], 'page')}")
    yield "Values", "; ".join(values)
    yield from _fields(summary)
    for drop in summary["dropped"]:
        value = json.dumps(drop["value"], ensure_ascii=False)
        what = f"{drop['field']}, such as {value}" if drop["field"] else "a malformed proposal"
        yield "Dropped", f"{what} on {drop['url']}: {drop['reason']}"
    for each in summary["advice"]:
        yield "Missing", each["detail"]
    yield from _spending(summary)
    yield from _notes(summary)


def _reasons(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    reasons = sorted(summary["reasons"].items(), key=lambda item: -item[1]["count"])
    for reason, first in reasons[:_REASONS_SHOWN]:
        detail = f": {first['detail']}" if first.get("detail") else ""
        yield "Pages", f"{first['count']:,} {reason.replace('/', ' (', 1)}), such as {first['url']}{detail}"


def _fields(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for path, counts in (summary["fields"] or {}).items():
        parts = [f"filled on {counts['filled']:,} of {count(summary['pagesRead'], 'page')}"]
        if counts["conflicting"]:
            parts.append(f"conflicting on {counts['conflicting']:,}")
        parts += [f"{count(counts[fate], 'value')} {fate}" for fate in ("unsupported", "dropped") if counts[fate]]
        yield "Fields", f"{path}: {', '.join(parts)}"


def _spending(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    spend = summary["spend"]
    # Rules answer calls too, which count against the budget but cost nothing.
    is_free = spend["providerCalls"] and not spend["totalTokens"] and not summary["presumed"]["totalTokens"]
    yield "Spend", f"nothing: {count(spend['providerCalls'], 'call')} used no tokens" if is_free else spend_text(spend)
    if summary["presumed"]["totalTokens"]:
        yield "Spend", f"up to {summary['presumed']['totalTokens']:,} more tokens in calls that reported no usage"
    if summary["reusedAnswers"]:
        answers = count(summary["reusedAnswers"], "stored answer")
        yield "Reused", f"{answers}, which saved {spend_text(summary['saved'])}"
    pages = summary["answeredBy"]["template"]
    if pages:
        sources = f"templates answered {count(pages, 'page')} and the model {summary['answeredBy']['provider']:,}"
        yield "Learned", f"{sources}, which saved about {spend_text(summary['savedByTemplates'])}"
        for path, each in summary["templateChecks"].items():
            made = f"{count(each['checks'], 'check')}, {count(each['disagreements'], 'disagreement')}"
            yield "Checked", f"{path}: {made}, so an error rate under {each['errorBound']:.1%} (95% confidence)"


def _notes(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if summary["repeatedSources"]:
        yield "Note", f"{count(summary['repeatedSources'], 'source')} repeated an earlier one and counted once"
    for note, first in summary["notes"].items():
        yield "Note", note_words(note, first)
    for wait in summary["waitingFor"]:
        yield "Waiting", wait["detail"]


def _next_steps(summary: dict[str, Any], embedded: bool) -> Iterator[str]:
    run_id = summary["id"]
    if summary["state"] == "running":
        yield f"traverse wait {run_id}   # {'goes on with it' if embedded else 'follows it'}"
        return
    if summary["stop"] == RunStop.STORE_DAMAGED:
        yield f"traverse resume {run_id}   # once the data is restored"
        yield f"traverse delete {run_id}   # if it cannot be"
    elif summary["resumable"]:
        flag = STOPS[summary["stop"]][1] if summary["stop"] else ""
        yield f"traverse resume {run_id}{flag}   # does only what is missing"
    if summary["proposals"]:
        yield f"traverse export {run_id} --format table --out table.csv"
    if summary["reasons"] or summary["droppedValues"] or summary["pagesLackingRequired"] or not summary["proposals"]:
        yield f"traverse export {run_id} --format pages   # how each page ended"
