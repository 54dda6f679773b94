"""A run's summary, as `--json` and the HTTP API give it."""

from math import ceil
from typing import Any

from msgspec import to_builtins

from storage.ledger import FULL, Ledger, is_full
from tasks.model.live import RunState
from tasks.model.stored import MONEY_UNIT, Spend, Status
from tasks.model.stored_run import Checks, Run, Totals
from tasks.results import sick_workers
from tasks.results.advice import advice
from tasks.state import runs
from tasks.state.heartbeats import Fleet, why_silent
from tasks.state.runs import Stores
from traverse.engine.assembly import timestamp
from traverse.templates.report import error_bound


def current_summary(stores: Stores, run_id: str) -> dict[str, Any]:
    """A run's summary now, with what it is waiting for. Raises `NotFound` for an unknown id."""
    run, state = runs.find(stores, run_id)
    return summarize(run, state) | {"waitingFor": waiting_for(stores.ledger, state)}


def summarize(run: Run, state: RunState | None) -> dict[str, Any]:
    """The summary of a run. `state` is None unless it is running."""
    totals = run.totals

    def money(amount: int | None) -> float | None:
        return amount / MONEY_UNIT if run.priced and amount is not None else None

    def spend(of: Spend) -> dict[str, Any]:
        return {"providerCalls": of.calls, "totalTokens": of.tokens, "cost": money(of.cost)}

    lost = state is None and run.finished_at is None
    return {
        "id": run.id,
        "name": run.name,
        "trial": bool(run.trial_pages),
        "state": "running" if state else "finished",
        "stop": to_builtins(run.stop),
        "stopDetail": run.stop_detail,
        # The ledger was wiped while the run was running.
        "lost": lost,
        "resumable": state is None and not run.trial_pages and bool(lost or run.stop or totals.retryable),
        "createdAt": timestamp(run.created_at),
        "scheduledFor": run.scheduled_for and timestamp(run.scheduled_for),
        "finishedAt": run.finished_at and timestamp(run.finished_at),
        "pages": {"total": totals.pages} | {status.value: totals.ended.get(status, 0) for status in Status},
        "pagesRead": totals.read,
        "retryablePages": totals.retryable,
        "repeatedSources": run.repeated_sources,
        "reasons": to_builtins(totals.reasons),
        "truncated": "max-pages" in run.notes or "max-depth" in run.notes,
        "notes": to_builtins(run.notes),
        "proposals": totals.proposals,
        "unsupportedValues": totals.unsupported,
        "droppedValues": totals.dropped,
        "dropped": to_builtins(totals.drops),
        "pagesLackingRequired": totals.lacking_required,
        "fields": _fields(totals),
        "advice": advice(run),
        "spend": spend(run.spend),
        "presumed": {"totalTokens": run.presumed.tokens, "cost": money(run.presumed.cost)},
        "budget": {
            "maxProviderCalls": run.caps.calls,
            "maxTotalTokens": run.caps.tokens,
            "maxCost": money(run.caps.cost),
        },
        "reusedAnswers": totals.reused,
        "saved": spend(totals.saved),
        "answeredBy": {"provider": totals.by_provider, "template": totals.by_template},
        "savedByTemplates": spend(totals.template_saved),
        "templateChecks": {path: _checks(checks) for path, checks in run.checks.items()},
    }


def _checks(checks: Checks) -> dict[str, float]:
    bound = error_bound(checks.made, checks.disagreements)
    # Rounded up, so that it stays a bound.
    return {"checks": checks.made, "disagreements": checks.disagreements, "errorBound": ceil(bound * 10_000) / 10_000}


def _fields(totals: Totals) -> dict[str, dict[str, int]] | None:
    """None if some of the pages were stored without these counts."""
    counted = max((counts.filled + counts.empty for counts in totals.fields.values()), default=0)
    if counted < totals.read:
        return None
    pages_lacking = {path: first.count for path, first in totals.lacking.items()}
    return {
        path: {
            "filled": counts.filled,
            "conflicting": counts.conflicting,
            "unsupported": counts.unsupported,
            "dropped": counts.dropped,
            "lacking": counts.items_lacking if "[]." in path else pages_lacking.get(path, 0),
        }
        for path, counts in totals.fields.items()
    }


def waiting_for(ledger: Ledger, state: RunState | None) -> list[dict[str, str]]:
    """What keeps a running run from going faster, as a `cause` for programs and a `detail` for people."""
    if state is None:
        return []
    fleet = Fleet(ledger)
    now = ledger.now()
    if not fleet.workers:
        outage = why_silent(ledger)
        if outage:
            return [{"cause": "outage", "detail": outage}]
        return [{"cause": "no-worker", "detail": "no worker is running; start one with `traverse worker`"}]
    causes = [
        ("no-worker", f"no worker serves the {stage} queue; start one with `traverse worker --stages {stage}`")
        for stage, count in state.work.by_stage.items()
        if count and not fleet.capacity(stage)
    ]
    causes += sick_workers.about_run(fleet, state.run.id)
    sick = sick_workers.sickness(fleet)
    troubles = {beat.trouble for name, beat in fleet.workers.items() if not (name in sick and beat.bucket_fault)}
    causes += [("outage", trouble) for trouble in troubles if trouble]
    if not state.run.stop and is_full(ledger):
        causes.append(("outage", FULL))
    if state.calls.failing_since is not None:
        causes.append(
            ("rate-limit" if state.calls.throttled else "provider", f"the provider says: {state.calls.last_failure}")
        )
    elif state.calls.deferred_until > now:
        causes.append(("rate-limit", "the provider's rate limit"))
    if state.calls.blocked:
        causes.append(("budget", "calls in flight, to learn what is left of the budget"))
    if state.hosts.paced_host and state.hosts.queued and state.hosts.paced_until > now - 1000:
        causes.append(("host-delay", f"the delay between requests to {state.hosts.paced_host}"))
    return [{"cause": cause, "detail": detail} for cause, detail in causes]
