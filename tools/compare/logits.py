#!/usr/bin/env python3
"""Compares waste-pipe's logits with those of transformers, on a small random model of each family.

Each model is saved by transformers and converted. The container's weights are then decoded here and loaded back into
transformers, so that the two sides differ only in their arithmetic.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
import transformers
from container_reader import Container
from families import CONFIGS, Weights, expert_views
from numpy.typing import NDArray

BOUNDS = {"portable": 1e-4, "auto": 5e-3}
POSITIONS = 72
NEAR_TIE = 1e-3
# A decoded matrix further than this from the checkpoint's is some other matrix.
QUANTISATION_LIMIT = 0.5


def save_checkpoint(directory: Path, config: dict[str, Any], tensors: dict[str, torch.Tensor]) -> None:
    directory.mkdir(exist_ok=True)
    (directory / "config.json").write_text(json.dumps(config))
    safetensors.torch.save_file(tensors, directory / "model.safetensors", metadata={"format": "pt"})


def make_checkpoint(config: dict[str, Any], directory: Path) -> Weights:
    """Writes BF16 noise under the names and shapes that transformers saves, at a scale that keeps every part alive."""
    model = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(**config))
    model.save_pretrained(directory)
    tensors = {}
    for name, saved in sorted(safetensors.torch.load_file(directory / "model.safetensors").items()):
        noise = torch.randn(saved.shape)
        if "norm" in name:
            noise = 1 + 0.2 * noise
        else:
            noise *= saved.shape[-1] ** -0.5 if saved.dim() > 1 else 0.1
        # transformers saves Kimi's dense block under the name of its sparse ones; the release does not.
        published = name
        for matrix in ("gate_proj", "up_proj", "down_proj"):
            published = published.replace(f"block_sparse_moe.{matrix}", f"mlp.{matrix}")
        tensors[published] = noise.bfloat16()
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


def load_reference(config: dict[str, Any], weights: Weights, directory: Path) -> Any:
    save_checkpoint(directory, config, {name: torch.from_numpy(array) for name, array in weights.items()})
    model, info = transformers.AutoModelForCausalLM.from_pretrained(
        directory, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )
    if any(info.values()):
        sys.exit(f"transformers did not load the weights as they are: {info}")
    # transformers leaves MLA's inner norms at a class default; waste-pipe, like vLLM, uses the config's epsilon.
    for name, module in model.named_modules():
        if name.endswith(("q_a_layernorm", "kv_a_layernorm")):
            module.variance_epsilon = config["rms_norm_eps"]
    return model.eval()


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


def reference_run(model: Any) -> tuple[list[int], NDArray[np.float32]]:
    """Ids and their logits, up to the first near-tie in a router. The id at a tie is drawn again, a few times."""
    ids = torch.randint(model.config.vocab_size, (POSITIONS,))
    for redraws_left in reversed(range(50)):
        with torch.no_grad(), RouterMargins() as margins:
            logits = model(ids[None], use_cache=False).logits[0]
        first_tie = min((margins.least < NEAR_TIE).nonzero().flatten().tolist(), default=POSITIONS)
        if first_tie == POSITIONS or redraws_left == 0:
            break
        ids[first_tie] = torch.randint(model.config.vocab_size, ())
    return ids[:first_tie].tolist(), logits[:first_tie].numpy()


def compare_family(family: str, program: Path, convert_flags: list[str], work: Path) -> bool:
    torch.manual_seed(0)
    config = CONFIGS[family] | {"model_type": family}
    container = work / "model.waste"
    weights = make_checkpoint(config, work / "original")
    convert = [str(program), "convert", str(work / "original"), str(container), "-q", *convert_flags]
    subprocess.run(convert, check=True, stdout=subprocess.DEVNULL)
    overwrite_with_decoded(family, weights, Container(container))
    ids, expected = reference_run(load_reference(config, weights, work / "decoded"))

    agrees = True
    for isa, bound in BOUNDS.items():
        for batch in (1, POSITIONS):
            command = [str(program), "eval", str(container), "-q", "--ids", ",".join(map(str, ids)), "--isa", isa]
            command += ["--batch", str(batch), "--logits-out", str(work / "logits.f32")]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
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
