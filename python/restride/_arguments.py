"""Puts the many forms of an argument into one, and refuses the rest."""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.exceptions import AxisError


def unbounded_integer(op: str, name: str, value: Any) -> int:
    if type(value) is int:
        return value
    if not isinstance(value, bool):
        try:
            return operator.index(value)
        except TypeError:
            pass
    raise TypeError(f"{op}: {name} is {value!r}, but must be an integer")


def integer(op: str, name: str, value: Any) -> int:
    number = unbounded_integer(op, name, value)
    if not -(2**63) <= number < 2**63:
        raise ValueError(f"{op}: {name} is {number}, which is too large: it must fit int64")
    return number


def is_sequence(value: Any) -> bool:
    return isinstance(value, (tuple, list, range)) or getattr(value, "ndim", 0) > 0


def entries(value: Any) -> Iterable[Any]:
    """A lone value counts as a sequence of one."""
    return value if is_sequence(value) else (value,)


def integers(op: str, name: str, values: Any) -> list[int]:
    if not is_sequence(values):
        return [integer(op, name, values)]
    return [integer(op, f"an entry of {name}", value) for value in values]


def axis_index(op: str, axis: Any, rank: int) -> int:
    """`axis` counted from the front."""
    number = unbounded_integer(op, "axis", axis)
    if not -rank <= number < rank:
        raise AxisError(f"{op}: axis {number} is out of bounds for rank {rank}")
    return number % rank


def axis_indexes(op: str, axes: Any, rank: int) -> list[int]:
    return [axis_index(op, axis, rank) for axis in entries(axes)]


def distinct_axes(op: str, axes: Any, rank: int) -> list[int]:
    indexes = axis_indexes(op, axes, rank)
    if len(set(indexes)) < len(indexes):
        raise ValueError(f"{op}: axes is {axes!r}, but no axis may be repeated")
    return indexes


def pairs(op: str, name: str, given: Any) -> list[tuple[Any, Any]]:
    """np.pad's forms as (before, after) pairs: one for each axis, or one for all.

    An array of them would round an integer that stands beside a float.
    """
    if not is_sequence(given):
        return [(given, given)]
    if isinstance(given, np.matrix):
        given = given.A
    rows = list(given) if all(map(is_sequence, given)) else [given]
    for row in rows:
        if len(row) not in (1, 2) or len(row) != len(rows[0]) or any(map(is_sequence, row)):
            raise ValueError(
                f"{op}: {name} is {given!r}, but must be one value, a pair (before, after), "
                "or one of those for each axis"
            )
    return [(row[0], row[-1]) for row in rows]
