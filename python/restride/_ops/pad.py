"""pad."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, SupportsIndex, TypeAlias

from .. import _core
from .._arguments import axis_index, integer, is_sequence, pairs
from .._placeholder import Placeholder
from .operator import like_x, operator
from .types import Integers, Out, of_one_array

__all__ = ["pad"]

Widths: TypeAlias = SupportsIndex | Sequence[Integers] | Mapping[int, Integers]
Mode: TypeAlias = Literal[
    "constant", "edge", "replicate", "reflect", "symmetric", "wrap", "circular"
]

PAD_MODES = {
    "constant": _core.PadMode.CONSTANT,
    "edge": _core.PadMode.EDGE,
    "replicate": _core.PadMode.EDGE,
    "reflect": _core.PadMode.REFLECT,
    "symmetric": _core.PadMode.SYMMETRIC,
    "wrap": _core.PadMode.WRAP,
    "circular": _core.PadMode.WRAP,
}


def pad_widths(pad_width: Any, rank: int) -> list[tuple[int, int]]:
    if isinstance(pad_width, dict):
        given = [(0, 0)] * rank
        for axis, width in pad_width.items():
            if is_sequence(width) and (len(width) != 2 or any(map(is_sequence, width))):
                raise ValueError(
                    f"pad: the width of axis {axis} is {width!r}, but must be an integer or a pair"
                )
            given[axis_index("pad", axis, rank)] = pairs("pad", "pad_width", width)[0]
    else:
        given = pairs("pad", "pad_width", pad_width)
    return [(integer("pad", "a width", b), integer("pad", "a width", a)) for b, a in given]


def padded(
    x: Placeholder, pad_width: Any, mode: Any = "constant", constant_values: Any = None
) -> Placeholder:
    if not isinstance(mode, str) or mode not in PAD_MODES:
        raise ValueError(f"pad: mode is {mode!r}, but must be one of {', '.join(PAD_MODES)}")
    widths = pad_widths(pad_width, x.ndim)
    library, dtype = x.dtypes, x.dtype
    if constant_values is None:
        constants = library.default_constants(dtype) if mode == "constant" else []
    elif mode != "constant":
        raise ValueError(f"pad: mode is {mode!r}, but only mode constant takes constant_values")
    else:
        given = pairs("pad", "constant_values", constant_values)
        if not given and x.ndim > 0:
            raise ValueError(f"pad: constant_values is {constant_values!r}, but must hold values")
        constants = [(library.constant(b, dtype), library.constant(a, dtype)) for b, a in given]
    return _core.pad(x, widths, PAD_MODES[mode], constants)


_pad = operator("pad", like_x(padded))


@of_one_array
def pad(
    x: Any,
    pad_width: Widths,
    mode: Mode = "constant",
    *,
    constant_values: Any = None,
    out: Out = None,
) -> Any:
    """Pads like `np.pad`, and crops where a width is negative.

    `pad_width` is one width, a pair (before, after), one of those for each axis, or a dict of them
    by axis. The modes are constant, edge (or replicate), reflect, symmetric and wrap (or circular).
    If `x` is the interior of `out`, only the border is written.
    """
    return _pad(out, x, pad_width, mode, constant_values)
