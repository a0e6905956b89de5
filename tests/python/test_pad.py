import ml_dtypes
import numpy as np
import pytest
import restride as rs
from hypothesis import given
from hypothesis import strategies as st
from support import dtypes, reference
from support.arrays import assert_same
from support.errors import refuses
from support.steps import MODES

COPYING_MODES = MODES[1:]


@pytest.mark.parametrize(
    ("length", "mode", "widths", "expected"),
    [
        *((4, mode, (-1, -1), "23") for mode in MODES),
        *((4, mode, (-4, 0), "") for mode in MODES),
        (4, "constant", (-2, 2), "3400"),
        (4, "edge", (-2, 2), "3444"),
        (4, "reflect", (-1, 2), "23432"),
        (4, "reflect", (-2, 2), "3432"),
        (4, "symmetric", (-3, 3), "4432"),
        (4, "wrap", (-1, 2), "23423"),
        (4, "wrap", (3, -2), "21212"),
        (4, "edge", (-4, 2), "44"),
        (4, "reflect", (-4, 2), "32"),
        (4, "constant", (-5, 3), "00"),
        (3, "reflect", (4, 1), "12321232"),
        (3, "wrap", (4, 1), "31231231"),
        (3, "symmetric", (4, 1), "33211233"),
        (3, "wrap", (2, 0), "23123"),
        (3, "wrap", (1, 7), "31231231231"),
        (3, "circular", (1, 1), "31231"),
        (3, "replicate", (4, 1), "11111233"),
        *((1, mode, (2, 2), "11111") for mode in COPYING_MODES),
        (0, "constant", (1, 1), "00"),
        *((0, mode, (0, 0), "") for mode in MODES),
    ],
)
def test_worked_examples(length, mode, widths, expected):
    assert rs.pad(np.arange(1, length + 1), widths, mode).tolist() == list(map(int, expected))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("length", range(1, 6))
def test_all_small_widths(length, mode):
    x = np.arange(1, length + 1)
    for before, after in np.ndindex(20, 20):
        widths = before, after = before - 6, after - 6
        padded, kept = length + before + after, length + min(before, 0) + min(after, 0)
        if padded < 0 or (mode == "wrap" and kept <= 0 < padded):
            with refuses(ValueError, "pad", "axis 0", str(widths)):
                rs.pad(x, widths, mode)
        else:
            assert_same(
                rs.pad(x, widths, mode), reference.pad(x, [widths], mode) if padded else x[:0]
            )


@pytest.mark.parametrize("mode", COPYING_MODES)
def test_an_empty_axis_has_nothing_to_copy(mode):
    with refuses(ValueError, "pad", "axis 0 is empty"):
        rs.pad(np.ones(0), 1, mode)
    assert rs.pad(np.ones((0, 2)), ((0, 0), (1, 1)), mode).shape == (0, 4)


@pytest.mark.parametrize("mode", MODES)
def test_lowest_and_highest_rank(mode):
    assert_same(rs.pad(np.array(2.5), 3, mode), np.array(2.5))
    x = np.arange(6).reshape(2, *[1] * 30, 3)
    widths = [(1, 0), *[(0, 0)] * 29, (2, 1), (0, 4)]
    assert_same(rs.pad(x, widths, mode), np.pad(x, widths, mode))


@pytest.mark.parametrize(
    ("form", "pairs"),
    [
        (2, ((2, 2), (2, 2))),
        ((2,), ((2, 2), (2, 2))),
        ((1, 2), ((1, 2), (1, 2))),
        (((1, 2),), ((1, 2), (1, 2))),
        ([[1, 2], [3, 0]], ((1, 2), (3, 0))),
        (((1,), (2,)), ((1, 1), (2, 2))),
        (np.uint8(2), ((2, 2), (2, 2))),
        (np.array([[1, 2], [3, 0]], np.uint64), ((1, 2), (3, 0))),
    ],
)
def test_forms_of_widths_and_constants(form, pairs):
    x = np.arange(6).reshape(2, 3)
    assert_same(rs.pad(x, form, constant_values=form), np.pad(x, pairs, constant_values=pairs))


def test_widths_by_axis():
    x = np.arange(24).reshape(2, 3, 4)
    assert_same(rs.pad(x, {-1: (1, 2), 0: 3}), np.pad(x, ((3, 3), (0, 0), (1, 2))))
    with refuses(np.exceptions.AxisError, "pad", "3"):
        rs.pad(x, {3: 1})


def test_arguments_that_change_between_calls_are_read_again():
    x, widths, as_array = np.arange(3), [[1, 1]], np.array([1, 1])
    for width in (1, 2):
        widths[0][1] = as_array[1] = width
        assert rs.pad(x, widths).size == rs.pad(x, as_array).size == 4 + width


@pytest.mark.parametrize("widths", [1.0, (1, 2.5), True, (1, True), "1", None, np.ones(2)])
def test_widths_must_be_integers(widths):
    rs.pad(np.ones((2, 2)), 1)  # Equal to 1.0 and True, and now cached.
    with refuses(TypeError, "pad", "width", "integer"):
        rs.pad(np.ones((2, 2)), widths)


@pytest.mark.parametrize("widths", [((1, 2), (3,)), ((1, 2), 3), (1, 2, 3), ((1, 1),) * 3, ()])
def test_widths_of_a_wrong_shape(widths):
    with refuses(ValueError, "pad", "width"):
        rs.pad(np.ones((2, 2)), widths)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("width", [2**63 - 1, -(2**63), 2**64, 2**55])
def test_absurd_widths(width, mode):
    with refuses(ValueError, "pad"):
        rs.pad(np.ones((2, 2)), width, mode)


def test_bad_modes():
    x = np.ones(3)
    with refuses(ValueError, "pad", "mean", "wrap"):
        rs.pad(x, 1, "mean")
    with refuses(ValueError, "pad", "constant"):
        rs.pad(x, 1, "edge", constant_values=0)
    with pytest.raises(TypeError, match="reflect_type"):
        rs.pad(x, 1, "reflect", reflect_type="odd")


def test_a_corner_belongs_to_the_highest_axis():
    expected = [[4, 2, 5], [4, 1, 5], [4, 3, 5]]
    for order in "CF":
        out = np.empty((3, 3), int, order)
        assert rs.pad([[1]], 1, constant_values=((2, 3), (4, 5)), out=out).tolist() == expected


@pytest.mark.parametrize(
    ("dtype", "values", "expected"),
    [
        ("i8", (2**62 + 1, 0.5), (2**62 + 1, 0)),
        ("u8", (2**64 - 1, 1), (2**64 - 1, 1)),
        ("i4", (2.7, -2.7), (2, -2)),
        ("f2", (-1e9, 1 + 2**-11 + 2**-30), (-np.inf, 1 + 2**-10)),
        ("f4", (-0.0, 0.0), (-0.0, 0.0)),
        ("f8", (np.nan, 2**70), (np.nan, 2.0**70)),
        ("c8", (1 - 2j, -0.0), (1 - 2j, -0.0)),
        ("?", (2, 0), (True, False)),
        (">i2", (258, -1), (258, -1)),
        ("U2", ("ab", "c"), ("ab", "c")),
        ("M8[s]", (np.datetime64("2020-01-01"), np.datetime64("NaT")), ("2020-01-01", "NaT")),
        (dtypes.BFLOAT16, (ml_dtypes.bfloat16(1.5), np.float32(3)), (1.5, 3)),
        (dtypes.E8M0, (4, 0.5), (4, 0.5)),
    ],
)
def test_each_constant_is_converted_alone(dtype, values, expected):
    result = rs.pad(np.empty(0, dtype), (70, 70), constant_values=values)
    assert_same(result, np.array(expected, dtype).repeat(70))


def test_zeros_of_both_signs_have_their_own_plans():
    for value in (0.0, -0.0, 0, -0.0):
        assert_same(rs.pad(np.ones(0), (1, 0), constant_values=value), np.float64([value]))


@given(
    st.sampled_from(dtypes.INTEGERS),
    st.integers(0, 65),
    st.sampled_from([1, -1]),
    st.integers(-1, 1),
)
def test_an_integer_constant_is_exact_or_refused(dtype, power, sign, nudge):
    value, limits = sign * 2**power + nudge, np.iinfo(dtype)
    if limits.min <= value <= limits.max:
        assert rs.pad(np.ones(1, dtype), 1, constant_values=value).tolist() == [value, 1, value]
    else:
        with refuses(ValueError, "pad", dtype.name):
            rs.pad(np.ones(1, dtype), 1, constant_values=value)


@pytest.mark.parametrize("value", [300, -1, np.nan, np.inf, np.int64(256)])
def test_a_constant_must_fit(value):
    with refuses(ValueError, "pad", str(value), "uint8"):
        rs.pad(np.ones(2, np.uint8), 1, constant_values=value)


@pytest.mark.parametrize("dtype", ["S3", "U2", "M8[s]", "m8[ms]", "f8,u4", ">f4", *dtypes.SUB_BYTE])
def test_default_constant_is_numpys(dtype):
    x = np.ones(2, dtype)
    assert_same(rs.pad(x, 2), np.pad(x, 2))


def test_a_dtype_without_zero_needs_a_constant():
    with refuses(ValueError, "pad", "no zero"):
        rs.pad(np.ones(2, dtypes.E8M0), 1)
