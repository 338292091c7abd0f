"""`serve` with only the [remote] extra."""

import json
import subprocess
import sys
from contextlib import contextmanager

import pytest
import urllib3

from tests.artists.world import page
from tests.doctor.test_installation import without
from tests.support.waiting import PATIENCE
from tests.web.test_api import readable
from tonewheel.device.errors import EXTRAS
from tonewheel.device.wheel.model import load_wheel
from tonewheel.sync.artists.importing import import_pages

ABSENT = sorted({module for each in EXTRAS.values() for module in each} - {*EXTRAS["remote"]})
SERVE = f"""
import sys
sys.modules.update(dict.fromkeys({ABSENT}))
from tonewheel.sync.cli import main
main()
"""


@contextmanager
def remote(home, *left_out):
    """Yields a function that makes a request. `left_out` is how each line of its errors starts."""
    command = [sys.executable, "-c", SERVE, "--json", "--home", home.path, "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        try:
            addresses = json.loads(server.stdout.readline())
            assert addresses["players"] is None
            yield lambda path, body=None: urllib3.request(
                "GET" if body is None else "POST", addresses["pages"] + path[1:], json=body
            )
        finally:
            server.terminate()
            errors = server.communicate(timeout=PATIENCE)[1].decode()
    assert errors.splitlines() == [
        f"{job} needs the [home] extra, so it is left out."
        for job in (*left_out, "Syncing other players from here")
    ]


def test_a_player_serves_its_wheel_and_names_what_it_lacks(card, client):
    track = load_wheel(card).ids[0]
    with remote(card) as request:
        artist = request(f"/api/track?id={track}").json()["main_artist"]
        for path in readable(client):
            response = request(f"{path}?name={artist}&q=song&id={track}&after={track}")
            assert response.status in (200, 404), path
            assert b"artists fetch" not in response.data
        assert request("/api/wheel").json()["size"] == 8
        assert request(f"/api/search?q={artist}x").json()["artists"][0]["name"] == artist
        for path in ("/", "/api/remote", f"/artist?name={artist}", f"/covers/{track}?small=1"):
            assert request(path).status == 200
        assert request(f"/audio/{track}?decode=1").data.startswith(b"RIFF")
        played = request("/api/state", {"tab": "a", "number": 1, "command": f"radio #{track}"})
        assert played.json()["browser"]["deck"]["cues"][0]["track"] == track
        for path in ("/artists", "/genres", "/players", "/api/artist/network?name=x"):
            assert b"[home] extra" in request(path).data
    assert not (card.kept / "lan.pem").exists()


@pytest.mark.usefixtures("card")
def test_a_home_computer_s_data_still_shows(full, client, tmp_path):
    (tmp_path / "new.jsonl").write_text(json.dumps(page("New Band", "jazz", "They are new.")))
    import_pages(full, tmp_path / "new.jsonl")
    with remote(full, "Updating the artist data") as request:
        for path in readable(client):
            query = "?name=Iron Vulture&q=metal" + "&id=Kitchen" * ("player" in path)
            assert request(path + query).status == client.get(path + query).status_code, path
        refused = request("/api/player/sync?id=Kitchen", {})
        assert refused.status == 400 and "[home] extra" in refused.json()["error"]


def test_serve_names_both_extras(home):
    said = without(["flask"], "from tonewheel.sync.cli import main; main(['serve'])")
    assert "[home]" in said and "[remote]" in said and "Traceback" not in said


def test_artist_data_that_can_t_be_built_here_costs_no_memory(home, tmp_path):
    (tmp_path / "new.jsonl").write_text(json.dumps(page("New Band", "jazz", "They are new.")))
    import_pages(home, tmp_path / "new.jsonl")
    code = f"""
import sys
sys.modules.update(dict.fromkeys({ABSENT}))
from tonewheel.device.home import Home
from tonewheel.sync.artists.build import update_knowledge
try:
    update_knowledge(Home.at(sys.argv[1]))
except ModuleNotFoundError:
    print("scipy" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code, home.path]).strip() == b"False"
