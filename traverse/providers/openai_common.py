"""What OpenAI's two APIs share."""

import re
from collections.abc import Mapping

from traverse.providers.endpoint import Access, Endpoint, Variables, read_header_value

VARIABLES = Variables("OPENAI", "https://api.openai.com/v1", ("OPENAI_API_KEY",), ("OPENAI_BASE_URL",))

CACHE_BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}
# Otherwise each page is written to the cache too, at a higher price, and never read.
ONLY_BREAKPOINTS = {"prompt_cache_options": {"mode": "explicit"}}


def openai_headers(access: Access, environ: Mapping[str, str]) -> dict[str, str]:
    return {
        "authorization": access.key and f"Bearer {access.key}",
        "openai-organization": read_header_value(environ, "OPENAI_ORG_ID"),
        "openai-project": read_header_value(environ, "OPENAI_PROJECT_ID"),
    }


def caches_at_breakpoints(endpoint: Endpoint, model: str | None) -> bool:
    """From GPT-5.6 on, a prefix is cached where the request marks its end. Nothing else knows the mark."""
    version = re.match(r"gpt-([0-9]{1,2})(?:\.([0-9]{1,2}))?", model or "")
    if not version or not endpoint.host.endswith(".openai.com"):
        return False
    return (int(version[1]), int(version[2] or 0)) >= (5, 6)
