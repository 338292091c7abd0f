import os
from dataclasses import replace
from io import BytesIO
from pathlib import PurePath

import mediafile
import mutagen
import pytest
from PIL import Image

from tests.support.audio import write_song
from tonewheel.device.audio.container import inspect
from tonewheel.device.library.artwork import embedded_covers
from tonewheel.device.library.catalogue import Track
from tonewheel.device.library.tags import make_tags, read_tags
from tonewheel.device.scan.intake import read_contents
from tonewheel.sync.covers.images import to_jpeg
from tonewheel.sync.refresh.encoding import encode

TAGS = {
    "title": "Jóga",
    "artist": "Björk; 坂本龍一",
    "album": "Homogenic",
    "album_artist": "AC/DC",
    "disc": "2",
    "number": "11",
    "year": "1997",
    "genre": "Pop; Trip-Hop",
    "artist_mbid": "87c5dedd-371d-4a53-9f7f-80522fb7f3cb",
    "album_mbid": "0b6a2a5e-371d-4a53-9f7f-80522fb7f3cb",
    "track_mbid": "1c7b3b6f-371d-4a53-9f7f-80522fb7f3cb",
    "gain_db": "0.00 dB",
    "peak": "0.987654",
}


@pytest.mark.parametrize("file_format", ["opus", "mp3", "flac"])
def test_a_transcoded_copy_has_its_tags_and_cover_and_no_guesses(tmp_path, file_format):
    source = write_song(tmp_path / "song.wav", 0, seconds=1)
    track = Track(1, source, 0, None, 1, 0, False, make_tags(TAGS, PurePath("song.wav")))
    copy, cover = tmp_path / os.fsdecode(b"no suffix \xff"), to_jpeg(Image.new("RGB", (9, 9)))
    encode(track, copy, file_format, 96, cover)
    r128 = {"r128_gain": "-1280"} if file_format == "opus" else {}
    assert read_tags(inspect(copy)) == TAGS | r128
    assert embedded_covers(copy) == [cover]
    assert not any(key.startswith("COMM") for key in dict(mutagen.File(copy)))

    guessed = make_tags({}, PurePath("Somebody - Song.wav"))
    encode(replace(track, tags=guessed), copy, file_format, 96, None)
    assert read_tags(inspect(copy)) == {"title": "Song"}
    assert embedded_covers(copy) == []


@pytest.mark.parametrize("file_format", ["opus", "mp3"])
def test_gains_further_tags_and_the_tracks_own_cover_are_written_as_players_read_them(
    tmp_path, file_format
):
    own, albums = (to_jpeg(Image.new("RGB", (side, side))) for side in (9, 20))
    source = mediafile.MediaFile(write_song(tmp_path / "song.flac", 0, seconds=1))
    source.update({"artist": "A", "rg_album_gain": -7.5, "composer": "Dvořák", "lyrics": "La"})
    source.update({"year": 2015, "original_year": 1971, "images": [mediafile.Image(own, type=3)]})
    source.mgfile.update({"mood": "calm", "rating": "80"})
    source.save()
    (track,) = read_contents(tmp_path, b"song.flac", ()).tracks
    encode(track, copy := tmp_path / f"song.{file_format}", file_format, 96, albums)
    assert read_contents(tmp_path, os.fsencode(copy.name), ()).tracks[0].tags == track.tags
    assert Image.open(BytesIO(embedded_covers(copy)[0])).size == (9, 9)
    written = mediafile.MediaFile(copy)
    assert (written.lyrics, written.year, written.rg_album_gain) == ("La", 2015, -7.5)
    if file_format == "mp3":
        assert copy.read_bytes().startswith(b"ID3\x03")
    else:
        assert written.mgfile["R128_ALBUM_GAIN"] == [str(round(-12.5 * 256))]
