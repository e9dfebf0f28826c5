"""Saving, loading and running small models with transformers."""

import copy
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import safetensors.torch
import torch
import transformers
from numpy.typing import NDArray

POSITIONS = 72
NEAR_TIE = 3e-3


def save_checkpoint(directory: Path, config: dict[str, Any], tensors: dict[str, torch.Tensor]) -> None:
    directory.mkdir(exist_ok=True)
    (directory / "config.json").write_text(json.dumps(config, indent=2) + "\n")
    safetensors.torch.save_file(tensors, directory / "model.safetensors", metadata={"format": "pt"})


def model_class(config: dict[str, Any]) -> Any:
    return transformers.AutoModelForImageTextToText if "text_config" in config else transformers.AutoModelForCausalLM


def save_untrained(config: dict[str, Any], directory: Path, original_format: bool = True) -> dict[str, tuple[int, ...]]:
    """Has transformers save a model of that config. Returns its tensors' shapes."""
    settings = transformers.AutoConfig.for_model(**copy.deepcopy(config))
    model = model_class(config).from_config(settings, dtype=torch.bfloat16)
    model.save_pretrained(directory, save_original_format=original_format)
    shapes = {}
    for name, tensor in sorted(safetensors.torch.load_file(directory / "model.safetensors").items()):
        # transformers saves Kimi's dense block under the name of its sparse ones; the release does not.
        for matrix in ("gate_proj", "up_proj", "down_proj") if "linear_attn_config" in config else ():
            name = name.replace(f"block_sparse_moe.{matrix}", f"mlp.{matrix}")
        shapes[name] = tuple(tensor.shape)
    return shapes


def draw_noise(name: str, shape: tuple[int, ...]) -> torch.Tensor:
    """BF16, at a scale that keeps every part alive."""
    noise = torch.randn(shape)
    if "norm" in name:
        return (1 + 0.2 * noise).bfloat16()
    return (noise * (shape[-1] ** -0.5 if len(shape) > 1 else 0.1)).bfloat16()


class IndexerChoice:
    """Stands in for an indexer's selection, and has it give ties to the earlier key, where torch.topk gives any."""

    # For each call and position, the gap between the last score kept and the first one left, as a share of the largest.
    gaps: ClassVar[list[torch.Tensor]] = []

    def __init__(self, select: Callable[..., torch.Tensor]) -> None:
        self.select = select

    def __call__(self, scores: torch.Tensor, budget: int) -> torch.Tensor:
        if budget < scores.shape[-1] and scores.shape[-2] == POSITIONS:
            last, left = scores.sort(descending=True).values[..., budget - 1 : budget + 1].unbind(-1)
            gaps = (last - left) / scores.nan_to_num(posinf=0, neginf=0).abs().amax(-1)
            is_safe = left.isinf() | ((last == 0) & (left == 0))  # ReLU's zeros tie in any arithmetic
            self.gaps.append(gaps.masked_fill(is_safe, torch.inf).reshape(-1, POSITIONS).amin(0))
        return self.select(scores, budget, deterministic=True)


def load_model(directory: Path) -> Callable[[torch.Tensor], torch.Tensor]:
    """From ids to every position's logits, in f32."""
    model, info = model_class(json.loads((directory / "config.json").read_text())).from_pretrained(
        directory,
        dtype=torch.float32,
        attn_implementation="eager",
        experts_implementation="eager",
        output_loading_info=True,
    )
    if any(info.values()):
        sys.exit(f"transformers did not load the weights as they are: {info}")
    # transformers leaves Kimi-Linear's latent norms at a class default; waste-pipe, like vLLM, uses the config's.
    for name, module in model.named_modules():
        if model.config.model_type == "kimi_linear" and name.endswith(("q_a_layernorm", "kv_a_layernorm")):
            module.variance_epsilon = model.config.rms_norm_eps
    source = vars(sys.modules[type(model).__module__])
    if "select_topk_indices" in source and not isinstance(source["select_topk_indices"], IndexerChoice):
        source["select_topk_indices"] = IndexerChoice(source["select_topk_indices"])
    model.eval()
    return lambda ids: model(ids[None], use_cache=False).logits[0]


class RouterMargins(torch.overrides.TorchFunctionMode):
    """For each position, the least gap in any router between the last expert chosen and the first one left."""

    def __init__(self) -> None:
        super().__init__()
        self.least = torch.full((POSITIONS,), torch.inf)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in (torch.topk, torch.Tensor.topk) and args[0].dim() == 2:
            chosen = result.values.shape[1]
            if chosen < args[0].shape[1]:
                ranked = args[0].sort(descending=True).values
                self.least = torch.minimum(self.least, ranked[:, chosen - 1] - ranked[:, chosen])
        return result


def reference_run(
    model: Callable[[torch.Tensor], torch.Tensor], vocab: int, redraws: int = 200
) -> tuple[list[int], NDArray[np.float32]]:
    """Ids and their logits, up to the first near-tie in a router or an indexer. The id there is drawn again."""
    ids = torch.randint(vocab, (POSITIONS,))
    for redraws_left in reversed(range(redraws)):
        IndexerChoice.gaps.clear()
        with torch.no_grad(), RouterMargins() as margins:
            logits = model(ids)
        least = torch.stack([margins.least, *IndexerChoice.gaps]).amin(0)
        first_tie = min((least < NEAR_TIE).nonzero().flatten().tolist(), default=POSITIONS)
        if first_tie == POSITIONS or redraws_left == 0:
            break
        ids[first_tie] = torch.randint(vocab, ())
    return ids[:first_tie].tolist(), logits[:first_tie].numpy()
