"""What one client's long prompt does to the stream of another."""

import json
import statistics
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise

from bench.models import BenchmarkError, Model
from bench.runner import Runner
from bench.server import Server, serving

PROMPT_TOKENS = 2048
CONTEXT = 4096
# The stream's usual pace is taken over the second half of these, when the cache has something in it.
TOKENS_BEFORE = 32


@dataclass(frozen=True)
class Stall:
    usual_gap_s: float
    longest_gap_s: float
    prompt_s: float


def time_prompt(server: Server, prompt: str) -> float:
    start = time.monotonic()
    server.complete(prompt, 1)
    return time.monotonic() - start


def stall(server: Server, opening: str, prompt: str) -> Stall:
    body = {"prompt": opening, "max_tokens": CONTEXT, "temperature": 1, "seed": 1, "stream": True}
    arrivals: list[float] = []
    other: Future[float] | None = None
    with ThreadPoolExecutor(1) as client, server.request("/v1/completions", body) as stream:
        for line in stream:
            choices = json.loads(line[5:]).get("choices") if line.startswith(b"data: {") else None
            if not choices or not choices[0]["text"]:  # a sign of life is not a token
                continue
            arrivals.append(time.monotonic())
            if len(arrivals) == TOKENS_BEFORE:
                other = client.submit(time_prompt, server, prompt)
            elif other and other.done():
                gaps = [after - before for before, after in pairwise(arrivals)]
                usual = statistics.mean(gaps[TOKENS_BEFORE // 2 : TOKENS_BEFORE - 1])
                return Stall(usual, max(gaps[TOKENS_BEFORE - 1 :]), other.result())
    raise BenchmarkError("the stream ended before the other client's prompt did")


def stalls(runner: Runner, model: Model, opening: str, pairs: int) -> tuple[list[Stall], float]:
    """Also returns the time of a prompt that has the same server to itself. No two prompts begin alike."""
    prompts = [runner.prose(model, PROMPT_TOKENS, skipped_words=100 * i).read_text("utf-8") for i in range(pairs + 1)]
    with serving(runner, model, "--budget", "8G", "--parallel", 2, "--ctx", CONTEXT) as server:
        return [stall(server, opening, prompt) for prompt in prompts[1:]], time_prompt(server, prompts[0])
