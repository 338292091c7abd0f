from pathlib import PurePath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.audio import write_song
from tonewheel.device.audio.container import inspect
from tonewheel.device.library.names import artist_key, main_artist
from tonewheel.device.library.tags import make_tags, read_tags


@pytest.mark.parametrize(
    "name", ["AC/DC", "Simon & Garfunkel", "Earth, Wind & Fire", "Little Feat"]
)
def test_a_name_with_a_separator_in_it_stays_whole(name):
    assert main_artist(name) == name


@pytest.mark.parametrize(
    "spellings",
    [
        ["The Beatles", "Beatles, The", "the beatles", "Beatles"],
        ["A", "A feat. B", "A; B", "A (featuring B)", "A Ft. B", "A / B"],
        ["Björk", "Bjo\u0308rk", "BJORK"],
        ["Simon & Garfunkel", "Simon and Garfunkel"],
    ],
)
def test_spellings_of_one_artist_share_a_key(spellings):
    assert len(set(map(artist_key, spellings))) == 1


def test_different_artists_have_different_keys():
    names = ["!!!", "The The", "...", "宇多田", "カン", "ガン", "Кино", "Various Artists"]
    assert len(set(map(artist_key, names))) == len(names)
    assert artist_key("Various Artists") == ""


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("Band/Album/03 - Song.mp3", ("Band", "Album", 0, 3, "Song")),
        ("Band/Album/CD 2/03_Song.mp3", ("Band", "Album", 2, 3, "Song")),
        ("Band - Album/1-03 Song.mp3", ("Band", "Album", 1, 3, "Song")),
        ("Various/Hits/03. Band - Song.mp3", ("Band", "Hits", 0, 3, "Song")),
        ("Band/Song.mp3", ("Band", "", 0, 0, "Song")),
        ("50 Cent - Song.mp3", ("50 Cent", "", 0, 0, "Song")),
        ("1979.mp3", ("", "", 0, 0, "1979")),
    ],
)
def test_names_stand_in_for_tags(path, expected):
    tags = make_tags({}, PurePath(path))
    assert (tags.artist, tags.album, tags.disc, tags.number, tags.title) == expected
    assert not tags.tagged


@pytest.mark.parametrize(
    ("date", "year"),
    [("1999", 1999), ("1999-05-01", 1999), ("01.05.1999", 1999), ("19990501", 1999), ("0000", 0)],
)
def test_dates(date, year):
    assert make_tags({"year": date}, PurePath("a.mp3")).year == year


def test_albums_are_told_apart_and_their_discs_joined():
    def key(path, **raw):
        return make_tags(raw, PurePath(path)).album_key

    assert key("a/1.mp3", album="Hits") != key("b/1.mp3", album="Hits")
    assert key("a/1.mp3", album="Hits", artist="A") == key("a/2.mp3", album="Hits", artist="B")
    assert key("a/CD1/1.mp3", album="Hits (Disc 1)") == key("a/CD2/1.mp3", album="Hits (Disc 2)")


def test_id3v1_alone(tmp_path):
    path = write_song(tmp_path / "a.mp3", seconds=1)
    audio = inspect(path).read(0, 10**6)
    fields = (text.ljust(30, b"\0") for text in (b"Caf\xe9", b"Band", b"Album"))
    path.write_bytes(audio + b"TAG" + b"".join(fields) + b"1999" + bytes(29) + b"\x04\x08")
    tags = make_tags(read_tags(inspect(path)), PurePath("a.mp3"))
    assert (tags.title, tags.year, tags.number, tags.genre) == ("Café", 1999, 4, "Jazz")


@given(
    st.dictionaries(
        st.sampled_from(["title", "artist", "album", "year", "number", "peak"]), st.text()
    ),
    st.lists(st.text(st.characters(exclude_characters="/"), min_size=1), max_size=3),
)
def test_any_text_gives_tags_that_can_be_stored_and_shown(raw, folders):
    tags = make_tags(raw, PurePath(*folders, "a.mp3"))
    text = tags.title + tags.artist + tags.album + tags.album_key + tags.artist_key
    assert min(text.encode(), default=32) >= 32
