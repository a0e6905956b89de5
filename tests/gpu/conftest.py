"""`make gpu-check` runs these on a GPU. With `--device cpu` they are a rehearsal."""

import sys
from pathlib import Path

import pytest
import torch
from hypothesis import settings

sys.path.append(str(Path(__file__).parents[1] / "python"))  # for `support`

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--device", default="cuda")


@pytest.fixture(scope="session")
def device(request):
    return torch.empty(0, device=request.config.getoption("device")).device
