"""What a run measured. Tables and charts are drawn from this alone."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .contenders import COPY, PEERS, RESTRIDE

MIB = 2**20


@dataclass
class Timing:
    """A contender's fastest spelling of one form: the median, and the rounds behind it."""

    seconds: float
    rounds: list[float]
    source: str


@dataclass
class CaseResult:
    name: str
    group: str
    description: str
    output_bytes: int
    row_bytes: int
    timings: dict[str, dict[str, Timing]]  # by contender, then by form
    problems: dict[str, list[str]]

    def seconds(self, contender: str, form: str) -> float | None:
        timing = self.timings.get(contender, {}).get(form)
        return timing.seconds if timing else None

    def efficiency(self, contender: str = RESTRIDE) -> float:
        return self.timings[COPY]["into"].seconds / self.timings[contender]["into"].seconds

    def best_peer(self, form: str, peers: Sequence[str] = PEERS) -> str | None:
        ran = [peer for peer in peers if self.seconds(peer, form)]
        return min(ran, key=lambda peer: self.timings[peer][form].seconds, default=None)

    def speed_up(self, form: str, peers: Sequence[str] = PEERS) -> float | None:
        """How many times faster restride is than the best of `peers`."""
        peer = self.best_peer(form, peers)
        if peer is None:
            return None
        return self.timings[peer][form].seconds / self.timings[RESTRIDE][form].seconds


@dataclass
class Results:
    mode: str
    machine: str
    versions: dict[str, str]
    cases: list[CaseResult] = field(default_factory=list)
    overheads: dict[str, float] = field(default_factory=dict)
    family: str = "any"  # of a sweep
    threads: int = 0

    @property
    def peers(self) -> list[str]:
        return [peer for peer in PEERS if peer in self.versions]

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> "Results":
        data = json.loads(path.read_text())
        for case in data["cases"]:
            for forms in case["timings"].values():
                forms.update({form: Timing(**timing) for form, timing in forms.items()})
        return cls(**{**data, "cases": [CaseResult(**case) for case in data["cases"]]})
