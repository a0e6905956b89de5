"""The workloads on a GPU, beside a copy, eager PyTorch and torch.compile. See docs/cuda.md."""

import argparse
import dataclasses
import json
import math
import re
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import restride as rs
import torch

from . import journal
from .case import Case, Input
from .contenders.job import Job
from .contenders.restride import eager_call
from .graph import moved_bytes, trace
from .spelling import TorchDialect
from .workloads import WORKLOADS

_CACHES_MOVED = 8  # a case moves this many times the L2 cache
_MANY_INPUTS = 16
_MAX_COMPILED_INPUTS = 64  # more take minutes to compile
_HOST_CALLS = 200  # too few to fill the queue of launches, which would make the host wait
_MAX_BALLAST_COPIES = 512  # likewise

Call = Callable[[], Any]


@dataclasses.dataclass
class Times:
    """Microseconds of one call."""

    restride: float
    eager: float
    copy: float | None = None
    compiled: float | None = None


@dataclasses.dataclass
class Row:
    name: str
    backward: bool
    should_double: bool
    is_right: bool
    host: Times  # At the workload's own size.
    own: Times  # On the device, at that size.
    enlarged: Times | None  # On the device, at a size that the cache cannot hold.
    compile_seconds: float


def _is_tiny(case: Case) -> bool:
    return case.name.startswith("tiny")


def _scaled(case: Case, least_bytes: int) -> tuple[Case, int]:
    """The case with a longer first axis, and the bytes that it then moves."""
    root = trace(case)
    moved = moved_bytes(root)
    factor = math.ceil(least_bytes / moved) | 1  # Odd, so that an odd side stays odd.
    inputs = {
        name: dataclasses.replace(spec, shape=(factor * spec.shape[0], *spec.shape[1:]))
        for name, spec in case.inputs.items()
    }
    large = dataclasses.replace(case, inputs=inputs)
    return large, factor * (moved - root.nbytes) + trace(large).nbytes


def _argument(spec: Input, device: torch.device) -> Any:
    def tensor() -> torch.Tensor:
        dtype = getattr(torch, spec.dtype)
        return torch.empty(spec.shape, dtype=dtype, device=device).random_(1, 100)

    return [tensor() for _ in range(spec.count)] if spec.count else tensor()


def _functions(case: Case) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The case in restride and in eager PyTorch."""
    job = Job(case)
    source = TorchDialect().expression(job.root)
    eager = job.define(f"return {source}", torch=torch)
    outline = [_argument(spec, torch.device("meta")) for spec in case.inputs.values()]
    if not eager(*outline).is_contiguous():
        eager = job.define(f"return {source}.contiguous()", torch=torch)
    if case.group == "chain":
        return rs.fuse(eager), eager
    return job.define(f"return {eager_call(job.root)}", np=np, rs=rs), eager


def _has_backward(case: Case) -> bool:
    """PyTorch's gradient of a lone concat, stack or transpose is a view, which moves nothing."""
    floats = all("float" in spec.dtype for spec in case.inputs.values())
    return floats and (case.group == "chain" or trace(case).op in ("pad", "slice", "neg"))


def _input_count(case: Case) -> int:
    return sum(spec.count or 1 for spec in case.inputs.values())


class Trial:
    """A case at one size and in one direction, with its data on the device."""

    def __init__(self, case: Case, moved: int, backward: bool, device: torch.device) -> None:
        self.arguments = [_argument(spec, device) for spec in case.inputs.values()]
        self.moved = moved
        self.gradient = None
        ours, self.eager_function = _functions(case)
        if backward:
            # Small integers, whose sums are exact in any order.
            self.gradient = torch.empty_like(ours(*self.arguments)).random_(1, 8)
            self.moved = sum(x.nbytes for x in (self.gradient, *self.arguments))
            for x in self.arguments:
                x.requires_grad_()
        self.ours, self.eager = self.call_of(ours), self.call_of(self.eager_function)

    def call_of(self, function: Callable[..., Any]) -> Call:
        """It returns a sequence of tensors."""
        if self.gradient is None:
            return lambda: (function(*self.arguments),)
        result = function(*self.arguments)
        return lambda: torch.autograd.grad(result, self.arguments, self.gradient, retain_graph=True)

    def is_right(self) -> bool:
        return all(torch.equal(a, b) for a, b in zip(self.ours(), self.eager(), strict=True))


class Bench:
    def __init__(self, device: torch.device, least_bytes: int) -> None:
        self.device = device
        self.least_bytes = least_bytes
        self.synchronize = torch.get_device_module(device).synchronize
        self.ballast = self._copy(least_bytes)

    def _copy(self, moved: int) -> Call:
        size = max(moved // 2 // 512, 1) * 512
        source, target = torch.ones(2, size, dtype=torch.uint8, device=self.device)
        return lambda: target.copy_(source)

    def _host_time(self, call: Call, count: int) -> float:
        samples = []
        for _ in range(9):
            self.synchronize()
            start = time.perf_counter()
            for _ in range(count):
                call()
            samples.append((time.perf_counter() - start) / count)
        return 1e6 * statistics.median(samples)

    def _device_time(self, call: Call, count: int) -> float:
        """The calls are queued behind some long copies, so the device never waits for the host."""
        if self.device.type == "cpu":
            return self._host_time(call, 1)
        samples: list[float] = []
        copies = 16
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        while len(samples) < 5:
            for _ in range(copies):
                self.ballast()
            start.record()
            for _ in range(count):
                call()
            end.record()
            host_fell_behind = start.query()
            end.synchronize()
            if host_fell_behind and copies < _MAX_BALLAST_COPIES:
                copies *= 2
            else:
                samples.append(start.elapsed_time(end) / count)
        return 1e3 * statistics.median(samples)

    def _device_times(self, trial: Trial, count: int) -> Times:
        calls = (trial.ours, trial.eager, self._copy(trial.moved))
        return Times(*(self._device_time(call, count) for call in calls))

    def measure(self, name: str, case: Case, backward: bool, may_compile: bool) -> Row:
        trial = Trial(*_scaled(case, 1), backward, self.device)
        host_calls = _HOST_CALLS if _is_tiny(case) else 1
        row = Row(
            name,
            backward,
            should_double=case.group == "chain"
            or "wrap" in case.expression
            or _input_count(case) > _MANY_INPUTS,
            is_right=trial.is_right(),
            host=Times(*(self._host_time(call, host_calls) for call in (trial.ours, trial.eager))),
            own=self._device_times(trial, count=10),
            enlarged=None,
            compile_seconds=0,
        )
        if _is_tiny(case):
            return row

        trial = Trial(*_scaled(case, self.least_bytes), backward, self.device)
        row.is_right &= trial.is_right()
        row.enlarged = self._device_times(trial, count=4)
        if may_compile and not backward and _input_count(case) <= _MAX_COMPILED_INPUTS:
            start = time.perf_counter()
            torch.compiler.reset()
            call = trial.call_of(torch.compile(trial.eager_function, fullgraph=True, dynamic=False))
            call()
            row.compile_seconds = time.perf_counter() - start
            row.enlarged.compiled = self._device_time(call, count=4)
        return row


_HEADING = f"""{"":30}{"on the host":>18}{"at its own size":>28}{"enlarged":>39}
{"case":30}{"µs  vs eager":>18}{"µs of a copy  vs eager":>28}\
{"µs of a copy  vs eager vs compile":>39}"""


def _line(row: Row) -> str:
    line = f"{row.name:30}"
    for times in filter(None, (row.host, row.own, row.enlarged)):
        line += f"{times.restride:8.1f}"
        line += f"{times.copy / times.restride:10.0%}" if times.copy else ""
        line += f"{times.eager / times.restride:9.2f}x"
        line += f"{times.compiled / times.restride:10.2f}x" if times.compiled else ""
    return line + ("" if row.is_right else "  WRONG RESULT")


def _verdicts(rows: list[Row]) -> Iterator[str]:
    def verdict(measure: str, value: float, least: float, name: str = "") -> str:
        word = "met   " if value >= least else "MISSED"
        return f"{word} {measure}: {value:.2f} {name}(target {least:.2f})"

    def worst(measure: str, ratios: dict[str, float], least: float) -> Iterator[str]:
        if ratios:
            name = min(ratios, key=ratios.__getitem__)
            yield verdict(f"{measure}, worst of {len(ratios)}", ratios[name], least, f"{name} ")

    for direction, backward in [("forward", False), ("backward", True)]:
        large = {r.name: r.enlarged for r in rows if r.enlarged and r.backward == backward}
        efficiencies = {name: t.copy / t.restride for name, t in large.items() if t.copy}
        if efficiencies:
            mean = statistics.geometric_mean(efficiencies.values())
            yield verdict(f"{direction} efficiency, mean", mean, 0.85)
        yield from worst(f"{direction} efficiency", efficiencies, 0.6)
    large = {r.name: r.enlarged for r in rows if r.enlarged}
    speed_ups = {name: t.eager / t.restride for name, t in large.items()}
    yield from worst("speed-up on eager", speed_ups, 1 / 1.1)
    own = {r.name: r.own.eager / r.own.restride for r in rows}
    yield from worst("speed-up on eager at the workloads' own sizes", own, 1 / 1.1)
    doubling = {r.name: speed_ups[r.name] for r in rows if r.enlarged and r.should_double}
    yield from worst("speed-up on eager chains, wrap pads and many inputs", doubling, 2)
    compiled = {name: t.compiled / t.restride for name, t in large.items() if t.compiled}
    yield from worst("speed-up on torch.compile", compiled, 1)
    host = {r.name: r.host.eager / r.host.restride for r in rows if r.name == "tiny_cat"}
    yield from worst("speed-up on torch.cat's host time", host, 1)


def _save(file: Path, machine: str, rows: list[Row]) -> None:
    """In one step, so that a process that is stopped leaves no half of a file."""
    draft = file.with_suffix(".draft")
    results = {"machine": machine, "rows": list(map(dataclasses.asdict, rows))}
    draft.write_text(json.dumps(results, indent=1))
    draft.replace(file)


def _load(file: Path) -> list[Row]:
    return [
        Row(**{key: Times(**item) if type(item) is dict else item for key, item in row.items()})
        for row in json.loads(file.read_text())["rows"]
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cuda", help="cpu is a rehearsal")
    parser.add_argument("--cases", default="", help="a regular expression for their names")
    parser.add_argument("--compile-seconds", type=float, default=150, help="in all")
    parser.add_argument("--output", type=Path, default="build/gpu.json")
    options = parser.parse_args()
    machine, least_bytes = "a rehearsal on the CPU", 1
    if options.device.type == "cuda":
        properties = torch.cuda.get_device_properties(options.device)
        machine, least_bytes = properties.name, _CACHES_MOVED * properties.L2_cache_size
    print(f"{machine}, PyTorch {torch.__version__}, {rs.info()}", _HEADING, sep="\n")

    begun = journal.begun_cases()
    rows = _load(options.output) if begun else []
    options.output.parent.mkdir(parents=True, exist_ok=True)
    _save(options.output, machine, rows)
    bench = Bench(options.device, least_bytes)
    failed = False
    # Chains go first, since they matter most to the comparison with torch.compile.
    for case in sorted(WORKLOADS, key=lambda case: case.group != "chain"):
        for backward in (False, True)[: 1 + _has_backward(case)]:
            name = case.name + " backward" * backward
            if name in begun or not re.search(options.cases, name):
                continue
            journal.begin(name)
            may_compile = sum(row.compile_seconds for row in rows) < options.compile_seconds
            try:
                rows.append(bench.measure(name, case, backward, may_compile))
            except Exception:
                print(f"FAILED: {name}", traceback.format_exc(), sep="\n")
                if not journal.is_usable(options.device):
                    sys.exit(1)
                failed = True
            else:
                print(_line(rows[-1]), flush=True)
                _save(options.output, machine, rows)
    print("", *_verdicts(rows), sep="\n")
    sys.exit(failed or not all(row.is_right for row in rows))


if __name__ == "__main__":
    main()
