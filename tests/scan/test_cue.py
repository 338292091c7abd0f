import contextlib
import os
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.audio import song, write_audio
from tests.support.commands import records
from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.log import History
from tonewheel.device.home import Home
from tonewheel.device.library import cue
from tonewheel.device.library.catalogue import Library
from tonewheel.device.scan.run import scan

SHEET = """REM DATE 1999
PERFORMER "Björk"
TITLE "Début"
FILE "C:\\Rips\\Album.wav" WAVE
  TRACK 01 AUDIO
    TITLE "One"
    INDEX 01 00:00:00
  TRACK 02 AUDIO
    TITLE "Two "quoted""
    PERFORMER "Guest"
    INDEX 00 00:02:00
    INDEX 01 00:03:15
  TRACK 03 AUDIO
    INDEX 01 00:06:00
"""
TRACKS = [
    (0, 3.2, "Björk", "One"),
    (3.2, 6, "Guest", 'Two "quoted"'),
    (6, None, "Björk", "Track 3"),
]


@pytest.fixture
def album(tmp_path):
    samples = np.vstack([song(style, seconds=3) for style in (1, 4, 5)])
    return write_audio(tmp_path / "music/album.flac", samples, 22_050, title="Whole", genre="Pop")


def listed(home, path):
    with Library(home) as library:
        return [(t.start, t.stop, t.tags.artist, t.tags.title) for t in library.at(path)]


@pytest.mark.parametrize(
    "saved",
    [
        SHEET.encode(),
        SHEET.replace("\n", "\r\n").encode("cp1252"),
        SHEET.replace("\n", "\r\n\r\n").encode("utf-16"),
        SHEET.replace("\n", "\r").replace("  TRACK ", "\ttrack\t").encode("utf-8-sig"),
    ],
)
def test_a_sheet_splits_its_file_however_it_is_saved(home, album, saved):
    album.with_name("other name.CUE").write_bytes(saved)
    report = scan(home, album.parent)
    assert (report.analysed, report.failures) == (3, [])
    assert listed(home, album) == TRACKS
    with Library(home) as library:
        tags = library.at(album)[1].tags
        assert (tags.album, tags.year, tags.number, tags.genre) == ("Début", 1999, 2, "Pop")
        assert library.album(tags.album_key) == library.at(album)


def test_a_faulty_sheet_is_reported_until_it_is_mended(home, album):
    album.with_suffix(".cue").write_text(SHEET.replace("00:06:00", "40:06:00"))
    for _ in range(2):
        (failure,) = scan(home, album.parent).failures
        assert "track 3 starts at 40:06:00" in failure.reason
        assert listed(home, album) == [(0, None, "", "Whole")]
    album.with_suffix(".cue").write_text(SHEET)
    assert scan(home).failures == []
    assert listed(home, album) == TRACKS


def test_a_sheet_of_one_file_a_track_splits_nothing(home, album):
    album.with_suffix(".cue").write_text(
        SHEET.replace("  TRACK", 'FILE "x.wav" WAVE\nTRACK', 1).replace(
            "  TRACK 03", 'FILE "album.wav" WAVE\nTRACK 03'
        )
    )
    assert scan(home, album.parent).tracks == 1


@given(st.lists(st.sampled_from(SHEET.splitlines()) | st.text(max_size=12), max_size=30))
def test_any_sheet_covers_the_file_without_gaps_or_is_refused(lines):
    tracks = cue.parse_cue(SHEET[: SHEET.index("  TRACK 02")] + "\n".join(lines))
    with contextlib.suppress(TonewheelError):
        spans = cue.spans(tracks, seconds=9)
        assert [span.start for span in spans] + [None] == [0] + [span.stop for span in spans]
        assert all(span.start < (span.stop or 9) for span in spans)


UNREADABLE = {
    "not text": lambda sheet: sheet.write_bytes(b"\x81\x8d\x8f\x00\xd8"),
    "no tracks": lambda sheet: sheet.write_bytes(b""),
    "larger than": lambda sheet: sheet.write_bytes(b" " * 1_000_001),
    "No such file": lambda sheet: sheet.symlink_to("gone"),
    "symbolic links": lambda sheet: sheet.symlink_to(sheet.name),
    "not a regular file": os.mkfifo,
}


def ids(home):
    with Library(home) as library:
        return library.present_ids()


def reads_files(home):
    stages = []
    scan(home, progress=lambda stage, *_: stages.append(stage))
    return "Analysing" in stages


@pytest.mark.parametrize("cause", UNREADABLE)
def test_an_unreadable_sheet_costs_one_line_and_no_other_album(home, album, cause):
    album.with_suffix(".cue").write_text(SHEET)
    bad = album.with_name("a bad one.cue")
    UNREADABLE[cause](bad)
    scan(home, album.parent)
    assert not reads_files(home)
    (failure,) = scan(home).failures
    assert failure.path == bad
    assert cause in failure.reason
    assert listed(home, album) == TRACKS
    bad.unlink()
    assert scan(home).failures == []


@pytest.mark.parametrize("cause", UNREADABLE)
def test_an_album_keeps_its_tracks_while_its_sheet_is_unreadable(home, album, cause):
    sheet = album.with_name("any name.cue")
    sheet.write_text(SHEET)
    scan(home, album.parent)
    before = ids(home)
    sheet.unlink()
    UNREADABLE[cause](sheet)
    report = scan(home)
    assert (ids(home), report.analysed, report.missing) == (before, 0, 0)
    assert [failure.path for failure in report.failures] == [sheet]
    moved = album.rename(album.with_name("moved.flac"))
    scan(home)
    assert listed(home, moved) == TRACKS
    sheet.unlink()
    assert scan(home).tracks == 1


def test_a_folder_named_like_a_sheet_is_none(home, album):
    album.with_suffix(".cue").write_text(SHEET)
    album.with_name("a.cue").mkdir()
    assert scan(home, album.parent).failures == []
    assert listed(home, album) == TRACKS


def test_a_faulty_sheet_gives_way_to_one_that_fits(home, album):
    album.with_name("a.cue").write_text(SHEET.replace("00:06:00", "40:06:00"))
    album.with_name("b.cue").write_text(SHEET)
    scan(home, album.parent)
    assert listed(home, album) == TRACKS


def test_a_sheet_is_still_reported_after_its_drive_was_away(home, album):
    album.with_suffix(".cue").write_bytes(b"")
    scan(home, album.parent)
    away = album.parent.rename(album.parent.with_name("away"))
    assert scan(home).failures == []
    away.rename(album.parent)
    assert [failure.path.name for failure in scan(home).failures] == ["album.cue"]


def test_a_sheet_is_reported_beside_more_bad_files_than_a_batch_holds(home, album):
    album.with_suffix(".cue").write_bytes(b"")
    for number in range(5):
        album.with_name(f"z{number}.mp3").touch()
    assert len(scan(home, album.parent).failures) == 6


def record(home, path, **kinds):
    """Log an event for each track of the file that is named by its title."""
    with Library(home) as library, History(home, write=True) as history:
        tracks = {track.tags.title.split()[0]: track.id for track in library.at(path)}
        return [history.record(tracks[title], kind) for title, kind in kinds.items()]


def verdicts(home, path):
    with Library(home) as library, History(home) as history:
        kinds = dict.fromkeys(history.liked(), "like") | dict.fromkeys(history.banned(), "ban")
        return [kinds.get(track.id, "") for track in library.at(path)]


def divide(home, album, sheet=SHEET):
    """Scan the album with this sheet beside it, or with none."""
    path = album.with_suffix(".cue")
    path.write_text(sheet) if sheet else path.unlink(missing_ok=True)
    scan(home, album.parent, jobs=1, derive=False)


@pytest.mark.parametrize("verdict", ["like", "ban"])
def test_a_verdict_on_a_file_holds_for_its_parts_and_its_plays_stay(home, album, verdict):
    divide(home, album, None)
    record(home, album, Whole="finished")
    (given,) = record(home, album, Whole=verdict)
    divide(home, album)
    assert verdicts(home, album) == [verdict] * 3
    logged = records("--home", home.path, "history")
    assert [event["title"] for event in logged if event["kind"] == "finished"] == ["Whole"]
    divide(home, album)
    assert records("--home", home.path, "history") == logged
    with History(home, write=True) as history:
        history.undo(given)  # as on a player that still has the whole file
    divide(home, album)
    assert verdicts(home, album) == [""] * 3


def test_a_ban_on_one_part_holds_for_the_whole_and_spreads_no_further(home, album):
    divide(home, album)
    record(home, album, One="ban", Two="like")
    divide(home, album, None)
    assert verdicts(home, album) == ["ban"]
    divide(home, album)
    assert verdicts(home, album) == ["ban", "like", ""]
    record(home, album, One="unban")
    divide(home, album, None)
    assert verdicts(home, album) == ["like"]


def test_a_lifted_ban_stays_lifted_when_the_sheet_is_corrected(home, album):
    divide(home, album, None)
    record(home, album, Whole="ban")
    divide(home, album)
    record(home, album, Two="unban")
    divide(home, album, SHEET.replace("03:15", "03:00").replace("06:00", "06:20"))
    assert verdicts(home, album) == ["ban", "", "ban"]
    divide(home, album, None)
    assert verdicts(home, album) == ["ban"]


def test_a_ban_stays_with_a_divided_file_and_not_with_its_whole_twin(home, album):
    twin = shutil.copy(album, album.with_name("twin.flac"))
    divide(home, album, None)
    record(home, album, Whole="ban")
    divide(home, album)
    assert (verdicts(home, album), verdicts(home, twin)) == (["ban"] * 3, [""])


def test_a_ban_on_a_whole_twin_does_not_reach_the_parts_when_the_twin_is_away(home, album):
    twin = shutil.copy(album, album.with_name("twin.flac"))
    divide(home, album, SHEET)
    record(home, twin, Whole="ban")
    twin.unlink()
    divide(home, album)
    assert verdicts(home, album) == [""] * 3


def test_a_ban_follows_a_file_that_is_moved_and_divided_at_once(home, album):
    before = album.rename(album.with_name("before.flac"))
    divide(home, album, None)
    record(home, before, Whole="ban")
    before.rename(album)
    divide(home, album)
    assert verdicts(home, album) == ["ban"] * 3


@pytest.mark.parametrize("earlier_by", [1000, 0])
def test_a_late_ban_outweighs_a_like_of_another_part(home, album, tmp_path, earlier_by):
    divide(home, album)
    with Library(home) as library, History(Home(tmp_path / "player"), write=True) as player:
        ban = player.record(library.at(album)[0].id, "ban")
    (like,) = record(home, album, Two="like")
    ban = ban._replace(run=0, rank=like.rank - earlier_by)
    divide(home, album, None)
    assert verdicts(home, album) == ["like"]
    with History(home, write=True) as history:
        history.merge([ban])
    divide(home, album, None)
    assert verdicts(home, album) == ["ban"]
    divide(home, album)
    assert verdicts(home, album) == ["ban", "like", ""]


def take_back(home, path, index):
    with Library(home) as library, History(home, write=True) as history:
        track = library.at(path)[index].id
        for event in [event for event in history.verdicts() if event.track == track]:
            history.undo(event)


EARLIER, LATER = SHEET.replace("03:15", "03:00"), SHEET.replace("03:15", "03:30")


@pytest.mark.parametrize("verdict", ["like", "ban"])
def test_a_verdict_taken_from_one_part_stays_away_when_the_sheet_is_corrected(home, album, verdict):
    divide(home, album, None)
    record(home, album, Whole=verdict)
    divide(home, album)
    take_back(home, album, 1)
    for sheet in (EARLIER, LATER, SHEET):
        divide(home, album, sheet)
        assert verdicts(home, album) == [verdict, "", verdict]
    divide(home, album, None)
    assert verdicts(home, album) == [verdict]


@pytest.mark.parametrize(("sheet", "index"), [(EARLIER, 1), (None, 0)])
@pytest.mark.parametrize("afterwards", [SHEET, LATER], ids=["as at first", "another"])
def test_a_like_taken_from_a_later_cut_stays_away(home, album, sheet, index, afterwards):
    divide(home, album)
    record(home, album, Two="like")
    divide(home, album, sheet)
    take_back(home, album, index)
    divide(home, album, afterwards)
    assert verdicts(home, album) == [""] * 3


def test_a_like_follows_a_divided_file_that_moves_and_is_then_corrected(home, album):
    divide(home, album, None)
    record(home, album, Whole="like")
    divide(home, album)
    album.parent.rename(moved := album.parent.with_name("moved"))
    divide(home, moved / album.name)
    divide(home, moved / album.name, EARLIER)
    assert verdicts(home, moved / album.name) == ["like"] * 3
