"""Results as pictures."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator, PercentFormatter

from .contenders import RESTRIDE, TITLES
from .results import MIB, CaseResult, Results

_BLUE, _INK = "#1f6fd0", "#444444"
_PEER_STYLES = {
    "numpy": ("o", "#e69f00"),
    "torch": ("s", "#d55e00"),
    "onnxruntime": ("D", "#666666"),
    "jax_jit": ("^", "#009e73"),
    "torch_compile": ("v", "#cc79a7"),
    "opencv": ("P", "#56b4e9"),
}
_GROUP_TITLES = {
    "single": "Operators",
    "chain": "Fused chains",
    "converted": "Transposes with a step, cast or neg",
    "transpose": "Transposes",
    "image": "Images",
}


def _bars(axes: Axes, cases: list[CaseResult], peers: list[str], right: float) -> None:
    rows = range(len(cases))
    lengths = [case.efficiency() for case in cases]
    axes.barh(rows, lengths, 0.72, color=_BLUE, alpha=0.4, linewidth=0, label="restride")
    for peer in peers:
        marker, color = _PEER_STYLES[peer]
        ran = [row for row in rows if cases[row].seconds(peer, "into")]
        shares = [cases[row].efficiency(peer) for row in ran]
        axes.scatter(
            shares, ran, 20, color, marker=marker, linewidths=0, label=TITLES[peer], zorder=3
        )
    axes.axvline(1, color=_INK, linewidth=0.8, linestyle="--")
    axes.set_yticks(rows, [case.name for case in cases], fontsize=9)
    axes.set(xlim=(0, right), ylim=(len(cases) - 0.4, -0.6))
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right"]].set_visible(False)


def _draw_workloads(figure: Figure, results: Results, cases: list[CaseResult]) -> None:
    groups = {g: members for g in _GROUP_TITLES if (members := [c for c in cases if c.group == g])}
    ran = [
        (c, name) for c in cases for name in (RESTRIDE, *results.peers) if c.seconds(name, "into")
    ]
    right = 1.04 * max(1, *(case.efficiency(name) for case, name in ran))

    # The first three groups share a column, and the others a second.
    names = list(groups)
    columns = [column for column in (names[:3], names[3:]) if column]
    heights = [[len(groups[group]) + 1 for group in column] for column in columns]
    figure.set_size_inches(1.5 + 5.5 * len(columns), 1.8 + 0.21 * max(map(sum, heights)))
    halves = figure.subfigures(1, len(columns), squeeze=False)[0]
    panels = {}
    for half, column, ratios in zip(halves, columns, heights, strict=True):
        panels |= half.subplot_mosaic([[group] for group in column], height_ratios=ratios)
    for group, members in groups.items():
        _bars(panels[group], members, results.peers, right)
        panels[group].set_title(_GROUP_TITLES[group], loc="left", fontsize=11, weight="bold")
    handles, labels = panels[names[0]].get_legend_handles_labels()
    order = [-1, *range(len(labels) - 1)]  # the bars come last, but belong first
    figure.legend(
        [handles[i] for i in order],
        [labels[i] for i in order],
        loc="outside lower center",
        ncols=len(labels),
        frameon=False,
    )


def _draw_sweep(figure: Figure, results: Results, cases: list[CaseResult]) -> None:
    figure.set_size_inches(9, 5.5)
    axes = figure.subplots()
    for name in (*results.peers, RESTRIDE):
        marker, color = _PEER_STYLES.get(name, ("o", _BLUE))
        ran = [case for case in cases if case.seconds(name, "into")]
        x, y = [case.row_bytes for case in ran], [case.efficiency(name) for case in ran]
        size, alpha = (24, 0.85) if name == RESTRIDE else (12, 0.45)
        axes.scatter(
            x, y, size, color, marker=marker, alpha=alpha, linewidths=0, label=TITLES[name]
        )
    axes.axhline(1, color=_INK, linewidth=0.8, linestyle="--")
    axes.set_xscale("log", base=2)
    axes.set(xlabel="Bytes in the shortest row", ylim=(0, None))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=len(results.peers) + 1, frameon=False)


def draw(results: Results, path: Path) -> None:
    large = [case for case in results.cases if case.output_bytes >= MIB]
    figure = Figure(layout="constrained")
    (_draw_sweep if results.mode == "sweep" else _draw_workloads)(
        figure, results, large or results.cases
    )
    sizes = "outputs of 1 MiB and more" if large else "small outputs"
    figure.suptitle(
        f"Speed as a share of a plain copy's, into a given output\n{results.machine}; {sizes}",
        fontsize=11,
    )
    figure.savefig(path, dpi=130)
