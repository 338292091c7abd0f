"""What plays, and what the log says about it."""

import numpy as np
import pytest
import soundfile

from tests.playback.players import LENGTH, TRACKS, TRACKS_AN_ALBUM, log, of_kind, played, script
from tests.support.commands import SILENTLY, records, run
from tests.support.needs import program
from tonewheel.device.controls.remote import tell
from tonewheel.device.history.log import History
from tonewheel.device.library.catalogue import Tags, Track
from tonewheel.device.playback.commands import parse_command
from tonewheel.device.playback.session import play
from tonewheel.device.playback.state import Listen
from tonewheel.device.similarity.store import Analyses
from tonewheel.device.wheel.model import load_wheel


@pytest.mark.parametrize(
    ("listen", "exit", "outcome"),
    [
        ({"seconds": 20, "heard": 20}, "next", "skipped"),
        ({"seconds": 0, "heard": 0}, "next", "skipped"),
        ({"seconds": 150, "heard": 150}, "next", "stopped"),
        ({"seconds": 230, "heard": 230}, "next", "finished"),
        ({"seconds": 230, "heard": 230}, "other", "finished"),
        ({"seconds": 20, "heard": 20}, "other", "stopped"),
        ({"seconds": 0, "heard": 0}, "other", None),
        ({"seconds": 150, "heard": 3, "previewed": True}, "other", None),
        ({"seconds": 150, "heard": 3, "previewed": True}, "next", "skipped"),
        ({"seconds": 150, "heard": 30, "previewed": True}, "other", "stopped"),
        ({"seconds": 153, "heard": 3, "resumed_at": 150}, "next", "stopped"),
        ({"seconds": 240, "heard": 0}, "other", None),
        ({"seconds": 240, "heard": 8}, "ran out", "stopped"),
        ({"seconds": 232, "heard": 2, "previewed": True}, "next", "skipped"),
        ({"seconds": 240, "heard": 45, "previewed": True}, "ran out", "finished"),
        ({"seconds": 240, "heard": 5, "resumed_at": 235}, "ran out", None),
    ],
)
def test_the_rules_of_the_log_on_a_four_minute_track(tmp_path, listen, exit, outcome):
    track = Track(1, tmp_path, 0, None, 240, 0, False, Tags())
    assert Listen(track, **listen).outcome(exit) == outcome


def test_an_evening_is_logged(card):
    events = script("wait 22; next; wait 19; next; wait 3; turn 2; wait 1; turn 5; like; wait 11")
    assert log(card)[:5] == [
        ("finished", LENGTH),
        ("skipped", 2),
        ("finished", 19),
        ("stopped", 3),
        ("like", None),
    ]
    assert [event["kind"] for event in of_kind(events, "logged")] == [k for k, _ in log(card)]
    assert events[-1] == {"event": "ended"}


@pytest.mark.parametrize(
    ("lines", "kinds"),
    [("like;quit;ban", ["like"]), ("wait 0.2;like;next;quit", ["like", "skipped"])],
)
def test_a_caller_may_give_any_command_that_a_script_may(card, lines, kinds):
    commands = list(map(parse_command, lines.split(";")))
    play(card, output="null", input="none", first_commands=commands)
    assert [kind for kind, _ in log(card) if kind != "stopped"] == kinds
    assert sum(seconds or 0 for _, seconds in log(card)) >= 0.2 * ("wait" in lines)


def test_a_lap_plays_every_track_once(card):
    assert len(set(played(script(f"wait {TRACKS * LENGTH - 1}")))) == TRACKS


def test_turning_steps_by_track_and_previews_a_characteristic_place(card):
    events = script("goto @0; turn 3; turn -5; turn; previous; previous")
    assert played(events, "position")[-6:] == [0, 3, TRACKS - 2, TRACKS - 1, TRACKS - 2, 3]
    preview = next(event for event in of_kind(events, "playing") if event["position"] == 3)
    with Analyses(card) as analyses:
        assert preview["seconds"] == round(analyses.traits(preview["track"]).preview, 2) > 0
    assert log(card) == []


def test_zoomed_out_or_sweeping_a_detent_is_a_region(card):
    names = [region.name for region in load_wheel(card).regions()]
    assert len(names) > 1
    for lap in ("zoom 99;" + "turn 1;" * len(names), "sweep 1;" * len(names)):
        visited = [event["regions"][0] for event in of_kind(script(lap), "pointing")]
        first = names.index(visited[0])
        assert visited == names[first:] + names[:first]


def test_a_new_region_is_announced(card, tmp_path):
    program("espeak-ng")
    sounds = {}
    for announce in ("off", "tick", "speech"):
        card.settings_file.write_text(f'[play]\nannounce = "{announce}"')
        script("goto @0; wait 1; sweep 1; wait 2", output=tmp_path / "out.wav")
        sounds[announce] = soundfile.read(tmp_path / "out.wav")[0][44_100:, 0]
    lasts = {
        name: np.flatnonzero(sounds[name] != sounds["off"])[-1] / 44_100
        for name in ("tick", "speech")
    }
    assert lasts["tick"] < 0.3 < lasts["speech"]


def test_album_plays_in_track_order_and_returns_to_the_wheel(card):
    events = script(f"goto Song bw; album; wait {TRACKS_AN_ALBUM * LENGTH + 1}")
    *album, after = played(events, "title")[-TRACKS_AN_ALBUM - 1 :]
    assert album == [f"Song b{letter}" for letter in "uvwxyz"]
    assert after not in album
    assert [event["mode"] for event in of_kind(events, "controls")] == ["wheel", "album", "wheel"]


def test_a_command_in_the_last_second_changes_what_follows(card):
    upcoming = played(script("goto @0; wait 21"))[-1]
    assert played(script("goto @0; wait 19.5; like; wait 1"))[-2] != upcoming
    with History(card) as history:
        assert history.liked() == {load_wheel(card).ids[0]}
    events = script("goto Song az; album; wait 19.5; album; wait 1")
    assert of_kind(events, "controls")[-1]["mode"] == "wheel"
    assert log(card)[-2:] == [("finished", LENGTH), ("stopped", 0.5)]


def test_shuffle_stays_in_its_region_without_repeats(card):
    wheel = load_wheel(card)
    region = max(wheel.regions(), key=lambda region: region.size)
    events = script(f"shuffle {region.name}; wait {3 * region.size * LENGTH - 1}")
    positions = played(events, "position")[-3 * region.size :]
    assert set(positions) == set(wheel.span(region))
    assert len(set(positions[: region.size - 1])) == region.size - 1


def test_a_shuffle_keeps_its_filter_across_restarts(card):
    liked = set(played(script("like; turn 7; like; turn 9; like")))
    run("shuffle", "--liked", *SILENTLY, stdin="")
    assert set(played(script("next;" * 8))) == liked


def test_a_ban_holds_across_restarts_until_it_is_lifted(card):
    banned = int(load_wheel(card).ids[5])
    script("goto @5; ban")
    events = script(f"goto @4; turn 1; turn -1; wait {TRACKS * LENGTH}")
    assert played(events, "position")[-TRACKS - 3 : -TRACKS].count(5) == 0
    assert banned not in played(events)
    assert played(script("unban; goto @4; turn 1"))[-1] == banned


def test_undo_takes_back_a_skip_a_ban_a_like_and_a_turn(card):
    events = script("wait 2; next; undo; ban; undo; like; undo; turn 9; undo; undo; status")
    now = of_kind(events, "playing")[-1]
    assert now == {**of_kind(events, "playing")[0], "seconds": 2}
    assert {kind for kind, _ in log(card)} <= {"stopped"}
    assert "nothing to undo" in of_kind(events, "refused")[0]["message"]


def test_with_every_track_banned_the_player_stops_but_can_be_recovered(card):
    events = script("ban;" * TRACKS + "wait 5; unban; play; wait 1")
    assert "every track is banned" in of_kind(events, "notice")[0]["message"]
    assert log(card)[-2:] == [("unban", None), ("stopped", 1)]


def test_skips_steer_away_from_what_sounds_alike(card):
    def next_albums(leave):
        (card.kept / "history.db").unlink(missing_ok=True)
        lines = f"goto Song au; {leave}; goto Song av; {leave}; goto Song aw; {leave}; shuffle all;"
        return played(script(lines + f"wait {8 * LENGTH - 1}"), "album")[-8:]

    assert "Album 0" not in next_albums("wait 1; next")
    (card.kept / "history.db").unlink()
    after_finishing = played(script(f"goto Song au; wait {3 * LENGTH}"), "album")[-3:]
    assert "Album 0" in after_finishing


def test_play_resumes_at_the_same_second_but_never_loud(card):
    before = of_kind(script("turn 7; seek 5; volume 100; wait 2.5; status"), "playing")[-1]
    (status,) = records("status")
    assert (status["path"], status["seconds"]) == (before["path"], 7.5)
    events = script("volume 30")
    assert of_kind(events, "playing")[0] == before
    assert of_kind(events, "controls")[0]["volume"] == 70
    assert of_kind(script(""), "controls")[0]["volume"] == 30


def test_bare_commands_and_bad_lines(card):
    lines = "\ufeffvolume\r\n\n# a remark\nseek\nzoom\nshuffle\nsleep\nlouder\ngoto nowhere\nstatus"
    done = run("play", *SILENTLY, stdin=lines)
    assert done.stdout.splitlines()[-1] == "Playing shuffled, volume 70%, zoom 1, sleep in 30 min"
    assert done.stdout.splitlines()[-3].startswith("0:10/0:20")
    assert "Line 8: Unknown command 'louder'" in done.stderr
    assert "No track in the library matches 'nowhere'" in done.stderr


def test_only_where_the_knob_comes_to_rest_is_heard(card, start):
    card.settings_file.write_text("[play]\nsettle_ms = 2000")
    player = start()
    first = player.expect("playing")
    tell(card, "\n".join(["turn 2"] * 3))  # in one write, so that no pause falls between them
    player.expect("playing", position=first["position"] + 6)
    player.send("wait 1")
    assert played(player.finish(), "position") == [first["position"], first["position"] + 6]
