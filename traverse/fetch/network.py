"""The operator's network settings, applied to every request that a job causes."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from ada_url import HostType

from traverse.errors import Misconfigured
from traverse.fetch.addresses import AddressGuard, AddressRefused
from traverse.fetch.config import USER_AGENT, header_problem
from traverse.fetch.cookies import merge
from traverse.fetch.urls import normalize, origin
from traverse.net.authority import authority
from traverse.net.pool import HttpError, Pool, Response, resolve

if TYPE_CHECKING:
    import httpx


class Network:
    """Sends requests, and refuses private addresses. Safe to share among threads.

    Args:
        allow_hosts: The private names, `*.suffix` patterns, addresses and networks that may be reached.
        proxy: The URL of an HTTP or HTTPS proxy.
        secret_headers: Headers by origin. Each goes to its own origin only.
        transport: Replaces the network, for tests.

    Raises:
        Misconfigured: A host, the proxy or a header is not valid.
    """

    def __init__(
        self,
        allow_hosts: Sequence[str] = (),
        proxy: str | None = None,
        secret_headers: Mapping[str, Mapping[str, str]] | None = None,
        *,
        transport: "httpx.BaseTransport | None" = None,
    ) -> None:
        self.guard = AddressGuard(allow_hosts.split(",") if isinstance(allow_hosts, str) else allow_hosts)
        self.proxy = normalize(proxy) if proxy else None
        if proxy and not self.proxy:
            raise Misconfigured("the proxy must be an HTTP or HTTPS URL, such as http://proxy.example:3128")
        self._secrets = dict(
            _checked_secret_headers(where, headers) for where, headers in (secret_headers or {}).items()
        )
        self._pool = Pool(proxy=self.proxy, vet=self.guard.vet, transport=transport)

    def check(self, url: str, timeout_s: float) -> None:
        """Raise an `HttpError` unless the URL may be given to a proxy or a browser, which resolves it again."""
        host, port, _ = _endpoint(url)
        if not self.guard.allows_name(host, port):
            # Any of the addresses may be the one that gets used.
            for address in resolve(host, timeout_s):
                self.guard.vet(host, port, [address])

    def check_literal(self, url: str) -> None:
        """Raise `AddressRefused` if the URL's host is itself an address that is refused. Nothing is looked up."""
        host, port, is_address = _endpoint(url)
        if is_address:
            self.guard.vet(host, port, [host])

    def get(
        self, url: str, headers: Mapping[str, str], timeout_s: float, on_sent: Callable[[], None] | None = None
    ) -> AbstractContextManager[Response]:
        """Send a GET, with the secret headers of its origin. Raises `HttpError` if it is refused or fails."""
        self._check_before_proxy(url, timeout_s)
        if self._secrets:
            headers = self._with_secrets(url, headers)
        return self._pool.open("GET", url, headers=headers, timeout_s=timeout_s, on_sent=on_sent)

    def post(self, url: str, body: bytes, headers: Mapping[str, str], timeout_s: float) -> int:
        """Deliver a webhook and return the status, or raise an `HttpError`. A redirect is not followed."""
        self._check_before_proxy(url, timeout_s)
        headers = {"user-agent": USER_AGENT, **headers}
        with self._pool.open("POST", url, headers=headers, body=body, timeout_s=timeout_s) as response:
            return response.status

    def relay(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, timeout_s: float
    ) -> AbstractContextManager[Response]:
        """Send a browser's request, whose header names are in lower case. Raises as `get` does."""
        self._check_before_proxy(url, timeout_s)
        # Another site's script must not read or write with the operator's login. Browsers name it in `Origin`.
        if "origin" not in headers or headers["origin"] in self._secrets:
            headers = self._with_secrets(url, headers)
        return self._pool.open(method, url, headers=headers, body=body, timeout_s=timeout_s)

    def close(self) -> None:
        """Close the idle connections."""
        self._pool.close()

    def _with_secrets(self, url: str, headers: Mapping[str, str]) -> dict[str, str]:
        secrets = {name.lower(): value for name, value in self._secrets.get(origin(url), {}).items()}
        if "cookie" in secrets:
            secrets["cookie"] = merge(headers.get("cookie", ""), secrets["cookie"])
        return {**headers, **secrets}

    def _check_before_proxy(self, url: str, timeout_s: float) -> None:
        if not self.proxy:
            return
        try:
            self.check(url, timeout_s)
        except AddressRefused:
            raise
        except HttpError as error:
            raise HttpError(f"{error}: if only the proxy can resolve it, add it to TRAVERSE_ALLOW_HOSTS") from error


def _endpoint(url: str) -> tuple[str, int, bool]:
    try:
        parts = authority(url)
    except ValueError:
        raise HttpError("the URL is not valid") from None
    port = int(parts.port or (443 if parts.protocol == "https:" else 80))
    return parts.hostname, port, parts.host_type != HostType.DEFAULT


def _checked_secret_headers(where: str, headers: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    url = normalize(where)
    if url is None or url != f"{origin(url)}/":
        raise Misconfigured("secret headers must be bound to an origin, such as https://example.com, with no path")
    for name, value in headers.items():
        if problem := header_problem(name, value):
            raise Misconfigured(f"in the secret headers of {origin(url)}, {problem}")
    return origin(url), {name: value.strip() for name, value in headers.items()}
