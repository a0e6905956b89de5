"""Plain copies of half the bytes that the job must move. The fastest is the copy limit."""

import platform
from collections.abc import Iterator

import numpy as np

from ..case import LINE_BYTES, Input, allocate
from ..graph import moved_bytes
from ..native import library
from .job import THREADS, Job, Spelling

VERSION = " ".join(platform.libc_ver())

_METHODS = ("memcpy", "vector stores", "streaming stores")


def spellings(job: Job) -> Iterator[Spelling]:
    lines = -(-moved_bytes(job.root) // (2 * LINE_BYTES))
    src = Input("uint8", (lines * LINE_BYTES,)).random_array(np.random.default_rng(0))
    dst = allocate(src.shape, src.dtype)
    pointers = dst.ctypes.data, src.ctypes.data

    def spelling(method: int, threads: int) -> Spelling:
        def run(count: int) -> None:
            library.copy_lines(*pointers, lines, method, threads, count)

        def is_right() -> bool:
            dst.fill(0)
            run(1)
            return np.array_equal(dst.view(np.uint64), src.view(np.uint64))

        source = f"{_METHODS[method]} of {src.nbytes} bytes on {threads} thread(s)"
        return Spelling("into", source, run, is_right)

    for method in range(library.copy_method_count()):
        for threads in {1, THREADS}:
            yield spelling(method, threads)
