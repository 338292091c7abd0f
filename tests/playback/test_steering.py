"""Hundreds of listens by a simulated listener, on libraries with no audio."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from tests.wheel.homes import song, stock
from tonewheel.device.history.log import Event, History
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.listing import update_listing
from tonewheel.device.playback.play_order import PlayOrder
from tonewheel.device.taste import Lesson


def heard(home, tracks, liked, listens):
    """The tracks played to one who finishes the `liked` of four styles, after a first skip."""
    stock(home, [song(n % 4, artist=f"Band {n}", title=f"T{n}") for n in range(tracks)])
    with Library(home) as library:
        order, ids = PlayOrder(home, library), []
        order.record(library.track(3), "skipped", 1)
        track = library.track(0)
        for _ in range(listens):
            order.track_started(track, in_order=True)
            ids.append(track.id)
            kind = "finished" if track.id % 4 in liked else "skipped"
            following = next(order.next_tracks(track, Lesson(track.id, kind, 1)))
            order.record(track, kind)
            track = following
    return ids


def test_when_a_liked_style_runs_out_it_comes_round_again(home):
    ids = heard(home, 320, {0}, 300)
    assert len(set(ids[:60])) == 60
    assert sum(track % 4 != 0 for track in ids[100:]) < 0.15 * 200


def test_a_second_taste_is_found_while_the_first_is_going_well(home):
    styles = [track % 4 for track in heard(home, 800, {0, 1}, 60)]
    assert min(styles.count(0), styles.count(1)) >= 10


def test_memory_stays_flat_while_browsing_without_a_listen(home):
    stock(home, [song(n % 4, artist=f"Band {n}", title=f"T{n}") for n in range(60)])
    with Library(home) as library:
        order, tracks = PlayOrder(home, library), list(library.present())
        for number in range(2000):
            order.record(tracks[number % 60], "finished" if number % 4 else "skipped")

        def browse(previews):
            for track in previews:
                order.track_started(track, in_order=False)
                for kind in ("finished", "skipped"):
                    order.prepare(track, Lesson(track.id, kind, 1))
            return tracemalloc.get_traced_memory()[0]

        browse(tracks[:1])
        tracemalloc.start()
        try:
            before, after = browse(tracks[1:3]), browse(tracks[3:13])
        finally:
            tracemalloc.stop()
    assert after - before < 500_000  # one preview's lessons take 140 kB


@pytest.mark.parametrize("later_likes", [0, 400])
def test_the_ratings_of_banned_tracks_do_not_steer_however_old_the_bans(home, later_likes):
    rated = range(1, 80, 4)
    stock(home, [song(n % 4, artist=f"Band {n}", title=f"T{n}") for n in range(400)])
    with Library(home, write=True) as library:
        library.retag({t.id: replace(t.tags, stars=5) for t in library.tracks(rated)})
        update_listing(library, lambda _: None, np.arange(400), 0)
    with History(home, write=True) as history:
        kinds = [(track, "ban") for track in rated] + [(0, "like")] * later_likes
        history.merge(Event(1, n, n, *each) for n, each in enumerate(kinds, 1))
    with Library(home) as library:
        order, track, styles = PlayOrder(home, library), library.track(0), []
        for _ in range(30):
            order.track_started(track, in_order=True)
            track = next(order.next_tracks(track, None))
            styles.append(track.id % 4)
    assert styles.count(1) <= 30 / 4
