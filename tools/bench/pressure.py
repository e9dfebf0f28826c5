"""A run during which this process takes nearly all the memory that the machine has left. Linux only."""

import mmap
import os
import re
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from bench.models import BenchmarkError
from bench.runner import Job, Runner

SHARE_TAKEN = 0.95
PIECE_BYTES = 64 << 20


@dataclass(frozen=True)
class Squeeze:
    output: bytes
    taken_bytes: int
    rss_before_bytes: int
    least_rss_bytes: int


def proc_bytes(file: str, field: str) -> int | None:
    line = re.search(rf"^{field}:\s+(\d+) kB", Path("/proc", file).read_text(), re.MULTILINE)
    return int(line[1]) * 1024 if line else None


def squeeze(runner: Runner, job: Job) -> Squeeze:
    """Starts `job` with a full cache, and takes the memory once its first token is out."""
    command = [str(runner.binary), "run", str(runner.cold(job.model)), *job.all_arguments]
    command += ["--usage", str(runner.every_expert(job.model)), "--quiet", *runner.without_drafts(runner.binary)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=runner.environment()) as run, ExitStack() as pieces:
        assert run.stdout
        output = os.read(run.stdout.fileno(), 1)
        status = f"{run.pid}/status"
        before = proc_bytes(status, "VmRSS") or 0
        count = int(SHARE_TAKEN * (proc_bytes("meminfo", "MemAvailable") or 0)) // PIECE_BYTES
        for _ in range(count):
            pieces.enter_context(mmap.mmap(-1, PIECE_BYTES, mmap.MAP_PRIVATE | mmap.MAP_POPULATE))
        # Sampled only as tokens come, since a process that is ending gives its memory back too.
        samples = []
        while piece := os.read(run.stdout.fileno(), 1 << 16):
            output += piece
            samples.append(proc_bytes(status, "VmRSS"))
    if run.returncode != 0:
        raise BenchmarkError(f"the run ended with status {run.returncode}")
    while_running = [rss for rss in samples[:-2] if rss]
    if not while_running:
        raise BenchmarkError("the run was over before the memory was taken")
    return Squeeze(output, count * PIECE_BYTES, before, min(while_running))
