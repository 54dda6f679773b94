"""The writers that `formats.FORMATS` names. Memory stays flat however many pages there are."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import Any

from msgspec import to_builtins
from pydantic.alias_generators import to_camel

from storage import keys
from tasks.model.items import Placed
from tasks.model.stored import MONEY_UNIT, Row
from tasks.model.stored_run import Run, RunStop
from tasks.results.records import to_record
from tasks.results.text import json_line, utf8
from tasks.results.values import page_values
from tasks.state import damage, manifest, refusals
from tasks.state.archive import Damaged
from tasks.state.runs import Stores
from traverse.base import canonical_json
from traverse.fetch.snapshot import snapshot_ref

_ROWS_AHEAD = 32
_CSV_COLUMNS = (
    "url field value excerpt locator indices type schemaCheck valueInExcerpt tokenBoundary confidence extractor model "
    "textRef item check"
)
# A spreadsheet that splits on `;` or tabs does not see our quotes, so for it a cell also starts after those, and a row
# after any line break. A list's dash before plain words can make no formula.
_INNER_FORMULA = re.compile(
    r"""(?<=[;\t\r\n]) (?=[" ]*[=＝] | "*[-+@＋－＠]) (?!(?<=\n)-[ ][^\W\d][\w .,:]*(?:\n|\Z))""", re.VERBOSE
)


def enveloped(stores: Stores, run: Run) -> Iterator[tuple[Row, str]]:
    """Each page that has an envelope, with the envelope's canonical text."""
    return with_envelopes(stores, run, (row for row in ended_rows(stores, run) if row.extracted))


def with_envelopes(stores: Stores, run: Run, rows: Iterator[Row]) -> Iterator[tuple[Row, str]]:
    """Each of these pages with its envelope's canonical text, which is empty if it has none."""
    with ThreadPoolExecutor(8) as threads:
        while batch := list(islice(rows, _ROWS_AHEAD)):
            packs = list({row.extracted.pack for row in batch if row.extracted})
            lines = dict(zip(packs, threads.map(partial(stores.archive.envelopes, run.id), packs), strict=True))
            yield from ((row, _envelope_of(run, row, lines) if row.extracted else "") for row in batch)


def ended_rows(stores: Stores, run: Run) -> Iterator[Row]:
    """The pages that have ended, in the order of their admission. Raises Damaged if some are lost."""
    yield from manifest.rows_in_order(stores.ledger, stores.archive, run)
    if run.stop is RunStop.STORE_DAMAGED and run.finished_at and not refusals.is_whole(run):
        raise Damaged(f"the export lacks pages, because {run.stop_detail}")


def _envelope_of(run: Run, row: Row, packs: dict[str, list[str]]) -> str:
    assert row.extracted
    envelope = "".join(packs[row.extracted.pack][row.extracted.line :][:1])
    # A row of a manifest that has no checksums may have been changed to point elsewhere.
    if not envelope or (not run.manifest_checksums and row.extracted.artifact_ref not in envelope):
        raise damage.damaged(f"{keys.run_data(run.id)}manifest", f"the row of {row.url} names another envelope")
    return envelope


def _valued(stores: Stores, run: Run) -> Iterator[tuple[Row, str, list[Placed]]]:
    """Each page that was prepared, with the reference of its text and its values."""
    damage: list[Damaged] = []
    for row, envelope in enveloped(stores, run):
        if row.prepared:
            proposals = json.loads(envelope)["result"]["proposals"]
            yield row, row.prepared.artifact_ref, page_values(stores.archive, row, proposals, damage)
            del damage[1:]
    if damage:
        raise unchecked(damage[0])


def unchecked(cause: Damaged) -> Damaged:
    """The error that ends an export if damage kept values from being checked."""
    return Damaged(f"every value was exported, but some could not be checked, because {cause}")


def _page_line(run: Run, row: Row) -> dict[str, Any]:
    snapshot = row.snapshot
    extracted = row.prepared
    return {
        "url": row.url,
        "status": row.status.value,
        "reason": row.reason,
        "detail": row.detail,
        "retryable": row.retry,
        "depth": row.depth,
        "finalUrl": snapshot and snapshot.url,
        "snapshotRef": snapshot and snapshot_ref(snapshot),
        "renderEscalation": row.render and _camel(to_builtins(row.render)),
        "textRef": extracted and extracted.artifact_ref,
        "proposals": extracted.proposals if extracted else 0,
        "unsupportedValues": extracted.unsupported if extracted else 0,
        "droppedValues": extracted.dropped if extracted else 0,
        "dropped": to_builtins(extracted.drops) if extracted else [],
        "lacksRequired": row.lacks_required,
        "spend": {
            "providerCalls": row.spend.calls,
            "totalTokens": row.spend.tokens,
            "cost": row.spend.cost / MONEY_UNIT if run.priced else None,
        },
        "reusedAnswers": row.reused,
        "template": row.template,
    }


def _camel(record: dict[str, Any]) -> dict[str, Any]:
    return {to_camel(key): value for key, value in record.items() if value is not None}


def write_envelopes(stores: Stores, run: Run) -> Iterator[bytes]:
    """One envelope a line, exactly as stored."""
    return (utf8(f"{envelope}\n") for _, envelope in enveloped(stores, run))


def write_pages(stores: Stores, run: Run) -> Iterator[bytes]:
    """One line for every admitted URL, which says how it ended."""
    for row in ended_rows(stores, run):
        yield utf8(json_line(_page_line(run, row)))


def write_records(stores: Stores, run: Run) -> Iterator[bytes]:
    """One line for each page that was prepared: its values in the shape of the schema."""
    for row, text_ref, values in _valued(stores, run):
        line = {"url": row.url, "status": row.status.value, "textRef": text_ref, "record": to_record(values)}
        yield utf8(json_line(line))


def write_csv(stores: Stores, run: Run) -> Iterator[bytes]:
    """A heading, and one row for each value."""
    # Without a byte-order mark, Excel reads UTF-8 as the local code page.
    yield utf8("\ufeff" + csv_line(_CSV_COLUMNS.split()))
    for row, text_ref, values in _valued(stores, run):
        yield utf8("".join(csv_line(map(inert, _csv_row(row, text_ref, each))) for each in values))


def _csv_row(row: Row, text_ref: str, placed: Placed) -> list[Any]:
    proposal = placed.proposal
    provenance = proposal["provenance"]
    checks = proposal["evidenceMatch"]
    return [
        row.url,
        proposal["fieldPath"],
        proposal["candidateValue"],
        provenance["excerpt"],
        provenance["locator"],
        proposal.get("pathIndices", ""),
        proposal["valueType"],
        checks["schema"],
        checks["valueInExcerpt"],
        checks.get("tokenBoundary", ""),
        proposal.get("confidence", ""),
        proposal["extractor"],
        proposal.get("producedBy", {}).get("model", ""),
        text_ref,
        placed.item,
        proposal["check"],
    ]


def csv_line(cells: Iterable[str]) -> str:
    """One row of a CSV file, with its ending."""
    buffer = io.StringIO()
    csv.writer(buffer).writerow(cells)
    return buffer.getvalue()


def inert(value: object) -> str:
    """An apostrophe keeps a spreadsheet from running a page's text as a formula."""
    if not isinstance(value, str):
        return _INNER_FORMULA.sub("'", canonical_json.dumps(value))
    is_formula = value.startswith(("\t", "\r")) or value.lstrip().startswith(tuple("=+-@＝＋－＠"))
    escaped = _INNER_FORMULA.sub("'", value)
    return f"'{escaped}" if is_formula else escaped
