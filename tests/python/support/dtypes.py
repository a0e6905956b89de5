"""The dtypes that the tests draw from."""

import ml_dtypes
import numpy as np


def _dtypes(names):
    return [np.dtype(getattr(ml_dtypes, name, name)) for name in names.split()]


BOOL = np.dtype(bool)
INTEGERS = _dtypes("i1 i2 i4 i8 u1 u2 u4 u8")
FLOATS = _dtypes("f2 f4 f8")
COMPLEX = _dtypes("c8 c16")
BFLOAT16, E8M0, FLOAT4 = _dtypes("bfloat16 float8_e8m0fnu float4_e2m1fn")
FLOAT8 = _dtypes("float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz")
OTHER_FLOAT8 = _dtypes("float8_e4m3 float8_e3m4 float8_e4m3b11fnuz")
SUB_BYTE = _dtypes("float6_e2m3fn float6_e3m2fn float4_e2m1fn int4 uint4")
SWAPPED = [dtype.newbyteorder() for dtype in _dtypes("i2 f4 u8")]
OPAQUE = _dtypes("M8[s] m8[ms] S1 S5 U3 V3 V7 V24 V100 f8,u4")

STANDARD = [BOOL, *INTEGERS, *FLOATS, *COMPLEX]
CASTABLE = [*STANDARD, BFLOAT16, *FLOAT8]  # NumPy makes the casts of the others.
SIGNED = [
    *CASTABLE[1:],
    *OTHER_FLOAT8,
    *SUB_BYTE,
    *SWAPPED,
    np.dtype("m8[ms]"),
]  # neg and abs take these
ALL = [*CASTABLE, *OTHER_FLOAT8, E8M0, *SUB_BYTE, *SWAPPED, *OPAQUE]


def bit_count(dtype):
    """Of a type in SUB_BYTE."""
    return (ml_dtypes.iinfo if "int" in dtype.name else ml_dtypes.finfo)(dtype).bits
