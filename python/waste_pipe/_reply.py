"""A reply, as it comes and whole."""

import json
import threading
from collections.abc import Generator, Iterator
from contextlib import suppress
from ctypes import string_at
from dataclasses import dataclass
from typing import Any, Literal, get_args

from ._library import Stop
from ._structs import waste_reply_event

StopReason = Literal["end_token", "stop_string", "max_tokens", "context_full", "cancelled", "tool_calls"]


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """A JSON object, unless the reply was cut inside it."""

    @property
    def kwargs(self) -> dict[str, Any]:
        return json.loads(self.arguments)

    def answer(self, result: object) -> dict[str, Any]:
        """The message that gives the model this call's result: a string, or else its JSON."""
        content = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
        return {"role": "tool", "tool_call_id": self.id, "content": content}


@dataclass(frozen=True)
class Logprob:
    """The natural logarithm of a token's probability at temperature 1."""

    token: int
    value: float
    best: tuple["Logprob", ...] = ()
    """The likeliest tokens at this place, best first."""


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int = 0
    reused_tokens: int = 0
    """Those of the prompt that needed no computing."""
    reply_tokens: int = 0


@dataclass(frozen=True)
class Event:
    """What one token added to a reply. Any of it may be empty."""

    reasoning: str
    text: str
    calls: tuple[ToolCall, ...]
    logprob: Logprob | None
    usage: Usage
    """So far."""
    reason: StopReason | None
    """Set in the last event."""


@dataclass(frozen=True)
class Reply:
    text: str
    reasoning: str
    calls: tuple[ToolCall, ...]
    logprobs: tuple[Logprob, ...]
    usage: Usage
    reason: StopReason
    """After "max_tokens", "context_full" or "cancelled", the reply is not whole."""

    def __str__(self) -> str:
        return self.text

    def json(self) -> Any:
        try:
            return json.loads(self.text)
        except json.JSONDecodeError as error:
            message = f"the reply, whose reason is {self.reason!r}, is not whole JSON: {error.msg}"
            raise json.JSONDecodeError(message, error.doc, error.pos) from None

    @property
    def message(self) -> dict[str, Any]:
        """The reply as the conversation's next message."""
        message: dict[str, Any] = {"role": "assistant", "content": self.text}
        if self.reasoning:
            message["reasoning_content"] = self.reasoning
        if self.calls:
            message["tool_calls"] = [
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
                for call in self.calls
            ]
        return message


def copy_event(event: waste_reply_event) -> Event:
    calls = (pointer.contents for pointer in event.calls[: event.call_count])
    logprobs = [Logprob(entry.token, entry.value) for entry in event.logprobs[: event.logprob_count]]
    return Event(
        reasoning=_decoded(string_at(event.reasoning, event.reasoning_bytes)),
        text=_decoded(string_at(event.text, event.text_bytes)),
        calls=tuple(ToolCall(*map(_decoded, (call.id, call.name, call.arguments))) for call in calls),
        logprob=Logprob(logprobs[0].token, logprobs[0].value, tuple(logprobs[1:])) if logprobs else None,
        usage=Usage(event.prompt_tokens, event.reused_tokens, event.reply_tokens),
        reason=get_args(StopReason)[event.reason] if event.is_last else None,
    )


def _decoded(text: bytes) -> str:
    return text.decode(errors="replace")


class Stream(Iterator[str]):
    """A reply, as an iterator of its text.

    The work starts when the first piece is asked for, and goes on in the background until the reply ends, the stream
    is closed or dropped, or Ctrl-C interrupts a wait for it. Any thread may read or close it.
    """

    def __init__(self, source: Generator[Event, None, None], stop: Stop) -> None:
        self._source = source
        self._stop = stop
        self._reading = threading.RLock()
        self._is_closed = False
        self._events: list[Event] = []
        self._error: Exception | None = None

    def __next__(self) -> str:
        for event in self.events():
            if event.text:
                return event.text
        raise StopIteration

    def events(self) -> Iterator[Event]:
        """The rest of the reply, with its reasoning, calls and logprobs."""
        while (event := self._read()) is not None:
            yield event

    def result(self) -> Reply:
        """Waits for the end, and gives the whole reply. After close() or Ctrl-C, that is what had been read."""
        for _ in self.events():
            pass
        events = self._events
        return Reply(
            text="".join(event.text for event in events),
            reasoning="".join(event.reasoning for event in events),
            calls=tuple(call for event in events for call in event.calls),
            logprobs=tuple(event.logprob for event in events if event.logprob),
            usage=events[-1].usage if events else Usage(),
            reason=(events[-1].reason if events else None) or "cancelled",
        )

    def close(self) -> None:
        """Cancels the reply, without waiting. A thread that is reading it gets what had been read."""
        self._is_closed = True
        self._stop.request()
        with suppress(ValueError):  # it is being read
            self._source.close()

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read(self) -> Event | None:
        with self._reading:
            if self._error is not None:
                raise self._error
            try:
                event = None if self._is_closed else next(self._source, None)
            except Exception as error:
                if self._is_closed:  # meanwhile, as when the reply was waiting for its turn
                    return None
                self._error = error
                raise
            if event is not None:
                self._events.append(event)
            return event
