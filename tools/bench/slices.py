"""Eight layers of the models with sparse attention. Experts, vocabulary and table are cut, and layer shapes are not."""

from typing import Any

from bench.models import GIB, Model

EIGHT_LAYERS: dict[str, Any] = {"num_hidden_layers": 8, "max_position_embeddings": 262144, "eos_token_id": 258}
EIGHT_LAYERS |= {"bos_token_id": None, "pad_token_id": None}
GLM: dict[str, Any] = {
    "first_k_dense_replace": 1,
    "intermediate_size": 12288,
    "moe_intermediate_size": 2048,
    "num_experts_per_tok": 8,
    "num_attention_heads": 64,
    "num_key_value_heads": 64,
    "kv_lora_rank": 512,
    "v_head_dim": 256,
    "index_topk": 2048,
    "index_n_heads": 32,
    "index_head_dim": 128,
}

CONFIGS: dict[str, dict[str, Any]] = {
    "v4-flash": {
        "model_type": "deepseek_v4",
        "hidden_size": 4096,
        "vocab_size": 24064,
        "n_routed_experts": 32,
        "num_experts_per_tok": 6,
        "moe_intermediate_size": 2048,
        "num_hash_layers": 1,
        "num_attention_heads": 64,
        "num_key_value_heads": 1,
        "head_dim": 512,
        "qk_rope_head_dim": 64,
        "q_lora_rank": 1024,
        "o_groups": 8,
        "o_lora_rank": 1024,
        "sliding_window": 128,
        "compress_ratios": [0, 4, 128, 4, 128, 4, 128, 4],
        "index_topk": 512,
        "index_n_heads": 64,
        "index_head_dim": 128,
    },
    "glm-5.2": GLM
    | {
        "model_type": "glm_moe_dsa",
        "hidden_size": 6144,
        "vocab_size": 15872,
        "n_routed_experts": 24,
        "q_lora_rank": 2048,
        "qk_nope_head_dim": 192,
        "qk_rope_head_dim": 64,
        "indexer_types": ["full", "shared", "shared", "shared"] * 2,
    },
    "glm-5.3-flash": GLM
    | {
        "model_type": "glm5_next_text",
        "hidden_size": 4096,
        "vocab_size": 27520,
        "n_routed_experts": 32,
        "q_lora_rank": 1536,
        "qk_nope_head_dim": 256,
        "qk_rope_head_dim": 0,
        "index_kpool": 4,
    },
    "flash-next": {
        "model_type": "qwen4_exp_text",
        "hidden_size": 2560,
        "vocab_size": 41344,
        "num_experts": 128,
        "num_experts_per_tok": 10,
        "moe_intermediate_size": 640,
        "shared_expert_intermediate_size": 640,
        "layer_types": (["linear_attention"] * 3 + ["full_attention"]) * 2,
        "num_attention_heads": 24,
        "num_key_value_heads": 2,
        "head_dim": 256,
        "partial_rotary_factor": 0.25,
        "linear_num_key_heads": 16,
        "linear_num_value_heads": 48,
        "linear_key_head_dim": 128,
        "linear_value_head_dim": 128,
        "output_gate_type": "sigmoid",
        "hc_count": 4,
        "hc_lowrank": 320,
        "indexer_budget": 2048,
        "indexer_compress_ratio": 4,
        "indexer_n_heads": 4,
        "indexer_kv_heads": 1,
        "indexer_head_dim": 128,
        "ple_layer_ids": [2],
        "ple_embed_dim": 2560,
        "heads_per_ngram": 8,
        "ngram_size": 3,
        "ngram_vocab_size_base": 300000,
        "split_ngram_parts": 128,
    },
}

SLICES = {
    name: Model(f"{name}-slice.waste", EIGHT_LAYERS | config, "nibble", 4 * GIB, takes_kimi_tokenizer=False)
    for name, config in CONFIGS.items()
}
