"""A case: one NumPy expression and the inputs that it runs on."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import ml_dtypes  # noqa: F401  (lets NumPy find "bfloat16" by name)
import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Group = Literal["single", "chain", "transpose", "converted", "image"]

LINE_BYTES = 64


def allocate(shape: tuple[int, ...], dtype: DTypeLike, offset_bytes: int = 0) -> Array:
    """A zeroed array that starts `offset_bytes` past a cache line."""
    nbytes = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(nbytes + offset_bytes + LINE_BYTES, np.uint8)
    start = -memory.ctypes.data % LINE_BYTES + offset_bytes
    return memory[start : start + nbytes].view(dtype).reshape(shape)


def raw_bytes(array: Array) -> NDArray[np.uint8]:
    return array.reshape(-1).view(np.uint8)


@dataclass(frozen=True)
class Input:
    """One dense array, or a list of `count` of them."""

    dtype: str
    shape: tuple[int, ...]
    count: int | None = None
    offset_bytes: int = 0

    def __str__(self) -> str:
        count = f"{self.count} x " if self.count else ""
        offset = f" at +{self.offset_bytes}" if self.offset_bytes else ""
        return f"{count}{self.dtype}{list(self.shape)}{offset}"

    def random_array(self, rng: np.random.Generator) -> Array:
        array = allocate(self.shape, self.dtype, self.offset_bytes)
        words = rng.bit_generator.random_raw(array.nbytes // 8 + 1)
        if array.dtype.kind not in "iu":
            # Peers disagree on NaNs and subnormals, so no exponent is all ones or all zeros.
            words &= 0xBFBF_BFBF_BFBF_BFBF
            words |= 0x2020_2020_2020_2020
        raw_bytes(array)[:] = words.view(np.uint8)[: array.nbytes]
        return array


@dataclass(frozen=True)
class Case:
    """`expression` is what a NumPy user would write; `inputs` gives its variables.

    `origin` tells a reader where such a case arises, and `opencv` how OpenCV spells it, if it can.
    """

    name: str
    group: Group
    origin: str
    expression: str
    inputs: dict[str, Input]
    opencv: str | None = None

    def __str__(self) -> str:
        inputs = ", ".join(f"{name}: {spec}" for name, spec in self.inputs.items())
        return f"{self.expression}  # {inputs}"

    def arguments(self) -> list[Array | list[Array]]:
        """The same random data in every process."""
        rng = np.random.default_rng(0)
        return [
            [spec.random_array(rng) for _ in range(spec.count)]
            if spec.count
            else spec.random_array(rng)
            for spec in self.inputs.values()
        ]

    def expected(self, arguments: list[Array | list[Array]]) -> Array:
        variables = dict(zip(self.inputs, arguments, strict=True))
        return np.ascontiguousarray(eval(self.expression, {"np": np, **variables}))
