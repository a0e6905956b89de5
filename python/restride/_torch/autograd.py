"""Ties a call's derivative to autograd. A whole chain is one node, and its gradient one plan."""

from typing import Any

import torch

from .. import _core
from . import private

Tensors = tuple[torch.Tensor, ...]


def _readable(gradient: torch.Tensor | None) -> torch.Tensor | None:
    if gradient is None or private.is_zero_tensor(gradient):
        return None
    return gradient if gradient.layout is torch.strided else gradient.to_dense()


class _Linear(torch.autograd.Function):
    """One of a derivative's two plans. Each is the other's gradient, so every order works."""

    @staticmethod
    def forward(
        ctx: Any, gradient: _core.Gradient, is_backward: bool, saved: Tensors, *operands: Any
    ) -> Tensors:
        ctx.gradient, ctx.is_backward = gradient, is_backward
        ctx.save_for_backward(*saved)
        return (gradient.backward if is_backward else gradient.forward)(list(operands), saved)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[Any, ...]:
        operands = [torch.zeros_like(g) if (r := _readable(g)) is None else r for g in gradients]
        results = _Linear.apply(ctx.gradient, not ctx.is_backward, ctx.saved_tensors, *operands)
        needed = ctx.needs_input_grad[3:]
        return None, None, None, *(r if n else None for r, n in zip(results, needed, strict=True))


class Restride(torch.autograd.Function):
    """The outputs are written already. This only gives them their history."""

    @staticmethod
    def forward(
        ctx: Any, gradient: _core.Gradient, outputs: Tensors, saved: Tensors, *inputs: Any
    ) -> Tensors:
        complex_operands = [inputs[i] for i, is_magnitude in gradient.variables if is_magnitude]
        ctx.gradient, ctx.saves = gradient, bool(saved or complex_operands)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*saved, *complex_operands)
        return outputs

    @staticmethod
    def backward(ctx: Any, *of_outputs: torch.Tensor | None) -> tuple[Any, ...]:
        # Asking for the saved tensors a second time is an error, even if there are none.
        tensors = ctx.saved_tensors if ctx.saves else ()
        of_inputs = gradients_of_inputs(ctx.gradient, of_outputs, tensors)
        return None, None, None, *(of_inputs or [None] * (len(ctx.needs_input_grad) - 3))


def gradients_of_inputs(
    gradient: _core.Gradient, of_outputs: tuple[torch.Tensor | None, ...], tensors: Tensors
) -> list[Any]:
    """Empty if all are zero. `tensors` are the saved ones, then the operands of a complex abs."""
    of_results = [_readable(g) for g in of_outputs]
    if all(g is None for g in of_results):
        return []
    variables = gradient.variables
    count = len(tensors) - sum(is_magnitude for _, is_magnitude in variables)
    saved, complex_operands = tensors[:count], iter(tensors[count:])
    if any(private.is_batched(g) for g in of_results if g is not None):
        of_variables = _one_by_one(gradient, of_results, saved)
    elif torch.is_grad_enabled():
        of_variables = _Linear.apply(gradient, True, saved, *of_results)
    else:
        of_variables = gradient.backward(of_results, saved)
    of_inputs: list[Any] = []
    for (i, is_magnitude), g in zip(variables, of_variables, strict=True):
        if is_magnitude:
            of_inputs[i] = of_inputs[i] + g * next(complex_operands).sgn()
        else:
            of_inputs.append(g)
    return of_inputs


def _one_by_one(gradient: _core.Gradient, of_results: list[Any], saved: Tensors) -> Tensors:
    """The backward plan for each of a batch of gradients, as `is_grads_batched` passes them."""
    batches, rebatchers = zip(
        *(private.unbatched(g) if g is not None else (None, None) for g in of_results), strict=True
    )
    size = max(
        len(batch) for batch, own in zip(batches, rebatchers, strict=True) if own is not None
    )
    with private.without_transforms():
        rows = [
            _Linear.apply(
                gradient,
                True,
                saved,
                *(b if own is None else b[i] for b, own in zip(batches, rebatchers, strict=True)),
            )
            for i in range(size)
        ]
        stacks = [torch.stack(column) for column in zip(*rows, strict=True)]
    rebatch = next(own for own in rebatchers if own is not None)
    return tuple(rebatch(stack) for stack in stacks)


def record(gradient: _core.Gradient, outputs: Tensors, saved: Tensors, *inputs: Any) -> None:
    Restride.apply(gradient, outputs, saved, *inputs)
