"""Random applications of each operator, as source text with the result that NumPy gives.

A step takes a chain and one of its variables. It returns its spellings, of which the first is
restride's where there is one, and the expected result; or None if it does not apply.
"""

import math

import numpy as np

from . import dtypes, reference

MODES = ("constant", "edge", "reflect", "symmetric", "wrap")


def _axis(rng, rank):
    return rng.randrange(-rank, rank)


def _axes(rng, rank):
    return tuple(a - rng.choice((0, rank)) for a in rng.sample(range(rank), rng.randint(1, rank)))


def _range(rng, extent):
    step = rng.choice((None, None, None, 1, -1, -1, 2, 2, 3, -2, 5))
    if rng.random() < 0.05:
        return slice(rng.randint(-extent - 2, extent + 2), rng.randint(-extent - 2, extent), step)
    low = rng.randint(0, extent // 2)
    high = rng.randint(low + 1, max(extent, low + 1))
    start, stop = (high - 1, low - 1 - extent) if step and step < 0 else (low, high)
    return slice(rng.choice((start, start, None)), rng.choice((stop, stop, None)), step)


def _index_text(item):
    if isinstance(item, slice):
        return ":".join("" if n is None else str(n) for n in (item.start, item.stop, item.step))
    return "..." if item is ... else str(item)


def slice_(chain, rng, v, x):
    if x.ndim == 0:
        return None
    axes = _axes(rng, x.ndim)
    index = [slice(None)] * x.ndim
    for axis in axes:
        index[axis] = _range(rng, x.shape[axis])
    starts, stops, steps = ([getattr(index[a], f) for a in axes] for f in ("start", "stop", "step"))
    return [
        f"rs.slice({v}, {starts}, {stops}, {axes}, {steps})",
        f"{v}[{', '.join(map(_index_text, index))}]",
    ], x[tuple(index)]


def dynamic_slice(chain, rng, v, x):
    sizes = tuple(rng.randint(min(n, 1), n) for n in x.shape)
    starts = np.array([rng.randint(-min(n, 60) - 2, min(n, 60) + 2) for n in x.shape], np.int64)
    starts = starts.astype(rng.choice(dtypes.INTEGERS))
    call = f"rs.dynamic_slice({v}, {chain.add_input(starts)}, {sizes})"
    return [call], reference.dynamic_slice(x, starts, sizes)


def _partners(chain, rng, v, x, free_axis):
    """Variables to join, among them `v`: new inputs, and earlier ones whose shape fits."""

    def fits(y):
        if y.ndim != x.ndim or y.dtype != x.dtype:
            return False
        return all(a == free_axis or n == x.shape[a] for a, n in enumerate(y.shape))

    known = [name for name, y in chain.values.items() if fits(y)]
    names = [v]
    for _ in range(rng.choice((0, 1, 1, 1, 2, 2, 3, 7))):
        if rng.random() < 0.5:
            names.append(rng.choice(known))
            continue
        shape = list(x.shape)
        if free_axis is not None:
            shape[free_axis] = rng.choice((shape[free_axis], 0, 1, 1, 2, 3, 5))
        mixes = chain.casts and x.dtype in dtypes.STANDARD and rng.random() < 0.15
        names.append(chain.new_input(shape, rng.choice(dtypes.STANDARD) if mixes else x.dtype))
        chain.has_cast |= mixes
    rng.shuffle(names)
    return f"[{', '.join(names)}]", [chain.values[name] for name in names]


def concat(chain, rng, v, x):
    if x.ndim == 0:
        return None
    axis = _axis(rng, x.ndim)
    names, arrays = _partners(chain, rng, v, x, axis % x.ndim)
    spellings = [f"{f}({names}, {axis})" for f in ("rs.concat", "np.concatenate")]
    for f, joined_axis, min_rank in (("vstack", 0, 2), ("hstack", 1, 2), ("dstack", 2, 3)):
        if axis == joined_axis and x.ndim >= min_rank:
            spellings.append(f"np.{f}({names})")
    return spellings, np.concatenate(arrays, axis)


def stack(chain, rng, v, x):
    axis = _axis(rng, x.ndim + 1)
    names, arrays = _partners(chain, rng, v, x, None)
    return [f"{m}.stack({names}, {axis})" for m in ("rs", "np")], np.stack(arrays, axis)


def split(chain, rng, v, x):
    if x.ndim == 0:
        return None
    axis = _axis(rng, x.ndim)
    extent = x.shape[axis]
    how = rng.choice([n for n in (1, 2, 3, 4) if extent % n == 0])
    if rng.random() < 0.5:
        how = sorted(rng.randint(0, extent) for _ in range(rng.randint(1, 3)))
    parts = np.split(x, how, axis)
    i = rng.choice([i for i, part in enumerate(parts) if part.size] or [0])
    functions = ("rs.split", "np.split", "np.array_split")
    return [f"{f}({v}, {how}, {axis})[{i}]" for f in functions], parts[i]


def _widths(rng, extent, mode):
    if rng.random() < 0.35 or (extent == 0 and mode != "constant"):
        return (0, 0)
    before, after = (rng.choice((0, 1, 1, 2, 3, rng.randint(0, 2 * extent + 2))) for _ in "ba")
    if extent > 1 and rng.random() < 0.15:
        crop = rng.randint(1, extent - 1)
        return rng.choice([(-crop, after), (before, -crop), (-(crop // 2), crop // 2 - crop)])
    return (before, after)


def pad(chain, rng, v, x):
    if x.ndim == 0:
        return None
    takes_numbers = x.dtype in dtypes.CASTABLE or x.dtype in dtypes.SWAPPED
    mode = rng.choice(MODES if takes_numbers else MODES[1:])
    widths = tuple(_widths(rng, extent, mode) for extent in x.shape)
    if math.prod(n + b + a for n, (b, a) in zip(x.shape, widths, strict=True)) > chain.max_cells:
        return None
    constants = {}
    if mode == "constant" and rng.random() < 0.6:
        pairs = tuple((rng.randint(0, 9), rng.randint(0, 9)) for _ in x.shape)
        constants["constant_values"] = rng.choice((pairs, pairs[0], pairs[0][0]))
    text = f"{v}, {widths}, {mode!r}" + "".join(f", {k}={c}" for k, c in constants.items())
    modules = ("rs",) if min(map(min, widths)) < 0 else ("rs", "np")
    return [f"{m}.pad({text})" for m in modules], reference.pad(x, widths, mode, **constants)


def neg(chain, rng, v, x):
    if x.dtype not in dtypes.SIGNED:
        return None
    return [f"rs.neg({v})", f"-{v}", f"np.negative({v})"], reference.neg(x)


def abs_(chain, rng, v, x):
    if x.dtype not in dtypes.SIGNED or x.dtype.kind == "c":  # A complex one may be 1 ulp off.
        return None
    return [f"rs.abs({v})", f"abs({v})", f"np.abs({v})"], np.abs(x.copy())


def astype(chain, rng, v, x):
    if x.dtype not in dtypes.CASTABLE or not chain.casts:
        return None
    dtype = rng.choice(dtypes.COMPLEX if x.dtype.kind == "c" else dtypes.CASTABLE)
    chain.has_cast = True
    text = repr(dtype.name)
    return [f"rs.astype({v}, {text})", f"{v}.astype({text})"], reference.astype(x, dtype)


def flip(chain, rng, v, x):
    axes = rng.choice((_axis(rng, x.ndim), _axes(rng, x.ndim), None)) if x.ndim else None
    return [f"{m}.flip({v}, {axes})" for m in ("rs", "np")], np.flip(x, axes) if x.ndim else x


def roll(chain, rng, v, x):
    shift, axes = rng.randint(-x.size - 1, x.size + 1), None
    if x.ndim and rng.random() < 0.85:
        axes = tuple(_axis(rng, x.ndim) for _ in range(rng.randint(1, 3)))
        shift = rng.choice((shift, tuple(rng.randint(-9, 9) for _ in axes)))
    return [f"{m}.roll({v}, {shift}, {axes})" for m in ("rs", "np")], np.roll(x, shift, axes)


def tile(chain, rng, v, x):
    counts = tuple(rng.choice((1, 1, 2, 3)) for _ in range(rng.randint(1, x.ndim + 1)))
    return [f"{m}.tile({v}, {counts})" for m in ("rs", "np")], np.tile(x, counts)


def repeat(chain, rng, v, x):
    count = rng.choice((1, 2, 2, 3, 4, 7))
    axis = _axis(rng, x.ndim) if x.ndim and rng.random() < 0.9 else None
    spellings = [f"{m}.repeat({v}, {count}, {axis})" for m in ("rs", "np")]
    return [*spellings, f"{v}.repeat({count}, {axis})"], np.repeat(x, count, axis)


def transpose(chain, rng, v, x):
    axes = tuple(rng.sample(range(x.ndim), x.ndim))
    spellings = [f"{m}.transpose({v}, {axes})" for m in ("rs", "np")]
    return [*spellings, f"{v}.transpose({axes})"], x.transpose(axes)


def broadcast_to(chain, rng, v, x):
    new_axes = [rng.randint(1, 3)] * rng.randint(0, 1)
    shape = (*new_axes, *(rng.randint(1, 5) if n == 1 else n for n in x.shape))
    return [f"{m}.broadcast_to({v}, {shape})" for m in ("rs", "np")], np.broadcast_to(x, shape)


def copy(chain, rng, v, x):
    return [f"rs.copy({v})", f"np.copy({v})", f"{v}.copy()"], x


def reshape(chain, rng, v, x):
    """To random divisors, which seldom respect the old axes."""
    shape, rest = [], x.size
    for _ in range(rng.randint(0, 3) if rest else 0):
        shape.append(rng.choice([n for n in range(1, min(rest, 40) + 1) if rest % n == 0]))
        rest //= shape[-1]
    shape.insert(rng.randint(0, len(shape)), rng.choice((rest, -1)))
    return [f"{v}.reshape({shape})", f"np.reshape({v}, {shape})"], x.reshape(shape)


def index(chain, rng, v, x):
    items = [
        rng.randrange(-n, n) if n and rng.random() < 0.25 else _range(rng, n)
        for n in x.shape[: rng.randint(0, x.ndim)]
    ]
    if rng.random() < 0.5:
        items.insert(rng.randint(0, len(items)), None)
    items.append(...)
    return [f"{v}[{', '.join(map(_index_text, items))}]"], x[tuple(items)]


def relative(chain, rng, v, x):
    """NumPy's everyday relatives of the operators."""
    if x.ndim < 2:
        return None
    a, b = rng.sample(range(x.ndim), 2)
    text = rng.choice(
        [
            f"{v}.T",
            f"{v}.ravel()",
            f"{v}.flatten()",
            f"{v}.swapaxes({a}, {b})",
            f"np.moveaxis({v}, {a}, {b})",
            f"np.expand_dims({v}, {a})",
            f"np.squeeze({v})",
            f"np.fliplr({v})",
            f"np.flipud({v})",
            f"np.rot90({v}, {rng.randint(-1, 4)}, ({a}, {b}))",
            f"np.array_split({v}, {rng.randint(2, 4)}, {a})[1]",
            f"np.ascontiguousarray({v})",
            f"np.fft.fftshift({v}, {rng.choice((a, None))})",
        ]
    )
    return [text], eval(text, {"np": np, v: x})


EAGER = [
    *(slice_, dynamic_slice, concat, stack, split, pad, neg, abs_, astype),
    *(flip, roll, tile, repeat, transpose, broadcast_to, copy),
]
ALL = [*EAGER, reshape, index, relative]
