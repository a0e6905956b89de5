"""OpenCV, for the cases that say how it spells them."""

from collections.abc import Iterator

import cv2

from ..timing import repeated
from .job import THREADS, Job, Spelling

VERSION = cv2.__version__

cv2.setNumThreads(THREADS)


def spellings(job: Job) -> Iterator[Spelling]:
    source = job.case.opencv
    if source is None:
        return
    call = job.define(f"return {source}", "out", cv2=cv2)
    yield job.plain(
        source, repeated(call, *job.arguments, None), lambda: call(*job.arguments, None)
    )
    yield job.into(source, repeated(call, *job.arguments, job.out))
