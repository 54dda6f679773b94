"""What reruns of the PostgreSQL manual cost, counted at the model server: `python -m benchmarks.reruns`."""

import shutil

from benchmarks import rig
from tests.support.edits import insert_paragraph, longest_pages
from tests.support.model_server import ModelServer
from tests.support.services import MANUAL
from tests.support.shop import MODEL, SCHEMA
from tests.support.site import Site


def main() -> None:
    with ModelServer() as model, rig.embedded(OPENAI_BASE_URL=model.url) as traverse:
        folder = shutil.copytree(MANUAL, traverse.folder / "manual")
        with Site(folder=folder) as site:
            for label, edited in [("first run", []), ("unchanged", []), ("ten edits", longest_pages(folder, 10))]:
                for file in edited:
                    insert_paragraph(file)
                model.requests.clear()
                run = traverse.run(
                    sources=[f"{site.url}/index.html"], crawl={"maxPages": 5000}, targetSchema=SCHEMA, provider=MODEL
                )
                print(f"{label}: {run['pages']['success']:,} pages, {len(model.requests):,} calls")


if __name__ == "__main__":
    main()
