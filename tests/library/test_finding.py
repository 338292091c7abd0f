"""Albums, credits, search and playlists, which all depend on the rest of the library."""

import os
import random
import unicodedata
from dataclasses import replace
from itertools import count
from pathlib import PurePath
from unittest.mock import Mock

import pytest

from tonewheel.device.errors import TonewheelError
from tonewheel.device.library.catalogue import Library, LibraryEntry, Track
from tonewheel.device.library.grouping import regroup
from tonewheel.device.library.lookup import (
    find_album,
    find_track,
    find_track_or_artist,
    search_tracks,
)
from tonewheel.device.library.playlist import playlist_tracks, write_m3u
from tonewheel.device.library.tags import make_tags
from tonewheel.device.similarity.variety import Variety
from tonewheel.sync.covers.lookup import CoverKind, CoverStore, covers_for
from tonewheel.sync.refresh.pins import Pin, resolve_pin

ONE, TWO = ({"album_mbid": f"{d * 8}-371d-4a53-9f7f-80522fb7f3cb"} for d in "12")
OWLS = {"artist": "Owls", "album_artist": "Owls"}
VARIOUS = {"album_artist": "Various Artists"}


@pytest.fixture
def library(home):
    home.music.mkdir(parents=True)
    with Library(home, write=True) as library:
        library.folders.add(home.music)
        yield library


def stock(library, files):
    """Store files with these raw tags. Their IDs count from 1."""
    ids, music = count(library.count() + 1), library.home.music
    tracks = [
        Track(next(ids), music / path, 0, None, 9, 9, False, make_tags(raw, PurePath(path)))
        for path, raw in files.items()
    ]
    library.put(LibraryEntry(track, 1, track.id) for track in tracks)
    library.set_grouped(False)
    regroup(library)


def part(folder, titles, first=1, **raw):
    return {
        f"{folder}/{title}.mp3": {"album": "Owls", "title": title, "number": str(number), **raw}
        for number, title in enumerate(titles, first)
    }


ALBUMS = {
    "ab cd": part("x", "ab", **OWLS, **ONE) | part("y", "cd", **OWLS, **TWO),
    "ab ef": part("x", "ab", **OWLS, year="1994") | part("y", "ef", 3, **OWLS, year="2001"),
    "ab gh": part("x", "ab", **OWLS) | part("y", "gh", **OWLS),
    "ab ij": part("x", "ab", **OWLS, **ONE) | part("x", "ij", **OWLS, **TWO),
    "ab kl": part("x", "ab", artist="A") | part("y", "kl", 3, artist="B"),
    "ab mn": part("x", "ab", artist="A", year="1994") | part("x", "mn", artist="A", year="2001"),
    "ab op": part("x", "ab", artist="A") | part("x", "op", artist="B"),
    "ab qr": part("x", "ab", album="Super Disco 79", **VARIOUS)
    | part("y", "qr", album="Super Disco 80", **VARIOUS),
    "abcd": part("x", "ab", **OWLS, **ONE) | part("x", "cd", 3, **OWLS, **TWO),
    "efab": part("Owls CD1", "ef", artist="A") | part("Owls CD2", "ab", artist="A"),
    "ghab": part("x/Disc One", "gh", album="Owls (Disc 1 of 2)") | part("x/Disc Two", "ab"),
    "ijab": part("x/Day", "ij", artist="A", disc="1") | part("x/Night", "ab", artist="A", disc="2"),
    "klab": part("x/LP1", "kl", **OWLS) | part("x/LP2", "ab", **OWLS),
    "mn": part("A/x", "m", artist="A", compilation="1")
    | part("B/x", "n", 2, artist="B", compilation="1"),
    "op": part("A/x", "o", **VARIOUS, year="1971") | part("B/x", "p", 2, **VARIOUS, year="1980"),
    "qr": part("A/x", "q", artist="A", **ONE) | part("B/x", "r", 2, artist="B", **ONE),
    "st": part("x", "s", **OWLS) | part("x", "t", 2, artist="Owls"),
    "uvw": {
        path: raw
        for number, title in enumerate("uvw", 1)
        for path, raw in part(title, title, number, artist=title, year="2004").items()
    },
    "dcba": {
        f"x/{title}.mp3": {"album": "Owls", "title": title, "number": side}
        for title, side in zip("dcba", ("A2", "a10", "B-1", "C"), strict=True)
    },
}


@pytest.mark.parametrize("expected", ALBUMS)
def test_which_tracks_are_an_album_and_in_which_order(library, expected):
    files = list(ALBUMS[expected].items())
    random.Random(0).shuffle(files)
    for file in files:  # the result must not depend on what came first
        stock(library, dict([file]))
    albums = map(library.album, {track.tags.album_key for track in library.present()})
    assert sorted("".join(t.tags.title for t in album) for album in albums) == expected.split()


def test_a_pin_that_knows_only_the_old_key_keeps_both_halves_of_a_divided_album(library):
    stock(library, ALBUMS["ab cd"])
    assert sorted(resolve_pin(library, Pin("album", "owls/owls")).tracks) == [1, 2, 3, 4]
    assert resolve_pin(library, Pin("album", library.track(3).tags.album_key)).tracks == [3, 4]


def test_a_pin_on_a_whole_file_keeps_all_the_tracks_that_it_became(library):
    stock(library, {"image.flac": {}})
    whole, pin = library.track(1), Pin("track", "1")
    before = resolve_pin(library, pin)
    parts = replace(whole, id=3, stop=4), replace(whole, id=2, start=4)
    library.put(LibraryEntry(track, 1, 1) for track in parts)
    library.mark_missing([1])
    assert resolve_pin(library, pin).tracks == [3, 2]
    after = resolve_pin(library, pin, before.members)
    assert (after.pin, after.tracks) == (pin, [3, 2])
    library.remove([1])
    assert resolve_pin(library, pin, after.members) == after


def test_a_fetched_cover_stays_with_its_own_half_of_a_divided_album(library):
    stock(library, ALBUMS["ab cd"])
    with CoverStore(library.home, write=True) as covers:
        covers.put(CoverKind.FETCHED, "owls/owls", f"{TWO['album_mbid']} owls", b"jpeg")
    keys = library.texts("album_key", [1, 3])
    assert list(covers_for(library.home, keys)) == [None, b"jpeg"]


def test_a_fetched_cover_stays_with_a_joined_album(library):
    stock(library, ALBUMS["ijab"])
    with CoverStore(library.home, write=True) as covers:
        covers.put(CoverKind.FETCHED, library.track(3).tags.own_album_key, "True owls", b"jpeg")
    assert list(covers_for(library.home, library.texts("album_key", [1]))) == [b"jpeg"]


def credit(library, *names, **raw):
    start = library.count()
    stock(library, {f"{start + i}.mp3": {"artist": name, **raw} for i, name in enumerate(names)})


@pytest.mark.parametrize("joiner", [" & ", "/", ", ", "、", " and ", " x ", " feat. ", " with "])
def test_a_joint_credit_counts_for_both(library, joiner):
    credit(library, duo := f"Mara Voss{joiner}Ken Ito")
    credit(library, "Mara Voss", "Ken Ito")
    assert {track.id for track in library.by_artist("maravoss")} == {1, 2}
    assert {track.id for track in library.by_artist("kenito")} == {1, 3}
    assert library.track(1).tags.artist == duo
    assert library.one_by_each(["kenito"]) == {"kenito": 3}
    library.mark_missing([3])
    assert library.one_by_each(["kenito", "nobody", ""]) == {"kenito": 1}
    library.mark_missing([1])
    assert not library.one_by_each(["kenito"])
    library.mark_missing([1, 3], False)
    assert Variety(int, library.tracks([1, 3])).crowds(library.track(3))


def test_names_stay_whole_unless_all_their_parts_are_known(library):
    whole = ["AC/DC", "Simon & Garfunkel", "Earth, Wind & Fire", "Earth", "Simon", "Cher", "Sonny"]
    credit(library, *whole, "Earth, Wind & Fire & Cher", "Cher & Simon", "Cher & Simon, Earth")
    credit(library, "Sonny & Cher", artist_mbid=ONE["album_mbid"])
    assert library.texts("main_artist", [*range(1, 8), 11]) == [*whole, "Sonny & Cher"]
    divided = ["Earth, Wind & Fire; Cher", "Cher; Simon", "Cher; Simon; Earth"]
    assert library.texts("artists", [8, 9, 10]) == divided
    assert [track.id for track in library.by_artist("cherandsimon")] == [9]


@pytest.fixture
def songs(library):
    names = ["Rødhavn", "Sławek", "Kıraç", "Ægir", "Đorđe", "Harbour", "Track 12", "Amber", "Ember"]
    stock(library, {f"{n}.mp3": {"title": n, "artist": "The Long Winded Owls"} for n in names})
    stock(library, {f"{n}.mp3": {"title": f"Harbour {n}"} for n in range(300)})
    stock(library, {"x.mp3": {"title": "Largo", "composer": "Dvořák", "album": "New World"}})
    return library


@pytest.mark.parametrize(
    ("text", "title"),
    {
        **{"rodhavn": "Rødhavn", "slawek": "Sławek", "kirac": "Kıraç", "aegir": "Ægir"},
        **{"dorde": "Đorđe", "dvorak largo": "Largo", "harbour": "Harbour"},
        **{
            "dvorka largo": "Largo",
            "lrgo": "Largo",
            "roedhavn": "Rødhavn",
            "owls slavek": "Sławek",
        },
        "harbuor": "Harbour",
    }.items(),
)
def test_search(songs, text, title):
    assert search_tracks(songs, text, 5)[0].tags.title == title
    assert find_track(songs, text).tags.title == title


def test_albums_and_artists_may_be_mistyped_too(songs):
    assert [track.tags.title for track in find_album(songs, "new wrold")] == ["Largo"]
    assert len(find_track_or_artist(songs, "long windde owls")) == 9


@pytest.mark.parametrize("text", ["track 13", "lrgoo", "ember", "arbz", "\udcff", "(["])
def test_numbers_two_errors_and_absent_tracks_find_nothing_else(songs, text):
    songs.mark_missing([9])
    with pytest.raises(TonewheelError, match="No track"):
        find_track(songs, text)


FILES = [
    "Owls/Tides/01 Söng.mp3",
    "Owls/Hits/01 Intro.mp3",
    "Larks/Hits/01 Intro.mp3",
    "Кино/Ночь/01 Вечер.mp3",
    os.fsdecode(b"Owls/Caf\xe9.mp3"),
]


@pytest.fixture
def files(library):
    stock(library, {name: {} for name in FILES})
    for track in library.present():
        track.path.parent.mkdir(parents=True, exist_ok=True)
        track.path.touch()
    return library


@pytest.mark.parametrize(
    ("line", "ids"),
    [
        (unicodedata.normalize("NFD", FILES[0]).encode(), [1]),
        (FILES[0].upper().encode(), [1]),
        ("..\\music/Owls\\Tides/01 Söng.mp3".encode("cp1252"), [1]),
        ("E:\\Music\\Owls\\Tides\\01 Söng.mp3".encode("utf-16"), [1]),
        ("\\\\nas\\Кино\\Ночь\\01 Вечер.mp3".encode("cp1251"), [4]),
        (b"file:///E:/Music/Owls/Tides/01%20S%C3%B6ng.mp3", [1]),
        (b"Owls/Tides/01%20S%C3%B6ng.mp3", [1]),
        (b"/storage/emulated/0/Music/Larks/Hits/01 Intro.mp3", [3]),
        ("Owls/Café.mp3".encode(), [5]),
        (b"E:\\Wrens\\Hits\\01 Intro.mp3", []),
        (b"01 Intro.mp3", []),
        (b"http://radio.example/Owls/Hits/01 Intro.mp3", []),
        (b"a\0b.mp3", []),
    ],
)
def test_a_playlist_line_is_matched_or_named(files, line, ids):
    (path := files.home.music / "list.m3u").write_bytes(line)
    found, unknown = playlist_tracks(files, path)
    assert (found, len(unknown)) == (ids, 1 - len(ids))
    assert resolve_pin(files, Pin("playlist", str(path))).tracks == ids


def test_an_albums_playlist_takes_no_namesake_for_its_deleted_file(files):
    gone = files.track(2).path
    gone.unlink()
    files.mark_missing([2])
    (path := gone.parent / "list.m3u").write_text(gone.name)
    assert playlist_tracks(files, path) == ([], [gone])


def test_our_own_playlist_reads_back_whole_with_a_latin_1_name(files, tmp_path):
    write_m3u(tmp_path / "all.m3u", files.present(), files.home)
    assert playlist_tracks(files, tmp_path / "all.m3u") == ([1, 2, 3, 4, 5], [])


def test_a_playlist_of_namesakes_costs_no_more_than_its_length(library, tmp_path, monkeypatch):
    names = [f"Artist {number}/Album/Track 01.mp3" for number in range(30)]
    stock(library, {name: {} for name in names})
    strangers = [tmp_path / f"{number}.mp3" for number in range(30)]
    for path in strangers:
        path.touch()
    lines = [*(f"E:/{name}" for name in names), *map(str, strangers)]
    (path := tmp_path / "list.m3u").write_text("\n".join(lines))
    listdir, absolute = Mock(wraps=os.listdir), Mock(wraps=library.folders.absolute)
    monkeypatch.setattr(os, "listdir", listdir)
    monkeypatch.setattr(library.folders, "absolute", absolute)
    assert playlist_tracks(library, path) == (list(range(1, 31)), strangers)
    assert listdir.call_count <= len(tmp_path.parts)
    assert absolute.call_count <= 3 * len(names)


@pytest.mark.parametrize("word", ["wolf", "heron", "badger"])
def test_every_single_typing_error_is_forgiven(library, word):
    stock(library, {"x.mp3": {"title": f"The {word} Song"}})
    for at in range(len(word)):
        before, letter, after = word[:at], word[at], word[at + 1 :]
        middles = ("", "x", f"x{letter}", f"{letter}x")
        swapped = before + after[:1] + letter + after[1:]
        for typed in [swapped, *(before + middle + after for middle in middles)]:
            assert len(typed) < 4 or search_tracks(library, typed, 5), typed


@pytest.mark.parametrize("text", ["wlof", "owlf", "wofl", "wolff", "wulf", "howling wlof"])
def test_a_mistyped_title_comes_first_however_many_names_are_nearly_like_it(library, text):
    stock(library, {f"{n}.mp3": {"title": f"A Howling Wolf {n}"} for n in range(60)})
    title = "Howling Wolf" if " " in text else "Wolf"
    stock(library, {"x.mp3": {"title": title, "album": "The Longest Names of Them All"}})
    found = [track.tags.title for track in search_tracks(library, text, 5)]
    assert (found[0], len(found)) == (title, 5)


def test_a_mistyped_name_is_found_behind_many_that_only_contain_its_like(library):
    stock(library, {f"{n}.mp3": {"title": f"A Village on the Hill {n}"} for n in range(60)})
    stock(library, {"x.mp3": {"title": "Yesterday", "artist": "Veil"}})
    assert [track.label for track in search_tracks(library, "vqil", 5)] == ["Veil - Yesterday"]


@pytest.mark.parametrize(
    "name", ["1.mp3", "LOUD AND LONG.MP3", "Straße.mp3", "Söng of Old Times.mp3"]
)
def test_a_name_of_any_length_and_case_is_matched_from_another_computer(library, name):
    stock(library, {f"Owls/Hits/{unicodedata.normalize('NFD', name)}": {}})
    (path := library.home.path / "list.m3u").write_text(f"E:/Owls/Hits/{name.swapcase()}")
    assert playlist_tracks(library, path) == ([1], [])
