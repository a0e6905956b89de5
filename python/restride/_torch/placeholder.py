"""Stands in for a torch tensor."""

from __future__ import annotations

import builtins
import sys
from collections.abc import Callable
from functools import partialmethod
from typing import Any, Self

import torch

from .. import _axes, _core, _describe
from .._arguments import axis_index, integers
from .._bytecode import names_in_call
from .._placeholder import Placeholder, refuse
from .._stand_ins import is_users
from . import functions
from .rules import TorchRules

_shape_of = _core.Placeholder.shape.__get__

_SYNONYMS = {"axis": "dim", "indices": "indices_or_sections", "sections": "indices_or_sections"}


def device(is_cuda: bool, index: int) -> torch.device:
    return torch.device("cuda", index) if is_cuda else torch.device("cpu")


def _call(name: str, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    if kwargs.pop("out", None) is not None:
        raise TypeError(f"fuse: {name} with out= cannot be traced; pass out to the fused function")
    kwargs = {_SYNONYMS.get(keyword, keyword): value for keyword, value in kwargs.items()}
    for argument in (*args, *kwargs.values()):
        if isinstance(argument, torch.Tensor):
            _core.check_traced(name, [argument])
    return function(*args, **kwargs)


def _listed(values: tuple[Any, ...], named: dict[str, Any]) -> Any:
    """A method takes `2, 3` for `(2, 3)`."""
    values = (*values, *named.values())
    return values[0] if len(values) == 1 else values


class TensorPlaceholder(Placeholder):
    __slots__ = ()

    _rules = TorchRules()
    _stands_for = torch.Tensor

    @property  # type: ignore[misc]
    def __class__(self) -> builtins.type:
        """`isinstance` asks this. So does PyTorch's C++, which would crash on a false Tensor."""
        caller = sys._getframe(1)
        code = caller.f_code
        if code is torch.is_tensor.__code__:
            return torch.Tensor
        if "isinstance" in code.co_names and is_users(caller.f_globals):
            names = names_in_call(code, caller.f_lasti)
            if names[:1] == ("isinstance",) and "Tensor" in names:
                raise TypeError(
                    f"fuse: isinstance(x, Tensor) cannot be traced in {code.co_qualname}; "
                    "fuse that function too, or ask torch.is_tensor(x)"
                )
        return type(self)

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name = getattr(function, "__name__", str(function))
        if function not in functions.FUNCTIONS:
            refuse(torch.overrides.resolve_name(function) or name)
        return _call(name, functions.FUNCTIONS[function], args, kwargs or {})

    @property
    def shape(self) -> torch.Size:
        return torch.Size(_shape_of(self))

    @property
    def device(self) -> torch.device:
        return device(*self._device)

    @property
    def is_cuda(self) -> bool:
        return self._device[0]

    T = property(_describe.transpose)
    mT = property(_axes.matrix_transpose)
    contiguous = functions.clone

    def size(self, dim: Any = None) -> Any:
        return self.shape if dim is None else self.shape[axis_index("size", dim, self.ndim)]

    def dim(self) -> int:
        return self.ndim

    ndimension = dim
    nelement = functions.SHARED["numel"]

    def element_size(self) -> int:
        return int(self.dtype.itemsize)

    def view(self, *shape: Any, **named: Any) -> Self:
        size = _listed(shape, named)
        if isinstance(size, torch.dtype):
            refuse("Tensor.view(dtype)")
        return _describe.reshape(self, size)

    reshape = view

    def view_as(self, other: Any) -> Self:
        return _describe.reshape(self, other.shape)

    reshape_as = view_as

    def expand(self, *size: Any, **named: Any) -> Self:
        return functions.expand(self, _listed(size, named))

    broadcast_to = expand

    def expand_as(self, other: Any) -> Self:
        return functions.expand(self, other.shape)

    def permute(self, *dims: Any, **named: Any) -> Self:
        return _describe.transpose(self, _listed(dims, named))

    def flip(self, *dims: Any, **named: Any) -> Any:
        return functions.SHARED["flip"](self, _listed(dims, named))

    def squeeze(self, *dims: Any, **named: Any) -> Any:
        return functions.SHARED["squeeze"](self, _listed(dims, named) if dims or named else None)

    def tile(self, *dims: Any, **named: Any) -> Self:
        return _describe.tile(self, _listed(dims, named))

    def repeat(self, *repeats: Any, **named: Any) -> Self:
        counts = integers("repeat", "repeats", _listed(repeats, named))
        if len(counts) < self.ndim:
            raise ValueError(
                f"repeat: repeats is {counts}, but must cover the {self.ndim} axes of x"
            )
        return _core.tile(self, counts)

    def split(self, split_size: Any, dim: Any = 0) -> Any:
        return functions.SHARED["split"](self, split_size, dim)

    def to(self, *args: Any, memory_format: Any = None, **named: Any) -> Self:
        x = functions.clone(self, memory_format)
        for target in (*args, *named.values()):
            if isinstance(target, (Placeholder, torch.Tensor)):
                x = x.to(target.device, target.dtype)
            elif isinstance(target, torch.dtype):
                x = _describe.astype(x, target)
            elif isinstance(target, builtins.type):
                refuse(f"Tensor.to({target.__name__})")
            elif target is not None and not isinstance(target, bool):
                place = torch.device(target)
                if place.type == "cuda" and place.index is None and self.is_cuda:
                    place = device(True, torch.cuda.current_device())
                if place != self.device and (self.is_cuda or place.type != "cpu"):
                    refuse(f"a move from {self.device} to {place}")
        return x

    def type(self, dtype: Any = None, non_blocking: bool = False) -> Self:
        if not isinstance(dtype, torch.dtype):
            refuse("Tensor.type without a dtype")
        return self.to(dtype)

    def type_as(self, other: Any) -> Self:
        return self.to(other)


def _method(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **kwargs: _call(name, function, args, kwargs)


for _name, _function in functions.SHARED.items():
    if _name not in vars(TensorPlaceholder):
        setattr(TensorPlaceholder, _name, _method(_name, _function))

_CASTS = {"byte": torch.uint8, "char": torch.int8} | {
    name: getattr(torch, name)
    for name in (
        "bool",
        "short",
        "int",
        "long",
        "half",
        "bfloat16",
        "float",
        "double",
        "cfloat",
        "cdouble",
    )
}
for _name, _dtype in _CASTS.items():
    setattr(TensorPlaceholder, _name, partialmethod(TensorPlaceholder.to, _dtype))
