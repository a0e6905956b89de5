"""take."""

import sys
from typing import Any, SupportsIndex

import numpy as np

from .. import _core
from .._arguments import axis_index
from .._placeholder import Placeholder
from .elementwise import cast
from .operator import operator
from .reorder import raveled
from .types import Out, of_one_array

__all__ = ["take"]


def taken(x: Placeholder, indices: Placeholder, axis: Any = None) -> Placeholder:
    if not getattr(indices.dtype, "isnative", True):
        indices = cast(indices, indices.dtype.newbyteorder("="))
    if _core.is_opaque(indices.dtype):
        raise TypeError(f"take: indices has dtype {indices.dtype}, but must hold integers")
    if axis is None or x.ndim == 0:
        x = raveled(x)
    index = 0 if axis is None else axis_index("take", axis, x.ndim)
    return _core.fresh(_core.take(x, indices, index))


_take = operator("take", taken, 2)


def _as_index_array(indices: Any) -> Any:
    array = np.asarray(indices)
    # An empty list would hold floats.
    return array.astype(np.intp) if array.size == 0 else array


@of_one_array
def take(x: Any, indices: Any, axis: SupportsIndex | None = None, *, out: Out = None) -> Any:
    """The cells at `indices` along an axis, or in flat order, like `np.take`.

    The indices are read when the plan runs, so one plan serves all values. One that is out of range
    raises IndexError before anything is written. For a tensor that needs a gradient or lies on a
    GPU, PyTorch does the work.
    """
    if type(x) is np.ndarray and type(indices) is np.ndarray:
        return _take(out, x, indices, axis)
    if isinstance(indices, (list, tuple, range)):
        indices = _as_index_array(indices)
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(x, torch.Tensor):
        if not isinstance(indices, torch.Tensor):
            indices = torch.tensor(np.array(indices, order="C"), device=x.device)
        if x.is_cuda or (x.requires_grad and torch.is_grad_enabled()):
            from .._torch.take import take_by_pytorch

            return take_by_pytorch(x, indices, axis, out)
    elif not hasattr(indices, "ndim") or isinstance(indices, np.generic):
        indices = np.asarray(indices)
    return _take(out, x, indices, axis)
