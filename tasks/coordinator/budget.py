"""The run's budget. A call's worst case is reserved in the commit that creates it, and settled when it reports."""

from tasks.model.live import RunState
from tasks.model.stored import Spend
from tasks.model.stored_run import Caps, Run, RunStop
from tasks.state import counters
from traverse.engine.cost_guard import Grant, Stop

_PAGE_STOPS = {
    RunStop.MAX_PROVIDER_CALLS: Stop.JOB_MAX_PROVIDER_CALLS,
    RunStop.MAX_TOTAL_TOKENS: Stop.JOB_MAX_TOTAL_TOKENS,
    RunStop.MAX_COST: Stop.JOB_MAX_COST,
}


def reserve(state: RunState, worst_case: Spend) -> Grant | Stop:
    """Sets a call's worst case aside.

    Returns `Grant.NOW` if it fits, `Grant.LATER` if a call in flight may free room, and otherwise the page's reason to
    stop. In that case the run stops too.
    """
    run = state.run
    if run.stop is None:
        broken = _broken_cap(run.caps, run.spend + run.presumed + state.reserved + worst_case)
        if broken is None:
            state.reserved += worst_case
            return Grant.NOW
        if state.reserved.calls:
            return Grant.LATER
        run.stop = broken
        if broken is not RunStop.MAX_PROVIDER_CALLS:
            run.stop_detail = f"the next call could have used up to {worst_case.tokens:,} tokens"
    return _PAGE_STOPS.get(run.stop, Stop.CANCELLED)


def is_cancelled(run: Run) -> bool:
    """Whether the run has stopped for any reason but its budget."""
    return run.stop is not None and run.stop not in _PAGE_STOPS


def settle(state: RunState, reserved: Spend, spent: Spend, *, metered: bool = True) -> None:
    """Frees a call's reservation and charges what it spent. One that is not `metered` is charged all of it."""
    state.reserved -= reserved
    state.run.spend += spent
    for name, amount in (("calls", spent.calls), ("tokens", spent.tokens), ("cost", spent.cost)):
        counters.count(state, name, amount)
    if not metered:
        state.run.presumed += Spend(0, max(0, reserved.tokens - spent.tokens), max(0, reserved.cost - spent.cost))


def _broken_cap(caps: Caps, spend: Spend) -> RunStop | None:
    if caps.calls is not None and spend.calls > caps.calls:
        return RunStop.MAX_PROVIDER_CALLS
    if caps.tokens is not None and spend.tokens > caps.tokens:
        return RunStop.MAX_TOTAL_TOKENS
    if caps.cost is not None and spend.cost > caps.cost:
        return RunStop.MAX_COST
    return None
