"""Runs a function on several gloo processes that talk over loopback."""

import multiprocessing
import os
import time
import traceback
from datetime import timedelta

import torch
import torch.distributed as dist

# The ranks fork from one server, which imports these once and has started no threads.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["ml_dtypes", "pytest", "restride.torch", "torch._dynamo", "torch.distributed.tensor"]
)

_DEADLINE_SECONDS = 600


def _main(function, arguments, rank, size, folder, timeout_seconds):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    store = dist.FileStore(str(folder / "store"), size)
    dist.init_process_group(
        "gloo", store=store, rank=rank, world_size=size, timeout=timedelta(seconds=timeout_seconds)
    )
    try:
        function(*arguments)
    except BaseException:
        (folder / f"rank{rank}.txt").write_text(f"rank {rank}: {traceback.format_exc()}")
        raise


def run_on_ranks(size, folder, function, *arguments, timeout_seconds=300):
    """Raises the failures of all ranks, the earliest first. Else returns their exit codes."""
    processes = [
        _CONTEXT.Process(
            target=_main,
            args=(function, arguments, rank, size, folder, timeout_seconds),
            daemon=True,
        )
        for rank in range(size)
    ]
    for process in processes:
        process.start()
    deadline = time.monotonic() + _DEADLINE_SECONDS
    for process in processes:
        process.join(max(deadline - time.monotonic(), 0))
        process.kill()
    failures = sorted(folder.glob("rank*.txt"), key=lambda file: file.stat().st_mtime_ns)
    assert not failures, "\n".join(file.read_text() for file in failures)
    return [process.exitcode for process in processes]
