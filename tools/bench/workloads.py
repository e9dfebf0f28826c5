"""The workloads. Each yields the figures of one pair; a ratio is always of runs from the same pair."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from bench.clients import one_and_four
from bench.models import GIB, K3_SLICE, LINEAR, NIBBLE, Model
from bench.pressure import squeeze
from bench.runner import Job, Runner

Figures = Iterator[tuple[str, float]]

CAPITAL = "The capital of France is"
PARSER = "Write a C function that parses a JSON array of integers and explain its edge cases."
SAMPLED = ("--temp", "1", "--seed", "1")
NO_PREFETCH = ("--prefetch-distance", "0")
PREFILL_TOKENS = 512

WARM = Job(LINEAR, (CAPITAL, "-n", "32"), "12G", warm=True)
STREAM = Job(LINEAR, (PARSER, "-n", "48", *SAMPLED), "8G")
K3 = Job(K3_SLICE, (CAPITAL, "-n", "12", *SAMPLED), "8G")


@dataclass
class Workloads:
    runner: Runner
    pairs: dict[str, int]
    cached_budget: str | None
    compute_from: str
    peer_prefill_tokens: int

    def warm(self, job: Job) -> Figures:
        run = self.runner.ours(job)
        rate = run["decode_tok_per_s"]
        yield "decode, tok/s", rate
        yield "experts read, should be 0", run["experts_missed"] + run["experts_prefetched"]
        yield from self._against_peer(WARM, rate)
        if self.runner.peer:
            yield "experts the peer read, should be 0", self.runner.theirs(WARM).missed
        limits = self.runner.ask("bench", job.model, "--limits")["limits"]
        yield "RAM, GiB/s", limits["ram_bytes_per_s"] / GIB
        yield "time / memory time", 1 / rate / limits["memory_s_per_token"]
        yield "plan's estimate / measured", 1 / self._estimate(job)["compute_s"] / rate
        yield from self._memory(run)

    def stream(self, job: Job, *, peer_can_run: bool = True) -> Figures:
        run = self.runner.ours(job)
        rate = run["decode_tok_per_s"]
        yield "decode, tok/s", rate
        yield from self._overlap(job)
        if peer_can_run:
            yield from self._against_peer(job, rate)
        yield "speed / --serial", rate / self.runner.ours(job.plus("--serial"))["decode_tok_per_s"]
        yield "plan's estimate / measured", self._estimate(job)["tok_per_s"] / rate
        yield from self._memory(run)

    def against_baseline(self, job: Job) -> Figures:
        """The two builds take turns to go first, since the second finds the drive's own cache warmer."""
        order = (False, True) if self.runner.pair % 2 else (True, False)
        runs = {baseline: self.runner.ours(job, baseline=baseline) for baseline in order}
        ours, theirs = runs[False], runs[True]
        yield "decode, tok/s", ours["decode_tok_per_s"]
        yield "decode speed / the baseline's", ours["decode_tok_per_s"] / theirs["decode_tok_per_s"]
        yield "speed with the prompt / the baseline's", theirs["seconds"] / ours["seconds"]
        extra_s = ours["stages"]["decode"]["busy_s"] - theirs["stages"]["decode"]["busy_s"]
        yield "more time checking records, % of the cores' time", 100 * extra_s / ours["threads"] / ours["seconds"]

    def prefill(self) -> Figures:
        job = self._prompt(LINEAR, PREFILL_TOKENS)
        run = self.runner.ours(job)
        yield "prefill, tok/s", run["prefill_tok_per_s"]
        yield from self._overlap(job)
        if self.runner.peer:
            tokens = self.peer_prefill_tokens
            rate = tokens / self.runner.theirs(self._prompt(LINEAR, tokens)).prefill_s
            yield f"peer on {tokens} tokens, tok/s", rate
            yield f"speed / peer's on {tokens} tokens", run["prefill_tok_per_s"] / rate
        yield from self._memory(run)

    def nibble(self) -> Figures:
        for name, job, key in (
            ("stream-8G", STREAM, "decode_tok_per_s"),
            ("stream-2G", replace(STREAM, budget="2G"), "decode_tok_per_s"),
            ("prefill", self._prompt(LINEAR, PREFILL_TOKENS), "prefill_tok_per_s"),
        ):
            rate = self.runner.ours(replace(job, model=NIBBLE))[key]
            yield f"{name}, tok/s", rate
            yield f"{name}, speed / VQ3R", rate / self.runner.ours(job)[key]

    def k3_below_trunk(self) -> Figures:
        yield from self.stream(replace(K3, budget="2G"), peer_can_run=False)
        same = self.runner.once("logits", lambda: self._logits("2G") == self._logits("12G"))
        yield "logits equal those at 12G, 1 if so", float(same)

    def balanced_disk(self) -> Figures:
        limit = round(self._demanded_bytes(STREAM) / self._compute_s(STREAM))
        with_hints, without = self._with_and_without_prefetch(str(limit))
        yield "--io-limit, GiB/s", limit / GIB
        yield "io_wait_s / without prefetch", with_hints["io_wait_s"] / without["io_wait_s"]
        yield "speed / without prefetch", with_hints["decode_tok_per_s"] / without["decode_tok_per_s"]

    def slow_disk(self) -> Figures:
        with_hints, without = self._with_and_without_prefetch("200M")
        yield "decode, tok/s", with_hints["decode_tok_per_s"]
        yield "speed / without prefetch", with_hints["decode_tok_per_s"] / without["decode_tok_per_s"]

    def long_prompt(self) -> Figures:
        short = self.runner.ours(self._prompt(LINEAR, PREFILL_TOKENS))
        run = self.runner.ours(self._prompt(LINEAR, 10 * PREFILL_TOKENS).plus("--ctx", "5248"))
        yield "prefill of 5,120 tokens, tok/s", run["prefill_tok_per_s"]
        yield "speed / at 512 tokens", run["prefill_tok_per_s"] / short["prefill_tok_per_s"]
        yield from self._memory(run)

    def long_context(self) -> Figures:
        run = self.runner.ours(self._prompt(LINEAR, 4096).plus("-n", "512", "--ctx", "4672", "--ignore-end"))
        yield "decode after 4,096 tokens, tok/s", run["decode_tok_per_s"]
        yield from self._memory(run)

    def floor(self) -> Figures:
        floor = self.runner.ask("plan", LINEAR, "--no-estimate")["floor_bytes"]
        run = self.runner.ours(Job(LINEAR, (CAPITAL, "-n", "8"), str(floor)))
        yield "budget, GiB", floor / GIB
        yield "decode, tok/s", run["decode_tok_per_s"]
        yield from self._memory(run)

    def clients(self) -> Figures:
        budget = self._roomy_budget(NIBBLE)
        rates = self.runner.once("clients", lambda: one_and_four(self.runner, NIBBLE, budget, self.pairs["clients"]))
        one, four = rates[self.runner.pair]
        yield "one at a time, tok/s", one.overall
        yield "four at once, tok/s", four.overall
        yield "four / one", four.overall / one.overall
        yield "four / one, prompts' time excluded", four.generating / one.generating

    def pressure(self) -> Figures:
        job = STREAM.plus("-n", "200", "--ignore-end")
        run = squeeze(self.runner, replace(job, budget=self._roomy_budget(LINEAR)))
        yield "taken by another process, GiB", run.taken_bytes / GIB
        yield "RSS before, GiB", run.rss_before_bytes / GIB
        yield "least RSS after, GiB", run.least_rss_bytes / GIB
        yield "text equals an undisturbed run's, 1 if so", float(run.output == self.runner.text(job))

    def _prompt(self, model: Model, tokens: int) -> Job:
        return Job(model, ("--file", str(self.runner.prose(model, tokens)), "-n", "1"), "8G")

    def _against_peer(self, job: Job, rate: float) -> Figures:
        if self.runner.peer:
            theirs = self.runner.theirs(job).tokens_per_s
            yield "peer, tok/s", theirs
            yield "speed / peer", rate / theirs

    def _overlap(self, job: Job) -> Figures:
        """Of the whole run, prompt included."""
        limits = self.runner.ask("bench", job.model, "--limits")["limits"]
        run = self.runner.ours(job)
        seconds, compute_s = run["seconds"], self._compute_s(job)
        disk_s = self._demanded_bytes(job) / limits["disk_bytes_per_s"]
        yield "disk, GiB/s" if limits["disk_direct"] else "page cache, GiB/s", limits["disk_bytes_per_s"] / GIB
        yield "time, s", seconds
        yield "of which waiting for reads, s", run["io_wait_s"]
        if run["decode_tokens"]:
            yield "of which taken by a virtual machine's host while generating, s", run["stolen_s"]
        yield "disk time, s", disk_s
        yield f"compute time ({self.compute_from}), s", compute_s
        yield f"overlap ({self.compute_from})", seconds / max(disk_s, compute_s)
        # The limit is a short probe, which a noisy disk can make slower than the run itself.
        own_disk_s = self._demanded_bytes(job) / run["bytes_read"] * run["stages"]["fetch"]["busy_s"]
        yield "overlap at the run's own read rate, if higher", seconds / max(min(disk_s, own_disk_s), compute_s)

    def _demanded_bytes(self, job: Job) -> int:
        return int(self.runner.ours(job.plus(*NO_PREFETCH), any_pair=True)["bytes_read"])

    def _compute_s(self, job: Job) -> float:
        """Waiting is taken off the cached run too, since RAM may not hold every expert."""
        if self.compute_from == "serial":
            run = self.runner.ours(job.plus("--serial"))
        else:
            run = self.runner.ours(replace(job, budget=self._roomy_budget(job.model), warm=True))
        return float(run["seconds"] - run["io_wait_s"])

    def _roomy_budget(self, model: Model) -> str:
        automatic = self.runner.once(("budget", model), lambda: self.runner.ask("plan", model, "--no-estimate"))
        return self.cached_budget or str(automatic["budget_bytes"])

    def _with_and_without_prefetch(self, limit: str) -> tuple[dict[str, Any], dict[str, Any]]:
        job = STREAM.plus("--io-limit", limit)
        return self.runner.ours(job), self.runner.ours(job.plus(*NO_PREFETCH))

    def _estimate(self, job: Job) -> dict[str, float]:
        isa = job.arguments[-2:] if "--isa" in job.arguments else ()
        return dict(self.runner.ask("plan", job.model, "--budget", job.budget, *isa)["estimate"])

    def _logits(self, budget: str) -> bytes:
        file = self.runner.scratch / "logits.f32"
        self.runner.ask("eval", K3_SLICE, CAPITAL, "--batch", "4", "--budget", budget, "--logits-out", file)
        return file.read_bytes()

    @staticmethod
    def _memory(run: dict[str, Any]) -> Figures:
        yield "peak RSS / budget", run["peak_rss_bytes"] / run["budget_bytes"]


@dataclass(frozen=True)
class Workload:
    summary: str
    models: set[Model]
    measure: Callable[[Workloads], Figures]


WORKLOADS = {
    "warm": Workload("32 tokens with every expert cached", {LINEAR}, lambda w: w.warm(WARM)),
    "warm-nibble": Workload(
        "the same on nibble experts; the peer keeps VQ3R",
        {LINEAR, NIBBLE},
        lambda w: w.warm(replace(WARM, model=NIBBLE)),
    ),
    "warm-avx2": Workload(
        "warm with --isa avx2; the peer keeps its own best", {LINEAR}, lambda w: w.warm(WARM.plus("--isa", "avx2"))
    ),
    "stream-8G": Workload("48 sampled tokens from a cold cache", {LINEAR}, lambda w: w.stream(STREAM)),
    "balanced-disk": Workload(
        "stream-8G, limited so that disk time is compute time", {LINEAR}, Workloads.balanced_disk
    ),
    "stream-2G": Workload("stream-8G in a budget of 2G", {LINEAR}, lambda w: w.stream(replace(STREAM, budget="2G"))),
    "baseline-warm": Workload("warm, against --baseline", {LINEAR}, lambda w: w.against_baseline(WARM)),
    "baseline-2G": Workload(
        "stream-2G, against --baseline", {LINEAR}, lambda w: w.against_baseline(replace(STREAM, budget="2G"))
    ),
    "prefill": Workload("a prompt of 512 tokens from a cold cache", {LINEAR}, Workloads.prefill),
    "nibble": Workload("stream-8G, stream-2G and prefill on nibble experts", {LINEAR, NIBBLE}, Workloads.nibble),
    "long-prompt": Workload("a prompt of 5,120 tokens", {LINEAR}, Workloads.long_prompt),
    "k3": Workload("12 tokens of eight K3 layers", {K3_SLICE}, lambda w: w.stream(K3)),
    "k3-2G": Workload("the same with the trunk streamed", {K3_SLICE}, Workloads.k3_below_trunk),
    "slow-disk": Workload("stream-8G at --io-limit 200M", {LINEAR}, Workloads.slow_disk),
    "long-context": Workload("512 tokens after a prompt of 4,096", {LINEAR}, Workloads.long_context),
    "floor": Workload("8 tokens in the smallest budget", {LINEAR}, Workloads.floor),
    "pressure": Workload("200 tokens while another process takes the free memory", {LINEAR}, Workloads.pressure),
    "clients": Workload("four clients of serve, together and in turn", {NIBBLE}, Workloads.clients),
}
