"""What a fused function takes, returns and refuses. test_chains.py checks random chains."""

import collections
import copy
import dataclasses
import functools
import pickle
import threading

import numpy as np
import pytest
import restride as rs
from numpy import ascontiguousarray
from support.arrays import assert_same
from support.errors import refuses

X = np.arange(-12, 12, dtype=np.float32).reshape(2, 3, 4)


@rs.fuse
def rotate_half(x):
    """Swaps the halves of the last axis, and negates one."""
    half = x.shape[-1] // 2
    return np.concatenate((-x[..., half:], x[..., :half]), axis=-1)


def plain_flip(x):
    return x[::-1]


@dataclasses.dataclass
class Shifter:
    shift: int

    @rs.fuse
    def apply(self, x):
        return np.roll(x, self.shift, -1)

    def plain(self, x):
        return np.roll(x, self.shift, -1)


SPELLINGS = """
    x[1]; x[-1, 2, 0]; x[None, ..., None, 1]; x[:, np.int8(1)]; x[()]; x[::-2, 5:]; +x; abs(x)
    x.T; x.mT; x.transpose(); x.transpose(1, 0, 2); x.transpose((2, 0, 1)); x.swapaxes(0, -1)
    x.reshape(4, -1); x.reshape((6, 4), order='F'); x.ravel(); x.flatten('F'); x.copy()
    x[:1, :, :1].squeeze(); x[:1].squeeze(0); x.repeat(2, 1); x.repeat([2]); x.astype('i2')
    x.reshape(x.size // len(x), x.ndim - 1); x.astype(f'i{x.itemsize}'); x.astype(x.dtype)
    np.negative(x); np.abs(x); np.copy(x); np.astype(x, np.float16); np.concat([x, x], axis=None)
    np.concatenate(x); np.stack(list(x), axis=-1); np.concatenate([x, x], dtype='f8')
    np.hstack([x, x]); np.hstack([x[0, 0], x[0, 0, 0]]); np.vstack([x[0, 0], x[1]])
    np.dstack([x[0], x[1]]); np.dstack([x[0, 0]]); np.column_stack([x[0, :, 0], x[1]])
    np.moveaxis(x, (0, 1), (-1, 0)); np.swapaxes(x, 0, 1); np.permute_dims(x, (1, 2, 0))
    np.expand_dims(x, (0, -2)); np.squeeze(x[:1]); np.ravel(x); np.reshape(x, -1)
    np.fliplr(x); np.flipud(x); np.flip(x); np.rot90(x); np.rot90(x, 2); np.rot90(x, -1, (2, 0))
    np.array_split(x, 3, -1)[1]; np.array_split(x, 5)[3]; np.split(x, [3, 1], 2)[2]
    np.hsplit(x, 3)[1]; np.vsplit(x, 2)[1]; np.dsplit(x, [1])[1]
    np.fft.fftshift(x); np.fft.ifftshift(x, axes=1); np.atleast_3d(x[0]); np.atleast_2d(x[0, 0])
    np.ascontiguousarray(x.T); np.ascontiguousarray(x[0, 0, 0]); ascontiguousarray(x, 'f8')[::-1]
    np.asarray(x, dtype='i4'); np.array(x, copy=True); np.tile(x, np.shape(x))
    np.roll(x, np.size(x, 1)); np.append(x, -x); np.append(x, x[:, :1], axis=1); x.ravel('f')
    np.pad(x, 2, 'reflect', reflect_type='even'); np.pad(x, 1, constant_values=(-1, 7))
    np.broadcast_to(x[:, :1], (2, 2, 5, 4)); x[::-1] if isinstance(x, np.ndarray) else x
    np.concatenate([x.astype('i8').astype('m8[s]')[::-1], -x.astype('i4').astype('m8[ms]')])
"""


@pytest.mark.parametrize(
    "text", [text.strip() for line in SPELLINGS.strip().splitlines() for text in line.split(";")]
)
def test_spelling(text):
    function = eval(f"lambda x: {text}", {"np": np, "ascontiguousarray": ascontiguousarray})
    result = rs.fuse(function)(X)
    assert_same(result, function(X))
    assert result.flags.c_contiguous
    assert result.flags.owndata


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("x[x > 0]", "x[...]"),
        ("x if x[0, 0, 0] else -x", "bool"),
        ("x[np.array([True, False])]", "x[...]"),
        ("x[True]", "x[...]"),
        ("x[np.True_]", "x[...]"),
        ("x.sum(0)", "ndarray.sum"),
        ("x.ravel('K')", "order='K'"),
        ("np.sort(x)", "np.sort"),
        ("np.add.reduce(x)", "np.add.reduce"),
        ("np.repeat(x, [1, 2], 0)", "np.repeat: it has a count for each cell"),
        ("np.pad(x, 1, 'mean')", "mean"),
        ("np.pad(x, 1, 'reflect', reflect_type='odd')", "reflect_type"),
    ],
)
def test_what_restride_cannot_run_is_handed_over_and_named(text, named):
    function = eval(f"lambda x: {text}")
    fused = rs.fuse(function)
    assert_same(fused(X), function(X))
    assert named in str(fused.explain(X))
    with refuses(TypeError, "<lambda>", "cannot be part of a plan"):
        fused.plan(X)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.concatenate([x, X]),
        lambda x: np.hstack([X, x]),
        lambda x: rs.stack([X, x]),
        lambda x: rs.dynamic_slice(x, np.ones(3, int), (1, 1, 1)),
    ],
)
def test_an_array_from_outside_joins_the_pass(function):
    assert_same(rs.fuse(function)(X), function(X))
    explanation = rs.fuse(function).explain(X)
    assert (explanation.passes, explanation.hand_overs) == (1, 0)


def test_an_error_reads_as_it_does_unfused():
    def join(x):
        return np.concatenate([x, x[:, 1:]])

    with pytest.raises(ValueError, match="must match exactly") as outside:
        join(X)
    with pytest.raises(ValueError, match="must match exactly") as inside:
        rs.fuse(join)(X)
    assert str(inside.value) == str(outside.value)
    with refuses(ValueError, "concat"):
        rs.fuse(join).plan(X)
    for index in (2, (0, 0, 0, 0), (..., ...)):
        with pytest.raises(IndexError):
            rs.fuse(lambda x, index: x[index])(X, index)


def test_arguments():
    @rs.fuse
    def join(first, rest, *, named, axis=0):
        return np.concatenate([first, *rest, named["last"]], axis)

    assert_same(join(X, [-X, X], named={"last": X[::-1]}, axis=1), np.hstack([X, -X, X, X[::-1]]))
    endless = [X]
    endless.append(endless)
    assert_same(rs.fuse(lambda items, _: -items[1][1][0])(endless, {1}), -X)


def test_values_are_keyed_by_type_and_bits():
    flip_if_true = rs.fuse(lambda x, flag: x[::-1] if flag is True else x)
    assert_same(flip_if_true(X, 1), X)
    assert_same(flip_if_true(X, True), X[::-1])
    pad = rs.fuse(lambda x, value: np.pad(x, 1, constant_values=value))
    for value in (0.0, -0.0, (0.0, 0.0), (0.0, -0.0), np.float32(0), np.float32(-0.0)):
        assert_same(pad(X, value), np.pad(X, 1, constant_values=value))


def test_results():
    pair = collections.namedtuple("pair", "even odd")
    result = rs.fuse(lambda x: pair(x[..., ::2], x[..., 1::2]))(X)
    assert_same(result.odd, X[..., 1::2])
    first, second = rs.fuse(lambda x: (x, x))(X)
    assert not np.shares_memory(first, second)
    assert type(rs.fuse(lambda x: np.split(x, 2))(X)) is list
    for returned in (None, 3, (), {}):
        assert rs.fuse(lambda x, returned: returned)(X, returned) is returned


def test_out():
    x = X.copy()
    assert rotate_half(x, out=x) is x
    assert_same(x, rotate_half.__wrapped__(X))
    assert_same(rotate_half(X, out=np.empty(X.shape, "f8")), x.astype("f8"))

    both = rs.fuse(lambda x: (-x, x.T))
    out = (np.empty_like(X), np.empty((4, 3, 2), "f4"))
    assert both(X, out=out) is out
    assert_same(out[1], X.T)
    with refuses(TypeError, "<lambda>", "tuple of 2"):
        both(X, out=x)
    with refuses(ValueError, "<lambda>", "overlap"):
        both(X, out=(x, x.T))
    x[...] = X
    assert rs.fuse(lambda x: rs.neg(x, out=x))(x) is x
    assert_same(x, -X)


def test_the_arrays_of_out_may_interleave_but_not_overlap():
    both = rs.fuse(lambda x: (x, -x))
    x = np.arange(1, 7, dtype="i2").reshape(2, 3)
    rng = np.random.default_rng(0)
    memory = np.zeros(96, "u1")
    refused = 0
    for _ in range(300):
        strides = [
            ((6, 2), (12, 4), (-12, 4), (4, -12), (7, 2))[i] for i in rng.integers(5, size=2)
        ]
        out = tuple(np.ndarray(x.shape, x.dtype, memory, rng.integers(24, 48), s) for s in strides)
        covered = [
            {
                y.ctypes.data + i * y.strides[0] + j * y.strides[1] + k
                for i, j, k in np.ndindex(2, 3, 2)
            }
            for y in out
        ]
        memory[:] = 0
        if covered[0] & covered[1]:
            with refuses(ValueError, "<lambda>", "out[0] and out[1]", "overlap"):
                both(x, out=out)
            assert not memory.any()
            refused += 1
        else:
            both(x, out=out)
            assert_same(np.stack(out), np.stack([x, -x]))
    assert 50 < refused < 250


def test_fused_functions_call_each_other_in_one_pass():
    twice = rs.fuse(lambda x: rotate_half(rotate_half(x)))
    assert_same(twice(X), -X)
    assert twice.plan(X).passes == 1


def test_methods_and_other_callables():
    shifter = Shifter(1)
    expected = np.roll(X, 1, -1)
    assert_same(shifter.apply(X), expected)
    assert_same(Shifter.apply(shifter, X), expected)
    assert_same(Shifter(2).apply(X), np.roll(X, 2, -1))
    assert shifter.apply.plan(X).shape == X.shape
    assert_same(rs.fuse(shifter.plain)(X), expected)
    assert_same(rs.fuse(functools.partial(np.roll, shift=1, axis=-1))(X), expected)
    assert rotate_half.__name__ == "rotate_half"
    assert rotate_half.__doc__.startswith("Swaps")


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda f: pickle.loads(pickle.dumps(f))])
def test_pickle_and_deepcopy(clone):
    for function in rotate_half, rs.fuse(plain_flip), Shifter(3).apply:
        assert_same(clone(function)(X), function(X))
    owner = Shifter(1)
    owner.fused = rs.fuse(owner.plain)
    twin = clone(owner)
    twin.shift = 2
    assert_same(twin.fused(X), np.roll(X, 2, -1))
    assert_same(owner.fused(X), np.roll(X, 1, -1))


def test_the_cache_is_bounded_and_safe_under_threads():
    flip = rs.fuse(plain_flip)
    x = np.arange(70_000)
    right = []

    def work(first):
        sizes = [*range(first, first + 700), 70_000] * 2
        right.append(all(np.array_equal(flip(x[:n]), x[:n][::-1]) for n in sizes))

    threads = [threading.Thread(target=work, args=(300 * i,)) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert right == [True] * 4
    assert flip._cache_size() == 1024
