"""What PyTorch may do to the tensors that it is handed."""

from typing import Any

from ..._core import Effect

# PyTorch's own functions only read, unless their names end in an underscore or stand below.
_OWN_MODULES = ("torch", "torch._C", "torch._tensor", "torch.functional", "torch.nn.functional")

_WRITERS = {"embedding", "embedding_bag", "instance_norm", "rrelu", "__setitem__"}
_WRITERS |= {
    f"__i{name}__"
    for name in "add sub mul div truediv floordiv mod pow and or xor lshift rshift".split()
}
# Families that update running statistics or an optimizer's state, under many names.
_IN_NAMES_OF_WRITERS = ("batch_norm", "fused")

# These change more than cells, or let other code see a tensor later.
_EXPOSERS = set(
    """as_strided_ as_subclass detach_ register_hook register_post_accumulate_grad_hook rename_
    requires_grad_ resize_ resize_as_ retain_grad set_ share_memory_ squeeze_ swapaxes_ swapdims_ t_
    transpose_ unsqueeze_ __delattr__ __set__ __setattr__ __setstate__""".split()
)

_ESCAPES = set(
    """backward const_data_ptr data_ptr grad numpy storage untyped_storage _typed_storage __array__
    __cuda_array_interface__ __dlpack__""".split()
)


def is_pytorchs(function: Any) -> bool:
    owner = getattr(function, "__objclass__", None) or getattr(
        getattr(function, "__self__", None), "__objclass__", function
    )
    module = getattr(owner, "__module__", None) or ""
    return module in _OWN_MODULES or module.startswith(
        ("torch._C.", "torch.linalg", "torch.fft", "torch.special")
    )


def effect_of(name: str) -> Effect:
    """For one of PyTorch's own functions or methods."""
    if name in _ESCAPES:
        return Effect.ESCAPES
    if name in _EXPOSERS:
        return Effect.EXPOSES
    is_in_place = name.endswith("_") and not name.endswith("__")
    return (
        Effect.WRITES
        if is_in_place or name in _WRITERS or any(part in name for part in _IN_NAMES_OF_WRITERS)
        else Effect.READS
    )
