"""What the engine says of a model and of its own work. The C++ headers document the fields under the same names."""

from ctypes import Structure
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from ._structs import waste_chat_format, waste_model_info, waste_stats

_Figures = TypeVar("_Figures")


@dataclass(frozen=True)
class Sampling:
    """How the model's publisher says to sample from it."""

    temperature: float
    top_k: int
    top_p: float
    min_p: float
    repetition_penalty: float
    presence_penalty: float
    frequency_penalty: float


@dataclass(frozen=True)
class ModelInfo:
    architecture: str
    quantization: str
    layers: int
    experts: int
    top_k: int
    hidden: int
    vocab: int
    params_total: int
    params_active: int
    record_bytes: int
    expert_bytes: int
    has_vision: bool
    trained_context: int
    """0 if the model does not say."""
    sampling: Sampling


@dataclass(frozen=True)
class ChatFormat:
    """What a model's way of writing conversations can express."""

    name: str
    tools: bool
    images: bool
    thinking: bool
    efforts: tuple[str, ...]


@dataclass(frozen=True)
class MemoryPlan:
    """How a budget is divided. Where the budget is below the floor, the division is the floor's."""

    budget_bytes: int
    floor_bytes: int
    """The smallest budget that opens."""
    resident_floor_bytes: int
    """The smallest that keeps the whole trunk in memory."""
    recommended_bytes: int
    trunk_bytes: int
    streamed_trunk_bytes: int
    state_bytes: int
    scratch_bytes: int
    snapshot_bytes: int
    expert_cache_bytes: int
    min_expert_cache_bytes: int
    token_expert_bytes: int
    vision_bytes: int
    context_bytes: int
    context: int
    batch: int


@dataclass(frozen=True)
class StageStats:
    busy_s: float
    blocked_s: float
    peak_queue: int


@dataclass(frozen=True)
class Stats:
    """Counted since opening, over all replies."""

    prefill_tokens: int
    reused_tokens: int
    tokens: int
    decode_tokens: int
    decode_steps: int
    drafted_tokens: int
    accepted_tokens: int
    prefill_s: float
    decode_s: float
    experts_hit: int
    experts_prefetched: int
    experts_missed: int
    prefetch_wasted: int
    bytes_read: int
    reads_retried: int
    io_wait_s: float
    budget_bytes: int
    cache_bytes: int
    rss_bytes: int
    peak_rss_bytes: int
    io_backend: str
    direct_io: bool
    isa: str
    threads: int
    stages: dict[str, StageStats]

    @property
    def prefill_tok_per_s(self) -> float:
        return self.prefill_tokens / self.prefill_s if self.prefill_s else 0

    @property
    def decode_tok_per_s(self) -> float:
        return self.decode_tokens / self.decode_s if self.decode_s else 0


def copied(kind: type[_Figures], struct: Structure, **others: Any) -> _Figures:
    """From the struct's fields of the same names, but for `others`."""

    def value(name: str, wanted: Any) -> Any:
        return getattr(struct, name).decode() if wanted is str else wanted(getattr(struct, name))

    declared: Any = kind
    return kind(**{f.name: value(f.name, f.type) for f in fields(declared) if f.name not in others}, **others)


def model_info(info: waste_model_info) -> ModelInfo:
    return copied(ModelInfo, info, sampling=copied(Sampling, info, top_k=info.sampling_top_k))


def chat_format(format: waste_chat_format) -> ChatFormat:
    return copied(ChatFormat, format, efforts=tuple(format.efforts.decode().split()))


def stats(counted: waste_stats) -> Stats:
    stages = {stage.name.decode(): copied(StageStats, stage) for stage in counted.stages[: counted.stage_count]}
    return copied(Stats, counted, stages=stages)
