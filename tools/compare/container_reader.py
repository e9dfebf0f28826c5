"""Decodes a container of vq or nibble experts by docs/formats.md, sharing no code with the engine."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]

TRUNK_CODE_BITS = {2: 8, 3: 4, 7: 3}
BLOCK_ROWS = 64
ROTATION_SIGNS = 0x13198A2E03707344_243F6A8885A308D3


def round_up(value: int, unit: int) -> int:
    return math.ceil(value / unit) * unit


def bit_fields(data: NDArray[np.uint8], count: int, width: int) -> NDArray[np.int64]:
    """The first `count` fields of each string of bytes along the last axis, from the lowest bit up."""
    bits = np.unpackbits(data, axis=-1, bitorder="little")[..., : count * width]
    return bits.reshape(*data.shape[:-1], count, width) @ (1 << np.arange(width))


def undo_rotation(weights: Floats, settings: dict[str, Any]) -> Floats:
    if settings.get("input") is None:
        return weights
    blocks = []
    while weights.shape[-1] > 0:
        size = min(128, 2 ** (weights.shape[-1].bit_length() - 1))
        signs = [[(-1) ** ((i & j).bit_count() + (ROTATION_SIGNS >> j) % 2) for j in range(size)] for i in range(size)]
        blocks.append(weights[..., :size] @ np.array(signs) / math.sqrt(size))
        weights = weights[..., size:]
    return np.concatenate(blocks, axis=-1).astype(np.float32)


def decode_tensor(trunk: bytes, entry: dict[str, Any]) -> Floats:
    shape = entry["shape"]
    if entry["fmt"] == 0:
        return np.frombuffer(trunk, "<f4", math.prod(shape), entry["off"]).reshape(shape)
    rows, group, bits = math.prod(shape[:-1]), entry["group"], TRUNK_CODE_BITS[entry["fmt"]]
    padded = round_up(shape[-1], group)
    row_bytes = math.ceil(padded * bits / 8) + (bits == 3)
    fields = bit_fields(np.frombuffer(trunk, np.uint8, rows * row_bytes, entry["off"]).reshape(rows, -1), padded, bits)
    codes = fields.astype(np.int8) if bits == 8 else fields - 2 ** (bits - 1)
    scales = np.frombuffer(trunk, "<f2", rows * padded // group, entry["scale_off"]).reshape(rows, -1)
    weights = codes.astype(np.float32) * scales.astype(np.float32).repeat(group, axis=1)
    return undo_rotation(weights[:, : shape[-1]].reshape(shape), entry)


class Container:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.manifest = json.loads((directory / "manifest.json").read_text())
        quant, config = self.manifest["expert_quant"], self.manifest["config"]
        self.is_v1 = self.manifest["format_version"] >= 1
        self.is_nibble = quant.get("encoding") == "nibble"
        self.stages = quant["stages"]
        self.vec_dim = 8 if self.is_nibble else quant["vec_dim"]
        self.entries = 16 if self.is_nibble else quant["entries"]
        self.index_bits = 4 if self.is_nibble else quant.get("index_bits", 8)
        width = quant["width"] if self.is_v1 else config.get("routed_expert_hidden_size") or config["hidden_size"]
        inner = quant["intermediate"] if self.is_v1 else config["moe_intermediate_size"]
        self.shapes = [(inner, width), (inner, width), (width, inner)]

    def trunk(self) -> dict[str, Floats]:
        data = (self.directory / "trunk.bin").read_bytes()
        return {entry["name"]: decode_tensor(data, entry) for entry in self.manifest["trunk"]}

    def experts(self) -> Iterator[tuple[int, int, list[Floats]]]:
        """Layer, expert, and its gate, up and down."""
        codebook = np.dtype([("header", "V16"), ("entries", "<f2", (self.entries, self.vec_dim))])
        codebooks = np.fromfile(self.directory / "codebooks.bin", codebook)["entries"].astype(np.float32)
        for layer, bank in self.manifest["layers"].items():
            own = codebooks[bank["codebook_base"] :][: 3 * self.stages]
            records = np.fromfile(self.directory / bank["file"], np.uint8).reshape(bank["experts"], -1)
            for expert, record in enumerate(records):
                parts = self.sections(record)
                yield int(layer), expert, list(map(self.decode_matrix, self.shapes, parts, parts[3:], np.split(own, 3)))

    def sections(self, record: NDArray[np.uint8]) -> list[NDArray[np.uint8]]:
        cell_bytes = self.stages * self.index_bits // 8
        sizes = [round_up(rows, BLOCK_ROWS) * cols // self.vec_dim * cell_bytes for rows, cols in self.shapes]
        sizes += [2 * rows for rows, _ in self.shapes]
        parts = []
        end = 48
        for size in sizes:
            start = round_up(end, 64) if self.is_v1 else end
            end = start + size
            parts.append(record[start:end])
        return parts

    def decode_matrix(
        self, shape: tuple[int, int], codes: NDArray[np.uint8], scales: NDArray[np.uint8], codebooks: Floats
    ) -> Floats:
        rows, cols = shape
        blocks, positions = math.ceil(rows / BLOCK_ROWS), cols // self.vec_dim
        if self.is_nibble:
            cells = codes.reshape(blocks, positions, -1, BLOCK_ROWS).transpose(0, 3, 1, 2)
        else:
            cells = codes.reshape(blocks, positions, BLOCK_ROWS, -1).transpose(0, 2, 1, 3)
        indices = bit_fields(cells.reshape(blocks * BLOCK_ROWS, positions, -1)[:rows], self.stages, self.index_bits)
        vectors = codebooks[np.arange(self.stages), indices].sum(axis=2)
        weights = vectors.reshape(rows, cols) * scales.view("<f2").astype(np.float32)[:, None]
        return undo_rotation(weights, self.manifest["expert_quant"])
