"""Serves the bundled site on loopback, crawls it with `traverse run`, and shows each value with its evidence."""

import csv
import os
import subprocess
import sys
import tempfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from rich.console import Console
from rich.table import Table

HERE = Path(__file__).parent
TRAVERSE = Path(sys.executable).with_name("traverse")


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


def main() -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=str(HERE / "site")))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    env = os.environ | {"TRAVERSE_ALLOW_HOSTS": "127.0.0.1", "TRAVERSE_REDIS_URL": "", "TRAVERSE_STORE_URL": ""}
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder, "job.yaml")
        job.write_text((HERE / "job.yaml").read_text().replace(":8000", f":{server.server_port}"))
        subprocess.run([TRAVERSE, "run", job], env=env, check=True)

    exported = subprocess.check_output([TRAVERSE, "export", "demo", "--format", "csv"], env=env, encoding="utf-8-sig")
    table = Table("page", "field", "value", "excerpt", "locator")
    for row in csv.DictReader(exported.splitlines()):
        table.add_row(row["url"].rpartition("/")[2], row["field"], row["value"], row["excerpt"], row["locator"])
    Console(markup=False).print(table)


if __name__ == "__main__":
    main()
