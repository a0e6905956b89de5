"""What a function's code does with the names in it."""

import dis
import functools
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

# The attributes that the code reads from a variable: ("config", "shift") for self.config.shift.
Path = tuple[str, ...]


class Read(NamedTuple):
    is_global: bool
    name: str
    path: Path
    # A call starts at this variable: it is `name(...)` if the path is empty.
    starts_call: bool
    # The variable that the value is assigned to, if that is all that happens to it.
    alias: str | None = None


def _start(instruction: dis.Instruction) -> tuple[int | None, int | None]:
    """Its line and column. A call starts where the expression that it calls does."""
    positions = instruction.positions or dis.Positions()
    return positions.lineno, positions.col_offset


def _blocks(code: CodeType) -> Iterator[list[dis.Instruction]]:
    """Its own instructions, and those of each function or comprehension inside it."""
    yield [item for item in dis.get_instructions(code) if item.opname != "EXTENDED_ARG"]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _blocks(constant)


def _reads(block: list[dis.Instruction]) -> Iterator[Read]:
    calls = {_start(instruction) for instruction in block if "CALL" in instruction.opname}
    read: Read | None = None
    for instruction in block:
        op, argument = instruction.opname, instruction.argval
        if read and op in ("LOAD_ATTR", "LOAD_METHOD"):
            read = read._replace(path=(*read.path, argument))
            continue
        # Some instructions do the work of two, and have two names.
        names = argument if isinstance(argument, tuple) else (argument,)
        if read:
            is_assigned = op.startswith(("STORE_FAST", "STORE_DEREF"))
            yield read._replace(alias=names[0]) if is_assigned else read
        read = None
        if op in ("LOAD_GLOBAL", "LOAD_DEREF") or "LOAD_FAST" in op:
            read = Read(op == "LOAD_GLOBAL", names[-1], (), _start(instruction) in calls)


@functools.lru_cache(maxsize=1024)
def reads(code: CodeType) -> tuple[Read, ...]:
    return tuple(dict.fromkeys(read for block in _blocks(code) for read in _reads(block)))


@functools.lru_cache(maxsize=1024)
def assigns_globals(code: CodeType) -> bool:
    ops = {instruction.opname for block in _blocks(code) for instruction in block}
    return not ops.isdisjoint(("STORE_GLOBAL", "DELETE_GLOBAL"))


@functools.lru_cache(maxsize=1024)
def names_in_call(code: CodeType, offset: int) -> tuple[str, ...]:
    """Those of the call at `offset`: ("isinstance", "x", "torch", "Tensor"), for instance."""
    before = [item for item in dis.get_instructions(code) if item.offset <= offset]
    names: tuple[str, ...] = ()
    for instruction in reversed(before):
        if "LOAD" in instruction.opname and isinstance(instruction.argval, str):
            names = (instruction.argval, *names)
            if _start(instruction) == _start(before[-1]):
                return names
    return ()
