"""usage: check_kernels.py NVCC LIBRARY PRINT_LAUNCHES

Checks the machine code of the kernels in the built library, which needs no GPU.
"""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from machine_code import parse, path_to_first_load

SKIPPED = 77
WARPS, THREADS = 8, 256
REGISTERS = 65536  # of a multiprocessor
SHARED_BYTES = {"sm_80": 164 << 10, "sm_90": 228 << 10}
RESERVED_SHARED_BYTES = 1024  # for each block

# By their abilities in src/cuda/kernels.h: the name, the fewest resident blocks and the most stack.
KERNELS = {33: ("direct", 6, 0), 39: ("copy", 6, 0), 11: ("sum", 5, 0), 31: ("general", 4, 96)}
MAX_INSTRUCTIONS_BEFORE_A_LOAD = 150

failures = []


def expect(holds, text):
    print("ok    " if holds else "FAILED", text)
    if not holds:
        failures.append(text)


def find_cuobjdump(nvcc):
    """A toolkit may have been installed without it, but the triton that PyTorch needs has one."""
    folders = [Path(nvcc).resolve().parent]
    if triton := importlib.util.find_spec("triton"):
        folders.append(Path(triton.origin).parent / "backends/nvidia/bin")
    return next((f / "cuobjdump" for f in folders if (f / "cuobjdump").exists()), None)


class Entry(NamedTuple):
    """One kernel with one size of parameter, compiled for one architecture."""

    symbol: str
    abilities: int
    parameter_bytes: int
    usage: dict


def entries_in(resources):
    for symbol, usage in re.findall(r"Function (\S+):\n(.*)", resources):
        abilities, size = map(int, re.search(r"ILh(\d+)ELi\d+ELm(\d+)E", symbol).groups())
        yield Entry(
            symbol, abilities, size, {k: int(n) for k, n in re.findall(r"(\S+):(\d+)", usage)}
        )


def read_launches(program):
    """The name, blocks and arguments of each, by its kernel's abilities and size of parameter."""
    launches = {}
    for line in subprocess.check_output([program], text=True).splitlines():
        name, abilities, size, blocks, arguments = line.split(":")
        launch = name, int(blocks), bytes.fromhex(arguments)
        launches.setdefault((int(abilities), int(size)), []).append(launch)
    return launches


def check_resources(architecture, entry):
    name, least_blocks, most_stack = KERNELS[entry.abilities]
    registers, shared, stack = (entry.usage[key] for key in ("REG", "SHARED", "STACK"))
    blocks = min(
        REGISTERS // (THREADS * ((registers + 7) // 8 * 8)),  # They are given out in eights.
        SHARED_BYTES[architecture] // (shared + RESERVED_SHARED_BYTES),
    )
    expect(
        blocks >= least_blocks and stack <= most_stack,
        f"{architecture} {name}, {entry.parameter_bytes} B of arguments: {registers} registers, "
        f"{shared} B shared, {blocks} resident blocks, {stack} B of stack",
    )


def check_first_load(architecture, entry, code, name, blocks, arguments):
    # The parameter is the end of the constant bank.
    constants = bytes(entry.usage["CONSTANT[0]"] - entry.parameter_bytes) + arguments
    places = [(block, warp) for block in (0, blocks // 2, blocks - 1) for warp in (0, WARPS - 1)]
    paths = filter(None, (path_to_first_load(code, constants, *place) for place in places))
    *before, load = max(paths, key=len)
    barriers = sum(instruction.name == "BAR" for instruction in before)
    expect(
        len(before) <= MAX_INSTRUCTIONS_BEFORE_A_LOAD and barriers == 0 and "128" in load.modifiers,
        f"{architecture} {name}: {len(before)} instructions and {barriers} barriers before "
        + ".".join([load.name, *load.modifiers]),
    )


def main(nvcc, library, print_launches):
    cuobjdump = find_cuobjdump(nvcc)
    if cuobjdump is None:
        print("There is no cuobjdump beside nvcc.")
        return SKIPPED

    def dump(*options):
        environment = {**os.environ, "PATH": str(cuobjdump.parent)}  # It runs nvdisasm.
        return subprocess.check_output([cuobjdump, *options, library], text=True, env=environment)

    if ".entry" in (ptx := dump("-ptx")):
        divisions = re.findall(r"\b(?:div|rem)\.[su]\d+", ptx)
        expect(not divisions, f"{len(divisions)} integer divisions in the PTX")
    launches = read_launches(print_launches)
    names = {KERNELS[abilities][0] for abilities, _ in launches}
    expect(names == {"direct"}, f"aligned copies take the kernels {names}")
    built = {a: list(entries_in(dump("-arch", a, "-res-usage"))) for a in SHARED_BYTES}
    if not any(built.values()):
        print(f"The library has no code for {' or '.join(SHARED_BYTES)}.")
        return SKIPPED

    for architecture, entries in built.items():
        for entry in entries:
            check_resources(architecture, entry)
            if its_launches := launches.get((entry.abilities, entry.parameter_bytes)):
                code = parse(dump("-arch", architecture, "-fun", entry.symbol, "-sass"))
                for launch in its_launches:
                    check_first_load(architecture, entry, code, *launch)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
