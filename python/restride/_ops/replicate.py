"""tile, repeat and broadcast_to, which use a cell several times."""

from typing import Any, SupportsIndex

from .. import _core
from .._arguments import axis_index, integer, integers
from .._placeholder import Placeholder
from .operator import in_own_order, like_x, operator
from .reorder import raveled
from .types import Integers, Out, of_one_array

__all__ = ["broadcast_to", "repeat", "tile"]


def tiled(x: Placeholder, reps: Any) -> Placeholder:
    return _core.copies.tile(x, integers("tile", "reps", reps))


def repeated(x: Placeholder, repeats: Any, axis: Any = None) -> Placeholder:
    count = integer("repeat", "repeats", repeats)
    if axis is None or x.ndim == 0:
        x, axis = raveled(x), axis or 0
    return _core.copies.repeat(x, count, axis_index("repeat", axis, x.ndim))


def broadcast(x: Placeholder, shape: Any) -> Placeholder:
    return _core.broadcast_to(x, integers("broadcast_to", "shape", shape))


def _tile_rule(x: Placeholder, reps: Any) -> Placeholder:
    result = tiled(x, reps)
    return _core.fresh(result) if x.own_order is _core.Order.SHARED else in_own_order(result, [x])


_tile = operator("tile", _tile_rule)
_repeat = operator("repeat", like_x(repeated))
_broadcast_to = operator("broadcast_to", like_x(broadcast))


@of_one_array
def tile(x: Any, reps: Integers, *, out: Out = None) -> Any:
    """Repeats the whole array `reps` times on each axis, like `np.tile`."""
    return _tile(out, x, reps)


@of_one_array
def repeat(
    x: Any, repeats: SupportsIndex, axis: SupportsIndex | None = None, *, out: Out = None
) -> Any:
    """Repeats each cell, like `np.repeat` with one integer count."""
    return _repeat(out, x, repeats, axis)


@of_one_array
def broadcast_to(x: Any, shape: Integers, *, out: Out = None) -> Any:
    """Like `np.broadcast_to`, but the result is a dense, writable copy."""
    return _broadcast_to(out, x, shape)
