"""An open engine, and the lending of it and its sessions to threads."""

import atexit
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

from ._errors import Error
from ._library import Handle, Stop, create
from ._worker import POLL_S

_open: "weakref.WeakSet[Engine]" = weakref.WeakSet()


class Engine:
    def __init__(self, handle: Handle, sessions: int) -> None:
        self._handle = handle
        # Entered directly: Ctrl-C inside a Condition's own __enter__ would leave it held.
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._is_closed = False
        self._users: dict[object, tuple[int, Stop | None]] = {}
        self._idle = [create("waste_session_create", "waste_session_destroy", handle) for _ in range(sessions)]
        _open.add(self)

    @contextmanager
    def borrow(self, stop: Stop | None = None) -> Iterator[Handle]:
        """Closing requests `stop`, and waits for the block to end."""
        self._handle.refuse_if_inherited()
        user = object()
        try:
            with self._lock:
                self._users[user] = (threading.get_ident(), stop)
                if self._is_closed or self._handle.is_closed:
                    raise Error("the model is closed")
            yield self._handle
        finally:
            self._users.pop(user, None)  # before any wait that Ctrl-C could interrupt
            with self._lock:
                self._changed.notify_all()

    @contextmanager
    def session(self, stop: Stop) -> Iterator[Handle]:
        """Waits for a free one. The last to be used is the likeliest to hold the prompt's beginning."""
        with self.borrow(stop):
            with self._lock:
                while not self._idle:
                    if stop.requested:
                        raise Error("the model was closed while the reply waited for its turn")
                    self._changed.wait(POLL_S)
                session = self._idle.pop()
            try:
                yield session
            finally:
                with self._lock:
                    self._idle.append(session)

    def close(self) -> None:
        if self._handle.is_inherited:
            return
        with self._lock:
            self._is_closed = True
            for _, stop in self._users.copy().values():
                if stop is not None:
                    stop.request()
            # A signal handler may be interrupting a borrower on this thread.
            while any(thread != threading.get_ident() for thread, _ in self._users.copy().values()):
                self._changed.wait(POLL_S)
            for handle in (*self._idle, self._handle):
                handle.close()


@atexit.register
def _close_all() -> None:
    """Closing writes the trace and the warm start."""
    for engine in list(_open):
        engine.close()
