"""Fused functions in PyTorch's modules, in autograd and under its tracers."""

import copy
import gc
import weakref

import numpy as np
import pytest
import restride as rs
import restride.torch
import torch
import torch.nn.functional as F
from support.errors import refuses
from support.fusing import counts, recorded
from support.tensors import assert_same
from torch import nn
from torch.utils.checkpoint import checkpoint

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def rotate_half(x):
    low, high = x.chunk(2, -1)
    return torch.cat((-high, low), -1)


class RandomFlip(nn.Module):
    def forward(self, x):
        return x.flip(-1) if self.training and torch.rand(1) < 0.5 else x


def test_a_module_draws_on_each_call_until_eval():
    def epoch(function):
        torch.manual_seed(0)
        return torch.stack([function(x) for _ in range(20)])

    model, x = nn.Sequential(RandomFlip(), nn.ZeroPad1d(1), nn.Dropout()), torch.randn(2, 4)
    fused = recorded(model)
    for is_training in True, False, True:
        model.train(is_training)
        assert_same(epoch(fused), epoch(model))


class Embedding(nn.Module):
    def __init__(self):
        super().__init__()
        self.pad = nn.CircularPad2d(1)
        self.convolution = nn.Conv2d(2, 4, 3)
        self.norm = nn.BatchNorm2d(4)
        self.activation = nn.ReLU(inplace=True)
        self.cls_token = nn.Parameter(torch.randn(1, 1, 4))
        self.seen = []
        self.pad.register_forward_pre_hook(lambda _, inputs: inputs[0].flip(-1))

    def forward(self, x):
        x = self.activation(self.norm(self.convolution(self.pad(x))))
        return torch.cat([self.cls_token.expand(len(x), -1, -1), x.flatten(2).mT], 1)


@pytest.mark.parametrize("side", [4, 96])  # Only large results with a gradient are lazy.
def test_a_module_with_hooks_buffers_and_a_token(side):
    def train(model, wrap):
        model.pad.register_forward_hook(lambda _, inputs, y: model.seen.extend([*inputs, y]))
        model.convolution.register_full_backward_hook(
            lambda _, of_inputs, of_outputs: model.seen.extend([*of_inputs, *of_outputs])
        )
        own, function = x.clone().requires_grad_(), wrap(model)
        results = [function(own) for _ in range(2)]
        torch.stack(results).square().sum().backward()
        gradients = [parameter.grad for parameter in model.parameters()]
        return [*results, *model.seen, *model.buffers(), *gradients], own.grad

    model, x = Embedding(), torch.randn(2, 2, side, side)
    (actual, gradient), (expected, wanted) = (
        train(copy.deepcopy(model), wrap) for wrap in (recorded, lambda model: model)
    )
    for own, other in zip(actual, expected, strict=True):
        assert_same(own, other)
    torch.testing.assert_close(gradient, wanted)  # The order of a pad's sums may differ.


def test_a_value_that_is_stored_on_self_is_a_plain_tensor():
    class Cache(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("last", torch.zeros(2))
            self.k = torch.zeros(0, 2)

        @recorded
        def forward(self, new):
            self.k = torch.cat([self.k, new])
            self.last = new[-1].flip(0)
            return self.k

    cache, x = Cache(), torch.randn(3, 2)
    for row in x:
        assert cache(row[None]) is cache.k
    assert_same(cache.k, x)
    assert_same(cache.state_dict()["last"], x[-1].flip(0))


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.add_(1),
        lambda x: x.t()[0].zero_(),
        lambda x: F.relu(x, True),
        lambda x: torch.sort(x.clone(), out=(x, torch.empty(0, dtype=torch.long))),
        lambda x: nn.init.ones_(x),
        lambda x: torch._foreach_neg_([x]),
        lambda x: x.numpy().fill(1),
        lambda x: x.data.fill_(1),
        lambda x: F.batch_norm(torch.eye(4), x[0], x[1], training=True),
        lambda x: torch.batch_norm_update_stats(torch.eye(4), x[0], x[1], 0.5),
        lambda x: torch._native_batch_norm_legit(torch.eye(4), None, None, *x[:2], True, 0.5, 1.0),
        lambda x: F.embedding(torch.tensor([0]), x, max_norm=0.1),
        lambda x: torch.ops.aten.fill_(x, 1),
    ],
)
def test_a_write_changes_the_argument_and_no_earlier_value(write):
    def function(x):
        before = x.roll(1)
        write(x)
        return before, x.roll(2)

    original = torch.randn(3, 4)
    x, expected = original.clone(), original.clone()
    results = recorded(function)(x)
    assert_same(torch.stack([*results, x]), torch.stack([*function(expected), expected]))
    assert not torch.equal(x, original)


@pytest.mark.parametrize("source", [lambda x: x, lambda x: x * 2, lambda x: x[1:].T])
@pytest.mark.parametrize("written", [0, 1])
def test_a_detached_tensor_and_its_views_gain_a_history_together(source, written):
    def function(x, z):
        whole = source(x).detach()
        both = [whole, whole[1]]
        both[written] += z
        return both[1 - written]

    def gradient(function):
        z = torch.ones((), requires_grad=True)
        return torch.autograd.grad(function(torch.ones(3, 4), z).sum(), z)[0]

    assert gradient(recorded(function)) == gradient(function)


class Double(torch.autograd.Function):
    forward = backward = staticmethod(lambda ctx, x: x * 2)


def test_a_custom_function_sees_a_gradient_that_was_asked_for_in_inference_mode():
    def function(z):
        with torch.inference_mode():
            z.requires_grad_()
        return Double.apply(z)

    z = torch.ones(3)
    recorded(function)(z).sum().backward()
    assert_same(z.grad, torch.full((3,), 2.0))


def test_a_custom_function_sees_a_history_that_its_input_gained_after_vmap():
    def function(y, z):
        torch.vmap(torch.neg)(y)
        y += z
        return Double.apply(y)

    z = torch.ones(3, 4, requires_grad=True)
    recorded(function)(torch.ones(3, 4), z).sum().backward()
    assert_same(z.grad, torch.full((3, 4), 2.0))


def test_a_tensor_that_lends_its_shape_is_no_part_of_a_custom_functions_history():
    x, z = (torch.ones(3, 3, requires_grad=True) for _ in range(2))
    z.register_hook(lambda gradient: pytest.fail("autograd came to the lender"))
    recorded(lambda x, z: Double.apply(x.reshape_as(z)))(x, z).sum().backward()
    assert_same(x.grad, torch.full((3, 3), 2.0))


def edged(x):
    """PyTorch saves the input of this pad for the backward pass, and restride does not."""
    return F.pad(x, (1, 1), "replicate")


def checkpointed(function, *arguments):
    return checkpoint(function, *arguments, use_reentrant=False)


@pytest.mark.parametrize("side", [8, 200])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: checkpointed(torch.sin, edged(x)),
        lambda x: checkpointed(lambda t: edged(t).sin(), x),
        lambda x: checkpointed(lambda t: edged(t.sin()), x).cos(),
    ],
)
def test_a_pad_before_or_inside_a_checkpoint(function, side):
    x = torch.randn(2, side, side, requires_grad=True)
    assert_same(*(torch.autograd.grad(f(x).sum(), x)[0] for f in (recorded(function), function)))


def test_both_runs_of_a_checkpoint_save_alike_although_fusing_gains_nothing():
    def function(x, y):
        padded = edged(x)
        return y.sin().sum() + padded.cos().sum()

    fused = rs.fuse(function)
    x, y = (torch.randn(2, 8, 8, requires_grad=True) for _ in range(2))
    expected = torch.autograd.grad(function(x, y), y)[0]
    for _ in range(40):
        assert_same(torch.autograd.grad(checkpointed(fused, x, y), y)[0], expected)


def test_a_tensor_of_rank_0_has_no_dim_to_repeat_along():
    with pytest.raises(IndexError):
        recorded(lambda x: x.sum().repeat_interleave(2, 0))(torch.ones(3))


def test_an_unused_input_gets_no_gradient():
    a = torch.tensor([0.0, 1.0], requires_grad=True)
    rs.fuse(lambda a, b: a.flip(0).view_as(b))(a, a.sqrt()).sum().backward()
    assert a.grad.tolist() == [1, 1]


@pytest.mark.parametrize("function", [lambda a, b: (a.flip(0), -b), lambda a, b: (a.abs(), -b)])
def test_independent_results_have_backward_passes_of_their_own(function):
    a, b = torch.ones(2, requires_grad=True), torch.ones(2, requires_grad=True)
    first, second = rs.fuse(function)(a * a, b * b)
    first.sum().backward()
    assert b.grad is None
    second.sum().backward()
    assert (a.grad.tolist(), b.grad.tolist()) == ([2, 2], [-2, -2])


def test_contiguous_holds_for_a_channels_last_argument():
    x = torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    for function in lambda x: x.permute(0, 2, 3, 1).contiguous(), lambda x: x.contiguous():
        assert rs.fuse(function)(x).is_contiguous()
        assert_same(rs.fuse(function)(x), function(x))


def test_the_modes_of_the_recording_apply():
    def function(x):
        with torch.no_grad():
            constant = x.flip(0)
        with torch.autocast("cpu", torch.bfloat16):
            padded = F.pad(x.bfloat16(), (1, 1), "reflect")
        outside = F.pad(x.bfloat16(), (1, 1), "reflect"), torch.cat([x.half(), x.half()])
        with torch.autocast("cpu", torch.bfloat16):
            return constant, padded, *(y.clamp(0) for y in outside)

    x = torch.randn(2, 3, requires_grad=True)
    for result, expected in zip(recorded(function)(x), function(x), strict=True):
        assert_same(result, expected)
        assert result.requires_grad == expected.requires_grad


class Rotary(nn.Module):
    def __init__(self, rotate, cat, pad):
        super().__init__()
        self.rotate, self.cat, self.pad = rotate, cat, pad

    def forward(self, x):
        return self.pad(self.cat([self.rotate(x * 2).sin(), x], -1), (1, 2), "constant", 3.0)


class FusedRotary(Rotary):
    @rs.fuse
    def forward(self, x):
        return Rotary.forward(self, x)


def compiled_whole(model, x):
    torch.compiler.reset()
    return torch.compile(model, backend="eager", fullgraph=True)(x)


TRACERS = {
    "fullgraph": compiled_whole,
    "export": lambda model, x: torch.export.export(model, (x + 1,)).module()(x),
    "strict export": lambda model, x: torch.export.export(model, (x + 1,), strict=True).module()(x),
    "symbolic_trace": lambda model, x: torch.fx.symbolic_trace(nn.Sequential(model))(x),
    "vmap": lambda model, x: torch.vmap(model)(x),
    "jacrev": lambda model, x: torch.func.jacrev(model)(x),
    "jacfwd": lambda model, x: torch.func.jacfwd(model)(x),
    "functionalize": lambda model, x: torch.func.functionalize(model)(x),
}


@pytest.mark.parametrize("kind", [Rotary, FusedRotary])
@pytest.mark.parametrize("tracer", TRACERS)
def test_under_a_tracer_each_is_pytorchs_own(tracer, kind):
    x = torch.randn(3, 4)
    ours = kind(rs.fuse(rotate_half), restride.torch.cat, restride.torch.pad)
    expected = TRACERS[tracer](Rotary(rotate_half, torch.cat, F.pad), x)
    assert torch.equal(TRACERS[tracer](ours, x), expected)


def test_a_fused_function_or_module_can_itself_be_compiled_whole():
    x = torch.randn(3, 4)
    for function in rotate_half, Rotary(rotate_half, torch.cat, F.pad):
        fused = rs.fuse(function)
        assert_same(compiled_whole(fused, x), function(x))
        assert_same(compiled_whole(lambda x, fused=fused: fused(x) + 1, x), function(x) + 1)


def test_torch_compile_tells_fused_functions_apart():
    compiled = torch.compile(lambda f, x: f(x), backend="eager", fullgraph=True)
    x = torch.randn(3, 4)
    for function in rotate_half, lambda x: x.flip(0), lambda x: x.flip(1):
        assert_same(compiled(rs.fuse(function), x), function(x))


def test_arrays_are_collated_into_a_tensor():
    def collate(images):
        return np.stack([image[::-1].transpose(2, 0, 1) for image in images])

    images = list(np.arange(2 * 60, dtype=np.uint8).reshape(2, 4, 5, 3))
    batch = torch.empty(2, 3, 4, 5)
    assert rs.fuse(collate)(images, out=batch) is batch
    assert_same(batch, torch.from_numpy(collate(images)).float())
    assert batch._version > 0
    assert counts(collate, images) == (1, 0)

    plain = torch.empty(2, 4, 5, 3, dtype=torch.uint8)
    assert rs.stack(images, out=plain) is plain
    assert_same(plain, torch.from_numpy(np.stack(images)))
    with refuses(ValueError, "stack", "requires a gradient"):
        rs.stack(images, out=torch.empty(plain.shape, requires_grad=True))
    with refuses(TypeError, "stack", "meta"):
        rs.stack(images, out=plain.to("meta"))


@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize(
    "function", [rotate_half, lambda x: x[1:].abs().sum(), lambda x: {"y": x.flip(0).roll(1)}]
)
def test_nothing_keeps_an_argument_alive(function, requires_grad):
    fused = recorded(function)
    gc.disable()
    try:
        x = torch.ones(256, 256, requires_grad=requires_grad)
        references = weakref.ref(x), weakref.ref(x.untyped_storage())
        fused(x)
        del x
        assert [reference() for reference in references] == [None, None]
    finally:
        gc.enable()
