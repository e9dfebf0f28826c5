"""A checkpoint whose next token depends on the last alone, so that it follows a script.

After a user's message it thinks and calls get_weather. After a tool's result it answers.
"""

import json
import struct
from itertools import pairwise
from pathlib import Path

THOUGHT = "I need the weather."
ANSWER = "It is sunny."
CALL = ['{"name": "get_weather", "arguments": {"city": "', "Lisb", 'on"}}']
CONTROLS = ["<|im_start|>", "<|im_end|>", "<think>", "</think>", "<tool_call>", "</tool_call>"]
SCRIPTS = [
    ["\n", "<think>", THOUGHT, "</think>", "<tool_call>", *CALL, "</tool_call>", "<|im_end|>"],
    ["\t", ANSWER, "<|im_end|>"],
    ['"', CALL[1]],  # where a grammar has written the beginning of the call
    ["X", "X"],
]
TEMPLATE = (
    "{% if tools %}<|im_start|>tools {{ tools | tojson }}<|im_end|>{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}"
    "{{ '\\t' if m.role == 'assistant' and not loop.first and loop.previtem.role == 'tool' else '\\n' }}"
    "{% if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}{{ m.content }}"
    '{% for t in m.tool_calls %}<tool_call>{"name": "{{ t.function.name }}", "arguments": '
    "{{ t.function.arguments | tojson }}}</tool_call>{% endfor %}<|im_end|>{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant"
    "{{ '\\t' if messages[-1].role == 'tool' else '\\n' }}{% endif %}"
)
TOKENS = [*(chr(byte) for byte in range(256)), THOUGHT, ANSWER, *CALL, *CONTROLS]
WIDTH = 32


def spelling(text):
    """In a byte-level vocabulary, where the bytes that do not print stand for characters past 255."""
    unprintable = [*range(33), *range(127, 161), 173]
    return "".join(chr(256 + unprintable.index(ord(c))) if ord(c) in unprintable else c for c in text)


def tokenizer():
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}
    ordinary = {spelling(text): index for index, text in enumerate(TOKENS) if text not in CONTROLS}
    return {
        "added_tokens": [{"id": TOKENS.index(text), "content": text, "special": True} for text in CONTROLS],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": ordinary, "merges": []},
    }


def tensors():
    """Layers that add nothing, between an embedding and a head that pair each token with the next."""
    embedding = [[1.0] + [0.0] * (WIDTH - 1) for _ in TOKENS]
    head = [[0.0] * WIDTH for _ in TOKENS]
    head[TOKENS.index("<|im_end|>")][0] = 1.0
    for column, (token, following) in enumerate((pair for script in SCRIPTS for pair in pairwise(script)), 1):
        embedding[TOKENS.index(token)] = [float(index == column) for index in range(WIDTH)]
        head[TOKENS.index(following)][column] = 1.0
    yield "model.embed_tokens", embedding
    yield "lm_head", head
    yield "model.norm", [1.0] * WIDTH
    for name in ("input_layernorm", "post_attention_layernorm", "self_attn.q_norm", "self_attn.k_norm"):
        yield f"model.layers.0.{name}", [1.0] * WIDTH
    zeros = [[0.0] * WIDTH] * WIDTH
    yield "model.layers.0.mlp.gate", zeros[:2]
    for letter in "qkvo":
        yield f"model.layers.0.self_attn.{letter}_proj", zeros
    for name in (f"{expert}.{matrix}" for expert in (0, 1) for matrix in ("gate", "up", "down")):
        yield f"model.layers.0.mlp.experts.{name}_proj", zeros


def write_checkpoint(folder: Path):
    config = {
        "model_type": "qwen3_moe",
        "hidden_act": "silu",
        **dict.fromkeys(("hidden_size", "head_dim", "intermediate_size", "moe_intermediate_size"), WIDTH),
        **dict.fromkeys(("num_hidden_layers", "num_attention_heads", "num_key_value_heads", "num_experts_per_tok"), 1),
        "num_experts": 2,
        "norm_topk_prob": True,
        "max_position_embeddings": 16384,
        "rms_norm_eps": 1e-6,
        "rope_theta": 10000.0,
        "tie_word_embeddings": False,
        "vocab_size": len(TOKENS),
        "eos_token_id": TOKENS.index("<|im_end|>"),
    }
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer()))
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": "<|im_end|>", "chat_template": TEMPLATE}))
    index, data = {}, b""
    for name, rows in tensors():
        is_matrix = isinstance(rows[0], list)
        values = [value for row in rows for value in row] if is_matrix else rows
        start, data = len(data), data + struct.pack(f"<{len(values)}f", *values)
        shape = [len(rows), WIDTH] if is_matrix else [WIDTH]
        index[f"{name}.weight"] = {"dtype": "F32", "shape": shape, "data_offsets": [start, len(data)]}
    header = json.dumps(index).encode()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + data)
