"""Calls that join a pass, questions that evaluate nothing, and what `explain` says of the rest."""

import einops
import numpy as np
import pytest
import restride as rs
import torch
import torch.nn.functional as F
from einops.layers.torch import Rearrange
from numpy.lib.stride_tricks import sliding_window_view
from support import arrays, tensors
from support.fusing import counts

X = np.arange(96, dtype=np.float32).reshape(2, 3, 4, 4)
SCOPE = {
    "np": np,
    "torch": torch,
    "F": F,
    "einops": einops,
    "layer": Rearrange("b c h w -> b (h w c)"),
    "sliding_window_view": sliding_window_view,
}


def listed(table):
    return [text.strip() for line in table.strip().splitlines() for text in line.split(";")]


EINOPS = """
    einops.rearrange(x, "b c h w -> (w h c b)")
    einops.rearrange([x, x], "n b c h w -> b (c n) h w")
    einops.rearrange(x, "b c (h p) (w q) -> b (h w) (p q c)", p=2, q=2)
    einops.repeat(x, "b c h w -> b (c n) h w", n=2); einops.pack([x, x[:, 0]], "b * w")[0]
    einops.unpack(x, [[1], [2]], "b * h w")[1]
"""

ON_ARRAYS = """
    sliding_window_view(x, 3, -1); np.block([[x, x], [x, -x]]); np.insert(x, 1, 7, axis=2)
    np.delete(x, 1, 1); np.delete(x, [0, 2], -1); x[..., [2, 1, 0]]
    np.concatenate([[0], x.ravel()])
    np.hstack([x.ravel(), 1.5]); np.stack([x, np.zeros_like(x)]); np.full_like(x, 3)
    np.ones_like(x)
    x.__array_namespace__().concat([x, x], axis=1); x.__array_namespace__().flip(x, axis=0)
    x if x.flags.c_contiguous else None; x.astype(np.result_type(x, 1j)); x[: np.ndim(x)]
    x if np.iscomplexobj(x) else -x; x[: x.strides[-1]]
"""

ON_TENSORS = """
    layer(x); x.unfold(2, 2, 1); F.unfold(x, 2, padding=1); x[:, [2, 1, 0]]; x.detach()
    torch.cat([x, torch.zeros_like(x)]); torch.cat([x.new_zeros(1, 3, 4, 4), x]); x.new_full([2], 3)
    x if x.is_contiguous() else None; x[: x.stride(-1)]; x if x.requires_grad else -x
    x if x.is_floating_point() and x.device.type == "cpu" else None
"""


@pytest.mark.parametrize("text", listed(EINOPS) + listed(ON_ARRAYS))
def test_one_pass_on_arrays(text):
    function = eval(f"lambda x: np.roll((lambda x: {text})(np.roll(x, 1, 0)), 1, 0)", SCOPE)
    arrays.assert_same(rs.fuse(function)(X), function(X))
    assert counts(function, X) == (1, 0)


@pytest.mark.parametrize("text", listed(EINOPS) + listed(ON_TENSORS))
def test_one_pass_on_tensors(text):
    function = eval(f"lambda x: (lambda x: {text})(x.roll(1, 0)).roll(1, 0)", SCOPE)
    x = torch.from_numpy(X)
    tensors.assert_same(rs.fuse(function)(x), function(x))
    assert counts(function, x) == (1, 0)


def test_einops_reduces_by_a_hand_over():
    def pool(x):
        return einops.reduce(x[:, [2, 0]], "b c (h 2) (w 2) -> b h w c", "max")

    arrays.assert_same(rs.fuse(pool)(X), pool(X))
    tensors.assert_same(rs.fuse(pool)(torch.from_numpy(X)), pool(torch.from_numpy(X)))


def test_explain_names_each_pass_and_each_hand_over_with_its_line():
    def function(x):
        padded = np.pad(x, 1, "wrap")
        for _ in range(3):
            order = np.argsort(padded)
        return np.roll(order, 1)

    line = function.__code__.co_firstlineno + 3
    place = f"test_fuse_spellings.py:{line}"
    head, first, second, third, *_ = str(rs.fuse(function).explain(X[0, 0])).splitlines()
    assert head.endswith("function: 2 passes, 3 hand-overs")
    assert first.split(None, 2) == [
        place,
        "pass",
        "pad -> float32 (6, 6); reads 144 B, writes 144 B; for np.argsort",
    ]
    assert second.split(None, 2) == [place, "hand-over", "np.argsort (3 times)"]
    assert third.split()[:5] == ["return", "pass", "roll", "->", "int64"]


def test_explain_says_why_nothing_was_recorded():
    assert "pass those that it reads from self" in str(rs.fuse(lambda: X[::-1]).explain())
