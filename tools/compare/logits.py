#!/usr/bin/env python3
"""Compares waste-pipe's logits with those of transformers, on a small random model of each family.

Each model is saved by transformers and converted. The container's weights are then decoded here and loaded back into
transformers, so that the two sides differ only in their arithmetic.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from container_reader import Container
from families import CONFIGS, Weights, expert_views
from numpy.typing import NDArray
from reference import POSITIONS, draw_noise, load_model, reference_run, save_checkpoint, save_untrained

BOUNDS = {"portable": 1e-4, "auto": 5e-3}
# A decoded matrix further than this from the checkpoint's is some other matrix.
QUANTISATION_LIMIT = 0.5


def make_checkpoint(config: dict[str, Any], directory: Path) -> Weights:
    tensors = {name: draw_noise(name, shape) for name, shape in save_untrained(config, directory).items()}
    save_checkpoint(directory, config, tensors)
    return {name: tensor.float().numpy() for name, tensor in tensors.items()}


def overwrite(original: NDArray[np.float32], decoded: NDArray[np.float32], what: str) -> None:
    error = np.linalg.norm(original - decoded) / np.linalg.norm(original)
    if not error < QUANTISATION_LIMIT:
        sys.exit(f"{what} is {error:.0%} from the checkpoint's")
    original[...] = decoded


def overwrite_with_decoded(family: str, weights: Weights, container: Container) -> None:
    for name, tensor in container.trunk().items():
        overwrite(weights[name], tensor, name)
    for layer, expert, matrices in container.experts():
        views = expert_views(family, weights, layer, expert, inner=len(matrices[0]))
        for view, matrix in zip(views, matrices, strict=True):
            overwrite(view, matrix, f"layer {layer}, expert {expert}")


def compare_family(family: str, program: Path, convert_flags: list[str], work: Path) -> bool:
    torch.manual_seed(0)
    config: dict[str, Any] = CONFIGS[family] | {"model_type": family, "hidden_size": 192}  # over one group of scales
    container = work / "model.waste"
    weights = make_checkpoint(config, work / "original")
    convert = [str(program), "convert", str(work / "original"), str(container), "-q", *convert_flags]
    subprocess.run(convert, check=True, stdout=subprocess.DEVNULL)
    if not (container / "codebooks.bin").exists():
        sys.exit("weights that are kept as published need no decoding; random_models.py compares those")
    overwrite_with_decoded(family, weights, Container(container))
    save_checkpoint(work / "decoded", config, {name: torch.from_numpy(array) for name, array in weights.items()})
    ids, expected = reference_run(load_model(work / "decoded"), config["vocab_size"])

    agrees = True
    for isa, bound in BOUNDS.items():
        for batch in (1, POSITIONS):
            command = [str(program), "eval", str(container), "-q", "--ids", ",".join(map(str, ids)), "--isa", isa]
            command += ["--batch", str(batch), "--logits-out", str(work / "logits.f32")]
            subprocess.run(command, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
            got = np.fromfile(work / "logits.f32", "<f4").reshape(expected.shape)
            worst = np.max(np.linalg.norm(got - expected, axis=1) / np.linalg.norm(expected, axis=1))
            verdict = "ok" if worst <= bound else f"OVER {bound:g}"
            print(f"{family:12} --isa {isa:8} --batch {batch:<3} {len(ids)} positions, worst {worst:.1e}  {verdict}")
            agrees = agrees and bool(worst <= bound)
    return agrees


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags are passed to convert.")
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[2] / "build" / "waste-pipe")
    parser.add_argument("--family", choices=CONFIGS, action="append", help="repeatable; the default is all")
    options, convert_flags = parser.parse_known_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    results = []
    for family in options.family or CONFIGS:
        with tempfile.TemporaryDirectory() as work:
            results.append(compare_family(family, options.program.resolve(), convert_flags, Path(work)))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
