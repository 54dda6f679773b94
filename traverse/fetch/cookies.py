"""The cookies of one fetch. They exist only in a process's memory, and go back only to the host that set them."""

from collections.abc import Mapping
from email.message import Message
from http.cookiejar import CookieJar
from types import SimpleNamespace
from typing import Any
from urllib.request import Request

from traverse.fetch import urls
from traverse.net.pool import Response

# What RFC 6265 asks a client to hold.
_MAX_CHARS = 4096
_MAX_COUNT = 50


class Cookies:
    """A jar for each host and port, so that not even a `Domain` attribute takes a cookie to another."""

    def __init__(self) -> None:
        self._jars: dict[str, CookieJar] = {}

    def __bool__(self) -> bool:
        return any(self._jars.values())

    def keep(self, url: str, response: Response) -> None:
        """Take in the cookies that the response from `url` sets or deletes."""
        message = Message()
        for line in response.headers.get_list("set-cookie")[:_MAX_COUNT]:
            if len(line) <= _MAX_CHARS:
                message["set-cookie"] = _without_domain(line)
        if message:
            reply: Any = SimpleNamespace(info=lambda: message)
            self._jars.setdefault(urls.host(url), CookieJar()).extract_cookies(reply, _request(url))

    def header(self, url: str, given: Mapping[str, str]) -> dict[str, str]:
        """The `Cookie` header for `url`, if it has one. A cookie in `given` outranks the site's of the same name."""
        if not (self._jars or given):
            return {}
        kept = ""
        jar = self._jars.get(urls.host(url))
        if jar:
            request = _request(url)
            jar.add_cookie_header(request)
            kept = request.get_header("Cookie", "")
        line = merge(kept, "; ".join(f"{name}={value}" for name, value in given.items()))
        return {"cookie": line} if line else {}


def merge(line: str, overriding: str) -> str:
    """Two `Cookie` headers as one."""
    names = {pair.partition("=")[0].strip() for pair in overriding.split(";")}
    kept = [pair for pair in line.split("; ") if pair.partition("=")[0] not in names]
    return "; ".join(filter(None, [*kept, overriding]))


def _request(url: str) -> Request:
    return Request(urls.redact(url.partition("?")[0]))


def _without_domain(line: str) -> str:
    """`Version` goes too: browsers ignore it, while the jar would quote the value."""
    pair, *attributes = line.split(";")
    kept = [each for each in attributes if each.partition("=")[0].strip().lower() not in ("domain", "version")]
    return ";".join([pair, *kept])
