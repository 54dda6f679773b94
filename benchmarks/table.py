"""The memory that exporting a table takes: `python -m benchmarks.table [ROWS…]`."""

import json
import subprocess
import sys
import tempfile
from hashlib import sha256
from itertools import islice
from pathlib import Path

import msgspec

from benchmarks import rig
from storage import keys
from tasks.control import submit
from tasks.control.sources import Sources
from tasks.model.job import parse_job
from tasks.model.stored import Extracted, Row, Status
from tasks.model.stored_run import Totals
from tasks.results.formats import TABLE_FILES
from tasks.state import damage, manifest
from tests.support.deployment import BIN, Deployment
from worker.settings import Settings

FIELDS = {"name": "string", "description": "string", "price": "number", "since": "date"}
PACK_PAGES = 10
# A process's peak is never below the size of the one that starts it, so a small one does.
MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


def _envelope(n: int) -> str:
    # Every page has other text, so that no dictionary or compression hides its size.
    words = sha256(str(n).encode()).hexdigest()
    proposals = []
    for place, (path, value) in enumerate(zip(FIELDS, [f"Lamp {n}", words * 3, n / 4, "2031-03-04"], strict=True)):
        span = {"start": 200 * place, "end": 200 * place + len(str(value))}
        provenance = {"excerpt": str(value), "locator": "chars:{start}-{end}".format_map(span)}
        provenance["occurrence"] = {"count": 1, "selected": span}
        proposals.append({"fieldPath": path, "candidateValue": value, "provenance": provenance})
    return json.dumps({"result": {"proposals": proposals}})


def _store_run(home: Path, count: int) -> None:
    """Submits a list with an id column, and writes its pages' results straight into the store."""
    stores = Settings(home=home).open_stores()
    urls = [f"https://shop.example/item/{n}" for n in range(count)]
    (home / "urls.csv").write_text("id,url\n" + "".join(f"{n:07},{url}\n" for n, url in enumerate(urls)))
    schema = [{"path": path, "type": kind} for path, kind in FIELDS.items()]
    provider = {"type": "rules", "rules": {path: {"label": path} for path in FIELDS}}
    job = parse_job({"name": "large", "sourcesFile": "urls.csv", "targetSchema": schema, "provider": provider})
    with Sources(job, home) as sources:
        run = submit.define(stores, submit.new_run_id(stores.ledger.now()), job, sources, {})
    run.totals = Totals(count)
    numbers = iter(range(count))
    while part := list(islice(numbers, manifest.PART_ROWS)):
        rows = []
        for start in range(0, len(part), PACK_PAGES):
            pages = part[start : start + PACK_PAGES]
            pack = stores.archive.put_envelopes(run.id, [_envelope(n) for n in pages])
            for line, n in enumerate(pages):
                extracted = Extracted(pack, line, "0", "0", [], "", proposals=4, per_chunk=[4], checks="4s")
                rows.append(Row(n, urls[n], Status.SUCCESS, extracted=extracted))
        data = msgspec.json.Encoder().encode_lines(rows)
        stores.archive.blobs.put(manifest.part_key(run, run.manifest_parts), data)
        run.manifest_checksums[run.manifest_parts] = damage.checksum(data)
        run.manifest_parts += 1
    run.finished_at = stores.ledger.now()
    stores.archive.put_run(run)
    stores.archive.blobs.put(keys.series(run.name) + run.id, b"")


def table(count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        _store_run(Path(folder), count)
        env = Deployment(Path(folder), TRAVERSE_HOME=folder).env
        for file_type in TABLE_FILES:
            out = Path(folder, f"table.{file_type}")
            command = [
                sys.executable,
                "-Sc",
                MEASURED,
                BIN / "traverse",
                "export",
                "large",
                "--format=table",
                "--out",
                out,
            ]
            seconds, peak = map(float, subprocess.run(command, env=env, check=True, capture_output=True).stdout.split())
            print(f"{count:,} rows as {file_type}: {peak:.0f} MB at most, {seconds:.1f} s of CPU")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    print(rig.hardware())
    for rows in sys.argv[1:] or (10_000, 100_000):
        table(int(rows))
