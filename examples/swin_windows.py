"""Swin's shifted windows: roll, cut into windows, and back. Each direction is one pass."""

import numpy as np
import restride as rs
from numpy.typing import NDArray

Array = NDArray[np.float32]


@rs.fuse
def to_windows(x: Array, size: int, shift: int) -> Array:
    batch, height, width, channels = x.shape
    x = np.roll(x, (-shift, -shift), axis=(1, 2))
    x = x.reshape(batch, height // size, size, width // size, size, channels)
    return x.swapaxes(2, 3).reshape(-1, size, size, channels)


@rs.fuse
def from_windows(windows: Array, height: int, width: int, shift: int) -> Array:
    _, size, _, channels = windows.shape
    x = windows.reshape(-1, height // size, width // size, size, size, channels)
    x = x.swapaxes(2, 3).reshape(-1, height, width, channels)
    return np.roll(x, (shift, shift), axis=(1, 2))


features = np.random.default_rng(0).standard_normal((2, 56, 56, 96), np.float32)
windows = to_windows(features, size=7, shift=3)
assert np.array_equal(windows[1], features[0, 3:10, 10:17])
assert np.array_equal(from_windows(windows, 56, 56, shift=3), features)

print(to_windows.plan(features, size=7, shift=3))
