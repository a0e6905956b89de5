"""What a user's type checker sees. mypy reads this file, and nothing runs it.

mypy reports an `ignore` that is not needed, so each of them asserts that its call is refused.
"""

from typing import Any, assert_type

import restride as rs
import torch
from numpy.typing import NDArray


def results_are_of_the_inputs_library(array: NDArray[Any], tensor: torch.Tensor) -> None:
    assert_type(rs.roll(tensor, 1, axis=0, out=tensor), torch.Tensor)
    assert_type(rs.roll(x=array, shift=(1, 2), axis=(0, 1)), NDArray[Any])
    assert_type(rs.pad([1, 2], {0: (1, 1)}, "wrap"), NDArray[Any])
    assert_type(rs.concat([tensor, tensor], dtype=torch.float16), torch.Tensor)
    assert_type(rs.stack(arrays=[array, array], out=array), NDArray[Any])
    assert_type(rs.split(tensor, 2), list[torch.Tensor])
    assert_type(rs.get_num_threads(), int)


def mistakes_are_refused(array: NDArray[Any]) -> None:
    rs.roll(array)  # type: ignore[call-overload]
    rs.roll(array, 1.5)  # type: ignore[call-overload]
    rs.pad(array, 1, "mirror")  # type: ignore[call-overload]
    rs.rolled(array, 1)  # type: ignore[attr-defined]
