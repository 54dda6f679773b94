"""Serves the bundled site on loopback, crawls it with `traverse run`, and shows each value with its evidence."""

import csv
import sys
from pathlib import Path

from rich.console import Console
from rich.table import Table

sys.path.insert(0, str(Path(__file__).parent.parent))
from loopback import job_on_ports, serve_site, traverse

HERE = Path(__file__).parent


def main() -> None:
    with job_on_ports(HERE / "job.yaml", {8000: serve_site(HERE / "site")}) as job:
        print(traverse("run", job), end="")

    table = Table("page", "field", "value", "excerpt", "locator")
    for row in csv.DictReader(traverse("export", "demo", "--format", "csv").splitlines()):
        table.add_row(row["url"].rpartition("/")[2], row["field"], row["value"], row["excerpt"], row["locator"])
    Console(markup=False).print(table)


if __name__ == "__main__":
    main()
