"""The types in the operators' signatures.

An operator gives a tensor for a tensor, and a NumPy array for anything else. A decorator says so
to a type checker, which spares each operator two overloads. It does nothing at run time.
"""

from collections.abc import Callable, Sequence
from typing import (
    Any,
    Concatenate,
    ParamSpec,
    Protocol,
    SupportsIndex,
    TypeAlias,
    TypeVar,
    cast,
    overload,
)

from numpy.typing import ArrayLike, NDArray


class TensorLike(Protocol):
    """A torch tensor, without the need for PyTorch to be installed."""

    def data_ptr(self) -> int: ...


Tensor = TypeVar("Tensor", bound=TensorLike)
Array: TypeAlias = NDArray[Any]
Out: TypeAlias = Array | TensorLike | None
Integers: TypeAlias = SupportsIndex | Sequence[SupportsIndex]

_P = ParamSpec("_P")


class _OfOneArray(Protocol[_P]):
    @overload
    def __call__(self, x: Tensor, *args: _P.args, **kwargs: _P.kwargs) -> Tensor: ...
    @overload
    def __call__(self, x: ArrayLike, *args: _P.args, **kwargs: _P.kwargs) -> Array: ...


class _OfArrays(Protocol[_P]):
    @overload
    def __call__(self, arrays: Sequence[Tensor], *args: _P.args, **kwargs: _P.kwargs) -> Tensor: ...
    @overload
    def __call__(
        self, arrays: Sequence[ArrayLike] | Array, *args: _P.args, **kwargs: _P.kwargs
    ) -> Array: ...


def of_one_array(function: Callable[Concatenate[Any, _P], Any]) -> _OfOneArray[_P]:
    """For an operator whose first argument is `x`."""
    return cast("_OfOneArray[_P]", function)


def of_arrays(function: Callable[Concatenate[Any, _P], Any]) -> _OfArrays[_P]:
    """For an operator whose first argument is `arrays`."""
    return cast("_OfArrays[_P]", function)
