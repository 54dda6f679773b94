"""Sending a request through an httpx transport instead of the network. Importing httpx takes a tenth of a second."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import httpx

from traverse.net.heads import Headers
from traverse.net.streams import http_error


def exchange(
    transport: httpx.BaseTransport, method: str, url: str, fields: Mapping[str, str], body: bytes | None
) -> tuple[int, Headers, Iterator[bytes]]:
    """The response's status, headers and body. Raises `HttpError`."""
    encoded = [(name.encode(), value.encode()) for name, value in fields.items()]
    with _as_http_errors():
        reply = transport.handle_request(httpx.Request(method, url, headers=encoded, content=body))
    encoding = reply.headers.encoding
    headers = Headers([(name.decode(encoding), value.decode(encoding)) for name, value in reply.headers.raw], encoding)
    return reply.status_code, headers, _pieces(reply)


def _pieces(reply: httpx.Response) -> Iterator[bytes]:
    assert isinstance(reply.stream, httpx.SyncByteStream)
    with _as_http_errors():
        yield from reply.stream


@contextmanager
def _as_http_errors() -> Iterator[None]:
    try:
        yield
    except httpx.TimeoutException as error:
        raise http_error(TimeoutError()) from error
    except (httpx.TransportError, OSError) as error:
        raise http_error(error) from error
