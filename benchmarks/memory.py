"""What a call adds to the process's memory."""

import re
from collections.abc import Callable
from pathlib import Path

import restride as rs


def _peak_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def peak_growth(call: Callable[[], object]) -> int:
    """How far one call raises the peak of resident memory."""
    rs.empty_cache()
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _peak_bytes()
    call()
    return _peak_bytes() - before
