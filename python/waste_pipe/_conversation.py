"""Messages, tools and schemas in OpenAI's shapes, copied into a waste_conversation."""

import base64
import inspect
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from . import _values as values
from ._errors import Error, FileError, refusal
from ._library import Handle, call, library
from ._structs import waste_conversation_options, waste_image, waste_tool, waste_tool_call, waste_turn

Message = Mapping[str, Any]
"""`role` and `content`, and where they apply `reasoning_content`, `tool_calls`, `tool_call_id` and `name`."""
Tool = Mapping[str, Any] | Callable[..., Any]
"""A declaration in OpenAI's shape, or a function with annotations and a docstring."""
Schema = Mapping[str, Any] | str | type
"""A JSON Schema or its text, or a type that pydantic can describe, such as a BaseModel or a dataclass."""

_MESSAGE_KEYS = ("role", "content", "reasoning_content", "tool_calls", "tool_call_id", "name")
# The engine's names for the parts of a conversation, where OpenAI's differ.
_KEYS = {"parts": "content", "reasoning": "reasoning_content", "calls": "tool_calls", "call_id": "tool_call_id"}


def _described(subject: Any, field: str) -> dict[str, Any]:
    """The JSON Schema of a type's values, or of a function's arguments."""
    import pydantic  # slow to import, and the command does not need it

    try:
        return pydantic.TypeAdapter(subject).json_schema()
    except (pydantic.PydanticUserError, NameError) as error:  # the latter from an annotation in quotes
        fault = re.split(r"\. |\n", str(error))[0]  # the rest is advice to authors of pydantic's models
        raise refusal(field, f"cannot be described by a JSON Schema: {fault}") from error


def schema_text(schema: Schema | None) -> bytes:
    if schema is None:
        return b""
    if schema == "":
        raise refusal("schema", "is empty")
    return values.json_text(schema if isinstance(schema, Mapping | str) else _described(schema, "schema"), "schema")


def _declaration(tool: Any, field: str) -> Mapping[str, Any]:
    if inspect.isroutine(tool):
        parameters = _described(inspect.unwrap(tool), field)
        if parameters.get("type") != "object":
            raise refusal(field, "must take its arguments by name")
        tool = {"name": tool.__name__, "description": inspect.getdoc(tool) or "", "parameters": parameters}
    if not isinstance(tool, Mapping):
        raise refusal(field, f"must be a dict or a function, not {type(tool).__name__}")
    whole = tool if "function" in tool else {"type": "function", "function": tool}
    if not values.mapping(whole["function"], f"{field}.function").get("name"):
        raise refusal(field, "has no name")
    return whole


def _image_file(image: Any, field: str) -> bytes:
    """A string is never a path, since messages may come from others."""
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    if not isinstance(image, os.PathLike):
        raise refusal(field, f"must be a file's bytes or a pathlib.Path, not {type(image).__name__}")
    try:
        return Path(values.name(image, field)).read_bytes()
    except OSError as error:
        raise FileError(f"cannot read {image}: {error.strerror}", field) from error


def _data_url(image_url: Any, field: str) -> bytes:
    url = image_url.get("url") if isinstance(image_url, Mapping) else image_url
    head, _, data = values.text(url, field).partition(b",")
    if not (head.startswith(b"data:") and head.endswith(b";base64")):
        raise refusal(field, "must be a data: URL in base64; nothing is fetched")
    try:
        return base64.b64decode(data)
    except ValueError as error:
        raise refusal(field, f"is not base64: {error}") from None


class Conversation(Handle):
    def __init__(self, options: waste_conversation_options) -> None:
        super().__init__(library().waste_conversation_create(), "waste_conversation_destroy")
        call("waste_conversation_configure", self, options)

    def add_tool(self, tool: Any, field: str) -> None:
        call("waste_conversation_add_tool", self, waste_tool(json=values.json_text(_declaration(tool, field), field)))

    def add_message(self, message: Any, field: str) -> None:
        for key, value in values.mapping(message, field).items():
            if value and key not in _MESSAGE_KEYS:
                raise refusal(f"{field}.{key}", f"is not one of a message's keys: {', '.join(_MESSAGE_KEYS)}")

        def text_of(key: str) -> bytes:
            return values.text(message.get(key), f"{field}.{key}")

        is_text = isinstance(message.get("content"), str | None)
        turn = waste_turn(
            role=b"system" if message.get("role") == "developer" else text_of("role"),
            text=text_of("content") if is_text else None,
            reasoning=text_of("reasoning_content"),
            call_id=text_of("tool_call_id"),
            name=text_of("name"),
        )
        call("waste_conversation_add_turn", self, turn)
        for item in values.items(None if is_text else message["content"], f"{field}.content"):
            self._add_part(*item)
        for item in values.items(message.get("tool_calls"), f"{field}.tool_calls"):
            self._add_call(*item)

    def _add_part(self, part: Any, field: str) -> None:
        match values.mapping(part, field):
            case {"type": "text", "text": text}:
                call("waste_conversation_add_part", self, None, values.text(text, f"{field}.text"))
                return
            case {"type": "image", "image": image}:
                file = _image_file(image, f"{field}.image")
            case {"type": "image_url", "image_url": url}:
                file = _data_url(url, f"{field}.image_url")
            case _:
                raise refusal(field, "must have the type 'text', 'image' or 'image_url', and a key of that name")
        call("waste_conversation_add_part", self, waste_image(file, len(file)), None)

    def _add_call(self, made: Any, field: str) -> None:
        function = values.mapping(values.mapping(made, field).get("function"), f"{field}.function")
        copy = waste_tool_call(
            id=values.text(made.get("id"), f"{field}.id"),
            name=values.text(function.get("name"), f"{field}.function.name"),
            arguments=values.json_text(function.get("arguments", {}), f"{field}.function.arguments"),
        )
        call("waste_conversation_add_call", self, copy)


def in_callers_terms(error: Error, has_system: bool) -> Error:
    """With the field of an error of the engine's named as in the arguments of chat(), whose `system` is not counted."""
    field = "tool_choice" if error.field == "required_tool" else error.field
    if match := re.fullmatch(r"messages\[(\d+)\](.*)", field):
        index = int(match[1]) - has_system
        rest = re.sub(r"\w+", lambda key: _KEYS.get(key[0], key[0]), match[2])
        rest = re.sub(r"(?<=\])\.(name|arguments)$", r".function.\1", rest)
        field = "system" if index < 0 else f"messages[{index}]{rest}"
    return type(error)(str(error).replace(error.field, field, 1), field)


def tool_choice_fields(choice: Any) -> dict[str, Any]:
    """Of waste_conversation_options."""
    modes = ("auto", "required", "none")
    match choice:
        case None:
            return {}
        case str() if choice in modes:
            return {"tool_choice": modes.index(choice)}
        case str(name) | {"function": {"name": name}} if name:
            return {"required_tool": values.text(name, "tool_choice")}
    raise refusal("tool_choice", "must be 'auto', 'required', 'none' or a tool's name")
