"""Keeps `np.asarray` and its kin lazy.

These functions never ask an array what to do: they evaluate a lazy one, and the work after them is
not fused with the work before. So a function that names one runs as a copy of itself, in which that
name leads to a stand-in. The plain functions that it calls by name are treated alike. Nothing is
patched, so other code sees nothing of this. A call that is missed costs speed and nothing else.
"""

import dis
import functools
import itertools
import sys
from collections.abc import Callable, Iterator
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .numpy import CONVERSIONS

_LIBRARIES = sys.stdlib_module_names | {"numpy", "torch", "restride"}

# A copy of a function has globals and cells of its own, which these would show.
_NAMES_THAT_SEE_THE_SCOPE = {"globals", "eval", "exec"}


def _converting(real: Callable[..., Any]) -> Callable[..., Any]:
    recorded = CONVERSIONS[real]

    def convert(*args: Any, **kwargs: Any) -> Any:
        first = args[0] if args else None
        holds_lazy = type(first) in (list, tuple) and first and _core.is_lazy(first[0])
        return (recorded if holds_lazy or _core.is_lazy(first) else real)(*args, **kwargs)

    return convert


# By the id of the real function.
_STAND_INS = {id(real): _converting(real) for real in CONVERSIONS}


def _stand_in_for_builtin(value: Any) -> Any:
    if "torch" in sys.modules and value is sys.modules["torch"].from_numpy:
        return lambda array: value(np.asarray(array) if _core.is_lazy(array) else array)
    return _STAND_INS.get(id(value))


class _Uses(NamedTuple):
    """What some code does with the names of its globals and cells."""

    # The attributes that it reads from each. None stands for a call of the name itself.
    attributes: dict[str, set[str | None]]
    # Those that it uses in any other way, where `is` could tell a stand-in from the real thing.
    passed_on: set[str]
    assigns_globals: bool


def _blocks(code: CodeType) -> Iterator[list[dis.Instruction]]:
    """Its own instructions, and those of each function or comprehension inside it."""
    yield [item for item in dis.get_instructions(code) if item.opname != "EXTENDED_ARG"]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _blocks(constant)


def _start(instruction: dis.Instruction) -> tuple[int | None, int | None]:
    positions = instruction.positions or dis.Positions()
    return positions.lineno, positions.col_offset


@functools.lru_cache(maxsize=1024)
def _uses(code: CodeType) -> _Uses:
    attributes: dict[str, set[str | None]] = {}
    passed_on: set[str] = set()
    assigns_globals = False
    for block in _blocks(code):
        # A call starts in the source where the expression that it calls does.
        calls = {_start(item) for item in block if "CALL" in item.opname}
        for item, following in itertools.pairwise(block):
            assigns_globals |= item.opname in ("STORE_GLOBAL", "DELETE_GLOBAL")
            if item.opname in ("STORE_DEREF", "DELETE_DEREF"):
                passed_on.add(item.argval)
            if item.opname not in ("LOAD_GLOBAL", "LOAD_DEREF"):
                continue
            if following.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                attributes.setdefault(item.argval, set()).add(following.argval)
            elif _start(item) in calls:
                attributes.setdefault(item.argval, set()).add(None)
            else:
                passed_on.add(item.argval)
    sees_scope = assigns_globals or not _NAMES_THAT_SEE_THE_SCOPE.isdisjoint(attributes)
    return _Uses(attributes, passed_on, sees_scope)


class _Module:
    """Stands in for a module. It asks the real one each time, so it never goes stale."""

    def __init__(self, module: ModuleType, stand_ins: dict[str, tuple[Any, Any]]) -> None:
        object.__setattr__(self, "state", (module, stand_ins))

    def __getattribute__(self, name: str) -> Any:
        module, stand_ins = object.__getattribute__(self, "state")
        return _swapped(getattr(module, name), stand_ins.get(name))


class _Scope(dict[str, Any]):
    """Stands in for a function's globals, in the same way."""

    def __init__(self, real: dict[str, Any], stand_ins: dict[str, tuple[Any, Any]]) -> None:
        super().__init__({name: real[name] for name in real if name.startswith("__")})
        self._real, self._stand_ins = real, stand_ins

    def __getitem__(self, name: str) -> Any:
        return _swapped(self._real[name], self._stand_ins.get(name))


def _swapped(value: Any, pair: tuple[Any, Any] | None) -> Any:
    """`pair` is a real thing and its stand-in."""
    return pair[1] if pair is not None and pair[0] is value else value


class _Copier:
    def __init__(self) -> None:
        self._copies: dict[FunctionType, Callable[..., Any]] = {}

    def of_function(self, function: FunctionType) -> Callable[..., Any]:
        """The function itself if it needs no stand-in."""
        if function not in self._copies:
            self._copies[function] = function  # It may call itself.
            self._copies[function] = self._copy(function)
        return self._copies[function]

    def _copy(self, function: FunctionType) -> Callable[..., Any]:
        code, real_globals = function.__code__, function.__globals__
        if str(real_globals.get("__name__")).partition(".")[0] in _LIBRARIES:
            return function
        uses = _uses(code)
        if uses.assigns_globals:
            return function
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        in_globals: dict[str, tuple[Any, Any]] = {}
        in_cells: dict[str, tuple[Any, Any]] = {}
        for name in uses.attributes.keys() - uses.passed_on:
            value = _contents(cells[name]) if name in cells else real_globals.get(name)
            if (stand_in := self._stand_in(value, uses.attributes[name])) is not None:
                (in_cells if name in cells else in_globals)[name] = value, stand_in
        if not in_globals and not in_cells:
            return function
        scope = _Scope(real_globals, in_globals) if in_globals else real_globals

        def run(*args: Any, **kwargs: Any) -> Any:
            closure = tuple(
                CellType(_swapped(cell.cell_contents, in_cells[name])) if name in in_cells else cell
                for name, cell in cells.items()
            )
            copy = FunctionType(function.__code__, scope, None, function.__defaults__, closure)
            copy.__kwdefaults__ = function.__kwdefaults__
            return copy(*args, **kwargs)

        return run

    def _stand_in(self, value: Any, attributes: set[str | None]) -> Any:
        if type(value) is ModuleType and None not in attributes:
            members = {name: vars(value).get(name) for name in attributes if name}
            found = {
                name: (member, self._stand_in(member, {None}))
                for name, member in members.items()
                if type(member) is not ModuleType
            }
            stand_ins = {name: pair for name, pair in found.items() if pair[1] is not None}
            return _Module(value, stand_ins) if stand_ins else None
        if attributes != {None}:
            return None
        if type(value) is FunctionType:
            copy = self.of_function(value)
            return None if copy is value else copy
        return _stand_in_for_builtin(value)


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # It is still empty.
        return None


def with_stand_ins(function: Callable[..., Any]) -> Callable[..., Any]:
    """Something that does what `function` does: itself, if it needs no stand-in."""
    if isinstance(function, FunctionType):
        return _Copier().of_function(function)
    if isinstance(function, MethodType):
        inner = with_stand_ins(function.__func__)
        return function if inner is function.__func__ else partial(inner, function.__self__)
    if type(function) is partial:
        inner = with_stand_ins(function.func)
        return (
            function
            if inner is function.func
            else partial(inner, *function.args, **function.keywords)
        )
    if isinstance(type(function).__call__, FunctionType):
        inner = with_stand_ins(type(function).__call__)
        return function if inner is type(function).__call__ else partial(inner, function)
    return _stand_in_for_builtin(function) or function
