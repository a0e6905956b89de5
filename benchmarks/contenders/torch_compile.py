"""Eager PyTorch's expression under `torch.compile`, for fixed shapes."""

import os
from collections.abc import Iterator

import torch

from ..spelling import TorchDialect
from ..timing import repeated
from .job import Job, Spelling
from .torch import dense_expression, to_array, to_tensor

VERSION = torch.__version__

# Where Inductor's probe of the vector ISA fails, it would emit scalar code without a word.
os.environ.setdefault("TORCHINDUCTOR_VEC_ISA_OK", "1")
os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")  # no pool of idle processes


def spellings(job: Job) -> Iterator[Spelling]:
    tensors, out = job.converted(to_tensor), to_tensor(job.out)
    torch.compiler.reset()

    source = dense_expression(job)
    function = job.define(f"return {source}", torch=torch)
    plain = torch.compile(function, fullgraph=True, dynamic=False)
    yield job.plain(source, repeated(plain, *tensors), lambda: to_array(plain(*tensors)))

    source = f"out.copy_({TorchDialect().expression(job.root)})"
    into = torch.compile(job.define(source, "out", torch=torch), fullgraph=True, dynamic=False)
    yield job.into(source, repeated(into, *tensors, out))
