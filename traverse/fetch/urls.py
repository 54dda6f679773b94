"""Normalizing URLs by the WHATWG standard, comparing them, and removing their credentials."""

import re

from ada_url import join_url, normalize_url

from traverse.base.credentials import without_credentials
from traverse.net.authority import authority

# Servers and CDNs commonly refuse more than 8 or 16 KiB.
MAX_CHARS = 16_384
TOO_LONG = f"is over the limit of {MAX_CHARS:,} characters"
_SHOWN_CHARS = 200
_USERINFO = re.compile(r"^((?:[^/@:]*:)?/+)?[^/]*@")
# An origin, and a path and query in which the standard changes nothing.
_PLAIN = re.compile(r"(https?://[a-z0-9.:-]++)(?:/(?!\.)[\w.~,;=+-]*+)++(?:\?[\w.~,;=+&%/:-]*+)?", re.ASCII)
# A credential needs one of these, or a character that normalizing may turn into one.
_SIGN_OF_SECRET = re.compile(r"[=@?%]|[^ -~]")


def normalize(url: str, base: str | None = None) -> str | None:
    """The absolute URL without its fragment, or None unless it is a valid HTTP or HTTPS one."""
    try:
        # Most URLs are normal already, and each call of the parser releases the interpreter lock several times.
        plain = _PLAIN.fullmatch(url) if base is None else None
        if plain and plain[1] == origin(url):
            return url
        normal = normalize_url(url) if base is None else join_url(base, url)
    except ValueError:
        return None
    return normal.partition("#")[0] if normal.startswith(("http://", "https://")) else None


def hash_route(url: str) -> str:
    """The fragment, with its `#`, if it names a page of a single-page app, as `#/item/3` and `#!item/3` do. Else ""."""
    fragment = url.partition("#")[2]
    return f"#{fragment}" if fragment.startswith(("/", "!")) and fragment.strip("!/") else ""


def normalize_source(url: str) -> str | None:
    """As `normalize`, but with the hash route, which tells a source from the other pages of its app."""
    normal = normalize(url)
    if normal is None or "#" not in url:
        return normal
    return normal + hash_route(normalize_url(url))


def origin(url: str) -> str:
    """Such as `https://example.com:8443`."""
    return authority(url).origin


def host(url: str) -> str:
    """The host name, with the port unless it is the scheme's default."""
    return authority(url).host


def same_site(seed_url: str, final_url: str) -> bool:
    """Whether a redirect stayed within the seed's site: with or without `www`, on a subdomain, or over to HTTPS."""
    seed = authority(seed_url)
    final = authority(final_url)
    if seed.protocol == final.protocol and seed.port != final.port:
        return False
    return f".{final.hostname}".endswith(f".{seed.hostname.removeprefix('www.')}")


def holds_secret(url: str) -> bool:
    """Whether the URL has a user, a password or a secret parameter."""
    if not _SIGN_OF_SECRET.search(url):
        return False
    url = normalize_source(url) or url
    return without_credentials(url) != url


def is_too_long(url: str) -> bool:
    """Whether the URL is longer than any that is fetched or recorded."""
    return len(url) > MAX_CHARS


def is_fetchable(url: str) -> bool:
    """Whether this is a valid HTTP or HTTPS URL, not too long and without a credential."""
    return not is_too_long(url) and normalize(url) is not None and not holds_secret(url)


def redact(url: str) -> str:
    """The URL without its credentials, and cut if it is too long: safe for logs and the manifest. It may be invalid."""
    url = _USERINFO.sub(r"\1", normalize_source(url) or url.partition("#")[0], count=1)
    if is_too_long(url):
        return without_credentials(url[:MAX_CHARS].partition("?")[0])[:_SHOWN_CHARS] + "…"
    return without_credentials(url)
