"""The dialect of NumPy programs."""

import types

import ml_dtypes
import numpy as np
import restride as rs

from .writer import templates

FLOATS = ["float32", "float64", "float16"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
STEPS = ["", "", "", "", 2, -1, -2]
NUMBERS = """0 1 2 3 -1 300 0.0 -0.0 0.5 -2.5 0.1 1e5 1e-40 1e300 True dt dt np.inf np.nan
    np.float32(1.5) np.float64(0.3) np.int8(3) np.uint8(200) 2**40
    bfloat16(1.5) np.float16(0.1)""".split()
NO_MOVE = "items[1].strides"
SAME_SHAPE = ["np.roll({a}, {k}, {axis})", "np.flip({a}, {axis})", "{a} * {k}", "{a}.copy()"]

EXPRESSIONS = {
    "moves": templates("""
        {a}[{index}] ¦ {a}[{index}] ¦ {a}[{box}] ¦ {a}.T ¦ {a}.transpose({order}) ¦ -{a} ¦ +{a}
        np.roll({a}, {k}, {axis}) ¦ np.roll({a}, {k}) ¦ np.flip({a}, {axis}) ¦ np.rot90({a}, {k})
        {a}.reshape({reshaped}) ¦ {a}.ravel() ¦ {a}.flatten('F') ¦ {a}.copy() ¦ np.copy({a})
        np.concatenate([{a}, {c}], {axis}) ¦ np.stack([{a}, {c}, {a}], {axis}) ¦ {a}.squeeze()
        np.pad({a}, {width}) ¦ np.pad({a}, 1, 'wrap') ¦ np.pad({a}, ({width}, 1), 'edge')
        np.pad({a}, 1, 'reflect') ¦ np.pad({a}, (1, {width}), constant_values=3) ¦ np.tile({a}, 2)
        np.repeat({a}, 2, {axis}) ¦ np.broadcast_to({a}, (2, *{a}.shape)) ¦ {a}.astype('{dtype}')
        {a}.astype('{dtype}', copy=False) ¦ np.moveaxis({a}, {axis}, 0)
        np.array_split({a}, 2, {axis})[{width} % 2] ¦ np.hstack([{c}, {a}]) ¦ np.expand_dims({a}, 0)
        np.asarray({a}) ¦ np.ascontiguousarray({a}) ¦ np.asfortranarray({a}) ¦ np.array({a})
        rs.flip({a}, {axis}) ¦ rs.concat([{a}, {c}], {axis}) ¦ rs.pad({a}, 1, 'symmetric')
    """),
    "new moves": templates("""
        {a}[{at}{positions}] ¦ np.delete({a}, 0, {axis}) ¦ np.insert({a}, 1, 2, {axis})
        np.lib.stride_tricks.sliding_window_view({a}, 2, {axis}) ¦ np.block([{a}, {c}])
        np.zeros_like({a}) ¦ np.ones_like({a}, '{dtype}') ¦ np.full_like({a}, {s})
        np.append({a}, [1, 2]) ¦ np.array([{a}, {c}]) ¦ np.concatenate([{a}.ravel(), [0]])
    """),
    "gathers": templates("""
        {a}[{at}items[1] % {extent}] ¦ {a}[{at}table['i'] % {extent} - {extent}] ¦ {a}[items[1]]
        np.take({a}, items[1] % {extent}, {axis}) ¦ {a}.take(table['i']) ¦ {a}[{at}I % {extent}]
        rs.take({a}, table['i'] % {extent}, {axis}) ¦ rs.pad_stack([{a}[{box}], {c}])
    """),
    "arithmetic": templates("""
        {a} {op} {b} ¦ {a} {op} {b} ¦ {b} {op} {a} ¦ {a} {op} {s} ¦ {s} {op} {a} ¦ {a} {op} {c}
        {a} * {s} + {b} ¦ {a} - {t} * {c} ¦ {a} {comparison} {b} ¦ {a} {comparison} {s} ¦ ~{a}
        np.where({a} {comparison} {s}, {b}, {c}) ¦ np.where({a}, {s}, {b}) ¦ np.where({a}, 1, {t})
        np.maximum({a}, {b}) + 0 ¦ np.minimum({s}, {a}) + 0 ¦ np.clip({a}, {s}, {t}) + 0
        {a}.clip(None, {b}) + 0 ¦ {a} ** 2 ¦ {a} ** 0.5 ¦ {a} ** -1 ¦ np.sqrt({a}) ¦ np.square({a})
        {a} << {width} ¦ {a} >> {b} ¦ {a} << {b} ¦ np.logical_and({a}, {b}) ¦ np.logical_not({a})
        np.logical_or({a}, {s}) ¦ np.logical_xor({a}, {b}) ¦ np.diff({a}, axis={axis})
        sum([{a}, {b}, {c}]) ¦ np.add({a}, {b}, dtype='float64') ¦ np.abs({a}.real)
        {a}[{at}1:] - {c}[{at}:-1] ¦ {a}[{at}2:] + {a}[{at}:-2] - 2 * {a}[{at}1:-1]
    """),
    "ufuncs": templates("""
        np.exp({a}) ¦ np.tanh({a}) ¦ np.log({a}) ¦ np.sin({a}) ¦ np.floor({a}) ¦ np.isnan({a})
        np.hypot({a}, {b}) ¦ {a} ** {s} ¦ {s} ** {a} ¦ {a} ** {b} ¦ {a} // {b} ¦ {a} % {s}
        np.modf({a})[0] ¦ np.sign({a}) ¦ np.reciprocal({a}) ¦ np.logaddexp({a}, {s})
        np.isfinite({a}) ¦ np.radians({a}) ¦ np.rint({a}) ¦ np.gcd({a}, {b}) ¦ np.conj({a})
    """),
    "hand-overs": templates("""
        {a}.sum({axis}) ¦ {a}.sum() ¦ np.mean({a}, {axis}, keepdims=True) ¦ np.cumsum({a}, {axis})
        {a}[:9] @ {a}[:9].T ¦ np.sort({a}, {axis}) ¦ {a}[{a} > 1] ¦ {a}.diagonal() ¦ {a}.view()
        {a}.real ¦ np.array({a}.tolist()) ¦ np.einsum('...->...', {a}) ¦ {a}.flat[:]
        {a}.ravel('K') ¦ np.lib.stride_tricks.as_strided({a}) ¦ np.asarray(memoryview({a}))
        np.tril({a}[:9]) ¦ {a} + rng.random({a}.shape) ¦ np.roll({a}, rng.integers(5)) ¦ {g}[...]
        items[0] ¦ self.kept ¦ table['a'] ¦ identity({a})
        np.apply_along_axis(np.flip, {axis}, {a})
    """),
}

STATEMENTS = {
    "writes": templates("""
        {w}[{box}] = {c}[{box}] ¦ {w}[{index}] = {s} ¦ {w}[...] = {b} ¦ {w}[{index}] = {c}[{index}]
        {w} {op}= {b} ¦ {w} {op}= {s} ¦ {w}[{box}] {op}= {c}[{box}] ¦ {w}[{index}] {op}= {s}
        {w}[{at}1:] = {a}[{at}:-1] ¦ {w}[{at}1:] += {a}[{at}:-1] * {s} ¦ {w}[0] = {a}[-1]
        np.add({w}, {b}, out={a}) ¦ np.multiply({w}, {b}, {c}) ¦ np.negative({w}, out={c})
        np.copyto({w}, {b}, 'same_kind') ¦ {w}.fill({s}) ¦ {w}.sort({axis}) ¦ {w}[{a} > 1] = 0
        {w}[{c} < 1] = {s} ¦ {w}[{a}[..., 0] > 1] = {s} ¦ {w}[{c}] = {s}
        {w}.T[...] = {c}.T ¦ {w}.flat[0] = 1 ¦ np.add.at({w}, 0, 1) ¦ rs.flip({w}, out={c})
        {w}[{at}{positions}] = 7 ¦ np.stack([{w}[1:], {c}[1:]])[0, 0] = 2 ¦ {w} **= 2
        for i in range(len({w}) % 5):\\n    {a}[i] = np.roll({a}[i], i)
        np.add({w}, 1, out={a}, where={c} > 0) ¦ np.sqrt({w}, out={a})
    """),
    "captured": templates("""
        {g}[...] = 5 ¦ {g}[0] += 1 ¦ {g}.fill(2) ¦ G[...] = {a} ¦ np.add(H, 1, out=H)
        {v} = {a} {op} {g} ¦ {v} = np.concatenate([{g}, {a}]) ¦ I[...] += 1
    """),
    "escapes": templates("""
        self.kept = {e} ¦ items.append({e}) ¦ items[0] = {e} ¦ table['a'] = {e} ¦ log.append({e})
        table['b'] = [{a}, ({e},)] ¦ identity(np).asarray({w})[...] = 3 ¦ {v} = {a}.__array__()[...]
        hidden.append({e}) ¦ {v} = None ¦ self.count += 1 ¦ items[1][0] += 1
    """),
    "questions": templates("""
        log.append(({a}.shape, {a}.dtype, {a}.size, {a}.nbytes, isinstance({a}, np.ndarray)))
        log.append(({a}.flags.c_contiguous, {a}.flags.f_contiguous, {a}.flags.writeable))
        log.append(np.shares_memory({a}, {n})) ¦ log.append({a} is {n}) ¦ log.append(len({a}))
        log.append(np.isscalar({a})) ¦ log.append({a}.item(0)) ¦ log.append(int({a}.argmax()))
    """),
    "control": templates("""
        if {a}.sum() > 0:\\n    {body} ¦ for _ in range(3):\\n    {body}
        with np.errstate(all='raise'):\\n    {body} ¦ with np.errstate(all='ignore'):\\n    {body}
        for _ in range(70):\\n    {w} = np.roll({a}, 1) - {a}
    """),
}


def is_array(value):
    return isinstance(value, (np.ndarray, np.generic))


def casts(x):
    if x.dtype.kind == "c":
        return ["complex64", "complex128"]
    return [*FLOATS, *FLOATS, "bool", "complex128", *(INTEGERS if x.dtype.kind in "biu" else ())]


def random_cells(rng, shape, dtype, awkward):
    """Small numbers. If `awkward`, also fractions and the ends of the dtype's range."""
    dtype = np.dtype(dtype)
    cells = rng.integers(-4, 9, shape).astype(dtype)
    if not awkward or dtype.kind == "b":
        return cells
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        rare = np.array([info.min, info.max, info.max // 3, 64, 31], dtype)
    else:
        info = ml_dtypes.finfo(dtype)
        cells = (cells + rng.random(shape) * (rng.random(shape) < 0.7)).astype(dtype)
        rare = [np.nan, np.inf, -np.inf, -0.0, info.max, info.smallest_subnormal, -info.tiny]
        rare = np.array(rare, dtype)
    return np.where(rng.random(shape) < 0.1, rng.choice(rare, shape), cells).astype(dtype)


class Setting:
    """The shapes, dtypes and layouts of a program's arrays."""

    def __init__(self, rng):
        size = rng.random()
        extents, most_axes = ((1, 2, 3, 4, 5, 6), 4) if size < 0.6 else ((2, 3, 9, 17, 37), 3)
        self.shape = tuple(rng.choice(extents) for _ in range(rng.choice((1, 2, 2, 3, most_axes))))
        if size > 0.93:
            self.shape = rng.choice(((130, 131), (3, 70, 90), (3000,), (64, 256), (90, 70, 3)))
        self.max_cells = 4 * int(np.prod(self.shape)) + 2000
        usual = rng.choice(self.dtypes())
        self.types = [usual if rng.random() < 0.7 else rng.choice(self.dtypes()) for _ in range(6)]
        self.layouts = [rng.choice(("dense",) * 5 + ("transposed", "strided")) for _ in range(3)]
        self.overlap = rng.choice((None,) * 6 + ("same", "view"))
        self.awkward = rng.random() < 0.6
        self.seed = rng.getrandbits(32)

    def dtypes(self):
        return FLOATS[:2] * 5 + FLOATS + INTEGERS + ["bool", "complex64", ml_dtypes.bfloat16]

    def array(self, rng, shape, dtype):
        return random_cells(rng, shape, dtype, self.awkward)

    def indices(self, rng, shape):
        return rng.integers(0, 3, shape).astype("int64" if self.seed % 4 else "int32")

    def laid_out(self, rng, dtype, layout):
        if layout == "transposed":
            swapped = list(self.shape)
            swapped[0], swapped[-1] = swapped[-1], swapped[0]
            return self.array(rng, swapped, dtype).swapaxes(0, -1)
        if layout == "strided":
            return self.array(rng, (*self.shape[:-1], 2 * self.shape[-1]), dtype)[..., ::2]
        return self.array(rng, self.shape, dtype)

    def scope(self, call):
        """The arguments and globals of one call, all of them new."""
        rng = np.random.default_rng([self.seed, call])
        x, y, z = (
            self.laid_out(rng, *pair) for pair in zip(self.types, self.layouts, strict=False)
        )
        shape, types_ = self.shape, self.types
        return {
            "x": x,
            "y": y,
            "z": {None: z, "same": x, "view": x[...]}[self.overlap],
            "self": types.SimpleNamespace(
                w=self.array(rng, shape[-1:], types_[3]),
                kept=self.array(rng, shape, types_[1]),
                count=0,
            ),
            "items": [self.array(rng, shape, types_[4]), self.indices(rng, 5)],
            "table": {"a": self.array(rng, shape[-1:], types_[0]), "i": self.indices(rng, (2, 3))},
            "dt": 0.25 + call / 3,
            "G": self.array(rng, shape, types_[5]),
            "H": self.array(rng, (1,) * len(shape), types_[0]),
            "I": self.indices(rng, 4),
            "log": [],
            "hidden": Hidden(),
            "identity": lambda value: value,
            "rng": rng,
            "bfloat16": ml_dtypes.bfloat16,
            "np": np,
            "rs": rs,
        }


class Hidden:
    """Keeps values where restride does not look for them when a call ends."""

    def __init__(self):
        values = []
        self.append = values.append
        self.values = lambda: values


def as_numpy(x):
    return np.asarray(x)


def facts(x):
    """All that is compared but the cells and the order in memory."""
    return x.__class__, x.dtype, x.shape


def finish(result, scope):
    """What more there is to compare after a call."""
    return scope["rng"].random()
