#!/usr/bin/env python3
"""Compares waste-pipe's logits with those of transformers, on small random models with random settings.

Each model is written by save_pretrained, in one of its layouts and types, and converted without loss. Every
third is first rewritten in FP8, INT4 or MXFP4.
"""

import argparse
import copy
import json
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from quantised import quantise
from random_configs import FAMILIES, Config, Draw
from reference import POSITIONS, load_model, model_class, reference_run

BOUNDS = {"portable": 1e-4, "auto": 5e-3}
ADDS_ONE_TO_NORMS = ("qwen3_next", "qwen3_5", "qwen4", "minimax_m3")


def draw_weights(model: torch.nn.Module, family: str) -> None:
    """At scales that keep every part alive, which transformers' own initialisation does not."""
    for name, tensor in model.state_dict().items():
        if name.endswith("tid2eid"):
            tensor.random_(model.config.n_routed_experts)
        if not tensor.is_floating_point():
            continue
        noise = torch.randn(tensor.shape)
        if "norm" in name or name.endswith(("router.scale", "per_expert_scale", "layer_scalar")):
            adds_one = family.startswith(ADDS_ONE_TO_NORMS) and "linear_attn" not in name
            tensor.copy_(0.2 * noise + (not adds_one))
        elif tensor.dim() < 2 or name.endswith("bias"):
            tensor.copy_(noise * (0.1 if "score" in name else 0.5))
        else:
            tensor.copy_(noise * tensor.shape[-1] ** -0.5)


def save_model(family: str, config: Config, draw: Draw, directory: Path) -> dict[str, Any]:
    """Returns how it was saved."""
    dtype = draw.one(torch.bfloat16, torch.float16, torch.float32)
    model = model_class(config).from_config(transformers.AutoConfig.for_model(**copy.deepcopy(config)), dtype=dtype)
    draw_weights(model, family)
    saving = {"save_original_format": draw.flag(), "max_shard_size": draw.one("20KB", "1GB")}
    model.save_pretrained(directory, **saving)
    return saving | {"dtype": str(dtype)}


def disagreement(program: Path, work: Path, vocab: int, draw: Draw) -> str:
    """Empty if there is none."""

    def run(*arguments: object) -> None:
        command = [str(word) for word in (program, *arguments, "-q", "--threads", 1)]
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL, capture_output=True, text=True)

    try:
        run("convert", work / "saved", work / "model.waste", "--format", "source", "--trunk-bits", 16)
        ids, expected = reference_run(
            load_model(work / ("plain" if (work / "plain").exists() else "saved")), vocab, redraws=8
        )
        if not ids:
            return ""
        for (isa, bound), batch in zip(BOUNDS.items(), draw.random.sample([1, 5, POSITIONS], 2), strict=True):
            flags = ("--isa", isa, "--batch", batch, "--ctx", 128, "--logits-out", work / f"{isa}.f32")
            run("eval", work / "model.waste", "--ids", ",".join(map(str, ids)), *flags)
            got = np.fromfile(work / f"{isa}.f32", "<f4").reshape(expected.shape)
            errors = np.linalg.norm(got - expected, axis=1) / np.linalg.norm(expected, axis=1)
            if not errors.max() <= bound:
                first = int(np.argmax(~(errors <= bound)))
                return f"--isa {isa} --batch {batch} is out by up to {errors.max():.1e}, from position {first}"
    except subprocess.CalledProcessError as error:
        return str(error.stderr).strip() or f"status {error.returncode}"
    return ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[2] / "build" / "waste-pipe")
    parser.add_argument("--family", choices=FAMILIES, action="append", help="repeatable; the default is all")
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 4), metavar=("FIRST", "END"), help="a model for each")
    parser.add_argument("--keep", type=Path, help="a directory for the checkpoints that fail")
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(1)

    results = []
    for seed in range(*options.seeds):
        for family in options.family or FAMILIES:
            torch.manual_seed(seed)
            draw = Draw(random.Random(f"{family} {seed}"))
            config = {"model_type": family} | FAMILIES[family](draw)
            sizes = config.get("text_config", config)
            if is_quantised := seed % 3 == 2:
                inner = draw.one(32, 160)
                sizes |= {"hidden_size": draw.one(96, 192), "intermediate_size": inner, "moe_intermediate_size": inner}
                if "o_lora_rank" in sizes:
                    sizes["o_lora_rank"] = 128  # whole blocks of FP8
            with tempfile.TemporaryDirectory() as work:
                saving = save_model(family, config, draw, Path(work) / "saved")
                if is_quantised:
                    saving["quantization_config"] = quantise(Path(work) / "saved", Path(work) / "plain", draw)
                fault = disagreement(options.program.resolve(), Path(work), sizes["vocab_size"], draw)
                print(
                    f"{family} {seed}: " + (f"{fault}\n  {json.dumps(saving | config)}" if fault else "ok"), flush=True
                )
                if fault and options.keep:
                    shutil.copytree(Path(work) / "saved", options.keep / f"{family}-{seed}", dirs_exist_ok=True)
                results.append(not fault)
    print(f"{sum(results)} of {len(results)} agree")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
