import shutil

import pytest

from tests.playback.servers import Mpd
from tests.refresh.helpers import listen, snapshot, sync, tracks
from tests.support.audio import write_song
from tests.support.commands import TONEWHEEL_SYNC, records, run
from tests.support.playlists import read_m3u
from tonewheel.device.derived import rename_region
from tonewheel.device.errors import TonewheelError
from tonewheel.device.scan.run import scan
from tonewheel.device.wheel.model import load_wheel
from tonewheel.sync.refresh.players import Pin, PlayerStore
from tonewheel.sync.refresh.playlists import update_playlists


@pytest.fixture
def folder(stocked):
    return stocked.music / "Lists"


def by(home, style):
    return sorted(id for id, t in tracks(home).items() if t.tags.artist == f"Artist {style}")


def listed(home, path):
    ids = {track.path: id for id, track in tracks(home).items()}
    return [ids[entry] for entry in read_m3u(path)]


@pytest.mark.cold
def test_regions_liked_and_for_you(stocked, folder):
    loved, hated = by(stocked, 0), by(stocked, 3)
    listen(stocked, loved[:2], "finished", "like")
    listen(stocked, [id for style in (1, 2, 4) for id in by(stocked, style)[:3]], "skipped")
    listen(stocked, hated[:1], "like", "ban")
    lines = records("playlists", folder, "-n", 2, program=TONEWHEEL_SYNC)
    assert {line["playlist"] for line in lines} == set(map(str, folder.iterdir()))
    assert sorted(listed(stocked, folder / "Liked.m3u")) == loved[:2]
    for_you = listed(stocked, folder / "For you.m3u")
    assert for_you and set(for_you) <= set(loved[2:])
    in_regions = [id for path in folder.glob("Wheel *") for id in listed(stocked, path)]
    assert sorted(in_regions) == sorted(tracks(stocked).keys() - {hated[0]})

    before = snapshot(folder)
    again = run("playlists", folder, "-n", 2, program=TONEWHEEL_SYNC).stdout
    assert snapshot(folder) == before and "written" not in again

    stocked.settings_file.write_text('[wheel]\nexclude_folders = ["Artist 0"]')
    update_playlists(stocked, folder)
    assert not {id for path in folder.iterdir() for id in listed(stocked, path)} & set(loved)


def test_only_our_own_untouched_files_change(stocked, folder):
    folder.mkdir()
    (folder / "Liked.m3u").write_text("mine.flac\n")
    listen(stocked, by(stocked, 0), "like")
    update_playlists(stocked, folder)
    first, second, *_ = sorted(folder.glob("Wheel *"))
    shutil.copy(first, folder / "A copy.m3u")
    second.write_bytes(second.read_bytes() + b"more.flac\n")
    theirs = {path: old for path, old in snapshot(folder).items() if path != first}
    for number, region in enumerate(load_wheel(stocked).regions()[:2]):
        rename_region(stocked, region.name, f"AC/DC: {number}")
    report = update_playlists(stocked, folder)
    assert not first.exists() and len(list(folder.glob("Wheel 0? AC_DC*"))) == 2
    assert theirs.items() <= snapshot(folder).items()
    assert report.problems == [f"{folder}/Liked.m3u is yours or was edited, so it stays as it is."]


def test_a_pinned_list_is_neither_replaced_nor_removed(stocked, folder):
    listen(stocked, by(stocked, 0), "like")
    update_playlists(stocked, folder)
    with PlayerStore(stocked, write=True) as players:
        players.pin(Pin("playlist", str(folder / "Liked.m3u")))
    for banned in (by(stocked, 0)[:1], by(stocked, 0)):
        listen(stocked, banned, "ban")
        assert "pinned" in update_playlists(stocked, folder).problems[0]
        assert sorted(listed(stocked, folder / "Liked.m3u")) == by(stocked, 0)


def test_one_player_s_likes(stocked, card, folder):
    sync(stocked, card, tracks=4, name="Kitchen")
    sync(stocked, other := type(card)(card.path.with_name("other")), tracks=4)
    listen(card, (mine := list(tracks(card))[:1]), "like")
    listen(other, (theirs := list(tracks(other).keys() - set(mine))[:1]), "like")
    sync(stocked, card)
    sync(stocked, other)
    for player, liked in [(None, mine + theirs), ("kitchen", mine)]:
        update_playlists(stocked, folder, player=player)
        assert sorted(listed(stocked, folder / "Liked.m3u")) == sorted(liked)


def test_an_absent_drive_empties_nothing(stocked, tmp_path):
    update_playlists(stocked, folder := tmp_path / "lists")
    before = snapshot(folder)
    stocked.music.rename(tmp_path / "away")
    for _ in range(2):
        with pytest.raises(TonewheelError, match="is not there"):
            update_playlists(stocked, folder)
        scan(stocked, jobs=1)
    assert snapshot(folder) == before


def test_bad_folders_and_an_empty_home(stocked, tmp_path):
    (tmp_path / "file").touch()
    for target in (tmp_path / "file", tmp_path / "unmounted" / "lists"):
        assert "no folder" in run("playlists", target, program=TONEWHEEL_SYNC, status=1).stderr
    empty = ("--home", tmp_path / "new", "playlists", tmp_path / "lists")
    assert "tonewheel scan" in run(*empty, program=TONEWHEEL_SYNC, status=1).stderr


def test_mpd_loads_them_from_the_music_and_from_its_own_folder(stocked, folder, tmp_path):
    write_song(stocked.music / "#1 Björk: 100%" / "- é.flac", 7, seconds=4)
    scan(stocked, jobs=1)
    listen(stocked, tracks(stocked), "like")
    (own := tmp_path / "mpd").mkdir()
    for place in (folder, own, stocked.music):
        update_playlists(stocked, place)
    expected = [str(path.relative_to(stocked.music)) for path in read_m3u(folder / "Liked.m3u")]
    assert len(expected) == 25 and str(stocked.music) not in (folder / "Liked.m3u").read_text()
    with Mpd(own, stocked.music) as server:
        assert "Liked" in [each["playlist"] for each in server.ask("listplaylists")]
        assert "Lists/Liked.m3u" in [each.get("playlist") for each in server.ask("lsinfo", "Lists")]
        for name in ("Liked", "Lists/Liked.m3u", "Liked.m3u"):
            server.ask("clear")
            server.ask("load", name)
            assert [song["file"] for song in server.ask("playlistinfo")] == expected, name
