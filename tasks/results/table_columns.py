"""A table's columns, which follow from the job alone: their names, their types, and the list that gives the rows."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from tasks.model.field_counts import lists_of
from traverse.base.schema import Field
from traverse.base.spelling import suggest
from traverse.errors import InvalidJob

Kind = Literal["text", "number", "integer", "boolean", "date", "json"]

# As `--rows`, it asks for a row a page even if all fields are in one list.
PAGE_ROWS = "."
EVIDENCE: dict[str, Kind] = {"excerpt": "text", "locator": "text", "check": "text", "page": "integer"}

_KINDS: dict[str, Kind] = {"number": "number", "boolean": "boolean", "date": "date", "array": "json", "object": "json"}


class Column(NamedTuple):
    name: str
    kind: Kind = "text"
    # How many lists lie around its values: those of its path that do not give the rows.
    depth: int = 0
    # The field's path, in the column of a field's values or of their evidence.
    path: str | None = None
    role: Literal["page", "input", "value", "evidence", "remark"] = "page"


class FieldColumns(NamedTuple):
    """The columns of one field."""

    path: str
    value: Column
    # By the keys of `EVIDENCE`.
    evidence: dict[str, Column]
    # How many of the lists that give the rows it lies in.
    shared: int


class Layout:
    """Raises InvalidJob if `rows` names no list of the schema."""

    def __init__(self, schema: Sequence[Field], rows: str | None, evidence: bool, inputs: Sequence[str]) -> None:
        self.row_list = _row_list([field["path"] for field in schema], rows)
        self.inputs = [Column(f"input.{name}", role="input") for name in inputs]
        first = [Column("url"), Column("status"), *self.inputs]
        last = [Column("conflicts", "json", role="remark"), Column("unsupported", role="remark")]
        self._taken = {column.name for column in first + last}
        # The library lets a path be declared twice. A path that is a name as it stands has the first claim to it.
        fields = {field["path"]: field for field in schema}
        names = {path: path for path in fields if "[]" not in path and path not in self._taken}
        self._taken |= set(names)
        names |= {path: self._claim(_plain(path), "field") for path in fields if path not in names}
        self.fields = [self._field(field, names[path], evidence) for path, field in fields.items()]
        middle = [column for each in self.fields for column in (each.value, *each.evidence.values())]
        self.columns = first + middle + last

    def _field(self, field: Field, name: str, evidence: bool) -> FieldColumns:
        path = field["path"]
        shared = len(set(lists_of(path)) & set(lists_of(self.row_list)))
        depth = path.count("[]") - shared
        kind = _KINDS.get(field["type"], "text")
        if kind == "number" and field.get("format") == "integer":
            kind = "integer"
        parts = EVIDENCE if evidence else {}
        beside = {
            part: Column(self._claim(f"{name}.{part}", "evidence"), parts[part], depth, path, "evidence")
            for part in parts
        }
        return FieldColumns(path, Column(name, kind, depth, path, "value"), beside, shared)

    def _claim(self, name: str, prefix: str) -> str:
        while name in self._taken:
            name = f"{prefix}.{name}"
        self._taken.add(name)
        return name


def _plain(path: str) -> str:
    # The items of a list that has no name, such as `[].price`.
    return path.replace("[]", "").removeprefix(".") or "value"


def _row_list(paths: list[str], rows: str | None) -> str:
    """Such as `offers[]`, or nothing for a row a page."""
    if rows == PAGE_ROWS:
        return ""
    lists = list(dict.fromkeys(each for path in paths for each in lists_of(path)))
    if rows is None:
        return max((each for each in lists if all(path.startswith(each) for path in paths)), key=len, default="")
    for each in sorted(lists, key=lambda each: each != rows):
        if _plain(each) == _plain(rows):
            return each
    if not lists:
        raise InvalidJob(f"rows cannot be {rows!r}: the schema has no list, so there is a row for each page")
    raise InvalidJob(f"the schema has no list {rows!r} to give the rows: {suggest(rows, [*map(_plain, lists)])}")
