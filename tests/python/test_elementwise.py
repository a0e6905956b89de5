"""neg, abs and astype on every bit pattern of the small types, and the edges of the wide ones."""

import ml_dtypes
import numpy as np
import pytest
import restride as rs
from support import dtypes, reference
from support.arrays import assert_same
from support.errors import refuses

E4M3FN, E4M3FNUZ, E5M2 = dtypes.FLOAT8[:3]
INF, NAN = np.inf, np.nan


def samples(dtype):
    """All values of up to 16 bits; else random bits, and numbers where rounding turns."""
    if dtype.kind == "b":
        return np.arange(67) % 3 == 0
    if dtype.itemsize <= 2:
        bits = dtypes.bit_count(dtype) if dtype in dtypes.SUB_BYTE else 8 * dtype.itemsize
        return np.arange(1 << bits, dtype=f"u{dtype.itemsize}").view(dtype)
    noise = np.frombuffer(np.random.default_rng(0).bytes(1000 * dtype.itemsize), dtype)
    if dtype.kind == "m":
        return np.concatenate([noise, np.array(["NaT", 0], dtype)])
    fractions = [1 + 2.0**-bits * odd for bits in (2, 3, 4, 5, 8, 11, 24) for odd in (0, 1, 3)]
    ties = np.outer(2.0 ** np.arange(-30, 66), fractions).ravel()
    near = np.outer(ties, [1, 1 - 2**-23, 1 + 2**-23, 1 - 2**-52, 1 + 2**-52]).ravel()
    edges = np.concatenate([near, [0, INF, NAN, 65504, 65520, 448, 464, 465, 1e-40, 1e-310]])
    edges = reference.astype(np.concatenate([edges, -edges]), dtype.newbyteorder("="))
    return np.concatenate([noise, edges], dtype=dtype)


@pytest.mark.parametrize("dtype", dtypes.SIGNED, ids=str)
def test_neg_and_abs_are_numpys(dtype):
    x = samples(dtype)
    if dtype == dtypes.BFLOAT16:  # ml_dtypes drops a NaN's payload.
        bits = x.view(np.uint16)
        negated, absolute = (bits ^ 0x8000).view(dtype), (bits & 0x7FFF).view(dtype)
    else:
        with np.errstate(all="ignore"):
            negated, absolute = -x, np.abs(x)
    assert_same(rs.neg(x), negated)
    if dtype.kind != "c":
        assert_same(rs.abs(x), absolute)


@pytest.mark.parametrize("dtype", dtypes.FLOATS + dtypes.COMPLEX, ids=str)
def test_neg_flips_the_sign_of_every_zero(dtype):
    result = rs.neg(np.zeros(67, dtype))
    assert np.signbit(result.view(result.real.dtype)).all()


@pytest.mark.parametrize("dtype", dtypes.COMPLEX, ids=str)
def test_abs_of_complex_numbers(dtype):
    x = np.random.default_rng(0).normal(size=(2, 500)) * 10.0 ** np.linspace(-30, 30, 500)
    x = (x[0] + 1j * x[1]).astype(dtype)
    result = rs.abs(x)
    assert result.dtype == x.real.dtype
    np.testing.assert_array_max_ulp(result, np.hypot(x.real, x.imag), 1)


@pytest.mark.parametrize("dtype", dtypes.COMPLEX, ids=str)
def test_abs_of_an_infinity_and_any_nan_is_infinite(dtype):
    x = np.array([complex(NAN, -INF), complex(INF, INF), complex(-INF, -INF)], dtype)
    parts = x.view(f"u{x.itemsize // 2}")
    parts[[2, 5]] += 1  # the code after an infinity's is a signalling NaN
    assert np.isnan(x).all()
    assert (rs.abs(x) == INF).all()


def test_types_without_a_sign():
    assert rs.abs([True, False]).tolist() == [True, False]
    for dtype in (dtypes.BOOL, dtypes.E8M0, np.dtype("M8[s]"), np.dtype("U2")):
        with refuses(TypeError, "neg", str(dtype)):
            rs.neg(np.ones(2, dtype))


def test_neg_comes_before_the_cast_to_out():
    assert rs.neg(np.int8([-128, 5]), out=np.empty(2, np.int32)).tolist() == [-128, -5]


def test_neg_of_a_field_whose_stride_is_no_multiple_of_its_size():
    records = np.zeros(50, "f8,u4")
    records["f0"] = np.arange(50)
    assert_same(rs.neg(records["f0"]), -np.arange(50.0))


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@pytest.mark.parametrize("source", dtypes.CASTABLE, ids=str)
def test_every_cast(source):
    x = samples(source)
    for target in dtypes.CASTABLE:
        try:
            assert_same(rs.astype(x, target), reference.astype(x, target), any_nan=True)
        except AssertionError as error:
            error.add_note(f"to {target}")
            raise


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([NAN, INF, -INF, 3e9], "i4", [0, 2**31 - 1, -(2**31), 2**31 - 1]),
        ([300.7, -1.5, 254.9], "u1", [255, 0, 254]),
        ([NAN], "u4", [0]),
        ([NAN, -0.0], "?", [True, False]),
        ([1 + 2**-11 + 2**-30], "f2", [1 + 2**-10]),
        ([1 + 2**-8 + 2**-30, NAN], dtypes.BFLOAT16, [1, NAN]),
        ([464, 465, 1000, INF], E4M3FN, [448, NAN, NAN, NAN]),
        ([1e9, -1e9], E5M2, [INF, -INF]),
        ([1e9, -0.0], E4M3FNUZ, [NAN, 0.0]),
        ([100, INF, NAN], dtypes.FLOAT4, [6, 6, -0.0]),
    ],
)
def test_casts_at_the_edges(values, dtype, expected):
    result = rs.astype(np.repeat(np.array(values, float), 67), dtype)
    assert_same(result.astype(float), np.repeat(np.array(expected, float), 67), any_nan=True)


def test_dropping_an_imaginary_part_warns_on_every_call():
    for _ in range(2):
        with pytest.warns(np.exceptions.ComplexWarning):
            assert rs.astype(np.array([1 + 2j]), "f4").tolist() == [1]


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("i4", "U4"),
        ("i4", "U"),
        ("S3", "f8"),
        ("M8[s]", "M8[ms]"),
        ("m8[s]", "i8"),
        ("g", "f4"),
        ("f4", ">f4"),
        (">i2", "f8"),
        ("f4", ml_dtypes.float6_e2m3fn),
        (ml_dtypes.int4, "i2"),
        (ml_dtypes.float8_e3m4, "f4"),
    ],
)
def test_casts_that_numpy_makes(source, target):
    x = np.arange(6).astype(source)[::-1]
    assert_same(rs.astype(x, target), x.astype(target))


def test_bad_dtypes():
    with refuses(TypeError, "astype", "object"):
        rs.astype(np.ones(2), object)
    with refuses(TypeError, "astype", "float33"):
        rs.astype(np.ones(2), "float33")
