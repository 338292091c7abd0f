import json
import shutil
import tracemalloc
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.commands import records, run
from tonewheel.device.errors import TonewheelError
from tonewheel.device.history import formats
from tonewheel.device.history.importing import import_history
from tonewheel.device.history.log import History
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.scan.run import scan

NOON = 1_717_243_200  # 1 June 2024


def lines(*rows):
    return "".join(json.dumps(row, default=str) + "\n" for row in rows)


def rockbox(artist="Björk", album="Homogenic", title="Jóga", rating="L", when=NOON):
    return f"{artist}\t{album}\t{title}\t1\t8\t{rating}\t{when}\t\n"


def spotify(minute, reason, artist="Bjork", title="Joga", album="", **more):
    return {
        "ts": f"2024-06-01T12:{minute:02}:00Z",
        "ms_played": 2000,
        "ip_addr": "203.0.113.77",
        "master_metadata_track_name": title,
        "master_metadata_album_artist_name": artist,
        "master_metadata_album_album_name": album,
        "reason_end": reason,
        "skipped": None,
    } | more


def test_minimal_lines_keep_their_order_and_repeats_and_import_once(take, heard, music):
    a, c = (
        {"path": music / "a/help.flac", "outcome": "finished"},
        {"path": music / "c/jóga.flac", "outcome": "skipped"},
    )
    assert take(lines(a, c, a, {"path": "/nowhere/help.flac", "outcome": "stopped"})) == (
        3,
        0,
        1,
        0,
    )
    assert take(lines(a, c, a)) == (0, 3, 0, 0)
    assert take(lines(a, c, a, a)) == (1, 3, 0, 0)
    assert heard() == [("a", "finished"), ("c", "skipped"), ("a", "finished"), ("a", "finished")]
    assert take(lines(c, a)) == (2, 0, 0, 0)  # another day's file


@pytest.mark.parametrize(
    "path", ["/mnt/old/c/jo\u0301ga.flac", "D:\\Music\\C\\Jóga.flac", "jóga.flac"]
)
def test_a_path_from_elsewhere_matches_by_its_end(take, heard, path):
    take(lines({"path": path, "outcome": "stopped"}, {"path": "help.flac", "outcome": "stopped"}))
    assert heard() == [("c", "stopped")]


def test_the_export_is_known_at_home_and_whole_in_another_home(home, music, tmp_path):
    with Library(home) as library, History(home, write=True) as history:
        first, second, *_ = library.present_ids()
        for track, kind in [(first, "like"), (first, "finished"), (second, "ban")]:
            history.record(track, kind, 7.5 if kind == "finished" else None)
        history.undo(history.record(first, "skipped", 1))
    export = tmp_path / "export.jsonl"
    export.write_text(run("history", "--json").stdout)
    assert [row["outcome"] for row in records("history")] == [None, "finished", None, None]
    assert records("history", "import", export)[0]["known"] == 4

    other = Home(tmp_path / "other")
    scan(other, shutil.copytree(music, tmp_path / "moved"), jobs=1)
    assert "4 added" in run("history", "import", export, "--home", other.path).stdout
    assert list(History(other).everything()) == list(History(home).everything())
    assert [row["track"] for row in records("--home", other.path, "history", "--banned")] == [
        second
    ]
    assert [row["kind"] for row in records("history", "-n", "2")] == ["finished", "ban"]
    assert "finished     8 s  " in run("history").stdout


def test_rockbox(take, heard, in_berlin):
    log = (
        "\ufeff#AUDIOSCROBBLER/1.1\r\n#TZ/UNKNOWN\r\n\r\n"
        + rockbox()
        + rockbox("#1 Dads", "", "so soldier", "S", NOON + 10)
        + rockbox("Beatles", "1", "Help", "l", NOON + 20).replace("\t\n", "\n")
        + rockbox(title="Jóga (Live)")
        + "Björk\tHomog"
    )
    assert take(log) == (3, 0, 1, 1)
    assert take(log + "\n" + log) == (0, 6, 2, 2)
    local = NOON - 7200
    assert heard("time") == [
        ("c", "finished", local),
        ("d", "skipped", local + 10),
        ("b", "finished", local + 20),
    ]
    take("#TZ/UTC\n" + rockbox(when=NOON + 30))
    assert heard("time")[-1] == ("c", "finished", NOON + 30)


@pytest.mark.parametrize("when", [0, "", 946_684_900, 4_000_000_000])
def test_a_rockbox_player_with_no_sound_clock_keeps_its_repeats(take, heard, when):
    assert take(rockbox(when=when) * 2) == (2, 0, 0, 0)
    assert take(rockbox(when=when) * 3) == (1, 2, 0, 0)
    assert heard("time") == [("c", "finished", None)] * 3


@pytest.mark.parametrize("indent", [None, 2])
def test_spotify(take, heard, home, indent):
    rows = [
        spotify(0, "trackdone"),  # after a seek to its end
        spotify(1, "trackdone", ms_played=5000),
        spotify(2, "fwdbtn", "The Beatles", "Help! - Remastered 2009", "Help! (Remastered)"),
        spotify(3, "fwdbtn", ms_played=7900),
        spotify(4, "endplay", skipped=True),
        spotify(5, "logout"),
        spotify(6, "backbtn", skipped=True),
        spotify(7, "trackdone", None, None, None),
        spotify(8, "trackdone", offline_timestamp=1, ms_played=8000),
        spotify(8, "trackdone", offline_timestamp=2, ms_played=8000),
        spotify(9, "fwdbtn", ms_played=5000),
    ]
    assert take(json.dumps(rows, indent=indent)) == (10, 0, 1, 0)
    assert take(json.dumps(rows[::-1], indent=indent)) == (0, 10, 1, 0)
    kinds = ["finished", "skipped", "finished", "skipped", "stopped", "stopped", *["finished"] * 2]
    assert heard() == list(zip("ccaccccccc", ["stopped", *kinds, "stopped"], strict=True))
    assert heard("time", "seconds")[1] == ("c", "finished", NOON + 60, 5)
    assert not any(b"203.0.113" in p.read_bytes() for p in home.path.rglob("*") if p.is_file())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"path,outcome\na.mp3,finished\n", "unknown format. These are read: .*Last.fm"),
        (b'{"path": "a", "outcome": "done"}', "one of finished, skipped, stopped"),
        (b'{"outcome": "finished"}', "no 'path'"),
        (b'{"path": "a", "outcome": "ban", "time": "01/02/2024"}', "like 2026-03-31"),
        (b'{"path": "a", "outcome": "ban", "seconds": NaN}', "'seconds' must be a number"),
        (b'[{"ms_played": 1}, {"ms_pl', "not valid JSON"),
        (b'[{"endTime": "2024-01-01 10:00", "msPlayed": 1}]', "extended"),
        (b"[\n" + b"[" * 50_000, "not valid JSON"),
        (b'{"' + b"x" * 200_000, "over 100,000 characters"),
        (rockbox().encode().replace(b"\xb6", b""), "not UTF-8"),
        (b'[{"name": "x"}]', "unknown format"),
        (b"<?xml version='1.0'?><rss/>", "unknown format"),
        (b"<plist><array/></plist>", "unknown format"),
        (b"<plist><dict><key>Tracks</key><di", "not valid XML"),
        (bytes(range(256)) * 9, "unknown format|not text"),
        (b"PK\3\4 cut short", "can't be unpacked"),
        (b"SQLite format 3\0" + b"?" * 999, "can't be read"),
        (b"A,B,C,01/02/2024 10:00", "line 1: .* the day or the month"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_with_no_readable_row_is_refused_with_its_cause(take, text, cause):
    with pytest.raises(TonewheelError, match=cause):
        take(text)


def test_spotifys_archive_and_its_limit(home, music, tmp_path, monkeypatch):
    with zipfile.ZipFile(path := tmp_path / "my_spotify_data.zip", "w") as archive:
        for kind, minute in (("Audio", 0), ("Video", 1)):
            name = f"Spotify Extended Streaming History/Streaming_History_{kind}_2024.json"
            archive.writestr(name, json.dumps([spotify(minute, "fwdbtn")]))
    assert import_history(home, path).added == 1
    monkeypatch.setattr(formats, "LARGEST_ARCHIVE_MB", 0)
    with pytest.raises(TonewheelError, match="unpacks to more than the limit"):
        import_history(home, path)


def test_limits_are_named(take, monkeypatch):
    monkeypatch.setattr(formats, "MOST_ROWS", 2)
    monkeypatch.setattr(formats, "LARGEST_DOCUMENT_MB", 1)
    with pytest.raises(TonewheelError, match="limit of 2 rows"):
        take(rockbox() * 3)
    with pytest.raises(TonewheelError, match="limit of 1 MB"):
        take("[\n" + " " * 2_000_000 + "]")


FIELDS = [*spotify(0, ""), "path", "outcome", "track", "start", "time", "run", "sequence", "rank"]
VALUES = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(),
    st.lists(st.integers(), max_size=1),
)


@given(st.lists(st.dictionaries(st.sampled_from(FIELDS), VALUES, max_size=3), max_size=20))
def test_odd_values_cost_only_their_row(scanned, tmp_path_factory, changes):
    good = {"path": "c/jóga.flac", "outcome": "finished"}
    home = Home(tmp_path_factory.mktemp("odd"))
    (home.path / "log").write_text(lines(good, *(good | change for change in changes)))
    with Library(Home(scanned / "home")) as library:
        first, again = (import_history(home, home.path / "log", library) for _ in range(2))
    assert first.added + first.known + first.unmatched + first.unreadable == 1 + len(changes)
    assert (first.added > 0, again.added) == (True, 0)


def test_imported_events_are_told_from_the_players_own(take, home):
    take(rockbox() + rockbox(when=946_684_900) * 2 + rockbox(when=0))
    with History(home, write=True) as history:
        own = [history.record(1, "finished", 8) for _ in range(2)]
        assert history.count() == 6
        assert sorted(history.own_finishes(2e9)) == own


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("spotify.json", '[\n{"ts": 1},\n'),
        ("scrobbles.csv", "artist,title,date\n"),
        ("Library.xml", "<plist>\n"),
        ("likes.m3u", "#EXTM3U\n"),
    ],
)
def test_a_file_over_the_limit_is_refused_by_its_size(home, tmp_path, name, start):
    with open(path := tmp_path / name, "w") as file:
        file.write(start + "\n" * 200)
        file.truncate(501_000_000)
    tracemalloc.start()
    try:
        with pytest.raises(TonewheelError, match="larger than the limit"):
            import_history(home, path)
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()
