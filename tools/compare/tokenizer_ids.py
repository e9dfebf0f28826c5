#!/usr/bin/env python3
"""Compares src/text with the tokenizers library and tiktoken, on seeded random and hard texts.

Trains a small tokenizer in each published shape, and also takes directories that hold a tokenizer.json.

Usage: tokenizer_ids.py build/tests/text/encode/encode-text [DIRECTORY...] [--count N] [--seed N] [--record]

--record writes tiny tokenizers and their ids into tests/data/tokenizers, for the tests.
"""

import argparse
import base64
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tokenizer_shapes import KIMI, SHAPES, Shape, train
from tokenizers import Tokenizer

DATA = Path(__file__).resolve().parents[2] / "tests/data/tokenizers"
WORDS = """a Z e é e\u0301s \u212b A\u030a\u0323 ß ſ İ ǅ ʰ 好 人々 。 タワー ひ 한글 \u1112\u1161\u11ab नमस्ते ที่ مرحبا،
🦉 👨\u200d👩 1 234 5678 ² ２ Ⅷ ٣ 's 'LL 'ſ ’t don't HTTPServer camelCase _x -- ... / !/ $ € {"k":[1]} \\ \x00 \x7f
\ufeff ▁ ▁▁ <0x41> < > \U0001fae8 \U00031350 \U00011f50 \u0897 \u1df6\u0301 the of ing"""
FRAGMENTS = [*WORDS.split(), " ", " ", " ", "  ", " " * 9, "\t", "\n", "\n\n", "\r\n", " \n", "\x0b", "\x1c", "\x85"]
FRAGMENTS += ["\xa0", "\u180e", "\u2028", "\u3000"]
MARKERS = ["<s>", "<think>", "<｜User｜>"]

Answer = dict[str, Any]


def mixture(choose: random.Random, fragments: list[str], most: int = 14) -> str:
    return "".join(choose.choices(choose.sample(fragments, 6), k=choose.randrange(most)))


def texts(choose: random.Random, count: int, markers: list[str]) -> list[str]:
    def any_character() -> str:
        code = choose.randrange(choose.choice([0x80, 0x3000, 0x20000, 0x110000]))
        return "" if 0xD800 <= code < 0xE000 else chr(code)

    made = [mixture(choose, FRAGMENTS + markers * 3) for _ in range(count)]
    made += [mixture(choose, [any_character() for _ in range(6)] + [" ", "a", "1", "!"], 40) for _ in range(count)]
    # One endless word of each kind, and long texts, which some tokenizers take as one word.
    made += [unit * 3001 for unit in ["a", "A", " ", "\n", " \n", "1", "好", "好A", "!", "é", "the"]]
    return made + ["".join(choose.choices(choose.sample(FRAGMENTS, size), k=3000)) for size in (2, 3, 5, 40)]


def expected(tokenizer: Tokenizer, text: str) -> Answer:
    ids = tokenizer.encode(text, add_special_tokens=False).ids
    return {"start": tokenizer.encode("").ids, "markup": ids, "decoded": tokenizer.decode(ids, False)}


def compare(binary: str, folder: Path, samples: list[str], markers: list[str], right: Callable[[str], Answer]) -> int:
    lines = "".join(json.dumps(text) + "\n" for text in samples)
    output = subprocess.run([binary, folder], input=lines, stdout=subprocess.PIPE, text=True, check=True).stdout
    faults = 0
    for text, line in zip(samples, output.splitlines(), strict=True):
        ours, theirs = json.loads(line), right(text)
        if not any(marker in text for marker in markers):
            theirs["plain"] = theirs["markup"]
        elif folder.name == "normalized":
            del theirs["decoded"]  # the library decodes such a control token with the space before it
        for key in [key for key in theirs if ours[key] != theirs[key]][:1]:
            faults += 1
            if faults <= 3:
                print(f"  {key} of {text!a:.200}\n    theirs: {theirs[key]!a:.200}\n    ours:   {ours[key]!a:.200}")
    print(f"{folder.name}: {len(samples) - faults} of {len(samples)} texts agree", flush=True)
    return faults


def compare_kimi(binary: str, folder: Path, corpus: list[str], samples: list[str]) -> int:
    import tiktoken

    printable = [byte for byte in range(256) if 0x20 < byte < 0x7F or (byte > 0xA0 and byte != 0xAD)]
    byte_of = {chr(byte): byte for byte in printable}
    byte_of |= {chr(256 + place): byte for place, byte in enumerate(b for b in range(256) if b not in printable)}
    vocab = train(Shape(None, added=[]), corpus, 1500).get_vocab()
    words = [bytes(byte_of[c] for c in word) for word in sorted(vocab, key=vocab.__getitem__) if "▁" not in word]
    ranks = {word: rank for rank, word in enumerate(words)}
    folder.mkdir()
    (folder / "tokenizer.model").write_text("".join(f"{base64.b64encode(w).decode()} {ranks[w]}\n" for w in words))
    (folder / "specials.json").write_text(json.dumps([{"id": len(ranks), "text": "<s>"}]))
    theirs = tiktoken.Encoding("kimi", pat_str=KIMI, mergeable_ranks=ranks, special_tokens={"<s>": len(ranks)})
    return compare(
        binary, folder, samples, ["<s>"], lambda text: {"markup": theirs.encode(text, allowed_special="all")}
    )


def record(choose: random.Random, corpus: list[str]) -> None:
    """The first line of each file is the tokenizer.json, and each of the others a text with its ids."""
    samples = [" ".join(FRAGMENTS), "".join(FRAGMENTS), "a <s> b<s>ing \n\n<think> <｜User｜>c", "<s>HTTPServer", ""]
    samples += [mixture(choose, FRAGMENTS + MARKERS * 3) for _ in range(12)]
    for name, shape in SHAPES.items():
        tokenizer = train(shape, corpus, 120)
        rows = [json.loads(tokenizer.to_str()), *({"text": text, **expected(tokenizer, text)} for text in samples)]
        for row in rows[1:]:
            if name == "normalized":
                del row["decoded"]
        lines = [json.dumps(row, ensure_ascii=False, separators=(",", ":")) + "\n" for row in rows]
        (DATA / f"{name}.jsonl").write_text("".join(lines), encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("directories", nargs="*", type=Path)
    parser.add_argument("--count", type=int, default=1000, help="texts of each of two kinds")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--record", action="store_true")
    options = parser.parse_args()
    choose = random.Random(options.seed)
    corpus = [mixture(choose, FRAGMENTS) for _ in range(600)] + ["a" * 40, "the" * 9, "11111", "好" * 9] * 9
    if options.record:
        record(choose, corpus)
        return 0

    def compare_json(folder: Path, markers: list[str]) -> int:
        theirs = Tokenizer.from_file(str(folder / "tokenizer.json"))
        samples = texts(choose, options.count, markers[:5])
        return compare(options.binary, folder, samples, markers, lambda text: expected(theirs, text))

    faults = 0
    with tempfile.TemporaryDirectory() as scratch:
        for name, shape in SHAPES.items():
            Path(scratch, name).mkdir()
            train(shape, corpus, 1500).save(f"{scratch}/{name}/tokenizer.json")
            faults += compare_json(Path(scratch, name), MARKERS)
        faults += compare_kimi(options.binary, Path(scratch, "kimi"), corpus, texts(choose, options.count, MARKERS))
    for folder in options.directories:
        added = json.loads((folder / "tokenizer.json").read_bytes())["added_tokens"]
        faults += compare_json(folder, [token["content"] for token in added])
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
