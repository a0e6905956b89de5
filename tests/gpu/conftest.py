"""`make gpu-check` runs these on a GPU. With `--device cpu` they are a rehearsal."""

import sys
from pathlib import Path

import pytest
import torch
from hypothesis import settings

ROOT = Path(__file__).parents[2]
sys.path += [str(ROOT), str(ROOT / "tests/python")]  # for `benchmarks` and `support`

from benchmarks import journal  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--device", default="cuda")


@pytest.fixture(scope="session")
def device(request):
    return torch.empty(0, device=request.config.getoption("device")).device


def pytest_collection_modifyitems(items):
    begun = journal.begun_cases()
    items[:] = [item for item in items if item.nodeid not in begun]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    journal.begin(item.nodeid)
    result = yield
    if not journal.is_usable(torch.device(item.config.getoption("device"))):
        item.session.shouldfail = f"{item.name} has left the GPU unusable"
    return result


def pytest_runtest_logreport(report):
    """pytest prints failures at the end, which a later crash would keep it from reaching."""
    if report.failed:
        print(f"\nFAILED {report.nodeid}\n{report.longreprtext}", flush=True)
