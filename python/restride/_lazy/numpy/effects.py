"""What NumPy may do to the arrays that it is handed.

A call that is not listed here is taken to write to them. That is always safe, and costs only that
the pending values which read those arrays are evaluated first.
"""

from ..._core import Effect

# These only read the arrays among so many leading arguments. A later one may be `out`. np.median is
# not here, since a flag that may come by position lets it sort its input.
_READERS = {
    1: """all amax amin any argmax argmin argsort conj conjugate count_nonzero cumprod cumsum
        diagonal max mean min nanmax nanmean nanmin nansum nonzero prod ptp reduce round
        sort_complex std sum trace unique var""",
    2: "average bincount compress dot inner matmul outer searchsorted take take_along_axis",
    3: "clip",
    -1: """allclose array_equal convolve correlate cross diff einsum_path gradient histogram interp
        isclose item kron meshgrid tensordot tobytes tolist vdot view where imag real
        __bool__ __complex__ __contains__ __copy__ __deepcopy__ __dlpack_device__ __float__
        __format__ __hash__ __index__ __int__ __repr__ __round__ __sizeof__ __str__ __trunc__""",
}
_MOST_INPUTS = {name: count for count, names in _READERS.items() for name in names.split()}

_METHODS_THAT_RESHAPE = {"resize", "setflags", "__setattr__", "__setstate__"}

# After these, C code has the array's address.
_ESCAPES = {"__array__", "__array_interface__", "__dlpack__", "ctypes", "data"}


def effect_of(name: str) -> tuple[Effect, int]:
    """For a function or a method: its effect, and for how many leading arguments that holds."""
    if name in _ESCAPES:
        return Effect.ESCAPES, -1
    if name in _METHODS_THAT_RESHAPE:
        return Effect.EXPOSES, -1
    if name.startswith("linalg."):
        return Effect.READS, 2
    if name.startswith("fft."):
        return Effect.READS, 1
    return (Effect.READS, _MOST_INPUTS[name]) if name in _MOST_INPUTS else (Effect.WRITES, -1)
