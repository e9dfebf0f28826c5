#!/usr/bin/env python3
"""Compares waste-pipe's token ids and chat prompts with those of tokenizers and transformers.

Usage: chat_formats.py BINARY DIRECTORY...

Each directory holds a model's tokenizer.json, tokenizer_config.json and any chat_template.jinja.
"""

import json
import random
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from transformers import PreTrainedTokenizerFast

Request = dict[str, Any]

WORDS = """a Z é e\u0301 \u212b A\u030a\u0323 ß ſ İ 好 人々 タワー 한글 \u1112\u1161\u11ab नमस्ते مرحبا، ؟
🦉 👨\u200d👩 1 234 5678 ² ２ Ⅷ ٣ 's 'LL ’t don't HTTPServer _x -- ... <| |> <b> {"k":[1]} \\ & \x00 \x04 \x7f \ufeff"""
FRAGMENTS = [
    *WORDS.split(),
    *[" ", "  ", " " * 9, " " * 40, "\t", "\n", "\n\n", "\r\n", " \n", "\x0b", "\x1c", "\x85", "\xa0"],
    *["\u180e", "\u2003", "\u2028", "\u3000", "the ", " of", "ing"],
]
TOOLS = [
    {"type": "function", "function": {"name": "météo", "description": 'Says "how" <warm>\n', "parameters": {}}},
    {"type": "function", "function": {"name": "add", "parameters": {"z": [1e2, 1e-5, 10**25, None], "a": []}}},
]


def awkward_text(choose: random.Random, fragments: int) -> str:
    return "".join(choose.choices(FRAGMENTS, k=fragments))


def requests(template: str) -> Iterator[Request]:
    choose = random.Random(1)

    def say(role: str, **fields: Any) -> Request:
        return {"role": role, "content": awkward_text(choose, choose.choice([0, 1, 12])), **fields}

    def call(number: int) -> Request:
        return {"id": str(number), "function": {"name": "add", "arguments": {"z": [number, "é"]}}}

    yield {"messages": [{"role": "user", "content": awkward_text(choose, 100_000)}], "thinking": True}
    for round_number in range(12):
        system = [say("system")] if round_number % 2 else []
        options = {"thinking": round_number % 4 < 2}
        reply = say("assistant", reasoning_content=awkward_text(choose, 5))
        yield {"messages": [*system, say("user")], **options}
        yield {"messages": [*system, say("user"), reply], **options}
        yield {"messages": [*system, say("user"), reply, say("system"), say("user")], **options}
        if "tools" in template:
            yield {"messages": [*system, say("user"), say("assistant"), say("tool")], "tools": TOOLS, **options}
        # Granite's template leaves earlier calls out, and waste-pipe does not.
        if "tool_calls" in template:
            calling = {**reply, "tool_calls": [call(1), call(2)]}
            yield {"messages": [*system, say("user"), calling, say("tool"), say("tool")], "tools": TOOLS, **options}


def run(command: list[str], text: str) -> Any:
    return json.loads(subprocess.run(command, input=text.encode(), stdout=subprocess.PIPE, check=True).stdout)


def differs(what: str, ours: Any, theirs: Any) -> bool:
    if ours == theirs:
        return False
    at = next((i for i, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b), min(len(ours), len(theirs)))
    start = max(at - 20, 0)
    print(f"  {what} differ at {at}:\n    ours   {ours[start : at + 20]!r}\n    theirs {theirs[start : at + 20]!r}")
    return True


def compare(binary: str, directory: str) -> int:
    """Returns the number of differences."""
    # This class follows tokenizer.json; some that AutoTokenizer picks replace its pre-tokeniser.
    tokenizer = PreTrainedTokenizerFast.from_pretrained(directory)
    markup = "x ".join(tokenizer.get_added_vocab()) + "."
    ids = run([binary, "tokenize", directory, "--file", "-", "--json"], markup)["ids"]
    failures = int(differs("added tokens' ids", ids, tokenizer.encode(markup, add_special_tokens=False)))

    cases = list(requests(tokenizer.chat_template))
    tokens = 0
    for request in cases:
        ours = run([binary, "prompt", directory, "/dev/stdin", "--json"], json.dumps(request))
        theirs = tokenizer.apply_chat_template(
            request["messages"],
            tools=request.get("tools"),
            enable_thinking=request["thinking"],
            add_generation_prompt=True,
            tokenize=False,
        )
        their_ids = tokenizer.encode(theirs, add_special_tokens=False)
        tokens += len(their_ids)
        failures += differs("prompts", ours["text"], theirs) or differs("prompts' ids", ours["ids"], their_ids)
    print(f"{Path(directory).name}: {len(cases)} conversations of {tokens} tokens in all, {failures} differ")
    return failures


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    sys.exit(1 if sum(compare(sys.argv[1], directory) for directory in sys.argv[2:]) else 0)
