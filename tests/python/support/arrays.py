"""Random arrays with awkward layouts, and comparison bit for bit."""

import math

import numpy as np

from . import dtypes

_NOISE = np.random.default_rng(0).integers(0, 256, 1 << 21, np.uint8)


def noise(rng, nbytes):
    if nbytes > _NOISE.size:
        return np.random.default_rng(rng.getrandbits(32)).integers(0, 256, nbytes, np.uint8)
    start = rng.randint(0, _NOISE.size - nbytes)
    return _NOISE[start : start + nbytes].copy()


def random_shape(rng, max_cells=2000):
    """Short axes, sometimes an empty one, and often one that is longer than a few vectors."""
    shape = [rng.choice((1, 2, 2, 3, 3, 4, 5, 6, 8)) for _ in range(rng.choice((1, 2, 2, 3, 3, 4)))]
    for _ in range(2):
        axis = rng.randrange(len(shape))
        room = max_cells * shape[axis] // math.prod(shape)
        if room > 8 and rng.random() < 0.5:
            extent = round(8 * (room / 8) ** rng.random())
            shape[axis] = extent if rng.random() < 0.6 else 1 << extent.bit_length() - 1
    accident = rng.random()
    if accident < 0.03:
        shape[rng.randrange(len(shape))] = 0
    return () if accident > 0.98 else tuple(shape)


def random_layout(rng, shape, itemsize, may_broadcast):
    """Strides, the offset of the first cell, and the number of bytes spanned."""
    style = rng.random()
    axes = list(range(len(shape)))
    if style > 0.6:
        rng.shuffle(axes)
    strides, first, span = [0] * len(shape), 0, itemsize
    for axis in reversed(axes):
        stride = span
        if 0.35 < style < 0.9 and rng.random() < 0.5:
            gaps = (span, 2 * span, itemsize, 1) if span < 1 << 16 else (itemsize, 1)
            stride = rng.choice((1, 1, -1)) * (span + rng.choice((0, *gaps)))
            if may_broadcast and rng.random() < 0.15:
                stride = 0
        strides[axis] = stride
        reach = abs(stride) * max(shape[axis] - 1, 0)
        first += reach if stride < 0 else 0
        span = max(span + reach, abs(stride) * shape[axis])
    return strides, first, span


def random_view(rng, shape, dtype, *, memory=None, may_broadcast=True):
    """An array of random bits. Its `base` is `memory`, or else new bytes with margins."""
    strides, first, span = random_layout(rng, shape, dtype.itemsize, may_broadcast)
    offset = first + rng.choice((0, 0, 16, dtype.itemsize, rng.randrange(64)))
    if memory is None:
        memory = noise(rng, span + 128)
    x = np.ndarray(shape, dtype, memory, offset, strides)
    if dtype.kind == "b":
        memory &= 1
    elif dtype.kind == "U":
        x[...] = np.strings.mod("%d", noise(rng, x.size).reshape(shape))
    elif dtype.itemsize == 1 and dtype in dtypes.SUB_BYTE:
        memory &= (1 << dtypes.bit_count(dtype)) - 1
    return x


def cells(x):
    """The same memory as opaque cells, which NumPy copies without looking at them."""
    return x.view(f"V{x.dtype.itemsize}")


def _bytes(x, any_nan):
    if any_nan and x.dtype in dtypes.CASTABLE and x.dtype.kind not in "biu":
        x = x.flatten()
        x = x.view(x.real.dtype) if x.dtype.kind == "c" else x
        with np.errstate(invalid="ignore"):
            x[np.isnan(x)] = np.nan
    if x.dtype.itemsize == 1 and x.dtype in dtypes.SUB_BYTE:
        x = x.view(np.uint8) & (1 << dtypes.bit_count(x.dtype)) - 1
    return cells(x).tobytes()


def assert_same(actual, expected, *, any_nan=False):
    """Bit for bit. Only a cast may change a NaN's bits, so only its tests set `any_nan`."""
    expected = np.asarray(expected)
    assert type(actual) is np.ndarray, type(actual)
    assert actual.shape == expected.shape, f"shape {actual.shape}, not {expected.shape}"
    assert actual.dtype == expected.dtype, f"dtype {actual.dtype}, not {expected.dtype}"
    got, wanted = _bytes(actual, any_nan), _bytes(expected, any_nan)
    if got != wanted:
        wrong = np.flatnonzero(np.frombuffer(got, np.uint8) != np.frombuffer(wanted, np.uint8))
        index = tuple(map(int, np.unravel_index(wrong[0] // actual.itemsize, actual.shape)))
        raise AssertionError(
            f"{wrong.size} of {len(got)} bytes differ; cell {index} is {actual[index]!r}, "
            f"not {expected[index]!r}"
        )
