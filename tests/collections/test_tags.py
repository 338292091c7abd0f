"""What the commands make of the tags that collections really have."""

import shutil
from pathlib import Path

import pytest
import soundfile

from tests.collections.users import scanned
from tests.playback.players import played, script
from tests.support.audio import set_tags, song, write_song
from tests.support.commands import records
from tonewheel.device.audio.container import inspect

TAGS = {
    "plain.flac": {"artist": "The Beatles", "date": "1999"},
    "turned.mp3": {"artist": "Beatles, The", "date": "1999-05-01"},
    "lower.ogg": {"artist": "the beatles", "date": "0000"},
    "values.m4a": {"artist": ["Ann", "Bob"]},
    "guest.flac": {"artist": "Ann feat. Bob"},
    "semicolon.flac": {"artist": "Ann; Bob"},
    "compiled.flac": {"artist": "Ann", "albumartist": "Various Artists"},
    "slash.mp3": {"artist": "AC/DC"},
    "ampersand.flac": {"artist": "Simon & Garfunkel"},
    "comma.flac": {"artist": "Earth, Wind & Fire"},
    "Nobody - untagged.flac": {},
    "old.mp3": {},
}
CHOSEN = {
    ("--artist", "The Beatles"): {"plain", "turned", "lower"},
    ("--artist", "Ann"): {"values", "guest", "semicolon", "compiled"},
    ("--artist", "AC/DC"): {"slash"},
    ("--artist", "Earth, Wind & Fire"): {"comma"},
    ("--decade", "1990s"): {"plain", "turned", "old"},
}


def test_artists_and_dates_in_all_their_spellings(home, tmp_path):
    music = tmp_path / "music"
    for seed, (name, tags) in enumerate(TAGS.items()):
        write_song(music / name, seed, seed, seconds=2, **tags)
    fields = b"".join(text.ljust(30, b"\0") for text in (b"Caf\xe9", b"Band", b"Album"))
    id3v1 = b"TAG" + fields + b"1995" + bytes(31)
    (music / "old.mp3").write_bytes(inspect(music / "old.mp3").read(0, 10**6) + id3v1)
    scanned(music)
    labels = {(line["artist"], line["title"]) for line in records("wheel")}
    assert {("Band", "Café"), ("Nobody", "untagged"), ("Simon & Garfunkel", "ampersand")} < labels
    for option, names in CHOSEN.items():
        assert {Path(line["path"]).stem for line in records("shuffle", *option)} == names


@pytest.mark.cold
def test_three_identical_files_on_an_album_stay_three_tracks(home, tmp_path):
    first = write_song(tmp_path / "music/1.flac", seconds=2, artist="A", album="B", title="C")
    paths = [str(first), *(str(shutil.copy(first, first.with_stem(stem))) for stem in "23")]
    assert scanned(first.parent) == (3, 3, 0, 0)
    assert records("duplicates") == [{"paths": paths}]
    assert set(played(script(f"goto {first}; album; wait 5.5"), "path")) == set(paths)


def test_a_wav_is_named_by_its_info_list_where_id3_says_nothing(home, tmp_path):
    (tmp_path / "music").mkdir()
    with soundfile.SoundFile(path := tmp_path / "music/a.wav", "w", 22_050, 2) as file:
        file.artist, file.title = "Björk", "Old"
        file.write(song(seconds=2))
    set_tags(path, title="New")
    scanned(path.parent)
    assert [(line["artist"], line["title"]) for line in records("wheel")] == [("Björk", "New")]
