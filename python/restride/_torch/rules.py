"""PyTorch's promotion and memory formats."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from .. import _core
from .._rules import Constant, Order, Rules, number_constant

if TYPE_CHECKING:
    from .._placeholder import T


def _kind(dtype: torch.dtype) -> str:
    if dtype.is_floating_point or dtype.is_complex:
        return "c" if dtype.is_complex else "f"
    return "b" if dtype == torch.bool else "i" if dtype.is_signed else "u"


def _holds_all_of(target: torch.dtype, source: torch.dtype) -> bool:
    """NumPy's "safe" rule, which also reaches the floats that NumPy lacks."""
    names = [str(dtype).removeprefix("torch.") for dtype in (source, target)]
    if all(hasattr(np, name) for name in names):
        return np.can_cast(*map(np.dtype, names))  # type: ignore[arg-type]
    if _kind(source) in "bui":
        return source == torch.bool or (source.itemsize == 1 and target == torch.bfloat16)
    return _kind(target) in "fc" and target.to_real().itemsize >= 4


class TorchRules(Rules):
    def as_dtype(self, op: str, given: Any, source: Any) -> Any:
        dtype = getattr(torch, given, None) if isinstance(given, str) else given
        if not isinstance(dtype, torch.dtype):
            raise TypeError(f"{op}: dtype is {given!r}, but must be a torch.dtype for a tensor")
        return dtype

    def promote(self, op: str, dtypes: Sequence[Any]) -> Any:
        try:
            return functools.reduce(torch.promote_types, dtypes)
        except RuntimeError:
            raise self.no_common_dtype(op, dtypes) from None

    def can_cast(self, source: Any, target: Any, casting: str) -> bool:
        if source == target or casting == "unsafe":
            return True
        if casting == "same_kind":
            return "buifc".index(_kind(source)) <= "buifc".index(_kind(target))
        return casting == "safe" and _holds_all_of(target, source)

    def cast(self, op: str, x: T, dtype: Any) -> T:
        if x.dtype == dtype:
            return x
        if not _core.has_cast(x.dtype, dtype):
            raise TypeError(f"{op}: there is no cast from {x.dtype} to {dtype}")
        if x.dtype.is_complex and _kind(dtype) not in "cb":
            message = f"{op}: casting {x.dtype} to {dtype} discards the imaginary part"
            _core.warn(x, UserWarning, message)
        return _core.astype(x, dtype)

    def neg(self, x: T) -> T:
        return _core.neg(x)

    def abs(self, x: T) -> T:
        return _core.abs(x, x.dtype.to_real())

    def constant(self, value: Any, dtype: Any) -> Constant:
        if isinstance(value, torch.Tensor) and value.requires_grad:
            raise TypeError("pad: the constant requires a gradient, but must be a plain number")
        if isinstance(value, (torch.Tensor, np.generic, np.ndarray)):
            value = value.item()
        kind = _kind(dtype)
        number = number_constant(value, dtype, is_integer=kind in "iu", is_complex=kind == "c")
        if dtype == torch.complex32:
            return np.array([value.real, value.imag], np.float16).tobytes()
        return number

    def joinable(self, inputs: Sequence[T], axis: int) -> Sequence[T]:
        """torch.cat skips tensors of shape (0,)."""
        if len({x.ndim for x in inputs}) == 1:
            return inputs
        shape = next(list(x.shape) for x in inputs if x.shape != (0,))
        if not -len(shape) <= axis < len(shape):
            return inputs
        shape[axis] = 0
        return [_core.reshape(x, shape) if x.ndim == 1 and len(x) == 0 else x for x in inputs]

    def result_order(self, inputs: list[Any], new_axis: int | None = None) -> Order:
        return _core.channels_last_order(inputs)

    def chain_order(self, inputs: list[Any]) -> Order:
        return _core.channels_last_order(inputs)
