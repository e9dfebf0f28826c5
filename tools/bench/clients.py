"""Throughput of `serve` for clients that come together and for the same clients one by one."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from bench.models import Model
from bench.runner import Runner
from bench.server import Server, serving

PROMPTS = ("The capital of France is", "A prime number is", "To bake bread, first", "The tallest trees grow in")
REPLY_TOKENS = 32


@dataclass(frozen=True)
class Rates:
    """Tokens a second, of all the clients together."""

    overall: float
    generating: float  # without the time that the server spent on prompts


def rates(server: Server, at_once: int) -> Rates:
    prefill_before, start = server.prefill_seconds(), time.monotonic()
    with ThreadPoolExecutor(at_once) as clients:
        tokens = sum(clients.map(lambda prompt: server.complete(prompt, REPLY_TOKENS), PROMPTS))
    seconds = time.monotonic() - start
    return Rates(tokens / seconds, tokens / (seconds - server.prefill_seconds() + prefill_before))


def one_and_four(runner: Runner, model: Model, budget: str, pairs: int) -> list[tuple[Rates, Rates]]:
    """All the pairs come from one server, which preloads as many experts as fit and has a first round for practice."""
    arguments = ("--budget", budget, "--parallel", len(PROMPTS), "--ctx", 256, "--usage", runner.every_expert(model))
    with serving(runner, model, *arguments) as server:
        rates(server, len(PROMPTS))
        return [(rates(server, 1), rates(server, len(PROMPTS))) for _ in range(pairs)]
