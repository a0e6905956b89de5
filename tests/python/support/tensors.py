"""Random tensors with awkward layouts, and random chains in PyTorch's own words."""

import math
import random

import restride as rs
import torch
import torch.nn.functional as F


def _dtypes(names):
    return [getattr(torch, name) for name in names.split()]


STANDARD = _dtypes(
    "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"
)
WIDE_UNSIGNED = _dtypes("uint16 uint32 uint64")
FLOAT8 = _dtypes("float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu")
ALL = [*STANDARD, *WIDE_UNSIGNED, *FLOAT8, torch.float4_e2m1fn_x2]


def random_shape(rng, rank=None):
    rank = rng.randint(1, 5) if rank is None else rank
    return [rng.choice((1, 2, 2, 3, 4, 4, 6)) for _ in range(rank)]


def random_view(rng, shape, make):
    """A view of `make(cell count)`: dense in C, channels-last or any order, or with gaps."""
    order = list(range(len(shape)))
    style = rng.random()
    if style < 0.3:
        rng.shuffle(order)
    elif style < 0.6 and len(shape) > 3:
        order.append(order.pop(1))
    strides, span = [0] * len(shape), 1
    has_gaps = rng.random() < 0.3
    for axis in reversed(order):
        strides[axis] = span * (rng.choice((1, 2)) if has_gaps else 1)
        span = strides[axis] * max(shape[axis], 1)
        if has_gaps and rng.random() < 0.15:
            strides[axis] = 0
    offset = rng.randrange(3)
    return make(span + offset).as_strided(shape, strides, offset)


def random_tensor(rng, shape, dtype):
    """Of small integers, none zero, which every dtype holds and sums exactly."""
    generator = torch.Generator().manual_seed(rng.getrandbits(32))

    def make(count):
        values = torch.randint(-4, 4, (count,), generator=generator) * 2 + 1
        return (values * (1 + 2j) if dtype.is_complex else values).to(dtype)

    return random_view(rng, shape, make)


def random_bits(rng, shape, dtype):
    generator = torch.Generator().manual_seed(rng.getrandbits(32))
    high = 2 if dtype == torch.bool else 256

    def make(count):
        size = (count * dtype.itemsize,)
        return torch.randint(0, high, size, dtype=torch.uint8, generator=generator).view(dtype)

    return random_view(rng, shape, make)


def bits(x):
    """Cells that PyTorch moves and compares without looking at them."""
    same_width = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
    return x.detach().view(same_width.get(x.dtype.itemsize, x.dtype))


def assert_same(actual, expected):
    assert type(actual) is torch.Tensor
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert bits(actual).numpy().tobytes() == bits(expected).numpy().tobytes()


def _pad(rng, x):
    mode = rng.choice(("constant", "reflect", "replicate", "circular"))
    if mode == "constant":
        widths = [rng.randint(-1, 2) for _ in range(2 * rng.randint(1, x.ndim))]
        return f"F.pad(x, {widths}, value={rng.choice((None, 3))})"
    widths = [rng.randint(0, 2) for _ in range(2 * (x.ndim - rng.randint(1, 2)))]
    return f"F.pad(x, {widths}, mode={mode!r})"


def _index(rng, x):
    items = []
    for n in x.shape[: rng.randint(1, x.ndim)]:
        start = rng.randrange(n)
        items.append(rng.choice((":", f"{start}:", f"{start % 2}::2", f"{start - n}", "None, :")))
    return f"x[{', '.join(items)}]"


def _spelling(rng, x):
    """An expression in `x`. PyTorch may refuse it."""
    d, e = (rng.randrange(-x.ndim, x.ndim) for _ in range(2))
    n, k = x.shape[d], rng.randint(1, 3)
    order = rng.sample(range(x.ndim), x.ndim)
    counts = [rng.choice((1, 1, 2)) for _ in range(x.ndim + rng.randint(0, 1))]
    return rng.choice(
        (
            *(_pad(rng, x), _pad(rng, x), _pad(rng, x), _index(rng, x), _index(rng, x)),
            *("-x", "torch.neg(x)", "x.abs()", "abs(x)", "x.contiguous()", "x.clone()"),
            *("x.double()", "x.to(torch.complex128)", "x.to(x.device, dtype=torch.float64)"),
            *("x.mT", "x.t()", "x.ravel()", "x.squeeze()", "torch.fft.fftshift(x)"),
            *("x.fliplr()", "torch.hstack([x, x])", "torch.vstack((x, -x))", "torch.dstack([x])"),
            *("F.pixel_shuffle(x, 2)", "F.pixel_unshuffle(x, 2)", "x.reshape(-1, x.size(-1))"),
            f"torch.cat((x, -x.flip({d})), dim={d})",
            f"torch.cat(x.chunk({k}, {d})[::-1], {d})",
            f"torch.concat(x.split({k}, dim={d})[::-1], axis={d})",
            f"torch.split(x, [{n // 2}, {n - n // 2}], {d})[1]",
            f"x.tensor_split({k}, {d})[0]",
            f"torch.stack(x.unbind({d}), {e})",
            f"torch.stack([x, x.roll({k}, {e})], dim={d})",
            f"torch.roll(x, ({k}, -1), ({d}, {e}))",
            f"x.roll({k})",
            f"torch.flip(x, {order[:k]})",
            f"x.permute(*{order})",
            f"torch.permute(x, {order})",
            f"x.transpose({d}, {e})",
            f"x.movedim({d}, {e})",
            f"x.rot90({k}, ({d}, {e}))",
            f"x.narrow({d}, {-min(k, n)}, 1)",
            f"x.select({d}, {n // 2})",
            f"x.repeat(*{counts})",
            f"torch.tile(x, {counts[1:]})",
            f"x.repeat_interleave({k}, dim={d})",
            f"x.unsqueeze({d}).squeeze({e})",
            f"x[..., None].expand(*{[-1] * x.ndim}, {k})",
            "x.expand(2, *x.shape).flatten(0, 1)",
            f"x.flatten({d}, {e})",
            f"x.unflatten({d}, (2, -1))",
            f"x.contiguous().view({n}, -1)",
        )
    )


def random_chain(seed, dtypes, *, steps=5, max_cells=3000):
    """A function of two tensors that returns two, its source, and its arguments."""
    rng = random.Random(seed)
    scope = {"torch": torch, "F": F, "rs": rs}
    shape = random_shape(rng, rng.randint(1, 4))
    while math.prod(shape) * 2 > max_cells:
        shape.pop()
    inputs = [random_tensor(rng, shape, rng.choice(dtypes)) for _ in range(2)]
    lines = [f"x = first = torch.cat([a, b], {rng.randrange(len(shape))})"]
    values = dict(zip("ab", inputs, strict=True))
    exec(lines[0], scope, values)
    for _ in range(rng.randint(1, steps)):
        for _ in range(20):
            text = _spelling(rng, values["x"])
            try:
                result = eval(text, scope, values)
            except (RuntimeError, IndexError, TypeError):
                continue
            if 0 < result.numel() <= max_cells and 0 < result.ndim < 7:
                values["x"] = result
                lines.append(f"x = {text}")
                break
    source = "\n    ".join(["def chain(a, b):", *lines, "return x, first[..., ::2]"])
    exec(source, scope)
    return scope["chain"], source, inputs
