"""Every key in the blob store. A change to what any of them holds needs a new format version and a migration."""

from hashlib import sha256

_V1 = "v1/"

ALL = _V1
BODIES = _V1 + "bodies/"
SNAPSHOTS = _V1 + "snapshots/"
TEXTS = _V1 + "text/"
ARTIFACTS = _V1 + "artifacts/"
ANSWERS = _V1 + "answers/"
# What runs have in common, and `gc` deletes once none needs it.
SHARED = (BODIES, SNAPSHOTS, TEXTS, ARTIFACTS, ANSWERS)
SERIES = _V1 + "series/"
RUNS = _V1 + "runs/"
RUN_DATA = _V1 + "run-data/"
TEMPLATES = _V1 + "templates/"
SCHEDULES = _V1 + "schedules/"
# Empty blobs, each written and deleted again by a worker that starts.
PROBES = _V1 + "probes/"


def _spread(folder: str, digest: str) -> str:
    """Two-digit subfolders keep a directory of millions of files usable."""
    return f"{folder}{digest[:2]}/{digest}"


def body(body_hash: str) -> str:
    """A snapshot's exact bytes."""
    return _spread(BODIES, body_hash)


def latest_snapshot(url: str) -> str:
    """All but the bytes of the newest snapshot that requesting this URL gave."""
    return _spread(SNAPSHOTS, sha256(url.encode()).hexdigest())


def text(digest: str) -> str:
    """Prepared text, as UTF-8."""
    return _spread(TEXTS, digest)


def artifact(ref: str) -> str:
    """A copy of an envelope's prepared artifact. Only 0.1.0 wrote them, and `gc` keeps them as long as their runs."""
    return _spread(ARTIFACTS, ref.rpartition(":")[2])


def answer(request_key: str) -> str:
    """A provider's answer to one chunk, before grounding."""
    return _spread(ANSWERS, request_key)


def run(run_id: str) -> str:
    """A run's record. Kept apart from its data, so that listing runs is cheap."""
    return RUNS + run_id


def series(name: str) -> str:
    """Below it, an empty blob under the id of each run with this name."""
    return f"{SERIES}{_hashed(name)}/"


def schedule(name: str) -> str:
    """The key of the schedule with this name."""
    return SCHEDULES + _hashed(name)


def templates(question: str, site: str | None = None) -> str:
    """The folder of the templates that were learned for a schema, on all sites or on one."""
    return f"{TEMPLATES}{question}/{f'{_hashed(site)}/' if site else ''}"


def _hashed(name: str) -> str:
    return sha256(name.encode(errors="replace")).hexdigest()[:32]


def run_data(run_id: str) -> str:
    """The prefix of a run's own blobs."""
    return f"{RUN_DATA}{run_id}/"


def job(run_id: str) -> str:
    """The key of a run's job."""
    return run_data(run_id) + "job.json"


def run_versions(run_id: str) -> str:
    """The folder of a run's record at each start, manifest part and end."""
    return run_data(run_id) + "records/"


def checkpoint(run_id: str) -> str:
    """In a run that has no `run_versions`: its record as of its latest manifest part. It is only read."""
    return run_data(run_id) + "checkpoint.json"


def sources(run_id: str, listing: str, part: int) -> str:
    """Pages to start from. Each `resume` writes a listing of its own."""
    return f"{run_data(run_id)}sources/{listing}/{part:06}.jsonl"


def inputs(run_id: str, part: int) -> str:
    """Rows of a `sourcesFile`, with the cells of its other columns."""
    return f"{run_data(run_id)}inputs/{part:06}.jsonl"


def manifest(run_id: str, listing: str, part: int) -> str:
    """One line for each page that has ended."""
    return f"{run_data(run_id)}manifest/{listing}/{part:06}.jsonl"


def envelopes(run_id: str, pack: str) -> str:
    """Envelopes that were assembled together, one a line, and then a line with the answers of each."""
    return f"{run_data(run_id)}envelopes/{pack}.jsonl"
