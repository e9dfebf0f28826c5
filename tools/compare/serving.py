#!/usr/bin/env python3
"""Holds a conversation of ten turns with the server, and compares each with a fresh server's answer.

Usage: serving.py BINARY MODEL [OPTION OF SERVE...]
"""

import json
import re
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

COUNTRIES = ["Italy", "France", "Japan", "Peru", "Kenya", "Canada", "Norway", "Egypt", "India", "Spain"]
LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextmanager
def server(command: list[str]) -> Iterator[str]:
    """Yields its address."""
    with subprocess.Popen([*command, "--port", "0"], stderr=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stderr or []:
                if announced := re.search(r"serving .* at (http\S+)", line):
                    yield announced[1]
                    return
                sys.stderr.write(line)
            sys.exit("the server did not start")
        finally:
            process.terminate()


def post(url: str, **body: Any) -> Any:
    with LOOPBACK.open(url, json.dumps(body).encode()) as response:
        return json.load(response)


def ask(url: str, history: list[Any]) -> Any:
    return post(f"{url}/v1/chat/completions", messages=history, max_tokens=24, logprobs=True, top_logprobs=20)


def difference(*replies: Any) -> str:
    first, second = (reply["choices"][0] for reply in replies)
    if first["message"] != second["message"]:
        sys.exit(f"a fresh server answers {second['message']['content']!r}, not {first['message']['content']!r}")
    ours, theirs = (
        [top["logprob"] for token in choice["logprobs"]["content"] for top in token["top_logprobs"]]
        for choice in (first, second)
    )
    gap = max(abs(a - b) for a, b in zip(ours, theirs, strict=True))
    return f"a fresh server gives the same answer, and its {len(ours)} logprobs differ by at most {gap:.2g}"


def reuse(command: list[str]) -> None:
    messages: list[Any] = []
    with server(command) as url:
        for turn, country in enumerate(COUNTRIES, 1):
            messages.append({"role": "user", "content": f"What is the capital of {country}?"})
            warm = ask(url, messages)
            with server(command) as other_url:
                fresh = ask(other_url, messages)
            messages.append(warm["choices"][0]["message"])
            total, cached = warm["usage"]["prompt_tokens"], warm["usage"]["prompt_tokens_details"]["cached_tokens"]
            print(f"turn {turn}: computed {total - cached} of {total} prompt tokens; {difference(warm, fresh)}")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    reuse([sys.argv[1], "serve", *sys.argv[2:]])
