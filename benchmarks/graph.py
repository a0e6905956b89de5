"""A case's expression as a graph of operators, from which each contender's version is derived."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import EllipsisType, SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .case import LINE_BYTES, Case, Input

Shape = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Node:
    """The result of `op`, with its arguments in one canonical form. It mimics an array."""

    op: str
    operands: tuple["Node", ...]
    arguments: tuple[Any, ...]
    shape: Shape
    dtype: np.dtype[Any]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def is_view(self) -> bool:
        """An input, or a slice of one."""
        return self.op == "input" or (self.op == "slice" and self.operands[0].is_view)

    def walk(self) -> Iterator["Node"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    def then(self, op: str, shape: Sequence[int], *arguments: Any) -> "Node":
        return Node(op, (self,), arguments, tuple(shape), self.dtype)

    def __getitem__(self, key: Any) -> "Node":
        entries: list[slice | EllipsisType | None] = list(key) if type(key) is tuple else [key]
        if ... not in entries:
            entries.append(...)
        at = entries.index(...)
        entries[at : at + 1] = [slice(None)] * (self.ndim - sum(type(e) is slice for e in entries))
        slices = [entry for entry in entries if isinstance(entry, slice)]
        ranges = [range(n)[s] for n, s in zip(self.shape, slices, strict=True)]
        result = self
        if ranges != [range(n) for n in self.shape]:
            result = self.then("slice", [len(r) for r in ranges], *ranges)
        if None in entries:
            extents = iter(result.shape)
            result = result.reshape(*(1 if entry is None else next(extents) for entry in entries))
        return result

    def __neg__(self) -> "Node":
        return self.then("neg", self.shape)

    def reshape(self, *shape: Any) -> "Node":
        return self.then("reshape", shape[0] if type(shape[0]) is tuple else shape)

    def transpose(self, *axes: int) -> "Node":
        return self.then("transpose", [self.shape[axis] for axis in axes], axes)

    def astype(self, dtype: DTypeLike, order: str = "C") -> "Node":
        return Node("astype", (self,), (), self.shape, np.dtype(dtype))


def _concatenate(parts: Sequence[Node], axis: int) -> Node:
    shape = list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    return Node("concat", tuple(parts), (axis % len(shape),), tuple(shape), parts[0].dtype)


def _stack(parts: Sequence[Node], axis: int) -> Node:
    shape = list(parts[0].shape)
    axis %= len(shape) + 1
    shape.insert(axis, len(parts))
    return Node("stack", tuple(parts), (axis,), tuple(shape), parts[0].dtype)


def _pad(x: Node, pad_width: Any, mode: str = "constant") -> Node:
    widths = tuple(map(tuple, np.broadcast_to(pad_width, (x.ndim, 2)).tolist()))
    return x.then("pad", [n + sum(w) for n, w in zip(x.shape, widths, strict=True)], widths, mode)


def _roll(x: Node, shift: Any, axis: Any) -> Node:
    axes = tuple(a % x.ndim for a in np.atleast_1d(axis).tolist())
    return x.then("roll", x.shape, tuple(np.atleast_1d(shift).tolist()), axes)


def _repeat(x: Node, count: int, axis: int) -> Node:
    shape = list(x.shape)
    shape[axis] *= count
    return x.then("repeat", shape, count, axis)


def _tile(x: Node, counts: Shape) -> Node:
    return x.then("tile", [n * c for n, c in zip(x.shape, counts, strict=True)], counts)


_NUMPY = SimpleNamespace(
    broadcast_to=lambda x, shape: x.then("broadcast_to", shape),
    concatenate=_concatenate,
    float32=np.float32,
    pad=_pad,
    repeat=_repeat,
    roll=_roll,
    stack=_stack,
    tile=_tile,
)


def trace(case: Case) -> Node:
    def placeholder(spelling: str, spec: Input) -> Node:
        return Node("input", (), (spelling, spec), spec.shape, np.dtype(spec.dtype))

    variables = {
        name: [placeholder(f"{name}[{i}]", spec) for i in range(spec.count)]
        if spec.count
        else placeholder(name, spec)
        for name, spec in case.inputs.items()
    }
    root: Node = eval(case.expression, {"np": _NUMPY, **variables})
    return root


def as_slice(indices: range) -> slice:
    return slice(indices.start, indices.stop if indices.stop >= 0 else None, indices.step)


def moved_bytes(root: Node) -> int:
    """The output, plus the cache lines of the inputs that it takes a cell from."""
    shadows: dict[Node, np.ndarray[Any, Any]] = {}  # one flag for each byte of an input

    def shadow_of(view: Node) -> np.ndarray[Any, Any]:
        if view.op == "slice":
            return shadow_of(view.operands[0])[tuple(map(as_slice, view.arguments))]
        start = view.arguments[1].offset_bytes
        if view not in shadows:
            lines = -(-(start + view.nbytes) // LINE_BYTES)
            shadows[view] = np.zeros(lines * LINE_BYTES, np.uint8)
        cells = shadows[view][start : start + view.nbytes].view(f"S{view.dtype.itemsize}")
        return cells.reshape(view.shape)

    def mark(node: Node) -> None:
        if node.is_view:
            shadow_of(node)[...] = b"\1" * node.dtype.itemsize
        elif node.op == "slice":
            raise ValueError("a case may slice only its inputs, or its reads cannot be counted")
        else:
            for operand in node.operands:
                mark(operand)

    mark(root)
    touched = sum(np.count_nonzero(s.view(f"S{LINE_BYTES}") != b"") for s in shadows.values())
    return root.nbytes + int(touched) * LINE_BYTES
