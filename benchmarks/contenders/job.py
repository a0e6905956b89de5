"""What a contender is given, and what it answers with."""

import os
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ..case import Array, Case, allocate, raw_bytes
from ..graph import trace
from ..timing import Run

THREADS = len(os.sched_getaffinity(0))

# "plain" allocates its result; "into" is given one.
Form = Literal["plain", "into"]


@dataclass
class Spelling:
    """One way for one contender to do a job."""

    form: Form
    source: str
    run: Run
    is_right: Callable[[], bool]


class Job:
    """A case with its data."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.root = trace(case)

    @cached_property
    def arguments(self) -> list[Array | list[Array]]:
        return self.case.arguments()

    @cached_property
    def out(self) -> Array:
        return allocate(self.root.shape, self.root.dtype)

    @cached_property
    def _expected(self) -> Array:
        return self.case.expected(self.arguments)

    def converted(self, convert: Callable[[Array], Any]) -> list[Any]:
        return [
            list(map(convert, a)) if type(a) is list else convert(np.asarray(a))
            for a in self.arguments
        ]

    def define(self, body: str, *more_parameters: str, **namespace: Any) -> Callable[..., Any]:
        """A function of the case's inputs."""
        parameters = ", ".join([*self.case.inputs, *more_parameters])
        exec(f"def function({parameters}):\n{textwrap.indent(body, '    ')}", namespace)
        function: Callable[..., Any] = namespace["function"]
        return function

    def is_result(self, array: Array) -> bool:
        """Whether `array` is dense and equals NumPy's result bit for bit."""
        return (
            array.shape == self._expected.shape
            and array.flags.c_contiguous
            and np.array_equal(raw_bytes(array), raw_bytes(self._expected))
        )

    def plain(self, source: str, run: Run, result: Callable[[], Array]) -> Spelling:
        return Spelling("plain", source, run, lambda: self.is_result(result()))

    def into(self, source: str, run: Run) -> Spelling:
        """A spelling that writes to `self.out`."""

        def is_right() -> bool:
            np.invert(raw_bytes(self._expected), out=raw_bytes(self.out))
            run(1)
            return self.is_result(self.out)

        return Spelling("into", source, run, is_right)
