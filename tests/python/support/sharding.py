"""Random sharded grids, and each rank's window as NumPy and torch.chunk give it."""

import math
import random
from typing import NamedTuple

import numpy as np
import torch

from .steps import MODES


class Grid(NamedTuple):
    shape: tuple
    widths: tuple
    mode: str
    mesh_shape: tuple
    sharded_axes: tuple

    def block(self, coordinate):
        starts, lengths = [0] * len(self.shape), list(self.shape)
        for size, axis, index in zip(self.mesh_shape, self.sharded_axes, coordinate, strict=True):
            if axis is not None:
                chunks = [len(chunk) for chunk in torch.empty(lengths[axis]).chunk(size)]
                starts[axis] += sum(chunks[:index])
                lengths[axis] = chunks[index] if index < len(chunks) else 0
        return tuple(slice(a, a + n) for a, n in zip(starts, lengths, strict=True))

    def window(self, coordinate):
        """As an index of the padded grid."""
        cuts = zip(self.block(coordinate), self.widths, strict=True)
        return tuple(slice(cut.start, cut.stop + sum(width)) for cut, width in cuts)

    def origins(self):
        """For each cell of the padded grid, the flat index of its source, or -1 for a constant."""
        options = {"constant_values": -1} if self.mode == "constant" else {}
        indexes = np.arange(math.prod(self.shape)).reshape(self.shape)
        return np.pad(indexes, self.widths, self.mode, **options)


def random_grid(seed, mesh_shapes):
    """Often with uneven or empty shards, and with halos wider than a block or the whole axis."""
    rng = random.Random(seed)
    mode, mesh_shape = MODES[seed % len(MODES)], rng.choice(mesh_shapes)
    extents = (0,) * (mode == "constant") + (1, 2, 3, 4, 5, 7, 8, 9, 12, 17)
    shape = tuple(rng.choice(extents) for _ in range(rng.randint(1, 4)))
    sides = [0, 0, 1, 1, 1, 2, 3, 5] + [11, 40] * (len(shape) < 3)
    widths = tuple((rng.choice(sides), rng.choice(sides)) for _ in shape)
    axes = tuple(None if rng.random() < 0.15 else rng.randrange(len(shape)) for _ in mesh_shape)
    return Grid(shape, widths, mode, mesh_shape, axes)
