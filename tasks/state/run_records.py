"""A run's record in the blob store, kept so that neither a late write nor one lost blob brings an older one back.

The store cannot refuse a write from a process that has been overtaken. So each version of the record has a key of its
own, which sorts by how far the run had come, and readers take the last. `runs/<id>` lists the run and holds a copy of
its start or its end. A late write can outdate that copy, so it counts only if no version is further on.
"""

from collections.abc import Iterator
from contextlib import suppress

from storage import keys
from storage.blobs import Blobs
from tasks.model.stored_run import Run
from tasks.state import damage
from tasks.state.damage import Archived, Damaged


def put(blobs: Blobs, run: Run) -> None:
    """Stores a run's record as it starts or ends."""
    put_version(blobs, run)
    blobs.put(keys.run(run.id), damage.seal(run))


def put_version(blobs: Blobs, run: Run) -> None:
    """Stores a version of a run's record, without the copy."""
    blobs.put(_key_of(run), damage.seal(run))


def latest(blobs: Blobs, run_id: str) -> Run | None:
    """The record that is furthest on, or None if there is no such run. Raises `Damaged` if it cannot be read."""
    try:
        copy = _read(blobs, keys.run(run_id), run_id)
    except Archived:
        raise
    except Damaged:
        last = _last_version(blobs, run_id)
        if last is None:
            raise
        return _required(blobs, last, run_id)
    # A run is deleted by its marker and its copy, so versions that have neither are only what is left of one.
    if copy is None and run_id not in marked_ids(blobs):
        return None
    last = _last_version(blobs, run_id)
    if copy is None:
        if last is None and damage.get(blobs, keys.job(run_id)) is None:
            # Only a marker, and perhaps some results, that were written late, after the run was deleted.
            return None
        return _required(blobs, last or keys.run(run_id), run_id)
    if last and last > _key_of(copy):
        return _required(blobs, last, run_id)
    if last is None and copy.finished_at is None:
        saved = _read(blobs, keys.checkpoint(run_id), run_id)
        return saved if saved and saved.listing.id == copy.listing.id else copy
    return copy


def undo_late_write(blobs: Blobs, run_id: str) -> None:
    """For a process that stored a record and was then overtaken: brings the copy up to date again."""
    if run_id not in marked_ids(blobs) and damage.get(blobs, keys.job(run_id)) is None:
        # The run was deleted meanwhile, and the write has listed it again.
        blobs.delete([keys.run(run_id)])
        return
    with suppress(Damaged):
        run = latest(blobs, run_id)
        if run:
            blobs.put(keys.run(run_id), damage.seal(run))


def faults(blobs: Blobs, run: Run) -> Iterator[tuple[str, str]]:
    """The key and the fault of each blob of a finished run's record that `latest` has had to do without."""
    has_versions = bool(run.job_checksum)
    for key in [keys.run(run.id), _key_of(run)] if has_versions else [keys.run(run.id)]:
        try:
            _required(blobs, key, run.id)
        except Archived:
            raise
        except Damaged:
            yield key, "it is missing or damaged, and the record's other copy was read"


def marked_ids(blobs: Blobs) -> set[str]:
    """The id of every run that has its marker in a series."""
    return {item.key.rpartition("/")[2] for item in blobs.list(keys.SERIES)}


def _key_of(run: Run) -> str:
    progress = f"{run.resumes:06}-{run.finished_at or 0:013}-{run.restarted_at:013}-{run.manifest_parts:06}"
    return f"{keys.run_versions(run.id)}{progress}.json"


def _last_version(blobs: Blobs, run_id: str) -> str | None:
    return max((item.key for item in blobs.list(keys.run_versions(run_id))), default=None)


def _required(blobs: Blobs, key: str, run_id: str) -> Run:
    run = _read(blobs, key, run_id)
    if run is None:
        raise damage.damaged(key, "it is missing", run_id)
    return run


def _read(blobs: Blobs, key: str, run_id: str) -> Run | None:
    data = damage.get(blobs, key)
    if data is None:
        return None
    with damage.decoding(key, run_id):
        run = damage.unseal(data, Run)
        if run.id != run_id:
            raise ValueError("the record of another run")
    return run
