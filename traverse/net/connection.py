"""HTTP/1.1 on one connection, a request at a time."""

import re
import time
from collections.abc import Iterator

from traverse.net.errors import HeadersTooLarge, HttpError
from traverse.net.heads import MALFORMED, Headers, read_fields, read_head, says_close
from traverse.net.streams import OnSent, Stream

_KEEP_ALIVE_S = 15
_LARGE_HEAD = "the response's headers are over 100 KiB"
_MAX_HEAD_BYTES = 100 * 1024
_HEAD_END = re.compile(rb"\n\r?\n")
_TRAILERS_END = re.compile(rb"(?:\A|\n)\r?\n")
_LINE_END = re.compile(rb"\r\n")
_CHUNK_SIZE = re.compile(r"([0-9A-Fa-f]{1,20})(?:;.*|[ \t]*)")


class Connection:
    """Its methods raise `HttpError` or `OSError`. It never sends a request a second time."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        # Whether the last response was read to its end, and left the connection fit for another request.
        self.is_reusable = False
        self._expires_at = 0.0
        self._deadline = 0.0
        self._unread = bytearray()

    def is_alive(self) -> bool:
        """Whether the server may still be listening on an idle connection."""
        return time.monotonic() < self._expires_at and self.stream.is_quiet()

    def exchange(
        self, request: bytes, deadline: float, on_sent: OnSent, *, head_only: bool = False
    ) -> tuple[int, Headers, Iterator[bytes]]:
        """Send a request, and return the status, the headers and the body, which is received as it is read."""
        self.is_reusable = False
        self._deadline = deadline
        sent_whole = True
        try:
            self.stream.send(request, deadline, on_sent)
        except TimeoutError:
            raise
        except OSError:
            # A server may answer, with an error, before it has taken the whole request.
            sent_whole = False
        version, status, headers = self._final_head()
        if head_only or status in (204, 304):
            length = 0
        elif "transfer-encoding" in headers:
            length = None
        elif "content-length" in headers:
            length = int(headers["content-length"])
        else:
            return status, headers, self._until_closed()
        keep_alive = sent_whole and version >= "1.1" and not says_close(headers)
        return status, headers, self._body(length, keep_alive)

    def _final_head(self) -> tuple[str, int, Headers]:
        while True:
            version, status, headers = read_head(self._up_to(_HEAD_END, start=b"HTTP/"))
            if status >= 200:
                return version, status, headers
            if status == 101:
                raise HttpError(MALFORMED)

    def _body(self, length: int | None, keep_alive: bool) -> Iterator[bytes]:
        yield from self._chunks() if length is None else self._exactly(length)
        # Bytes beyond the end would be taken for the next request's response.
        self.is_reusable = keep_alive and not self._unread
        self._expires_at = time.monotonic() + _KEEP_ALIVE_S

    def _chunks(self) -> Iterator[bytes]:
        while True:
            line = _CHUNK_SIZE.fullmatch(self._up_to(_LINE_END))
            if not line:
                raise HttpError(MALFORMED)
            size = int(line[1], 16)
            if not size:
                break
            yield from self._exactly(size)
            if b"".join(self._exactly(2)) != b"\r\n":
                raise HttpError(MALFORMED)
        if trailers := self._up_to(_TRAILERS_END):
            read_fields(f"\n{trailers}")

    def _exactly(self, size: int) -> Iterator[bytes]:
        while size:
            if not self._unread:
                self._receive()
            piece = bytes(self._unread[:size])
            del self._unread[:size]
            size -= len(piece)
            yield piece

    def _until_closed(self) -> Iterator[bytes]:
        yield bytes(self._unread)
        while piece := self.stream.receive(self._deadline):
            yield piece

    def _up_to(self, end: re.Pattern[bytes], start: bytes = b"") -> str:
        """Take the text before `end`, and drop `end`. What does not begin with `start` is not waited for."""
        if not self._unread:
            self._receive()
        searched = 0
        while not (found := end.search(self._unread, searched)):
            if not start.startswith(self._unread[: len(start)]):
                raise HttpError(MALFORMED)
            if len(self._unread) > _MAX_HEAD_BYTES:
                raise HeadersTooLarge(_LARGE_HEAD)
            searched = max(0, len(self._unread) - 2)
            self._receive()
        if found.start() > _MAX_HEAD_BYTES:
            raise HeadersTooLarge(_LARGE_HEAD)
        text = self._unread[: found.start()].decode("latin-1")
        del self._unread[: found.end()]
        return text

    def _receive(self) -> None:
        piece = self.stream.receive(self._deadline)
        if not piece:
            raise HttpError(MALFORMED)
        self._unread += piece
