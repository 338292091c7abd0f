from itertools import groupby

import pytest

from tests.wheel.homes import song, stock
from tonewheel.device.errors import TonewheelError
from tonewheel.device.library.catalogue import Library
from tonewheel.device.wheel.filters import TrackFilter, parse_decade, parse_tempo
from tonewheel.device.wheel.onward import PlayRules, ShuffleOrder, WheelOrder


@pytest.fixture
def rules_for(home):
    with Library(home, write=True) as library:
        yield lambda songs: PlayRules(home, stock(home, songs), library)


def nobody(track_id):
    return False


def listen(rules, onward, count, pass_over=nobody):
    """As the player does, which asks twice for a gapless start."""
    position, played = -1, []
    while len(played) < count and (track := onward.next(position, played, pass_over)):
        assert onward.next(position, played, pass_over) == track
        played.append(track.id)
        position = rules.wheel.position(track.id)
    return played


@pytest.mark.parametrize("count", [1, 2, 3, 30])
def test_playing_on_goes_round_and_round(rules_for, count):
    rules = rules_for([song(n % 3) for n in range(count)])
    assert listen(rules, WheelOrder(rules), 3 * count) == list(rules.wheel.ids) * 3


def test_the_held_back_and_the_unwanted_are_passed_over(rules_for):
    rules = rules_for([song(), song(genre="Podcast"), song(silent=True), song(), song()])
    assert set(listen(rules, WheelOrder(rules), 10, lambda track: track == 3)) == {0, 4}
    assert listen(rules, WheelOrder(rules), 10, lambda track: True) == []
    assert rules.held_back(rules.wheel.position(1))


def test_a_collection_of_only_long_mixes_plays(rules_for):
    rules = rules_for([song(seconds=9000), song(seconds=9000), song(genre="Audiobook")])
    assert set(listen(rules, WheelOrder(rules), 6)) == {0, 1}


def test_a_second_version_of_a_song_is_passed_over(rules_for):
    twins = [song(artist="Ann", title=title) for title in ("Rain", "Rain (Live)")]
    rules = rules_for(twins + [song(n % 3) for n in range(20)])
    assert len({0, 1} & set(listen(rules, WheelOrder(rules), 21))) == 1


def test_a_prolific_artist_does_not_run_on(rules_for):
    songs = [song(0, artist="Bach")] * 600 + [song(1, artist=f"Band {n}") for n in range(12)]
    rules = rules_for(
        [{**entry, "tags": {**entry["tags"], "title": f"No {n}"}} for n, entry in enumerate(songs)]
    )
    played = listen(rules, WheelOrder(rules), 12)
    assert max(len(list(run)) for bach, run in groupby(n < 600 for n in played) if bach) <= 2


def test_a_shuffle_draws_each_track_of_its_region_once(rules_for):
    rules = rules_for([song(n % 2, genre="Podcast" if n == 0 else "") for n in range(60)])
    region = rules.wheel.regions_at(rules.wheel.position(0))[0]
    played = listen(rules, ShuffleOrder(rules, region, seed=1), 100)
    assert sorted(played) == list(range(2, 60, 2))
    assert played == [track.id for track in ShuffleOrder(rules, region, seed=1).tracks(nobody)]
    assert played != [track.id for track in ShuffleOrder(rules, region, seed=2).tracks(nobody)]


def test_a_track_passed_over_for_a_while_stays_in_the_shuffle(rules_for):
    rules = rules_for([song()] * 30)
    shuffle = ShuffleOrder(rules)
    assert shuffle.next(0, [], lambda track: True) is None
    assert sorted(listen(rules, shuffle, 100)) == list(range(30))


@pytest.mark.parametrize(
    ("track_filter", "expected"),
    [
        (TrackFilter(), [0, 1, 2]),
        (TrackFilter(decades=[1980]), [0, 1]),
        (TrackFilter(decades=[1980], genres=["rock"]), [0]),
        (TrackFilter(genres=["rock", "hiphop"]), [0, 2]),
        (TrackFilter(artists=["cure"]), [0]),
        (TrackFilter(artists=["Dekker"]), [1]),
        (TrackFilter(tempo=parse_tempo("slow")), [1]),
        (TrackFilter(words=["calm", "fast"]), [0]),
        (TrackFilter(genres=["audiobook"]), [3]),
    ],
)
def test_track_filter(rules_for, track_filter, expected):
    rules = rules_for(
        [
            song(artist="The Cure", genre="Indie Rock", year="1985", bpm="150", h2a=0.9),
            song(artist="Desmond Dekker", genre="Rocksteady", year="1989", tempo=80, h2a=0.5),
            song(artist="Cure All", genre="Pop; Hip-Hop", year="1990", tempo=0),
            song(genre="Audiobook", year="1984", tempo=80),
        ]
    )
    assert sorted(t.id for t in ShuffleOrder(rules, None, track_filter).tracks(nobody)) == expected


def test_an_unknown_artist_is_named(rules_for):
    with pytest.raises(TonewheelError, match="artist 'Nobody'"):
        ShuffleOrder(rules_for([song()]), None, TrackFilter(artists=["Nobody"]))


def test_decades_and_tempi_as_people_write_them():
    assert {parse_decade(text) for text in ("1980s", "80s", "'80S", "80's", "1984")} == {1980}
    assert (parse_decade("00s"), parse_decade("20s")) == (2000, 2020)
    assert parse_tempo("140 - 120") == (120, 140) and parse_tempo("-90") == (0, 90)
    assert parse_tempo("100") == (95, 105)
    for parse in (parse_decade, parse_tempo):
        for text in ("", "-", "soon", "12345"):
            with pytest.raises(ValueError, match="such as"):
                parse(text)
