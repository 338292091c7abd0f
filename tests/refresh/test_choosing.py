"""The planner on a home with made-up vectors, whose players are never there."""

import shutil
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.refresh.helpers import listen
from tests.support.derived import update_wheel
from tests.support.wheels import clustered
from tonewheel.device.delivery.manifest import Asked, Inventory, InventoryItem
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library, LibraryEntry, Tags, Track
from tonewheel.device.similarity.artists import ArtistShare, save_share
from tonewheel.device.similarity.duplicates import _FORMAT, Duplicates, duplicates_file
from tonewheel.device.similarity.model import Space
from tonewheel.device.similarity.space import save_space
from tonewheel.device.storage.arrays import save_arrays
from tonewheel.sync.refresh.plan import commit_plan, make_plan
from tonewheel.sync.refresh.players import KnownPlayer

COUNT = 600
VECTORS, STYLES = clustered(COUNT, styles=5, spread=1.2)
AUDIOBOOKS, SKITS = range(590, 600), range(560, 590)


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    """A track's ID is its row. Artists and albums have nothing to do with styles."""
    home = Home(tmp_path_factory.mktemp("made-up").resolve())
    with Library(home, write=True) as library:
        library.folders.add(home.music)
        entries = []
        for n in range(COUNT):
            genre = "Audiobook" if n in AUDIOBOOKS else ""
            tags = Tags(artist_key=f"{n // 20:02}", album_key=str(n // 5), genre=genre)
            size = 1_000_000 + 7919 * (n * n % 500)
            entries.append(
                LibraryEntry(
                    Track(
                        n,
                        home.music / f"{n}.mp3",
                        0,
                        None,
                        6 if n in SKITS else 200,
                        size,
                        False,
                        tags,
                    ),
                    1,
                    n,
                )
            )
        library.put(entries)
    save_space(home, Space.from_vectors("compact", range(COUNT), VECTORS))
    update_wheel(home)
    return home


class Away:
    def __init__(self, made_up, folder, **options):
        self.home = Home(shutil.copytree(made_up.path, folder / "home"))
        self.player, self.random = (
            KnownPlayer("id", "name", Asked(**options)),
            np.random.default_rng(0),
        )
        self.plan = make_plan(self.home, self.player, Inventory([], [], 10**10, 10**10))
        self._commit()

    def sync(self):
        self.plan = make_plan(self.home, self.player)
        self._commit()
        return {choice.track: choice.why for choice in self.plan.removed}

    def round(self, *liked):
        is_positive = self.random.random(COUNT) < np.where(np.isin(STYLES, liked), 0.85, 0.15)
        listen(self.home, [track for track in self.held if is_positive[track]], "finished")
        listen(self.home, [track for track in self.held if not is_positive[track]], "skipped")
        self.sync()
        return np.bincount(STYLES[self.held], minlength=5) / len(self.held)

    def _commit(self):
        commit_plan(self.home, self.plan)
        self.player = self.plan.player
        self.held = [choice.track for choice in (*self.plan.added, *self.plan.kept)]


@pytest.fixture
def away(made_up, tmp_path):
    return Away(made_up, tmp_path, tracks=40)


def test_the_first_fill_is_even(away):
    assert np.bincount(STYLES[away.held]) == pytest.approx(np.bincount(STYLES) / 15, abs=2)


def test_one_round_finds_the_taste_and_still_explores(away):
    away.round(2)
    chosen = [STYLES[choice.track] for choice in away.plan.added if choice.why == "taste"]
    assert np.mean(np.equal(chosen, 2)) >= 0.75
    # One for rounding, and one for a track that both queues offer.
    assert len(chosen) == pytest.approx(0.85 * len(away.plan.added), abs=2)


def test_two_tastes_live_on_and_a_new_one_is_followed(away):
    shares = [away.round(0, 3) for _ in range(10)]
    # A single round swings with the listener's luck. Exploring alone would give a style 0.02.
    assert np.mean(shares, axis=0)[[0, 3]].min() >= 0.25
    assert np.min(shares[2:], axis=0)[[0, 3]].min() >= 0.2
    assert [away.round(1) for _ in range(3)][-1][1] >= 0.6


def test_more_is_explored_while_a_taste_has_stopped_pleasing(away):
    def exploring():
        return np.mean([choice.why == "explore" for choice in away.plan.added])

    for _ in range(4):
        away.round(0)
    assert exploring() < 0.3
    away.round(1)
    assert exploring() > 0.4


def test_who_stays_and_who_goes(away):
    favourite, tired, liked, skipped, worn, banned, *unheard = away.held
    listen(away.home, [favourite, tired], "finished", "finished", "finished", "skipped")
    listen(away.home, [liked], "like", "skipped", "skipped")
    listen(away.home, [tired, skipped], "skipped")
    listen(away.home, [worn], *["finished"] * 30)
    listen(away.home, [banned], "like", "ban")
    assert away.sync() == {tired: "skipped", skipped: "skipped", worn: "worn", banned: "banned"}
    assert {favourite, liked, *unheard} <= set(away.held)


def test_a_listener_who_finishes_everything_still_gets_new_music(away):
    for _ in range(5):
        listen(away.home, away.held, "finished")
        assert len(away.sync()) >= 20


def test_unheard_tracks_give_way_slowly_once_they_had_their_chance(away):
    played = away.held[:8]
    listen(away.home, played, *["finished"] * 9)
    assert away.sync() == {}
    listen(away.home, played, "finished")
    assert Counter(away.sync().values()) == {"unplayed": 8}


def test_a_ban_covers_duplicates_and_holds_even_with_room_to_spare(made_up, tmp_path):
    away, ids = Away(made_up, tmp_path), np.arange(COUNT)
    assert len(away.held) == COUNT
    save_arrays(duplicates_file(away.home), _FORMAT, vars(Duplicates(ids, ids, ids - ids % 2)))
    listen(away.home, [7], "ban")
    assert away.sync() == {6: "banned", 7: "banned"}
    listen(away.home, [7], "unban")
    away.sync()
    assert len(away.held) == COUNT


def test_audiobooks_come_last(made_up, tmp_path):
    assert not set(Away(made_up, tmp_path, tracks=590).held) & set(AUDIOBOOKS)


def test_taste_spreads_to_the_artist_and_to_related_ones(away):
    web = np.eye(30, dtype=np.float32)
    web[17] = web[4]
    texts = [(str(n), f"{n:02}", []) for n in range(30)]
    save_share(away.home, ArtistShare.of(texts, web, np.full((30, 1), -1), np.zeros((30, 1)), 1))
    listen(away.home, [track for track in range(80, 95) if track not in away.held], "finished")
    listen(away.home, away.held, "skipped")
    away.sync()
    artists = Counter(track // 20 for track in away.held)
    assert artists[17] >= 5 and artists[4] >= 4


def test_what_copies_take_beyond_their_size_moves_no_music(made_up, tmp_path):
    away = Away(made_up, tmp_path)
    first = make_plan(away.home, away.player, Inventory([], [], 10**9, 10**9))
    commit_plan(away.home, first)
    with Library(away.home) as library:
        copies = [
            InventoryItem(t.id, "", t.size) for t in library.tracks(c.track for c in first.added)
        ]
    for overhead in (0, 40_000):
        free = 10**9 - sum(copy.size + overhead for copy in copies)
        assert 20_000_000 < free < 50_000_000
        second = make_plan(away.home, first.player, Inventory(copies, [], free, 10**9))
        assert second.added == second.removed == []


EVENTS = st.sampled_from(["finished", "finished", "skipped", "like", "ban", "stopped"])
WISHES = st.sampled_from([{"tracks": 12}, {"size": 40_000_000}, {"tracks": 585}])


@settings(max_examples=15)
@given(WISHES, st.booleans(), st.lists(st.lists(st.tuples(st.integers(0, 30), EVENTS)), max_size=3))
def test_a_second_sync_changes_nothing(made_up, tmp_path_factory, options, albums, rounds):
    away = Away(made_up, tmp_path_factory.mktemp("twice"), albums=albums, **options)
    for heard in rounds:
        for index, kind in heard:
            listen(away.home, [away.held[index % len(away.held)]], kind, kind)
        away.sync()
        assert len(away.held) <= options.get("tracks", COUNT)
        assert away.sync() == {} and away.plan.added == []


def test_skips_stay_rare_when_the_liked_style_has_run_out(made_up, tmp_path):
    """A skit is always finished, since it is over too soon. Twenty weeks hear the style 5 times."""
    away, liked_shares = Away(made_up, tmp_path, tracks=40), []
    for _ in range(20):
        liked_shares.append(np.mean(STYLES[list(away.held)] == 0))
        listen(away.home, SKITS, "finished")
        away.round(0)
        assert not set(away.held) & set(SKITS)
        assert all(STYLES[c.track] == 0 for c in away.plan.added if c.why == "again")
        assert not away.sync() and not away.plan.added
    assert liked_shares[0] < 0.35 and min(liked_shares[3:]) > 0.7
