"""Makes NumPy and PyTorch code faster with one decorator, `fuse`, and gives the same bits."""

# Each family of operators lists its own public names.
# ruff: noqa: F403

import typing as _typing

from ._fuse import fuse as fuse
from ._ops.elementwise import *
from ._ops.join import *
from ._ops.pad import *
from ._ops.reorder import *
from ._ops.replicate import *
from ._ops.slice import *
from ._ops.take import *
from ._runtime import empty_cache as empty_cache
from ._runtime import get_num_threads as get_num_threads
from ._runtime import info as info
from ._runtime import set_cache_limit as set_cache_limit
from ._runtime import set_num_threads as set_num_threads

# A type checker cannot evaluate this list, and finds the same names without it.
if not _typing.TYPE_CHECKING:
    __all__ = sorted(name for name in globals() if not name.startswith("_"))
