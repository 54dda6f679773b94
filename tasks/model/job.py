"""A job: what to read, what to extract, and within which limits."""

import json
import re
import time
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails, to_json

from tasks.model import stored_job
from tasks.model.cron import next_time
from tasks.model.model_defaults import model_defaults
from tasks.model.stored import MONEY_UNIT, Spend
from tasks.model.stored_run import Caps
from traverse.base.config_model import Block
from traverse.base.prepared import PrepareOptions
from traverse.base.schema import REQUIRED_KEYS, check_schema
from traverse.base.schema_forms import fields_of
from traverse.base.spelling import suggest
from traverse.engine.task_spec import create_task
from traverse.errors import InvalidJob
from traverse.fetch import urls
from traverse.fetch.actions import Action
from traverse.fetch.config import MAX_RETRIES, USER_AGENT, RenderPolicy, SourceConfig
from traverse.fetch.origins import Origins
from traverse.fetch.scope import Selection
from traverse.prepare.content import check_options
from traverse.providers.config import RULES, ProviderConfig
from traverse.templates.state import is_learnable

B = TypeVar("B", bound=Block)

# Storage format 1 writes these numbers for a key that the job left out. A job that chose one lists the key in `chosen`.
_STORED_IF_UNSET = {("extract", "maxChunks"): 40, ("provider", "maxOutputTokens"): 4096}
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def _not_a_bool(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def _name(value: str) -> str:
    if not value.strip() or len(value) > 200 or _CONTROL.search(value):
        raise ValueError("must be one line of at most 200 characters")
    return value.strip()


def _tidy_field(field: dict[str, Any]) -> dict[str, Any]:
    """`required: yes`, and a `description:` yet to be filled in, are how many people write YAML."""
    field = {key: value for key, value in field.items() if (key, value) != ("description", None)}
    for key in REQUIRED_KEYS:
        if isinstance(field.get(key), str):
            field[key] = TypeAdapter(bool).validate_python(field[key])
    return field


def _origins(entries: list[str]) -> list[str]:
    Origins(entries)
    return entries


def _cookie_value(value: object) -> object:
    """YAML reads `age: 18` and `metric: true` as a number and a boolean."""
    return json.dumps(value) if isinstance(value, int) else value


def _block_or_bool(block: object) -> object:
    """A bare `crawl:` or `crawl: true` asks for a crawl with the defaults."""
    if block is None or block is True:
        return {}
    return None if block is False else block


Count = Annotated[int, BeforeValidator(_not_a_bool), Field(ge=0, lt=2**53)]
Positive = Annotated[Count, Field(ge=1)]
Strings = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value or [])]


class Crawl(Block):
    max_pages: Positive = 100
    max_depth: Count | None = None
    include: Strings = []
    exclude: Strings = []
    sitemaps: bool = False
    origins: Annotated[Strings, AfterValidator(_origins)] = []
    ignore_params: Strings = []

    @model_validator(mode="after")
    def _names_parameters(self) -> Self:
        for name in self.ignore_params:
            if not name.strip() or set(name.strip()) & set("?&;=#, "):
                raise ValueError(f"ignoreParams lists names alone, such as [ref, sort_*], and {name!r} is not one")
        return self


class FetchAction(Block):
    wait_for: str | None = None
    click: str | None = None
    repeat: Count | None = None
    scroll: Count | None = None

    @property
    def action(self) -> Action:
        return Action(self.wait_for, self.click, self.repeat, self.scroll)

    @model_validator(mode="after")
    def _can_be_done(self) -> Self:
        if problem := self.action.problem():
            raise ValueError(problem)
        return self


def _one_or_many(value: object) -> object:
    return [value] if isinstance(value, dict) else value or []


class Fetch(Block):
    min_delay_ms: Count = 1000
    timeout_ms: Annotated[Positive, Field(lt=2**31)] = 15_000
    retries: Annotated[Count, Field(le=MAX_RETRIES)] = 2
    user_agent: str = USER_AGENT
    respect_robots: bool = True
    headers: dict[str, str] = {}
    cookies: dict[str, Annotated[str, BeforeValidator(_cookie_value)]] = {}
    max_bytes: Positive = 50 * 1024 * 1024
    concurrency: Positive = 16
    render_policy: RenderPolicy = "never"
    actions: Annotated[list[FetchAction], BeforeValidator(_one_or_many)] = []
    mode: Literal["live", "replay"] = "live"

    def source(self, url: str, source_id: str, cookie_origin: str = "") -> SourceConfig:
        """The settings for fetching one URL, whose snapshots are recorded under `source_id`."""
        return SourceConfig(url, source_id, cookie_origin=cookie_origin, **self._settings)

    @cached_property
    def _settings(self) -> dict[str, Any]:
        settings = self.model_dump(by_alias=False, exclude={"concurrency", "mode"})
        return settings | {"actions": tuple(each.action for each in self.actions)}

    @model_validator(mode="after")
    def _can_be_sent(self) -> Self:
        if problem := self.source("", "").problem():
            raise ValueError(problem)
        return self


class Extract(Block):
    only: Strings = []
    prep: Literal["markdown", "text"] = "markdown"
    links: bool = True
    prune: bool = True
    keep: Strings = []
    drop: Strings = []
    structured_data: bool = False
    facts: bool = False
    max_whole_chars: Count = 0
    chunk_size: Positive = 12_000
    chunk_overlap: Count = 200
    chunking: Literal["lines", "windows"] = "lines"
    max_chunks: Positive | None = None
    max_content_chars: Positive = 32_000
    concurrency: Positive = 4
    batch_size: Positive = 1
    max_provider_calls: Positive | None = None
    max_total_tokens: Positive | None = None

    def selects(self, url: str) -> bool:
        """Whether the page at this URL, after any redirects, is extracted from."""
        return self._selection.selects(url)

    @cached_property
    def _selection(self) -> Selection:
        return Selection(self.only)

    @cached_property
    def preparation(self) -> PrepareOptions:
        """The settings that decide a page's prepared text."""
        options = self.model_dump(by_alias=False, include=set(PrepareOptions.__dataclass_fields__))
        options.update(keep=tuple(self.keep), drop=tuple(self.drop))
        return PrepareOptions(**options)


class Budget(Block):
    max_provider_calls: Count | None = None
    max_total_tokens: Count | None = None
    max_cost: Annotated[Decimal, Field(ge=0, lt=10**12)] | None = None

    @property
    def caps(self) -> Caps:
        """The budget as a run stores it, with money in whole units."""
        cost = None if self.max_cost is None else int(self.max_cost * MONEY_UNIT)
        return Caps(self.max_provider_calls, self.max_total_tokens, cost)


class Task(Block):
    version: str = "1"
    guidance: str | None = None
    examples: list[dict[str, Any]] | None = None


class When(Block):
    cron: str
    timezone: str = "UTC"

    @model_validator(mode="after")
    def _has_a_next_time(self) -> Self:
        next_time(self.cron, self.timezone, time.time_ns() // 1_000_000)
        return self


def _webhook_url(url: str) -> str:
    normal = urls.normalize(url)
    if normal is None:
        raise ValueError("must begin with http:// or https://")
    return normal


class Webhook(Block):
    url: Annotated[str, AfterValidator(_webhook_url)]


class Job(Block):
    name: Annotated[str, AfterValidator(_name)] = "job"
    sources: Strings = []
    sources_file: str | None = None
    crawl: Annotated[Crawl | None, BeforeValidator(_block_or_bool)] = None
    fetch: Fetch = Fetch()
    target_schema: list[Annotated[dict[str, Any], AfterValidator(_tidy_field)]]
    field_hints: dict[str, str] | None = None
    task: Task | None = None
    provider: ProviderConfig
    extract: Extract = Field(Extract(), validate_default=True)
    budget: Budget = Budget()
    templates: bool = False
    schedule: When | None = None
    webhook: Webhook | None = None

    @model_validator(mode="before")
    @classmethod
    def _empty_blocks(cls, data: Any) -> Any:
        """A block whose every line is commented out reads as null."""
        if not isinstance(data, dict):
            return data
        return {
            key: value for key, value in data.items() if value is not None or key not in ("fetch", "extract", "budget")
        }

    @field_validator("extract")
    @classmethod
    def _with_model_defaults(cls, extract: Extract, info: ValidationInfo) -> Extract:
        provider = info.data.get("provider")
        if provider is None or provider.type == RULES:
            return extract
        given = extract.model_dump(exclude_unset=True)
        defaults = model_defaults(given, info.data.get("target_schema", ()), info.data.get("field_hints") or {})
        return extract.model_validate(defaults | given)

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        check_schema(self.target_schema)
        self.provider.check_against(self.target_schema)
        check_options(self.extract.preparation)
        declared = [field["path"] for field in self.target_schema]
        for path in self.field_hints or ():
            if path not in declared:
                raise ValueError(f"fieldHints has {path!r}, which is not in targetSchema: {suggest(path, declared)}")
        self.check_caps(self.budget.caps)
        _ = self.task_spec
        return self

    def check_caps(self, caps: Caps) -> None:
        """Raises InvalidJob for a cap on cost if the job has no prices."""
        if caps.cost is not None and not self.provider.prices:
            raise InvalidJob(
                "maxCost needs prices: add `prices: {input: N, output: N}`, per million tokens, to provider"
            )

    @cached_property
    def template_obstacle(self) -> str | None:
        """Why rules could spare this job no call."""
        if self.provider.type == RULES:
            return "its provider is already rules"
        if not any(map(is_learnable, self.target_schema)):
            return "every field is inferred, an array or an object, which only the model can give"
        return None

    @property
    def learns(self) -> bool:
        """Whether the job asks for templates, and can use them."""
        return self.templates and not self.template_obstacle

    @property
    def sets_output_cap(self) -> bool:
        """Whether the job itself gives `provider.maxOutputTokens`, which a run then never exceeds."""
        return "max_output_tokens" in self.provider.model_fields_set

    @cached_property
    def task_spec(self) -> dict[str, Any] | None:
        """The job's `task`, checked against its schema, or None if it has none."""
        return create_task(self.task.model_dump(exclude_none=True), self.target_schema) if self.task else None

    @property
    def ignore_params(self) -> tuple[str, ...]:
        """The job's own names for parameters that do not tell pages apart."""
        return tuple(self.crawl.ignore_params) if self.crawl else ()

    @cached_property
    def preparation(self) -> PrepareOptions:
        """The settings of `extract`, with the parameters that links are written without."""
        return replace(self.extract.preparation, ignore_params=self.ignore_params)

    def spend(self, calls: int, input_tokens: int, output_tokens: int) -> Spend:
        """What these calls and tokens cost at the job's prices. Without prices, the cost is 0."""
        prices = self.provider.prices
        per_million = input_tokens * prices.input + output_tokens * prices.output if prices else 0
        return Spend(calls, input_tokens + output_tokens, int(per_million * (MONEY_UNIT // 10**6)))

    def stored(self) -> bytes:
        """The job as JSON, without its sources: they may hold a credential, and a run keeps them as a listing."""
        data = self.stored_form(keep_nulls=False)
        return to_json({key: value for key, value in data.items() if key not in ("sources", "sourcesFile")})

    def stored_form(self, *, keep_nulls: bool = True) -> dict[str, Any]:
        """The job as it is stored and as its digests are taken. See `tasks.model.stored_job`."""
        given = self.model_dump(include={"extract", "provider"}, exclude_unset=True)
        chosen = [key for (block, key), number in _STORED_IF_UNSET.items() if given.get(block, {}).get(key) == number]
        max_chunks = self.extract.max_chunks or _STORED_IF_UNSET["extract", "maxChunks"]
        filled = self.model_copy(update={"extract": self.extract.model_copy(update={"max_chunks": max_chunks})})
        data = filled.model_dump(mode="json")
        stored_job.trim(filled, data, keep_nulls=keep_nulls)
        return data | {"chosen": chosen} if chosen else data

    @classmethod
    def from_stored(cls, stored: bytes) -> Self:
        """The job that `stored` wrote. Raises `NotUnderstood` for another release's, and `ValueError` for damage."""
        data = json.loads(stored)
        if not isinstance(data, dict) or not isinstance(data.get("chosen", []), list):
            raise ValueError("not a stored job")
        chosen = data.pop("chosen", ())
        unset = [
            key
            for (block, key), number in _STORED_IF_UNSET.items()
            if key not in chosen and isinstance(data.get(block), dict) and data[block].get(key) == number
        ]
        if "maxChunks" in unset:
            del data["extract"]["maxChunks"]
        stored_job.fill(data)
        try:
            job = cls.model_validate(data)
        except ValidationError as error:
            if not stored_job.is_of_another_release(data, error):
                raise
            # What follows an unknown key is a guess at a typing error.
            fault = re.sub(r"(unknown key '.*?'):.*", r"\1", _explain(error.errors(include_input=False)[0]))
            raise stored_job.NotUnderstood(f"its job is of a newer release ({fault}): upgrade Traverse") from None
        if "maxOutputTokens" in unset:
            # The run starts from the stored number, whatever the default has become, and may raise it.
            job.provider.model_fields_set.discard("max_output_tokens")
        return job


def parse_job(data: object, folder: Path | None = None) -> Job:
    """A job from parsed YAML or JSON. Raises InvalidJob with one line that names the first fault.

    `folder` is what the path of a schema file is relative to. Without one, the job may name no such file.
    """
    if not isinstance(data, dict):
        raise InvalidJob("a job is a mapping with the keys sources, targetSchema and provider")
    if "targetSchema" in data:
        data = data | {"targetSchema": fields_of(data["targetSchema"], folder)}
    job = parse_block(Job, data)
    # Checked only here, so that a stored job still opens when more names come to count as credentials.
    if job.webhook and urls.holds_secret(job.webhook.url):
        raise InvalidJob(
            "webhook.url carries a credential, which a job may not hold: have the receiver check the signature"
        )
    try:
        job.stored()
    except ValueError:
        raise InvalidJob("it holds half of a surrogate pair, such as \\ud800: write the whole character") from None
    return job


def parse_block(kind: type[B], data: object) -> B:
    """One block of a job, of the class `kind`. Raises as `parse_job` does."""
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        more = f" (and {error.error_count() - 1} more)" if error.error_count() > 1 else ""
        raise InvalidJob(_explain(error.errors(include_input=False)[0]) + more) from None


def _explain(fault: ErrorDetails) -> str:
    where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in fault["loc"]).lstrip(".")
    if fault["type"] == "missing":
        return f"{where} is missing: add it"
    if fault["type"] in ("model_type", "dict_type"):
        return f"{where} must be a mapping, written as `key: value` lines or in braces"
    message = fault["msg"].removeprefix("Value error, ").replace("Input should", "must", 1)
    return f"{where}: {message}" if where else message
