"""History and likes stay with their music, whatever happens to its files and the clock."""

import shutil

import pytest

from tests.collections.users import scanned
from tests.playback.players import script
from tests.support.audio import set_tags, write_song
from tests.support.commands import records, run, starting_with
from tonewheel.device.scan.run import scan


def ids_under(folder):
    lines = [line for line in records("wheel") if line["path"].startswith(f"{folder}/")]
    return {line["path"].removeprefix(str(folder)): line["id"] for line in lines}


def like(*paths):
    script(";".join(f"goto {path}; like" for path in paths))


def liked():
    return sorted(line["path"] for line in records("history", "--liked"))


def test_history_and_likes_follow_a_renamed_and_retagged_root(home, music):
    script("wait 9; like", music)
    before = run("--json", "history").stdout
    moved = music.rename(music.with_name("moved"))
    set_tags(moved / "album/1.flac", genre="Other")
    assert scanned(moved) == (4, 0, 0, 0)
    assert run("--json", "history").stdout == before.replace(str(music), str(moved)) != before


@pytest.mark.parametrize("forget", [False, True])
def test_a_copy_takes_over_when_its_original_goes(home, music, forget):
    scanned(music)
    ids = ids_under(music)
    like(music / "album/1.flac")
    copy = shutil.copytree(music, music.with_name("copy"))
    assert scanned(copy)[0] == 8
    if forget:
        run("scan", "--forget", music)
    else:
        shutil.rmtree(music)
        assert scanned()[:2] == (4, 0)
    assert (ids_under(copy), liked()) == (ids, [str(copy / "album/1.flac")])


def test_a_copy_keeps_its_own_likes_and_can_still_be_untagged(home, music):
    original = (music / "album/0.mp3").read_bytes()
    copy = shutil.copytree(music, music.with_name("copy"))
    scan(home, music)
    scan(home, copy)
    like(copy / "album/2.ogg")
    run("tag", copy, "--write")
    away = music.rename(music.with_name("unplugged"))
    scan(home)
    run("tag", "--undo", "--write")
    assert (copy / "album/0.mp3").read_bytes() == original
    away.rename(music)
    assert (scanned(), liked()) == ((8, 0, 0, 0), [str(copy / "album/2.ogg")])


def test_deleting_a_copy_changes_no_id(home, music):
    scan(home, music)
    ids = ids_under(music)
    scan(home, copy := shutil.copytree(music, music.with_name("copy")))
    shutil.rmtree(copy)
    scan(home)
    assert ids_under(music) == ids


def test_a_clock_that_jumps_back_to_1970_keeps_the_log_in_order(home, music, tmp_path):
    script("wait 1; ban", music)
    (banned,) = records("history", "--banned")
    in_1970 = starting_with("import time; time.time = lambda: 60.0", tmp_path)
    write_song(music / "new.flac", seconds=2)
    assert scanned(env=in_1970) == (5, 1, 0, 0)
    script(f"goto #{banned['track']}; like", env=in_1970)
    verdicts = [line for line in records("history") if line["kind"] in ("ban", "like")]
    assert [(line["kind"], bool(line["time"])) for line in verdicts][1:] == [("like", False)]
    assert liked() == [banned["path"]]


def test_files_that_arrive_or_grow_during_a_scan_are_whole_after_the_next(home, music):
    growing = music / "album/1.flac"
    data = growing.read_bytes()
    growing.write_bytes(data[:20])

    def go_on_copying(stage, done, total):
        if stage == "Analysing" and done and not (music / "new.flac").exists():
            growing.write_bytes(data)
            write_song(music / "new.flac", seconds=2)

    assert scan(home, music, progress=go_on_copying).tracks == 3
    assert scanned() == (5, 2, 0, 0)


def test_a_history_that_a_power_cut_emptied_returns_from_its_backup(home, music):
    script("like", music)
    before = liked()
    (home.kept / "history.db").write_bytes(b"")
    script("wait 1")
    assert liked() == before != []
