"""What the examples' scripts share: servers on loopback, and an embedded `traverse` that may reach them."""

import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

_EMBEDDED = {"TRAVERSE_ALLOW_HOSTS": "127.0.0.1", "TRAVERSE_REDIS_URL": "", "TRAVERSE_STORE_URL": ""}


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


def serve(handler: Callable[..., BaseHTTPRequestHandler]) -> int:
    """Serves on a free port until the script ends, and returns the port."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


def serve_site(folder: Path) -> int:
    return serve(partial(_Quiet, directory=str(folder)))


@contextmanager
def job_on_ports(job: Path, ports: dict[int, int]) -> Iterator[Path]:
    """A copy of the job, with the ports that were free in place of those that it names."""
    text = job.read_text(encoding="utf-8")
    for named, free in ports.items():
        text = text.replace(f"127.0.0.1:{named}/", f"127.0.0.1:{free}/")
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, job.name)
        copy.write_text(text, encoding="utf-8")
        yield copy


def traverse(*arguments: str | Path) -> str:
    """Runs the command and returns its standard output."""
    command = [Path(sys.executable).with_name("traverse"), *arguments]
    done = subprocess.run(command, env=os.environ | _EMBEDDED, stdout=subprocess.PIPE, encoding="utf-8-sig")
    if done.returncode:
        print(done.stdout, end="")
        sys.exit(done.returncode)
    return done.stdout
