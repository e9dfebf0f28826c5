"""Throughput of `serve` for clients that come together and for the same clients one by one."""

import http.client
import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarking.models import BenchmarkError, Model
from benchmarking.runner import Runner

PROMPTS = ("The capital of France is", "A prime number is", "To bake bread, first", "The tallest trees grow in")


def complete(port: int, prompt: str) -> int:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)
    try:
        body = json.dumps({"prompt": prompt, "max_tokens": 32, "temperature": 0})
        connection.request("POST", "/v1/completions", body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        if response.status != 200:
            raise BenchmarkError(f"serve answered {response.status}: {response.read().decode()}")
        return int(json.load(response)["usage"]["completion_tokens"])
    finally:
        connection.close()


def tokens_per_s(port: int, at_once: int) -> float:
    start = time.monotonic()
    with ThreadPoolExecutor(at_once) as clients:
        tokens = sum(clients.map(lambda prompt: complete(port, prompt), PROMPTS))
    return tokens / (time.monotonic() - start)


def one_and_four(runner: Runner, model: Model, budget: str, pairs: int) -> list[tuple[float, float]]:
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
            tokens_per_s(port, len(PROMPTS))
            return [(tokens_per_s(port, 1), tokens_per_s(port, len(PROMPTS))) for _ in range(pairs)]
        finally:
            server.terminate()
