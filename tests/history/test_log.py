import shutil
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tonewheel.device.history import clock
from tonewheel.device.history.clock import current_month, stamp_sync
from tonewheel.device.history.log import Event, History, _Backup
from tonewheel.device.home import Home

DAY = 86_400
JUNE = 1_781_500_000.0  # 15 June 2026
DECEMBER = JUNE + 183 * DAY


@pytest.fixture
def set_clock(monkeypatch, tmp_path):
    monkeypatch.setattr(clock, "_BOARD", tmp_path / "board")
    monkeypatch.setattr(clock, "_SET_BY_NETWORK", tmp_path / "synchronized")
    return lambda now: monkeypatch.setattr(time, "time", lambda: now)


@pytest.fixture
def log(home):
    with History(home, write=True) as history:
        yield history


@pytest.fixture
def player(tmp_path):
    with History(Home(tmp_path / "card"), write=True) as history:
        yield history


def exchange(one, other):
    one.merge(other.everything())
    other.merge(one.everything())


def test_an_event_is_committed_with_full_sync_when_record_returns(home, log):
    event = log.record(7, "skipped", 3.5)
    assert list(History(home).events()) == [event]
    assert (log.value("PRAGMA journal_mode"), log.value("PRAGMA synchronous")) == ("wal", 3)


def test_recent_lists_listens_newest_first_without_undone_ones(log):
    log.record(1, "finished", 100)
    log.record(2, "like")
    log.record(2, "stopped", 5)
    log.undo(log.record(3, "skipped", 1))
    assert [event.track for event in log.recent(5)] == [2, 1]
    assert [event.track for event in log.recent(1)] == [2]


@pytest.mark.parametrize(
    ("steps", "liked", "banned"),
    [
        ("like", True, False),
        ("like ban", False, True),
        ("like ban unban", True, False),
        ("like ban unban undo", False, True),
        ("ban like", True, False),
        ("ban unban", False, False),
        ("like unban", True, False),
        ("ban unban ban", False, True),
        ("like ban undo", True, False),
        ("like ban undo undo undo", False, False),
        ("ban unban undo", False, True),
        ("ban finished undo", False, False),
    ],
)
def test_the_latest_verdict_that_stands_decides(log, steps, liked, banned):
    for step in steps.split():
        log.undo() if step == "undo" else log.record(1, step)
    assert (1 in log.liked(), 1 in log.banned()) == (liked, banned)


@pytest.mark.parametrize("player_time", [0.0, JUNE - 300 * DAY, JUNE + 9000 * DAY])
def test_a_verdict_overrules_those_it_knew_of_whatever_the_clocks_say(
    log, player, set_clock, player_time
):
    set_clock(JUNE)
    log.record(1, "ban")
    exchange(log, player)
    set_clock(player_time)
    player.record(1, "unban")
    player.record(2, "ban")
    exchange(log, player)
    set_clock(JUNE + 1)
    log.record(2, "unban")
    exchange(log, player)
    assert log.banned() == player.banned() == set()


def test_a_cloned_card_loses_nothing(home, tmp_path, set_clock):
    set_clock(JUNE)  # so that the two cards give their next events the same rank
    with History(home, write=True) as first:
        first.record(1, "finished")
    shutil.copytree(home.path, tmp_path / "clone")
    with History(home, write=True) as first, History(Home(tmp_path / "clone"), write=True) as clone:
        first.record(2, "finished")
        clone.record(3, "finished")
        exchange(first, clone)
        assert sorted(event.track for event in first.events()) == [1, 2, 3]
        assert list(first.events()) == list(clone.events())


copies = st.lists(
    st.builds(
        lambda sequence, rank, when, undone: Event(
            1,
            sequence,
            rank,
            sequence % 2,
            ("like", "ban", "unban")[sequence % 3],
            None,
            when,
            undone,
        ),
        st.integers(0, 6),
        st.integers(0, 3),
        st.none() | st.sampled_from([JUNE, JUNE + 9000 * DAY]),
        st.booleans(),
    )
)


@given(copies, st.randoms())
def test_merging_gives_one_result_in_any_order_and_any_number_of_times(
    tmp_path_factory, events, random
):
    nowhere = Home(tmp_path_factory.getbasetemp() / "nowhere")
    with History(nowhere) as one, History(nowhere) as other:
        assert one.merge(events) == len({event.sequence for event in events})
        other.merge(random.sample(events * 2, 2 * len(events)))
        assert list(one.everything()) == list(other.everything())


def test_sync_dates_events_once_and_counts_none_twice(log, player, set_clock):
    stamp_sync(player.home, JUNE)
    for track, wrong in enumerate([0.0, JUNE - 30 * DAY, JUNE + 9000 * DAY, 60.0]):
        set_clock(wrong)
        player.record(track, "finished", 200)
    log.merge(player.everything())
    assert player.date_undated(JUNE + 4 * DAY) == 4
    assert log.merge(player.everything()) == 0
    assert player.date_undated(JUNE + 9 * DAY) == 0
    assert [event.time for event in log.events()] == [JUNE + n * DAY for n in (1, 2, 3, 4)]


def test_a_board_believes_its_clock_only_once_the_network_has_set_it(log, set_clock, tmp_path):
    set_clock(JUNE)
    (tmp_path / "board").touch()
    assert log.record(1, "finished").time is None
    (tmp_path / "synchronized").touch()
    assert log.record(1, "finished").time == JUNE


def test_the_season_comes_from_the_last_sync_or_else_a_sound_clock(home, set_clock):
    set_clock(0.0)
    assert current_month(home) is None
    set_clock(JUNE)
    assert current_month(home) == 6
    stamp_sync(home, DECEMBER)
    assert current_month(home) == 12


def test_a_date_never_changes(log):
    event = Event(1, 1, 1, 1, "finished", 9.0, DECEMBER)
    for when in (DECEMBER, JUNE, JUNE - 2400 * DAY, DECEMBER + DAY, None):
        log.merge([event._replace(time=when)])
    assert list(log.events()) == [event]


@pytest.mark.parametrize("wrong", [JUNE - 2400 * DAY, JUNE - 100 * DAY, JUNE + 9000 * DAY])
def test_a_home_with_a_wrong_clock_dates_nothing(player, set_clock, wrong):
    stamp_sync(player.home, JUNE)
    set_clock(JUNE + DAY)
    player.record(1, "finished", 200)
    set_clock(0.0)
    player.record(2, "finished", 200)

    for now, dated in ((wrong, None), (JUNE + 3 * DAY, JUNE + 3 * DAY)):
        player.date_undated(now)
        stamp_sync(player.home, now)
        assert [event.time for event in player.events()] == [JUNE + DAY, dated]
        assert current_month(player.home) == 6


def test_two_syncs_that_agree_overrule_a_wrong_first_one(player, set_clock):
    stamp_sync(player.home, JUNE + 9000 * DAY)
    set_clock(0.0)
    player.record(1, "finished", 200)
    assert player.date_undated(DECEMBER) == 0
    stamp_sync(player.home, DECEMBER)
    assert player.date_undated(DECEMBER + DAY) == 1
    stamp_sync(player.home, DECEMBER + DAY)
    assert current_month(player.home) == 12


def test_a_clock_in_the_far_future_does_not_outrank_later_events(log, player, set_clock):
    stamp_sync(player.home, JUNE)
    set_clock(JUNE + 9000 * DAY)
    player.record(1, "ban")
    set_clock(JUNE + 2 * DAY)
    log.record(1, "unban")
    player.date_undated(JUNE + 3 * DAY)
    exchange(log, player)
    assert log.banned() == player.banned() == set()


def test_a_ban_that_0_1_0_ranked_without_a_clock_outranks_likes_before_its_sync(log, player):
    log.merge([Event(1, 1, round(1000 * JUNE), 7, "like", None, JUNE)])
    (player.home.kept / "last-sync.json").write_text(f'{{"version": 1, "time": {JUNE + 60}}}')
    player.merge([Event(2, 1, 1, 7, "ban"), Event(2, 2, 2, 8, "ban"), Event(2, 3, 3, 8, "unban")])
    player.raise_old_verdicts()
    exchange(log, player)
    player.path.unlink()
    assert log.banned() == History(player.home).banned() == {7}


def test_a_reader_does_not_take_an_event_that_arrives_meanwhile_for_a_loss(home, monkeypatch):
    with History(home, write=True) as writer:
        writer.record(1, "like")
        extent, restored = History._extent, []

        def overtaken(history):
            found = extent(history)
            if history is not writer:
                writer.record(2, "like")
            return found

        monkeypatch.setattr(History, "_extent", overtaken)
        monkeypatch.setattr(_Backup, "everything", lambda _: restored.append(True) or [])
        with History(home) as reader:
            assert reader.likes() == {1, 2}
            assert not restored
