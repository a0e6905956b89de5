"""Concat, slice, pad and their relatives at the speed of a copy, fused without a compiler."""

from ._fuse import fuse
from ._operators import (
    abs,
    astype,
    broadcast_to,
    concat,
    copy,
    dynamic_slice,
    flip,
    neg,
    pad,
    repeat,
    roll,
    slice,
    split,
    stack,
    tile,
    transpose,
)
from ._runtime import empty_cache, get_num_threads, info, set_cache_limit, set_num_threads

__all__ = [
    "abs",
    "astype",
    "broadcast_to",
    "concat",
    "copy",
    "dynamic_slice",
    "empty_cache",
    "flip",
    "fuse",
    "get_num_threads",
    "info",
    "neg",
    "pad",
    "repeat",
    "roll",
    "set_cache_limit",
    "set_num_threads",
    "slice",
    "split",
    "stack",
    "tile",
    "transpose",
]
