"""One contender in a process of its own, so that its spinning threads slow no other."""

import gc
import importlib
import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from .case import Case
from .contenders import PEERS
from .contenders.job import Form, Job, Spelling
from .timing import seconds_per_call

Result = TypeVar("Result")

_FALL_ASLEEP_SECONDS = 30

_spellings: list[Spelling] = []  # in a worker: those of the current case


@dataclass
class Prepared:
    """The spellings that gave the right bits, and what went wrong with any others."""

    spellings: list[tuple[Form, str]]
    problems: list[str]


def _module(contender: str) -> ModuleType:
    return importlib.import_module(f"{__package__}.contenders.{contender}")


def version(contender: str) -> str:
    return str(_module(contender).VERSION)


def prepare(contender: str, case: Case) -> Prepared:
    """Makes the data, compiles, and checks every spelling. Only a peer is allowed to fail."""
    _spellings.clear()
    problems = []
    try:
        for spelling in _module(contender).spellings(Job(case)):
            if spelling.is_right():
                _spellings.append(spelling)
            else:
                problems.append(f"wrong result from {spelling.source}")
    except Exception as error:
        if contender not in PEERS:
            raise
        problems.append(f"{type(error).__name__}: {error}".splitlines()[0])
    if problems and contender not in PEERS:
        raise AssertionError(f"{contender}: {problems[0]}, in {case}")
    return Prepared([(s.form, s.source) for s in _spellings], problems)


def sample(indices: list[int]) -> list[float]:
    gc.disable()
    seconds = [seconds_per_call(_spellings[index].run) for index in indices]
    gc.enable()
    return seconds


def overheads(chains: list[Case]) -> dict[str, float]:
    from .overheads import measure  # imports restride, which belongs in its own process alone

    _spellings.clear()
    return measure(chains)


def special_cases() -> dict[str, float]:
    from .special_cases import measure  # loads the C++ library, which the peers' processes must not

    _spellings.clear()
    return measure()


class Worker:
    """Runs the functions above in the contender's process."""

    def __init__(self, contender: str) -> None:
        self.contender = contender
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._threads = Path(f"/proc/{self._pool.submit(os.getpid).result()}/task")

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Returns once all the process's threads have stopped spinning."""
        result = self._pool.submit(function, *arguments).result()
        deadline = time.monotonic() + _FALL_ASLEEP_SECONDS
        while self._is_running():
            if time.monotonic() > deadline:
                raise TimeoutError(f"the threads of {self.contender} never sleep")
            time.sleep(5e-4)
        return result

    def close(self) -> None:
        self._pool.shutdown()

    def _is_running(self) -> bool:
        try:
            return any(") R " in stat.read_text() for stat in self._threads.glob("*/stat"))
        except (FileNotFoundError, ProcessLookupError):  # a thread ended meanwhile
            return True
