"""Likes and bans hold, whatever happens to the history or the wheel meanwhile."""

import os
import sqlite3

import pytest

from tests.playback.players import TRACKS, log, of_kind, played, script
from tests.support.commands import records
from tests.support.damage import damage
from tonewheel.device.history.log import History
from tonewheel.device.library.catalogue import Library
from tonewheel.device.playback.history_writer import HistoryWriter
from tonewheel.device.wheel.model import wheel_file


@pytest.mark.parametrize("lifting", ["unban", "undo"])
def test_a_ban_that_is_taken_back_leaves_the_like(card, lifting):
    events = script(f"goto @3; like; ban; {lifting}; goto @3")
    last = of_kind(events, "playing")[-1]
    assert (last["liked"], last["banned"]) == (True, False)
    assert [line["track"] for line in records("history", "--liked")] == [last["track"]]


def test_a_ban_outlasts_a_new_wheel_that_arrives_while_it_is_written(long_card, start):
    script("wait 1")
    player = start(input="keys")
    track = player.expect("playing")["track"]
    slow_card = sqlite3.connect(long_card.path / History.FILE, isolation_level=None)
    slow_card.execute("BEGIN IMMEDIATE")
    records("control", "ban")
    os.utime(wheel_file(long_card), (1, 1))
    records("control", f"goto #{track}")
    records("control", "pause")
    player.expect("controls", paused=True)
    slow_card.close()
    assert of_kind(player.events, "layout")[1:]
    assert of_kind(player.events, "playing")[-1]["banned"]


@pytest.mark.parametrize("fault", ["missing", "empty", "noise", "cut short"])
def test_a_player_with_a_lost_log_keeps_its_bans_and_goes_on_logging(card, fault):
    banned = played(script("goto @1; ban"))[1]
    before = log(card)
    damage(card.path / History.FILE, fault)
    heard = played(script("goto @0" + "; wait 1; next" * TRACKS))
    assert banned not in heard
    assert log(card)[: len(before)] == before
    assert len(log(card)) >= len(before) + TRACKS


def test_events_that_could_not_be_written_are_written_once_they_can_be(card):
    with Library(card) as library:
        first, second, *_ = library.present()
    card.kept.rename(card.path / "away")
    card.kept.touch()
    writer = HistoryWriter(card, lambda: None)
    writer.record(first, "ban")
    writer.flush()
    assert writer.unsaved_tracks() == {first.id}

    card.kept.unlink()
    (card.path / "away").rename(card.kept)
    writer.record(second, "like")
    writer.close()
    assert log(card) == [("ban", None), ("like", None)]
