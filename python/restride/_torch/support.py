"""What the extension asks of Python about tensors. It looks these names up once."""

import contextlib
from collections.abc import Iterator
from typing import Any, NoReturn

import torch
from torch.autograd import forward_ad
from torch.autograd.graph import increment_version

if torch.__version__ < "2.10.0.dev":
    raise ImportError(f"PyTorch is {torch.__version__}, but restride needs 2.10 or later")

from . import private
from .autograd import record
from .dtypes import TensorPlaceholder
from .private import (
    are_transforms_active,
    has_function_mode,
    is_forward_grad_enabled,
    saved_tensor_hooks,
    storage_use_count,
    without_function_modes,
    without_transforms,
)

__all__ = [
    "TensorPlaceholder",
    "are_transforms_active",
    "forward_ad",
    "has_function_mode",
    "is_forward_grad_enabled",
    "record",
    "saved_tensor_hooks",
    "storage_use_count",
    "without_function_modes",
    "without_transforms",
]

BYTE = torch.uint8
EXCHANGE_TABLE = torch.Tensor.__dlpack_c_exchange_api__

# While all of these are false and no dual level is open, no tracer is active.
TRACER_PROBES = (
    private.is_jit_tracing,
    private.are_transforms_active,
    private.count_dispatch_modes,
    private.has_pre_dispatch_mode,
)


def device(gpu: int | None) -> torch.device:
    return torch.device("cpu") if gpu is None else torch.device("cuda", gpu)


def _empty_strided_cpu(shape: Any, strides: Any, dtype: torch.dtype) -> torch.Tensor:
    return torch.empty_strided(shape, strides, dtype=dtype, device="cpu")


empty_strided_cpu = private.empty_strided_cpu or _empty_strided_cpu


def tensor_on(
    storage: torch.UntypedStorage, shape: Any, strides: Any, dtype: torch.dtype
) -> torch.Tensor:
    tensor: torch.Tensor = empty_strided_cpu((0,), (1,), dtype)
    return tensor.set_(storage, 0, shape, strides)


def mark_written(op: str, tensors: tuple[torch.Tensor, ...]) -> None:
    if any(x.is_inference() for x in tensors) and not torch.is_inference_mode_enabled():
        raise RuntimeError(
            f"{op}: out is an inference tensor. Inplace update to inference tensor outside "
            "InferenceMode is not allowed."
        )
    increment_version(tensors)


def as_numpy_out(op: str, out: torch.Tensor) -> Any:
    """The memory of a tensor that NumPy arrays are written to."""
    if type(out) not in (torch.Tensor, torch.nn.Parameter) or not out.is_cpu:
        raise TypeError(
            f"{op}: out is a {type(out).__name__} on {out.device}, but must be a NumPy array or a "
            "plain tensor on the CPU"
        )
    if out.requires_grad and torch.is_grad_enabled():
        raise ValueError(f"{op}: out is given, but requires a gradient; use torch.no_grad()")
    try:
        cells = out.detach().numpy()
    except (TypeError, RuntimeError) as error:
        raise TypeError(f"{op}: out is a tensor that NumPy cannot view: {error}") from None
    mark_written(op, (out,))
    return cells


@contextlib.contextmanager
def autograd_modes(grad_is_enabled: bool, is_inference: bool) -> Iterator[None]:
    with torch.inference_mode(is_inference), torch.set_grad_enabled(grad_is_enabled):
        yield


def without_autocast(is_on_gpu: bool) -> Any:
    """None if it is off already."""
    kind = "cuda" if is_on_gpu else "cpu"
    return torch.autocast(kind, enabled=False) if torch.is_autocast_enabled(kind) else None


def _tracer() -> str | None:
    if private.is_jit_tracing():
        return "torch.jit.trace"
    if private.are_transforms_active():
        return "a torch.func transform"
    return "make_fx, torch.export or a FakeTensorMode" if private.has_tracing_mode() else None


def is_traced() -> bool:
    """Whether anything is watching that sees only PyTorch's own operators."""
    return (
        torch.compiler.is_dynamo_compiling()
        or _tracer() is not None
        or private.dual_level() >= 0
        or private.count_dispatch_modes() > 0
    )


def refuse_tracers(op: str, tensor: torch.Tensor) -> None:
    """They see only PyTorch's own operators, and would take the result for uninitialised memory."""
    tracer = _tracer()
    if tracer is None and forward_ad.unpack_dual(tensor).tangent is not None:  # type: ignore[no-untyped-call]
        tracer = "forward-mode differentiation"
    if tracer is not None:
        raise TypeError(
            f"{op}: {tracer} cannot see through restride; use PyTorch's own operator there"
        )


def _need_memory(op: str, tensor: torch.Tensor) -> None:
    if not private.has_storage(tensor) or (tensor.numel() and not tensor.data_ptr()):
        raise ValueError(
            f"{op}: a tensor has shape {tuple(tensor.shape)}, but no memory of its own"
        )


def refuse_if_freed(op: str, tensor: torch.Tensor) -> None:
    """PyTorch's own operators crash on a tensor whose storage was resized to nothing."""
    is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and not tensor.is_nested
    if (
        is_plain
        and tensor.is_cpu
        and private.has_storage(tensor)
        and not private.is_zero_tensor(tensor)
    ):
        _need_memory(op, tensor)


def refuse_tensor(op: str, tensor: torch.Tensor) -> NoReturn:
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter):
        raise TypeError(
            f"{op}: a tensor has the subclass {type(tensor).__name__}, but must be a plain Tensor "
            "or a Parameter"
        )
    if tensor.is_nested or tensor.layout != torch.strided:
        form = "is nested" if tensor.is_nested else f"has layout {tensor.layout}"
        raise TypeError(f"{op}: a tensor {form}, but must be dense and strided")
    if tensor.device.type not in ("cpu", "cuda") or (tensor.is_cuda and torch.version.hip):
        raise ValueError(f"{op}: a tensor is on {tensor.device}, but must be on the CPU or on CUDA")
    _need_memory(op, tensor)
    kind = "is quantized with" if tensor.is_quantized else "has"
    raise TypeError(f"{op}: a tensor {kind} dtype {tensor.dtype}, which restride does not move")
