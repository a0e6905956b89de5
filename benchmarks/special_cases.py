"""Times the cases that only the C++ API can spell. Each result is checked first."""

from functools import partial

import numpy as np

from .case import Array, Case, Input, allocate
from .contenders import copy_limit
from .contenders.job import Job
from .native import library
from .timing import interleaved_medians

_FP4_SHAPE = (2000, 3000)


def _ghost_cells_ratio(dtype: str) -> float:
    """restride's time over that of a loop written by hand."""
    middle = Input(dtype, (32, 32, 32)).random_array(np.random.default_rng(0))
    grid = allocate((34, 34, 34), dtype)
    runs = [
        partial(library.fill_ghost_cells, grid.ctypes.data, grid.itemsize, by_hand)
        for by_hand in (False, True)
    ]
    for run in runs:
        grid[...] = np.pad(middle, 1)
        run(1)
        np.testing.assert_array_equal(grid, np.pad(middle, 1, "wrap"))
    ours, by_hand = interleaved_medians(runs)
    return ours / by_hand


def _unpacked(pairs: Array) -> Array:
    return np.stack([pairs & 15, pairs >> 4], -1).reshape(-1)


def _fp4_efficiency(transposes: bool) -> float:
    rows, columns = _FP4_SHAPE
    job = Job(Case("fp4", "single", "", "-x", {"x": Input("uint8", (rows, columns // 2))}))
    src, dst = np.asarray(job.arguments[0]), job.out
    run = partial(
        library.move_packed_fp4, dst.ctypes.data, src.ctypes.data, rows, columns, transposes
    )
    run(1)
    cells = _unpacked(src).reshape(rows, columns)
    np.testing.assert_array_equal(
        _unpacked(dst), (cells.T if transposes else cells[:, ::-1]).reshape(-1)
    )
    copies = [copy for copy in copy_limit.spellings(job) if copy.is_right()]
    ours, *limits = interleaved_medians([run, *(copy.run for copy in copies)])
    return min(limits) / ours


def measure() -> dict[str, float]:
    return {
        **{f"ghost_ratio_{dtype}": _ghost_cells_ratio(dtype) for dtype in ("float32", "float64")},
        "fp4_transpose_efficiency": _fp4_efficiency(transposes=True),
        "fp4_flip_efficiency": _fp4_efficiency(transposes=False),
    }
