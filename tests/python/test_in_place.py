"""An input that already lies where it belongs in `out`, and other overlaps."""

import random

import numpy as np
import pytest
import restride as rs
from support import dtypes, steps
from support.arrays import assert_same, random_shape, random_view


def grids(count, choices=dtypes.INTEGERS + dtypes.FLOATS + dtypes.COMPLEX):
    for seed in range(count):
        rng = random.Random(seed)
        shape = tuple(max(n, 1) for n in random_shape(rng)) or (3,)
        yield rng, random_view(rng, shape, rng.choice(choices), may_broadcast=False)


@pytest.mark.parametrize("mode", steps.MODES)
def test_refreshing_ghost_cells(mode):
    for rng, grid in grids(100):
        starts = [rng.randint(0, min(n - 1, 3)) for n in grid.shape]
        widths = [
            (start, rng.randint(0, min(n - 1 - start, 3)))
            for start, n in zip(starts, grid.shape, strict=True)
        ]
        inside = tuple(slice(b, n - a) for (b, a), n in zip(widths, grid.shape, strict=True))
        expected = np.pad(grid[inside], widths, mode)
        assert_same(rs.pad(grid[inside], widths, mode, out=grid), expected)


def test_appending_to_a_cache():
    for rng, cache in grids(100):
        axis = rng.randrange(cache.ndim)
        old, rest = np.split(cache, [rng.randint(0, cache.shape[axis])], axis)
        new = random_view(rng, rest.shape, cache.dtype)
        expected = np.concatenate([old, new], axis)
        assert_same(rs.concat([old, new], axis, out=cache), expected)


@pytest.mark.parametrize(
    ("call", "reference"),
    [
        (rs.neg, lambda x: -x),
        (rs.copy, lambda x: x),
        (rs.flip, np.flip),
        (lambda x, out: rs.roll(x, 1, -1, out=out), lambda x: np.roll(x, 1, -1)),
    ],
    ids=["neg", "copy", "flip", "roll"],
)
def test_out_is_the_input(call, reference):
    for _, x in grids(60):
        expected = reference(x.copy())
        assert_same(call(x, out=x), expected)


def test_swapping_halves():
    b = np.arange(4)
    rs.concat([b[2:], b[:2]], out=b)
    assert b.tolist() == [2, 3, 0, 1]


def test_transposing_a_square_onto_itself():
    x = np.arange(300 * 300).reshape(300, 300)
    expected = x.T.copy()
    assert_same(rs.transpose(x, out=x), expected)


def test_widening_onto_the_input():
    out = np.zeros(1000, np.float64)
    x = out.view(np.int16)[:1000]
    x[:] = np.arange(1000)
    assert_same(rs.astype(x, np.float64, out=out), np.arange(1000.0))


def test_starts_may_lie_in_out():
    x, out = np.arange(100) + 50, np.full(20, 7)
    assert_same(rs.dynamic_slice(x, out[:1], [20], out=out), x[7:27])


def test_the_interior_is_not_written(tmp_path):
    """Writing to a private mapping would cut its pages off from later changes to the file."""
    shared = np.memmap(tmp_path / "grid", np.uint8, "w+", shape=(6, 1 << 16))
    private = np.memmap(tmp_path / "grid", np.uint8, "c", shape=shared.shape)
    rs.pad(private[1:-1], ((1, 1), (0, 0)), "wrap", out=private)
    shared[:] = 9
    assert private.min(axis=1).tolist() == [0, 9, 9, 9, 9, 0]


@pytest.mark.parametrize("columns", [5, 11])
def test_a_column_that_stays_keeps_its_cells_while_other_threads_read_them(columns):
    rng, rows = np.random.default_rng(0), 1 << 18
    out = rng.integers(0, 255, (rows, columns), np.uint8)
    others = [rng.integers(0, 255, (rows, 17 + i), np.uint8)[:, 0] for i in range(columns - 2)]
    join = rs.fuse(lambda x, *others: np.stack([x, x[::-1], *others], -1))
    expected = join.__wrapped__(out[:, 0], *others)
    for _ in range(100):
        assert np.array_equal(join(out[:, 0], *others, out=out), expected)
