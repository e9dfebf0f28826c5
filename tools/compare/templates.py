#!/usr/bin/env python3
"""Compares src/jinja with Python's jinja2, as transformers sets it up.

Renders each template in the given files and folders with seeded conversations, then seeded random expressions and
templates. It also checks that no letter of a client's comes out as the template's, nor the reverse.

Usage: templates.py build/tests/jinja/render/render-template [PATH...] [--count N] [--seed N] [--record]

--record writes what transformers gives into tests/data/templates, for the tests.
"""

import argparse
import json
import random
import subprocess
import sys
import warnings
import zlib
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Any

from random_templates import CLIENT_LETTERS, TEMPLATE_LETTERS, VARIABLES, RandomTemplates, conversation

sys.modules["torch"] = None  # type: ignore[assignment]  # slow to import, and not needed
from transformers.utils.chat_template_utils import _compile_jinja_template  # noqa: E402

DATA = Path(__file__).resolve().parents[2] / "tests/data/templates"
NOW = datetime(2024, 3, 5, 17, 8, 9)


def reference(template: str, variables: dict[str, Any]) -> str | Exception:
    try:
        return str(_compile_jinja_template(template).render(**variables, strftime_now=NOW.strftime))
    except Exception as error:
        return error


class Comparison:
    def __init__(self, binary: str) -> None:
        self.process = subprocess.Popen([binary], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")
        self.tally: Counter[str] = Counter()
        self.faults = 0

    def render(self, template: str, variables: dict[str, Any]) -> dict[str, Any]:
        assert self.process.stdin and self.process.stdout
        print(json.dumps({"template": template, "variables": variables}), file=self.process.stdin, flush=True)
        return dict(json.loads(self.process.stdout.readline()))

    def check(self, label: str, template: str, variables: dict[str, Any], published: bool = False) -> None:
        expected, answer = reference(template, variables), self.render(template, variables)
        spans = answer.get("spans", [])
        text = "".join(part for part, _ in spans)
        if isinstance(expected, Exception):
            verdict = "both refuse" if "error" in answer else "ONLY PYTHON REFUSES"
        elif "error" in answer:
            verdict = "refused as unsupported" if answer["unsupported"] and not published else "ONLY WE REFUSE"
        elif text != expected:
            verdict = "DIFFERENT"
        elif any(set(part) & set(TEMPLATE_LETTERS if client else CLIENT_LETTERS) for part, client in spans):
            verdict = "WRONG ORIGIN"
        else:
            verdict = "equal"
        self.tally[verdict] += 1
        if verdict.isupper():
            self.faults += 1
            print(f"{verdict}: {label!r}\n  Python: {expected!r:.400}\n  ours:   {answer.get('error', text)!r:.400}")

    def report(self, what: str) -> None:
        print(f"{what}: " + ", ".join(f"{count} {verdict}" for verdict, count in self.tally.most_common()), flush=True)
        self.tally.clear()


def write_lines(name: str, rows: list[Any]) -> None:
    (DATA / name).write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")


def read_lines(name: str) -> list[Any]:
    return [json.loads(line) for line in (DATA / name).read_bytes().splitlines()]


def record(templates: list[Path]) -> None:
    """A refusal is null. Of a published template, only the checksums of its results are kept."""

    def text(template: str, variables: dict[str, Any]) -> str | None:
        result = reference(template, variables)
        return result if isinstance(result, str) else None

    variables, *cases = read_lines("language.jsonl")
    write_lines("language.jsonl", [variables, *([case[0], text(case[0], variables)] for case in cases)])
    conversations = read_lines("conversations.jsonl")
    rows = []
    for path in templates:
        texts = [text(path.read_text(encoding="utf-8"), given) for given in conversations]
        rows.append([path.name, [None if result is None else zlib.crc32(result.encode()) for result in texts]])
    if rows:
        write_lines("published.jsonl", rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--count", type=int, default=100, help="conversations a template; 30 times as many random ones")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--record", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    templates = [file for path in options.paths for file in (sorted(path.glob("*.jinja")) if path.is_dir() else [path])]
    if options.record:
        record(templates)
        return 0

    choose = random.Random(options.seed)
    comparison = Comparison(options.binary)
    for path in templates:
        source = path.read_text(encoding="utf-8")
        for number in range(options.count):
            comparison.check(f"{path.name}, conversation {number}", source, conversation(choose), published=True)
        comparison.report(path.name)
    maker = RandomTemplates(choose)
    for what, make in [("expressions", maker.printed), ("statements", maker.template), ("spacing", maker.spacing)]:
        for _ in range(10 * options.count):
            source = make()
            comparison.check(source, source, VARIABLES)
        comparison.report(what)
    return 1 if comparison.faults else 0


if __name__ == "__main__":
    sys.exit(main())
