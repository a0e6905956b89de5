import random

import numpy as np
import pytest
import restride as rs
import torch
import torch.nn.functional as F
from support.arrays import assert_same, cells, random_shape, random_view
from support.errors import refuses

CELL_DTYPES = [np.dtype(name) for name in "u1 f2 f4 >f4 i8 c16 S3 M8[s] V100".split()]
INDEX_DTYPES = [np.dtype(name) for name in "i8 i8 i8 i4 i2 i1 u1 u2 u4 u8 >i4".split()]


def random_indices(rng, extent, dtype):
    shape = [rng.choice((1, 2, 3, 7, 40)) for _ in range(rng.choice((0, 1, 1, 1, 2, 2, 3)))]
    indices = random_view(rng, tuple(shape), dtype)
    reach = min(extent, 127)
    lowest = -reach if dtype.kind == "i" else 0
    indices[...] = np.random.default_rng(rng.getrandbits(32)).integers(lowest, reach, shape)
    return indices


def always_recorded(function):
    fused = rs.fuse(function)
    fused._record_always()
    return fused


def test_random_layouts_against_numpy():
    for seed in range(600):
        rng = random.Random(seed)
        x = random_view(rng, random_shape(rng, 300), rng.choice(CELL_DTYPES))
        axis = rng.choice([None, *range(-x.ndim, x.ndim)])
        if x.size == 0:
            continue
        indices = random_indices(
            rng, x.size if axis is None else x.shape[axis], rng.choice(INDEX_DTYPES)
        )
        flat = np.take(cells(x), indices.astype(np.intp)[None], axis)
        expected = flat.squeeze(0 if axis is None else axis % x.ndim).view(x.dtype)
        result = rs.take(x, indices, axis)
        assert_same(result, expected)
        assert result.flags.c_contiguous
        out = random_view(rng, expected.shape, x.dtype, may_broadcast=False)
        assert rs.take(x, indices, axis, out=out) is out
        assert_same(out, expected)


@pytest.mark.parametrize("make", [np.array, torch.tensor])
@pytest.mark.parametrize(
    "indices", [2, -1, [], [[2, 0]], (1, 1), range(2), np.int8(1), np.array([2, 1])[::-1]]
)
def test_the_forms_of_indices(make, indices):
    x = np.arange(6.0).reshape(3, 2)
    assert_same(np.asarray(rs.take(make(x), indices, 0)), np.take(x, indices, 0))


@pytest.mark.parametrize("make", [np.array, torch.tensor])
def test_a_bad_index_is_named_and_nothing_is_written(make):
    x, out = make(np.ones((3, 2))), make(np.zeros((2, 2, 2)))
    with refuses(IndexError, "take", "indices[1, 0] is -4", "-3 to 2", "3 cells"):
        rs.take(x, make([[0, 1], [-4, 2]]), 0, out=out)
    assert not out.any()
    with refuses(IndexError, "take", "indices[0] is 3"):
        rs.take(x[:, :0], make([3]), 0)
    with refuses(IndexError, "take", "axis 0", "no cells"):
        rs.take(x[:0], make([0]), 0)
    with refuses(TypeError, "take", "indices has dtype bool"):
        rs.take(x, make([True]), 0)
    with refuses(np.exceptions.AxisError, "take", "axis 2"):
        rs.take(x, make([0]), 2)


def test_a_shuffle_in_place():
    x, order = np.arange(4000).reshape(1000, 4), np.random.default_rng(0).permutation(1000)
    expected = x[order]
    assert_same(rs.take(x, order, 0, out=x), expected)


def test_pytorch_computes_the_gradient():
    x = torch.arange(6.0).reshape(3, 2).requires_grad_()
    rs.take(x, torch.tensor([[0, -1], [0, 0]], dtype=torch.int8), 0).sum().backward()
    assert x.grad.tolist() == [[3, 3], [0, 0], [1, 1]]
    with refuses(IndexError, "take", "indices[1] is 3", "-3 to 2"):
        rs.take(x, [0, 3], 0)
    with refuses(ValueError, "take", "out is given"):
        rs.take(x, [0], 0, out=torch.zeros(1, 2))


ON_ARRAYS = [
    lambda x, i: x[i],
    lambda x, i: x[:, i],
    lambda x, i: x[::-1, None, ..., i],
    lambda x, i: np.take(x, i, 1),
    lambda x, i: x.take(i),
    lambda x, i: rs.take(x, i, -1),
]
ON_TENSORS = [
    lambda x, i: x[i],
    lambda x, i: x[:, i],
    lambda x, i: x[::2, None, ..., i],
    lambda x, i: x.index_select(1, i[0]),
    lambda x, i: torch.index_select(x, dim=0, index=i[:, 0]),
    lambda x, i: F.embedding(i, x[0], padding_idx=1),
    lambda x, i: rs.take(x, i, -1),
]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
@pytest.mark.parametrize(
    ("make", "function"),
    [*((np.asarray, f) for f in ON_ARRAYS), *((torch.from_numpy, f) for f in ON_TENSORS)],
)
def test_each_spelling_is_one_pass_with_the_librarys_strides(make, function, order):
    x = make(np.arange(120.0).reshape(4, 5, 6).transpose(order))
    fused = always_recorded(function)
    for seed in range(2):
        indices = make(np.random.default_rng(seed).integers(0, 4, (3, 4))[:, ::2])
        result, expected = (np.asarray(f(x, indices)) for f in (fused, function))
        assert_same(result, expected)
        assert result.squeeze().strides == expected.squeeze().strides
    explanation = fused.explain(x, indices)
    assert (explanation.passes, explanation.hand_overs) == (1, 0)


def test_a_paged_cache_is_gathered_joined_and_transposed_at_once():
    def keys(pages, table, fresh):
        return torch.cat([pages[table].flatten(1, 2), fresh], 1).transpose(1, 2).contiguous()

    table = torch.randperm(40, dtype=torch.int32)[:12].reshape(2, 6)
    arguments = torch.randn(40, 16, 4, 64), table, torch.randn(2, 1, 4, 64)
    assert torch.equal(rs.fuse(keys)(*arguments), keys(*arguments))
    plan = rs.fuse(keys).plan(*arguments)
    assert (plan.passes, plan.workspace_bytes) == (1, 0)
    assert "gather" in str(plan)


WITH_ARITHMETIC = [
    lambda x, i, y: x[i] * 2 + y,
    lambda x, i, y: (x[i] - x[i[::-1]]).T,
    lambda x, i, y: np.roll(x[i], 1, 1) * x[i][:, :1],
    lambda x, i, y: np.where(y > 0.5, x[i].astype("f8"), -y),
    lambda x, i, y: np.concatenate([x[i], y], 1) / 3,
    lambda x, i, y: x.T[:, i] + y.T,
]


@pytest.mark.parametrize("function", WITH_ARITHMETIC)
@pytest.mark.parametrize(("count", "columns"), [(1, 1), (7, 3), (3000, 1), (1500, 70), (5, 9000)])
def test_a_gather_and_the_arithmetic_after_it_are_one_pass(function, count, columns):
    rng = np.random.default_rng(0)
    x, y = rng.random((50, columns), np.float32), rng.random((count, columns), np.float32)
    fused = always_recorded(function)
    for dtype in ("i8", "i8", "i2"):
        indices = rng.integers(-50, 50, count, dtype)
        assert_same(fused(x, indices, y), function(x, indices, y))
    assert fused.plan(x, indices, y).passes == 1


def test_arithmetic_before_a_gather_and_into_its_own_table():
    def step(x, order):
        x += x[order] * 2
        x[...] = (x + 1)[(order + 1) % len(x)] - x[order]
        order[...] = order[order] + 0

    x, order = np.arange(30000.0).reshape(-1, 3), np.random.default_rng(0).permutation(10000)
    expected = x.copy(), order.copy()
    step(*expected)
    always_recorded(step)(x, order)
    assert_same(x, expected[0])
    assert_same(order, expected[1])


@pytest.mark.parametrize(
    ("make", "gather", "bad"),
    [
        (np.array, lambda x, i: x[i], 3),
        (np.array, lambda x, i: np.take(x, -np.flip(i), 0), 4),
        (np.array, lambda x, i: rs.take(x, i, 0), -4),
        (torch.tensor, lambda x, i: x[i], -4),
        (torch.tensor, lambda x, i: x.index_select(0, i), -1),
        (torch.tensor, lambda x, i: F.embedding(i, x), -1),
    ],
)
def test_an_error_comes_from_its_statement_even_if_the_result_is_dropped(make, gather, bad):
    @always_recorded
    def attempt(x, indices):
        try:
            gather(x, indices)
        except IndexError as error:
            return " ".join([str(error), *getattr(error, "__notes__", [])])
        return "fine"

    x = make(np.ones((3, 2)))
    assert attempt(x, make([0, 2, 1])) == "fine"
    assert "indices[1] is " in attempt(x, make([0, bad, 1]))


def test_a_gather_sees_the_table_and_the_indices_as_they_were():
    def shuffle(x, order):
        rows = x[order]
        order[...] = 99
        x[...] = 0
        return rows

    assert always_recorded(shuffle)(np.arange(3), np.array([2, 0])).tolist() == [2, 0]


def test_gradients_pass_beside_a_gather_and_through_one():
    def embed(weight, frozen, tokens):
        return torch.cat([F.embedding(tokens, weight), frozen[tokens], weight[:1024]], 1)

    tokens, frozen = torch.randint(0, 2000, (1024,)), torch.randn(2000, 32)
    weight, seed = torch.randn(2000, 32, requires_grad=True), torch.randint(9, (1024, 96)).float()
    results = [f(weight, frozen, tokens) for f in (always_recorded(embed), embed)]
    assert torch.equal(*results)
    assert torch.equal(*(torch.autograd.grad(y, weight, seed)[0] for y in results))
