"""Playing on by taste and mood, the radio, the queue and lists."""

import os

import pytest

from tests.playback.players import LENGTH, TRACKS, log, of_kind, played, script
from tests.support.audio import write_song
from tests.support.commands import SILENTLY, records, run
from tonewheel.device.history.log import History
from tonewheel.device.wheel.model import load_wheel

SKIP = "wait 1; next"


def judge(liked, *skipped):
    """Finish three songs of one album, and skip three of each other."""
    verdicts = [(liked, f"wait {LENGTH - 1}"), *((album, SKIP) for album in skipped)]
    return "".join(f"goto Song {a}{song}; {how};" for a, how in verdicts for song in "uvw")


def titles(events, count):
    return played(events, "title")[-count:]


def test_taste_outlasts_a_pulled_plug_with_no_clock(card, start):
    (card.kept / "last-sync.json").write_text('{"version": 1, "time": 4000000000}')
    player = start()
    player.send(judge("b", "a", "c", "d") + "next; next; status")
    for _ in range(3 + 9 + 2):
        player.expect("logged")
    player.process.kill()
    with History(card) as history:
        assert {event.time for event in history.events()} == {None}
    (card.kept / "resume.json").unlink()
    assert played(script(f"wait {3 * LENGTH - 1}"), "album")[1:] == ["Album 1"] * 2


def test_with_no_skip_or_like_or_with_learning_off_play_follows_the_wheel(card):
    def lap():
        return played(script(f"goto @0; wait {6 * LENGTH - 1}"), "position")[-6:]

    along = lap()
    assert along[0] == 0 and along == sorted(along)
    for folder in (card.kept, card.backups):
        (folder / "history.db").unlink()
    (card.kept / "resume.json").unlink()
    card.settings_file.write_text("[play]\nlearn = false")
    with History(card, write=True) as history:
        history.record(load_wheel(card).ids[-1], "like")
        history.record(load_wheel(card).ids[-2], "skipped", 1)
    assert lap() == along


def test_turning_to_a_disliked_region_plays_it_even_after_a_restart(card):
    wheel = load_wheel(card)
    region = max(wheel.regions(), key=lambda region: region.size)
    inside, outside = wheel.span(region), (region.stop + 2) % TRACKS
    skips = "".join(f"goto @{position}; {SKIP};" for position in inside[:-1])
    events = script(f"{skips} goto @{outside}; like; turn {inside[0] - outside}; wait {LENGTH}")
    assert played(events, "position")[-1] in inside
    assert set(played(script(f"wait {LENGTH}"), "position")) <= set(inside)
    assert played(script(f"{SKIP};" * 4), "position")[-1] not in inside


def test_a_track_skipped_twice_rests(card):
    events = script(f"goto Song au; {SKIP}; goto Song au; {SKIP}")
    resting = played(events)[-2]
    for mode in ("", "shuffle all;"):
        assert resting not in played(script(f"{mode} wait {(TRACKS - 2) * LENGTH}"))


@pytest.mark.parametrize("before", ["", "like;", "shuffle all;", "radio;", "album;"])
def test_what_is_up_next_plays_next(card, before):
    events = script(f"goto Song cu; {before} wait {5 * LENGTH + 1}")
    promised, kept = None, []
    for event in events:
        if event["event"] == "upcoming":
            promised = event["tracks"][0]["track"]
        elif event["event"] == "playing":
            kept.append(event["track"] == promised)
    assert kept[-5:] == [True] * 5


def test_a_radio_stays_near_its_seed_and_ends_when_told(card):
    events = script(f"radio Song cw; wait {4 * LENGTH - 1}")
    assert [title[:6] for title in titles(events, 4)] == ["Song c"] * 4
    assert of_kind(script(""), "controls")[0]["mode"] == "radio"
    events = script("radio artist 15; radio; radio; radio off; radio nobody")
    assert titles(events, 1) == ["Song by"]
    modes = [event["mode"] for event in of_kind(events, "controls")]
    assert modes == ["radio", "wheel", "radio", "wheel"]
    assert "nobody" in of_kind(events, "refused")[0]["message"]


def test_the_queue_plays_first_survives_a_restart_and_then_the_album_goes_on(card):
    events = script("goto Song au; album; queue Song dz; queue Song cu")
    assert of_kind(events, "upcoming")[-1]["queued"] == 2
    assert titles(script(f"next; wait {2 * LENGTH + 1}"), 3) == ["Song dz", "Song cu", "Song av"]
    events = script("queue album 2; queue clear; queue Album 3; wait 21")
    assert [event["queued"] for event in of_kind(events, "upcoming")][-4:] == [6, 0, 6, 5]
    assert titles(events, 1) == ["Song du"]


@pytest.mark.parametrize("back", ["undo", "previous"])
def test_going_back_loses_neither_the_queue_nor_the_album(card, back):
    queued = "goto Song au; album; queue Song dz; queue Song cu;"
    events = script(f"{queued} next; next; next; {f'{back};' * 2} wait {2 * LENGTH + 1}")
    assert titles(events, 3) == ["Song dz", "Song cu", "Song av"]
    assert of_kind(events, "controls")[-1]["mode"] == "album"
    events = script(f"{queued} next; {back}; wait {LENGTH + 1}")
    assert titles(events, 2) == ["Song au", "Song dz"]


def test_an_album_goes_on_after_a_restart_during_a_queued_track(card):
    script("goto Song au; album; queue Song du; next; wait 1")
    assert titles(script(f"wait {2 * LENGTH}"), 3) == ["Song du", "Song av", "Song aw"]


def test_a_track_that_is_banned_or_will_not_play_leaves_the_queue(card):
    events = script("goto Song au; queue Song au; queue Song cu; ban")
    assert titles(events, 1) == ["Song cu"]
    (card.music / "album 3" / "3 song.flac").unlink()
    events = script(f"goto Song bu; queue Song dz; wait {LENGTH + 1}")
    assert of_kind(events, "upcoming")[-1]["queued"] == 0


def test_a_playlist_plays_and_returns_to_the_wheel(card, tmp_path):
    songs = [card.music / f"album {n}" / "3 song.flac" for n in (3, 0, 3)]
    entries = [os.path.relpath(song, tmp_path) for song in (*songs, tmp_path / "gone.mp3")]
    (tmp_path / "Trip.M3U").write_text("\r\n".join(entries))
    events = script(f"wait {LENGTH + 5}", tmp_path / "Trip.M3U")
    assert "gone.mp3" in of_kind(events, "notice")[0]["message"]
    assert played(events, "title") == ["Song dz", "Song az"]
    events = script(f"wait {2 * LENGTH}")
    assert played(events, "title")[:2] == ["Song az", "Song dz"]
    assert [(e["mode"], e["name"]) for e in of_kind(events, "controls")] == [
        ("list", "Trip"),
        ("wheel", ""),
    ]
    (tmp_path / "other.m3u").write_text("gone.mp3")
    for name, cause in (("other.m3u", "tonewheel scan"), ("absent.m3u", "can't be read")):
        assert cause in run("play", tmp_path / name, "--output", "null", status=1).stderr


def test_the_knob_steps_through_likes_new_music_and_pinned_playlists(card):
    write_song(card.music / "late.flac", seconds=LENGTH, seed=99, title="Late")
    run("scan")
    (card.path / "playlists").mkdir()
    for name in ("Pinned Run", "Wheel", "Wheel 01 Genre 0"):
        (card.path / "playlists" / f"{name}.m3u8").write_text("../music/album 2/3 song.flac")
    assert of_kind(script("list"), "controls")[-1]["name"] == "New"  # nothing is liked yet
    events = script("list off; goto Song bv; like; goto @0; list; list +1; list; list; list -1")
    names = [event["name"] for event in of_kind(events, "controls")]
    assert names[-5:] == ["Liked", "New", "Run", "", "Run"]
    assert titles(events, 5)[:3] == ["Song bv", "Late", "Song cz"]


def test_a_mix_plays_for_its_minutes(card):
    mix = ("shuffle", "--minutes", 1.1, "--smooth", *SILENTLY)
    events = records(*mix, stdin=f"wait {3 * LENGTH + 1}")
    assert [event["mode"] for event in of_kind(events, "controls")] == ["list", "wheel"]
    assert [kind for kind, _ in log(card)] == ["finished"] * 3 + ["stopped"]


def test_a_finish_needs_real_listening(card):
    script("seek 999; wait 2; seek 19; wait 1.5; seek 19; next")
    assert [kind for kind, _ in log(card)] == ["stopped", "skipped"]


def test_a_skit_plays_only_inside_its_album(card):
    tags = {"album": "Album 0", "albumartist": "Various Artists", "tracknumber": 7}
    write_song(card.music / "album 0" / "skit.flac", seconds=4, seed=99, title="Skit", **tags)
    run("scan")
    assert "Skit" not in played(script(f"wait {(TRACKS + 2) * LENGTH}"), "title")
    assert "Skit" in played(script(f"goto Song az; album; wait {6 * LENGTH + 1}"), "title")


def test_a_search_lists_tracks(card):
    (found,) = of_kind(script("search song b 15"), "found")
    assert [track["title"] for track in found["tracks"]] == ["Song by"]
