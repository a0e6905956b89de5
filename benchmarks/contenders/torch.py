"""Eager PyTorch."""

from collections.abc import Iterator

import torch

from ..case import Array, raw_bytes
from ..spelling import TorchDialect, UnsupportedError
from ..timing import repeated
from .job import THREADS, Job, Spelling

VERSION = torch.__version__

torch.set_num_threads(THREADS)


def to_tensor(array: Array) -> torch.Tensor:
    if array.ctypes.data % array.itemsize:
        raise UnsupportedError("misaligned cells")
    tensor = torch.from_numpy(raw_bytes(array))
    # detach() because compilers treat a view as a window into its base.
    return tensor.view(getattr(torch, array.dtype.name)).view(array.shape).detach()


def to_array(tensor: torch.Tensor) -> Array:
    return (
        tensor.view(-1).view(torch.uint8).numpy().view(f"V{tensor.itemsize}").reshape(tensor.shape)
    )


def dense_expression(job: Job) -> str:
    """The case in PyTorch's words, followed by a copy if that gives a view."""
    source = TorchDialect().expression(job.root)
    tensors = job.converted(to_tensor)
    result = job.define(f"return {source}", torch=torch)(*tensors)
    storages = [x.untyped_storage().data_ptr() for x in tensors if type(x) is not list]
    if not result.is_contiguous():
        return f"{source}.contiguous()"
    return f"{source}.clone()" if result.untyped_storage().data_ptr() in storages else source


def spellings(job: Job) -> Iterator[Spelling]:
    tensors, out = job.converted(to_tensor), to_tensor(job.out)
    source = dense_expression(job)
    plain = job.define(f"return {source}", torch=torch)
    yield job.plain(source, repeated(plain, *tensors), lambda: to_array(plain(*tensors)))

    for body in TorchDialect().into(job.root):
        yield job.into(body, repeated(job.define(body, "out", torch=torch), *tensors, out))
