"""The providers that a job can name, for callers of `extract()`."""

import os
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from traverse.errors import InvalidJob
from traverse.providers.config import ProviderConfig
from traverse.providers.protocol import Provider
from traverse.providers.registry import build_provider


def create_provider(block: Mapping[str, Any], environ: Mapping[str, str] | None = None) -> Provider:
    """From what a job file has under `provider`. Keys and endpoints come from `environ`, by default the process's."""
    try:
        config = ProviderConfig.model_validate(block)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, ["provider", *fault["loc"]]))
        raise InvalidJob(f"{place}: {fault['msg'].removeprefix('Value error, ')}") from None
    return build_provider(config, os.environ if environ is None else environ)
