"""HTTP with a total deadline and a bounded body, for many threads at once.

    with pool.open("GET", url, timeout_s=15) as response:
        body = response.read(max_bytes)

There is no cookie jar, no redirect is followed, and no request is sent twice.
"""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING

from traverse.net.authority import authority, request_target
from traverse.net.compression import DECODERS, PIECE, capped, decompress
from traverse.net.connecting import Proxy, Vet, connect, resolve, tls_context
from traverse.net.connection import Connection
from traverse.net.errors import BodyTooLarge, CertificateRefused, HeadersTooLarge, HttpError, HttpTimeout, retry_after
from traverse.net.heads import INVALID, Headers, says_close, set_length, write_head
from traverse.net.streams import OnSent, http_error

if TYPE_CHECKING:
    import httpx

__all__ = [
    "BodyTooLarge",
    "CertificateRefused",
    "HeadersTooLarge",
    "HttpError",
    "HttpTimeout",
    "Pool",
    "Response",
    "resolve",
    "retry_after",
]

ACCEPT_ENCODING = "gzip, deflate, br, zstd"


class Response:
    """A status and headers. The body is downloaded only if it is read."""

    def __init__(self, status: int, headers: Headers, raw: Iterator[bytes]) -> None:
        self.status = status
        self.headers = headers
        self._raw = raw

    def read(self, max_bytes: int) -> bytes:
        """The whole body, decompressed. Raises `BodyTooLarge` past `max_bytes`, or another `HttpError`."""
        return b"".join(self.stream(max_bytes))

    def stream(self, max_bytes: int) -> Iterator[bytes]:
        """The body's pieces, decompressed. After `max_bytes` of them comes `BodyTooLarge`."""
        pieces = self._raw_pieces()
        if "content-encoding" in self.headers:
            # Like a browser, ignore labels that name no compression, such as `utf-8` and `none`.
            labels = map(str.strip, self.headers["content-encoding"].lower().split(","))
            codings = [label for label in labels if label in DECODERS]
            if len(codings) > 3:
                raise HttpError("the response is compressed more than three times over")
            for coding in reversed(codings):
                # Compression can make a small body a little larger.
                pieces = decompress(capped(pieces, max_bytes + PIECE), coding)
        yield from capped(pieces, max_bytes)

    def download(self, file: IO[bytes], max_bytes: int) -> int:
        """Save the unread part of the body as it was sent, and return its size. `stream` goes on from the file."""
        file.writelines(capped(self._raw_pieces(), max_bytes + PIECE))
        size = file.tell()
        file.seek(0)
        self._raw = iter(lambda: file.read(PIECE), b"")
        return size

    def _raw_pieces(self) -> Iterator[bytes]:
        try:
            # `download` may replace the source between two pieces.
            while (piece := next(self._raw, None)) is not None:
                yield piece
        except OSError as error:
            raise http_error(error) from error


class Pool:
    """Gives each request in flight a connection of its own, and keeps up to `max_idle` for reuse.

    `vet` sees the addresses of every direct connection. `transport` replaces the network, for tests.
    """

    def __init__(
        self,
        *,
        proxy: str | None = None,
        vet: Vet | None = None,
        max_idle: int = 256,
        transport: "httpx.BaseTransport | None" = None,
    ) -> None:
        self._proxy = Proxy(proxy) if proxy else None
        self._vet = None if proxy else vet
        self._max_idle = max_idle
        self._transport = transport
        self._lock = threading.Lock()
        self._idle: list[Connection] = []  # Oldest first.
        self._idle_origins: list[str] = []

    @contextmanager
    def open(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        timeout_s: float,
        on_sent: OnSent = None,
    ) -> Iterator[Response]:
        """Send a request, and yield its response. Raises `HttpError` if none arrives.

        `timeout_s` covers everything up to the body's last byte. `on_sent` is called after each write of the request.
        """
        try:
            server = authority(url)
            target = request_target(url)
        except ValueError:
            raise HttpError("the URL is not valid") from None
        fields = {"host": server.host, "accept-encoding": ACCEPT_ENCODING}
        for name, value in (headers or {}).items():
            fields[name.lower()] = value
        if self._transport:
            from traverse.net import transports

            yield Response(*transports.exchange(self._transport, method, url, fields, body))
            return

        if server.protocol not in ("http:", "https:"):
            raise HttpError(INVALID)
        if self._proxy and server.protocol == "http:":
            target = server.origin + target
            if "proxy-authorization" not in fields:
                fields = {"host": fields["host"], **self._proxy.headers, **fields}
        set_length(fields, body)
        request = write_head(method, target, fields) + (body or b"")
        connection = self._acquire(server.origin)
        # Loading the certificates is no part of the request's time.
        context = None if connection else tls_context(server, self._proxy)
        deadline = time.monotonic() + timeout_s
        try:
            try:
                connection = connection or connect(server, self._proxy, self._vet, context, deadline)
                response = Response(*connection.exchange(request, deadline, on_sent, head_only=method == "HEAD"))
            except OSError as error:
                raise http_error(error) from error
            yield response
        finally:
            if connection and connection.is_reusable and not says_close(fields):
                self._release(server.origin, connection)
            elif connection:
                connection.stream.close()

    def close(self) -> None:
        """Close the idle connections. The pool stays usable."""
        with self._lock:
            idle = self._idle
            self._idle = []
            self._idle_origins = []
        for connection in idle:
            connection.stream.close()

    def _acquire(self, origin: str) -> Connection | None:
        while True:
            with self._lock:
                if origin not in self._idle_origins:
                    return None
                index = self._idle_origins.index(origin)
                del self._idle_origins[index]
                connection = self._idle.pop(index)
            if connection.is_alive():
                return connection
            connection.stream.close()

    def _release(self, origin: str, connection: Connection) -> None:
        with self._lock:
            self._idle.append(connection)
            self._idle_origins.append(origin)
            if len(self._idle) > self._max_idle:
                del self._idle_origins[0]
                self._idle.pop(0).stream.close()
