"""Draws which input fills which part of a plan's output, as SVG.

Each output is shown by one plane: that of the last two axes along which the pieces change.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from html import escape

from . import _core

# An input's index or another source's name, the piece's number, and whether the values change.
Origin = tuple[int | str, int, bool]

_MAX_OUTPUTS = 4
_MAX_BANDS = 32
_PROBES = 128
_WIDTH, _HEIGHT, _LEFT, _MIN_BAND = 560, 200, 60, 16
_COLOURS = ("#8ec1e8", "#f6b26b", "#93d0a4", "#e8a0c4", "#f2df7a", "#b7a6e3", "#e89a8e", "#86d3d0")
_SHADES = (1, 0.6, 0.85, 0.5)  # They tell apart the pieces of one input.
_OTHER_COLOURS = {"constant": "#dddddd", "workspace": "#aaaaaa", "formula": "#c9b8e8"}
_STRIPES = (
    '<pattern id="restride-stripes" width="7" height="7" patternUnits="userSpaceOnUse" '
    'patternTransform="rotate(45)"><rect width="2" height="7" fill="#000" opacity=".2"/></pattern>'
)


def _text(x: float, y: float, text: object, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(str(text))}</text>'


def _box(x: float, y: float, width: float, height: float, fill: str, opacity: float = 1) -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}"'
    return f'<rect {place} fill="{fill}" fill-opacity="{opacity}" stroke="#fff"/>'


def _colour(source: int | str) -> str:
    return _OTHER_COLOURS[source] if isinstance(source, str) else _COLOURS[source % len(_COLOURS)]


class _Output:
    def __init__(self, plan: _core.Plan, index: int) -> None:
        self._plan, self._index = plan, index
        self.shape = plan.shape(index)

    def origin(self, position: dict[int, int]) -> Origin:
        """An axis that is not given is at its middle."""
        cell = 0
        for axis, extent in enumerate(self.shape):
            cell = cell * extent + position.get(axis, extent // 2)
        return self._plan.origins(self._index, [cell])[0]

    def cuts(self, axis: int, through: dict[int, int]) -> set[int]:
        """Where the piece changes on one line along `axis`."""
        n = self.shape[axis]
        probes = {*range(n)[:_PROBES], *range(n)[-_PROBES:], *range(0, n, n // _PROBES + 1)}
        seen = {i: self.origin({**through, axis: i}) for i in probes}
        cuts = set()
        gaps = list(itertools.pairwise(sorted(probes)))
        while gaps:
            low, high = gaps.pop()
            if seen[low] == seen[high]:
                continue
            if high - low == 1:
                cuts.add(high)
            else:
                middle = (low + high) // 2
                seen[middle] = self.origin({**through, axis: middle})
                gaps += [(low, middle), (middle, high)]
        return cuts

    def plane(self) -> list[int]:
        """At most two axes, in order."""
        corner = {axis: extent - 1 for axis, extent in enumerate(self.shape)}

        def interest(axis: int) -> tuple[bool, bool, int]:
            return bool(self.cuts(axis, {}) or self.cuts(axis, corner)), self.shape[axis] > 1, axis

        ranked = sorted(range(len(self.shape)), key=interest)
        return sorted(ranked[-2:])

    def edges(self, axis: int, other: int | None) -> list[int]:
        """Those of the bands along `axis`. Of too many bands, only the first are kept."""
        cuts = self.cuts(axis, {})
        if other is not None:
            for start in sorted({0, *self.cuts(other, {})})[:_MAX_BANDS]:
                cuts |= self.cuts(axis, {other: start})
        return [0, *sorted(cuts), self.shape[axis]][: _MAX_BANDS + 1]


def _pixels(edges: Sequence[int], length: float) -> list[float]:
    """In proportion, except that even a border of one cell stays visible."""
    spare = max(length - _MIN_BAND * (len(edges) - 1), 0)
    return [i * _MIN_BAND + spare * edge / edges[-1] for i, edge in enumerate(edges)]


def _spaced(
    edges: Sequence[int], pixels: Sequence[float], room: float
) -> Iterator[tuple[int, float]]:
    """The edges whose labels fit beside each other. The last always does."""
    previous = -math.inf
    for edge, pixel in zip(edges, pixels, strict=True):
        if edge == edges[-1] or min(pixel - previous, pixels[-1] - pixel) >= room:
            previous = pixel
            yield edge, pixel


def _panel(output: _Output, title: str, top: float, used: set[Origin]) -> tuple[list[str], float]:
    """Its elements and its bottom. The origins that it shows are added to `used`."""
    if 0 in output.shape:
        return [_text(_LEFT, top, f"{title}: empty")], top + 16
    axes = output.plane()
    down, across = [None, None, *axes][-2:]
    rows = [0, 1] if down is None else output.edges(down, across)
    columns = [0, 1] if across is None else output.edges(across, down)

    index = [str(extent // 2) for extent in output.shape]
    for axis, edges in (down, rows), (across, columns):
        if axis is not None:
            index[axis] = ":" if edges[-1] == output.shape[axis] else f":{edges[-1]}"
    shown = "" if set(index) <= {":"} else f", at [{', '.join(index)}]"
    parts = [_text(_LEFT, top, title + shown)]

    top += 10
    xs = [_LEFT + x for x in _pixels(columns, _WIDTH)]
    ys = [top + y for y in _pixels(rows, _HEIGHT if len(rows) > 2 else _HEIGHT / 3)]
    for i, j in itertools.product(range(len(rows) - 1), range(len(columns) - 1)):
        position = {a: at for a, at in ((down, rows[i]), (across, columns[j])) if a is not None}
        source, piece, changed = origin = output.origin(position)
        used.add(origin)
        x, y, width, height = xs[j], ys[i], xs[j + 1] - xs[j], ys[i + 1] - ys[i]
        parts.append(_box(x, y, width, height, _colour(source), _SHADES[piece % len(_SHADES)]))
        if changed:
            parts.append(_box(x, y, width, height, "url(#restride-stripes)"))
        if width >= 7.5 * len(str(piece)):
            parts.append(_text(x + width / 2, y + height / 2 + 4, piece, "middle"))
    if across is not None:
        room = 8 * len(str(columns[-1])) + 4
        parts += [_text(x, ys[-1] + 15, edge, "middle") for edge, x in _spaced(columns, xs, room)]
    if down is not None:
        parts += [_text(_LEFT - 5, y + 4, edge, "end") for edge, y in _spaced(rows, ys, 14)]
    return parts, ys[-1] + 24


def _legend(used: set[Origin], names: Sequence[str], top: float) -> tuple[list[str], float]:
    sources = sorted({source for source, _, _ in used}, key=lambda s: (isinstance(s, str), s))
    entries = [(_colour(s), s if isinstance(s, str) else names[s]) for s in sources]
    if len(entries) > len(_COLOURS) + len(_OTHER_COLOURS):
        entries[len(_COLOURS) :] = [("#fff", "and more, in the same colours")]
    if any(changed for _, _, changed in used):
        entries.append(("url(#restride-stripes)", "with neg, abs or a cast"))
    parts, x = [], _LEFT
    for fill, label in entries:
        width = 36 + 7 * len(label)
        if x > _LEFT and x + width > _LEFT + _WIDTH:
            x, top = _LEFT, top + 20
        parts += [_box(x, top - 12, 16, 16, fill), _text(x + 20, top, label)]
        x += width
    note = "Numbers are the pieces in print(plan). Thin bands are drawn wider."
    return [*parts, _text(_LEFT, top + 22, note)], top + 32


def svg(plan: _core.Plan, dtypes: Sequence[object], names: Sequence[str]) -> str:
    """`names` are those of the plan's inputs."""
    parts: list[str] = []
    used: set[Origin] = set()
    bottom = 0.0
    for index, dtype in enumerate(dtypes[:_MAX_OUTPUTS]):
        output = _Output(plan, index)
        name = "output" if len(dtypes) == 1 else f"output {index} of {len(dtypes)}"
        panel, bottom = _panel(output, f"{name}: {dtype} {output.shape}", bottom + 20, used)
        parts += panel
    legend, bottom = _legend(used, names, bottom + 16)
    size = f'width="{_WIDTH + 2 * _LEFT}" height="{bottom:.0f}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12" '
        f'fill="#222"><defs>{_STRIPES}</defs><rect {size} fill="#fff"/>'
        f"{''.join(parts + legend)}</svg>"
    )
