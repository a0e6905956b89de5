from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol, SupportsIndex, TypeAlias, TypeVar, overload

from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._fuse import fuse as fuse
from ._runtime import empty_cache as empty_cache
from ._runtime import get_num_threads as get_num_threads
from ._runtime import info as info
from ._runtime import set_cache_limit as set_cache_limit
from ._runtime import set_num_threads as set_num_threads

class _TensorLike(Protocol):
    """A torch tensor, without the need for PyTorch to be installed."""

    def data_ptr(self) -> int: ...

_Tensor = TypeVar("_Tensor", bound=_TensorLike)
_Array: TypeAlias = NDArray[Any]
_Integers: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
_Bounds: TypeAlias = SupportsIndex | Sequence[SupportsIndex | None] | None
_Widths: TypeAlias = SupportsIndex | Sequence[_Integers] | Mapping[int, _Integers]
_Mode: TypeAlias = Literal[
    "constant", "edge", "replicate", "reflect", "symmetric", "wrap", "circular"
]
_Casting: TypeAlias = Literal["no", "equiv", "safe", "same_kind", "unsafe"]

@overload
def concat(
    arrays: Sequence[_Tensor],
    axis: SupportsIndex | None = 0,
    *,
    dtype: Any = None,
    casting: _Casting = "same_kind",
    out: _Tensor | None = None,
) -> _Tensor: ...
@overload
def concat(
    arrays: Sequence[ArrayLike] | _Array,
    axis: SupportsIndex | None = 0,
    *,
    dtype: DTypeLike | None = None,
    casting: _Casting = "same_kind",
    out: _Array | None = None,
) -> _Array: ...
@overload
def stack(
    arrays: Sequence[_Tensor],
    axis: SupportsIndex = 0,
    *,
    dtype: Any = None,
    casting: _Casting = "same_kind",
    out: _Tensor | None = None,
) -> _Tensor: ...
@overload
def stack(
    arrays: Sequence[ArrayLike] | _Array,
    axis: SupportsIndex = 0,
    *,
    dtype: DTypeLike | None = None,
    casting: _Casting = "same_kind",
    out: _Array | None = None,
) -> _Array: ...
@overload
def pad_stack(
    arrays: Sequence[_Tensor],
    *,
    shape: _Integers | None = None,
    constant_values: Any = 0,
    out: _Tensor | None = None,
) -> _Tensor: ...
@overload
def pad_stack(
    arrays: Sequence[ArrayLike] | _Array,
    *,
    shape: _Integers | None = None,
    constant_values: Any = 0,
    out: _Array | None = None,
) -> _Array: ...
@overload
def take(
    x: _Tensor,
    indices: _TensorLike | ArrayLike,
    axis: SupportsIndex | None = None,
    *,
    out: _Tensor | None = None,
) -> _Tensor: ...
@overload
def take(
    x: ArrayLike,
    indices: ArrayLike,
    axis: SupportsIndex | None = None,
    *,
    out: _Array | None = None,
) -> _Array: ...
@overload
def split(x: _Tensor, indices_or_sections: _Integers, axis: SupportsIndex = 0) -> list[_Tensor]: ...
@overload
def split(
    x: ArrayLike, indices_or_sections: _Integers, axis: SupportsIndex = 0
) -> list[_Array]: ...
@overload
def dynamic_slice(
    x: _Tensor, starts: _TensorLike | Sequence[int], sizes: _Integers, *, out: _Tensor | None = None
) -> _Tensor: ...
@overload
def dynamic_slice(
    x: ArrayLike, starts: ArrayLike, sizes: _Integers, *, out: _Array | None = None
) -> _Array: ...
@overload
def astype(x: _Tensor, dtype: Any, *, out: _Tensor | None = None) -> _Tensor: ...
@overload
def astype(x: ArrayLike, dtype: DTypeLike, *, out: _Array | None = None) -> _Array: ...
@overload
def slice(
    x: _Tensor,
    starts: _Bounds,
    stops: _Bounds,
    axes: _Integers | None = None,
    steps: _Bounds = None,
    *,
    out: _Tensor | None = None,
) -> _Tensor: ...
@overload
def slice(
    x: ArrayLike,
    starts: _Bounds,
    stops: _Bounds,
    axes: _Integers | None = None,
    steps: _Bounds = None,
    *,
    out: _Array | None = None,
) -> _Array: ...
@overload
def pad(
    x: _Tensor,
    pad_width: _Widths,
    mode: _Mode = "constant",
    *,
    constant_values: Any = None,
    out: _Tensor | None = None,
) -> _Tensor: ...
@overload
def pad(
    x: ArrayLike,
    pad_width: _Widths,
    mode: _Mode = "constant",
    *,
    constant_values: Any = None,
    out: _Array | None = None,
) -> _Array: ...
@overload
def neg(x: _Tensor, *, out: _Tensor | None = None) -> _Tensor: ...
@overload
def neg(x: ArrayLike, *, out: _Array | None = None) -> _Array: ...
@overload
def abs(x: _Tensor, *, out: _Tensor | None = None) -> _Tensor: ...
@overload
def abs(x: ArrayLike, *, out: _Array | None = None) -> _Array: ...
@overload
def flip(x: _Tensor, axis: _Integers | None = None, *, out: _Tensor | None = None) -> _Tensor: ...
@overload
def flip(x: ArrayLike, axis: _Integers | None = None, *, out: _Array | None = None) -> _Array: ...
@overload
def roll(
    x: _Tensor, shift: _Integers, axis: _Integers | None = None, *, out: _Tensor | None = None
) -> _Tensor: ...
@overload
def roll(
    x: ArrayLike, shift: _Integers, axis: _Integers | None = None, *, out: _Array | None = None
) -> _Array: ...
@overload
def tile(x: _Tensor, reps: _Integers, *, out: _Tensor | None = None) -> _Tensor: ...
@overload
def tile(x: ArrayLike, reps: _Integers, *, out: _Array | None = None) -> _Array: ...
@overload
def repeat(
    x: _Tensor,
    repeats: SupportsIndex,
    axis: SupportsIndex | None = None,
    *,
    out: _Tensor | None = None,
) -> _Tensor: ...
@overload
def repeat(
    x: ArrayLike,
    repeats: SupportsIndex,
    axis: SupportsIndex | None = None,
    *,
    out: _Array | None = None,
) -> _Array: ...
@overload
def transpose(
    x: _Tensor, axes: _Integers | None = None, *, out: _Tensor | None = None
) -> _Tensor: ...
@overload
def transpose(
    x: ArrayLike, axes: _Integers | None = None, *, out: _Array | None = None
) -> _Array: ...
@overload
def broadcast_to(x: _Tensor, shape: _Integers, *, out: _Tensor | None = None) -> _Tensor: ...
@overload
def broadcast_to(x: ArrayLike, shape: _Integers, *, out: _Array | None = None) -> _Array: ...
@overload
def copy(
    x: _Tensor, order: Literal["C", "F", "K"] = "C", *, out: _Tensor | None = None
) -> _Tensor: ...
@overload
def copy(
    x: ArrayLike, order: Literal["C", "F", "K"] = "C", *, out: _Array | None = None
) -> _Array: ...
