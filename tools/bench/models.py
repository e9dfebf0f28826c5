"""The containers that the workloads run: real models' shapes filled with noise, and one small trained model."""

import json
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

GIB = 1 << 30


class BenchmarkError(Exception):
    """Ends the benchmark with one line."""


def kimi_config(layers: int, heads: int, gate: dict[str, Any], **shape: Any) -> dict[str, Any]:
    """Every fourth layer and the last have full attention; the rest are KDA."""
    numbers = range(1, layers + 1)
    full = [layer for layer in numbers if layer % 4 == 0 or layer == layers]
    return {
        "model_type": "kimi_linear",
        "architectures": ["KimiLinearForCausalLM"],
        "vocab_size": 163840,
        "bos_token_id": 163584,
        "eos_token_id": 163586,
        "rms_norm_eps": 1e-5,
        "num_hidden_layers": layers,
        "first_k_dense_replace": 1,
        "moe_router_activation_func": "sigmoid",
        "moe_renormalize": True,
        "num_attention_heads": heads,
        "kv_lora_rank": 512,
        "qk_nope_head_dim": 128,
        "qk_rope_head_dim": 64,
        "v_head_dim": 128,
        "mla_use_nope": True,
        "linear_attn_config": {
            "num_heads": heads,
            "head_dim": 128,
            "short_conv_kernel_size": 4,
            "full_attn_layers": full,
            "kda_layers": [layer for layer in numbers if layer not in full],
            **gate,
        },
        **shape,
    }


KIMI_LINEAR = kimi_config(
    layers=27,
    heads=32,
    gate={},
    hidden_size=2304,
    intermediate_size=9216,
    moe_intermediate_size=1024,
    num_experts=256,
    num_experts_per_token=8,
    num_shared_experts=1,
    routed_scaling_factor=2.446,
    hidden_act="silu",
)

EIGHT_LAYERS_OF_K3 = {
    "model_type": "kimi_k3",
    "architectures": ["KimiK3ForConditionalGeneration"],
    "text_config": kimi_config(
        layers=8,
        heads=96,
        gate={"use_full_rank_gate": True, "gate_lower_bound": -5.0},
        hidden_size=7168,
        intermediate_size=33792,
        moe_intermediate_size=3072,
        routed_expert_hidden_size=3584,
        num_experts=128,
        num_experts_per_token=16,
        num_shared_experts=2,
        routed_scaling_factor=1.0,
        hidden_act="situ",
        activation_situ_beta=4.0,
        activation_situ_linear_beta=25.0,
        latent_moe_use_norm=True,
        q_lora_rank=1536,
        mla_use_output_gate=True,
        attn_res_block_size=4,
    ),
}


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    config: dict[str, Any]
    expert_format: str
    disk_bytes: int
    published_as: str = ""  # for a trained model, which is converted with the defaults
    takes_kimi_tokenizer: bool = True  # or else has a token for each byte


LINEAR = Model("linear-48b.waste", KIMI_LINEAR, "vq3r", 19 * GIB)
NIBBLE = Model("linear-48b-nibble.waste", KIMI_LINEAR, "nibble", 19 * GIB)
K3_SLICE = Model("k3-slice.waste", EIGHT_LAYERS_OF_K3, "vq3r", 17 * GIB)
SMALL_EXPERTS = json.loads((Path(__file__).parents[1] / "examples/small-moe.json").read_text()) | {"num_experts": 100}
FEW_EXPERTS, MANY_EXPERTS = (
    Model(f"experts-{100 * layers}.waste", SMALL_EXPERTS | {"num_hidden_layers": layers}, "nibble", 2 * GIB, "", False)
    for layers in (25, 250)
)
GRANITE = Model("granite.waste", {}, "", 4 * GIB, "hf:ibm-granite/granite-3.1-1b-a400m-instruct")


def make_missing(binary: Path, directory: Path, models: set[Model], tokenizer: Path | None) -> None:
    """Without a `tokenizer`, a new container takes that of one already there, so that prompts are the same length."""
    directory.mkdir(parents=True, exist_ok=True)
    missing = [model for model in models if not (directory / model.name / "manifest.json").exists()]
    needed, free = sum(model.disk_bytes for model in missing), shutil.disk_usage(directory).free
    if needed > free:
        raise BenchmarkError(f"the containers need {needed / GIB:.0f} GiB, but {directory} has {free / GIB:.0f} GiB")
    present = (directory / model.name for model in (LINEAR, NIBBLE, K3_SLICE))
    tokenizer = tokenizer or next((path for path in present if (path / "tokenizer.model").exists()), None)
    for model in missing:
        with tempfile.NamedTemporaryFile("w", suffix=".json") as config:
            json.dump(model.config, config)
            config.flush()
            command = [str(binary), "synth", config.name, str(directory / model.name), "--format", model.expert_format]
            command += ["--tokenizer", str(tokenizer)] if tokenizer and model.takes_kimi_tokenizer else []
            if model.published_as:
                command = [str(binary), "convert", model.published_as, str(directory / model.name)]
            if subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode != 0:
                raise BenchmarkError(f"could not make {directory / model.name}")
