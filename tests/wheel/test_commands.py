import os
import shutil
from xml.etree import ElementTree

import pytest

from tests.support.audio import write_song
from tests.support.commands import SILENTLY, records, run
from tests.support.playlists import read_m3u
from tests.wheel.homes import song, stock
from tonewheel.device.library.listing import load_listing
from tonewheel.device.scan.run import scan
from tonewheel.device.tools.doctor import examine
from tonewheel.device.wheel.picture import draw

GENRES = ("Calm <&> Quiet", "Beats")


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    """Two styles of four songs each, and a copy of one."""
    folder = tmp_path_factory.mktemp("card")
    for number in range(8):
        tags = {"genre": GENRES[number % 2], "artist": f"Band {number}", "date": f"19{number}5"}
        write_song(folder / "music" / f"{number}.flac", 3 * (number % 2), number, **tags)
    shutil.copy(folder / "music/1.flac", folder / "music/copy.flac")
    run("--home", folder / "home", "scan", folder / "music", "--jobs", 1)
    return folder


def names(lines):
    return sorted(line["path"].rpartition("/")[2] for line in lines)


def test_the_wheel_as_lines_a_playlist_and_a_picture(scanned):
    m3u, svg = scanned / "lists/wheel.m3u", scanned / "wheel.svg"
    lines = records("--home", scanned / "home", "wheel", "--m3u", m3u, "--svg", svg)
    assert names(lines) == sorted(path.name for path in (scanned / "music").iterdir())
    assert all(line["region"] and line["artist"] and line["title"] for line in lines)
    assert list(map(str, read_m3u(m3u))) == [line["path"] for line in lines]
    assert "\n../music/0.flac\n" in m3u.read_text()
    assert {*GENRES, "9 tracks"} <= set(ElementTree.parse(svg).getroot().itertext())
    regions = records("--home", scanned / "home", "regions")
    assert {region["name"] for region in regions} == {line["region"] for line in lines}
    assert sum(region["tracks"] for region in regions) == 9


def test_a_listed_shuffle_has_each_recording_once(scanned):
    lines = records("--home", scanned / "home", "shuffle", "--genre", "beats")
    assert sorted(line["artist"] for line in lines) == [f"Band {n}" for n in (1, 3, 5, 7)]


def test_a_shuffle_plays_only_what_fits(scanned):
    options = ["--decade", "1960s", "--decade", "40s", *SILENTLY]
    lines = records("--home", scanned / "home", "shuffle", *options, stdin="next\nquit\n")
    assert set(names(line for line in lines if line.get("path"))) == {"4.flac", "6.flac"}


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["shuffle", "polka"], 1, "No region is called 'polka'"),
        (["shuffle", "--decade", "2010s"], 1, "nothing to shuffle"),
        (["shuffle", "--tempo", "brisk"], 2, "such as 120-140"),
        (["wheel", "--m3u", "song.flac"], 2, "must end in .m3u"),
    ],
)
def test_mistakes_are_explained(scanned, arguments, status, message):
    assert message in run("--home", scanned / "home", *arguments, status=status).stderr


def test_before_a_scan_and_after_one_of_nothing(home, tmp_path):
    assert "tonewheel scan" in run("wheel", status=1).stderr
    stock(home, [])
    assert records("wheel", "--svg", tmp_path / "empty.svg") == records("regions") == []


@pytest.mark.parametrize(
    ("name", "arguments", "status"),
    [
        ("wheel", ["regions"], 1),
        ("listing", ["shuffle", "--list"], 1),
        ("space-compact", ["similar", "song"], 1),
        ("duplicates", ["duplicates"], 0),
    ],
)
def test_a_cut_off_array_file_is_named(home, name, arguments, status):
    write_song(home.music / "song.flac", seconds=16)
    scan(home, jobs=1)
    os.truncate(path := home.derived / f"{name}.arrays", 50)
    assert run(*arguments, status=status).stderr.count(f"{path} is damaged") == 1
    (finding,) = (each for _, each in examine(home, ["databases"]))
    assert (finding.state, finding.detail) == ("problem", f"{path} is damaged.")
    assert run("scan", "--jobs", 1).stderr == run(*arguments).stderr == ""


@pytest.mark.parametrize("count", [1, 2, 3, 100])
def test_the_picture_of_an_untagged_library_shows_its_sound(home, count):
    wheel = stock(home, [song(n % 5, h2a=0.9) for n in range(count)])
    picture = draw(wheel, load_listing(home))
    assert "calm" in ElementTree.fromstring(picture).itertext() and "nan" not in picture


def test_two_scans_of_one_folder_give_the_same_wheel(tmp_path):
    for number, suffix in enumerate(["ogg", "opus", "mp3", "flac"] * 2):
        write_song(tmp_path / "music" / f"{number}.{suffix}", number % 6, number)
    wheels = []
    for jobs in (1, 2):
        run("--home", tmp_path / f"home{jobs}", "scan", tmp_path / "music", "--jobs", jobs)
        wheels.append(records("--home", tmp_path / f"home{jobs}", "wheel"))
    assert len(wheels[0]) == 8 and wheels[0] == wheels[1]
