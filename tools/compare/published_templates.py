#!/usr/bin/env python3
"""Compares the prompts of `waste-pipe prompt` with transformers' under each .jinja file of a folder.

Each template gets a tokenizer of bytes and the control tokens that it spells, and the requests of
tests/data/templates/requests.jsonl. Where transformers refuses a request or leaves part of it out, the prompt must
hold all of it instead.

Usage: published_templates.py FOLDER BINARY
       published_templates.py FOLDER --record      writes transformers' checksums for the tests
"""

import copy
import json
import re
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path
from typing import Any

sys.modules["torch"] = None  # type: ignore[assignment]  # slow to import, and not needed
from tokenizers import Tokenizer, decoders, models, pre_tokenizers  # noqa: E402
from transformers import PreTrainedTokenizerFast  # noqa: E402

Request = dict[str, Any]

DATA = Path(__file__).resolve().parents[2] / "tests/data/templates"
CONTROL = re.compile(
    r'<\|[\w"]+\|?>|<\w+\|>|<｜[\w▁]+｜>|｜DSML｜|\]~!b\[|\]~b\]|\[e~\[|\]<\]minimax\[>\[|\[gMASK\]|<sop>'
    r"|</?(?:(?:mm:)?think|(?:minimax:)?tool_call|tool_response|arg_key|arg_value|role)>"
)


def controls_of(template: str) -> list[str]:
    return sorted({"<s>", "</s>", *CONTROL.findall(template)})


def tokenizer_for(template: str) -> Any:
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({byte: number for number, byte in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(controls_of(template))
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>", chat_template=template
    )


def is_whole(prompt: str, request: Request) -> bool:
    messages = request["messages"]
    texts = [message["content"].strip() for message in messages]
    texts += [tool["function"].get("description", "") for tool in request.get("tools", [])]
    calls = [call["function"] for message in messages for call in message.get("tool_calls", [])]
    texts += [value for call in calls for value in call["arguments"].values() if isinstance(value, str)]
    return all(text in prompt for text in texts)


def reference(tokenizer: Any, request: Request) -> str | None:
    """Gives reasoning, arguments and the switch for thinking in whichever way the template takes them."""
    if "tools" in request and "tools_ts_str" in tokenizer.chat_template:
        return None  # only the publisher's own tokenizer class supplies that
    messages = copy.deepcopy(request["messages"])
    for message in messages:
        if "reasoning_content" in message:
            message["thinking"] = message["reasoning_content"]
    continues = "continue" in request
    thinking = request["thinking"] and not continues
    for _ in range(2):
        try:
            prompt = tokenizer.apply_chat_template(
                messages,
                tools=request.get("tools"),
                add_generation_prompt=not continues,
                continue_final_message=continues,
                enable_thinking=thinking,
                thinking=thinking,
                thinking_mode="enabled" if thinking else "disabled",
                tokenize=False,
            )
            return str(prompt) if is_whole(prompt, request) else None
        except Exception as error:
            if "concatenate" not in str(error):
                return None
        for call in (call["function"] for message in messages for call in message.get("tool_calls", [])):
            call["arguments"] = json.dumps(call["arguments"], ensure_ascii=False)
    return None


def record(paths: list[Path], requests: list[Request]) -> None:
    with (DATA / "prompts.jsonl").open("w", encoding="utf-8") as out:
        for path in paths:
            template = path.read_text(encoding="utf-8")
            tokenizer = tokenizer_for(template)
            prompts = [reference(tokenizer, request) for request in requests]
            sums = [text and zlib.crc32(re.sub("Current date: .*", "", text).encode()) for text in prompts]
            print(json.dumps([path.name, controls_of(template), sums], ensure_ascii=False), file=out)


def compare(binary: str, path: Path, requests: list[Request]) -> int:
    """Returns the number of differences."""
    tokenizer = tokenizer_for(path.read_text(encoding="utf-8"))
    equal = fitted = 0
    with tempfile.TemporaryDirectory() as directory:
        tokenizer.save_pretrained(directory)
        for request in requests:
            command = [binary, "prompt", directory, "/dev/stdin", "--json"]
            ours = json.loads(subprocess.check_output(command, input=json.dumps(request).encode()))
            theirs = reference(tokenizer, request)
            if theirs is None and is_whole(ours["text"], request):
                fitted += 1
            elif ours["text"] == theirs and ours["ids"] == tokenizer.encode(theirs, add_special_tokens=False):
                equal += 1
            else:
                print(f"  ours   {ours['text']!r}\n  theirs {theirs!r}")
    print(f"{path.name}: {equal} equal, {fitted} whole where transformers' is not, of {len(requests)}")
    return len(requests) - equal - fitted


def main() -> int:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    paths = sorted(Path(sys.argv[1]).glob("*.jinja"))
    requests = [json.loads(line) for line in (DATA / "requests.jsonl").read_bytes().splitlines()]
    if sys.argv[2] == "--record":
        record(paths, requests)
        return 0
    # The command reads OpenAI's requests, which cannot continue a message.
    requests = [request for request in requests if "continue" not in request]
    return 1 if sum(compare(sys.argv[2], path, requests) for path in paths) else 0


if __name__ == "__main__":
    sys.exit(main())
