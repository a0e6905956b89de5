"""NumPy's ufuncs and operators."""

from typing import Any

import numpy as np

from ... import _core
from ..._placeholder import Placeholder
from ..spellings import NO_MEANING, Meaning, written_to

_SIGNS: dict[Any, Any] = {
    np.negative: lambda x: x.dtypes.neg(x),
    np.absolute: lambda x: x.dtypes.abs(x),
    np.positive: lambda x: x,
}


def meaning_of(ufunc: np.ufunc) -> Meaning:
    if ufunc not in _SIGNS:
        return NO_MEANING

    def rule(x: Placeholder, *, out: Any = (None,)) -> Placeholder:
        if ufunc is np.positive and x.dtype.kind not in "iufcm":
            _core.mark_lenient(x)
        _core.mark_scalars(x)
        return written_to(out[0], _core.fresh(_SIGNS[ufunc](x), _core.Order.NUMPY_UFUNC, [x]))

    return Meaning(rule, released=True, elementwise=True)


def meaning_of_operator(ufunc: np.ufunc, form: str) -> Meaning:
    return meaning_of(ufunc) if form == "" else NO_MEANING


FUNCTIONS: dict[str, Meaning] = {}
METHODS: dict[str, Meaning] = {}
