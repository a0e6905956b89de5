"""NumPy's calls that move cells, under its names for their parameters.

Each rule gives a view where NumPy does, and else a new array in the order that NumPy chooses.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from ... import _core
from ..._arguments import axis_index, distinct_axes, integer, integers, is_sequence, pairs
from ..._core import Order
from ..._numpy import ArrayPlaceholder
from ..._ops import join, pad, reorder, replicate
from ..._ops.slice import parts_of
from ..._ops.take import taken
from ..._placeholder import Placeholder, written_to
from .. import axes as relatives
from ..spellings import Meaning, basic_moves, other_calls
from .fills import as_operand, copied, in_order

_DICT_WIDTHS_SINCE = "2.4.0"


def _as_operands(arrays: Iterable[Any]) -> list[Placeholder]:
    items = list(arrays)
    like = next((item for item in items if isinstance(item, Placeholder)), None)
    if like is None:
        raise NotImplementedError("the arrays are inside a list of their own")
    return [as_operand(like, item) for item in items]


def _concatenate(
    arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: str = "same_kind"
) -> Placeholder:
    items = list(arrays)
    if any(isinstance(item, (int, float, complex)) for item in items):
        raise NotImplementedError("a bare number takes its dtype from the arrays")
    inputs = _as_operands(items)
    result = join.concatenated(inputs, axis, dtype, casting)
    return written_to(out, _core.fresh(result, Order.NUMPY_CONCAT, [] if axis is None else inputs))


def _stack(
    arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: str = "same_kind"
) -> Placeholder:
    inputs = _as_operands(arrays)
    result = join.stacked(inputs, axis, dtype, casting)
    new_axis = axis_index("stack", axis, result.ndim)
    return written_to(out, _core.fresh(result, Order.NUMPY_CONCAT, inputs, new_axis))


def _with_rank(arrays: Any, rank: int) -> list[Placeholder]:
    return [relatives.with_rank(x, rank) for x in _as_operands(arrays)]


def _hstack(tup: Any, *, dtype: Any = None, casting: str = "same_kind") -> Placeholder:
    inputs = _with_rank(tup, 1)
    return _concatenate(inputs, 0 if inputs[0].ndim == 1 else 1, dtype=dtype, casting=casting)


def _block(arrays: Any) -> Placeholder:
    def depth_of(item: Any) -> int:
        if isinstance(item, tuple):
            raise NotImplementedError("NumPy refuses a tuple here")
        depths = {depth_of(inner) for inner in item} if isinstance(item, list) else {-1}
        if len(depths) != 1:
            raise NotImplementedError("the lists are not equally deep")
        return depths.pop() + 1

    def leaves(item: Any) -> list[Any]:
        return (
            [leaf for inner in item for leaf in leaves(inner)] if isinstance(item, list) else [item]
        )

    depth, inputs = depth_of(arrays), _as_operands(leaves(arrays))
    if depth == 0 or any(
        list(x.strides) != sorted(x.strides, reverse=True) or min(x.strides, default=1) <= 0
        for x in inputs
    ):
        raise NotImplementedError("NumPy's order in memory then depends on the size")
    if len({x.dtype for x in inputs}) > 2:
        raise NotImplementedError("NumPy's dtype then depends on the size")
    rank = max(depth, *(x.ndim for x in inputs))
    raised = (
        _core.with_axes(x, [_core.NEW_AXIS] * (rank - x.ndim) + list(range(x.ndim)))
        for x in join.in_one_dtype("block", inputs)
    )

    def joined(item: Any, axis: int) -> Placeholder:
        return (
            _core.concat([joined(inner, axis + 1) for inner in item], axis)
            if axis < 0
            else next(raised)
        )

    return joined(arrays, -depth)


def _insert(arr: Placeholder, obj: Any, values: Any, axis: Any = None) -> Placeholder:
    x = _ravel(arr) if axis is None else arr
    axis = axis_index("insert", 0 if axis is None else axis, x.ndim)
    position, extent = integer("insert", "obj", obj), x.shape[axis]
    if not -extent <= position <= extent:
        raise IndexError(f"insert: obj is {position}, but axis {axis} has {extent} cells")
    new = x.dtypes.cast("insert", as_operand(x, values, x.dtype), x.dtype)
    new = _core.with_axes(new, [_core.NEW_AXIS] * (x.ndim - new.ndim) + list(range(new.ndim)))
    new = relatives.moveaxis(new, 0, axis)
    new = _core.broadcast_to(new, [new.shape[i] if i == axis else n for i, n in enumerate(x.shape)])
    parts = [
        relatives.narrowed(x, axis, None, position),
        new,
        relatives.narrowed(x, axis, position, None),
    ]
    return _core.fresh(_core.concat(parts, axis), Order.NUMPY_PAD, [x])


def _delete(arr: Placeholder, obj: Any, axis: Any = None) -> Placeholder:
    x = _ravel(arr) if axis is None else arr
    axis = axis_index("delete", 0 if axis is None else axis, x.ndim)
    cells = range(x.shape[axis])
    if isinstance(obj, slice):
        dropped = cells[obj]
        if len(dropped) > 1 and abs(dropped.step) > 1:
            raise NotImplementedError("the slice has a step")
        gaps = [(min(dropped), max(dropped) + 1)] if dropped else []
    else:
        gaps = [(cells[i], cells[i] + 1) for i in integers("delete", "obj", obj)]
    edges = [0, *(edge for gap in sorted(set(gaps)) for edge in gap), len(cells)]
    kept = [
        relatives.narrowed(x, axis, *part) for part in zip(edges[::2], edges[1::2], strict=True)
    ]
    result = _core.concat(kept, axis)
    if is_sequence(obj) and len(obj) != 1:
        return gathered_like_numpy(result, x, axis)
    return _core.fresh(result, Order.NUMPY_PAD, [x])


def _pad(array: Placeholder, pad_width: Any, mode: Any = "constant", **options: Any) -> Placeholder:
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        raise NotImplementedError(f"mode {mode!r} is no copy")
    values = options.pop("constant_values", None)
    if options and options != {"reflect_type": "even"}:
        raise NotImplementedError(f"it has {', '.join(options)}=")
    result = pad.padded(array, pad_width, mode, values)
    is_dict = isinstance(pad_width, dict)
    if (
        any(min(pair) < 0 for pair in pad.pad_widths(pad_width, array.ndim))
        or (
            np.lib.NumpyVersion(np.__version__) < _DICT_WIDTHS_SINCE
            if is_dict
            else np.asarray(pad_width).dtype.kind != "i"
        )
        or (options and mode not in ("reflect", "symmetric"))
    ):
        _core.mark_lenient(array)
    if values is not None and any(
        isinstance(value, (int, np.integer)) and abs(int(value)) > 2**53
        for pair in pairs("pad", "constant_values", values)
        for value in pair
    ):
        _core.mark_departure(array)
    return _core.fresh(result, Order.NUMPY_PAD, [array])


def _repeat(a: Placeholder, repeats: Any, axis: Any = None) -> Placeholder:
    if is_sequence(repeats):
        if isinstance(repeats, Placeholder) or len(repeats) != 1:
            raise NotImplementedError("it has a count for each cell")
        (repeats,) = repeats
    return replicate.repeated(a, repeats, axis)


def _tile(A: Placeholder, reps: Any) -> Placeholder:
    counts = integers("tile", "reps", reps)
    if set(counts) - {1} or A.is_scalar:
        _core.mark_view_of_copy(A)
        return _core.fresh(replicate.tiled(A, counts))
    return _core.with_axes(
        copied(A, "K"), [_core.NEW_AXIS] * (len(counts) - A.ndim) + list(range(A.ndim))
    )


def _roll(a: Placeholder, shift: Any, axis: Any = None) -> Placeholder:
    if axis is None:
        _core.mark_view_of_copy(a)
    return _core.fresh(
        reorder.rolled(a, shift, axis), Order.NUMPY_LIKE, [] if axis is None else [a]
    )


def _flip(m: Placeholder, axis: Any = None) -> Placeholder:
    _core.mark_scalars(m)  # NumPy indexes with an empty tuple.
    return reorder.flipped(m, axis)


def _rot90(m: Placeholder, k: Any = 1, axes: Any = (0, 1)) -> Placeholder:
    flipped, swapped = relatives.quarter_turns(m, k, axes)
    turned = _core.flip(m, flipped)
    return relatives.swapaxes(turned, *swapped) if swapped else turned


def _keeps_scalars(rule: Callable[..., Placeholder]) -> Callable[..., Placeholder]:
    """For the calls that give a scalar of rank 0 if they are given one."""

    def marked(a: Placeholder, *args: Any, **kwargs: Any) -> Placeholder:
        if a.is_scalar:
            _core.mark_scalars(a)
        return rule(a, *args, **kwargs)

    return marked


@_keeps_scalars
def _reshape(a: Placeholder, shape: Any, order: Any = "C", *, copy: Any = None) -> Placeholder:
    _core.mark_view_of_copy(a)
    return _reshaped(a, shape, order, copy)


def _reshaped(a: Placeholder, shape: Any, order: Any, copy: Any = None) -> Placeholder:
    if order in ("F", "f"):
        backwards = list(shape)[::-1] if is_sequence(shape) else shape
        return reorder.transposed(_reshaped(reorder.transposed(a), backwards, "C", copy))
    if order not in ("C", "c", None):
        raise NotImplementedError(f"order={order!r} depends on the strides")
    if copy is False and not _core.can_view(a, integers("reshape", "shape", shape)):
        _core.mark_lenient(a)
    return reorder.reshaped(_core.fresh(a) if copy else a, shape)


def _flatten(a: Placeholder, order: Any = "C") -> Placeholder:
    return _core.fresh(_reshaped(a, -1, order))


def _ravel(a: Placeholder, order: Any = "C") -> Placeholder:
    is_view = _core.lies_in(a, Order.FORTRAN if order in ("F", "f") else Order.C)
    return _reshape(a, -1, order) if is_view else _flatten(a, order)


@_keeps_scalars
def _squeeze(a: Placeholder, axis: Any = None) -> Placeholder:
    shape = a.shape
    if axis is None:
        axes = [index for index, extent in enumerate(shape) if extent == 1]
    else:
        axes = distinct_axes("squeeze", axis, a.ndim)
    if any(shape[index] != 1 for index in axes):
        raise ValueError(f"squeeze: x has shape {shape}, but axis {axis} must have one cell")
    return relatives.without_axes(a, axes) if axes else a


def _unstack(x: Placeholder, /, *, axis: Any = 0) -> tuple[Placeholder, ...]:
    _core.mark_scalars(x)
    return relatives.unstack(x, axis)


def _sliding_windows(
    x: Placeholder,
    window_shape: Any,
    axis: Any = None,
    *,
    subok: bool = False,
    writeable: bool = False,
) -> Placeholder:
    sizes = integers("sliding_window_view", "window_shape", window_shape)
    axes = (
        list(range(x.ndim))
        if axis is None
        else [
            axis_index("sliding_window_view", i, x.ndim)
            for i in integers("sliding_window_view", "axis", axis)
        ]
    )
    if writeable or len(sizes) != len(axes) or min(sizes, default=0) < 1:
        raise NotImplementedError("the windows are writable or empty")
    for index, size in zip(axes, sizes, strict=True):
        x = _core.unfold(x, index, size, 1)
    return _core.read_only(x)


@_keeps_scalars
def _astype(
    a: Placeholder,
    dtype: Any,
    order: Any = "K",
    casting: str = "unsafe",
    subok: bool = True,
    copy: bool = True,
) -> Placeholder:
    target = a.dtypes.as_dtype("astype", dtype, a.dtype)
    if not a.dtypes.can_cast(a.dtype, target, casting):
        raise TypeError(f"astype: {a.dtype} cannot be cast to {target} under the rule {casting!r}")
    if not copy and a.dtype == target and _has_order(a, order):
        return a
    return in_order(a.dtypes.cast("astype", a, target), a, order)


def _has_order(a: Placeholder, order: Any) -> bool:
    orders = {"C": [Order.C], "F": [Order.FORTRAN], "A": [Order.C, Order.FORTRAN]}.get(order)
    return orders is None or any(_core.lies_in(a, own) for own in orders)


def _array(
    object: Any,
    dtype: Any = None,
    *,
    copy: Any = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: int = 0,
) -> Placeholder:
    if isinstance(object, (list, tuple)):
        inputs = _as_operands(object)
        _core.mark_end_of_pure_chain(inputs[0])
        if len({x.dtype for x in inputs}) > 1 or order not in ("K", "C", None) or copy is False:
            raise NotImplementedError("the items have several dtypes")
        object, copy = _core.stack(inputs, 0), None
    if not isinstance(object, ArrayPlaceholder):
        raise NotImplementedError("the object is no NumPy array")
    target = (
        object.dtype if dtype is None else object.dtypes.as_dtype("asarray", dtype, object.dtype)
    )
    result: Placeholder = object
    if (
        copy
        or object.is_scalar
        or target != object.dtype
        or not (order == "A" or _has_order(object, order))
    ):
        if copy is False:
            _core.mark_lenient(object)
        result = in_order(object.dtypes.cast("asarray", object, target), object, order or "K")
    if result.ndim < ndmin:
        result = _core.with_axes(
            result, [_core.NEW_AXIS] * (ndmin - result.ndim) + list(range(result.ndim))
        )
    return result


def _asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Placeholder:
    return _array(a, dtype, copy=copy, order=order)


def gathered_like_numpy(
    result: Placeholder, x: Placeholder, axis: int, index_rank: int = 1
) -> Placeholder:
    """`result` as NumPy lays out `x` indexed on `axis` by an array of `index_rank` axes."""
    own, front = range(axis, axis + index_rank), range(index_rank)
    if axis > 0:
        _core.mark_view_of_copy(x)
    model = relatives.moveaxis(x, axis, 0)
    in_memory = _core.fresh(relatives.moveaxis(result, own, front), Order.NUMPY_INDEX, [model])
    return relatives.moveaxis(in_memory, front, own)


def _gathered(x: Placeholder, indices: Placeholder, axis: Any) -> Placeholder:
    if indices.dtype.kind not in "iu" or not indices.dtype.isnative:
        raise NotImplementedError(f"the indices have dtype {indices.dtype}")
    return taken(x, indices, axis)


def _take(
    a: Placeholder, indices: Any, axis: Any = None, out: Any = None, mode: Any = "raise"
) -> Placeholder:
    if mode != "raise":
        raise NotImplementedError(f"it has mode={mode!r}")
    if not isinstance(a, Placeholder):
        raise NotImplementedError("the array is a list")
    if isinstance(indices, Placeholder):
        if not np.can_cast(indices.dtype, np.intp):
            raise NotImplementedError(f"the indices have dtype {indices.dtype}")
        result = _gathered(a, indices, axis)
    elif isinstance(indices, list):
        x = reorder.raveled(a) if axis is None else a
        along = axis_index("take", 0 if axis is None else axis, x.ndim)
        result = _core.fresh(relatives.picked(x, along, integers("take", "indices", indices)))
    else:
        raise NotImplementedError("the indices are no array or list")
    _core.mark_scalars(a)
    return written_to(out, result)


def get_item(x: Placeholder, index: Any) -> Placeholder:
    """The indices that the extension does not take by itself."""
    found = relatives.advanced_index(x, index)
    if found is None:
        items = index if isinstance(index, tuple) else (index,)
        result = _core.index(x, index)
        if result.ndim == 0 and not any(item is ... for item in items):
            if x.dtype.names is not None:
                _core.mark_lenient(x)  # NumPy's record is a view, and a lazy scalar is not.
            _core.mark_scalars(x)
        return result
    view, axis, indices = found
    if isinstance(indices, Placeholder):
        # With axes in another order, the index would have a say in how the result lies.
        steps = [abs(step) for step, n in zip(indices.strides, indices.shape, strict=True) if n > 1]
        if indices.ndim == 0 or sorted(steps, reverse=True) != steps:
            raise NotImplementedError("the index has no axes, or they are not in C order")
        return gathered_like_numpy(_gathered(view, indices, axis), view, axis, indices.ndim)
    return gathered_like_numpy(
        relatives.picked(view, axis, integers("index", "indices", indices)), view, axis
    )


def as_scalar(cell: Placeholder) -> Placeholder:
    _core.mark_scalars(cell)
    return _core.fresh(cell)


def _size(a: Placeholder, axis: Any = None) -> int:
    return a.size if axis is None else a.shape[axis_index("size", axis, a.ndim)]


# The conversions do not ask an array what to do, so `stand_ins` leads a function's calls here.
CONVERSIONS: dict[Any, Meaning] = basic_moves(
    {
        np.array: _array,
        np.asarray: _asarray,
        np.asanyarray: _asarray,
        np.ascontiguousarray: lambda a, dtype=None: _array(a, dtype, copy=None, order="C", ndmin=1),
        np.asfortranarray: lambda a, dtype=None: _array(a, dtype, copy=None, order="F", ndmin=1),
    }
)

FUNCTIONS: dict[str, Meaning] = {
    **basic_moves(
        {
            "array_split": lambda ary, indices_or_sections, axis=0: relatives.array_split(
                ary, indices_or_sections, axis
            ),
            "astype": lambda x, dtype, /, *, copy=True, device=None: _astype(x, dtype, copy=copy),
            "atleast_1d": partial(relatives.at_least, 1),
            "atleast_2d": partial(relatives.at_least, 2),
            "atleast_3d": partial(relatives.at_least, 3),
            "broadcast_to": lambda array, shape, subok=False: _core.read_only(
                replicate.broadcast(array, shape)
            ),
            "column_stack": lambda tup: _concatenate(
                [relatives.as_column(x) for x in _as_operands(tup)], 1
            ),
            "copy": lambda a, order="K", subok=False: copied(a, order),
            "dsplit": lambda ary, indices_or_sections: relatives.dsplit(ary, indices_or_sections),
            "dstack": lambda tup: _concatenate(_with_rank(tup, 3), 2),
            "expand_dims": lambda a, axis: relatives.expand_dims(a, axis),
            "fft.fftshift": lambda x, axes=None: _roll(x, *relatives.centring_shifts(x, axes, 1)),
            "fft.ifftshift": lambda x, axes=None: _roll(x, *relatives.centring_shifts(x, axes, -1)),
            "flip": _flip,
            "fliplr": lambda m: relatives.fliplr(m),
            "flipud": lambda m: relatives.flipud(m),
            "hsplit": lambda ary, indices_or_sections: relatives.hsplit(ary, indices_or_sections),
            "hstack": _hstack,
            "matrix_transpose": relatives.matrix_transpose,
            "moveaxis": _keeps_scalars(relatives.moveaxis),
            "ndim": lambda a: a.ndim,
            "pad": _pad,
            "ravel": _ravel,
            "repeat": _repeat,
            "reshape": _reshape,
            "roll": _roll,
            "rot90": _rot90,
            "shape": lambda a: a.shape,
            "size": _size,
            "split": lambda ary, indices_or_sections, axis=0: parts_of(
                ary, indices_or_sections, axis
            ),
            "squeeze": _squeeze,
            "swapaxes": lambda a, axis1, axis2: relatives.swapaxes(a, axis1, axis2),
            "tile": _tile,
            "transpose": _keeps_scalars(reorder.transposed),
            "unstack": _unstack,
            "vsplit": lambda ary, indices_or_sections: relatives.vsplit(ary, indices_or_sections),
            "vstack": lambda tup, **options: _concatenate(_with_rank(tup, 2), 0, **options),
        }
    ),
    "append": Meaning(
        lambda arr, values, axis=None: _concatenate(_as_operands([arr, values]), axis),
        (0, 1),
        basic_move=True,
    ),
    "concatenate": Meaning(_concatenate, (0, 2), basic_move=True),
    "stack": Meaning(_stack, (0, 2), basic_move=True),
    "insert": Meaning(_insert, (0, 2)),
    "take": Meaning(_take, (0, 1, 3)),
    **other_calls(
        {
            "block": _block,
            "delete": _delete,
            "iscomplexobj": lambda x: x.dtype.kind == "c",
            "isrealobj": lambda x: x.dtype.kind != "c",
            "lib.stride_tricks.sliding_window_view": _sliding_windows,
            "result_type": lambda *given: np.result_type(
                *(x.dtype if isinstance(x, Placeholder) else x for x in given)
            ),
        }
    ),
}

METHODS: dict[str, Meaning] = basic_moves(
    {
        "astype": _astype,
        "copy": _keeps_scalars(lambda a, order="C": copied(a, order)),
        "flatten": _flatten,
        "ravel": _ravel,
        "repeat": _repeat,
        "reshape": lambda a, *shape, **options: _reshape(
            a, shape[0] if len(shape) == 1 else shape or None, **options
        ),
        "squeeze": _squeeze,
        "swapaxes": relatives.swapaxes,
        "transpose": _keeps_scalars(
            lambda a, *axes: reorder.transposed(a, axes[0] if len(axes) == 1 else axes or None)
        ),
    }
) | {"take": FUNCTIONS["take"]}

PROPERTIES: dict[str, Meaning] = {
    **basic_moves(
        {
            "T": _keeps_scalars(reorder.transposed),
            "itemsize": lambda a: a.dtype.itemsize,
            "mT": relatives.matrix_transpose,
            "nbytes": lambda a: a.size * a.dtype.itemsize,
            "size": _size,
        }
    ),
    **other_calls({"device": lambda a: "cpu", "strides": lambda a: a.strides}),
}
