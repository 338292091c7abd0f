import shutil
from collections import Counter

import numpy as np
import pytest

from tests.support.audio import write_audio, write_song
from tests.support.commands import records, run
from tests.support.playlists import read_m3u
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library, LibraryEntry, Tags, Track
from tonewheel.device.scan.run import scan
from tonewheel.device.similarity.model import Space
from tonewheel.device.similarity.route import route
from tonewheel.device.similarity.similar import similar, similar_to_each
from tonewheel.device.similarity.space import save_space


@pytest.fixture(scope="module")
def music(tmp_path_factory):
    """Three artists with a style each. Song 0 also has a copy and a live version."""
    folder = tmp_path_factory.mktemp("music")
    for n in range(15):
        write_song(folder / f"{n}.flac", n // 5, n, 8, artist=f"Band {n // 5}", title=f"Song {n}")
    write_song(folder / "copy.mp3", 0, 0, 8, artist="Various", title="Hit")
    write_song(folder / "live.flac", 0, 99, 8, artist="Band 0", title="Song 0 (Live)")
    write_audio(folder / "silence.wav", np.zeros(50_000), 22_050)
    return folder


@pytest.fixture(scope="module")
def listed(music, tmp_path_factory):
    home = Home.at(tmp_path_factory.mktemp("home"))
    scan(home, music, jobs=1)
    return lambda *arguments: records("--home", home.path, "similar", *arguments)


def names(line):
    return [each["path"].rpartition("/")[2] for each in line["similar"]]


def test_raw_is_by_sound_alone(listed, music):
    (line,) = listed(music / "0.flac", "--raw", "-n", 6)
    assert line["path"] == str(music / "0.flac")
    assert names(line)[0] == "copy.mp3"
    assert set(names(line)[1:]) == {"1.flac", "2.flac", "3.flac", "4.flac", "live.flac"}


def test_the_default_is_varied_and_nearest_first(listed, music):
    (line,) = listed(music / "0.flac", "-n", 6)
    assert line["similar"][0]["artist"] == "Band 0"
    assert set(Counter(each["artist"] for each in line["similar"]).values()) == {2}
    distances = [each["distance"] for each in line["similar"]]
    assert distances == sorted(distances)
    (line,) = listed(music / "0.flac", "-n", 100)
    assert sorted(names(line)) == sorted(f"{n}.flac" for n in range(1, 15))


def test_all_gives_each_track_its_own_list(listed, music):
    lines = listed("--all", "-n", 3)
    assert len(lines) == 18
    assert listed("band 1 song 7", "-n", 3)[0] in lines


def test_a_playlist_starts_with_its_seeds(listed, music, tmp_path):
    seeds = [music / "5.flac", music / "10.flac"]
    (line,) = listed(*seeds, "-n", 4, "--m3u", tmp_path / "mix.m3u")
    assert {each["artist"] for each in line["similar"]} == {"Band 1", "Band 2"}
    assert read_m3u(tmp_path / "mix.m3u") == seeds + [music / name for name in names(line)]
    (line,) = listed(seeds[0], "--to", seeds[1], "-n", 4)
    artists = [each["artist"] for each in line["similar"]]
    assert (len(artists), artists[0], artists[-2]) == (5, "Band 1", "Band 2")
    assert names(line)[-1] == "10.flac"


def test_mistakes_are_named(home, music):
    assert "scan" in run("similar", "--all", status=1).stderr
    assert "not in the library" in run("similar", music / "0.flac", status=1).stderr
    for wrong in ([], ["x", "--all"], ["--all", "--m3u", "x"], ["x", "y", "--to", "z"]):
        run("similar", *wrong, status=2)


@pytest.mark.parametrize("measure", ["g1c", "g1cmod", "g1cmod2", "patches"])
def test_each_measure_serves_a_library_that_grows_from_one_track(home, music, tmp_path, measure):
    (folder := tmp_path / "growing").mkdir()
    for added in ([0], [5, 6, 10]):
        for number in added:
            shutil.copy(music / f"{number}.flac", folder)
        scan(home, folder, jobs=1, measure=measure)
        lists = {track.path.name: found for track, found in similar_to_each(home)}
        assert {len(found) for found in lists.values()} == {len(lists) - 1}
    assert len(records("wheel")) == len(lists) == 4


def on_an_arc(home, artists):
    """Track n lies n steps along half a circle."""
    with Library(home, write=True) as library:
        library.folders.add(home.music)
        library.put(
            LibraryEntry(
                Track(n, home.music / f"{n}.mp3", 0, None, 1, 1, False, Tags(artist_key=a)), 0, n
            )
            for n, a in enumerate(artists)
        )
    angles = np.linspace(0, 3, len(artists))
    vectors = np.column_stack([np.cos(angles), np.sin(angles)])
    save_space(home, Space.from_vectors("compact", range(len(artists)), vectors))


def ids(neighbours):
    return [each.track.id for each in neighbours]


def test_other_artists_are_found_behind_a_prolific_one(home):
    on_an_arc(home, "a" * 60 + "bbbc")
    assert ids(similar(home, [0], 5)) == [1, 2, 60, 61, 63]


def test_one_artist_fills_a_list_and_missing_tracks_stay_out(home):
    on_an_arc(home, "a" * 30)
    with Library(home, write=True) as library:
        library.mark_missing([2])
    assert ids(similar(home, [0], 5)) == [1, 3, 4, 5, 6]


def test_a_path_takes_even_steps(home):
    on_an_arc(home, [str(n) for n in range(65)])
    path = ids(route(home, 10, 50, n=7))
    assert (path[0], path[-1]) == (10, 50)
    assert np.diff(path) == pytest.approx([5] * 8, abs=2)


def test_a_path_ends_when_the_library_does(home):
    on_an_arc(home, "aaaa")
    assert ids(route(home, 0, 3, n=10)) == [0, 1, 2, 3]
