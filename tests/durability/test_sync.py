"""The power may go, or the card be pulled, after any system call of a sync.

The stores are read with plain SQL, since Tonewheel would restore a lost one and so hide the loss.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path

import pytest
from PIL import Image

from tests.durability.disk import traced
from tests.support.audio import set_tags, write_song
from tests.support.commands import SILENTLY, TONEWHEEL, TONEWHEEL_SYNC, records, run
from tonewheel.device.home import Home
from tonewheel.device.wheel.model import load_wheel

CARD = Path("card")
SYNCS = ["first", "second"]
LOGS = ("-wal", "-journal")
SIDE_FILES = (".lock", "-shm", *LOGS)


def song(music, album, number):
    return music / f"Artist {album}" / f"Album {album}" / f"{number}.flac"


def write_playlist(music, *albums):
    lines = (f"{song(music, album, number)}\n" for album in albums for number in (1, 2))
    (music / "pinned.m3u").write_text("".join(lines))


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    """A home with three albums, and a pinned playlist that decides what a player gets."""
    home = tmp_path_factory.mktemp("stocked").resolve()
    for album in range(3):
        for number in (1, 2):
            tags = {"artist": f"Artist {album}", "album": f"Album {album}", "title": number}
            path = write_song(song(home / "music", album, number), album, number, 2, **tags)
        Image.new("RGB", (300, 300), (80 * album, 0, 0)).save(path.with_name("cover.jpg"))
    run("--home", home, "scan", "--jobs", 1)
    return home


def sync_twice(home, card, sync):
    """The first sync fills the card. The second adds an album, removes one and updates a song."""
    music = home / "music"
    write_playlist(music, 0, 1)
    run("--home", home, "pin", music / "pinned.m3u", program=TONEWHEEL_SYNC)
    report, first = sync("--tracks", 4)
    assert report["added"] == 4
    run("--home", card, "play", *SILENTLY, stdin="wait 1\n")
    write_playlist(music, 1, 2)
    set_tags(song(music, 1, 1), genre="Polka")
    report, second = sync()
    assert (report["added"], report["removed"], report["updated"]) == (2, 2, 1)
    return first, second


def by_card(top, stocked):
    """The home and the card both lose power."""
    home, card = shutil.copytree(stocked, top / "home"), top / CARD

    def sync(*options):
        arguments = ["--home", home, "run", card, *options]
        return traced(top, top.with_name("log"), *arguments, program=TONEWHEEL_SYNC)

    return sync_twice(home, card, sync)


def by_pull(top, stocked):
    home, card = shutil.copytree(stocked, top.with_name("home")), top / CARD
    serve = [*TONEWHEEL_SYNC, "--json", "--home", home, "serve", "--port", "0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = json.loads(server.stdout.readline())["players"]
            (made,) = records("--home", home, "pair", program=TONEWHEEL_SYNC)

            def sync(*options):
                pairing = [url, "--code", made["code"]] if options else []
                arguments = ["--home", card, "pull", *pairing, *options]
                return traced(top, top.with_name("log"), *arguments, program=TONEWHEEL)

            return sync_twice(home, card, sync)
        finally:
            server.terminate()


@pytest.fixture(scope="module", params=[by_card, by_pull])
def disks(request, stocked, tmp_path_factory):
    top = tmp_path_factory.mktemp("sync").resolve() / "disk"
    (top / CARD).mkdir(parents=True)
    return request.param(top, stocked)


@pytest.fixture(params=[0, 1], ids=SYNCS)
def disk(request, disks):
    return disks[request.param]


def has_real_name(path):
    """Temporary files are hidden or in a hidden folder."""
    is_hidden = any(part.startswith(".") for part in path.parts)
    return not is_hidden and not path.name.endswith(SIDE_FILES)


def changes_in_place(path):
    """Databases do, behind SQLite's log. Backups are replaced whole, except the history's."""
    return path.suffix == ".db" and (path.parent.name != "backups" or path.name == "history.db")


def store(data, path):
    """A database's tables as SQLite recovers them, each as a list of rows."""
    return _recovered(*(data.get(Path(f"{path}{suffix}"), b"") for suffix in ("", *LOGS)))


@cache
def _recovered(*contents):
    with tempfile.TemporaryDirectory() as folder:
        for suffix, content in zip(("", *LOGS), contents, strict=True):
            Path(folder, f"db{suffix}").write_bytes(content)
        with closing(sqlite3.connect(Path(folder, "db"))) as database:
            database.row_factory = sqlite3.Row
            database.execute("PRAGMA synchronous = OFF")
            names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            return {
                name: [dict(row) for row in database.execute(f'SELECT * FROM "{name}"')]
                for (name,) in names.fetchall()
            }


@cache
def _wheel_ids(content):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "derived").mkdir()
        Path(folder, "derived", "wheel.arrays").write_bytes(content)
        return set(load_wheel(Home.at(folder)).ids.tolist())


def rows(cut, name, table):
    return store(cut.data, CARD / "kept" / name).get(table, [])


def music_path(row):
    return CARD / "music" / os.fsdecode(row["path"])


def on_card(cut, *suffixes):
    folders = (CARD / "music", CARD / "playlists")
    paths = (path for path in cut.data if any(map(path.is_relative_to, folders)))
    return {path for path in paths if path.suffix in suffixes and has_real_name(path)}


def test_no_file_has_its_real_name_before_its_data_is_saved(disk):
    for cut in disk.cuts:
        for path, file in cut.files.items():
            if has_real_name(path) and not changes_in_place(path):
                assert cut.data[path] == file.data, f"{path}, {cut.when}"


def test_the_library_and_the_wheel_list_only_music_that_is_saved(disk):
    for cut in disk.cuts:
        tracks = rows(cut, "library.db", "tracks")
        there = {row["id"] for row in tracks if music_path(row) in cut.data}
        assert {row["id"] for row in tracks if not row["missing"]} <= there, cut.when
        if wheel := cut.data.get(CARD / "derived" / "wheel.arrays"):
            assert _wheel_ids(wheel) <= there, cut.when
    assert len(there) == len(_wheel_ids(wheel)) == 4


def test_music_is_on_record_for_as_long_as_it_is_on_the_card(disk):
    """The next sync would take unrecorded music for the user's own, and never remove it."""
    for cut in disk.cuts:
        music = on_card(cut, ".flac")
        assert music <= set(map(music_path, rows(cut, "delivery.db", "copies"))), cut.when
        assert music <= set(map(music_path, rows(cut, "library.db", "tracks"))), cut.when
    assert len(music) == 4


@pytest.mark.parametrize("number", [0, 1], ids=SYNCS)
def test_covers_and_playlists_are_on_record_for_as_long_as_they_are_on_the_card(disks, number):
    """The next sync would take unrecorded files for the user's own, and never renew them."""
    disk = disks[number]
    for cut in disk.cuts:
        entered = {CARD / os.fsdecode(row["path"]) for row in rows(cut, "delivery.db", "extras")}
        assert on_card(cut, ".jpg", ".m3u8") <= entered, cut.when
    assert len(on_card(cut, ".jpg")) == 2


def test_all_is_saved_when_the_command_ends(disk):
    saved, unharmed = disk.cut("at the end").data, disk.unharmed()
    for path in filter(has_real_name, unharmed):
        assert path in saved
        if path.suffix == ".db":
            assert store(saved, path) == store(unharmed, path), path
        else:
            assert saved[path] == unharmed[path], path


def test_nothing_that_was_removed_comes_back(disk):
    saved = {path for path in disk.cut("at the end").data if not path.name.endswith(SIDE_FILES)}
    assert {path for path in saved - disk.unharmed().keys() if path.is_relative_to(CARD)} == set()
