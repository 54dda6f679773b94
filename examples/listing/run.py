"""Crawls the bundled listing on loopback, and prints a line for each boat."""

import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
from loopback import job_on_ports, serve_site, traverse

HERE = Path(__file__).parent


def main() -> None:
    with job_on_ports(HERE / "job.yaml", {8000: serve_site(HERE / "site")}) as job:
        print(traverse("run", job))

    for line in traverse("export", "boats", "--format", "records").splitlines():
        page = json.loads(line)
        for boat in page["record"].get("boats", []):
            # Traverse never picks, so each field is a list of candidates.
            values = {field: [candidate["value"] for candidate in found] for field, found in boat.items()}
            print(page["url"].rpartition("/")[2], json.dumps(values))


if __name__ == "__main__":
    main()
