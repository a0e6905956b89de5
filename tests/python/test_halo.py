"""restride.torch.halo on gloo processes. The functions named check_* run on every rank."""

import math
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
import torch.distributed as dist
from restride.torch import halo
from support.errors import refuses
from support.ranks import run_on_ranks
from support.sharding import Grid, random_grid
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.placement_types import _StridedShard

MESH_SHAPES = {
    2: [(2,), (1, 2), (2, 1, 1)],
    3: [(3,), (3, 1)],
    4: [(4,), (2, 2), (2, 1, 2)],
    8: [(8,), (2, 4), (4, 2), (2, 2, 2)],
}
DTYPES = [torch.bool, torch.uint8, torch.int16, torch.bfloat16, torch.float32, torch.complex128]


def sharded(whole, mesh, axes):
    """Every rank has the whole grid here, so DTensor cuts it without a message."""
    placements = [Replicate() if axis is None else Shard(axis) for axis in axes]
    return distribute_tensor(whole, mesh, placements, src_data_rank=None)


def with_local(x, local):
    return DTensor.from_local(local, x.device_mesh, x.placements, shape=x.shape, stride=x.stride())


def random_integers(seed, shape):
    return torch.randint(0, 100, shape, generator=torch.Generator().manual_seed(seed))


def check_window(seed, grid, mesh):
    rng = random.Random(seed)
    whole, dtype = random_integers(seed, grid.shape), rng.choice(DTYPES)
    options = {}
    if grid.mode == "constant" and rng.random() < 0.7:
        options["constant_values"] = [(rng.randint(0, 9), rng.randint(0, 9)) for _ in grid.shape]
    padded = torch.from_numpy(np.pad(whole.numpy(), grid.widths, grid.mode, **options))
    expected = padded[grid.window(mesh.get_coordinate())].to(dtype)

    x = sharded(whole.to(dtype), mesh, grid.sharded_axes)
    with mock.patch.object(dist, "batch_isend_irecv", wraps=dist.batch_isend_irecv) as rounds:
        window = halo(x, grid.widths, grid.mode, **options)
    assert rounds.call_count <= 1
    assert type(window) is torch.Tensor
    assert window.dtype == dtype
    assert torch.equal(window, expected)

    # Into a transposed `out`: from elsewhere, from its interior, and from its corner.
    block = x.to_local()
    for starts in (None, [before for before, _ in grid.widths], [0] * x.ndim):
        out = torch.full(expected.shape[::-1], 111).to(dtype).permute(*range(x.ndim)[::-1])
        if starts is not None:
            place = tuple(slice(a, a + n) for a, n in zip(starts, block.shape, strict=True))
            x = with_local(x, out[place].copy_(block))
        assert halo(x, grid.widths, grid.mode, out=out, **options) is out
        assert torch.equal(out, expected)


def check_gradient(seed, grid, mesh):
    """The sums are of small integers, and so exact in any order."""
    origins, mine = torch.from_numpy(grid.origins()), mesh.get_coordinate()
    expected = torch.zeros(math.prod(grid.shape) + 1)  # The last cell takes those of the constants.
    for number, place in enumerate(np.ndindex(grid.mesh_shape)):
        sources = origins[grid.window(place)]
        weights = random_integers(seed + number, sources.shape).float()
        if place == tuple(mine):
            my_weights = weights.clone().requires_grad_()
        replica = zip(grid.sharded_axes, place, mine, strict=True)
        if all(axis is not None or theirs == own for axis, theirs, own in replica):
            expected.index_put_((sources.flatten(),), weights.flatten(), accumulate=True)

    whole = random_integers(seed, grid.shape).float()
    x = sharded(whole, mesh, grid.sharded_axes).requires_grad_()
    options = {"constant_values": 5} if grid.mode == "constant" else {}
    (gradient,) = torch.autograd.grad(halo(x, grid.widths, grid.mode, **options), x, my_weights)
    assert gradient.placements == x.placements
    assert torch.equal(gradient.to_local(), expected[:-1].view(grid.shape)[grid.block(mine)])


def check_random_grids(count):
    size = dist.get_world_size()
    # The last mesh numbers its ranks in another order than its coordinates.
    meshes = {shape: init_device_mesh("cpu", shape) for shape in MESH_SHAPES[size][:-1]}
    shape = MESH_SHAPES[size][-1]
    meshes[shape] = DeviceMesh(
        "cpu", torch.arange(size).view(shape[::-1]).permute(*range(len(shape))[::-1])
    )
    for seed in range(1000 * size, 1000 * size + count):
        grid = random_grid(seed, list(meshes))
        try:
            check_window(seed, grid, meshes[grid.mesh_shape])
            check_gradient(seed, grid, meshes[grid.mesh_shape])
        except Exception as error:
            error.add_note(f"seed {seed}: {grid}")
            raise
    dist.barrier()


@pytest.mark.parametrize(
    ("size", "count"),
    [
        *((size, 30) for size in (2, 3, 4)),
        (8, 10),
        *(pytest.param(size, 200, marks=pytest.mark.slow) for size in MESH_SHAPES),
    ],
)
def test_windows_and_gradients_match_the_whole_grid(size, count, tmp_path):
    assert run_on_ranks(size, tmp_path, check_random_grids, count) == [0] * size


def check_refusals(mesh):
    x = sharded(torch.ones(4, 3, dtype=torch.uint8), mesh, [0])
    grad = sharded(torch.ones(4, 3), mesh, [0]).requires_grad_()

    def placed(placement):
        return DTensor.from_local(torch.ones(4, 3), mesh, [placement])

    def zeros(*shape, dtype=torch.uint8):
        return {"out": torch.zeros((), dtype=dtype).expand(shape)}

    with mock.patch.object(dist, "batch_isend_irecv") as rounds:
        for arguments, keywords, kind, words in [
            ((torch.ones(3), 1), {}, TypeError, ["Tensor", "DTensor"]),
            ((placed(Partial()), 1), {}, ValueError, ["Partial", "dimension 0"]),
            ((placed(_StridedShard(0, split_factor=2)), 1), {}, ValueError, ["Strided"]),
            ((x, ((1, 1), (0, -1))), {}, ValueError, ["(0, -1)", "negative"]),
            ((x, 1.5), {}, TypeError, ["1.5", "integer"]),
            ((x, [(1, 1)] * 3), {}, ValueError, ["3 axes"]),
            ((x, {2: 1}), {}, np.exceptions.AxisError, ["axis 2"]),
            ((x, 2**62), {}, ValueError, ["too large"]),
            ((x, 1, "mean"), {}, ValueError, ["mean"]),
            ((x, 1), {"constant_values": 1}, ValueError, ["wrap", "constant"]),
            ((x, (1, 0), "constant"), {"constant_values": 300}, ValueError, ["300", "uint8"]),
            ((sharded(torch.ones(4, 0), mesh, [0]), 1), {}, ValueError, ["axis 1 is empty"]),
            ((with_local(x, x.to_local()[:1]), 1), {}, ValueError, ["(1, 3)", "(2, 3)"]),
            ((x, 1), zeros(4, 4), ValueError, ["(4, 4)", "(4, 5)"]),
            ((x, 1), zeros(4, 5), ValueError, ["overlap"]),
            ((x, 1), zeros(4, 5, dtype=torch.int32), TypeError, ["int32", "uint8"]),
            ((x, 1), {"out": np.zeros((4, 5), np.uint8)}, TypeError, ["out"]),
            ((grad, 1), {"out": torch.zeros(4, 5)}, ValueError, ["gradient"]),
        ]:
            with refuses(kind, "halo", *words):
                halo(*arguments, **keywords)
    rounds.assert_not_called()


def check_in_place_leaves_the_interior_alone(mesh, folder):
    """Writing to a private mapping would cut its pages off from later changes to the file."""
    file, shape = folder / f"grid{dist.get_rank()}", (5, 1 << 16)
    shared = np.memmap(file, np.uint8, "w+", shape=shape)
    out = torch.from_numpy(np.memmap(file, np.uint8, "c", shape=shape))
    halo(DTensor.from_local(out[1:-1], mesh, [Shard(0)]), {0: 1}, out=out)
    shared[:] = 9
    assert out.amin(1).tolist() == [0, 9, 9, 9, 0]


def check_sums_are_wide(mesh):
    x = sharded(torch.ones(2, dtype=torch.bfloat16), mesh, [0]).requires_grad_()
    halo(x, (1024, 0), "edge").sum().backward()
    assert (
        x.grad.to_local().item() == [2048, 1][dist.get_rank()]
    )  # Adding in bfloat16 stops at 256.


def check_second_order(mesh):
    def second_derivative(leaf, window):
        (first,) = torch.autograd.grad((window**3).sum(), leaf, create_graph=True)
        return torch.autograd.grad((first**2).sum(), leaf)[0]

    whole = torch.arange(6.0, requires_grad=True)
    try:
        second_derivative(whole, DTensor.from_local(whole, mesh, [Shard(0)]).to_local())
    except RuntimeError:  # PyTorch 2.10's DTensor has no second derivative of its own.
        assert torch.__version__ < "2.16"
        return
    padded = torch.nn.functional.pad(whole, (2, 2), value=3)
    expected = second_derivative(whole, torch.cat([padded[:7], padded[3:]]))
    block = whole.detach().chunk(2)[dist.get_rank()].requires_grad_()
    window = halo(DTensor.from_local(block, mesh, [Shard(0)]), 2, "constant", constant_values=3)
    assert torch.equal(second_derivative(block, window), expected.chunk(2)[dist.get_rank()])


def check_other_spellings(mesh):
    x = sharded(torch.arange(4.0), mesh, [-1])
    assert torch.equal(halo(x, np.int8(1), "circular"), halo(x, [(1, 1)]))
    assert torch.equal(halo(x, {-1: (1, 2)}, "replicate"), halo(x, (1, 2), "edge"))
    assert halo(x, 3, "constant", constant_values=torch.tensor([7, 8]))[[0, -1]].tolist() == [7, 8]
    assert halo(sharded(torch.tensor(2.0), mesh, [None]), 1).tolist() == 2
    with torch.inference_mode():
        assert halo(x, 1).tolist() == [[3, 0, 1, 2], [1, 2, 3, 0]][dist.get_rank()]


def check_special_cases(folder):
    mesh = init_device_mesh("cpu", (2,))
    check_refusals(mesh)
    check_in_place_leaves_the_interior_alone(mesh, folder)
    check_sums_are_wide(mesh)
    check_second_order(mesh)
    check_other_spellings(mesh)
    dist.barrier()


def test_special_cases(tmp_path):
    assert run_on_ranks(2, tmp_path, check_special_cases, tmp_path) == [0, 0]


def check_part_of_the_world():
    """Two rows of ranks each shard a grid of their own."""
    row = init_device_mesh("cpu", (2, 2), mesh_dim_names=("column", "row"))["column"]
    whole = torch.arange(4) + 10 * (dist.get_rank() % 2)
    expected = whole[[[3, 0, 1, 2], [1, 2, 3, 0]][dist.get_rank() // 2]]
    assert torch.equal(halo(sharded(whole, row, [0]), 1), expected)
    dist.barrier()


def test_a_mesh_may_be_part_of_the_world(tmp_path):
    assert run_on_ranks(4, tmp_path, check_part_of_the_world) == [0] * 4


def groups_used_by_halo(mesh, axes):
    """Checks a window and its gradient on the way."""
    grid = Grid((6, 6), ((1, 1), (1, 1)), "wrap", tuple(mesh.shape), axes)
    with mock.patch.object(dist, "P2POp", wraps=dist.P2POp) as operations:
        check_window(0, grid, mesh)
        check_gradient(0, grid, mesh)
    return {call.args[3] for call in operations.call_args_list}


def check_process_groups(folder):
    mesh = init_device_mesh("cpu", (2, 2))
    assert groups_used_by_halo(mesh, (None, 0)) == {mesh.get_group(1)}
    assert groups_used_by_halo(mesh, (0, 1)) == {dist.group.WORLD}
    dist.barrier()

    # A default group that cannot send this mesh's tensors, as NCCL's cannot.
    rank = dist.get_rank()
    dist.destroy_process_group()
    store = dist.FileStore(str(folder / "second store"), 4)
    dist.init_process_group("cuda:gloo", store=store, rank=rank, world_size=4)
    row = init_device_mesh("cpu", (4,), backend_override={0: "gloo"})
    assert groups_used_by_halo(row, (0,)) == {row.get_group()}

    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("column", "row"))
    (made,) = groups_used_by_halo(mesh, (0, 1))
    assert made is not dist.group.WORLD
    assert groups_used_by_halo(mesh, (None, 0)) == {made}
    with refuses(ValueError, "halo", "cuda:gloo", "cpu:gloo", "2 of the 4 ranks"):
        halo(sharded(torch.ones(4), mesh["row"], [0]), 1)
    dist.barrier(made)


def test_the_process_group_suits_the_mesh(tmp_path):
    assert run_on_ranks(4, tmp_path, check_process_groups, tmp_path) == [0] * 4


def check_failure_of_rank_1(how, folder):
    x = sharded(torch.ones(9), init_device_mesh("cpu", (3,)), [0])
    halo(x, 1)
    dist.barrier()
    if dist.get_rank() == 1:
        while how == "stalls" and len(list(folder.glob("failed*"))) < 2:
            time.sleep(0.05)
        os._exit(7)
    with pytest.raises(RuntimeError, match=r"(?i)timed out|timeout|closed|reset|broken pipe"):
        halo(x, 1)
    (folder / f"failed{dist.get_rank()}").touch()


@pytest.mark.parametrize(
    ("how", "timeout"), [("dies", 300), pytest.param("stalls", 15, marks=pytest.mark.slow)]
)
def test_the_others_fail_if_a_rank(how, timeout, tmp_path):
    codes = run_on_ranks(
        3, tmp_path, check_failure_of_rank_1, how, tmp_path, timeout_seconds=timeout
    )
    assert codes == [0, 7, 0]


@pytest.mark.slow
def test_the_example_under_torchrun():
    example = Path(__file__).parents[2] / "examples/sharded_diffusion.py"
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
    command = [*torchrun, "--local-addr=127.0.0.1", "--nproc-per-node=4", example]
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    output = subprocess.check_output(command, env=environment, text=True, timeout=600)
    assert "on a 2 x 2 x 1 mesh equal one process's, bit for bit" in output
