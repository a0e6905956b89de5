"""NumPy's calls that make constants, copy an array or write to one."""

from functools import partial
from typing import Any

import numpy as np

from ... import _core
from ..._arguments import integers
from ..._core import Order
from ..._placeholder import Placeholder
from ..spellings import Meaning, other_calls, stretched

# A constant becomes a piece for each cell, unless all its cells are equal.
_MAX_LISTED_CELLS = 64


def in_order(result: Placeholder, model: Placeholder, order: Any) -> Placeholder:
    """A new array in the order that NumPy's `order=` names."""
    orders = {"C": Order.C, "F": Order.FORTRAN, "K": Order.NUMPY_LIKE}
    if order in ("A", "a"):
        order = (
            "F"
            if _core.lies_in(model, Order.FORTRAN) and not _core.lies_in(model, Order.C)
            else "C"
        )
    return _core.fresh(result, orders[order.upper()], [model])


def copied(a: Placeholder, order: Any) -> Placeholder:
    return in_order(a, a, order)


def as_operand(like: Placeholder, value: Any, dtype: Any = None) -> Placeholder:
    """An array as it is, and a number or a short list of them as a constant."""
    if isinstance(value, Placeholder):
        return value
    _core.mark_end_of_pure_chain(like)
    if isinstance(value, _core.Number):
        if issubclass(value.kind, (complex, np.complexfloating)) and np.dtype(dtype).kind != "c":
            raise NotImplementedError("NumPy refuses a complex number here, or warns of it")
        return _core.number(like, value, [dtype])
    with np.errstate(all="raise"):
        cells = np.array(value, dtype)
    if cells.dtype.kind not in "biufc" or cells.size > _MAX_LISTED_CELLS:
        raise NotImplementedError("the constant is long, or holds no numbers")
    patterns = [cell.tobytes() for cell in cells.flat]
    if len(set(patterns)) <= 1:
        return _core.full(like, cells.shape, cells.dtype, patterns[0] if patterns else 0)
    parts = [_core.full(like, [1], cells.dtype, pattern) for pattern in patterns]
    return _core.reshape(_core.concat(parts, 0), cells.shape)


def _full_like(
    a: Placeholder,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
) -> Placeholder:
    dtype = a.dtype if dtype is None else np.dtype(dtype)
    if _core.is_opaque(dtype) or is_sequence_or_array(fill_value):
        raise NotImplementedError("the dtype or the value is no plain number")
    extents = a.shape if shape is None else integers("full_like", "shape", shape)
    if type(fill_value) is int and fill_value in (0, 1):
        cells = _core.full(a, extents, dtype, fill_value)
    else:
        cells = _core.broadcast_to(as_operand(a, fill_value, dtype), extents)
    return in_order(cells, a, order)


def is_sequence_or_array(value: Any) -> bool:
    return isinstance(value, (list, tuple, Placeholder))


def assign(target: Placeholder, value: Any) -> Placeholder:
    """`target[...] = value`."""
    cells = as_operand(target, value, target.dtype)
    if (target.ndim == 0 and cells.ndim > 0) or (cells.is_scalar and cells.dtype != target.dtype):
        raise NotImplementedError("NumPy converts such a value as it does a Python object")
    if cells.dtype.kind not in "biu" and target.dtype.kind in "iu":
        raise NotImplementedError("NumPy's cast to integers does not saturate")
    if isinstance(value, (list, tuple)) and cells.ndim > target.ndim:
        raise NotImplementedError("the list is deeper than the target")
    return _core.write(target, stretched(target.dtypes.cast("assign", cells, target.dtype), target))


def _copy_to(dst: Placeholder, src: Any, casting: Any = "same_kind") -> Placeholder:
    if not isinstance(src, Placeholder) or not np.can_cast(src.dtype, dst.dtype, casting):
        raise NotImplementedError("the source is no array of a fitting dtype")
    _core.mark_returns_none(dst)
    return assign(dst, src)


def _fill(a: Placeholder, value: Any) -> Placeholder:
    if is_sequence_or_array(value):
        raise NotImplementedError("the value is no plain number")
    _core.mark_returns_none(a)
    return assign(a, value)


def _constant_like(value: int, a: Placeholder, *args: Any, **kwargs: Any) -> Placeholder:
    return _full_like(a, value, *args, **kwargs)


FUNCTIONS: dict[str, Meaning] = {
    **other_calls(
        {
            "empty_like": partial(_constant_like, 0),
            "ones_like": partial(_constant_like, 1),
            "zeros_like": partial(_constant_like, 0),
        }
    ),
    "copyto": Meaning(_copy_to, (0, 1), elementwise=True),
    "full_like": Meaning(_full_like, numbers=(1,)),
}

METHODS: dict[str, Meaning] = {"fill": Meaning(_fill, numbers=(1,))}

ASSIGN = Meaning(assign, (0, 1), (1,), elementwise=True)
