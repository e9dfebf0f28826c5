"""A snapshot of noise at a deep position, which costs what a real one does to attend to and nothing to compute."""

import random
import struct
import tempfile
import zlib
from array import array
from pathlib import Path

from bench.models import Model
from bench.runner import Runner

# Every window and pooled group divides it, so a state's size is linear in its multiples.
STRIDE = 128
HEADER = struct.Struct("<4sIQQII")
KEYS_OFFSET = 16


def _real_snapshot(runner: Runner, model: Model, positions: int) -> tuple[str, bytes, bytes]:
    """Its file's name, its summary and its values, as docs/formats.md defines them."""
    directory = Path(tempfile.mkdtemp(dir=runner.scratch))
    prompt = runner.prose(model, positions + 1)
    arguments = ("--file", prompt, "--raw", "-n", "1", "--ctx", 4 * STRIDE, "--state-dir", directory)
    runner.execute(runner.binary, "run", runner.cold(model), *arguments)
    (file,) = directory.glob("*.waste-snapshot")
    data = file.read_bytes()
    summary_end = HEADER.size + HEADER.unpack_from(data)[2]
    return file.name, data[HEADER.size : summary_end], data[summary_end:]


def write_noise_state(runner: Runner, model: Model, prompt: Path, positions: int, directory: Path) -> None:
    """Stands for the first `positions` tokens of the prompt, a multiple of STRIDE."""
    (name, summary, short), (_, _, longer) = runner.once(
        ("snapshots", model), lambda: [_real_snapshot(runner, model, count) for count in (STRIDE, 2 * STRIDE)]
    )
    ids = runner.ask("tokenize", model, "--file", prompt)["ids"][:positions]
    keys = struct.pack(f"<Q{positions}q", positions, *ids)
    summary = summary[:KEYS_OFFSET] + keys + summary[KEYS_OFFSET + 8 * (1 + STRIDE) :]

    stride_bytes, strides = len(longer) - len(short), positions // STRIDE
    draw = random.Random(0)
    noise = array("f", (draw.gauss(0, 1) for _ in range(stride_bytes // 4 + strides))).tobytes()
    pieces = [memoryview(short)[: len(short) - stride_bytes]]
    pieces += [memoryview(noise)[4 * shift : 4 * shift + stride_bytes] for shift in range(strides)]
    crc = 0
    for piece in pieces:
        crc = zlib.crc32(piece, crc)
    with (directory / name).open("wb") as file:
        file.write(HEADER.pack(b"WSTA", 1, len(summary), sum(map(len, pieces)), zlib.crc32(summary), crc) + summary)
        file.writelines(pieces)
