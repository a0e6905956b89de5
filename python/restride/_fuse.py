"""`fuse`. The extension runs a call; this is the rest of what a function is expected to do."""

from __future__ import annotations

import copy
import functools
import sys
from collections.abc import Callable
from typing import Any

from . import _core
from ._names import watched_by
from ._placeholder import Placeholder
from ._plan import Plan
from ._rules import Order
from ._stand_ins import with_stand_ins


def _order(inputs: list[Placeholder]) -> Order:
    return inputs[0]._rules.chain_order(inputs)


class Fused(_core.Function):
    __wrapped__: Callable[..., Any]
    __qualname__: str

    def __init__(self, function: Callable[..., Any]) -> None:
        name = getattr(function, "__name__", type(function).__name__)
        super().__init__(name, with_stand_ins(function), _order, *watched_by(function))
        self.__name__ = self.__qualname__ = name
        functools.update_wrapper(self, function, updated=())

    def plan(self, *args: Any, **kwargs: Any) -> Plan:
        """The plan that a call with these arguments would run. No data is touched."""
        return Plan(*self._program(args, kwargs), self.__wrapped__, args, kwargs)

    def cache_clear(self) -> None:
        """Forgets all traces and plans."""
        self._clear()

    def __get__(self, instance: Any, owner: Any = None) -> Fused | FusedMethod:
        return self if instance is None else FusedMethod(self, instance)

    def __repr__(self) -> str:
        return f"<fused function {self.__qualname__}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        # As a decorator it has taken the function's name, so that is how pickle must find it.
        found: Any = sys.modules.get(self.__module__)
        for name in self.__qualname__.split("."):
            found = getattr(found, name, None)
        return self.__qualname__ if found is self else (fuse, (self.__wrapped__,))

    def __deepcopy__(self, memo: dict[int, Any]) -> Fused:
        function = copy.deepcopy(self.__wrapped__, memo)
        return self if function is self.__wrapped__ else Fused(function)


class FusedMethod(functools.partial[Any]):
    func: Fused

    def plan(self, *args: Any, **kwargs: Any) -> Plan:
        return self.func.plan(*self.args, *args, **kwargs)

    def cache_clear(self) -> None:
        self.func.cache_clear()


def fuse(fn: Callable[..., Any]) -> Fused:
    """Runs a function of NumPy or PyTorch code that only moves data as one pass.

    The function is traced and planned once for each shape. It takes arrays, lists of arrays and
    hashable values, and returns an array or a tuple of them. The fused function also takes `out=`;
    `.plan(...)` shows what a call would do.

    A change to a global, a closure cell or an attribute of `self` that the function's own code
    names traces it again. Deeper state is fixed at trace time, until `.cache_clear()`.
    """
    if not callable(fn):
        raise TypeError(f"fuse: fn has type {type(fn).__name__}, but must be callable")
    return fn if isinstance(fn, Fused) else Fused(fn)
