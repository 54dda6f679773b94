"""The target schema: the fields that a user asks for. They stay plain mappings, since digests cover them as is."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from traverse.base import canonical_json
from traverse.base.json_values import is_number, is_text, trim, well_formed
from traverse.base.spelling import suggest
from traverse.errors import InvalidJob

Field = Mapping[str, Any]

TYPES = ("string", "number", "boolean", "date", "enum", "array", "object")
INFERENCE_TYPES = ("explicit", "inferred")
# Each format, and the type that it narrows.
FORMATS = {"integer": "number", "uri": "string", "date-time": "date"}
REQUIRED_KEYS = ("required", "requiredPerItem")
INDEX = re.compile(r"\[([0-9]+)\]")

_KEYS = ("path", "type", "format", "enumValues", "description", *REQUIRED_KEYS, "inferenceType")
_JSON_TYPES: dict[str, Any] = {"boolean": bool, "array": (list, tuple), "object": Mapping}


def has_type(value: object, field_type: str) -> bool:
    """Whether the value is of the JSON type that the field takes. Dates and enums take strings."""
    return is_number(value) if field_type == "number" else isinstance(value, _JSON_TYPES.get(field_type, str))


def format_of(field: Field) -> str | None:
    """The field's `format`, if it has one that fits its type."""
    if "format" not in field:
        return None
    name = str(field["format"])
    return name if FORMATS.get(name) == field["type"] else None


def check_schema(target_schema: Any) -> None:
    """Refuse a job's schema if it cannot be used, or holds what is almost certainly a mistake."""
    check_usable(target_schema)
    if not target_schema:
        raise InvalidJob("targetSchema is empty: list at least one field, such as {path: title, type: string}")
    seen = set()
    for number, field in enumerate(target_schema, 1):
        path = field["path"]
        name = _name(field, number)
        check_keys(field, _KEYS, name)
        if path in seen:
            raise InvalidJob(f"{name} is declared twice: remove or rename one")
        seen.add(path)
        if path != trim(path):
            raise InvalidJob(f"{name} has a space at the edge of its path: remove it")
        if INDEX.search(path):
            raise InvalidJob(f"{name} has an index in its path: write {INDEX.sub('[]', path)!r}")
        if field["type"] == "enum" and not field.get("enumValues"):
            raise InvalidJob(f"{name} is an enum without values: list them under enumValues")
        if not isinstance(field.get("description", ""), str):
            raise InvalidJob(f"{name}: description must be text")
        for key in REQUIRED_KEYS:
            if not isinstance(field.get(key, False), bool):
                raise InvalidJob(f"{name}: {key} must be true or false")
        if field.get("requiredPerItem") and "[]" not in path:
            raise InvalidJob(f"{name} is in no list: write required in place of requiredPerItem")
        if "format" in field and not format_of(field):
            fitting = ", ".join(f"{each} for a {kind}" for each, kind in FORMATS.items())
            raise InvalidJob(f"{name} cannot have the format {field['format']!r}: there is {fitting}")


def check_usable(target_schema: Any) -> None:
    """Refuse only what could not be hashed or written into an envelope."""
    if not is_list(target_schema):
        raise InvalidJob("targetSchema must be a list of fields, such as [{path: title, type: string}]")
    for number, field in enumerate(target_schema, 1):
        if not isinstance(field, Mapping):
            raise InvalidJob(f"targetSchema field {number} must be a mapping, such as {{path: title, type: string}}")
        name = _name(field, number)
        if "path" not in field or "type" not in field:
            check_keys(field, _KEYS, name)
        if not is_text(field.get("path")):
            raise InvalidJob(f"{name} needs a path, as text")
        if "type" not in field:
            raise InvalidJob(f"{name} needs a type: one of {', '.join(TYPES)}")
        if field["type"] == "integer":
            raise InvalidJob(f"{name} has an unknown type 'integer': write type: number, format: integer")
        for key, choices in (("type", TYPES), ("inferenceType", INFERENCE_TYPES)):
            if key in field and field[key] not in choices:
                raise InvalidJob(f"{name} has an unknown {key} {field[key]!r}: {suggest(field[key], choices)}")
        _check_enum_values(field.get("enumValues", ()), name)
        check_hashable(field, name)


def check_keys(mapping: Mapping[Any, Any], known: Collection[str], name: str) -> None:
    """Raise `InvalidJob` for the first key that is not `known`. `name` opens the message."""
    for key in mapping:
        if key not in known:
            raise InvalidJob(f"{name} has an unknown key {key!r}: {suggest(key, known)}")


def check_hashable(value: object, name: str) -> None:
    """Raise `InvalidJob` unless the value can be written as canonical JSON. `name` opens the message."""
    try:
        canonical_json.digest(value)
    except canonical_json.InvalidJson as error:
        raise InvalidJob(
            f"{name}: {error.path.removeprefix('$.')} {error.fault}; if it is text, put it in quotes"
        ) from None


def is_list(value: object) -> bool:
    return isinstance(value, (list, tuple))


def _check_enum_values(values: Sequence[Any], name: str) -> None:
    if not is_list(values):
        raise InvalidJob(f"{name}: enumValues must be a list of strings")
    for value in values:
        if not isinstance(value, str):
            raise InvalidJob(
                f"{name}: enumValues holds {value}, which is not a string; "
                "put each value in quotes, since YAML reads yes, no, on, off, numbers and dates as other types"
            )
        if not well_formed(value):
            raise InvalidJob(f"{name}: enumValues holds an unpaired surrogate")


def _name(field: Field, number: int) -> str:
    return f"targetSchema field {field['path']!r}" if is_text(field.get("path")) else f"targetSchema field {number}"
