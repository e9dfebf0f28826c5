#!/usr/bin/env python3
"""Prints src/text/newer_characters.hpp: what the installed tokenizers library knows and Unicode 14 does not.

Needs Python 3.11, whose Unicode is that of PCRE2 10.40 to 10.42. Pass the result through clang-format.
"""

import itertools
import unicodedata

from tokenizers import Regex, pre_tokenizers

CATEGORIES = "Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So Zs Cf"


def matching(pattern: str, text: str) -> str:
    pieces = pre_tokenizers.Split(Regex(pattern), "removed", invert=True).pre_tokenize_str(text)
    return "".join(piece for piece, _ in pieces)


def main() -> None:
    assert unicodedata.unidata_version == "14.0.0"
    codes = [chr(code) for code in range(0x800, 0x40000) if not 0xD800 <= code < 0xE000]
    newer = matching(r"\P{Cn}+", "".join(c for c in codes if unicodedata.category(c) == "Cn"))
    stand_ins: dict[int, int] = {}
    for category in CATEGORIES.split():
        members = matching(rf"\p{{{category}}}+", newer)
        older = "".join(c for c in codes if unicodedata.category(c) == category) if members else ""
        han = set(matching(r"\p{Han}+", members + older))
        first = {(len(c.encode()), c in han): c for c in reversed(older)}
        stand_ins |= {ord(c): ord(first[len(c.encode()), c in han]) for c in members}
    assert len(stand_ins) == len(newer)
    rows = []
    for (_, stand_in), run in itertools.groupby(enumerate(sorted(stand_ins)), lambda x: (x[1] - x[0], stand_ins[x[1]])):
        found = [code for _, code in run]
        rows.append(f"{{{found[0]:#x}, {found[-1]:#x}, {stand_in:#x}}}")
    print(f"""#pragma once
// Made by tools/compare/newer_characters.py.

#include <cstdint>

namespace waste::text {{

/// A range of characters that came after Unicode 14, and an older one with their category and length in UTF-8.
struct NewerCharacters {{
  std::int32_t first, last, stand_in;
}};

inline constexpr NewerCharacters newer_characters[] = {{{", ".join(rows)}}};

}}  // namespace waste::text""")


if __name__ == "__main__":
    main()
