"""Small tokenizers in the shapes that the model families publish, trained on given texts. For tokenizer_ids.py."""

import json
from dataclasses import dataclass, field
from typing import Any

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from tokenizers.pre_tokenizers import ByteLevel, Metaspace, Split

CONTRACTIONS = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
LEAD = r"[^\r\n\p{L}\p{N}]?"
UPPER, LOWER = r"\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}", r"\p{Ll}\p{Lm}\p{Lo}\p{M}"


def cased_words(upper: str, lower: str) -> str:
    return f"{LEAD}[{upper}]*[{lower}]+{CONTRACTIONS}?|{LEAD}[{upper}]+[{lower}]*{CONTRACTIONS}?"


QWEN3 = CONTRACTIONS + "|" + LEAD + r"\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + SPACES
QWEN3_5 = CONTRACTIONS + "|" + LEAD + r"[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|" + SPACES
LLAMA3 = CONTRACTIONS + "|" + LEAD + r"\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + SPACES
O200K = cased_words(UPPER, LOWER) + r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|" + SPACES
LING = r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+"
DEEPSEEK = [
    r"\p{N}{1,3}",
    "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
    "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+"
    "| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+",
]
KIMI = r"[\p{Han}]+|" + cased_words(UPPER + r"&&[^\p{Han}]", LOWER + r"&&[^\p{Han}]")
KIMI += r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + SPACES


def special(content: str, **flags: bool) -> AddedToken:
    return AddedToken(content, **{"special": True, "normalized": False, **flags})


@dataclass
class Shape:
    pre_tokenizer: Any
    normalizer: Any = None
    characters: bool = False  # SentencePiece's style
    strips: bool = False
    ignore_merges: bool = False
    starts: bool = False
    added: list[AddedToken] = field(default_factory=lambda: [special("<s>"), AddedToken("<think>", normalized=False)])


def splits(*patterns: str, behavior: str = "isolated", invert: bool = False) -> Any:
    steps = [Split(Regex(pattern), behavior, invert) for pattern in patterns]
    return pre_tokenizers.Sequence([*steps, ByteLevel(add_prefix_space=False, use_regex=False)])


NFC = normalizers.NFC()
MARK_SPACES = normalizers.Replace(" ", "▁")
PREPEND = normalizers.Sequence([normalizers.Prepend("▁"), MARK_SPACES])
FLAGGED = [special("<s>", rstrip=True), special("<think>", lstrip=True), AddedToken("\n\n", normalized=False)]
FLAGGED += [AddedToken("   "), AddedToken("ing", lstrip=True, rstrip=True), AddedToken("\u1112\u1161\u11ab")]

SHAPES = {
    "qwen3": Shape(splits(QWEN3), NFC),
    "qwen3.5": Shape(splits(QWEN3_5), NFC),
    "llama3": Shape(splits(LLAMA3), ignore_merges=True, starts=True),  # and GLM, without the beginning token
    "deepseek": Shape(splits(*DEEPSEEK), normalizers.Sequence([]), added=[special("<s>"), AddedToken("<｜User｜>")]),
    "gpt-oss": Shape(splits(O200K), ignore_merges=True),
    "minimax": Shape(splits(O200K, behavior="removed", invert=True), NFC),
    "ling": Shape(splits(LING), NFC),
    "gemma": Shape(Split(" ", "merged_with_previous"), MARK_SPACES, characters=True, starts=True),
    "mixtral": Shape(Metaspace(prepend_scheme="first", split=False), characters=True, strips=True, starts=True),
    "mixtral-legacy": Shape(None, PREPEND, characters=True, strips=True, starts=True),
    # No family's, for the remaining options.
    "flags": Shape(ByteLevel(add_prefix_space=False), NFC, added=FLAGGED),
    "normalized": Shape(None, PREPEND, characters=True, added=[special("<s>", normalized=True), *FLAGGED[1:5]]),
    "metaspace": Shape(Metaspace(), characters=True, ignore_merges=True, added=FLAGGED),
    "removed": Shape(splits(r"[\p{Lo}\p{Mn}\p{So}]+|\s", behavior="removed")),
    "previous": Shape(splits(r"\s|\d{2}", behavior="merged_with_previous")),
    "next": Shape(splits(r"[.'\u00e9]|\p{Han}", behavior="merged_with_next")),
    "contiguous": Shape(splits(r"\p{Lu}|\s(?=.)", behavior="contiguous", invert=True)),
}


def train(shape: Shape, texts: list[str], merges: int) -> Tokenizer:
    learner = Tokenizer(models.BPE())
    learner.normalizer = shape.normalizer
    # Without the shape's own cuts, so that merges cross them and a wrong cut shows.
    learner.pre_tokenizer = (
        Metaspace(split=False) if shape.characters else ByteLevel(add_prefix_space=False, use_regex=False)
    )
    alphabet = sorted("▁<s>\n" if shape.characters else ByteLevel.alphabet())
    letters = 60 if shape.characters else 256
    trainer = trainers.BpeTrainer(
        vocab_size=letters + merges, initial_alphabet=alphabet, limit_alphabet=letters, show_progress=False
    )
    learner.train_from_iterator(texts, trainer)
    learnt = json.loads(learner.to_str())["model"]
    vocab, pairs = learnt["vocab"], [tuple(pair) for pair in learnt["merges"]]
    # Tokens that no merge makes tell whether a whole piece is looked up.
    for spelling in [*(f"<0x{byte:02X}>" for byte in range(256) if shape.characters), "HTTPServer", "▁HTTPServer"]:
        vocab.setdefault(spelling, len(vocab))

    made = Tokenizer(models.BPE(vocab, pairs, byte_fallback=shape.characters, ignore_merges=shape.ignore_merges))
    made.normalizer, made.pre_tokenizer = shape.normalizer, shape.pre_tokenizer
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    steps += [decoders.Strip(" ", 1, 0)] if shape.strips else []
    made.decoder = decoders.Sequence(steps) if shape.characters else decoders.ByteLevel()
    made.add_tokens(shape.added)
    if shape.starts:
        start = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", made.token_to_id("<s>"))])
        made.post_processor = processors.Sequence([processors.ByteLevel(), start])
    return made
