"""In this process, and so behind the fence."""

import json
import tomllib
from functools import partial

import pytest
from click.testing import CliRunner

from tonewheel.device.errors import TonewheelError
from tonewheel.sync.cli import artists
from tonewheel.sync.cli.artists import fetch_command
from tonewheel.sync.fetch.run import fetch, fetch_if_opted_in


@pytest.fixture(autouse=True)
def _no_real_waits(clock, monkeypatch):
    monkeypatch.setattr("tonewheel.sync.fetch.run.fetch", partial(fetch, clock=clock))


def run(*arguments, typed=None):
    return CliRunner().invoke(fetch_command, arguments, typed, catch_exceptions=False)


def test_unknown_artists_and_a_summary(world):
    world.own("Nobody\x1b[2J")
    done = run("--json")
    unknown, summary = map(json.loads, done.stdout.splitlines())
    assert unknown["unknown"] == "MusicBrainz has nobody of this name"
    assert (summary["artists"], summary["identified"]) == (1, 0)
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


def test_without_a_contact_nothing_is_sent(world):
    world.own("Lures")
    world.configure(contact=" ", during_sync=True)
    with pytest.raises(TonewheelError, match=r"require a contact.*\[fetch\] in .*settings.toml"):
        run(typed="piped@example.org\n")
    assert "require a contact" in fetch_if_opted_in(world.home).down[0]
    assert not world.musicbrainz.requests


def test_a_terminal_is_asked_for_the_contact_once(world, monkeypatch):
    monkeypatch.setattr(artists, "can_ask", lambda: True)
    world.own("Nobody")
    file, url = world.home.settings_file, world.musicbrainz.url
    mine = f"# Mine\r\n[fetch]\r\nmusicbrainz_url = '{url}'\r\n[fetch.mbids]\r\nA = ''\r\n"
    file.write_bytes(mine.encode("utf-8-sig"))
    file.chmod(0o600)
    with pytest.raises(TonewheelError, match="require a contact"):
        run(typed="\n")
    done = run("--json", typed="no\n me@example.net \n")
    assert "That is no e-mail" in done.stderr and json.loads(done.stdout.splitlines()[0])
    agents = {request.headers["User-Agent"] for request in world.musicbrainz.requests}
    assert agents == {"Tonewheel/0.1 ( me@example.net )"}
    saved = {"musicbrainz_url": url, "contact": "me@example.net", "mbids": {"A": ""}}
    assert tomllib.loads(file.read_text()) == {"fetch": saved}
    assert file.read_text().startswith("# Mine") and file.stat().st_mode & 0o077 == 0
    assert "Your e-mail" not in run().stderr
