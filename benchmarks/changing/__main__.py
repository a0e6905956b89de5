"""The command line behind `make bench-changing`."""

import argparse
from statistics import geometric_mean, median

from ..report import table
from ..worker import Worker
from . import parts
from .job import Job

# For the geometric mean of the part "rows".
ROWS_TARGET = 1.5


def _measure(part: str, job: Job, workers: dict[str, Worker], rounds: int) -> dict[str, float]:
    """The median seconds of each contender. They take turns, each in a process of its own."""
    names = ["restride", *job.peers]
    for name in set(names) - set(workers):
        workers[name] = Worker(name)
    digests = {workers[name].call(parts.prepare, part, job.name, name) for name in names}
    if len(digests) > 1:
        raise AssertionError(f"{job.name}: the results differ")
    samples: dict[str, list[float]] = {name: [] for name in names}
    for done in range(rounds):
        first = done % len(names)
        for name in names[first:] + names[:first]:
            samples[name].append(workers[name].call(parts.sample))
    return {name: median(seconds) for name, seconds in samples.items()}


def _report(part: str, workers: dict[str, Worker], options: argparse.Namespace) -> str:
    rows, speed_ups = [], []

    def verdict(speed_up: float, target: float) -> list[str]:
        return [f"{speed_up:.2f}", f"{target:.2f}", "yes" if speed_up >= target else "no"]

    for job in parts.PARTS[part]():
        if options.only not in job.name:
            continue
        seconds = _measure(part, job, workers, options.rounds)
        peer = min(job.peers, key=seconds.__getitem__)
        speed_ups.append(seconds[peer] / seconds["restride"])
        times = [f"{seconds[name] * 1e6:,.1f}" for name in ("restride", peer)]
        rows.append([job.name, times[0], peer, times[1], *verdict(speed_ups[-1], job.target)])
    if part == "rows" and not options.only:
        rows.append(
            ["Geometric mean", "", "", "", *verdict(geometric_mean(speed_ups), ROWS_TARGET)]
        )
    header = ["Case", "restride, µs", "Fastest peer", "µs", "Speed-up", "Target", "Holds"]
    return table(header, rows, {0, 2, 6})


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.changing")
    parser.add_argument("--parts", nargs="+", choices=parts.PARTS, default=parts.PARTS)
    parser.add_argument("--only", default="", help="only the cases whose names hold this text")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    workers = {"restride": Worker("restride")}
    print(workers["restride"].call(parts.describe_setting))
    for part in options.parts:
        print(f"\n## {part.capitalize()}\n\n{_report(part, workers, options)}", flush=True)
    for worker in workers.values():
        worker.close()


if __name__ == "__main__":
    main()
