"""Heat diffusion in a periodic box that is sharded over any number of ranks.

torchrun --standalone --nproc-per-node=4 examples/sharded_diffusion.py
"""

import restride as rs
import torch
import torch.distributed as dist
from restride.torch import halo
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Shard, distribute_tensor

SHAPE = (61, 48, 40)
STEPS = 50
INTERIOR = (slice(1, -1),) * 3


def diffuse(padded: torch.Tensor) -> None:
    """One explicit step on the interior, in place."""
    heat = padded[INTERIOR]
    neighbours = padded[:-2, 1:-1, 1:-1] + padded[2:, 1:-1, 1:-1]
    neighbours += padded[1:-1, :-2, 1:-1] + padded[1:-1, 2:, 1:-1]
    neighbours += padded[1:-1, 1:-1, :-2] + padded[1:-1, 1:-1, 2:]
    heat += 0.1 * (neighbours - 6 * heat)


def solve_sharded(start: DTensor) -> DTensor:
    padded = halo(start, 1)
    # The shard now lives inside its padded block, so each exchange writes only the ghost cells.
    heat = DTensor.from_local(
        padded[INTERIOR],
        start.device_mesh,
        start.placements,
        shape=start.shape,
        stride=start.stride(),
    )
    for _ in range(STEPS):
        diffuse(padded)
        halo(heat, 1, out=padded)
    return heat


def solve_alone(start: torch.Tensor) -> torch.Tensor:
    padded = rs.pad(start, 1, "wrap")
    for _ in range(STEPS):
        diffuse(padded)
        rs.pad(padded[INTERIOR], 1, "wrap", out=padded)
    return padded[INTERIOR]


def mesh_shape(ranks: int) -> tuple[int, ...]:
    """Deals the prime factors of `ranks` to three dimensions."""
    shape, factor = [1, 1, 1], 2
    while ranks > 1:
        while ranks % factor:
            factor += 1
        shape[shape.index(min(shape))] *= factor
        ranks //= factor
    return tuple(shape)


dist.init_process_group("gloo")
mesh = init_device_mesh("cpu", mesh_shape(dist.get_world_size()))

# Only the comparison needs the whole grid. A real solver makes each shard where it lives.
start = torch.rand(SHAPE, generator=torch.Generator().manual_seed(0))
shards = distribute_tensor(start, mesh, [Shard(0), Shard(1), Shard(2)])
result = solve_sharded(shards).full_tensor()
if dist.get_rank() == 0:
    assert torch.equal(result.view(torch.int32), solve_alone(start).view(torch.int32))
    sides = " x ".join(map(str, mesh.shape))
    print(f"{STEPS} steps on a {sides} mesh equal one process's, bit for bit")
dist.destroy_process_group()
