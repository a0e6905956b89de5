"""The local steps of a halo exchange, each one plan, and their gradients."""

from collections.abc import Sequence
from typing import Any, cast

import torch

from .. import _core
from .._ops.join import concatenated
from .._ops.operator import operator
from .._ops.pad import padded
from .._ops.reorder import raveled
from .._placeholder import Placeholder
from ._halo_plan import Exchange, cell_count

Constants = tuple[tuple[Any, Any], ...] | None


def _packed(block: Placeholder, exchange: Exchange) -> Placeholder:
    boxes = [raveled(_core.index(block, box)) for box in exchange.sent_boxes]
    return concatenated(boxes) if boxes else _core.index(raveled(block), slice(0))


def _assembled(
    block: Placeholder, received: Placeholder, exchange: Exchange, constants: Constants
) -> Placeholder:
    tiles = [
        _core.reshape(_core.index(received, source), shape)
        if isinstance(source, slice)
        else _core.index(block, source)
        for shape, source in exchange.tiles
    ]
    if tiles:
        for axis, count in reversed(list(enumerate(exchange.tile_counts))):
            tiles = [concatenated(tiles[i : i + count], axis) for i in range(0, len(tiles), count)]
    gathered = tiles[0] if tiles else _core.reshape(received, exchange.gathered_shape)
    return padded(gathered, exchange.widths, exchange.mode, constants)


def _assembled_and_packed(
    block: Placeholder, received: Placeholder, exchange: Exchange, constants: Constants
) -> list[Placeholder]:
    return [_assembled(block, received, exchange, constants), _core.fresh(_packed(block, exchange))]


_pack = operator("halo", lambda block, exchange: _core.fresh(_packed(block, exchange)))
_assemble = operator("halo", _assembled, 2)
_assemble_and_pack = operator("halo", _assembled_and_packed, 2)


def pack(block: Any, exchange: Exchange) -> Any:
    """All the messages to send, end to end."""
    return _pack(None, block, exchange)


def assemble(
    block: Any, received: Any, exchange: Exchange, constants: Constants, out: Any = None
) -> Any:
    """The window."""
    return _assemble(out, block, received, exchange, constants)


def check_out(
    block: Any, received: Any, exchange: Exchange, constants: Constants, out: Any
) -> None:
    """Plans `assemble`, which refuses a bad `out`."""
    _assemble.program(out, block, received, exchange, constants)


def outline(shape: Sequence[int], like: torch.Tensor) -> torch.Tensor:
    """A tensor to plan with, which takes no memory."""
    return like.new_empty(()).expand(tuple(shape))


def _gradient(
    chain: _core.Operator, wanted: int, exchange: Exchange, of_results: list[torch.Tensor]
) -> torch.Tensor:
    """That of the block (0) or of the received cells (1). The chain does not run."""
    like = of_results[0]
    inputs = [outline(exchange.block_shape, like), like.new_empty(cell_count(exchange.receives))]
    if inputs[wanted].numel() == 0:
        return like.new_empty(inputs[wanted].shape)
    inputs[wanted].requires_grad_()
    with torch.enable_grad():
        gradient = chain.program(None, *inputs, exchange, None).gradient
    return cast(torch.Tensor, gradient.backward(of_results, ())[0])


def received_gradient(of_window: torch.Tensor, exchange: Exchange) -> torch.Tensor:
    return _gradient(_assemble, 1, exchange, [of_window])


def block_gradient(
    of_window: torch.Tensor, of_sent: torch.Tensor, exchange: Exchange
) -> torch.Tensor:
    """One plan sums all that reaches a cell, so the order is fixed and it rounds once."""
    return _gradient(_assemble_and_pack, 0, exchange, [of_window, of_sent])
