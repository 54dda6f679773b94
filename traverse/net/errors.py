"""HTTP errors."""

import time
from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime

from traverse.errors import TraverseError


class HttpError(TraverseError):
    """No usable response arrived. The message holds neither the URL nor a header."""


class HttpTimeout(HttpError):
    """The deadline passed."""


class CertificateRefused(HttpError):
    """The server's certificate could not be verified, and retrying will not help. Nothing was sent."""


class BodyTooLarge(HttpError):
    """The body, once decompressed, is over the cap."""


class HeadersTooLarge(HttpError):
    """The response's headers are over 100 KiB."""


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a `Retry-After` header asks for, whether as a number or as a date."""
    value = headers.get("retry-after", "").strip()
    if value.isascii() and value.replace(".", "", 1).isdigit():
        return min(float(value), 1e9)
    try:
        date = parsedate_to_datetime(value)
    except (ValueError, OverflowError):
        return None
    return max(0.0, date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time())
