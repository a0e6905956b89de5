"""Tensors on a device, against PyTorch on that device and against restride on the CPU."""

import gc
import random
import subprocess
import sys

import pytest
import restride as rs
import restride.torch
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from restride.torch._backend import compile_graph
from support import tensors

pytestmark = pytest.mark.filterwarnings("ignore:.*imaginary part")

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
ONE_OF_EACH_WIDTH = [torch.uint8, torch.int16, torch.int32, torch.int64]
SHAPES = st.lists(st.integers(1, 9) | st.sampled_from([31, 32, 56, 100]), min_size=2, max_size=3)


def moved(x, device):
    """A copy with the same strides and offset."""
    memory = torch.empty(0, dtype=torch.uint8).set_(x.untyped_storage()).to(device, copy=True)
    return memory.view(x.dtype).as_strided(x.shape, x.stride(), x.storage_offset())


def noise(shape, dtype, device):
    size = (*shape[:-1], shape[-1] * dtype.itemsize)
    return torch.randint(0, 256, size, dtype=torch.uint8, device=device).view(dtype)


def assert_same(actual, expected, device):
    assert actual.device == device
    tensors.assert_same(actual.cpu(), expected.cpu())


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("first_seed", range(0, 400, 100))
def test_random_chains_equal_the_cpus(first_seed, device):
    for seed in range(first_seed, first_seed + 100):
        dtypes = [dtype for dtype in tensors.STANDARD if not dtype.is_complex]
        chain, source, inputs = tensors.random_chain(seed, dtypes[1:], max_cells=30_000)
        fused = rs.fuse(chain)
        results = fused(*(moved(x, device) for x in inputs))
        for actual, expected in zip(results, fused(*inputs), strict=True):
            assert actual.stride() == expected.stride(), source
            assert_same(actual, expected, device)


def gradients(function, inputs, device):
    """For gradients of the outputs whose sums depend on the order of their terms."""
    leaves = [moved(x, device).requires_grad_() for x in inputs]
    outputs = function(*leaves)
    generator = torch.Generator().manual_seed(0)
    seeds = [torch.randn(y.shape, generator=generator).to(y.dtype).to(device) for y in outputs]
    return torch.autograd.grad(outputs, leaves, seeds)


def assert_same_gradients(function, inputs, device):
    pairs = zip(*(gradients(function, inputs, d) for d in (device, "cpu")), strict=True)
    for actual, expected in pairs:
        assert_same(actual, expected, device)


def test_gradients_of_random_chains_have_the_cpus_bits(device):
    for seed in range(150):
        chain, _, inputs = tensors.random_chain(seed, FLOATS)
        assert_same_gradients(rs.fuse(chain), inputs, device)


@pytest.mark.parametrize("dtype", FLOATS)
def test_large_gradients_have_the_cpus_bits(dtype, device):
    def pads(x):
        return [rs.pad(x, 3, mode) for mode in ("reflect", "edge", "wrap")]

    def long_sums(x):
        return [rs.broadcast_to(x[:1, 0], (5000, 130)), rs.tile(rs.abs(x), (1, 3, 1))]

    def window(x):
        return [rs.dynamic_slice(x, torch.tensor([2, -9, 999], device=x.device), (5, 7, 100))]

    x = torch.randn(20, 70, 130).to(dtype)
    for function in (pads, rs.fuse(long_sums), window):
        assert_same_gradients(function, [x], device)


@given(SHAPES, st.sampled_from(ONE_OF_EACH_WIDTH), st.randoms(note_method_calls=False))
def test_concat_pad_and_transpose_equal_pytorchs(device, shape, dtype, rng):
    x = noise([rng.randint(1, 20), *shape], dtype, device)[..., rng.randrange(shape[-1]) :]
    axis = rng.randrange(x.ndim)
    parts = [x.narrow(axis, 0, rng.randint(0, x.shape[axis])) for _ in range(rng.randint(1, 12))]
    assert_same(rs.concat(parts, axis), torch.cat(parts, axis), device)

    order = rng.sample(range(x.ndim), x.ndim)
    assert_same(rs.transpose(x, order), x.permute(order), device)

    widths = [rng.randint(0, min(n, 4)) for n in x.shape[:0:-1] for _ in range(2)]
    for mode in ("constant", "circular"):
        assert_same(restride.torch.pad(x, widths, mode), F.pad(x, widths, mode), device)


@pytest.mark.parametrize("source", [*tensors.STANDARD, *tensors.FLOAT8])
def test_casts_equal_the_cpus(source, device):
    x = tensors.random_bits(random.Random(0), [100_000], source)
    for target in [*tensors.STANDARD, *tensors.FLOAT8]:
        actual, expected = rs.astype(moved(x, device), target).cpu(), rs.astype(x, target)
        if target.is_floating_point or target.is_complex:  # A cast may change a NaN's bits.
            wide = torch.complex128 if target.is_complex else torch.float64
            actual, expected = (y.to(wide).view(torch.float64) for y in (actual, expected))
            actual, expected = (y.masked_fill(y.isnan(), torch.nan) for y in (actual, expected))
        tensors.assert_same(actual, expected)


@pytest.mark.parametrize("count", [2048, 5000])
@pytest.mark.parametrize("axis", [0, 1])
def test_many_inputs(count, axis, device):
    shapes = [(1 + i % 5, 37)[:: 1 - 2 * axis] for i in range(count)]
    parts = [noise(shape, torch.int16, device) for shape in shapes]
    joined = rs.concat(parts, axis)
    assert_same(joined, torch.cat(parts, axis), device)
    ends = torch.tensor([shape[axis] for shape in shapes]).cumsum(0)[:-1].tolist()
    assert_same(torch.cat(rs.split(joined, ends, axis), axis), joined, device)


def test_sizes_past_32_bits(device):
    if device.type == "cuda" and torch.cuda.mem_get_info(device)[0] < 20 << 30:
        pytest.skip("it needs 20 GiB")
    rows = (1 << (32 if device.type == "cuda" else 20)) // 1001 + 999
    x = noise((rows, 1001), torch.uint8, device)
    padded = rs.pad(x, 1, "wrap")
    assert torch.equal(padded[1:-1, 1:-1], x)
    assert torch.equal(padded[1:-1, 0], x[:, -1])
    assert torch.equal(padded[-1], padded[1])
    del padded
    assert torch.equal(rs.transpose(x).T, x)
    assert torch.equal(rs.neg(x).neg_(), x)


def test_out_may_overlap_an_input(device):
    whole = noise((300, 500), torch.int32, device)
    expected = F.pad(whole[None, 2:-2, 2:-2], [2] * 4, "circular")[0]
    rs.pad(whole[2:-2, 2:-2], 2, "wrap", out=whole)
    assert_same(whole, expected, device)
    assert_same(rs.neg(whole, out=whole), -expected, device)
    assert_same(rs.flip(whole, 0, out=whole), -expected.flip(0), device)


def test_the_torch_compile_back_end(device, caplog):
    def model(x):
        return 2 * torch.cat((-x[..., 64:], x[..., :64]), -1)

    x = torch.randn(4, 100, 128, device=device)
    with caplog.at_level("INFO", "restride.torch"):
        assert_same(torch.compile(model, backend=compile_graph)(x), model(x), device)
    assert "cat" in caplog.text


def two_passes():
    return rs.fuse(lambda x, starts: rs.dynamic_slice(x.roll(3, 1), starts, (200, 300)))


def two_passes_in_pytorch(x, row, column):
    return x.roll(3, 1)[row : row + 200, column : column + 300]


def test_a_side_stream_is_followed(device):
    """The input is ready only after a long wait on that stream, which no other stream shares."""
    module, fused = torch.get_device_module(device), two_passes()
    values, starts = noise((400, 600), torch.int32, device), torch.tensor([7, 9], device=device)
    x, ballast = torch.zeros_like(values), torch.zeros(1 << 26, device=device)
    assert fused.plan(x, starts).workspace_bytes > 0
    fused(x, starts)
    module.synchronize()
    with module.stream(module.Stream()):
        for _ in range(500 if device.type == "cuda" else 1):
            ballast.add_(1)
        x.copy_(values)
        result = fused(x, starts).clone()
    module.synchronize()
    assert_same(result, two_passes_in_pytorch(values, 7, 9), device)


def captured(function, device):
    """The result, and what writes it again."""
    if device.type == "cpu":
        result = function()
        return result, lambda: result.copy_(function())
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function()
    return result, graph.replay


def test_a_graph_replays_with_new_starts_after_its_plan_is_gone(device):
    """Capture fails on a synchronisation or on an allocation that is not PyTorch's."""
    fused = two_passes()
    x, starts = noise((400, 600), torch.int32, device), torch.tensor([0, 0], device=device)
    result, replay = captured(lambda: fused(x, starts), device)
    fused.cache_clear()
    gc.collect()
    for row, column in [(1, 2), (200, 299)]:
        starts.copy_(torch.tensor([row, column]))
        x.add_(1)
        replay()
        assert_same(result, two_passes_in_pytorch(x, row, column), device)


def test_a_graph_holds_2048_pointers(device):
    parts = [noise((3, 1 + i % 2), torch.int32, device) for i in range(2048)]
    result, replay = captured(lambda: rs.concat(parts, 1), device)
    parts[-1].add_(1)
    replay()
    assert_same(result, torch.cat(parts, 1), device)


def test_devices_do_not_mix(device):
    if device.type == "cpu":
        pytest.skip("it needs a GPU")
    x = torch.ones(3, device=device)
    with pytest.raises(ValueError, match="concat: input 1 is on cpu"):
        rs.concat([x, x.cpu()])
    with pytest.raises(ValueError, match="neg: out is on cpu"):
        rs.neg(x, out=x.cpu())


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="it needs two GPUs")
def test_a_device_that_is_not_the_current_one():
    other = torch.device("cuda", 1)
    x = noise((100, 100), torch.int32, other)
    assert_same(rs.neg(x), -x, other)
    assert torch.cuda.current_device() == 0


FROM_A_FRESH_THREAD = """
import ctypes, threading, restride as rs, torch

def has_context(device):
    flags, active = ctypes.c_uint(), ctypes.c_int()
    state = ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxGetState
    assert state(device, ctypes.byref(flags), ctypes.byref(active)) == 0
    return bool(active.value)

torch.cuda.set_device(1)
x, out = torch.ones(2, 100, device="cuda:1")
thread = threading.Thread(target=lambda: rs.neg(x, out=out))
thread.start()
thread.join()
print(out.sum().item(), has_context(0), has_context(1))
"""


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="it needs two GPUs")
def test_a_fresh_thread_makes_no_context_on_gpu_0():
    output = subprocess.check_output([sys.executable, "-c", FROM_A_FRESH_THREAD], text=True)
    assert output.split() == ["-100.0", "False", "True"]
