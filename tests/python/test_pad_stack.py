import random

import numpy as np
import pytest
import restride as rs
import torch
from support.arrays import assert_same, random_view
from support.errors import refuses
from torch.nn.utils.rnn import pad_sequence


def by_assignment(arrays, shape, value):
    result = np.full((len(arrays), *shape), value, arrays[0].dtype)
    for i, x in enumerate(arrays):
        result[(i, *map(slice, x.shape))] = x
    return result


def ragged_batch(rng, dtype, is_dense):
    largest = [rng.choice((1, 2, 5, 70)) for _ in range(rng.choice((0, 1, 1, 2, 2, 3)))]
    is_ragged = [rng.random() < 0.6 for _ in largest]
    arrays = []
    for _ in range(rng.choice((1, 2, 3, 9))):
        shape = [rng.randint(0, n) if r else n for n, r in zip(largest, is_ragged, strict=True)]
        x = random_view(rng, tuple(shape), dtype)
        arrays.append(x.copy() if is_dense else x)
    return arrays


def test_random_batches_against_assignments():
    for seed in range(300):
        rng = random.Random(seed)
        dtype = np.dtype(rng.choice("u1 i2 f4 i8 c16 S3".split()))
        arrays = ragged_batch(rng, dtype, is_dense=seed % 3 > 0)
        largest = [max(extents) for extents in zip(*(x.shape for x in arrays), strict=True)]
        shape = tuple(n + rng.randint(0, 2) for n in largest) if seed % 2 else None
        value = rng.choice((0, 7))
        expected = by_assignment(arrays, shape or largest, value)
        assert_same(rs.pad_stack(arrays, shape=shape, constant_values=value), expected)
        out = random_view(rng, expected.shape, dtype, may_broadcast=False)
        assert rs.pad_stack(arrays, shape=shape, constant_values=value, out=out) is out
        assert_same(out, expected)


def test_a_batch_that_threads_share():
    rng = np.random.default_rng(0)
    clips = [rng.random((80, n), np.float32) for n in rng.integers(1, 300, 33)]
    assert_same(
        rs.pad_stack(clips, shape=(80, 300), constant_values=-0.0),
        by_assignment(clips, (80, 300), -0.0),
    )
    rows = [clip.ravel() for clip in clips]
    assert_same(rs.concat(rows), np.concatenate(rows))


def test_dtypes_are_promoted_or_cast_to_that_of_out():
    arrays = [np.array([1], "i1"), np.array([2.5, 3], "f4")]
    assert_same(rs.pad_stack(arrays), np.array([[1, 0], [2.5, 3]], "f4"))
    out = rs.pad_stack(arrays[:1], shape=2, constant_values=0.5, out=np.empty((1, 2)))
    assert out.tolist() == [[1, 0.5]]


def test_refusals_leave_out_alone():
    rows, out = [np.ones(1, "u1"), np.ones(3, "u1")], np.zeros((2, 3), "u1")
    with refuses(ValueError, "pad_stack", "input 1 has shape (3,)", "(2,)"):
        rs.pad_stack(rows, shape=(2,), out=out)
    with refuses(ValueError, "pad_stack", "shape is ()", "rank"):
        rs.pad_stack(rows, shape=(), out=out)
    with refuses(ValueError, "pad_stack", "out has shape (2, 3)", "(2, 4)"):
        rs.pad_stack(rows, shape=(4,), out=out)
    with refuses(ValueError, "pad_stack", "input 1", "rank"):
        rs.pad_stack([rows[0], rows[1][None]], out=out)
    with refuses(ValueError, "pad_stack", "-1", "uint8"):
        rs.pad_stack(rows, constant_values=-1, out=out)
    with refuses(TypeError, "pad_stack", "'x'"):
        rs.pad_stack(rows, constant_values="x", out=out)
    with refuses(ValueError, "pad_stack", "constant_values", "one value"):
        rs.pad_stack(rows, constant_values=(1, 2), out=out)
    with refuses(ValueError, "pad_stack", "0 inputs"):
        rs.pad_stack([])
    assert not out.any()


def test_tensors_and_their_gradients():
    rows = [torch.randn(n, 2, dtype=torch.float64, requires_grad=True) for n in (3, 0, 5)]
    assert torch.equal(rs.pad_stack(rows, constant_values=2), pad_sequence(rows, True, 2))
    assert torch.autograd.gradcheck(lambda *x: rs.pad_stack(x, shape=(6, 3)), rows)
    with torch.no_grad():
        out = torch.empty(3, 5, 2, dtype=torch.float64)
        assert torch.equal(rs.pad_stack(rows, out=out), pad_sequence(rows, True))
    assert out._version == 1


@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("trailing", [(), (3,)])
def test_pad_sequence_fuses(batch_first, side, trailing):
    def collate(rows):
        return pad_sequence(rows, batch_first, -1.5, side).half()

    rows = [torch.randn(n, *trailing) for n in (3, 0, 5)]
    fused = rs.fuse(collate)
    explanation = fused.explain(rows)
    assert (explanation.passes, explanation.hand_overs) == (1, 0)
    assert torch.equal(fused(rows), collate(rows))
    assert fused(rows).stride() == collate(rows).stride()
