"""The operator's settings, read from the environment."""

import json
import os
from base64 import b64decode
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, ValidationError

from storage.blobs import Blobs, open_blobs
from storage.buckets import Buckets
from storage.ledger import Ledger
from tasks.model.job import Job
from tasks.model.live import Stage
from tasks.state.archive import Archive
from tasks.state.runs import Stores
from traverse.errors import InvalidJob, Misconfigured
from traverse.fetch.network import Network
from traverse.net.errors import HttpError

_MAKE_SECRET = "set it to whsec_$(openssl rand -base64 32)"
_Level = Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)]


class Settings(BaseModel):
    """`load_settings` reads each field from the variable of its name in capitals, after `TRAVERSE_`."""

    model_config = ConfigDict(str_strip_whitespace=True)

    home: Path = Path(".traverse")
    redis_url: SecretStr | None = None
    store_url: str | None = None
    allow_hosts: str = ""
    allow_buckets: str = ""
    proxy: SecretStr | None = None
    secret_headers: dict[str, dict[str, str]] = Field(default={}, repr=False)
    api_token: SecretStr | None = None
    webhook_secret: SecretStr | None = None
    lease_seconds: float = Field(default=30.0, ge=1, le=3600)
    log_level: _Level | None = None

    @property
    def embedded(self) -> bool:
        return self.redis_url is None

    @property
    def lease_ms(self) -> int:
        return int(self.lease_seconds * 1000)

    @property
    def folder(self) -> Path:
        return self.home.expanduser().absolute()

    @property
    def _store_url(self) -> str:
        return self.store_url or (self.folder / "store").as_uri()

    def open_ledger(self) -> Ledger:
        """Redis if it is configured, and otherwise SQLite in the home folder."""
        if self.redis_url:
            from storage.redis_ledger import RedisLedger

            return RedisLedger(self.redis_url.get_secret_value())
        from storage.sqlite_ledger import SqliteLedger

        return SqliteLedger(self.folder / "ledger.db")

    def open_blobs(self, connections: int = 8) -> Blobs:
        """The configured store, or else one in the home folder. Raises `Misconfigured` for Redis without a store."""
        if not self.store_url and not self.embedded:
            raise Misconfigured(
                "TRAVERSE_REDIS_URL is set without TRAVERSE_STORE_URL: "
                "set it to a store that all workers share, such as s3://bucket/prefix"
            )
        return open_blobs(self._store_url, connections)

    def open_stores(self) -> Stores:
        return Stores(self.open_ledger(), Archive(self.open_blobs()))

    def check(self, job: Job) -> None:
        """Refuses, before anything is enqueued, a job that would only wait or fail."""
        network = self.network()
        if self.embedded and job.webhook:
            if not self.webhook_key():
                raise Misconfigured(f"a webhook is signed, so it needs TRAVERSE_WEBHOOK_SECRET: {_MAKE_SECRET}")
            try:
                network.check_literal(job.webhook.url)
            except HttpError as error:
                raise InvalidJob(f"webhook.url: {error}") from None
        needs_browser = job.fetch.render_policy == "always" and job.fetch.mode == "live"
        if self.embedded and needs_browser and Stage.RENDER not in installed_stages():
            raise Misconfigured("renderPolicy: always needs a browser: install the extra traverse-worker[render]")

    def token(self) -> str | None:
        """The API's token, or None. Raises `Misconfigured` if a header could not hold it."""
        token = self.api_token.get_secret_value().strip() if self.api_token else ""
        if not (token.isascii() and token.isprintable()):
            raise Misconfigured("TRAVERSE_API_TOKEN goes in a header, so it must be one line of ASCII characters")
        return token or None

    def webhook_key(self) -> bytes | None:
        """The key that signs webhooks, or None. Raises `Misconfigured` if a `whsec_` secret is not base64."""
        secret = self.webhook_secret.get_secret_value() if self.webhook_secret else ""
        if not secret.startswith("whsec_"):
            return secret.encode() or None
        try:
            return b64decode(secret.removeprefix("whsec_").rstrip("=") + "==")
        except ValueError:
            raise Misconfigured(f"TRAVERSE_WEBHOOK_SECRET is not base64 after its whsec_: {_MAKE_SECRET}") from None

    def buckets(self) -> Buckets:
        """The buckets that jobs may read. Raises `Misconfigured` if their list is malformed."""
        return Buckets(self.allow_buckets, self._store_url)

    def network(self) -> Network:
        return Network(self.allow_hosts, self.proxy.get_secret_value() if self.proxy else None, self.secret_headers)


def installed_stages() -> list[Stage]:
    """The stages that this installation can run. Rendering needs an extra."""
    return [stage for stage in Stage if stage is not Stage.RENDER or find_spec("playwright")]


def load_settings() -> Settings:
    """Read the environment. Raises `Misconfigured`, naming the variable but never its value."""
    variables = {name.lower(): value for name, value in os.environ.items() if value.strip()}
    given: dict[str, Any] = {name: variables.get(f"traverse_{name}") for name in Settings.model_fields}
    try:
        if given["secret_headers"]:
            given["secret_headers"] = json.loads(given["secret_headers"])
        return Settings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        raise Misconfigured(f"TRAVERSE_{str(fault['loc'][0]).upper()}: {fault['msg'].lower()}") from None
    except ValueError:
        example = '{"https://example.com": {"Authorization": "..."}}'
        raise Misconfigured(f"TRAVERSE_SECRET_HEADERS must be JSON like {example}") from None
