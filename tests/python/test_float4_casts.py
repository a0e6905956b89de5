"""Casts to and from `torch.float4_e2m1fn_x2`, against ml_dtypes."""

import random

import ml_dtypes
import numpy as np
import pytest
import restride as rs
import torch
from support.errors import refuses
from support.tensors import assert_same, bits, random_bits, random_shape

PAIRS = torch.float4_e2m1fn_x2
WIDE = {torch.float32: np.float32, torch.bfloat16: ml_dtypes.bfloat16}


def packed(x):
    with np.errstate(invalid="ignore"):
        values = bits(x).numpy().view(WIDE[x.dtype]).astype(ml_dtypes.float4_e2m1fn)
    codes = values.view(np.uint8)
    return torch.from_numpy(codes[..., ::2] | codes[..., 1::2] << 4).view(PAIRS)


def unpacked(x, dtype):
    both = bits(x).numpy()
    codes = np.stack([both & 15, both >> 4], -1).reshape(*x.shape[:-1], 2 * x.shape[-1])
    return torch.from_numpy(codes.view(ml_dtypes.float4_e2m1fn).astype(np.float32)).to(dtype)


def test_every_bfloat16_and_the_floats_beside_it_round_as_in_ml_dtypes():
    halves = torch.arange(-(1 << 15), 1 << 15, dtype=torch.int32)
    floats = torch.stack([(halves << 16) + step for step in (-1, 0, 1)]).view(torch.float32)
    for x in (halves.to(torch.int16).view(torch.bfloat16), floats):
        assert_same(rs.astype(x, PAIRS), packed(x))


@pytest.mark.parametrize("dtype", WIDE)
def test_every_byte_is_unpacked(dtype):
    x = torch.arange(256, dtype=torch.uint8).view(PAIRS)
    assert_same(rs.astype(x, dtype), unpacked(x, dtype))


@pytest.mark.parametrize("dtype", WIDE)
def test_any_shape_and_strides(dtype):
    rng = random.Random(0)
    for _ in range(100):
        *outer, last = random_shape(rng, rng.randint(1, 5))
        x = random_bits(rng, [*outer, last], PAIRS)
        assert_same(rs.astype(x, dtype), unpacked(x, dtype))
        x = random_bits(rng, [*outer, 2 * last], dtype)
        assert_same(rs.astype(x, PAIRS), packed(x))


def test_out_has_the_new_shape():
    x = torch.linspace(-7, 7, 12).view(3, 4)
    pairs = torch.zeros(2, 3, dtype=torch.uint8).T.view(PAIRS)
    rs.astype(x, PAIRS, out=pairs)
    assert_same(pairs, packed(x))
    wide = rs.astype(pairs, torch.float32, out=torch.empty(3, 4, dtype=torch.float64))
    assert_same(wide, unpacked(pairs, torch.float64))


def test_the_casts_work_inside_fuse():
    @rs.fuse
    def rounded_tail(x):
        return -rs.astype(rs.astype(x[1:], PAIRS), torch.bfloat16)[:, 1:]

    for columns in (4, 4, 10):
        x = torch.linspace(-7, 7, 3 * columns).view(3, columns)
        assert_same(rounded_tail(x), -unpacked(packed(x[1:]), torch.bfloat16)[:, 1:])
    with refuses(ValueError, "astype", "(2, 5)", "even"):
        rounded_tail(torch.ones(3, 5))


@pytest.mark.parametrize(("source", "target"), [(torch.float32, PAIRS), (PAIRS, torch.float32)])
def test_to_inside_fuse_fails_as_in_pytorch(source, target):
    x = torch.zeros(8, dtype=torch.uint8).view(source)
    with pytest.raises(RuntimeError) as own:
        x.to(target)
    with pytest.raises(type(own.value)) as fused:
        rs.fuse(lambda x: x.to(target))(x)
    assert str(fused.value) == str(own.value)


def test_only_astype_changes_the_shape():
    x = torch.ones(4)
    out = torch.full((2,), 0x55, dtype=torch.uint8).view(PAIRS)
    with refuses(ValueError, "copy", "shape (2,)"):
        rs.copy(x, out=out)
    with refuses(TypeError, "copy", "no cast"):
        rs.copy(x[:2], out=out)
    with refuses(TypeError, "concat", "no cast"):
        rs.concat([x], out=out)
    with refuses(TypeError, "concat", "no cast"):
        rs.concat([out], dtype=torch.float32)
    with refuses(TypeError, "astype", "no cast"):
        rs.astype(x[:2], torch.bfloat16, out=out)
    with refuses(ValueError, "astype", "(3,)", "even"):
        rs.astype(x[:3], PAIRS, out=out)
    with refuses(ValueError, "astype", "shape ()", "last axis"):
        rs.astype(x[0], PAIRS)
    assert bits(out).tolist() == [0x55, 0x55]


def test_pairs_cannot_carry_a_gradient():
    x = torch.ones(2, requires_grad=True)
    with refuses(TypeError, "astype", "float4_e2m1fn_x2", "detach"):
        rs.astype(x, PAIRS)
    with torch.no_grad():
        assert bits(rs.astype(x, PAIRS)).tolist() == [0x22]
