"""Pins whose music is renamed, retagged or lost."""

import shutil

import pytest

from tests.refresh.helpers import listen, sync, tracks
from tests.refresh.test_absent_cards import leave_free, refresh  # noqa: F401
from tests.scan.test_cue import EARLIER, SHEET, album, divide  # noqa: F401
from tests.support.audio import set_tags, write_song
from tests.support.commands import TONEWHEEL_SYNC, records, run
from tests.support.playlists import read_m3u
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.scan.run import forget_folder, scan
from tonewheel.sync.refresh.players import PlayerStore


def pin(*words):
    return records("pin", *words, program=TONEWHEEL_SYNC)


def songs(home):
    return {int(track.tags.title[5:]): track for track in tracks(home).values()}


def forget_members(home):
    """As 0.1.0 stored its pins."""
    with PlayerStore(home, write=True) as players:
        players.execute("DELETE FROM pin_members")


def assert_pins_keep(home, card, numbers):
    listen(card, tracks(card), "skipped", "skipped")
    report = sync(home, card)
    assert sorted(songs(card)) == numbers
    return report.problems


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize("change", ["rename", "retag"])
def test_an_album_pin_follows_its_album(stocked, card, change, is_old):
    pin("--album", "album 3")
    sync(stocked, card, tracks=4)
    if is_old:
        forget_members(stocked)
    folder = songs(stocked)[31].path.parent
    if change == "rename":
        folder.rename(folder.with_name("Album 3 (1959)"))
    else:
        for path in folder.iterdir():
            set_tags(path, album="Remastered")
    scan(stocked, jobs=1)
    assert assert_pins_keep(stocked, card, [31, 32, 33, 34]) == []
    pin("--remove", "--album", "song 31")
    assert pin() == []


@pytest.mark.parametrize("is_old", [False, True])
def test_a_playlist_pin_follows_its_files_and_outlives_its_list(stocked, card, tmp_path, is_old):
    first, second = songs(stocked)[11].path, songs(stocked)[52].path
    (playlist := tmp_path / "trip.m3u").write_text(f"{second}\n{first}\n")
    pin(playlist)
    sync(stocked, card, tracks=2)
    if is_old:
        forget_members(stocked)
    first.rename(first.with_name("new.flac"))
    second.parent.rename(stocked.music / "Elsewhere")
    assert assert_pins_keep(stocked, card, [11, 52]) == []
    playlist.unlink()
    for _ in range(2):
        (problem,) = assert_pins_keep(stocked, card, [11, 52])
        assert "trip.m3u" in problem and "can't be read" in problem
    listed = read_m3u(card.path / "playlists" / "Pinned trip.m3u8")
    assert listed == [songs(card)[52].path, songs(card)[11].path]
    playlist.write_text(f"{first}\nunknown.flac\n")
    (problem,) = sync(stocked, card).problems
    assert "not in the library" in problem and "unknown.flac" in problem
    assert 11 in songs(card) and 52 not in songs(card)
    playlist.unlink()
    pin("--remove", playlist)
    assert pin() == []


def test_a_playlist_moves_with_its_folder(stocked, card):
    track = songs(stocked)[21].path
    (playlist := track.with_name("best.m3u")).write_text(track.name)
    pin(playlist)
    folder = track.parent.rename(stocked.music / "Moved")
    assert sync(stocked, card, tracks=1).problems == []
    assert list(songs(card)) == [21]
    with PlayerStore(stocked) as players:
        assert players.pins() == [("playlist", str(folder / "best.m3u"))]


def test_a_pin_stays_with_a_file_whose_id_is_exchanged(stocked, card):
    original = songs(stocked)[21]
    copy = shutil.copy(original.path, stocked.music / "copy.flac")
    scan(stocked, jobs=1)
    pin(copy)
    original.path.unlink()
    assert sync(stocked, card, tracks=1).problems == []
    assert list(tracks(card)) == [original.id]
    pin("--remove", copy)


@pytest.mark.parametrize("words", [["song 31"], ["--album", "album 3"]])
def test_a_pinned_copy_outlives_its_original(stocked, card, refresh, words):  # noqa: F811
    pin(*words)
    refresh(tracks=4)
    shutil.rmtree(songs(stocked)[31].path.parent)
    for _ in range(2):
        (problem,) = refresh(prune=True).problems
        assert "Song 31" in problem and "its file is gone" in problem and 31 in songs(card)
    assert "Artist 3" in pin()[0]["label"]
    pin("--remove", *words)
    refresh(prune=True)
    assert 31 not in songs(card)


def test_a_pin_that_is_not_met_is_named_with_its_reason(stocked, card, monkeypatch):
    sync(stocked, card, tracks=1)
    for number in (11, 12, 13):
        pin(f"song {number}")
    listen(stocked, [songs(stocked)[11].id], "ban")
    for _ in range(2):
        assert sync(stocked, card).problems == [
            "Pinned track Artist 1 - Song 11: banned.",
            "Pinned track Artist 1 - Song 13: over the budget.",
        ]
    leave_free(monkeypatch, card, 100_000_000)
    assert "Song 13: no room on the card" in sync(stocked, card, tracks=5).problems[-1]


def test_a_pin_into_a_forgotten_folder_can_be_listed_and_removed(stocked):
    pin("song 11")
    pin("song 12")
    forget_folder(stocked, stocked.music)
    assert [line["label"] for line in pin()] == ["Artist 1 - Song 11", "Artist 1 - Song 12"]
    assert "Several" in run("pin", "--remove", "song", program=TONEWHEEL_SYNC, status=1).stderr
    pin("--remove", "song 11")
    assert [line["label"] for line in pin()] == ["Artist 1 - Song 12"]


def test_the_list_points_to_the_pins_of_single_players(stocked, card):
    sync(stocked, card, tracks=4, name="kitchen")
    sync(stocked, Home(card.path.with_name("car")), tracks=4)
    pin("song 11")
    pin("song 21", "--player", "kitchen")
    listed = run("pin", program=TONEWHEEL_SYNC)
    assert listed.stdout == "track    Artist 1 - Song 11\n"
    assert listed.stderr == "Pins for kitchen alone: 1. Add --player to list them.\n"
    assert len(pin("--player", "kitchen")) == 2
    assert pin("--player", "car") == pin()


def pinned_members(home):
    """Store the one pin as a sync does, and return its tracks."""
    with Library(home) as library, PlayerStore(home, write=True) as players:
        players.update_pins(library)
        (pinned,) = players.pinned(library).values()
        return list(library.tracks(pinned.tracks))


def pinned_starts(home):
    return [track.start for track in pinned_members(home) if not track.missing]


@pytest.mark.parametrize(
    ("sheets", "words", "starts"),
    [((None, SHEET), "whole", [0, 3.2, 6]), ((SHEET, EARLIER), "two", [3])],
    ids=["divided", "corrected"],
)
def test_a_pin_follows_a_file_that_is_cut_anew(home, album, sheets, words, starts):  # noqa: F811
    divide(home, album, sheets[0])
    records("--home", home.path, "pin", words, program=TONEWHEEL_SYNC)
    divide(home, album, sheets[1])
    album.parent.rename(moved := album.parent.with_name("moved"))
    scan(home, moved, jobs=1, derive=False)
    assert pinned_starts(home) == starts


@pytest.mark.parametrize(("words", "start"), [("one", 0), ("two", 3.2)])
def test_a_pinned_part_is_pinned_alone_again_once_its_sheet_is_back(home, album, words, start):  # noqa: F811
    divide(home, album)
    pin(words)
    divide(home, album, None)
    assert pinned_starts(home) == [0]
    divide(home, album)
    assert pinned_starts(home) == [start]
    divide(home, album, None)
    pin("--remove", "whole")
    assert pin() == []


def test_a_pin_follows_its_parts_if_the_whole_was_left_at_an_old_path(home, album):  # noqa: F811
    """Earlier versions moved only the present cut of a file."""
    divide(home, album, None)
    pin("whole")
    divide(home, album)
    assert pinned_starts(home) == [0, 3.2, 6]
    with Library(home, write=True) as library:
        library.execute("UPDATE tracks SET path = ? WHERE missing", [b"old.flac"])
    divide(home, album, EARLIER)
    assert pinned_starts(home) == [0, 3, 6]


@pytest.mark.parametrize("is_listed", [False, True], ids=["alone", "in a playlist"])
@pytest.mark.parametrize("was_away", [False, True], ids=["as a copy", "after an absence"])
def test_a_pinned_file_that_turns_up_divided_stays_pinned_whole(home, album, was_away, is_listed):  # noqa: F811
    divide(home, album, None)
    (playlist := album.with_suffix(".m3u")).write_text(album.name)
    pin(playlist if is_listed else "whole")
    assert pinned_starts(home) == [0]
    content = album.read_bytes()
    if was_away:
        album.unlink()
        divide(home, album, None)
    (other := album.parent / "other" / "rip.flac").parent.mkdir()
    other.write_bytes(content)
    divide(home, other)
    album.unlink(missing_ok=True)
    divide(home, other)
    for _ in range(2):
        assert pinned_starts(home) == [0, 3.2, 6]


def add_twin(home, album, sheet):  # noqa: F811
    """Copy the file to another music folder, where the library knows it as other tracks."""
    (twin := album.parent.with_name("other") / "rip.flac").parent.mkdir()
    shutil.copy(album, twin)
    divide(home, twin, sheet)
    return twin


def move_to_twin(home, album, sheet):  # noqa: F811
    twin = add_twin(home, album, sheet)
    write_song(album.with_name("left.flac"), seconds=3)  # or it would look like a lost drive
    album.unlink()
    scan(home, jobs=1, derive=False)
    return twin


@pytest.mark.parametrize("is_read", [True, False], ids=["read", "unreadable"])
@pytest.mark.parametrize(("sheet", "starts"), [(EARLIER, [0, 3, 6]), (None, [0])])
def test_a_playlist_s_pin_follows_a_twin_that_is_cut_anew(home, album, sheet, starts, is_read):  # noqa: F811
    divide(home, album, None)
    (playlist := album.with_suffix(".m3u")).write_text(album.name)
    pin(playlist)
    twin = move_to_twin(home, album, SHEET)
    assert pinned_starts(home) == [0, 3.2, 6]
    if not is_read:
        playlist.unlink()
    divide(home, twin, sheet)
    assert pinned_starts(home) == starts
    assert len(pinned_members(home)) == len(starts)


@pytest.mark.parametrize(("sheet", "starts"), [(EARLIER, [3]), (None, [0])])
def test_a_pinned_part_is_found_in_a_twin_that_is_cut_otherwise(home, album, sheet, starts):  # noqa: F811
    divide(home, album)
    pin("two")
    twin = move_to_twin(home, album, sheet)
    assert pinned_starts(home) == starts
    divide(home, twin)
    assert pinned_starts(home) == [3.2]


@pytest.mark.parametrize(
    ("sheet", "words", "starts"),
    [(None, "whole", [0, 3, 6]), (SHEET, "one", [0]), (SHEET, "two", [3])],
    ids=["whole", "first part", "second part"],
)
def test_a_pin_into_a_forgotten_folder_finds_a_divided_twin(home, album, sheet, words, starts):  # noqa: F811
    divide(home, album, sheet)
    pin(words)
    move_to_twin(home, album, EARLIER)
    forget_folder(home, album.parent)
    for _ in range(2):
        assert pinned_starts(home) == starts


@pytest.mark.parametrize("sheet", [EARLIER, None], ids=["cut otherwise", "whole"])
@pytest.mark.parametrize("is_mount_left", [False, True])
def test_a_pinned_part_waits_for_its_drive(home, album, sheet, is_mount_left):  # noqa: F811
    divide(home, album)
    pin("two")
    add_twin(home, album, sheet)
    away = album.parent.rename(album.parent.with_name("away"))
    if is_mount_left:
        album.parent.mkdir()
    scan(home, jobs=1, derive=False)
    assert pinned_starts(home) == []
    away.replace(album.parent)
    scan(home, jobs=1, derive=False)
    assert pinned_starts(home) == [3.2]


def test_a_pinned_part_prefers_its_new_rip_to_an_undivided_backup(home, album):  # noqa: F811
    divide(home, album)
    pin("two")
    add_twin(home, album, None)
    write_song(album, seconds=9)
    divide(home, album)
    assert pinned_starts(home) == [3.2]


@pytest.mark.parametrize(("before", "starts"), [(None, [0, 3.2, 6]), (SHEET, [0])])
def test_a_lost_playlist_keeps_its_repeats_when_they_are_cut_anew(home, album, before, starts):  # noqa: F811
    divide(home, album, before)
    (playlist := album.with_suffix(".m3u")).write_text(f"{album.name}\n" * 2)
    pin(playlist)
    playlist.unlink()
    divide(home, album, None if before else SHEET)
    assert pinned_starts(home) == starts * 2


def test_an_album_s_pin_waits_for_its_drive_though_a_compilation_has_one_track(stocked, tmp_path):
    (pinned,) = pin("--album", "song 11")
    before = pinned_members(stocked)
    (twin := tmp_path / "hits" / "hit.flac").parent.mkdir()
    set_tags(shutil.copy(before[0].path, twin), album="Hits")
    scan(stocked, twin.parent, jobs=1, derive=False)
    away = stocked.music.rename(tmp_path / "away")
    scan(stocked, jobs=1, derive=False)
    assert len(pinned_members(stocked)) == len(before)
    assert [line["label"] for line in pin()] == [pinned["label"]]
    away.rename(stocked.music)
    scan(stocked, jobs=1, derive=False)
    assert [track.path for track in pinned_members(stocked)] == [track.path for track in before]


def test_a_pin_follows_the_one_track_left_of_an_album_to_its_new_name(stocked):
    pin("--album", "song 11")
    left, *others = pinned_members(stocked)
    for track in others:
        track.path.unlink()
    set_tags(left.path, album="Renamed")
    scan(stocked, jobs=1, derive=False)
    assert [line["label"] for line in pin()] == ["Artist 1 - Renamed"]
