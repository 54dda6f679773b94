"""Plays two nights of the price watch on loopback, with a price cut between them."""

import os
import secrets
import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
from loopback import job_on_ports, serve, serve_site, traverse
from receiver import receiver

HERE = Path(__file__).parent


def main(scratch: Path) -> None:
    secret = secrets.token_hex(32)
    # A home of its own, so that no schedule is left behind.
    os.environ.update(TRAVERSE_HOME=str(scratch / "home"), TRAVERSE_WEBHOOK_SECRET=secret)
    site = shutil.copytree(HERE / "site", scratch / "site")
    anchor = site / "anchor.html"

    with job_on_ports(HERE / "job.yaml", {8000: serve_site(site), 9000: serve(receiver(secret))}) as job:
        print(traverse("schedule", "add", job))
        # Rather than wait for 03:00, start the two runs by hand.
        print(traverse("run", job))
        anchor.write_bytes(anchor.read_bytes().replace(b"89.00", b"74.50"))
        print(traverse("run", job))
    print(traverse("diff", "prices"), end="")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
