"""The programs with their arithmetic in numexpr, and their moves in NumPy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numexpr import evaluate

from .plain import LATTICE, Array


def _of(formula: str, out: Array = None, **arrays: Any) -> Array:
    return evaluate(formula, arrays, out=out)


def heat(u: Array, rate: float) -> None:
    shifted = {"a": u[2:, 1:-1], "b": u[:-2, 1:-1], "c": u[1:-1, 2:], "d": u[1:-1, :-2]}
    u[1:-1, 1:-1] = _of("x + r * (a + b + c + d - 4 * x)", x=u[1:-1, 1:-1], r=rate, **shifted)


def _rolled(x: Array) -> dict[str, Array]:
    moves = {"a": (1, 0), "b": (-1, 0), "c": (1, 1), "d": (-1, 1)}
    return {name: np.roll(x, *move) for name, move in moves.items()}


def gray_scott(u: Array, v: Array, dt: float) -> tuple[Array, Array]:
    of_u = "u + dt * (0.16 * (a + b + c + d - 4 * u) - u * v * v + 0.035 * (1 - u))"
    of_v = "v + dt * (0.08 * (a + b + c + d - 4 * v) + u * v * v - 0.1 * v)"
    return _of(of_u, u=u, v=v, dt=dt, **_rolled(u)), _of(of_v, u=u, v=v, dt=dt, **_rolled(v))


def stencil_3d(u: Array, rate: float) -> Array:
    p = np.pad(u, 1, "wrap")
    shifted = {"a": p[:-2, 1:-1, 1:-1], "b": p[2:, 1:-1, 1:-1], "c": p[1:-1, :-2, 1:-1]}
    shifted |= {"d": p[1:-1, 2:, 1:-1], "e": p[1:-1, 1:-1, :-2], "f": p[1:-1, 1:-1, 2:]}
    return _of("u + r * (a + b + c + d + e + f - 6 * u)", u=u, r=rate, **shifted)


def _window(p: Array) -> dict[str, Array]:
    """The nine neighbours in a padded grid, row by row from a to i."""
    n, m = p.shape
    return {name: p[k // 3 :, k % 3 :][: n - 2, : m - 2] for k, name in enumerate("abcdefghi")}


def life(board: Array) -> Array:
    count = _of("a + b + c + d + f + g + h + i", **_window(np.pad(board, 1, "wrap")))
    return _of("(n == 3) | ((x == 1) & (n == 2))", n=count, x=board).view(np.uint8)


def fdtd(ez: Array, hx: Array, hy: Array, c: float) -> None:
    _of("h - c * (a - b)", hx[:, :-1], h=hx[:, :-1], c=c, a=ez[:, 1:], b=ez[:, :-1])
    _of("h + c * (a - b)", hy[:-1], h=hy[:-1], c=c, a=ez[1:], b=ez[:-1])
    fields = {"a": hy[1:, 1:], "b": hy[:-1, 1:], "x": hx[1:, 1:], "y": hx[1:, :-1]}
    _of("e + c * ((a - b) - (x - y))", ez[1:, 1:], e=ez[1:, 1:], c=c, **fields)


def lattice_boltzmann(f: Array, omega: float) -> Array:
    known = {f"f{i}": f[i] for i in range(9)} | {"rho": f.sum(0), "omega": omega}
    known["ux"] = _of("(f1 + f5 + f8 - f3 - f6 - f7) / rho", **known)
    known["uy"] = _of("(f2 + f5 + f6 - f4 - f7 - f8) / rho", **known)
    new = np.empty_like(f)
    for i, (cx, cy, weight) in enumerate(LATTICE):
        cu = f"(3 * ({cx} * ux + {cy} * uy))"
        equilibrium = f"{weight} * rho * (1 + {cu} + 0.5 * {cu} ** 2 - 1.5 * (ux ** 2 + uy ** 2))"
        new[i] = np.roll(_of(f"f{i} + omega * ({equilibrium} - f{i})", **known), (cx, cy), (0, 1))
    return new


def sobel(image: Array) -> Array:
    gx, gy = "(c + 2 * f + i) - (a + 2 * d + g)", "(g + 2 * h + i) - (a + 2 * b + c)"
    return _of(f"sqrt(({gx}) ** 2 + ({gy}) ** 2)", **_window(np.pad(image, 1, "edge")))


def haversine(lat1: Array, lon1: Array, lat2: Array, lon2: Array) -> Array:
    a = "sin((c - a) / 2) ** 2 + cos(a) * cos(c) * sin((d - b) / 2) ** 2"
    return _of(f"12742 * arcsin(sqrt({a}))", a=lat1, b=lon1, c=lat2, d=lon2)


def image_batch(images: Array, mean: Array, std: Array, crops: Any, side: int) -> Array:
    batch = np.empty((len(images), 3, side, side), np.float32)
    for out, image, (y, x, flips) in zip(batch, images, crops, strict=True):
        out[...] = image[y : y + side, x : x + side][:, :: -1 if flips else 1].transpose(2, 0, 1)
    return _of("(x / top - mean) / std", batch, x=batch, top=np.float32(255), mean=mean, std=std)


def rope(q: Array, cos: Array, sin: Array) -> Array:
    half = q.shape[-1] // 2
    turned = np.concatenate([-q[..., half:], q[..., :half]], -1)
    return _of("q * c + t * s", turned, q=q, c=cos, t=turned, s=sin)


def prepare(name: str, arguments: list[Any]) -> Callable[[], Any]:
    return partial(globals()[name], *arguments)
