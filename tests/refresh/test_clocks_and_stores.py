"""Sync with clocks that are absent or wrong, and with stores that are lost."""

import time

import pytest

from tests.refresh.helpers import counts, events, listen, sync, tracks
from tests.support.commands import TONEWHEEL_SYNC, records, run
from tests.support.damage import damage
from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.log import History
from tonewheel.device.home import Home

DAY = 86_400
JUNE = 1_781_500_000.0  # 15 June 2026
IN_2020 = 1_590_000_000.0
NO_CLOCK = 60.0


@pytest.fixture
def clock(monkeypatch):
    def show(now):
        monkeypatch.setattr(time, "time", lambda: now)

    show(JUNE)
    return show


@pytest.fixture
def two(stocked, tmp_path, clock):
    players = [Home(tmp_path.resolve() / name) for name in "ab"]
    for player in players:
        sync(stocked, player, tracks=24)
    return players


def verdicts(home):
    with History(home) as history:
        return history.liked(), history.banned()


def dates(home):
    with History(home) as history:
        return [event.time for event in history.events()]


@pytest.mark.parametrize("home_time", [JUNE + 2 * DAY, IN_2020])
@pytest.mark.parametrize("time_of_like", [JUNE + DAY, JUNE + 400 * DAY, NO_CLOCK])
def test_a_ban_with_no_clock_outranks_a_like_from_before_its_sync(
    stocked, two, clock, time_of_like, home_time
):
    (a, b), track = two, min(tracks(stocked))
    clock(time_of_like)
    listen(a, [track], "finished", "finished", "like")
    clock(home_time)
    sync(stocked, a)
    sync(stocked, b)
    clock(NO_CLOCK)
    listen(b, [track], "ban")
    clock(JUNE + 3 * DAY)
    sync(stocked, b)
    sync(stocked, a)
    assert verdicts(stocked) == verdicts(a) == verdicts(b) == (set(), {track})


def test_it_also_outranks_a_like_that_home_hears_of_later(stocked, two, clock):
    (a, b), track = two, min(tracks(stocked))
    clock(JUNE + DAY)
    listen(a, [track], "like")
    clock(JUNE + 2 * DAY)
    sync(stocked, b)
    clock(NO_CLOCK)
    listen(b, [track], "ban")
    clock(JUNE + 3 * DAY)
    for player in (b, a):
        sync(stocked, player)
    assert verdicts(stocked) == verdicts(a) == (set(), {track})


@pytest.mark.parametrize("wrong", [IN_2020, JUNE - 300 * DAY, JUNE + 9000 * DAY])
def test_a_wrong_clock_at_home_changes_no_date(stocked, card, clock, wrong):
    sync(stocked, card, tracks=4)
    for when in (JUNE + DAY, NO_CLOCK):
        clock(when)
        listen(card, [min(tracks(card))], "finished")
    clock(wrong)
    problems = sync(stocked, card).problems
    assert dates(stocked) == dates(card) == [JUNE + DAY, None]
    assert len(problems) == 1 and "clock" in problems[0]
    clock(JUNE + 2 * DAY)
    assert sync(stocked, card).problems == []
    assert dates(stocked) == dates(card) == [JUNE + DAY, JUNE + 2 * DAY]


def test_a_like_lifts_a_ban_everywhere_but_stays_its_players_own(stocked, two):
    (a, b), track = two, min(tracks(stocked))
    for kind, on_a, on_b in (
        ("ban", (set(), {track}), (set(), {track})),
        ("like", ({track}, set()), (set(), set())),
        ("undo", (set(), {track}), (set(), {track})),
    ):
        with History(a, write=True) as history:
            history.undo() if kind == "undo" else history.record(track, kind)
        for player in (a, b, a):
            sync(stocked, player)
        assert (verdicts(a), verdicts(b)) == (on_a, on_b)
    assert events(stocked) == events(a)


def test_a_like_that_a_failed_sync_rescued_stays_its_players_own(stocked, two):
    a, b = two
    listen(a, [min(tracks(a))], "like")
    with a.lock("sync"), pytest.raises(TonewheelError, match="Another sync"):
        sync(stocked, a)
    assert events(stocked) == events(a)
    sync(stocked, a)
    sync(stocked, b)
    assert verdicts(b) == (set(), set())


@pytest.mark.parametrize("fault", ["empty", "missing", "cut short"])
@pytest.mark.parametrize(
    "store", ["home/players.db", "home/history.db", "home/library.db", "card/delivery.db"]
)
def test_a_lost_store_is_restored_and_reported(stocked, card, store, fault):
    sync(stocked, card, tracks=5)
    pinned = min(tracks(card))
    listen(card, [pinned], "skipped")
    run("pin", tracks(stocked)[pinned].path, program=TONEWHEEL_SYNC)
    sync(stocked, card)
    side, name = store.split("/")
    damage({"home": stocked, "card": card}[side].kept / name, fault)

    report = sync(stocked, card)
    assert counts(report) == (0, 0, 5)
    (problem,) = report.problems
    assert f"kept/{name}" in problem and "restored" in problem
    assert pinned in tracks(card)
    assert events(stocked) == events(card)
    assert sync(stocked, card).problems == []


def test_sync_reports_what_the_player_mended_by_itself(stocked, card):
    sync(stocked, card, tracks=5)
    listen(card, tracks(card), "finished")
    damage(card.kept / "history.db", "noise")
    listen(card, tracks(card), "stopped")

    done = run("run", card.path, program=TONEWHEEL_SYNC)
    assert done.stderr.count("kept/history.db was damaged, and was restored") == 1
    assert len(events(stocked)) == 10


@pytest.mark.parametrize("store", ["home/players.db", "card/delivery.db"])
def test_with_the_budget_lost_for_good_sync_asks_for_it(stocked, card, store):
    sync(stocked, card, tracks=5)
    side, name = store.split("/")
    home = {"home": stocked, "card": card}[side]
    for folder in (home.kept, home.backups):
        damage(folder / name, "empty")
    listen(card, tracks(card), "finished")

    for _ in range(2):
        refusal = run("run", card.path, program=TONEWHEEL_SYNC, status=1).stderr
        assert "Give --size or --tracks" in refusal
    assert (len(tracks(card)), len(events(stocked))) == (5, 5)
    (report,) = records("run", card.path, "--tracks", 5, program=TONEWHEEL_SYNC)
    assert any("no sound backup" in problem for problem in report["problems"])
    assert sync(stocked, card).problems == []
