"""How scripts/gpu_check.py runs a step, with small programs in the place of the real ones."""

import importlib.util
import os
import sys
from pathlib import Path

import pytest

SPEC = importlib.util.spec_from_file_location(
    "gpu_check", Path(__file__).parents[2] / "scripts/gpu_check.py"
)
gpu_check = importlib.util.module_from_spec(SPEC)
SPEC.loader.exec_module(gpu_check)

CASES = """
import os, sys, time
with open(os.environ["RESTRIDE_JOURNAL"], "a+") as journal:
    journal.seek(0)
    for case in sys.argv[1 + len(journal.readlines()) :]:
        print(case, file=journal, flush=True)
        if case == "crashes":
            os._exit(1)
        time.sleep(600 * (case == "hangs"))
        print("did", case)
"""


@pytest.mark.parametrize("middle", ["works", "crashes", "hangs"])
def test_a_case_loses_no_others(middle, tmp_path):
    step = gpu_check.Step("fuzzer", tmp_path, seconds=60)
    command = [sys.executable, "-c", CASES, "first", middle, "last"]
    passed = step.run_cases(command, case_seconds=2 if middle == "hangs" else 60)
    assert passed == (middle == "works")
    assert {"did first", "did last"} <= set((tmp_path / "fuzzer.log").read_text().splitlines())


@pytest.mark.parametrize(
    ("script", "verdict"),
    [
        ("true", "passed"),
        ("echo 0 > $RESTRIDE_JOURNAL; sleep 600", "out of time in case 1 of 40"),
        ("echo ========= Invalid __global__ read of size 4 bytes; sleep 600", "FAILED"),
        ("echo FAILED: seed 3; sleep 600", "FAILED"),
        ("exit 1", "FAILED"),
        ("echo ========= Error: Device not supported; exit 1", "skipped"),
    ],
)
def test_a_sanitizer_fails_only_on_a_fault(script, verdict, tmp_path, monkeypatch):
    tool = tmp_path / "compute-sanitizer"
    tool.write_text(f"#!/bin/sh\n{script}\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    step = gpu_check.Step("memcheck", tmp_path, seconds=1 if "sleep" in script else 60)
    assert gpu_check.sanitize(step, "cuda", 40).startswith(verdict)
