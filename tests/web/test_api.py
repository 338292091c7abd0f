import io
import itertools
import re
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.support.audio import write_song
from tests.web.world import RATE, track_named
from tonewheel.device.scan.run import scan
from tonewheel.device.wheel.model import load_wheel
from tonewheel.sync.web.app import create_app
from tonewheel.sync.web.guard import Guard

FIELDS = "id name q level start count after region decade seed skip topic weight owned term layer"


def readable(client):
    rules = client.application.url_map.iter_rules()
    return [rule.rule for rule in rules if "GET" in rule.methods and not rule.arguments]


def names(records):
    return [record["name"] for record in records]


def test_regions_and_tracks_are_the_wheels(client, full):
    wheel, outline = load_wheel(full), client.get("/api/wheel").json
    assert names(outline["regions"]) == [region.name for region in wheel.regions()]
    assert outline["decades"] == [1970, 1980, 1990]
    for region in wheel.walk():
        parts = client.get(f"/api/wheel/regions?level={region.level}&start={region.start}").json
        assert names(parts["regions"]) == [child.name for child in wheel.children(region)]
    tracks = client.get(f"/api/wheel/tracks?start={len(wheel) - 2}&count=4").json["tracks"]
    assert [track["id"] for track in tracks] == wheel.ids[[-2, -1, 0, 1]].tolist()


def test_a_shuffle_goes_on_without_repeats_and_leaves_out_bans(client, full):
    banned = track_named(full, "jazz song 00").id
    client.post("/api/ban", json={"track": banned})
    dealt = []
    while more := client.get(f"/api/shuffle?seed=3&skip={len(dealt)}").json["tracks"]:
        dealt += [track["id"] for track in more]
    assert sorted(dealt) == sorted(set(load_wheel(full).ids.tolist()) - {banned})
    assert "nothing to shuffle" in client.get("/api/shuffle?decade=1930").json["error"]


def test_a_scan_beside_the_server_shows_at_once(home, tmp_path):
    client = create_app(home, Guard()).test_client()
    assert "tonewheel scan FOLDER" in client.get("/api/wheel").json["commands"]
    for count in (1, 2):
        write_song(tmp_path / f"music/{count}.flac", count, seconds=3, artist=f"Band {count}")
        scan(home, tmp_path / "music", jobs=1)
        assert client.get("/api/wheel").json["size"] == count
        assert client.get(f"/artist?name=band {count}").status_code == 200
    assert names(client.get("/api/artist?name=band 1").json["similar"]) == ["Band 2"]
    assert names(client.get("/api/search?q=bnad 2").json["artists"])[0] == "Band 2"


def test_a_span_of_a_file_is_sent_to_the_sample(client, full):
    track = track_named(full, "Spantwo")
    whole = client.get(f"/audio/{track.id}").data
    sent, rate = soundfile.read(io.BytesIO(whole), dtype="int16")
    assert rate == RATE
    assert np.array_equal(sent, soundfile.read(track.path, dtype="int16", start=4 * RATE)[0])

    @given(st.integers(0, 60) | st.integers(0, len(whole) - 1), st.integers(0, 100_000))
    def any_range_is_part_of_the_whole(first, more):
        reply = client.get(f"/audio/{track.id}", headers={"Range": f"bytes={first}-{first + more}"})
        assert (reply.status_code, reply.data) == (206, whole[first : first + more + 1])

    any_range_is_part_of_the_whole()
    beyond = {"Range": f"bytes={len(whole)}-"}
    assert client.get(f"/audio/{track.id}", headers=beyond).status_code == 416


def test_only_the_librarys_audio_is_streamed(home, tmp_path):
    path = write_song(tmp_path / "music/song.flac", seconds=3)
    scan(home, path.parent, jobs=1)
    client, track = create_app(home, Guard()).test_client(), track_named(home, "song").id
    assert client.get(f"/audio/{track}").data == path.read_bytes()
    for other in (track + 1, "9" * 30, path, "../kept/library.db"):
        assert client.get(f"/audio/{other}", follow_redirects=True).status_code == 404
    path.write_text("Private notes, and no longer a song.")
    assert client.get(f"/audio/{track}").status_code == 404
    path.unlink()
    assert "No such file" in client.get(f"/audio/{track}").json["error"]


def test_covers_come_in_two_sizes_or_are_drawn(client, full):
    track = track_named(full, "metal song 00").id
    for query, side in (("", 200), ("?small=1", 96)):
        image = Image.open(io.BytesIO(client.get(f"/covers/{track}{query}").data))
        assert image.size == (side, side)
        assert image.getpixel((9, 9))[0] > 240
    assert client.get(f"/covers/{track_named(full, 'Spanone').id}").mimetype == "image/svg+xml"


def test_the_ring_has_bridges_inside_and_other_neighbours_outside(client):
    nodes = client.get("/api/genres").json["nodes"]
    radii = {node["name"]: np.hypot(node["x"], node["y"]) for node in nodes}
    leaders = [node["name"] for node in nodes if node["role"] == "prototype"]
    assert sorted(leaders) == ["Blue Lantern", "Iron Vulture", "Null Vector", "Zion Harbour"]
    assert radii["Smoke Alley"] < radii["Blue Lantern"] < radii["Velvet Fifths"]


def test_the_network_puts_a_scene_together(client):
    nodes = client.get("/api/artist/network?name=Blue Lantern").json["nodes"]
    gaps = {True: [], False: []}
    for a, b in itertools.combinations(nodes, 2):
        gaps[a["genre"] == b["genre"]].append(np.hypot(a["x"] - b["x"], a["y"] - b["y"]))
    assert np.mean(gaps[True]) < 0.7 * np.mean(gaps[False])


def test_the_weight_moves_between_sound_and_the_web(client):
    topics = client.get("/api/artists?name=Zion Harbour").json["topics"]
    reggae = {"name": "Iron Vulture", "topic": [topic["weight"] for topic in topics]}
    for weight, genre in ((0, "metal"), (1, "reggae")):
        listed = client.get("/api/artists", query_string=reggae | {"weight": weight}).json
        assert listed["artists"][0]["genre"] == genre


def test_reading_changes_nothing_that_is_kept(client, full, card):
    def kept():
        return {path: path.read_bytes() for path in [*full.kept.glob("*.db"), *card.kept.glob("*")]}

    before = kept()
    for path in readable(client):
        client.get(path, query_string={"id": "Kitchen", "name": "Iron Vulture", "q": "metal"})
    assert kept() == before


@given(st.dictionaries(st.sampled_from(FIELDS.split()), st.text() | st.integers() | st.floats()))
def test_no_question_makes_the_server_fail(client, query):
    for path in readable(client):
        reply = client.get(path, query_string={"name": "Smoke Alley"} | query)
        assert reply.status_code in (200, 400, 404), path


@pytest.mark.parametrize(
    "body", ["", "[]", '{"track": -1}', '{"track": 1e99}', "[" * 5000, b"\xff"]
)
def test_a_wrong_body_is_explained(client, body):
    reply = client.post("/api/ban", data=body, content_type="application/json")
    assert (reply.status_code, reply.json["error"][:20]) == (400, "The request is wrong")


def test_the_manual_lists_every_call(client):
    manual = (Path(__file__).parents[2] / "docs/json.md").read_text()
    rules = {rule.rule for rule in client.application.url_map.iter_rules()}
    assert set(re.findall(r"/api/[a-z/]+", manual)) == {r for r in rules if r.startswith("/api/")}
