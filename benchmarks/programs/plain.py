"""The programs in plain NumPy, and their arguments for a grid of about `side` x `side` cells.

A program returns its results, or returns nothing and changes its arguments.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Array = Any

# The velocities and weights of the D2Q9 lattice.
LATTICE = (
    *((0, 0, 4 / 9), (1, 0, 1 / 9), (0, 1, 1 / 9), (-1, 0, 1 / 9), (0, -1, 1 / 9)),
    *((1, 1, 1 / 36), (-1, 1, 1 / 36), (-1, -1, 1 / 36), (1, -1, 1 / 36)),
)


def heat(u: Array, rate: float) -> None:
    middle = u[1:-1, 1:-1]
    u[1:-1, 1:-1] += rate * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * middle)


def laplacian(x: Array) -> Array:
    return np.roll(x, 1, 0) + np.roll(x, -1, 0) + np.roll(x, 1, 1) + np.roll(x, -1, 1) - 4 * x


def gray_scott(u: Array, v: Array, dt: float) -> tuple[Array, Array]:
    uvv = u * v * v
    return (
        u + dt * (0.16 * laplacian(u) - uvv + 0.035 * (1 - u)),
        v + dt * (0.08 * laplacian(v) + uvv - 0.1 * v),
    )


def stencil_3d(u: Array, rate: float) -> Array:
    p = np.pad(u, 1, "wrap")
    neighbours = p[:-2, 1:-1, 1:-1] + p[2:, 1:-1, 1:-1] + p[1:-1, :-2, 1:-1]
    neighbours = neighbours + p[1:-1, 2:, 1:-1] + p[1:-1, 1:-1, :-2] + p[1:-1, 1:-1, 2:]
    return u + rate * (neighbours - 6 * u)


def life(board: Array) -> Array:
    around = [(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j]
    count: Array = sum(np.roll(board, shift, (0, 1)) for shift in around)
    return ((count == 3) | ((board == 1) & (count == 2))).astype(np.uint8)


def fdtd(ez: Array, hx: Array, hy: Array, c: float) -> None:
    hx[:, :-1] -= c * (ez[:, 1:] - ez[:, :-1])
    hy[:-1] += c * (ez[1:] - ez[:-1])
    ez[1:, 1:] += c * ((hy[1:, 1:] - hy[:-1, 1:]) - (hx[1:, 1:] - hx[1:, :-1]))


def lattice_boltzmann(f: Array, omega: float) -> Array:
    rho = f.sum(0)
    ux = (f[1] + f[5] + f[8] - f[3] - f[6] - f[7]) / rho
    uy = (f[2] + f[5] + f[6] - f[4] - f[7] - f[8]) / rho
    square = 1.5 * (ux**2 + uy**2)
    streamed = []
    for i, (cx, cy, weight) in enumerate(LATTICE):
        cu = 3 * (cx * ux + cy * uy)
        equilibrium = weight * rho * (1 + cu + 0.5 * cu**2 - square)
        streamed.append(np.roll(f[i] + omega * (equilibrium - f[i]), (cx, cy), (0, 1)))
    return np.stack(streamed)


def sobel(image: Array) -> Array:
    p = np.pad(image, 1, "edge")
    gx = (p[:-2, 2:] + 2 * p[1:-1, 2:] + p[2:, 2:]) - (p[:-2, :-2] + 2 * p[1:-1, :-2] + p[2:, :-2])
    gy = (p[2:, :-2] + 2 * p[2:, 1:-1] + p[2:, 2:]) - (p[:-2, :-2] + 2 * p[:-2, 1:-1] + p[:-2, 2:])
    return np.sqrt(gx**2 + gy**2)


def haversine(lat1: Array, lon1: Array, lat2: Array, lon2: Array) -> Array:
    a = np.sin((lat2 - lat1) / 2) ** 2 + np.cos(lat1) * np.cos(lat2) * np.sin((lon2 - lon1) / 2) ** 2
    return 12742 * np.arcsin(np.sqrt(a))


def crops_in_float(images: Array, crops: Any, side: int) -> Any:
    for image, (y, x, flips) in zip(images, crops, strict=True):
        crop = image[y : y + side, x : x + side]
        yield (crop[:, ::-1] if flips else crop).transpose(2, 0, 1).copy().astype(np.float32)


def image_batch(images: Array, mean: Array, std: Array, crops: Any, side: int) -> Array:
    return np.stack([(x / 255 - mean) / std for x in crops_in_float(images, crops, side)])


def image_batch_moves(images: Array, mean: Array, std: Array, crops: Any, side: int) -> Array:
    """The same without its arithmetic, which shows what that adds."""
    return np.stack(list(crops_in_float(images, crops, side)))


def rope(q: Array, cos: Array, sin: Array) -> Array:
    half = q.shape[-1] // 2
    return q * cos + np.concatenate([-q[..., half:], q[..., :half]], -1) * sin


def arguments(name: str, side: int) -> list[Any]:
    rng = np.random.default_rng(0)

    def grid(*shape: int, dtype: Any = np.float64) -> Array:
        return rng.random(shape or (side, side), dtype)

    def batch() -> list[Any]:
        crop = min(side, 224)
        count = max(1, side**2 // crop**2)
        images = rng.integers(0, 256, (count, crop + 32, crop + 32, 3), np.uint8)
        crops = tuple((*map(int, rng.integers(32, size=2)), i % 2 == 0) for i in range(count))
        mean, std = (grid(3, 1, 1, dtype=np.float32) + 0.2 for _ in range(2))
        return [images, mean, std, crops, crop]

    def heads() -> list[Any]:
        width, tokens = min(side, 128), max(1, side**2 // 4096)
        tables = [grid(tokens, 1, width, dtype=np.float32) for _ in range(2)]
        return [grid(tokens, min(side, 32), width, dtype=np.float32), *tables]

    makers: dict[str, Callable[[], list[Any]]] = {
        "heat": lambda: [grid(), 0.1],
        "gray_scott": lambda: [grid(), grid(), 0.5],
        "stencil_3d": lambda: [grid(*[round(side ** (2 / 3))] * 3), 0.1],
        "life": lambda: [rng.integers(0, 2, (side, side), np.uint8)],
        "fdtd": lambda: [grid(), grid(), grid(), 0.5],
        "lattice_boltzmann": lambda: [grid(9, side, side) + 1, 1.2],
        "sobel": lambda: [grid(dtype=np.float32)],
        "haversine": lambda: [grid() for _ in range(4)],
        "image_batch": batch,
        "image_batch_moves": batch,
        "rope": heads,
    }
    return makers[name]()


NAMES = """heat gray_scott stencil_3d life fdtd lattice_boltzmann sobel haversine image_batch
    rope""".split()
