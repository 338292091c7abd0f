"""What FAT needs beyond other file systems. `python -m emulation cards` runs its real driver."""

import errno
import os

from tonewheel.device.errors import explain
from tonewheel.device.home import make_folder
from tonewheel.device.storage.files import write_atomically


def test_a_replaced_file_is_flushed_under_its_new_name(tmp_path, monkeypatch):
    path, flushed = tmp_path / "state.json", []

    def fsync(descriptor):
        flushed.append(path.exists() and os.path.samestat(os.fstat(descriptor), path.stat()))

    monkeypatch.setattr(os, "fsync", fsync)
    write_atomically(path, b"{}")
    assert any(flushed)


def test_a_card_that_has_turned_read_only_gets_the_cure():
    assert "fsck" in explain(OSError(errno.EROFS, "Read-only file system", "/card/sync.lock"))


def test_a_new_folder_is_flushed_into_its_parent(tmp_path, monkeypatch):
    flushed = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.append(os.fstat(descriptor).st_ino))
    make_folder(tmp_path / "card" / "kept")
    assert flushed == [path.stat().st_ino for path in (tmp_path, tmp_path / "card")]
