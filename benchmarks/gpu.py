"""The workloads on a GPU, beside a copy, eager PyTorch and torch.compile. See docs/cuda.md."""

import argparse
import dataclasses
import json
import math
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import restride as rs
import torch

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

Call = Callable[[], Any]


@dataclasses.dataclass
class Row:
    """Microseconds on the device, or for a tiny case on the host."""

    name: str
    should_double: bool
    is_right: bool
    restride: float
    eager: float
    compiled: float | None = None
    copy: float | None = None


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


class Bench:
    def __init__(self, device: torch.device, least_bytes: int, compile_seconds: float) -> None:
        self.device = device
        self.least_bytes = least_bytes
        self.compile_seconds = compile_seconds
        self.synchronize = torch.get_device_module(device).synchronize

    def _copy(self, moved: int) -> Call:
        source, target = torch.ones(
            2, moved // 2 // 512 * 512, dtype=torch.uint8, device=self.device
        )
        return lambda: target.copy_(source)

    def _host_time(self, call: Call, count: int = _HOST_CALLS) -> float:
        samples = []
        for _ in range(9):
            self.synchronize()
            start = time.perf_counter()
            for _ in range(count):
                call()
            samples.append((time.perf_counter() - start) / count)
        return 1e6 * statistics.median(samples)

    def _device_time(self, call: Call, copy: Call) -> float:
        if self.device.type == "cpu":
            return self._host_time(call, 1)
        samples = []
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        for _ in range(5):
            # The host gets ahead while these run, so the device does not wait for it.
            for _ in range(50):
                copy()
            start.record()
            for _ in range(4):
                call()
            end.record()
            end.synchronize()
            samples.append(start.elapsed_time(end) / 4)
        return 1e3 * statistics.median(samples)

    def _compiled(self, function: Callable[..., Any], arguments: list[Any]) -> Call | None:
        """None once the time for compiling is used up."""
        start = time.perf_counter()
        if self.compile_seconds <= 0:
            return None
        torch.compiler.reset()
        compiled = torch.compile(function, fullgraph=True, dynamic=False)
        compiled(*arguments)
        self.compile_seconds -= time.perf_counter() - start
        return lambda: compiled(*arguments)

    def measure(self, case: Case) -> Row:
        case, moved = (case, 0) if _is_tiny(case) else _scaled(case, self.least_bytes)
        job = Job(case)
        arguments = [_argument(spec, self.device) for spec in case.inputs.values()]
        count = sum(spec.count or 1 for spec in case.inputs.values())
        source = TorchDialect().expression(job.root)
        eager = job.define(f"return {source}", torch=torch)
        if not eager(*arguments).is_contiguous():
            eager = job.define(f"return {source}.contiguous()", torch=torch)
        if case.group == "chain":
            ours = rs.fuse(eager)
        else:
            ours = job.define(f"return {eager_call(job.root)}", np=np, rs=rs)

        copy = self._copy(moved)

        def timed(call: Call) -> float:
            return self._device_time(call, copy) if moved else self._host_time(call)

        row = Row(
            case.name,
            should_double=case.group == "chain"
            or "wrap" in case.expression
            or count > _MANY_INPUTS,
            is_right=torch.equal(ours(*arguments), eager(*arguments)),
            restride=timed(lambda: ours(*arguments)),
            eager=timed(lambda: eager(*arguments)),
        )
        if moved:
            row.copy = timed(copy)
            if count <= _MAX_COMPILED_INPUTS and (compiled := self._compiled(eager, arguments)):
                row.compiled = timed(compiled)
        return row


def _line(row: Row) -> str:
    efficiency = f"{row.copy / row.restride:.0%}" if row.copy else "host"
    compiled = f"{row.compiled / row.restride:.2f}x" if row.compiled else "-"
    return (
        f"{row.name:22}{row.restride:10.1f}{efficiency:>10}{row.eager / row.restride:9.2f}x"
        f"{compiled:>10}{'' if row.is_right else '  WRONG RESULT'}"
    )


def _verdicts(rows: list[Row]) -> Iterator[str]:
    def verdict(measure: str, value: float, least: float, name: str = "") -> str:
        word = "met   " if value >= least else "MISSED"
        return f"{word} {measure}: {value:.2f} {name}(target {least:.2f})"

    def worst(measure: str, ratios: dict[str, float], least: float) -> Iterator[str]:
        if ratios:
            name = min(ratios, key=ratios.__getitem__)
            yield verdict(f"{measure}, worst of {len(ratios)}", ratios[name], least, f"{name} ")

    efficiencies = {r.name: r.copy / r.restride for r in rows if r.copy}
    if efficiencies:
        yield verdict("efficiency, mean", statistics.geometric_mean(efficiencies.values()), 0.85)
    yield from worst("efficiency", efficiencies, 0.6)
    speed_ups = {r.name: r.eager / r.restride for r in rows if r.copy}
    yield from worst("speed-up on eager", speed_ups, 1 / 1.1)
    doubling = {r.name: speed_ups[r.name] for r in rows if r.copy and r.should_double}
    yield from worst("speed-up on eager chains, wrap pads and many inputs", doubling, 2)
    compiled = {r.name: r.compiled / r.restride for r in rows if r.compiled}
    yield from worst("speed-up on torch.compile", compiled, 1)
    host = {r.name: r.eager / r.restride for r in rows if r.name == "tiny_cat"}
    yield from worst("speed-up on torch.cat's host time", host, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cuda", help="cpu is a rehearsal")
    parser.add_argument("--cases", default="", help="a regular expression for their names")
    parser.add_argument("--compile-seconds", type=float, default=180, help="in all")
    parser.add_argument("--output", type=Path, default="build/gpu.json")
    options = parser.parse_args()
    machine, least_bytes = "a rehearsal on the CPU", 1
    if options.device.type == "cuda":
        properties = torch.cuda.get_device_properties(options.device)
        machine, least_bytes = properties.name, _CACHES_MOVED * properties.L2_cache_size
    print(f"{machine}, PyTorch {torch.__version__}, {rs.info()}")
    print(f"{'case':22}{'µs':>10}{'of a copy':>10}{'vs eager':>10}{'vs compile':>11}")

    bench = Bench(options.device, least_bytes, options.compile_seconds)
    rows = []
    # Chains go first, since they matter most to the comparison with torch.compile.
    for case in sorted(WORKLOADS, key=lambda case: case.group != "chain"):
        if re.search(options.cases, case.name):
            rows.append(bench.measure(case))
            print(_line(rows[-1]), flush=True)
    print("", *_verdicts(rows), sep="\n")
    options.output.parent.mkdir(parents=True, exist_ok=True)
    results = {"machine": machine, "rows": list(map(dataclasses.asdict, rows))}
    options.output.write_text(json.dumps(results, indent=1))
    sys.exit(not all(row.is_right for row in rows))


if __name__ == "__main__":
    main()
