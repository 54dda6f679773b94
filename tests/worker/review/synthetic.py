"""Large runs, written straight into the stores."""

import json
import threading
from hashlib import sha256

import msgspec

from storage import keys
from storage.folder_blobs import FolderBlobs
from storage.ledger import put
from storage.sqlite_ledger import SqliteLedger
from tasks.model import tables
from tasks.model.live import RunState
from tasks.model.stored import Extracted, FieldCounts, Row, Status
from tasks.model.stored_run import Caps, Listing, Run, Totals
from tasks.model.titles import short_values
from tasks.state.archive import Archive
from tasks.state.manifest import PART_ROWS
from tasks.state.runs import Stores
from traverse.engine.cost_guard import Limits
from traverse.fetch.snapshot import SnapshotInfo

BODY = b"<html lang=en>"
BODY_HASH = sha256(BODY).hexdigest()
JOB = {
    "name": "large",
    "sources": ["https://shop.example/"],
    "targetSchema": [{"path": "price", "type": "number"}],
    "provider": {"type": "rules", "rules": {"price": {"label": "Price"}}},
}


class CountedBlobs(FolderBlobs):
    # Those that a view waited for in its own thread, and all.
    parts_read = 0
    all_parts_read = 0

    def get(self, key):
        self.parts_read += "/manifest/" in key and not threading.current_thread().daemon
        self.all_parts_read += "/manifest/" in key
        return super().get(key)

    def put(self, key, data):
        """Without waiting for the disk, which would take minutes for a large run."""
        path = self._root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


def open_stores(folder):
    return Stores(SqliteLedger(folder / "ledger.sqlite"), Archive(CountedBlobs(folder / "blobs")))


def proposal(start, end, excerpt, value):
    occurrence = {"count": 1, "selected": {"start": start, "end": end}}
    return {
        "fieldPath": "price",
        "candidateValue": value,
        "valueType": "number",
        "provenance": {"excerpt": excerpt, "locator": f"chars:{start}-{end}", "occurrence": occurrence},
        "evidenceMatch": {"schema": "ok", "valueInExcerpt": "match"},
    }


def write_run(stores, run_id, order, *, failed=lambda n: n % 97 == 0, price=lambda n: 5, running=False, old=True):
    """`order` has the pages' numbers in the order in which they ended. `old` rows are as 0.1.0 stored them."""
    archive = stores.archive
    archive.blobs.put(keys.body(BODY_HASH), BODY)
    extracted = {}
    run = Run(run_id, "large", "", 1, "rules", Limits(), Caps(), False, Listing("0", 1, len(order)))
    run.totals = Totals(len(order))

    def row(n):
        url = f"https://shop.example/item/{n}"
        if failed(n):
            return Row(n, url, Status.FAILED, "http-404")
        if (value := price(n)) not in extracted:
            text = f"Price: {value}"
            envelope = json.dumps({"result": {"proposals": [proposal(0, len(text), text, value)]}})
            name = archive.put_envelopes(run_id, [envelope])
            digest = archive.put_text(text + "\n\nA line about the item." * 100)
            extracted[value] = Extracted(name, 0, digest, digest, [digest], str(value), 1, [1])
            if not old:
                extracted[value] = msgspec.structs.replace(
                    extracted[value],
                    checks="s",
                    fields={"price": FieldCounts(filled=1)},
                    title=text,
                    short_values=short_values([value]),
                )
        snapshot = SnapshotInfo(
            source_id=url,
            url=url,
            fetched_at="2026-01-01T00:00:00Z",
            status=200,
            content_type="html",
            body_hash=BODY_HASH,
        )
        return Row(n, url, Status.SUCCESS, snapshot=snapshot, extracted=extracted[value])

    for start in range(0, len(order), PART_ROWS):
        rows = [row(n) for n in order[start : start + PART_ROWS]]
        for each in rows:
            run.totals.add(each)
        if running and len(rows) < PART_ROWS:
            table = tables.RunTables(run_id).rows
            stores.ledger.commit([put(table, str(at), tables.encode(each)) for at, each in enumerate(rows, start)])
        else:
            archive.blobs.put(keys.manifest(run_id, "0", run.manifest_parts), msgspec.json.Encoder().encode_lines(rows))
            run.manifest_parts += 1
    run.finished_at = None if running else 2
    stores.ledger.commit([put(tables.RUNS, run_id, tables.encode(RunState(run, rows=len(order))) if running else None)])
    archive.put_run(run)
    archive.blobs.put(keys.job(run_id), json.dumps(JOB).encode())
    archive.blobs.put(keys.series(run.name) + run_id, b"")
