"""Checks that includes point only one way, from the front ends down to the core."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = ("restride/",)
CORE = (*PUBLIC, "core/")
MAP = (*CORE, "map/")
PLAN = (*MAP, "plan/")
RUNTIME = (*CORE, "runtime/")
BINDINGS = (*CORE, "api/front_end.h", "common.h", "arrays/")
# What both the planning and the running of the CPU back end may know.
CPU_SCHEDULE = (
    *PLAN,
    *RUNTIME,
    "cpu/conversion.h",
    "cpu/kernel_set.h",
    "cpu/kernels/kernels.h",
    "cpu/kernels/machine.h",
    "cpu/schedule.h",
    "cpu/sum_schedule.h",
    "cpu/tuning.h",
)

# What the files of a folder may include. The first folder that holds a file decides.
ALLOWED = {
    "include/restride": PUBLIC,
    "src/core": CORE,
    "src/map": MAP,
    "src/grad": (*MAP, "grad/"),
    "src/graph": (*MAP, "graph/"),
    "src/plan": PLAN,
    "src/runtime": RUNTIME,
    # Compiled once per ISA. An inline function shared with the rest could be linked in the copy
    # that the CPU cannot run.
    "src/cpu/simd": ("cpu/simd/",),
    "src/cpu/kernels": ("cpu/simd/", "cpu/kernels/", "cpu/tuning.h"),
    "src/cpu/select": (*CPU_SCHEDULE, "cpu/select/"),
    "src/cpu/blocking": (*CPU_SCHEDULE, "cpu/select/", "cpu/blocking/"),
    "src/cpu/run": (*CPU_SCHEDULE, "cpu/run/"),
    "src/cpu/conversion.h": CPU_SCHEDULE,
    "src/cpu/kernel_set.h": CPU_SCHEDULE,
    "src/cpu/schedule.h": CPU_SCHEDULE,
    "src/cpu/sum_schedule.h": CPU_SCHEDULE,
    "src/cpu/tuning.h": (),
    "src/cpu": (*PLAN, *RUNTIME, "cpu/"),
    "src/cuda": (*PLAN, "cuda/"),
    "src/ascend": (*PLAN, "ascend/"),
    "src/api": (*PLAN, *RUNTIME, "grad/", "graph/", "cpu/", "cuda/", "ascend/", "api/"),
    # An operator's one-shot call makes a plan and runs it.
    "src/ops": (*MAP, "graph/", "api/", "ops/"),
    "python/src/arrays": BINDINGS,
    "python/src/trace": (*BINDINGS, "trace/"),
    "python/src/record": (*BINDINGS, "trace/", "record/"),
    "python/src": (*BINDINGS, "trace/", "record/", "calls/"),
    "examples": PUBLIC,
    # The reference must share no code with what it judges.
    "tests/support": (*PUBLIC, "support/"),
}

INCLUDE = re.compile(r'\s*#\s*include\s*["<](.+?)[">]')


def is_ours(header: str) -> bool:
    roots = ("include", "src", "tests", "python/src")
    return header.startswith("../") or any(Path(root, header).is_file() for root in roots)


def faults(path: Path) -> Iterator[str]:
    folder = next((folder for folder in ALLOWED if path.is_relative_to(folder)), None)
    if folder is None:
        if path.is_relative_to("src"):
            yield f"{path}: its folder has no entry in {sys.argv[0]}"
        return
    for number, line in enumerate(path.read_text().splitlines(), start=1):
        match = INCLUDE.match(line)
        if match and is_ours(match[1]) and not match[1].startswith(ALLOWED[folder]):
            yield f"{path}:{number}: {folder} may not include {match[1]}"


if __name__ == "__main__":
    found = [fault for name in sys.argv[1:] for fault in faults(Path(name))]
    sys.exit("\n".join(found) or None)
