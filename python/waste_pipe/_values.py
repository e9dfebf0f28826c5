"""Checked conversions to C, where ctypes would wrap a number round or cut a string short."""

import json
import operator
import os
import re
from collections.abc import Callable, Iterable, Mapping
from ctypes import Array, c_int32
from typing import Any

from ._errors import refusal

_SIZE = re.compile(r"(\d+\.?\d*|\.\d+) ?(?:b|([kmgt])(?:i?b)?)?", re.IGNORECASE | re.ASCII)


def count(value: Any, field: str, bits: int = 63) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise refusal(field, f"must be a whole number, not {value!r}") from None
    if not 0 <= number < 1 << bits:
        raise refusal(field, f"must be from 0 to {(1 << bits) - 1}, not {number}")
    return number


def token(value: Any, field: str) -> int:
    return count(value, field, bits=31)


def size(value: Any, field: str) -> int:
    """In bytes, or as the command reads one."""
    if not isinstance(value, str):
        return count(value, field)
    if not (match := _SIZE.fullmatch(value)):
        raise refusal(field, f"must be a size such as '8G', '512MB' or '1.5GiB', not {value!r}")
    return count(int(float(match[1]) * 1024 ** " kmgt".index((match[2] or " ").lower())), field)


def number(value: Any, field: str) -> float:
    if not hasattr(value, "__float__"):
        raise refusal(field, f"must be a number, not {value!r}")
    return float(value)


def switch(value: Any, field: str) -> bool:
    if value not in (True, False):
        raise refusal(field, f"must be True or False, not {value!r}")
    return bool(value)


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


def path(value: Any, field: str) -> bytes:
    if not isinstance(value, str | os.PathLike):
        raise refusal(field, f"must be a path, not {type(value).__name__}")
    return _terminated(os.fsencode(os.path.expanduser(value)), field)


def json_text(value: Any, field: str) -> bytes:
    """A string is taken for JSON already."""
    try:
        encoded = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise refusal(field, f"cannot be written as JSON: {error}") from None
    return text(encoded, field)


def mapping(value: Any, field: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise refusal(field, f"must be a dict, not {type(value).__name__}")
    return value


def listed(values: Any, field: str) -> list[Any]:
    """None is empty."""
    if values is None:
        return []
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise refusal(field, f"must be a list, not {type(values).__name__}")
    return list(values)


def items(values: Any, field: str) -> list[tuple[Any, str]]:
    """Each with its own field."""
    return [(value, f"{field}[{index}]") for index, value in enumerate(listed(values, field))]


def array(element: Any, convert: Callable[[Any, str], Any], values: Any, field: str) -> "Array[Any]":
    converted = [convert(*item) for item in items(values, field)]
    return (element * len(converted))(*converted)


def tokens(values: Any, field: str) -> "Array[c_int32]":
    return array(c_int32, token, values, field)
