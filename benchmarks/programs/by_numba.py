"""The limit: each program as parallel loops, written by hand. They write to arrays that are made
once, and so pay for no page faults."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit, prange

from .plain import LATTICE, Array

parallel = njit(parallel=True, error_model="numpy")
inline = njit(inline="always", error_model="numpy")

_CX, _CY, _WEIGHTS = (np.array(column) for column in zip(*LATTICE, strict=True))


@parallel
def _heat(u: Array, rate: float, new: Array) -> None:
    n, m = u.shape
    for i in prange(1, n - 1):
        up, row, down, out = u[i - 1], u[i], u[i + 1], new[i]
        for j in range(m - 2):
            middle = row[j + 1]
            out[j + 1] = middle + rate * (down[j + 1] + up[j + 1] + row[j + 2] + row[j] - 4 * middle)


@inline
def _react(u: Array, v: Array, rows: Any, west: int, j: int, east: int, dt: float) -> Any:
    north, i, south = rows
    a, b = u[i, j], v[i, j]
    of_u = u[north, j] + u[south, j] + u[i, west] + u[i, east] - 4 * a
    of_v = v[north, j] + v[south, j] + v[i, west] + v[i, east] - 4 * b
    uvv = a * b * b
    return a + dt * (0.16 * of_u - uvv + 0.035 * (1 - a)), b + dt * (0.08 * of_v + uvv - 0.1 * b)


@parallel
def _gray_scott(u: Array, v: Array, dt: float, new_u: Array, new_v: Array) -> None:
    n, m = u.shape
    for i in prange(n):
        rows = ((i + n - 1) % n, i, (i + 1) % n)
        for j in range(m - 2):
            new_u[i, j + 1], new_v[i, j + 1] = _react(u, v, rows, j, j + 1, j + 2, dt)
        for j in (0, m - 1):
            new_u[i, j], new_v[i, j] = _react(u, v, rows, (j + m - 1) % m, j, (j + 1) % m, dt)


@parallel
def _stencil_3d(u: Array, rate: float, new: Array) -> None:
    n = len(u)
    for i in prange(n):
        for j in range(n):
            a, b = u[(i + n - 1) % n, j], u[(i + 1) % n, j]
            c, d = u[i, (j + n - 1) % n], u[i, (j + 1) % n]
            row, out = u[i, j], new[i, j]
            for k in range(n - 2):
                total = a[k + 1] + b[k + 1] + c[k + 1] + d[k + 1] + row[k] + row[k + 2]
                out[k + 1] = row[k + 1] + rate * (total - 6 * row[k + 1])
            for k in (0, n - 1):
                total = a[k] + b[k] + c[k] + d[k] + row[k - 1] + row[(k + 1) % n]
                out[k] = row[k] + rate * (total - 6 * row[k])


@inline
def _lives(up: Array, row: Array, down: Array, west: int, j: int, east: int) -> Any:
    around = up[west] + up[j] + up[east] + row[west] + row[east]
    count = np.uint8(around + down[west] + down[j] + down[east])
    return (count == 3) | ((row[j] == 1) & (count == 2))


@parallel
def _life(board: Array, new: Array) -> None:
    n, m = board.shape
    for i in prange(n):
        up, row, down, out = board[(i + n - 1) % n], board[i], board[(i + 1) % n], new[i]
        for j in range(m - 2):
            out[j + 1] = _lives(up, row, down, j, j + 1, j + 2)
        for j in (0, m - 1):
            out[j] = _lives(up, row, down, j - 1, j, (j + 1) % m)


@parallel
def _fdtd(ez: Array, hx: Array, hy: Array, c: float) -> None:
    n, m = ez.shape
    for i in prange(n):
        for j in range(m - 1):
            hx[i, j] -= c * (ez[i, j + 1] - ez[i, j])
        if i + 1 < n:
            for j in range(m):
                hy[i, j] += c * (ez[i + 1, j] - ez[i, j])
    for i in prange(1, n):
        row, x, y, above = ez[i], hx[i], hy[i], hy[i - 1]
        for j in range(m - 1):
            row[j + 1] += c * ((y[j + 1] - above[j + 1]) - (x[j + 1] - x[j]))


@parallel
def _lattice_boltzmann(f: Array, omega: float, new: Array) -> None:
    _, n, m = f.shape
    for i in prange(n):
        rho, ux, uy, row = np.empty(m), np.empty(m), np.empty(m), np.empty(m)
        for j in range(m):
            f0, f1, f2, f3, f4 = f[0, i, j], f[1, i, j], f[2, i, j], f[3, i, j], f[4, i, j]
            f5, f6, f7, f8 = f[5, i, j], f[6, i, j], f[7, i, j], f[8, i, j]
            rho[j] = f0 + f1 + f2 + f3 + f4 + f5 + f6 + f7 + f8
            ux[j] = (f1 + f5 + f8 - f3 - f6 - f7) / rho[j]
            uy[j] = (f2 + f5 + f6 - f4 - f7 - f8) / rho[j]
        for k in range(9):
            cx, cy, weight, old = _CX[k], _CY[k], _WEIGHTS[k], f[k, i]
            for j in range(m):
                cu = 3 * (cx * ux[j] + cy * uy[j])
                square = 1.5 * (ux[j] * ux[j] + uy[j] * uy[j])
                equilibrium = weight * rho[j] * (1 + cu + 0.5 * (cu * cu) - square)
                row[j] = old[j] + omega * (equilibrium - old[j])
            out, shift = new[k, (np.int64(i) + cx) % n], cy % m
            wrapped, rest = out[shift:], row[m - shift :]
            for j in range(m - shift):
                wrapped[j] = row[j]
            for j in range(shift):
                out[j] = rest[j]


@inline
def _gradient(up: Array, row: Array, down: Array, west: int, j: int, east: int) -> Any:
    two = np.float32(2)
    gx = (up[east] + two * row[east] + down[east]) - (up[west] + two * row[west] + down[west])
    gy = (down[west] + two * down[j] + down[east]) - (up[west] + two * up[j] + up[east])
    return np.sqrt(gx * gx + gy * gy)


@parallel
def _sobel(image: Array, new: Array) -> None:
    n, m = image.shape
    for row_number in prange(n):
        i = np.int64(row_number)
        up, row, down, out = image[max(i - 1, 0)], image[i], image[min(i + 1, n - 1)], new[i]
        for j in range(m - 2):
            out[j + 1] = _gradient(up, row, down, j, j + 1, j + 2)
        for j in (0, m - 1):
            out[j] = _gradient(up, row, down, max(j - 1, 0), j, min(j + 1, m - 1))


@parallel
def _haversine(lat1: Array, lon1: Array, lat2: Array, lon2: Array, new: Array) -> None:
    for i in prange(len(new)):
        for j in range(new.shape[1]):
            north, east = np.sin((lat2[i, j] - lat1[i, j]) / 2), np.sin((lon2[i, j] - lon1[i, j]) / 2)
            a = north * north + np.cos(lat1[i, j]) * np.cos(lat2[i, j]) * (east * east)
            new[i, j] = 12742 * np.arcsin(np.sqrt(a))


@parallel
def _image_batch(images: Array, mean: Array, std: Array, crops: Array, side: int, new: Array) -> None:
    for task in prange(len(images) * side):
        n, i = task // side, task % side
        y, x, flips = crops[n]
        row = images[n, y + i, x : x + side]
        for c in range(3):
            out, shift, scale = new[n, c, i], mean[c, 0, 0], std[c, 0, 0]
            for j in range(side):
                out[j] = row[side - 1 - j if flips else j, c]
            for j in range(side):
                out[j] = (out[j] / np.float32(255) - shift) / scale


@parallel
def _rope(q: Array, cos: Array, sin: Array, new: Array) -> None:
    half = q.shape[2] // 2
    for t in prange(len(q)):
        c0, c1, s0, s1 = cos[t, 0, :half], cos[t, 0, half:], sin[t, 0, :half], sin[t, 0, half:]
        for h in range(q.shape[1]):
            a, b, first, second = q[t, h, :half], q[t, h, half:], new[t, h, :half], new[t, h, half:]
            for j in range(half):
                first[j] = a[j] * c0[j] - b[j] * s0[j]
            for j in range(half):
                second[j] = b[j] * c1[j] + a[j] * s1[j]


def prepare(name: str, arguments: list[Any]) -> Callable[[], Any]:
    loops = globals()[f"_{name}"]
    outputs = [np.copy(arguments[0]) for _ in range({"gray_scott": 2, "fdtd": 0}.get(name, 1))]
    if name == "image_batch":
        images, mean, std, crops, side = arguments
        arguments = [images, mean, std, np.array(crops), side]
        outputs = [np.zeros((len(images), 3, side, side), np.float32)]

    def call() -> Any:
        loops(*arguments, *outputs)
        return outputs or None

    return call
