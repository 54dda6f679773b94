"""A few child processes for parsing. One that crashes or overruns its deadline is replaced, and harms no other."""

import pickle
import queue
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import ParamSpec, TypeVar

from traverse.errors import TraverseError

P = ParamSpec("P")
T = TypeVar("T")


class ChildFailed(TraverseError):
    def __init__(self, message: str, *, timed_out: bool = False) -> None:
        super().__init__(message)
        self.timed_out = timed_out


class _Child:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            # -P keeps a user's own tasks.py out of the way. In a session of its own, the child does not get the
            # terminal's Ctrl-C, and can finish the page in hand.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        self.pipe = Connection(ours.detach())

    def end(self) -> int:
        self.pipe.close()
        self.process.kill()
        return self.process.wait()


class Children:
    def __init__(self, count: int, deadline_s: float) -> None:
        self._deadline_s = deadline_s
        # A place is None until work needs it. Last in, first out keeps a light load on one warm child.
        self._idle: queue.LifoQueue[_Child | None] = queue.LifoQueue()
        for _ in range(count):
            self._idle.put(None)

    def __call__(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        order = pickle.dumps((function, args, kwargs))
        child = self._idle.get()
        try:
            child = child or _Child()
            try:
                child.pipe.send_bytes(order)
                reply = child.pipe.recv_bytes() if child.pipe.poll(self._deadline_s) else None
            except (EOFError, OSError):
                status, child = child.end(), None
                raise ChildFailed(f"the process that parsed the page ended with status {status}") from None
            if reply is None:
                child.end()
                child = None
                raise ChildFailed(f"parsing the page took over {self._deadline_s:.0f} seconds", timed_out=True)
        finally:
            self._idle.put(child)
        result: T
        result, error = pickle.loads(reply)
        if error:
            raise error
        return result

    def close(self) -> None:
        with suppress(queue.Empty):
            while True:
                if child := self._idle.get_nowait():
                    child.end()


def _serve(pipe: Connection) -> None:
    # A service manager signals every process of a worker. This one ends when the worker closes the pipe.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    reply: tuple[object, Exception | None]
    with suppress(EOFError, OSError):
        while True:
            function, args, kwargs = pipe.recv()
            try:
                reply = function(*args, **kwargs), None
            except Exception as error:
                reply = None, error
            pipe.send(reply)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
