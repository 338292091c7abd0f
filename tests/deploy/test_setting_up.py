"""`scripts/install`, which sets up a checkout for ./play and ./check."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

INSTALL = Path(__file__).parents[2] / "scripts/install"


def test_an_old_python_is_named_and_leaves_no_environment_behind(tmp_path):
    """macOS comes with Python 3.9. An environment made by it would outlast an upgrade."""
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("dirname", "find", "sort", "cksum", "cat"):
        (tools / name).symlink_to(shutil.which(name))
    (tools / "cc").symlink_to(shutil.which("true"))
    (tools / "python3").symlink_to(sys.executable)
    (tools / "sitecustomize.py").write_text("import sys; sys.version_info = (3, 9, 6)")
    done = subprocess.run(
        [shutil.copy(INSTALL, tools), ".venv", "."],
        env={"PATH": tools, "PYTHONPATH": tools},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 1
    assert "needs Python 3.11 or later" in done.stderr
    assert not (tmp_path / ".venv").exists()


@pytest.mark.parametrize("editable", [False, True])
def test_it_installs_again_only_after_a_change_that_needs_it(tmp_path, editable):
    for folder in ("scripts", "native", "device", "sync", ".venv/bin"):
        (tmp_path / folder).mkdir(parents=True)
    tools = tmp_path / ".venv/bin"
    for name in ("dirname", "find", "sort", "cksum", "cat", "rm"):
        (tools / name).symlink_to(shutil.which(name))
    for name in ("pip", "cc", "python3"):
        (tools / name).symlink_to(shutil.which("true"))
    script = shutil.copy(INSTALL, tmp_path / "scripts")
    command = [script, ".venv", *["--editable"] * editable, "."]

    def installs_after_editing(name):
        with open(tmp_path / name, "a") as file:
            file.write("\n")
        done = subprocess.run(command, env={"PATH": tools}, capture_output=True, check=True)
        return b"Installing" in done.stderr

    (tmp_path / "build.py").touch()
    for name in ("pyproject.toml", "build.py", "native/a.c", "native/a.c", "device/new.py"):
        assert installs_after_editing(name), name
    assert not installs_after_editing("README.md")
    assert installs_after_editing("device/new.py") != editable
