"""The command line behind `make bench` and `make sweep`."""

import argparse
import os
import platform
import re
import sys
from contextlib import ExitStack, closing
from fnmatch import fnmatch
from pathlib import Path
from typing import get_args

from . import charts, report, worker
from .case import Case, Group
from .contenders import COPY, PEERS, RESTRIDE
from .images import IMAGES
from .measure import measure
from .results import MIB, Results
from .sweep import FAMILIES
from .worker import Worker
from .workloads import CONVERTED_TRANSPOSES, WORKLOADS


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    modes = parser.add_subparsers(dest="mode", required=True)
    bench = modes.add_parser("bench", help="time the named workloads")
    sweep = modes.add_parser("sweep", help="time seeded random cases")
    for mode, peers, rounds in ((bench, PEERS, 5), (sweep, ("numpy", "torch"), 3)):
        add = mode.add_argument
        add("--cases", nargs="+", metavar="GLOB", help="such as 'pad_*'")
        add("--groups", nargs="+", choices=get_args(Group))
        add("--threads", type=int, help="run on so many cores; 1 is a data loader's worker")
        add("--peers", nargs="*", choices=PEERS, default=peers, help="with no names, no peers")
        add("--rounds", type=int, default=rounds, help="0 only compiles and checks the results")
        add("--output", type=Path, help="the JSON file; the table and the chart go beside it")
    sweep.add_argument("--family", choices=FAMILIES, default="any")
    sweep.add_argument("--count", type=int)
    sweep.add_argument("--first-seed", type=int, default=0)
    sweep.add_argument("--min-mib", type=float, help="of an output")
    sweep.add_argument("--max-mib", type=float)
    redraw = modes.add_parser("redraw", help="make the table and the chart from saved results")
    redraw.add_argument("output", type=Path, metavar="JSON")
    return parser


def _select(options: argparse.Namespace) -> list[Case]:
    cases = [*WORKLOADS, *CONVERTED_TRANSPOSES, *IMAGES]
    if options.mode == "sweep":
        family = FAMILIES[options.family]
        least, most = options.min_mib or family.min_mib, options.max_mib or family.max_mib
        seeds = range(options.first_seed, options.first_seed + (options.count or family.count))
        cases = [family.draw(seed, least * MIB, most * MIB) for seed in seeds]
    return [
        case
        for case in cases
        if any(fnmatch(case.name, pattern) for pattern in options.cases or ["*"])
        and case.group in (options.groups or [case.group])
    ]


def _machine(threads: int) -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    name = models[0] if models else platform.machine()
    return f"{name}, {threads} thread{'s' * (threads > 1)}, Python {platform.python_version()}"


def _run(options: argparse.Namespace, cases: list[Case]) -> Results:
    # The workers inherit these cores, and every contender starts a thread for each.
    cores = sorted(os.sched_getaffinity(0))[: options.threads]
    os.sched_setaffinity(0, cores)
    with ExitStack() as stack:
        names = (COPY, RESTRIDE, *options.peers)
        workers = {name: stack.enter_context(closing(Worker(name))) for name in names}
        versions = {name: w.call(worker.version, name) for name, w in workers.items()}
        results = Results(options.mode, _machine(len(cores)), versions, threads=len(cores))
        if options.mode == "sweep":
            results.family = options.family
        for number, case in enumerate(cases, 1):
            results.cases.append(measure(case, list(workers.values()), options.rounds))
            print(
                f"[{number:3}/{len(cases)}] {report.progress(results.cases[-1])}", file=sys.stderr
            )
        if options.mode == "bench" and options.rounds and not (options.cases or options.groups):
            chains = [case for case in cases if case.group == "chain"]
            results.overheads = workers[RESTRIDE].call(worker.overheads, chains)
            results.overheads |= workers[COPY].call(worker.special_cases)
    return results


def _publish(results: Results, path: Path) -> None:
    text = report.markdown(results)
    print(f"\n{text}")
    path.with_suffix(".md").write_text(text)
    charts.draw(results, path.with_suffix(".png"))
    print(f"Results, table and chart: {path.with_suffix('')}.{{json,md,png}}")


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    path = options.output or Path(f"build/{options.mode}.json")
    if options.mode == "redraw":
        _publish(Results.load(path), path)
        return
    cases = _select(options)
    if not cases:
        parser.error("no case matches")
    results = _run(options, cases)
    if options.rounds:
        results.save(path)
        _publish(results, path)
    else:
        print("\n".join(report.problems(results.cases)) or "Every spelling gave the right bits.")


if __name__ == "__main__":
    main()
