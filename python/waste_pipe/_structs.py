"""The structs of waste/waste.h, under the same names."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_char,
    c_char_p,
    c_double,
    c_float,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
    sizeof,
)
from typing import Any

ProgressCallback = CFUNCTYPE(None, c_void_p, c_uint64, c_uint64)
NoteCallback = CFUNCTYPE(None, c_void_p, c_char_p)


def _each(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Sized(Structure):
    _fields_ = _each(c_size_t, "size")

    def __init__(self, **fields: object) -> None:
        super().__init__(size=sizeof(self), **fields)


class waste_error(Structure):
    _fields_ = [("message", c_char * 1024)]


class waste_engine_options(Sized):
    _fields_ = [
        *_each(c_uint64, "budget_bytes cache_bytes"),
        *_each(c_size_t, "context batch sessions image_patches"),
        *_each(c_int32, "kv_f16 snapshots verify lock_trunk"),
        ("state_dir", c_char_p),
        ("state_dir_bytes", c_uint64),
        ("usage_file", c_char_p),
        ("mirrors", POINTER(c_char_p)),
        ("mirror_count", c_size_t),
        *_each(c_int32, "isa io direct_io serial"),
        ("threads", c_size_t),
        ("cpus", POINTER(c_int32)),
        *_each(c_size_t, "cpu_count io_depth io_threads"),
        ("io_limit_bytes_per_s", c_uint64),
        *_each(c_size_t, "fetch_queue ready_queue merge_queue prefetch_distance prefetch_width"),
        ("trace_file", c_char_p),
        ("on_load", ProgressCallback),
        ("on_note", NoteCallback),
        ("user", c_void_p),
        ("exact_context", c_int64),
        ("host_bytes", c_uint64),
        ("draft", c_size_t),
        ("warm_start", c_int64),
    ]


class waste_logit_bias(Structure):
    _fields_ = [("token", c_int32), ("bias", c_float)]


class waste_generate_options(Sized):
    _fields_ = [
        *_each(c_size_t, "max_tokens top_k"),
        *_each(c_float, "temperature top_p"),
        *_each(c_int32, "ignore_end_token has_seed"),
        ("seed", c_uint64),
        ("stop_strings", POINTER(c_char_p)),
        ("stop_string_count", c_size_t),
        ("stop_tokens", POINTER(c_int32)),
        ("stop_token_count", c_size_t),
        ("logprobs", c_int64),
        ("top_logprobs", c_size_t),
        ("on_progress", ProgressCallback),
        ("progress_user", c_void_p),
        *_each(c_float, "min_p repetition_penalty presence_penalty frequency_penalty"),
        ("repetition_window", c_size_t),
        ("logit_bias", POINTER(waste_logit_bias)),
        ("logit_bias_count", c_size_t),
        ("limit_reasoning", c_int64),
        ("max_reasoning_tokens", c_size_t),
        ("schema", c_char_p),
    ]


class waste_model_info(Sized):
    _fields_ = [
        ("architecture", c_char * 64),
        ("quantization", c_char * 128),
        *_each(c_uint64, "layers experts top_k hidden vocab params_total params_active expert_bytes"),
        *_each(c_uint64, "trained_context sampling_top_k"),
        *_each(c_float, "temperature top_p min_p repetition_penalty presence_penalty frequency_penalty"),
        ("record_bytes", c_uint64),
        ("has_vision", c_int64),
    ]


class waste_chat_format(Sized):
    _fields_ = [("name", c_char * 64), ("efforts", c_char * 128), *_each(c_int64, "tools images thinking")]


class waste_memory_plan(Sized):
    _fields_ = [
        *_each(c_uint64, "budget_bytes floor_bytes resident_floor_bytes recommended_bytes trunk_bytes"),
        *_each(c_uint64, "streamed_trunk_bytes state_bytes scratch_bytes expert_cache_bytes min_expert_cache_bytes"),
        *_each(c_uint64, "token_expert_bytes snapshot_bytes vision_bytes context_bytes context batch"),
    ]


class waste_stage_stats(Structure):
    _fields_ = [("name", c_char * 16), *_each(c_double, "busy_s blocked_s"), ("peak_queue", c_uint64)]


class waste_stats(Sized):
    _fields_ = [
        *_each(c_uint64, "prefill_tokens reused_tokens tokens decode_tokens"),
        *_each(c_double, "prefill_s decode_s"),
        *_each(c_uint64, "experts_hit experts_prefetched experts_missed prefetch_wasted bytes_read"),
        ("io_wait_s", c_double),
        *_each(c_uint64, "peak_rss_bytes drafted_tokens accepted_tokens decode_steps reads_retried"),
        *_each(c_uint64, "budget_bytes cache_bytes rss_bytes threads"),
        ("direct_io", c_int64),
        *_each(c_char * 32, "io_backend isa"),
        ("stage_count", c_size_t),
        ("stages", waste_stage_stats * 8),
    ]


class waste_image(Structure):
    _fields_ = [("bytes", c_char_p), ("byte_count", c_size_t)]


class waste_turn(Sized):
    _fields_ = [
        *_each(c_char_p, "role text"),
        ("images", POINTER(waste_image)),
        ("image_count", c_size_t),
        *_each(c_char_p, "reasoning call_id name"),
    ]


class waste_tool(Sized):
    _fields_ = [*_each(c_char_p, "name description parameters json"), ("strict", c_int64)]


class waste_tool_call(Sized):
    _fields_ = _each(c_char_p, "id name arguments")


class waste_conversation_options(Sized):
    _fields_ = [
        ("thinking", c_int64),
        ("effort", c_char_p),
        *_each(c_int32, "tool_choice response_format"),
        *_each(c_char_p, "required_tool schema reply_start"),
        ("allowed_tools", POINTER(c_char_p)),
        ("allowed_tool_count", c_size_t),
        ("single_call", c_int64),
    ]


class waste_logprob(Structure):
    _fields_ = [("token", c_int32), ("value", c_double)]


class waste_reply_event(Sized):
    _fields_ = [
        ("reasoning", c_void_p),
        ("reasoning_bytes", c_size_t),
        ("text", c_void_p),
        ("text_bytes", c_size_t),
        ("calls", POINTER(POINTER(waste_tool_call))),
        ("call_count", c_size_t),
        ("logprobs", POINTER(waste_logprob)),
        *_each(c_size_t, "logprob_count prompt_tokens reused_tokens reply_tokens"),
        *_each(c_int32, "is_last reason"),
    ]


EventCallback = CFUNCTYPE(c_int, c_void_p, POINTER(waste_reply_event))
