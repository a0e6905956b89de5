"""Traces the calls that do not dispatch on their argument, such as `np.ascontiguousarray`.

A copy of the function runs instead, in which their names lead to stand-ins. The libraries
themselves are never patched, so other threads see nothing of it.
"""

import builtins
import contextlib
import sys
from collections.abc import Callable
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from . import _describe
from ._placeholder import Placeholder, refuse


def _as_array(real: Callable[..., Any], a: Any, dtype: Any = None, **options: Any) -> Any:
    if not isinstance(a, Placeholder):
        return real(a, dtype, **options)
    if a._stands_for is not np.ndarray or options.keys() - {"order", "copy", "subok"}:
        refuse(f"this call of np.{real.__name__}")
    if a.ndim == 0 and real in (np.ascontiguousarray, np.asfortranarray):
        a = _describe.ravel(a)
    return a if dtype is None else _describe.astype(a, dtype)


def _is_instance(value: Any, kinds: Any) -> bool:
    if isinstance(value, Placeholder):
        return issubclass(value._stands_for, kinds)
    return isinstance(value, kinds)


def _is_tensor(value: Any) -> bool:
    return _is_instance(value, sys.modules["torch"].Tensor)


_CONVERSIONS = ("array", "asarray", "asanyarray", "ascontiguousarray", "asfortranarray")

# By the module and the name of the real thing.
_STAND_INS: dict[tuple[str, str], Callable[..., Any]] = {
    ("builtins", "isinstance"): _is_instance,
    ("torch", "is_tensor"): _is_tensor,
    **{("numpy", name): partial(_as_array, getattr(np, name)) for name in _CONVERSIONS},
}


class _Module:
    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return _stand_in(getattr(self._module, name))


def _stand_in(value: Any) -> Any:
    if isinstance(value, ModuleType):
        return _Module(value) if value.__name__ in ("numpy", "torch") else value
    if isinstance(value, (FunctionType, type(len))):
        return _STAND_INS.get((value.__module__, value.__name__), value)
    return value


def _cell(cell: CellType) -> CellType:
    with contextlib.suppress(ValueError):  # It is still empty.
        stand_in = _stand_in(cell.cell_contents)
        if stand_in is not cell.cell_contents:
            return CellType(stand_in)
    return cell


def _run(function: FunctionType, names: set[str], /, *args: Any, **kwargs: Any) -> Any:
    scope = function.__globals__.copy()
    for name in names & (scope.keys() | {"isinstance"}):
        scope[name] = _stand_in(scope.get(name, builtins.isinstance))
    cells = tuple(map(_cell, function.__closure__ or ()))
    copy = FunctionType(function.__code__, scope, None, function.__defaults__, cells)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy(*args, **kwargs)


def _names(code: Any) -> set[str]:
    nested = (_names(constant) for constant in code.co_consts if hasattr(constant, "co_names"))
    return {*code.co_names, *code.co_freevars}.union(*nested)


def with_stand_ins(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` itself, unless its code names one of those calls."""
    if isinstance(function, MethodType):
        return partial(with_stand_ins(function.__func__), function.__self__)
    if isinstance(function, partial):
        return partial(with_stand_ins(function.func), *function.args, **function.keywords)
    if not isinstance(function, FunctionType):
        return _stand_in(function)  # type: ignore[no-any-return]
    names = _names(function.__code__)
    if names.isdisjoint(name for _, name in _STAND_INS):
        return function
    return partial(_run, function, names)
