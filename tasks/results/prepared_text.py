"""Finding prepared text by its artifact's reference, which only envelopes and manifests hold."""

from collections.abc import Iterator

from tasks.model.stored import Stored
from tasks.model.stored_run import Run
from tasks.state import damage, runs
from tasks.state.damage import Damaged, Missing
from tasks.state.manifest import Manifest
from traverse import envelope
from traverse.envelope.artifact import REF_PREFIX

_UNKNOWN = "no text is stored under that reference: check TRAVERSE_HOME or TRAVERSE_STORE_URL"


class _Extracted(Stored):
    pack: str
    line: int
    artifact_ref: str


class _Row(Stored):
    extracted: _Extracted | None = None


def prepared_text(stores: runs.Stores, ref_or_digest: str) -> str:
    """The text of an artifact, given by its `ref` or its `digest`. Raises `NotFound` or `Damaged`."""
    if ref_or_digest.startswith(REF_PREFIX):
        return stores.archive.text(digest_of(stores, ref_or_digest))
    try:
        return stores.archive.text(ref_or_digest)
    except Missing:
        raise runs.NotFound(_UNKNOWN) from None


def digest_of(stores: runs.Stores, ref: str) -> str:
    """The digest of the text that an artifact names. This searches the runs, newest first.

    Raises `NotFound` if none has it, or `Damaged` if one that may have it cannot be read.
    """
    unreadable: Damaged | None = None
    for run_id in reversed(stores.archive.run_ids()):
        try:
            found = runs.read(stores, run_id)
            digest = found and next(_digests(stores, found[0], ref), None)
        except Damaged as error:
            unreadable = unreadable or error
            continue
        if digest:
            return digest
    raise unreadable or runs.NotFound(_UNKNOWN)


def _digests(stores: runs.Stores, run: Run, ref: str) -> Iterator[str]:
    manifest = Manifest(stores, run)
    rows = (row for number in range(manifest.run.manifest_parts + 1) for row in manifest.part(number, _Row))
    for extracted in (row.extracted for row in rows if row.extracted and row.extracted.artifact_ref == ref):
        # The row has the digest too, but only the envelope proves that it belongs to the reference.
        lines = stores.archive.envelopes(run.id, extracted.pack)[extracted.line :]
        artifact = envelope.loads(lines[0])["result"].get("preparedArtifact", {}) if any(lines) else {}
        if artifact.get("ref") != ref:
            raise damage.damaged(f"the manifest of run {run.id}", "a row names another page's envelope")
        yield artifact["digest"]
