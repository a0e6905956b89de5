"""The case under `jax.jit`. JAX has no `out=`; its way to reuse memory is to donate a buffer."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np

from ..spelling import NumPyDialect
from .job import Job, Spelling

VERSION = jax.__version__

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)  # every call is waited for anyway


def spellings(job: Job) -> Iterator[Spelling]:
    arrays = job.converted(jax.device_put)
    source = NumPyDialect().expression(job.root)
    plain = jax.jit(job.define(f"return {source}", np=jnp))

    def run_plain(count: int) -> None:
        for _ in range(count):
            plain(*arrays).block_until_ready()

    yield job.plain(source, run_plain, lambda: np.asarray(plain(*arrays)))

    function = job.define(f"return {source}", "out", np=jnp)
    into = jax.jit(function, donate_argnames="out", keep_unused=True)
    out = jnp.zeros(job.root.shape, job.root.dtype)

    def run_into(count: int) -> None:
        nonlocal out
        for _ in range(count):
            out = into(*arrays, out).block_until_ready()

    def is_right() -> bool:
        run_into(1)
        return job.is_result(np.array(out))

    yield Spelling("into", f"{source}  # in a donated buffer", run_into, is_right)
