"""What a rule gets in place of an array. A rule describes a call by applying primitives to them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar

from . import _core

if TYPE_CHECKING:
    from ._dtypes import Dtypes


class Placeholder(_core.Placeholder):
    """Each array library has a subclass."""

    __slots__ = ()

    dtypes: ClassVar[Dtypes]
    # How the results of restride's own operators lie in memory.
    own_order: ClassVar[_core.Order]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __iter__(self) -> Iterator[Placeholder]:
        """An array can be given where a sequence of arrays is expected."""
        if self.ndim == 0:
            raise TypeError("an array of rank 0 is no sequence")
        return (_core.index(self, i) for i in range(self.shape[0]))


def written_to(out: Any, result: Placeholder) -> Placeholder:
    """The result of a call that takes `out=`."""
    if out is None:
        return result
    if not isinstance(out, Placeholder) or out.dtype != result.dtype:
        raise NotImplementedError("out has another dtype than the result")
    return _core.write(out, result)
