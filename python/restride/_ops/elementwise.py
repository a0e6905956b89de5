"""neg, abs, astype and copy."""

from typing import Any, Literal

from .. import _core
from .._placeholder import Placeholder
from .operator import like_x, operator
from .types import Out, of_one_array

__all__ = ["abs", "astype", "copy", "neg"]


def cast(x: Placeholder, dtype: Any) -> Placeholder:
    return x.dtypes.astype(x, x.dtypes.as_dtype("astype", dtype, x.dtype))


def _copy_rule(x: Placeholder, order: Any) -> Placeholder:
    orders = {"C": _core.Order.C, "F": _core.Order.FORTRAN, "K": _core.Order.SHARED}
    if not isinstance(order, str) or order not in orders:
        raise ValueError(f"copy: order is {order!r}, but must be 'C', 'F' or 'K'")
    return _core.fresh(x, orders[order], [x])


_neg = operator("neg", like_x(lambda x: x.dtypes.neg(x)))
_abs = operator("abs", like_x(lambda x: x.dtypes.abs(x)))
_astype = operator("astype", like_x(cast))
_copy = operator("copy", _copy_rule)


@of_one_array
def neg(x: Any, *, out: Out = None) -> Any:
    """`-x`. A float has its sign bit flipped, even a NaN; an integer wraps."""
    return _neg(out, x)


@of_one_array
def abs(x: Any, *, out: Out = None) -> Any:
    """The absolute value. The most negative integer stays as it is."""
    return _abs(out, x)


@of_one_array
def astype(x: Any, dtype: Any, *, out: Out = None) -> Any:
    """A copy in another dtype. From float to integer it saturates, and NaN gives 0.

    A cast to `torch.float4_e2m1fn_x2` halves the last axis, and a cast from it doubles that axis.
    """
    return _astype(out, x, dtype)


@of_one_array
def copy(x: Any, order: Literal["C", "F", "K"] = "C", *, out: Out = None) -> Any:
    """A dense copy of any strided view, in C or F order, or with "K" in the order that it has."""
    return _copy(out, x, order)
