"""Random weights in the storage of quantised releases, with the values that they stand for."""

import json
import shutil
from pathlib import Path
from typing import TypeAlias

import safetensors.torch
import torch
from random_configs import Config, Draw
from reference import save_checkpoint

Stored: TypeAlias = tuple[dict[str, torch.Tensor], torch.Tensor]

E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])


def as_fp8(name: str, weights: torch.Tensor, side: int) -> Stored:
    *stack, rows, cols = weights.shape
    scales = (0.5 + torch.rand(*stack, -(-rows // side), -(-cols // side))) / 64
    spread = scales.repeat_interleave(side, -2).repeat_interleave(side, -1)[..., :rows, :cols]
    codes = (weights / spread).clamp(-448, 448).to(torch.float8_e4m3fn)
    return {name: codes, name + "_scale_inv": scales}, codes.float() * spread


def as_int4(name: str, weights: torch.Tensor) -> Stored:
    *rows, cols = weights.shape
    codes = torch.randint(16, weights.shape)
    scales = ((0.5 + torch.rand(*rows, cols // 32)) * cols**-0.5 / 4).bfloat16()
    packed = (codes.unflatten(-1, (-1, 8)) << 4 * torch.arange(8)).sum(-1).to(torch.int32)
    return {name + "_packed": packed, name + "_scale": scales}, (codes - 8) * scales.float().repeat_interleave(32, -1)


def as_mxfp4(name: str, weights: torch.Tensor) -> Stored:
    *rows, cols = weights.shape
    codes, exponents = torch.randint(16, weights.shape), torch.randint(121, 124, (*rows, cols // 32))
    blocks = (codes[..., ::2] | codes[..., 1::2] << 4).unflatten(-1, (-1, 16))
    stored = {name + "_blocks": blocks.to(torch.uint8), name + "_scales": exponents.to(torch.uint8)}
    return stored, E2M1[codes] * (2.0 ** (exponents - 127)).repeat_interleave(32, -1)


def quantise(saved: Path, plain: Path, draw: Draw) -> Config:
    """Rewrites `saved`, whose experts' sides must be multiples of 32, and writes the same model in f32 to `plain`."""
    config = json.loads((saved / "config.json").read_text())
    is_gpt_oss = config["model_type"] == "gpt_oss"
    side = draw.one(16, 64, 128)
    int4 = {"weights": {"num_bits": 4, "type": "int", "strategy": "group", "group_size": 32, "symmetric": True}}
    schemes: list[Config] = [
        {"quant_method": "mxfp4"},
        {"quant_method": "fp8", "weight_block_size": [side, side]},
        {"quant_method": "compressed-tensors", "format": "pack-quantized", "config_groups": {"group_0": int4}},
    ]
    scheme = schemes[0] if is_gpt_oss else draw.one(*schemes)

    stored: dict[str, torch.Tensor] = {}
    values = {}
    for shard in saved.glob("*.safetensors"):
        for name, tensor in safetensors.torch.load_file(shard).items():
            is_matrix = tensor.dim() >= 2 and name.endswith(
                ("proj", "proj.weight", "w1.weight", "w2.weight", "w3.weight")
            )
            is_matrix &= not name.endswith("gate_up_proj.weight")  # no release quantises a fused dense block
            own, values[name] = {name: tensor}, tensor.float()
            if is_matrix and scheme is schemes[1] and "layers" in name and "vis" not in name:
                own, values[name] = as_fp8(name, tensor.float(), side)
            elif is_matrix and ".experts." in name:
                encode = as_mxfp4 if scheme is schemes[0] else as_int4
                own, decoded = encode(name, tensor.mT if is_gpt_oss else tensor)
                values[name] = decoded.mT.contiguous() if is_gpt_oss else decoded
            stored |= own
    shutil.rmtree(saved)
    save_checkpoint(saved, config | {"quantization_config": scheme}, stored)
    save_checkpoint(plain, config, values)
    return scheme
