"""flip, roll and transpose, which keep every cell and use it once."""

from typing import Any

from .. import _core
from .._arguments import axis_index, axis_indexes, entries, integers, unbounded_integer
from .._placeholder import Placeholder
from .operator import like_x, operator
from .types import Integers, Out, of_one_array

__all__ = ["flip", "roll", "transpose"]


def raveled(x: Placeholder) -> Placeholder:
    return _core.reshape(x, [-1])


def reshaped(x: Placeholder, shape: Any) -> Placeholder:
    return _core.reshape(x, integers("reshape", "shape", shape))


def flipped(x: Placeholder, axis: Any = None) -> Placeholder:
    return _core.flip(x, range(x.ndim) if axis is None else axis_indexes("flip", axis, x.ndim))


def rolled(x: Placeholder, shift: Any, axis: Any = None) -> Placeholder:
    if axis is None:
        return _core.reshape(rolled(raveled(x), shift, 0), x.shape)
    # A new shift runs this rule again, so the usual form skips the rest.
    if type(shift) is int and type(axis) is int and -(2**63) <= shift < 2**63:
        return _core.copies.roll(x, [shift], [axis_index("roll", axis, x.ndim)])
    shifts = [unbounded_integer("roll", "shift", entry) for entry in entries(shift)]
    axes = axis_indexes("roll", axis, x.ndim)
    if len(shifts) == 1:
        shifts *= len(axes)
    elif len(axes) == 1:
        axes *= len(shifts)
    elif len(shifts) != len(axes):
        raise ValueError(f"roll: shift is {shift!r}, but must have one entry per axis of {axis!r}")
    if not all(-(2**63) <= entry < 2**63 for entry in shifts):
        shifts = [s % (x.shape[a] or 1) for s, a in zip(shifts, axes, strict=True)]
    return _core.copies.roll(x, shifts, axes)


def transposed(x: Placeholder, axes: Any = None) -> Placeholder:
    order = range(x.ndim)[::-1] if axes is None else axis_indexes("transpose", axes, x.ndim)
    return _core.transpose(x, order)


_flip = operator("flip", like_x(flipped))
_roll = operator("roll", like_x(rolled))
_transpose = operator("transpose", lambda x, axes: _core.fresh(transposed(x, axes)))


@of_one_array
def flip(x: Any, axis: Integers | None = None, *, out: Out = None) -> Any:
    """A copy with the given axes reversed, or all of them, like `np.flip`."""
    return _flip(out, x, axis)


@of_one_array
def roll(x: Any, shift: Integers, axis: Integers | None = None, *, out: Out = None) -> Any:
    """Rotates the cells along the given axes, or in flat order, like `np.roll`."""
    return _roll(out, x, shift, axis)


@of_one_array
def transpose(x: Any, axes: Integers | None = None, *, out: Out = None) -> Any:
    """A copy in C order with the axes permuted, by default reversed, like `np.transpose`."""
    return _transpose(out, x, axes)
