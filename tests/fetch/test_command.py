"""In this process, and so behind the fence. The command waits in real time."""

import json

import pytest
from click.testing import CliRunner

from tonewheel.device.errors import TonewheelError
from tonewheel.sync.cli.artists import fetch_command


def run(*arguments):
    return CliRunner().invoke(fetch_command, arguments, catch_exceptions=False)


def test_unknown_artists_and_a_summary(world):
    world.own("Nobody\x1b[2J")
    done = run("--json")
    unknown, summary = map(json.loads, done.stdout.splitlines())
    assert unknown["unknown"] == "MusicBrainz has nobody of this name"
    assert (summary["artists"], summary["identified"]) == (1, 0)
    assert "contact" in done.stderr
    text = run().stdout
    assert "is left unknown" in text and "Identified 0 of 1 artists" in text
    assert "\x1b" not in text


def test_a_service_that_is_down_fails_the_command(world):
    world.own("Lures")
    world.musicbrainz.answer = lambda request: (403, {}, "")
    with pytest.raises(TonewheelError, match=r"MusicBrainz denies access\. The next run"):
        run()


def test_an_empty_library(world):
    with pytest.raises(TonewheelError, match="tonewheel scan"):
        run()
