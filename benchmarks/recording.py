"""`make bench-recording`: what `fuse` costs, against the same function unfused.

A time is the mean over many calls, since a function that gains nothing is recorded only now and
then. The first calls, which make the plans, are left out.
"""

import argparse
import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import restride as rs
import torch

from .memory import peak_growth
from .timing import repeated

# No function may take longer than this many times its unfused time, plus these seconds.
MOST_SLOWDOWN = 1.25
MOST_OVERHEAD_SECONDS = 2e-6


class Case(NamedTuple):
    name: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    # How many times faster it must be, if it must.
    speed_up: float | None = None


def rotate_half_of_array(x: Any) -> Any:
    half = x.shape[-1] // 2
    return np.concatenate((-x[..., half:], x[..., :half]), axis=-1)


def rotate_half_of_tensor(x: Any) -> Any:
    half = x.shape[-1] // 2
    return torch.cat((-x[..., half:], x[..., :half]), dim=-1)


def sum_of_cells(x: Any) -> Any:
    total = 0.0
    for i in range(len(x)):
        total += x[i]
    return total


def reverse_by_swaps(x: Any) -> None:
    for i in range(len(x) // 2):
        x[i], x[-1 - i] = x[-1 - i], x[i]


def running_mean(x: Any) -> None:
    for i in range(1, len(x)):
        x[i] = (x[i - 1] + x[i]) / 2


def stack_of_cells(x: Any) -> Any:
    return np.stack([x[i] for i in range(len(x))])


def gram(a: Any, b: Any) -> Any:
    return a.T @ b


def power_iteration(a: Any, v: Any) -> Any:
    for _ in range(20):
        v = a @ v
        v = v / (v @ v) ** 0.5
    return v


def attention(q: Any, k: Any, v: Any) -> Any:
    return (q @ k.transpose(-1, -2) / 8).softmax(-1) @ v


def many_rolls(x: Any) -> Any:
    for _ in range(10_000):
        x = np.roll(x, 1, 0)
    return x


def many_shifts(x: Any) -> Any:
    join = torch.cat if torch.is_tensor(x) else np.concatenate
    for _ in range(10_000):
        x = join([x[1:], -x[:1]])
    return x


def many_views(x: Any) -> Any:
    for _ in range(10_000):
        x = x.T
    return x


def diffusion(u: Any, steps: int) -> Any:
    u = u * 1
    for _ in range(steps):
        u[1:-1] += 0.1 * (u[2:] - 2 * u[1:-1] + u[:-2])
    return u


def kept_rolls(x: Any) -> Any:
    return sum([np.roll(x, shift, 0) for shift in range(4)]).max()


def sorted_windows(x: Any) -> Any:
    for _ in range(8):
        x = np.sort(np.pad(x, 1, "wrap"), 0)[1:-1, 1:-1]
    return x


def _cases() -> Iterator[Case]:
    rng = np.random.default_rng(0)

    def array(*shape: int) -> Any:
        return rng.random(shape, np.float32)

    def tensor(*shape: int) -> Any:
        return torch.tensor(array(*shape))

    yield Case("Tiny rotate_half, array", rotate_half_of_array, (array(1, 32, 1, 128),), 2)
    yield Case("Tiny rotate_half, tensor", rotate_half_of_tensor, (tensor(1, 32, 1, 128),), 3)
    yield Case("Swaps of 1,000 cells, array", reverse_by_swaps, (array(1000),))
    yield Case("Stack of 1,000 cells, array", stack_of_cells, (array(1000),))
    yield Case("10,000 rolls of 64², array", many_rolls, (array(64, 64),))
    for kind, make in ("array", array), ("tensor", tensor):
        yield Case(f"Sum of 1,000 cells, {kind}", sum_of_cells, (make(1000),))
        yield Case(f"Running mean of 1,000 cells, {kind}", running_mean, (make(1000),))
        for side in 4, 256:
            square = make(side, side)
            yield Case(f"a.T @ b of {side}², {kind}", gram, (square, make(side, side)))
            yield Case(f"Power iteration on {side}², {kind}", power_iteration, (square, make(side)))
        yield Case(f"10,000 shifts of 64², {kind}", many_shifts, (make(64, 64),))
        yield Case(f"10,000 transposes, {kind}", many_views, (make(64, 64),))
        yield Case(
            f"10,000 steps of diffusion on 100 cells, {kind}", diffusion, (make(100), 10_000)
        )
    heads = tuple(tensor(2, 4, 32, 64) for _ in range(3))
    yield Case("Attention, tensor", attention, heads)
    yield Case(
        "Attention with gradients", attention, tuple(x.clone().requires_grad_() for x in heads)
    )


def _mean_seconds(case: Case, seconds: float) -> list[float]:
    """Unfused and fused. They take turns, and the median of the turns' means counts."""
    turns = 5
    runs = [repeated(f, *case.arguments) for f in (case.function, rs.fuse(case.function))]

    def mean_of(run: Callable[[int], object], count: int) -> float:
        start = time.perf_counter()
        run(count)
        return (time.perf_counter() - start) / count

    runs[1](2)
    count = 1
    while (once := mean_of(runs[0], count)) * count < seconds / turns / 8:
        count *= 4
    count = max(1, round(seconds / turns / 2 / once))
    means = [[mean_of(run, count) for run in runs] for _ in range(turns)]
    return [statistics.median(column) for column in zip(*means, strict=True)]


def _verdict(holds: bool) -> str:
    return "holds" if holds else "MISSED"


def report_times(only: str, seconds: float) -> None:
    print("| Function | Unfused, µs | Fused, µs | Speed-up | Target |")
    print("| --- | ---: | ---: | ---: | --- |")
    for case in [case for case in _cases() if only in case.name]:
        plain, fused = _mean_seconds(case, seconds)
        if case.speed_up is None:
            target = _verdict(fused <= MOST_SLOWDOWN * plain + MOST_OVERHEAD_SECONDS)
        else:
            target = f"{case.speed_up}: {_verdict(plain >= case.speed_up * fused)}"
        cells = f"{plain * 1e6:,.2f} | {fused * 1e6:,.2f} | {plain / fused:.2f} | {target}"
        print(f"| {case.name} | {cells} |", flush=True)


def report_crops() -> None:
    crops = {
        "A crop": lambda x, i, j: x[i : i + 32, j : j + 32],
        "A flipped crop": lambda x, i, j: x[i : i + 32, j : j + 32, ::-1].astype(np.float32),
        "A crop of a pad": lambda x, i, j: np.pad(x, [(4, 4), (4, 4), (0, 0)])[i:, j:][:32, :32],
        "A crop by narrow": lambda x, i, j: x.narrow(0, i, 32).narrow(1, j, 32).flip(1),
    }
    image = np.zeros((64, 64, 3), np.uint8)
    offsets = list(itertools.product(range(20), repeat=2))
    print(f"| Function | Plans for {len(offsets)} offsets | µs a call | Unfused, µs |")
    print("| --- | ---: | ---: | ---: |")
    for name, crop in crops.items():
        x, fused = torch.from_numpy(image) if "narrow" in name else image, rs.fuse(crop)
        fused(x, 21, 21)
        cells = []
        for function in fused, crop:
            start = time.perf_counter()
            for i, j in offsets:
                function(x, i, j)
            cells.append(f"{(time.perf_counter() - start) / len(offsets) * 1e6:.2f}")
        print(f"| {name} | {fused._cache_size()} | {' | '.join(cells)} |")


def report_memory() -> None:
    x = np.ones((4096, 2560), np.float32)  # So large that the allocator gives it back at once.
    print(f"| Function of {x.nbytes >> 20} MiB | Unfused peak, MiB | Fused peak, MiB | Target |")
    print("| --- | ---: | ---: | --- |")
    rs.set_cache_limit(0)  # The cache of outputs has a bound of its own.
    for function, *rest in [rotate_half_of_array], [diffusion, 8], [kept_rolls], [sorted_windows]:
        plain, fused = (
            peak_growth(lambda f=f, rest=rest: f(x, *rest)) / 2**20
            for f in (function, rs.fuse(function))
        )
        # A peak is counted in huge pages.
        print(
            f"| {function.__name__} | {plain:.0f} | {fused:.0f} | {_verdict(fused < plain + 4)} |"
        )


def main() -> None:
    parts = ["times", "crops", "memory"]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recording", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--only", default="", help="the timings whose names hold this text")
    parser.add_argument("--seconds", type=float, default=0.5, help="of each timing")
    options = parser.parse_args()
    reports = [lambda: report_times(options.only, options.seconds), report_crops, report_memory]
    for part, report in zip(parts, reports, strict=True):
        if part in options.parts:
            report()
            print()


if __name__ == "__main__":
    main()
