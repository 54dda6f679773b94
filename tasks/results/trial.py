"""What a trial found, page by page."""

import json
from collections.abc import Sequence
from typing import Any

from msgspec import to_builtins

from tasks.model.items import Placed
from tasks.model.stored import NOT_TRIED, Row
from tasks.model.stored_run import Run
from tasks.results.exports import enveloped
from tasks.results.summary import current_summary
from tasks.results.values import page_values
from tasks.state.runs import Stores


def trial_report(stores: Stores, run: Run) -> dict[str, Any]:
    """A trial's summary, with each page's values under `tried`, and the fields that no page has under `emptyFields`."""
    job = stores.archive.job(run.id, run.job_checksum)
    paths = [field["path"] for field in job.target_schema]
    prepared = [(row, envelope) for row, envelope in enveloped(stores, run) if row.prepared]
    tried = [_page(stores, row, envelope, paths) for row, envelope in prepared]
    read = [page for page, (row, _) in zip(tried, prepared, strict=True) if row.was_read]
    summary = current_summary(stores, run.id)
    summary["reasons"].pop(f"skipped/{NOT_TRIED}", None)
    empty = [path for path in paths if read and all(path in page["emptyFields"] for page in read)]
    return summary | {"pagesWanted": run.trial_pages, "only": job.extract.only, "tried": tried, "emptyFields": empty}


def _page(stores: Stores, row: Row, envelope: str, paths: Sequence[str]) -> dict[str, Any]:
    assert row.prepared
    values = page_values(stores.archive, row, json.loads(envelope)["result"]["proposals"])
    values.sort(key=lambda each: _place(each, paths))
    filled = {each.field for each in values}
    return {
        "url": row.url,
        "status": row.status.value,
        "reason": row.reason,
        "values": [_value(each) for each in values],
        "droppedValues": row.prepared.dropped,
        "dropped": to_builtins(row.prepared.drops),
        "emptyFields": [path for path in paths if row.was_read and path not in filled],
    }


def _place(placed: Placed, paths: Sequence[str]) -> list[int]:
    """Orders values as the schema does, with the fields of each item together."""
    steps = placed.field.split("[]")
    place = []
    for depth, number in enumerate(placed.numbers, 1):
        its_list = "[]".join(steps[:depth]) + "[]"
        place += [next(at for at, path in enumerate(paths) if path.startswith(its_list)), number]
    return [*place, paths.index(placed.field)]


def _value(placed: Placed) -> dict[str, Any]:
    provenance = placed.proposal["provenance"]
    return {
        "field": placed.field,
        "path": placed.path,
        "value": placed.proposal["candidateValue"],
        "excerpt": provenance["excerpt"],
        "locator": provenance["locator"],
        "check": placed.proposal["check"],
    }
