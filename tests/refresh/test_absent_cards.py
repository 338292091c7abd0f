"""Cards that go away, fill up or hold links, by card and over the LAN."""

import errno
import itertools
import os
import shutil

import pytest

from tests.refresh.helpers import assert_consistent, counts, listen, snapshot, sync, tracks
from tests.refresh.test_lan import new_code
from tests.support.audio import write_song
from tests.support.commands import TONEWHEEL_SYNC, records, run
from tonewheel.device.delivery.link import pair
from tonewheel.device.delivery.manifest import Asked
from tonewheel.device.delivery.pull import pull
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import STAGING, Home
from tonewheel.device.progress import no_progress
from tonewheel.device.scan.run import scan
from tonewheel.sync.lan.server import lan_sync
from tonewheel.sync.refresh.plan import make_plan
from tonewheel.sync.refresh.players import PlayerStore
from tonewheel.sync.refresh.run import sync_card
from tonewheel.sync.refresh.sending import Outbox

PUT_BACK = "put the card back and sync again"


@pytest.fixture(params=["card", "lan"])
def refresh(request, stocked, card, monkeypatch):
    def by_card(progress=no_progress, **asked):
        return sync_card(stocked, card.path, Asked(**asked), progress=progress)

    def by_lan(progress=no_progress, **asked):
        return pull(card, asked=Asked(**asked), progress=progress)

    if request.param == "card":
        yield by_card
        return
    monkeypatch.setattr("tonewheel.device.delivery.link._ROUNDS", 1)
    with lan_sync(stocked) as url:
        pair(card, url, new_code(stocked))
        yield by_lan


def known(home):
    with PlayerStore(home) as players:
        (player,) = players.all()
    return player


def recorded(home):
    with PlayerStore(home) as players:
        return set(players.copies(known(home).id))


def leave_free(monkeypatch, card, free):
    """A 32 GB card that other files have filled."""

    def used():
        return sum(file.stat().st_size for file in card.music.rglob("*") if file.is_file())

    usage, room = shutil.disk_usage(card.path), used() + free
    monkeypatch.setattr(
        shutil, "disk_usage", lambda _: usage._replace(total=32 * 10**9, free=room - used())
    )


@pytest.mark.parametrize("successor", ["nothing", "mount point", "clone"])
def test_nothing_is_written_in_the_place_of_a_card(stocked, card, refresh, tmp_path, successor):
    refresh(tracks=3)
    listen(card, tracks(card), "skipped")
    away, seen = tmp_path / "away", set()

    def take_card(stage, done, total):
        """At the first step that no earlier run has reached."""
        if (stage, done) not in seen and not away.exists():
            seen.add((stage, done))
            card.path.rename(away)
            if successor == "mount point":
                card.path.mkdir()
            elif successor == "clone":
                shutil.copytree(away, card.path)
            before[:] = [set(card.path.rglob("*")), snapshot(card.path), card.path.exists()]

    for attempt in itertools.count():
        before = []
        try:
            refresh(take_card)
        except TonewheelError as error:
            assert PUT_BACK in str(error)
        else:
            break
        if successor != "clone":
            with pytest.raises(TonewheelError, match=PUT_BACK):
                refresh()
        assert snapshot(card.path) == before[1], attempt
        assert (set(card.path.rglob("*")), card.path.exists()) == (before[0], before[2])
        shutil.rmtree(card.path, ignore_errors=True)
        away.rename(card.path)
    assert not before and ("Copying", 2) in seen
    assert recorded(stocked) == tracks(card).keys() and not known(stocked).unfinished
    assert_consistent(card)


def test_a_card_lost_in_its_first_sync_at_a_place_is_awaited_there(stocked, card, tmp_path):
    sync(stocked, card, tracks=2)
    (mount := tmp_path / "mount").mkdir()
    moved = Home(card.path.rename(mount / "tonewheel").resolve())

    def unmount(*_):
        mount.rename(tmp_path / "away")
        mount.mkdir()

    for progress in (unmount, no_progress):
        with pytest.raises(TonewheelError, match=PUT_BACK):
            sync_card(stocked, moved.path, progress=progress)
        assert not list(mount.iterdir())
    assert counts(sync(stocked, moved, adopt=True, tracks=1)) == (1, 0, 0)


@pytest.mark.parametrize("free", [100_000_000, 1_100_000])
@pytest.mark.parametrize("asked", [{}, {"albums": True}, {"transcode": "none"}])
def test_a_full_card_keeps_its_music(stocked, card, monkeypatch, free, asked):
    count = 1 if "albums" in asked else 3  # too little room for any album
    sync(stocked, card, tracks=count, transcode="opus" if "transcode" in asked else "none")
    before = tracks(card).keys()
    leave_free(monkeypatch, card, free)
    report = sync(stocked, card, size=0, **asked)
    assert counts(report) == (0, 0, count) and tracks(card).keys() == before
    assert "no room" in report.problems[0]


def test_a_full_card_still_exchanges_bans_and_shrinks(stocked, card, refresh, monkeypatch):
    refresh(tracks=8)
    leave_free(monkeypatch, card, 5_000_000)
    listen(card, list(tracks(card))[:4], "skipped")
    report = refresh()
    assert len(report.removed) - 1 <= len(report.added) > 0
    listen(card, banned := list(tracks(card))[:1], "ban")
    refresh()
    assert banned[0] not in tracks(card)
    refresh(tracks=3)
    assert len(tracks(card)) == 3


@pytest.mark.parametrize("free", [10**9, 1_000_000])
def test_copies_stay_if_their_successors_fail(stocked, card, refresh, monkeypatch, free):
    refresh(tracks=5)
    banned, *skipped = tracks(card)
    listen(card, skipped, "skipped")
    listen(card, [banned], "ban")
    with monkeypatch.context() as broken:
        leave_free(broken, card, free)
        broken.setattr(Outbox, "file", lambda *_: stocked.path / "unplugged")
        report = refresh()
    assert report.unfinished and known(stocked).unfinished
    assert recorded(stocked) == tracks(card).keys() == set(skipped)
    assert not refresh().unfinished and not known(stocked).unfinished
    assert len(tracks(card).keys() - set(skipped)) == 5


def test_home_records_what_arrived(stocked, card, refresh, monkeypatch):
    monkeypatch.setattr("tonewheel.device.delivery.receive._BATCH_FILES", 2)

    def interrupt(stage, done, total):
        if (stage, done) == ("Copying", 3):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        refresh(interrupt, tracks=6)
    (listed,) = records("players", program=TONEWHEEL_SYNC)
    assert (listed["tracks"], listed["unfinished"], listed["synced"]) == (2, True, None)
    assert "unfinished" in run("players", program=TONEWHEEL_SYNC).stdout
    assert recorded(stocked) == tracks(card).keys()
    foretold = {choice.track for choice in make_plan(stocked, known(stocked)).added}
    assert {change.track.id for change in refresh().added} == foretold and len(foretold) == 4
    (listed,) = records("players", program=TONEWHEEL_SYNC)
    assert (listed["tracks"], listed["unfinished"]) == (6, False)


def test_a_pulled_card_that_stays_mounted_is_asked_for(stocked, card, monkeypatch):
    sync(stocked, card, tracks=1)

    def no_device(_):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    def pull_card(stage, done, total):
        if stage == "Copying":
            monkeypatch.setattr(os, "fsync", no_device)

    with pytest.raises(TonewheelError, match=PUT_BACK):
        sync_card(stocked, card.path, Asked(tracks=2), progress=pull_card)


def test_a_pulled_card_that_turns_read_only_is_asked_for(stocked, card, monkeypatch):
    """That is what ext4 does, while it still answers from its cache."""
    sync(stocked, card, tracks=1)

    really_open = os.open

    def open_read_only(path, flags, *args, **options):
        if flags & (os.O_WRONLY | os.O_RDWR) and str(path).startswith(str(card.path)):
            raise OSError(errno.EROFS, os.strerror(errno.EROFS))
        return really_open(path, flags, *args, **options)

    def pull_card(stage, done, total):
        if stage == "Copying":
            monkeypatch.setattr(os, "open", open_read_only)
            os.open(card.path / "copy", os.O_WRONLY | os.O_CREAT)

    with pytest.raises(TonewheelError, match=f"{PUT_BACK}.*fsck"):
        sync_card(stocked, card.path, Asked(tracks=2), progress=pull_card)


def test_the_home_of_another_library_needs_adopt(stocked, card, tmp_path):
    scan(card, write_song(tmp_path / "theirs" / "a.flac", seed=70, seconds=4).parent, jobs=1)
    before = snapshot(card.path)
    with pytest.raises(TonewheelError, match=r"another library.*--adopt"):
        sync(stocked, card)
    assert snapshot(card.path) == before
    assert counts(sync(stocked, card, adopt=True, tracks=2)) == (2, 0, 0)


def test_no_link_leads_a_sync_off_the_card(stocked, card, refresh, tmp_path):
    refresh(tracks=1)
    (outside := tmp_path / "outside" / "knowledge").mkdir(parents=True)
    for name in ("thesis.txt", ".tonewheel-partial-1", "../Wheel.m3u8"):
        (outside / name).write_text("mine")
    before, staging = snapshot(outside.parent), card.music / STAGING

    staging.symlink_to(outside.parent)
    assert counts(refresh(tracks=2)) == (1, 0, 1)

    staging.mkdir()
    (staging / "knowledge").symlink_to(outside)
    shutil.rmtree(card.path / "playlists")
    (card.path / "playlists").symlink_to(outside)
    assert "no playlists" in refresh(tracks=3).problems[0]

    def link_staged_files(stage, done, total):
        if stage == "Copying" and done == 2:
            for staged, link in zip(
                sorted(staging.glob("*-*")), (os.symlink, os.link), strict=True
            ):
                staged.unlink()
                link(outside / "thesis.txt", staged)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        refresh(link_staged_files, tracks=5)
    assert counts(refresh()) == (2, 0, 3)

    for name in ("derived", "backups", "derived/sync.lock", "kept/library.db"):
        aside = (card.path / name).rename(tmp_path / "aside")
        (card.path / name).symlink_to(outside if aside.is_dir() else outside / "thesis.txt")
        with pytest.raises(TonewheelError, match="is a link"):
            refresh()
        (card.path / name).unlink()
        aside.rename(card.path / name)
    assert snapshot(outside.parent) == before
