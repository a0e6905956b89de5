"""Times one call in this process."""

import statistics
import time
from collections.abc import Callable, Sequence

# A run makes its call so many times over.
Run = Callable[[int], object]

_WARM_UP_SECONDS = 2e-3  # wakes the workers and refills the caches after another process's turn
# Data of a few MiB takes about eight calls to settle in the last-level cache.
_WARM_UP_CALLS = 8
_LONGEST_WARM_UP_SECONDS = 6e-3
_SAMPLE_SECONDS = 5e-3
_BATCH_SECONDS = 1e-4  # hides the cost of reading the clock


def _elapsed(run: Run, count: int) -> float:
    start = time.perf_counter()
    run(count)
    return time.perf_counter() - start


def seconds_per_call(run: Run) -> float:
    """The median over a few milliseconds of calls, after a warm-up."""
    count, calls, spent = 1, 0, 0.0
    while spent < (_WARM_UP_SECONDS if calls >= _WARM_UP_CALLS else _LONGEST_WARM_UP_SECONDS):
        seconds = _elapsed(run, count)
        calls += count
        spent += seconds
        if seconds < _BATCH_SECONDS:
            count *= 2
    batches = [_elapsed(run, count)]
    while sum(batches) < _SAMPLE_SECONDS:
        batches.append(_elapsed(run, count))
    return statistics.median(batches) / count


def interleaved_medians(runs: Sequence[Run], rounds: int = 5) -> list[float]:
    """The seconds per call of each run. They take turns, so that all meet the same noise."""
    samples = [[seconds_per_call(run) for run in runs] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def repeated(function: Callable[..., object], *arguments: object) -> Run:
    def run(count: int) -> None:
        for _ in range(count):
            function(*arguments)

    return run
