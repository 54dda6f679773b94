"""Delivering a finished run's messages, at least once and in order, signed by the Standard Webhooks convention."""

import hmac
import json
import threading
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import structlog

from tasks.model.stored_run import Run
from tasks.results import diff
from tasks.results.summary import summarize
from tasks.runtime.context import Runtime
from tasks.runtime.due_work import Claimed
from tasks.runtime.webhook_outbox import OUTBOX, Delivery
from tasks.state.runs import Stores
from traverse.engine.assembly import timestamp
from traverse.fetch.network import Network
from traverse.net.errors import HttpError

log = structlog.get_logger()

_CHANGES_PER_MESSAGE = 500
_TIMEOUT_S = 15
# With these pauses, the attempts span a day.
_ATTEMPTS = 36
_LONGEST_PAUSE_MS = 3_600_000
_RECEIVERS_AT_ONCE = 64

# The URLs to which this process is delivering.
_busy: set[str] = set()


def deliver_due(runtime: Runtime, network: Network, key: bytes) -> None:
    """Starts delivering the messages that are due, signed with `key`, and returns. Call it from one thread.

    Each receiver gets a thread, so that one that hangs delays only its own messages.
    """

    def deliver(url: str, deliveries: list[Claimed[Delivery]]) -> None:
        try:
            for claimed in deliveries:
                try:
                    claimed.do(runtime, partial(_deliver, network, key))
                except Exception:
                    log.exception("webhook.broke", run=claimed.record.run.id)
        finally:
            _busy.discard(url)

    waiting = defaultdict(list)
    for claimed in OUTBOX.due_now(runtime.ledger):
        waiting[claimed.record.url].append(claimed)
    for url, deliveries in waiting.items():
        if url not in _busy and len(_busy) < _RECEIVERS_AT_ONCE:
            _busy.add(url)
            threading.Thread(target=deliver, args=(url, deliveries), daemon=True).start()


def _deliver(network: Network, key: bytes, runtime: Runtime, claimed: Claimed[Delivery]) -> None:
    delivery = claimed.record
    run = delivery.run
    for kind, data in islice(_messages(Stores(runtime.ledger, runtime.archive), run), delivery.sent, None):
        body = json.dumps({"type": kind, "timestamp": timestamp(run.finished_at or 0), "data": data}).encode()
        # The same on every attempt, so that a receiver can drop repeats.
        message_id = f"msg_{run.id}_{run.listing.id}_{delivery.sent}"
        try:
            status = network.post(delivery.url, body, _headers(key, message_id, runtime.ledger.now(), body), _TIMEOUT_S)
            failure = None if 200 <= status < 300 else f"the receiver answered with status {status}"
        except HttpError as error:
            status = 0
            failure = str(error)
        if failure:
            delivery.failures += 1
            delivery.last_failure = failure
            if status == 410 or delivery.failures >= _ATTEMPTS:
                log.error("webhook.abandoned", run=run.id, cause=failure)
                break
            log.warning("webhook.failed", run=run.id, cause=failure, attempt=delivery.failures)
            claimed.again_at(runtime.ledger.now() + min(500 << delivery.failures, _LONGEST_PAUSE_MS))
            return
        delivery.sent += 1
        delivery.failures = 0
        if not claimed.save():
            return
    claimed.end()


def _messages(stores: Stores, run: Run) -> Iterator[tuple[str, dict[str, Any]]]:
    yield "run.finished", summarize(run, None)
    earlier = list(diff.earlier(stores, run))
    if earlier:
        previous, *further_back = earlier
        changes = (change for change in diff.diff(stores, previous, run, further_back) if change["change"] != "unknown")
        while part := list(islice(changes, _CHANGES_PER_MESSAGE)):
            yield "values.changed", {"id": run.id, "name": run.name, "previousId": previous.id, "changes": part}


def _headers(key: bytes, message_id: str, now: int, body: bytes) -> dict[str, str]:
    seconds = str(now // 1000)
    signature = hmac.digest(key, f"{message_id}.{seconds}.".encode() + body, "sha256")
    return {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": seconds,
        "webhook-signature": f"v1,{b64encode(signature).decode()}",
    }
