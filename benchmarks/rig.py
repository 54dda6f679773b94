"""Real Redis and S3 servers and real `traverse` processes for a benchmark, and ways to measure them."""

import atexit
import json
import os
import platform
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import httpx

from tests.support.deployment import Deployment
from tests.support.services import S3, Redis


def _folder() -> Path:
    """It stays until the benchmarks end, as ext4 is slow to make files for a minute after many were deleted."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


@contextmanager
def embedded(**variables: str) -> Iterator[Deployment]:
    with Deployment(_folder(), **variables) as deployment:
        yield deployment


@contextmanager
def fleet(**variables: str) -> Iterator[Deployment]:
    folder = _folder()
    with Redis(folder / "redis") as redis, S3(folder / "s3") as bucket:
        stores = {"TRAVERSE_REDIS_URL": redis.fresh_url(), "TRAVERSE_STORE_URL": bucket.fresh_url()}
        with Deployment(folder, **stores, **bucket.variables, **variables) as deployment:
            yield deployment


def s3_requests(fleet: Deployment) -> Counter[str]:
    """By operation, all that the fleet's bucket has served, as MinIO counts them."""
    metrics = httpx.get(f"{fleet.env['AWS_ENDPOINT_URL']}/minio/v2/metrics/node", trust_env=False).text
    lines = (line for line in metrics.splitlines() if line.startswith("minio_s3_requests_total"))
    return Counter({line.split('"')[1]: int(float(line.split()[-1])) for line in lines})


def family(pid: int) -> list[int]:
    children = [
        int(child) for task in Path(f"/proc/{pid}/task").iterdir() for child in _read(task / "children").split()
    ]
    return [pid, *(member for child in children for member in family(child))]


def cpu_seconds(pid: int) -> float:
    """Of a living process and all that it has started."""
    fields = (_read(Path(f"/proc/{member}/stat")).rpartition(")")[2].split() for member in family(pid))
    return sum(int(ticks) for each in fields for ticks in each[11:15]) / os.sysconf("SC_CLK_TCK")


def peak_mb(pid: int) -> float:
    """Of the largest process of a living family."""
    return max(map(own_peak_mb, family(pid)))


def own_peak_mb(pid: int) -> float:
    """Of one process, or 0 if it has ended."""
    peak = _read(Path(f"/proc/{pid}/status")).partition("VmHWM:")[2].split()
    return int(peak[0]) / 1024 if peak else 0


def finish(process: subprocess.Popen[bytes]) -> tuple[float, float]:
    """Waits for a process to succeed, and gives its CPU seconds and its peak memory in MB.

    The peak is never below this process's own size, which a child starts with.
    """
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{process.args!r} ended with status {process.returncode}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def reference_seconds() -> float:
    """The CPU time of a few milliseconds' work that is always the same."""
    began = time.thread_time()
    records = [{"n": n, "url": f"http://shop.example/item/{n}"} for n in range(1_500)]
    sorted(json.loads(json.dumps(records)), key=lambda record: record["url"])
    return time.thread_time() - began


def spread(values: Sequence[float], digits: int = 2) -> str:
    """The median, with the range."""
    return f"{median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def hardware() -> str:
    model = _read(Path("/proc/cpuinfo")).partition("model name")[2].partition("\n")[0].strip("\t: ")
    return f"{len(os.sched_getaffinity(0))} cores of {model}, Python {platform.python_version()}"


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
