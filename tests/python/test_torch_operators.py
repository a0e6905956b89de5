"""The operators, the drop-ins and `fuse` on tensors, against PyTorch."""

import itertools
import random

import numpy as np
import pytest
import restride as rs
import restride.torch
import torch
import torch.nn.functional as F
from support import tensors
from support.errors import refuses
from support.tensors import assert_same, bits, random_bits, random_shape, random_tensor

# None changes the last axis in a way that packed fp4 refuses.
MOVES = {
    "concat": (lambda x: rs.concat([x, x], 1), lambda x: torch.cat([x, x], 1)),
    "stack": (lambda x: rs.stack([x, x], 1), lambda x: torch.stack([x, x], 1)),
    "slice": (
        lambda x: rs.slice(x, [None, 1], [None, None], steps=[-1, 2]),
        lambda x: x.flip(0)[:, 1::2],
    ),
    "dynamic_slice": (
        lambda x: rs.dynamic_slice(x, torch.tensor([-1, 99, 0]), (1, 1, x.shape[2])),
        lambda x: x[-1:, -1:],
    ),
    "listed_starts": (
        lambda x: rs.dynamic_slice(x, [-1, 99, -99], (1, 1, 1)),
        lambda x: x[-1:, -1:, :1],
    ),
    "pad": (
        lambda x: rs.pad(x, {2: (1, 0)}, "wrap"),
        lambda x: torch.cat([x[..., -1:], x], 2),
    ),
    "split": (lambda x: rs.split(x, [1], 1)[1], lambda x: x[:, 1:]),
    "flip": (lambda x: rs.flip(x, (0, 1)), lambda x: x.flip(0, 1)),
    "roll": (lambda x: rs.roll(x, 5, 2), lambda x: x.roll(5, 2)),
    "tile": (lambda x: rs.tile(x, (2, 1, 3)), lambda x: x.tile(2, 1, 3)),
    "repeat": (lambda x: rs.repeat(x, 2, 1), lambda x: x.repeat_interleave(2, 1)),
    "transpose": (lambda x: rs.transpose(x, (1, 0, 2)), lambda x: x.transpose(0, 1)),
    "broadcast_to": (lambda x: rs.broadcast_to(x, (2, *x.shape)), lambda x: x.expand(2, *x.shape)),
    "copy": (rs.copy, torch.clone),
}


@pytest.mark.parametrize("name", MOVES)
def test_every_dtype_moves_bit_for_bit(name):
    ours, theirs = MOVES[name]
    rng = random.Random(name)
    for dtype in tensors.ALL * 3:
        x = random_bits(rng, random_shape(rng, 3), dtype)
        result = ours(x)
        assert result.dtype == dtype
        assert result.is_contiguous()
        assert_same(bits(result), theirs(bits(x)))


@pytest.mark.parametrize("dtype", tensors.STANDARD[1:], ids=str)
def test_element_steps(dtype):
    x = random_tensor(random.Random(0), [5, 7], dtype)
    assert_same(rs.neg(x), -x)
    torch.testing.assert_close(rs.abs(x), x.abs())
    assert_same(rs.astype(x, torch.complex128), x.to(torch.complex128))


@pytest.mark.parametrize(
    "text",
    [
        "x[:1, :1].squeeze(0, 1)",
        "x[:1, :1].squeeze(dim=1)",
        "x[:1, :1].squeeze()",
        "x.tensor_split(sections=2)[1]",
        "torch.tensor_split(x, indices=[1], axis=1)[1]",
        "torch.hsplit(x, sections=3)[2]",
        "x.type(torch.half).to('cpu:0')",
        "x.view(x.ndimension(), x.nelement() // 3)",
        "-x if torch.is_floating_point(x) and not x.is_complex() else x",
    ],
)
def test_rarer_spellings(text):
    function, x = eval(f"lambda x: {text}"), torch.arange(24.0).view(2, 3, 4)
    assert_same(rs.fuse(function)(x), function(x))


def test_packed_fp4():
    x = torch.tensor([[0x21, 0x9F]], dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    assert bits(rs.neg(x)).tolist() == [[0xA9, 0x17]]
    assert bits(rs.abs(x)).tolist() == [[0x21, 0x17]]
    assert bits(restride.torch.pad(x, (1, 0), value=1.0)).tolist() == [[0x22, 0x21, 0x9F]]
    for op, call in [
        ("flip", lambda: rs.flip(x, -1)),
        ("slice", lambda: rs.slice(x, None, None, 1, -1)),
        ("pad", lambda: rs.pad(x, 1, "reflect")),
    ]:
        with refuses(ValueError, op, "float4_e2m1fn_x2", "last axis"):
            call()
    with refuses(TypeError, "astype", "no cast"):
        rs.astype(x, torch.float16)


def test_promotion_is_pytorchs():
    for pair in itertools.product(tensors.STANDARD + tensors.WIDE_UNSIGNED, repeat=2):
        parts = [torch.arange(3).to(dtype) for dtype in pair]
        try:
            expected = torch.cat(parts)
        except RuntimeError:
            with refuses(TypeError, "concat", "no common"):
                rs.concat(parts)
        else:
            assert_same(rs.concat(parts), expected)
    fp8 = [torch.ones(2).to(torch.float8_e5m2), torch.ones(2)]
    with refuses(TypeError, "concat", "no common"):
        rs.concat(fp8)
    assert_same(rs.concat(fp8, dtype=torch.float32, casting="safe"), torch.ones(4))


def test_an_empty_vector_is_skipped_but_promotes():
    parts = [torch.zeros(0, dtype=torch.float64), torch.ones(2, 2)]
    assert_same(rs.concat(parts, 1), torch.cat(parts, 1))
    with pytest.raises(np.exceptions.AxisError):
        rs.concat(parts[:1], 7)


def test_channels_last_is_kept_when_all_inputs_have_it():
    x = torch.ones(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    for y in rs.neg(x), rs.concat([x, x[:, :1]], 1), rs.pad(x, 1, "wrap"), rs.fuse(torch.neg)(x):
        assert y.is_contiguous(memory_format=torch.channels_last)
    others = rs.concat([x, x.contiguous()]), rs.stack([x, x]), rs.copy(x), rs.neg(x.mT)
    assert all(y.is_contiguous() for y in others)


def test_cat_equals_pytorchs_down_to_the_strides():
    rng = random.Random(1)
    for _ in range(500):
        shape = random_shape(rng)
        dim = rng.randrange(-len(shape), len(shape))
        layout = rng.getrandbits(32)
        parts = []
        for _ in range(rng.randint(1, 3)):
            shape[dim] = rng.choice((0, 1, 1, 2, 2, 3, 3, 4))
            own = random.Random(layout) if rng.random() < 0.8 else rng
            parts.append(random_tensor(own, shape, rng.choice(tensors.STANDARD[1:])))
        result, expected = restride.torch.cat(parts, dim), torch.cat(parts, dim)
        assert_same(result, expected)
        assert expected.numel() == 0 or result.stride() == expected.stride()


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
def test_pad_equals_pytorchs_down_to_the_strides(mode):
    rng = random.Random(mode)
    compared = 0
    for _ in range(600):
        x = random_tensor(
            rng, random_shape(rng, rng.randint(2, 5)), rng.choice(tensors.STANDARD[1:])
        )
        axes = rng.randint(0, x.ndim) if mode == "constant" else x.ndim - rng.randint(1, 2)
        # Where a circular pad crops, PyTorch may read cells that it has not written.
        widths = [rng.randint(0 if mode == "circular" else -1, 2) for _ in range(2 * axes)]
        value = rng.choice((None, 2, 1.0)) if mode == "constant" else None
        try:
            expected = F.pad(x, widths, mode, value)
        except RuntimeError:
            continue
        result = restride.torch.pad(x, widths, mode, value)
        assert_same(result, expected)
        if mode == "constant" and max(widths, default=0) <= 0:
            # PyTorch clones a view here, with whatever strides that had on axes of one cell.
            result, expected = result.squeeze(), expected.squeeze()
        assert expected.numel() == 0 or result.stride() == expected.stride()
        compared += 1
    assert compared > 100


def test_pad_has_none_of_pytorchs_limits():
    x = torch.tensor([True, False, False])
    for mode, name in ("reflect", "reflect"), ("replicate", "edge"), ("circular", "wrap"):
        assert_same(restride.torch.pad(x, (7, 4), mode), torch.tensor(np.pad(x, (7, 4), name)))
    assert restride.torch.pad(torch.tensor([0]), (1, 0), value=2**62 + 1)[0] == 2**62 + 1


@pytest.mark.filterwarnings("ignore:.*imaginary part")
@pytest.mark.parametrize("first_seed", range(0, 600, 200))
def test_random_chains_equal_pytorch(first_seed):
    for seed in range(first_seed, first_seed + 200):
        chain, source, inputs = tensors.random_chain(seed, tensors.STANDARD[1:10])
        for result, expected in zip(rs.fuse(chain)(*inputs), chain(*inputs), strict=True):
            assert (result.dtype, result.shape) == (expected.dtype, expected.shape), source
            # The magnitude of a complex number may differ in its last bit.
            assert torch.allclose(result, expected, rtol=1e-14, atol=0), source


def test_a_change_to_a_tensor_that_serves_as_a_number_shows():
    start = torch.tensor(1)
    tail = rs.fuse(lambda x: x[start:])
    assert tail(torch.arange(3)).tolist() == [1, 2]
    start.add_(1)
    assert tail(torch.arange(3)).tolist() == [2]


def test_a_fused_forward_sees_a_tensor_and_its_modules_attributes():
    class Shift(torch.nn.Module):
        @rs.fuse
        def forward(self, x):
            assert isinstance(x, torch.Tensor)
            assert torch.is_tensor(x)
            return x.roll(self.shift, 0).type_as(self.weight)

    module = Shift()
    module.weight = torch.nn.Parameter(torch.ones(1))
    for module.shift, dtype in (1, torch.float32), (2, torch.float32), (2, torch.float64):
        x = torch.arange(4)
        assert_same(module.to(dtype)(x), x.roll(module.shift).to(dtype))
    module(x)
    assert Shift.forward._cache_size() == 3


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("F.gelu(x)", "gelu"),
        ("x.sum()", "Tensor.sum"),
        ("x[x > 0]", "x[...]"),
        ("x.view(torch.int32)", "Tensor.view: it reads the bytes as another dtype"),
        ("x.to('meta').new_ones(2, device='cpu')", "from cpu to meta"),
    ],
)
def test_what_restride_cannot_run_is_handed_over_and_named(text, named):
    function, x = eval(f"lambda x: {text}", {"torch": torch, "F": F}), torch.ones(2)
    assert_same(rs.fuse(function)(x), function(x))
    assert named in str(rs.fuse(function).explain(x))


def test_out_is_written_in_place_and_its_version_rises():
    grid = torch.arange(25.0).reshape(5, 5)
    expected = F.pad(grid[None, 1:-1, 1:-1], (1, 1, 1, 1), "circular")[0]
    version = grid._version
    assert rs.pad(grid[1:-1, 1:-1], 1, "wrap", out=grid) is grid
    assert_same(grid, expected)
    assert grid._version > version

    out = torch.empty(2, dtype=torch.uint8)
    assert restride.torch.cat([torch.tensor([1, -1])], out=out).tolist() == [1, 255]
    with refuses(TypeError, "concat", "torch.float32", "torch.uint8"):
        restride.torch.cat([torch.ones(2)], out=out)


def test_large_results_reuse_memory_and_can_be_resized():
    x = torch.arange(2**23, dtype=torch.float32)
    rs.flip(x)
    address = rs.flip(x).data_ptr()
    y = rs.flip(x)
    assert y.data_ptr() == address
    assert y.untyped_storage().nbytes() == x.nbytes
    y.resize_(2**24)
    assert_same(y[: 2**23], x.flip(0))
    rs.flip(x).untyped_storage().resize_(0)
    assert_same(rs.flip(x), x.flip(0))


def test_out_cannot_be_an_inference_tensor_outside_that_mode():
    with torch.inference_mode():
        out = torch.zeros(2)
        rs.neg(torch.ones(2), out=out)
    for call in rs.copy, rs.fuse(lambda x: x.flip(0)):
        with pytest.raises(RuntimeError, match="Inplace update to inference tensor"):
            call(torch.ones(2), out=out)
    assert out.tolist() == [-1, -1]


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
@pytest.mark.parametrize("axes", [1, 2, 3])
def test_pad_follows_autocast(mode, axes):
    x, widths = torch.arange(27, dtype=torch.bfloat16).reshape(-1, *[3] * axes), (1, 2) * axes
    for is_enabled in False, True, False:
        with torch.autocast("cpu", enabled=is_enabled):
            assert_same(restride.torch.pad(x, widths, mode), F.pad(x, widths, mode))


def test_lazy_conjugates_and_negations_give_their_values():
    z = torch.tensor([1 + 2j, 3 - 4j])
    assert rs.copy(z).tolist() == [1 + 2j, 3 - 4j]
    assert rs.copy(z.conj()).tolist() == [1 - 2j, 3 + 4j]
    assert rs.fuse(lambda x: x.flip(0))(z.conj().imag).tolist() == [4, -2]
    with refuses(ValueError, "copy", "out", "conjugated"):
        rs.copy(z, out=z.clone().conj())


def test_cat_takes_axis_for_dim():
    parts = [torch.zeros(2, 1), torch.ones(2, 3)]
    assert_same(restride.torch.cat(parts, axis=1), torch.cat(parts, axis=1))
    with pytest.raises(TypeError, match="cat: dim is 1 and axis is 1"):
        restride.torch.cat(parts, 1, axis=1)
