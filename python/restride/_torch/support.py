"""What the extension asks of Python about tensors. It looks these names up once."""

from typing import NoReturn

import torch
from torch.autograd import forward_ad
from torch.autograd.graph import increment_version

from .autograd import record
from .placeholder import TensorPlaceholder, device

__all__ = ["TensorPlaceholder", "device", "forward_ad", "increment_version", "record"]

if torch.__version__ < "2.10.0.dev":
    raise ImportError(f"PyTorch is {torch.__version__}, but restride needs 2.10 or later")

EXCHANGE_TABLE = torch.Tensor.__dlpack_c_exchange_api__

# What PyTorch's own compiled code allocates with: torch.empty_strided without the argument parser
# and the dispatcher, which take longer than all the rest of a small call.
empty_strided_cpu = torch._C._dynamo.guards._empty_strided_cpu  # type: ignore[attr-defined]

# While all of these are false and no dual level is open, refuse_tracers() has nothing to refuse.
MODE_PROBES = (
    torch._C._is_tracing,
    torch._C._are_functorch_transforms_active,
    torch._C._len_torch_dispatch_stack,
    torch._C._is_torch_function_mode_enabled,
)


def refuse_tracers(op: str, tensor: torch.Tensor) -> None:
    """They see only PyTorch's own operators, and would take the result for uninitialised memory."""
    keys = torch._C._TorchDispatchModeKey
    if torch._C._is_tracing():
        tracer = "torch.jit.trace"
    elif torch._C._are_functorch_transforms_active():
        tracer = "a torch.func transform"
    elif forward_ad.unpack_dual(tensor).tangent is not None:  # type: ignore[no-untyped-call]
        tracer = "forward-mode differentiation"
    elif torch._ops._len_torch_dispatch_stack_pre_dispatch() or any(  # type: ignore[no-untyped-call]
        torch._C._get_dispatch_mode(key) for key in (keys.FAKE, keys.PROXY, keys.FUNCTIONAL)
    ):
        tracer = "make_fx, torch.export or a FakeTensorMode"
    else:
        return
    raise TypeError(f"{op}: {tracer} cannot see through restride; use PyTorch's own operator there")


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
    if not torch._C._has_storage(tensor) or (tensor.numel() and not tensor.data_ptr()):
        raise ValueError(
            f"{op}: a tensor has shape {tuple(tensor.shape)}, but no memory of its own"
        )
    kind = "is quantized with" if tensor.is_quantized else "has"
    raise TypeError(f"{op}: a tensor {kind} dtype {tensor.dtype}, which restride does not move")
