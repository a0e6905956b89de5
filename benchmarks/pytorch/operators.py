"""Single calls on tensors, with and without their gradients."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import restride as rs
import restride.torch as rst
import torch
import torch.nn.functional as F

from ..contenders.job import Job
from ..contenders.torch import to_array, to_tensor
from ..spelling import TorchDialect
from ..workloads import WORKLOADS
from .race import Race, back_to_back, one_by_one

_LARGE = (
    "cat_unet_nchw",
    "slice_qkv",
    "pad_wrap2d_weather",
    "pad_const_nchw",
    "rope_half_f32",
    "swin_roll_window",
)


def rotate_half(x: torch.Tensor) -> torch.Tensor:
    half = x.shape[-1] // 2
    return torch.cat((-x[..., half:], x[..., :half]), dim=-1)


def shifted_windows(x: torch.Tensor) -> torch.Tensor:
    batch, height, width, channels = x.shape
    blocks = torch.roll(x, (-3, -3), (1, 2)).view(batch, height // 7, 7, width // 7, 7, channels)
    return blocks.permute(0, 1, 3, 2, 4, 5).reshape(-1, 7, 7, channels)


def tiled_column(x: torch.Tensor) -> torch.Tensor:
    return x.tile((1, 512))


def large() -> Iterator[Race]:
    """The same memory as arrays and as tensors; then with a threaded operator before each call."""
    threaded = torch.ones(1 << 17).neg_
    for job in (Job(case) for case in WORKLOADS if case.name in _LARGE):
        on_arrays = rs.fuse(job.define(f"return {job.case.expression}", np=np))
        source = TorchDialect().expression(job.root)
        on_tensors = rs.fuse(job.define(f"return {source}", torch=torch))
        call = partial(on_tensors, *job.converted(to_tensor))
        assert job.is_result(to_array(call()))
        yield Race(
            job.case.name,
            {
                "NumPy arrays": one_by_one(partial(on_arrays, *job.arguments)),
                "Tensors": one_by_one(call),
                "Alternating": one_by_one(call, threaded),
            },
        )


def tiny() -> Iterator[Race]:
    parts = [torch.randn(1, 192), torch.randn(1, 64)]
    for name, eager, ours, arguments in [
        ("cat", torch.cat, rst.cat, (parts, 1)),
        ("pad", F.pad, rst.pad, (torch.randn(1, 3, 8, 8), (1, 1, 1, 1))),
        ("rotate_half", rotate_half, rs.fuse(rotate_half), (torch.randn(1, 8, 1, 128),)),
    ]:
        assert torch.equal(ours(*arguments), eager(*arguments))
        yield Race(
            name,
            {
                "Eager": back_to_back(partial(eager, *arguments)),
                "restride": back_to_back(partial(ours, *arguments)),
            },
        )


Function = Callable[[torch.Tensor], torch.Tensor]


def _training_race(name: str, eager: Function, ours: Function, shape: tuple[int, ...]) -> Race:
    x = torch.randn(shape, requires_grad=True)
    gradient = torch.randint_like(eager(x), -9, 10)  # Any order of summing gives the same bits.

    def step(function: Function) -> torch.Tensor:
        return torch.autograd.grad(function(x), x, gradient)[0]

    assert torch.equal(ours(x), eager(x))
    assert torch.equal(step(ours), step(eager))
    timers = {"Eager": partial(step, eager), "restride": partial(step, ours)}
    return Race(f"{name} {shape}", {who: one_by_one(call) for who, call in timers.items()})


def training() -> Iterator[Race]:
    for mode in ("circular", "reflect"):
        for shape in [(8, 64, 56, 56), (2, 16, 48, 48, 48)]:
            options = {"pad": (1, 1) * (len(shape) - 2), "mode": mode}
            eager, ours = partial(F.pad, **options), partial(rst.pad, **options)
            yield _training_race(f"{mode} pad", eager, ours, shape)
    yield _training_race("rotate_half", rotate_half, rs.fuse(rotate_half), (1, 32, 512, 128))
    yield _training_race("Swin windows", shifted_windows, rs.fuse(shifted_windows), (8, 56, 56, 96))
    yield _training_race("tile by (1, 512)", tiled_column, rs.fuse(tiled_column), (4096, 1))
