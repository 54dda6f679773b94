"""What the stages keep in the blob store, as typed values."""

import copy
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

import msgspec

from storage import keys
from storage.blobs import Blobs
from storage.errors import BlobArchived
from tasks.model import tables
from tasks.model.job import Job
from tasks.model.stored import Page, Stored
from tasks.model.stored_run import Input, Run
from tasks.state import damage, run_records
from tasks.state.damage import Archived, Damaged, Missing
from traverse.base.hashing import sha256_hex
from traverse.base.ttl_cache import TtlCache
from traverse.engine.dispatch import Outcome
from traverse.engine.division import Division
from traverse.fetch.snapshot import Snapshot, SnapshotInfo

__all__ = ["Archive", "Archived", "Damaged", "Latest", "text_digest"]

T = TypeVar("T")

_CACHE_BYTES = 32 * 1024 * 1024
_CACHE_SECONDS = 120
# What the cache spends on an entry besides its bytes, which for a tiny page is most of it.
_ENTRY_BYTES = 500
# How far the store's clock may be behind the ledger's.
_CLOCK_SLACK_MS = 900_000
# What each part but the last holds, in a listing that has no checksums.
_UNCHECKED_PART_PAGES = 2000


class Latest(Stored):
    """The newest snapshot that a URL gave."""

    snapshot: SnapshotInfo
    # A digest of the settings that it was fetched with. Its validators hold for those alone.
    variant: str
    sitemaps: list[str] = []
    is_sitemap: bool = False


class _StoredDivision(msgspec.Struct):
    run: str
    division: Division


def text_digest(text: str) -> str:
    """The digest that prepared text is stored under."""
    return sha256_hex(text.encode())


def sitemap_list_name(seed_url: str) -> str:
    """What stands for a URL in the `Latest` that keeps, for replays, the sitemaps of a seed with no snapshot."""
    return f"sitemaps {seed_url}"


class Archive:
    """Reads and writes the blobs. A read raises `Damaged` for a blob that is not what was written."""

    def __init__(self, blobs: Blobs) -> None:
        self.blobs = blobs
        # The next stage of a page often runs in the process that ran the last. Only content named by its hash is kept.
        self._recent: TtlCache[bytes] = TtlCache(_CACHE_BYTES)
        self._cache_scope = ""

    def for_run(self, run_id: str, blobs: Blobs) -> "Archive":
        """The archive through `blobs`. It sees nothing that other runs left in the cache: `gc` may have taken that."""
        archive = copy.copy(self)
        archive.blobs = blobs
        archive._cache_scope = run_id
        return archive

    def put_snapshot(self, snapshot: Snapshot) -> None:
        """Stores a snapshot's bytes under their hash."""
        self._put_hashed(keys.body(snapshot.body_hash), snapshot.data)

    def snapshot(self, info: SnapshotInfo) -> Snapshot:
        """The snapshot with its bytes. Raises `Damaged` if they are missing or changed."""
        return Snapshot.of(info, self._get_hashed(keys.body(info.body_hash), info.body_hash))

    def put_latest(self, url: str, latest: Latest) -> None:
        """Records a URL's newest snapshot."""
        self.blobs.put(keys.latest_snapshot(url), msgspec.json.encode(latest))

    def forget_latest(self, url: str) -> None:
        """Makes the next fetch of this URL unconditional."""
        self.blobs.delete([keys.latest_snapshot(url)])

    def latest(self, url: str) -> Latest | None:
        """The record of a URL's newest snapshot, or None if there is none that can be read."""
        try:
            return tables.decode(self.cached(keys.latest_snapshot(url)), Latest)
        except msgspec.DecodeError:
            # Only a shortcut: without it the page is fetched whole, and the record written anew.
            return None

    def keep_text(self, text: str, digest: str) -> None:
        """As `put_text`, for text that is likely stored already. A read costs a fraction of a write."""
        try:
            self._get_hashed(keys.text(digest), digest)
        except Damaged:
            self.put_text(text, digest)

    def put_text(self, text: str, digest: str = "") -> str:
        """Stores prepared text, and returns its digest, which the caller may know already."""
        digest = digest or text_digest(text)
        self._put_hashed(keys.text(digest), text.encode())
        return digest

    def text(self, digest: str) -> str:
        """The prepared text with this digest. Raises `Damaged` if it is missing or changed."""
        return self._get_hashed(keys.text(digest), digest).decode()

    def put_answer(self, request_key: str, outcome: Outcome, run_id: str) -> None:
        """Stores the answer to a request, with the run that paid for it."""
        self.blobs.put(keys.answer(request_key), json.dumps({"run": run_id, "outcome": outcome.to_json()}).encode())

    def answer(self, request_key: str, only_from: str | None) -> Outcome | None:
        """The stored answer to a request; with `only_from`, only if that run paid for it."""
        try:
            stored = json.loads(self.cached(keys.answer(request_key)) or b"")
            return Outcome.from_json(stored["outcome"]) if only_from in (None, stored["run"]) else None
        except (ValueError, KeyError, TypeError):
            # A damaged answer is asked for again.
            return None

    def put_division(self, key: str, division: Division, run_id: str) -> None:
        """Stores a template's answer to a page among the model's answers, with the run that gave it."""
        self.blobs.put(keys.answer(key), msgspec.json.encode(_StoredDivision(run_id, division)))

    def division(self, key: str, only_from: str | None) -> Division | None:
        """A template's stored answer to a page; with `only_from`, only if that run gave it."""
        try:
            stored = tables.decode(self.cached(keys.answer(key)), _StoredDivision)
        except (msgspec.DecodeError, UnicodeDecodeError):
            # The page is answered anew.
            return None
        return stored.division if stored and only_from in (None, stored.run) else None

    def paid_for_by(self, run: Run) -> Iterator[Outcome]:
        """The stored answers that a run's own calls gave. This lists every answer in the store."""
        since = run.created_at - _CLOCK_SLACK_MS
        names = (item.key.rpartition("/")[2] for item in self.blobs.list(keys.ANSWERS) if item.modified_ms >= since)
        return filter(None, (self.answer(name, run.id) for name in names))

    def put_envelopes(self, run_id: str, envelopes: Sequence[str]) -> str:
        """Stores them as one pack, since every request to a bucket costs money. Returns the pack's name."""
        data = "".join(f"{envelope}\n" for envelope in envelopes).encode()
        pack = sha256_hex(data)[:32]
        self.blobs.put(keys.envelopes(run_id, pack), data)
        return pack

    def envelopes(self, run_id: str, pack: str) -> list[str]:
        """The lines of a pack, which begin with its envelopes. Raises `Damaged` if the pack is missing or changed."""
        return self._checked(keys.envelopes(run_id, pack), pack).decode().split("\n")

    def pack_line(self, run_id: str, pack: str, line: int) -> bytes:
        """One line of a pack that other pages will soon read too. Raises as `envelopes` does."""
        return self._get_hashed(keys.envelopes(run_id, pack), pack).split(b"\n")[line]

    def put_run(self, run: Run) -> None:
        """Stores a run's record as it starts or ends."""
        run_records.put(self.blobs, run)

    def put_checkpoint(self, run: Run) -> None:
        """Stores a running run's progress, in case the ledger is lost."""
        run_records.put_version(self.blobs, run)

    def run(self, run_id: str) -> Run | None:
        """A run's latest record in the store, or None. Raises `Damaged` if it cannot be read."""
        return run_records.latest(self.blobs, run_id)

    def run_ids(self) -> list[str]:
        """The id of every stored run, oldest first, even if only its marker is left."""
        return sorted(self._recorded_ids() | run_records.marked_ids(self.blobs))

    def series(self, name: str) -> list[str]:
        """The ids that are marked as runs of this name, oldest first. It is quick, but trusts the markers."""
        return [item.key.rpartition("/")[2] for item in self.blobs.list(keys.series(name))]

    def whole_series(self, name: str) -> list[str]:
        """As `series`, with the runs whose marker is lost. This lists every run in the store."""
        return sorted({*self.series(name), *self.unmarked()[name]})

    def unmarked(self) -> defaultdict[str, list[str]]:
        """By name, the ids of the runs whose marker is lost."""
        found = defaultdict[str, list[str]](list)
        for run_id in self._recorded_ids() - run_records.marked_ids(self.blobs):
            with suppress(Damaged):
                run = self.run(run_id)
                if run:
                    found[run.series].append(run_id)
        return found

    def job(self, run_id: str, checksum: str = "") -> Job:
        """A run's job. Raises `Damaged` if it is missing, cannot be read, or lacks the run's `job_checksum`."""
        key = keys.job(run_id)
        with damage.decoding(key):
            return Job.from_stored(self._matching(key, checksum))

    def sources(self, run: Run, part: int) -> list[Page]:
        """One part of the pages that a run starts from. Raises `Damaged` if it is missing, short or changed."""
        listing = run.listing
        key = keys.sources(run.id, listing.id, part)
        if listing.checksums:
            return list(self.lines(key, Page, checksum=listing.checksums[part]))
        expected = min(_UNCHECKED_PART_PAGES, listing.pages - part * _UNCHECKED_PART_PAGES)
        return list(self.lines(key, Page, count=expected))

    def inputs(self, run: Run, part: int) -> Iterator[Input]:
        """One part of the rows of a run's `sourcesFile`. Raises `Damaged` if it is missing or changed."""
        assert run.inputs
        return self.lines(keys.inputs(run.id, part), Input, checksum=run.inputs.checksums[part])

    def lines(self, key: str, kind: type[T], *, checksum: str = "", count: int | None = None) -> Iterator[T]:
        """The records in a blob of JSON lines. Raises `Damaged` unless it has the `checksum` and `count` given."""
        with damage.decoding(key):
            records = msgspec.json.Decoder(kind).decode_lines(self._matching(key, checksum))
        if count is not None and len(records) != count:
            raise damage.damaged(key, f"it has {len(records):,} of its {count:,} lines")
        return iter(records)

    def whole(self, key: str) -> bytes:
        """A blob's bytes. Raises `Missing` if it is not there."""
        data = damage.get(self.blobs, key)
        if data is None:
            remedy = "restore it, or check that every process has the same TRAVERSE_STORE_URL"
            raise Missing(f"{key} is missing from the store: {remedy}")
        return data

    def cached(self, key: str) -> bytes | None:
        """For a blob that can be made again: an archived one counts as missing."""
        try:
            return self.blobs.get(key)
        except BlobArchived:
            return None

    def _matching(self, key: str, checksum: str) -> bytes:
        data = self.whole(key)
        if checksum and damage.checksum(data) != checksum:
            raise damage.damaged(key, "it is empty, cut short or changed")
        return data

    def _recorded_ids(self) -> set[str]:
        return {item.key.removeprefix(keys.RUNS) for item in self.blobs.list(keys.RUNS)}

    def _put_hashed(self, key: str, data: bytes) -> None:
        self.blobs.put(key, data)
        self._recent.put(self._cache_scope + key, data, _CACHE_SECONDS, len(data) + _ENTRY_BYTES)

    def _get_hashed(self, key: str, digest: str) -> bytes:
        data = self._recent.get(self._cache_scope + key)
        if data is None:
            data = self._checked(key, digest)
            self._recent.put(self._cache_scope + key, data, _CACHE_SECONDS, len(data) + _ENTRY_BYTES)
        return data

    def _checked(self, key: str, digest: str) -> bytes:
        data = self.whole(key)
        if not sha256_hex(data).startswith(digest):
            raise Damaged(f"{key} in the store no longer has its hash: restore it, or run the job again")
        return data
