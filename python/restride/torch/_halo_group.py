"""Chooses the process group that carries the messages of a halo exchange."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast
from weakref import WeakKeyDictionary

import torch.distributed as dist

if TYPE_CHECKING:
    from torch.distributed.device_mesh import DeviceMesh

# The groups of all ranks that were made here, by back end. They go when the default group does.
_made: WeakKeyDictionary[dist.ProcessGroup, dict[str, dist.ProcessGroup]] = WeakKeyDictionary()


def _sender(group: dist.ProcessGroup, device_type: str) -> str | None:
    """The back end with which the group sends tensors of that device type, if it can."""
    backends = dict(pair.split(":") for pair in dist.get_backend_config(group).split(","))
    backend = backends.get(device_type)
    # Gloo offers collectives for GPU tensors, but its send and receive take only host memory.
    return None if backend == "gloo" and device_type != "cpu" else backend


def group_of(mesh: DeviceMesh, sharded_axes: tuple[int | None, ...]) -> dist.ProcessGroup | None:
    """A group that holds all of this rank's neighbours, or None if no rank has any.

    Every rank of the mesh must call it, and all come to the same choice.
    """
    dims = [d for d, axis in enumerate(sharded_axes) if axis is not None and mesh.size(d) > 1]
    if not dims:
        return None
    own = mesh.get_group(dims[0])
    backend = _sender(own, mesh.device_type)
    if backend and len(dims) == 1:
        return own

    # A mesh has a group for each dimension, but none that reaches a diagonal neighbour.
    backend = backend or dist.get_default_backend_for_device(mesh.device_type)
    world = cast(dist.ProcessGroup, dist.group.WORLD)
    if _sender(world, mesh.device_type) == backend:
        return world
    if mesh.size() != world.size():  # PyTorch needs every rank's help to make a group.
        raise ValueError(
            f"halo: the default process group has the back ends {dist.get_backend_config()!r}, "
            f"but must have '{mesh.device_type}:{backend}' for this mesh, which has only "
            f"{mesh.size()} of the {world.size()} ranks"
        )
    made = _made.setdefault(world, {})
    if backend not in made:
        made[backend] = cast(dist.ProcessGroup, dist.new_group(backend=backend))
        dist.barrier(made[backend])  # NCCL wants all ranks in a group's first call.
    return made[backend]
