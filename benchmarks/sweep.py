"""Seeded random cases, to find the shapes on which restride is slow."""

import itertools
import math
import random
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .case import LINE_BYTES, Case, Group, Input
from .graph import Node, trace

_DTYPES = ("uint8", "int8", "float16", "int16", "float32", "int32", "float64", "complex128")
_LONGEST_ROW = 4096

# A step wraps an expression, whose value it is given too, in one more operator.
Step = Callable[[random.Random, str, Node], str]


def _log_uniform(rng: random.Random, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _side(rng: random.Random, high: float) -> int:
    side = _log_uniform(rng, 1, max(high, 1))
    return 2 ** round(math.log2(side)) if rng.random() < 0.5 else int(side) | 1


def _axis(rng: random.Random, x: Node) -> int:
    """Half the time the last, where short rows hurt."""
    return x.ndim - 1 if rng.random() < 0.5 else rng.randrange(x.ndim)


def _slice(rng: random.Random, text: str, x: Node) -> str:
    axis = rng.choice(
        [x.ndim - 1] * (x.shape[-1] > 1) + [a for a in range(x.ndim) if x.shape[a] > 1]
    )
    n = x.shape[axis]
    length = rng.randint(max(n // 4, 1), n - 1)
    start = rng.randint(0, n - length)
    window = f"{start}:{start + length}"
    return f"{text}[{':, ' * axis}{rng.choice([window, window, '::2', '::3', '::-1'])}]"


def _concat(rng: random.Random, text: str, x: Node) -> str:
    return f"np.concatenate([{text}, {rng.choice(['', '-'])}{text}], {_axis(rng, x)})"


def _pad(rng: random.Random, text: str, x: Node) -> str:
    axes = {_axis(rng, x) for _ in range(rng.randint(1, 3))}
    width = rng.choice([1, 1, 2, 3, 8])
    widths = tuple((width, width) if axis in axes else (0, 0) for axis in range(x.ndim))
    mode = rng.choice(["constant", "edge", "reflect", "symmetric", "wrap"])
    return f"np.pad({text}, {widths}, '{mode}')"


def _roll(rng: random.Random, text: str, x: Node) -> str:
    axis = _axis(rng, x)
    return f"np.roll({text}, {rng.randint(1, max(x.shape[axis] - 1, 1))}, {axis})"


def _tile(rng: random.Random, text: str, x: Node) -> str:
    counts = [1] * x.ndim
    counts[_axis(rng, x)] = rng.randint(2, 4)
    return f"np.tile({text}, {tuple(counts)})"


def _transpose(rng: random.Random, text: str, x: Node) -> str:
    axes = list(range(x.ndim))
    while axes == sorted(axes):
        rng.shuffle(axes)
    return f"{text}.transpose{tuple(axes)}"


_STEPS: dict[str, Step] = {
    "pad": _pad,
    "roll": _roll,
    "tile": _tile,
    "transpose": _transpose,
    "neg": lambda rng, text, x: f"(-{text})",
    "repeat": lambda rng, text, x: f"np.repeat({text}, {rng.randint(2, 4)}, {_axis(rng, x)})",
    "astype": lambda rng, text, x: f"{text}.astype(np.float32, order='C')",
    "concat": _concat,
}
_KINDS = [*_STEPS, "concat", "stack", "pad", "slice", "slice", *["chain"] * 4]


def _input(rng: random.Random, nbytes: float) -> Input:
    dtype = np.dtype(rng.choice(_DTYPES))
    cells = nbytes / dtype.itemsize
    shape = [_side(rng, min(_LONGEST_ROW, cells / 4))]
    for _ in range(rng.randint(0, 2)):
        shape.insert(0, _side(rng, min(512, cells / math.prod(shape) / 2)))
    shape.insert(0, max(round(cells / math.prod(shape)), 2))
    whole_cells = dtype.itemsize * rng.randrange(1, LINE_BYTES // dtype.itemsize)
    offset = rng.choice([0, 0, 0, 16, 16, whole_cells, whole_cells, rng.randrange(LINE_BYTES)])
    return Input(dtype.name, tuple(shape), offset_bytes=offset)


def _draw(rng: random.Random, kind: str, name: str, input_bytes: float) -> Case:
    group: Group = "chain" if kind == "chain" else "transpose" if kind == "transpose" else "single"
    x = _input(rng, input_bytes)

    def case(expression: str, **inputs: Input) -> Case:
        return Case(name, group, "random", expression, inputs or {"x": x})

    def then(step: Step, text: str) -> str:
        return step(rng, text, trace(case(text)))

    if kind in ("concat", "stack"):
        axis = _axis(rng, trace(case("x")))
        if kind == "concat" and rng.random() < 0.5:
            shape = (*x.shape[:axis], _side(rng, 2 * x.shape[axis]), *x.shape[axis + 1 :])
            return case(f"np.concatenate([a, b], {axis})", a=x, b=Input(x.dtype, shape))
        xs = Input(x.dtype, x.shape, rng.choice([2, 2, 3, 4, 5, 8, 24]), x.offset_bytes)
        call = (
            f"stack(xs, {axis + rng.randint(0, 1)})"
            if kind == "stack"
            else f"concatenate(xs, {axis})"
        )
        return case(f"np.{call}", xs=xs)

    is_strided = kind == "slice" or rng.random() < (0.6 if kind == "chain" else 0.25)
    text = then(_slice, "x") if is_strided else "x"
    if kind != "slice":
        for step in rng.sample(list(_STEPS), rng.randint(2, 3)) if kind == "chain" else [kind]:
            text = then(_STEPS[step], text)
    return case(text)


def random_case(seed: int, min_bytes: int, max_bytes: int) -> Case:
    """Its output's size is log-uniform between the bounds."""
    rng = random.Random(seed)
    kind = rng.choice(_KINDS)
    wanted = _log_uniform(rng, min_bytes, max_bytes)
    low, high = max(wanted / 1.5, min_bytes / 1.1), min(wanted * 1.5, max_bytes * 1.1)
    while True:
        # The same draw twice: the first tells how much the operators grow their input.
        state, name = rng.getstate(), f"{kind}_{seed}"
        growth = trace(_draw(rng, kind, name, wanted)).nbytes / wanted
        rng.setstate(state)
        case = _draw(rng, kind, name, wanted / growth)
        root = trace(case)
        drops_imaginary_part = any(
            node.op == "astype" and node.operands[0].dtype.kind == "c" for node in root.walk()
        )
        if low <= root.nbytes <= high and not drops_imaginary_part:
            return case


def short_rows_case(seed: int, min_bytes: int, max_bytes: int) -> Case:
    """A pad of one to three axes, or a concat of up to 48 inputs, with rows of 8 to 400 bytes."""
    rng = random.Random(seed)
    dtype = np.dtype(rng.choice(["uint8", "float16", "float32", "float32", "float64"]))
    cells = _log_uniform(rng, min_bytes, max_bytes) / dtype.itemsize

    def row() -> int:
        return max(2, round(_log_uniform(rng, 8, 400) / dtype.itemsize))

    if rng.random() < 0.5:
        axes, length = rng.randint(1, 3), row()
        width = min(rng.choice([1, 1, 2, 3]), length - 1)
        sides = [min(length, 64)] * (axes - 1) + [length]
        batch = max(round(cells / math.prod(side + 2 * width for side in sides)), 1)
        mode = rng.choice(["constant", "constant", "edge", "reflect", "wrap"])
        expression = f"np.pad(x, {((0, 0), *[(width, width)] * axes)}, '{mode}')"
        x = Input(dtype.name, (batch, *sides))
        return Case(f"pad{axes}d_{seed}", "single", "random", expression, {"x": x})
    if rng.random() < 1 / 3:
        count, length = rng.randint(6, 48), row()
        xs = Input(dtype.name, (round(cells / count / length), length), count)
        return Case(f"many_{seed}", "single", "random", "np.concatenate(xs, 1)", {"xs": xs})
    lengths = {name: row() for name in "abcd"[: rng.choice([2, 2, 3, 4])]}
    rows = round(cells / sum(lengths.values()))
    inputs = {name: Input(dtype.name, (rows, length)) for name, length in lengths.items()}
    expression = f"np.concatenate([{', '.join(inputs)}], 1)"
    return Case(f"concat_{seed}", "single", "random", expression, inputs)


def permutation_case(seed: int, min_bytes: int, max_bytes: int) -> Case:
    """A transposition of float32 of rank 2 to 6, in which no two axes stay neighbours.

    Half of the cases have sides that are whole cache lines, where they are long enough.
    """
    rng = random.Random(seed)
    rank, cells = 2 + seed % 5, _log_uniform(rng, min_bytes, max_bytes) / 4
    weights = [rng.uniform(1, 2.2) for _ in range(rank)]
    granule = rng.choice([1, LINE_BYTES // 4])

    def rounded(side: float) -> int:
        return granule * round(side / granule) if side > granule else max(round(side), 2)

    shape = [rounded(cells ** (weight / sum(weights))) for weight in weights]
    longest = shape.index(max(shape))
    shape[longest] = rounded(shape[longest] * cells / math.prod(shape))
    axes = list(range(rank))
    while any(b == a + 1 for a, b in itertools.pairwise(axes)):
        rng.shuffle(axes)
    x = Input("float32", tuple(shape))
    return Case(f"rank{rank}_{seed}", "transpose", "random", f"x.transpose{tuple(axes)}", {"x": x})


@dataclass(frozen=True)
class Family:
    """A kind of random case, how many of which sizes to draw, and their target efficiency."""

    draw: Callable[[int, int, int], Case]
    count: int
    min_mib: float
    max_mib: float
    target: float


FAMILIES = {
    "any": Family(random_case, 400, 4 / 1024, 256, 0.8),
    "short": Family(short_rows_case, 60, 1, 48, 0.75),
    "permutation": Family(permutation_case, 20, 180, 200, 0.7),
}
