"""Makes a collage of a photograph and steps a periodic 3-D solver, with NumPy and with restride."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import restride as rs
import skimage.data
from numpy.typing import NDArray
from PIL import Image

Array = NDArray[Any]

MODES = ("constant", "edge", "reflect", "symmetric", "wrap")
BORDER = ((96, 96), (96, 96), (0, 0))
SOLVER_STEPS = 10


def collage(photo: Array) -> Array:
    """A square of the photograph, and a detail padded in each of the five modes."""
    detail = photo[10:202, 240:432]
    tiles = [photo[:384, 100:484], *(np.pad(detail, BORDER, mode) for mode in MODES)]
    return np.concatenate([np.concatenate(tiles[:3], 1), np.concatenate(tiles[3:], 1)])


def collage_by_restride(photo: Array) -> Array:
    detail = rs.slice(photo, (10, 240), (202, 432))
    tiles = [
        rs.slice(photo, (0, 100), (384, 484)),
        *(rs.pad(detail, BORDER, mode) for mode in MODES),
    ]
    return rs.concat([rs.concat(tiles[:3], 1), rs.concat(tiles[3:], 1)])


def diffuse(padded: Array, out: Array) -> None:
    """One step of the heat equation: each cell becomes the mean of its six neighbours."""
    total = padded[:-2, 1:-1, 1:-1] + padded[2:, 1:-1, 1:-1]
    total += padded[1:-1, :-2, 1:-1]
    total += padded[1:-1, 2:, 1:-1]
    total += padded[1:-1, 1:-1, :-2]
    total += padded[1:-1, 1:-1, 2:]
    np.divide(total, 6, out=out)


def solve(start: Array) -> Array:
    heat = start.copy()
    for _ in range(SOLVER_STEPS):
        diffuse(np.pad(heat, 1, "wrap"), out=heat)
    return heat


def solve_by_restride(start: Array) -> Array:
    """The field lives inside its padded grid, so a step's pad writes only the ghost cells."""
    padded = rs.pad(start, 1, "wrap")
    heat = padded[1:-1, 1:-1, 1:-1]
    for _ in range(SOLVER_STEPS):
        diffuse(padded, out=heat)
        rs.pad(heat, 1, "wrap", out=padded)
    return heat


def compare(
    title: str, by_numpy: Callable[[], Array], by_restride: Callable[[], Array], repeats: int
) -> None:
    def milliseconds(run: Callable[[], Array]) -> float:
        start = time.perf_counter()
        run()
        return 1e3 * (time.perf_counter() - start)

    if by_numpy().tobytes() != by_restride().tobytes():
        raise SystemExit(f"{title}: restride's result differs from NumPy's")
    theirs, ours = (min(milliseconds(f) for _ in range(repeats)) for f in (by_numpy, by_restride))
    print(f"{title:48}{theirs:8.2f} ms{ours:8.2f} ms{theirs / ours:9.1f}x   identical")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path, help="the PNG file to write")
    parser.add_argument("--side", type=int, default=128, help="of the solver's grid")
    parser.add_argument("--repeats", type=int, default=10, help="the fastest is reported")
    options = parser.parse_args()

    photo = skimage.data.coffee()
    start = np.random.default_rng(0).random((options.side,) * 3, np.float32)
    fused_collage = rs.fuse(collage)
    jobs = {
        "Collage, operator by operator": (photo, collage, collage_by_restride),
        "Collage, NumPy's code under rs.fuse": (photo, collage, fused_collage),
        f"Wrap pad of a {options.side}^3 grid": (
            start,
            lambda x: np.pad(x, 1, "wrap"),
            lambda x: rs.pad(x, 1, "wrap"),
        ),
        f"{SOLVER_STEPS} solver steps on it, with NumPy's arithmetic": (
            start,
            solve,
            solve_by_restride,
        ),
    }
    print(f"{rs.info()}\n\n{'':48}{'NumPy':>11}{'restride':>11}{'speed-up':>10}   results")
    for title, (data, *ways) in jobs.items():
        by_numpy, by_restride = (partial(way, data) for way in ways)
        compare(title, by_numpy, by_restride, options.repeats)

    Image.fromarray(fused_collage(photo)).save(options.picture)
    print(f"\nThe collage is in {options.picture}")


if __name__ == "__main__":
    main()
