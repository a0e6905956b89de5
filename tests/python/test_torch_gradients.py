import random

import pytest
import restride as rs
import restride.torch
import torch
import torch.nn.functional as F
from support import tensors
from support.errors import refuses
from support.tensors import assert_same, random_tensor
from torch.autograd import gradcheck, gradgradcheck
from torch.utils.checkpoint import checkpoint

OPERATORS = {
    "concat": lambda x: rs.concat([x, x.detach()[:0], x[:1]]),
    "stack": lambda x: rs.stack([x, x], -1),
    "slice": lambda x: rs.slice(x, [None, 1], [None, None], steps=[-1, 2]),
    "dynamic_slice": lambda x: rs.dynamic_slice(x, torch.tensor([1, -2]), (1, 2)),
    **{
        f"pad_{mode}": lambda x, mode=mode: rs.pad(x, ((3, 0), (-1, 2)), mode)
        for mode in ("constant", "edge", "reflect", "symmetric", "wrap")
    },
    "neg": rs.neg,
    "abs": rs.abs,
    "astype": lambda x: rs.astype(x, torch.complex128),
    "split": lambda x: tuple(rs.split(x, [2, 1], 1)),
    "flip": rs.flip,
    "roll": lambda x: rs.roll(x, 1),
    "tile": lambda x: rs.tile(x, (2, 1)),
    "repeat": lambda x: rs.repeat(x, 2, 1),
    "transpose": rs.transpose,
    "broadcast_to": lambda x: rs.broadcast_to(x, (2, 2, 3)),
    "copy": rs.copy,
    "torch.cat": lambda x: restride.torch.cat([x, x], 1),
    "torch.pad": lambda x: restride.torch.pad(x, (1, 2), "circular"),
}


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128], ids=str)
@pytest.mark.parametrize("name", OPERATORS)
def test_gradcheck_of_each_operator(name, dtype):
    x = random_tensor(random.Random(name), [2, 3], dtype).clone().requires_grad_()
    assert gradcheck(OPERATORS[name], [x])
    assert gradgradcheck(OPERATORS[name], [x], fast_mode=True)


@pytest.mark.filterwarnings("ignore:.*imaginary part")
def test_gradcheck_of_random_chains():
    for seed in range(40):
        chain, source, inputs = tensors.random_chain(seed, [torch.float64], max_cells=60)
        if "abs" in source and "pad" in source:
            continue  # Zeros from the padding would sit on the kink.
        inputs = [x.clone().requires_grad_() for x in inputs]
        assert gradcheck(rs.fuse(chain), inputs, fast_mode=True), source
        assert gradgradcheck(rs.fuse(chain), inputs, fast_mode=True), source


def test_gradients_of_random_chains_equal_pytorchs():
    for seed in range(300):
        chain, source, inputs = tensors.random_chain(seed, [torch.float32, torch.float64])
        if "complex" in source:
            continue  # Magnitudes are no integers.
        rng = random.Random(seed)
        wanted = [x.requires_grad_() for x in rng.sample(inputs, rng.randint(1, 2))]
        used = slice(rng.randint(1, 2))
        expected = chain(*inputs)[used]
        weights = [random_tensor(rng, y.shape, y.dtype) for y in expected]
        actual = torch.autograd.grad(rs.fuse(chain)(*inputs)[used], wanted, weights)
        for ours, theirs in zip(
            actual, torch.autograd.grad(expected, wanted, weights), strict=True
        ):
            assert ours.dtype == theirs.dtype, source
            assert torch.equal(ours, theirs), source


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_overlaps_are_summed_in_float32(dtype):
    x = torch.ones(1, dtype=dtype, requires_grad=True)
    y = rs.pad(x, (0, 2999), "edge")
    y.backward(torch.ones_like(y))
    assert_same(x.grad, torch.tensor([3000.0]).to(dtype))


def test_gradient_bits_do_not_depend_on_the_threads():
    x = torch.zeros(8, 200, 200, requires_grad=True)
    y = rs.pad(x, ((0, 0), (300, 300), (9, 9)), "reflect")
    weights = torch.randn(y.shape, generator=torch.Generator().manual_seed(0))
    before, results = rs.get_num_threads(), []
    try:
        for threads in (1, 2, 5):
            rs.set_num_threads(threads)
            results += torch.autograd.grad(y, x, weights, retain_graph=True)
    finally:
        rs.set_num_threads(before)
    assert_same(results[1], results[0])
    assert_same(results[2], results[0])


def test_a_chain_is_one_node_and_only_what_depends_on_a_gradient_has_one():
    x, y = torch.ones(4, requires_grad=True), torch.ones(4)
    results = rs.fuse(lambda x, y: (F.pad(-x, (1, 1)).flip(0), -y, x.long()))(x, y)
    assert [result.requires_grad for result in results] == [True, False, False]
    assert results[0].grad_fn.next_functions[0][0].variable is x


def test_grad_modes():
    weight = torch.nn.Parameter(torch.ones(3))
    fused = rs.fuse(lambda x: -x)
    for call in rs.neg, fused:
        assert call(weight).requires_grad
        with torch.no_grad():
            assert not call(weight).requires_grad
            assert call(weight, out=torch.empty(3)).tolist() == [-1, -1, -1]
        with torch.inference_mode():
            assert call(weight).is_inference()
        assert call(weight).requires_grad


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_checkpoint(use_reentrant):
    x = torch.tensor([[-1.0, 2.0], [3.0, -4.0]], requires_grad=True)
    fused = rs.fuse(lambda x: x.abs().repeat(2, 1))
    checkpoint(lambda x: fused(x.T * 2).square(), x, use_reentrant=use_reentrant).sum().backward()
    assert torch.equal(x.grad, 16 * x)


def test_saved_inputs_may_come_back_in_another_layout():
    x = torch.tensor([[-1.0, 2.0], [-3.0, 4.0]], requires_grad=True)
    with torch.autograd.graph.saved_tensors_hooks(lambda t: t.contiguous(), lambda t: t):
        y = rs.abs(x.T)
    y.sum().backward()
    assert torch.equal(x.grad, x.sign())


def test_a_saved_input_must_not_change():
    starts = torch.tensor([1])
    y = rs.dynamic_slice(torch.ones(4, requires_grad=True), starts, (2,))
    rs.neg(starts, out=starts)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_large_results_may_be_changed_in_place():
    x = torch.ones(2**19, requires_grad=True)
    rs.neg(x).mul_(2).sum().backward()
    assert torch.equal(x.grad, torch.full_like(x, -2))


def test_sparse_and_lazily_zero_gradients():
    x = torch.ones(2, 3, requires_grad=True)
    F.embedding(torch.tensor([0, 3, 2]), rs.concat([x, x]), sparse=True).sum().backward()
    rs.neg(x).sgn().sum().backward()
    assert x.grad.tolist() == [[2, 2, 2], [1, 1, 1]]


def test_what_would_drop_a_gradient_is_refused():
    x = torch.ones(3, requires_grad=True)
    with refuses(ValueError, "neg", "out", "requires a gradient"):
        rs.neg(x, out=torch.empty(3))
    with refuses(ValueError, "neg", "out", "requires a gradient"):
        rs.neg(torch.ones(3), out=x)
    with refuses(TypeError, "pad", "constant", "requires a gradient"):
        rs.pad(x, 1, constant_values=x[0])


def test_a_fused_function_may_cut_a_gradient():
    x = torch.ones(3, requires_grad=True)
    assert not rs.fuse(torch.no_grad()(lambda x: -x))(x).requires_grad
    rs.fuse(lambda x: torch.cat([x.detach(), -x]))(x).sum().backward()
    assert x.grad.tolist() == [-1] * 3


def test_a_type_without_a_sign_cannot_carry_a_gradient():
    x = torch.ones(2, requires_grad=True)
    with refuses(TypeError, "astype", "float8_e8m0fnu"):
        rs.astype(x, torch.float8_e8m0fnu)
    assert rs.astype(x.detach(), torch.float8_e8m0fnu).float().tolist() == [1, 1]
