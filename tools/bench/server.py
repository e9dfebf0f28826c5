"""A running `serve`, and requests to it."""

import http.client
import json
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from bench.models import BenchmarkError, Model
from bench.runner import Runner


@dataclass(frozen=True)
class Server:
    port: int

    @contextmanager
    def request(self, path: str, body: dict[str, Any] | None = None) -> Iterator[http.client.HTTPResponse]:
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=1800)) as connection:
            text = json.dumps(body) if body else None
            connection.request("POST" if body else "GET", path, text, {"Content-Type": "application/json"})
            with connection.getresponse() as response:
                if response.status != 200:
                    raise BenchmarkError(f"serve answered {response.status}: {response.read().decode()}")
                yield response

    def complete(self, prompt: str, tokens: int) -> int:
        """Returns the tokens generated."""
        with self.request("/v1/completions", {"prompt": prompt, "max_tokens": tokens, "temperature": 0}) as response:
            return int(json.load(response)["usage"]["completion_tokens"])

    def prefill_seconds(self) -> float:
        with self.request("/metrics") as response:
            return float(re.findall(r"^\w*prefill_seconds_total (\S+)", response.read().decode(), re.MULTILINE)[0])


@contextmanager
def serving(runner: Runner, model: Model, *arguments: object) -> Iterator[Server]:
    log = runner.scratch / "serve.log"
    command = [runner.binary, "serve", runner.link(model), "--port", 0, "--snapshots", "off"]
    command += [*runner.without_drafts(runner.binary), *arguments]
    with (
        log.open("w") as output,
        subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, env=runner.environment()) as process,
    ):
        try:
            while not (address := re.search(r"127\.0\.0\.1:(\d+)\D", log.read_text())):
                if process.poll() is not None:
                    raise BenchmarkError(f"serve did not start: {log.read_text().strip()}")
                time.sleep(0.05)
            yield Server(int(address[1]))
        finally:
            process.kill()
