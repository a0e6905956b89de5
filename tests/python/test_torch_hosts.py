"""Tensors that restride cannot read, and the parts of PyTorch that a call may find itself in."""

import numpy as np
import pytest
import restride as rs
import restride.torch
import torch
from support.errors import refuses
from support.process import run_python
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

pytestmark = pytest.mark.filterwarnings("ignore")  # PyTorch warns of its own prototypes.


class Subclass(torch.Tensor):
    pass


def freed():
    x = torch.ones(4)
    x.untyped_storage().resize_(0)
    return x


UNREADABLE = {
    "sparse_coo": (TypeError, lambda: torch.ones(4).to_sparse()),
    "sparse_csr": (TypeError, lambda: torch.ones(2, 2).to_sparse_csr()),
    "nested": (TypeError, lambda: torch.nested.nested_tensor([torch.ones(4)])),
    "meta": (ValueError, lambda: torch.ones(4, device="meta")),
    "quantized": (TypeError, lambda: torch.quantize_per_tensor(torch.ones(4), 1, 0, torch.qint8)),
    "bits8": (TypeError, lambda: torch.empty(4, dtype=torch.bits8)),
    "int4": (TypeError, lambda: torch.empty(4, dtype=torch.int4)),
    "Subclass": (TypeError, lambda: torch.ones(4).as_subclass(Subclass)),
    "FakeTensor": (TypeError, lambda: FakeTensorMode().from_tensor(torch.ones(4))),
    "no memory": (ValueError, freed),
}


@pytest.mark.parametrize("word", UNREADABLE)
def test_unreadable_tensors_are_refused(word):
    kind, make = UNREADABLE[word]
    for dtype in torch.float32, torch.int8:  # A cached plan must not let it through.
        rs.neg(torch.ones(4, dtype=dtype))
    with refuses(kind, "neg", word):
        rs.neg(make())
    with refuses(kind, "neg", word):
        rs.neg(torch.ones(4), out=make())


@pytest.mark.parametrize("word", list(UNREADABLE)[:-1])
def test_a_fused_function_gets_an_unreadable_tensor_as_it_is(word):
    given = UNREADABLE[word][1]()
    flipped, same = rs.fuse(lambda x, y: (x.flip(0), y))(torch.arange(2), given)
    assert flipped.tolist() == [1, 0]
    assert same is given


def test_a_fused_function_refuses_a_tensor_that_would_crash_pytorch():
    with refuses(ValueError, "neg", "no memory"):
        rs.fuse(torch.neg)(freed())


def test_arrays_and_tensors_do_not_mix():
    array, tensor = np.ones(2), torch.ones(2)
    with refuses(TypeError, "concat", "input 1 is a torch tensor", "NumPy array"):
        rs.concat([array, tensor])
    with refuses(TypeError, "neg", "out has type numpy.ndarray"):
        rs.neg(tensor, out=array)
    with refuses(TypeError, "concat", "no torch tensor"):
        restride.torch.cat([array])


def test_a_result_too_large_for_memory():
    with refuses(MemoryError, "broadcast_to", "cannot allocate"):
        rs.broadcast_to(torch.ones(1), (2**25, 2**25))


def test_tracers_and_transforms_are_refused():
    x = torch.ones(3)
    rs.neg(x)
    for transform in torch.func.vmap, torch.func.jacrev, torch.func.functionalize:
        with refuses(TypeError, "neg", "torch.func"):
            transform(lambda x: rs.neg(x))(x)
    for pre_dispatch in False, True:
        with refuses(TypeError, "neg", "make_fx"):
            make_fx(lambda x: rs.neg(x), pre_dispatch=pre_dispatch)(x)
    with forward_ad.dual_level():
        assert torch.equal(rs.neg(x), -x)
        with refuses(TypeError, "neg", "forward-mode"):
            rs.neg(forward_ad.make_dual(x, x))


@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this PyTorch has no torch.jit.trace")
def test_jit_trace_is_refused():
    with refuses(TypeError, "neg", "torch.jit.trace"):
        torch.jit.trace(lambda x: rs.neg(x), torch.ones(3))


def test_the_default_device_does_not_move_a_result():
    x = torch.ones(3)
    with torch.device("meta"):
        y = rs.tile(x, 2)
    assert y.tolist() == [1] * 6


def test_a_function_mode_is_not_asked_about_each_tensor():
    class Counting(torch.overrides.TorchFunctionMode):
        calls = 0

        def __torch_function__(self, function, types, args=(), kwargs=None):
            self.calls += 1
            return function(*args, **(kwargs or {}))

    parts = [torch.ones(2) for _ in range(64)]
    for join in rs.concat, restride.torch.cat, rs.fuse(torch.cat):
        join(parts)
        with Counting() as mode:
            join(parts)
        assert mode.calls < 4, join


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_under_torch_compile(backend):
    def rotate_half(x):
        low, high = x.chunk(2, -1)
        return torch.cat((-high, low), -1)

    def model(x, rotate, pad, concat):
        return concat([pad(rotate(x * 2).sin(), (1, 2), "circular") + 1] * 2, 1).cos()

    ours = torch.compile(model, backend=backend)
    fused = rs.fuse(rotate_half)
    for width in 4, 6, 6:
        x = torch.randn(2, 3, width, requires_grad=True)
        result = ours(x, fused, restride.torch.pad, rs.concat)
        expected = model(x, rotate_half, torch.nn.functional.pad, torch.cat)
        torch.testing.assert_close(result, expected)
        torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (result, expected)))


@pytest.mark.parametrize(
    "imports",
    ["restride as rs, torch", pytest.param("torch, restride as rs", marks=pytest.mark.slow)],
)
def test_either_import_order_and_data_loader_workers(imports):
    run_python(f"""
        import re, {imports}

        threads = torch.get_num_threads()
        rs.set_num_threads(threads + 1)
        x = torch.arange(2.0**20).reshape(1024, 1024)
        assert torch.equal(rs.neg(x * 2), x * -2)
        assert torch.get_num_threads() == threads
        with open("/proc/self/maps") as maps:
            runtimes = {{line.split()[-1] for line in maps if re.search("lib[gi]?omp", line)}}
        assert len(runtimes) == 1, runtimes

        loader = torch.utils.data.DataLoader(
            range(4), num_workers=2, collate_fn=lambda i: rs.roll(x, i[0], 0), timeout=60,
            multiprocessing_context="fork",
        )
        assert [torch.equal(y, x.roll(i, 0)) for i, y in enumerate(loader)] == [True] * 4
    """)
