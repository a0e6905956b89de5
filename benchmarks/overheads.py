"""What restride costs apart from moving bytes. This runs in restride's process."""

import statistics
import time
from collections.abc import Sequence

import numpy as np
import restride as rs

from .case import Array, Case
from .contenders.job import Job
from .memory import peak_growth
from .native import library
from .timing import Run, interleaved_medians, repeated

INPUT_COUNTS = (1_000, 10_000, 100_000)


def _median(run: Run) -> float:
    return interleaved_medians([run])[0]


def _first_call_seconds() -> float:
    @rs.fuse
    def rotate_half(x: Array) -> Array:
        half = x.shape[-1] // 2
        return np.concatenate([-x[..., half:], x[..., :half]], -1)

    seconds = []
    for x in [
        np.ones((1, heads, n, 16), np.float32) for heads in range(1, 11) for n in range(1, 21)
    ]:
        start = time.perf_counter()
        rotate_half(x)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def _seconds_per_input(count: int) -> float:
    """Beyond a copy of the same bytes."""
    whole = np.ones(16 * count, np.float32)
    rows, out = [row.copy() for row in whole.reshape(count, 16)], np.empty_like(whole)
    joined = _median(repeated(lambda: rs.concat(rows, out=out)))
    return (joined - _median(repeated(lambda: rs.copy(whole, out=out)))) / count


def _extra_bytes() -> float:
    """How far a pad of 64 MiB raises the peak of resident memory beyond its output."""
    x, results = np.ones((256, 256, 256), np.float32), []
    growth = peak_growth(lambda: results.append(rs.pad(x, 1, "wrap")))
    return max(growth - results[0].nbytes, 0)


def _chain_costs(chains: Sequence[Case]) -> dict[str, float]:
    plans = [
        rs.fuse(job.define(f"return {job.case.expression}", np=np)).plan(*job.arguments)
        for job in map(Job, chains)
    ]
    return {
        "first_call_seconds": _first_call_seconds(),
        "most_passes": max(plan.passes for plan in plans),
        "most_workspace_bytes": max(plan.workspace_bytes for plan in plans),
    }


def measure(chains: Sequence[Case]) -> dict[str, float]:
    return {
        **{f"seconds_per_input_{count}": _seconds_per_input(count) for count in INPUT_COUNTS},
        "tiny_run_seconds": _median(library.run_tiny_plan),
        "planning_seconds": _median(library.plan_new_shapes),
        "extra_bytes": _extra_bytes(),
        **(_chain_costs(chains) if chains else {}),
    }
