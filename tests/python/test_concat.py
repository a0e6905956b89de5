import itertools

import numpy as np
import pytest
import restride as rs
from support import dtypes
from support.arrays import assert_same
from support.errors import refuses

AxisError = np.exceptions.AxisError
PROMOTED = [*dtypes.STANDARD, dtypes.BFLOAT16]


def counting(*types):
    return [np.arange(40).astype(dtype) for dtype in types]


@pytest.mark.parametrize("first", PROMOTED, ids=str)
def test_promotion_is_numpys(first):
    for second in PROMOTED:
        arrays = counting(first, second)
        try:
            expected = np.concatenate(arrays)
        except TypeError:
            with refuses(TypeError, "concat", "bfloat16"):
                rs.concat(arrays)
        else:
            assert_same(rs.concat(arrays), expected)


def test_promotion_looks_at_the_whole_set():
    for types in itertools.permutations(["i1", "u1", "f2"]):
        assert rs.concat(counting(*types)).dtype == np.float16


def test_a_mix_with_fp8_needs_a_dtype():
    arrays = counting(dtypes.FLOAT8[0], "f4")
    with refuses(TypeError, "concat", "float8_e4m3fn"):
        rs.concat(arrays)
    assert_same(rs.concat(arrays, dtype="f4"), np.concatenate(arrays, dtype="f4"))


@pytest.mark.parametrize(
    "types",
    [
        ("S2", "S5"),
        ("U2", "S3"),
        ("M8[s]", "M8[ms]"),
        ("m8[s]", "i4"),
        (">f4", ">f4"),
        (">i2", "f4"),
    ],
)
def test_dtypes_that_numpy_converts(types):
    arrays = counting(*types)
    assert_same(rs.concat(arrays), np.concatenate(arrays))
    assert_same(rs.stack(arrays, 1), np.stack(arrays, 1))


@pytest.mark.parametrize("casting", ["no", "equiv", "safe", "same_kind", "unsafe"])
@pytest.mark.parametrize(
    ("source", "target"),
    [("i8", "i8"), (">i8", "i8"), ("i4", "i8"), ("i8", "i1"), ("i8", "u1"), ("f8", "i4")],
)
def test_casting_rules_are_numpys(source, target, casting):
    arrays, out = [np.array([1, 300], source)] * 2, np.full(4, 7, target)
    for keywords in ({"dtype": target}, {"out": out}):
        if np.can_cast(source, target, casting):
            expected = np.concatenate(arrays).astype(target)
            assert_same(rs.concat(arrays, casting=casting, **keywords), expected)
        else:
            with refuses(TypeError, "concat", np.dtype(target).name, casting):
                rs.concat(arrays, casting=casting, **keywords)
            assert out.tolist() == [7] * 4


def test_each_input_is_cast_straight_to_the_result():
    arrays = [np.array([2**62 + 1]), np.array([0.5])]  # Their common type would round the first.
    expected = [2**62 + 1, 0]
    assert rs.concat(arrays, dtype="i8", casting="unsafe").tolist() == expected
    assert rs.concat(arrays, out=np.empty(2, "i8"), casting="unsafe").tolist() == expected
    with refuses(TypeError, "concat", "dtype"):
        rs.concat(arrays, out=np.empty(2), dtype="f8")


def test_no_axis_flattens_in_c_order():
    arrays = [np.arange(6).reshape(2, 3).T, np.array(9), np.ones((0, 4), int)]
    assert_same(rs.concat(arrays, axis=None), np.concatenate(arrays, axis=None))


def test_any_sequence_of_array_likes():
    assert rs.concat(([1, 2], (3,), range(4, 6))).tolist() == [1, 2, 3, 4, 5]
    assert rs.concat(np.arange(4).reshape(2, 2)).tolist() == [0, 1, 2, 3]
    assert rs.stack([1, np.float32(2)]).tolist() == [1, 2]


def test_very_many_inputs():
    rows = np.arange(400_000, dtype=np.int32).reshape(100_000, 4)
    assert_same(rs.concat(list(rows)), rows.ravel())
    assert_same(rs.stack(list(rows[:10_000]), 1), rows[:10_000].T)


@pytest.mark.parametrize(
    ("shapes", "axis", "kind", "words"),
    [
        (
            [(2, 4)] * 3 + [(2, 5)],
            0,
            ValueError,
            ["input 3 has shape (2, 5), but axis 1 must be 4"],
        ),
        ([(2, 2), (0,)], 0, ValueError, ["input 1", "(0,)", "rank"]),
        ([(2, 2), (0, 3)], 0, ValueError, ["input 1", "(0, 3)"]),
        ([(0,), (0,)], 7, AxisError, ["axis 7"]),
        ([(2,)], 0.0, TypeError, ["axis", "0.0"]),
        ([], 0, ValueError, ["at least one"]),
        ([(), ()], 0, ValueError, ["input 0", "()"]),
        ([(2**55,)] * 512, 0, ValueError, ["too large"]),
        ([(2**55, 0)] * 512, 0, ValueError, ["too large"]),
    ],
)
def test_bad_shapes(shapes, axis, kind, words):
    with refuses(kind, "concat", *words):
        rs.concat([np.broadcast_to(np.uint8(0), shape) for shape in shapes], axis)


def test_bad_arguments():
    with refuses(ValueError, "stack", "input 1", "(3,)"):
        rs.stack([np.ones(2), np.ones(3)])
    with refuses(TypeError, "concat", "generator", "sequence"):
        rs.concat(np.ones(2) for _ in range(2))
    with refuses(ValueError, "concat", "casting", "any"):
        rs.concat([np.ones(2)], casting="any")


@pytest.mark.slow
def test_offsets_past_32_bits():
    side = 1 << 15
    result = rs.concat([np.broadcast_to(np.uint8(n), (side, side)) for n in (1, 2, 3)], 1)
    for n, third in enumerate(np.split(result, 3, 1), 1):
        assert third.min() == third.max() == n


class Length(np.ndarray):
    """Like astropy's quantities, it joins arrays in the unit of the first."""

    def __array_function__(self, function, types, args, kwargs):
        parts, *rest = args
        unit = parts[0].metres
        joined = function([np.asarray(x) * (x.metres / unit) for x in parts], *rest, **kwargs)
        return length(joined, unit)


class WrappedLength:
    """Like pint's quantities, it is no ndarray."""

    def __init__(self, cells, metres):
        self.cells, self.metres = cells, metres

    def __array_function__(self, *call):
        return WrappedLength(Length.__array_function__(self, *call).tolist(), self.metres)

    def __array__(self, dtype=None, copy=None):
        return np.array(self.cells)


def length(cells, metres):
    x = np.array(cells, float).view(Length)
    x.metres = metres
    return x


def test_a_subclass_that_overrides_numpys_joins_decides_them():
    rs.concat([np.ones(2), np.ones(1)])  # A cached plan must not take the call.
    for join in rs.concat, rs.fuse(lambda parts: rs.concat(parts)), rs.fuse(np.concatenate):
        joined = join([length([1, 2], 1), length([3], 1000)])
        assert (type(joined), joined.metres, joined.tolist()) == (Length, 1, [1, 2, 3000])
    out = np.empty((1, 2), "f4")
    assert rs.stack([length([1], 1), length([3], 1000)], 1, out=out).tolist() == [[1, 3000]]
    assert out.tolist() == [[1, 3000]]


def test_another_class_that_overrides_numpys_joins_decides_their_values():
    joined = rs.concat([WrappedLength([1, 2], 1), WrappedLength([3], 1000)])
    assert_same(joined, np.array([1.0, 2, 3000]))
