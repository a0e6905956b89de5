"""A periodic halo exchange between two local ranks. `make bench-halo` starts it with torchrun."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from unittest import mock

import restride as rs
import torch
import torch.distributed as dist
from restride.torch import _halo_chains as chains
from restride.torch import halo
from restride.torch._halo_plan import plan_exchange
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.tensor import DTensor, Shard

from .memory import peak_growth

SIDE = 256
ROUNDS = 15
MIB = 1 << 20

Way = Callable[[], torch.Tensor]


def axis_by_axis(x: torch.Tensor, sharded_axis: int) -> torch.Tensor:
    """The usual way. The sharded axis goes first, which keeps its messages smallest."""
    peer = 1 - dist.get_rank()
    for axis in sorted(range(x.ndim), key=lambda axis: axis != sharded_axis):
        before, after = x.narrow(axis, -1, 1), x.narrow(axis, 0, 1)
        if axis == sharded_axis:
            faces = before.contiguous(), after.contiguous()
            before, after = map(torch.empty_like, faces)
            sends = [dist.P2POp(dist.isend, face, peer) for face in faces]
            receives = [dist.P2POp(dist.irecv, face, peer) for face in (before, after)]
            for request in dist.batch_isend_irecv(receives + sends):
                request.wait()
        x = torch.cat([before, x, after], axis)
    return x


def seconds(way: Way) -> float:
    """Of the slower rank."""
    dist.barrier()
    start = time.perf_counter()
    way()
    elapsed = torch.tensor(time.perf_counter() - start)
    dist.all_reduce(elapsed, dist.ReduceOp.MAX)
    return elapsed.item()


def message_sizes(way: Way) -> list[int]:
    with mock.patch.object(dist, "batch_isend_irecv", wraps=dist.batch_isend_irecv) as rounds:
        way()
    operations = [operation for call in rounds.call_args_list for operation in call.args[0]]
    return [operation.tensor.nbytes for operation in operations if operation.op is dist.isend]


def table_rows(mesh: DeviceMesh, axis: int) -> list[str]:
    block = torch.rand((SIDE,) * 3, generator=torch.Generator().manual_seed(dist.get_rank()))
    x = DTensor.from_local(block, mesh, [Shard(axis)])
    out, home = torch.zeros((2, *(SIDE + 2,) * 3))
    inside = DTensor.from_local(home[1:-1, 1:-1, 1:-1].copy_(block), mesh, [Shard(axis)])
    ways: dict[str, Way] = {
        "send, receive and `torch.cat`": partial(axis_by_axis, block, axis),
        "`halo`": partial(halo, x, 1),
        "`halo`, with `out`": partial(halo, x, 1, out=out),
        "`halo`, in place": partial(halo, inside, 1, out=home),
    }
    expected = axis_by_axis(block, axis)
    for name, way in ways.items():
        assert torch.equal(way(), expected), name
    rounds = [[seconds(way) for way in ways.values()] for _ in range(ROUNDS)]
    medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
    rows = []
    for (name, way), median in zip(ways.items(), medians, strict=True):
        sizes, growth = message_sizes(way), peak_growth(way)
        rows.append(
            f"| {axis} | {name} | {1e3 * median:.1f} ms | {medians[0] / median:.1f}x "
            f"| {len(sizes)} | {sum(sizes):,} | {growth / MIB:.1f} MiB |"
        )
    return rows


def planning_seconds(mesh_shape: tuple[int, ...]) -> float:
    """For one rank of a mesh that is not started: its messages, and its two chains."""
    rank = len(mesh_shape)
    block = torch.empty((8,) * 3)
    shape = tuple(8 * count for count in (*mesh_shape, 1, 1)[:3])
    start = time.perf_counter()
    exchange = plan_exchange.__wrapped__(
        shape, ((1, 1),) * 3, "wrap", mesh_shape, tuple(range(rank)), (1,) * rank
    )
    chains.assemble(block, chains.pack(block, exchange), exchange, None)
    return time.perf_counter() - start


def main() -> None:
    torch.set_num_threads(1)
    rs.set_num_threads(1)
    dist.init_process_group("gloo")
    mesh = init_device_mesh("cpu", (2,))
    rows = [row for axis in (0, 2) for row in table_rows(mesh, axis)]
    if dist.get_rank() == 0:
        print(f"{rs.info()}, PyTorch {torch.__version__}; float32, {SIDE}^3 cells for each rank\n")
        print("| Sharded axis | Way | Time | Speed-up | Messages | Bytes sent | Added memory |")
        print("| ---: | --- | ---: | ---: | ---: | ---: | ---: |", *rows, sep="\n")
        print()
        for mesh_shape in ((2, 2, 2), (16, 16, 16), (4096,)):
            median = statistics.median(planning_seconds(mesh_shape) for _ in range(ROUNDS))
            print(f"Planning for a mesh of shape {mesh_shape}: {1e3 * median:.1f} ms")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
