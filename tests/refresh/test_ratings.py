"""Ratings and play counts in tags, and other tags that reach a player without their file."""

import mutagen
import pytest

from tests.refresh.helpers import listen, snapshot, sync, tracks
from tests.support.commands import SILENTLY, records
from tonewheel.device.scan.run import scan


def retag(home, tags_for):
    for track in tracks(home).values():
        file = mutagen.File(track.path)
        file.update(tags_for(track.tags.title.removeprefix("Song ")))
        file.save()
    scan(home, jobs=1)


def songs(home):
    return {track.tags.title.removeprefix("Song "): track for track in tracks(home).values()}


@pytest.mark.parametrize("best", [{"01", "02", "03"}, {"11", "32", "54"}])
def test_a_first_sync_sends_the_best_rated(stocked, card, best):
    retag(stocked, lambda song: {"rating": "5" if song in best else "1"})
    sync(stocked, card, tracks=3)
    assert set(songs(card)) == best


def test_play_counts_are_taste_and_a_bad_rating_is_not_explored(stocked, card):
    retag(stocked, lambda song: {"2": {"playcount": "40"}, "3": {}}.get(song[0], {"rating": "1"}))
    sync(stocked, card, tracks=7)
    assert {"21", "22", "23", "24"} <= set(songs(card))
    assert {song[0] for song in songs(card)} == {"2", "3"}


def test_later_verdicts_outrank_the_ratings(stocked, card):
    retag(stocked, lambda song: {"rating": "5" if song[0] == "0" else "1"})
    sync(stocked, card, tracks=3)
    skipped = set(songs(card))
    listen(card, tracks(card), "skipped", "skipped")
    listen(stocked, [songs(stocked)["51"].id], "like")
    sync(stocked, card, tracks=4)
    assert "51" in songs(card) and not skipped & set(songs(card))


def test_a_new_rating_reaches_the_player_without_the_file(stocked, card):
    sync(stocked, card, tracks=24, transcode="mp3")
    before = snapshot(card.music)
    retag(stocked, lambda song: {"rating": "5" if song[0] == "4" else "1", "playcount": "3"})
    assert sync(stocked, card).updated == 0
    assert snapshot(card.music) == before
    assert {i: t.tags for i, t in tracks(card).items()} == {
        i: t.tags for i, t in tracks(stocked).items()
    }


def test_a_player_alone_plays_on_by_the_ratings(stocked):
    retag(stocked, lambda song: {"rating": "5" if song[0] in "14" else "1"})
    play = ["--home", stocked.path, "play", *SILENTLY]
    events = records(*play, stdin="wait 22\n")
    played = [event["title"] for event in events if event["event"] == "playing"]
    assert {title[5] for title in played[-5:]} == {"1", "4"}


def test_a_joint_credit_counts_for_both_in_every_list_and_resends_nothing(stocked, card):
    retag(stocked, lambda song: {"artist": "Artist 0 & Newcomer"} if song == "01" else {})
    sync(stocked, card, tracks=24)
    retag(stocked, lambda song: {"artist": "Newcomer"} if song == "51" else {})
    assert sync(stocked, card).updated == 1
    for home in (stocked, card):
        drawn = records("--home", home.path, "shuffle", "--artist", "newcomer", "-n", 2)
        assert {row["title"] for row in drawn} == {"Song 01", "Song 51"}
        (related,) = records("--home", home.path, "related", "Artist 1", "-n", 20)
        assert len(related["similar"]) == 6  # and the duo is no seventh


def test_a_folder_of_videos_on_a_card_is_no_music_folder(stocked, card):
    sync(stocked, card, tracks=1)
    (card.path / "Videos").mkdir()
    (card.path / "Videos" / "holiday.mp4").write_bytes(b"no music")
    assert sync(stocked, card).problems == []
