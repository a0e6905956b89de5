"""What counts as an input or an `out`, and how a result lies in memory."""

import numpy as np
import pytest
import restride as rs
from support.arrays import assert_same
from support.errors import refuses

# Each keeps the rank and the shape of a 4-D array.
CALLS = {
    "concat": lambda x, **out: rs.concat([x], **out),
    "slice": lambda x, **out: rs.slice(x, [0], [None], **out),
    "dynamic_slice": lambda x, **out: rs.dynamic_slice(x, [0] * x.ndim, x.shape, **out),
    "pad": lambda x, **out: rs.pad(x, (1, -1), "edge", **out),
    "neg": rs.neg,
    "abs": rs.abs,
    "astype": lambda x, **out: rs.astype(x, "f8", **out),
    "flip": rs.flip,
    "roll": lambda x, **out: rs.roll(x, 1, 0, **out),
    "tile": lambda x, **out: rs.tile(x, 1, **out),
    "repeat": lambda x, **out: rs.repeat(x, 1, 0, **out),
    "transpose": lambda x, **out: rs.transpose(x, range(x.ndim), **out),
    "broadcast_to": lambda x, **out: rs.broadcast_to(x, x.shape, **out),
    "copy": rs.copy,
}
SHAPE = (2, 3, 4, 5)

every_operator = pytest.mark.parametrize("op", CALLS)


def laid_out(order, shape=SHAPE):
    """An array whose axes lie in memory in `order`, outermost first."""
    return np.ones([shape[axis] for axis in order]).transpose(np.argsort(order))


@pytest.mark.parametrize("order", [(3, 2, 1, 0), (0, 2, 3, 1)])
@pytest.mark.parametrize("op", ["concat", "slice", "pad", "neg", "abs", "astype", "flip", "roll"])
def test_the_inputs_order_is_kept(op, order):
    assert CALLS[op](laid_out(order)).strides == laid_out(order).strides


@pytest.mark.parametrize("op", ["tile", "transpose", "copy"])
def test_some_results_are_always_in_c_order(op):
    assert CALLS[op](laid_out((3, 2, 1, 0))).flags.c_contiguous


def test_order_of_joined_arrays():
    c, f = laid_out((0, 1, 2, 3)), laid_out((3, 2, 1, 0))
    assert rs.concat([f, f], 1).flags.f_contiguous
    assert rs.stack([f, f], 1)[:, 0].strides == np.stack([f, f], 1)[:, 0].strides
    assert rs.concat([f, c], 1).flags.c_contiguous
    assert rs.concat([f, np.broadcast_to(1.0, SHAPE)]).flags.f_contiguous
    assert rs.concat([np.ones((3, 4)).T, np.ones((1, 3))]).flags.f_contiguous
    assert rs.copy(c, order="F").flags.f_contiguous


@every_operator
def test_a_bad_out_is_refused_and_left_alone(op):
    x, read_only = np.ones(SHAPE), np.zeros(SHAPE)
    read_only.flags.writeable = False
    overlapping = np.lib.stride_tricks.as_strided(np.zeros(SHAPE), strides=(0, 160, 40, 8))
    CALLS[op](x, out=np.zeros(SHAPE))
    for out, kind, words in [
        (np.zeros((2, 3, 4, 6)), ValueError, ["(2, 3, 4, 6)", "(2, 3, 4, 5)"]),
        (np.zeros((1, *SHAPE)), ValueError, ["(1, 2, 3, 4, 5)"]),
        (read_only, ValueError, ["out", "read-only"]),
        (overlapping, ValueError, ["out", "overlap"]),
        (np.zeros(SHAPE, int), TypeError, ["int64"]),
        (np.ma.zeros(SHAPE), TypeError, ["masked"]),
        ([0], TypeError, ["out", "list"]),
    ]:
        with refuses(kind, op, *words):
            CALLS[op](x, out=out)
        assert not np.any(out)


@every_operator
def test_arrays_that_are_more_than_their_bytes_are_refused(op):
    for x, word in [
        (np.array([None, 1]), "object"),
        (np.zeros(2, "i4,O"), "references"),
        (np.array(["a", "b"], np.dtypes.StringDType()), "StringDType"),
        (np.ma.ones(2), "masked"),
    ]:
        with refuses(TypeError, op, word):
            CALLS[op](x)


def test_other_subclasses_give_a_plain_array():
    class Tagged(np.ndarray):
        pass

    assert_same(rs.flip(np.arange(3).view(Tagged)), np.array([2, 1, 0]))


def test_scalars_and_lists_are_arrays():
    assert_same(rs.neg(np.float32(2)), np.array(-2, np.float32))
    assert_same(rs.tile(7, 2), np.array([7, 7]))
    assert_same(rs.transpose([[1.0, 2.0]]), np.array([[1.0], [2.0]]))


def test_dtypes_of_one_size_are_told_apart():
    for dtype in ("M8[s]", "M8[ms]", "i8", ">i8", "S8", "U2", "V8", [("a", "i8")], [("b", "i8")]):
        assert rs.flip(np.zeros(3, dtype)).dtype == np.dtype(dtype)


def test_long_doubles_move_whole():
    x = np.arange(5, dtype=np.longdouble) / 3
    assert np.array_equal(rs.roll(x, 2), np.roll(x, 2))
    assert np.array_equal(rs.neg(x), -x)
    assert np.array_equal(rs.pad(x, 1, constant_values=x[1]), np.pad(x, 1, constant_values=x[1]))


def test_rank_past_the_limit():
    with refuses(ValueError, "copy", "33", "32"):
        rs.copy(np.ones((1,) * 33))


def test_strides_past_the_limit():
    x = np.lib.stride_tricks.as_strided(np.ones(1), shape=(3,), strides=(1 << 60,))
    with refuses(ValueError, "flip", "an input", "2^56"):
        rs.flip(x)


def test_a_dtypes_metadata_stays_with_its_own_arrays():
    plain = np.ones(7, "f4")
    for unit in "m", None, "s":
        x = plain.view(np.dtype("f4", metadata={"unit": unit})) if unit else plain
        assert rs.flip(x).dtype.metadata == x.dtype.metadata


def test_an_interleaved_out_past_the_limit():
    shape = (2**21 + 1, 2)
    out = np.lib.stride_tricks.as_strided(np.zeros(2**23, np.uint8), shape, (2, 3))
    with refuses(ValueError, "copy", "interleave", "2^22"):
        rs.copy(np.zeros(shape, np.uint8), out=out)


@pytest.mark.parametrize("call", [rs.flip, rs.fuse(lambda x: x[::-1]), rs.fuse(np.sort)])
def test_renaming_the_fields_of_a_result_renames_no_later_one(call):
    for _ in range(3):
        result = call(np.zeros(3, [("a", "i4"), ("inner", [("b", "f4")])]))
        assert (result.dtype.names, result.dtype["inner"].names) == (("a", "inner"), ("b",))
        result.dtype["inner"].names = ("c",)
        result.dtype.names = ("d", "e")


def test_dtypes_of_numpys_new_kind_are_told_apart():
    # NumPy's own example of one. Its type number is -1, and it has no class of scalars.
    scaled = np._core._multiarray_umath._get_sfloat_dtype()
    for scale in 1.0, 2.0, 1.0:
        x = np.arange(3.0).view(scaled(scale))
        for result in rs.flip(x), rs.concat([x[2:], x[1::-1]]), rs.fuse(lambda x: x[::-1])(x):
            assert result.dtype == x.dtype
            assert result.view("f8").tolist() == [2, 1, 0]
