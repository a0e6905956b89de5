"""Each private name of PyTorch's still does what restride relies on.

restride goes on quietly without those that serve only speed, so only these tests tell of a change.
"""

import ast
import re
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from restride._torch import private
from support.process import run_python
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.overrides import TorchFunctionMode
from torch.utils.flop_counter import FlopCounterMode

pytestmark = pytest.mark.filterwarnings("ignore")  # PyTorch warns of its own prototypes.


def test_this_file_knows_every_name():
    body = ast.parse(Path(private.__file__).read_text()).body
    names = {item.name for item in body if isinstance(item, ast.FunctionDef)}
    names |= {item.target.id for item in body if isinstance(item, ast.AnnAssign)}
    names |= {item.targets[0].id for item in body if isinstance(item, ast.Assign)}
    tested = set(re.findall(r"private\.(\w+)", Path(__file__).read_text()))
    assert {name for name in names if not name.startswith("_")} <= tested


def answer_under(tracer, question):
    answers = []

    def function(x):
        answers.append(bool(question()))
        return x * 2

    tracer(function)(torch.ones(2))
    assert not question()
    return answers[0]


class Wrapper(torch.Tensor):
    @classmethod
    def __torch_function__(cls, *_, **__):
        return "overridden"

    @classmethod
    def __torch_dispatch__(cls, *_, **__):
        raise NotImplementedError


def test_the_quick_allocator():
    with torch.device("meta"):
        x = private.empty_strided_cpu((2, 3), (1, 2), torch.int16)
    assert (x.shape, x.stride(), x.dtype, x.is_cpu) == ((2, 3), (1, 2), torch.int16, True)
    assert x.untyped_storage().resizable()


def test_the_count_of_a_storages_users():
    x = torch.ones(2)
    storage, view = x.untyped_storage(), x[1:]
    assert private.storage_identity(view) == storage._cdata != private.storage_identity(x.clone())
    assert private.storage_use_count(storage._cdata) == 3
    del x, view
    assert private.storage_use_count(storage._cdata) == 1


def test_the_count_of_a_tensors_users():
    x = torch.ones(2)
    assert private.use_count(x) == 1
    view = x[1:]
    assert private.use_count(x) == 2
    assert (private.is_view(view), private.is_view(x)) == (True, False)


def test_swapping_contents():
    a, b = torch.zeros(1), torch.ones(2)
    private.swap_tensor_contents(a, b)
    assert (a.tolist(), b.tolist()) == ([1, 1], [0])


def test_a_wrapper_with_no_memory():
    x = private.make_wrapper(Wrapper, (2, 3), (1, 2), dtype=torch.int8, device="cpu")
    private.guard_address(x)
    assert x.stride() == "overridden"
    with private.without_subclasses():
        assert (x.shape, x.stride(), x.dtype) == ((2, 3), (1, 2), torch.int8)
        with pytest.raises(RuntimeError, match="data pointer"):
            x.data_ptr()


def test_function_modes():
    class Overriding(TorchFunctionMode):
        def __torch_function__(self, *_, **__):
            return "overridden"

    x = torch.ones(2)
    assert not private.has_function_mode()
    with Overriding():
        assert private.has_function_mode()
        assert x.dim() == "overridden"
        with private.without_function_modes():
            assert x.dim() == 1


@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this PyTorch has no torch.jit.trace")
def test_jit_tracing():
    assert answer_under(lambda f: lambda x: torch.jit.trace(f, x), private.is_jit_tracing)


def test_transforms():
    def when_paused():
        with private.without_transforms():
            return private.are_transforms_active()

    for transform in torch.vmap, torch.func.jacrev, torch.func.functionalize:
        assert answer_under(transform, private.are_transforms_active)
        assert not answer_under(transform, when_paused)


def test_dispatch_modes():
    assert answer_under(make_fx, private.has_tracing_mode)
    assert answer_under(lambda f: make_fx(f, pre_dispatch=True), private.has_pre_dispatch_mode)
    with FakeTensorMode():
        assert private.has_tracing_mode()
        assert private.is_fake(torch.ones(2))
    assert not private.is_fake(torch.ones(2))
    with FlopCounterMode(display=False):
        assert (private.count_dispatch_modes(), private.has_tracing_mode()) == (1, False)
    assert private.count_dispatch_modes() == 0


def test_forward_mode_is_off_in_inference_and_in_custom_functions():
    class Asking(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * private.is_forward_grad_enabled()

    with torch.no_grad():
        assert private.is_forward_grad_enabled()
    with torch.inference_mode():
        assert not private.is_forward_grad_enabled()
    assert Asking.apply(torch.ones(())) == 0


def test_the_dual_level():
    # The extension reads it from the module's dict.
    assert private.dual_level() == vars(forward_ad)["_current_level"] == -1
    with forward_ad.dual_level():
        assert private.dual_level() == vars(forward_ad)["_current_level"] == 0


def test_tensors_without_cells():
    x = torch.ones(2)
    assert (private.has_storage(x), private.has_storage(x.to_sparse())) == (True, False)
    assert private.is_zero_tensor(torch._efficientzerotensor(2))
    assert not private.is_zero_tensor(torch.zeros(2))


def test_the_hooks_on_saved_tensors():
    hooks = lambda x: x, lambda x: x
    assert private.saved_tensor_hooks() is None
    with torch.autograd.graph.saved_tensors_hooks(*hooks):
        assert private.saved_tensor_hooks() == hooks


def test_both_kinds_of_batched_tensors():
    def doubled(x):
        assert private.is_batched(x)
        whole, rebatch = private.unbatched(x)
        with private.without_transforms():
            assert torch.equal(whole, batch)
            twice = whole * 2
        return rebatch(twice)

    batch, x = torch.arange(6.0).reshape(3, 2), torch.ones(2, requires_grad=True)
    assert not private.is_batched(batch)
    assert torch.equal(torch.vmap(doubled, in_dims=1)(batch.T), batch * 2)
    y = x.clone()
    y.register_hook(doubled)
    assert torch.equal(torch.autograd.grad(y, x, batch, is_grads_batched=True)[0], batch * 2)


def graphs_of(function):
    """The targets of the calls in each graph that Dynamo captures."""
    graphs = []

    def backend(module, _):
        graphs.append([node.target for node in module.graph.nodes if "call" in node.op])
        return module.forward

    torch.compiler.reset()
    torch.compile(function, backend=backend)(torch.ones(2))
    return graphs


def test_what_dynamo_makes_of_a_pad():
    assert graphs_of(lambda x: F.pad(x, (1, 1))) in ([[private.native_pad]], [[F.pad]])
    assert private.native_pad(torch.ones(1), (1, 0), "constant", 2).tolist() == [2, 1]


def test_what_a_subclass_sees_of_pad_sequence():
    seen = []

    class Watcher(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **(kwargs or {}))

    rows = [torch.ones(1), torch.ones(2)]
    with Watcher():
        torch.nn.utils.rnn.pad_sequence(rows)
    assert seen == [private.native_pad_sequence]


def test_dynamo_can_be_paused():
    set_eval_frame = torch._C._dynamo.eval_frame.set_eval_frame
    assert set_eval_frame(False) is None
    assert set_eval_frame(None) is False


def test_a_pytorch_without_the_names_that_serve_speed_gives_the_same_results():
    run_python("""
        import types, torch

        hidden = {
            torch._C._dynamo.guards: ["_empty_strided_cpu"],
            torch._C: '''_storage_Use_Count _swap_tensor_impl _set_throw_on_mutable_data_ptr
                DisableTorchFunction _is_torch_function_mode_enabled'''.split(),
        }
        # PyTorch's own code needs some of them, so they are hidden only while restride loads.
        kept = [(owner, n, vars(owner).pop(n)) for owner, names in hidden.items() for n in names]
        import restride as rs
        from restride._torch import private
        for owner, name, value in kept:
            setattr(owner, name, value)
        assert private.empty_strided_cpu is private.swap_tensor_contents is None

        @rs.fuse
        def function(x, state):
            state.kept = x.flip(0)
            escaped.add(y := x.roll(1))
            y.unsqueeze_(0)
            return torch.cat([y[0], x])

        for size in 4, 1 << 19, 1 << 19, 1 << 19:
            x = torch.arange(float(size), requires_grad=True)
            escaped, state = set(), types.SimpleNamespace()
            with torch.device("meta"):
                assert torch.equal(rs.neg(x), -x)
            joined = function(x, state)
            assert torch.equal(joined, torch.cat([x.roll(1), x]))
            assert torch.equal(state.kept, x.flip(0))
            assert torch.equal(escaped.pop(), x.roll(1)[None])
            joined.sum().backward()
            assert x.grad.eq(2).all()
    """)
