"""PyTorch's promotion and casts."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from .. import _core
from .._dtypes import Constant, Dtypes, number_constant
from .._placeholder import Placeholder


def kind_of(dtype: torch.dtype) -> str:
    if dtype.is_floating_point or dtype.is_complex:
        return "c" if dtype.is_complex else "f"
    return "b" if dtype == torch.bool else "i" if dtype.is_signed else "u"


def casts_alike(source: torch.dtype, target: torch.dtype) -> bool:
    """Whether restride's cast gives PyTorch's values. The reference lists the two departures."""
    saturates = kind_of(source) in "fc" and kind_of(target) in "iu"
    # Whether PyTorch takes a float64 to 16 bits in one rounding or in two depends on its version.
    to_half = source.to_real() == torch.float64 and target in (torch.float16, torch.bfloat16)
    return not saturates and not to_half


def _holds_all_of(target: torch.dtype, source: torch.dtype) -> bool:
    """NumPy's "safe" rule, which also reaches the floats that NumPy lacks."""
    names = [str(dtype).removeprefix("torch.") for dtype in (source, target)]
    if all(hasattr(np, name) for name in names):
        return np.can_cast(*map(np.dtype, names))  # type: ignore[arg-type]
    if kind_of(source) in "bui":
        return source == torch.bool or (source.itemsize == 1 and target == torch.bfloat16)
    return kind_of(target) in "fc" and target.to_real().itemsize >= 4


class TorchDtypes(Dtypes):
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
            return "buifc".index(kind_of(source)) <= "buifc".index(kind_of(target))
        return casting == "safe" and _holds_all_of(target, source)

    def cast(self, op: str, x: Placeholder, dtype: Any) -> Placeholder:
        if x.dtype == dtype:
            return x
        if not _core.has_cast(x.dtype, dtype):
            raise TypeError(f"{op}: there is no cast from {x.dtype} to {dtype}")
        if not casts_alike(x.dtype, dtype):
            _core.mark_departure(x)
            if dtype.is_floating_point:
                _core.mark_lenient(x)
        if x.dtype.is_complex and kind_of(dtype) not in "cb":
            message = f"{op}: casting {x.dtype} to {dtype} discards the imaginary part"
            _core.warn(x, UserWarning, message)
        return _core.astype(x, dtype)

    def astype(self, x: Placeholder, dtype: Any) -> Placeholder:
        if {x.dtype, dtype} - {torch.float32, torch.bfloat16} != {torch.float4_e2m1fn_x2}:
            return self.cast("astype", x, dtype)
        if x.needs_gradient and x.dtype != torch.float4_e2m1fn_x2:
            raise TypeError(
                f"astype: dtype is {dtype}, which cannot hold a gradient; detach the tensor first"
            )
        return _core.astype(x, dtype)

    def neg(self, x: Placeholder) -> Placeholder:
        if x.dtype.is_complex:
            _core.mark_departure(x)
        return _core.neg(x)

    def abs(self, x: Placeholder) -> Placeholder:
        if x.dtype.is_complex:
            _core.mark_departure(x)
            _core.mark_lenient(x)
        return _core.abs(x, x.dtype.to_real())

    def constant(self, op: str, value: Any, dtype: Any) -> Constant:
        if isinstance(value, torch.Tensor) and value.requires_grad:
            raise TypeError(f"{op}: the constant requires a gradient, but must be a plain number")
        if isinstance(value, (torch.Tensor, np.generic, np.ndarray)):
            value = value.item()
        kind = kind_of(dtype)
        number = number_constant(op, value, dtype, is_integer=kind in "iu", is_complex=kind == "c")
        if dtype == torch.complex32:
            return np.array([value.real, value.imag], np.float16).tobytes()
        return number

    def joinable(self, inputs: Sequence[Placeholder], axis: int) -> Sequence[Placeholder]:
        """torch.cat skips tensors of shape (0,)."""
        if len({x.ndim for x in inputs}) == 1:
            return inputs
        shape = next(list(x.shape) for x in inputs if x.shape != (0,))
        if not -len(shape) <= axis < len(shape):
            return inputs
        shape[axis] = 0
        return [_core.reshape(x, shape) if x.shape == (0,) else x for x in inputs]


class TensorPlaceholder(Placeholder):
    __slots__ = ()

    dtypes = TorchDtypes()
    own_order = _core.Order.CHANNELS_LAST
