"""`take` where restride has no gather of its own: under autograd, and on a GPU."""

from typing import Any

import torch

from .._arguments import axis_index
from .._ops.elementwise import copy
from .dtypes import kind_of


def _positions(indices: torch.Tensor, extent: int) -> torch.Tensor:
    """The indices, checked and counted from the front. A GPU's kernel would abort on a bad one."""
    kind = kind_of(indices.dtype)
    if kind not in "iu":
        raise TypeError(f"take: indices has dtype {indices.dtype}, but must hold integers")
    wide, lowest = indices.long(), -extent if kind == "i" else 0
    is_bad = (wide < lowest) | (wide >= extent)
    if is_bad.any():
        place = is_bad.nonzero()[0].tolist()
        raise IndexError(
            f"take: {f'indices{place}' if place else 'the index'} is "
            f"{indices[tuple(place)].item()}, but must be from {lowest} to {extent - 1} for an "
            f"axis of {extent} cells"
        )
    return torch.where(wide < 0, wide + extent, wide)


def take_by_pytorch(x: torch.Tensor, indices: torch.Tensor, axis: Any, out: Any) -> Any:
    if out is not None and x.requires_grad and torch.is_grad_enabled():
        raise ValueError(
            "take: out is given, but a tensor requires a gradient; drop out, or use torch.no_grad()"
        )
    if axis is None or x.ndim == 0:
        x = x.reshape(-1)
    dim = 0 if axis is None else axis_index("take", axis, x.ndim)
    positions = _positions(indices, x.shape[dim]).to(x.device)
    result = x.index_select(dim, positions.reshape(-1))
    result = result.reshape(x.shape[:dim] + indices.shape + x.shape[dim + 1 :])
    return result if out is None else copy(result, out=out)
