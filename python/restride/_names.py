"""Finds the outside state that a function's code names, for each call to compare."""

import dis
import inspect
from collections.abc import Callable, Iterator
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any, NamedTuple

# The attributes that the code reads from a variable: ("config", "shift") for self.config.shift.
Path = tuple[str, ...]


class Watched(NamedTuple):
    globals: tuple[tuple[dict[str, Any], str, Path], ...] = ()
    cells: tuple[tuple[CellType, Path], ...] = ()
    # A parameter's position and name.
    attributes: tuple[tuple[int, str, Path], ...] = ()


def _reads(code: CodeType) -> Iterator[tuple[bool, str, Path]]:
    """Whether it is a global, its name and its path, for each variable that the code loads."""
    read: tuple[bool, str, Path] | None = None
    for instruction in dis.get_instructions(code):
        op, argument = instruction.opname, instruction.argval
        if read and op in ("LOAD_ATTR", "LOAD_METHOD"):
            read = (read[0], read[1], (*read[2], argument))
        elif op != "EXTENDED_ARG":
            # Appending to a log reads nothing from it.
            if read and read[2][-1:] != ("append",):
                yield read
            read = None
            if op in ("LOAD_GLOBAL", "LOAD_DEREF") or "LOAD_FAST" in op:
                name = argument if isinstance(argument, str) else argument[-1]
                read = (op == "LOAD_GLOBAL", name, ())
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _reads(constant)


def _of_function(function: FunctionType) -> Watched:
    code = function.__code__
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    positions = {name: i for i, name in enumerate(code.co_varnames[: code.co_argcount])}
    keyword_only = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
    positions |= dict.fromkeys(keyword_only, 2**31)
    reads = dict.fromkeys(_reads(code))
    variables = [(name, path) for is_global, name, path in reads if not is_global]
    return Watched(
        tuple((function.__globals__, name, path) for is_global, name, path in reads if is_global),
        tuple((cells[name], path) for name, path in variables if name in cells),
        tuple((positions[n], n, path) for n, path in variables if path and n in positions),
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
