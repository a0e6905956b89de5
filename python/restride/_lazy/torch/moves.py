"""PyTorch's calls that move cells, with its names and meanings for their parameters.

Each rule gives a view where PyTorch does, and else a new tensor with PyTorch's strides.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from ... import _core
from ..._arguments import axis_index, distinct_axes, integer, integers, is_sequence
from ..._core import Order
from ..._ops import join, reorder, replicate
from ..._ops.pad import padded
from ..._placeholder import Placeholder, written_to
from ..._torch import private
from ..._torch.support import device
from .. import axes as relatives
from ..spellings import Meaning, basic_moves, other_calls
from .fills import RANK_OF_FORMAT, STANDARD_DTYPES, cell_bytes, converts_plainly, in_format

_UNREADABLE_KINDS = "meta mkldnn mps nested quantized sparse sparse_csr xla xpu".split()
_PAD_MODES = ("constant", "reflect", "replicate", "circular")
_autocasts = partial(torch.is_autocast_enabled, "cpu")


def _dim(op: str, dim: Any, x: Placeholder) -> int:
    """A tensor of rank 0 answers to 0 and -1."""
    return axis_index(op, dim, max(x.ndim, 1))


def _fresh(
    result: Placeholder, order: Order = Order.C, models: Sequence[Placeholder] = ()
) -> Placeholder:
    if any(x.dtype not in STANDARD_DTYPES for x in (result, *models)):
        _core.mark_lenient(result)  # PyTorch has few kernels for the others.
    return _core.fresh(result, order, models)


def cat(tensors: Sequence[Placeholder], dim: Any = 0, casting: str = "same_kind") -> Placeholder:
    if not isinstance(tensors, (list, tuple)):
        raise NotImplementedError("tensors is no list")
    return _fresh(
        join.concatenated(tensors, integer("cat", "dim", dim), None, casting),
        Order.TORCH_FORMAT,
        tensors,
    )


def _stack(tensors: Sequence[Placeholder], dim: Any = 0) -> Placeholder:
    result = join.stacked(tensors, dim)
    axis = axis_index("stack", dim, result.ndim)
    if axis == result.ndim - 1:
        return cat([relatives.expand_dims(x, axis) for x in tensors], axis)
    if result.ndim - 1 not in (4, 5):
        return _fresh(result, Order.C, tensors[:1])
    # PyTorch joins them along that axis, and views the result.
    return _core.reshape(cat(tensors, axis), result.shape)


def _hstack(tensors: Sequence[Placeholder]) -> Placeholder:
    inputs = [relatives.with_rank(x, 1) for x in tensors]
    return cat(inputs, 0 if inputs[0].ndim == 1 else 1)


def pytorch_can_pad(x: Any, widths: list[int], mode: str, value: Any) -> bool:
    if x.dtype not in STANDARD_DTYPES:
        return False
    if mode == "constant":
        limit = torch.finfo(x.dtype).max if x.dtype.is_floating_point else math.inf
        extents = [
            x.shape[-1 - i // 2] + min(widths[i], 0) + min(widths[i + 1], 0)
            for i in range(0, len(widths), 2)
            if min(widths[i : i + 2]) < 0
        ]
        return (
            min(extents, default=1) > 0
            and not isinstance(value, complex)
            and not limit < abs(value or 0) < math.inf
        )
    count = len(widths) // 2
    if not 1 <= count <= 3 or x.ndim - count not in (1, 2) or min(widths) < 0 or 0 in x.shape:
        return False
    if x.dtype == torch.bool and mode != "circular":
        return False
    slack = {"reflect": -1, "circular": 0, "replicate": math.inf}[mode]
    return all(width <= x.shape[-1 - i // 2] + slack for i, width in enumerate(widths))


def _autocast_widens(mode: str, axes: int) -> bool:
    """Autocast is on. Which pads it takes to float32 depends on PyTorch's version."""
    count = min(max(axes, 1), 3)
    cell = torch.zeros([1] * (count + 1), dtype=torch.bfloat16, device="cpu")
    return torch.nn.functional.pad(cell, [0, 0] * count, mode).dtype == torch.float32


def pad(input: Placeholder, pad: Any, mode: Any = "constant", value: Any = None) -> Placeholder:
    if not isinstance(mode, str) or mode not in _PAD_MODES:
        raise ValueError(f"pad: mode is {mode!r}, but must be one of {', '.join(_PAD_MODES)}")
    flat = integers("pad", "pad", pad)
    if len(flat) % 2 or len(flat) > 2 * input.ndim:
        raise ValueError(
            f"pad: pad is {pad!r}, but must hold pairs of widths for at most the {input.ndim} axes"
        )
    if isinstance(value, Placeholder):
        raise NotImplementedError("the value is a tensor")
    if is_sequence(value) or (mode != "constant" and value not in (None, 0)):
        raise ValueError(f"pad: value is {value!r}, but must be one number, and for mode constant")
    x = input
    widens = (
        mode in ("reflect", "replicate")
        and x.gpu is None
        and x.dtype in (torch.float16, torch.bfloat16)
    )
    if widens and _core.ask(x, _autocasts) and _autocast_widens(mode, len(flat) // 2):
        x = _core.fresh(_core.astype(x, torch.float32), Order.TORCH_LIKE, [x])
    every = flat + [0] * (2 * x.ndim - len(flat))
    widths = list(zip(every[-2::-2], every[::-2], strict=True))
    result = padded(x, widths, mode, value if mode == "constant" else None)

    is_half = x.dtype in (torch.float16, torch.bfloat16)
    if not pytorch_can_pad(x, flat, mode, value) or (
        value and is_half and not converts_plainly(x, value, x.dtype)
    ):
        _core.mark_lenient(x)
    if isinstance(value, int) and abs(value) > 2**53:
        _core.mark_departure(x)
    if mode == "constant" and max(flat, default=0) <= 0:  # PyTorch then clones a view.
        kept = [
            slice(-before, max(n + after, 0))
            for n, (before, after) in zip(x.shape, widths, strict=True)
        ]
        return _fresh(result, Order.TORCH_LIKE, [_core.slice(x, kept, ())])
    has_format = mode == "constant" or (mode != "circular" and x.gpu is None)
    return _fresh(result, Order.TORCH_FORMAT if has_format else Order.C, [x])


def _narrow(input: Placeholder, dim: Any, start: Any, length: Any) -> Placeholder:
    axis = axis_index("narrow", dim, input.ndim)
    extent = input.shape[axis]
    first, length = integer("narrow", "start", start), integer("narrow", "length", length)
    first += extent if first < 0 else 0
    if not 0 <= first <= first + length <= extent:
        raise ValueError(
            f"narrow: start is {start} and length {length}, but axis {axis} has {extent} cells"
        )
    return relatives.narrowed(input, axis, first, first + length)


def _select(input: Placeholder, dim: Any, index: Any) -> Placeholder:
    axis = axis_index("select", dim, input.ndim)
    return _core.index(input, (slice(None),) * axis + (integer("select", "index", index),))


def _split(
    tensor: Placeholder, split_size_or_sections: Any, dim: Any = 0
) -> tuple[Placeholder, ...]:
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
    return tuple(relatives.split_by_sizes(tensor, sizes, axis)[: len(sizes)])


def _chunk(input: Placeholder, chunks: Any, dim: Any = 0) -> tuple[Placeholder, ...]:
    count = integer("chunk", "chunks", chunks)
    if count <= 0:
        raise ValueError(f"chunk: chunks is {count}, but must be positive")
    extent = input.shape[axis_index("chunk", dim, input.ndim)]
    if extent == 0:
        return tuple(relatives.array_split(input, count, dim))
    return _split(input, -(-extent // count), dim)


def _squeeze(input: Placeholder, dim: Any = None) -> Placeholder:
    axes = range(input.ndim) if dim is None else distinct_axes("squeeze", dim, max(input.ndim, 1))
    return relatives.without_axes(
        input, [i for i, n in enumerate(input.shape) if n == 1 and i in axes]
    )


def _flatten(input: Placeholder, start_dim: Any = 0, end_dim: Any = -1) -> Placeholder:
    first, last = _dim("flatten", start_dim, input), _dim("flatten", end_dim, input)
    if first > last:
        raise ValueError(
            f"flatten: start_dim is {start_dim}, but must not follow end_dim {end_dim}"
        )
    if first == last and input.ndim > 0:
        return input
    shape = input.shape
    return _core.reshape(
        input, [*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :]]
    )


def _unflatten(input: Placeholder, dim: Any, sizes: Any) -> Placeholder:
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


def _view(input: Placeholder, size: Any) -> Placeholder:
    if isinstance(size, torch.dtype):
        raise NotImplementedError("it reads the bytes as another dtype")
    shape = integers("view", "size", size)
    if not _core.can_view(input, shape):
        _core.mark_lenient(input)
    return _core.reshape(input, shape)


def _transpose(input: Placeholder, dim0: Any, dim1: Any) -> Placeholder:
    a, b = _dim("transpose", dim0, input), _dim("transpose", dim1, input)
    return relatives.swapaxes(input, a, b) if input.ndim else reorder.transposed(input)


def _t(input: Placeholder) -> Placeholder:
    if input.ndim > 2:
        raise ValueError(f"t: x has shape {input.shape}, but must have rank 2 or less")
    return reorder.transposed(input)


def _expand(input: Placeholder, size: Any) -> Placeholder:
    shape = integers("expand", "size", size)
    for axis in range(-min(input.ndim, len(shape)), 0):
        if shape[axis] == -1:
            shape[axis] = input.shape[axis]
    return _core.broadcast_to(input, shape)


def _flip(input: Placeholder, dims: Any) -> Placeholder:
    axes = distinct_axes("flip", dims, max(input.ndim, 1))
    return _fresh(_core.flip(input, axes if input.ndim else []), Order.TORCH_LIKE, [input])


def _rot90(input: Placeholder, k: Any = 1, dims: Any = (0, 1)) -> Placeholder:
    flipped, swapped = relatives.quarter_turns(input, k, dims)
    turned = _flip(input, flipped) if flipped else _fresh(input)
    return relatives.swapaxes(turned, *swapped) if swapped else turned


def _roll(input: Placeholder, shifts: Any, dims: Any = None) -> Placeholder:
    axes = [] if dims is None else integers("roll", "dims", dims)
    amounts = integers("roll", "shifts", shifts)
    if len(amounts) != max(len(axes), 1):
        raise ValueError(
            f"roll: shifts is {shifts!r}, but must have one entry per axis of {dims!r}"
        )
    if not axes or input.gpu is not None or input.ndim not in (4, 5) or input.size == 0:
        return _fresh(reorder.rolled(input, amounts, axes or None), Order.C, [input])
    x = input
    for amount, dim in zip(amounts, axes, strict=True):
        # PyTorch joins the two parts of each axis in turn, and their strides decide the format.
        axis = axis_index("roll", dim, x.ndim)
        cut = -amount % x.shape[axis]
        parts = [relatives.narrowed(x, axis, cut, None), relatives.narrowed(x, axis, None, cut)]
        x = _fresh(_core.copies.roll(x, [amount], [axis]), Order.TORCH_FORMAT, parts)
    return x


def _repeat(input: Placeholder, repeats: Any) -> Placeholder:
    counts = integers("repeat", "repeats", repeats)
    if len(counts) < input.ndim:
        raise ValueError(f"repeat: repeats is {counts}, but must cover the {input.ndim} axes of x")
    return _fresh(_core.copies.tile(input, counts))


def _repeat_interleave(
    input: Placeholder, repeats: Any, dim: Any = None, *, output_size: Any = None
) -> Placeholder:
    # PyTorch checks the size, and refuses a dim for a tensor of rank 0.
    if output_size is not None or (input.ndim == 0 and dim is not None):
        _core.mark_lenient(input)
    return _fresh(replicate.repeated(input, repeats, dim))


def _pixel_block(op: str, x: Placeholder, factor: Any) -> tuple[int, int, int, int, int]:
    """The factor, and the extents with all batch axes as one."""
    size = integer(op, "the factor", factor)
    if size <= 0:
        raise ValueError(f"{op}: the factor is {size}, but must be positive")
    *batch, channels, height, width = relatives.need_rank(op, x, 3).shape
    if x.size == 0 or x.ndim == 5:
        _core.mark_lenient(x)  # PyTorch has its own ideas about these.
    return size, math.prod(batch), channels, height, width


def _reordered_pixels(
    x: Placeholder, blocks: list[int], order: list[int], sides: list[int]
) -> Placeholder:
    result = _core.reshape(
        _core.transpose(_core.reshape(x, blocks), order), [*x.shape[:-3], *sides]
    )
    return _fresh(result, Order.TORCH_FORMAT if x.gpu is None else Order.C, [x])


def _pixel_shuffle(input: Placeholder, upscale_factor: Any) -> Placeholder:
    r, n, c, h, w = _pixel_block("pixel_shuffle", input, upscale_factor)
    if c % (r * r):
        raise ValueError(f"pixel_shuffle: x has {c} channels, but {r * r} must divide them")
    c //= r * r
    return _reordered_pixels(input, [n, c, r, r, h, w], [0, 1, 4, 2, 5, 3], [c, h * r, w * r])


def _pixel_unshuffle(input: Placeholder, downscale_factor: Any) -> Placeholder:
    r, n, c, h, w = _pixel_block("pixel_unshuffle", input, downscale_factor)
    if h % r or w % r:
        raise ValueError(f"pixel_unshuffle: x has sides {(h, w)}, but {r} must divide them")
    h, w = h // r, w // r
    return _reordered_pixels(input, [n, c, h, r, w, r], [0, 1, 3, 5, 2, 4], [c * r * r, h, w])


def _unfold(input: Placeholder, dimension: Any, size: Any, step: Any) -> Placeholder:
    axis = axis_index("unfold", dimension, input.ndim)
    return _core.unfold(
        input, axis, integer("unfold", "size", size), integer("unfold", "step", step)
    )


def _patches(
    input: Placeholder, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1
) -> Placeholder:
    """`F.unfold`."""
    given = [
        integers("unfold", "an argument", value)
        for value in (kernel_size, dilation, padding, stride)
    ]
    sizes, dilations, widths, steps = (
        values * 2 if len(values) == 1 else values for values in given
    )
    is_usual = input.ndim in (3, 4) and input.size > 0 and input.dtype.is_floating_point
    if not is_usual or min(sizes + dilations + steps) < 1 or min(widths) < 0:
        raise NotImplementedError("the input or an argument is unusual")
    first = input.ndim - 2
    x = padded(input, [(0, 0)] * first + [(width, width) for width in widths])
    for axis, size, spacing, step in zip((first, first + 1), sizes, dilations, steps, strict=True):
        x = _core.unfold(x, axis, (size - 1) * spacing + 1, step)
        x = relatives.narrowed(x, x.ndim - 1, None, None, spacing)
    x = _core.transpose(x, [*range(first), first + 2, first + 3, first, first + 1])
    return _fresh(_core.reshape(x, [*x.shape[: first - 1], -1, x.shape[-2] * x.shape[-1]]))


def _clone(input: Placeholder, *, memory_format: Any = None) -> Placeholder:
    return in_format(input, input, memory_format)


def _is_contiguous(input: Placeholder, memory_format: Any = torch.contiguous_format) -> bool:
    if memory_format == torch.contiguous_format:
        return _core.lies_in(input, Order.C)
    rank = RANK_OF_FORMAT[memory_format]
    return input.ndim == rank and _core.lies_in(input, Order.TORCH_CHANNELS_LAST)


def _contiguous(input: Placeholder, memory_format: Any = torch.contiguous_format) -> Placeholder:
    if not _is_contiguous(input, memory_format):
        return in_format(input, input, memory_format)
    (
        _core.mark_c_order
        if memory_format == torch.contiguous_format
        else _core.mark_end_of_pure_chain
    )(input)
    return input


def _to(
    input: Placeholder, *args: Any, memory_format: Any = None, copy: bool = False, **named: Any
) -> Placeholder:
    if (
        named.keys() - {"device", "dtype", "other", "non_blocking"}
        or sum(type(arg) is bool for arg in args) > 1
    ):
        raise NotImplementedError("it has unusual arguments")
    dtype, own = input.dtype, device(input.gpu)
    for target in (*args, *named.values()):
        if isinstance(target, Placeholder):
            dtype = target.dtype
        elif isinstance(target, torch.dtype):
            dtype = target
        elif target is not None and not isinstance(target, bool):
            place = torch.device(target)
            if place.type == "cuda" and place.index is None and input.gpu is not None:
                place = device(_core.ask(input, torch.cuda.current_device))
            if place != own and (input.gpu is not None or place.type != "cpu"):
                raise NotImplementedError(f"it moves the tensor from {own} to {place}")
    if memory_format not in (None, torch.preserve_format):
        if dtype == input.dtype and not copy and input.ndim in (4, 5):
            raise NotImplementedError("PyTorch's own guess at the format decides whether it copies")
        if dtype == input.dtype and not copy and memory_format == torch.contiguous_format:
            return input
    elif dtype == input.dtype and not copy:
        return input
    return in_format(input.dtypes.cast("to", input, dtype), input, memory_format)


def _type(input: Placeholder, dtype: Any = None, non_blocking: bool = False) -> Placeholder:
    if not isinstance(dtype, torch.dtype):
        raise NotImplementedError("it has no dtype")
    return _to(input, dtype)


def _signed(name: str, input: Placeholder) -> Placeholder:
    if input.dtype == torch.bool:
        _core.mark_lenient(input)
    result = getattr(input.dtypes, name)(input)
    return _fresh(result, Order.TORCH_ELEMENTWISE, [input])


def gathered_like_pytorch(
    result: Placeholder, x: Placeholder, axis: int, indices: Placeholder
) -> Placeholder:
    """PyTorch orders the result of an index by the strides of `x`, and then of the indices."""
    before, after = list(range(axis)), list(range(axis + 1, x.ndim))
    new = [_core.NEW_AXIS]
    rest = _core.with_axes(relatives.narrowed(x, axis, 0, 1), before + new * indices.ndim + after)
    spread = _core.with_axes(indices, new * axis + list(range(indices.ndim)) + new * len(after))
    return _fresh(result, Order.TORCH_INDEX, [_core.broadcast_to(rest, result.shape), spread])


def _as_indices(indices: Any) -> Placeholder:
    if not isinstance(indices, Placeholder) or indices.dtype not in (torch.int32, torch.int64):
        raise NotImplementedError("the indices are no tensor of int32 or int64")
    return indices


def _index_select(input: Placeholder, dim: Any, index: Any) -> Placeholder:
    if _as_indices(index).ndim != 1:
        raise NotImplementedError("the index is no vector")
    axis = axis_index("index_select", dim, input.ndim)
    return _fresh(_core.take(input, index, axis, counts_back=False))


def _embedding(
    input: Any,
    weight: Placeholder,
    padding_idx: Any = None,
    max_norm: Any = None,
    norm_type: Any = 2.0,
    scale_grad_by_freq: Any = False,
    sparse: Any = False,
) -> Placeholder:
    """The options that it ignores change only the gradient, which is PyTorch's to compute."""
    if max_norm is not None or weight.ndim != 2:
        raise NotImplementedError("it has max_norm, or the weight is no matrix")
    if padding_idx is not None:
        axis_index("embedding", padding_idx, weight.shape[0])
    return _fresh(_core.take(weight, _as_indices(input), 0, counts_back=False))


def _pad_sequence(
    sequences: Sequence[Placeholder],
    batch_first: Any = False,
    padding_value: Any = 0.0,
    padding_side: Any = "right",
) -> Placeholder:
    first = sequences[0]
    if (
        len({(x.dtype, x.ndim) for x in sequences}) > 1
        or first.dtype not in STANDARD_DTYPES
        or first.ndim == 0
        or (first.ndim > 1 and len({x.shape[1:] for x in sequences}) > 1)
    ):
        raise NotImplementedError("the sequences differ in more than their lengths")
    if (
        type(batch_first) is not bool
        or type(padding_value) not in (int, float)
        or not converts_plainly(first, padding_value, first.dtype)
        or padding_side not in ("left", "right")
    ):
        raise NotImplementedError("an argument is unusual")
    constant = cell_bytes(float(padding_value), first.dtype)
    if padding_side == "left":
        result = _core.flip(
            _core.pad_stack([_core.flip(x, [0]) for x in sequences], (), constant), [1]
        )
    else:
        result = _core.pad_stack(sequences, (), constant)
    return _fresh(result if batch_first else relatives.swapaxes(result, 0, 1))


def get_item(x: Placeholder, index: Any) -> Placeholder:
    """The indices that the extension does not take by itself."""
    items = index if isinstance(index, tuple) else (index,)
    steps_back = any(
        type(item) is slice and integer("slice", "a step", item.step or 1) < 0 for item in items
    )
    found = None if steps_back else relatives.advanced_index(x, index)
    if found is None:
        # A tensor may stand for a bound.
        def plain(item: Any) -> Any:
            fields = (item.start, item.stop, item.step)
            return slice(*(f if f is None else integer("slice", "a bound", f) for f in fields))

        view = _core.index(x, tuple(plain(item) if type(item) is slice else item for item in items))
        if not steps_back:
            return view
        _core.mark_lenient(x)
        return _core.fresh(view)
    view, axis, indices = found
    if isinstance(indices, Placeholder):
        if indices.ndim == 0:
            raise NotImplementedError("the index is a tensor of rank 0")
        result = _core.take(view, _as_indices(indices), axis)
        return gathered_like_pytorch(result, view, axis, indices)
    positions = integers("index", "indices", indices)
    as_tensor = _core.full(x, [len(positions)], torch.int64, 0)
    return gathered_like_pytorch(relatives.picked(view, axis, positions), view, axis, as_tensor)


def _in_tuple(split: Callable[..., Sequence[Any]]) -> Callable[..., tuple[Any, ...]]:
    return lambda input, indices_or_sections: tuple(split(input, indices_or_sections))


def _listing(rule: Callable[[Placeholder, Any], Any]) -> Callable[..., Any]:
    """For a method that takes `2, 3` for `(2, 3)`."""

    def method(input: Placeholder, *values: Any, **named: Any) -> Any:
        given = (*values, *named.values())
        if not given:
            raise NotImplementedError("it has no arguments")
        return rule(input, given[0] if len(given) == 1 else given)

    return method


def _taking_out(rule: Callable[..., Placeholder]) -> Callable[..., Placeholder]:
    return lambda *args, out=None, **kwargs: written_to(out, rule(*args, **kwargs))


def _size(input: Placeholder, dim: Any = None) -> Any:
    return (
        torch.Size(input.shape) if dim is None else input.shape[axis_index("size", dim, input.ndim)]
    )


def _stride(input: Placeholder, dim: Any = None) -> Any:
    strides = tuple(stride // input.dtype.itemsize for stride in input.strides)
    return strides if dim is None else strides[axis_index("stride", dim, input.ndim)]


# Each is a function of `torch` and a method of a tensor.
SHARED: dict[str, Meaning] = {
    **basic_moves(
        {
            **dict.fromkeys(("abs", "absolute"), _taking_out(partial(_signed, "abs"))),
            **dict.fromkeys(("neg", "negative"), _taking_out(partial(_signed, "neg"))),
            **dict.fromkeys(("transpose", "swapdims"), _transpose),
            **dict.fromkeys(
                ("movedim", "moveaxis"),
                lambda input, source, destination: relatives.moveaxis(input, source, destination),
            ),
            "broadcast_to": _expand,
            "chunk": _chunk,
            "clone": _clone,
            "dsplit": _in_tuple(relatives.dsplit),
            "flatten": _flatten,
            "flip": _flip,
            "fliplr": lambda input: _flip(relatives.need_rank("fliplr", input, 2), 1),
            "flipud": lambda input: _flip(relatives.need_rank("flipud", input, 1), 0),
            "hsplit": _in_tuple(relatives.hsplit),
            "is_complex": lambda input: input.dtype.is_complex,
            "is_floating_point": lambda input: input.dtype.is_floating_point,
            "narrow": _narrow,
            "numel": lambda input: input.size,
            "permute": lambda input, dims: reorder.transposed(input, dims),
            "positive": lambda input: input,
            "ravel": lambda input: reorder.raveled(
                input if _is_contiguous(input) else _core.fresh(input)
            ),
            "repeat_interleave": _repeat_interleave,
            "reshape": lambda input, shape: reorder.reshaped(input, shape),
            "roll": _roll,
            "rot90": _rot90,
            "select": _select,
            "split": _split,
            "split_with_sizes": lambda input, split_sizes, dim=0: _split(input, split_sizes, dim),
            "squeeze": _squeeze,
            "swapaxes": lambda input, axis0, axis1: _transpose(input, axis0, axis1),
            "t": _t,
            "tensor_split": lambda input, indices_or_sections, dim=0: tuple(
                relatives.array_split(input, indices_or_sections, dim)
            ),
            "tile": lambda input, dims: _fresh(replicate.tiled(input, dims)),
            "unbind": lambda input, dim=0: relatives.unstack(input, dim),
            "unflatten": _unflatten,
            "unsqueeze": lambda input, dim: relatives.expand_dims(
                input, integer("unsqueeze", "dim", dim)
            ),
            "vsplit": _in_tuple(relatives.vsplit),
        }
    ),
    "detach": Meaning(_core.detach),
    "index_select": Meaning(_taking_out(_index_select), (0, 2)),
}

_CASTS = {"byte": torch.uint8, "char": torch.int8} | {
    name: getattr(torch, name)
    for name in "bool short int long half bfloat16 float double cfloat cdouble".split()
}

METHODS: dict[str, Meaning] = {
    **basic_moves(
        {
            **{
                name: partial(lambda dtype, input, **options: _to(input, dtype, **options), dtype)
                for name, dtype in _CASTS.items()
            },
            **dict.fromkeys(("broadcast_to", "expand"), _listing(_expand)),
            **dict.fromkeys(("dim", "ndimension"), lambda input: input.ndim),
            "__abs__": partial(_signed, "abs"),
            "__neg__": partial(_signed, "neg"),
            "__pos__": lambda input: input,
            "contiguous": _contiguous,
            "element_size": lambda input: input.dtype.itemsize,
            "flip": _listing(_flip),
            "nelement": lambda input: input.size,
            "permute": _listing(reorder.transposed),
            "repeat": _listing(_repeat),
            "reshape": _listing(reorder.reshaped),
            "size": _size,
            "split": lambda input, split_size, dim=0: _split(input, split_size, dim),
            "squeeze": lambda input, *dims, **named: (
                _listing(_squeeze)(input, *dims, **named) if dims or named else _squeeze(input)
            ),
            "tile": _listing(lambda input, dims: _fresh(replicate.tiled(input, dims))),
            "type": _type,
            "view": _listing(_view),
        }
    ),
    **{
        name: Meaning(rule, (0, 1), basic_move=True)
        for name, rule in {
            "expand_as": lambda input, other: _expand(input, other.shape),
            "reshape_as": lambda input, other: reorder.reshaped(input, other.shape),
            "to": _to,
            "type_as": _to,
            "view_as": lambda input, other: _view(input, other.shape),
        }.items()
    },
    **other_calls(
        {
            "cpu": lambda input: _to(input, "cpu"),
            "is_contiguous": _is_contiguous,
            "stride": _stride,
            "unfold": _unfold,
        }
    ),
}

PROPERTIES: dict[str, Meaning] = {
    **basic_moves(
        {
            "T": reorder.transposed,
            "device": lambda input: device(input.gpu),
            "is_cuda": lambda input: input.gpu is not None,
            "mT": relatives.matrix_transpose,
        }
    ),
    **other_calls(
        {
            **dict.fromkeys(
                (f"is_{kind}" for kind in _UNREADABLE_KINDS),
                lambda input: False,
            ),
            "is_cpu": lambda input: input.gpu is None,
            "itemsize": lambda input: input.dtype.itemsize,
            "layout": lambda input: torch.strided,
            "nbytes": lambda input: input.size * input.dtype.itemsize,
        }
    ),
}

FUNCTIONS: dict[Any, Meaning] = {
    **basic_moves(
        {
            **dict.fromkeys(
                (torch.cat, torch.concat, torch.concatenate),
                _taking_out(lambda tensors, dim=0: cat(tensors, dim)),
            ),
            **dict.fromkeys(
                (torch.vstack, torch.row_stack),
                lambda tensors: cat([relatives.with_rank(x, 2) for x in tensors]),
            ),
            torch.atleast_1d: partial(relatives.at_least, 1),
            torch.atleast_2d: partial(relatives.at_least, 2),
            torch.atleast_3d: partial(relatives.at_least, 3),
            torch.column_stack: lambda tensors: cat([relatives.as_column(x) for x in tensors], 1),
            torch.constant_pad_nd: lambda input, widths, value=None: pad(
                input, widths, "constant", value
            ),
            torch.dstack: lambda tensors: cat([relatives.with_rank(x, 3) for x in tensors], 2),
            torch.fft.fftshift: lambda input, dim=None: _roll(
                input, *relatives.centring_shifts(input, dim, 1)
            ),
            torch.fft.ifftshift: lambda input, dim=None: _roll(
                input, *relatives.centring_shifts(input, dim, -1)
            ),
            torch.hstack: _hstack,
            torch.nn.functional.pad: pad,
            private.native_pad: pad,
            torch.pixel_shuffle: _pixel_shuffle,
            torch.pixel_unshuffle: _pixel_unshuffle,
            torch.stack: _taking_out(_stack),
        }
    ),
    **other_calls(
        {
            private.native_pad_sequence: _pad_sequence,
            torch.nn.functional.unfold: _patches,
            # What Dynamo turns x.T and x.mT into.
            torch.ops.aten.mT: relatives.matrix_transpose,
            torch.ops.aten.numpy_T: reorder.transposed,
        }
    ),
    torch.nn.functional.embedding: Meaning(_embedding, (0, 1)),
}
