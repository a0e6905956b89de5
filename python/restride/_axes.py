"""The everyday relatives of transpose, reshape and concat, which both array libraries spell."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from . import _core, _describe
from ._arguments import axis_index, axis_indexes, distinct_axes, entries, integer, is_sequence

if TYPE_CHECKING:
    from ._placeholder import T


# The library's limit on the parts of a split, checked here before their sizes are listed.
MAX_PARTS = 1 << 24


def need_rank(op: str, x: T, rank: int) -> T:
    if x.ndim < rank:
        raise ValueError(f"{op}: x has shape {tuple(x.shape)}, but must have rank {rank} or more")
    return x


def swapaxes(x: T, axis1: Any, axis2: Any) -> T:
    a, b = axis_indexes("swapaxes", (axis1, axis2), x.ndim)
    order = list(range(x.ndim))
    order[a], order[b] = b, a
    return _core.transpose(x, order)


def matrix_transpose(x: T) -> T:
    return swapaxes(need_rank("matrix_transpose", x, 2), -2, -1)


def moveaxis(x: T, source: Any, destination: Any) -> T:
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


def expand_dims(x: T, axis: Any) -> T:
    shape = list(x.shape)
    for index in sorted(distinct_axes("expand_dims", axis, x.ndim + len(list(entries(axis))))):
        shape.insert(index, 1)
    return _core.reshape(x, shape)


def without_axes(x: T, axes: Sequence[int]) -> T:
    """Each of `axes` has one cell."""
    return _core.reshape(x, [extent for axis, extent in enumerate(x.shape) if axis not in axes])


def with_rank(x: T, rank: int) -> T:
    """`atleast_1d`, `atleast_2d` or `atleast_3d`."""
    if x.ndim >= rank:
        return x
    shape = (1,) * (min(rank, 2) - x.ndim) + tuple(x.shape)
    return _core.reshape(x, (*shape, 1) if rank == 3 else shape)


def at_least(rank: int, *arrays: T) -> T | tuple[T, ...]:
    raised = tuple(_all_with_rank(f"atleast_{rank}d", arrays, rank))
    return raised[0] if len(raised) == 1 else raised


def _all_with_rank(op: str, arrays: Iterable[T], rank: int) -> list[T]:
    arrays = list(arrays)
    _core.check_traced(op, arrays)
    return [with_rank(x, rank) for x in arrays]


def hstack(arrays: Iterable[T], dtype: Any = None, casting: str = "same_kind") -> T:
    inputs = _all_with_rank("hstack", arrays, 1)
    return _describe.concat(inputs, 0 if inputs[0].ndim == 1 else 1, dtype, casting)


def vstack(arrays: Iterable[T], dtype: Any = None, casting: str = "same_kind") -> T:
    return _describe.concat(_all_with_rank("vstack", arrays, 2), 0, dtype, casting)


def dstack(arrays: Iterable[T]) -> T:
    return _describe.concat(_all_with_rank("dstack", arrays, 3), 2)


def column_stack(arrays: Iterable[T]) -> T:
    inputs = _all_with_rank("column_stack", arrays, 1)
    return _describe.concat([x[:, None] if x.ndim == 1 else x for x in inputs], 1)


def split_by_sizes(x: T, sizes: Sequence[int], axis: int) -> list[T]:
    return _core.split_at(x, list(itertools.accumulate(sizes[:-1])), axis)


def array_split(x: T, indices_or_sections: Any, axis: Any = 0) -> list[T]:
    if is_sequence(indices_or_sections):
        return _describe.split(x, indices_or_sections, axis)
    axis = axis_index("array_split", axis, x.ndim)
    sections = integer("array_split", "sections", indices_or_sections)
    if not 0 < sections <= MAX_PARTS:
        raise ValueError(f"array_split: sections is {sections}, but must be from 1 to {MAX_PARTS}")
    size, longer = divmod(x.shape[axis], sections)
    return split_by_sizes(x, [size + 1] * longer + [size] * (sections - longer), axis)


def hsplit(x: T, indices_or_sections: Any) -> list[T]:
    return _describe.split(need_rank("hsplit", x, 1), indices_or_sections, min(x.ndim - 1, 1))


def vsplit(x: T, indices_or_sections: Any) -> list[T]:
    return _describe.split(need_rank("vsplit", x, 2), indices_or_sections, 0)


def dsplit(x: T, indices_or_sections: Any) -> list[T]:
    return _describe.split(need_rank("dsplit", x, 3), indices_or_sections, 2)


def unstack(x: T, axis: Any = 0) -> tuple[T, ...]:
    axis = axis_index("unstack", axis, x.ndim)
    parts = _core.split(x, x.shape[axis], axis) if x.shape[axis] else []
    return tuple(without_axes(part, [axis]) for part in parts)


def fliplr(x: T) -> T:
    return _core.flip(need_rank("fliplr", x, 2), [1])


def flipud(x: T) -> T:
    return _core.flip(need_rank("flipud", x, 1), [0])


def rot90(x: T, k: Any = 1, axes: Any = (0, 1)) -> T:
    plane = distinct_axes("rot90", axes, x.ndim)
    if len(plane) != 2:
        raise ValueError(f"rot90: axes is {axes!r}, but must name two axes")
    turns = integer("rot90", "k", k) % 4
    x = _core.flip(x, ([], plane[1:], plane, plane[:1])[turns])
    return swapaxes(x, *plane) if turns % 2 else x


def fftshift(x: T, axes: Any = None, *, inverse: bool = False) -> T:
    indexes = axis_indexes("fftshift", range(x.ndim) if axes is None else axes, x.ndim)
    sign = -1 if inverse else 1
    return _core.roll(x, [sign * (x.shape[axis] // 2) for axis in indexes], indexes)
