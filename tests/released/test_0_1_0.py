"""A home and a card that 0.1.0 made open whole."""

import hashlib
import json
import shutil
import sqlite3
import ssl
import struct
import subprocess
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import mutagen
import pytest
from mutagen import flac

from tests.support.audio import write_song
from tests.support.commands import TONEWHEEL, TONEWHEEL_SYNC, with_read_only
from tonewheel.device.audio.container import inspect
from tonewheel.device.history.log import History
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.walk import stamp_of

PLAY = "tonewheel play --output null --input stdin"
UNCOLLECTED = 4
"""The card's last events, which came after its last sync."""


def as_printed(now, then):
    """`now` without the fields that were added since, and with its numbers equal to rounding."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_printed(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list):
        return [*map(as_printed, now, then), *now[len(then) :]]
    if isinstance(now, float) and isinstance(then, float) and abs(now - then) < 1e-3:
        return then
    return now


def without_chance(artists):
    """The knowledge is rebuilt, and rounding orders equal scores and topics of equal size.

    So only ties may change places, and the topics may be renumbered only for all artists alike.
    """
    topics = sorted(zip(*(artist["topics"] for artist in artists), strict=True))
    steady = []
    for row, artist in enumerate(artists):
        ties = groupby(artist["similar"], itemgetter("score"))
        similar = [each for _, tie in ties for each in sorted(tie, key=itemgetter("artist"))]
        steady.append(artist | {"similar": similar, "topics": [topic[row] for topic in topics]})
    return steady


def assert_prints_the_same(old, *beginnings, **options):
    for beginning in beginnings:
        expected = {line: then for line, then in old.printed.items() if line.startswith(beginning)}
        assert expected
        for line, then in expected.items():
            printed = [old.ask(line, **options), then]
            if line.endswith("artist --all"):
                printed = list(map(without_chance, printed))
            assert as_printed(*printed) == printed[1], line


def assert_has_the_same_wheel(old, home):
    """A scan or sync may find better names for its regions."""
    line = f"{home} tonewheel wheel"
    then = [row | {"region": "", "regions": len(row["regions"])} for row in old.printed[line]]
    now = [row | {"region": "", "regions": len(row["regions"])} for row in old.ask(line)]
    assert as_printed(now, then) == then


def contents(folder, *patterns):
    files = (path for pattern in patterns or "*" for path in folder.rglob(pattern))
    return {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in files if path.is_file()}


def music_on(card):
    """A file that was sent again has another inode."""
    files = contents(card / "music", "*.mp3", "*.opus", "*.flac", "*.jpg")
    return {path: (digest, path.stat().st_ino) for path, digest in files.items()}


def titles(rows):
    return {row["label"].split(" - ")[1] for row in rows}


def test_the_comparison_of_artists_forgives_only_chance(old):
    first, *rest = then = old.printed["home tonewheel-sync artist --all"]
    renumbered = [artist | {"topics": artist["topics"][::-1]} for artist in then]
    assert without_chance(renumbered) == without_chance(then)
    for field in ("topics", "similar"):
        assert without_chance([first | {field: first[field][::-1]}, *rest]) != without_chance(then)


@pytest.mark.parametrize("home", ["home", "card"])
def test_the_commands_print_what_they_printed(old, home):
    assert_prints_the_same(old, home)


@pytest.mark.parametrize("home", ["home", "card"])
def test_a_scan_analyses_nothing_and_moves_nothing(old, home):
    (report,) = old.ask(f"{home} tonewheel scan")
    (status,) = old.printed[f"{home} tonewheel status"]
    assert report["analysed"] == 0
    for count in ("tracks", "missing", "failed"):
        assert report[count] == status[count]
    assert_prints_the_same(old, f"{home} tonewheel duplicates", f"{home} tonewheel history")
    assert_has_the_same_wheel(old, home)


@pytest.mark.parametrize("home", ["home", "card"])
def test_play_goes_on_where_it_stopped_and_adds_to_the_history(old, home):
    (status,) = old.printed[f"{home} tonewheel status"]
    events = old.ask(f"{home} {PLAY}", stdin="wait 3.5\n")
    assert next(e["path"] for e in events if e["event"] == "playing") == status["path"]
    then, now = old.printed[f"{home} tonewheel history"], old.ask(f"{home} tonewheel history")
    assert as_printed(now[: len(then)], then) == then
    # The track lasts five seconds, so it ends only if it began at the stored second.
    assert (now[len(then)]["path"], now[len(then)]["outcome"]) == (status["path"], "finished")


def test_labels_come_off_to_the_byte(old):
    unlabelled = {Path(path): digest for path, digest in old.unlabelled.items()}
    assert len(contents(old.music).items() - unlabelled.items()) == 6  # by name and by comment
    old.ask("home tonewheel tag --undo --write")
    assert contents(old.music) == unlabelled
    ids = [row["id"] for row in old.ask("home tonewheel wheel")]
    assert ids == [row["id"] for row in old.printed["home tonewheel wheel"]]


def test_the_next_sync_keeps_the_music_and_collects_the_history(old):
    before = music_on(old.card)
    (report,) = old.ask("home tonewheel-sync run", old.card)
    assert [report[count] for count in ("added", "removed", "updated", "kept")] == [0, 0, 0, 10]
    assert music_on(old.card) == before
    assert_prints_the_same(old, "home tonewheel history --banned")
    assert_has_the_same_wheel(old, "card")

    then, now = old.printed["home tonewheel history"], old.ask("home tonewheel history")
    assert as_printed(now[: len(then)], then) == then
    collected = old.printed["card tonewheel history"][-UNCOLLECTED:]
    fields = ("run", "sequence", "track", "kind", "undone")
    assert [[event[field] for field in fields] for event in now[len(then) :]] == [
        [event[field] for field in fields] for event in collected
    ]
    (player,) = old.printed["home tonewheel-sync players"]
    assert all(event["time"] >= player["synced"] for event in now[len(then) :])
    liked = titles(old.ask("home tonewheel history --liked"))
    assert liked == {"Ember", "Indigo", "Kestrel", "Thaw"}
    (same,) = old.ask("home tonewheel-sync players")
    assert (same["id"], same["name"], same["wishes"]["tracks"]) == (player["id"], "kitchen", 10)


def test_pins_hold_and_sync_removes_only_its_own_copies(old):
    old.ask("home tonewheel-sync run", old.card, "--tracks", 5)
    album = {"Indigo", "Kestrel", "Lantern"}  # less its banned track
    left = {row["title"] for row in old.ask("card tonewheel wheel")}
    assert left == {"Thaw", "Mango", *album, "Willow"}  # the last was copied by hand
    assert len(contents(old.card / "music", "*.mp3", "*.opus", "*.flac")) == len(left)


def test_the_card_is_still_paired(old):
    serve = [*TONEWHEEL_SYNC, "--json", "--home", old.home, "serve", "--port", "0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = json.loads(server.stdout.readline())["players"]
            # The archive has no private key, so the card must pin the certificate just made.
            pem = (old.home / "kept" / "lan.pem").read_text()
            der = ssl.PEM_cert_to_DER_cert(pem[: pem.index(ssl.PEM_FOOTER)] + ssl.PEM_FOOTER)
            pairing = old.card / "kept" / "pairing.json"
            facts = json.loads(pairing.read_text()) | {"pinned": hashlib.sha256(der).hexdigest()}
            pairing.write_text(json.dumps(facts))
            (report,) = old.ask("card tonewheel pull", url)
        finally:
            server.terminate()
    assert [report[count] for count in ("added", "removed", "updated", "kept")] == [0, 0, 0, 10]


def test_the_backups_open(old):
    for name in ("library.db", "players.db", "pages.db"):
        shutil.copy(old.home / "backups" / name, old.home / "kept")
    for name in ("library.db", "delivery.db"):
        shutil.copy(old.card / "backups" / name, old.card / "kept")
    (report,) = old.ask("home tonewheel-sync run", old.card)
    assert (report["added"], report["removed"], report["kept"]) == (0, 0, 10)
    assert_prints_the_same(old, "home tonewheel-sync artist --all")
    assert_has_the_same_wheel(old, "card")


def test_a_dry_run_changes_no_byte(old):
    before = contents(old.top)
    (report,) = old.ask("home tonewheel-sync run", old.card, "--dry-run")
    assert (report["added"], report["removed"], report["kept"]) == (0, 0, 10)
    assert contents(old.top) == before


@pytest.mark.parametrize("home", ["home", "card"])
def test_doctor_changes_no_byte(old, home):
    before = contents(old.top)
    # Its exit status also depends on this machine's sound card.
    doctor = [*TONEWHEEL, "--json", "--home", old.top / home, "doctor"]
    done = subprocess.run(doctor, capture_output=True, text=True, check=False)
    findings = [json.loads(line) for line in done.stdout.splitlines()]
    assert {each["state"] for each in findings if each["check"] == "databases"} == {"ok"}
    assert contents(old.top) == before


@pytest.mark.parametrize("home", ["home", "card"])
def test_a_read_only_copy_lists_and_plays(old, home):
    within = with_read_only(old.top)
    lists = [f"{home} tonewheel {name}" for name in ("status", "wheel", "history", "similar")]
    if home == "home":
        lists += ["home tonewheel-sync players", "home tonewheel-sync pin"]
    assert_prints_the_same(old, *lists, within=within)
    events = old.ask(f"{home} {PLAY}", stdin="wait 4\n", within=within)
    played = [Path(event["path"]) for event in events if event["event"] == "playing"]
    assert played[0] == Path(old.printed[f"{home} tonewheel status"][0]["path"])
    assert len(set(played)) == 2


def test_a_better_reading_of_the_tags_keeps_ids_pins_history_and_artist_data(old):
    """The pinned album turns out to be two, and one of its tracks a duet with a known artist."""
    folder = old.music / "Café Minuit" / "Café Minuit Live"
    for path in sorted(folder.glob("*.opus")):
        file, second = mutagen.File(path), path.name >= "03"
        file["musicbrainz_albumid"] = f"{int(second):08}-371d-4a53-9f7f-80522fb7f3cb"
        file["tracknumber"] = str(int(path.name[:2]) - 2 * second)
        if "Indigo" in path.name:
            file["artist"] = "Café Minuit & Zion Harbour"
        file.save()
    (report,) = old.ask("home tonewheel scan")
    assert report["analysed"] == 0
    for line, field in (("wheel", "id"), ("history", "track")):
        then = old.printed[f"home tonewheel {line}"]
        assert [row[field] for row in old.ask(f"home tonewheel {line}")] == [r[field] for r in then]
    assert_prints_the_same(old, "home tonewheel-sync artist --all")
    assert "Indigo" in {
        row["title"] for row in old.ask("home tonewheel shuffle --artist", "Zion Harbour")
    }
    old.ask("home tonewheel-sync run", old.card, "--tracks", 5)
    assert {"Indigo", "Kestrel", "Lantern"} <= {r["title"] for r in old.ask("card tonewheel wheel")}


def replace_with_cd_image(old, title, seed):
    """Make a track a FLAC with a CUESHEET block, which 0.1.0 stored as one whole file."""
    (before,) = old.music.rglob(f"* {title}.mp3")
    path = write_song(before.with_suffix(".flac"), seed=seed, seconds=4, rate=44_100)
    before.unlink()
    block = bytes(128 + 8) + b"\x80" + bytes(258) + b"\x03"
    for number in (1, 2):
        block += struct.pack(">QB12xB13xBQB3x", (number - 1) * 88_200, number, 0, 1, 0, 1)
    file = flac.FLAC(path)
    file.metadata_blocks.append(flac.CueSheet(block + struct.pack(">QB27x", 4 * 44_100, 170)))
    file.save()
    stored = bytes(path.relative_to(old.music)), stamp_of(path.stat()), inspect(path).audio_hash()
    sql = "UPDATE tracks SET path = ?, stamp = ?, audio_hash = ?, seconds = 4 WHERE title = ?"
    with closing(sqlite3.connect(old.home / "kept/library.db")) as database, database:
        database.execute(sql, [*stored, title])
    return path


def test_a_verdict_on_a_flac_holds_for_the_tracks_of_its_cuesheet_block(old):
    liked, banned = replace_with_cd_image(old, "Ember", 1), replace_with_cd_image(old, "Pebble", 2)
    (report,) = old.ask("home tonewheel scan")
    assert report["analysed"] == 4
    with Library(Home(old.home)) as library, History(Home(old.home)) as history:
        for path, expected in ((liked, (True, False)), (banned, (False, True))):
            parts = [track.id for track in library.at(path) if not track.missing]
            found = [(part in history.liked(), part in history.banned()) for part in parts]
            assert found == [expected] * 2
