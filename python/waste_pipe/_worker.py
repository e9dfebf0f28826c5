"""Long calls run on a thread of their own, so that their results can be iterated and Ctrl-C is heard meanwhile."""

import atexit
import queue
import threading
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, TypeVar

from ._library import Stop

# A wait with no limit misses a signal that another thread received, and on Windows any signal.
POLL_S = 0.1

_Item = TypeVar("_Item")
_running: dict[threading.Thread, Stop] = {}


@dataclass
class _End:
    error: BaseException | None = None


def results(work: Callable[[Stop, Callable[[_Item], None]], None], stop: Stop) -> Generator[_Item, None, None]:
    """Yields what `work` passes to its second argument, and raises what it raises. Leaving early requests `stop`.

    The work never waits for its reader, so a reply that nobody reads cannot keep a session for ever.
    """
    items: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def run() -> None:
        end = _End()
        try:
            work(stop, items.put)
        except BaseException as error:
            end.error = error
        items.put(end)
        del _running[threading.current_thread()]

    thread = threading.Thread(target=run, name="waste-pipe", daemon=True)
    _running[thread] = stop
    try:
        thread.start()
        while not isinstance(item := _take(items, stop), _End):
            yield item
    finally:
        stop.request()
    thread.join()
    if item.error is not None:
        raise item.error


def _take(items: "queue.SimpleQueue[Any]", stop: Stop) -> Any:
    while True:
        stop.refuse_if_inherited()
        try:
            return items.get(timeout=POLL_S)
        except queue.Empty:
            pass


@atexit.register
def _finish_all() -> None:
    """A callback into an interpreter that is shutting down would end its thread in the middle of the library."""
    for thread, stop in _running.copy().items():
        if thread.is_alive():
            stop.request()
            thread.join()
