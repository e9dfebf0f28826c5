"""Small configs with the keys that each family's publisher writes, which are not always those that transformers saves.

Windows, limits and original lengths are low, so that 72 positions of small values feel them.
"""

from typing import Any, TypeAlias

Config: TypeAlias = dict[str, Any]

SMALL: Config = {
    "vocab_size": 32,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 128,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
SLICED: Config = {"hidden_size": 16, "head_dim": 8, "intermediate_size": 72}
YARN: Config = {"factor": 4.0, "original_max_position_embeddings": 32}

HYBRID: Config = SMALL | {
    "num_hidden_layers": 3,
    "full_attention_interval": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 16,
    "linear_conv_kernel_dim": 4,
    "linear_num_key_heads": 2,
    "linear_key_head_dim": 6,
    "linear_num_value_heads": 4,
    "linear_value_head_dim": 4,
}
HYBRID_EXPERTS: Config = HYBRID | {
    "num_experts": 4,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 8,
    "shared_expert_intermediate_size": 16,
}
MROPE: Config = {"rope_type": "default", "rope_theta": 1000, "mrope_interleaved": True, "mrope_section": [2, 1, 1]}

BIASED_EXPERTS: Config = SMALL | {
    "first_k_dense_replace": 1,
    "intermediate_size": 24,
    "moe_intermediate_size": 8,
    "n_routed_experts": 4,
    "num_experts_per_tok": 2,
    "n_group": 1,
    "topk_group": 1,
}
LATENT: Config = {
    "num_key_value_heads": 4,
    "q_lora_rank": 24,
    "kv_lora_rank": 16,
    "qk_nope_head_dim": 6,
    "qk_rope_head_dim": 8,
    "v_head_dim": 10,
}
GROUPS: Config = {"n_group": 4, "topk_group": 2, "num_experts_per_tok": 3, "topk_method": "noaux_tc"}
INDEXER: Config = {"index_n_heads": 3, "index_head_dim": 12, "index_topk": 6}
MIMO: Config = SMALL | {
    "hidden_size": 16,
    "head_dim": 12,
    "v_head_dim": 8,
    "sliding_window": 6,
    "attention_value_scale": 0.6,
    "intermediate_size": 24,
    "moe_intermediate_size": 8,
    "n_routed_experts": 4,
    "num_experts_per_tok": 2,
}

GEMMA: Config = SMALL | {
    "model_type": "gemma4_text",
    "num_hidden_layers": 3,
    "layer_types": ["sliding_attention", "sliding_attention", "full_attention"],
    "sliding_window": 7,
    "head_dim": 8,
    "global_head_dim": 16,
    "hidden_size_per_layer_input": 0,
}

RELEASES: dict[str, Config] = {
    "qwen3_next": HYBRID_EXPERTS | {"rope_theta": 1000, "intermediate_size": 24, "mlp_only_layers": [1]},
    "qwen3_5_moe": {
        "text_config": HYBRID_EXPERTS
        | {
            "model_type": "qwen3_5_moe_text",
            "attn_output_gate": True,
            "rope_parameters": MROPE | {"partial_rotary_factor": 0.5},
        },
        "vision_config": {
            "depth": 1,
            "hidden_size": 8,
            "intermediate_size": 8,
            "num_heads": 1,
            "out_hidden_size": 32,
            "patch_size": 2,
            "num_position_embeddings": 4,
        },
    },
    "qwen4_exp": {
        "text_config": HYBRID_EXPERTS
        | {
            "model_type": "qwen4_exp_text",
            "hidden_size": 16,
            "output_gate_type": "sigmoid",
            "rope_parameters": MROPE | {"partial_rotary_factor": 0.5},
            "hc_count": 3,
            "hc_lowrank": 8,
            "ple_layer_ids": [3],
            "ple_embed_dim": 32,
            "ple_conv_kernel_size": 4,
            "ngram_size": 3,
            "heads_per_ngram": 2,
            "ngram_vocab_size_base": 60,
            "make_ngram_vocab_size_divisible_by": 8,
            "split_ngram_parts": 2,
            "indexer_n_heads": 8,
            "indexer_kv_heads": 1,
            "indexer_head_dim": 12,
            "indexer_budget": 12,
            "indexer_compress_ratio": 4,
        },
        "vision_config": {
            "depth": 1,
            "hidden_size": 8,
            "intermediate_size": 8,
            "num_heads": 1,
            "out_hidden_size": 16,
            "patch_size": 2,
            "num_position_embeddings": 4,
        },
    },
    "qwen3_5_text": HYBRID | SLICED | {"head_dim": 12, "tie_word_embeddings": True},
    "qwen3": SMALL | SLICED | {"attention_bias": True, "rope_scaling": YARN | {"rope_type": "yarn"}},
    "llama3": SMALL
    | SLICED
    | {
        "model_type": "llama",
        "rope_theta": 500.0,
        "rope_scaling": YARN | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0},
    },
    "deepseek_v3": BIASED_EXPERTS
    | LATENT
    | GROUPS
    | {
        "n_routed_experts": 12,
        "scoring_func": "sigmoid",
        "rope_theta": 100,
        "rope_scaling": YARN | {"type": "yarn", "beta_fast": 4, "beta_slow": 1, "mscale": 1.0, "mscale_all_dim": 1.0},
    },
    "deepseek_v32": BIASED_EXPERTS
    | LATENT
    | INDEXER
    | {"rope_theta": 100, "rope_scaling": YARN | {"type": "yarn", "mscale": 1.0, "mscale_all_dim": 1.0}},
    "deepseek_v4": SMALL
    | INDEXER
    | {
        "hidden_size": 16,
        "num_hidden_layers": 3,
        "num_key_value_heads": 1,
        "head_dim": 16,
        "qk_rope_head_dim": 8,
        "q_lora_rank": 16,
        "o_groups": 2,
        "o_lora_rank": 8,
        "sliding_window": 5,
        "compress_ratios": [0, 4, 128, 0],
        "compress_rate_hca": 10,
        "index_topk": 3,
        "num_hash_layers": 2,
        "n_routed_experts": 4,
        "num_experts_per_tok": 2,
        "moe_intermediate_size": 8,
        "scoring_func": "sqrtsoftplus",
        "swiglu_limit": 0.75,
        "rope_theta": 100,
        "compress_rope_theta": 500,
        "rope_scaling": YARN | {"type": "yarn", "beta_fast": 4, "beta_slow": 1},
    },
    "glm_moe_dsa": BIASED_EXPERTS
    | LATENT
    | INDEXER
    | {
        "hidden_size": 16,
        "num_hidden_layers": 4,
        "index_topk_freq": 2,
        "index_skip_topk_offset": 1,
        "indexer_rope_interleave": True,
        "rope_parameters": {"rope_theta": 1000, "rope_type": "default"},
    },
    "kimi_k25": {
        "tie_word_embeddings": False,
        "projection_hidden_size": 8,
        "text_config": BIASED_EXPERTS
        | LATENT
        | {
            "model_type": "kimi_k2",
            "rms_norm_eps": 1e-3,
            "routed_scaling_factor": 2.827,
            "rope_theta": 500.0,
            "rope_scaling": YARN
            | {"type": "yarn", "beta_fast": 1.0, "beta_slow": 1.0, "mscale": 1.0, "mscale_all_dim": 0.7},
        },
        "vision_config": {
            "num_hidden_layers": 1,
            "hidden_size": 8,
            "intermediate_size": 8,
            "num_attention_heads": 1,
            "patch_size": 2,
            "pos_emb_height": 2,
            "pos_emb_width": 2,
        },
    },
    "glm4_moe": BIASED_EXPERTS | {"head_dim": 16, "attention_bias": True, "use_qk_norm": True, "n_shared_experts": 2},
    "glm4_moe_lite": BIASED_EXPERTS | LATENT | {"partial_rotary_factor": 1.0, "rope_theta": 1000},
    "glm5_next": {
        "text_config": BIASED_EXPERTS
        | LATENT
        | {
            "model_type": "glm5_next_text",
            "hidden_size": 16,
            "num_hidden_layers": 3,
            "layer_types": ["linear_attention", "deepseek_sparse_attention", "linear_attention"],
            "mlp_layer_types": ["dense", "sparse", "sparse"],
            "indexer_types": ["full"] * 3,
            "linear_attn_config": {
                "num_heads": 2,
                "head_dim": 8,
                "short_conv_kernel_size": 4,
                "gate_lower_bound": -5.0,
                "kda_layers": [0, 2],
                "full_attn_layers": [1],
            },
            "head_dim": 0,
            "qk_rope_head_dim": 0,
            "mla_use_nope": True,
            "index_n_heads": 8,
            "index_head_dim": 8,
            "index_topk": 12,
            "index_kpool": 4,
            "index_kpool_compress": True,
            "index_kpool_always_select_tail": True,
            "mhc": True,
            "hc_mult": 4,
            "hc_eps": 1e-3,
            "hc_sinkhorn_iters": 3,
            "swiglu_limit": 0.75,
        },
        "vision_config": {
            "depth": 1,
            "hidden_size": 8,
            "intermediate_size": 8,
            "num_heads": 1,
            "out_hidden_size": 16,
            "projection_intermediate_size": 8,
            "patch_size": 2,
        },
    },
    "gpt_oss": SMALL
    | {
        "num_hidden_layers": 3,
        "head_dim": 8,
        "sliding_window": 9,
        "intermediate_size": 16,
        "num_local_experts": 4,
        "num_experts_per_tok": 2,
        "swiglu_limit": 1.5,
        "rope_theta": 100,
        "rope_scaling": YARN | {"rope_type": "yarn", "beta_fast": 4.0, "beta_slow": 1.0, "truncate": False},
    },
    "gemma4": {
        "text_config": GEMMA
        | {
            "attention_k_eq_v": True,
            "num_global_key_value_heads": 1,
            "enable_moe_block": True,
            "intermediate_size": 24,
            "moe_intermediate_size": 8,
            "num_experts": 4,
            "top_k_experts": 2,
            "final_logit_softcapping": 3.0,
            "use_bidirectional_attention": "vision",
            "rope_parameters": {
                "full_attention": {"rope_type": "proportional", "partial_rotary_factor": 0.5, "rope_theta": 1000.0},
                "sliding_attention": {"rope_type": "default", "rope_theta": 100.0},
            },
        },
        "vision_config": {
            "num_hidden_layers": 1,
            "hidden_size": 8,
            "intermediate_size": 8,
            "num_attention_heads": 1,
            "num_key_value_heads": 1,
            "head_dim": 8,
            "patch_size": 2,
            "position_embedding_size": 4,
        },
    },
    "gemma4_text": GEMMA | SLICED,
    "minimax_m2": SMALL
    | {
        "head_dim": 16,
        "rotary_dim": 8,
        "intermediate_size": 8,
        "num_local_experts": 4,
        "num_experts_per_tok": 2,
        "scoring_func": "sigmoid",
        "use_qk_norm": True,
        "use_routing_bias": True,
    },
    "minimax_m3_vl": {
        "text_config": SMALL
        | {
            "hidden_size": 16,
            "head_dim": 8,
            "rotary_dim": 4,
            "partial_rotary_factor": 0.5,
            "rope_theta": 1000,
            "hidden_act": "swigluoai",
            "swiglu_limit": 1.5,
            "intermediate_size": 8,
            "dense_intermediate_size": 24,
            "shared_intermediate_size": 16,
            "num_local_experts": 4,
            "num_experts_per_tok": 2,
            "moe_layer_freq": [0, 1],
            "sparse_attention_config": {
                "sparse_attention_freq": [0, 1],
                "sparse_num_index_heads": 2,
                "sparse_index_dim": 12,
                "sparse_block_size": 5,
                "sparse_topk_blocks": 4,
                "sparse_local_block": 2,
            },
        },
        "vision_config": {
            "num_hidden_layers": 1,
            "hidden_size": 8,
            "intermediate_size": 8,
            "num_attention_heads": 1,
            "patch_size": 2,
        },
        "projector_hidden_size": 8,
    },
    "mimo_v2": MIMO
    | {
        "attention_projection_layout": "fused_qkv",
        "hybrid_layer_pattern": [0, 1],
        "moe_layer_freq": [0, 1],
        "layernorm_epsilon": 1e-3,
        "swa_num_key_value_heads": 4,
        "sliding_window_size": 6,
        "rope_theta": 1000,
        "swa_rope_theta": 100,
        "partial_rotary_factor": 0.334,
        "n_shared_experts": None,
        "routed_scaling_factor": None,
    },
    "mixtral": SMALL
    | {"intermediate_size": 16, "num_local_experts": 4, "num_experts_per_tok": 2, "sliding_window": 20},
    "bailing_hybrid": SMALL
    | LATENT
    | GROUPS
    | {
        "num_hidden_layers": 3,
        "layer_group_size": 2,
        "head_dim": 4,
        "q_lora_rank": None,
        "first_k_dense_replace": 1,
        "intermediate_size": 24,
        "moe_intermediate_size": 8,
        "num_experts": 8,
        "num_shared_experts": 1,
        "expert_swiglu_limit_list": [0, 0.5, 1],
        "share_expert_swiglu_limit_list": [1, 0, 0.75],
        "rope_theta": 1000,
    },
}

OWN_KIMI_KEYS: Config = {
    "model_type": "kimi_linear",
    "layer_types": ["linear_attention", "full_attention"],
    "mlp_layer_types": ["sparse", "dense"],
    "linear_num_heads": 2,
    "linear_head_dim": 8,
    "linear_conv_kernel_dim": 3,
    "intermediate_size": 24,
    "moe_intermediate_size": 8,
    "num_experts": 4,
    "num_experts_per_token": 2,
}

# Settings that no release has, as save_pretrained writes them; those called own_layout, as transformers holds them.
VARIANTS: dict[str, Config] = {
    "kimi_linear_saved": SMALL | LATENT | OWN_KIMI_KEYS,
    "kimi_linear_own_layout": SMALL | LATENT | OWN_KIMI_KEYS,
    "bailing_hybrid_own_layout": RELEASES["bailing_hybrid"] | {"model_type": "bailing_hybrid"},
    "granitemoe_own_layout": SMALL
    | {"model_type": "granitemoe", "intermediate_size": 8, "num_local_experts": 4, "attention_bias": True},
    "deepseek_v3_biased": BIASED_EXPERTS | LATENT | {"model_type": "deepseek_v3", "attention_bias": True},
    "mimo_v2_flash": MIMO
    | {
        "rms_norm_eps": 1e-3,
        "rope_parameters": {
            kind: {"rope_type": "default", "rope_theta": theta, "partial_rotary_factor": 0.334}
            for kind, theta in (("full_attention", 1000.0), ("sliding_attention", 100.0))
        },
    },
    "deepseek_v4_saved": RELEASES["deepseek_v4"] | {"model_type": "deepseek_v4"},
    "deepseek_v4_own_layout": RELEASES["deepseek_v4"] | {"model_type": "deepseek_v4"},
    "minimax_m3_vl_own_layout": RELEASES["minimax_m3_vl"] | {"model_type": "minimax_m3_vl"},
    "qwen3_windowed": SMALL
    | SLICED
    | {"model_type": "qwen3", "use_sliding_window": True, "sliding_window": 5, "max_window_layers": 1},
}

# Their dense blocks are cut into experts.
DENSE = {"qwen3_5_text", "qwen3", "qwen3_windowed", "llama3", "gemma4_text"}
