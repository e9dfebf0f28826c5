"""Calls into libwaste-pipe. ctypes releases the interpreter's lock for the length of each."""

import ctypes
import os
import sys
import weakref
from ctypes import Array, Structure, byref, c_char_p, c_size_t, c_void_p
from functools import cache, partial
from typing import Any

from . import _errors
from ._command import NATIVE
from ._structs import waste_error

_SUFFIX = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")
_ERRORS: dict[int, type[_errors.Error]] = {
    1: _errors.InvalidArgumentError,
    2: _errors.BadFileError,
    3: _errors.FileError,
    4: _errors.UnsupportedError,
    5: _errors.OutOfMemoryError,
    6: _errors.ContextFullError,
}
_BUFFER_TOO_SMALL = 100


@cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(NATIVE / f"libwaste-pipe{_SUFFIX}"))
    loaded.waste_error_field.restype = c_char_p
    loaded.waste_stop_create.restype = loaded.waste_conversation_create.restype = c_void_p
    return loaded


def call(function: str, *arguments: Any, accepted: int = 0) -> int:
    """For a function that returns a status. Structs go by address, and a count must be a c_size_t."""
    error = waste_error()
    passed = [byref(argument) if isinstance(argument, Structure) else argument for argument in (*arguments, error)]
    status: int = getattr(library(), function)(*passed)
    if status not in (0, accepted):
        field = library().waste_error_field(byref(error))
        raise _ERRORS.get(status, _errors.Error)(error.message.decode(errors="replace"), field.decode(errors="replace"))
    return status


def call_for_array(function: str, element: Any, capacity: int, *arguments: Any) -> Any:
    """For a function that ends with a buffer, its capacity and the result's size. `capacity` is a first guess."""
    buffer, count = (element * capacity)(), c_size_t()
    if call(function, *arguments, buffer, c_size_t(capacity), byref(count), accepted=_BUFFER_TOO_SMALL):
        return call_for_array(function, element, count.value, *arguments)
    return buffer[: count.value]


def with_count(array: "Array[Any]") -> tuple["Array[Any]", c_size_t]:
    return array, c_size_t(len(array))


def _destroy(function: str, address: c_void_p, owner: int) -> None:
    doomed, address.value = c_void_p(address.value), None
    if os.getpid() == owner:  # a forked child would wait for threads that it does not have
        getattr(library(), function)(doomed)


class Handle:
    """Owns one of the library's objects until close(), or until it is collected.

    It is then null, which the library accepts or refuses: the finalizers of a collected cycle can still reach it.
    """

    def __init__(self, address: int | None, destroyer: str) -> None:
        if address is None:
            raise _errors.OutOfMemoryError("out of memory")
        self._as_parameter_ = c_void_p(address)
        self._process = os.getpid()
        # Not the finalizer itself, which does nothing once the interpreter has begun to exit.
        self.close = partial(_destroy, destroyer, self._as_parameter_, self._process)
        weakref.finalize(self, self.close).atexit = False  # it may still be in use then

    @property
    def is_closed(self) -> bool:
        return self._as_parameter_.value is None

    @property
    def is_inherited(self) -> bool:
        """Through a fork, and so without the threads and with the locks of its process."""
        return os.getpid() != self._process

    def refuse_if_inherited(self) -> None:
        if self.is_inherited:
            raise _errors.Error("a model cannot be used across a fork; open it in the process that uses it")


def create(function: str, destroyer: str, *arguments: Any) -> Handle:
    address = c_void_p()
    call(function, *arguments, byref(address))
    return Handle(address.value, destroyer)


class Stop(Handle):
    """Cancels the calls that it was passed to."""

    def __init__(self) -> None:
        super().__init__(library().waste_stop_create(), "waste_stop_destroy")
        self.requested = False

    def request(self) -> None:
        self.requested = True
        if not self.is_inherited:
            library().waste_stop_request(self)
