import os
import re
import shutil
import subprocess
import sys

import mutagen
import pytest
from mutagen import id3

from tests.support.audio import SUFFIXES, set_tags, write_song
from tests.support.commands import records, run
from tonewheel.device.library.catalogue import Library
from tonewheel.device.scan.run import scan
from tonewheel.device.similarity.store import Analyses
from tonewheel.device.tools.tagging.comments import CommentTag
from tonewheel.device.tools.tagging.journal import TagJournal
from tonewheel.device.tools.tagging.run import LabelChange, PassedOver, tag, untag
from tonewheel.device.wheel.model import load_wheel

CUE = 'FILE "{}" WAVE\nTRACK 01 AUDIO\nINDEX 01 00:00:00\n'


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """Each format without tags, and with a comment."""
    folder = tmp_path_factory.mktemp("originals")
    for style, suffix in enumerate(SUFFIXES):
        write_song(folder / f"bare{suffix}", style, seconds=2)
        file = mutagen.File(write_song(folder / f"said{suffix}", style, 1, 2, artist="Björk"))
        if isinstance(file.tags, id3.ID3):
            file.tags.add(id3.COMM(encoding=3, lang="deu", text="007 für dich"))
        else:
            file["©cmt" if suffix == ".m4a" else "comment"] = "007 für dich"
        file.save(padding=lambda _: 0)
    return folder


@pytest.fixture
def music(tmp_path):
    (tmp_path / "music").mkdir()
    return tmp_path / "music"


@pytest.fixture
def scanned(home, music, originals):
    """Scans copies of the originals, given by their new names, or else of all."""

    def scan_copies(copies=None):
        for name, original in (copies or {n: n for n in os.listdir(originals)}).items():
            shutil.copy2(originals / original, music / name)
        scan(home, music, jobs=1)

    return scan_copies


def state(folder):
    return {
        path.name: (path.read_bytes(), path.stat().st_mtime_ns, path.lstat().st_mode)
        for path in folder.iterdir()
    }


def tracks(home):
    with Library(home) as library:
        return {track.id: track for track in library.present()}


def reasons(results):
    return {each.path.name: each.reason for each in results if isinstance(each, PassedOver)}


def test_it_previews_unless_told_to_write(scanned, music, home):
    scanned()
    before = state(music)
    preview = records("tag")
    assert "--write" in run("tag", "--into", "name").stderr
    assert state(music) == before
    assert not (home.kept / "tagging.db").exists()
    assert records("tag", "--write") == [line | {"written": True} for line in preview]
    written = state(music)
    assert len(records("tag", "--undo")) == len(preview) == len(before)
    assert state(music) == written != before


def test_every_format_keeps_its_comment_its_identity_and_in_the_end_its_bytes(scanned, music, home):
    scanned()
    before, known = state(music), tracks(home)
    for value in ("wheel", "h2a"):
        assert all(isinstance(each, LabelChange) for each in tag(home, value, write=True))
    assert list(tag(home, write=True)) == []
    with Analyses(home) as analyses:
        for track in known.values():
            kept = " 007 für dich" if track.path.stem == "said" else ""
            digits = round(999 * analyses.traits(track.id).h2a)
            assert CommentTag(track.path).text == f"{digits:03} (h2a){kept}"
    scan(home, jobs=1)
    assert {i: t.tags for i, t in tracks(home).items()} == {i: t.tags for i, t in known.items()}
    list(untag(home, write=True))
    assert state(music) == before


def test_names_sort_like_the_wheel(scanned, music, home):
    scanned()
    before, known = state(music), tracks(home)
    for value in ("h2a", "wheel", "wheel"):
        list(tag(home, value, "name", write=True))
    names = [known[i].path.name for i in load_wheel(home).ids]
    assert sorted(os.listdir(music)) == [f"{i:03} (wheel) {name}" for i, name in enumerate(names)]
    assert all(track.path.exists() for track in tracks(home).values())
    list(tag(home, write=True))
    scan(home, jobs=1)
    assert {i: t.tags for i, t in tracks(home).items()} == {i: t.tags for i, t in known.items()}
    list(untag(home, write=True))
    assert state(music) == before


def test_undo_keeps_what_was_edited_since_and_needs_no_journal(scanned, music, home):
    scanned()
    list(tag(home, write=True))
    for path in music.iterdir():
        set_tags(path, title="Edited")
    list(tag(home, place="name", write=True))
    (home.kept / "tagging.db").unlink()
    list(untag(home, write=True))
    scan(home, jobs=1)
    for track in tracks(home).values():
        comment = {"said": "007 für dich", "bare": ""}[track.path.stem]
        assert (track.tags.title, CommentTag(track.path).text) == ("Edited", comment)


def test_other_id3_data_stays_as_it_is(scanned, music, home, originals):
    shutil.copy(originals / "bare.mp3", path := music / "old.mp3")
    tags = id3.ID3()
    tags.add(id3.COMM(encoding=0, lang="eng", desc="iTunNORM", text="0000044E"))
    tags.add(id3.TSOP(encoding=0, text="Sort"))
    tags.add(id3.TYER(encoding=0, text="1999"))
    tags.save(path, v2_version=3)
    version_1 = b"TAG" + b"Title".ljust(94, b"\0") + b"Ripped by me".ljust(30, b"\0") + b"\xff"
    path.write_bytes(path.read_bytes() + version_1)
    scan(home, music, jobs=1)
    list(tag(home, write=True))
    after = id3.ID3(path, translate=False, load_v1=False)
    assert after.version == (2, 3, 0)
    assert all(after[key] == frame for key, frame in tags.items())
    assert re.fullmatch(r"\d{3} \(h2a\) Ripped by me", str(after["COMM::eng"]))
    assert path.read_bytes().endswith(version_1)


def test_long_and_odd_names_come_back_and_no_file_is_overwritten(scanned, music, home):
    long = "é" * 124
    names = [f"{long}-1.wav", f"{long}-2.wav", os.fsdecode(b"-\xff\n.wav"), "a.wav"]
    scanned(dict.fromkeys(names, "bare.wav"))
    taken = next(each.after for each in tag(home, place="name") if each.before == "a.wav")
    (music / taken).write_text("somebody else's")
    before = state(music)
    assert reasons(tag(home, place="name", write=True)) == {}
    assert len(state(music)) == 5
    assert list(tag(home, place="name", write=True)) == []
    (music / "a.wav").write_text("new since")
    assert "taken its name" in reasons(untag(home, write=True)).popitem()[1]
    (music / "a.wav").unlink()
    list(untag(home, write=True))
    assert state(music) == before


def test_what_a_change_would_break_is_passed_over(scanned, music, home, originals, tmp_path):
    (music / "album.cue").write_text(CUE.format("album.wav") + "TRACK 02 AUDIO\nINDEX 01 00:01:00")
    (music / "listed.cue").write_text(CUE.format("single.wav"))
    (music / "outside.ogg").symlink_to(shutil.copy(originals / "said.ogg", tmp_path))
    names = ["album.flac", "single.flac", "linked.flac", "hard.flac", "locked.flac", "gone.flac"]
    scanned(dict.fromkeys(names, "bare.flac"))
    (music / "link.flac").symlink_to("linked.flac")
    (tmp_path / "seeded.flac").hardlink_to(music / "hard.flac")
    (music / "locked.flac").chmod(0o444)
    (music / "gone.flac").unlink()
    before = state(music)
    always = {"album.flac", "gone.flac"}
    assert set(reasons(tag(home, write=True))) == always | {"hard.flac", "locked.flac"}
    assert (music / "outside.ogg").is_symlink()
    assert "(h2a)" in CommentTag(tmp_path / "said.ogg").text
    assert set(reasons(tag(home, place="name", write=True))) == always | {
        "single.flac",
        "linked.flac",
    }
    list(untag(home, write=True))
    assert state(music) == before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_a_cue_sheet_keeps_its_file_in_any_encoding(scanned, music, home, encoding):
    (music / "listed.cue").write_text(CUE.format("Café.wav"), encoding)
    (music / "._listed.cue").write_bytes(b"\0\5\x16\7\x81\x8d\x90\xd8\xff")
    scanned(dict.fromkeys(["Café.flac", "other.flac"], "bare.flac"))
    assert set(reasons(tag(home, place="name", write=True))) == {"Café.flac"}
    assert (music / "Café.flac").exists()


KILLED_AT_A_FLUSH = """
import itertools, os, sys
from tonewheel.device.cli import main
flushes, last = itertools.count(1), int(sys.argv.pop(1))
os.fsync = lambda _: next(flushes) == last and os._exit(9)
main()
"""


@pytest.mark.parametrize(("place", "flushes"), [("comment", 9), ("name", 1)])
def test_a_kill_before_or_after_any_replacement_loses_nothing(scanned, music, home, place, flushes):
    scanned({"x" * 250 + ".mp3": "said.mp3"})
    before = state(music)
    for flush in range(1, flushes + 1):
        list(tag(home, "wheel", place, write=True))
        command = [sys.executable, "-c", KILLED_AT_A_FLUSH, str(flush), "tag", "--write"]
        assert subprocess.run([*command, "--into", place], check=False).returncode == 9
        assert reasons(untag(home, write=True)) == {}
        assert state(music) == before


@pytest.mark.parametrize("place", ["comment", "name"])
@pytest.mark.parametrize("copied", ["before labelling", "after labelling"])
def test_undo_is_exact_for_both_files_after_they_exchange_ids(
    music, home, originals, tmp_path, place, copied
):
    first, second, away = music / "first", music / "second", tmp_path / "away"
    first.mkdir()
    name = "a" * 250 + ".mp3"  # a label shortens it, so only the journal can bring it back
    shutil.copy2(originals / "said.mp3", first / name)
    scan(home, music, jobs=1)
    (original_id,) = tracks(home)
    before = [state(first)] * 2
    if copied == "before labelling":
        second.mkdir()
        set_tags(shutil.copy2(first / name, second / name.replace("a", "b")), title="Other")
        before[1] = state(second)
        scan(home, jobs=1)
    assert not reasons(tag(home, place=place, write=True))
    if copied == "after labelling":
        shutil.copytree(first, second)
    scan(home, jobs=1)
    first.rename(away)
    scan(home, jobs=1)
    assert tracks(home)[original_id].path.parent == second
    assert not reasons(untag(home, write=True))
    away.rename(first)
    scan(home, jobs=1)
    assert not reasons(untag(home, write=True))
    assert [state(first), state(second)] == before


@pytest.mark.parametrize("place", ["comment", "name"])
def test_the_journal_keeps_only_what_an_undo_needs(scanned, home, place):
    scanned({"a.mp3": "said.mp3", "b.flac": "said.flac"})
    for value in ("h2a", "wheel"):
        list(tag(home, value, place, write=True))
    with TagJournal(home) as journal:
        assert journal.value("SELECT count(*) FROM undo") == 2
        list(untag(home, write=True))
        assert journal.value("SELECT count(*) FROM undo") == 0
