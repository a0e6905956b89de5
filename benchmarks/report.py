"""Results as Markdown."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import geometric_mean

from .contenders import COPY, RESTRIDE, TITLES
from .results import MIB, CaseResult, Results
from .targets import Verdict, sweep_verdicts, workload_verdicts

_WORST_COUNT = 15
_FORMS = ("plain", "into")


def table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: set[int]) -> str:
    """Padded, so that it also reads well in a terminal."""
    lines = [header, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    rule = ["-" * (w - 1) + ("-" if i in text_columns else ":") for i, w in enumerate(widths)]
    lines.insert(1, rule)

    def padded(i: int, cell: str) -> str:
        return cell.ljust(widths[i]) if i in text_columns else cell.rjust(widths[i])

    return "\n".join(f"| {' | '.join(padded(*c) for c in enumerate(line))} |" for line in lines)


def _size(nbytes: int) -> str:
    return f"{nbytes / MIB:.1f} MiB" if nbytes >= MIB else f"{nbytes / 1024:.1f} KiB"


def _microseconds(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    return f"{seconds * 1e6:.0f}" if seconds >= 1e-5 else f"{seconds * 1e6:.2f}"


def _ratio(ratio: float | None) -> str:
    return f"{ratio:.2f}x" if ratio else "-"


def progress(case: CaseResult) -> str:
    text = f"{case.name:<22}{_size(case.output_bytes):>10}"
    if case.timings:
        text += f"{_microseconds(case.seconds(RESTRIDE, 'into')):>8} µs"
        text += f"{case.efficiency():>6.0%} of the copy limit"
        if peer := case.best_peer("into"):
            text += f"{_ratio(case.speed_up('into')):>8} {TITLES[peer]}"
    return text


def _main_table(results: Results) -> str:
    header = ["Case", "Output", "Copy limit", "Plain", "Into", "Efficiency"]
    if results.peers:
        header += ["Best peer, plain", "Speed-up", "Best peer, into", "Speed-up"]

    def row(case: CaseResult) -> Iterator[str]:
        yield from (case.name, _size(case.output_bytes), _microseconds(case.seconds(COPY, "into")))
        yield from (_microseconds(case.seconds(RESTRIDE, form)) for form in _FORMS)
        yield f"{case.efficiency():.0%}"
        for form in _FORMS if results.peers else ():
            peer = case.best_peer(form)
            yield f"{TITLES[peer]} {_microseconds(case.seconds(peer, form))}" if peer else "-"
            yield _ratio(case.speed_up(form))

    return table(header, [list(row(case)) for case in results.cases], {0})


def _peer_table(results: Results) -> str:
    def cell(case: CaseResult, contender: str) -> str:
        return " / ".join(_microseconds(case.seconds(contender, form)) for form in _FORMS)

    contenders = [RESTRIDE, *results.peers]
    rows = [[case.name, *(cell(case, c) for c in contenders)] for case in results.cases]
    return table(["Case", *(TITLES[c] for c in contenders)], rows, {0})


def problems(cases: Iterable[CaseResult]) -> Iterator[str]:
    for case in cases:
        for peer, texts in case.problems.items():
            yield from (
                f"- {case.name}, {TITLES[peer]}: {' '.join(t.split())[:160]}" for t in texts
            )


def _verdict_table(verdicts: Iterable[Verdict]) -> str:
    rows = [[v.measure, v.target, v.measured, "yes" if v.met else "NO"] for v in verdicts]
    return table(["Measure (means are geometric)", "Target", "Measured", "Met"], rows, {0, 1, 2, 3})


def _workload_sections(results: Results) -> Iterator[str]:
    if results.peers:
        yield from ("Every contender's time in µs, plain / into:", _peer_table(results))
    if failures := "\n".join(problems(results.cases)):
        yield from ("Spellings that failed and were not timed:", failures)
    yield from ("restride's times in µs:", _main_table(results))
    yield _verdict_table(workload_verdicts(results))


def _case_list(cases: Sequence[CaseResult]) -> str:
    rows = [
        [
            case.name,
            _size(case.output_bytes),
            f"{case.efficiency():.0%}",
            _ratio(case.speed_up("into")),
            f"`{case.description}`",
        ]
        for case in cases[:_WORST_COUNT]
    ]
    return table(["Case", "Output", "Efficiency", "Speed-up, into", "Expression"], rows, {0, 4})


def _sweep_sections(results: Results) -> Iterator[str]:
    large = sorted((c for c in results.cases if c.output_bytes >= MIB), key=CaseResult.efficiency)
    kinds = defaultdict(list)
    for case in large:
        kinds[case.name.rpartition("_")[0]].append(case.efficiency())
    rows = [
        [kind, str(len(values)), f"{geometric_mean(values):.0%}", f"{min(values):.0%}"]
        for kind, values in sorted(kinds.items(), key=lambda item: geometric_mean(item[1]))
    ]
    yield from ("Efficiency from 1 MiB:", table(["Kind", "Cases", "Mean", "Worst"], rows, {0}))
    yield from ("The least efficient cases from 1 MiB:", _case_list(large))
    if lost := [case for case in results.cases if (case.speed_up("into") or 1) < 1]:
        lost.sort(key=lambda case: case.speed_up("into") or 1)
        yield from (f"A peer is faster in {len(lost)} cases, most of all in:", _case_list(lost))
    yield _verdict_table(sweep_verdicts(results))


def markdown(results: Results) -> str:
    versions = "; ".join(f"{TITLES[name]}: {text}" for name, text in results.versions.items())
    sections = _sweep_sections if results.mode == "sweep" else _workload_sections
    return "\n\n".join([f"{results.machine}. {versions}.", *sections(results)]) + "\n"
