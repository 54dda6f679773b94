"""A socket whose every operation gets only the time that its request has left, and TLS on top of it."""

import select
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress

from traverse.net import tls
from traverse.net.compression import PIECE
from traverse.net.errors import CertificateRefused, HttpError, HttpTimeout

OnSent = Callable[[], None] | None


def time_left(deadline: float) -> float:
    """The seconds until `deadline`, on the monotonic clock. Raises `TimeoutError` if there are none."""
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError
    return left


def http_error(error: Exception) -> HttpError:
    """What to raise for an error of the network."""
    if isinstance(error, TimeoutError):
        return HttpTimeout("no complete response arrived in time")
    if fault := tls.certificate_fault(error):
        return CertificateRefused(fault)
    return HttpError(f"the connection failed: {str(error) or type(error).__name__}")


class TcpStream:
    """Its methods raise `OSError`.

    The socket does not block, because a socket's own timeout costs two more system calls for each operation.
    """

    def __init__(self, address: str, port: int, timeout_s: float) -> None:
        self._socket = socket.create_connection((address, port), timeout_s)
        self._socket.setblocking(False)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._readable = select.poll()
        self._readable.register(self._socket, select.POLLIN)

    def send(self, data: bytes, deadline: float, on_sent: OnSent = None) -> None:
        unsent = memoryview(data)
        while unsent:
            time_left(deadline)
            try:
                unsent = unsent[self._socket.send(unsent) :]
            except BlockingIOError:
                writable = select.poll()
                writable.register(self._socket, select.POLLOUT)
                _wait(writable, deadline)
                continue
            if on_sent:
                on_sent()

    def receive(self, deadline: float) -> bytes:
        """The next bytes, or none if the other side has closed."""
        while True:
            _wait(self._readable, deadline)
            try:
                return self._socket.recv(PIECE)
            except BlockingIOError:
                continue

    def is_quiet(self) -> bool:
        """Whether there is nothing to receive, not even the end."""
        return not self._readable.poll(0)

    def close(self) -> None:
        self._socket.close()


class TlsStream:
    """Works on buffers and not on the socket, so that it can also run inside the TLS of a proxy."""

    def __init__(self, inner: "Stream", context: ssl.SSLContext, hostname: str, deadline: float) -> None:
        self._inner = inner
        self._incoming = ssl.MemoryBIO()
        self._outgoing = ssl.MemoryBIO()
        try:
            self._tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname=hostname)
        except ValueError:
            raise HttpError("the URL is not valid") from None
        try:
            self._complete(self._tls.do_handshake, deadline)
        except ssl.SSLError:
            # An alert tells the server why.
            with suppress(OSError):
                self._flush(deadline)
            raise
        self._flush(deadline)

    def send(self, data: bytes, deadline: float, on_sent: OnSent = None) -> None:
        for start in range(0, len(data), PIECE):
            self._complete(self._tls.write, deadline, data[start : start + PIECE])
            self._inner.send(self._outgoing.read(), deadline, on_sent)

    def receive(self, deadline: float) -> bytes:
        """The next bytes, or none if the other side has closed. Many servers close without saying so in TLS."""
        while True:
            # A read takes one whole record, so nothing is ever left inside `_tls`.
            if self._incoming.pending:
                try:
                    return self._tls.read(PIECE)
                except ssl.SSLZeroReturnError:
                    return b""
                except ssl.SSLWantReadError:
                    self._flush(deadline)
            data = self._inner.receive(deadline)
            if not data:
                return b""
            self._incoming.write(data)

    def is_quiet(self) -> bool:
        """Whether there is nothing to receive, not even the end."""
        return not self._incoming.pending and self._inner.is_quiet()

    def close(self) -> None:
        self._inner.close()

    def _complete(self, operation: Callable[..., object], deadline: float, *arguments: bytes) -> None:
        while True:
            try:
                operation(*arguments)
                return
            except ssl.SSLWantReadError:
                self._flush(deadline)
            if data := self._inner.receive(deadline):
                self._incoming.write(data)
            else:
                self._incoming.write_eof()

    def _flush(self, deadline: float) -> None:
        self._inner.send(self._outgoing.read(), deadline)


Stream = TcpStream | TlsStream


def _wait(poll: "select.poll", deadline: float) -> None:
    # `poll` takes milliseconds, and no more than fit in 32 bits.
    while not poll.poll(min(time_left(deadline), 86_400) * 1000):
        pass
