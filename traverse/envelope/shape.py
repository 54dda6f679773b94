"""Small checks that compose into the shape of a JSON document. Each also knows its own JSON Schema."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from traverse.base.canonical_json import InvalidJson
from traverse.base.json_values import MAX_UINT, is_text, is_uint


class Shape(NamedTuple):
    # Raises `InvalidJson`. Messages never quote the value, which may be a credential.
    check: Callable[[Any], None]
    schema: dict[str, Any]
    # What `check` asks of a scalar. Its record saves a call by asking that itself.
    test: Callable[[Any], object] | None = None


def require(condition: object, fault: str, *steps: str | int) -> None:
    """Raise `InvalidJson` with `fault`, at the path `steps`, unless the condition holds."""
    if not condition:
        raise InvalidJson(fault, *steps)


def scalar(test: Callable[[Any], object], wanted: str, **schema: Any) -> Shape:
    """The shape of values that pass `test`. `wanted` describes them in an error, and `schema` in JSON Schema."""

    def check(value: Any) -> None:
        if not test(value):
            raise InvalidJson(f"must be {wanted}")

    return Shape(check, schema, test)


def one_of(*choices: str) -> Shape:
    """The shape of a string among `choices`."""
    wanted = choices[0] if len(choices) == 1 else f"one of {', '.join(choices)}"
    return scalar(choices.__contains__, wanted, enum=list(choices))


def matching(pattern: str, wanted: str) -> Shape:
    """The shape of a string that matches `pattern` in full."""
    match = re.compile(pattern).fullmatch
    return scalar(lambda value: isinstance(value, str) and match(value), wanted, type="string", pattern=f"^{pattern}$")


def array(item: Shape) -> Shape:
    """The shape of a list whose members all have the shape `item`."""

    def check(values: Any) -> None:
        if not isinstance(values, list):
            raise InvalidJson("must be an array")
        for index, value in enumerate(values):
            try:
                item.check(value)
            except InvalidJson as error:
                error.under(index)
                raise

    return Shape(check, {"type": "array", "items": item.schema})


def record(members: dict[str, Shape], rule: Callable[[Any], None] | None = None) -> Shape:
    """A closed object. A name that ends in `?` is optional. `rule` relates members, once each is known to be sound."""
    shapes = {name.removesuffix("?"): shape for name, shape in members.items()}
    checks = {name: shape.check for name, shape in shapes.items()}
    tests = {name: shape.test for name, shape in shapes.items()}
    required = frozenset(name for name in members if not name.endswith("?"))

    def check(value: Any) -> None:
        if not isinstance(value, dict):
            raise InvalidJson("must be an object")
        for key, member in value.items():
            test = tests.get(key)
            if test and test(member):
                continue
            if key not in checks:
                raise InvalidJson("is not a known key", str(key))
            try:
                checks[key](member)
            except InvalidJson as error:
                error.under(key)
                raise
        if not value.keys() >= required:
            raise InvalidJson("is missing", min(required - value.keys()))
        if rule:
            rule(value)

    properties = {name: shape.schema for name, shape in shapes.items()}
    return Shape(
        check, {"type": "object", "properties": properties, "required": sorted(required), "additionalProperties": False}
    )


def by_status(variants: dict[str, dict[str, Shape]]) -> Shape:
    """An object whose `status` decides which other members it has."""
    shapes = {status: record({"status": one_of(status), **members}) for status, members in variants.items()}
    statuses = tuple(shapes)

    def check(value: Any) -> None:
        require(isinstance(value, dict), "must be an object")
        if value.get("status") not in statuses:
            raise InvalidJson(f"must be one of {', '.join(statuses)}", "status")
        shapes[value["status"]].check(value)

    return Shape(check, {"oneOf": [shape.schema for shape in shapes.values()]})


def without_unknown_keys(value: Any, schema: dict[str, Any]) -> Any:
    """A copy that keeps only what the schema names. Anything of the wrong kind is left for the check to refuse."""
    if "properties" in schema and isinstance(value, dict):
        known = schema["properties"]
        return {key: without_unknown_keys(member, known[key]) for key, member in value.items() if key in known}
    if "items" in schema and isinstance(value, list | tuple):
        return [without_unknown_keys(item, schema["items"]) for item in value]
    return value


BOOLEAN = scalar(lambda value: isinstance(value, bool), "true or false", type="boolean")
STRING = scalar(lambda value: value == "" or is_text(value), "a well-formed string", type="string")
TEXT = scalar(is_text, "a non-empty, well-formed string", type="string", minLength=1)
UINT = scalar(is_uint, "a whole number from 0 to 2^53 - 1", type="integer", minimum=0, maximum=MAX_UINT)
COUNT = scalar(
    lambda value: is_uint(value) and value > 0,
    "a whole number from 1 to 2^53 - 1",
    type="integer",
    minimum=1,
    maximum=MAX_UINT,
)
