"""The API's bodies, and the OpenAPI document that describes them."""

from typing import Any, Literal

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel
from pydantic.json_schema import models_json_schema

from tasks.model.job import Budget, Job
from tasks.model.stored_run import RunStop
from traverse.base.config_model import Block
from traverse.base.schema import FORMATS, INFERENCE_TYPES, TYPES

_REF = "#/components/schemas/{model}"
_FIELD = {
    "type": "object",
    "required": ["path", "type"],
    "properties": {
        "path": {"type": "string", "examples": ["offers[].price"]},
        "type": {"enum": list(TYPES)},
        "description": {"type": "string"},
        "format": {"enum": list(FORMATS)},
        "required": {"type": "boolean"},
        "requiredPerItem": {"type": "boolean"},
        "enumValues": {"type": "array", "items": {"type": "string"}},
        "inferenceType": {"enum": list(INFERENCE_TYPES)},
    },
}


class Resumption(Block):
    """New caps count what the run has already spent. Pages that ended with a reason in `retry` are taken up too."""

    budget: Budget = Budget()
    retry: tuple[str, ...] = ()


class _Answer(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="allow")


class Problem(_Answer):
    detail: str


class Pages(_Answer):
    total: int
    success: int
    partial: int
    failed: int
    skipped: int


class Spend(_Answer):
    provider_calls: int
    total_tokens: int
    cost: float | None


class Summary(_Answer):
    """A run, as `traverse status ID --json` prints it. The manual describes its other keys."""

    id: str
    name: str
    state: Literal["running", "finished"]
    stop: RunStop | None
    resumable: bool
    pages: Pages
    spend: Spend
    reused_answers: int


class Runs(_Answer):
    runs: list[Summary]


class Schedule(_Answer):
    name: str
    cron: str
    timezone: str
    next_fire_at: str
    last_run: str | None


class Schedules(_Answer):
    schedules: list[Schedule]


def takes(block: type[Block], *, required: bool = True) -> dict[str, Any]:
    """Describes a route's body. Routes parse their own, so that a fault reads as it does on the command line."""
    schema = {"$ref": _REF.format(model=block.__name__)}
    return {"requestBody": {"required": required, "content": {"application/json": {"schema": schema}}}}


def document(app: FastAPI) -> dict[str, Any]:
    """The OpenAPI document, with the bodies that routes parse themselves."""
    described = get_openapi(title=app.title, version=app.version, routes=app.routes)
    _, bodies = models_json_schema([(Job, "validation"), (Resumption, "validation")], ref_template=_REF)
    job = bodies["$defs"]["Job"]
    del job["properties"]["sourcesFile"], job["properties"]["sources"]["default"]
    del job["properties"]["name"]["default"]
    job["required"].append("sources")
    # What the validators take beyond their declared types.
    job["properties"]["targetSchema"] = {
        "anyOf": [
            {"title": "Fields", "type": "array", "items": _FIELD},
            {"title": "JSON Schema", "type": "object", "description": "Any $ref must point within it."},
        ]
    }
    rules = bodies["$defs"]["ProviderConfig"]["properties"]["rules"]
    rules["additionalProperties"] = _one_or_many(rules["additionalProperties"])
    rule = bodies["$defs"]["Rule"]["properties"]
    rule.update({name: _one_or_many(each) for name, each in rule.items() if each.get("type") == "array"})
    described["components"]["schemas"].update(bodies["$defs"])
    described["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return described | {"security": [{"token": []}]}


def _one_or_many(array: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [array["items"], array]}
