"""Traverse against a bare script, Scrapy and its own last release, on the PostgreSQL manual.

One loopback site and one instant model serve them all.
"""

import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import redis

from benchmarks import released, rig
from benchmarks.released import BASELINE
from storage import keys
from tests.support.deployment import BIN, Deployment
from tests.support.model_server import ModelServer
from tests.support.services import MANUAL
from tests.support.shop import MODEL, SCHEMA
from tests.support.site import Site

_HERE = Path(__file__).parent
# MinIO renews its figures at most this often.
_METRICS_LAG_S = 11
# A run judges by the keys that begin with 00, so so many of those stand for a full store.
_MANY_ANSWERS = 20
_COMPARED = [
    ("embedded", "bare script"),
    ("embedded", "Scrapy"),
    ("embedded", f"embedded, {BASELINE}"),
    ("Redis + S3", "Scrapy"),
    ("Redis + S3", f"Redis + S3, {BASELINE}"),
]


class Crawl(NamedTuple):
    start: str
    pages: int
    model: ModelServer

    @property
    def job(self) -> dict[str, object]:
        return {"sources": [self.start], "crawl": {"maxPages": 5000}, "targetSchema": SCHEMA, "provider": MODEL}


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    remark: str = ""


def first_line(chunk: str) -> list[dict[str, str]]:
    line = chunk.strip().partition("\n")[0][:80]
    return [{"fieldPath": "sku", "excerpt": line, "value": line}]


def peer(rounds: int = 3) -> None:
    """They take turns, since a shared machine's speed drifts."""
    old = released.commands()
    programs: dict[str, Callable[[Crawl], Cost]] = {
        "bare script": _bare,
        "Scrapy": _scrapy,
        "embedded": partial(_embedded, BIN),
        f"embedded, {BASELINE}": partial(_embedded, old),
        "Redis + S3": partial(_on_a_fleet, BIN),
        f"Redis + S3, {BASELINE}": partial(_on_a_fleet, old),
    }
    costs: dict[str, list[Cost]] = {name: [] for name in programs}
    with Site(folder=MANUAL) as site, ModelServer(first_line) as model:
        crawl = Crawl(f"{site.url}/index.html", len(list(MANUAL.glob("*.html"))), model)
        for _ in range(rounds):
            for name, program in programs.items():
                cost = program(crawl)
                costs[name].append(cost)
                model.requests.clear()
                milliseconds = 1000 * cost.cpu_seconds / crawl.pages
                print(f"{name:20} {crawl.pages / cost.seconds:5.1f} pages/s, {milliseconds:4.1f} ms CPU{cost.remark}")
    for ours, theirs in _COMPARED:
        pairs = list(zip(costs[ours], costs[theirs], strict=True))
        speed = rig.spread([other.seconds / own.seconds for own, other in pairs])
        cpu = rig.spread([own.cpu_seconds / other.cpu_seconds for own, other in pairs])
        print(f"{ours} against {theirs}: {speed} times the speed, {cpu} times the CPU")


def requests() -> None:
    """The S3 requests of a page, with the worker's start and the run's own records shared out among the pages."""
    pages = len(list(MANUAL.glob("*.html")))
    with Site(folder=MANUAL) as site, ModelServer(first_line) as model, rig.fleet(OPENAI_BASE_URL=model.url) as fleet:
        job = Crawl(f"{site.url}/index.html", pages, model).job
        other = job | {"name": "other", "fieldHints": {"sku": "The first line."}}
        runs = {"a new page": job, "unchanged": job, "new, in a store of many answers": other}
        runs["unchanged, after another job's run"] = job
        before = Counter[str]()
        fleet.workers()
        for name, each in runs.items():
            if each is other:
                for n in range(_MANY_ANSWERS):
                    fleet.stores.archive.blobs.put(keys.answer(f"{n:064x}"), b"")
                time.sleep(_METRICS_LAG_S)
                before = rig.s3_requests(fleet)
            assert fleet.run(**each)["pages"]["success"] == pages
            time.sleep(_METRICS_LAG_S)
            now = rig.s3_requests(fleet)
            made = now - before
            before = now
            kinds = ", ".join(f"{count / pages:.2f} {kind}" for kind, count in made.most_common())
            print(f"{name}: {made.total() / pages:.2f} S3 requests ({kinds})")


def _bare(crawl: Crawl) -> Cost:
    with rig.embedded(OPENAI_BASE_URL=crawl.model.url) as here:
        cost = _timed(here, _HERE / "bare.py", crawl.start, program="python")
        assert int(here.log()) == crawl.pages
    return cost


def _scrapy(crawl: Crawl) -> Cost:
    with rig.embedded(OPENAI_BASE_URL=crawl.model.url) as here:
        cost = _timed(here, _HERE / "scrapy_peer.py", crawl.start, "out.jsonl", program="python")
        assert len((here.folder / "out.jsonl").read_bytes().splitlines()) == crawl.pages
    return cost


def _embedded(commands: Path, crawl: Crawl) -> Cost:
    with rig.embedded(OPENAI_BASE_URL=crawl.model.url) as here:
        here.bin = commands
        cost = _timed(here, "run", here.job(**crawl.job))
        assert here.json("status", "job")["pages"]["success"] == crawl.pages
    return cost


def _on_a_fleet(commands: Path, crawl: Crawl) -> Cost:
    """The CPU is the worker's, its start and its child processes included."""
    with rig.fleet(OPENAI_BASE_URL=crawl.model.url) as fleet:
        fleet.bin = commands
        (worker,) = fleet.workers()
        began = time.monotonic()
        assert fleet.run(**crawl.job)["pages"]["success"] == crawl.pages
        seconds = time.monotonic() - began
        cpu = rig.cpu_seconds(worker.pid)
        server = redis.from_url(fleet.env["TRAVERSE_REDIS_URL"])
        trips = server.info("stats")["total_writes_processed"]
        tasks = server.info("commandstats")["cmdstat_lpush"]["calls"]
        s3 = rig.s3_requests(fleet).total()
    counts = {"tasks": tasks, "Redis round trips": trips, "S3 requests": s3}
    return Cost(seconds, cpu, "".join(f", {count / crawl.pages:.1f} {name}" for name, count in counts.items()))


def _timed(here: Deployment, *arguments: object, program: str = "traverse") -> Cost:
    began = time.monotonic()
    cpu, _ = rig.finish(here.start(*arguments, program=program))
    return Cost(time.monotonic() - began, cpu)
