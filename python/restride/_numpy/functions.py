"""The `np.*` functions that can be traced, under NumPy's names for their parameters."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from .. import _axes, _describe
from .._arguments import distinct_axes, is_sequence
from .._placeholder import refuse

if TYPE_CHECKING:
    from .._placeholder import T


def _refuse_out(name: str, out: Any) -> None:
    if out is not None:
        raise TypeError(f"fuse: {name} with out= cannot be traced; pass out to the fused function")


def _concatenate(
    arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: str = "same_kind"
) -> Any:
    _refuse_out("np.concatenate", out)
    return _describe.concat(arrays, axis, dtype, casting)


def _stack(
    arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: str = "same_kind"
) -> Any:
    _refuse_out("np.stack", out)
    return _describe.stack(arrays, axis, dtype, casting)


def _pad(array: T, pad_width: Any, mode: Any = "constant", **options: Any) -> T:
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        refuse(f"np.pad in mode {mode!r}")
    constant_values = options.pop("constant_values", None)
    if options and options != {"reflect_type": "even"}:
        refuse(f"np.pad with {', '.join(f'{name}={value!r}' for name, value in options.items())}")
    return _describe.pad(array, pad_width, mode, constant_values)


def repeat(a: T, repeats: Any, axis: Any = None) -> T:
    if is_sequence(repeats):
        if len(repeats) != 1:
            refuse("np.repeat with a count for each cell")
        (repeats,) = repeats
    return _describe.repeat(a, repeats, axis)


def reshape(a: T, shape: Any, order: Any = "C", *, copy: Any = None) -> T:
    if order in ("F", "f"):
        backwards = list(shape)[::-1] if is_sequence(shape) else shape
        return _describe.transpose(_describe.reshape(_describe.transpose(a), backwards))
    if order not in ("C", "c", None):
        refuse(f"reshape or ravel with order={order!r}, which depends on strides,")
    return _describe.reshape(a, shape)


def ravel(a: T, order: Any = "C") -> T:
    return reshape(a, math.prod(a.shape), order)


def squeeze(a: T, axis: Any = None) -> T:
    shape = a.shape
    if axis is None:
        return _axes.without_axes(a, [index for index, extent in enumerate(shape) if extent == 1])
    axes = distinct_axes("squeeze", axis, a.ndim)
    if any(shape[index] != 1 for index in axes):
        raise ValueError(f"squeeze: x has shape {shape}, but axis {axis} must have one cell")
    return _axes.without_axes(a, axes)


def _size(a: T, axis: Any = None) -> int:
    axes = range(a.ndim) if axis is None else distinct_axes("size", axis, a.ndim)
    return math.prod(a.shape[index] for index in axes)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "append": lambda arr, values, axis=None: _describe.concat([arr, values], axis),
    "array_split": lambda ary, indices_or_sections, axis=0: _axes.array_split(
        ary, indices_or_sections, axis
    ),
    "astype": lambda x, dtype, *, copy=True, device=None: _describe.astype(x, dtype),
    "atleast_1d": partial(_axes.at_least, 1),
    "atleast_2d": partial(_axes.at_least, 2),
    "atleast_3d": partial(_axes.at_least, 3),
    "broadcast_to": lambda array, shape, subok=False: _describe.broadcast_to(array, shape),
    "column_stack": lambda tup: _axes.column_stack(tup),
    "concatenate": _concatenate,
    "copy": lambda a, order="K", subok=False: a,
    "dsplit": lambda ary, indices_or_sections: _axes.dsplit(ary, indices_or_sections),
    "dstack": lambda tup: _axes.dstack(tup),
    "expand_dims": lambda a, axis: _axes.expand_dims(a, axis),
    "fft.fftshift": _axes.fftshift,
    "fft.ifftshift": partial(_axes.fftshift, inverse=True),
    "flip": lambda m, axis=None: _describe.flip(m, axis),
    "fliplr": lambda m: _axes.fliplr(m),
    "flipud": lambda m: _axes.flipud(m),
    "hsplit": lambda ary, indices_or_sections: _axes.hsplit(ary, indices_or_sections),
    "hstack": lambda tup, **options: _axes.hstack(tup, **options),
    "matrix_transpose": _axes.matrix_transpose,
    "moveaxis": lambda a, source, destination: _axes.moveaxis(a, source, destination),
    "ndim": lambda a: a.ndim,
    "pad": _pad,
    "ravel": ravel,
    "repeat": repeat,
    "reshape": reshape,
    "roll": lambda a, shift, axis=None: _describe.roll(a, shift, axis),
    "rot90": lambda m, k=1, axes=(0, 1): _axes.rot90(m, k, axes),
    "shape": lambda a: a.shape,
    "size": _size,
    "split": lambda ary, indices_or_sections, axis=0: _describe.split(
        ary, indices_or_sections, axis
    ),
    "squeeze": squeeze,
    "stack": _stack,
    "swapaxes": lambda a, axis1, axis2: _axes.swapaxes(a, axis1, axis2),
    "tile": lambda A, reps: _describe.tile(A, reps),
    "transpose": lambda a, axes=None: _describe.transpose(a, axes),
    "unstack": _axes.unstack,
    "vsplit": lambda ary, indices_or_sections: _axes.vsplit(ary, indices_or_sections),
    "vstack": lambda tup, **options: _axes.vstack(tup, **options),
}
