from __future__ import annotations

import logging
from array import array
from collections.abc import Callable, Generator, Iterable, Mapping
from ctypes import Array, byref, c_char, c_char_p, c_float, c_int32, c_size_t, c_void_p, sizeof, string_at
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

from . import _figures as figures
from . import _structs as c
from . import _values as values
from ._conversation import Conversation, Message, Schema, Tool, in_callers_terms, schema_text, tool_choice_fields
from ._engine import Engine
from ._errors import Error, refusal
from ._figures import ChatFormat, MemoryPlan, ModelInfo, Stats
from ._library import Stop, call, call_for_array, create, library, with_count
from ._options import AnyPath, EngineOptions, GenerateOptions, engine_options, generate_options
from ._reply import Event, Stream, copy_event
from ._store import locate
from ._worker import results

if TYPE_CHECKING:
    from typing_extensions import Unpack

Progress = Callable[[int, int], object]
_Events = Generator[Event, None, None]

# A continuation seldom ends by itself.
_CONTINUATION_TOKENS = 128
_RESPONSE_JSON_OBJECT = 1

_log = logging.getLogger("waste_pipe")
_log_note = c.NoteCallback(lambda _, line: _log.warning("%s", line.decode(errors="replace")))


def describe(model: AnyPath, *, store: AnyPath | None = None) -> ModelInfo:
    """Of a stored model, a container or a config.json. Loads no weights."""
    info = c.waste_model_info()
    call("waste_describe", values.path(locate(model, store), "model"), info)
    return figures.model_info(info)


def plan(model: AnyPath, *, store: AnyPath | None = None, **options: Unpack[EngineOptions]) -> MemoryPlan:
    """How Model would divide its memory with these options. Loads no weights."""
    memory = c.waste_memory_plan()
    call("waste_plan", values.path(locate(model, store), "model"), engine_options(options), memory)
    return figures.copied(MemoryPlan, memory)


def _with_progress(
    work: Callable[[Stop, Any, Any], None], on_progress: Progress | None, stop: Stop
) -> Generator[Any, None, None]:
    """As results(), where `work` also gets a C callback that has `on_progress` called on the reader's thread."""

    def reporting(stop: Stop, emit: Callable[[Any], None]) -> None:
        def report(_: object, done: int, total: int) -> None:
            if on_progress is not None:
                emit(partial(on_progress, done, total))

        work(stop, emit, c.ProgressCallback(report))

    items = results(reporting, stop)
    try:
        for item in items:
            if isinstance(item, partial):
                item()
            else:
                yield item
    finally:
        items.close()


def _as_chat(events: _Events, start: str, has_system: bool) -> _Events:
    try:
        for first in events:
            yield replace(first, text=start + first.text)
            yield from events
    except Error as error:
        if not error.field:
            raise
        raise in_callers_terms(error, has_system) from None


class Model:
    """An open model. Any thread may use it, and no global lock is held while it computes.

    `model` is a container's directory, a name from `waste-pipe models` or `list`, or "hf:OWNER/NAME". One that is not
    in the store is an error, unless `download` is set. `on_progress` is given the bytes loaded, and their total.
    """

    def __init__(
        self,
        model: AnyPath,
        *,
        download: bool = False,
        store: AnyPath | None = None,
        on_progress: Progress | None = None,
        **options: Unpack[EngineOptions],
    ) -> None:
        settings = engine_options(options)
        values.callback(on_progress, "on_progress")
        self.path = locate(model, store, values.switch(download, "download"))
        directory = values.path(self.path, "model")

        def load(stop: Stop, emit: Callable[[Engine], None], report: Any) -> None:
            settings.on_load, settings.on_note = report, _log_note
            handle = create("waste_engine_open", "waste_engine_close", directory, settings, stop)
            emit(Engine(handle, settings.sessions))

        [engine] = _with_progress(load, on_progress, Stop())
        self._engine: Engine = engine
        self.info = describe(self.path)
        self.plan = figures.copied(MemoryPlan, self._ask("waste_engine_plan", c.waste_memory_plan()))

    def chat(
        self,
        messages: str | Iterable[Message],
        *,
        system: str | None = None,
        tools: Iterable[Tool] | None = None,
        tool_choice: str | Mapping[str, Any] | None = "auto",
        allowed_tools: Iterable[str] | None = None,
        parallel_calls: bool | None = True,
        schema: Schema | None = None,
        json: bool | None = False,
        think: bool | None = None,
        effort: str | None = None,
        reply_start: str | None = None,
        on_progress: Progress | None = None,
        **options: Unpack[GenerateOptions],
    ) -> Stream:
        """Answers one user message, or a list of messages, computing only what earlier replies have not.

        system: a system message to put first.
        tool_choice: "auto", "required", "none", or the name of the tool to call.
        schema, json: the reply can only be JSON that is valid for the schema, or any JSON object.
        think, effort: reason before answering, and how hard: one of `chat_format.efforts`.
        reply_start: words that the reply's text begins with, and that the model goes on from.
        on_progress: given the positions of the prompt that are done, and their total.
        """
        allowed = values.array(c_char_p, values.text, allowed_tools, "allowed_tools")
        if allowed_tools is not None and not allowed:  # which the engine takes for all
            raise refusal("allowed_tools", "is empty; to allow no call, pass tool_choice='none'")
        conversation = Conversation(
            c.waste_conversation_options(
                thinking=values.switch(think, "think", default=bool(effort)),
                effort=values.text(effort, "effort"),
                response_format=_RESPONSE_JSON_OBJECT if values.switch(json, "json") else 0,
                schema=schema_text(schema),
                reply_start=values.text(reply_start, "reply_start"),
                allowed_tools=allowed,
                allowed_tool_count=len(allowed),
                single_call=not values.switch(parallel_calls, "parallel_calls", default=True),
                **tool_choice_fields(tool_choice),
            )
        )
        if system is not None:
            text = values.text(system, "system").decode()
            conversation.add_message({"role": "system", "content": text}, "system")
        given = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        for item in values.items(given, "messages"):
            conversation.add_message(*item)
        for item in values.items(tools, "tools"):
            conversation.add_tool(*item)
        adapt = partial(_as_chat, start=reply_start or "", has_system=system is not None)
        return self._reply("waste_session_reply", [conversation], generate_options(options), on_progress, adapt)

    def generate(
        self,
        prompt: str | Iterable[int],
        *,
        schema: Schema | None = None,
        on_progress: Progress | None = None,
        **options: Unpack[GenerateOptions],
    ) -> Stream:
        """Continues a text, or token ids, with no chat format. `max_tokens` is 128 unless it is given."""
        settings = generate_options(options)
        if options.get("max_tokens") is None:
            settings.max_tokens = _CONTINUATION_TOKENS
        settings.schema = schema_text(schema)
        return self._reply("waste_session_complete", with_count(self._tokens(prompt)), settings, on_progress)

    def logits(self, prompt: str | Iterable[int]) -> array[float]:
        """Of the token after a text, or after token ids."""
        tokens = self._tokens(prompt)

        def compute(stop: Stop, emit: Callable[[array[float]], None]) -> None:
            address, count = c_void_p(), c_size_t()
            with self._engine.session(stop) as session:
                call("waste_session_prefill", session, *with_count(tokens), stop)
                call("waste_session_logits", session, byref(address), byref(count), stop)
                emit(array("f", string_at(address, count.value * sizeof(c_float))))

        [logits] = results(compute, Stop())
        return logits

    def tokenize(self, text: str, *, markup: bool = False) -> list[int]:
        """With `markup`, spellings of control tokens become those tokens: not for text that others supply."""
        encoded = values.utf8(text, "text")
        with self._engine.borrow() as engine:
            arguments = (engine, encoded, c_size_t(len(encoded)), values.switch(markup, "markup"))
            return call_for_array("waste_tokenize", c_int32, len(encoded), *arguments)

    def detokenize(self, tokens: Iterable[int]) -> str:
        """Bytes that are not whole characters become U+FFFD."""
        ids = with_count(values.tokens(tokens, "tokens"))
        with self._engine.borrow() as engine:
            return call_for_array("waste_detokenize", c_char, 0, engine, *ids).decode(errors="replace")

    @property
    def chat_format(self) -> ChatFormat | None:
        """None for a model that has none, which generate() can still use."""
        with self._engine.borrow() as engine:
            if not library().waste_engine_has_chat_format(engine):
                return None
        return figures.chat_format(self._ask("waste_engine_chat_format", c.waste_chat_format()))

    def stats(self) -> Stats:
        return figures.stats(self._ask("waste_engine_stats", c.waste_stats()))

    def close(self) -> None:
        """Cancels the replies that are under way, and frees the memory."""
        self._engine.close()

    def __enter__(self) -> Model:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a model cannot be pickled or copied; pass its path, and open it in the process that uses it")

    def __repr__(self) -> str:
        return f"waste_pipe.Model({str(self.path)!r})"

    def _ask(self, function: str, struct: Any) -> Any:
        with self._engine.borrow() as engine:
            call(function, engine, struct)
        return struct

    def _tokens(self, prompt: str | Iterable[int]) -> Array[c_int32]:
        """A text gets the beginning token that the model expects, and no other control token."""
        if isinstance(prompt, str):
            with self._engine.borrow() as engine:
                prompt = call_for_array("waste_start_tokens", c_int32, 0, engine) + self.tokenize(prompt)
        return values.tokens(prompt, "prompt")

    def _reply(
        self,
        function: str,
        prompt: Iterable[Any],
        settings: c.waste_generate_options,
        on_progress: Progress | None,
        adapt: Callable[[_Events], _Events] = lambda events: events,
    ) -> Stream:
        def answer(stop: Stop, emit: Callable[[Event], None], report: Any) -> None:
            @c.EventCallback
            def deliver(_: object, event: Any) -> int:
                emit(copy_event(event.contents))
                return 0

            settings.on_progress = report
            with self._engine.session(stop) as session:
                call(function, session, *prompt, settings, deliver, None, stop, None)

        stop = Stop()
        return Stream(adapt(_with_progress(answer, values.callback(on_progress, "on_progress"), stop)), stop)
