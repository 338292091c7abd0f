import fcntl
import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.support.damage import FAULTS, damage
from tonewheel.device.errors import NewerFormat
from tonewheel.device.history.clock import last_sync, stamp_sync
from tonewheel.device.history.log import Event, History
from tonewheel.device.home import Home
from tonewheel.device.storage import database
from tonewheel.device.storage.database import Database, retry_after_damage
from tonewheel.device.storage.files import take_notices

NOTES = [f"note {number:04} " * 10 for number in range(1000)]


class Notes(Database):
    FILE = "kept/notes.db"
    MIGRATIONS = ("CREATE TABLE notes (text TEXT)",)


class StarredNotes(Notes):
    MIGRATIONS = (*Notes.MIGRATIONS, "ALTER TABLE notes ADD stars; UPDATE notes SET stars = 3")


@retry_after_damage
def add(home, texts):
    with Notes(home, write=True) as notes:
        notes.execute_many("INSERT INTO notes VALUES (?)", ([text] for text in texts))


def read(home, kind=Notes):
    with kind(home) as notes:
        return [text for (text,) in notes.rows("SELECT text FROM notes")]


def files(home):
    return {path: path.read_bytes() for path in home.path.rglob("*") if path.is_file()}


@pytest.fixture
def path(home):
    add(home, NOTES)
    return home.path / Notes.FILE


@pytest.mark.parametrize("fault", FAULTS)
def test_a_reader_restores_a_store_and_a_sync_is_told_once(home, path, fault, caplog):
    damage(path, fault)
    lost = path.read_bytes() if path.exists() else None

    assert read(home) == NOTES
    assert "kept/notes.db was" in caplog.text
    assert database.is_sound(path)
    assert lost is None or path.with_suffix(".db.damaged").read_bytes() == lost
    (notice,) = take_notices(home)
    assert "restored from its backup" in notice
    assert take_notices(home) == []


@pytest.mark.parametrize("fault", FAULTS)
def test_a_writer_never_puts_less_in_the_backup(home, path, fault):
    damage(path, fault)
    add(home, ["new"])
    path.unlink()
    assert read(home) == [*NOTES, "new"]


def test_a_player_logs_without_waiting_for_another_store_to_be_backed_up(home, path, monkeypatch):
    flock, is_sound, waits, logged = fcntl.flock, database.is_sound, [], []

    def without_waiting(file, operation):
        try:
            flock(file, operation | fcntl.LOCK_NB)
        except BlockingIOError:
            waits.append(operation)

    def log_meanwhile(copy):
        with History(home, write=True) as history:
            logged.append(history.record(1, "like"))
        return is_sound(copy)

    History(home, write=True).close()
    monkeypatch.setattr(fcntl, "flock", without_waiting)
    monkeypatch.setattr(database, "is_sound", log_meanwhile)
    add(home, ["new"])
    assert logged and not waits


def test_a_store_that_is_older_than_its_backup_gives_way_to_it(home, path):
    older = path.read_bytes()
    add(home, ["second"])
    path.write_bytes(older)
    add(home, ["third"])
    assert read(home) == [*NOTES, "second", "third"]


def test_a_backup_that_a_kill_prevented_is_made_by_the_next_writer(home, path):
    with pytest.raises(KeyboardInterrupt), Notes(home, write=True) as notes:
        notes.execute("INSERT INTO notes VALUES ('last')")
        raise KeyboardInterrupt
    add(home, [])
    path.unlink()
    assert read(home)[-1] == "last"


@pytest.mark.parametrize("fault", ["empty", "noise", "cut short"])
def test_with_no_sound_backup_a_store_starts_anew_and_nothing_is_deleted(home, path, fault):
    for round in ("", "-2"):
        for file in (path, home.backups / path.name):
            damage(file, fault)
        lost = path.read_bytes()
        assert read(home) == []
        assert path.with_suffix(f".db.damaged{round}").read_bytes() == lost
        assert "no sound backup" in take_notices(home)[0]
        add(home, NOTES)


def test_a_new_store_is_no_loss(home, path):
    assert take_notices(home) == []


def test_a_backup_from_a_newer_release_is_refused_and_kept(home, path):
    with StarredNotes(home, write=True) as notes:
        notes.execute("UPDATE notes SET stars = 4")
    damage(path, "empty")
    before = files(home)
    with pytest.raises(NewerFormat):
        add(home, ["new"])
    assert files(home) == before


@pytest.mark.parametrize("fault", [*FAULTS, None])
def test_a_read_only_home_is_read_whole_and_left_as_it_is(home, path, fault):
    if fault:
        damage(path, fault)
    before = files(home)
    assert read(replace(home, read_only=True), StarredNotes) == NOTES
    assert files(home) == before


@pytest.fixture
def restless_threads():
    """Threads take turns as often as they can, which brings out races."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(usual)


@pytest.mark.parametrize("fault", FAULTS)
def test_many_readers_at_once_restore_a_store_once(home, path, fault, restless_threads):
    for _ in range(8):
        damage(path, fault)
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(read, [home] * 16)) == [NOTES] * 16
        aside = list(home.kept.glob("*.damaged")) + list(home.kept.glob("*.damaged-[0-9]"))
        assert len(aside) == (fault != "missing") and database.is_sound(path)
        for file in home.kept.glob("*.damaged*"):
            file.unlink()


@pytest.mark.parametrize("fault", FAULTS)
def test_a_log_loses_no_event_to_a_pulled_plug_and_fsck(home, tmp_path, fault):
    card = Home(tmp_path / "card")
    with History(home, write=True) as history:
        history.merge(Event(1, n, n, n, "finished") for n in range(2000))
    with History(home, write=True) as history:
        history.undo(history.record(1, "like"))
        history.record(2, "ban")
        events = list(history.everything())
        shutil.copytree(home.path, card.path)  # with SQLite's log, as a power cut leaves it
    damage(card.path / History.FILE, fault)

    with History(card) as history:
        assert list(history.everything()) == events
        assert (history.liked(), history.banned()) == (set(), {2})
    assert database.is_sound(card.path / History.FILE)


def test_a_log_gets_back_the_events_of_a_lost_write_ahead_log(home, tmp_path):
    card = Home(tmp_path / "card")
    with History(home, write=True) as history:
        history.record(2, "ban")
        shutil.copytree(home.path, card.path, ignore=shutil.ignore_patterns("*-wal", "*-shm"))
    with History(card) as history:
        assert history.banned() == {2}


@pytest.mark.parametrize("fault", ["missing", "empty", "noise", "cut short"])
def test_the_log_rebuilds_its_backup(home, fault):
    with History(home, write=True) as history:
        first = history.record(1, "like")
        damage(home.backups / "history.db", fault)
        second = history.record(2, "ban")
    history.path.unlink()
    assert list(History(home).events()) == [first, second]


@pytest.mark.parametrize("fault", ["missing", "empty", "noise", "cut short"])
def test_a_small_file_is_restored_in_the_same_way(home, fault):
    stamp_sync(home, 1.8e9, 77)
    damage(home.kept / "last-sync.json", fault)
    assert last_sync(home) == (1.8e9, None, 77)
    assert "kept/last-sync.json was" in take_notices(home)[0]


@pytest.mark.parametrize(
    ("kind", "mode"), [("exfat", "delete"), ("msdos", "delete"), ("apfs", "wal")]
)
def test_macos_maps_no_log_index_on_a_fat_card(home, tmp_path, monkeypatch, kind, mode):
    card = Home(tmp_path / "card")
    with Notes(home, write=True) as notes:
        notes.execute("INSERT INTO notes VALUES ('only in the log')")
        shutil.copytree(home.path, card.path, ignore=shutil.ignore_patterns("*-shm"))
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(database, "file_system", lambda folder: kind)

    with Notes(card) as reader, Notes(card, write=True) as writer:
        assert reader.value("SELECT text FROM notes") == "only in the log"
        writer.execute("INSERT INTO notes VALUES ('new')")
        assert os.path.exists(f"{writer.path}-shm") == (mode == "wal")
    assert sqlite3.connect(writer.path).execute("PRAGMA journal_mode").fetchone() == (mode,)


def test_damage_that_a_writer_does_not_meet_never_reaches_the_backup(home, path, monkeypatch):
    monkeypatch.setattr(database, "_MOST_CHECKED_BY_WRITERS", 0)
    with open(path, "r+b") as file:
        file.seek(4 * 4096 - 512)
        file.write(bytes(512))
    add(home, ["new"])
    path.unlink()
    assert read(home) == [*NOTES, "new"]


def test_text_that_is_no_longer_utf_8_counts_as_damage(home, path):
    path.write_bytes(path.read_bytes().replace(b"note 0500", b"\xffote 0500"))
    assert read(home) == NOTES


@pytest.mark.parametrize("loss", ["the store", "its write-ahead log"])
def test_an_undo_outlasts_a_loss(home, tmp_path, loss):
    with History(home, write=True) as history:
        ban = history.record(2, "ban")
    with History(home, write=True) as history:
        if loss == "the store":
            history.path.unlink()
            assert History(home).banned() == {2}
        history.undo(ban)
        ignored = shutil.ignore_patterns("*-shm", *["*-wal"] * (loss != "the store"))
        shutil.copytree(home.path, tmp_path / "card", ignore=ignored)
    assert History(Home(tmp_path / "card")).banned() == set()


def test_a_reader_with_no_room_to_upgrade_reads_the_old_format(home, path):
    code = (
        "from tests.storage.test_recovery import *; assert read(Home.at(), StarredNotes) == NOTES"
    )
    # Room for the log's index, but not for the log.
    limit = "import resource, signal; signal.signal(signal.SIGXFSZ, signal.SIG_IGN); "
    limit += "resource.setrlimit(resource.RLIMIT_FSIZE, (32_768, 32_768)); "
    subprocess.run([sys.executable, "-B", "-c", limit + code], check=True)
    assert read(home) == NOTES
