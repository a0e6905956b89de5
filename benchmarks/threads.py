"""`make bench-threads`: what a call takes when other work wants the same cores.

Each setting is timed with restride's default number of threads and with one, in fresh processes.
A time is the mean over all calls, because the harm lies in a few very slow ones.
"""

import argparse
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from multiprocessing.queues import SimpleQueue
from multiprocessing.synchronize import Barrier
from typing import NamedTuple

CORES = len(os.sched_getaffinity(0))
TARGET = 1.5
SPAWN = multiprocessing.get_context("spawn")


class Setting(NamedTuple):
    name: str
    processes: int = 1
    busy_processes: int = 0
    # "started": PyTorch has run one threaded operator. "in turns": it runs one before each call.
    pytorch: str = ""


SETTINGS = [
    Setting("Alone"),
    Setting("As many processes as cores", processes=CORES),
    Setting("Beside a busy process", busy_processes=1),
    Setting("In turns with PyTorch's operators", pytorch="in turns"),
    Setting("As many processes as cores, PyTorch started", processes=CORES, pytorch="started"),
    Setting("Beside a busy process, PyTorch started", busy_processes=1, pytorch="started"),
]


def _spin() -> None:
    while True:
        pass


def _before_each_call(setting: Setting) -> Callable[[], object]:
    if not setting.pytorch:
        return lambda: None
    import torch

    tensor = torch.ones(1 << 17)
    tensor.neg_()
    return tensor.neg_ if setting.pytorch == "in turns" else lambda: None


def _time_pads(
    setting: Setting, options: argparse.Namespace, barrier: Barrier, results: SimpleQueue
) -> None:
    import numpy as np
    import restride as rs

    before = _before_each_call(setting)
    default_threads = rs.get_num_threads()
    for side in options.sides:
        x = np.ones((side, side), np.float32)
        for threads in (1, default_threads):
            rs.set_num_threads(threads)
            rs.pad(x, 1, "wrap")
            barrier.wait()
            calls, spent = 0, 0.0
            end = time.perf_counter() + options.seconds
            while time.perf_counter() < end:
                before()
                start = time.perf_counter()
                rs.pad(x, 1, "wrap")
                spent += time.perf_counter() - start
                calls += 1
            results.put((side, threads == 1, spent / calls))


def measure(setting: Setting, options: argparse.Namespace) -> dict[tuple[int, bool], float]:
    """The mean seconds of a call, by the array's side and by whether it had one thread."""
    seconds: dict[tuple[int, bool], list[float]] = {}
    for _ in range(options.starts):
        barrier, results = SPAWN.Barrier(setting.processes), SPAWN.SimpleQueue()
        arguments = (setting, options, barrier, results)
        busy = [SPAWN.Process(target=_spin, daemon=True) for _ in range(setting.busy_processes)]
        timed = [SPAWN.Process(target=_time_pads, args=arguments) for _ in range(setting.processes)]
        for process in busy + timed:
            process.start()
        for process in timed:
            process.join()
        for process in busy:
            process.terminate()
        while not results.empty():
            side, is_serial, mean = results.get()
            seconds.setdefault((side, is_serial), []).append(mean)
    return {key: statistics.mean(means) for key, means in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.threads", description=__doc__)
    parser.add_argument("--sides", type=int, nargs="+", default=[256, 512, 1024, 4096])
    parser.add_argument("--seconds", type=float, default=0.5, help="of each timing")
    parser.add_argument("--starts", type=int, default=3, help="how often the processes start anew")
    parser.add_argument("--settings", default="", help="only those whose names hold this text")
    options = parser.parse_args()
    if CORES == 1:
        parser.error("it needs two cores or more")

    print(f"A wrap pad of float32 on {CORES} cores: µs a call (and its ratio to one thread's)\n")
    print("| Setting |", " | ".join(f"{side}²" for side in options.sides), "|")
    print("| --- |" + " ---: |" * len(options.sides))
    worst = 0.0
    for setting in [s for s in SETTINGS if options.settings in s.name]:
        seconds = measure(setting, options)
        ratios = {side: seconds[side, False] / seconds[side, True] for side in options.sides}
        cells = [f"{seconds[side, False] * 1e6:,.1f} ({ratios[side]:.2f})" for side in ratios]
        print(f"| {setting.name} |", " | ".join(cells), "|", flush=True)
        worst = max(worst, *ratios.values())
    print(f"\nThe worst ratio is {worst:.2f}; the target is at most {TARGET}.")


if __name__ == "__main__":
    main()
