"""Throughput of `serve` for clients that come together and for the same clients one by one."""

import http.client
import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from bench.models import BenchmarkError, Model
from bench.runner import Runner

PROMPTS = ("The capital of France is", "A prime number is", "To bake bread, first", "The tallest trees grow in")


@dataclass(frozen=True)
class Rates:
    """Tokens a second, of all the clients together."""

    overall: float
    generating: float  # without the time that the server spent on prompts


def request(port: int, path: str, body: str | None = None) -> str:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)
    try:
        connection.request("POST" if body else "GET", path, body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        if response.status != 200:
            raise BenchmarkError(f"serve answered {response.status}: {response.read().decode()}")
        return response.read().decode()
    finally:
        connection.close()


def complete(port: int, prompt: str) -> int:
    reply = request(port, "/v1/completions", json.dumps({"prompt": prompt, "max_tokens": 32, "temperature": 0}))
    return int(json.loads(reply)["usage"]["completion_tokens"])


def prefill_seconds(port: int) -> float:
    return float(re.findall(r"^\w*prefill_seconds_total (\S+)", request(port, "/metrics"), re.MULTILINE)[0])


def rates(port: int, at_once: int) -> Rates:
    prefill_before, start = prefill_seconds(port), time.monotonic()
    with ThreadPoolExecutor(at_once) as clients:
        tokens = sum(clients.map(lambda prompt: complete(port, prompt), PROMPTS))
    seconds = time.monotonic() - start
    return Rates(tokens / seconds, tokens / (seconds - prefill_seconds(port) + prefill_before))


def one_and_four(runner: Runner, model: Model, budget: str, pairs: int) -> list[tuple[Rates, Rates]]:
    """All the pairs come from one server, which preloads as many experts as fit and has a first round for practice."""
    usage = runner.every_expert(model)
    log = runner.scratch / "serve.log"
    command = [str(runner.binary), "serve", str(runner.cold(model)), "--port", "0", "--budget", budget]
    command += ["--parallel", str(len(PROMPTS)), "--ctx", "256", "--snapshots", "off", "--usage", str(usage)]
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output, env=runner.environment) as server,
    ):
        try:
            while not (address := re.search(r"127\.0\.0\.1:(\d+)\D", log.read_text())):
                if server.poll() is not None:
                    raise BenchmarkError(f"serve did not start: {log.read_text().strip()}")
                time.sleep(0.05)
            port = int(address[1])
            rates(port, len(PROMPTS))
            return [(rates(port, 1), rates(port, len(PROMPTS))) for _ in range(pairs)]
        finally:
            server.terminate()
