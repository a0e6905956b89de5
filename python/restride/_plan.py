"""What `fused.plan(...)` returns."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Iterator
from typing import Any

from . import _core


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, (list, tuple, dict)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(f"{name}[{key!r}]", item)
    else:
        yield name, value


def _input_names(inputs: tuple[Any, ...], function: Any, args: Any, kwargs: Any) -> list[str]:
    """What the function calls each of its arrays."""
    try:
        parameters = inspect.signature(function).bind(*args, **kwargs).arguments
    except (TypeError, ValueError):
        parameters = {}
    names: dict[int, list[str]] = {}
    for parameter, value in parameters.items():
        for name, leaf in _leaves(parameter, value):
            names.setdefault(id(leaf), []).append(name)
    return [(names.get(id(array)) or ["an outside array"]).pop(0) for array in inputs]


class Plan:
    """What a call of a fused function does. Print it, or show it in a notebook.

    `shape` and `dtype` are those of the result, and tuples of them if there are several. The bytes
    count over all passes.
    """

    def __init__(
        self,
        program: _core.Program,
        inputs: tuple[Any, ...],
        is_single: bool,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> None:
        self._program = program
        self._names = _input_names(
            inputs, function, args, {name: kwargs[name] for name in kwargs if name != "out"}
        )
        shapes = tuple(program.plan.shape(i) for i in range(len(program.dtypes)))
        self.shape: Any = shapes[0] if is_single else shapes
        self.dtype: Any = program.dtypes[0] if is_single else tuple(program.dtypes)

        plans = [plan for plan, *_ in program.numpy_passes if plan] + [program.plan]
        self.passes = sum(plan.passes for plan in plans) + len(program.numpy_passes)
        self.workspace_bytes = max(plan.workspace_bytes for plan in plans)
        self.bytes_read = sum(plan.bytes_read for plan in plans)
        self.bytes_written = sum(plan.bytes_written for plan in plans)
        for plan, shape, source, target in program.numpy_passes:
            read, written = (math.prod(shape) * dtype.itemsize for dtype in (source, target))
            self.workspace_bytes += written + (read if plan else 0)
            self.bytes_read += read
            self.bytes_written += written

    def __repr__(self) -> str:
        lines = []
        for i, (plan, shape, source, target) in enumerate(self._program.numpy_passes):
            lines += [plan.describe()] if plan else []
            number = len(self._names) + i
            lines.append(f"input {number} is a temporary {shape}: NumPy makes {target} of {source}")
        return "\n".join([*lines, self._program.plan.describe()])

    def _repr_svg_(self) -> str:
        from ._picture import svg

        temporaries = ["a temporary"] * len(self._program.numpy_passes)
        return svg(self._program.plan, self._program.dtypes, self._names + temporaries)
