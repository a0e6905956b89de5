"""concat, stack and pad_stack."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Literal, SupportsIndex, TypeAlias

import numpy as np

from .. import _core
from .._arguments import axis_index, integer, integers, is_sequence
from .._dtypes import CASTINGS
from .._placeholder import Placeholder
from .operator import in_own_order, operator
from .reorder import raveled
from .types import Integers, Out, of_arrays

__all__ = ["concat", "pad_stack", "stack"]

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


def _pad_stack_rule(arrays: Iterable[Any], shape: Any, value: Any) -> Placeholder:
    inputs = in_one_dtype("pad_stack", arrays)
    first = inputs[0]
    slot = [] if shape is None else integers("pad_stack", "shape", shape)
    if shape is not None and len(slot) != first.ndim:
        raise ValueError(
            f"pad_stack: shape is {shape!r}, but must have the rank of input 0, which is "
            f"{first.ndim}"
        )
    if is_sequence(value) and getattr(first.dtype, "names", None) is None:
        raise ValueError(f"pad_stack: constant_values is {value!r}, but must be one value")
    _core.mark_end_of_pure_chain(first)
    constant = first.dtypes.constant("pad_stack", value, first.dtype)
    return _core.fresh(_core.pad_stack(inputs, slot, constant))


_concat = operator("concat", _concat_rule, _core.LIST)
_concat.join_kind = _core.JoinKind.CONCAT
_concat.for_overriding_inputs = partial(_joined_by_their_class, np.concatenate)
_stack = operator("stack", _stack_rule, _core.LIST)
_stack.join_kind = _core.JoinKind.STACK
_stack.for_overriding_inputs = partial(_joined_by_their_class, np.stack)
_pad_stack = operator("pad_stack", _pad_stack_rule, _core.LIST)
_pad_stack.join_kind = _core.JoinKind.PAD_STACK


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


@of_arrays
def pad_stack(
    arrays: Any, *, shape: Integers | None = None, constant_values: Any = 0, out: Out = None
) -> Any:
    """Pads each array at its ends, and stacks them along a new first axis.

    The arrays have one rank. Each is padded to `shape`, or without one to the largest extent on
    each axis. `constant_values` is one value.
    """
    return _pad_stack(out, arrays, shape, constant_values)
