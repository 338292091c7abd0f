import base64
import os
import shutil
from dataclasses import replace

import mutagen
import pytest
from mutagen import flac, id3, mp4

from tests.covers.pictures import colour_of, picture
from tests.support.audio import SUFFIXES, write_song
from tonewheel.device.library import artwork
from tonewheel.device.library.catalogue import Library, LibraryEntry
from tonewheel.device.scan.intake import read_contents
from tonewheel.sync.covers import lookup
from tonewheel.sync.covers.lookup import cover_for, track_cover

FRONT, BACK = 3, 4


@pytest.fixture
def music(tmp_path):
    return tmp_path / "music"


@pytest.fixture
def add(home, music):
    def add_track(name, album="Tape"):
        write_song(music / name, seconds=1, artist="Lures", **({"album": album} if album else {}))
        (track,) = read_contents(music, os.fsencode(name), ()).tracks
        with Library(home, write=True) as library:
            library.folders.add(music)
            track = replace(track, id=library.count() + 1)
            library.put([LibraryEntry(track, 0, track.id)])
        return track

    return add_track


def embed(path, *pictures):
    audio = mutagen.File(path)
    for kind, data in pictures:
        block = flac.Picture()
        block.type, block.data = kind, data
        if isinstance(audio, flac.FLAC):
            audio.add_picture(block)
        elif isinstance(audio.tags, id3.ID3):
            audio.tags.add(id3.APIC(type=kind, desc=str(kind), data=data))
        elif isinstance(audio, mp4.MP4):
            audio["covr"] = [mp4.MP4Cover(data)]
        else:
            others = audio.get("metadata_block_picture", [])
            audio["metadata_block_picture"] = [*others, base64.b64encode(block.write()).decode()]
    audio.save()


def put(music, files):
    for name, colour in files.items():
        (music / name).parent.mkdir(parents=True, exist_ok=True)
        (music / name).write_bytes(picture(colour) if colour else b"no image")


def shown(home, track):
    return colour_of(cover_for(home, track.tags.album_key))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_embedded_front_comes_before_the_back_and_the_folder(home, music, add, suffix):
    track = add(f"Tape/1{suffix}")
    embed(track.path, (BACK, picture("blue")), (FRONT, picture("red")))
    put(music, {"Tape/cover.jpg": "green"})
    assert shown(home, track) == "red"


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("wrong", [".mp3", ".flac"])
def test_art_is_found_under_a_wrong_extension(add, suffix, wrong):
    path = add(f"1{suffix}").path
    embed(path, (FRONT, picture("red")))
    assert artwork.embedded_covers(path.rename(path.with_suffix(wrong))) == [picture("red")]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"Back.jpg": "blue", "FOLDER.JPG": "red"}, "red"),
        ({"back cover.png": "blue", "z-front.png": "red"}, "red"),
        ({"a.png": "blue", "Lures - Tape.png": "red"}, "red"),
        ({"Scans/01 front.png": "red", "Scans/02 cd.png": "blue"}, "red"),
        ({"scan0001.jpg": "red", "._cover.jpg": "blue"}, "red"),
        ({"front.jpg": None, "cover.jpg": "red"}, "red"),
        ({"a.jpg": "blue", "b.jpg": "green"}, None),
        ({"cd.jpg": "blue"}, None),
        ({"../folder.jpg": "blue"}, None),
    ],
)
def test_folder_art(home, music, add, files, expected):
    track = add("Lures/Tape/1.flac")
    put(music / "Lures/Tape", files)
    assert shown(home, track) == expected


def test_discs_share_the_art_above_them(home, music, add):
    track, _ = add("Tape/CD 1/1.flac"), add("Tape/CD 2/1.flac")
    put(music, {"Tape/cover.jpg": "red"})
    assert shown(home, track) == "red"


def test_a_mixed_folder_s_art_is_nobody_s(home, music, add):
    tape, dizzy, single = add("1.flac"), add("2.flac", "Dizzy"), add("3.flac", "")
    put(music, {"folder.jpg": "blue", "Dizzy.jpg": "red"})
    embed(single.path, (FRONT, picture("green")))
    covers = [colour_of(track_cover(home, track)) for track in (tape, dizzy, single)]
    assert covers == [None, "red", "green"]


def test_damaged_art_and_a_pipe_are_passed_over(home, music, add):
    track = add("Tape/1.flac")
    embed(track.path, (FRONT, b"no image"))
    os.mkfifo(music / "Tape/front.jpg")
    put(music, {"Tape/folder.png": "red"})
    assert shown(home, track) == "red"


def test_art_is_read_again_only_when_it_changes(home, music, add, monkeypatch):
    reads = []
    monkeypatch.setattr(lookup, "embedded_covers", lambda path: reads.append(path) or [])
    track = add("Tape/1.flac")
    assert [shown(home, track), shown(home, track), len(reads)] == [None, None, 1]
    put(music, {"Tape/cover.jpg": "red"})
    assert [shown(home, track), shown(home, track), len(reads)] == ["red", "red", 2]
    put(music, {"Tape/cover.jpg": "green"})
    assert shown(home, track) == "green"


def test_a_cover_outlasts_an_unplugged_drive(home, music, add):
    track = add("Tape/1.flac")
    put(music, {"Tape/cover.jpg": "red"})
    shown(home, track)
    shutil.rmtree(music)
    assert shown(home, track) == "red"
    with Library(home, write=True) as library:
        library.mark_missing([track.id])
    assert shown(home, track) == "red"


def test_no_home_has_no_cover_and_is_not_created(home):
    assert cover_for(home, "anything") is None
    assert not home.path.exists()


@pytest.mark.parametrize(
    ("error", "reason"),
    [(TypeError(), "a bug in Tonewheel"), (MemoryError(), "memory"), (OSError(5, "I/O"), "I/O")],
)
def test_a_fault_that_is_not_the_file_s_is_named_and_not_remembered(
    home, add, caplog, error, reason
):
    def broken(audio):
        raise error

    track = add("a/1.flac")
    embed(track.path, (FRONT, picture("red")))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(artwork, "_pictures", broken)
        assert track_cover(home, track) is None
    assert reason in caplog.text
    assert colour_of(track_cover(home, track)) == "red"


def test_an_album_without_a_cover_is_searched_again_after_an_upgrade(home, add, monkeypatch):
    track = add("a/1.flac")
    embed(track.path, (FRONT, picture("red")))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(artwork, "_pictures", lambda audio: [])
        assert track_cover(home, track) is None
    assert track_cover(home, track) is None
    monkeypatch.setattr("tonewheel.sync.covers.lookup.code_checksum", lambda *folders: 7)
    assert colour_of(track_cover(home, track)) == "red"


def test_a_folder_of_many_albums_is_listed_once(home, music, add, monkeypatch):
    colours = {"One": "red", "Two": "blue", "Three": "white"}
    keys = [add(f"all/{album} song.flac", album).tags.album_key for album in colours]
    put(music, {f"all/{album}.jpg": colour for album, colour in colours.items()})
    listed, listdir = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: listed.append(str(path)) or listdir(path))
    assert list(map(colour_of, lookup.covers_for(home, keys))) == list(colours.values())
    assert listed.count(str(music / "all")) == 1
