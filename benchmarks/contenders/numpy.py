"""The case's own expression, and the ways to write its result to a given array."""

from collections.abc import Iterator

import numpy as np

from ..spelling import NumPyDialect
from ..timing import repeated
from .job import Job, Spelling

VERSION = np.__version__


def spellings(job: Job) -> Iterator[Spelling]:
    source = job.case.expression
    result = job.define(f"return {source}", np=np)(*job.arguments)
    aliases = any(np.may_share_memory(result, x) for x in job.arguments if type(x) is not list)
    if aliases or not result.flags.c_contiguous:
        source = f"({source}).copy()"
    plain = job.define(f"return {source}", np=np)
    yield job.plain(source, repeated(plain, *job.arguments), lambda: plain(*job.arguments))

    for body in NumPyDialect().into(job.root):
        yield job.into(body, repeated(job.define(body, "out", np=np), *job.arguments, job.out))
