"""`scripts/install`, which sets up a checkout for ./play and ./check."""

import shutil
import subprocess
import sys
from pathlib import Path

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
