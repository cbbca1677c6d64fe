"""The package as a user gets it, outside the checkout."""

import os
import shutil
import subprocess
import sys

import pytest
from helpers import ROOT

pytestmark = pytest.mark.slow


def test_the_demo_runs_from_a_wheel(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for name in ("qa_zoo", "checkpoints/pretrained"):
        shutil.copytree(ROOT / name, source / name)
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run([sys.executable, "-m", "build", source], check=True, capture_output=True)
    [wheel] = source.glob("dist/*.whl")  # built from the source archive, so that is checked too
    assert wheel.stat().st_size < 25e6
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", f"--target={site}", wheel]
    subprocess.run(pip, check=True, capture_output=True)
    shutil.rmtree(source)

    done = subprocess.run(
        [site / "bin" / "qa-zoo", "demo"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert str(site / "qa_zoo" / "sample") in done.stderr
    for expected in ("constrained", "saved_model", "coattention_gru", "not quality", "(score 0."):
        assert expected in done.stdout
