"""Times one case: every contender in turn, over several rounds."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from . import worker
from .case import Case
from .graph import Node, trace
from .results import CaseResult, Timing
from .worker import Worker

# After two rounds, a spelling this far behind its contender's best gets no more.
_HOPELESS_RATIO = 1.5
_SOURCE_CHARACTERS = 2000


@dataclass
class _Entry:
    index: int
    form: str
    source: str
    rounds: list[float] = field(default_factory=list)


def _contending(entries: list[_Entry]) -> list[_Entry]:
    def best(form: str) -> float:
        return min(min(entry.rounds) for entry in entries if entry.form == form)

    return [e for e in entries if min(e.rounds) <= _HOPELESS_RATIO * best(e.form)]


def _fastest(entries: list[_Entry]) -> dict[str, Timing]:
    timings: dict[str, Timing] = {}
    for entry in entries:
        seconds = statistics.median(entry.rounds)
        if entry.form not in timings or seconds < timings[entry.form].seconds:
            timings[entry.form] = Timing(seconds, entry.rounds, entry.source[:_SOURCE_CHARACTERS])
    return timings


def _row_bytes(root: Node) -> int:
    """The shortest last axis among the inputs and the values made from them."""
    return min(node.shape[-1] * node.dtype.itemsize for node in root.walk())


def measure(case: Case, workers: Sequence[Worker], rounds: int) -> CaseResult:
    """With no rounds, it only compiles and checks."""
    prepared = {w: w.call(worker.prepare, w.contender, case) for w in workers}
    entries = {w: [_Entry(i, *s) for i, s in enumerate(p.spellings)] for w, p in prepared.items()}
    for done in range(rounds):
        first = done % len(workers)  # so that nobody always follows the same rival
        for w in [*workers[first:], *workers[:first]]:
            if done == 2:
                entries[w] = _contending(entries[w])
            samples = w.call(worker.sample, [entry.index for entry in entries[w]])
            for entry, seconds in zip(entries[w], samples, strict=True):
                entry.rounds.append(seconds)

    root = trace(case)
    timings = {w.contender: _fastest(entries[w]) for w in workers if rounds}
    problems = {w.contender: p.problems for w, p in prepared.items() if p.problems}
    return CaseResult(
        case.name, case.group, str(case), root.nbytes, _row_bytes(root), timings, problems
    )
