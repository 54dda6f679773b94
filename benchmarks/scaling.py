"""How Traverse scales: with a model's latency, with workers, with the size of a run, and among runs."""

import subprocess
import time
from datetime import datetime
from pathlib import Path
from statistics import mean, median

import redis

from benchmarks import released, rig
from tests.support.deployment import BIN, Deployment
from tests.support.model_server import ModelServer
from tests.support.services import until
from tests.support.shop import MODEL, SCHEMA, read_skus
from tests.support.site import Site

JOB = {"targetSchema": SCHEMA, "provider": MODEL}
_LATENCY_S = 2


def _shop(lines: int = 1) -> Site:
    return Site({"/robots.txt": "", "*": lambda hit: "".join(f"<p>SKU: {hit.path}-{n}</p>" for n in range(lines))})


def _listed(deployment: Deployment, site: Site, count: int, name: str) -> dict[str, object]:
    (deployment.folder / f"{name}.txt").write_text("".join(f"{site.url}/{name}/{n}\n" for n in range(count)))
    return {"name": name, "sourcesFile": f"{name}.txt", **JOB}


def _calls_a_second(
    workers: int, concurrency: int, chunks: int = 1, where: str = "Redis + S3", commands: Path = BIN, seconds: int = 16
) -> float:
    """Counted at the model over a whole number of its latencies, after the first two."""
    arrivals: list[float] = []

    def answer(chunk: str) -> object:
        arrivals.append(time.monotonic())
        time.sleep(_LATENCY_S)
        return read_skus(chunk)

    embedded = where == "embedded"
    deploy = rig.embedded if embedded else rig.fleet
    with _shop(chunks) as site, ModelServer(answer) as model, deploy(OPENAI_BASE_URL=model.url) as fleet:
        fleet.bin = commands
        if where == "Redis + a folder":
            fleet.env["TRAVERSE_STORE_URL"] = (fleet.folder / "blobs").as_uri()
        fleet.workers(workers, "--concurrency", concurrency)
        # Each line of a page is a chunk.
        extract = {"chunkSize": 30, "chunkOverlap": 0}
        job = fleet.job(extract=extract, **_listed(fleet, site, workers * concurrency * seconds, "slow"))
        fleet.start("run", job, "--concurrency", concurrency) if embedded else fleet.command("submit", job)
        start = until(lambda: arrivals)[0] + 3.5 * _LATENCY_S
        time.sleep(start + seconds - time.monotonic())
    return sum(start <= at < start + seconds for at in arrivals) / seconds


def latency(rounds: int = 3) -> None:
    """It takes turns with the baseline, since a shared machine's speed drifts."""
    both = (BIN, released.commands())
    for where, chunks in [("embedded", 1), ("Redis + a folder", 1), ("Redis + S3", 4), ("Redis + S3", 1)]:
        pairs = [[_calls_a_second(1, 200, chunks, where, commands) for commands in both] for _ in range(rounds)]
        ours, theirs = (rig.spread(rates, digits=0) for rates in zip(*pairs, strict=True))
        print(
            f"a 2 s model at concurrency 200, {where}, {chunks} chunks a page: {ours} of 100 calls/s; "
            f"{released.BASELINE}: {theirs}"
        )


def workers() -> None:
    rates = {count: _calls_a_second(count, 8) for count in (1, 2, 4, 8)}
    for count, rate in rates.items():
        print(f"{count} workers at concurrency 8: {rate:.1f} calls/s, {rate / count / rates[1]:.0%} of linear")


def size(small: int = 20_000, large: int = 200_000) -> None:
    """Each size has a fresh Redis, bucket and worker.

    They cannot take turns, so a fixed piece of work is timed throughout, to show how the machine's speed drifts.
    """
    each = []
    references = []
    with _shop() as site, ModelServer(read_skus) as model:
        for count in (small, large):
            with rig.fleet(OPENAI_BASE_URL=model.url, TRAVERSE_LOG_LEVEL="warning") as fleet:
                (worker,) = fleet.workers()
                run_id = fleet.submit(**_listed(fleet, site, count, "large"))
                began = time.monotonic()
                samples = []
                while fleet.status(run_id)["state"] == "running":
                    time.sleep(0.5)
                    samples.append(rig.reference_seconds())
                    del site.hits[:], model.requests[:]
                each.append((time.monotonic() - began) / count)
                references.append(mean(samples))
                assert fleet.status(run_id)["pages"]["success"] == count
                memory = redis.from_url(fleet.env["TRAVERSE_REDIS_URL"]).info("memory")
                print(
                    f"{count:,} pages: {1000 * each[-1]:.2f} ms a page, "
                    f"{1000 * rig.cpu_seconds(worker.pid) / count:.2f} ms of the worker's CPU, "
                    f"{rig.peak_mb(worker.pid):.0f} MB at most in the worker, "
                    f"{memory['used_memory_peak'] / 2**20:.1f} MB at most in Redis, "
                    f"{1000 * references[-1]:.2f} ms for the fixed work"
                )
    growth = each[1] / each[0]
    drift = references[1] / references[0]
    print(f"time a page: {growth:.2f} times, or {growth / drift:.2f} times at the same speed of the machine")


def _small_run_seconds(fleet: Deployment, site: Site, label: str) -> dict[str, float]:
    """Medians of five. The command's own start-up is timed apart: here it competes with the fleet for the cores."""
    submitted = []
    started = []
    for attempt in range(5):
        began = time.monotonic()
        summary = fleet.run(**_listed(fleet, site, 10, f"{label}-{attempt}"))
        started.append(time.monotonic() - began)
        took = datetime.fromisoformat(summary["finishedAt"]) - datetime.fromisoformat(summary["createdAt"])
        submitted.append(took.total_seconds())
    return {"from submission": median(submitted), "from the command's start": median(started)}


def fairness() -> None:
    for delay in (0, _LATENCY_S):
        with (
            _shop() as site,
            ModelServer(lambda chunk, delay=delay: time.sleep(delay) or read_skus(chunk)) as model,
            rig.fleet(OPENAI_BASE_URL=model.url) as fleet,
        ):
            fleet.workers()
            alone = _small_run_seconds(fleet, site, "alone")
            large = fleet.submit(**_listed(fleet, site, 100_000, "large"))
            until(lambda fleet=fleet, large=large: fleet.status(large)["pages"]["success"] > 50)
            behind = _small_run_seconds(fleet, site, "behind")
        for span, seconds in behind.items():
            print(
                f"10 pages, a {delay} s model, {span}: {alone[span]:.2f} s alone, "
                f"{seconds:.2f} s behind 100,000 ({seconds / alone[span]:.2f}×)"
            )


def idle() -> None:
    times = []
    for _ in range(9):
        began = time.monotonic()
        subprocess.run([BIN / "traverse", "--help"], stdout=subprocess.DEVNULL, check=True)
        times.append(time.monotonic() - began)
    print(f"traverse --help: {median(times):.2f} s")
    with rig.embedded() as here, rig.fleet() as fleet:
        started = {"embedded": here.start("worker"), "Redis + S3": fleet.workers()[0]}
        time.sleep(5)
        before = {name: rig.cpu_seconds(worker.pid) for name, worker in started.items()}
        time.sleep(10)
        for name, worker in started.items():
            print(f"an idle worker, {name}: {(rig.cpu_seconds(worker.pid) - before[name]) / 10:.1%} of a core")
