"""The coordinator's part between preparation and assembly: which chunks of a page are sent, and when."""

import json

from storage.ledger import put
from tasks.coordinator import budget, identical, output_room
from tasks.coordinator.transaction import Transaction
from tasks.model import tables
from tasks.model.live import Halt, PageCalls, RunState, Stage, Unit
from tasks.model.reports import Broke, Called, Deferred, Denied, FollowUps, PrepareReport, Recovered
from tasks.model.stored import Page, Spend, Status
from tasks.model.stored_run import RunStop
from tasks.state import counters
from traverse.engine.cost_guard import Call, ChunkState, Finish, Grant, Stop, decide
from traverse.engine.dispatch import Outcome
from traverse.providers.protocol import Failure, FailureKind

_RETRIES = 3
_LOST_CALLS = 5
_REJECTIONS = 50
_OUTAGE_AFTER = 8
_BRIEF_OUTAGE_MS = 60_000
_FIRST_BACKOFF_MS = 500
_LONGEST_BACKOFF_MS = 120_000
_GIVE_UP_AFTER_MS = 15 * 60_000
# The rate limit loosens as calls succeed, which a unit that is put off for longer would not notice.
_LONGEST_DEFERRAL_MS = 10_000


def begin(transaction: Transaction, page: Page, prepared: PrepareReport) -> None:
    """Starts tracking a prepared page. Chunks that have a stored answer are settled already."""
    states = [ChunkState.PENDING if estimate else ChunkState.SETTLED for estimate in prepared.estimates]
    reused = prepared.estimates.count(None)
    page_calls = PageCalls(page, states, prepared.estimates, [0] * len(states), reused=reused, saved=prepared.saved)
    page_calls.keys = dict(prepared.keys)
    transaction.page_calls.add(str(page.n), page_calls)
    transaction.changed_pages[page.n] = None


def on_follow_ups(transaction: Transaction, page: Page, follow_ups: FollowUps) -> None:
    """Adds a page's further asks to its chunks. Those that have a stored answer are settled already."""
    page_calls = transaction.page_calls[str(page.n)]
    page_calls.states += [ChunkState.PENDING if estimate else ChunkState.SETTLED for estimate in follow_ups.estimates]
    page_calls.estimates += follow_ups.estimates
    page_calls.failed_attempts += [0] * len(follow_ups.estimates)
    page_calls.reused += follow_ups.estimates.count(None)
    page_calls.saved += follow_ups.saved
    page_calls.keys |= follow_ups.keys
    transaction.changed_pages[page.n] = None


def on_called(transaction: Transaction, unit: Unit, called: Called) -> None:
    """Charges a call, marks each of its chunks as settled or to be retried, and notes how the provider is faring."""
    answered = [chunk for chunk, failure in zip(unit.chunks, called.failures, strict=True) if not failure]
    page_calls = _settle(transaction, unit, called.spend, answered, metered=called.metered)
    page_calls.calls += 1
    has_more_room = bool(called.all_reasoning) and output_room.raise_cap(transaction, unit)
    for chunk, failure in zip(unit.chunks, called.failures, strict=True):
        if failure:
            again = _try_again(transaction, page_calls, chunk, failure)
        else:
            again = has_more_room and chunk in called.all_reasoning
        page_calls.states[chunk] = ChunkState.PENDING if again else ChunkState.SETTLED
    no_room = output_room.review(transaction, unit, called)
    if no_room:
        _give_up(transaction, no_room)

    state = transaction.state
    state.calls.too_long += called.will_split
    failure = called.failures[0]
    if failure:
        counters.count(state, f"failures {failure.kind}")
    if failure and all(each and each.retryable for each in called.failures):
        state.calls.failing_since = state.calls.failing_since or transaction.now
        state.calls.last_failure = failure.message or failure.kind
        state.calls.throttled = failure.throttled
        if page_calls.failed_attempts[unit.chunks[0]] == 1:
            state.calls.failed_in_a_row += 1
        _check_outage(transaction)
    else:
        state.calls.failing_since = None
        state.calls.failed_in_a_row = 0
        state.calls.was_accepted = True
        _check_rejections(transaction, failure)


def on_deferred(transaction: Transaction, unit: Unit, deferred: Deferred) -> None:
    """Starts a call again once the rate limit has room for it, unless the run has stopped."""
    _check_outage(transaction)
    if transaction.run.stop:
        on_unsent(transaction, unit)
    else:
        at = transaction.next_slot(deferred.until, deferred.spacing_ms, _LONGEST_DEFERRAL_MS)
        transaction.state.calls.deferred_until = at
        transaction.restart(unit, at)


def _check_outage(transaction: Transaction) -> None:
    since = transaction.state.calls.failing_since
    if since is not None and transaction.now - since >= _GIVE_UP_AFTER_MS:
        _give_up(
            transaction, f"the provider has accepted nothing for 15 minutes: {transaction.state.calls.last_failure}"
        )


def _check_rejections(transaction: Transaction, failure: Failure | None) -> None:
    """Not every API says that a fault is in what all requests share. That shows when no request passes."""
    counts = transaction.state.tally
    rejected = counts.get(f"failures {FailureKind.INVALID_REQUEST}", 0)
    all_rejected = rejected >= max(_REJECTIONS + transaction.state.calls.too_long, counts.get("calls", 0))
    if failure and all_rejected and not transaction.run.totals.ended.get(Status.SUCCESS):
        _give_up(transaction, f"the provider has rejected every call, {rejected} so far: {failure.message}")


def _give_up(transaction: Transaction, detail: str) -> None:
    if not transaction.run.stop:
        halt = Halt(RunStop.PROVIDER_REFUSED, detail)
        transaction.run.stop = halt.stop
        transaction.run.stop_detail = halt.detail
        transaction.writes.append(put(tables.HALTS, transaction.run.id, tables.encode(halt)))


def on_unsent(transaction: Transaction, unit: Unit, recovered: Recovered | None = None) -> None:
    """Frees the reservation of a call that was not sent. With `recovered`, its answers were already stored."""
    page_calls = _settle(transaction, unit, Spend(), unit.chunks if recovered else [])
    if recovered:
        page_calls.saved += recovered.saved
        page_calls.reused += len(unit.chunks)
    for chunk in unit.chunks:
        page_calls.states[chunk] = ChunkState.SETTLED if recovered else ChunkState.PENDING


def on_lost(transaction: Transaction, unit: Unit, broke: Broke) -> None:
    """Charges a call whose worker died or whose stage raised. Nobody knows whether it was sent, so it counts as one."""
    sent = 0 if unit.only_reuses else 1
    page_calls = _settle(transaction, unit, Spend(calls=sent), unit.chunks, metered=False)
    page_calls.calls += sent
    page_calls.lost_calls = max(page_calls.lost_calls, unit.tries + 1)
    if page_calls.lost_calls > 1:
        page_calls.not_before = transaction.next_slot(transaction.now, 1000)
    outcome = json.dumps(Outcome(failure=Failure(FailureKind.UNKNOWN, True, broke.detail, broke.reason)).to_json())
    for chunk in unit.chunks:
        page_calls.states[chunk] = ChunkState.PENDING if page_calls.lost_calls < _LOST_CALLS else ChunkState.SETTLED
        transaction.writes.append(put(transaction.names.parts, tables.outcome_key(unit.page.n, chunk), outcome))


def on_denied(transaction: Transaction, unit: Unit, denied: Denied) -> None:
    """Fails the chunks of a call that the blob store refused. They cost nothing, and `resume` retries them."""
    page_calls = _settle(transaction, unit, Spend(), [])
    failure = Failure(FailureKind.UNKNOWN, True, denied.detail, RunStop.STORE_REFUSED.value)
    outcome = json.dumps(Outcome(failure=failure).to_json())
    for chunk in unit.chunks:
        page_calls.states[chunk] = ChunkState.SETTLED
        transaction.writes.append(put(transaction.names.parts, tables.outcome_key(unit.page.n, chunk), outcome))


def advance_all(transaction: Transaction) -> None:
    """Asks the guard about every page that has changed, after those that were waiting for the budget or an answer."""
    status = transaction.state.calls
    pages = list(dict.fromkeys(status.blocked + status.sharing) | transaction.changed_pages)
    transaction.page_calls.load(map(str, pages))
    identical.read_ahead(transaction, [transaction.page_calls[str(page)] for page in pages])
    status.blocked = []
    status.sharing = []
    transaction.changed_pages.clear()
    for page in pages:
        _advance(transaction, transaction.page_calls[str(page)])


def close(transaction: Transaction, page: Page) -> PageCalls:
    """Deletes what the ledger holds of a page's calls, and returns their record."""
    page_calls = transaction.page_calls.pop(str(page.n))
    delete_parts(transaction, page, len(page_calls.states))
    return page_calls


def delete_parts(transaction: Transaction, page: Page, chunks: int) -> None:
    """Deletes what the stages left in the ledger for a page of so many chunks."""
    parts = [str(page.n), *(tables.outcome_key(page.n, chunk) for chunk in range(chunks))]
    transaction.writes += [put(transaction.names.parts, key, None) for key in parts]


def _advance(transaction: Transaction, page_calls: PageCalls) -> None:
    def worst_case(group: list[int]) -> Spend:
        extra = output_room.extra_worst_case(transaction)
        total = sum(((page_calls.estimates[chunk] or Spend()) + extra for chunk in group), Spend())
        return Spend(1, total.tokens, total.cost)

    def allowance(group: list[int]) -> Grant | Stop:
        if output_room.must_wait(transaction):
            return Grant.LATER
        return budget.reserve(transaction.state, worst_case(group))

    # `page_calls` keeps the whole page; its units need only name it.
    page = Page(page_calls.page.n, page_calls.page.url)
    cancelled = budget.is_cancelled(transaction.run)
    limits = transaction.run.limits
    tokens = page_calls.spend.tokens
    twins = identical.Twins([], [], []) if cancelled else identical.twins_of(transaction, page_calls)
    for chunk in twins.answered:
        page_calls.states[chunk] = ChunkState.IN_FLIGHT
        transaction.start(Unit(Stage.CALL, page, page_calls.lost_calls, chunks=[chunk], only_reuses=True))
    states = list(page_calls.states)
    for chunk in twins.in_flight + twins.pending:
        states[chunk] = ChunkState.SETTLED
    match decide(states, page_calls.calls, tokens, limits, cancelled=cancelled, allowance=allowance):
        case Call(groups):
            for group in groups:
                for chunk in group:
                    page_calls.states[chunk] = ChunkState.IN_FLIGHT
                unit = Unit(Stage.CALL, page, page_calls.lost_calls, chunks=group, reserved=worst_case(group))
                unit.output_cap = transaction.state.calls.output_cap
                unit.in_outage = _is_down(transaction.state)
                identical.on_sent(transaction, page_calls, unit)
                transaction.start(unit, page_calls.not_before)
        case Finish() if twins.in_flight:
            transaction.state.calls.sharing.append(page.n)
        case Finish(stop):
            page_calls.stop = stop
            transaction.start(Unit(Stage.ASSEMBLE, page))
        case _ if ChunkState.IN_FLIGHT not in page_calls.states:
            transaction.state.calls.blocked.append(page.n)


def _is_down(state: RunState) -> bool:
    """A small run that has never got through is more likely set up wrongly, and should say so soon."""
    return state.calls.failed_in_a_row >= _OUTAGE_AFTER and (state.calls.was_accepted or state.hosts.queued > 0)


def _settle(
    transaction: Transaction, unit: Unit, spent: Spend, answered: list[int], *, metered: bool = True
) -> PageCalls:
    budget.settle(transaction.state, unit.reserved, spent, metered=metered)
    page_calls = transaction.page_calls[str(unit.page.n)]
    page_calls.spend += spent
    identical.on_ended(transaction, page_calls, unit, answered)
    transaction.changed_pages[unit.page.n] = None
    return page_calls


def _try_again(transaction: Transaction, page_calls: PageCalls, chunk: int, failure: Failure) -> bool:
    failing_ms = transaction.now - (transaction.state.calls.failing_since or 0)
    is_brief_outage = _is_down(transaction.state) and failing_ms < _BRIEF_OUTAGE_MS
    if failure.throttled or (failure.retryable and is_brief_outage):
        # The provider's shared rate limit does the waiting, for every page at once.
        return True
    page_calls.failed_attempts[chunk] += 1
    if not failure.retryable or page_calls.failed_attempts[chunk] > _RETRIES:
        return False
    backoff = _FIRST_BACKOFF_MS << (page_calls.failed_attempts[chunk] - 1)
    # Spread by page, so that pages that failed together do not come back together.
    wait = max(backoff + page_calls.page.n * 37 % backoff, int((failure.retry_after or 0) * 1000))
    page_calls.not_before = max(page_calls.not_before, transaction.now + min(wait, _LONGEST_BACKOFF_MS))
    return True
