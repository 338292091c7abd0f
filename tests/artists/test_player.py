"""The player's share beside sound. Here all bands sound alike, and only the web differs."""

import os
import shutil
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.artists.world import BANDS, learn, page, pages
from tests.refresh.helpers import sync
from tests.support.audio import write_song
from tests.support.commands import TONEWHEEL_SYNC, records, run
from tests.support.derived import update_space
from tonewheel.device.delivery.inventory import copy_artists
from tonewheel.device.history.log import Event, History
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.listing import update_listing
from tonewheel.device.library.names import artist_key
from tonewheel.device.scan.run import scan
from tonewheel.device.similarity.artists import fits_genres, load_share, share_file
from tonewheel.device.similarity.related import RelatedArtists, by_mean_rank
from tonewheel.device.similarity.similar import searching
from tonewheel.device.wheel.model import load_wheel
from tonewheel.sync.artists.build import update_knowledge
from tonewheel.sync.artists.discovery import discover

SCENE = {band: scene for scene, bands in BANDS.items() for band in bands}


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alike")
    for seed, band in enumerate([*SCENE, "Nobody Knows"] * 2):
        tags = {"artist": band, "title": f"Song {chr(65 + seed % 26) * (seed + 1)}"}
        write_song(folder / "music" / f"{seed}.flac", seed=seed, seconds=6, **tags)
    scan(Home(folder / "home"), folder / "music", jobs=1)
    return folder / "home"


@pytest.fixture
def library(scanned, home):
    shutil.copytree(scanned, home.path)
    with Library(home) as opened:
        return {track.id: track.tags.artist for track in opened.present()}


def alike(pairs):
    """The share of pairs of different bands that are of one scene."""
    return np.mean([SCENE.get(a) == SCENE.get(b) for a, b in pairs if a != b])


def test_mean_rank():
    web = np.array([0.1, np.nan, 0.2, 0.9, 0.8], np.float32)
    assert by_mean_rank(web, 0).tolist() == [0, 1, 2, 3, 4]
    assert by_mean_rank(web, 0.5).tolist() == [3, 1, 0, 2, 4]
    assert by_mean_rank(web, 1).tolist() == [3, 1, 4, 2, 0]


def test_the_web_cannot_bury_what_sounds_nearest():
    worst_first = np.arange(1000, dtype=np.float32)
    assert 0 in by_mean_rank(worst_first, 0.5)[:5]


def test_sliders_can_stand_in_for_the_web_s_verdict(home, library):
    knowledge = learn(home, pages())
    sliders = knowledge.topic_weights(knowledge.named("Blue Lantern"))
    like = RelatedArtists(home).like("Cold Relay", 99, 1, knowledge.topic_similarity(sliders))
    assert next(each.name for each in like if each.covered) == "Blue Lantern"


@given(st.lists(st.sampled_from([0, 0.5, 1, np.nan]), max_size=20), st.floats(0, 1))
def test_without_web_data_a_candidate_keeps_its_rank(scores, weight):
    web = np.array(scores, np.float32)
    order = by_mean_rank(web, weight)
    assert sorted(order) == list(range(len(web)))
    assert np.array_equal(order[np.isnan(web)], np.flatnonzero(np.isnan(web)))


def test_similar_tracks_follow_the_web_unless_raw(home, library):
    def lists(raw):
        with searching(home, raw) as search:
            return {seed: search.around([seed], 3) for seed in library}

    def agreement(found):
        return alike((library[seed], n.track.tags.artist) for seed in found for n in found[seed])

    raw, before = lists(True), lists(False)
    learn(home, pages())
    after = lists(False)
    assert lists(True) == raw
    assert agreement(after) > agreement(before) + 0.2
    assert all(after[seed] == before[seed] for seed in library if library[seed] not in SCENE)
    home.settings_file.write_text("[artists]\nweb_weight = 0")
    assert lists(False) == before


@pytest.mark.cold
def test_related_artists(home, library):
    def related(*options):
        (line,) = records("related", "lion", "orchad", "-n", 99, *options)
        assert line["artist"] == "Lion Orchard"
        return [each["artist"] for each in line["similar"]]

    by_sound = related()
    learn(home, pages())
    by_web = related("--web-weight", 1)
    assert by_web.index("Nobody Knows") == by_sound.index("Nobody Knows")
    assert [SCENE[band] for band in by_web if band in SCENE][:3] == ["reggae"] * 3
    assert [each.name for each in RelatedArtists(home).like("Lion Orchard", 99, 0)] == by_sound
    assert "No artist in the library" in run("related", "Queen", status=1).stderr


def test_new_knowledge_regroups_and_names_the_wheel(home, library):
    def agreement():
        return alike(pairwise(library[track] for track in load_wheel(home).ids))

    before = agreement()
    home.settings_file.write_text("[artists]\nweb_weight = 0.7")
    learn(home, pages())
    assert agreement() > before + 0.3
    assert set(load_wheel(home).ids) == set(library)
    assert "reggae" in run("regions").stdout.lower()


def test_related_leaves_out_absent_artists(home, library):
    with Library(home, write=True) as opened:
        opened.mark_missing(track for track, band in library.items() if band != "Cold Relay")
    update_space(home)
    assert RelatedArtists(home).like("Cold Relay") == []


def test_a_player_gets_only_its_own_artists(home, tmp_path):
    whole, player = learn(home, pages()).share, Home(tmp_path / "player")
    keys = sorted(map(artist_key, ["Grave Anvil", "Iron Vulture", "Smoke Alley"]))
    copy_artists(home, player, [*keys, "stranger"])
    part = load_share(player)
    assert list(part.keys) == keys
    assert part.words(0) == whole.words(whole.row(keys[0]))
    assert np.array_equal(
        part.similarity(0, np.array([1, 2])),
        whole.similarity(whole.row(keys[0]), whole.rows(keys[1:])),
    )
    copy_artists(home, player, ["stranger"])
    assert not share_file(player).exists()


@pytest.mark.parametrize("pages_first", [False, True])
@pytest.mark.parametrize(
    ("tags", "is_taken"),
    [
        ({}, False),
        ({"genre": "Electronic", "title": "Sunshine"}, False),
        ({"genre": "Reggae"}, True),
        ({"title": "Salt Road (Remaster)"}, True),
        ({"artist": "MOTH"}, True),
    ],
)
def test_a_loose_match_of_names_needs_support(home, tmp_path, tags, is_taken, pages_first):
    write_song(
        tmp_path / "music/a.flac", seconds=6, **{"artist": "The Moth", "title": "Fire"} | tags
    )
    steps = [
        lambda: scan(home, tmp_path / "music", jobs=1),
        lambda: learn(home, [page("Moth", "reggae", 'Sunshine came with "Salt Road".')]),
    ]
    for step in reversed(steps) if pages_first else steps:
        step()
    if not is_taken:
        assert load_share(home).row("moth") is None
        assert "reggae" not in load_wheel(home).regions_at(0)[0].name.lower()
    knowledge = update_knowledge(home)
    assert (load_share(home).row("moth") is not None) == is_taken
    assert (knowledge.named("The Moth") is not None) == is_taken
    assert knowledge.genre(knowledge.named("Moth")) == "reggae"
    copy_artists(home, player := Home(tmp_path / "player"), ["moth"])
    assert share_file(player).exists() == is_taken


@pytest.mark.parametrize(
    ("style", "tag", "fits"),
    [
        ("hardcore hip hop", "Hardcore", False),
        ("alternative country", "Alternative", False),
        ("progressive house", "Progressive", False),
        ("alternative", "Alternative Hip-Hop", False),
        ("alternative rock", "Alternative", True),
        ("hardcore", "Hardcore", True),
        ("hardcore hip hop", "Hip-Hop", True),
    ],
)
def test_a_shared_adjective_is_no_shared_genre(style, tag, fits):
    assert fits_genres([style], [tag]) == fits


def test_the_library_s_artist_is_not_taken_for_a_longer_name(home, tmp_path):
    learn(home, [page("Moth Supply", "jazz")])
    assert records("artist", "Moth", program=TONEWHEEL_SYNC)[0]["artist"] == "Moth Supply"
    write_song(tmp_path / "music/a.flac", seconds=6, artist="Moth")
    scan(home, tmp_path / "music", jobs=1)
    done = run("artist", "Moth", program=TONEWHEEL_SYNC, status=1)
    assert "Did you mean Moth Supply?" in done.stderr


def test_discoveries_follow_the_taste(home, library):
    knowledge = learn(home, [*pages(), *(page(f"New {scene}", scene) for scene in BANDS)])
    assert discover(home, knowledge) == []
    with History(home, write=True) as history:
        for track, band in library.items():
            if SCENE.get(band) in ("jazz", "metal"):
                history.record(track, "like" if SCENE[band] == "jazz" else "ban")
    found = records("artists", "discover", program=TONEWHEEL_SYNC)
    assert found[0]["artist"] == "New jazz"
    assert found[0]["because"] and set(found[0]["because"]) <= set(BANDS["jazz"])
    assert not {each["artist"] for each in found} & {*SCENE, "New metal"}


def test_ratings_in_the_tags_lead_to_discoveries_unless_banned_however_long_ago(home, library):
    knowledge = learn(home, [*pages(), *(page(f"New {scene}", scene) for scene in BANDS)])
    with Library(home, write=True) as opened:
        jazz = [track for track in opened.present() if SCENE.get(track.tags.artist) == "jazz"]
        opened.retag({track.id: replace(track.tags, stars=5) for track in jazz})
        update_listing(opened, lambda _: None, np.array(sorted(library)), 0)
    assert [each.artist.name for each in discover(home, knowledge, 1)] == ["New jazz"]
    with History(home, write=True) as history:
        kinds = [(track.id, "ban") for track in jazz] + [(1, "finished")] * 20_000
        history.merge(Event(1, n, n, *each) for n, each in enumerate(kinds, 1))
    assert discover(home, knowledge, 1) == []


@pytest.mark.parametrize("is_scanned", [False, True])
def test_a_sync_makes_a_damaged_share_again_for_the_player(home, library, tmp_path, is_scanned):
    learn(home, pages())
    sync(home, card := Home(tmp_path / "card"), tracks=8)
    sent = list(load_share(card).keys)
    os.truncate(share_file(home), 50)
    if is_scanned:
        scan(home, jobs=1)
    assert sync(home, card).problems == []
    assert list(load_share(card).keys) == sent
