"""The real coordinator and stages in one thread, on a clock, a broker and workers that a seed makes misbehave.

Any ledger operation may be the moment at which other things happen, or at which its worker dies or freezes.
"""

import random
from collections import defaultdict

from msgspec.structs import astuple

from storage.blobs import Listed
from storage.ledger import FOREVER, checks_first
from tasks.celery_tasks import WORK
from tasks.coordinator.step import coordinate
from tasks.model import tables
from tasks.model.live import RunState, Stage, Unit
from tasks.model.stored import Spend
from tasks.runtime import wakeups
from tasks.runtime.context import COORDINATE, Context, Runtime
from tasks.stages.runner import run_leased
from tasks.state import runs
from tasks.state.archive import Archive
from tasks.state.heartbeats import Worker
from tasks.state.runs import Stores
from tests.support.shop import read_skus
from traverse import Failure, FailureKind, ProviderError
from traverse.fetch.outcomes import Fetched, FetchError, Progress, Wait
from traverse.fetch.snapshot import Snapshot
from traverse.providers.registry import usable_endpoints

LEASE_MS = 6000
ENVIRON = {"OPENAI_BASE_URL": "http://model.invalid/v1"}
THROTTLED = Failure(FailureKind.RATE_LIMIT, True, "slow down", retry_after=2, throttled=True, unbilled=True)
UNAVAILABLE = Failure(FailureKind.UNAVAILABLE, True, "oops", unbilled=True)


class Killed(BaseException):
    pass


class MemoryLedger:
    def __init__(self):
        self.clock = 1_900_000_000_000
        self.data = defaultdict(dict)

    def now(self):
        return self.clock

    def read(self, table, keys):
        return [self.data[table].get(key) for key in keys]

    def scan(self, index, limit, up_to=FOREVER):
        found = sorted((score, member) for member, score in self.data[index].items() if score <= up_to)
        return [(member, score) for score, member in found[:limit]]

    def commit(self, changes):
        for op, name, key, value in map(astuple, checks_first(changes)):
            if op == "expect":
                if self.data[name].get(key) != value:
                    return False
            elif op == "drop":
                self.data.pop(name, None)
            elif value is None:
                self.data[name].pop(key, None)
            else:
                self.data[name][key] = value
        return True


class MemoryBlobs(dict):
    put = dict.__setitem__

    def list(self, folder):
        return iter([Listed(key, len(self[key]), 0) for key in sorted(self) if key.startswith(folder)])

    def delete(self, keys):
        for key in keys:
            self.pop(key, None)


class Process:
    """Stands in for all that a worker process touches: the ledger's connection, the network, the model and sleep."""

    name = "stand-in"

    def __init__(self, world):
        self.world = world
        self.dead = False
        self.frozen = False
        self.worker = Worker(world.ledger, LEASE_MS, list(Stage), 2, usable_endpoints(ENVIRON))
        self.worker.beat()
        archive = Archive(self.open_blobs())
        self.runtime = Runtime(self, archive, self.worker, self.send, self, self.isolate, ENVIRON, self)
        self.runtime.context = self.context
        self._contexts = {}

    def open_blobs(self):
        return self.world.blobs

    def context(self, run_id):
        if run_id not in self._contexts:
            run = self.runtime.archive.run(run_id)
            if run is None:
                raise self.runtime._not_here(run_id)
            self._contexts[run_id] = context = Context(self.runtime, run, self.world.job)
            context.provider = self
            vars(context).update(_question="question", account="account")
        return self._contexts[run_id]

    def now(self):
        return self.world.ledger.clock

    def read(self, table, keys):
        self._chance()
        return self.world.ledger.read(table, keys)

    def scan(self, index, limit, up_to=FOREVER):
        self._chance()
        return self.world.ledger.scan(index, limit, up_to)

    def commit(self, changes):
        self._chance()
        done = self.world.ledger.commit(changes)
        self.world.check_reservations(changes)
        self._chance()
        # The reply was lost with the connection, so the commit is sent again.
        return self.world.ledger.commit(changes) if done and self.world.happens(0.005) else done

    def send(self, run_id, messages):
        for name, unit_ids in messages:
            self._chance()
            if self.world.happens(0.05):
                continue
            copies = 2 if self.world.happens(0.1) else 1
            self.world.broker += [(name, run_id, unit_ids)] * copies

    def isolate(self, function, *arguments):
        return function(*arguments)

    def wait(self, seconds):
        self.world.pass_time(int(seconds * 1000))
        return False

    def advance(self, config, progress, **_):
        if self.world.happens(0.05):
            return Wait(3, Progress(config.url))
        self.world.fetched.append(config.url)
        if status := self.world.site_fault(config.url):
            return FetchError("http-error", "refused", status)
        html = self.world.site.get(config.url)
        if html is None:
            return FetchError("http-error", "not found", 404)
        return Fetched(Snapshot.capture(html, source_id=config.source_id, url=config.url, content_type="html"))

    def extract(self, request):
        world = self.world
        self._chance(10)
        if refusal := world.refusal() or (world.happens(0.1) and THROTTLED):
            raise ProviderError(refusal)
        if world.happens(0.05):
            world.accepted += Spend(1)
            raise ProviderError(UNAVAILABLE)
        sent = world.random.randrange(1, 1500)
        answered = world.random.randrange(1, 100)
        world.accepted += world.job.spend(1, sent, answered)
        self._chance(10)
        proposals = [
            {"fieldPath": "sku", "candidateValue": each["value"], "provenance": each, "extractor": self.name}
            for each in world.answer(request.content)
        ]
        return {"proposals": proposals, "raw": {"tokensUsed": sent + answered, "outputTokens": answered}}

    def _chance(self, weight=1):
        world = self.world
        if world.depth < 3 and not self.dead and world.happens(0.04 * weight):
            luck = world.random.random()
            if luck < 0.08:
                world.kill(self)
            elif luck < 0.12:
                self.frozen = True
                world.meanwhile(LEASE_MS * 3 // 2)
                self.frozen = False
            else:
                world.meanwhile(0)
        if self.dead:
            raise Killed


class World:
    process_type = Process

    def __init__(self, seed, job, site, answer=read_skus):
        self.random = random.Random(seed)
        self.job = job
        self.site = site
        self.answer = answer
        self.ledger = MemoryLedger()
        self.blobs = MemoryBlobs()
        self.stores = Stores(self.ledger, Archive(self.blobs))
        self.broker = []
        self.accepted = Spend()
        self.refusal = lambda: None
        self.site_fault = lambda url: self.happens(0.1) and self.random.choice([429, 503])
        self.fetched = []
        self.depth = 0
        self.faults_left = self.random.choice([5, 15, 40])
        self.workers = [self.process_type(self) for _ in range(self.random.randint(1, 3))]

    def happens(self, probability):
        """Faults run out, so that a run that does not end has only itself to blame."""
        if self.faults_left > 0 and self.random.random() < probability:
            self.faults_left -= 1
            return True
        return False

    def kill(self, worker):
        worker.dead = True
        self.workers[self.workers.index(worker)] = self.process_type(self)

    def meanwhile(self, milliseconds):
        self.depth += 1
        until = self.ledger.clock + milliseconds
        self.step()
        while self.ledger.clock < until:
            self.step()
        self.depth -= 1

    def pass_time(self, milliseconds):
        self.ledger.clock += milliseconds
        for worker in self.workers:
            if not worker.frozen:
                worker.worker.beat()

    def step(self):
        awake = [worker for worker in self.workers if not worker.frozen]
        is_idle = not self.broker or self.happens(0.03)
        self.ledger.clock += 1
        if is_idle or not awake:
            self.pass_time(900)
        if not awake:
            return
        runtime = self.random.choice(awake).runtime
        try:
            if is_idle:
                wakeups.wake_due(runtime)
                return
            name, run_id, unit_ids = self.broker.pop(self.random.randrange(len(self.broker)))
            if name == COORDINATE:
                coordinate(runtime, run_id, unit_ids)
            else:
                run_leased(runtime, run_id, unit_ids, WORK[name])
        except Killed:
            pass

    def finish(self, run_id, steps=3000):
        for _ in range(steps):
            if run_id not in self.ledger.data[tables.RUNS]:
                return runs.find(self.stores, run_id)[0]
            self.step()
        raise AssertionError("the run never ended")

    def check_reservations(self, changes):
        for run_id in {change.key for change in changes if change.name == tables.RUNS}:
            if state := tables.read_one(self.ledger, tables.RUNS, run_id, RunState):
                units = self.ledger.data[tables.RunTables(run_id).units].values()
                held = sum((tables.decode(unit, Unit).reserved for unit in units), Spend())
                assert state.reserved == held, "a reservation leaked"
