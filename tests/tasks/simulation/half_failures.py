"""A world in which writes and deletes arrive late, single workers stay sick, and commands run at any moment."""

from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace

import pytest

from storage import keys
from storage.errors import StoreRefused, StoreUnavailable
from storage.retrying import OutageRetry, RetryingBlobs
from tasks.control import resume, submit
from tasks.control.sources import Sources
from tasks.housekeeping import retention
from tasks.model import tables
from tasks.model.stored_run import Caps
from tasks.runtime.bucket_access import BucketAccess
from tasks.state.archive import Archive, Damaged
from tasks.state.heartbeats import Fleet
from tasks.state.runs import NotFound, Stores
from tests.tasks.simulation.world import ENVIRON, LEASE_MS, Killed, MemoryBlobs, Process, World
from traverse import Failure, FailureKind, ProviderError
from traverse.errors import InvalidJob
from traverse.fetch.outcomes import Fetched, NotModified

BUCKET_FAULTS = (StoreUnavailable, StoreRefused)
REVOKED = Failure(FailureKind.AUTHENTICATION, False, "the key is revoked", refused=True, unbilled=True)


class Inline:
    """Stands in for a pool of threads, whose order no seed could repeat."""

    map = staticmethod(map)

    def __init__(self, *_):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def submit(self, function, *arguments):
        future = Future()
        try:
            future.set_result(function(*arguments))
        except StoreUnavailable as error:
            future.set_exception(error)
        return future


class Bucket:
    """One process's connection to the blob store."""

    def __init__(self, process):
        self.process = process
        self.world = process.world

    def get(self, key):
        self.process.reach_bucket()
        return self.world.blobs.get(key)

    def list(self, folder):
        self.process.reach_bucket()
        return self.world.blobs.list(folder)

    def put(self, key, data):
        world = self.world
        is_fenced = "/run" in key and "/envelopes/" not in key
        if is_fenced and world.depth < 2 and world.tempted(0.1):
            self.process.stall()
        self.process.reach_bucket()
        if world.tempted(0.15 if is_fenced else 0.02):
            # The request timed out and was sent again, and the first is still on its way.
            world.later(world.random.randrange(60_000), lambda: world.blobs.put(key, data))
        world.blobs.put(key, data)

    def delete(self, keys):
        world = self.world
        self.process.check_credentials()
        if self.process.is_command and world.tempted(0.02):
            world.later(world.random.randrange(30_000), lambda: world.blobs.delete(keys))
            raise StoreUnavailable("the bucket did not answer")
        world.blobs.delete(keys)


class Probed:
    """The blob store as a worker's probes find it. They have a thread of their own, so nothing interrupts them."""

    def __init__(self, process):
        self.process = process

    def __getattr__(self, operation):
        self.process.check_credentials()
        return getattr(MemoryBlobs(), operation)


class FrailProcess(Process):
    is_command = False
    sickness = None
    waits = 0

    def open_blobs(self):
        self.access = BucketAccess(self.worker, self.world.ledger, Probed(self), OutageRetry(self, lambda _: None))
        return RetryingBlobs(Bucket(self), self.access)

    def reach_bucket(self):
        self._chance()
        self.check_credentials()

    def check_credentials(self):
        if self.sickness in BUCKET_FAULTS:
            self.world.on_sick_attempt()
            raise self.sickness("the credentials have expired")

    def extract(self, request):
        if self.sickness is REVOKED:
            self.world.on_sick_attempt()
            raise ProviderError(REVOKED)
        return super().extract(request)

    def stall(self):
        self.frozen = True
        self.world.meanwhile(LEASE_MS * 3)
        self.frozen = False

    def wait(self, seconds):
        if self.sickness and all(worker.frozen or worker.sickness for worker in self.world.workers):
            # It waits for a worker that it has itself interrupted.
            self.world.kill(self)
        if self.dead:
            raise Killed
        self.waits += 1
        if self.waits > 500:
            # Not an assertion, which a stage would catch.
            pytest.fail("a worker kept its work for ever")
        return super().wait(max(seconds, 1))

    def advance(self, config, progress, previous=None, **_):
        world = self.world
        got = super().advance(config, progress)
        if not isinstance(got, Fetched):
            return got
        fetched_at = f"2030-01-01T00:00:00.{len(world.fetched):03}Z"
        self._chance(3)
        if previous and previous.etag == got.snapshot.body_hash:
            return NotModified(config.url)
        return Fetched(replace(got.snapshot, etag=got.snapshot.body_hash, fetched_at=fetched_at))


class Command(FrailProcess):
    """A command's process, which meets the same delays as a worker."""

    is_command = True

    def __init__(self, world):
        self.world = world
        self.dead = False
        self.frozen = False
        self.stores = Stores(self, Archive(Bucket(self)))

    def _chance(self, weight=1):
        world = self.world
        if world.depth < 2 and not self.dead and world.tempted(0.02):
            self.dead = world.random.random() < 0.05
            for _ in range(world.random.randrange(1, 15)):
                world.meanwhile(0)
        if self.dead:
            raise Killed


class FrailWorld(World):
    process_type = FrailProcess

    def __init__(self, seed, job, site):
        self.on_the_way = []
        super().__init__(seed, job, dict(site))
        self.mishaps_left = 25
        self.commands_left = self.random.choice([3, 6])
        self.run_ids = []
        # The runs that a `gc` which keeps fewer than all has had the chance to delete.
        self.expendable = set()
        self.had_no_sound_worker = False
        self._busy = []
        self._edits = 0

    def tempted(self, probability):
        """As `happens`, from a supply of its own, so that crashes early in a run do not use it up."""
        if self.mishaps_left > 0 and self.random.random() < probability:
            self.mishaps_left -= 1
            return True
        return False

    def later(self, milliseconds, arrive):
        self.on_the_way.append((self.ledger.clock + milliseconds, arrive))

    def pass_time(self, milliseconds):
        super().pass_time(milliseconds)
        for worker in self.workers:
            if not worker.frozen:
                worker.access.check()
        due = [each for each in self.on_the_way if each[0] <= self.ledger.clock]
        for each in sorted(due, key=lambda each: each[0]):
            self.on_the_way.remove(each)
            each[1]()

    def on_sick_attempt(self):
        live = Fleet(self.ledger).workers
        if not any(each.worker.id in live and not (each.sickness or each.frozen) for each in self.workers):
            self.had_no_sound_worker = True

    def step(self):
        if len(self.workers) > 1 and self.tempted(0.02):
            # Only the first falls sick, and it may never recover.
            self.workers[0].sickness = self.random.choice([*BUCKET_FAULTS, REVOKED, REVOKED, None])
        is_idle = not self.ledger.data[tables.WAKE]
        if self.commands_left and self.random.random() < (0.5 if is_idle else 0.08):
            self._command(self.random.choice([self.gc, self.gc, self.resume, self.resume, self.submit, self.cancel]))
        else:
            super().step()

    def submit(self, stores):
        if self.random.random() < 0.3:
            self._edits += 1
            self.site[self.random.choice(list(self.site))] += f"<i>{self._edits}</i>"
        self.ledger.clock += 1
        with Sources(self.job, None) as sources:
            self.run_ids.append(submit.submit(stores, self.job, sources, ENVIRON).id)

    def resume(self, stores):
        run_id = self.random.choice(self.run_ids)
        try:
            with suppress(NotFound, InvalidJob):
                resume.resume(stores, run_id, Caps(10**3, 10**9, 10**18), ENVIRON, lease_ms=0)
        except Damaged:
            # A late write can bring back the record of a deleted run, but not its marker or its job.
            assert run_id in self.expendable
            assert keys.job(run_id) not in self.blobs
            assert not any(key.startswith(keys.SERIES) and key.endswith(run_id) for key in self.blobs)

    def cancel(self, stores):
        with suppress(NotFound):
            resume.cancel(stores, self.random.choice(self.run_ids))

    def gc(self, stores):
        keep_last = self.random.choice([0, 0, 1, 100])
        at_risk = self.run_ids if keep_last < 100 else []
        # Before too, since other commands run while it does.
        self.expendable.update(at_risk)
        try:
            retention.collect(stores, keep_last, 0, dry_run=False)
        finally:
            self.expendable.update(at_risk)

    def _command(self, command):
        # Within one thread, a `gc` cannot wait for a command that it has interrupted.
        if command == self.gc and self._busy:
            return
        self.commands_left -= 1
        self._busy.append(command)
        with suppress(Killed, StoreUnavailable):
            command(Command(self).stores)
        self._busy.pop()
