"""What a worker process gives its tasks."""

import json
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, ParamSpec, Protocol, TypeVar

import structlog

from storage import keys
from storage.buckets import Buckets
from storage.errors import StoreRefused
from storage.ledger import Change, Ledger, put
from tasks.model import tables
from tasks.model.job import Job
from tasks.model.live import PreparedPage, Stage
from tasks.model.reports import AnyReport
from tasks.model.stored_job import NotUnderstood
from tasks.model.stored_run import Run
from tasks.state.archive import Archive, Damaged
from tasks.state.gc_lock import PinningBlobs
from tasks.state.heartbeats import Fleet, Worker
from tasks.state.previous_run import PreviousRun, RowCache
from traverse.base import canonical_json, utf16
from traverse.base.hashing import sha256_hex
from traverse.base.prepared import Prepared
from traverse.base.ttl_cache import TtlCache
from traverse.engine.asks import Ask, all_asks
from traverse.engine.dispatch import Outcome
from traverse.engine.requests import RequestBuilder
from traverse.errors import TraverseError
from traverse.fetch.fetcher import Fetcher
from traverse.providers import registry
from traverse.providers.protocol import Provider, Request

log = structlog.get_logger()

P = ParamSpec("P")
T = TypeVar("T")

COORDINATE = "coordinate"
_STARTED_BYTES = 1024 * 1024

# A task's name, and the ids of its units.
Message = tuple[str, Sequence[str]]
# Addresses of a model API, without their secrets.
Endpoints = frozenset[str]


class Isolate(Protocol):
    def __call__(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Runs a function in another process, where a page can neither hold the interpreter nor crash the worker."""
        ...


class Done(NamedTuple):
    """A stage's report, and what is to be written in the same commit."""

    report: AnyReport
    writes: Sequence[Change] = ()


class Filed(NamedTuple):
    """The key that an outcome belongs under, by the endpoint that gave it, and whether it is yet to be stored."""

    key: str
    is_owed: bool = False


@dataclass(eq=False)
class Runtime:
    """A worker process's stores, fetcher and child processes. `context(run_id)` gives a run's cached `Context`."""

    ledger: Ledger
    archive: Archive
    worker: Worker
    # Publishes a run's messages. A message may be lost, or arrive twice.
    send: Callable[[str, Sequence[Message]], None]
    fetcher: Fetcher
    isolate: Isolate
    environ: Mapping[str, str]
    stopping: threading.Event = field(default_factory=threading.Event)
    buckets: Buckets = field(default_factory=Buckets)
    # Collects the runs to wake, so that their wake-ups are sent in batches.
    waker: Callable[[str], None] | None = None
    # By key, the answers that were paid for in an outage and are not stored yet, each with its run's id.
    unstored: dict[str, tuple[Outcome, str]] = field(default_factory=dict)
    # By run and id, the units that this process has just started. If it takes one too, it need not read it.
    started: TtlCache[str] = field(default_factory=lambda: TtlCache(_STARTED_BYTES))
    previous_rows: RowCache = field(default_factory=RowCache)

    def __post_init__(self) -> None:
        self.context = lru_cache(maxsize=256)(self._load)

    def fleet(self, *, fresh: bool = False) -> Fleet:
        """The live workers, as read now or at most a second ago."""
        return self.worker.fleet(self.ledger.now(), self.ledger, fresh=fresh)

    def is_sick(self) -> bool:
        """Whether the blob store fails for this worker while it works for another."""
        return self.worker.bucket_fault is not None and self.worker.is_sick(self.fleet())

    def leave_to_others(self, work: str, error: Exception) -> None:
        """Tells the fleet that this worker does not understand a run, given by its id, or a schedule."""
        worker = self.worker
        now = self.ledger.now()
        is_worded = isinstance(error, TraverseError)
        detail = str(error) if is_worded else f"its records are of a newer release ({error}): upgrade Traverse"
        left = worker.not_understood.get(work)
        if left is None or left.retry_at <= now:
            worker.not_understood[work] = worker.inability(detail, now)
        if left is None:
            log.warning("work.not_understood", work=work, cause=detail)
            worker.announce()

    def store_unstored(self) -> None:
        """Stores the answers that an outage kept out of the blob store."""
        for key, (outcome, run_id) in self.unstored.copy().items():
            # With a refusal the answer is lost, as any other would be.
            with suppress(StoreRefused):
                self.archive.put_answer(key, outcome, run_id)
            del self.unstored[key]

    def _load(self, run_id: str) -> "Context":
        left = self.worker.not_understood.get(run_id)
        if left and left.retry_at > self.ledger.now():
            raise NotUnderstood(left.detail)
        run = self.archive.run(run_id)
        if run is None:
            raise self._not_here(run_id)
        return Context(self, run, self.archive.job(run_id, run.job_checksum))

    def _not_here(self, run_id: str) -> TraverseError:
        """This worker may have the wrong store, or a folder that is not mounted. It is damage once all lack the run."""
        damaged = Damaged(f"run {run_id} is not in this store: give every process the same TRAVERSE_STORE_URL")
        self.leave_to_others(run_id, damaged)
        if any(run_id not in beat.not_understood for beat in self.worker.others(self.fleet(fresh=True))):
            return NotUnderstood(str(damaged))
        self.worker.not_understood.pop(run_id, None)
        return damaged


class Context:
    """What stays the same throughout a run, worked out once in each process."""

    def __init__(self, runtime: Runtime, run: Run, job: Job) -> None:
        self.runtime = runtime
        self.ledger = runtime.ledger
        self.run = run
        self.job = job
        self.names = tables.RunTables(run.id)
        self._seen_running_at = 0
        self.builder = lru_cache(self._builder)
        self._question_at = lru_cache(self._question_for)

    @cached_property
    def blobs(self) -> PinningBlobs:
        """The blob store, in which `gc` spares whatever the run touches."""
        return PinningBlobs(self.runtime.archive.blobs, self.ledger, self.run.id, self.runtime.stopping.wait)

    @cached_property
    def archive(self) -> Archive:
        """The archive over `blobs`. A stage must use no other."""
        return self.runtime.archive.for_run(self.run.id, self.blobs)

    @cached_property
    def previous(self) -> PreviousRun:
        """What the run before this one, in its series, has stored."""
        return PreviousRun(self.archive, self.run, self.runtime.previous_rows)

    def pin(self, wanted: Sequence[str]) -> Archive:
        """Pins several blobs in one commit. Returns `archive_holding` them."""
        self.blobs.pin(*wanted)
        return self.archive_holding(wanted)

    def archive_holding(self, pinned: Sequence[str]) -> Archive:
        """As `archive`, but it spends no commit on these keys, which the run has pinned already."""
        return self.runtime.archive.for_run(self.run.id, self.blobs.without_pinning(pinned))

    @cached_property
    def provider(self) -> Provider:
        """The job's provider. Raises `Misconfigured` or `InvalidJob` if this process cannot build it."""
        return registry.build_provider(self.job.provider, self.runtime.environ)

    @cached_property
    def account(self) -> str:
        """The name under which runs share the provider's rate limits."""
        return registry.account(self.job.provider, self.runtime.environ)

    def is_halted(self, *, within_ms: int = 0) -> bool:
        """Whether the run was asked to stop. Work that costs no money can accept an answer `within_ms` old."""
        now = self.ledger.now()
        if within_ms and now - self._seen_running_at < within_ms:
            return False
        halted = self.ledger.read(tables.HALTS, [self.run.id])[0] is not None
        self._seen_running_at = 0 if halted else now
        return halted

    def requests(
        self, content_type: str, prepared: Prepared, numbers: Sequence[int], follow_ups: Sequence[Ask] = ()
    ) -> list[Request]:
        """The provider's request for each of these chunks. Follow-ups are numbered on from the last chunk."""
        builder = self.builder(content_type)
        units = utf16.Units(prepared.text)
        asks = all_asks(builder, prepared, follow_ups)
        requests = []
        for ask in (asks[number] for number in numbers):
            # Index 0 tells a provider that no text comes before.
            index = ask.chunk or int(ask.span.start > asks[0].span.start)
            request = builder.narrowed(ask.fields).request(prepared, units, ask.span, index, self.run.id)
            requests.append(replace(request, misquoted=ask.misquoted) if ask.misquoted else request)
        return requests

    def prepared(self, prepared_page: PreparedPage) -> Prepared:
        """The prepared page with its text. Raises `Damaged` if the store has lost that."""
        archive = self.archive_holding([keys.text(prepared_page.digest)])
        return replace(prepared_page.prepared, text=archive.text(prepared_page.digest))

    @cached_property
    def own_endpoints(self) -> Endpoints:
        """Where this worker would send the run's calls: one address, or none for a provider that has none."""
        endpoint = registry.endpoint_of(self.job.provider.type, self.runtime.environ)
        return frozenset([endpoint] if endpoint else [])

    def callers_endpoints(self) -> Endpoints:
        """Where the workers of the call stage send the run's calls. Without any, where this one would."""
        if self.runtime.worker.is_alone:
            return self.own_endpoints
        kind = self.job.provider.type
        callers = (beat for beat in self.runtime.fleet().workers.values() if Stage.CALL in beat.stages)
        return frozenset(beat.endpoints[kind] for beat in callers if kind in beat.endpoints) or self.own_endpoints

    def request_key(self, request: Request, endpoints: Endpoints | None = None) -> str:
        """The key of a request's stored answer: all that can change it, and nothing of where the chunk was.

        It is for this worker's endpoint, unless `endpoints` are given. No model's answer is under the key of several.
        """
        question = self._question if endpoints in (None, self.own_endpoints) else self._question_at(endpoints)
        if request.context:
            question += sha256_hex(utf16.encode(request.context))
        if len(request.target_schema) < len(self.job.target_schema):
            question += canonical_json.digest([field["path"] for field in request.target_schema])
        if request.selected is not None:
            # The same text may have come from other markup.
            question += sha256_hex(json.dumps(request.selected).encode())
        if request.misquoted:
            question += canonical_json.digest([list(each) for each in request.misquoted])
        return sha256_hex(f"{question} {request.content_type} ".encode() + utf16.encode(request.content))

    def teachers(self) -> Endpoints:
        """The endpoints whose answers templates learn from. Stored answers came from those that are being called."""
        answered = frozenset(endpoint for endpoint, _ in self.ledger.scan(self.names.endpoints, 100))
        return answered | self.callers_endpoints()

    def division_key(self, text_digest: str, endpoints: Endpoints) -> str:
        """The key of a template's answer: apart from the model's, and bound to the whole page, which decided it."""
        question = self._question if endpoints == self.own_endpoints else self._question_at(endpoints)
        return sha256_hex(f"division {question} {text_digest}".encode())

    @property
    def only_answers_of(self) -> str | None:
        """The id of the one run whose stored answers count: with `refresh`, this run's own."""
        return self.run.id if self.run.refresh else None

    def stored_answer(self, key: str, archive: Archive | None = None) -> Outcome | None:
        """The answer under this key, if there is one that the run may use."""
        return (archive or self.archive).answer(key, self.only_answers_of)

    def keep_outcome(
        self, page: int, chunk: int, outcome: Outcome, *, reused: bool = False, filed: Filed | None = None
    ) -> Change:
        """The write that gives a page its own copy of an outcome, which no later answer under that key changes."""
        kept = outcome.to_json() | {"reused": reused}
        if filed:
            kept["filed"] = filed
        return put(self.names.parts, tables.outcome_key(page, chunk), json.dumps(kept))

    @cached_property
    def _question(self) -> str:
        return self._question_for(self.own_endpoints)

    def _question_for(self, endpoints: Endpoints) -> str:
        job = self.job
        environs = [registry.environ_for(job.provider.type, endpoint) for endpoint in sorted(endpoints)]
        if endpoints == self.own_endpoints:
            environs = [self.runtime.environ]
        providers = [registry.fingerprint(job.provider, environ) for environ in environs]
        return canonical_json.digest([*providers, job.target_schema, job.field_hints, job.task_spec])

    def _builder(self, content_type: str) -> RequestBuilder:
        job = self.job
        return RequestBuilder(
            job.target_schema, content_type, job.field_hints, job.task_spec, job.extract.max_content_chars
        )
