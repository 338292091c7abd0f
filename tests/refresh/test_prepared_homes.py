"""A home that was set up for a player, and waits for its first music."""

import shutil
from contextlib import ExitStack
from functools import partial

import pytest

from tests.refresh.helpers import assert_consistent, counts, snapshot, sync
from tests.refresh.test_lan import new_code
from tests.support.audio import write_song
from tests.support.models import musicnn_archive
from tonewheel.device.delivery.link import pair
from tonewheel.device.delivery.manifest import Asked
from tonewheel.device.delivery.pull import pull
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.scan.run import scan
from tonewheel.device.similarity.musicnn.release import install_network
from tonewheel.device.similarity.space import load_space
from tonewheel.sync.lan.server import lan_sync
from tonewheel.sync.web.guard import Guard


@pytest.fixture(scope="module")
def network_file(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("network"))
    install_network(home, musicnn_archive())
    return home.network_file


def prepare(card):
    for folder in (card.music, card.kept, card.derived, card.path / "lost+found"):
        folder.mkdir(parents=True)
    card.settings_file.write_text("[play]\nstart_volume = 40\n")
    (card.derived / "player.lock").touch()


@pytest.mark.parametrize("way", ["card", "lan"])
@pytest.mark.parametrize(
    "state",
    [
        *("empty", "litter", "linked", "linked scanned", "scanned", "running", "remote"),
        *("copied", "copied scanned running", "installed", "installed scanned running"),
    ],
)
def test_sync_fills_it(stocked, card, tmp_path, monkeypatch, request, way, state):
    prepare(card)
    if "litter" in state:
        (card.music / "lost+found").mkdir()
        (card.music / ".DS_Store").touch()
    if "linked" in state:
        card.music.symlink_to(card.music.rename(tmp_path / "other disk"))
    if "remote" in state:
        Guard.for_host(card, "localhost", token=True)
    if "copied" in state:
        shutil.copy(request.getfixturevalue("network_file"), card.network_file)
    if "installed" in state:
        install_network(card, musicnn_archive())
    if "scanned" in state:
        scan(card, jobs=1, early=True)
    monkeypatch.setattr("tonewheel.device.delivery.link._ROUNDS", 1)
    with ExitStack() as stack:
        if "running" in state:
            stack.enter_context(card.lock("player"))
        if way == "card":
            assert counts(sync(stocked, card, tracks=3, dry_run=True)) == (3, 0, 0)
            refresh = partial(sync, stocked, card, tracks=3)
        else:
            pair(card, stack.enter_context(lan_sync(stocked)), new_code(stocked))
            refresh = partial(pull, card, asked=Asked(tracks=3))
        report = refresh()
        assert (counts(report), report.problems) == ((3, 0, 0), [])
        if "installed" in state:  # the player hears with its network, which home doesn't use
            assert scan(card, jobs=1).analysed == 3
            assert counts(refresh()) == (0, 0, 3)
            assert load_space(card).measure == "learned"
    assert "start_volume" in card.settings_file.read_text()
    if "linked" not in state:
        (card.music / ".DS_Store").unlink(missing_ok=True)
        assert_consistent(card)


@pytest.mark.parametrize("name", ["music/a.flac", "music/Live/a.flac", "kept/a.flac", "a.flac"])
def test_one_with_other_files_still_needs_adopt(stocked, card, name):
    prepare(card)
    write_song(card.path / name, seconds=4)
    before = snapshot(card.path)
    with pytest.raises(TonewheelError, match="--adopt"):
        sync(stocked, card)
    assert snapshot(card.path) == before


def test_one_whose_music_is_on_an_absent_disk_is_refused(stocked, card, tmp_path):
    card.path.mkdir()
    card.music.symlink_to(tmp_path / "away")
    with pytest.raises(TonewheelError, match="--adopt"):
        sync(stocked, card)


def test_a_library_whose_music_is_away_is_no_waiting_player(stocked, card):
    prepare(card)
    song = write_song(card.music / "a.flac", seed=70, seconds=4)
    scan(card, jobs=1)
    song.unlink()
    scan(card, jobs=1)
    with pytest.raises(TonewheelError, match="another library"):
        sync(stocked, card)


def test_one_in_the_place_of_an_absent_card_is_refused(stocked, card, tmp_path):
    sync(stocked, card, tracks=2)
    card.path.rename(tmp_path / "away")
    prepare(card)
    with pytest.raises(TonewheelError, match="put the card back"):
        sync(stocked, card)
