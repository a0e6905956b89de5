"""Each operator of `backend="restride"` gives eager PyTorch's strides, in every memory format."""

import logging
import re

import pytest
import torch
import torch.nn.functional as F
from restride._lazy.torch import fills, moves

pytestmark = pytest.mark.filterwarnings("ignore")  # PyTorch deprecates x.T for these ranks.

# In these, `x` has rank 4 or 5 and `y` is like it, but in C order. `n` is its spatial rank.
CALLS = """
    x.abs(); x.absolute(); abs(x); x.neg(); x.negative(); -x; +x; x.positive(); x.detach()
    x.clone(); x.clone(memory_format=C); x.clone(memory_format=LAST[n]); x.cpu()
    x.contiguous(); x.contiguous(memory_format=LAST[n]); x.to(torch.float64, memory_format=C)
    x.to(torch.float64); x.to(y.double()); x.to(copy=True); x.type(torch.float64); x.float()
    x.type_as(y.double()); x.double(); x.half(); x.bfloat16(); x.cfloat(); x.cdouble(); x.bool()
    x.long().int(); x.long().short(); x.long().char(); x.long().byte(); x.bool().long()
    x.transpose(1, 2); x.swapdims(0, 1); x.swapaxes(1, -1); x.movedim(1, -1); x.moveaxis(-1, 1)
    x.permute(0, *range(2, n + 2), 1); x.T; x.mT; x.flatten(1).t()
    x.broadcast_to(2, *x.shape); x[:1].expand(2, *x.shape[1:]); x[:1].expand_as(y)
    x.chunk(2, 1)[0]; x.split(1, 2)[0]; x.split_with_sizes([0, x.size(1)], 1)[1]; x.unbind(2)[0]
    x.tensor_split(2, -1)[0]; x.hsplit([1])[0]; x.vsplit([1])[0]; x.dsplit([1])[0]
    x.narrow(1, 0, 1); x.select(0, 0); x[..., ::2]; x[:, None, 0]; x[:, [0, 0]]; x[..., [0]]
    x.flatten(2); x.ravel(); x.reshape(x.shape); x.reshape(len(x), -1); x.reshape_as(y)
    x.view(x.shape); x.view_as(y); x.unflatten(1, (1, -1)); x.squeeze(); x.unsqueeze(2)
    x.unfold(2, 1, 1); torch.atleast_1d(x); torch.atleast_2d(x); torch.atleast_3d(x)
    x.flip(1); x.flip(2, 3); x.fliplr(); x.flipud(); x.rot90(1, (2, 3)); x.rot90(2); x.rot90(4)
    x.roll(1); x.roll(1, 0); x.roll(1, 1); x.roll(1, 2); x.roll(0, 2); x.roll((1, 1), (2, 3))
    torch.fft.fftshift(x); torch.fft.ifftshift(x, dim=2)
    x.repeat(2, *[1] * (n + 1)); x.repeat(*[1] * (n + 2)); x.tile(2); x.repeat_interleave(2)
    x.repeat_interleave(2, 1); x.repeat_interleave(1, 2)
    torch.cat([x]); torch.cat([x, x], 1); torch.concat([x, y], 2); torch.concatenate([y, x])
    torch.stack([x, x]); torch.stack([x, x], 2); torch.stack([x, y], -1); torch.hstack([x, x])
    torch.vstack([x, x]); torch.row_stack([x, x]); torch.dstack([x, x]); torch.column_stack([x, x])
    F.pad(x, (1, 2)); F.pad(x, (0, 0)); F.pad(x, (-1, 1)); F.pad(x, (1, 1) * (n + 1), value=2.0)
    F.pad(x, (1, 1) * n, "replicate"); F.pad(x, (1, 0) * n, "circular")
    F.pad(x, (x.size(-1) - 1, 0) + (0, 0) * (n - 1), "reflect"); torch.constant_pad_nd(x, (1, 0))
    F.pixel_shuffle(torch.cat([x] * 4, -3), 2); F.pixel_shuffle(x, 1); F.pixel_unshuffle(x, 1)
    F.pixel_unshuffle(F.pad(x, (0, x.size(-1), 0, x.size(-2))), 2); F.unfold(x.flatten(3), 1)
    torch.zeros_like(x); torch.ones_like(x, memory_format=C); torch.full_like(x, 2.0)
    x.new_zeros(x.shape); x.new_ones(2); x.new_full((2, 3), 2.0)
    x.index_select(1, ZEROS); x.index_select(-1, ZEROS); x[:, ZEROS]
    F.embedding(ZEROS, x.flatten(1)); pad_sequence([x, x[:1]]); pad_sequence([x[:1], x], True)
    x + x; x * y; y - x; x / 2; 2 - x; x.relu(); x.clamp(0, 1); x < y; x[:1, :1] * x; x.square()
    torch.where(y > 0, x, 1.0); x.masked_fill(y > 0, 1.0); x.diff(dim=1); x.long() & y.long()
"""
TEXTS = [text.strip() for line in CALLS.strip().splitlines() for text in line.split(";")]
LAST = {2: torch.channels_last, 3: torch.channels_last_3d}


def test_every_operator_is_among_the_calls():
    questions = """dim element_size is_complex is_contiguous is_floating_point ndimension nelement
        numel stride"""
    # The back end leaves writes to PyTorch. Other calls have no values, or come under other names.
    others = "copy_ fill_ zero_ empty_like new_empty __abs__ __neg__ __pos__ numpy_T"
    names = {*moves.SHARED, *moves.METHODS, *fills.METHODS}
    names |= {function.__name__.removeprefix("fft_") for function in moves.FUNCTIONS}
    names |= {function.__name__ for function in fills.FUNCTIONS}
    assert names - set(re.findall(r"\w+", f"{CALLS} {questions} {others}")) == set()


def facts(x):
    """PyTorch also reads a tensor's format from the strides of its axes of one cell."""
    return x.dtype, x.shape, x.stride(), x.tolist()


@pytest.mark.parametrize(
    ("shape", "is_channels_last"),
    [
        ((2, 3, 4, 5), True),
        ((1, 2, 2, 2), True),
        pytest.param((2, 3, 4, 5), False, marks=pytest.mark.slow),
        *(
            pytest.param(shape, is_channels_last, marks=pytest.mark.slow)
            for shape in [(2, 1, 3, 3), (2, 3, 1, 1), (2, 3, 2, 2, 3), (1, 2, 1, 2, 1)]
            for is_channels_last in (False, True)
        ),
    ],
)
def test_strides(shape, is_channels_last, caplog):
    # A clone makes each call part of a chain, and keeps what it can of the strides.
    texts = [text for text in TEXTS if len(shape) == 4 or "F.pixel" not in text]
    results = [*texts, *(f"({text}).clone()" for text in texts)]
    scope = {"torch": torch, "F": F, "C": torch.contiguous_format, "LAST": LAST}
    scope |= {"n": len(shape) - 2, "ZEROS": torch.zeros(2, dtype=torch.int64)}
    scope["pad_sequence"] = torch.nn.utils.rnn.pad_sequence
    function = eval(f"lambda x, y: ({', '.join(results)})", scope)
    y = torch.randint(-9, 10, shape, generator=torch.Generator().manual_seed(0)).float()
    x = y.flip(1).clone(memory_format=LAST[scope["n"]] if is_channels_last else scope["C"])

    torch.compiler.reset()
    caplog.set_level(logging.INFO, "restride.torch")
    actual = torch.compile(function, backend="restride", fullgraph=True)(x, y)
    assert len(caplog.messages) > len(texts)
    wrong = {
        text: (own.stride(), expected.stride())
        for text, own, expected in zip(results, actual, function(x, y), strict=True)
        if facts(own) != facts(expected)
    }
    assert wrong == {}
