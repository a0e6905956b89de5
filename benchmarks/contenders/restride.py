"""A chain is the case's own expression under `rs.fuse`; anything else is one eager call."""

import time
from collections.abc import Iterator

import numpy as np
import restride as rs

from ..graph import Node, as_slice
from ..spelling import NumPyDialect
from ..timing import Run, repeated
from .job import Job, Spelling

VERSION = str(rs.info())

_SETTLING_RUNS = 110
_SETTLING_SECONDS = 0.15


class _Dialect(NumPyDialect):
    module = "rs"

    def join_name(self, op: str) -> str:
        return op


def eager_call(node: Node) -> str:
    if node.op in ("concat", "stack", "pad", "roll", "tile", "repeat", "broadcast_to"):
        return _Dialect().expression(node)
    source = node.operands[0]
    x = NumPyDialect().expression(source)
    if node.op == "slice":
        cut = {a: as_slice(r) for a, r in enumerate(node.arguments) if r != range(source.shape[a])}
        starts, stops, steps = zip(*((s.start, s.stop, s.step) for s in cut.values()), strict=True)
        return f"rs.slice({x}, {starts}, {stops}, {tuple(cut)}, {steps})"
    if node.op == "astype":
        return f"rs.astype({x}, np.{node.dtype})"
    return f"rs.{node.op}({', '.join([x, *map(str, node.arguments)])})"


def _settled(run: Run) -> Run:
    """A large plan tries its schedules in its first runs. Like compiling, that is not timed."""
    start = time.perf_counter()
    for _ in range(_SETTLING_RUNS):
        run(1)
        if time.perf_counter() - start > _SETTLING_SECONDS:
            break
    return run


def spellings(job: Job) -> Iterator[Spelling]:
    fused = None
    if job.case.group == "chain" or not all(x.is_view for x in job.root.operands):
        fused = rs.fuse(job.define(f"return {job.case.expression}", np=np))
        call = f"fused({', '.join(job.case.inputs)})"
    else:
        call = eager_call(job.root)

    plain = job.define(f"return {call}", np=np, rs=rs, fused=fused)
    yield job.plain(call, _settled(repeated(plain, *job.arguments)), lambda: plain(*job.arguments))

    call = call.removesuffix(")") + ", out=out)"
    into = job.define(call, "out", np=np, rs=rs, fused=fused)
    yield job.into(call, _settled(repeated(into, *job.arguments, job.out)))
