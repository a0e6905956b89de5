"""The benchmark's C++ functions, which `make bench` builds."""

import ctypes
from ctypes import c_bool, c_int, c_int64, c_void_p
from pathlib import Path

library = ctypes.CDLL(str(Path(__file__).parents[1] / "build/dev/benchmarks/native.so"))
library.concat_new_lengths.argtypes = [c_void_p, c_void_p, c_int64, c_int64, c_bool, c_int64]
library.copy_lines.argtypes = [c_void_p, c_void_p, c_int64, c_int, c_int, c_int64]
library.fill_ghost_cells.argtypes = [c_void_p, c_int, c_bool, c_int64]
library.move_packed_fp4.argtypes = [c_void_p, c_void_p, c_int64, c_int64, c_bool, c_int64]
library.run_tiny_plan.argtypes = [c_int64]
library.plan_new_shapes.argtypes = [c_int64]
