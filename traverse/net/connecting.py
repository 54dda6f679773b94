"""Opening a connection: to a vetted address or through a proxy, with TLS where a URL asks for it."""

import ipaddress
import socket
import ssl
import threading
from base64 import b64encode
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from itertools import zip_longest
from urllib.parse import unquote_to_bytes

from ada_url import parse_url

from traverse.errors import Misconfigured
from traverse.net import tls
from traverse.net.authority import Authority, authority
from traverse.net.connection import Connection
from traverse.net.errors import CertificateRefused, HttpError
from traverse.net.heads import write_head
from traverse.net.streams import Stream, TcpStream, TlsStream, http_error, time_left

# Given a host, its port and the addresses it resolved to, returns those that may be used, or raises.
Vet = Callable[[str, int, list[str]], list[str]]


class Proxy:
    """Where a proxy is, and the headers that sign in to it. Raises `Misconfigured`."""

    def __init__(self, url: str) -> None:
        try:
            self.server = authority(url)
        except ValueError:
            raise Misconfigured("the proxy's URL is not valid: write it like http://proxy.example:3128") from None
        login = parse_url(url, ("username", "password"))
        self.headers = {}
        if login["username"] or login["password"]:
            pair = unquote_to_bytes(f"{login['username']}:{login['password']}")
            self.headers["Proxy-Authorization"] = f"Basic {b64encode(pair).decode()}"


def tls_context(server: Authority, proxy: Proxy | None) -> ssl.SSLContext | None:
    """The context that `connect` needs, if it needs one. Raises `CertificateRefused`."""
    if "https:" not in (server.protocol, proxy and proxy.server.protocol):
        return None
    try:
        return tls.ssl_context()
    except Misconfigured as error:
        raise CertificateRefused(f"no TLS certificate can be verified: {error}") from None


def connect(
    server: Authority,
    proxy: Proxy | None,
    vet: Vet | None,
    context: ssl.SSLContext | None,
    deadline: float,
) -> Connection:
    """A connection for requests to `server`. Raises `HttpError` or `OSError`."""
    first = proxy.server if proxy else server
    stream: Stream = _connect_tcp(first, vet, deadline)
    try:
        if context and first.protocol == "https:":
            stream = TlsStream(stream, context, first.hostname.strip("[]"), deadline)
        if context and proxy and server.protocol == "https:":
            _open_tunnel(stream, server, proxy, deadline)
            stream = TlsStream(stream, context, server.hostname.strip("[]"), deadline)
    except BaseException:
        stream.close()
        raise
    return Connection(stream)


def resolve(host: str, timeout_s: float) -> list[str]:
    """A host's addresses. Raises `HttpError` if it has none, or `HttpTimeout`.

    The system's resolver takes no timeout, so it runs in a thread that can be abandoned.
    """
    with suppress(ValueError):
        return [str(ipaddress.ip_address(host.strip("[]")))]
    found: Future[list[str]] = Future()

    def look_up() -> None:
        try:
            found.set_result([str(info[4][0]) for info in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)])
        except (OSError, UnicodeError):
            found.set_exception(HttpError(f"the name {host} could not be resolved"))

    threading.Thread(target=look_up, daemon=True).start()
    try:
        return list(dict.fromkeys(found.result(timeout_s)))
    except TimeoutError as error:
        raise http_error(error) from error


def _connect_tcp(server: Authority, vet: Vet | None, deadline: float) -> TcpStream:
    host = server.hostname.strip("[]")
    port = _port(server)
    addresses = resolve(host, time_left(deadline))
    if vet:
        addresses = vet(host, port, addresses)
    addresses = _alternating(addresses)
    # Connecting by address leaves no second look-up that could give an answer which was not vetted.
    for address in addresses[:-1]:
        with suppress(OSError):
            return TcpStream(address, port, min(time_left(deadline) / 2, 3))
    return TcpStream(addresses[-1], port, time_left(deadline))


def _alternating(addresses: list[str]) -> list[str]:
    """IPv4 and IPv6 by turns, so that a family whose packets vanish cannot use up the deadline."""
    ipv4 = [address for address in addresses if ":" not in address]
    ipv6 = [address for address in addresses if ":" in address]
    return [address for pair in zip_longest(ipv4, ipv6) for address in pair if address]


def _open_tunnel(stream: Stream, server: Authority, proxy: Proxy, deadline: float) -> None:
    target = f"{server.hostname}:{_port(server)}"
    request = write_head("CONNECT", target, {"Host": target, "Accept": "*/*", **proxy.headers})
    status, _, _ = Connection(stream).exchange(request, deadline, None, head_only=True)
    if status >= 300:
        raise HttpError(f"the proxy refused the connection with status {status}")


def _port(server: Authority) -> int:
    return int(server.port or (443 if server.protocol == "https:" else 80))
