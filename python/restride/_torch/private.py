"""Every private name of PyTorch's that restride uses, but for those that the extension reads.

Those are `set_eval_frame`, a storage's `_cdata` and forward-mode AD's `_current_level`.
tests/python/test_torch_private.py checks that each still does what restride relies on.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._functorch import pyfunctorch
from torch.autograd import forward_ad

_C: Any = torch._C


def _optional(owner: Any, path: str) -> Any:
    return functools.reduce(lambda found, name: getattr(found, name, None), path.split("."), owner)


# These serve only speed. Each is None in a PyTorch that lacks it, and its user has a public
# fallback.

# torch.empty_strided without the argument parser and the dispatcher, which take longer than all the
# rest of a small call.
empty_strided_cpu = _optional(_C, "_dynamo.guards._empty_strided_cpu")
storage_use_count = _optional(_C, "_storage_Use_Count")
swap_tensor_contents = _optional(_C, "_swap_tensor_impl")
# Makes C++ code that asks for the address of a tensor with no memory raise an error.
guard_address = _optional(_C, "_set_throw_on_mutable_data_ptr")

# Without these two, each question about a tensor runs the Python code of a default device.
without_function_modes = _optional(_C, "DisableTorchFunction")
has_function_mode = (
    without_function_modes and _optional(_C, "_is_torch_function_mode_enabled")
) or bool

# These keep results right.

without_subclasses = _C.DisableTorchFunctionSubclass
is_jit_tracing = _C._is_tracing
are_transforms_active = _C._are_functorch_transforms_active
without_transforms: Any = pyfunctorch.temporarily_clear_interpreter_stack
count_dispatch_modes = _C._len_torch_dispatch_stack
has_pre_dispatch_mode = functools.partial(
    _C._dispatch_tls_is_dispatch_key_included, _C.DispatchKey.PreDispatch
)
is_forward_grad_enabled = _C._is_fwd_grad_enabled
has_storage = _C._has_storage
is_zero_tensor = torch.Tensor._is_zerotensor
is_view = torch.Tensor._is_view
use_count = torch.Tensor._use_count
make_wrapper = torch.Tensor._make_wrapper_subclass
# What Dynamo turns F.pad into.
native_pad = _C._nn.pad


def dual_level() -> int:
    return int(forward_ad._current_level)


def has_tracing_mode() -> bool:
    keys = _C._TorchDispatchModeKey
    return has_pre_dispatch_mode() or any(
        _C._get_dispatch_mode(key) for key in (keys.FAKE, keys.PROXY, keys.FUNCTIONAL)
    )


def saved_tensor_hooks() -> Any:
    """The pair that is in force, or None."""
    return _C._autograd._top_saved_tensors_default_hooks(True)


def is_fake(tensor: torch.Tensor) -> bool:
    return isinstance(tensor, torch._subclasses.FakeTensor)


def storage_identity(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def is_batched(tensor: torch.Tensor) -> bool:
    return bool(
        _C._functorch.is_legacy_batchedtensor(tensor) or _C._functorch.is_batchedtensor(tensor)
    )


def unbatched(
    tensor: torch.Tensor,
) -> tuple[torch.Tensor, Callable[[torch.Tensor], torch.Tensor] | None]:
    """The tensor with its batch as a first axis, and what hides such an axis again.

    A tensor that is not batched comes back as it is, with None.
    """
    functorch = _C._functorch
    if functorch.is_batchedtensor(tensor):
        level = functorch.maybe_get_level(tensor)
        with without_transforms():
            whole = functorch.get_unwrapped(tensor).movedim(functorch.maybe_get_bdim(tensor), 0)
        return whole, lambda x: functorch._add_batch_dim(x, 0, level)
    if functorch.is_legacy_batchedtensor(tensor):
        # The older vmap, which autograd uses, does not say which of its levels a tensor has.
        for level in range(1, 64):
            whole = torch._remove_batch_dim(tensor, level, 1, 0)
            if not functorch.is_legacy_batchedtensor(whole):
                return whole, lambda x: torch._add_batch_dim(x, 0, level)  # noqa: B023
    return tensor, None
