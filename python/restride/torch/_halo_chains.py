"""The local steps of a halo exchange, each one fused chain, and their gradients."""

from collections.abc import Sequence
from typing import Any, cast

import torch

from .. import _core
from .. import _operators as rs
from .._fuse import Fused, fuse
from ._halo_plan import Exchange, cell_count

Constants = tuple[tuple[Any, Any], ...] | None


def _chain(function: Any) -> Fused:
    function.__name__ = "halo"  # Errors start with this name.
    return fuse(function)


@_chain
def pack(block: Any, exchange: Exchange) -> Any:
    """All the messages to send, end to end."""
    boxes = [block[box].reshape(-1) for box in exchange.sent_boxes]
    return rs.concat(boxes) if boxes else block.reshape(-1)[:0]


@_chain
def assemble(block: Any, received: Any, exchange: Exchange, constants: Constants) -> Any:
    """The window."""
    tiles = [
        received[source].reshape(shape) if isinstance(source, slice) else block[source]
        for shape, source in exchange.tiles
    ]
    if tiles:
        for axis, count in reversed(list(enumerate(exchange.tile_counts))):
            tiles = [rs.concat(tiles[i : i + count], axis) for i in range(0, len(tiles), count)]
    gathered = tiles[0] if tiles else received.reshape(exchange.gathered_shape)
    return rs.pad(gathered, exchange.widths, exchange.mode, constant_values=constants)


@_chain
def _assemble_and_pack(block: Any, received: Any, exchange: Exchange, constants: Constants) -> Any:
    return assemble(block, received, exchange, constants), pack(block, exchange)


def outline(shape: Sequence[int], like: torch.Tensor) -> torch.Tensor:
    """A tensor to plan with, which takes no memory."""
    return like.new_empty(()).expand(tuple(shape))


def _derivative(
    chain: Fused, wanted: int, exchange: Exchange, like: torch.Tensor
) -> _core.Gradient:
    """With respect to the block (0) or to the received cells (1). The chain does not run."""
    inputs = [outline(exchange.block_shape, like), like.new_empty(cell_count(exchange.receives))]
    inputs[wanted].requires_grad_()
    with torch.enable_grad():
        program, _ = chain._program((*inputs, exchange, None), {})
    assert program.gradient is not None
    return program.gradient


def received_gradient(of_window: torch.Tensor, exchange: Exchange) -> torch.Tensor:
    derivative = _derivative(assemble, 1, exchange, of_window)
    return cast(torch.Tensor, derivative.backward([of_window], ())[0])


def block_gradient(
    of_window: torch.Tensor, of_sent: torch.Tensor, exchange: Exchange
) -> torch.Tensor:
    """One plan sums all that reaches a cell, so the order is fixed and it rounds once."""
    derivative = _derivative(_assemble_and_pack, 0, exchange, of_window)
    return cast(torch.Tensor, derivative.backward([of_window, of_sent], ())[0])
