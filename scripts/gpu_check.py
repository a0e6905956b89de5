"""usage: gpu_check.py cuda|cpu [ARGUMENTS OF benchmarks.gpu...]

Builds, tests and benchmarks the CUDA back end with what the machine has, and downloads nothing.
`cpu` rehearses all that needs no GPU. These variables of the environment change what it does:

STEPS         A regular expression that picks some of the steps.
RESULTS       The folder for the logs and the measurements.
STEP_SECONDS  How long one step may take.
"""

import hashlib
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TREE = ROOT / "build/gpu"
FUZZER = TREE / "tests/gpu/device_fuzzer"

# The build is made from the files with these suffixes, in these folders and at the top.
SOURCE_FOLDERS = ["cmake", "include", "src", "python", "tests"]
SOURCE_SUFFIXES = {".txt", ".cmake", ".map", ".h", ".cpp", ".cu"}

# How compute-sanitizer, or the fuzzer under it, begins the report of a fault.
FAULT = re.compile(r"^(=+ (Invalid|(Error|Warning): Race|.* hazard detected)|FAILED)", re.MULTILINE)

Command = Sequence[str | Path]


@dataclass
class Step:
    """Runs commands until its time is up, and logs what they print."""

    name: str
    results: Path
    seconds: float

    def __post_init__(self) -> None:
        self.deadline = time.monotonic() + self.seconds
        self.log = self.results / f"{self.name}.log"
        self.journal = self.results / f"{self.name}.journal"
        self.log.write_text("")
        self.journal.unlink(missing_ok=True)

    def is_over(self) -> bool:
        return time.monotonic() >= self.deadline

    def begun_cases(self) -> list[str]:
        return self.journal.read_text().splitlines() if self.journal.exists() else []

    def note(self, lines: Iterable[str]) -> None:
        with self.log.open("a") as log:
            for line in lines:
                for file in (log, sys.stdout):
                    print(line, end="", file=file, flush=True)

    def run(self, command: Command, case_seconds: float = float("inf")) -> bool:
        """Whether it succeeds in time. It is also stopped if a case takes `case_seconds`."""
        with subprocess.Popen(
            command,
            cwd=ROOT,
            env={**os.environ, "RESTRIDE_JOURNAL": str(self.journal), "PYTHONUNBUFFERED": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            process_group=0,  # So that its children can be stopped with it.
        ) as process:
            reader = threading.Thread(target=self.note, args=[process.stdout])
            reader.start()
            cases, since = self.begun_cases(), time.monotonic()
            try:
                while process.poll() is None and not self.is_over():
                    time.sleep(0.1)
                    if (now_begun := self.begun_cases()) != cases:
                        cases, since = now_begun, time.monotonic()
                    elif cases and time.monotonic() - since > case_seconds:
                        self.note([f"\nCase {cases[-1]} hangs.\n"])
                        break
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
                reader.join()
        return process.returncode == 0

    def run_cases(self, command: Command, case_seconds: float = float("inf")) -> bool:
        """Whether all cases pass. See benchmarks/journal.py for what the command must do.

        After a fault on the GPU, CUDA refuses all further work of that process. So a command that
        fails is started again, and goes on with the next case.
        """
        passed = True
        while True:
            before = self.begun_cases()
            if self.run(command, case_seconds):
                return passed
            passed = False
            if self.is_over() or self.begun_cases() == before:
                return False
            self.note([f"\nGoing on with any cases after {self.begun_cases()[-1]}.\n"])

    def verdict(self, passed: bool) -> str:
        if passed:
            return "passed"
        return "FAILED: it ran out of time" if self.is_over() else "FAILED"


def fingerprint() -> str:
    """Of the contents, since copying a checkout to a machine may change every file's time."""
    digest = hashlib.sha256(sys.executable.encode())
    files = [file for folder in SOURCE_FOLDERS for file in (ROOT / folder).rglob("*")]
    for file in sorted([*ROOT.iterdir(), *files]):
        if file.suffix in SOURCE_SUFFIXES:
            digest.update(file.read_bytes())
    return digest.hexdigest()


def build(step: Step) -> str:
    stamp, sources = TREE / "built-from", fingerprint()
    if not stamp.exists() or stamp.read_text() != sources:
        stamp.unlink(missing_ok=True)
        options = ["-DRESTRIDE_CUDA=ON", "-DRESTRIDE_PYTHON=ON", "-DRESTRIDE_GPU_CHECK=ON"]
        options += [f"-DPython_EXECUTABLE={sys.executable}", "--log-level=WARNING"]
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", str(len(os.sched_getaffinity(0))))
        targets = ["--parallel", jobs, "--target", "_core", "device_fuzzer"]
        if not (
            step.run(["cmake", "-S", ROOT, "-B", TREE, *options])
            and step.run(["cmake", "--build", TREE, *targets])
        ):
            return step.verdict(False)
        stamp.write_text(sources)
    site = TREE / "site"
    shutil.rmtree(site, ignore_errors=True)
    shutil.copytree(ROOT / "python/restride", site / "restride")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(site), os.getenv("PYTHONPATH")]))
    install = ["--install", TREE, "--component", "python", "--prefix", site]
    return step.verdict(step.run(["cmake", *install]))


def sanitize(step: Step, device: str, cases: int) -> str:
    """Runs the fuzzer under the tool of compute-sanitizer that the step is named for."""
    if device == "cpu" or not shutil.which("compute-sanitizer"):
        return "skipped: it needs a GPU and compute-sanitizer"
    tool = ["compute-sanitizer", "--tool", step.name, "--error-exitcode", "1"]
    if step.run_cases([*tool, FUZZER, device, str(cases)]):
        return "passed"
    log = step.log.read_text()
    if "device not supported" in log.lower():
        return "skipped: compute-sanitizer refuses this device"
    if step.is_over() and not FAULT.search(log) and "Going on" not in log:
        return f"out of time in case {len(step.begun_cases())} of {cases}, with no fault so far"
    return "FAILED"


def require_packages(device: str) -> None:
    program = "import hypothesis, ml_dtypes, nanobind, numpy, pytest, torch"
    if device == "cuda":
        advice = "PyTorch finds no GPU here. To rehearse without one: make gpu-check DEVICE=cpu"
        program += f"\nif not torch.cuda.is_available(): raise SystemExit({advice!r})"
    if subprocess.run([sys.executable, "-c", program]).returncode != 0:
        sys.exit(1)


def main(device: str, *benchmark_arguments: str) -> int:
    results = Path(os.environ.get("RESULTS") or TREE / "results").resolve()
    step_seconds = float(os.environ.get("STEP_SECONDS") or 420)

    def cases(command: Command, case_seconds: float) -> Callable[[Step], str]:
        return lambda step: step.verdict(step.run_cases(command, case_seconds))

    pytest = [sys.executable, "-m", "pytest", "tests/gpu", "--device", device]
    benchmark = [sys.executable, "-m", "benchmarks.gpu", "--device", device]
    benchmark += ["--output", str(results / "benchmark.json"), *benchmark_arguments]
    # Each step with its work and its share of STEP_SECONDS.
    steps: dict[str, tuple[Callable[[Step], str], float]] = {
        "build": (build, 1),
        "fuzzer": (cases([FUZZER, device, "4000"], case_seconds=30), 1),
        "tests": (cases(pytest, case_seconds=150), 1),
        "memcheck": (lambda step: sanitize(step, device, 400), 0.25),
        "racecheck": (lambda step: sanitize(step, device, 60), 0.25),
        "benchmark": (cases(benchmark, case_seconds=150), 1),
    }
    pattern = os.environ.get("STEPS", "")
    if not any(re.search(pattern, name) for name in steps):
        sys.exit(f"gpu-check: STEPS is {pattern!r}, but must match one of {', '.join(steps)}")
    require_packages(device)
    results.mkdir(parents=True, exist_ok=True)

    summary = []
    for name, (work, share) in steps.items():
        if name != "build" and not re.search(pattern, name):
            continue
        print(f"\n== {name}", flush=True)
        start = time.monotonic()
        verdict = work(Step(name, results, share * step_seconds))
        summary.append(f"{name} on {device}, {time.monotonic() - start:.0f} s: {verdict}")
        with (results / "summary.txt").open("a") as file:
            print(summary[-1], file=file)
        if name == "build" and verdict != "passed":
            break
    print(f"\n== The results are in {results}", *summary, sep="\n")
    return any("FAILED" in line for line in summary)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
