"""One line of the report, and the ways to do it."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from ..timing import Run


@dataclass(frozen=True)
class Job:
    name: str
    # The rivals. The fastest counts.
    peers: tuple[str, ...]
    # How many times faster than that restride should be.
    target: float
    # Given a contender's name, in that contender's process: a run, and one result to compare. All
    # contenders make the same data.
    prepare: Callable[[str], tuple[Run, Any]]


def in_turns(function: Callable[..., Any], calls: Iterable[tuple[Any, ...]]) -> tuple[Run, Any]:
    """A run that takes the next arguments for each call, and starts over after the last."""
    arguments = itertools.cycle(calls)

    def run(count: int) -> None:
        for given in itertools.islice(arguments, count):
            function(*given)

    return run, function(*next(arguments))
