"""What a function's code does with the names in it."""

import dis
import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

# The attributes that the code reads from a variable: ("config", "shift") for self.config.shift. An
# item with a constant key is that key in a tuple.
Path = tuple[str | tuple[object], ...]

_CONSTANT_LOADS = ("LOAD_CONST", "LOAD_COMMON_CONSTANT", "LOAD_SMALL_INT")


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


class _Reader:
    """Follows the values on top of the stack, for as long as they come straight from variables."""

    def __init__(self, block: list[dis.Instruction]) -> None:
        self.reads: list[Read] = []
        self._calls = {_start(item) for item in block if "CALL" in item.opname}
        # Each value is one of some reads: `a or b` is one of two.
        self._stack: list[list[Read]] = []
        # What the jumps to an offset leave on top of the stack.
        self._jumping: dict[int, list[Read]] = defaultdict(list)
        self._constant: object = None
        for instruction in block:
            self._land(instruction.offset)
            self._step(instruction)

    def _land(self, offset: int) -> None:
        for target in [target for target in self._jumping if target <= offset]:
            self._stack.append(self._pop() + self._jumping.pop(target))

    def _step(self, instruction: dis.Instruction) -> None:
        op, argument = instruction.opname, instruction.argval
        constant, self._constant = self._constant, None
        # Some instructions do the work of two, and have two names.
        if moves := re.findall(r"(LOAD|STORE)_(FAST|DEREF|GLOBAL)", op):
            names = argument if isinstance(argument, tuple) else (argument,)
            for (move, place), name in zip(moves, names, strict=True):
                if move == "LOAD":
                    starts_call = _start(instruction) in self._calls
                    self._stack.append([Read(place == "GLOBAL", name, (), starts_call)])
                else:
                    alias = None if place == "GLOBAL" else name
                    self.reads += [read._replace(alias=alias) for read in self._pop()]
        elif op in ("LOAD_ATTR", "LOAD_METHOD"):
            self._extend(self._pop(), argument)
        elif op in _CONSTANT_LOADS and isinstance(argument, (int, str)):
            if isinstance(argument, str) and self._is_in_getattr():
                self._extend(self._pop(), argument)
            self._stack.append([])
            self._constant = argument
        elif constant is not None and (op == "BINARY_SUBSCR" or instruction.argrepr == "[]"):
            self._pop()
            containers = self._pop()
            self.reads += containers
            self._extend(containers, (constant,))
        elif op == "SWAP" and len(self._stack) >= argument:
            self._stack[-1], self._stack[-argument] = self._stack[-argument], self._stack[-1]
        elif op == "COPY" and argument == 1 and self._stack:
            self._stack.append([*self._stack[-1]])
        elif op not in ("TO_BOOL", "NOP", "PUSH_NULL"):
            if instruction.opcode in dis.hasjrel and argument > instruction.offset:
                if op.startswith("POP_JUMP"):
                    self.reads += self._pop()
                self._jumping[argument] += self._stack[-1] if self._stack else []
            self.reads += [read for value in self._stack for read in value]
            self._stack.clear()

    def _pop(self) -> list[Read]:
        return self._stack.pop() if self._stack else []

    def _extend(self, value: list[Read], step: str | tuple[object]) -> None:
        self._stack.append([read._replace(path=(*read.path, step)) for read in value])

    def _is_in_getattr(self) -> bool:
        callees = self._stack[-2] if len(self._stack) > 1 else []
        return any(read[:3] == (True, "getattr", ()) for read in callees)


@functools.lru_cache(maxsize=1024)
def reads(code: CodeType) -> tuple[Read, ...]:
    return tuple(dict.fromkeys(read for block in _blocks(code) for read in _Reader(block).reads))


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
