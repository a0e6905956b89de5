"""slice, dynamic_slice and split."""

import builtins
from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._arguments import (
    axis_index,
    axis_indexes,
    entries,
    integer,
    integers,
    is_sequence,
    unbounded_integer,
)
from .._placeholder import Placeholder
from .elementwise import cast
from .operator import in_own_order, like_x, operator
from .types import Array, Integers, Out, Tensor, TensorLike, of_one_array

__all__ = ["dynamic_slice", "slice", "split"]

Bounds: TypeAlias = SupportsIndex | Sequence[SupportsIndex | None] | None


def sliced(
    x: Placeholder, starts: Any, stops: Any, axes: Any = None, steps: Any = None
) -> Placeholder:
    columns = {"starts": starts, "stops": stops, "axes": axes, "steps": steps}
    given = {name: list(entries(column)) for name, column in columns.items() if column is not None}
    count = max(map(len, given.values()), default=0)
    for name, column in given.items():
        if len(column) != count:
            raise ValueError(
                f"slice: {name} is {columns[name]!r}, but must be as long as the others: {count}"
            )
    fields = (given.get(name, [None] * count) for name in ("starts", "stops", "steps"))
    indexes = axis_indexes("slice", given.get("axes", ()), x.ndim)
    return _core.slice(x, list(map(builtins.slice, *fields)), indexes)


def _at_starts_in_array(x: Placeholder, starts: Placeholder, sizes: Any) -> Placeholder:
    if not getattr(starts.dtype, "isnative", True):
        starts = cast(starts, starts.dtype.newbyteorder("="))
    return _core.dynamic_slice(x, starts, integers("dynamic_slice", "sizes", sizes))


def _at_starts_in_list(x: Placeholder, starts: Any, sizes: Any) -> Placeholder:
    return _core.copies.fixed_slice(
        x, integers("dynamic_slice", "starts", starts), integers("dynamic_slice", "sizes", sizes)
    )


def parts_of(x: Placeholder, indices_or_sections: Any, axis: Any = 0) -> list[Placeholder]:
    axis = axis_index("split", axis, x.ndim)
    if not is_sequence(indices_or_sections):
        return _core.split(x, integer("split", "sections", indices_or_sections), axis)
    extent = x.shape[axis]
    points = (unbounded_integer("split", "an index", point) for point in indices_or_sections)
    return _core.split_at(x, [max(-extent, min(point, extent)) for point in points], axis)


def _split_rule(x: Placeholder, *arguments: Any) -> list[Placeholder]:
    return [in_own_order(part, [x]) for part in parts_of(x, *arguments)]


_slice = operator("slice", like_x(sliced))
_dynamic_slice = operator("dynamic_slice", like_x(_at_starts_in_array), 2)
_fixed_window = operator("dynamic_slice", like_x(_at_starts_in_list))
_split = operator("split", _split_rule)


@of_one_array
def slice(
    x: Any,
    starts: Bounds,
    stops: Bounds,
    axes: Integers | None = None,
    steps: Bounds = None,
    *,
    out: Out = None,
) -> Any:
    """A dense copy of `x[start:stop:step]` on each of `axes`, the leading ones by default.

    An entry of `starts`, `stops` or `steps` may be None.
    """
    return _slice(out, x, starts, stops, axes, steps)


@of_one_array
def dynamic_slice(
    x: Any, starts: ArrayLike | TensorLike, sizes: Integers, *, out: Out = None
) -> Any:
    """The window of shape `sizes` at `starts`, an integer array with one entry per axis.

    `starts` is read when the plan runs, so one plan serves every position. A negative start counts
    from the end, and each is then clamped so that the window fits.
    """
    # A list would become a NumPy array, which goes with neither a tensor nor a plan. An
    # empty one would hold floats.
    if isinstance(starts, (list, tuple)) and (type(x) is not np.ndarray or not starts):
        return _fixed_window(out, x, starts, sizes)
    return _dynamic_slice(out, x, starts, sizes)


@overload
def split(x: Tensor, indices_or_sections: Integers, axis: SupportsIndex = 0) -> list[Tensor]: ...
@overload
def split(x: ArrayLike, indices_or_sections: Integers, axis: SupportsIndex = 0) -> list[Array]: ...
def split(x: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    """Like `np.split`, but each part is a dense copy. `x` is read once for all of them."""
    return _split(None, x, indices_or_sections, axis)
