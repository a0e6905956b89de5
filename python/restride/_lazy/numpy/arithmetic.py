"""NumPy's ufuncs and operators, and the functions that are made of them."""

import contextlib
from typing import Any

import numpy as np

from ... import _core
from ..._core import Op
from ..._placeholder import Placeholder, written_to
from ..spellings import NO_MEANING, Meaning, spread_mask
from .ufuncs import Operands, apply

_SIGNS: dict[Any, Any] = {
    np.negative: lambda x: x.dtypes.neg(x),
    np.absolute: lambda x: x.dtypes.abs(x),
    np.positive: lambda x: x,
}

# Each difference doubles the operands of a formula.
_MAX_DIFFERENCES = 4

_CLIP_TAKES_MIN_AND_MAX = np.lib.NumpyVersion(np.__version__) >= "2.1.0"


def _computing(rule: Any, operands: int, **options: Any) -> Meaning:
    positions = tuple(range(operands))
    return Meaning(rule, positions, positions, computes=True, **options)


def _sign_meaning(ufunc: np.ufunc) -> Meaning:
    def rule(x: Placeholder, *, out: Any = (None,)) -> Placeholder:
        if ufunc is np.positive and x.dtype.kind not in "iufcm":
            _core.mark_lenient(x)
        if ufunc is np.absolute and x.dtype.kind == "c":
            # NumPy's loop has other roundings than restride's `abs`, and is several times faster.
            with contextlib.suppress(NotImplementedError):
                return _call(ufunc, x, out=out[0])
            _core.mark_lenient(x)
        _core.mark_scalars(x)
        return written_to(out[0], _core.fresh(_SIGNS[ufunc](x), _core.Order.NUMPY_UFUNC, [x]))

    return Meaning(rule, basic_move=True, elementwise=True)


def _call(ufunc: np.ufunc, *inputs: Any, out: Any = None) -> Placeholder:
    if ufunc is np.power and _is_plain_square(*inputs):
        ufunc, inputs = np.square, inputs[:1]
    operands = Operands(inputs, out)
    return written_to(out, operands.new_array(apply(ufunc, operands)))


def _is_plain_square(base: Any, exponent: Any) -> bool:
    kinds = {int: "iuf", float: "f"}.get(type(exponent), "")
    return isinstance(base, Placeholder) and base.dtype.kind in kinds and exponent == 2


def _power_operator(base: Any, exponent: Any, out: Any) -> Placeholder:
    """`**` has short cuts for some exponents, and which ones depends on NumPy's version."""
    if isinstance(base, Placeholder) and not _is_plain_square(base, exponent):
        if base.dtype.kind == "f" and (type(exponent), exponent) in ((float, 0.5), (int, -1)):
            return _call(np.sqrt if exponent > 0 else np.reciprocal, base, out=out)
        if (
            exponent.ndim == 0
            if isinstance(exponent, Placeholder)
            else exponent in (-1, 0, 0.5, 1, 2)
        ):
            raise NotImplementedError("NumPy may have a short cut for this exponent")
    return _call(np.power, base, exponent, out=out)


def meaning_of(ufunc: np.ufunc) -> Meaning:
    if ufunc in _SIGNS:
        return _sign_meaning(ufunc)
    if ufunc.nout != 1 or ufunc.signature is not None:
        return NO_MEANING

    def rule(*inputs: Any, out: Any = (None,)) -> Placeholder:
        return _call(ufunc, *inputs, out=out[0])

    return _computing(rule, ufunc.nin, elementwise=True, power=ufunc is np.power)


def meaning_of_operator(ufunc: np.ufunc, form: str) -> Meaning:
    """`form` is "r" for the reflected operator, "i" for the one in place, and else empty."""
    if ufunc.nin == 1 or ufunc.signature is not None:
        return meaning_of(ufunc)

    def rule(x: Placeholder, other: Any) -> Placeholder:
        left, right = (other, x) if form == "r" else (x, other)
        out = x if form == "i" else None
        if ufunc is np.power:
            return _power_operator(left, right, out)
        return _call(ufunc, left, right, out=out)

    return _computing(rule, 2, elementwise=True, power=ufunc is np.power and form != "r")


def _where(condition: Any, x: Any, y: Any) -> Placeholder:
    operands = Operands([condition, x, y])
    dtype = np.where(*operands.samples()).dtype
    choices = [operands.cast(i, dtype, computes=False) for i in (1, 2)]
    truths = operands.cast(0, np.dtype(bool))
    return operands.new_array(_core.compute(Op.WHERE, [truths, *choices], dtype))


def _set_by_mask(x: Placeholder, mask: Placeholder, value: Any) -> Placeholder:
    if mask.dtype != bool or not isinstance(value, _core.Number):
        raise NotImplementedError("only a number that is assigned through a mask fuses")
    cell = Operands([x, value]).cast(1, x.dtype, computes=False)
    _core.mark_masked_write(x)
    return written_to(x, _core.compute(Op.WHERE, [spread_mask(mask, x), cell, x], x.dtype))


def _clip(a: Placeholder, min: Any = None, max: Any = None, out: Any = None) -> Placeholder:
    if min is None or max is None:
        one_sided = _call(np.minimum, a, max) if min is None else _call(np.maximum, a, min)
        return written_to(out, one_sided)
    operands = Operands([a, min, max])
    dtype = np.clip(*operands.samples()).dtype
    if dtype.kind not in "iuf":
        raise NotImplementedError(f"the dtype is {dtype}")
    own, *limits = operands.kinds()
    if np.dtype(own).kind in "iu" and own != dtype and any(kind is int for kind in limits):
        raise NotImplementedError("NumPy ignores a limit that is at the end of the dtype's range")
    cells, lowest, highest = (operands.cast(i, dtype) for i in range(3))
    raised = _core.compute(Op.MAXIMUM, [cells, lowest], dtype)
    return written_to(out, operands.new_array(_core.compute(Op.MINIMUM, [raised, highest], dtype)))


def _clip_function(a: Placeholder, *args: Any, **kwargs: Any) -> Placeholder:
    """It takes `a_min` and `a_max`, both of them, or else `min` and `max` as keywords."""

    def by_old_names(a_min: Any, a_max: Any, out: Any = None) -> Placeholder:
        return _clip(a, a_min, a_max, out)

    has_new_names = not args and kwargs.keys() & {"min", "max"} and _CLIP_TAKES_MIN_AND_MAX
    return _clip(a, **kwargs) if has_new_names else by_old_names(*args, **kwargs)


def _diff(a: Placeholder, n: Any = 1, axis: Any = -1) -> Placeholder:
    if type(n) is not int or not 1 <= n <= _MAX_DIFFERENCES:
        raise NotImplementedError(f"n is {n}")
    axes = [range(a.ndim)[axis]]
    for _ in range(n):
        later, earlier = (_core.slice(a, [part], axes) for part in (slice(1, None), slice(-1)))
        a = _call(np.not_equal if a.dtype == bool else np.subtract, later, earlier)
    return a


FUNCTIONS: dict[str, Meaning] = {
    "clip": _computing(_clip_function, 3, elementwise=True),
    "diff": Meaning(_diff, computes=True),
    "where": _computing(_where, 3, elementwise=True),
}
SET_ITEM = Meaning(_set_by_mask, (0, 1, 2), (2,), computes=True)
METHODS: dict[str, Meaning] = {"clip": _computing(_clip, 3, elementwise=True)}
