"""The everyday relatives of transpose, reshape and split, which both array libraries spell."""

import itertools
from collections.abc import Sequence
from typing import Any

from .. import _core
from .._arguments import axis_index, axis_indexes, distinct_axes, entries, integer, is_sequence
from .._ops.slice import parts_of
from .._placeholder import Placeholder

# The library's limit on the parts of a split, checked here before their sizes are listed.
MAX_PARTS = 1 << 24

# A longer list of indices would take more pieces than it is worth.
_MAX_PICKED = 64


def need_rank(op: str, x: Placeholder, rank: int) -> Placeholder:
    if x.ndim < rank:
        raise ValueError(f"{op}: x has shape {tuple(x.shape)}, but must have rank {rank} or more")
    return x


def swapaxes(x: Placeholder, axis1: Any, axis2: Any) -> Placeholder:
    a, b = axis_indexes("swapaxes", (axis1, axis2), x.ndim)
    order = list(range(x.ndim))
    order[a], order[b] = b, a
    return _core.transpose(x, order)


def matrix_transpose(x: Placeholder) -> Placeholder:
    return swapaxes(need_rank("matrix_transpose", x, 2), -2, -1)


def moveaxis(x: Placeholder, source: Any, destination: Any) -> Placeholder:
    sources = distinct_axes("moveaxis", source, x.ndim)
    places = distinct_axes("moveaxis", destination, x.ndim)
    if len(sources) != len(places):
        raise ValueError(
            f"moveaxis: source is {source!r}, but must have as many axes as {destination!r}"
        )
    order = [axis for axis in range(x.ndim) if axis not in sources]
    for place, axis in sorted(zip(places, sources, strict=True)):
        order.insert(place, axis)
    return _core.transpose(x, order)


def expand_dims(x: Placeholder, axis: Any) -> Placeholder:
    axes = list(range(x.ndim))
    for index in sorted(distinct_axes("expand_dims", axis, x.ndim + len(list(entries(axis))))):
        axes.insert(index, _core.NEW_AXIS)
    return _core.with_axes(x, axes)


def without_axes(x: Placeholder, axes: Sequence[int]) -> Placeholder:
    """Each of `axes` has one cell."""
    return _core.with_axes(x, [axis for axis in range(x.ndim) if axis not in axes])


def with_rank(x: Placeholder, rank: int) -> Placeholder:
    """`atleast_1d`, `atleast_2d` or `atleast_3d`."""
    if not isinstance(x, Placeholder):
        raise NotImplementedError("an input is no array")
    if x.ndim >= rank:
        return x
    axes = [_core.NEW_AXIS] * (min(rank, 2) - x.ndim) + list(range(x.ndim))
    return _core.with_axes(x, [*axes, _core.NEW_AXIS] if rank == 3 else axes)


def at_least(rank: int, *arrays: Placeholder) -> Placeholder | tuple[Placeholder, ...]:
    raised = tuple(with_rank(x, rank) for x in arrays)
    return raised[0] if len(raised) == 1 else raised


def as_column(x: Placeholder) -> Placeholder:
    x = with_rank(x, 1)
    return expand_dims(x, 1) if x.ndim == 1 else x


def narrowed(
    x: Placeholder, axis: int, start: int | None, stop: int | None, step: int = 1
) -> Placeholder:
    return _core.slice(x, [slice(start, stop, step)], [axis])


def picked(x: Placeholder, axis: int, positions: Sequence[int]) -> Placeholder:
    """The cells at a constant list of positions along one axis, each of which is checked here."""
    extent = x.shape[axis]
    if not 0 < len(positions) <= _MAX_PICKED:
        raise NotImplementedError(f"a list of indices must have 1 to {_MAX_PICKED} entries")
    if not all(-extent <= position < extent for position in positions):
        raise IndexError(f"index: {list(positions)} is out of bounds for an axis of {extent} cells")
    # Evenly spaced positions make one slice, such as a reversal of the channels.
    runs: list[list[int]] = []
    for position in (position % extent for position in positions):
        run = runs[-1] if runs else None
        if run and position != run[-1] and (len(run) == 1 or position - run[-1] == run[1] - run[0]):
            run.append(position)
        else:
            runs.append([position])
    parts = []
    for run in runs:
        step = run[1] - run[0] if len(run) > 1 else 1
        stop = run[-1] + step
        parts.append(narrowed(x, axis, run[0], stop if stop >= 0 else None, step))
    return _core.concat(parts, axis)


def advanced_index(x: Placeholder, index: Any) -> tuple[Placeholder, int, Any] | None:
    """For an index with one list or array: the view that the rest selects, its axis, and itself."""
    items = list(index) if isinstance(index, tuple) else [index]
    places = [i for i, item in enumerate(items) if isinstance(item, (list, Placeholder))]
    if len(places) != 1:
        return None
    place = places[0]
    indices, items[place] = items[place], slice(None)
    # Beside an array, NumPy takes an integer for one too, which can move the axis.
    if not all(item is None or item is ... or type(item) is slice for item in items):
        return None
    view = _core.index(x, tuple(items))
    counts_from_back = any(item is ... for item in items[:place])
    _core.mark_end_of_pure_chain(x)
    return view, view.ndim - (len(items) - place) if counts_from_back else place, indices


def split_by_sizes(x: Placeholder, sizes: Sequence[int], axis: int) -> list[Placeholder]:
    return _core.split_at(x, list(itertools.accumulate(sizes[:-1])), axis)


def array_split(x: Placeholder, indices_or_sections: Any, axis: Any = 0) -> list[Placeholder]:
    if is_sequence(indices_or_sections):
        return parts_of(x, indices_or_sections, axis)
    axis = axis_index("array_split", axis, x.ndim)
    sections = integer("array_split", "sections", indices_or_sections)
    if not 0 < sections <= MAX_PARTS:
        raise ValueError(f"array_split: sections is {sections}, but must be from 1 to {MAX_PARTS}")
    size, longer = divmod(x.shape[axis], sections)
    return split_by_sizes(x, [size + 1] * longer + [size] * (sections - longer), axis)


def hsplit(x: Placeholder, indices_or_sections: Any) -> list[Placeholder]:
    return parts_of(need_rank("hsplit", x, 1), indices_or_sections, min(x.ndim - 1, 1))


def vsplit(x: Placeholder, indices_or_sections: Any) -> list[Placeholder]:
    return parts_of(need_rank("vsplit", x, 2), indices_or_sections, 0)


def dsplit(x: Placeholder, indices_or_sections: Any) -> list[Placeholder]:
    return parts_of(need_rank("dsplit", x, 3), indices_or_sections, 2)


def unstack(x: Placeholder, axis: Any = 0) -> tuple[Placeholder, ...]:
    axis = axis_index("unstack", axis, x.ndim)
    parts = _core.split(x, x.shape[axis], axis) if x.shape[axis] else []
    return tuple(without_axes(part, [axis]) for part in parts)


def fliplr(x: Placeholder) -> Placeholder:
    return _core.flip(need_rank("fliplr", x, 2), [1])


def flipud(x: Placeholder) -> Placeholder:
    return _core.flip(need_rank("flipud", x, 1), [0])


def quarter_turns(x: Placeholder, k: Any, axes: Any) -> tuple[list[int], list[int]]:
    """For `rot90`: the axes to flip, and then the two to swap, if any."""
    plane = distinct_axes("rot90", axes, x.ndim)
    if len(plane) != 2:
        raise ValueError(f"rot90: axes is {axes!r}, but must name two axes")
    turns = integer("rot90", "k", k) % 4
    return ([], plane[1:], plane, plane[:1])[turns], plane if turns % 2 else []


def centring_shifts(x: Placeholder, axes: Any, sign: int) -> tuple[list[int], list[int]]:
    """The shifts and the axes of `fftshift`, or with a sign of -1 of `ifftshift`."""
    indexes = axis_indexes("fftshift", range(x.ndim) if axes is None else axes, x.ndim)
    return [sign * (x.shape[axis] // 2) for axis in indexes], indexes
