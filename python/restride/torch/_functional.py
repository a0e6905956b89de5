"""Drop-ins for `torch.cat` and `F.pad`, down to the strides of their results."""

from collections.abc import Sequence
from typing import Any

import torch

from .. import _core
from .._lazy.torch import moves
from .._ops.operator import operator
from .._placeholder import Placeholder
from .._torch.dtypes import TensorPlaceholder
from .._torch.support import is_traced


def _need_tensor(op: str, x: Any) -> None:
    if not isinstance(x, TensorPlaceholder):
        raise TypeError(f"{op}: an input is no torch tensor; restride.{op} takes NumPy's arrays")


def _cat_rule(tensors: list[Placeholder], dim: Any) -> Placeholder:
    _need_tensor("concat", tensors[0])
    # PyTorch lets a signed integer wrap into an unsigned `out`.
    out_dtype = tensors[0].out_dtype
    wraps = out_dtype and all(torch.can_cast(x.dtype, out_dtype) for x in tensors)
    return moves.cat(tensors, dim, "unsafe" if wraps else "same_kind")


def _pad_rule(x: Placeholder, *arguments: Any) -> Placeholder:
    _need_tensor("pad", x)
    return moves.pad(x, *arguments)


_cat = operator("concat", _cat_rule, _core.LIST)
_pad = operator("pad", _pad_rule)


def _is_for_pytorch(tensors: Any) -> bool:
    """After restride has refused a call: whether that was for a tracer or for a kind of tensor."""
    return is_traced() or any(
        torch.overrides.is_tensor_like(x) and not _core.can_read(x) for x in tensors
    )


def cat(
    tensors: Sequence[torch.Tensor],
    dim: int = 0,
    *,
    out: torch.Tensor | None = None,
    axis: int | None = None,
) -> torch.Tensor:
    """`torch.cat`, where `axis` is another name for `dim`.

    `out` must have the right shape, and may overlap an input. Under a tracer, and for tensors that
    restride cannot read, it is `torch.cat` itself.
    """
    if axis is not None:
        if dim != 0:
            raise TypeError(f"cat: dim is {dim!r} and axis is {axis!r}, but only one may be given")
        dim = axis
    if not torch.compiler.is_dynamo_compiling():
        try:
            return _cat(out, tensors, dim)  # type: ignore[no-any-return]
        except (TypeError, ValueError):
            if not isinstance(tensors, (list, tuple)) or not _is_for_pytorch([*tensors, out]):
                raise
    return torch.cat(list(tensors), dim) if out is None else torch.cat(list(tensors), dim, out=out)


def pad(
    input: torch.Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> torch.Tensor:
    """`torch.nn.functional.pad`, for any rank, dtype and width.

    `pad` holds the widths before and after each axis, from the last axis backwards. The modes are
    constant, reflect, replicate and circular. Under a tracer, and for tensors that restride cannot
    read, it is PyTorch's own.
    """
    if not torch.compiler.is_dynamo_compiling():
        try:
            return _pad(None, input, pad, mode, value)  # type: ignore[no-any-return]
        except (TypeError, ValueError):
            if not _is_for_pytorch([input]):
                raise
    elif not moves.pytorch_can_pad(input, list(pad), mode, value):
        return _pad(None, input, pad, mode, value)  # type: ignore[no-any-return]
    return torch.nn.functional.pad(input, list(pad), mode, value)
