"""Pads a latitude-longitude grid so that a convolution sees a sphere with no edges."""

import numpy as np
import restride as rs
from numpy.typing import NDArray

Array = NDArray[np.float64]


@rs.fuse
def pad_globe(x: Array, width: int) -> Array:
    """Past a pole lie the nearest rows, reversed and half a turn away. Longitude wraps."""
    half_turn = x.shape[-1] // 2
    north = np.roll(np.flip(x[..., :width, :], -2), half_turn, axis=-1)
    south = np.roll(np.flip(x[..., -width:, :], -2), half_turn, axis=-1)
    rows = np.concatenate([north, x, south], axis=-2)
    return rs.pad(rows, {-1: width}, "wrap")


def unit_vectors(margin: int) -> Array:
    """The position in space of each cell of a 1-degree grid, carried on for `margin` more cells."""
    from_pole = np.radians(np.arange(-margin, 180 + margin) + 0.5)[:, None]
    east = np.radians(np.arange(-margin, 360 + margin))
    radius, height = np.sin(from_pole), np.cos(from_pole)
    return np.stack(np.broadcast_arrays(radius * np.cos(east), radius * np.sin(east), height))


fields = unit_vectors(margin=0)
assert np.allclose(pad_globe(fields, 3), unit_vectors(margin=3))

print(pad_globe.plan(fields, 3))
