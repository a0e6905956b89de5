"""Concat, slice, pad and their relatives at the speed of a copy, fused without a compiler."""

from ._fuse import fuse
from ._ops.elementwise import abs, astype, copy, neg
from ._ops.join import concat, pad_stack, stack
from ._ops.pad import pad
from ._ops.reorder import flip, roll, transpose
from ._ops.replicate import broadcast_to, repeat, tile
from ._ops.slice import dynamic_slice, slice, split
from ._ops.take import take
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
    "pad_stack",
    "repeat",
    "roll",
    "set_cache_limit",
    "set_num_threads",
    "slice",
    "split",
    "stack",
    "take",
    "tile",
    "transpose",
]
