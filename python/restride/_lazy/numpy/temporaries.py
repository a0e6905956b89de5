"""What becomes of an operator that NumPy would do in the memory of one of its operands.

The extension finds the operands that are large, unnamed and no views. It asks only if the reuse of
one could show: in the memory order of the result, or in the last bit of a complex product.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ... import _core

_COMMUTATIVE = {np.add, np.multiply, np.bitwise_and, np.bitwise_or, np.bitwise_xor}
_OTHERS = {np.subtract, np.divide, np.floor_divide, np.left_shift, np.right_shift}


def _can_take(temporary: Any, other: Any) -> bool:
    if np.isscalar(other):
        dtype = other.dtype if isinstance(other, np.generic) else np.asarray(other).dtype
    elif type(other) in (np.ndarray, _core.LazyArray) and other.shape in ((), temporary.shape):
        dtype = other.dtype
    else:
        return False
    return temporary.dtype.kind in "biufc" and np.can_cast(dtype, temporary.dtype)


def reuse_for(ufunc: np.ufunc) -> Callable[..., Any] | None:
    """None if the ufunc's operator never reuses a temporary."""

    def reuse(left: Any, right: Any, left_is_temporary: bool, right_is_temporary: bool) -> Any:
        if left_is_temporary and _can_take(left, right):
            temporary, other = left, right
        elif right_is_temporary and ufunc in _COMMUTATIVE and _can_take(right, left):
            temporary, other = right, left
        else:
            return NotImplemented
        if ufunc is np.divide and temporary.dtype.kind not in "fc":
            return NotImplemented
        if temporary.flags.c_contiguous or not np.ndim(other) or other.strides == temporary.strides:
            return ufunc(temporary, other)
        return ufunc(temporary, other, out=np.empty_like(temporary))

    return reuse if ufunc in _COMMUTATIVE | _OTHERS else None


class _Counter:
    __array_ufunc__ = _core.count_references


_counted: Any = np.empty(0) * _Counter()  # type: ignore[operator]
_core.set_references_of_temporaries(*_counted)
