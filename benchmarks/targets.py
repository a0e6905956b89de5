"""The project's speed targets, and how a run compares with each. What was not run is left out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from .contenders import EAGER_PEERS, RESTRIDE, TITLES
from .results import MIB, CaseResult, Results
from .sweep import FAMILIES

# Below this size a call's fixed cost decides. Such cases have targets of their own and would
# flatter the means, so they count only towards the worst case.
_TINY_BYTES = 2**16
_TIE = 1.25  # two runs of one case differ by this much


@dataclass
class Verdict:
    measure: str
    target: str
    measured: str
    met: bool


def _large(cases: Sequence[CaseResult], least_bytes: int = MIB) -> list[CaseResult]:
    return sorted((c for c in cases if c.output_bytes >= least_bytes), key=CaseResult.efficiency)


def _mean_efficiency(
    title: str, cases: Sequence[CaseResult], least: float, least_bytes: int = MIB
) -> Iterator[Verdict]:
    if large := _large(cases, least_bytes):
        mean = geometric_mean(case.efficiency() for case in large)
        sizes = f" from {least_bytes // MIB} MiB" if least_bytes else ""
        measure = f"{title}: efficiency{sizes}, mean of {len(large)}"
        yield Verdict(measure, f"≥ {least:.0%}", f"{mean:.0%}", mean >= least)


def _low_efficiency(
    title: str, cases: Sequence[CaseResult], least: float, percentile: int = 0
) -> Iterator[Verdict]:
    if large := _large(cases):
        case = large[len(large) * percentile // 100]
        which = f"{percentile}th percentile" if percentile else "worst"
        measured = f"{case.efficiency():.0%} ({case.name})"
        measure = f"{title}: efficiency from 1 MiB, {which}"
        yield Verdict(measure, f"≥ {least:.0%}", measured, case.efficiency() >= least)


def _speed_ups(
    cases: Sequence[CaseResult], form: str, peers: Sequence[str]
) -> list[tuple[float, str]]:
    return [(ratio, case.name) for case in cases if (ratio := case.speed_up(form, peers))]


def _rival(peers: Sequence[str]) -> str:
    return TITLES[peers[0]] if len(peers) == 1 else f"the best of {len(peers)} peers"


def _mean_speed_up(
    title: str, cases: Sequence[CaseResult], form: str, peers: Sequence[str], least: float
) -> Iterator[Verdict]:
    if ratios := _speed_ups([c for c in cases if c.output_bytes >= _TINY_BYTES], form, peers):
        mean = geometric_mean(ratio for ratio, _ in ratios)
        measure = f"{title}: {form}, against {_rival(peers)}, mean of {len(ratios)}"
        yield Verdict(measure, f"≥ {least}x", f"{mean:.2f}x", mean >= least)


def _worst_speed_up(
    title: str, cases: Sequence[CaseResult], peers: Sequence[str]
) -> Iterator[Verdict]:
    for form in ("plain", "into"):
        if ratios := _speed_ups(cases, form, peers):
            ratio, name = min(ratios)
            measure = f"{title}: {form}, against {_rival(peers)}, worst"
            yield Verdict(measure, f"≥ {1 / _TIE}x", f"{ratio:.2f}x ({name})", ratio >= 1 / _TIE)


def _microseconds(measure: str, seconds: float | None, most: float) -> Iterator[Verdict]:
    if seconds is not None:
        yield Verdict(measure, f"≤ {most} µs", f"{seconds * 1e6:.3g} µs", seconds * 1e6 <= most)


def _tiny_calls(results: Results) -> Iterator[Verdict]:
    cases = {case.name: case for case in results.cases}
    for name, least in (("tiny_cat", 1), ("tiny_pad", 20)):
        if name in cases and (ratio := cases[name].speed_up("plain", ["numpy"])):
            yield Verdict(f"{name}, against NumPy", f"≥ {least}x", f"{ratio:.2f}x", ratio >= least)
    if chain := cases.get("tiny_rope_decode"):
        yield from _microseconds("A cached tiny chain", chain.seconds(RESTRIDE, "plain"), 2)


def _overheads(costs: dict[str, float]) -> Iterator[Verdict]:
    for key, measure, most in (
        ("first_call_seconds", "A chain's first call on a new shape", 100),
        ("tiny_run_seconds", "Running a tiny plan from C++", 0.1),
        ("planning_seconds", "Planning a new shape from C++", 5),
    ):
        yield from _microseconds(measure, costs.get(key), most)
    for key, seconds in costs.items():
        if (count := key.removeprefix("seconds_per_input_")) != key:
            yield from _microseconds(f"Each of {int(count):,} inputs, over a copy", seconds, 0.1)
    if (extra := costs.get("extra_bytes")) is not None:
        measure = "Memory beyond the output of a 64 MiB pad"
        yield Verdict(measure, "≤ one huge page", f"{extra / MIB:.1f} MiB", extra <= 2 * MIB)
    if "most_passes" in costs:
        most_costs = costs["most_passes"], costs["most_workspace_bytes"]
        measured = "{}; {} bytes".format(*most_costs)
        yield Verdict("Chains: most passes; workspace", "1; none", measured, most_costs == (1, 0))


def _special_cases(costs: dict[str, float]) -> Iterator[Verdict]:
    for dtype in ("float32", "float64"):
        if ratio := costs.get(f"ghost_ratio_{dtype}"):
            measure = f"Ghost cells of 32³ {dtype} in place: time, against a loop"
            yield Verdict(measure, "≤ 1.5x", f"{ratio:.2f}x", ratio <= 1.5)
    for operator in ("transpose", "flip"):
        if share := costs.get(f"fp4_{operator}_efficiency"):
            yield Verdict(
                f"Packed fp4, {operator}: efficiency", "≥ 25%", f"{share:.0%}", share >= 0.25
            )


def _images(cases: Sequence[CaseResult], threads: int) -> Iterator[Verdict]:
    def named(*prefixes: str) -> list[CaseResult]:
        return [case for case in cases if case.name.startswith(prefixes)]

    yield from _mean_efficiency("uint8 HWC to float CHW", named("to_chw", "augment"), 0.8, 0)
    yield from _mean_efficiency("RGB transposed", named("rgb_transpose", "rgb_rot90"), 0.4, 0)
    if threads == 1:
        yield from _worst_speed_up("Images on one thread", cases, ["opencv"])


def workload_verdicts(results: Results) -> Iterator[Verdict]:
    def group(name: str) -> list[CaseResult]:
        return [case for case in results.cases if case.group == name]

    peers = [peer for peer in results.peers if peer != "opencv"]
    for title, cases, plain, into in (
        ("Operators", group("single"), 1.5, 1.35),
        ("Chains", group("chain"), 1.7, 1.7),
    ):
        yield from _mean_efficiency(title, cases, 0.85)
        yield from _low_efficiency(title, cases, 0.6)
        yield from _mean_speed_up(title, cases, "plain", peers, plain)
        yield from _mean_speed_up(title, cases, "into", peers, into)
        yield from _worst_speed_up(title, cases, peers)
        if title == "Operators":
            yield from _mean_speed_up(title, cases, "plain", ["torch"], 4)
            yield from _mean_speed_up(title, cases, "plain", ["numpy"], 6)
    yield from _mean_efficiency("Transposes", group("transpose"), 0.6)
    for form in ("plain", "into"):
        eager = [peer for peer in peers if peer in EAGER_PEERS]
        yield from _mean_speed_up("Transposes", group("transpose"), form, eager, 2)
    layouts = [c for c in results.cases if c.name in ("nchw_to_nhwc_f32", "nhwc_to_nchw_f32")]
    yield from _mean_efficiency("NCHW to NHWC and back, float32", layouts, 0.7)
    yield from _mean_efficiency("Converted transposes", group("converted"), 0.6)
    yield from _low_efficiency("Converted transposes", group("converted"), 0.45)
    yield from _images(group("image"), results.threads)
    yield from _special_cases(results.overheads)
    yield from _tiny_calls(results)
    yield from _overheads(results.overheads)


def sweep_verdicts(results: Results) -> Iterator[Verdict]:
    yield from _mean_efficiency("Sweep", results.cases, FAMILIES[results.family].target)
    if results.family == "any":
        yield from _low_efficiency("Sweep", results.cases, 0.55, percentile=5)
    yield from _worst_speed_up("Sweep", results.cases, results.peers)
