"""`halo`: its checks, and what it reads from a DTensor."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import torch

from .._arguments import pairs
from .._ops.operator import operator
from .._ops.pad import PAD_MODES, pad_widths, padded
from ._halo_chains import Constants, outline
from ._halo_group import group_of
from ._halo_plan import plan_exchange
from ._halo_round import Halo, Round

if TYPE_CHECKING:
    from torch.distributed.device_mesh import DeviceMesh
    from torch.distributed.tensor import DTensor

Widths = tuple[tuple[int, int], ...]

_pad = operator("pad", padded)

# Asking a mesh for its ranks takes time in proportion to their number.
_ranks: WeakKeyDictionary[DeviceMesh, Any] = WeakKeyDictionary()


def _sharded_axes(x: Any) -> tuple[int | None, ...]:
    from torch.distributed.tensor import DTensor, Replicate, Shard  # It is slow to import.

    if not isinstance(x, DTensor):
        raise TypeError(f"halo: x has type {type(x).__name__}, but must be a DTensor")
    for dim, placement in enumerate(x.placements):
        if type(placement) not in (Shard, Replicate):
            raise ValueError(
                f"halo: x is placed as {placement!r} on mesh dimension {dim}, "
                "but must be Shard or Replicate; redistribute it first"
            )
    return tuple(p.dim % x.ndim if isinstance(p, Shard) else None for p in x.placements)


def _checked_pad(
    whole: torch.Tensor, pad_width: Any, mode: Any, constant_values: Any
) -> tuple[Widths, Constants]:
    """Plans the pad of the whole grid, which every rank accepts or refuses alike."""

    def number(value: Any) -> Any:
        return value.item() if hasattr(value, "item") else value

    constants = None
    try:
        widths = pad_widths(pad_width, whole.ndim)
        if constant_values is not None:
            given = pairs("pad", "constant_values", constant_values)
            constants = tuple((number(before), number(after)) for before, after in given)
        if any(min(width) < 0 for width in widths):
            raise ValueError(f"pad: pad_width is {pad_width!r}, but no width may be negative")
        _pad.program(None, whole, widths, mode, constants)
    except (TypeError, ValueError) as error:
        raise type(error)(f"halo: {str(error).removeprefix('pad: ')}") from None
    return tuple(widths * whole.ndim if len(widths) == 1 else widths), constants


def halo(
    x: DTensor,
    pad_width: Any,
    mode: str = "wrap",
    *,
    constant_values: Any = None,
    out: torch.Tensor | None = None,
) -> torch.Tensor:
    """This rank's block of a sharded grid with its ghost cells, as a plain tensor.

    It equals that window of `rs.pad` on the whole grid, whose arguments these are, except that no
    width may be negative. Every rank of the mesh must make the same call, and if one runs its
    gradient, all must. If the local shard is the interior of `out`, only the ghost cells are
    written.
    """
    sharded_axes = _sharded_axes(x)
    mesh, block = x.device_mesh, x.to_local()
    widths, constants = _checked_pad(outline(x.shape, block), pad_width, mode, constant_values)
    coordinate = mesh.get_coordinate()
    if coordinate is None:
        raise ValueError("halo: this rank is not in x's mesh, but only those that are may call it")
    group = group_of(mesh, sharded_axes)
    exchange = plan_exchange(
        tuple(x.shape),
        widths,
        PAD_MODES[mode].name.lower(),
        tuple(mesh.shape),
        sharded_axes,
        tuple(coordinate),
    )
    if block.shape != exchange.block_shape:
        raise ValueError(
            f"halo: this rank's shard has shape {tuple(block.shape)}, but must have "
            f"{exchange.block_shape}, its chunk of x's shape {tuple(x.shape)}"
        )
    if isinstance(out, torch.Tensor) and out.dtype != x.dtype:
        raise TypeError(f"halo: out has dtype {out.dtype}, but must have x's dtype {x.dtype}")

    if mesh not in _ranks:
        _ranks[mesh] = mesh.mesh.numpy()
    round_ = Round(exchange, _ranks[mesh], group)
    if out is None and block.requires_grad:
        window: torch.Tensor = Halo.apply(block, round_, False, constants)
        return window
    return round_.forward(block, constants, out)
