"""Drop-ins for `torch.cat` and `F.pad`, down to the strides of their results."""

from collections.abc import Sequence
from typing import Any

import torch

from .. import _core
from .._arguments import integer, integers
from .._describe import concat
from .._rules import Order
from .._torch import functions
from .._torch.placeholder import TensorPlaceholder


def _need_tensor(op: str, x: Any) -> None:
    if not isinstance(x, TensorPlaceholder):
        raise TypeError(f"{op}: an input is no torch tensor; restride.{op} takes NumPy's arrays")


def _suggested_order(x: TensorPlaceholder) -> Order:
    """The order of the memory format that PyTorch reads into the strides of `x`.

    Unlike restride's own rule, it lets the strides of axes of one cell decide.
    """
    shape, strides = x.shape, _core.byte_strides(x)
    if len(shape) not in (4, 5) or 0 in shape or strides[1] == 0:
        return None
    order = [0, *range(2, len(shape)), 1]
    span = strides[1]
    for axis in reversed(order):
        if strides[axis] < span or (axis == 0 and span == strides[1]):
            return None
        span = strides[axis] * shape[axis]
    return order


def _describe_cat(tensors: list[TensorPlaceholder], dim: Any, out_dtype: Any) -> Any:
    for x in tensors[:1]:
        _need_tensor("concat", x)
    # PyTorch lets a signed integer wrap into an unsigned `out`.
    wraps = out_dtype and all(torch.can_cast(x.dtype, out_dtype) for x in tensors)
    casting = "unsafe" if wraps else "same_kind"
    return concat(tensors, integer("cat", "dim", dim), None, casting, out_dtype)


def _cat_order(tensors: list[TensorPlaceholder], *_: Any) -> Order:
    order = _suggested_order(tensors[0])
    return order if order and all(_suggested_order(x) == order for x in tensors) else None


def _describe_pad(x: TensorPlaceholder, *arguments: Any) -> Any:
    _need_tensor("pad", x)
    return functions.pad(x, *arguments)


def _pad_order(x: TensorPlaceholder, pad: Any, mode: str, _: Any) -> Order:
    widths = integers("pad", "pad", pad)
    if mode == "constant" and max(widths, default=0) <= 0:  # PyTorch then clones a view.
        shape = list(x.shape)
        for i, width in enumerate(widths):
            shape[-1 - i // 2] += width
        view = torch.empty_strided(
            shape, [s // x.dtype.itemsize for s in _core.byte_strides(x)], device="meta"
        )
        return sorted(range(x.ndim), key=torch.empty_like(view).stride, reverse=True)
    return None if mode == "circular" else _suggested_order(x)


_cat = _core.Operator("concat", _describe_cat, _cat_order, _core.LIST)
_pad = _core.Operator("pad", _describe_pad, _pad_order)


def cat(
    tensors: Sequence[torch.Tensor],
    dim: int = 0,
    *,
    out: torch.Tensor | None = None,
    axis: int | None = None,
) -> torch.Tensor:
    """`torch.cat`, where `axis` is another name for `dim`.

    `out` must have the right shape, and may overlap an input.
    """
    if axis is not None:
        if dim != 0:
            raise TypeError(f"cat: dim is {dim!r} and axis is {axis!r}, but only one may be given")
        dim = axis
    return _cat(out, tensors, dim, getattr(out, "dtype", None))  # type: ignore[no-any-return]


def pad(
    input: torch.Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> torch.Tensor:
    """`torch.nn.functional.pad`, for any rank, dtype and width.

    `pad` holds the widths before and after each axis, from the last axis backwards. The modes are
    constant, reflect, replicate and circular.
    """
    return _pad(None, input, pad, mode, value)  # type: ignore[no-any-return]
