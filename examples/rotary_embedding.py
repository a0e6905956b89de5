"""Rotary position embedding. The slices, the minus and the concat of each rotation are one pass."""

import numpy as np
import restride as rs
from numpy.typing import NDArray

Array = NDArray[np.float32]


@rs.fuse
def rotate_half(x: Array) -> Array:
    """Pairs channel i with channel i + half, as Llama does."""
    half = x.shape[-1] // 2
    return np.concatenate([-x[..., half:], x[..., :half]], axis=-1)


@rs.fuse
def rotate_pairs(x: Array) -> Array:
    """Pairs neighbouring channels, as GPT-J does."""
    return np.stack([-x[..., 1::2], x[..., ::2]], axis=-1).reshape(x.shape)


heads, tokens, channels = 8, 128, 64
q = np.random.default_rng(0).standard_normal((heads, tokens, channels), np.float32)
angles = np.outer(np.arange(tokens), 10_000 ** -np.linspace(0, 1, channels // 2, endpoint=False))

# Either way, the embedding turns each pair of channels as if it were a complex number.
turns = np.exp(1j * angles)

by_half = rs.tile(angles, 2)
embedded = q * np.cos(by_half) + rotate_half(q) * np.sin(by_half)
real, imaginary = np.split(q, 2, axis=-1)
turned = (real + 1j * imaginary) * turns
assert np.allclose(embedded, np.concatenate([turned.real, turned.imag], axis=-1))

by_pair = rs.repeat(angles, 2, axis=-1)
embedded = q * np.cos(by_pair) + rotate_pairs(q) * np.sin(by_pair)
assert np.allclose(embedded.view(np.complex128), q.view(np.complex64) * turns)

print(rotate_half.plan(q))
