"""The installed package, away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ddno_lightning import InputError, errors
from ddno_lightning.training import digits

ROOT = Path(__file__).parents[2]


def test_a_wheel_holds_every_file_and_runs_digits():
    for folder in ("ddno_lightning", "callbacks", "configs"):
        shutil.copytree(ROOT / folder, Path("source", folder), ignore=shutil.ignore_patterns("__pycache__"))
    own = {
        path.relative_to("source").as_posix().removeprefix("ddno_lightning/") for path in Path("source").rglob("*.*")
    }
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, "source")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation", "--no-compile"]
    subprocess.run([*pip, "--target=site", "./source"], check=True)
    package = Path("site/ddno_lightning")
    assert {path.relative_to(package).as_posix() for path in package.rglob("*.*")} == own

    script = "from ddno_lightning import cli, configs; print(configs.__file__); cli.main()"
    command = [sys.executable, "-c", script, "fit", "--config=digits", "--model.iterations=2"]
    said = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": "site"}, text=True)
    assert str(package) in said
    assert "Finished 8 of 8" in said


def test_help_needs_no_torch():
    script = "import sys; sys.modules['torch'] = None; from ddno_lightning.cli import main; main(['--help'])"
    assert "paper/geneval" in subprocess.check_output([sys.executable, "-c", script], text=True)


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r'pip install "\.\[digits\]"'):
        digits.train_digits(Path("out"))
