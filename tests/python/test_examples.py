"""Each example checks its own results, and fails if one is wrong."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("name", ["rotary_embedding", "swin_windows", "globe_pad", "image_loader"])
def test_example(name, capsys):
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert "1 pass" in capsys.readouterr().out


def test_ragged_loader(capsys):
    runpy.run_path(str(EXAMPLES / "ragged_loader.py"), run_name="__main__")
    assert capsys.readouterr().out.count("audio (16, 80, ") == 4


def test_demo(tmp_path, monkeypatch, capsys):
    picture = tmp_path / "demo.png"
    monkeypatch.setattr(sys, "argv", ["demo.py", str(picture), "--side", "64", "--steps", "50"])
    runpy.run_path(str(EXAMPLES / "demo.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "1 pass, no hand-overs" in printed
    assert "identical" in printed
    assert np.asarray(Image.open(picture)).std() > 50
