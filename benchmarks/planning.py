"""`make bench-planning`: how a function's first call grows with its inputs, outputs and rank."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import restride as rs

from .memory import peak_growth

Call = Callable[[], object]


def _rows(count: int) -> list[Any]:
    return list(np.ones((count, 16), np.float32))


def reversed_rows_of_a_stack(count: int) -> Call:
    rows, fused = _rows(count), rs.fuse(lambda xs: np.stack([r[::-1] for r in np.stack(xs)]))
    return lambda: fused(rows)


def parts_of_a_concat(count: int) -> Call:
    rows, fused = _rows(count), rs.fuse(lambda xs: np.split(np.roll(np.concatenate(xs), 1), count))
    return lambda: fused(rows)


def rolls_of_rows_and_columns(side: int) -> Call:
    def shear(x: Any) -> Any:
        return np.stack([np.roll(row, i) for i, row in enumerate(x)])

    x, fused = np.ones((side, side), np.float32), rs.fuse(lambda x: shear(shear(x).T))
    return lambda: fused(x)


def pad_of_rank(rank: int) -> Call:
    """Only the plan, since the result has 2 ** rank cells."""
    x, fused = np.ones([1] * rank, np.float32), rs.fuse(lambda x: np.pad(x, (1, 0)))
    return lambda: fused.plan(x)


CASES = {
    reversed_rows_of_a_stack: (400, 4000),
    parts_of_a_concat: (400, 4000),
    rolls_of_rows_and_columns: (250, 1000),
    pad_of_rank: (11, 22, 30),
}


def main() -> None:
    print("| Function | Size | First call, ms | Peak, MiB |")
    print("| --- | ---: | ---: | ---: |")
    for case, sizes in CASES.items():
        case(2)()  # Loads what any size needs.
        for size in sizes:
            call, start = case(size), time.perf_counter()
            peak = peak_growth(call) / 2**20
            milliseconds = (time.perf_counter() - start) * 1e3
            print(f"| {case.__name__} | {size:,} | {milliseconds:,.1f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
