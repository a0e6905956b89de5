"""The functions of PyTorch that can be traced, with its names and meanings for their parameters."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import torch

from .. import _axes, _core, _describe
from .._arguments import axis_index, distinct_axes, integer, integers, is_sequence
from .._placeholder import refuse

if TYPE_CHECKING:
    from .._placeholder import T

_PAD_MODES = ("constant", "reflect", "replicate", "circular")


def _dim(op: str, dim: Any, x: T) -> int:
    """A tensor of rank 0 answers to 0 and -1."""
    return axis_index(op, dim, max(x.ndim, 1))


def cat(tensors: Sequence[T], dim: Any = 0) -> T:
    return _describe.concat(tensors, integer("cat", "dim", dim))


def pad(input: T, pad: Any, mode: Any = "constant", value: Any = None) -> T:
    if not isinstance(mode, str) or mode not in _PAD_MODES:
        raise ValueError(f"pad: mode is {mode!r}, but must be one of {', '.join(_PAD_MODES)}")
    flat = integers("pad", "pad", pad)
    if len(flat) % 2 or len(flat) > 2 * input.ndim:
        raise ValueError(
            f"pad: pad is {pad!r}, but must hold pairs of widths for at most the {input.ndim} axes"
        )
    if is_sequence(value) or (mode != "constant" and value not in (None, 0)):
        raise ValueError(f"pad: value is {value!r}, but must be one number, and for mode constant")
    flat += [0] * (2 * input.ndim - len(flat))
    widths = list(zip(flat[-2::-2], flat[::-2], strict=True))
    return _describe.pad(input, widths, mode, value if mode == "constant" else None)


def _narrow(input: T, dim: Any, start: Any, length: Any) -> T:
    axis = axis_index("narrow", dim, input.ndim)
    extent = input.shape[axis]
    first, length = integer("narrow", "start", start), integer("narrow", "length", length)
    first += extent if first < 0 else 0
    if not 0 <= first <= first + length <= extent:
        raise ValueError(
            f"narrow: start is {start} and length {length}, but axis {axis} has {extent} cells"
        )
    return _core.slice(input, [slice(first, first + length)], [axis])


def _select(input: T, dim: Any, index: Any) -> T:
    axis = axis_index("select", dim, input.ndim)
    return input[(slice(None),) * axis + (integer("select", "index", index),)]


def _split(tensor: T, split_size_or_sections: Any, dim: Any = 0) -> tuple[T, ...]:
    axis = axis_index("split", dim, tensor.ndim)
    extent = tensor.shape[axis]
    sizes = integers("split", "the size", split_size_or_sections)
    if not is_sequence(split_size_or_sections) and sizes[0] > 0:
        return tuple(_core.split_at(tensor, range(sizes[0], extent, sizes[0]), axis))
    if sum(sizes) != extent or min(sizes, default=0) < 0:
        raise ValueError(
            f"split: the sizes are {split_size_or_sections!r}, but must add up to the {extent} "
            f"cells of axis {axis}"
        )
    return tuple(_axes.split_by_sizes(tensor, sizes, axis)[: len(sizes)])


def _chunk(input: T, chunks: Any, dim: Any = 0) -> tuple[T, ...]:
    count = integer("chunk", "chunks", chunks)
    if count <= 0:
        raise ValueError(f"chunk: chunks is {count}, but must be positive")
    extent = input.shape[axis_index("chunk", dim, input.ndim)]
    if extent == 0:
        return tuple(_axes.array_split(input, count, dim))
    return _split(input, -(-extent // count), dim)


def _squeeze(input: T, dim: Any = None) -> T:
    axes = range(input.ndim) if dim is None else distinct_axes("squeeze", dim, max(input.ndim, 1))
    return _axes.without_axes(input, [i for i, n in enumerate(input.shape) if n == 1 and i in axes])


def _flatten(input: T, start_dim: Any = 0, end_dim: Any = -1) -> T:
    first, last = _dim("flatten", start_dim, input), _dim("flatten", end_dim, input)
    if first > last:
        raise ValueError(
            f"flatten: start_dim is {start_dim}, but must not follow end_dim {end_dim}"
        )
    shape = input.shape
    return _core.reshape(
        input, [*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :]]
    )


def _unflatten(input: T, dim: Any, sizes: Any) -> T:
    axis, shape = axis_index("unflatten", dim, input.ndim), input.shape
    parts = integers("unflatten", "sizes", sizes)
    known = math.prod(part for part in parts if part != -1)
    if parts.count(-1) == 1 and known > 0:
        parts[parts.index(-1)] = shape[axis] // known
    if not parts or min(parts) < 0 or math.prod(parts) != shape[axis]:
        raise ValueError(
            f"unflatten: sizes is {sizes!r}, but must hold the {shape[axis]} cells of axis {axis}"
        )
    return _core.reshape(input, [*shape[:axis], *parts, *shape[axis + 1 :]])


def _transpose(input: T, dim0: Any, dim1: Any) -> T:
    a, b = _dim("transpose", dim0, input), _dim("transpose", dim1, input)
    return input if a == b else _axes.swapaxes(input, a, b)


def _t(input: T) -> T:
    if input.ndim > 2:
        raise ValueError(f"t: x has shape {tuple(input.shape)}, but must have rank 2 or less")
    return _describe.transpose(input)


def expand(input: T, size: Any) -> T:
    shape = integers("expand", "size", size)
    for axis in range(-min(input.ndim, len(shape)), 0):
        if shape[axis] == -1:
            shape[axis] = input.shape[axis]
    return _core.broadcast_to(input, shape)


def _flip(input: T, dims: Any) -> T:
    axes = distinct_axes("flip", dims, max(input.ndim, 1))
    return _core.flip(input, axes) if input.ndim else input


def _roll(input: T, shifts: Any, dims: Any = None) -> T:
    axes = [] if dims is None else integers("roll", "dims", dims)
    if len(integers("roll", "shifts", shifts)) != max(len(axes), 1):
        raise ValueError(
            f"roll: shifts is {shifts!r}, but must have one entry per axis of {dims!r}"
        )
    return _describe.roll(input, shifts, axes or None)


def _repeat_interleave(input: T, repeats: Any, dim: Any = None, *, output_size: Any = None) -> T:
    return _describe.repeat(input, repeats, dim)


def _pixel_block(op: str, x: T, factor: Any) -> tuple[int, int, int, int, int]:
    """The factor, and the extents with all batch axes as one."""
    size = integer(op, "the factor", factor)
    if size <= 0:
        raise ValueError(f"{op}: the factor is {size}, but must be positive")
    *batch, channels, height, width = _axes.need_rank(op, x, 3).shape
    return size, math.prod(batch), channels, height, width


def _pixel_shuffle(input: T, upscale_factor: Any) -> T:
    r, n, c, h, w = _pixel_block("pixel_shuffle", input, upscale_factor)
    if c % (r * r):
        raise ValueError(f"pixel_shuffle: x has {c} channels, but {r * r} must divide them")
    blocks = _describe.reshape(input, [n, c // (r * r), r, r, h, w])
    shape = [*input.shape[:-3], c // (r * r), h * r, w * r]
    return _describe.reshape(_core.transpose(blocks, [0, 1, 4, 2, 5, 3]), shape)


def _pixel_unshuffle(input: T, downscale_factor: Any) -> T:
    r, n, c, h, w = _pixel_block("pixel_unshuffle", input, downscale_factor)
    if h % r or w % r:
        raise ValueError(f"pixel_unshuffle: x has sides {(h, w)}, but {r} must divide them")
    blocks = _describe.reshape(input, [n, c, h // r, r, w // r, r])
    shape = [*input.shape[:-3], c * r * r, h // r, w // r]
    return _describe.reshape(_core.transpose(blocks, [0, 1, 3, 5, 2, 4]), shape)


def clone(input: T, memory_format: Any = None) -> T:
    if memory_format not in (None, torch.contiguous_format, torch.preserve_format):
        refuse(f"memory_format={memory_format}")
    return input


def _in_tuple(split: Callable[..., Sequence[Any]]) -> Callable[..., tuple[Any, ...]]:
    return lambda input, indices_or_sections: tuple(split(input, indices_or_sections))


# Each is a function of `torch` and a method of a tensor.
SHARED: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("abs", "absolute"), lambda input: _describe.abs(input)),
    **dict.fromkeys(("neg", "negative"), lambda input: _describe.neg(input)),
    **dict.fromkeys(("transpose", "swapdims"), _transpose),
    **dict.fromkeys(
        ("movedim", "moveaxis"),
        lambda input, source, destination: _axes.moveaxis(input, source, destination),
    ),
    "broadcast_to": expand,
    "chunk": _chunk,
    "clone": clone,
    "dsplit": _in_tuple(_axes.dsplit),
    "flatten": _flatten,
    "flip": _flip,
    "fliplr": lambda input: _axes.fliplr(input),
    "flipud": lambda input: _axes.flipud(input),
    "hsplit": _in_tuple(_axes.hsplit),
    "is_complex": lambda input: input.dtype.is_complex,
    "is_floating_point": lambda input: input.dtype.is_floating_point,
    "narrow": _narrow,
    "numel": lambda input: math.prod(input.shape),
    "permute": lambda input, dims: _describe.transpose(input, dims),
    "positive": lambda input: input,
    "ravel": lambda input: _describe.ravel(input),
    "repeat_interleave": _repeat_interleave,
    "reshape": lambda input, shape: _describe.reshape(input, shape),
    "roll": _roll,
    "rot90": lambda input, k=1, dims=(0, 1): _axes.rot90(input, k, dims),
    "select": _select,
    "split": _split,
    "split_with_sizes": lambda input, split_sizes, dim=0: _split(input, split_sizes, dim),
    "squeeze": _squeeze,
    "swapaxes": lambda input, axis0, axis1: _transpose(input, axis0, axis1),
    "t": _t,
    "tensor_split": lambda input, indices_or_sections, dim=0: tuple(
        _axes.array_split(input, indices_or_sections, dim)
    ),
    "tile": lambda input, dims: _describe.tile(input, dims),
    "unbind": lambda input, dim=0: _axes.unstack(input, dim),
    "unflatten": _unflatten,
    "unsqueeze": lambda input, dim: _axes.expand_dims(input, integer("unsqueeze", "dim", dim)),
    "vsplit": _in_tuple(_axes.vsplit),
}

FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{getattr(torch, name): function for name, function in SHARED.items()},
    **dict.fromkeys((torch.cat, torch.concat, torch.concatenate), cat),
    **dict.fromkeys((torch.vstack, torch.row_stack), lambda tensors: _axes.vstack(tensors)),
    torch.atleast_1d: partial(_axes.at_least, 1),
    torch.atleast_2d: partial(_axes.at_least, 2),
    torch.atleast_3d: partial(_axes.at_least, 3),
    torch.column_stack: lambda tensors: _axes.column_stack(tensors),
    torch.constant_pad_nd: lambda input, widths, value=None: pad(input, widths, "constant", value),
    torch.dstack: lambda tensors: _axes.dstack(tensors),
    torch.fft.fftshift: lambda input, dim=None: _axes.fftshift(input, dim),
    torch.fft.ifftshift: lambda input, dim=None: _axes.fftshift(input, dim, inverse=True),
    torch.hstack: lambda tensors: _axes.hstack(tensors),
    torch.nn.functional.pad: pad,
    torch.pixel_shuffle: _pixel_shuffle,
    torch.pixel_unshuffle: _pixel_unshuffle,
    torch.stack: lambda tensors, dim=0: _describe.stack(tensors, dim),
}
