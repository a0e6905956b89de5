"""Times rival ways to do one job, in turns, in this process."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

from ..timing import repeated, seconds_per_call

# Returns the seconds that one call took.
Timer = Callable[[], float]

_TURN_SECONDS = 0.02


def back_to_back(call: Callable[[], object]) -> Timer:
    return lambda: seconds_per_call(repeated(call))


def one_by_one(call: Callable[[], object], before: Callable[[], object] = lambda: None) -> Timer:
    """For calls that are long beside reading the clock. `before` is not timed."""

    def timer() -> float:
        seconds: list[float] = []
        while sum(seconds) < _TURN_SECONDS:
            before()
            start = time.perf_counter()
            call()
            seconds.append(time.perf_counter() - start)
        return statistics.median(seconds)

    return timer


@dataclass
class Race:
    name: str
    # The first is the one that the others are compared with.
    timers: dict[str, Timer]

    def run(self, rounds: int) -> dict[str, list[float]]:
        names = list(self.timers)
        seconds: dict[str, list[float]] = {name: [] for name in names}
        for done in range(rounds):
            first = done % len(names)
            for name in names[first:] + names[:first]:
                seconds[name].append(self.timers[name]())
        return seconds
