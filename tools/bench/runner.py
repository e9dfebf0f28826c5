"""Runs waste-pipe and the peer, and never repeats a run that workloads can share."""

import json
import os
import re
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any, TypeVar, cast

from bench.models import BenchmarkError, Model

PROJECT = Path(__file__).resolve().parents[2]
PEER_STATISTICS = re.compile(r"\[(\d+) tokens, [\d.]+ s, ([\d.]+) tok/s \| experts (\d+) hit / (\d+) miss")

T = TypeVar("T")


@dataclass(frozen=True)
class Job:
    """One `run`. A warm one preloads the experts that the same run used before, or all of a trained model's."""

    model: Model
    arguments: tuple[str, ...]
    budget: str
    warm: bool = False

    @property
    def all_arguments(self) -> tuple[str, ...]:
        """Greedy unless the job says otherwise, whatever the model's publisher advises."""
        greedy = () if "--temp" in self.arguments else ("--temp", "0")
        raw = () if self.model.published_as else ("--raw",)
        return (*self.arguments, *greedy, *raw, "--budget", self.budget)

    def plus(self, *arguments: str) -> "Job":
        return replace(self, arguments=self.arguments + arguments)


@dataclass(frozen=True)
class Finished:
    output: bytes
    errors: str
    printing_s: float  # from the first output to the last
    stolen_s: float  # of each core's time, meanwhile
    peak_rss_bytes: int
    drive_bytes: int  # read from drives, by the kernel's account; 0 where it keeps none


@dataclass(frozen=True)
class PeerRun:
    tokens_per_s: float
    missed: int
    prefill_s: float
    drive_bytes: int


def stolen_seconds() -> float:
    """The time for which a virtual machine's host has kept the average core from running; 0 if unknown."""
    try:
        ticks = int(Path("/proc/stat").read_text().split()[8])
    except OSError:
        return 0
    return ticks / os.sysconf("SC_CLK_TCK") / (os.cpu_count() or 1)


class Runner:
    def __init__(self, binary: Path, peer: Path | None, directory: Path, scratch: Path) -> None:
        self.binary, self.peer, self.directory, self.scratch = binary, peer, directory, scratch
        self.baseline: Path | None = None
        self.pair = 0
        self._results: dict[Hashable, Any] = {}

    def environment(self) -> dict[str, str]:
        """Defaults are what is measured: no setting or variable of the user's applies, nor what an earlier run left."""
        home = tempfile.mkdtemp(dir=self.scratch)
        kept = {name: value for name, value in os.environ.items() if not name.startswith("WASTE_")}
        return kept | dict.fromkeys(("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"), home)

    def without_drafts(self, program: Path) -> tuple[str, ...]:
        """Noise repeats itself more than language does, which would flatter speculation. A baseline may have none."""
        has_drafts = self.once(("drafts", program), lambda: b"--draft" in self.execute(program, "run", "--help").output)
        return ("--draft", "off") if has_drafts else ()

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._results:
            self._results[key] = make()
        return cast(T, self._results[key])

    def execute(self, *command: object) -> Finished:
        words = [str(word) for word in command]
        start = time.monotonic()
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(
                words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, env=self.environment()
            ) as process,
        ):
            assert process.stdout
            pieces = []
            while piece := os.read(process.stdout.fileno(), 1 << 16):
                pieces.append((time.monotonic(), stolen_seconds(), piece))
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            errors.seek(0)
            finished = Finished(
                output=b"".join(piece for _, _, piece in pieces),
                errors=errors.read().decode(errors="replace"),
                printing_s=pieces[-1][0] - pieces[0][0] if pieces else 0,
                stolen_s=pieces[-1][1] - pieces[0][1] if pieces else 0,
                peak_rss_bytes=usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024),
                drive_bytes=usage.ru_inblock * 512,
            )
        summary = " ".join(Path(word).name[:32].replace("\n", " ") for word in words)
        print(f"{time.monotonic() - start:7.1f} s  {summary}", file=sys.stderr)
        if process.returncode != 0:
            cause = finished.errors.strip().rpartition("\n")[2]
            raise BenchmarkError(f"{summary} ended with status {process.returncode}: {cause}")
        return finished

    def ask(self, command: str, model: Model, *arguments: object) -> dict[str, Any]:
        answer = self.execute(self.binary, command, self.cold(model), *arguments, "--json")
        return cast(dict[str, Any], json.loads(answer.output))

    def cold(self, model: Model) -> Path:
        return self.once(("cold", model), lambda: self.link(model))

    def link(self, model: Model) -> Path:
        """The container without its preload list, in a directory where a run may write one of its own."""
        links = Path(tempfile.mkdtemp(dir=self.scratch)) / model.name
        links.mkdir()
        for file in (self.directory / model.name).resolve().iterdir():
            if file.name != "usage.waste":
                (links / file.name).symlink_to(file)
        return links

    def every_expert(self, model: Model) -> Path:
        """A preload list that names them all."""
        banks = json.loads((self.cold(model) / "manifest.json").read_text())["layers"]
        entries = (
            struct.pack("<HHIII", int(layer), expert, 1, 0, 0)
            for layer, bank in banks.items()
            for expert in range(bank["experts"])
        )
        file = self.scratch / f"every-expert-{model.name}"
        file.write_bytes(struct.pack("<4sIQ", b"WUSG", 1, 0) + b"".join(entries))
        return file

    def _run(self, program: tuple[object, ...], job: Job, *more: object) -> Finished:
        arguments: tuple[object, ...] = job.all_arguments
        if isinstance(program[0], Path) and "--draft" not in arguments:
            arguments += self.without_drafts(program[0])

        if job.warm and job.model.published_as:
            container, more = self.cold(job.model), (*more, "--usage", self.every_expert(job.model))
        elif job.warm:
            container = self.once(("learnt", program, job), lambda: self._learn(program, job.model, arguments))
        else:
            container = self.link(job.model)
        return self.execute(*program, "run", container, *arguments, *more)

    def _learn(self, program: tuple[object, ...], model: Model, arguments: tuple[object, ...]) -> Path:
        """The list names only what stayed cached, so one from a smaller budget would leave the warm run half cold."""
        container = self.link(model)
        self.execute(*program, "run", container, *arguments, "--learn")
        return container

    def text(self, job: Job) -> bytes:
        return self.once(("text", job), lambda: self._run((self.binary,), job).output)

    def ours(self, job: Job, *, any_pair: bool = False, baseline: bool = False) -> dict[str, Any]:
        """The run's --stats-json, with `seconds` for prompt and generation together and the system's own counts."""

        def run() -> dict[str, Any]:
            file = self.scratch / "stats.json"
            finished = self._run((self.baseline if baseline else self.binary,), job, "--stats-json", file)
            stats: dict[str, Any] = json.loads(file.read_text())
            return stats | {
                "seconds": stats["prefill_s"] + stats["decode_s"],
                "stolen_s": finished.stolen_s,
                "peak_rss_bytes": finished.peak_rss_bytes,
                "drive_bytes": finished.drive_bytes,
                "output": finished.output,
            }

        return self.once(("ours", baseline, job, 0 if any_pair else self.pair), run)

    def theirs(self, job: Job) -> PeerRun:
        """The peer passes every token it prints through the model, the last one too. Its rate, like ours, is
        therefore passes over their time. It does not time the prompt, but unbuffered it echoes the prompt just before
        computing it."""

        def run() -> PeerRun:
            finished = self._run(("stdbuf", "-o0", self.peer), job)
            line = PEER_STATISTICS.search(finished.errors)
            if not line:
                raise BenchmarkError(f"{self.peer} printed no statistics; is it WASTE 0.6?")
            tokens, rate = int(line[1]), float(line[2])
            return PeerRun(rate, int(line[4]), finished.printing_s - tokens / rate, finished.drive_bytes)

        return self.once(("theirs", job, self.pair), run)

    def prose(self, model: Model, tokens: int, skipped_words: int = 0) -> Path:
        """A file of the project's own prose, cut to that many tokens."""

        def write() -> Path:
            sources = [PROJECT / "LICENSE", *sorted(PROJECT.glob("docs/*.md"))]
            words = [word for source in sources for word in re.findall(r"\b[A-Za-z]+[,.]?", source.read_text("utf-8"))]
            file = self.scratch / f"{model.name}-{tokens}-{skipped_words}.txt"
            file.write_text(" ".join(islice(cycle(words), skipped_words, skipped_words + tokens)))
            ids = self.ask("tokenize", model, "--file", file)["ids"][:tokens]
            file.write_text(" ".join(map(str, ids)))
            file.write_bytes(self.execute(self.binary, "detokenize", self.cold(model), "--file", file).output)
            return file

        return self.once(("prose", model, tokens, skipped_words), write)
