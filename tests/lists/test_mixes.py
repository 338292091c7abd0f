"""Mixes, paths, and the one filter of every list."""

import itertools

import numpy as np
import pytest

from tests.support.commands import records, run
from tests.wheel.homes import song, stock
from tonewheel.device.history.log import Event, History, is_real_listen, share_heard
from tonewheel.device.library.listing import load_listing
from tonewheel.device.similarity.route import route
from tonewheel.device.similarity.space import load_space
from tonewheel.device.taste import lessons_in

GENRES = ("Rock", "Indie Rock", "Folk", "Jazz")
SONGS = [
    song(n % 4, genre=GENRES[n % 4], artist=f"Band {n % 20}", seconds=100 + 3 * n, title=f"T{n}")
    for n in range(120)
]


def listed(*options):
    return records("shuffle", "--seed", 1, *options)


@pytest.mark.cold
def test_a_mix_has_its_length_and_leaves_words_out(home):
    stock(home, SONGS)
    mix = listed("--minutes", 60, "--without", "rock")
    assert 3600 - 100 < sum(row["length"] for row in mix) <= 3600
    assert {row["id"] % 4 for row in mix} == {2, 3}
    assert "No track fits" in run("shuffle", "--minutes", 1, "--list", status=1).stderr


def test_a_smooth_mix_has_the_same_tracks_style_by_style(home):
    stock(home, SONGS)
    plain, smooth = ([row["id"] for row in listed("-n", 40, *more)] for more in ([], ["--smooth"]))
    assert sorted(plain) == sorted(smooth)
    assert len(list(itertools.groupby(smooth, lambda track: track % 4))) == 4
    whole, smooth = ([row["id"] for row in listed(*more)] for more in ([], ["--smooth"]))
    assert sorted(whole) == sorted(smooth)
    assert len(list(itertools.groupby(smooth, lambda track: track % 4))) == 4


def test_no_list_holds_what_is_banned_excluded_or_held_back(home, tmp_path):
    unfit = [song(0, path="Kids/a.mp3"), song(0, genre="Audiobook"), song(0, seconds=5), song(0)]
    stock(home, [*unfit, *SONGS[:16]])
    home.settings_file.write_text('[wheel]\nexclude_folders = ["Kids"]')
    with History(home, write=True) as history:
        for track in range(6):
            history.record(track, "like")
        history.record(3, "ban")
    assert sorted(row["id"] for row in listed("--liked")) == [4, 5]
    commands = [("wheel",), ("shuffle", "--without", "jazz"), ("similar", "T0", "-n", 99)]
    for command in (*commands, ("similar", "T0", "--to", "T1", "-n", 99), ("similar", "Band 4")):
        run(*command, "--m3u", tmp_path / "list.m3u")
        names = {line.rpartition("/")[2] for line in (tmp_path / "list.m3u").read_text().split()}
        assert "song8.mp3" in names
        assert not names & {"a.mp3", "song1.mp3", "song2.mp3", "song3.mp3"}


def test_similar_takes_an_artist(home):
    stock(home, SONGS)
    (found,) = records("similar", "band 6", "-n", 8)
    assert len(found["seeds"]) == 6
    assert {int(each["title"][1:]) % 4 for each in found["similar"]} == {2}


def test_an_artist_is_not_stood_for_by_tracks_that_stay_out_of_lists(home):
    unfit = [song(0, artist="Duo", seconds=5), song(0, artist="Duo")]
    stock(home, [*unfit, song(0, artist="Duo"), *SONGS[:16]])
    with History(home, write=True) as history:
        history.record(1, "ban")
    (found,) = records("similar", "Duo")
    assert [seed.rpartition("/")[2] for seed in found["seeds"]] == ["song2.mp3"]


@pytest.mark.parametrize("seed", range(5))
def test_no_step_of_a_path_is_much_longer_than_it_must_be(home, seed):
    """Each style is one artist's, so variety alone would have a path leave it at once."""
    stock(home, [song(n % 5, artist=f"Band {n % 5}", title=f"T{n}") for n in range(150)], seed=seed)
    space = load_space(home)
    steps = np.array([space.distances(row) for row in range(150)])
    least = steps[0]
    for _ in range(10):
        least = np.maximum(least[:, None], steps).min(axis=0)
    path = route(home, 0, 1)
    assert len({each.track.id for each in path}) == 12
    assert max(each.distance for each in path) < 1.12 * least[1]


def test_a_listen_weighs_what_was_heard(home):
    stock(home, [song(seconds=200), song(seconds=5)])
    listens = [("finished", 200), ("finished", 50), ("finished", 0), ("finished", None)]
    listens += [("skipped", 0), ("skipped", 80), ("stopped", 150)]
    events = [Event(0, 0, 0, track, *listen) for track in (0, 1) for listen in listens]
    weights = lessons_in(events, load_listing(home))["weight"].tolist()
    assert weights == pytest.approx([1, 0.5, 1, 1, 0.6])


def test_listens_are_weighed_by_the_rules_of_the_log(home):
    lengths = [20, 59, 61, 200, 900]
    stock(home, [song(seconds=length) for length in lengths])
    for track, length in enumerate(lengths):
        heard = range(0, length, 3)
        events = [Event(0, 0, 0, track, "finished", seconds) for seconds in heard]
        expected = [share_heard(each, length) for each in heard if is_real_listen(each, length)]
        assert lessons_in(events, load_listing(home))["weight"].tolist() == expected
