"""`make bench-programs`: whole NumPy programs under `rs.fuse`, beside its peers and the limit.

Each contender lives in a process of its own, so that its idle threads slow no other. They take
turns on each case, so that all meet the same noise, and a time is the median over the rounds.
"""

import argparse
import importlib
import itertools
import statistics
import time
import zlib
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import restride as rs

from ..memory import peak_growth
from ..timing import repeated, seconds_per_call
from ..worker import Worker
from . import plain

PEERS = ["numexpr", "jax", "torch.compile"]
CONTENDERS = ["NumPy", "restride", *PEERS, "numba"]
MOVES_ALONE = "image_batch_moves"
Case = tuple[str, int]

_calls: list[Callable[[], Any]] = []  # in a worker: that of the current case


class Figures(NamedTuple):
    seconds: float
    first_seconds: float
    peak_bytes: int
    checksum: int


def _prepare(contender: str, name: str, arguments: list[Any]) -> Callable[[], Any]:
    function = getattr(plain, name)
    if contender == "restride":
        function = rs.fuse(function)
    elif contender == "torch.compile":
        function = importlib.import_module("torch").compile(function, dynamic=False)
    elif contender != "NumPy":
        module = importlib.import_module(f".by_{contender}", __package__)
        return module.prepare(name, arguments)  # type: ignore[no-any-return]
    return partial(function, *arguments)


def _checksum(results: Any, arguments: list[Any]) -> int:
    arrays = arguments[:-1] if results is None else results
    arrays = arrays if isinstance(arrays, (list, tuple)) else [arrays]
    return sum(zlib.crc32(np.ascontiguousarray(x).data) for x in arrays)


def _begin(contender: str, name: str, side: int) -> Figures:
    """In a worker: compiles and makes the first calls. The figures have no time yet."""
    vars(plain)["np"] = np
    arguments = plain.arguments(name, side)
    call = _prepare(contender, name, arguments)
    start = time.perf_counter()
    results = call()
    first = time.perf_counter() - start
    checksum = _checksum(results, arguments)
    del results
    _calls.append(call)
    return Figures(0, first, peak_growth(call), checksum)


def _sample() -> float:
    return seconds_per_call(repeated(_calls[0]))


def _end() -> None:
    _calls.clear()
    rs.empty_cache()


def _measure(workers: list[Worker], case: Case, rounds: int) -> dict[str, Figures]:
    begun = [worker.call(_begin, worker.contender, *case) for worker in workers]
    samples = [[worker.call(_sample) for worker in workers] for _ in range(rounds)]
    for worker in workers:
        worker.call(_end)
    return {
        worker.contender: figures._replace(seconds=statistics.median(seconds))
        for worker, figures, seconds in zip(workers, begun, zip(*samples, strict=True), strict=True)
    }


def _table(title: str, results: dict[str, dict[Case, Figures]], cell: Any) -> None:
    print(f"\n{title}\n\n| Program | Side |", " | ".join(results), "|")
    print("| --- |" + " ---: |" * (len(results) + 1))
    for case in results["restride"]:
        cells = [cell(own[case], case) if case in own else "" for own in results.values()]
        print(f"| {case[0]} | {case[1]} |", " | ".join(cells), "|")


def _summary(results: dict[str, dict[Case, Figures]]) -> None:
    ours = results["restride"]

    def speed_ups(others: list[str], sides: Callable[[int], bool]) -> dict[Case, float]:
        return {
            case: min(results[other][case].seconds for other in others) / ours[case].seconds
            for case in ours
            if case[0] != MOVES_ALONE and sides(case[1])
        }

    print("\nrestride's speed as a multiple of another's: geometric mean, and least\n")
    for title, others, sides in (
        ("NumPy, from 1024² up", ["NumPy"], lambda side: side >= 1024),
        ("NumPy, below 1024²", ["NumPy"], lambda side: side < 1024),
        ("The best peer, from 1024² up", PEERS, lambda side: side >= 1024),
        ("Loops by hand, from 1024² up", ["numba"], lambda side: side >= 1024),
        ("Loops by hand, from 4096² up", ["numba"], lambda side: side >= 4096),
    ):
        present = [other for other in others if other in results]
        if ratios := speed_ups(present, sides) if present else {}:
            worst = min(ratios, key=ratios.__getitem__)
            mean = statistics.geometric_mean(ratios.values())
            print(f"{title:32}{mean:6.2f}{ratios[worst]:6.2f}  ({worst[0]} at {worst[1]})")
    for name, side in ours:
        if name == MOVES_ALONE and ("image_batch", side) in ours:
            ratio = ours["image_batch", side].seconds / ours[name, side].seconds
            print(f"The image batch at {side} takes {ratio:.2f} times as long as its moves alone")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.programs", description=__doc__)
    parser.add_argument("--programs", nargs="+", default=plain.NAMES, choices=plain.NAMES)
    parser.add_argument("--sides", type=int, nargs="+", default=[8, 128, 1024, 4096])
    parser.add_argument("--without", nargs="+", default=[], choices=["NumPy", *PEERS, "numba"])
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    results: dict[str, dict[Case, Figures]] = {
        name: {} for name in CONTENDERS if name not in options.without
    }
    with ExitStack() as stack:
        workers = {name: stack.enter_context(closing(Worker(name))) for name in results}
        for case in itertools.product(options.programs, options.sides):
            # On a tiny grid only the unfused function is a fair rival, and compiling takes minutes.
            names = [name for name in workers if case[1] >= 128 or name in ("NumPy", "restride")]
            for name, figures in _measure(
                [workers[n] for n in names], case, options.rounds
            ).items():
                results[name][case] = figures
            if case[0] == "image_batch":
                alone = (MOVES_ALONE, case[1])
                figures = _measure([workers["restride"]], alone, options.rounds)["restride"]
                results["restride"][alone] = figures

    def time_and_bits(figures: Figures, case: Case) -> str:
        reference = results.get("NumPy", {}).get(case, figures)
        return (
            f"{figures.seconds * 1e3:,.3f}{'' if figures.checksum == reference.checksum else '*'}"
        )

    print(rs.info())
    _table("A call, in ms. A star marks bits that differ from NumPy's.", results, time_and_bits)
    _table("The first call, in ms", results, lambda own, _: f"{own.first_seconds * 1e3:,.2f}")
    _table(
        "Peak memory of a call, in MiB", results, lambda own, _: f"{own.peak_bytes / 2**20:,.0f}"
    )
    _summary(results)
