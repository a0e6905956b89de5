"""Traces the calls that do not dispatch on their argument, such as `np.ascontiguousarray`.

A copy of the function runs instead, in which their names lead to stand-ins, and the names of plain
functions to such copies. Nothing is patched, so other threads see nothing of it.
"""

import builtins
import contextlib
import functools
import sys
from collections.abc import Callable
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from . import _describe
from ._bytecode import assigns_globals, reads
from ._placeholder import Placeholder, refuse

_LIBRARIES = sys.stdlib_module_names | {"numpy", "torch", "restride"}


def is_users(scope: dict[str, Any]) -> bool:
    """Whether the code with these globals is the user's own."""
    return str(scope.get("__name__")).partition(".")[0] not in _LIBRARIES


def _as_array(real: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    if not args or not isinstance(args[0], Placeholder):
        return real(*args, **options)
    a = args[0]
    options |= zip(("dtype", "order"), args[1:], strict=False)
    if a._stands_for is not np.ndarray or options.keys() - {"dtype", "order", "copy", "subok"}:
        refuse(f"this call of np.{real.__name__}")
    if a.ndim == 0 and real in (np.ascontiguousarray, np.asfortranarray):
        a = _describe.ravel(a)
    return a if options.get("dtype") is None else _describe.astype(a, options["dtype"])


def _is_instance(value: Any, kinds: Any) -> bool:
    if isinstance(value, Placeholder):
        return issubclass(value._stands_for, kinds)
    return isinstance(value, kinds)


_CONVERSIONS = (np.array, np.asarray, np.asanyarray, np.ascontiguousarray, np.asfortranarray)

# By the id of the real thing.
_STAND_INS: dict[int, Callable[..., Any]] = {
    id(isinstance): _is_instance,
    **{id(real): partial(_as_array, real) for real in _CONVERSIONS},
}


class _Uses:
    """What some code does with a value. A stand-in must not get where `is` could tell it apart."""

    def __init__(self) -> None:
        self.attributes: dict[str, _Uses] = {}
        self.escapes = False


@functools.lru_cache(maxsize=1024)
def _uses(code: CodeType) -> tuple[dict[str, _Uses], dict[str, _Uses]]:
    """Of its globals, and of its other variables."""
    of_globals, of_others = _Uses(), _Uses()
    for read in reads(code):
        uses = of_globals if read.is_global else of_others
        for name in (read.name, *map(str, read.path)):
            uses = uses.attributes.setdefault(name, _Uses())
        uses.escapes |= not read.starts_call
    return of_globals.attributes, of_others.attributes


class _Module:
    def __init__(self, module: ModuleType, stand_ins: dict[str, Any]) -> None:
        vars(self).update(stand_ins, __wrapped__=module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)


class _Scope(dict[str, Any]):
    """Globals. It reads the real ones, which a function that is called meanwhile may assign."""

    def __init__(self, real: dict[str, Any], stand_ins: dict[str, Any]) -> None:
        super().__init__(real)
        self._real, self._stand_ins = real, stand_ins

    def __getitem__(self, name: str) -> Any:
        return (self._stand_ins if name in self._stand_ins else self._real)[name]


def _stand_ins(scope: dict[str, Any], names: dict[str, _Uses]) -> dict[str, Any]:
    """For those of the names that need one."""
    found: dict[str, Any] = {}
    for name, uses in names.items():
        value = scope.get(name, builtins.isinstance if name == "isinstance" else None)
        if id(value) in _STAND_INS:
            found[name] = _STAND_INS[id(value)]
        elif uses.escapes:
            continue
        elif type(value) is ModuleType:
            if attributes := _stand_ins(vars(value), uses.attributes):
                found[name] = _Module(value, attributes)
        elif type(value) is FunctionType and not uses.attributes and is_users(value.__globals__):
            found[name] = partial(_run, value)
    return found


def _closure(function: FunctionType, names: dict[str, _Uses]) -> tuple[CellType, ...] | None:
    """Its closure with stand-ins, if that needs any."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    found: dict[str, Any] = {}
    for name in cells.keys() & names:
        with contextlib.suppress(ValueError):  # It is still empty.
            found |= _stand_ins({name: cells[name].cell_contents}, {name: names[name]})
    return tuple(CellType(found[n]) if n in found else cells[n] for n in cells) if found else None


def _run(function: FunctionType, /, *args: Any, **kwargs: Any) -> Any:
    code = function.__code__
    of_globals, of_others = _uses(code)
    stand_ins = _stand_ins(function.__globals__, of_globals)
    closure = function.__closure__ and _closure(function, of_others)
    # A copy would assign the globals of its own scope.
    if not (stand_ins or closure) or assigns_globals(code):
        return function(*args, **kwargs)
    scope = _Scope(function.__globals__, stand_ins)
    copy = FunctionType(code, scope, None, function.__defaults__, closure or function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy(*args, **kwargs)


def with_stand_ins(function: Callable[..., Any]) -> Callable[..., Any]:
    if isinstance(function, MethodType):
        return partial(with_stand_ins(function.__func__), function.__self__)
    if isinstance(function, partial):
        return partial(with_stand_ins(function.func), *function.args, **function.keywords)
    if isinstance(function, FunctionType):
        return partial(_run, function) if is_users(function.__globals__) else function
    if isinstance(type(function).__call__, FunctionType):
        return with_stand_ins(MethodType(type(function).__call__, function))
    return _STAND_INS.get(id(function), function)
