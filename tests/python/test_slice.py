"""slice and dynamic_slice, and the edges of the small families."""

import numpy as np
import pytest
import restride as rs
from hypothesis import given
from hypothesis import strategies as st
from support import dtypes, reference
from support.arrays import assert_same
from support.errors import refuses

MIN, MAX = -(2**63), 2**63 - 1
AxisError = np.exceptions.AxisError

integers = st.integers(-12, 12) | st.sampled_from([MIN, MAX, 2**31 - 1, 2**31, 2**64, -(2**90)])
ends = st.none() | integers


@pytest.mark.parametrize(
    ("start", "stop", "step", "expected"),
    [
        (-1, MIN, -1, [4, 3, 2, 1, 0]),
        (4, -1, -1, []),
        (-1, MAX, -1, []),
        (-1, 2**31 - 1, -1, []),
        (-9, MIN, -1, []),
        (4, MIN, MIN, [4]),
        (1, 5, MAX, [1]),
    ],
)
def test_extreme_ranges(start, stop, step, expected):
    assert rs.slice(np.arange(5), [start], [stop], steps=[step]).tolist() == expected


@given(st.integers(0, 9), ends, ends, ends.filter(lambda step: step != 0))
def test_slice_follows_pythons_rule(length, start, stop, step):
    result = rs.slice(np.arange(length), [start], [stop], steps=[step])
    assert result.tolist() == list(range(length))[start:stop:step]


def test_slice_takes_the_leading_axes_by_default():
    x = np.arange(24).reshape(2, 3, 4)
    assert_same(rs.slice(x, np.array([1, 0]), (None, np.uint8(2))), x[1:, :2])


@given(st.sampled_from(dtypes.INTEGERS), st.data())
def test_dynamic_slice_clamps_any_start(dtype, data):
    x, limits = np.arange(35).reshape(5, 7), np.iinfo(dtype)
    start = st.integers(max(limits.min, -9), 9) | st.sampled_from([limits.min, limits.max])
    starts = np.array([data.draw(start), data.draw(start)], dtype)
    assert_same(rs.dynamic_slice(x, starts, (2, 3)), reference.dynamic_slice(x, starts, (2, 3)))


def test_dynamic_slice_takes_byte_swapped_starts_and_none_for_rank_0():
    assert rs.dynamic_slice(np.arange(9), np.array([3], ">i4"), [2]).tolist() == [3, 4]
    assert_same(rs.dynamic_slice(np.array(7), (), ()), np.array(7))


def test_dynamic_slice_reads_its_starts_on_each_call():
    x, starts = np.arange(10), np.zeros(1, int)
    for starts[0] in range(8):
        assert rs.dynamic_slice(x, starts, [3])[0] == starts[0]


@pytest.mark.parametrize("how", [2, [3, 1], [], [-2, 99], np.array([1, 1, 4])])
def test_split_is_numpys(how):
    x = np.arange(6)
    parts = rs.split(x, how)
    assert type(parts) is list
    assert [part.tolist() for part in parts] == [part.tolist() for part in np.split(x, how)]


@given(integers, integers)
def test_shifts_of_one_axis_add_up(first, second):
    x = np.arange(7)
    assert_same(rs.roll(x, first), np.roll(x, first % 7))
    assert_same(rs.roll(x, (first, second), (0, -1)), np.roll(x, (first + second) % 7))


def test_a_count_of_zero_gives_an_empty_result():
    x = np.ones((2, 3))
    assert rs.tile(x, (0, 2)).shape == (0, 6)
    assert rs.repeat(x, 0, 1).shape == (2, 0)


@pytest.mark.parametrize(
    ("op", "arguments", "kind", "words"),
    [
        ("slice", ([0], [1], [0], [0]), ValueError, ["step", "0"]),
        ("slice", ([0, 0], [1, 1], [1, -1]), ValueError, ["axis 1", "repeated"]),
        ("slice", ([0], [1], [2]), AxisError, ["axis 2", "rank 2"]),
        ("slice", ([0] * 3, [1] * 3), ValueError, ["3", "rank 2"]),
        ("slice", ([0, 0], [1]), ValueError, ["stops"]),
        ("slice", ([0.5], [1]), TypeError, ["0.5", "integer"]),
        ("dynamic_slice", ([0.0, 0.0], [1, 1]), TypeError, ["starts", "float64"]),
        ("dynamic_slice", ([0], [1, 1]), ValueError, ["starts", "(1,)", "(2,)"]),
        ("dynamic_slice", ([0, 0], [1, 4]), ValueError, ["sizes", "(1, 4)", "(2, 3)"]),
        ("dynamic_slice", ([0, 0], [-1, 1]), ValueError, ["sizes", "(-1, 1)"]),
        ("split", (2, 1), ValueError, ["2", "divide", "3"]),
        ("split", (0,), ValueError, ["0", "positive"]),
        ("split", (1, 2), AxisError, ["axis 2"]),
        ("flip", ((0, -2),), ValueError, ["axis 0", "repeated"]),
        ("flip", (2**70,), AxisError, ["out of bounds"]),
        ("flip", (0.0,), TypeError, ["axis", "0.0"]),
        ("roll", ((1, 2, 3), (0, 1)), ValueError, ["shift"]),
        ("roll", (1, -3), AxisError, ["axis -3"]),
        ("tile", ((1, -1),), ValueError, ["(1, -1)", "negative"]),
        ("tile", ((2**40, 2**40),), ValueError, ["too large"]),
        ("tile", ((1,) * 33,), ValueError, ["33", "32"]),
        ("repeat", (-1, 0), ValueError, ["-1", "negative"]),
        ("repeat", ([1, 2], 0), TypeError, ["[1, 2]", "integer"]),
        ("transpose", ((0,),), ValueError, ["(0,)", "2 axes"]),
        ("transpose", ((0, 0),), ValueError, ["repeated"]),
        ("broadcast_to", ((3, 3),), ValueError, ["(2, 3)", "(3, 3)"]),
        ("broadcast_to", ((2**46, 2, 3),), MemoryError, ["bytes"]),
        ("copy", ("Z",), ValueError, ["order", "Z"]),
    ],
)
def test_bad_arguments(op, arguments, kind, words):
    with refuses(kind, op, *words):
        getattr(rs, op)(np.ones((2, 3)), *arguments)
