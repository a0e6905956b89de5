"""What the tables of both libraries are made of."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .. import _core
from .._core import Effect
from .._placeholder import Placeholder


class Meaning(NamedTuple):
    """A rule, and how the extension is to read the arguments for it."""

    rule: Callable[..., Any] | None = None
    # The positions where an array is an operand. Elsewhere a small one stands for its numbers.
    arrays: tuple[int, ...] = (0,)
    # The positions where a number is read when the plan runs. The rule gets a `_core.Number`.
    numbers: tuple[int, ...] = ()
    # A pure chain may use it. The list of these is closed: one more would turn calls that return
    # views today into pure chains, which return copies.
    basic_move: bool = False
    elementwise: bool = False
    # The second argument is an exponent. The rule gets those values that may decide the method.
    power: bool = False
    # It does arithmetic, so NumPy's settings for floating-point faults are part of its meaning.
    computes: bool = False

    def spelled(
        self,
        name: str,
        function: Any,
        effect: Effect,
        most_inputs: int = -1,
        *,
        reflected: bool = False,
        reuse: Callable[..., Any] | None = None,
    ) -> _core.Spelling:
        """`function` does the call on real arrays. It may be the name of a method."""
        return _core.spelling(
            name,
            function,
            effect,
            self.rule,
            arrays=sum(1 << position for position in self.arrays),
            numbers=sum(1 << position for position in self.numbers),
            most_inputs=most_inputs,
            reflected=reflected,
            basic_move=self.basic_move,
            elementwise=self.elementwise,
            power=self.power,
            computes=self.computes,
            reuse=reuse,
        )


NO_MEANING = Meaning()


def basic_moves(rules: dict[Any, Callable[..., Any]]) -> dict[Any, Meaning]:
    return {name: Meaning(rule, basic_move=True) for name, rule in rules.items()}


def other_calls(rules: dict[Any, Callable[..., Any]]) -> dict[Any, Meaning]:
    return {name: Meaning(rule) for name, rule in rules.items()}


class SpellingTable(dict[Any, _core.Spelling]):
    """The spellings of a library's functions. Each is made when its function is first called."""

    def __init__(self, spell: Callable[[Any], tuple[_core.Spelling, bool]]) -> None:
        """`spell` also says whether the function is the library's own, and so lives for good."""
        self._spell = spell

    def __missing__(self, function: Any) -> _core.Spelling:
        spelling, is_lasting = self._spell(function)
        if is_lasting:
            self[function] = spelling
        return spelling


def spread_mask(mask: Placeholder, target: Placeholder) -> Placeholder:
    """For `target[mask] = value`, where the mask of bools may cover only the first axes."""
    if mask.ndim == 0 or mask.shape != target.shape[: mask.ndim]:
        raise NotImplementedError("the mask does not have the shape of the first axes")
    return _core.with_axes(mask, [*range(mask.ndim)] + [_core.NEW_AXIS] * (target.ndim - mask.ndim))


def stretched(value: Placeholder, target: Placeholder) -> Placeholder:
    """`value` in the shape of `target`, as an assignment broadcasts it."""
    extra = value.ndim - target.ndim
    if extra > 0 and set(value.shape[:extra]) == {1}:
        value = _core.with_axes(value, range(extra, value.ndim))
    return _core.broadcast_to(value, target.shape)
