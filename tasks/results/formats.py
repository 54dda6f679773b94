"""The table of export formats. The command's choices, and the API's media types and schema, all follow from it.

`traverse --help` reads the table, so this module imports nothing slow: a writer is named, and imported when used.
"""

from collections.abc import Iterator
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from traverse.base.spelling import suggest
from traverse.errors import InvalidJob, Misconfigured

if TYPE_CHECKING:
    from tasks.model.stored_run import Run
    from tasks.state.runs import Stores

JSON_LINES = "application/x-ndjson"
ON_CONFLICT = ("first", "all")


class Format(NamedTuple):
    media_type: str
    # Follows the run's id in the name of a download.
    file_ending: str
    # `module:function`. The function takes the stores and a run, and yields bytes.
    writer: str
    # Of a table: its function takes a `Table` made with these arguments instead.
    table: dict[str, Any] | None = None

    def __call__(self, stores: "Stores", run: "Run") -> Iterator[bytes]:
        """Yields the export of the pages that have ended, in pieces. Raises Damaged if a stored blob is."""
        if self.table is None:
            yield from resolve_name(self.writer)(stores, run)
            return
        from tasks.results.table import Table

        try:
            write = resolve_name(self.writer)
        except ModuleNotFoundError as error:
            raise Misconfigured("Parquet and XLSX need a writer: install the extra traverse-worker[tables]") from error
        yield from write(Table(stores, run, **self.table))


_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

TABLE_FILES = {
    "csv": Format("text/csv", "-table.csv", "tasks.results.table_text:write_csv", {}),
    "jsonl": Format(JSON_LINES, "-table.jsonl", "tasks.results.table_text:write_jsonl", {}),
    "parquet": Format("application/vnd.apache.parquet", ".parquet", "tasks.results.table_parquet:write_parquet", {}),
    "xlsx": Format(_XLSX, ".xlsx", "tasks.results.table_xlsx:write_xlsx", {}),
}
DEFAULT_FORMAT = "envelopes"
FORMATS = {
    "envelopes": Format(JSON_LINES, "-envelopes.jsonl", "tasks.results.exports:write_envelopes"),
    "pages": Format(JSON_LINES, "-pages.jsonl", "tasks.results.exports:write_pages"),
    "records": Format(JSON_LINES, "-records.jsonl", "tasks.results.exports:write_records"),
    "csv": Format("text/csv", ".csv", "tasks.results.exports:write_csv"),
    "table": TABLE_FILES["csv"],
}
# Endings that mean another's type, or none.
_ALIASES = {"ndjson": "jsonl", "txt": ""}


def choose(
    name: str | None,
    file_type: str = "",
    *,
    rows: str | None = None,
    evidence: bool = False,
    on_conflict: str | None = None,
) -> Format:
    """The format that a user asks for. `file_type` is a file's ending, without its dot.

    Without a name, it is the table if anything else asks for one. Raises InvalidJob if they do not go together.
    """
    file_type = _ALIASES.get(file_type.lower(), file_type.lower())
    has_options = evidence or rows is not None or on_conflict is not None
    if name is None:
        name = "table" if has_options or file_type in ("csv", "parquet", "xlsx") else DEFAULT_FORMAT
    if name not in FORMATS:
        raise InvalidJob(f"there is no such format: {suggest(name, FORMATS)}")
    if name == "table":
        if file_type and file_type not in TABLE_FILES:
            raise InvalidJob(f"a table cannot be a .{file_type} file: choose .csv, .jsonl, .parquet or .xlsx")
        if on_conflict is not None and on_conflict not in ON_CONFLICT:
            raise InvalidJob(
                f"there is no way {on_conflict!r} to treat a conflict: {suggest(on_conflict, ON_CONFLICT)}"
            )
        options = {"rows": rows, "evidence": evidence, "on_conflict": on_conflict}
        return TABLE_FILES[file_type or "csv"]._replace(table=options)
    if has_options:
        raise InvalidJob(f"rows, evidence and conflicts are options of the format table, not of {name}")
    own = FORMATS[name].file_ending.rpartition(".")[2]
    if file_type in TABLE_FILES and file_type != own:
        raise InvalidJob(f"the format {name} is written as .{own}: for a .{file_type} file, choose the format table")
    return FORMATS[name]
