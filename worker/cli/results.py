"""Commands that read what runs have stored."""

import re
import signal
import sys
from pathlib import Path
from typing import TextIO

import click

from tasks.results.formats import DEFAULT_FORMAT, FORMATS, ON_CONFLICT, choose
from tasks.results.text import json_line
from traverse.errors import InvalidJob, TraverseError
from worker.cli.options import json_option, run_argument
from worker.cli.output import count, emit, printable, tell


@click.command()
@run_argument
@click.option(
    "--format",
    "form",
    type=click.Choice(list(FORMATS)),
    help=f"Default: {DEFAULT_FORMAT}, or table if another option asks for one.",
)
@click.option("--rows", metavar="PATH", help="Table: a row for each item of this list, or with . for each page.")
@click.option("--evidence", is_flag=True, help="Table: add each value's excerpt, locator, check and PDF page.")
@click.option(
    "--on-conflict",
    type=click.Choice(ON_CONFLICT),
    help="Table: what a cell holds if its candidates differ. Default: nothing.",
)
@click.option(
    "--out",
    metavar="FILE",
    type=click.Path(path_type=Path, dir_okay=False, readable=False, allow_dash=True),
    help="Write to this file. A table's may end in .csv, .jsonl, .parquet or .xlsx.",
)
def export(
    run_id: str, form: str | None, rows: str | None, evidence: bool, on_conflict: str | None, out: Path | None
) -> None:
    """Print or save a run's results: as a table, as JSON Lines or as CSV."""
    from traverse.base.whole_files import write_whole
    from worker.cli.session import Session

    chosen = choose(form, out.suffix[1:] if out else "", rows=rows, evidence=evidence, on_conflict=on_conflict)
    session = Session()
    run = session.run(run_id)
    if run.finished_at is None:
        tell(f"Run {run.id} is not finished, so these are only the pages that have ended.")
    if out is None or str(out) in ("-", "/dev/stdout"):
        emit(chosen(session.stores, run))
        return
    # By default these signals end the process at once, which would leave its temporary files behind.
    for each in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(each) is signal.SIG_DFL:
            signal.signal(each, lambda number, _: sys.exit(128 + number))
    write_whole(out.expanduser(), chosen(session.stores, run))
    tell(f"Wrote {printable(str(out))}.")


@click.command()
@click.argument("ref")
def text(ref: str) -> None:
    """Print the prepared text of a preparedArtifact.ref or .digest, exactly as stored."""
    from tasks.results.prepared_text import prepared_text
    from traverse.envelope.artifact import HEX64, REF_PREFIX
    from worker.cli.session import Session

    if not re.fullmatch(f"({REF_PREFIX})?{HEX64}", ref):
        raise InvalidJob(f"that is not a preparedArtifact.ref, which begins with {REF_PREFIX}, nor its digest")
    emit([prepared_text(Session().stores, ref)])


@click.command()
@click.argument("file", type=click.File(encoding="utf-8-sig"))
def validate(file: TextIO) -> None:
    """Check one envelope, or JSON Lines of them. FILE may be -. Exits 1 on a fault."""
    from worker.envelope_file import check_file

    checked = 0
    faulty = 0
    try:
        for line, fault in check_file(file):
            checked += 1
            if fault:
                faulty += 1
                emit([printable(f"line {line}: {fault}") + "\n"])
    except UnicodeDecodeError:
        raise TraverseError(f"{file.name} is not UTF-8, which an envelope must be: save it as UTF-8") from None
    if not checked:
        raise TraverseError(f"{file.name} holds no envelope")
    verdict = f"{faulty:,} invalid" if faulty else "valid"
    tell(f"{count(checked, 'envelope')}: {verdict}.")
    sys.exit(1 if faulty else 0)


@click.command()
@run_argument
@json_option
def verify(run_id: str, as_json: bool) -> None:
    """Check a run's envelopes, prepared text, locators and snapshots, down to the bytes. Exits 1 on a fault."""
    from tasks.results.verify import Checked, verify
    from worker.cli.session import Session

    session = Session()
    checked = Checked()
    faults = 0
    for broken in verify(session.stores, session.run(run_id), checked):
        faults += 1
        line = f"{broken.url or 'the run'}: {broken.link} {broken.key}: {broken.fault}"
        emit([json_line(broken._asdict()) if as_json else printable(line) + "\n"])
    amounts = [count(checked.pages, "page"), count(checked.envelopes, "envelope"), count(checked.locators, "locator")]
    tell(f"Checked {', '.join(amounts)}: {count(faults, 'broken link') if faults else 'all sound'}.")
    sys.exit(1 if faults else 0)
