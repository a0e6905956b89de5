"""Steps a reaction-diffusion solver in plain NumPy and under `@rs.fuse`, and draws both."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import restride as rs
from numpy.typing import NDArray
from PIL import Image, ImageDraw

Array = NDArray[Any]
Step = Callable[[Array, Array], tuple[Array, Array]]


def laplacian(x: Array) -> Array:
    total: Array = np.roll(x, 1, 0) + np.roll(x, -1, 0) + np.roll(x, 1, 1) + np.roll(x, -1, 1)
    return total - 4 * x


def gray_scott(u: Array, v: Array) -> tuple[Array, Array]:
    uvv = u * v * v
    return (
        u + 0.16 * laplacian(u) - uvv + 0.055 * (1 - u),
        v + 0.08 * laplacian(v) + uvv - 0.117 * v,
    )


def seeded(side: int) -> tuple[Array, Array]:
    """A few drops of the second chemical in a bath of the first, with a trace of it everywhere."""
    drops = np.random.default_rng(0).random((side // 8 + 1,) * 2) < 0.04
    v = 0.01 + 0.4 * drops.repeat(8, 0).repeat(8, 1)[:side, :side]
    return 1 - v, v


def solve(step: Step, side: int, steps: int) -> tuple[Array, float]:
    """The second chemical at the end, and the seconds that it took."""
    u, v = seeded(side)
    start = time.perf_counter()
    for _ in range(steps):
        u, v = step(u, v)
    return v, time.perf_counter() - start


def picture(v: Array, caption: str) -> Image.Image:
    shade = np.clip(v / 0.35, 0, 1)[..., None]
    image = Image.fromarray((shade * (255, 190, 70) + (1 - shade) * (15, 25, 60)).astype(np.uint8))
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, image.width, 20), "white")
    draw.text((6, 4), caption, "black")
    return image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path, help="the PNG file to write")
    parser.add_argument("--side", type=int, default=512, help="of the grid")
    parser.add_argument("--steps", type=int, default=2000)
    options = parser.parse_args()
    side, steps = options.side, options.steps

    fused = rs.fuse(gray_scott)
    print(f"{rs.info()}\n\n{fused.explain(*seeded(side))}\n\n{steps} steps on a {side}² grid:")
    theirs, their_seconds = solve(gray_scott, side, steps)
    print(f"  NumPy     {their_seconds:6.2f} s")
    ours, our_seconds = solve(fused, side, steps)
    print(f"  @rs.fuse  {our_seconds:6.2f} s, {their_seconds / our_seconds:.1f} times as fast")
    if ours.tobytes() != theirs.tobytes():
        raise SystemExit("restride's result differs from NumPy's")

    both = Image.new("RGB", (2 * side + 8, side), "white")
    both.paste(picture(theirs, f"NumPy: {their_seconds:.2f} s"))
    both.paste(picture(ours, f"@rs.fuse: {our_seconds:.2f} s"), (side + 8, 0))
    both.save(options.picture)
    print(f"The results are identical, bit for bit. They are drawn in {options.picture}")


if __name__ == "__main__":
    main()
