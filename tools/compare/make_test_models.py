#!/usr/bin/env python3
"""Writes tests/data/families: a tiny seeded checkpoint of each family, with ids and the logits of transformers.

The weights are drawn so that a conversion to 8 bits keeps them exactly, which lets the test hold the engine to the
bounds of arithmetic alone. To add a family, add its config to small_releases.py and run this with its name.
"""

import argparse
import json
import math
import sys
from pathlib import Path

import kimi_k3
import safetensors.torch
import torch
import transformers
from families import CONFIGS, KIMI_K3, holds_experts
from published_layouts import FP8, REWRITTEN, is_stored_in_fp8
from reference import POSITIONS, draw_noise, load_model, reference_run, save_checkpoint, save_untrained
from small_releases import DENSE, RELEASES, VARIANTS

# The rows of a Hadamard matrix and their negatives: as many vectors as one stage of a codebook has entries.
SIGNS = torch.tensor([[sign * (-1) ** (i & j).bit_count() for j in range(8)] for sign in (1, -1) for i in range(8)])


def draw_exact(family: str, name: str, shape: tuple[int, ...]) -> torch.Tensor:
    """A matrix is values that the container holds exactly, times a power of two near the inverse root of its width."""
    if len(shape) < 2 or shape[-1] % 8 != 0 or name.endswith("_res_proj.weight"):
        return draw_noise(name, shape)  # which stays F32
    if holds_experts("llama" if family in DENSE else family, name):
        values = SIGNS[torch.randint(len(SIGNS), (*shape[:-1], shape[-1] // 8))].flatten(-2).float()
    else:
        values = torch.randint(-127, 128, shape) / 128
        values[..., ::128] = 127 / 128 * torch.randn(values[..., ::128].shape).sign()  # fixes each group's scale
    exponents = math.floor(-0.5 * math.log2(shape[-1])) + torch.randint(2, (*shape[:-1], 1))
    return (values * 2.0**exponents).bfloat16()


def draw_tensor(family: str, name: str, shape: tuple[int, ...]) -> torch.Tensor:
    """As draw_exact(), but for the tensors that must have another size or order to count."""
    if name.endswith(("router.scale", "per_expert_scale", "layer_scalar")):
        return draw_noise("norm", shape)
    if family == "glm5_next" and name.endswith("_scale"):
        return draw_noise("norm", shape)
    if name.endswith(("sinks", ".bias", "_proj_bias")):
        return (0.5 * torch.randn(shape)).bfloat16()
    if family.startswith(("qwen3_next", "qwen3_5", "qwen4")) and "norm" in name and "linear_attn" not in name:
        return draw_noise(name, shape) - 1
    if name.endswith("tid2eid"):  # a token may name an expert twice
        return torch.randint(RELEASES["deepseek_v4"]["n_routed_experts"], shape)
    if name.endswith(("sink", "sink_bias", ".ape", ".position_bias")):
        return torch.randn(shape).bfloat16()
    if family.startswith("minimax_m3") and "norm" in name:
        return draw_noise(name, shape) - 1
    if is_stored_in_fp8(family, name):
        return (torch.randint(-7, 8, shape) / 16).bfloat16()
    if family == "gpt_oss" and ".experts." in name:
        return draw_exact(family, name, (shape[0], shape[2], shape[1])).mT.contiguous()
    return draw_exact(family, name, shape)


def draw_k3() -> dict[str, torch.Tensor]:
    tensors = {}
    for name, shape in kimi_k3.tensor_shapes(KIMI_K3["text_config"]).items():
        published = kimi_k3.PREFIX + name
        if ".experts." in name:
            tensors[published + "_packed"] = torch.randint(256, (shape[0], shape[1] // 2), dtype=torch.uint8)
            tensors[published + "_scale"] = torch.randint(122, 125, (shape[0], shape[1] // 32), dtype=torch.uint8)
        else:
            tensors[published] = draw_exact("kimi_k3", name, shape)
    return tensors


def write_family(family: str, directory: Path) -> None:
    config = KIMI_K3 if family == "kimi_k3" else {"model_type": family} | (CONFIGS | RELEASES | VARIANTS)[family]
    # transformers knows only MiMo-V2-Flash, under keys of its own.
    known = {"model_type": "mimo_v2_flash"} | VARIANTS["mimo_v2_flash"] if family == "mimo_v2" else config
    shapes = {} if family == "kimi_k3" else save_untrained(known, directory, not family.endswith("own_layout"))
    torch.manual_seed(0)
    tensors = {name: draw_tensor(family, name, shape) for name, shape in shapes.items()} or draw_k3()
    if family == "qwen4_exp":  # the numbers of its hash follow from the config
        saved = safetensors.torch.load_file(directory / "model.safetensors")
        tensors |= {name: tensor.clone() for name, tensor in saved.items() if not tensor.is_floating_point()}
    if family in ("kimi_linear", "kimi_k3"):  # Moonshot's configs have other keys than those that transformers saves
        save_checkpoint(directory, config, tensors)
    else:
        safetensors.torch.save_file(tensors, directory / "model.safetensors", metadata={"format": "pt"})
    config |= FP8 if family in REWRITTEN else {}
    if family in RELEASES:
        (directory / "published-config.json").write_text(json.dumps(config, indent=2) + "\n")

    model = kimi_k3.Reference(config, tensors) if family == "kimi_k3" else load_model(directory)
    ids, logits = reference_run(model, config.get("text_config", config)["vocab_size"])
    if len(ids) < POSITIONS:
        sys.exit(f"{family}: a router is near a tie at position {len(ids)}, whatever the id there")
    if family == "kimi_linear":
        ours = kimi_k3.Reference(config, tensors)(torch.tensor(ids))
        torch.testing.assert_close(ours, torch.from_numpy(logits), rtol=0, atol=5e-5)
    if family in REWRITTEN:
        save_checkpoint(directory, config, REWRITTEN[family](config, tensors))
    (directory / "ids.txt").write_text(",".join(map(str, ids)) + "\n")
    logits.astype("<f4").tofile(directory / "logits.f32")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="+", choices=[*CONFIGS, *RELEASES, *VARIANTS, "kimi_k3"])
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[2] / "tests" / "data" / "families")
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    options.out.mkdir(parents=True, exist_ok=True)
    for family in options.families:
        write_family(family, options.out / family)


if __name__ == "__main__":
    main()
