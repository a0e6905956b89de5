"""What a ufunc does to its operands: NumPy's promotion, and then one of restride's operations or
else the ufunc's own loop."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import _core
from ..._core import Op
from ..._placeholder import Placeholder
from .fills import as_operand

_PYTHON_NUMBERS = (int, float, complex)

_OPS: dict[np.ufunc, Op] = {
    np.add: Op.ADD,
    np.subtract: Op.SUBTRACT,
    np.multiply: Op.MULTIPLY,
    np.divide: Op.DIVIDE,
    np.sqrt: Op.SQRT,
    np.minimum: Op.MINIMUM,
    np.maximum: Op.MAXIMUM,
    np.bitwise_and: Op.BITWISE_AND,
    np.bitwise_or: Op.BITWISE_OR,
    np.bitwise_xor: Op.BITWISE_XOR,
    np.invert: Op.BITWISE_NOT,
    np.left_shift: Op.LEFT_SHIFT,
    np.right_shift: Op.RIGHT_SHIFT,
    np.equal: Op.EQUAL,
    np.not_equal: Op.NOT_EQUAL,
    np.less: Op.LESS,
    np.less_equal: Op.LESS_EQUAL,
}
_MAY_FAULT = {Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.DIVIDE, Op.SQRT}
_MIRRORED: dict[np.ufunc, np.ufunc] = {np.greater: np.less, np.greater_equal: np.less_equal}
_COMPARISONS = {np.equal, np.not_equal, np.less, np.less_equal, *_MIRRORED}
_LOGICAL = {
    np.logical_and: Op.BITWISE_AND,
    np.logical_or: Op.BITWISE_OR,
    np.logical_xor: Op.BITWISE_XOR,
    np.logical_not: Op.BITWISE_NOT,
}


def _is_real(dtype: Any) -> bool:
    return bool((dtype.kind in "biuf" and dtype.isbuiltin != 2) or dtype.name == "bfloat16")


def _check_dtype(dtype: Any) -> None:
    is_number = _is_real(dtype) or dtype.kind == "c"
    if not is_number or not dtype.isnative or dtype.metadata or _core.is_opaque(dtype):
        raise NotImplementedError(f"restride does no arithmetic on {dtype}")


class Operands:
    """The arrays and numbers of one elementwise call."""

    def __init__(self, given: Sequence[Any], out: Any = None) -> None:
        self.out = out
        self._like = next(x for x in given if isinstance(x, Placeholder))
        self.items = [
            as_operand(self._like, x) if isinstance(x, (list, tuple)) else x for x in given
        ]
        self.arrays = [x for x in self.items if isinstance(x, Placeholder)]
        if all(x.ndim == 0 for x in self.arrays):
            raise NotImplementedError("all operands are scalars")
        if any(type(x) is int and not -(2**63) <= x < 2**63 for x in self.items):
            raise NotImplementedError("an integer has more than 64 bits")
        for kind in self.kinds():
            if not isinstance(kind, type):
                _check_dtype(kind)

    def kinds(self) -> list[Any]:
        """The dtype of each, or the class of a Python number, which gives way to an array's."""

        def kind_of(x: Any) -> Any:
            if isinstance(x, Placeholder):
                return x.dtype
            kind = x.kind if isinstance(x, _core.Number) else type(x)
            return kind if kind in _PYTHON_NUMBERS else np.dtype(kind)

        return [kind_of(x) for x in self.items]

    def samples(self) -> list[Any]:
        """Stand-ins with no cells, on which NumPy can show its result's dtype or its refusal."""
        return [k(1) if isinstance(k, type) else np.empty(0, k) for k in self.kinds()]

    def cast(self, index: int, dtype: Any, *, computes: bool = True) -> Placeholder:
        """With `computes`, a number for 16-bit floats is rounded and then held as a float32."""
        x = self.items[index]
        _check_dtype(dtype)
        if isinstance(x, Placeholder):
            return x.dtypes.cast("astype", x, dtype)
        if isinstance(x, _core.Number) and computes and dtype.name in ("float16", "bfloat16"):
            return _core.number(self._like, x, [dtype, np.dtype(np.float32)])
        return as_operand(self._like, x, dtype)

    def new_array(self, cells: Placeholder) -> Placeholder:
        return _core.fresh(cells, _core.Order.NUMPY_UFUNC, self.arrays)


def _loop_dtypes(ufunc: np.ufunc, operands: Operands) -> tuple[Any, ...]:
    kinds = operands.kinds()
    if ufunc in _COMPARISONS and any(kind is int for kind in kinds):
        # NumPy compares integers with a Python int as objects. One that fits is the same in cells.
        (dtype,) = (x.dtype for x in operands.arrays)
        if dtype.kind in "iu":
            return dtype, dtype, np.dtype(bool)
    dtypes = ufunc.resolve_dtypes((*kinds, None))
    if ufunc(*operands.samples()).dtype != dtypes[-1]:
        raise NotImplementedError("the ufunc promotes in a way of its own")
    return dtypes


def _scipy_is_silent() -> bool:
    settings = sys.modules["scipy.special"].geterr()
    return all(action == "ignore" for kind, action in settings.items() if kind != "memory")


def _by_its_loop(ufunc: np.ufunc, operands: Operands, dtypes: Sequence[Any]) -> Placeholder:
    name, like = ufunc.__name__, operands.arrays[0]
    if getattr(np, name, None) is not ufunc:
        if all(
            known is not ufunc for known in vars(sys.modules.get("scipy.special", sys)).values()
        ):
            raise NotImplementedError("the ufunc is neither NumPy's nor SciPy's")
        if not _core.ask(like, _scipy_is_silent):
            raise NotImplementedError("scipy.special.errstate asks for more than the results")
    if ufunc is np.power and dtypes[-1].kind in "iu":
        raise NotImplementedError("a power of integers may raise an error")
    arrays = [x for x in (*operands.arrays, operands.out) if isinstance(x, Placeholder)]
    if any(step < 0 for x in arrays for step in x.strides):
        raise NotImplementedError("NumPy may use another method on a reversed array")
    if np.float16 in dtypes and not all(_core.lies_in(x, _core.Order.C) for x in arrays):
        raise NotImplementedError("NumPy may use another method on strided float16")
    cast = [operands.cast(i, dtype, computes=False) for i, dtype in enumerate(dtypes[:-1])]
    _check_dtype(dtypes[-1])
    result = _core.call_loop(ufunc, cast, dtypes)
    # NumPy's loops take short cuts for an operand with a step of 0. Here only a scalar has one.
    exponent = operands.items[-1]
    is_stretched = (
        isinstance(exponent, Placeholder)
        and exponent.ndim > 0
        and (exponent.shape != result.shape or 0 in exponent.strides)
    )
    if set(result.shape) == {1} or (ufunc is np.power and is_stretched):
        raise NotImplementedError("NumPy may use another method on a repeated cell")
    return result


def apply(ufunc: np.ufunc, operands: Operands) -> Placeholder:
    """The cells of the result."""
    dtypes = _loop_dtypes(ufunc, operands)
    *inputs, dtype = dtypes
    if ufunc in _LOGICAL:
        truths = [operands.cast(i, dtype) for i in range(ufunc.nin)]
        return _core.compute(_LOGICAL[ufunc], truths, dtype)

    is_float = inputs[0].kind not in "biu"
    op = _OPS.get(_MIRRORED.get(ufunc, ufunc))
    if ufunc is np.square or (ufunc is np.reciprocal and is_float):
        op = Op.MULTIPLY if ufunc is np.square else Op.DIVIDE
    if op is None or not all(_is_real(own) and own == inputs[0] for own in inputs):
        return _by_its_loop(ufunc, operands, dtypes)

    cast = [operands.cast(i, own) for i, own in enumerate(inputs)]
    if ufunc in _MIRRORED:
        cast.reverse()
    elif ufunc is np.square:
        cast *= 2
    elif ufunc is np.reciprocal:
        cast.insert(0, _core.full(cast[0], [], dtype, 1))
    return _core.compute(op, cast, dtype, ufunc.__name__ if is_float and op in _MAY_FAULT else "")
