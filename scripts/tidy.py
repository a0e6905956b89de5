"""usage: tidy.py BUILD_DIR FILE...

Runs clang-tidy, on all cores, on those of the files that the build compiles. A file that is
compiled once per ISA is checked only in its last form.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# clang-tidy comes without omp.h.
GCC_HEADERS = subprocess.check_output(["g++", "-print-file-name=include"], text=True).strip()


def is_clean(database: str, file: str) -> bool:
    command = ["clang-tidy", "--quiet", "-p", database, file]
    # The commands are g++'s, and may hold options that clang lacks.
    command += ["--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-Wno-error"]
    command += [f"--extra-arg=-idirafter{GCC_HEADERS}"]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        print(result.stdout, flush=True)
    return result.returncode == 0


def main(build: str, *names: str) -> int:
    wanted = {Path(name).resolve() for name in names if name.endswith(".cpp")}
    commands = {
        entry["file"]: entry
        for entry in json.loads(Path(build, "compile_commands.json").read_text())
        if Path(entry["file"]).resolve() in wanted
    }
    # The largest go first, so that no core is left waiting at the end.
    files = sorted(commands, key=os.path.getsize, reverse=True)
    with (
        tempfile.TemporaryDirectory() as database,
        ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool,
    ):
        # Unlike an unknown warning, an unknown optimisation is an error to clang.
        text = json.dumps(list(commands.values())).replace("-fno-code-hoisting", "")
        Path(database, "compile_commands.json").write_text(text)
        clean = sum(pool.map(lambda file: is_clean(database, file), files))
    print(f"clang-tidy: {clean} of {len(files)} files are clean")
    return 0 if 0 < clean == len(files) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
