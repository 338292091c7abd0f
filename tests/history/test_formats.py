"""Each format, laid out as its program's documentation or source has it."""

import json
import plistlib
import sqlite3
import zipfile
from contextlib import closing
from dataclasses import replace
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.commands import records, run
from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.importing import import_history
from tonewheel.device.history.log import Event, History
from tonewheel.device.history.matching import Matcher
from tonewheel.device.history.rows import Reference
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library, LibraryEntry, Tags, Track

NOON = 1_718_452_800  # 15 June 2024
MBID = "62c2e20a-559e-422f-a44c-9afa7882f0c4"
TRACKS = {
    1: ("Björk/Homogenic/02 Jóga.flac", Tags("Jóga", "Björk", album="Homogenic", tagged=True)),
    2: ("Owls/Tides/01.mp3", Tags("Harbour, Then", "Owls", album="Tides", tagged=True)),
    3: ("Owls/Reeds/01.mp3", Tags("Reeds", "Owls", track_mbid=MBID, number=1, tagged=True)),
    4: ("tape 7.mp3", Tags("tape 7")),
}
SAVES = {
    "plain": lambda text: text.encode(),
    "notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "ansi": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
}


def stock(home, tracks):
    with Library(home, write=True) as library:
        library.folders.add(home.music)
        library.put(
            LibraryEntry(Track(id, home.music / name, 0, None, 200, 1, False, tags), 1, id)
            for id, (name, tags) in tracks.items()
        )


@pytest.fixture
def music(home):
    stock(home, TRACKS)
    return home.music


@pytest.fixture
def logged(home):
    def logged(*fields):
        with History(home) as history:
            return [(e.track, e.kind, *(getattr(e, f) for f in fields)) for e in history.events()]

    return logged


@pytest.fixture(params=SAVES)
def take_twice(request, take):
    def take_twice(text):
        first, again = take(SAVES[request.param](text)), take(text)
        assert again == (0, first[0] + first[1], *first[2:])
        return first

    return take_twice


def listen(when, artist, title, msid="", mapping=None):
    track = {"artist_name": artist, "track_name": title, "additional_info": {}}
    return {
        "inserted_at": NOON + 9999,
        "listened_at": when,
        "recording_msid": msid,
        "track_metadata": track | {"mbid_mapping": mapping and {"recording_mbid": mapping}},
    }


def json_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


LISTENS = [
    listen(NOON + 0.0, "Björk", "Jóga", "m1"),
    listen(NOON + 300, "Les Hiboux", "Roseaux", "m2", MBID),
    listen(NOON + 600, "Nobody", "Nothing", "m3"),
    listen(NOON + 900, "Owls", "Harbour, Then", "m4"),
]
HEARD = [(1, "finished", NOON), (3, "finished", NOON + 300), (2, "finished", NOON + 900)]


@pytest.mark.parametrize(
    "text",
    [
        json_lines(LISTENS),
        json.dumps(LISTENS, ensure_ascii=False),
        json.dumps({"payload": {"count": 4, "listens": LISTENS}}, indent=2),
    ],
    ids=["lines", "array", "api"],
)
def test_listenbrainz(take_twice, logged, text):
    assert take_twice(text) == (3, 0, 1, 0)
    assert logged("time") == HEARD


def test_listenbrainz_archive_packed_or_not(home, music, tmp_path, logged):
    feedback = [
        {"recording_msid": msid, "recording_mbid": mbid, "score": score, "created": NOON + 1000}
        for msid, mbid, score in [("m1", None, 1), (None, MBID, 1), ("m4", None, -1)]
    ]
    with zipfile.ZipFile(tmp_path / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("user.json", '{"user_id": 1, "username": "u"}')
        archive.writestr("feedback.jsonl", json_lines(feedback))
        archive.writestr("pinned_recording.jsonl", json_lines([{"recording_msid": "m4"}]))
        archive.writestr("listens/2024/6.jsonl", json_lines(LISTENS))
        archive.extractall(tmp_path / "export")
    packed, unpacked = records("history", "import", tmp_path / "export.zip", tmp_path / "export")
    assert (packed["added"], packed["unreadable"], packed["misses"]) == (6, 0, ["Nobody - Nothing"])
    assert (unpacked["added"], unpacked["known"]) == (0, 6)
    assert sorted(logged()[3:]) == [(1, "like"), (2, "skipped"), (3, "like")]


HEADED = f"""uts,utc_time,artist,artist_mbid,album,album_mbid,track,track_mbid
"{NOON + 900}","15 Jun 2024, 12:15","Owls","","Tides","","Harbour, Then",""
"{NOON + 600}","15 Jun 2024, 12:10","Nobody","","","","Nothing",""
"{NOON + 300}","15 Jun 2024, 12:05","Les Hiboux","","","","Roseaux","{MBID}"
"{NOON}","15 Jun 2024, 12:00","Björk","","Homogenic","","Jóga",""
"""
BARE = """Owls,Tides,Harbour Then,15 Jun 2024 12:15
Nobody,,Nothing,15 Jun 2024 12:10
Owls,,Reeds,15 Jun 2024 12:05
Björk,Homogenic,Jóga,15 Jun 2024 12:00
"""


@pytest.mark.parametrize("text", [HEADED, BARE], ids=["header", "none"])
def test_lastfm(take_twice, logged, text):
    assert take_twice(text) == (3, 0, 1, 0)
    assert logged("time") == HEARD


@pytest.mark.parametrize(
    "text",
    [
        "sep=;\nMy scrobbles;;\n;;\n" + HEADED.replace('","', '";"').replace(",", ";", 7),
        HEADED.replace('","', '"\t"').replace(",", "\t", 7),
        HEADED.replace(str(NOON + 900), "1.71845E+09").replace(str(NOON), f"{NOON:,}"),
        HEADED.replace("uts,utc_time,artist", "UTS, UTC Time, Artist") + ",,,,\n" + HEADED,
        "Artist;Album;AlbumId;Track;Date#me\n"
        f"Owls;;;Reeds;{NOON + 300}000\nBjörk;;;Jóga;{NOON}000\nOwls;;;Harbour Then;{NOON + 900}",
        *(
            BARE.replace("15 Jun 2024", day)
            for day in ("6/15/2024", "15/06/24", "15.06.2024", "2024-06-15", "15-Jun-24")
        ),
        BARE.replace("15 Jun 2024", "6/15/2024").replace("\n", ":00\u202fPM\n"),
        BARE.replace(" ", "\xa0"),
    ],
    ids=range(12),
)
def test_lastfm_as_spreadsheets_save_it(take, logged, text):
    assert take(text)[3] == 0
    assert logged("time") == HEARD


def test_a_listen_in_several_logs_counts_once(take, logged):
    take(json_lines([listen(NOON + 41, "Björk", "Jóga"), listen(NOON + 303, "Owls", "Reeds")]))
    assert take(BARE) == (1, 2, 1, 0)
    spotify = {
        "ts": "2024-06-15T12:08:25Z",
        "ms_played": 200_000,
        "master_metadata_track_name": "Reeds - 2011 Remaster",
        "master_metadata_album_artist_name": "Owls",
        "reason_end": "trackdone",
    }
    assert take(json.dumps([spotify, spotify | {"ts": "2024-06-15T12:11:45Z"}])) == (1, 1, 0, 0)


def test_itunes(take_twice, logged):
    tracks = [
        {
            "Name": "Track 01",
            "Location": "file://localhost/C:/Music/Bj%C3%B6rk/Homogenic/02%20Jo%CC%81ga.flac",
            "Total Time": 200_000,
            "Date Added": datetime(2004, 1, 1),
            "Play Count": 80,
            "Play Date UTC": datetime(2024, 6, 15, 12, 3, 20),
            "Skip Count": 20,
            "Rating": 100,
        },
        {"Name": "Reeds", "Artist": "Owls", "Rating": 100, "Rating Computed": True},
        {"Name": "Harbour, Then", "Artist": "Owls", "Play Count": 2, "Disliked": True},
        {"Name": "Émission", "Podcast": True, "Favorited": True},
    ]
    library = {"Major Version": 1, "Tracks": {str(n): track for n, track in enumerate(tracks)}}
    assert take_twice(plistlib.dumps(library).decode()) == (7, 0, 1, 0)
    assert sorted(logged()) == [*[(1, "finished")] * 4, (1, "like"), (1, "skipped"), (2, "skipped")]
    assert logged("time")[-1] == (1, "finished", NOON)


@pytest.mark.parametrize("junk", ["\x00", "\x04", "\x1b", "\uffff", "&#4;", "&#x1F;"])
def test_itunes_with_junk_from_a_broken_tag(take, logged, junk):
    track = {"Name": "Reeds", "Artist": "Owls", "Comments": "a & JUNK", "Loved": True}
    text = plistlib.dumps({"Tracks": {"1": track}}).decode().replace("&amp;", "&#38;")
    assert take(text.replace("JUNK", junk).replace("Reeds", f"Reeds{junk}")) == (1, 0, 0, 0)
    assert logged() == [(3, "like")]


@pytest.mark.parametrize("date", ["0000-12-30T00:00:00Z", "1999-00-00T00:00:00Z", "1999Z", ""])
def test_itunes_with_an_impossible_date(take, logged, date):
    track = {"Name": "Reeds", "Artist": "Owls", "Release Date": datetime(1999, 1, 1), "Loved": True}
    text = plistlib.dumps({"Tracks": {"1": track}}).decode()
    assert take(text.replace("1999-01-01T00:00:00Z", date)) == (1, 0, 0, 0)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("lovedtracks-me-1718452800.csv", "like"),
        ("My Loved Tracks.csv", "like"),
        ("beloved.csv", "finished"),
        ("scrobbles-loved_one-1718452800.csv", "finished"),
        ("recenttracks-loved_one-1718452800.csv", "finished"),
    ],
)
def test_a_users_name_makes_no_likes_of_scrobbles(home, music, tmp_path, logged, name, kind):
    (tmp_path / name).write_bytes(BARE.encode())
    import_history(home, tmp_path / name)
    assert [each for _, each in logged()] == [kind] * 3


def test_beets(home, music, tmp_path, logged):
    (tmp_path / "beets").mkdir()
    with closing(sqlite3.connect(path := tmp_path / "beets/library #1.db")) as database:
        database.executescript(f"""
            CREATE TABLE items (id INTEGER PRIMARY KEY, path BLOB, title TEXT, artist TEXT,
                album TEXT, mb_trackid TEXT, added REAL);
            CREATE TABLE item_attributes (id INTEGER PRIMARY KEY, entity_id, key, value TEXT);
            INSERT INTO items VALUES (1, CAST('Owls/Tides/01.mp3' AS BLOB), '', '', '', '', 15e8),
                (2, x'ff2e6d7033', '', '', '', '{MBID}', 16e8),
                (3, x'61', 'Jóga', 'Björk', '', '', 16e8), (4, x'62', '', '', '', '', 16e8);
            INSERT INTO item_attributes (entity_id, key, value) VALUES (1, 'play_count', '2'),
                (1, 'last_played', '{NOON}.5'), (2, 'rating', '5'), (3, 'rating', '3'),
                (4, 'rating', 'good');
        """)
    before = path.read_bytes()
    first, again = import_history(home, path), import_history(home, path)
    assert (first.added, first.unreadable, again.added) == (3, 1, 0)
    assert logged() == [(3, "like"), (2, "finished"), (2, "finished")]
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]


def test_navidrome_while_it_runs(home, music, tmp_path, logged):
    with closing(sqlite3.connect(path := tmp_path / "navidrome.db")) as database:
        database.executescript(f"""
            PRAGMA journal_mode = WAL;
            CREATE TABLE user (id, user_name);
            CREATE TABLE media_file (id, path, title, album, artist, mbz_recording_id, created_at);
            CREATE TABLE annotation (user_id, item_id, item_type, play_count integer,
                play_date datetime, rating integer, starred bool, starred_at datetime);
            CREATE TABLE scrobbles (media_file_id, user_id, submission_time INTEGER);
            INSERT INTO user VALUES ('u', 'admin'), ('v', 'guest');
            INSERT INTO media_file VALUES
                ('a', '/music/Owls/Tides/01.mp3', '', '', '', '', '2020-01-01T00:00:00Z'),
                ('b', 'x.mp3', '', '', '', '{MBID}', '2021-01-01 00:00:00.123456789+01:00');
            INSERT INTO annotation VALUES
                ('u', 'a', 'media_file', 3, '2024-06-15 12:05:00+00:00', 0, 0, NULL),
                ('u', 'b', 'media_file', 1, '2024-06-15 15:00:00+02:00', 0, 1, '2024-06-15T14:00Z'),
                ('u', 'a', 'album', 9, NULL, 5, 1, NULL),
                ('v', 'a', 'media_file', 0, NULL, 5, 1, NULL);
            INSERT INTO scrobbles VALUES ('a', 'u', {NOON}), ('a', 'u', {NOON + 300}),
                ('b', 'v', 16e8);
        """)
        with pytest.raises(TonewheelError, match="--user: admin, guest"):
            import_history(home, path)
        reports = records("history", "import", path, path, "--user", "Admin")
    assert [report["added"] for report in reports] == [5, 0]
    assert logged("time") == [
        (2, "finished", 1_577_836_800),
        (2, "finished", NOON),
        (2, "finished", NOON + 300),
        (3, "finished", NOON + 3600),
        (3, "like", NOON + 7200),
    ]


def test_a_playlist_gives_likes_and_lifts_no_ban(home, music, tmp_path):
    with History(home, write=True) as history:
        history.record(3, "ban")
        history.record(4, "like")
    entries = [music / TRACKS[n][0] for n in (1, 3, 4)] + [
        "E:\\Music\\Owls\\Tides\\01.mp3",
        "no.mp3",
    ]
    (path := tmp_path / "best.m3u").write_text("\n".join(map(str, ["#EXTM3U", *entries])))
    result = run("history", "import", path, path)
    assert "3 added, 1 already known, 1 unmatched" in result.stdout
    assert "0 added, 4 already known" in result.stdout
    assert "no.mp3" in result.stderr
    assert (History(home).liked(), History(home).banned()) == ({1, 2, 4}, {3})


PLAYS = [
    (200_000, 1, "Björk\tHomogenic\tJóga", "L", "finished"),
    (9000, 2, "Owls\tTides\tHarbour, Then", "S", "skipped"),
    (120_000, 4, "<UNTAGGED>\t\ttape 7.mp3", "L", "stopped"),
    (20_000, 3, "<UNTAGGED>\t\t/music/Owls/Reeds/01.mp3", "S", "stopped"),
    (188_000, 3, "Owls\t\tReeds", "L", "finished"),
    (60_000, 1, "Björk\tHomogenic\tJóga", "S", "stopped"),
]


def playback_log(start, mark=""):
    return "# Started Ver. 4.0\n" + "".join(
        f"{mark}{start + 301 * n}:{ms}:200000:/<microSD1>/playlists/../music/{TRACKS[track][0]}\n"
        for n, (ms, track, *_) in enumerate(PLAYS)
    )


def scrobbler_log(start):
    header = (
        "#ARTIST\t#ALBUM\t#TITLE\t#TRACKNUM\t#LENGTH\t#RATING\t#TIMESTAMP\t#MUSICBRAINZ_TRACKID"
    )
    return f"#AUDIOSCROBBLER/1.1\n#TZ/UNKNOWN\n{header}\n" + "".join(
        f"{names}\t-1\t200\t{rating}\t{start and start + 301 * n}\t\n"
        for n, (_, _, names, rating, _) in enumerate(PLAYS)
    )


@pytest.mark.parametrize(
    ("played", "scrobbled"), [(4711, 0), (946_684_900, 946_684_900), (NOON, NOON)]
)
def test_rockbox_plays_in_both_logs_count_once(take_twice, logged, in_berlin, played, scrobbled):
    assert take_twice(playback_log(played)) == (6, 0, 0, 0)
    assert take_twice(playback_log(played, mark=" ")) == (0, 6, 0, 0)
    assert take_twice(scrobbler_log(scrobbled)) == (0, 6, 0, 0)
    assert logged() == [(track, kind) for _, track, _, _, kind in PLAYS]
    assert logged("time")[0][2] == (NOON - 7200 if played == NOON else None)


def test_rockbox_scrobbler_log_first(take):
    assert take(scrobbler_log(NOON)) == (6, 0, 0, 0)
    assert take(playback_log(NOON)) == (0, 6, 0, 0)


@pytest.mark.parametrize(
    ("row", "run_id"),
    [
        ("Rødhavn & Sławek\t\tÆgir (with B) - Remastered\t1\t200\tL\t0", 5134121030236260),
        ("Rødhavn & Sławek\t\tÆgir (with B) - Remastered\t1\t200\tS\t946684900", 1536381440074810),
    ],
)
def test_rows_keep_the_identity_that_the_first_release_gave_them(home, take, row, run_id):
    stock(home, {9: ("a.mp3", Tags("Ægir", "Rødhavn"))})
    with History(home, write=True) as history:
        history.merge([Event(run_id, 0, 1, 9, "finished")])
    assert take(row) == (0, 1, 0, 0)


@pytest.mark.parametrize(
    ("logged_as", "tagged_as", "is_same"),
    [
        *(
            (("A", title), (artist, "Harbour"), True)
            for title in ("Harbour (feat. B)", "Harbour (with B)")
            for artist in ("A & B", "A feat. B", "B, A", "A、B", "A/B", "A x B")
        ),
        *(
            (("A", f"Harbour{remark}"), ("A", "Harbour"), True)
            for remark in (
                ' - From "The Sea"/Soundtrack Version',
                " - Single Version / 2011 Remaster",
                " - Original Mix",
                " [Mono]",
                " - Radio Edit",
                " (Theme from the Film)",
                " (1999)",
            )
        ),
        (("A, B", "Harbour"), ("A", "Harbour (feat. B)"), True),
        (("A", "Harbour - Live - Remastered 2009"), ("A", "Harbour (Live)"), True),
        (("A", "Harbour Part 2"), ("A", "Harbour (Part 2)"), True),
        (("A feat. B", "Harbour"), ("C feat. B", "Harbour"), False),
        (("A", "Harbour (Day)"), ("A", "Harbour (Night)"), False),
        *(
            (("A", f"Harbour{remark}"), ("A", "Harbour"), False)
            for remark in (" - Live", " (B Remix)", ", Pt. 2", " (Reprise)", " (II)", " - Demo")
        ),
    ],
)
def test_names_match_whatever_a_service_adds(home, logged_as, tagged_as, is_same):
    stock(home, {1: ("a.mp3", Tags(tagged_as[1], tagged_as[0]))})
    with Library(home) as library:
        assert bool(Matcher(library).find(Reference(*logged_as))) == is_same


def test_exports(home, music, take):
    with History(home, write=True) as history:
        history.merge(
            Event(7, n, n, track, kind, seconds, when and NOON + when)
            for n, (track, kind, seconds, when) in enumerate(
                [
                    (3, "finished", 199.5, 200),
                    (3, "finished", 200, 400),
                    (1, "skipped", 5, 405),
                    (1, "like", None, 406),
                    (4, "finished", 200, 700),
                    (2, "finished", 200, None),
                ],
                start=1,
            )
        )
    listens, log = (run("history", "--format", name) for name in ("listenbrainz", "scrobbler"))
    first, second = map(json.loads, listens.stdout.splitlines())
    assert (first["listened_at"], second["listened_at"]) == (NOON, NOON + 200)
    assert first["track_metadata"]["additional_info"]["recording_mbid"] == MBID
    assert log.stdout.splitlines()[4:] == [
        f"Owls\t\tReeds\t1\t200\tL\t{NOON + 200}\t{MBID}",
        f"Björk\tHomogenic\tJóga\t\t200\tS\t{NOON + 400}\t",
    ]
    assert "time is unknown: 1" in log.stderr
    assert "no artist or title: 1" in log.stderr
    assert (take(listens.stdout), take(log.stdout)) == ((0, 2, 0, 0), (0, 3, 0, 0))


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(
            st.integers(1, 3),
            st.sampled_from(["finished", "skipped"]),
            st.floats(0.1, 30),
            st.floats(0, 60),
        ),
        max_size=12,
    )
)
def test_no_export_adds_to_its_own_history(tmp_path_factory, plays):
    home, events, now = Home(tmp_path_factory.mktemp("export")), [], NOON
    stock(home, TRACKS | {2: ("b.mp3", replace(TRACKS[1][1], album="Hits"))})
    for number, (track, kind, seconds, pause) in enumerate(plays, start=1):
        heard = seconds + 170 * (kind == "finished")
        now += pause + heard
        events.append(Event(7, number, number, track, kind, heard, now))
    with History(home, write=True) as history:
        history.merge(events)
    for name in ("listenbrainz", "scrobbler"):
        (home.path / "log").write_text(run("history", "--format", name, "--home", home.path).stdout)
        report = import_history(home, home.path / "log")
        assert (report.added, report.unmatched, report.unreadable) == (0, 0, 0)
