"""The public operators. `__init__.pyi` has their precise types.

Each hands its arguments to an `Operator`, which looks the plan up without running any Python. Only
a new combination of arguments and layouts is described in Python, once.
"""

from typing import Any

import numpy as np

from . import _core, _describe
from ._arguments import axis_index
from ._core import LIST, Operator
from ._numpy.placeholder import ArrayPlaceholder
from ._placeholder import Placeholder
from ._rules import Order

_core.set_array_placeholder(ArrayPlaceholder)


def _order_of_x(x: Placeholder, *_: Any) -> Order:
    return x._rules.result_order([x])


def _concat_order(inputs: list[Placeholder], *_: Any) -> Order:
    return inputs[0]._rules.result_order(inputs)


def _stack_order(inputs: list[Placeholder], axis: Any, *_: Any) -> Order:
    return inputs[0]._rules.result_order(inputs, axis_index("stack", axis, inputs[0].ndim + 1))


def _tile_order(x: Placeholder, *_: Any) -> Order:
    return x._rules.chain_order([x])


def _copy_order(x: Placeholder, order: str) -> Order:
    if order == "K":
        return _core.shared_order([x])
    return list(range(x.ndim))[::-1] if order == "F" else None


_concat = Operator("concat", _describe.concat, _concat_order, LIST)
_stack = Operator("stack", _describe.stack, _stack_order, LIST)
_slice = Operator("slice", _describe.slice, _order_of_x)
_dynamic_slice = Operator("dynamic_slice", _describe.dynamic_slice, _order_of_x, 2)
_fixed_window = Operator("dynamic_slice", _describe.fixed_window, _order_of_x)
_pad = Operator("pad", _describe.pad, _order_of_x)
_neg = Operator("neg", _describe.neg, _order_of_x)
_abs = Operator("abs", _describe.abs, _order_of_x)
_astype = Operator("astype", _describe.astype, _order_of_x)
_split = Operator("split", _describe.split, _order_of_x)
_flip = Operator("flip", _describe.flip, _order_of_x)
_roll = Operator("roll", _describe.roll, _order_of_x)
_tile = Operator("tile", _describe.tile, _tile_order)
_repeat = Operator("repeat", _describe.repeat, _order_of_x)
_transpose = Operator("transpose", _describe.transpose)
_broadcast_to = Operator("broadcast_to", _describe.broadcast_to, _order_of_x)
_copy = Operator("copy", _describe.copy, _copy_order)


def concat(
    arrays: Any, axis: Any = 0, *, dtype: Any = None, casting: str = "same_kind", out: Any = None
) -> Any:
    """Joins any number of arrays along an existing axis, like `np.concatenate`.

    `axis=None` flattens them first. Each input is cast straight to `dtype`, or to that of `out`, if
    `casting` allows it. An input that already lies in its place in `out` is not copied.
    """
    return _concat(out, arrays, axis, dtype, casting, getattr(out, "dtype", None))


def stack(
    arrays: Any, axis: Any = 0, *, dtype: Any = None, casting: str = "same_kind", out: Any = None
) -> Any:
    """Joins arrays of one shape along a new axis, like `np.stack`."""
    return _stack(out, arrays, axis, dtype, casting, getattr(out, "dtype", None))


def slice(
    x: Any, starts: Any, stops: Any, axes: Any = None, steps: Any = None, *, out: Any = None
) -> Any:
    """A dense copy of `x[start:stop:step]` on each of `axes`, the leading ones by default.

    An entry of `starts`, `stops` or `steps` may be None.
    """
    return _slice(out, x, starts, stops, axes, steps)


def dynamic_slice(x: Any, starts: Any, sizes: Any, *, out: Any = None) -> Any:
    """The window of shape `sizes` at `starts`, an integer array with one entry per axis.

    `starts` is read when the plan runs, so one plan serves every position. A negative start counts
    from the end, and each is then clamped so that the window fits.
    """
    # A list would become a NumPy array, which goes with neither a tensor nor a placeholder. An
    # empty one would hold floats.
    if isinstance(starts, (list, tuple)) and (type(x) is not np.ndarray or not starts):
        return _fixed_window(out, x, starts, sizes)
    return _dynamic_slice(out, x, starts, sizes)


def pad(
    x: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = None, out: Any = None
) -> Any:
    """Pads like `np.pad`, and crops where a width is negative.

    `pad_width` is one width, a pair (before, after), one of those for each axis, or a dict of them
    by axis. The modes are constant, edge (or replicate), reflect, symmetric and wrap (or circular).
    If `x` is the interior of `out`, only the border is written.
    """
    return _pad(out, x, pad_width, mode, constant_values)


def neg(x: Any, *, out: Any = None) -> Any:
    """`-x`. A float has its sign bit flipped, even a NaN; an integer wraps."""
    return _neg(out, x)


def abs(x: Any, *, out: Any = None) -> Any:
    """The absolute value. The most negative integer stays as it is."""
    return _abs(out, x)


def astype(x: Any, dtype: Any, *, out: Any = None) -> Any:
    """A copy in another dtype. From float to integer it saturates, and NaN gives 0."""
    return _astype(out, x, dtype)


def split(x: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    """Like `np.split`, but each part is a dense copy. `x` is read once for all of them."""
    return _split(None, x, indices_or_sections, axis)


def flip(x: Any, axis: Any = None, *, out: Any = None) -> Any:
    """A copy with the given axes reversed, or all of them, like `np.flip`."""
    return _flip(out, x, axis)


def roll(x: Any, shift: Any, axis: Any = None, *, out: Any = None) -> Any:
    """Rotates the cells along the given axes, or in flat order, like `np.roll`."""
    return _roll(out, x, shift, axis)


def tile(x: Any, reps: Any, *, out: Any = None) -> Any:
    """Repeats the whole array `reps` times on each axis, like `np.tile`."""
    return _tile(out, x, reps)


def repeat(x: Any, repeats: Any, axis: Any = None, *, out: Any = None) -> Any:
    """Repeats each cell, like `np.repeat` with one integer count."""
    return _repeat(out, x, repeats, axis)


def transpose(x: Any, axes: Any = None, *, out: Any = None) -> Any:
    """A copy in C order with the axes permuted, by default reversed, like `np.transpose`."""
    return _transpose(out, x, axes)


def broadcast_to(x: Any, shape: Any, *, out: Any = None) -> Any:
    """Like `np.broadcast_to`, but the result is a dense, writable copy."""
    return _broadcast_to(out, x, shape)


def copy(x: Any, order: str = "C", *, out: Any = None) -> Any:
    """A dense copy of any strided view, in C or F order, or with "K" in the order that it has."""
    return _copy(out, x, order)
