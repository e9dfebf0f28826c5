"""Small models of each family: their configs as published, and where their checkpoints keep an expert."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Weights: TypeAlias = dict[str, NDArray[np.float32]]

COMMON: dict[str, Any] = {
    "vocab_size": 32,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "hidden_act": "silu",
    "rms_norm_eps": 1e-5,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
    "tie_word_embeddings": False,
}
ROUTED: dict[str, Any] = COMMON | {"num_key_value_heads": 2, "num_experts_per_tok": 2, "rope_theta": 50000.0}

CONFIGS: dict[str, dict[str, Any]] = {
    "kimi_linear": COMMON
    | {
        "architectures": ["KimiLinearForCausalLM"],
        "num_hidden_layers": 3,
        "num_key_value_heads": 4,
        "linear_attn_config": {
            "kda_layers": [1, 3],
            "full_attn_layers": [2],
            "num_heads": 3,
            "head_dim": 8,
            "short_conv_kernel_size": 4,
        },
        "kv_lora_rank": 16,
        "q_lora_rank": None,
        "qk_nope_head_dim": 8,
        "qk_rope_head_dim": 4,
        "v_head_dim": 6,
        "mla_use_nope": True,
        "first_k_dense_replace": 1,
        "intermediate_size": 40,
        "num_experts": 4,
        "num_experts_per_token": 2,
        "moe_intermediate_size": 16,
        "num_shared_experts": 1,
        "moe_renormalize": True,
        "routed_scaling_factor": 2.446,
    },
    "granitemoe": ROUTED
    | {
        "num_local_experts": 4,
        "intermediate_size": 24,
        "attention_multiplier": 0.09,
        "embedding_multiplier": 12.0,
        "residual_multiplier": 0.22,
        "logits_scaling": 6.0,
        "tie_word_embeddings": True,
    },
    "olmoe": ROUTED | {"num_experts": 4, "intermediate_size": 16, "norm_topk_prob": False, "clip_qkv": 2.0},
    "qwen3_moe": ROUTED
    | {
        "num_experts": 4,
        "moe_intermediate_size": 16,
        "intermediate_size": 40,
        "head_dim": 16,
        "num_hidden_layers": 3,
        "norm_topk_prob": True,
        "mlp_only_layers": [1],
    },
    "llama": COMMON
    | {
        "hidden_size": 16,
        "head_dim": 8,
        "num_key_value_heads": 2,
        "intermediate_size": 512,  # the least that is cut into two experts
        "rope_theta": 100000.0,
        "tie_word_embeddings": True,
    },
}

# transformers has no K3; kimi_k3.py stands in. The activation's limits are low, so that small values feel them.
KIMI_K3: dict[str, Any] = {
    "architectures": ["KimiK3ForConditionalGeneration"],
    "model_type": "kimi_k3",
    "text_config": CONFIGS["kimi_linear"]
    | {
        "model_type": "kimi_linear",
        "linear_attn_config": CONFIGS["kimi_linear"]["linear_attn_config"]
        | {"use_full_rank_gate": True, "gate_lower_bound": -5.0},
        "q_lora_rank": 24,
        "mla_use_output_gate": True,
        "hidden_act": "situ",
        "activation_situ_beta": 1.5,
        "activation_situ_linear_beta": 2.5,
        "attn_res_block_size": 2,
        "routed_expert_hidden_size": 64,
        "latent_moe_use_norm": True,
        "moe_intermediate_size": 32,
        "num_shared_experts": 2,
    },
}


def holds_experts(family: str, name: str) -> bool:
    """Whether a checkpoint's tensor goes to the banks, and not the trunk."""
    return {"granitemoe": "_linear.", "llama": ".mlp."}.get(family, ".experts.") in name


def expert_views(family: str, weights: Weights, layer: int, expert: int, inner: int) -> list[NDArray[np.float32]]:
    """Writable views of an expert's gate, up and down inside a checkpoint's tensors."""
    scope = f"model.layers.{layer}."
    if family == "kimi_linear":
        return [weights[f"{scope}block_sparse_moe.experts.{expert}.{name}.weight"] for name in ("w1", "w3", "w2")]
    if family == "granitemoe":
        gate_and_up = weights[f"{scope}block_sparse_moe.input_linear.weight"][expert]
        down = weights[f"{scope}block_sparse_moe.output_linear.weight"][expert]
        return [gate_and_up[:inner], gate_and_up[inner:], down]
    names = ("gate_proj", "up_proj", "down_proj")
    if family == "llama":
        gate, up, down = (weights[f"{scope}mlp.{name}.weight"] for name in names)
        part = slice(expert * inner, (expert + 1) * inner)
        return [gate[part], up[part], down[:, part]]
    return [weights[f"{scope}mlp.experts.{expert}.{name}.weight"] for name in names]
