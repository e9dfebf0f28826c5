"""Checked conversions to C, where ctypes would wrap a number round or cut a string short."""

import json
import operator
import os
import re
from collections.abc import Callable, Iterable, Mapping
from ctypes import Array, c_int32
from pathlib import Path
from typing import Any, TypeVar

from ._errors import refusal

_Number = TypeVar("_Number", int, float)

_SIZE = re.compile(r"(\d+\.?\d*|\.\d+) ?(?:b|([kmgt])(?:i?b)?)?", re.IGNORECASE | re.ASCII)


def _converted(convert: Callable[[Any], _Number], value: Any, field: str, kind: str) -> _Number:
    """A bool is no number here: logprobs=False would turn them on."""
    try:
        if not isinstance(value, bool | str | bytes):
            return convert(value)
    except OverflowError:
        raise refusal(field, "is too large") from None
    except (TypeError, ValueError):
        pass
    raise refusal(field, f"must be {kind}, not {value!r}")


def count(value: Any, field: str, bits: int = 63) -> int:
    number = _converted(operator.index, value, field, "a whole number")
    if not 0 <= number < 1 << bits:
        raise refusal(field, f"must be from 0 to {(1 << bits) - 1}")
    return number


def token(value: Any, field: str) -> int:
    return count(value, field, bits=31)


def size(value: Any, field: str) -> int:
    """In bytes, or as the command reads one."""
    if not isinstance(value, str):
        return count(value, field)
    if not (match := _SIZE.fullmatch(value)):
        raise refusal(field, f"must be a size such as '8G', '512MB' or '1.5GiB', not {value!r}")
    amount = float(match[1]) * 1024 ** " kmgt".index((match[2] or " ").lower())
    return count(_converted(int, amount, field, "a size"), field)


def number(value: Any, field: str) -> float:
    return _converted(float, value, field, "a number")


def switch(value: Any, field: str, default: bool = False) -> bool:
    if value is None:
        return default
    if value not in (True, False):
        raise refusal(field, f"must be True or False, not {value!r}")
    return bool(value)


def callback(value: Any, field: str) -> Any:
    if value is not None and not callable(value):
        raise refusal(field, f"must be a function, not {type(value).__name__}")
    return value


def choice(*names: str) -> Callable[[Any, str], int]:
    def index(value: Any, field: str) -> int:
        if value not in names:
            raise refusal(field, f"must be one of {', '.join(map(repr, names))}, not {value!r}")
        return names.index(value)

    return index


def utf8(value: Any, field: str) -> bytes:
    if not isinstance(value, str):
        raise refusal(field, f"must be a string, not {type(value).__name__}")
    try:
        return value.encode()
    except UnicodeEncodeError as error:
        raise refusal(field, f"has a lone surrogate at index {error.start}") from None


def _terminated(encoded: bytes, field: str) -> bytes:
    if b"\0" in encoded:
        raise refusal(field, "has a NUL character")
    return encoded


def text(value: Any, field: str) -> bytes:
    """None is empty."""
    return _terminated(utf8("" if value is None else value, field), field)


def name(value: Any, field: str) -> str:
    """A model's name or a path, which the system can take as an argument."""
    if not isinstance(value, str | os.PathLike):
        raise refusal(field, f"must be a string or a pathlib.Path, not {type(value).__name__}")
    try:
        encoded = _terminated(os.fsencode(value), field)
    except UnicodeEncodeError as error:
        raise refusal(field, f"has a character at index {error.start} that no file's name can have") from None
    if not encoded:
        raise refusal(field, "is empty")
    return os.path.expanduser(os.fsdecode(encoded))


def path(value: Any, field: str) -> bytes:
    """Absolute, since the engine opens some files later, and the working directory may change."""
    return os.fsencode(Path(name(value, field)).absolute())


def _plain(value: Any) -> dict[Any, Any]:
    if not isinstance(value, Mapping):
        raise TypeError(f"it holds a {type(value).__name__}")
    return dict(value)


def json_text(value: Any, field: str) -> bytes:
    """A string is taken for JSON already."""
    if isinstance(value, str):
        return text(value, field)
    try:
        encoded = json.dumps(value, ensure_ascii=False, allow_nan=False, default=_plain)
    except (TypeError, ValueError, RecursionError) as error:
        raise refusal(field, f"cannot be written as JSON: {error}") from None
    return text(encoded, field)


def mapping(value: Any, field: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise refusal(field, f"must be a dict, not {type(value).__name__}")
    return value


def items(values: Any, field: str) -> list[tuple[Any, str]]:
    """Each with its own field. None is empty."""
    if values is None:
        return []
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise refusal(field, f"must be a list, not {type(values).__name__}")
    return [(value, f"{field}[{index}]") for index, value in enumerate(values)]


def array(element: Any, convert: Callable[[Any, str], Any], values: Any, field: str) -> "Array[Any]":
    converted = [convert(*item) for item in items(values, field)]
    return (element * len(converted))(*converted)


def tokens(values: Any, field: str) -> "Array[c_int32]":
    return array(c_int32, token, values, field)
