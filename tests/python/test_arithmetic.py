"""Arithmetic in a fused function: its bits, its passes, its warnings and its errors."""

import operator
import re
import runpy
import warnings
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import restride as rs
import scipy.special
import torch
from support.programs.on_arrays import FLOATS, INTEGERS, random_cells
from support.programs.on_tensors import as_numpy

PROGRAMS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/programs/plain.py"))

ANY = """a + b, a * b, 3 * a, a + 3, a == b, a != b, a < b, a <= 2, 2 < a, a >= b,
    xp.maximum(a; b) + 0, xp.minimum(a; b) + 0, xp.where(a > b; a; b), xp.logical_xor(a; b),
    xp.logical_not(a), a / b"""
SIGNED = "a - b, 3 - a, a ** 2, a / 3, 3 / a, xp.clip(a; 1; 5), xp.diff(a), a * a - b * b + a * 2"
BITS = "a & b, a | b, a ^ b, ~a"
SHIFTS = "a << b, a >> b, a << 3, a >> 2"


def fused(function):
    """Even where the arrays are too small to gain from it."""
    result = rs.fuse(function)
    result._record_always()
    return result


def bits(x):
    cells = np.array(as_numpy(x) if isinstance(x, torch.Tensor) else x)
    if cells.dtype.kind not in "biu":
        cells[np.isnan(cells)] = np.nan
    return cells.dtype, cells.shape, cells.tobytes()


def assert_fuses(function, *arguments, passes=1):
    with np.errstate(all="ignore"):
        explanation = fused(function).explain(*arguments)
        assert (explanation.passes, explanation.hand_overs) == (passes, 0), explanation
        assert bits(fused(function)(*arguments)) == bits(function(*arguments))


def operands(dtype, length, library=np):
    rng = np.random.default_rng(length)
    dtype = ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype
    arrays = [random_cells(rng, (length,), dtype, awkward=True) for _ in range(2)]
    if library is np:
        return arrays
    if dtype is ml_dtypes.bfloat16:
        return [torch.from_numpy(x.view("int16")).view(torch.bfloat16) for x in arrays]
    return [torch.from_numpy(x) for x in arrays]


@pytest.mark.parametrize(
    ("library", "dtype"),
    [(np, dtype) for dtype in [*FLOATS, *INTEGERS, "bool"]]
    + [(torch, dtype) for dtype in [*FLOATS, *INTEGERS[:5], "bfloat16", "bool"]],
)
@pytest.mark.parametrize("length", [7, 1001])
def test_each_operation_is_one_pass_with_the_librarys_bits(library, dtype, length):
    lists = [ANY, BITS] if dtype == "bool" else [ANY, SIGNED, *[BITS, SHIFTS] * (dtype in INTEGERS)]
    for text in ", ".join(lists).split(","):
        function = eval(f"lambda a, b: {text.strip().replace(';', ',')}", {"xp": library})
        assert_fuses(function, *operands(dtype, length, library))


@pytest.mark.parametrize("dtype", ["float32", "complex64", ml_dtypes.bfloat16])
def test_a_bfloat16_scalar(dtype):
    assert_fuses(lambda a, s: a * s, np.arange(100).astype(dtype), ml_dtypes.bfloat16(1.5))


def test_bfloat16_arrays():
    assert_fuses(lambda a, b: (a + b) * a - b / a, *operands("bfloat16", 1001))


UFUNCS = [
    ufunc
    for ufunc in dict.fromkeys(x for x in vars(np).values() if isinstance(x, np.ufunc))
    if ufunc.nout == 1 and not ufunc.signature and f"{'d' * ufunc.nin}->d" in ufunc.types
] + [scipy.special.erf, scipy.special.expit, scipy.special.gammaln, scipy.special.xlogy]


@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
def test_any_ufunc_joins_the_pass(ufunc):
    def function(a, b):
        return np.roll(ufunc(*[a * 2, np.roll(b, 1)][: ufunc.nin]), 3) + 0

    for dtype in ("float32", "float64"):
        assert_fuses(function, *operands(dtype, 30_000))


@pytest.mark.parametrize("side", [8, 100, 600])
@pytest.mark.parametrize("name", PROGRAMS["NAMES"])
def test_whole_programs(name, side):
    outcomes = []
    for function in PROGRAMS[name], fused(PROGRAMS[name]):
        arguments = PROGRAMS["arguments"](name, side)
        results = function(*arguments)
        arrays = (
            arguments[:-1] if results is None else results if type(results) is tuple else [results]
        )
        outcomes.append([(bits(x), x.strides) for x in arrays])
    assert outcomes[0] == outcomes[1]
    explanation = function.explain(*arguments)
    expected = {"fdtd": (3, 0), "lattice_boltzmann": (1, 1)}.get(name, (1, 0))
    assert (explanation.passes, explanation.hand_overs) == expected, explanation


def test_a_new_number_makes_no_new_plan():
    step = fused(lambda u, dt: u + dt * (np.roll(u, 1) - u))
    u = np.arange(1000.0)
    step(u, 0.0)
    plans = step._cache_size()
    for dt in (0.1, 0.25, -3.0):
        assert bits(step(u, dt)) == bits(step.__wrapped__(u, dt))
    assert step._cache_size() == plans == 1


def test_a_stencil_in_place_reads_the_old_values():
    def smooth(u):
        u[1:-1] += u[:-2] + u[2:]

    ours, theirs = np.arange(100_000.0), np.arange(100_000.0)
    fused(smooth)(ours)
    smooth(theirs)
    assert bits(ours) == bits(theirs)


def test_a_long_formula_takes_more_passes():
    def polynomial(x, coefficients):
        total = x * 0
        for coefficient in coefficients:
            total = total * x + coefficient
        return total

    arguments = np.linspace(-1, 1, 500), np.linspace(0, 1, 5000).tolist()
    assert bits(fused(polynomial)(*arguments)) == bits(polynomial(*arguments))


def warnings_of(function, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        function(*arguments)
    return {str(warning.message) for warning in caught}


def quiet_division(a, b):
    with np.errstate(all="ignore"):
        ratio = a / b
    return ratio * a


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("length", [5, 100_001])
@pytest.mark.parametrize(
    ("function", "count"),
    [
        (lambda a, b: a + 1 / b, 1),
        (lambda a, b: a * 2 + a * a, 1),
        (lambda a, b: np.sqrt(b - 1) + np.log(b), 2),
        (lambda a, b: np.exp(a) + np.floor(b), 1),
        (lambda a, b: operator.itruediv(a, b), 1),
        (quiet_division, 0),
        # Neither a NaN that is only compared nor a cell past the end of a row is a fault.
        (lambda a, b: np.maximum(a * np.nan, b) < b, 0),
        (lambda a, b: 1 / b[:-1], 0),
    ],
)
def test_warnings_are_numpys(function, count, length, dtype):
    def arguments():
        a, b = np.ones(length, dtype), np.ones(length, dtype)
        a[-1], b[-1] = np.finfo(dtype).max / 4, 0
        return a, b

    expected = warnings_of(function, *arguments())
    assert len(expected) == count
    assert warnings_of(fused(function), *arguments()) == expected


@pytest.mark.parametrize("how", ["errstate", "filter"])
def test_a_fault_that_raises_does_so_at_its_line(how):
    def guarded(x):
        try:
            return 1 / x
        except (FloatingPointError, RuntimeWarning):
            return x + 5

    with warnings.catch_warnings(), np.errstate(divide="raise" if how == "errstate" else "warn"):
        warnings.simplefilter("error" if how == "filter" else "default")
        assert fused(guarded)(np.zeros(100))[0] == 5


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda a: a + a[:2], ValueError),
        (lambda a: a + 300, OverflowError),
        (lambda a: (a / 2) & a, TypeError),
        (lambda a: operator.iadd(a, 0.5), TypeError),
        (lambda a: a.astype("int8") ** -1, ValueError),
    ],
)
def test_errors_are_numpys(function, error):
    a = np.arange(5, dtype=np.uint8)
    with pytest.raises(error) as expected:
        function(a)
    with pytest.raises(error) as actual:
        fused(function)(a)
    assert str(actual.value) == str(expected.value)
    assert a.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("function", "dtype", "value"),
    [
        (lambda x: x - 1.003, torch.bfloat16, 1),
        (lambda x: x * 1e5, torch.float16, 0.5),
        (lambda x: 41.0 / x, torch.float32, 41),
        (lambda x: x / 255, torch.uint8, 7),
        (lambda x: x.masked_fill(x > 0, -1e9).relu(), torch.float32, 2),
    ],
)
def test_numbers_are_rounded_as_pytorch_rounds_them(function, dtype, value):
    assert_fuses(function, torch.full((100,), value, dtype=dtype))


def test_pytorch_does_the_arithmetic_for_a_gradient():
    def function(x, y):
        return torch.cat([x * y, (y + 1).flip(0)])

    x, y = torch.ones(50_000, requires_grad=True), torch.arange(50_000.0)
    fused(function)(x, y).sum().backward()
    assert torch.equal(x.grad, y)
    assert fused(function).explain(x, y).hand_overs == 1


def test_the_compile_back_end_fuses_arithmetic_with_moves():
    def rope(q, cos, sin):
        return q * cos + torch.cat([-q[..., 32:], q[..., :32]], -1) * sin

    arguments = torch.randn(4, 50, 64), torch.randn(50, 64), torch.randn(50, 64)
    compiled = torch.compile(rope, backend="restride", fullgraph=True)
    compiled(*arguments)
    with torch.profiler.profile() as profile:
        result = compiled(*arguments)
    assert torch.equal(result, rope(*arguments))
    assert not {"aten::mul", "aten::add", "aten::cat"} & {event.name for event in profile.events()}


@pytest.mark.parametrize("library", [np, torch])
def test_a_number_that_is_assigned_through_a_mask(library):
    def on_a_temporary(x):
        y = x * 2
        y[y > 1] = 0
        y[x[:, 0] < 0.5] = -1.5
        return y + 1

    def in_place(x):
        x[x < 0.5] = 0.5
        return x

    x = library.asarray(np.random.default_rng(0).random((50, 3)))
    assert_fuses(on_a_temporary, x)
    expected = in_place(x + 0)
    # A pass would store the other cells too, and so undo what other threads write to them.
    assert fused(in_place).explain(x).hand_overs == 1
    assert bits(x) == bits(expected)


def test_the_magnitude_of_a_complex_array_has_numpys_bits():
    z = np.random.default_rng(0).standard_normal(2000).view(complex)
    assert_fuses(lambda z: np.abs(z) ** 2, z)
    assert_fuses(lambda z: abs(z), z.astype(np.complex64))


@pytest.mark.parametrize("writes", [False, True])
def test_a_loop_that_looks_at_each_step_does_not_compute_all_earlier_ones_again(writes):
    def steps(u, total):
        for _ in range(40):
            u = u * 0.5 + 1
            if writes:
                total += u * u
            else:
                (u * u).max()
        return u

    lines = str(fused(steps).explain(np.ones(1000), np.ones(1000))).splitlines()
    assert not [line for line in lines if re.search(r"\b([5-9]|\d\d) (add|multiply)", line)], lines


def test_a_costly_value_that_is_still_held_is_computed_once():
    def weighted(x):
        e = np.exp(x)
        return e / (e * x).sum()

    assert str(fused(weighted).explain(np.ones(1000))).count("exp") == 1
