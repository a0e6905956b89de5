"""The parts of the report, and what a contender's process is asked to do."""

import gc
import hashlib
from importlib.metadata import version
from pathlib import Path

import numpy as np

from ..timing import Run, seconds_per_call
from . import gathers, shapes

PARTS = {
    "rows": gathers.long_rows,
    "cells": gathers.short_rows,
    "paged": gathers.paged,
    "batches": shapes.padded_batches,
    "concat": shapes.many_inputs,
    "tiny": shapes.tiny,
    "growing": shapes.growing_cache,
}

_runs: list[Run] = []  # The one of the current job.


def describe_setting() -> str:
    import restride

    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), "")
    return f"{cpu}; {restride.info()}; NumPy {version('numpy')}, PyTorch {version('torch')}"


def prepare(part: str, name: str, contender: str) -> str:
    """Returns a digest of one result's shape and bits."""
    _runs.clear()
    run, result = next(job for job in PARTS[part]() if job.name == name).prepare(contender)
    _runs.append(run)
    cells = np.ascontiguousarray(result)
    return f"{cells.shape} {hashlib.sha1(cells).hexdigest()}"


def sample() -> float:
    gc.disable()
    seconds = seconds_per_call(_runs[0])
    gc.enable()
    return seconds
