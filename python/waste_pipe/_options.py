"""The keywords of a model and of a reply, and the C structs that they become. None leaves any to its default."""

import difflib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from ctypes import byref, c_char_p, c_size_t
from typing import Any, Literal, TypedDict

from . import _values as values
from ._library import library
from ._structs import waste_engine_options, waste_generate_options, waste_logit_bias

Size = int | str
"""Bytes, or a string such as "8G", in powers of 1024."""
AnyPath = str | os.PathLike[str]


class EngineOptions(TypedDict, total=False):
    budget: Size | None
    """Ceiling on the engine's resident memory. By default it is chosen from the memory available."""
    host_memory: Size | None
    """Set aside inside the budget for the rest of this process."""
    cache: Size | None
    """Cap on the expert cache inside the budget; 0 is the smallest that works."""
    context: int | None
    """Most positions in a prompt and its reply. By default, as many as the model and the budget allow."""
    sessions: int | None
    """Replies that are computed at once, and share their reads (1). Others wait their turn."""
    batch: int | None
    kv: Literal["f32", "f16"] | None
    """Precision of the attention cache; f16 halves it and is lossy."""
    image_patches: int | None
    snapshots: bool | None
    """Reuse the beginnings of earlier prompts (on)."""
    state_dir: AnyPath | None
    """Keep snapshots here too, across restarts."""
    state_dir_size: Size | None

    threads: int | None
    cpus: Iterable[int] | None
    isa: Literal["auto", "portable", "avx2", "avx512", "neon"] | None
    draft: int | None
    """Tokens guessed ahead, which changes no output; 0 is off. By default, as many as pay."""

    io: Literal["auto", "uring", "threads"] | None
    direct_io: bool | None
    io_depth: int | None
    io_threads: int | None
    io_limit: Size | None
    """Most bytes read per second."""
    fetch_queue: int | None
    ready_queue: int | None
    merge_queue: int | None
    prefetch_distance: int | None
    prefetch_width: int | None
    serial: bool | None

    verify: bool | None
    lock_trunk: bool | None
    mirrors: Iterable[AnyPath] | None
    usage_file: AnyPath | None
    warm_start: bool | None
    """Remember the experts most used, in the user's cache directory, and preload them at the next open (off)."""
    trace_file: AnyPath | None
    """Receives a timeline in Chrome trace format on close."""


class GenerateOptions(TypedDict, total=False):
    """A sampling setting that is not given is that of the model's publisher."""

    max_tokens: int | None
    temperature: float | None
    """0 is greedy, and takes none of the publisher's settings."""
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repetition_penalty: float | None
    repetition_window: int | None
    presence_penalty: float | None
    frequency_penalty: float | None
    logit_bias: Mapping[int, float] | None
    seed: int | None
    stop: str | Iterable[str] | None
    """Text that ends the reply, and is not part of it."""
    stop_tokens: Iterable[int] | None
    ignore_end_token: bool | None
    logprobs: int | None
    """Report each token's logprob, with this many alternatives."""
    max_reasoning_tokens: int | None


_Fields = dict[str, Any]
_Converter = Callable[[Any, str], _Fields]


def _to(field: str, convert: Callable[[Any, str], Any], **others: int) -> _Converter:
    return lambda value, name: {field: convert(value, name), **others}


def _alike(convert: Callable[[Any, str], Any], names: str) -> dict[str, _Converter]:
    return {name: _to(name, convert) for name in names.split()}


def _counted(field: str, count_field: str, convert: Callable[[Any, str], Any]) -> _Converter:
    def fields(value: Any, name: str) -> _Fields:
        array = convert(value, name)
        return {field: array, count_field: len(array)}

    return fields


def _paths(paths: Any, name: str) -> Any:
    return values.array(c_char_p, values.path, paths, name)


def _stop_strings(stop: Any, name: str) -> Any:
    return values.array(c_char_p, values.text, [stop] if isinstance(stop, str) else stop, name)


def _biases(biases: Any, name: str) -> Any:
    def entry(pair: Any, _: str) -> waste_logit_bias:
        return waste_logit_bias(values.token(pair[0], name), values.number(pair[1], name))

    return values.array(waste_logit_bias, entry, values.mapping(biases, name).items(), name)


_ENGINE: dict[str, _Converter] = {
    **_alike(values.count, "sessions batch image_patches threads draft io_depth io_threads"),
    **_alike(values.count, "fetch_queue ready_queue merge_queue prefetch_distance prefetch_width"),
    **_alike(values.switch, "snapshots direct_io serial verify lock_trunk warm_start"),
    **_alike(values.path, "state_dir usage_file trace_file"),
    "budget": _to("budget_bytes", values.size),
    "host_memory": _to("host_bytes", values.size),
    "cache": _to("cache_bytes", values.size),
    "state_dir_size": _to("state_dir_bytes", values.size),
    "io_limit": _to("io_limit_bytes_per_s", values.size),
    "context": lambda value, name: {"context": values.count(value, name), "exact_context": value > 0},
    "kv": _to("kv_f16", values.choice("f32", "f16")),
    "isa": _to("isa", values.choice("auto", "portable", "avx2", "avx512", "neon")),
    "io": _to("io", values.choice("auto", "uring", "threads")),
    "cpus": _counted("cpus", "cpu_count", values.tokens),
    "mirrors": _counted("mirrors", "mirror_count", _paths),
}

_GENERATE: dict[str, _Converter] = {
    **_alike(values.count, "max_tokens top_k repetition_window"),
    **_alike(values.number, "temperature top_p min_p repetition_penalty presence_penalty frequency_penalty"),
    **_alike(values.switch, "ignore_end_token"),
    "seed": _to("seed", lambda value, name: values.count(value, name, bits=64), has_seed=1),
    "logprobs": _to("top_logprobs", values.count, logprobs=1),
    "max_reasoning_tokens": _to("max_reasoning_tokens", values.count, limit_reasoning=1),
    "logit_bias": _counted("logit_bias", "logit_bias_count", _biases),
    "stop": _counted("stop_strings", "stop_string_count", _stop_strings),
    "stop_tokens": _counted("stop_tokens", "stop_token_count", values.tokens),
}


def _fields(keywords: Mapping[str, object], converters: dict[str, _Converter]) -> Iterator[tuple[str, Any]]:
    for name, value in keywords.items():
        if name not in converters:
            guess = "".join(f"; did you mean {near!r}?" for near in difflib.get_close_matches(name, converters, 1))
            raise TypeError(f"unexpected keyword argument {name!r}{guess}")
        if value is not None:
            yield from converters[name](value, name).items()


def engine_options(keywords: Mapping[str, object]) -> waste_engine_options:
    """With the defaults of the command's chat, where the library's own suit a host that manages its sessions."""
    options = waste_engine_options()
    library().waste_engine_options_init(byref(options), c_size_t(options.size))
    options.context, options.snapshots = 0, True
    for field, value in _fields(keywords, _ENGINE):
        setattr(options, field, value)
    return options


def generate_options(keywords: Mapping[str, object]) -> waste_generate_options:
    options = waste_generate_options()
    library().waste_generate_options_init(byref(options), c_size_t(options.size))
    for field, value in _fields(keywords, _GENERATE):
        setattr(options, field, value)
    return options
