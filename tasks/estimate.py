"""From a sample of a job's pages to what the whole job is likely to cost."""

from typing import Any

from tasks.job import Job
from tasks.runs import MONEY_UNIT, Spend
from tasks.sampling import Sample
from traverse.brief import Brief
from traverse.errors import TraverseError
from traverse.prepare.prepared import ContentType, Prepared
from traverse.providers.registry import likely_tokens, token_bounds
from traverse.utf16 import Units

# A proposal is a path, an excerpt and a value, in JSON.
_TOKENS_PER_VALUE = 40
_ITEMS_PER_LIST = 5


def predict(job: Job, sample: Sample) -> dict[str, Any]:
    if not sample.pages:
        raise TraverseError(f"no sampled page could be read, such as {sample.faults[0]}")
    sampled = len(sample.pages) + len(sample.faults)
    likely = most = Spend()
    for content_type, prepared in sample.pages:
        guess, bound = _page(job, content_type, prepared)
        likely, most = likely + guess, most + bound

    def scaled(spend: Spend, pages: float) -> dict[str, Any]:
        share = pages / sampled
        return {
            "pages": round(pages),
            "providerCalls": round(spend.calls * share),
            "totalTokens": round(spend.tokens * share),
            "cost": spend.cost * share / MONEY_UNIT if job.provider.prices else None,
        }

    totals = scaled(likely, sample.likely_pages)
    return {
        "name": job.name,
        "sampledPages": sampled,
        "likely": totals,
        "most": scaled(most, sample.most_pages),
        "assumptions": _assumptions(job, sample, likely, sampled),
        "notes": _notes(job, sample, totals),
    }


def _page(job: Job, content_type: ContentType, prepared: Prepared) -> tuple[Spend, Spend]:
    brief = Brief(job.target_schema, content_type, job.field_hints, job.task_spec, job.extract.max_content_chars)
    units, likely, most = Units(prepared.text), Spend(), Spend()
    for index, span in enumerate(prepared.chunks[: job.extract.max_provider_calls]):
        if likely.tokens >= (job.extract.max_total_tokens or float("inf")):
            break
        request = brief.request(units, span, index, "")
        most_input, most_output = token_bounds(job.provider, request)
        likely += job.spend(1, likely_tokens(job.provider, request), min(_answer_tokens(job), most_output))
        most += job.spend(1, most_input, most_output)
    return likely, most


def _answer_tokens(job: Job) -> int:
    return _TOKENS_PER_VALUE * sum(_ITEMS_PER_LIST if "[]" in field["path"] else 1 for field in job.target_schema)


def _assumptions(job: Job, sample: Sample, likely: Spend, sampled: int) -> list[str]:
    assumptions = [
        f"other pages are like the sample, with {likely.calls / sampled:.1f} calls and "
        f"{likely.tokens / sampled:,.0f} tokens each"
    ]
    if sample.likely_pages != sample.most_pages:
        assumptions.append(
            "the likely number of pages is a rough guess from the links seen; the most is crawl.maxPages"
        )
    if likely.tokens:
        assumptions += [
            f"likely, a token is 3 bytes of page text, and an answer has {_answer_tokens(job):,} with no reasoning",
            f"at most, a token is 1 byte, and an answer has maxOutputTokens ({job.provider.max_output_tokens:,})",
        ]
    return [*assumptions, "no call is retried, no stored answer is reused, and no cached token is cheaper"]


def _notes(job: Job, sample: Sample, totals: dict[str, Any]) -> list[str]:
    notes = []
    if sample.faults:
        notes.append(f"{len(sample.faults):,} of the sampled pages gave no text, such as {sample.faults[0]}")
    if totals["totalTokens"] and not job.provider.prices:
        notes.append("for the cost, add `prices: {input: N, output: N}`, per million tokens, to provider")
    caps = {
        "maxProviderCalls": (job.budget.max_provider_calls, totals["providerCalls"]),
        "maxTotalTokens": (job.budget.max_total_tokens, totals["totalTokens"]),
        "maxCost": (job.budget.max_cost, totals["cost"]),
    }
    notes += [
        f"budget.{name} is likely to stop the run after about {float(cap) / needed:.0%} of its pages"
        for name, (cap, needed) in caps.items()
        if cap is not None and cap < needed
    ]
    return notes
