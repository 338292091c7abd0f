from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tonewheel.device.library.catalogue import Tags, Track
from tonewheel.device.library.names import song_name
from tonewheel.device.similarity.variety import Variety, varied


def track(number, artist="", title=None, album=""):
    tags = Tags(title=title or f"Song {number}", artist_key=artist, album_key=album)
    return Track(number, Path(f"/{number}.mp3"), 0, None, 1, 1, False, tags)


def by(artists):
    return [track(number, artist) for number, artist in enumerate(artists)]


def ids(tracks):
    return [each.id for each in tracks]


def no_duplicates(track_id):
    return track_id


@pytest.mark.parametrize(
    "title",
    [
        "HEROES",
        '"Heroes" (Live in Berlin)',
        "Heroes - 2017 Remaster",
        "Heroes [Radio Edit] (feat. Somebody)",
        "Heroes feat. Somebody",
        "Heroes (Live) - Remastered 1999",
        "Héroes – Aphex Twin Remix",
    ],
)
def test_versions_share_a_name(title):
    assert song_name(title) == "heroes"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Symphony 5 (I. Allegro)", "Symphony 5 (II. Andante)"),
        ("Symphony 5 - I. Allegro - Live", "Symphony 5 - II. Andante - Live"),
        ("Shine On (Part 1, Live)", "Shine On (Part 2, Live)"),
        ("Live Forever", "Forever"),
        ("Gravedigger", "Gravel"),
    ],
)
def test_different_pieces_do_not(one, other):
    assert "" != song_name(one) != song_name(other) != ""


@pytest.mark.parametrize("title", ["", "Track 01", "07", "Intro", "III. Allegro ma non troppo"])
def test_a_stock_title_names_no_song(title):
    assert song_name(title) == ""


def test_a_list_repeats_neither_itself_nor_its_seed():
    seed = track(0, "a", "Heroes")
    candidates = [
        track(1, "a", "Heroes (Live)"),
        track(2, "b", "The seed, on a compilation"),
        track(3, "c", "Heroes"),
        track(4, "d", "Low"),
        track(5, "d", "Low (Demo)"),
        track(6, "e", "Low, as an MP3"),
    ]
    recording = {2: 0, 6: 4}
    assert ids(varied(candidates, 5, lambda i: recording.get(i, i), [seed])) == [3, 4]


def test_no_artist_or_album_crowds_a_list():
    assert ids(varied(by("aaaaabbbcd"), 5, no_duplicates)) == [0, 1, 5, 6, 8]
    compilation = [track(i, f"artist {i}", album="hits" if i < 4 else "") for i in range(6)]
    assert ids(varied(compilation, 4, no_duplicates)) == [0, 1, 4, 5]


def test_too_few_artists_share_the_list_evenly():
    chosen = varied(by("a" * 20 + "b" * 20), 10, no_duplicates)
    assert Counter(each.tags.artist_key for each in chosen) == {"a": 5, "b": 5}


@given(st.text("abc", max_size=40), st.integers(0, 30))
def test_a_list_is_as_long_as_it_can_be_and_keeps_its_order(artists, n):
    chosen = ids(varied(iter(by(artists)), n, no_duplicates))
    assert len(chosen) == min(n, len(artists))
    assert chosen == sorted(set(chosen))


def test_a_stream_lets_an_artist_back_in_after_a_while():
    variety = Variety(no_duplicates, by("aabcdefgh"))
    assert variety.crowds(track(50, "a"))
    variety.add(track(51, "i"))
    assert not variety.crowds(track(50, "a"))
    assert variety.repeats(track(52, "a", "Song 0 (Live)"))


def test_a_stream_bends_the_rules_rather_than_end():
    recent = by("aaabb")
    variety = Variety(no_duplicates, recent)
    assert variety.choose([recent[3], track(8, "a"), track(9, "b"), track(10, "c")]).id == 10
    assert variety.choose([recent[3], track(8, "a"), track(9, "b")]).id == 9
    assert variety.choose([]) is None
