"""Arithmetic whose result depends on more than the operands' values and dtypes."""

import warnings

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support.fusing import counts, recorded
from torch.autograd import forward_ad

RNG = np.random.default_rng(0)
# NumPy reuses temporaries of 256 KiB and more.
A, B, OUTSIDE = RNG.random((3, 200, 200)) + 1j * RNG.random((3, 200, 200))
ORDER = RNG.permutation(200)


def outcome(function, *arguments):
    try:
        result = function(*arguments)
    except (RuntimeError, OverflowError, FloatingPointError) as error:
        return type(error)
    if isinstance(result, torch.Tensor):
        return result.dtype, result.stride(), result.contiguous().view(torch.uint8).tolist()
    return result.dtype, result.strides, result.tobytes()


def assert_alike(text, **arguments):
    function = eval(f"lambda {', '.join(arguments)}: {text}")

    def copies():
        return [x.clone() if isinstance(x, torch.Tensor) else x.copy() for x in arguments.values()]

    is_alike = outcome(recorded(function), *copies()) == outcome(function, *copies())
    assert is_alike


@pytest.mark.parametrize(
    "text",
    """a * np.conj(b); a * (b + 1); (a + 1) * (b + 1); a * b; a * (c := b + 1); a * (b + 1)[:]
    a[0] * (b + 1); 0.3j * (b + 1); np.complex128(0.3 + 0.7j) * (b + 1); np.multiply(a, b + 1)
    OUTSIDE * (b + 1); OUTSIDE * b; (OUTSIDE + 1) * (b + 1); a * (OUTSIDE + 1); a * OUTSIDE
    a * (OUTSIDE * b); a * np.fft.fft(b); a * np.fft.fft2(b); a * (b @ b); a[:50] * (b[:50] + 1)
    a * np.roll(b, 1); a * np.roll(b, 1, 0); a * np.tile(b[:100], (2, 1)); a * b.copy(); a * -b
    a * b.T.reshape(200, 200); a.ravel() * b.T.reshape(-1); a.ravel() * b.T.ravel()
    a.ravel() * b.flatten(); a * b[ORDER]; a * b[:, ORDER]; a * np.take(b, ORDER, 1)
    a * np.pad(b[1:-1, 1:-1], 1); a * np.stack(list(b)); a * np.repeat(b[::2], 2, 0)
    a * np.concatenate([b[1:], b[:1]]); a * np.where(b.real > 0.5, a, b); a * np.diff(b, 1, 0, 0)
    a * b.astype("F"); a.astype("F") * b.astype("F"); (0.3 + 0.7j) * b.astype("F")""".replace(
        "\n", ";"
    ).split(";"),
)
def test_a_complex_product_with_a_large_temporary(text):
    assert_alike(text.strip(), a=A, b=B)


@pytest.mark.parametrize(
    "text",
    """x.T * 2 + y; y + x.T * 2; y - x.T * 2; x.T * 2 - y; x.T * 2 / y; x.T * 2 + y[0]; x.T + y
    (x.T > 0.5) & (y > 0.5); (x.T * 2 < y); np.roll(x.T, 1, 0) + y; sum([x.T * 2, y, y])
    x.T.astype("f") + y; x.T * 2 + y.astype("f"); OUTSIDE.real.T * 2 + y[:200, :200]
    x.T.astype(int) / y.astype(int); x.T.astype(int) // 2 + y.astype(int); np.add(x.T * 2, y)
    x.T * 2 % y""".replace("\n", ";").split(";"),
)
def test_the_memory_order_of_a_result_that_takes_a_large_temporarys_place(text):
    x, y = RNG.random((2, 520, 520)) + 1
    assert_alike(text.strip(), x=x, y=y)


def test_a_reused_temporary_costs_no_pass():
    assert counts(lambda a, b: a * np.conj(b) + 1, A, B) == (1, 0)
    assert counts(lambda x, y: (x.T * 2 + y) * 3, A.real.copy(), B.real.copy()) == (1, 0)


@pytest.mark.parametrize("name", ["exp", "cbrt", "tan"])
def test_ufuncs_on_layouts_for_which_numpy_has_another_method(name):
    x = RNG.random((300, 300))
    assert_alike(f"np.{name}(x, out=y[::-1, ::-1])", x=x, y=x)
    assert_alike(f"np.{name}(x[:, ::3])", x=x.astype(np.float16))


@pytest.mark.parametrize(
    "text",
    """u.clamp(min=-1, max=255); u.clamp_(min=-1); u.clamp(max=-5); u.clamp(torch.tensor(300), 100)
    h.masked_fill(u > 1, value=-1e9); h.masked_fill(u > 1, 65510.0); h.clamp(max=65510.0)
    h.clamp_(min=70000); (u > 1) / 2**63; h * 0 + 1.00048828126; h.bfloat16() * 0 + 1.00390625001
    h.masked_fill(u > 1, 1.00048828126); F.pad(h.bfloat16() * 2, (1, 0), value=1.00390625001)
    (h.double() * 0 + 1.00390625001).bfloat16(); (h.double() * 0 + 1.00048828126).half()
    torch.nn.utils.rnn.pad_sequence([h, h[:1]], padding_value=-1e9); 1 / (h * -0.0).relu()
    torch.index_select(h, 0, torch.tensor([2, 1, 0]), out=h)""".replace("\n", ";").split(";"),
)
def test_awkward_numbers_beside_tensors(text):
    assert_alike(
        text.strip(), u=torch.tensor([0, 9, 200], dtype=torch.uint8), h=torch.ones(3).half()
    )


def test_the_usual_awkward_numbers_still_fuse():
    x = torch.ones(3).half()
    lowest = torch.finfo(x.dtype).min
    assert counts(lambda x: x.masked_fill(x > 0, value=lowest) + 0.1, x) == (1, 0)
    assert counts(lambda x: F.relu(x.clamp(min=-torch.inf, max=1.5)), x) == (1, 0)


def test_an_integer_of_more_than_64_bits():
    assert_alike("np.logical_and(x, 2**63)", x=np.ones(3))


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="a later spelling")
def test_clip_by_the_keywords_min_and_max():
    assert counts(lambda x: np.clip(x, min=0.2, max=0.6), A.real) == (1, 0)
    assert_alike("np.clip(x, max=0.6)", x=A.real)


def test_a_tangent_that_is_made_inside_the_function():
    def tangent(x, t):
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(forward_ad.make_dual(x, t)[1:] * 2 + x[1:]).tangent

    assert recorded(tangent)(torch.ones(3), torch.arange(3.0)).tolist() == [2, 4]


def test_a_cast_that_overflows_raises_if_errstate_says_so():
    with np.errstate(over="raise"), pytest.raises(FloatingPointError, match="cast"):
        recorded(lambda x: (x > 0, x.astype(np.float32)))(np.full(3, 1e300))


def test_a_later_filter_does_not_make_an_earlier_warning_an_error():
    def total(x):
        quotients = 1 / x
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            return quotients.sum()

    with pytest.warns(RuntimeWarning, match="divide by zero"):
        assert recorded(total)(np.zeros(3)) == np.inf


@pytest.mark.parametrize(
    ("target", "mask"), [("m[1:]", "m[:-1]"), ("m", "m[::-1]"), ("m", "m.T"), ("m", "m")]
)
@pytest.mark.parametrize("source", ["x", "~x"])
@pytest.mark.parametrize("value", [False, True])
def test_a_mask_that_overlaps_its_target_sees_the_writes_as_in_numpy(source, target, mask, value):
    text = f"(m := {source}, {target}.__setitem__({mask}, {value}))[0]"
    assert_alike(text, x=np.random.default_rng(1).random((9, 9)) < 0.3)


def test_masked_fill_leaves_a_tensor_in_memory_to_pytorch():
    assert counts(lambda x: x.masked_fill_(x > 0, 1), torch.randn(100)) == (1, 1)
    assert counts(lambda x: (x * 2).masked_fill_(x > 0, 1), torch.randn(100)) == (1, 0)


@pytest.mark.parametrize("dtype", [np.int32, np.float64])
@pytest.mark.parametrize("number", [2 + 0j, np.complex64(2), np.complex128(2)])
@pytest.mark.parametrize(
    "text",
    ["(x + 1).__setitem__(x > 0, z)", "x.__setitem__(..., z)", "x.fill(z)", "np.full_like(x, z)"],
)
def test_a_complex_number_for_a_real_array_gets_numpys_complaint(text, number, dtype):
    def complaints(function):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                function(np.ones(4, dtype), number)
            except TypeError as error:
                return [str(error)]
        return [str(warning.message) for warning in caught]

    function = eval(f"lambda x, z: {text}")
    assert complaints(recorded(function)) == complaints(function) != []


def test_the_magnitude_of_a_single_complex_cell_or_a_reversed_array():
    for i in range(20):
        assert_alike("np.abs(z * 2)", z=A[0, i : i + 1])
        assert_alike("np.abs((z * 2)[::-1])", z=A[i])


@pytest.mark.parametrize("limits", ["400.0, 255", "np.float32(400), 300", "-1, -0.5", "low, 255"])
def test_clip_ignores_an_integer_limit_that_no_cell_can_pass(limits):
    cells = np.arange(200, dtype=np.uint8)
    assert_alike(f"np.clip(x, {limits})", x=cells, low=cells * np.int16(3))
