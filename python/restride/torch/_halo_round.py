"""One round of messages over torch.distributed, forwards or backwards."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
import torch.distributed as dist

from .._ops.elementwise import copy
from .._ops.pad import pad
from . import _halo_chains as chains
from ._halo_plan import Exchange, Message, cell_count


class Round(NamedTuple):
    exchange: Exchange
    ranks: Any  # A NumPy array: the global rank at each coordinate of the mesh.
    group: dist.ProcessGroup | None  # None if there is nothing to send.

    def forward(
        self, block: torch.Tensor, constants: chains.Constants, out: torch.Tensor | None = None
    ) -> torch.Tensor:
        exchange = self.exchange
        received = block.new_empty(cell_count(exchange.receives))
        if out is not None:  # A bad one is refused before anything is sent.
            chains.check_out(block, received, exchange, constants, out)
        sent = chains.pack(block, exchange)
        with self._in_flight(sent, exchange.sends, received, exchange.receives):
            if exchange.receives:
                out = self._with_interior(block, out)
                block = out[exchange.interior]
        window: torch.Tensor = chains.assemble(block, received, exchange, constants, out=out)
        return window

    def backward(self, of_window: torch.Tensor) -> torch.Tensor:
        exchange = self.exchange
        of_received = chains.received_gradient(of_window, exchange)
        of_sent = of_window.new_empty(cell_count(exchange.sends))
        with self._in_flight(of_received, exchange.receives, of_sent, exchange.sends):
            pass
        return chains.block_gradient(of_window, of_sent, exchange)

    def _with_interior(self, block: torch.Tensor, out: torch.Tensor | None) -> torch.Tensor:
        """A window whose interior is done, so that assembling it writes only the ghost cells."""
        if out is None:
            # Any constant would do, and every dtype has a 1.
            window: torch.Tensor = pad(block, self.exchange.ghost_widths, constant_values=1)
            return window
        copy(block, out=out[self.exchange.interior])
        return out

    @contextmanager
    def _in_flight(
        self,
        source: torch.Tensor,
        sends: Sequence[Message],
        target: torch.Tensor,
        receives: Sequence[Message],
    ) -> Iterator[None]:
        # As bytes, since NCCL lacks some dtypes.
        operations = [
            dist.P2POp(call, buffer[cells].view(torch.uint8), int(self.ranks[peer]), self.group)
            for call, buffer, messages in (
                (dist.irecv, target, receives),
                (dist.isend, source, sends),
            )
            for peer, cells in messages
        ]
        requests = dist.batch_isend_irecv(operations) if operations else []
        try:
            yield
        finally:
            for request in requests:
                request.wait()


class Halo(torch.autograd.Function):
    """A round in either direction. Each is the other's gradient, so every order works."""

    @staticmethod
    def forward(
        ctx: Any, x: torch.Tensor, round_: Round, is_backward: bool, constants: chains.Constants
    ) -> torch.Tensor:
        ctx.round, ctx.is_backward = round_, is_backward
        return round_.backward(x) if is_backward else round_.forward(x, constants)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[Any, ...]:
        return Halo.apply(gradient, ctx.round, not ctx.is_backward, None), None, None, None
