"""Rows at random indices, and the pages of a KV cache."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from .job import Job, in_turns

MIB = 1 << 20
TABLE_BYTES = (MIB, 512 * MIB)
ROW_BYTES = (64, 256, 1024, 4096)
RESULT_BYTES = (MIB // 4, 12 * MIB)
SHORT_ROW_BYTES = (4, 16)
SHORT_ROW_COUNTS = (1_000, 200_000)


@functools.cache
def _table(nbytes: int) -> np.ndarray:
    """Like any array of NumPy's, it starts 16 bytes into a cache line."""
    return np.arange(nbytes // 4, dtype=np.int32).view(np.float32)


def _random_rows(table_bytes: int, row_bytes: int, count: int, contender: str) -> Any:
    table = _table(table_bytes)
    table = table if row_bytes == 4 else table.reshape(-1, row_bytes // 4)
    # So many different indices that the rows of a large table have left the cache when they return.
    turns = max(8, min(table_bytes, 256 * MIB) // (count * max(row_bytes, 64)))
    indices = np.random.default_rng(0).integers(0, len(table), (turns, count))
    if contender == "torch":
        import torch

        tensor = torch.from_numpy(table)
        return in_turns(torch.index_select, [(tensor, 0, i) for i in torch.from_numpy(indices)])
    library = __import__(contender)
    return in_turns(library.take, [(table, i, 0) for i in indices])


def _rows_job(table_bytes: int, row_bytes: int, count: int) -> Job:
    return Job(
        f"{count:,} rows of {row_bytes} B from {table_bytes // MIB} MiB",
        ("numpy", "torch"),
        1 / 1.1,
        functools.partial(_random_rows, table_bytes, row_bytes, count),
    )


def long_rows() -> Iterator[Job]:
    for table_bytes in TABLE_BYTES:
        for row_bytes in ROW_BYTES:
            for result_bytes in RESULT_BYTES:
                yield _rows_job(table_bytes, row_bytes, result_bytes // row_bytes)


def short_rows() -> Iterator[Job]:
    for table_bytes in TABLE_BYTES:
        for row_bytes in SHORT_ROW_BYTES:
            for count in SHORT_ROW_COUNTS:
                yield _rows_job(table_bytes, row_bytes, count)


def _keys(pages: Any, block_table: Any) -> Any:
    """From (page, token, head, channel) to (sequence, head, token, channel)."""
    return pages[block_table].flatten(1, 2).transpose(1, 2).contiguous()


def _paged_keys(sequences: int, tokens: int, contender: str) -> Any:
    import torch

    torch.manual_seed(0)
    pages = torch.from_numpy(_table(128 * MIB).view(np.int16)).view(torch.bfloat16)
    pages = pages.reshape(-1, 16, 8, 128)
    tables = [
        torch.randperm(len(pages))[: sequences * tokens // 16].reshape(sequences, -1).int()
        for _ in range(64)
    ]
    function = __import__("restride").fuse(_keys) if contender == "restride" else _keys
    run, result = in_turns(function, [(pages, table) for table in tables])
    return run, result.view(torch.int16)


def paged() -> Iterator[Job]:
    for sequences, tokens in ((1, 1024), (8, 1024)):
        yield Job(
            f"Paged keys of {sequences} x {tokens} tokens, transposed",
            ("torch",),
            3,
            functools.partial(_paged_keys, sequences, tokens),
        )
