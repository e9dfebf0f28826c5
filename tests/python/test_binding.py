"""What the package repeats of other sources agrees with them."""

import re
import shutil
import subprocess
from ctypes import Structure, sizeof
from pathlib import Path

import pytest
from waste_pipe import EngineOptions, GenerateOptions, _options, _structs

ROOT = Path(__file__).parents[2]


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_the_structs_are_laid_out_as_in_the_header():
    lines = ['#include "waste/waste.h"']
    for name, struct in vars(_structs).items():
        if name.startswith("waste_") and issubclass(struct, Structure):
            facts = [f"sizeof({name}) == {sizeof(struct)}"]
            for field, _ in struct._fields_:
                facts.append(f"offsetof({name}, {field}) == {getattr(struct, field).offset}")
                facts.append(f"sizeof((({name}*)0)->{field}) == {getattr(struct, field).size}")
            lines += [f'_Static_assert({fact}, "{fact}");' for fact in facts]
    command = ["cc", "-fsyntax-only", "-I", ROOT / "include", "-x", "c", "-"]
    compiled = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    assert len(lines) > 1 and compiled.returncode == 0, compiled.stderr


@pytest.mark.parametrize(
    ("typed", "converters"), [(EngineOptions, _options._ENGINE), (GenerateOptions, _options._GENERATE)]
)
def test_each_keyword_is_typed_converted_and_documented(typed, converters):
    assert set(typed.__annotations__) == set(converters)
    assert set(converters) <= set(re.findall(r"`(\w+)`", (ROOT / "docs" / "python.md").read_text(encoding="utf-8")))
