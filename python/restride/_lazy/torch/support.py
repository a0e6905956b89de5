"""The class of lazy tensors, and what the extension asks of Python about them."""

from collections.abc import Callable
from typing import Any

import torch

from ... import _core
from ..._torch import private
from ..._torch.autograd import Tensors, gradients_of_inputs
from ..._torch.support import device
from ..spellings import NO_MEANING

_expose = NO_MEANING.spelled("a call from PyTorch's C++ code", id, _core.Effect.ESCAPES)


class LazyTensor(torch.Tensor):
    """`__init__` of this package gives it its methods."""

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` asks this too, so a lazy Parameter is one."""
        real = _core.peek(self) if _core.is_lazy(self) else None
        return LazyTensor if real is None or type(real) is torch.Tensor else type(real)

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        """For the calls that reach PyTorch's dispatcher without asking `__torch_function__`."""

        def real(value: Any) -> Any:
            if isinstance(value, (list, tuple)):
                return type(value)(map(real, value))
            if not _core.is_lazy(value):
                return value
            # Autograd is switched off here, but must record how a pending tensor is made.
            with torch.overrides.enable_reentrant_dispatch():
                _expose(value)
            return _core.peek(value)

        return function(
            *real(args), **{name: real(value) for name, value in (kwargs or {}).items()}
        )


def call_without_asking(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    with private.without_subclasses():
        return function(*args, **kwargs)


def outline(shape: Any, strides: Any, dtype: torch.dtype, gpu: int | None) -> torch.Tensor:
    """A tensor that only lends its shape, dtype and device."""
    return torch.empty((), dtype=dtype, device=device(gpu)).expand(shape)


def without_memory(shape: Any, strides: Any, dtype: torch.dtype, gpu: int | None) -> torch.Tensor:
    if torch.is_inference_mode_enabled():  # It will serve again, perhaps outside that mode.
        with torch.inference_mode(False):
            return without_memory(shape, strides, dtype, gpu)
    tensor: torch.Tensor = private.make_wrapper(
        LazyTensor, shape, strides, dtype=dtype, device=device(gpu)
    )
    if private.guard_address:
        private.guard_address(tensor)
    return tensor


# A custom autograd function takes a lazy tensor as it is, and draws its edge to that. So a lazy
# tensor that needs a gradient has a history of its own, which is used only then.


def tracked_alias(real: torch.Tensor) -> torch.Tensor:
    if torch.is_grad_enabled():
        return real.as_subclass(LazyTensor)
    with torch.inference_mode(False), torch.enable_grad():
        return real.as_subclass(LazyTensor)


class _Edge(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, edge: _core.Edge, outlines: list[Any], kept: Tensors, *operands: Any
    ) -> Tensors:
        ctx.edge, ctx.kept = edge, kept
        ctx.set_materialize_grads(False)
        return tuple([without_memory(*own) for own in outlines])

    @staticmethod
    def backward(ctx: Any, *of_outputs: torch.Tensor | None) -> tuple[Any, ...]:
        gradient, wanted, saved = ctx.edge.derivative()
        needed = saved + [wanted[i] for i, is_magnitude in gradient.variables if is_magnitude]
        values = tuple(ctx.kept[i].detach().clone() for i in needed)
        of_operands: list[Any] = [None] * (len(ctx.needs_input_grad) - 3)
        for i, g in zip(wanted, gradients_of_inputs(gradient, of_outputs, values), strict=False):
            of_operands[i] = g if ctx.needs_input_grad[3 + i] else None
        return None, None, None, *of_operands


def tracked_results(edge: _core.Edge, outlines: list[Any], operands: Tensors) -> Any:
    kept = operands if edge.saves_operand else ()
    return _Edge.apply(edge, outlines, kept, *operands)


class _Through(torch.autograd.Function):
    """Some cells, with the history of another tensor."""

    @staticmethod
    def forward(ctx: Any, history: torch.Tensor, cells: torch.Tensor) -> torch.Tensor:
        return cells.clone()

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[Any, ...]:
        return gradient, None


def adopt_history(lazy: LazyTensor, real: torch.Tensor) -> None:
    """After a custom autograd function may have changed a lazy tensor in place."""
    with private.without_subclasses():
        # A view has passed its history on by itself.
        history = None if private.is_view(lazy) else super(LazyTensor, lazy).grad_fn
    if history is not None and not hasattr(history, "edge"):
        with torch.enable_grad():
            real.copy_(_Through.apply(lazy, real.detach()))


def mirror(lazy: LazyTensor, real: torch.Tensor) -> bool:
    """Makes a settled lazy tensor a view of its real one, whose history it then follows."""
    with private.without_subclasses():
        if (
            not private.swap_tensor_contents
            or private.use_count(lazy) > 1
            or real.layout != torch.strided
        ):
            return False
    try:
        private.swap_tensor_contents(lazy, tracked_alias(real))
    except RuntimeError:  # As in `swap_with`.
        return False
    return True


def under_hooks(hooks: Any, call: Callable[[], Any]) -> Any:
    """Makes a call under the hooks on saved tensors that were in force when it was recorded."""
    with torch.autograd.graph.saved_tensors_hooks(*(hooks or (torch.Tensor.detach, lambda x: x))):
        return call()


def with_strides(tensor: torch.Tensor, strides: tuple[int, ...]) -> torch.Tensor:
    pairs = zip(tensor.shape, tensor.stride(), strides, strict=True)
    if tensor.numel() == 0 or all(extent == 1 or own == wanted for extent, own, wanted in pairs):
        return tensor
    return tensor.new_empty_strided(tensor.shape, strides).copy_(tensor)


def view_of(base: torch.Tensor, shape: Any, strides: Any, offset: int) -> torch.Tensor:
    """A view as PyTorch would have made it with gradients enabled, whatever the mode is now."""
    if not torch.is_grad_enabled():
        with torch.enable_grad():
            return view_of(base, shape, strides, offset)
    return base.as_strided(shape, strides, base.storage_offset() + offset)


def view_without_grad(base: torch.Tensor, shape: Any, strides: Any, offset: int) -> torch.Tensor:
    with torch.no_grad():
        return base.as_strided(shape, strides, base.storage_offset() + offset)


def detached_view(base: torch.Tensor, shape: Any, strides: Any, offset: int) -> torch.Tensor:
    if (shape, strides, offset) != (base.shape, base.stride(), 0):
        base = view_of(base.detach(), shape, strides, offset)
    return base.detach()


def swap_with(lazy: torch.Tensor, real: torch.Tensor, is_only_holder: bool) -> torch.Tensor | None:
    """Gives a lazy tensor the contents of a plain one, and returns that. None if it cannot."""
    with private.without_subclasses():
        if not private.swap_tensor_contents or private.use_count(lazy) > 1:
            return None
    twin = real
    try:
        if not is_only_holder or private.use_count(real) > 1:
            with torch.enable_grad():
                twin = real.view_as(real) if real.requires_grad else real.detach()
        private.swap_tensor_contents(lazy, twin)
    except RuntimeError:  # Autograd forbids the view, or PyTorch refers to one of the two weakly.
        return None
    return twin
