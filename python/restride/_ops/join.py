"""concat and stack."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Literal, SupportsIndex, TypeAlias

import numpy as np

from .. import _core
from .._arguments import axis_index, integer
from .._dtypes import CASTINGS
from .._placeholder import Placeholder
from .operator import in_own_order, operator
from .reorder import raveled
from .types import Out, of_arrays

__all__ = ["concat", "stack"]

Casting: TypeAlias = Literal["no", "equiv", "safe", "same_kind", "unsafe"]


def in_one_dtype(
    op: str, arrays: Iterable[Any], dtype: Any = None, casting: Any = "same_kind"
) -> list[Placeholder]:
    """Each input, cast straight to `dtype`, to that of `out`, or to the one that they share."""
    inputs = list(arrays)
    if not inputs:
        raise ValueError(f"{op}: there are 0 inputs, but at least one is needed")
    if not all(isinstance(x, Placeholder) for x in inputs):
        raise NotImplementedError("an input is no array")
    if casting not in CASTINGS:
        raise ValueError(f"{op}: casting is {casting!r}, but must be one of {CASTINGS}")
    library, out_dtype = inputs[0].dtypes, inputs[0].out_dtype
    if dtype is not None and out_dtype is not None:
        raise TypeError(f"{op}: both dtype and out are given, but only one may be")
    dtypes = list(dict.fromkeys([x.dtype for x in inputs]))
    if out_dtype is not None:
        dtype = out_dtype
    elif dtype is None:
        dtype = library.promote(op, dtypes)
    else:
        targets = list(dict.fromkeys(library.as_dtype(op, dtype, source) for source in dtypes))
        dtype = targets[0] if len(targets) == 1 else library.promote(op, targets)
    if dtypes == [dtype]:
        return inputs
    for source in dtypes:
        if not library.can_cast(source, dtype, casting):
            index = [x.dtype for x in inputs].index(source)
            raise TypeError(
                f"{op}: input {index} has dtype {source}, which cannot be cast to {dtype} "
                f"under the rule {casting!r}"
            )
    return [library.cast(op, x, dtype) for x in inputs]


def concatenated(
    arrays: Iterable[Any], axis: Any = 0, dtype: Any = None, casting: Any = "same_kind"
) -> Placeholder:
    inputs = in_one_dtype("concat", arrays, dtype, casting)
    if axis is None:
        return _core.concat([raveled(x) for x in inputs], 0)
    axis = integer("concat", "axis", axis)
    return _core.concat(inputs[0].dtypes.joinable(inputs, axis), axis)


def stacked(
    arrays: Iterable[Any], axis: Any = 0, dtype: Any = None, casting: Any = "same_kind"
) -> Placeholder:
    return _core.stack(
        in_one_dtype("stack", arrays, dtype, casting), integer("stack", "axis", axis)
    )


def _concat_rule(arrays: Iterable[Any], *arguments: Any) -> Placeholder:
    inputs = list(arrays)
    return in_own_order(concatenated(inputs, *arguments), inputs)


def _stack_rule(arrays: Iterable[Any], axis: Any, *arguments: Any) -> Placeholder:
    inputs = list(arrays)
    result = stacked(inputs, axis, *arguments)
    return in_own_order(result, inputs, axis_index("stack", axis, result.ndim))


def _joined_by_their_class(
    join: Callable[..., Any], out: Any, arrays: Any, axis: Any, dtype: Any, casting: Any
) -> Any:
    """For arrays that are more than their cells: 3 km must join lengths in metres as 3000."""
    options = {"out": out, "dtype": dtype, "casting": None if casting == "same_kind" else casting}
    given = {name: value for name, value in options.items() if value is not None}
    joined = join(arrays, axis, **given)
    return np.asanyarray(joined)


_concat = operator("concat", _concat_rule, _core.LIST)
_concat.for_overriding_inputs = partial(_joined_by_their_class, np.concatenate)
_stack = operator("stack", _stack_rule, _core.LIST)
_stack.for_overriding_inputs = partial(_joined_by_their_class, np.stack)


@of_arrays
def concat(
    arrays: Any,
    axis: SupportsIndex | None = 0,
    *,
    dtype: Any = None,
    casting: Casting = "same_kind",
    out: Out = None,
) -> Any:
    """Joins any number of arrays along an existing axis, like `np.concatenate`.

    `axis=None` flattens them first. Each input is cast straight to `dtype`, or to that of `out`, if
    `casting` allows it. An input that already lies in its place in `out` is not copied.
    """
    return _concat(out, arrays, axis, dtype, casting)


@of_arrays
def stack(
    arrays: Any,
    axis: SupportsIndex = 0,
    *,
    dtype: Any = None,
    casting: Casting = "same_kind",
    out: Out = None,
) -> Any:
    """Joins arrays of one shape along a new axis, like `np.stack`."""
    return _stack(out, arrays, axis, dtype, casting)
