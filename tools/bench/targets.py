"""What the figures should reach."""

import math
from dataclasses import dataclass

from bench.slices import SLICES


@dataclass(frozen=True)
class Target:
    least: float = -math.inf
    most: float = math.inf

    def __str__(self) -> str:
        if self.least == -math.inf:
            return f"≤ {self.most:.3g}"
        return f"≥ {self.least:.3g}" if self.most == math.inf else f"{self.least:.2g}–{self.most:.3g}"

    def is_met_by(self, value: float) -> bool:
        return self.least <= value <= self.most


ESTIMATE = "plan's estimate / measured"
SAME_TEXT = "text equals that of --draft off, 1 if so"

EVERYWHERE = {ESTIMATE: Target(1 / 1.3, 1.3), "peak RSS / budget": Target(most=1), SAME_TEXT: Target(least=1)}

SPARSE = {
    "time / memory time": Target(most=1.5),
    "overlap (cached)": Target(most=1.3),
    "time at 32,000 / at 3,200": Target(most=1.5),
}

# Workloads of one container are together, since a virtual machine's host may cache the last one read.
TARGETS = {
    "warm-nibble": {"speed / peer": Target(least=5), "time / memory time": Target(most=1.25)},
    "schema": {"a token's time / without a schema": Target(most=1.05)},
    "clients": {"four / one": Target(least=1.8)},
    "long-8G-nibble": {"speed / peer": Target(least=4), "bytes read / peer's": Target(most=1.15)},
    "long-8G": {"speed / peer": Target(least=2.4), "bytes read / peer's": Target(most=1.15)},
    "stream-8G": {"overlap (cached)": Target(most=1.25)},
    "stream-2G": {"overlap (cached)": Target(most=1.25)},
    "balanced-8G": {"speed / --serial": Target(least=1.65)},
    "prefill": {"speed / peer": Target(least=20)},
    "stall": {"longest gap, in usual tokens": Target(most=20), "prompt's time / alone": Target(most=1.5)},
    "k3": {"overlap (cached)": Target(most=1.25)},
    "nvme": {"share of the drive's time on reads that are used": Target(least=0.9)},
    "granite-stream": {},
    "balanced-granite": {"speed / --serial": Target(least=1.65)},
    "edit": {"speed / --draft off": Target(least=1.25), "speed / --draft off, AVX-512": Target(least=1.6)},
    "prose": {"speed / --draft off": Target(least=0.97), "speed / --draft off, AVX-512": Target(least=0.97)},
    "deep": {"time / memory time at 32,000": Target(most=1.5)},
} | dict.fromkeys(SLICES, SPARSE)


def target_of(workload: str, figure: str) -> Target | None:
    return TARGETS.get(workload, {}).get(figure) or EVERYWHERE.get(figure.partition(" at ")[0])
