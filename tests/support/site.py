"""A web site on loopback: threaded, with keep-alive, and a record of every request."""

import hashlib
import mimetypes
import socket
import socketserver
import struct
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import formatdate
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

# Linux's number for the option, which the socket module does not name.
_SO_TIMESTAMPNS = 35


@dataclass
class Response:
    """HTML unless `headers` say otherwise; a header set to None is left out. An iterable body is sent as it comes."""

    status: int = 200
    headers: dict = field(default_factory=dict)
    body: str | bytes | Iterable[bytes] = b""


def redirect(location, status=302):
    return Response(status, {"location": location})


class Raw(NamedTuple):
    """Bytes for the socket as they are, status line and all. The connection is then closed."""

    pieces: Iterable[bytes]


class Hit(NamedTuple):
    path: str  # With its query.
    time: float  # Since the epoch.
    headers: dict  # Names in lower case.
    method: str = "GET"
    body: bytes = b""
    client_port: int = 0


class Site:
    """`pages` maps a path to HTML, a `Response`, or a function from the `Hit` to either. It may change at any time.

    A path is looked up with its query, then without, then in `folder`, then as `*`; failing all that it is a 404.
    A `timed` site, without TLS, has the kernel time each hit. A thread that runs late makes the next hit look early.
    """

    def __init__(self, pages=None, *, folder=None, host="127.0.0.1", tls=None, timed=False):
        self.pages = {} if pages is None else pages
        self.folder = folder and Path(folder).resolve()
        self.hits = []
        self._server = _Server((host, 0), _Handler)
        self._server.site = self
        self._connections = set()
        self._timed = timed and sys.platform == "linux"
        if self._timed:
            self._server.socket.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True, do_handshake_on_connect=False)
        self.port = self._server.server_address[1]
        self.url = f"{'https' if tls else 'http'}://{host}:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.5,), daemon=True).start()
        return self

    def __exit__(self, *_):
        # Shutting the listening socket wakes the accept loop at once.
        for connection in [self._server.socket, *self._connections]:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self._server.shutdown()
        self._server.server_close()

    @property
    def paths(self):
        return [hit.path for hit in self.hits]

    def answer(self, hit):
        path = hit.path.partition("?")[0]
        page = self.pages.get(hit.path, self.pages.get(path))
        if page is None:
            page = self._file(path, hit) or self.pages.get("*", Response(404))
        if callable(page):
            page = page(hit)
        return Response(body=page) if isinstance(page, str | bytes) else page

    def _file(self, path, hit):
        if not self.folder:
            return None
        file = self.folder / unquote(path).lstrip("/")
        if file.is_dir():
            file /= "index.html"
        if ".." in file.parts or not file.is_file():
            return None
        body = file.read_bytes()
        headers = {
            "content-type": mimetypes.guess_type(file.name)[0] or "application/octet-stream",
            "etag": f'"{hashlib.sha1(body).hexdigest()}"',
            "last-modified": formatdate(file.stat().st_mtime, usegmt=True),
        }
        if "if-none-match" in hit.headers:
            unchanged = hit.headers["if-none-match"] == headers["etag"]
        else:
            unchanged = hit.headers.get("if-modified-since") == headers["last-modified"]
        return Response(304, headers) if unchanged else Response(200, headers, body)


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024


class _Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        site = self.server.site
        site._connections.add(self.connection)
        try:
            with suppress(OSError):
                while hit := self._read():
                    site.hits.append(hit)
                    if not self._write(site.answer(hit), hit):
                        break
        finally:
            site._connections.discard(self.connection)

    def _read(self):
        arrived = self.server.site._timed and self._arrival()
        words = self.rfile.readline().decode("latin-1").split()
        now = arrived or time.time()
        if len(words) != 3:
            return None
        headers = {}
        while line := self.rfile.readline().decode("latin-1").strip():
            name, _, value = line.partition(":")
            headers[name.lower()] = value.strip()
        body = self.rfile.read(int(headers.get("content-length", 0)))
        return Hit(words[1], now, headers, words[0], body, self.client_address[1])

    def _arrival(self):
        """None for the few packets that come before the kernel has begun to time them."""
        for _, _, stamp in self.connection.recvmsg(1, socket.CMSG_SPACE(16), socket.MSG_PEEK)[1]:
            seconds, nanoseconds = struct.unpack("ll", stamp)
            return seconds + nanoseconds / 1e9
        return None

    def _write(self, response, hit):
        """Returns whether the connection stays open."""
        if isinstance(response, Raw):
            for piece in response.pieces:
                self.wfile.write(piece)
            return False
        body = response.body.encode() if isinstance(response.body, str) else response.body
        whole = isinstance(body, bytes)
        headers = {"content-type": "text/html; charset=utf-8"}
        headers |= {"content-length": len(body)} if whole else {"connection": "close"}
        headers |= {name.lower(): value for name, value in response.headers.items()}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items() if value is not None)
        head = f"HTTP/1.1 {response.status} Status\r\n{lines}\r\n".encode()
        if not whole:
            self.wfile.write(head)
            return self._write(Raw(body), hit)
        self.wfile.write(head if hit.method == "HEAD" else head + body)
        return "close" not in (headers.get("connection"), hit.headers.get("connection"))
