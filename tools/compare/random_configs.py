"""Random small configs of each family, in the keys that transformers itself takes."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import TypeVar

from small_releases import RELEASES, Config

__all__ = ["FAMILIES", "Config", "Draw"]

T = TypeVar("T")


@dataclass
class Draw:
    random: Random

    def one(self, *choices: T) -> T:
        return self.random.choice(choices)

    def flag(self) -> bool:
        return self.one(False, True)

    def layers(self, config: Config, usual: str, marked: str) -> list[str]:
        """Some of each kind, in any order."""
        kinds = [usual, marked, *(self.one(usual, marked) for _ in range(config["num_hidden_layers"] - 2))]
        return self.random.sample(kinds, len(kinds))


def rope(d: Draw, *fractions: float) -> Config:
    yarn = {"rope_type": "yarn", "factor": d.one(2.0, 8.0), "original_max_position_embeddings": d.one(16, 40)}
    scaling: Config = d.one(
        {"rope_type": "default"},
        {"rope_type": "linear", "factor": 2.5},
        yarn,
        yarn | {"beta_fast": 4.0, "beta_slow": 0.5, "truncate": d.flag(), "mscale": 0.8, "mscale_all_dim": 1.2},
        yarn | {"attention_factor": 1.3},
        yarn | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0},
    )
    fraction = {"partial_rotary_factor": d.one(*fractions)} if fractions else {}
    return scaling | fraction | {"rope_theta": d.one(100.0, 1e4, 1e6)}


def decoder(d: Draw, *fractions: float) -> Config:
    key_heads = d.one(1, 2, 3)
    heads = key_heads * d.one(1, 2, 4)
    return {
        "vocab_size": d.one(37, 64, 257),
        "hidden_size": heads * d.one(8, 16, 24) if heads < 6 else heads * d.one(4, 8, 12),
        "num_hidden_layers": d.one(2, 3, 4),
        "num_attention_heads": heads,
        "num_key_value_heads": key_heads,
        "intermediate_size": d.one(20, 24, 37, 64, 136),
        "max_position_embeddings": 256,
        "rms_norm_eps": d.one(1e-6, 1e-5, 1e-2),
        "tie_word_embeddings": d.flag(),
        "rope_parameters": rope(d, *fractions),
        "bos_token_id": 1,
        "eos_token_id": d.one(2, [2, 3]),
        "pad_token_id": 0,
    }


def grouped(d: Draw, *fractions: float) -> Config:
    return decoder(d, *fractions) | {"head_dim": d.one(8, 16, 24, 40), "attention_bias": d.flag()}


def experts(d: Draw, count_key: str) -> Config:
    count = d.one(3, 4, 7, 16)
    return {count_key: count, "num_experts_per_tok": d.one(1, 2, 3), "moe_intermediate_size": d.one(8, 12, 24, 33, 64)}


def biased_experts(d: Draw, count_key: str = "n_routed_experts") -> Config:
    groups = d.one(1, 2, 4)
    return experts(d, count_key) | {
        count_key: groups * d.one(3, 4),
        "n_group": groups,
        "topk_group": d.one(1, (groups + 1) // 2, groups),
        "n_shared_experts": d.one(1, 2),
        "norm_topk_prob": d.flag(),
        "routed_scaling_factor": d.one(1.0, 2.5),
        "first_k_dense_replace": d.one(0, 1),
    }


def latent(d: Draw) -> Config:
    config = decoder(d)
    return config | {
        "num_key_value_heads": config["num_attention_heads"],
        "q_lora_rank": d.one(None, 12, 32),
        "kv_lora_rank": d.one(10, 16, 40),
        "qk_nope_head_dim": d.one(6, 16),
        "qk_rope_head_dim": d.one(4, 8, 16),
        "v_head_dim": d.one(5, 16),
    }


def deepseek(d: Draw) -> Config:
    return latent(d) | biased_experts(d) | {"rope_interleave": d.flag(), "attention_bias": d.one(False, False, True)}


def qwen_routing(d: Draw) -> Config:
    sparse = {"decoder_sparse_step": d.one(1, 1, 2), "mlp_only_layers": d.one([], [0])}
    return experts(d, "num_experts") | sparse | {"norm_topk_prob": d.flag()}


def qwen3(d: Draw) -> Config:
    windows = {"use_sliding_window": True, "sliding_window": d.one(3, 17), "max_window_layers": d.one(0, 1)}
    return grouped(d) | d.one({}, {}, windows)


def qwen_hybrid(d: Draw) -> Config:
    config, key_heads = grouped(d, 0.25, 0.5, 1.0), d.one(1, 2, 3)
    return config | {
        "layer_types": d.layers(config, "linear_attention", "full_attention"),
        "linear_conv_kernel_dim": d.one(2, 3, 4),
        "linear_num_key_heads": key_heads,
        "linear_num_value_heads": key_heads * d.one(1, 2, 3),
        "linear_key_head_dim": d.one(5, 8, 32),
        "linear_value_head_dim": d.one(6, 16),
    }


def qwen_hybrid_moe(d: Draw) -> Config:
    return qwen_hybrid(d) | experts(d, "num_experts") | {"shared_expert_intermediate_size": d.one(10, 32)}


def gpt_oss(d: Draw) -> Config:
    config = grouped(d) | experts(d, "num_local_experts")
    kinds = d.layers(config, "sliding_attention", "full_attention")
    return config | {"layer_types": kinds, "sliding_window": d.one(2, 8, 33), "swiglu_limit": d.one(1.0, 7.0)}


def gemma(d: Draw) -> Config:
    config, routed = grouped(d), experts(d, "num_experts")
    proportional = {"rope_type": "proportional", "partial_rotary_factor": d.one(0.25, 0.5), "rope_theta": 1e3}
    config |= {
        "layer_types": [*d.layers(config, "sliding_attention", "full_attention")[1:], "full_attention"],
        "sliding_window": d.one(2, 8, 33),
        "global_head_dim": d.one(16, 32),
        "attention_k_eq_v": d.flag(),
        "num_global_key_value_heads": d.one(1, config["num_key_value_heads"]),
        "hidden_size_per_layer_input": 0,
        "final_logit_softcapping": d.one(None, 2.0, 30.0),
        "rope_parameters": {"full_attention": d.one(proportional, rope(d)), "sliding_attention": rope(d)},
    }
    for scaling in config["rope_parameters"].values():
        scaling.pop("truncate", None)  # which transformers does not look for in a kind of layer's own settings
    moe = {"enable_moe_block": True, "top_k_experts": routed.pop("num_experts_per_tok")} | routed
    return config | d.one(moe, moe, {})


def delta_layers(d: Draw) -> Config:
    config = latent(d)
    return config | {
        "layer_types": d.layers(config, "linear_attention", "full_attention"),
        "mlp_layer_types": d.layers(config, "dense", "sparse"),
        "linear_num_heads": d.one(1, 3),
        "linear_head_dim": d.one(4, 16),
        "linear_conv_kernel_dim": d.one(2, 4),
    }


def kimi_linear(d: Draw) -> Config:
    config = delta_layers(d) | experts(d, "num_experts") | {"tie_word_embeddings": False}
    del config["rope_parameters"]
    return config | {"num_experts_per_tok": d.one(2, 3), "moe_renormalize": d.flag(), "num_shared_experts": d.one(1, 2)}


def ling(d: Draw) -> Config:
    config = delta_layers(d) | biased_experts(d, "num_experts")
    for key in ("expert_swiglu_limit_list", "share_expert_swiglu_limit_list"):
        config[key] = [d.one(0.0, 0.5, 2.0) for _ in config["layer_types"]]
    # transformers never ties Ling's head.
    return config | {"kda_lower_bound": d.one(-5.0, -1.0), "tie_word_embeddings": False, "attention_bias": d.flag()}


def flash_next(d: Draw) -> Config:
    config = qwen_hybrid_moe(d)
    linear = [number + 1 for number, kind in enumerate(config["layer_types"]) if kind == "linear_attention"]
    longest, heads, group = d.one(2, 3, 5), d.one(1, 3), d.one(1, 3, 4)
    return config | {
        "output_gate_type": d.one("sigmoid", "silu"),
        "norm_topk_prob": d.flag(),
        "hc_count": d.one(2, 4),
        "hc_lowrank": d.one(5, 16),
        "ple_layer_ids": d.one([], linear[:1], linear, linear),
        "ple_embed_dim": (longest - 1) * heads * d.one(3, 8),
        "ple_conv_kernel_size": d.one(2, 4),
        "ngram_size": longest,
        "heads_per_ngram": heads,
        "ngram_vocab_size_base": d.one(10, 300),
        "split_ngram_parts": d.one(1, 3, 8),
        "seed": d.one(0, 1234),
        "indexer_n_heads": d.one(2, 6),
        "indexer_kv_heads": 1,
        "indexer_head_dim": config["head_dim"] + d.one(0, 4),
        "indexer_budget": group * d.one(2, 9),
        "indexer_compress_ratio": group,
    }


def glm_flash(d: Draw) -> Config:
    config, group = delta_layers(d) | biased_experts(d), d.one(1, 3, 4)
    del config["rope_parameters"]
    return config | {
        "q_lora_rank": d.one(12, 32),
        "qk_rope_head_dim": 0,
        "attention_bias": d.flag(),
        "linear_lower_bound": d.one(None, -1.0, -5.0),
        "swiglu_limit": d.one(0.5, 10.0),
        "hc_mult": d.one(1, 3, 4),
        "hc_eps": d.one(1e-6, 1e-2),
        "hc_sinkhorn_iters": d.one(1, 20),
        "index_n_heads": d.one(2, 6),
        "index_head_dim": d.one(6, 16),
        "index_topk": group * d.one(2, 9),
        "index_kpool": group,
    }


def indexed_latent(d: Draw) -> Config:
    config = latent(d) | biased_experts(d)
    return config | {
        "q_lora_rank": d.one(12, 32),
        "attention_bias": d.one(False, False, True),
        "index_n_heads": d.one(2, 6, 17),
        "index_head_dim": config["qk_rope_head_dim"] + d.one(0, 6),
        "index_topk": d.one(3, 20, 50),
    }


def glm5(d: Draw) -> Config:
    config = indexed_latent(d)
    return config | {"indexer_types": ["full", *d.layers(config, "full", "shared")[1:]]}


def deepseek_v4(d: Draw) -> Config:
    config = decoder(d) | experts(d, "n_routed_experts")
    del config["intermediate_size"]  # to transformers, another name for moe_intermediate_size
    kinds = ("sliding_attention", "compressed_sparse_attention", "heavily_compressed_attention")
    width, fraction = d.one(16, 32), d.one(0.25, 0.5)
    yarn = {"rope_type": "yarn", "factor": 8.0, "original_max_position_embeddings": 16}
    return config | {
        "num_key_value_heads": 1,
        "head_dim": width,
        "partial_rotary_factor": fraction,
        "q_lora_rank": d.one(12, 32),
        "o_groups": d.one(1, config["num_attention_heads"]),
        "o_lora_rank": d.one(5, 16),
        "sliding_window": d.one(2, 8, 33),
        "layer_types": d.layers(config, kinds[1], d.one(kinds[0], kinds[2])),
        "mlp_layer_types": d.layers(config, "moe", "hash_moe"),
        "compress_rates": {kinds[1]: d.one(2, 4), kinds[2]: d.one(5, 16)},
        "rope_theta": d.one(100.0, 1e4),
        "compress_rope_theta": d.one(500.0, 16e4),
        "rope_parameters": d.one({"rope_type": "default"}, yarn),
        "index_n_heads": d.one(2, 6),
        "index_head_dim": int(width * fraction) + d.one(0, 6),
        "index_topk": d.one(2, 9),
        "routed_scaling_factor": d.one(1.0, 1.5),
        "swiglu_limit": d.one(0.5, 10.0),
        "hc_mult": d.one(1, 3, 4),
        "hc_eps": d.one(1e-6, 1e-2),
        "hc_sinkhorn_iters": d.one(1, 20),
    }


def minimax_m3(d: Draw) -> Config:
    config: Config = decoder(d, 0.5, 1.0) | experts(d, "num_local_experts") | {"head_dim": d.one(8, 24)}
    return config | {
        "layer_types": d.layers(config, "full_attention", "indexed_attention"),
        "mlp_layer_types": d.layers(config, "dense", "sparse"),
        "rotary_dim": int(config["head_dim"] * config["rope_parameters"]["partial_rotary_factor"]),
        "dense_intermediate_size": d.one(24, 37),
        "shared_intermediate_size": d.one(10, 32),
        "routed_scaling_factor": d.one(1.0, 2.0),
        "swiglu_limit": d.one(1.0, 7.0),
        "index_n_heads": config["num_key_value_heads"],
        "index_head_dim": config["head_dim"] + d.one(0, 4),
        "index_block_size": d.one(1, 4, 7),
        "index_topk_blocks": d.one(2, 5),
        "index_local_blocks": d.one(1, 2),
    }


def mimo(d: Draw) -> Config:
    config = decoder(d) | biased_experts(d)
    for key in ("n_shared_experts", "first_k_dense_replace"):
        del config[key]
    kinds = ("full_attention", "sliding_attention")
    config["rope_parameters"] = {kind: rope(d, 0.5, 1.0) for kind in kinds}
    for scaling in config["rope_parameters"].values():
        scaling.pop("truncate", None)  # as for Gemma
    return config | {
        "num_attention_heads": config["num_key_value_heads"] * d.one(2, 4),  # windows have twice the key heads
        "head_dim": d.one(8, 24),
        "v_head_dim": d.one(5, 16),
        "layer_types": d.layers(config, *kinds),
        "mlp_layer_types": d.layers(config, "dense", "sparse"),
        "sliding_window": d.one(2, 8, 33),
        "attention_value_scale": d.one(None, 0.707),
    }


def multimodal(release: str, model_type: str, text: Callable[[Draw], Config]) -> Callable[[Draw], Config]:
    def draw(d: Draw) -> Config:
        inner = text(d) | {"model_type": model_type}
        return RELEASES[release] | {"text_config": inner, "tie_word_embeddings": inner["tie_word_embeddings"]}

    return draw


FAMILIES: dict[str, Callable[[Draw], Config]] = {
    "qwen3_next": lambda d: qwen_hybrid_moe(d) | qwen_routing(d),
    "qwen3_5_moe_text": qwen_hybrid_moe,
    "qwen3_5_moe": multimodal("qwen3_5_moe", "qwen3_5_moe_text", qwen_hybrid_moe),
    "qwen3_5_text": qwen_hybrid,
    "qwen3_5": multimodal("qwen3_5_moe", "qwen3_5_text", qwen_hybrid),
    "qwen4_exp_text": flash_next,
    "qwen3": qwen3,
    "qwen3_moe": lambda d: qwen3(d) | qwen_routing(d),
    "llama": grouped,
    "deepseek_v3": deepseek,
    "deepseek_v32": indexed_latent,
    "deepseek_v4": deepseek_v4,
    "kimi_k25": multimodal("kimi_k25", "deepseek_v3", deepseek),
    "kimi_linear": kimi_linear,
    "glm4_moe": lambda d: grouped(d, 0.5, 1.0) | biased_experts(d) | {"use_qk_norm": d.flag()},
    "glm4_moe_lite": deepseek,
    "glm_moe_dsa": glm5,
    "glm5_next": multimodal("glm5_next", "glm5_next_text", glm_flash),
    "gpt_oss": gpt_oss,
    "gemma4_text": gemma,
    "gemma4": multimodal("gemma4", "gemma4_text", gemma),
    "minimax_m2": lambda d: decoder(d, 0.5, 1.0) | experts(d, "num_local_experts") | {"head_dim": d.one(8, 24)},
    "minimax_m3_vl": multimodal("minimax_m3_vl", "minimax_m3_vl_text", minimax_m3),
    "mimo_v2_flash": mimo,
    "mixtral": lambda d: (
        decoder(d) | experts(d, "num_local_experts") | {"sliding_window": d.one(None, 1, 12), "head_dim": d.one(8, 24)}
    ),
    "bailing_hybrid": ling,
    "granitemoe": lambda d: grouped(d) | experts(d, "num_local_experts") | {"attention_multiplier": 0.2},
    "olmoe": lambda d: decoder(d) | experts(d, "num_experts") | {"attention_bias": d.flag(), "clip_qkv": 1.5},
}
