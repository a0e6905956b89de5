"""What traced code gets in place of an array. Each array library adds its own methods."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NoReturn, Self, TypeVar

import numpy as np

from . import _core
from ._rules import Rules

_REFUSED_OPERATORS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "matmul": "@",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
    "lshift": "<<",
    "rshift": ">>",
    "and": "&",
    "or": "|",
    "xor": "^",
}

_REFUSED_METHODS = {
    **{f"{r}{name}": f"x {sign} y" for name, sign in _REFUSED_OPERATORS.items() for r in ("", "r")},
    "eq": "x == y",
    "ne": "x != y",
    "lt": "x < y",
    "le": "x <= y",
    "gt": "x > y",
    "ge": "x >= y",
    "invert": "~x",
    "contains": "y in x",
    "setitem": "x[...] = y",
    "bool": "bool(x), a branch on an array's values,",
    "int": "int(x)",
    "float": "float(x)",
    "complex": "complex(x)",
    "index": "an array used as an integer",
    "array": "np.array(x), or another call that needs an array's values,",
    **dict.fromkeys(("dlpack", "dlpack_device"), "torch.as_tensor(x) or from_dlpack(x)"),
    "reduce_ex": "copying or pickling an array",
}


def refuse(call: str) -> NoReturn:
    raise TypeError(
        f"fuse: {call} cannot be traced. A fused function can only move, negate and cast cells: "
        "basic indexing, concat, stack, split, pad, flip, roll, tile, repeat, transpose, "
        "broadcast, reshape, neg, abs, astype and their relatives"
    )


def _as_position(item: Any, axis: int, extent: int) -> int:
    is_integer = hasattr(item, "__index__") and not hasattr(item, "__len__")
    if not is_integer or isinstance(item, (bool, np.bool)):
        refuse(f"indexing with a value of type {type(item).__name__}")
    position: int = item.__index__()
    if not -extent <= position < extent:
        raise IndexError(f"index {position} is out of bounds for axis {axis} with size {extent}")
    return position % extent


class Placeholder(_core.Placeholder):
    __slots__ = ()

    _rules: ClassVar[Rules]
    _stands_for: ClassVar[type]

    def __repr__(self) -> str:
        return f"<traced {self.dtype} {tuple(self.shape)}>"

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and hasattr(self._stands_for, name):
            refuse(f"{self._stands_for.__name__}.{name}")
        raise AttributeError(f"{self._stands_for.__name__!r} object has no attribute {name!r}")

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("len() of an array of rank 0")
        return self.shape[0]

    def __iter__(self) -> Iterator[Self]:
        return (self[i] for i in range(len(self)))

    def __pos__(self) -> Self:
        return self

    def __neg__(self) -> Self:
        return self._rules.neg(self)

    def __abs__(self) -> Self:
        return self._rules.abs(self)

    def __getitem__(self, index: Any) -> Self:
        items = index if isinstance(index, tuple) else (index,)
        shape = self.shape
        indexed = len([item for item in items if item is not None and item is not ...])
        if indexed > len(shape):
            raise IndexError(f"there are {indexed} indices, but the array has rank {len(shape)}")
        slices: list[slice] = []
        kept: list[int | None] = []  # For each axis of the result: one of x, or None if it is new.
        has_ellipsis = False
        for item in items:
            axis = len(slices)
            if type(item) is slice:
                slices.append(item)
                kept.append(axis)
            elif item is None:
                kept.append(None)
            elif item is ...:
                if has_ellipsis:
                    raise IndexError("an index can only have a single ellipsis ('...')")
                has_ellipsis = True
                slices += [slice(None)] * (len(shape) - indexed)
                kept += range(axis, len(slices))
            else:
                position = _as_position(item, axis, shape[axis])
                slices.append(slice(position, position + 1))
        kept += range(len(slices), len(shape))
        result = _core.slice(self, slices, ())
        if len(kept) == len(shape) and None not in kept:
            return result
        shape = result.shape
        return _core.reshape(result, [1 if axis is None else shape[axis] for axis in kept])


def _refusal(call: str) -> Callable[..., NoReturn]:
    return lambda *_, **__: refuse(call)


for _name, _call in _REFUSED_METHODS.items():
    setattr(Placeholder, f"__{_name}__", _refusal(_call))

T = TypeVar("T", bound=Placeholder)
