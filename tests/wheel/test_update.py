import numpy as np
import pytest

from tests.support.derived import update_wheel
from tests.wheel.homes import song, stock
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.playable import held_back_counts
from tonewheel.device.wheel.model import load_wheel, wheel_file

GENRES = ("Rock", "Jazz", "Folk", "Techno")
SONGS = [song(n % 4, genre=GENRES[n % 4], artist=f"Band {n % 8}") for n in range(200)]


def picture(wheel):
    return list(wheel.ids), list(wheel.walk())


def name_of(wheel, track):
    return wheel.regions_at(wheel.position(track))[0].name


def test_an_empty_home_has_an_empty_wheel(home):
    assert load_wheel(home) is None
    assert len(update_wheel(home)) == len(load_wheel(home)) == 0


def test_an_unchanged_library_is_not_written_again(home):
    wheel = stock(home, SONGS)
    written = wheel_file(home).stat().st_ino
    assert picture(update_wheel(home)) == picture(load_wheel(home)) == picture(wheel)
    assert wheel_file(home).stat().st_ino == written


@pytest.mark.parametrize("name", ["wheel.arrays", "listing.arrays"])
def test_a_damaged_file_is_made_again(home, name):
    before = picture(stock(home, [*SONGS, song(genre="Podcast")]))
    (home.derived / name).write_bytes((home.derived / name).read_bytes()[:900])
    assert picture(update_wheel(home)) == before
    assert held_back_counts(home) == {"podcast": 1}


@pytest.mark.parametrize("remaining", [[0], [60], [190], [120, 0], [100, 99, 98, 97]])
def test_a_drive_that_returns_has_its_old_places(home, remaining):
    before = picture(stock(home, SONGS))
    for count in remaining:
        assert len(stock(home, SONGS[:count] + [None] * (200 - count))) == count
    assert picture(stock(home, SONGS)) == before


def test_regions_are_named_by_genre_and_follow_a_retagging(home):
    before = stock(home, SONGS)
    assert [name_of(before, n).split(" · ")[0] for n in range(4)] == list(GENRES)
    retagged = [song(n % 4, genre="Bebop") if n % 4 == 1 else s for n, s in enumerate(SONGS)]
    after = stock(home, retagged)
    assert list(after.ids) == list(before.ids)
    assert name_of(after, 1) == "Bebop" and name_of(after, 0) == name_of(before, 0)


def test_a_name_outlasts_a_small_change_of_majority(home):
    def artists(first, second):
        credits = ["Ann"] * first + ["Bob"] * second + ["Cy"] * (30 - first - second)
        return [song(0, artist=credit) for credit in credits] + [song(1, genre="Jazz")] * 30

    assert name_of(stock(home, artists(12, 10)), 0) == "Ann · Bob"
    assert name_of(stock(home, artists(10, 12)), 0) == "Ann · Bob"


def test_untagged_music_is_named_by_its_sound(home):
    wheel = stock(home, [song(0, h2a=0.8, tempo=70), song(1, h2a=0.1, tempo=170)] * 20)
    assert (name_of(wheel, 0), name_of(wheel, 1)) == ("relaxing", "energetic · fast")


def test_spellings_of_one_artist_count_together(home):
    credits = ["The Beatles", "Beatles, The", "the beatles", "The Beatles feat. Billy", "Wings"]
    wheel = stock(home, [song(0, artist=credit) for credit in credits * 4] + [song(1)] * 20)
    assert name_of(wheel, 0) == "The Beatles"


def test_a_change_of_measure_rebuilds_in_place(home):
    before = stock(home, SONGS)
    after = stock(home, SONGS, measure="g1c", seed=1)
    assert list(after.ids) != list(before.ids)
    for old, new in zip(
        *(sorted(w.regions(), key=lambda r: r.name) for w in (before, after)), strict=True
    ):
        assert old.name == new.name and abs((old.start - new.start + 100) % 200 - 100) < 11


def test_regions_are_found_by_their_address_or_a_part_of_their_name(home):
    wheel = stock(home, SONGS)
    assert wheel.depth > 1
    assert all(wheel.find_region(wheel.address(region)) == region for region in wheel.walk())
    assert wheel.find_region(" JAZ") == wheel.regions_at(wheel.position(1))[0]
    for text in ("Polka", "Jazz > Rock", "", ">"):
        with pytest.raises(TonewheelError, match="No region"):
            wheel.find_region(text)


def test_wheels_made_during_a_scan_leave_no_trace(home, tmp_path):
    def neighbours(wheel):
        return {frozenset(pair) for pair in zip(wheel.ids, np.roll(wheel.ids, 1), strict=True)}

    stock(home, SONGS[:180] + [None] * 20)
    update_wheel(home, provisional=True)
    assert neighbours(stock(home, SONGS)) == neighbours(stock(Home(tmp_path / "other"), SONGS))


def test_growing_from_an_earlier_wheel_forgets_the_steps_between(home):
    before = stock(home, SONGS)
    update_wheel(home, rebuild=True, previous=stock(home, SONGS[::-1], seed=1))
    stock(home, SONGS)
    assert picture(update_wheel(home, previous=before)) == picture(before)


def test_a_name_does_not_contradict_itself(home):
    mixed = [song(0, h2a=0.8), song(0, h2a=0.8), song(0, h2a=0.1)]
    wheel = stock(home, mixed * 8 + [song(1)] * 24)
    assert name_of(wheel, 0).startswith("calm")
    assert not any("calm" in r.name and "percussive" in r.name for r in wheel.walk())


def test_a_file_that_we_moved_is_listed_in_its_new_folder(home):
    stock(home, SONGS)
    with Library(home, write=True) as library:
        library.move(home.music / "song7.mp3", home.music / "Podcasts/song7.mp3")
    update_wheel(home)
    assert held_back_counts(home) == {"podcast": 1}
