"""A few child processes for parsing. One that crashes or overruns its deadline is replaced, and harms no other."""

import atexit
import copyreg
import gc
import io
import os
import pickle
import queue
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar

from msgspec import UnsetType

from traverse._launch import module_command
from traverse.errors import TraverseError
from traverse.prepare import progress

P = ParamSpec("P")
T = TypeVar("T")

_BUFFER = 256 * 1024

# A snapshot may hold UNSET, for whose home pickle would search every loaded module at each call.
copyreg.pickle(UnsetType, lambda _: (UnsetType, ()))


class ChildFailed(TraverseError):
    """A child process died, or overran its deadline."""

    def __init__(self, message: str, *, timed_out: bool = False) -> None:
        super().__init__(message)
        self.timed_out = timed_out


class _Incoming(io.RawIOBase):
    """Raises `BlockingIOError` at the socket's timeout, which `makefile` would pass off as the end."""

    def __init__(self, source: socket.socket) -> None:
        self._source = source

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._source.recv_into(buffer)


class _Child:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            # In a session of its own, the child does not get the terminal's Ctrl-C, and can finish its page.
            self.process = subprocess.Popen(
                [*module_command(__name__), str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        self.socket = ours
        self.replies = io.BufferedReader(_Incoming(ours), _BUFFER)

    def set_deadline(self, seconds: float) -> None:
        """In the kernel, since Python's own timeout costs one more system call for each send and receive."""
        timeval = struct.pack("ll", int(seconds), int(seconds % 1 * 1e6))
        self.socket.setblocking(True)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, timeval)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, timeval)

    def reply(self) -> tuple[Any, Exception | None]:
        """None comes for each report of progress, and the socket's timeout starts again with it."""
        reply: tuple[Any, Exception | None] | None = None
        while reply is None:
            reply = pickle.load(self.replies)
        return reply

    def end(self) -> int:
        self.replies.close()
        self.socket.close()
        self.process.kill()
        return self.process.wait()


_started_ahead: list[_Child] = []


def start_ahead() -> None:
    """Starts a child for this process's next pool, so that it loads on another core while this process does."""
    if len(_started_ahead) < cores():
        _started_ahead.append(_Child())


@atexit.register
def _end_unclaimed() -> None:
    while _started_ahead:
        _started_ahead.pop().end()


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class ProcessPool:
    """Up to `count` child processes, each of which has `deadline_s` for a call, anew whenever it reports progress."""

    def __init__(self, count: int, deadline_s: float) -> None:
        self._deadline_s = deadline_s
        # Last in, first out keeps a light load on one warm child.
        self._idle: list[_Child] = []
        # A semaphore that is written in C. A place gets its child when work needs it.
        self._places: queue.SimpleQueue[None] = queue.SimpleQueue()
        for _ in range(count):
            self._places.put(None)
        self._count = count

    def __call__(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Returns what `function` returns in a child. Raises what it raises there, or `ChildFailed`."""
        call = pickle.dumps((function, args, kwargs))
        result: T
        self._places.get()
        child = None
        try:
            child = self._take()
            try:
                child.socket.sendall(call)
                result, error = child.reply()
            except (EOFError, OSError, pickle.UnpicklingError) as failure:
                status = child.end()
                child = None
                if isinstance(failure, BlockingIOError):
                    raise ChildFailed(
                        f"parsing the page took over {self._deadline_s:.0f} seconds", timed_out=True
                    ) from None
                raise ChildFailed(f"the process that parsed the page ended with status {status}") from None
        finally:
            if child:
                self._idle.append(child)
            self._places.put(None)
        try:
            if error:
                raise error
            return result
        finally:
            # The error's traceback holds this frame. That cycle would keep the page until a garbage collection.
            del error

    def warm(self, count: int) -> None:
        """Readies `count` children, or all that were started ahead, so that the first pages need not wait for them."""
        wanted = min(max(count, len(_started_ahead)), self._count)
        while len(self._idle) < wanted:
            self._idle.insert(0, self._new_child())
        _end_unclaimed()

    def close(self) -> None:
        """Ends the idle children."""
        with suppress(IndexError):
            while True:
                self._idle.pop().end()

    def _take(self) -> _Child:
        try:
            return self._idle.pop()
        except IndexError:
            return self._new_child()

    def _new_child(self) -> _Child:
        try:
            child = _started_ahead.pop(0)
        except IndexError:
            child = _Child()
        child.set_deadline(self._deadline_s)
        return child


def _load_parsers() -> None:
    gc.disable()
    from tasks.runtime import parsing

    parsing.warm_up()
    gc.freeze()
    gc.enable()


def _serve(worker: socket.socket) -> None:
    calls = worker.makefile("rb", _BUFFER)
    # A service manager signals every process of a worker. This one ends when the worker closes the pipe.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    _load_parsers()
    progress.listener.set(lambda: worker.sendall(pickle.dumps(None)))
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            worker.sendall(_answer(*pickle.load(calls)))


def _answer(function: Callable[..., object], args: tuple[Any, ...], kwargs: dict[str, Any]) -> bytes:
    """In a frame of its own, so that nothing of one page is still in memory during the next."""
    try:
        reply = function(*args, **kwargs)
    except Exception as error:
        return pickle.dumps((None, error))
    return pickle.dumps((reply, None))


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
