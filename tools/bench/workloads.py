"""The workloads. Each yields the figures of one pair; a ratio is always of runs from the same pair."""

import json
import tempfile
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

from bench.clients import one_and_four
from bench.models import FEW_EXPERTS, GIB, GRANITE, K3_SLICE, LINEAR, MANY_EXPERTS, NIBBLE, BenchmarkError, Model
from bench.noise_state import write_noise_state
from bench.pressure import squeeze
from bench.runner import Job, Runner
from bench.slices import SLICES
from bench.stall import CONTEXT, PROMPT_TOKENS, stalls
from bench.targets import ESTIMATE, SAME_TEXT

Figures = Iterator[tuple[str, float]]
T = TypeVar("T")

CAPITAL = "The capital of France is"
PARSER = "Write a C function that parses a JSON array of integers and explain its edge cases."
SAMPLED = ("--temp", "1", "--seed", "1")
NO_PREFETCH = ("--prefetch-distance=0",)
PREFILL_TOKENS = 512

WARM = Job(LINEAR, (CAPITAL, "-n", "32"), "12G", warm=True)
STREAM = Job(LINEAR, (PARSER, "-n", "48", *SAMPLED), "8G")
K3 = Job(K3_SLICE, (CAPITAL, "-n", "12", *SAMPLED), "8G")
LONG = Job(LINEAR, (PARSER, "-n", "160", *SAMPLED), "8G")
PROSE = Job(GRANITE, ("Explain how a bicycle stays upright.", "-n", "150"), "3G")
GRANITE_STREAM = PROSE.plus("--cache", "180M")
DEEP_POSITIONS = (3200, 32000)


def edit_request() -> str:
    code = (Path(__file__).parent / "edit_sample.txt").read_text()
    return (
        f"```python\n{code}```\n\nRename `stock` to `counts` in this code. Reply with all of the code and nothing else."
    )


@dataclass
class Workloads:
    runner: Runner
    pairs: dict[str, int]
    cached_budget: str | None
    compute_from: str
    peer_prefill_tokens: int
    routing: Path | None
    only_targets: bool  # leaves out the runs that no target needs

    def warm(self, job: Job) -> Figures:
        run = self.runner.ours(job)
        rate = run["decode_tok_per_s"]
        yield "decode, tok/s", rate
        yield "experts read, should be 0", run["experts_missed"] + run["experts_prefetched"]
        yield from self._against_peer(WARM, rate)
        if self.runner.peer:
            yield "experts the peer read, should be 0", self.runner.theirs(WARM).missed
        limits = self._limits(job.model)
        yield "RAM, GiB/s", limits["ram_bytes_per_s"] / GIB
        yield "time / memory time", 1 / rate / limits["memory_s_per_token"]
        yield ESTIMATE, self._estimate(job)["cached_tok_per_s"] / rate
        yield from self._memory(run)

    def stream(self, job: Job, *, peer_can_run: bool = True) -> Figures:
        run = self.runner.ours(job)
        rate = run["decode_tok_per_s"]
        yield "decode, tok/s", rate
        yield from self._overlap(job)
        if not self.only_targets:
            if peer_can_run:
                yield from self._against_peer(job, rate)
            yield "speed / --serial", rate / self.runner.ours(job.plus("--serial"))["decode_tok_per_s"]
        yield from self._against_estimate(job, run)
        yield from self._memory(run)

    def long(self, job: Job) -> Figures:
        run = self.runner.ours(job)
        yield "decode, tok/s", run["decode_tok_per_s"]
        yield "read, GiB", run["drive_bytes"] / GIB
        yield from self._against_peer(LONG, run["decode_tok_per_s"])
        if self.runner.peer and (theirs := self.runner.theirs(LONG).drive_bytes):
            yield "bytes read / peer's", run["drive_bytes"] / theirs
        yield from self._against_estimate(job, run)
        yield from self._memory(run)

    def balanced(self, job: Job) -> Figures:
        """The serial run reads just what is demanded, so it also shows how well the limit was chosen."""
        compute_s = yield from self._compute_s(job)
        limit = round(self._demanded_bytes(job) / compute_s)
        limited = job.plus("--io-limit", str(limit))
        run, serial = self.runner.ours(limited), self.runner.ours(limited.plus("--serial"))
        yield "--io-limit, GiB/s", limit / GIB
        yield "share of --serial's time spent waiting, 0.5 if balanced", serial["io_wait_s"] / serial["seconds"]
        yield "decode, tok/s", run["decode_tok_per_s"]
        yield "speed / --serial", serial["seconds"] / run["seconds"]
        yield from self._against_estimate(limited, run)

    def nvme(self) -> Figures:
        replay = next(self.runner.binary.parent.rglob("replay_nvme"), None)
        if not replay or not self.routing:
            raise BenchmarkError("it needs --routing, and the build's replay_nvme target")
        result = json.loads(self.runner.execute(replay, self.routing).output)
        yield "share of the drive's time on reads that are used", result["useful_share"]

    def stall(self) -> Figures:
        each, alone_s = self.runner.once("stall", lambda: stalls(self.runner, LINEAR, PARSER, self.pairs["stall"]))
        stall = each[self.runner.pair]
        yield "usual gap, s", stall.usual_gap_s
        yield "longest gap, in usual tokens", stall.longest_gap_s / stall.usual_gap_s
        yield "prompt alone, tok/s", PROMPT_TOKENS / alone_s
        yield "prompt's time / alone", stall.prompt_s / alone_s
        yield ESTIMATE, self._estimate(STREAM.plus("--ctx", str(CONTEXT)))["tok_per_s"] * stall.usual_gap_s

    def drafts(self, job: Job) -> Figures:
        order = self._in_turns("off", "auto")
        runs = {draft: self.runner.ours(replace(job, warm=True).plus("--draft", draft)) for draft in order}
        rate, plain_rate = runs["auto"]["decode_tok_per_s"], runs["off"]["decode_tok_per_s"]
        yield "tokens", runs["auto"]["tokens"]
        yield "decode, tok/s", rate
        yield "speed / --draft off" + (", AVX-512" if runs["off"]["isa"] == "avx512" else ""), rate / plain_rate
        yield SAME_TEXT, float(runs["auto"]["output"] == runs["off"]["output"])
        midway = runs["off"]["prompt_tokens"] + runs["off"]["tokens"] // 2
        yield ESTIMATE, self._estimate(job.plus("--ctx", str(midway)))["full_ctx_tok_per_s"] / plain_rate

    def schema(self) -> Figures:
        """Noise seldom keeps to this pattern, so most tokens need the mask, and none is forced."""
        file = self.runner.scratch / "schema.json"
        file.write_text(json.dumps({"type": "string", "pattern": "^[a-z]{1000,}$"}))
        free = replace(WARM, model=NIBBLE).plus(*SAMPLED, "--ignore-end")
        held = free.plus("--schema", str(file))
        rates = {job: self.runner.ours(job)["decode_tok_per_s"] for job in self._in_turns(held, free)}
        yield "a token's time / without a schema", rates[free] / rates[held]

    def deep(self) -> Figures:
        for position in DEEP_POSITIONS:
            job, run = self._at_position(GRANITE, position)
            rate, limits = run["decode_tok_per_s"], self._limits(GRANITE)
            plan = self.runner.ask("plan", GRANITE, "--ctx", run["prompt_tokens"] + 16, "--no-estimate")
            memory_s = limits["memory_s_per_token"] + plan["state_bytes"] / limits["ram_bytes_per_s"]
            yield f"decode at {position:,}, tok/s", rate
            yield f"time / memory time at {position:,}", 1 / rate / memory_s
            yield f"{ESTIMATE} at {position:,}", self._estimate(job)["full_ctx_tok_per_s"] / rate
            yield f"peak RSS / budget at {position:,}", run["peak_rss_bytes"] / run["budget_bytes"]

    def sparse(self, model: Model) -> Figures:
        job = Job(model, (CAPITAL, "-n", "32", *SAMPLED, "--ignore-end"), "6G")
        rate = self.runner.ours(replace(job, warm=True))["decode_tok_per_s"]
        yield "cached, tok/s", rate
        yield "time / memory time", 1 / rate / self._limits(model)["memory_s_per_token"]
        experts = self.runner.ask("plan", model, "--no-estimate")["expert_bytes"]
        yield from self._overlap(job.plus("--cache", str(experts // 8)))
        early, late = (self._at_position(model, position)[1]["decode_tok_per_s"] for position in DEEP_POSITIONS)
        yield "decode at 3,200, tok/s", early
        yield "time at 32,000 / at 3,200", early / late
        yield from self.floor(model)

    def against_baseline(self, job: Job) -> Figures:
        runs = {baseline: self.runner.ours(job, baseline=baseline) for baseline in self._in_turns(True, False)}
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
        if not self.only_targets:
            yield from self._overlap(job)
        if self.runner.peer:
            tokens = self.peer_prefill_tokens
            rate = tokens / self.runner.theirs(self._prompt(LINEAR, tokens)).prefill_s
            yield f"peer on {tokens} tokens, tok/s", rate
            yield "speed / peer", run["prefill_tok_per_s"] / rate
        yield ESTIMATE, self._estimate(job)["prompt_tok_per_s"] / run["prefill_tok_per_s"]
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

    def slow_disk(self) -> Figures:
        job = STREAM.plus("--io-limit", "200M")
        with_hints, without = self.runner.ours(job), self.runner.ours(job.plus(*NO_PREFETCH))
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

    def floor(self, model: Model = LINEAR) -> Figures:
        floor = self.runner.ask("plan", model, "--no-estimate")["floor_bytes"]
        run = self.runner.ours(Job(model, (CAPITAL, "-n", "8"), str(floor)))
        yield "floor, GiB", floor / GIB
        yield "decode at the floor, tok/s", run["decode_tok_per_s"]
        yield from self._memory(run)

    def clients(self) -> Figures:
        budget = self._roomy_budget(NIBBLE)
        rates = self.runner.once("clients", lambda: one_and_four(self.runner, NIBBLE, budget, self.pairs["clients"]))
        one, four = rates[self.runner.pair]
        yield "one at a time, tok/s", one.overall
        yield "four at once, tok/s", four.overall
        yield "four / one", four.overall / one.overall
        yield "four / one, prompts' time excluded", four.generating / one.generating
        yield ESTIMATE, self._estimate(Job(NIBBLE, ("--ctx", "256"), budget))["cached_tok_per_s"] / one.generating

    def many_experts(self) -> Figures:
        """The experts are tiny, so that the cost of keeping them shows. Half fit, so that they are evicted too."""
        layer_s = []
        for model in (FEW_EXPERTS, MANY_EXPERTS):
            cache = self.runner.ask("info", model)["expert_bytes"] // 2
            run = self.runner.ours(
                Job(model, (CAPITAL, "-n", "100", "--ignore-end", *SAMPLED, "--cache", str(cache)), "3G")
            )
            layer_s.append((1 / run["decode_tok_per_s"]) / model.config["num_hidden_layers"])
        yield "a layer's time with 2,500 experts, µs", layer_s[0] * 1e6
        yield "with 25,000 / with 2,500", layer_s[1] / layer_s[0]

    def pressure(self) -> Figures:
        job = STREAM.plus("-n", "200", "--ignore-end")
        run = squeeze(self.runner, replace(job, budget=self._roomy_budget(LINEAR)))
        yield "taken by another process, GiB", run.taken_bytes / GIB
        yield "RSS before, GiB", run.rss_before_bytes / GIB
        yield "least RSS after, GiB", run.least_rss_bytes / GIB
        yield "text equals an undisturbed run's, 1 if so", float(run.output == self.runner.text(job))

    def _in_turns(self, one: T, other: T) -> tuple[T, T]:
        """Two sides take turns to go first, since the second finds the drive's own cache warmer."""
        return (other, one) if self.runner.pair % 2 else (one, other)

    def _prompt(self, model: Model, tokens: int) -> Job:
        return Job(model, ("--file", str(self.runner.prose(model, tokens)), "-n", "1"), "8G")

    def _at_position(self, model: Model, position: int) -> tuple[Job, dict[str, Any]]:
        prompt = self.runner.prose(model, position + 2)
        with tempfile.TemporaryDirectory(dir=self.runner.directory) as state:
            write_noise_state(self.runner, model, prompt, position, Path(state))
            preloads = () if model.published_as else ("--usage", str(self.runner.every_expert(model)))
            arguments = ("--file", str(prompt), "--raw", "-n", "33", "--ignore-end", "--ctx", str(position + 64))
            job = Job(model, (*arguments, "--state-dir", state, *preloads), "6G", warm=not preloads)
            return job, self.runner.ours(job)

    def _against_peer(self, job: Job, rate: float) -> Figures:
        if self.runner.peer:
            theirs = self.runner.theirs(job).tokens_per_s
            yield "peer, tok/s", theirs
            yield "speed / peer", rate / theirs

    def _overlap(self, job: Job) -> Figures:
        """Of the whole run, prompt included."""
        limits = self._limits(job.model)
        run = self.runner.ours(job)
        seconds = run["seconds"]
        compute_s = yield from self._compute_s(job)
        # The limit is a short probe, which a noisy disk can make slower than the run itself.
        own_rate = run["bytes_read"] / run["stages"]["fetch"]["busy_s"]
        disk_s = self._demanded_bytes(job) / max(limits["disk_bytes_per_s"], own_rate)
        yield "disk, GiB/s" if limits["disk_direct"] else "page cache, GiB/s", limits["disk_bytes_per_s"] / GIB
        yield "the run's own read rate, GiB/s", own_rate / GIB
        yield "bytes read / without prefetch", run["bytes_read"] / self._demanded_bytes(job)
        yield "time, s", seconds
        yield "of which waiting for reads, s", run["io_wait_s"]
        yield "of which on new pages, checks and tables, s", run["stages"]["decode"]["busy_s"] / run["threads"]
        if run["decode_tokens"]:
            yield "of which taken by a virtual machine's host while generating, s", run["stolen_s"]
        yield "disk time, s", disk_s
        yield f"overlap ({self.compute_from})", seconds / max(disk_s, compute_s)

    def _demanded_bytes(self, job: Job) -> int:
        return int(self.runner.ours(job.plus(*NO_PREFETCH), any_pair=True)["bytes_read"])

    def _compute_s(self, job: Job) -> Generator[tuple[str, float], None, float]:
        """Where RAM cannot hold every expert, the cached run's waiting is taken off too, but not its work on reads."""
        if self.compute_from == "serial":
            run = self.runner.ours(job.plus("--serial"))
        else:
            is_capped = job.arguments[-2] == "--cache"
            roomy = (
                replace(job, arguments=job.arguments[:-2])
                if is_capped
                else replace(job, budget=self._roomy_budget(job.model))
            )
            run = self.runner.ours(replace(roomy, warm=True))
            yield "experts that the cached run read, should be 0", run["experts_missed"] + run["experts_prefetched"]
        compute_s = float(run["seconds"] - run["io_wait_s"])
        yield f"compute time ({self.compute_from}), s", compute_s
        return compute_s

    def _roomy_budget(self, model: Model) -> str:
        automatic = self.runner.once(("budget", model), lambda: self.runner.ask("plan", model, "--no-estimate"))
        return self.cached_budget or str(automatic["budget_bytes"])

    def _limits(self, model: Model) -> dict[str, float]:
        return dict(self.runner.ask("bench", model, "--limits")["limits"])

    def _against_estimate(self, job: Job, run: dict[str, Any]) -> Figures:
        yield ESTIMATE, self._estimate(job)["tok_per_s"] / run["decode_tok_per_s"]

    def _estimate(self, job: Job) -> dict[str, float]:
        planned = ("--isa", "--cache", "--ctx", "--io-limit")
        flags = [word for pair in pairwise(job.arguments) if pair[0] in planned for word in pair]
        return dict(self.runner.ask("plan", job.model, "--budget", job.budget, *flags)["estimate"])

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
    "long-8G": Workload("160 such tokens, with the bytes read", {LINEAR}, lambda w: w.long(LONG)),
    "long-8G-nibble": Workload(
        "the same on nibble experts; the peer keeps VQ3R",
        {LINEAR, NIBBLE},
        lambda w: w.long(replace(LONG, model=NIBBLE)),
    ),
    "balanced-8G": Workload("long-8G, limited so that disk time is compute time", {LINEAR}, lambda w: w.balanced(LONG)),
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
    "many-experts": Workload(
        "a layer's time with 25,000 tiny experts and with 2,500", {FEW_EXPERTS, MANY_EXPERTS}, Workloads.many_experts
    ),
    "stall": Workload("one client generates while another sends 2,048 tokens", {LINEAR}, Workloads.stall),
    "nvme": Workload("the pipeline alone replays --routing on a simulated fast drive", set(), Workloads.nvme),
    "granite-stream": Workload(
        "150 tokens of a trained model, a quarter cached",
        {GRANITE},
        lambda w: w.stream(GRANITE_STREAM, peer_can_run=False),
    ),
    "balanced-granite": Workload(
        "the same, limited so that disk time is compute time", {GRANITE}, lambda w: w.balanced(GRANITE_STREAM)
    ),
    "edit": Workload(
        "60 lines of code back with a name changed, against --draft off",
        {GRANITE},
        lambda w: w.drafts(Job(GRANITE, (edit_request(), "-n", "600"), "3G")),
    ),
    "prose": Workload("150 tokens of prose, against --draft off", {GRANITE}, lambda w: w.drafts(PROSE)),
    "schema": Workload("32 sampled tokens held to a schema, with the experts cached", {NIBBLE}, Workloads.schema),
    "deep": Workload("a token at position 3,200 and at 32,000, after a state of noise", {GRANITE}, Workloads.deep),
} | {
    name: Workload(
        "eight layers: cached, streamed, deep, at the floor", {model}, partial(Workloads.sparse, model=model)
    )
    for name, model in SLICES.items()
}
