"""Ragged batches, tiny calls on shapes that no cache holds, and a growing KV cache."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .job import Job, in_turns

# More shapes than any of restride's caches holds, so each is new when its turn comes again.
TINY_SHAPES = 60_000
INPUTS = 2048


def _padded_batch(lengths: range, trailing: tuple[int, ...], dtype: str, contender: str) -> Any:
    import torch
    from torch.nn.utils.rnn import pad_sequence

    rng = np.random.default_rng(0)
    corpus = [
        torch.from_numpy(rng.integers(0, 30000, (n, *trailing)).astype(dtype))
        for n in rng.integers(lengths.start, lengths.stop, 256)
    ]
    batches = [([corpus[i] for i in rng.permutation(256)[:32]],) for _ in range(2000)]
    if contender == "torch":
        return in_turns(functools.partial(pad_sequence, batch_first=True), batches)
    return in_turns(__import__("restride").pad_stack, batches)


def padded_batches() -> Iterator[Job]:
    for name, *arguments in (
        ("32 token rows of 16 to 512", range(16, 513), (), "int64"),
        ("32 spectrograms of 200 to 1,000 x 80", range(200, 1001), (80,), "float32"),
    ):
        yield Job(
            f"Padded batch: {name}", ("torch",), 2, functools.partial(_padded_batch, *arguments)
        )


def _concat(total_bytes: int, contender: str) -> Any:
    rng, mean = np.random.default_rng(0), total_bytes // 4 // INPUTS
    rows = [rng.random(n, np.float32) for n in rng.integers(1, 2 * mean, INPUTS)]
    calls = [([rows[i] for i in rng.permutation(INPUTS)],) for _ in range(100)]
    return in_turns(__import__(contender).concat, calls)


def _concat_in_cpp(total_bytes: int, contender: str) -> Any:
    from ..native import library

    cells = total_bytes // 4
    source, out = np.arange(2 * cells, dtype=np.float32), np.zeros(2 * cells, np.float32)

    def run(count: int) -> None:
        library.concat_new_lengths(
            source.ctypes.data,
            out.ctypes.data,
            INPUTS,
            cells // INPUTS,
            contender == "restride",
            count,
        )

    run(0)
    return run, out.copy()


def many_inputs() -> Iterator[Job]:
    for size, total_bytes, target_in_cpp in (("0.6 MB", 600_000, 1 / 3), ("8 MB", 8_000_000, 1)):
        name = f"Concat of {INPUTS:,} inputs, {size}"
        yield Job(name, ("numpy",), 2, functools.partial(_concat, total_bytes))
        yield Job(
            f"{name}, in C++",
            ("std::copy",),
            target_in_cpp,
            functools.partial(_concat_in_cpp, total_bytes),
        )


def _rotate_half(x: Any) -> Any:
    half = x.shape[-1] // 2
    return np.concatenate([-x[..., half:], x[..., :half]], -1)


@functools.cache
def _tiny_arrays() -> list[np.ndarray]:
    """Of up to 2,000 cells, each in another shape."""
    sides = itertools.product(range(1, 31), range(1, 31), range(1, 31), range(2, 101))
    shapes = [shape for shape in sides if math.prod(shape) <= 2000]
    order = np.random.default_rng(0).permutation(len(shapes))[:TINY_SHAPES]
    assert len(order) == TINY_SHAPES
    cells = np.arange(2000, dtype=np.float32)
    return [cells[: math.prod(shapes[i])].reshape(shapes[i]) for i in order]


def _tiny(name: str, arguments_of: Callable[[int, Any], tuple[Any, ...]], contender: str) -> Any:
    library = __import__(contender)
    if name == "fused":
        function = library.fuse(_rotate_half) if contender == "restride" else _rotate_half
    else:
        function = getattr(library, name)
    return in_turns(function, itertools.starmap(arguments_of, enumerate(_tiny_arrays())))


def tiny() -> Iterator[Job]:
    line = np.arange(256, dtype=np.float32)
    for title, name, arguments_of in (
        ("concat, new shape", "concat", lambda _, x: ([x, x],)),
        ("pad, new shape", "pad", lambda _, x: (x, 1)),
        ("roll, new shape", "roll", lambda _, x: (x, 1, -1)),
        ("roll, new shift", "roll", lambda i, _: (line, i, 0)),
        ("fused rotate_half, new shape", "fused", lambda _, x: (x,)),
    ):
        yield Job(f"Tiny {title}", ("numpy",), 1 / 3, functools.partial(_tiny, name, arguments_of))


def _append_and_repeat(cache: Any, new: Any) -> Any:
    import torch

    cache = torch.cat([cache, new], 2)
    batch, heads, tokens, channels = cache.shape
    repeated = cache[:, :, None].expand(batch, heads, 4, tokens, channels)
    return cache, repeated.reshape(batch, heads * 4, tokens, channels)


def _decode(tokens: int, contender: str) -> Any:
    import torch

    torch.manual_seed(0)
    prompt, new = torch.randn(1, 8, tokens, 128).bfloat16(), torch.randn(1, 8, 1, 128).bfloat16()

    def steps() -> Any:
        # A new fused function has no plans, so each of its steps meets a new shape.
        step = _append_and_repeat
        step = __import__("restride").fuse(step) if contender == "restride" else step
        cache = prompt
        for _ in range(128):
            cache, repeated = step(cache, new)
        return repeated.view(torch.int16)

    return in_turns(steps, [()])


def growing_cache() -> Iterator[Job]:
    for tokens in (128, 1024):
        yield Job(
            f"128 steps of append and repeat_kv, from {tokens:,} tokens",
            ("torch",),
            1.25,
            functools.partial(_decode, tokens),
        )
