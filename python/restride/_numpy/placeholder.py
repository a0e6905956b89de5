"""Stands in for a NumPy array."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np

from .. import _axes, _core, _describe
from .._placeholder import Placeholder, refuse
from . import functions
from .rules import NumPyRules

_UFUNCS: dict[Any, Any] = {
    np.negative: _describe.neg,
    np.absolute: _describe.abs,
    np.positive: _describe.copy,
}


class ArrayPlaceholder(Placeholder):
    __slots__ = ()

    _rules = NumPyRules()
    _stands_for = np.ndarray

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Code that asks `isinstance(x, np.ndarray)` must take the branch that it takes outside."""
        return np.ndarray

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        name = f"{function.__module__}.{function.__name__}".removeprefix("numpy.")
        if name not in functions.FUNCTIONS:
            refuse(f"np.{name}")
        if args and type(args[0]) is np.ndarray:
            _core.check_traced(name, [args[0]])
        return functions.FUNCTIONS[name](*args, **kwargs)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__":
            refuse(f"np.{ufunc.__name__}.{method}")
        if ufunc not in _UFUNCS:
            refuse(f"np.{ufunc.__name__}")
        if options:
            refuse(f"np.{ufunc.__name__} with {next(iter(options))}=")
        return _UFUNCS[ufunc](self)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return int(self.dtype.itemsize)

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    T = property(_describe.transpose)
    mT = property(_axes.matrix_transpose)

    flatten = ravel = functions.ravel
    repeat = functions.repeat
    squeeze = functions.squeeze
    swapaxes = _axes.swapaxes

    def astype(
        self,
        dtype: Any,
        order: str = "K",
        casting: str = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Self:
        target = self._rules.as_dtype("astype", dtype, self.dtype)
        if not self._rules.can_cast(self.dtype, target, casting):
            raise TypeError(
                f"astype: {self.dtype} cannot be cast to {target} under the rule {casting!r}"
            )
        return self._rules.cast("astype", self, target)

    def copy(self, order: str = "C") -> Self:
        return self

    def reshape(self, *shape: Any, order: str = "C", copy: Any = None) -> Self:
        return functions.reshape(self, shape[0] if len(shape) == 1 else shape, order)

    def transpose(self, *axes: Any) -> Self:
        return _describe.transpose(self, axes[0] if len(axes) == 1 else axes or None)
