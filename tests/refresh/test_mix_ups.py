"""Cards, homes and budgets that are not what the user thinks they are."""

import shutil

import pytest

from tests.refresh.helpers import assert_consistent, counts, events, listen, snapshot, sync, tracks
from tests.support.audio import write_song
from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.log import History
from tonewheel.device.home import Home
from tonewheel.device.scan.run import scan
from tonewheel.device.wheel.model import load_wheel


@pytest.fixture
def second_home(tmp_path):
    home = Home(tmp_path.resolve() / "second")
    for seed in range(3):
        write_song(home.music / f"{seed}.flac", seed=50 + seed, seconds=4)
    scan(home, jobs=1)
    return home


def test_home_and_target_the_wrong_way_round(stocked, card, second_home):
    sync(stocked, card, tracks=3)
    before = snapshot(stocked.path)
    with pytest.raises(TonewheelError, match="Exchange --home"):
        sync(card, stocked, adopt=True)
    with pytest.raises(TonewheelError, match="players of its own"):
        sync(second_home, stocked)
    assert snapshot(stocked.path) == before
    assert counts(sync(second_home, stocked, adopt=True)) == (3, 0, 0)


@pytest.mark.parametrize("folder", ["Backups", "backups", "kept", "derived"])
def test_a_folder_named_like_ours_is_not_taken_over(stocked, card, folder):
    (card.path / folder).mkdir(parents=True)
    (card.path / folder / "taxes.txt").write_text("mine")
    with pytest.raises(TonewheelError, match="--adopt"):
        sync(stocked, card)


@pytest.mark.parametrize("budget", [{"size": 8000}, {"tracks": 3, "albums": True}])
def test_a_budget_that_holds_nothing_is_refused(stocked, card, budget):
    sync(stocked, card, tracks=4)
    listen(card, tracks(card), "skipped")
    before = snapshot(card.music)
    with pytest.raises(TonewheelError, match="fits the budget"):
        sync(stocked, card, **budget)
    assert snapshot(card.music) == before
    assert events(stocked) == events(card)
    assert counts(sync(stocked, card)) == (4, 4, 0)


@pytest.mark.parametrize("place", ["music/Mine/a.flac", "From Ann/Live/a.flac"])
def test_music_copied_into_any_folder_comes_and_goes(stocked, card, place):
    sync(stocked, card, tracks=2)
    own = write_song(card.path / place, seed=99, seconds=4)
    assert counts(sync(stocked, card)) == (0, 0, 2)
    (track,) = (id for id, track in tracks(card).items() if track.path == own)
    assert track in load_wheel(card).ids
    own.unlink()
    for folder in ("music", "From Ann"):
        shutil.rmtree(card.path / folder, ignore_errors=True)
    assert counts(sync(stocked, card)) == (2, 0, 0)
    assert sorted(load_wheel(card).ids) == sorted(tracks(card)) and track not in tracks(card)


def test_a_cloned_card_loses_and_doubles_no_history(stocked, card, tmp_path):
    sync(stocked, card, tracks=6)
    first, second, third, *_ = tracks(card)
    listen(card, [first], "skipped")
    clone = Home(shutil.copytree(card.path, tmp_path.resolve() / "clone"))
    listen(card, [second], "skipped")
    listen(clone, [third], "skipped")
    for player in (card, clone, card):
        sync(stocked, player)
        assert_consistent(player)
    assert sorted(event[2] for event in events(stocked)) == sorted([first, second, third])
    assert tracks(card).keys() == tracks(clone).keys()


def test_two_homes_leave_each_others_copies_alone(stocked, card, second_home):
    sync(stocked, card, tracks=4)
    listen(card, tracks(card), "skipped")
    report = sync(second_home, card)
    assert counts(report) == (3, 0, 4)
    assert "another home" in report.problems[0]
    assert counts(sync(stocked, card, tracks=7)) == (4, 4, 3)
    assert events(stocked) == events(second_home) == events(card)
    assert_consistent(card)


def test_a_moved_collection_copies_nothing(stocked, card, tmp_path):
    sync(stocked, card, tracks=4)
    before = snapshot(card.music)
    scan(stocked, stocked.music.rename(tmp_path / "moved"), jobs=1)
    report = sync(stocked, card)
    assert (*counts(report), report.problems) == (0, 0, 4, [])
    assert snapshot(card.music) == before


def test_players_do_not_nest_by_accident(stocked, card):
    sync(stocked, card, tracks=2)
    inner = Home(card.path / "tonewheel")
    with pytest.raises(TonewheelError, match="inside a player"):
        sync(stocked, inner)
    sync(stocked, inner, tracks=3, adopt=True)
    sync(stocked, card)
    assert len(tracks(card)) == 2


def test_a_dry_run_leaves_what_a_power_cut_left(stocked, card, tmp_path):
    sync(stocked, card, tracks=3)
    with History(card, write=True) as history:
        history.record(next(iter(tracks(card))), "skipped")
        cut = Home(shutil.copytree(card.path, tmp_path.resolve() / "cut"))
    log = cut.kept / "history.db-wal"
    before = snapshot(cut.path), log.read_bytes()
    assert counts(sync(stocked, cut, dry_run=True)) == (1, 1, 2)
    assert (snapshot(cut.path), log.read_bytes()) == before


def test_faulty_settings_do_not_hold_up_the_history(stocked, card):
    sync(stocked, card, tracks=2)
    listen(card, tracks(card), "finished")
    stocked.settings_file.write_text("[sync]\nexplore = 15\n")
    with pytest.raises(TonewheelError, match="explore"):
        sync(stocked, card)
    assert events(stocked) == events(card)
