"""Makes an operator of a rule."""

from collections.abc import Callable
from typing import Any

from .. import _core, _numpy
from .._placeholder import Placeholder, written_to

Rule = Callable[..., Any]

_core.set_array_placeholder(_numpy.ArrayPlaceholder)


def in_own_order(
    result: Placeholder, inputs: list[Placeholder], new_axis: int | None = None
) -> Placeholder:
    """A new array that lies in memory as its inputs do. It may have one axis more than they."""
    if new_axis is not None and result.own_order is _core.Order.CHANNELS_LAST:
        return _core.fresh(result)
    return _core.fresh(result, result.own_order, inputs, new_axis)


def like_x(rule: Rule) -> Rule:
    """The rule, with a result that lies in memory as its first argument does."""
    return lambda x, *arguments: in_own_order(rule(x, *arguments), [x])


def operator(name: str, rule: Rule, arrays: int = 1) -> _core.Operator:
    """It takes `out`, and then the rule's arguments, of which the first `arrays` are arrays.

    `arrays` may also be `_core.LIST`. The rule must give new arrays, as `_core.fresh` makes them.
    """

    def recorded(out: Any, *arguments: Any) -> Any:
        return written_to(out, rule(*arguments))

    made = _core.Operator(name, rule, arrays)
    made.spelling = _core.spelling(
        f"rs.{name}",
        made,
        _core.Effect.WRITES,
        recorded,
        arrays=(2 << max(arrays, 1)) - 1,
        basic_move=True,
    )
    return made
