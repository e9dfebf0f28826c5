#!/usr/bin/env python3
"""The perplexity of a checkpoint's original weights, in the windows that `waste-pipe eval --perplexity` uses.

The text is plain tokens, cut into consecutive windows of --ctx, each scored from its second token.
"""

import argparse
import codecs
import json
import math
import sys
from pathlib import Path

import torch
import transformers


def read_text(path: Path) -> str:
    data = path.read_bytes()
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    return data.decode(encoding).replace("\r\n", "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", help="a directory, or OWNER/NAME on the hub")
    parser.add_argument("text", type=Path)
    parser.add_argument("--ctx", type=int, default=4096, help="tokens in a window (default 4096)")
    parser.add_argument(
        "--dtype", choices=["float32", "bfloat16"], default="float32", help="bfloat16 halves the memory"
    )
    options = parser.parse_args()
    if options.ctx < 2:
        parser.error("--ctx must be 2 or more")

    tokenizer = transformers.AutoTokenizer.from_pretrained(options.checkpoint)
    ids = tokenizer.encode(read_text(options.text), add_special_tokens=False, split_special_tokens=True)
    if len(ids) < 2:
        sys.exit(f"{options.text} has fewer than two tokens")
    model = transformers.AutoModelForCausalLM.from_pretrained(options.checkpoint, dtype=getattr(torch, options.dtype))

    loss = 0.0
    scored = 0
    for start in range(0, len(ids) - 1, options.ctx):
        window = torch.tensor(ids[start : start + options.ctx])
        with torch.no_grad():
            logits = model(window[None, :-1], use_cache=False).logits[0]
        loss += torch.nn.functional.cross_entropy(logits.float(), window[1:], reduction="sum").item()
        scored += len(window) - 1
    print(json.dumps({"perplexity": math.exp(loss / scored), "scored_tokens": scored, "ctx": options.ctx}))


if __name__ == "__main__":
    main()
