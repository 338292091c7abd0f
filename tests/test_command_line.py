"""What all commands share: clear errors for bad paths, and loading only what they use."""

import os
import sys

import pytest

from tests.support.commands import TONEWHEEL, TONEWHEEL_SYNC, at_a_terminal, run


@pytest.mark.parametrize(
    ("program", "arguments", "suffix"),
    [
        (TONEWHEEL, ["status", "--home"], ""),
        (TONEWHEEL, ["scan"], ""),
        (TONEWHEEL, ["play"], ""),
        (TONEWHEEL, ["play", "--output"], ".wav"),
        (TONEWHEEL, ["similar"], ""),
        (TONEWHEEL, ["similar", "song", "--to"], ""),
        (TONEWHEEL, ["similar", "song", "--m3u"], ".m3u"),
        (TONEWHEEL, ["shuffle", "--m3u"], ".m3u"),
        (TONEWHEEL, ["wheel", "--svg"], ".svg"),
        (TONEWHEEL_SYNC, ["run"], ""),
        (TONEWHEEL_SYNC, ["pin"], ".m3u"),
    ],
)
@pytest.mark.skipif(sys.version_info >= (3, 13), reason="pathlib resolves loops without an error")
def test_a_loop_of_links_is_named(home, tmp_path, program, arguments, suffix):
    (loop := tmp_path / f"loop{suffix}").symlink_to(loop)
    error = run(*arguments, loop, program=program, status=1).stderr
    assert error == f"Error: Symlink loop from '{loop}'\n"


@pytest.mark.parametrize(
    ("program", "arguments"),
    [
        (TONEWHEEL, ["status", "--home"]),
        (TONEWHEEL, ["play", "--output"]),
        (TONEWHEEL_SYNC, ["run"]),
    ],
)
def test_an_unknown_user_s_folder_is_refused(home, program, arguments):
    error = run(*arguments, "~no-such-user/a.wav", program=program, status=1).stderr
    assert error == "Error: Could not determine home directory.\n"


@pytest.mark.parametrize(
    ("arguments", "unused"),
    [
        (["control", "--socket"], "numpy"),
        (["history", "-n", 5], "numpy"),
        (["status"], "tonewheel.device.similarity.space"),
    ],
)
def test_quick_commands_load_only_what_they_use(home, arguments, unused):
    log = run(*arguments, program=[sys.executable, "-Ximporttime", *TONEWHEEL[1:]]).stderr
    imported = {line.split()[-1] for line in log.splitlines()}
    assert "click" in imported
    assert unused not in imported


def test_a_stage_of_unknown_length_shows_no_earlier_total():
    program = """
from tonewheel.device.cli.frame import Output
with Output(json=False).progress() as progress:
    progress("Downloading", 5, 1234)
    progress("Waiting", 0, 0)
"""
    shown = at_a_terminal([sys.executable, "-c", program], env=os.environ | {"TERM": "xterm"})
    assert "0/?" in shown[shown.index("Waiting") :]
    assert "1234" not in shown[shown.index("Waiting") :]
