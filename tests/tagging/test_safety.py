"""Whatever goes wrong with a file, it stays as it was and is named."""

import os
import resource
import shutil
import subprocess
import zlib

import mutagen
import pytest

from tests.support.audio import SUFFIXES, write_song
from tests.support.commands import run
from tests.support.needs import program
from tests.tagging.test_tag import reasons, state
from tonewheel.device.errors import TonewheelError
from tonewheel.device.library.catalogue import Library
from tonewheel.device.scan.run import scan
from tonewheel.device.tools.tagging import comments
from tonewheel.device.tools.tagging.comments import CommentTag, same_audio
from tonewheel.device.tools.tagging.journal import TagJournal, make_delta
from tonewheel.device.tools.tagging.run import tag, untag

FRAGMENTED = ["-f", "mp4", "-movflags", "frag_keyframe+empty_moov", "-frag_duration", "1000000"]


@pytest.fixture
def song(home, tmp_path):
    path = write_song(tmp_path / "music" / "song.flac", seconds=4)
    scan(home, path.parent, jobs=1)
    return path


def piped(source, name, options):
    command = [program("ffmpeg"), "-v", "error", "-i", source, *options, "-"]
    source.with_name(name).write_bytes(subprocess.check_output(command))
    return source.with_name(name)


def meanwhile(monkeypatch, action):
    """Runs `action` once the new file or name is in the journal, just before it takes effect."""
    put = TagJournal.put
    monkeypatch.setattr(TagJournal, "put", lambda self, entry: (put(self, entry), action(entry)))


def test_files_that_a_label_would_damage_are_named_and_the_rest_is_labelled(home, song):
    bad = [
        piped(song, "fragmented.m4a", FRAGMENTED),
        piped(song, "piped.wav", ["-f", "wav"]),
    ]
    for suffix in (".wav", ".aiff"):
        bad.append(write_song(song.with_name(f"cut{suffix}"), seconds=4))
        os.truncate(bad[-1], 200_000)
    write_song(song.with_name("piped.aiff"), 1, seconds=1)
    scan(home, jobs=1)
    bad.append(piped(song, "piped.aiff", ["-f", "aiff"]))  # which no scan would take in
    before = state(song.parent)
    errors = run("tag", "--write").stderr
    assert [path for path in bad if f"Passed over {path}: " not in errors] == []
    after = state(song.parent)
    assert after.keys() == before.keys()
    assert [name for name in before if after[name] != before[name]] == [song.name]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_proof_finds_a_few_changed_bytes_and_a_lost_end(tmp_path, suffix):
    original = write_song(tmp_path / f"song{suffix}", seconds=4)
    data, copy = original.read_bytes(), tmp_path / "copy"
    at = len(data) * 5 // 8
    changed = data[:at] + bytes(byte ^ 0x55 for byte in data[at : at + 2]) + data[at + 2 :]
    for content, same in [(data, True), (changed, False), (data[:-3000], False)]:
        copy.write_bytes(content)
        assert same_audio(original, copy) == same


def test_files_that_only_their_suffix_identifies_are_labelled_and_restored(home, song):
    piped(song, "bare.mp2", ["-f", "mp2"])
    song.write_bytes(b"ID3\3\0\0\0\0\0\x10" + bytes(16) + song.read_bytes())
    scan(home, jobs=1)
    before = state(song.parent)
    assert "Changes made: 2" in run("tag", "--write").stderr
    assert reasons(untag(home, write=True)) == {}
    assert state(song.parent) == before


def test_undo_mends_a_file_that_was_labelled_without_a_proof(home, song, monkeypatch):
    path = piped(song, "fragmented.m4a", FRAGMENTED)
    scan(home, jobs=1)
    whole = shutil.copy(path, home.path / "whole.m4a")
    before = state(song.parent)
    with monkeypatch.context() as patch:
        patch.setattr(comments, "same_audio", lambda *_: True)
        patch.setattr(CommentTag, "is_fragmented", False)
        list(tag(home, write=True))
    assert not same_audio(whole, path)
    assert reasons(untag(home, write=True)) == {}
    assert state(song.parent) == before


@pytest.mark.parametrize("damage", ["garbage", "other audio"])
def test_a_wrong_journal_entry_is_not_applied(home, song, tmp_path, damage):
    list(tag(home, write=True))
    other = make_delta(song, write_song(tmp_path / "other.flac", 1, seconds=1))
    with TagJournal(home, write=True) as journal:
        delta = zlib.compress(b"?") if damage == "garbage" else other
        journal.execute("UPDATE undo SET original = ?", [delta])
    before = state(song.parent)
    assert list(reasons(untag(home, write=True))) == [song.name]
    assert state(song.parent) == before


def test_any_exception_from_mutagen_costs_one_line(home, song, monkeypatch):
    monkeypatch.setattr(mutagen.flac.FLAC, "save", lambda *_: 1 / 0)
    before = state(song.parent)
    assert "division by zero" in reasons(tag(home, write=True))[song.name]
    assert state(song.parent) == before


def test_a_full_disk_leaves_the_file_and_no_copy(song):
    before, room = state(song.parent), song.stat().st_size // 2
    done = run(
        "tag", "--write", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    )
    assert f"Passed over {song}: File too large" in done.stderr
    assert state(song.parent) == before


def test_an_edit_meanwhile_stays_even_if_it_keeps_the_size_and_the_time(home, song, monkeypatch):
    edited, status = song.read_bytes()[:-1] + b"!", song.stat()

    def edit(_):
        song.write_bytes(edited)
        os.utime(song, ns=(status.st_atime_ns, status.st_mtime_ns))

    meanwhile(monkeypatch, edit)
    assert reasons(tag(home, write=True)) == {song.name: "another program is changing it"}
    assert song.read_bytes() == edited


def test_owner_and_permissions_carry_over(home, song):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    os.chown(song, 1234, 5678)
    song.chmod(0o640)
    for results in (tag(home, write=True), untag(home, write=True)):
        assert len(list(results)) == 1
        status = song.stat()
        assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (1234, 5678, 0o640)


@pytest.mark.parametrize("obstacle", ["read-only", "hard links", "No such file"])
def test_an_undo_that_could_change_nothing_fails(home, song, tmp_path, obstacle):
    list(tag(home, write=True))
    if obstacle == "read-only":
        song.chmod(0o444)
    elif obstacle == "hard links":
        (tmp_path / "link").hardlink_to(song)
    else:
        song = song.rename(tmp_path / song.name)
    assert obstacle in run("tag", "--undo", "--write", status=1).stderr
    assert "(h2a)" in CommentTag(song).text


def test_an_undo_with_no_label_to_take_off_succeeds(song):
    assert "Nothing to change" in run("tag", "--undo", "--write").stderr


def test_a_name_that_is_taken_meanwhile_is_not_overwritten(home, song, monkeypatch):
    meanwhile(monkeypatch, lambda undo: song.with_name(undo.written.decode()).write_text("theirs"))
    assert "taken its name" in reasons(tag(home, place="name", write=True))[song.name]
    assert song.exists()
    assert next(song.parent.glob("* (h2a) *")).read_text() == "theirs"


def test_a_rename_that_the_library_cannot_record_is_taken_back(home, song, monkeypatch):
    def refuse(*_):
        raise TonewheelError("the disk is full")

    monkeypatch.setattr(Library, "move", refuse)
    assert reasons(tag(home, place="name", write=True)) == {song.name: "the disk is full"}
    assert os.listdir(song.parent) == [song.name]


def test_undo_does_not_break_a_link_to_the_labelled_name(home, song):
    (change,) = tag(home, place="name", write=True)
    (link := song.with_name("link.flac")).symlink_to(change.path.name)
    assert "refers to it by name" in reasons(untag(home, write=True))[change.path.name]
    assert link.exists()
