"""Lets a run of many cases go on in a new process after one of them has ended the last.

`make gpu-check` names a file in RESTRIDE_JOURNAL. A program adds a line to it as it begins each
case, and skips the cases that are already there. It exits with an error once its GPU is unusable.
"""

import os
from pathlib import Path

import torch


def begun_cases() -> list[str]:
    name = os.environ.get("RESTRIDE_JOURNAL")
    return Path(name).read_text().splitlines() if name and Path(name).exists() else []


def begin(case: str) -> None:
    if name := os.environ.get("RESTRIDE_JOURNAL"):
        with open(name, "a") as journal:
            print(case, file=journal)


def is_usable(device: torch.device) -> bool:
    """After a fault in a kernel, every CUDA call of the process fails."""
    try:
        torch.get_device_module(device).synchronize()
    except RuntimeError:
        return False
    return True
