"""The operators on placeholders, with NumPy's arguments. Eager calls and traces share them."""

from __future__ import annotations

import builtins
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from . import _core
from ._arguments import (
    axis_index,
    axis_indexes,
    entries,
    integer,
    integers,
    is_sequence,
    pairs,
    unbounded_integer,
)
from ._rules import CASTINGS

if TYPE_CHECKING:
    from ._placeholder import T

PAD_MODES = {
    "constant": _core.PadMode.CONSTANT,
    "edge": _core.PadMode.EDGE,
    "replicate": _core.PadMode.EDGE,
    "reflect": _core.PadMode.REFLECT,
    "symmetric": _core.PadMode.SYMMETRIC,
    "wrap": _core.PadMode.WRAP,
    "circular": _core.PadMode.WRAP,
}


def ravel(x: T) -> T:
    return _core.reshape(x, [math.prod(x.shape)])


def _in_one_dtype(
    op: str, inputs: Sequence[T], dtype: Any, casting: Any, out_dtype: Any
) -> list[T]:
    inputs = list(inputs)
    _core.check_traced(op, inputs)
    if not inputs:
        raise ValueError(f"{op}: there are 0 inputs, but at least one is needed")
    if casting not in CASTINGS:
        raise ValueError(f"{op}: casting is {casting!r}, but must be one of {CASTINGS}")
    if dtype is not None and out_dtype is not None:
        raise TypeError(f"{op}: both dtype and out are given, but only one may be")
    rules = inputs[0]._rules
    dtypes = list(dict.fromkeys([x.dtype for x in inputs]))
    if out_dtype is not None:
        dtype = out_dtype
    elif dtype is None:
        dtype = rules.promote(op, dtypes)
    else:
        targets = list(dict.fromkeys(rules.as_dtype(op, dtype, source) for source in dtypes))
        dtype = targets[0] if len(targets) == 1 else rules.promote(op, targets)
    if dtypes == [dtype]:
        return inputs
    for source in dtypes:
        if not rules.can_cast(source, dtype, casting):
            index = [x.dtype for x in inputs].index(source)
            raise TypeError(
                f"{op}: input {index} has dtype {source}, which cannot be cast to {dtype} "
                f"under the rule {casting!r}"
            )
    return [rules.cast(op, x, dtype) for x in inputs]


def concat(
    inputs: Sequence[T],
    axis: Any = 0,
    dtype: Any = None,
    casting: Any = "same_kind",
    out_dtype: Any = None,
) -> T:
    inputs = _in_one_dtype("concat", inputs, dtype, casting, out_dtype)
    if axis is None:
        return _core.concat([ravel(x) for x in inputs], 0)
    axis = integer("concat", "axis", axis)
    return _core.concat(inputs[0]._rules.joinable(inputs, axis), axis)


def stack(
    inputs: Sequence[T],
    axis: Any = 0,
    dtype: Any = None,
    casting: Any = "same_kind",
    out_dtype: Any = None,
) -> T:
    inputs = _in_one_dtype("stack", inputs, dtype, casting, out_dtype)
    return _core.stack(inputs, integer("stack", "axis", axis))


def slice(x: T, starts: Any, stops: Any, axes: Any = None, steps: Any = None) -> T:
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


def dynamic_slice(x: T, starts: T, sizes: Any) -> T:
    if not getattr(starts.dtype, "isnative", True):
        starts = astype(starts, starts.dtype.newbyteorder("="))
    return _core.dynamic_slice(x, starts, integers("dynamic_slice", "sizes", sizes))


def fixed_window(x: T, starts: Any, sizes: Any) -> T:
    """dynamic_slice, for starts that are Python integers."""
    firsts = integers("dynamic_slice", "starts", starts)
    lengths = integers("dynamic_slice", "sizes", sizes)
    shape = tuple(x.shape)
    if len(firsts) != len(shape):
        raise ValueError(f"dynamic_slice: starts is {starts!r}, but x has shape {shape}")
    if len(lengths) != len(shape) or not all(0 <= n <= shape[i] for i, n in enumerate(lengths)):
        raise ValueError(
            f"dynamic_slice: sizes is {sizes!r}, but must fit inside x's shape {shape}"
        )
    slices = []
    for first, length, extent in zip(firsts, lengths, shape, strict=True):
        start = max(0, min(first + extent if first < 0 else first, extent - length))
        slices.append(builtins.slice(start, start + length))
    return _core.slice(x, slices, ())


def pad_widths(pad_width: Any, rank: int) -> list[tuple[int, int]]:
    if isinstance(pad_width, dict):
        given = [(0, 0)] * rank
        for axis, width in pad_width.items():
            if is_sequence(width) and (len(width) != 2 or any(map(is_sequence, width))):
                raise ValueError(
                    f"pad: the width of axis {axis} is {width!r}, but must be an integer or a pair"
                )
            given[axis_index("pad", axis, rank)] = pairs("pad", "pad_width", width)[0]
    else:
        given = pairs("pad", "pad_width", pad_width)
    return [(integer("pad", "a width", b), integer("pad", "a width", a)) for b, a in given]


def pad(x: T, pad_width: Any, mode: Any = "constant", constant_values: Any = None) -> T:
    if not isinstance(mode, str) or mode not in PAD_MODES:
        raise ValueError(f"pad: mode is {mode!r}, but must be one of {', '.join(PAD_MODES)}")
    widths = pad_widths(pad_width, x.ndim)
    rules, dtype = x._rules, x.dtype
    if constant_values is None:
        constants = rules.default_constants(dtype) if mode == "constant" else []
    elif mode != "constant":
        raise ValueError(f"pad: mode is {mode!r}, but only mode constant takes constant_values")
    else:
        given = pairs("pad", "constant_values", constant_values)
        if not given and x.ndim > 0:
            raise ValueError(f"pad: constant_values is {constant_values!r}, but must hold values")
        constants = [(rules.constant(b, dtype), rules.constant(a, dtype)) for b, a in given]
    return _core.pad(x, widths, PAD_MODES[mode], constants)


def neg(x: T) -> T:
    return x._rules.neg(x)


def abs(x: T) -> T:
    return x._rules.abs(x)


def astype(x: T, dtype: Any) -> T:
    return x._rules.cast("astype", x, x._rules.as_dtype("astype", dtype, x.dtype))


def split(x: T, indices_or_sections: Any, axis: Any = 0) -> list[T]:
    axis = axis_index("split", axis, x.ndim)
    if not is_sequence(indices_or_sections):
        return _core.split(x, integer("split", "sections", indices_or_sections), axis)
    extent = x.shape[axis]
    points = (unbounded_integer("split", "an index", point) for point in indices_or_sections)
    return _core.split_at(x, [max(-extent, min(point, extent)) for point in points], axis)


def flip(x: T, axis: Any = None) -> T:
    return _core.flip(x, range(x.ndim) if axis is None else axis_indexes("flip", axis, x.ndim))


def roll(x: T, shift: Any, axis: Any = None) -> T:
    if axis is None:
        return _core.reshape(roll(ravel(x), shift, 0), x.shape)
    shifts = [unbounded_integer("roll", "shift", entry) for entry in entries(shift)]
    axes = axis_indexes("roll", axis, x.ndim)
    if len(shifts) == 1:
        shifts *= len(axes)
    elif len(axes) == 1:
        axes *= len(shifts)
    elif len(shifts) != len(axes):
        raise ValueError(f"roll: shift is {shift!r}, but must have one entry per axis of {axis!r}")
    shape = x.shape
    return _core.roll(x, [s % (shape[a] or 1) for s, a in zip(shifts, axes, strict=True)], axes)


def tile(x: T, reps: Any) -> T:
    return _core.tile(x, integers("tile", "reps", reps))


def repeat(x: T, repeats: Any, axis: Any = None) -> T:
    count = integer("repeat", "repeats", repeats)
    if axis is None or x.ndim == 0:
        x, axis = ravel(x), axis or 0
    return _core.repeat(x, count, axis_index("repeat", axis, x.ndim))


def transpose(x: T, axes: Any = None) -> T:
    order = range(x.ndim)[::-1] if axes is None else axis_indexes("transpose", axes, x.ndim)
    return _core.transpose(x, order)


def broadcast_to(x: T, shape: Any) -> T:
    return _core.broadcast_to(x, integers("broadcast_to", "shape", shape))


def reshape(x: T, shape: Any) -> T:
    return _core.reshape(x, integers("reshape", "shape", shape))


def copy(x: T, order: Any = "C") -> T:
    if order not in ("C", "F", "K"):
        raise ValueError(f"copy: order is {order!r}, but must be 'C', 'F' or 'K'")
    return x
