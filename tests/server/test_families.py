"""Each family, as a model of noise, through run, chat and serve, with its published template where that is at hand."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from harness import BINARY, CHAT, Server

DATA = Path(__file__).parents[1] / "data"
CONFORMANCE = os.environ.get("WASTE_CONFORMANCE_DIR")
FAMILIES = sorted(config.parent.name for config in DATA.glob("families/*/published-config.json"))
TEMPLATES = {
    "bailing_hybrid": "Ling-3.0",
    "deepseek_v3": "DeepSeek-R1",
    "deepseek_v32": "DeepSeek-V3.2.unofficial",
    "deepseek_v4": "DeepSeek-V4.unofficial",
    "gemma4": "gemma-4-26B-A4B-it",
    "glm4_moe": "GLM-4.5",
    "glm4_moe_lite": "GLM-4.6",
    "glm_moe_dsa": "GLM-4.6",
    "glm5_next": "GLM-4.6",
    "gpt_oss": "gpt-oss",
    "kimi_k25": "Kimi-K2.5",
    "mimo_v2": "MiMo-V2.6",
    "minimax_m2": "MiniMax-M2",
    "minimax_m3_vl": "MiniMax-M3",
    "qwen3": "Qwen3",
    "qwen3_5_moe": "Qwen3.6",
    "qwen3_next": "Qwen3-Next-Instruct",
    "qwen4_exp": "Qwen3.8-2.4T-A95B",
}
REPEATABLE = ["--batch", "1", "--ctx", "1024"]


def write_tokenizer(directory, template):
    """A token for each byte, then the template's control tokens, of which the first two begin and end a text."""
    rows = map(json.loads, (DATA / "templates/prompts.jsonl").read_bytes().splitlines())
    spelt = next(row[1] for row in rows if row[0] == template.name)
    controls = list(dict.fromkeys(["<s>", "</s>", *spelt]))
    tokenizer = {
        "model": {"type": "BPE", "byte_fallback": True, "vocab": {f"<0x{i:02X}>": i for i in range(256)}, "merges": []},
        "added_tokens": [{"id": 256 + i, "content": text, "special": True} for i, text in enumerate(controls)],
        "decoder": {"type": "ByteFallback"},
    }
    directory.mkdir()
    (directory / "tokenizer.json").write_text(json.dumps(tokenizer))
    settings = {"bos_token": "<s>", "eos_token": "</s>", "chat_template": template.read_text("utf-8")}
    (directory / "tokenizer_config.json").write_text(json.dumps(settings))


def synthesise(family, directory):
    config = json.loads((DATA / "families" / family / "published-config.json").read_text())
    config.get("text_config", config).update(vocab_size=320, eos_token_id=257, max_position_embeddings=1024)
    (directory / "config.json").write_text(json.dumps(config))
    command = [BINARY, "synth", directory / "config.json", directory / "model.waste"]
    if CONFORMANCE and family in TEMPLATES:
        write_tokenizer(directory / "tokenizer", Path(CONFORMANCE, f"../families/templates/{TEMPLATES[family]}.jinja"))
        command += ["--tokenizer", directory / "tokenizer"]
    subprocess.run(command, check=True, capture_output=True)
    return directory / "model.waste"


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_holds_a_conversation(family, tmp_path):
    model = synthesise(family, tmp_path)

    def stats_of(*arguments, typed=b""):
        stats = tmp_path / f"{arguments[0]}.json"
        command = [BINARY, *arguments, *REPEATABLE, "--threads", "1", "-n", "4", "--temp", "0", "--stats-json", stats]
        finished = subprocess.run(command, input=typed, capture_output=True)
        assert finished.returncode == 0 and b"no usable chat format" not in finished.stderr, finished.stderr
        return json.loads(stats.read_text())

    alone = stats_of("run", model, "Who is there?", "--no-stdin")
    both = stats_of("chat", model, typed=b"Who is there?\nAnd who else?\n")
    assert both["prompt_tokens"] > 2 * alone["prompt_tokens"]
    assert both["reused_tokens"] >= len("Who is there?")

    first = [{"role": "user", "content": "Who is there?"}]
    second = [*first, {"role": "assistant", "content": "Nobody."}, {"role": "user", "content": "Are you sure?"}]
    settings = {"max_tokens": 4, "temperature": 0, "logprobs": True}
    with Server(model, *REPEATABLE) as server:
        fresh = server.json(CHAT, {"messages": second, **settings})
        server.json(CHAT, {"messages": first, **settings})
        again = server.json(CHAT, {"messages": second, **settings})
    assert fresh["usage"]["prompt_tokens_details"]["cached_tokens"] == 0
    assert again["usage"]["prompt_tokens_details"]["cached_tokens"] >= len("Who is there?")
    assert again["choices"] == fresh["choices"]
