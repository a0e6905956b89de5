"""`torch.compile(..., backend="restride")` against eager PyTorch, and the chains that it logs."""

import contextlib
import copy
import logging
import random
import re

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint


@pytest.fixture
def taken(caplog):
    """The steps of each chain that the back end has taken so far."""
    torch.compiler.reset()
    torch.manual_seed(0)
    caplog.set_level(logging.INFO, "restride.torch")
    return lambda: re.findall(r": (.*) -> ", "\n".join(caplog.messages))


def compiled(function, **options):
    return torch.compile(function, backend="restride", **options)


def numbers(*shape, dtype=torch.float32):
    return torch.randint(-9, 10, shape).to(dtype)


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def strides_that_matter(x):
    return [stride for stride, extent in zip(x.stride(), x.shape, strict=True) if extent > 1]


def check(function, *inputs, runner=None):
    """The same results and strides, the same writes to the inputs, and the same gradients."""
    outcomes = []
    for run in (runner or compiled(function, fullgraph=True), function):
        own = copy.deepcopy(inputs)
        result = run(*own)
        results = result if isinstance(result, tuple) else (result,)
        losses = [(y * torch.arange(y.numel()).view(y.shape)).sum() for y in results]
        if any(loss.requires_grad for loss in losses):
            sum(losses).backward()
        gradients = [x.grad for x in own if torch.is_tensor(x)]
        outcomes.append((results, list(map(strides_that_matter, results)), own, gradients))
    assert_same(*outcomes)


def rotate_half(x):
    half = x.shape[-1] // 2
    return torch.cat((-x[..., half:], x[..., :half]), dim=-1)


def by_halves(x):
    first, second = x.chunk(2, dim=1)
    return torch.stack([second.neg(), first], -1).flatten(-2)


def test_the_log_names_the_place_the_steps_and_the_result(taken, caplog):
    check(rotate_half, numbers(2, 6).requires_grad_())
    line = rotate_half.__code__.co_firstlineno + 2
    assert caplog.messages == [
        f"test_torch_backend.py:{line} in rotate_half: getitem, neg, getitem, cat -> float32 (2, 6)"
    ]


@pytest.mark.parametrize(
    ("function", "chains"),
    [
        (by_halves, ["chunk, getitem, getitem, neg, stack"]),
        (lambda x: F.pad(x, (1, 2, 2, 1), "circular").neg(), ["pad, neg"]),
        (lambda x: F.pixel_shuffle(x, 2).mT.reshape(2, -1), ["pixel_shuffle, mT, reshape"]),
        (lambda x: x[:, None].expand(2, 3, 4, 3, 3).reshape(6, -1), ["getitem, expand, reshape"]),
        (lambda x: x.flip(0).contiguous(memory_format=torch.channels_last), ["flip, contiguous"]),
        (lambda x: torch.cat([x.flip(1), torch.zeros(2, 4, 3, 3), x * 2]), ["flip, cat"]),
        (lambda x: ((y := x.flip(1)).roll(1, 2), y.sin()), ["flip", "roll"]),
        (lambda x: x.flip(1)[:, [0, 0, 2]].roll(1, 0), ["flip, getitem, roll"]),
        (lambda x: ((y := x.unbind(1))[0].flip(0), y[1] * 2), ["flip"]),
        (lambda x: -x, []),
    ],
)
def test_chains(taken, function, chains):
    check(function, numbers(2, 4, 3, 3).requires_grad_())
    assert taken() == chains


def test_a_tensor_that_only_lends_its_dtype_gets_no_gradient(taken):
    x, like = numbers(3).requires_grad_(), numbers(3, dtype=torch.float64).requires_grad_()
    check(lambda x, like: x.flip(0).type_as(like).expand_as(like).roll(1), x, like)
    assert taken() == ["flip, type_as, expand_as, roll"]


def test_views_stay_views(taken):
    def views(x):
        joined = torch.cat([x, x])
        return x.t()[1:].unsqueeze(0), x.contiguous().reshape(-1).float(), joined.t(), joined[1:]

    x = numbers(3, 4)
    *of_input, transposed, tail = compiled(views)(x)
    assert all(view._base is x for view in of_input)
    assert transposed._base is tail._base is not None
    assert taken() == ["cat"]


def test_results_keep_the_strides_that_later_operators_need(taken):
    def flat_pixels(x):
        return torch.cat([x, -x], 1).permute(0, 2, 3, 1).view(-1), x[0].permute(2, 0, 1).flip(0)

    check(flat_pixels, numbers(2, 3, 4, 5).contiguous(memory_format=torch.channels_last))
    assert taken() == ["neg, cat", "getitem, permute, flip"]


def write_between(x, y):
    flipped = x.flip(0)
    y.add_(1)
    return torch.cat([flipped, x])


def write_through_view(x, _):
    joined = torch.cat([x, x])
    joined[1:].mul_(2)
    F.relu(x[:1], True)
    return joined.flip(0), x.roll(1, 0)


def write_to_out(x, y):
    flipped = x.flip(0)
    torch.neg(flipped, out=y)
    return torch.cat([flipped, x])


def transpose_in_place(x, _):
    joined = torch.cat([x, -x])
    before = joined.view(-1).clone()
    return joined.t_(), before


@pytest.mark.parametrize(
    "function", [write_between, write_through_view, write_to_out, transpose_in_place]
)
def test_writes_are_seen_in_order_even_through_an_alias(taken, function):
    x = numbers(3, 4)
    check(function, x, x.view(3, 4))
    assert taken()


def test_a_write_to_an_input_after_the_chain_leaves_its_gradient_alone(taken):
    def function(x):
        y = x * 2
        magnitudes = rotate_half(y).mul_(3).flip(0).abs()
        return magnitudes, y.flip(0).abs(), y.zero_()

    check(function, numbers(2, 4).requires_grad_())
    assert taken() == ["getitem, neg, getitem, cat", "flip", "flip"]


def test_inference_mode(taken):
    with torch.inference_mode():
        check(lambda x: rotate_half(x).abs(), numbers(2, 4))
    assert taken() == ["getitem, neg, getitem, cat, abs"]


def test_sizes_that_depend_on_values_are_left_to_pytorch(taken):
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        check(lambda x: (x[x > 0].flip(0), x.flip(0)), numbers(9))
    assert taken() == ["flip"]


def test_no_grad_ends_a_chain(taken):
    def function(x):
        with torch.no_grad():
            constant = x.flip(0)
        return torch.cat([constant, x])

    check(function, numbers(3).requires_grad_())
    assert taken() == ["flip", "cat"]


def test_casts_whose_values_differ_are_left_to_pytorch(taken):
    x = torch.tensor([1 + 2**-11 + 2**-30, 300.7, -3e9], dtype=torch.float64)
    check(lambda x: (x.flip(0).half(), x.flip(0).to(torch.uint8), x.flip(0).float()), x)
    assert taken() == ["flip", "flip", "flip, float"]


def test_autocast(taken):
    def function(x):
        with torch.autocast("cpu", torch.bfloat16):
            return F.pad(-x, (1, 1), "reflect")

    check(function, numbers(1, 2, 3, dtype=torch.bfloat16))
    assert taken() == ["neg, pad"]


def test_dynamic_shapes_compile_once(taken):
    def windows(x, shift):
        shifted = torch.roll(F.pad(x, (0, 0, 0, 2)), -shift, 1)
        batch, length, channels = shifted.shape
        return shifted.view(batch, 2, length // 2, channels).transpose(1, 2).reshape(batch, -1)

    runner = compiled(windows, dynamic=True, fullgraph=True)
    for shape, shift in [((3, 4, 5), 2), ((2, 10, 7), 3), ((6, 8, 3), 5)]:
        check(windows, numbers(*shape).requires_grad_(), shift, runner=runner)
    assert taken() == ["pad, roll, view, transpose, reshape"]


def test_checkpoint(taken):
    def function(x):
        return checkpoint(lambda y: rotate_half(y) * y, x, use_reentrant=False)

    check(function, numbers(2, 4).requires_grad_())
    assert taken() == ["getitem, neg, getitem, cat"]


def test_double_backward(taken):
    function = compiled(lambda x: F.pad(rotate_half(x), (1, 2), "reflect").square())
    assert torch.autograd.gradgradcheck(function, torch.randn(2, 4).double().requires_grad_())
    assert taken()


@pytest.mark.parametrize("create_graph", [False, True])
def test_a_vectorized_jacobian(taken, create_graph):
    def function(x):
        return F.pad(rotate_half(x), (1, 2), "reflect").square()

    x, options = numbers(2, 4), {"vectorize": True, "create_graph": create_graph}
    jacobian = torch.autograd.functional.jacobian
    assert_same(jacobian(compiled(function), x, **options), jacobian(function, x, **options))
    assert taken()


def test_the_storage_of_a_large_result_can_be_freed_and_restored(taken):
    function, x = compiled(rotate_half), numbers(512, 512)
    for _ in range(3):
        y = function(x)
        assert_same(y, rotate_half(x))
        assert y.untyped_storage().resize_(0).nbytes() == 0
        y.untyped_storage().resize_(x.nbytes)
        assert_same(y.copy_(x), x)
    assert taken()


MOVES = [
    "-{a}",
    "{a}.abs()",
    "{a}.flip(-1)",
    "{a}.roll(1, 0)",
    "{a}[..., ::2]",
    "{a}[None]",
    "{a}.transpose(0, -1)",
    "{a}.contiguous()",
    "{a}.clone()",
    "{a}.double()",
    "{a}.flatten()",
    "{a}.view(-1)",
    "{a}.chunk(2, -1)[-1]",
    "{a}.repeat_interleave(2, -1)",
    "{a}.expand(2, *{a}.shape)",
    "torch.cat([{a}, {b}], -1)",
    "torch.stack([{a}, {b}], 1)",
    "F.pad({a}, (1, 2), value=3)",
    "F.pad({a}, (1, 1), 'reflect')",
    "F.pad({a}, (2, 1, 0, 1), 'circular')",
    "{a} * 2",
]
WRITES = ["{a}.add_(1)", "{a}.neg_()", "{a}[..., :1].zero_()"]


def random_program(seed, inputs, statements):
    """Source code that eager PyTorch accepts, with some of the values on the way as results."""
    rng = random.Random(seed)
    scope = {"torch": torch, "F": F, **dict(zip("xy", copy.deepcopy(inputs), strict=True))}
    names, lines = ["x", "y"], []
    while len(lines) < 12:
        operands = {"a": rng.choice(names[-2:]), "b": rng.choice(names)}
        line = f"v{len(lines)} = {rng.choice(statements).format(**operands)}"
        with contextlib.suppress(RuntimeError, IndexError):
            exec(line, scope)
            names.append(f"v{len(lines)}")
            lines.append(line)
    results = ", ".join([*rng.sample(names, 2), names[-1]])
    return "\n    ".join(["def program(x, y):", *lines, f"return {results}"])


@pytest.mark.parametrize(
    "seed", [*range(8), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(8, 200))]
)
def test_random_programs(taken, seed):
    trains = seed % 2 == 0
    inputs = [numbers(3, 2, 4).requires_grad_(trains), numbers(4, 2, 3).permute(2, 1, 0)]
    source = random_program(seed, inputs, MOVES if trains else MOVES + WRITES)
    print(source)
    scope = {"torch": torch, "F": F}
    exec(source, scope)
    check(scope["program"], *inputs)


class Tagged(torch.Tensor):
    pass


def test_subclasses_and_transforms_are_left_to_pytorch(taken, caplog):
    x = numbers(2, 4)
    assert torch.equal(compiled(rotate_half)(x.as_subclass(Tagged)), rotate_half(x))
    check(lambda x: torch.vmap(lambda row: row * x.flip(0))(x), x)
    assert compiled(by_halves)(x.to("meta")).shape == (2, 4)
    assert taken() == []
    assert caplog.text.count("left to PyTorch") == 2


def check_training(model, forward):
    """Only the order of the sums in a gradient may differ."""
    twin = copy.deepcopy(model)
    actual, expected = forward(compiled(model)), forward(twin)
    assert_same(actual, expected)
    actual.square().sum().backward()
    expected.square().sum().backward()
    for ours, theirs in zip(model.parameters(), twin.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad)


def test_a_circular_padded_3d_network(taken):
    def layer(channels):
        return nn.Conv3d(channels, 3, 3, padding=1, padding_mode="circular")

    x = torch.randn(2, 2, 4, 5, 6)
    check_training(nn.Sequential(layer(2), nn.GELU(), layer(3)), lambda model: model(x))
    assert taken() == ["pad", "pad"]


def test_swin(taken):
    from transformers import SwinConfig, SwinModel

    config = SwinConfig(
        image_size=32, embed_dim=8, depths=[2, 1], num_heads=[2, 2], window_size=4, drop_path_rate=0
    )
    x = torch.randn(2, 3, 32, 32)
    check_training(SwinModel(config), lambda model: model(x).pooler_output)
    assert any(re.search("roll.*contiguous", chain) for chain in taken())


def test_llama_generates_the_same_tokens(taken):
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=50,
        hidden_size=32,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=4,
        num_key_value_heads=2,
        eos_token_id=None,
    )
    model = LlamaForCausalLM(config).eval()
    prompt = torch.randint(50, (1, 5))
    options = {"max_new_tokens": 6, "output_logits": True, "return_dict_in_generate": True}
    expected = model.generate(prompt, **options)
    model.forward = compiled(model.forward, dynamic=True)
    actual = model.generate(prompt, **options)
    assert_same((actual.sequences, actual.logits), (expected.sequences, expected.logits))
    assert any("neg, cat" in chain for chain in taken())
