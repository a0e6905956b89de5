"""Ties a call's derivative to autograd. A whole chain is one node, and its gradient one plan."""

from typing import Any

import torch

from .. import _core

Tensors = tuple[torch.Tensor, ...]


def _readable(gradient: torch.Tensor | None) -> torch.Tensor | None:
    if gradient is None or gradient._is_zerotensor():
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
    def forward(ctx: Any, gradient: _core.Gradient, outputs: Tensors, *inputs: Any) -> Tensors:
        ctx.gradient = gradient
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(*[outputs[i] for i in gradient.constant_outputs])
        complex_operands = [inputs[i] for i, is_magnitude in gradient.variables if is_magnitude]
        ctx.save_for_backward(*[inputs[i] for i in gradient.saved], *complex_operands)
        return outputs

    @staticmethod
    def backward(ctx: Any, *of_outputs: torch.Tensor | None) -> tuple[Any, ...]:
        gradient: _core.Gradient = ctx.gradient
        of_inputs: list[Any] = [None] * (len(ctx.needs_input_grad) - 2)
        of_results = [_readable(of_outputs[i]) for i in gradient.results]
        if all(g is None for g in of_results):
            return None, None, *of_inputs

        tensors, count = ctx.saved_tensors, len(gradient.saved)
        saved, complex_operands = tensors[:count], iter(tensors[count:])
        if torch.is_grad_enabled():
            of_variables = _Linear.apply(gradient, True, saved, *of_results)
        else:
            of_variables = gradient.backward(of_results, saved)
        for (i, is_magnitude), g in zip(gradient.variables, of_variables, strict=True):
            of_inputs[i] = of_inputs[i] + g * next(complex_operands).sgn() if is_magnitude else g
        return None, None, *of_inputs


record = Restride.apply
