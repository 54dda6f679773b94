"""Rechecking a run's whole chain of evidence, from each proposal down to the bytes that were fetched."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache, partial
from hashlib import sha256
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec

from storage import keys
from storage.blobs import Blobs
from tasks.model.stored import Extracted, Row
from tasks.model.stored_run import Run
from tasks.state import manifest, run_records
from tasks.state.archive import Archive, Archived, Damaged, Latest
from tasks.state.runs import Stores
from traverse import envelope
from traverse.base.utf16 import Units
from traverse.fetch.snapshot import SnapshotInfo, page_id, snapshot_ref

_ROWS_AHEAD = 32


class Broken(NamedTuple):
    url: str | None
    link: str
    key: str
    fault: str


@dataclass
class Checked:
    pages: int = 0
    envelopes: int = 0
    locators: int = 0


# A link, the key of its blob, and what is wrong.
_Faults = Iterator[tuple[str, str, str]]


def verify(stores: Stores, run: Run, checked: Checked) -> Iterator[Broken]:
    """Yields every broken link in a run's evidence, and counts in `checked` what was looked at."""
    row_faults = partial(_row_faults, stores.archive, lru_cache(_ROWS_AHEAD)(stores.archive.blobs.get), run)
    yield from (Broken(None, *fault) for fault in _run_faults(stores.archive, run))
    unreadable: list[str] = []

    def readable_rows() -> Iterator[Row]:
        with _noting(unreadable):
            yield from manifest.rows(stores.ledger, stores.archive, run)

    rows = readable_rows()
    with ThreadPoolExecutor(8) as threads:
        while batch := list(islice(rows, _ROWS_AHEAD)):
            for row, faults in zip(batch, threads.map(lambda row: list(row_faults(row)), batch), strict=True):
                checked.pages += 1
                if row.extracted:
                    checked.envelopes += 1
                    checked.locators += sum(row.extracted.per_chunk)
                yield from (Broken(row.url, *fault) for fault in faults)
    if unreadable:
        yield Broken(None, "manifest", keys.run_data(run.id), unreadable[0])
    elif run.finished_at and checked.pages != run.totals.pages:
        fault = f"it has {checked.pages:,} rows for {run.totals.pages:,} pages"
        yield Broken(None, "manifest", keys.run_data(run.id), fault)


@contextmanager
def _noting(faults: list[str]) -> Iterator[None]:
    """Damage ends the block, and is added to `faults`. An archived blob is no fault of the run."""
    try:
        yield
    except Archived:
        raise
    except Damaged as error:
        faults.append(str(error))


def _run_faults(archive: Archive, run: Run) -> _Faults:
    if run.finished_at and not run.unsaved:
        yield from (("record", *fault) for fault in run_records.faults(archive.blobs, run))
    marker = keys.series(run.series) + run.id
    if archive.blobs.get(marker) is None:
        yield "record", marker, "it is missing"
    faults: list[str] = []
    with _noting(faults):
        archive.job(run.id, run.job_checksum)
    for part in range(run.listing.parts):
        with _noting(faults):
            archive.sources(run, part)
    for part in range(len(run.inputs.checksums) if run.inputs else 0):
        with _noting(faults):
            archive.inputs(run, part)
    yield from (("job", keys.run_data(run.id), fault) for fault in faults)


def _row_faults(archive: Archive, get_pack: Callable[[str], bytes | None], run: Run, row: Row) -> _Faults:
    blobs = archive.blobs
    if row.snapshot and row.snapshot.source_id != page_id(run.name, row.url):
        yield "manifest", keys.run_data(run.id), "the row's URL is not the one that its snapshot was taken for"
    elif row.snapshot and not (run.follows_directly and row.snapshot.not_modified):
        fault = _record_fault(archive, row.url, row.snapshot)
        if fault:
            yield "snapshot", keys.latest_snapshot(row.url), fault
    for body_hash in row.body_hashes:
        fault = _hash_fault(blobs.get(keys.body(body_hash)), body_hash)
        if fault:
            yield "snapshot", keys.body(body_hash), fault
    if not (row.extracted and row.snapshot):
        return
    key = keys.envelopes(run.id, row.extracted.pack)
    pack = get_pack(key)
    fault = _hash_fault(pack, row.extracted.pack)
    if fault:
        yield "envelope", key, fault
    if pack is None:
        return
    try:
        made = envelope.loads(b"".join(pack.split(b"\n")[row.extracted.line :][:1]))
    except envelope.InvalidEnvelope as error:
        yield "envelope", key, f"it is not valid: {error}"
        return
    artifact = made["result"].get("preparedArtifact", {})
    named = (made["source"]["ref"], artifact.get("sourceSnapshotRef"), artifact.get("ref"), artifact.get("digest"))
    ref = snapshot_ref(row.snapshot)
    prepared = row.prepared
    expected = (ref, ref, prepared.artifact_ref, prepared.text_digest) if prepared else (ref, None, None, None)
    if named != expected:
        yield "envelope", key, "it names another snapshot or prepared text than the manifest does"
    elif prepared:
        yield from _text_faults(blobs, prepared, made["result"])


def _record_fault(archive: Archive, url: str, ours: SnapshotInfo) -> str | None:
    """Every fetch of a URL replaces its record, so the record of another fetch can only be checked in itself."""
    data = archive.blobs.get(keys.latest_snapshot(url))
    if data is None:
        # A file has none, and a page without one is fetched whole.
        return None
    try:
        latest = msgspec.json.decode(data, type=Latest)
        datetime.fromisoformat(latest.snapshot.fetched_at)
    except (msgspec.DecodeError, ValueError):
        return "it is not valid"
    theirs = latest.snapshot
    # Decoding passes over a key whose name is damaged.
    if msgspec.json.encode(latest) != data:
        return "it is not valid"
    name, _, asked = theirs.source_id.partition("::")
    if asked != url:
        return "it is another URL's"
    if theirs.fetched_at != ours.fetched_at:
        return None
    # Records compare equal whatever their size, which older ones lack.
    sizes = {theirs.size, ours.size} - {msgspec.UNSET}
    if theirs.body_hash == ours.body_hash and len(sizes) > 1:
        return "its size differs from the manifest's"
    if ours.from_cache:
        ours = replace(ours, source_id=theirs.source_id, from_cache=False, not_modified=False)
    # Two jobs can fetch one URL in the same millisecond.
    if theirs == ours or (theirs.source_id != ours.source_id and archive.series(unquote(name))):
        return None
    return "it differs from the manifest's record of the same fetch"


def _text_faults(blobs: Blobs, extracted: Extracted, result: dict[str, Any]) -> _Faults:
    key = keys.text(extracted.text_digest)
    data = blobs.get(key)
    fault = _hash_fault(data, extracted.text_digest)
    if fault:
        yield "prepared-text", key, fault
    if data is None:
        return
    units = Units(data.decode(errors="replace"))
    if not fault and units.length != result["preparedArtifact"]["contentLength"]:
        yield "prepared-text", key, "its length is not the envelope's contentLength"
    for proposal in result["proposals"]:
        provenance = proposal["provenance"]
        span = provenance["occurrence"]["selected"]
        if units.slice(span["start"], span["end"]) != provenance["excerpt"]:
            yield "locator", key, f"{provenance['locator']} does not hold the excerpt of {proposal['fieldPath']}"


def _hash_fault(data: bytes | None, digest: str) -> str | None:
    if data is None:
        return "it is missing"
    return None if sha256(data).hexdigest().startswith(digest) else "its bytes no longer have its hash"
