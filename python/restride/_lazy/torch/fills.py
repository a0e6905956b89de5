"""PyTorch's calls that make constants, copy a tensor or write to one."""

from functools import partial
from typing import Any

import torch

from ... import _core
from ..._arguments import integers
from ..._core import Order
from ..._placeholder import Placeholder
from ..._torch.dtypes import casts_alike
from ..._torch.support import device as device_of
from ..spellings import Meaning, stretched

# Those for which PyTorch has all kernels.
STANDARD_DTYPES = {
    getattr(torch, name)
    for name in """bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64
    complex64 complex128""".split()
}

RANK_OF_FORMAT = {torch.channels_last: 4, torch.channels_last_3d: 5}


def in_format(result: Placeholder, model: Placeholder, memory_format: Any) -> Placeholder:
    """A new tensor in the format that PyTorch's `memory_format=` names."""
    if memory_format in (None, torch.preserve_format):
        return _core.fresh(result, Order.TORCH_LIKE, [model])
    if memory_format == torch.contiguous_format:
        _core.mark_c_order(result)
        return _core.fresh(result)
    if result.ndim != RANK_OF_FORMAT[memory_format]:
        raise NotImplementedError("the format does not fit the rank")
    _core.mark_end_of_pure_chain(result)
    return _core.fresh(result, Order.TORCH_CHANNELS_LAST)


def cell_bytes(value: float, dtype: torch.dtype) -> bytes:
    """A number as PyTorch's `full` converts it."""
    return bytes(torch.full((1,), value, dtype=dtype, device="cpu").view(torch.uint8).tolist())


def _way_to(dtype: torch.dtype) -> list[torch.dtype]:
    return [torch.float32, dtype] if dtype in (torch.float16, torch.bfloat16) else [dtype]


def converts_plainly(like: Placeholder, value: Any, dtype: torch.dtype) -> bool:
    """Whether each of PyTorch's calls takes the number, and makes the same cell of it."""
    return _core.fits(value, like, _way_to(dtype))


def as_cell(like: Placeholder, value: Any, dtype: torch.dtype) -> Placeholder:
    """A number as a tensor of rank 0."""
    if dtype not in STANDARD_DTYPES:
        raise NotImplementedError(f"the dtype is {dtype}")
    if isinstance(value, _core.Number):
        if value.kind not in (bool, int, float, complex) and not issubclass(value.kind, float):
            raise NotImplementedError("the number is one of NumPy's")
        return _core.number(like, value, _way_to(dtype))
    if type(value) not in (bool, int, float) or not converts_plainly(like, value, dtype):
        raise NotImplementedError("the value is no plain number that fits the dtype")
    return _core.full(like, [], dtype, cell_bytes(value, dtype))


def _constant(
    x: Placeholder,
    shape: Any,
    value: Any,
    *,
    dtype: Any = None,
    device: Any = None,
    layout: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Placeholder:
    is_here = device is None or torch.device(device) == device_of(x.gpu)
    if not is_here or layout not in (None, torch.strided) or requires_grad or pin_memory:
        raise NotImplementedError("it is on another device, pinned or tracked")
    return _core.broadcast_to(as_cell(x, value, dtype or x.dtype), shape)


def _full_like(
    input: Placeholder, fill_value: Any, *, memory_format: Any = None, **options: Any
) -> Placeholder:
    return in_format(_constant(input, input.shape, fill_value, **options), input, memory_format)


def _constant_like(value: int, input: Placeholder, **options: Any) -> Placeholder:
    return _full_like(input, value, **options)


def _new_full(x: Placeholder, size: Any, fill_value: Any, **options: Any) -> Placeholder:
    return _core.fresh(_constant(x, integers("new_full", "size", size), fill_value, **options))


def _new_constant(
    value: int, x: Placeholder, *sizes: Any, size: Any = None, **options: Any
) -> Placeholder:
    return _new_full(x, sizes[0] if len(sizes) == 1 else sizes or size, value, **options)


def assign(target: Placeholder, value: Any) -> Placeholder:
    """`target[...] = value`."""
    cells = value if isinstance(value, Placeholder) else as_cell(target, value, target.dtype)
    if not {cells.dtype, target.dtype} <= STANDARD_DTYPES and cells.dtype != target.dtype:
        raise NotImplementedError("the dtypes are unusual")
    if not casts_alike(cells.dtype, target.dtype):
        raise NotImplementedError("PyTorch's cast may give other values")
    return _core.write(target, stretched(target.dtypes.cast("copy_", cells, target.dtype), target))


def _copy(target: Placeholder, src: Any, non_blocking: bool = False) -> Placeholder:
    if not isinstance(src, Placeholder) or src.ndim > target.ndim:
        raise NotImplementedError("the source is a number, or of a higher rank")
    return assign(target, src)


def _fill(target: Placeholder, value: Any) -> Placeholder:
    return assign(target, as_cell(target, value, target.dtype))


FUNCTIONS: dict[Any, Meaning] = {
    torch.empty_like: Meaning(partial(_constant_like, 0)),
    torch.full_like: Meaning(_full_like, numbers=(1,)),
    torch.ones_like: Meaning(partial(_constant_like, 1)),
    torch.zeros_like: Meaning(partial(_constant_like, 0)),
}

METHODS: dict[str, Meaning] = {
    "copy_": Meaning(_copy, (0, 1), elementwise=True),
    "fill_": Meaning(_fill, numbers=(1,)),
    "new_empty": Meaning(partial(_new_constant, 0)),
    "new_full": Meaning(_new_full, numbers=(2,)),
    "new_ones": Meaning(partial(_new_constant, 1)),
    "new_zeros": Meaning(partial(_new_constant, 0)),
    "zero_": Meaning(lambda target: _fill(target, 0)),
}

ASSIGN = Meaning(assign, (0, 1), (1,), elementwise=True)
