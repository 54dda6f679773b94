"""The services of compose.yaml as plain processes. Only hosts, ports, paths and the bind address are swapped."""

import os
import random
import re
import socket
import subprocess
from functools import partial
from pathlib import Path

from tests.deploy.files import DEPLOY, SERVICES
from tests.support.deployment import BIN
from tests.support.services import program, until

_ENTRYPOINTS = {"s3": ["weed"]}
_PORTS = ["6379", "8000", "8080", "8333", "8888", "9333"]
# SeaweedFS also listens this far above each of its ports.
_GRPC_OFFSET = 10_000


def _is_free(port):
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


class Stack:
    def __init__(self, folder, **added):
        """`added` is what a user would add to the .env that make-env writes."""
        self.folder = folder
        subprocess.run([DEPLOY / "make-env"], cwd=folder, check=True)
        self.dotenv = dict(re.findall(r"^(\w+)=(.*)", (folder / ".env").read_text(), re.M)) | added
        # Below the ports that the kernel hands to other tests.
        candidates = random.SystemRandom().sample(range(12_000, 22_000), 200)
        free = (port for port in candidates if _is_free(port) and _is_free(port + _GRPC_OFFSET))
        self.ports = {named: next(free) for named in _PORTS}
        self.processes = {}
        self._healthy = set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes.values():
            process.kill()
            process.wait()
        # A killed SeaweedFS leaves its sockets behind.
        for port in self.ports.values():
            for each in (port, port + _GRPC_OFFSET):
                for left in Path("/tmp").glob(f"seaweedfs-*-{each}.sock"):
                    left.unlink()

    def up(self, *names):
        for name in names:
            for needed, wanted in SERVICES[name].get("depends_on", {}).items():
                if needed not in self.processes:
                    self.up(needed)
                if wanted["condition"] == "service_healthy":
                    self.await_health(needed)
                else:
                    assert self.processes[needed].wait() == 0, self.log(needed)
            self.processes[name] = self._spawn(name, _ENTRYPOINTS.get(name, []) + SERVICES[name]["command"])

    def await_health(self, *names):
        def check(name):
            assert self.processes[name].poll() is None, self.log(name)
            return self._spawn(name, SERVICES[name]["healthcheck"]["test"][1:]).wait() == 0

        for name in set(names) - self._healthy:
            until(partial(check, name))
            self._healthy.add(name)

    def environment(self, name):
        listed = SERVICES[name]["environment"].items()
        found = {key: self.dotenv.get(key) if text is None else self._local(name, text) for key, text in listed}
        return {key: text for key, text in found.items() if text is not None}

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def _local(self, name, text):
        text = re.sub(r"0\.0\.0\.0|(?<=[@/])(redis|s3)(?=:\d)", "127.0.0.1", text)
        text = re.sub(rf"\b({'|'.join(_PORTS)})\b", lambda port: str(self.ports[port[0]]), text)
        text = re.sub(r"/data$", str(self.folder / name), text)
        return re.sub(r"\$\{(\w+):\?.*?\}", lambda variable: self.dotenv[variable[1]], text)

    def _spawn(self, name, command):
        home = self.folder / name
        home.mkdir(exist_ok=True)
        first, *rest = (self._local(name, word) for word in command)
        base = {"PATH": os.environ["PATH"], "HOME": str(home), "AWS_EC2_METADATA_DISABLED": "true"}
        with (self.folder / f"{name}.log").open("ab") as log:
            return subprocess.Popen(
                [BIN / first if "build" in SERVICES[name] else program(first), *rest],
                cwd=home,
                env=base | self.environment(name),
                stdout=log,
                stderr=log,
            )
