"""The command line behind `make bench-torch`."""

import argparse
from collections.abc import Iterable, Iterator
from statistics import geometric_mean, median, quantiles

import restride as rs
import torch

from ..report import table
from . import models, operators
from .race import Race

_PARTS = {
    "large": operators.large,
    "tiny": operators.tiny,
    "training": operators.training,
    "models": models.models,
}


def _duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} µs"


def _speed_ups(baseline: list[float], seconds: list[float]) -> list[float]:
    """Round by round, since the machine's speed drifts."""
    return [a / b for a, b in zip(baseline, seconds, strict=True)]


def _cells(baseline: list[float], *others: list[float]) -> Iterator[str]:
    yield _duration(median(baseline))
    for seconds in others:
        low, middle, high = quantiles(_speed_ups(baseline, seconds))
        yield from (_duration(median(seconds)), f"{middle:.2f}x ({low:.2f}-{high:.2f})")


def _report(races: Iterable[Race], rounds: int) -> str:
    results = {race.name: race.run(rounds) for race in races}
    baseline, *others = next(iter(results.values()))
    header = ["Case", baseline, *(title for name in others for title in (name, "Speed-up"))]
    rows = [[name, *_cells(*seconds.values())] for name, seconds in results.items()]
    rows.append(["Geometric mean", ""])
    for name in others:
        speed_ups = [median(_speed_ups(s[baseline], s[name])) for s in results.values()]
        rows[-1] += ["", f"{geometric_mean(speed_ups):.2f}x"]
    return table(header, rows, {0})


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pytorch")
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument("--rounds", type=int, default=15, help="at least 2")
    options = parser.parse_args()
    torch.manual_seed(0)
    print(f"{rs.info()}, PyTorch {torch.__version__} on {torch.get_num_threads()} threads")
    for part in options.parts:
        print(f"\n## {part.capitalize()}\n\n{_report(_PARTS[part](), options.rounds)}", flush=True)


if __name__ == "__main__":
    main()
