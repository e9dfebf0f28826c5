"""Rewrites a checkpoint that transformers saved as its publisher stores the same weights, where the two differ."""

from collections.abc import Callable
from typing import TypeAlias

import torch
from small_releases import Config

Tensors: TypeAlias = dict[str, torch.Tensor]

BLOCK_ROWS = 8
FP8: Config = {"quantization_config": {"quant_method": "fp8", "weight_block_size": [BLOCK_ROWS, 128]}}


def is_stored_in_fp8(family: str, name: str) -> bool:
    """Only the matrices whose scales must be divided among shards."""
    endings = {"mimo_v2": ("q_proj.weight", "k_proj.weight", "v_proj.weight"), "deepseek_v4": ("wo_a.weight",)}
    return name.endswith(endings.get(family, ()))


def in_fp8(weights: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Codes that hold the weights exactly, and a different power of two for each neighbouring block of rows."""
    scales = 2.0 ** -(4 + torch.randperm(-(-len(weights) // BLOCK_ROWS))[:, None] % 4)
    spread = scales.repeat_interleave(BLOCK_ROWS, 0)[: len(weights)]
    codes = (weights.float() / spread).to(torch.float8_e4m3fn)
    torch.testing.assert_close(codes.float() * spread, weights.float(), rtol=0, atol=0)
    return codes, scales


def as_mimo_v2(config: Config, saved: Tensors) -> Tensors:
    """Each of the shards has its queries, keys and values, and its own blocks of scales."""
    tensors = dict(saved)
    for layer in range(config["num_hidden_layers"]):
        scope = f"model.layers.{layer}.self_attn."
        parts = [tensors.pop(f"{scope}{kind}_proj.weight").chunk(config["num_key_value_heads"]) for kind in "qkv"]
        codes, scales = zip(*(in_fp8(torch.cat(shard)) for shard in zip(*parts, strict=True)), strict=True)
        tensors |= {scope + "qkv_proj.weight": torch.cat(codes), scope + "qkv_proj.weight_scale_inv": torch.cat(scales)}
    return tensors


def as_deepseek_v4(_: Config, saved: Tensors) -> Tensors:
    """Names have no `model.`, and scales are exponents. transformers does not restore three more of the names."""
    tensors = {}
    for name, tensor in saved.items():
        name = name.removeprefix("model.").replace("embed_tokens.", "embed.").replace("hc_head.hc_", "hc_head_")
        tensors[name.replace(".attn.norm.", ".attn.kv_norm.")] = tensor
    for name in [name for name in tensors if is_stored_in_fp8("deepseek_v4", name)]:
        tensors[name], scales = in_fp8(tensors[name])
        tensors[name.removesuffix("weight") + "scale"] = scales.to(torch.float8_e8m0fnu)
    return tensors


REWRITTEN: dict[str, Callable[[Config, Tensors], Tensors]] = {"mimo_v2": as_mimo_v2, "deepseek_v4": as_deepseek_v4}
