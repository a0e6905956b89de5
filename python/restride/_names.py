"""Finds the outside state that a function's code names, for each call to compare."""

import inspect
from collections.abc import Callable, Iterator
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, NoneType
from typing import Any, NamedTuple

from ._bytecode import Path, reads

# Each line like `x = x.T` would double them.
_MAX_ORIGINS = 8


class Watched(NamedTuple):
    globals: tuple[tuple[dict[str, Any], str, Path], ...] = ()
    cells: tuple[tuple[CellType, Path], ...] = ()
    # A parameter's position and name.
    attributes: tuple[tuple[int, str, Path], ...] = ()


def _paths(code: CodeType) -> Iterator[tuple[bool, str, Path]]:
    """Whether it is a global, its name and its path, for each value that the code loads."""
    # After `config = self.config`, a read of `config.shift` is one of `self.config.shift`.
    aliases: dict[str, list[tuple[bool, str, Path]]] = {}
    for read in reads(code):
        if read.path[-1:] == ("append",):  # Appending to a log reads nothing from it.
            continue
        origins = [(read.is_global, read.name, ()), *aliases.get(read.name, ())]
        paths = [(is_global, name, path + read.path) for is_global, name, path in origins]
        # An item is compared with its container.
        if not read.path or isinstance(read.path[-1], str):
            yield from paths
        if read.alias:
            aliases[read.alias] = [*aliases.get(read.alias, ()), *paths][:_MAX_ORIGINS]


def _of_function(function: FunctionType) -> Watched:
    code = function.__code__
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    positions = {name: i for i, name in enumerate(code.co_varnames[: code.co_argcount])}
    defaults = dict(zip(reversed(positions), reversed(function.__defaults__ or ()), strict=False))
    for name, default in (defaults | (function.__kwdefaults__ or {})).items():
        if not isinstance(default, (int, float, str, NoneType)):
            cells[name] = CellType(default)
    keyword_only = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
    positions |= dict.fromkeys(keyword_only, 2**31)
    paths = dict.fromkeys(_paths(code))
    variables = [(name, path) for is_global, name, path in paths if not is_global]
    return Watched(
        tuple((function.__globals__, name, path) for is_global, name, path in paths if is_global),
        tuple((cells[name], path) for name, path in variables if name in cells),
        tuple((positions[n], n, path) for n, path in variables if n in positions),
    )


def _with_bound(inner: Watched, args: tuple[Any, ...], keywords: dict[str, Any]) -> Watched:
    """An argument that is bound already is watched like a closure cell."""
    cells = [*inner.cells, *((CellType(value), ()) for value in (*args, *keywords.values()))]
    attributes = []
    for position, name, path in inner.attributes:
        if position < len(args):
            cells.append((CellType(args[position]), path))
            continue
        if name in keywords:
            cells.append((CellType(keywords[name]), path))
        attributes.append((position - len(args), name, path))
    return Watched(inner.globals, tuple(cells), tuple(attributes))


def watched_by(function: Callable[..., Any]) -> Watched:
    if isinstance(function, MethodType):
        return _with_bound(watched_by(function.__func__), (function.__self__,), {})
    if isinstance(function, partial):
        return _with_bound(watched_by(function.func), function.args, function.keywords)
    own = Watched()
    if isinstance(function, FunctionType):
        own = _of_function(function)
    else:  # A PyTorch module keeps its own code in `forward`.
        kind = type(function)
        method = getattr(kind, "forward", kind.__call__)
        if isinstance(inspect.unwrap(method), FunctionType):
            own = watched_by(MethodType(method, function))
    wrapped = getattr(function, "__wrapped__", None)
    inner = Watched() if wrapped is None else watched_by(wrapped)
    return Watched(
        own.globals + inner.globals, own.cells + inner.cells, own.attributes + inner.attributes
    )
