"""NumPy, with the departures that restride documents. Nothing here calls restride."""

import numpy as np

from . import dtypes


def pad(x, widths, mode="constant", **constants):
    """A negative width crops: before wrapping, and after padding in the other modes."""
    if x.ndim == 0:
        return x

    def crop(y):
        ends = zip(widths, y.shape, strict=True)
        return y[tuple(slice(max(-b, 0), max(n + min(a, 0), 0)) for (b, a), n in ends)]

    growth = [(max(before, 0), max(after, 0)) for before, after in widths]
    if mode == "wrap":
        return np.pad(crop(x), growth, mode)
    return crop(np.pad(x, growth, mode, **constants))


def neg(x):
    # Some releases of NumPy misread a strided input, and `-` would reuse a large copy, byte order
    # and all.
    return np.asarray(np.negative(x.copy()))


def _saturate(x, dtype):
    limits = np.iinfo(dtype)
    whole = np.trunc(x.astype(np.float64))
    high, low = whole >= float(limits.max + 1), whole < limits.min
    result = np.where(high | low | np.isnan(whole), 0, whole).astype(dtype)
    result[high], result[low] = limits.max, limits.min
    return result


def astype(x, dtype):
    """Floats saturate an integer type, and reach bfloat16 and the fp8 types through float32."""
    dtype = np.dtype(dtype)
    if x.dtype == dtype:
        return x
    if x.dtype.kind == "c" and dtype.kind not in "bc":
        x = np.asarray(x.real)
    with np.errstate(all="ignore"):
        if x.dtype not in dtypes.STANDARD or dtype not in dtypes.STANDARD:
            x = x.astype(np.float32)
        if x.dtype.kind == "f" and dtype.kind in "iu":
            return _saturate(x, dtype)
        return x.astype(dtype)


def dynamic_slice(x, starts, sizes):
    window = []
    for start, size, extent in zip(map(int, starts), sizes, x.shape, strict=True):
        start = min(max(start + extent if start < 0 else start, 0), extent - size)
        window.append(slice(start, start + size))
    return x[(*window, ...)]
