"""Labelling a file's comment: on a copy that, once its audio is proved, takes the file's place."""

import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

from tonewheel.device.errors import TonewheelError
from tonewheel.device.library.track import Track
from tonewheel.device.storage.files import PARTIAL_PREFIX, flush_to_disk, replacing
from tonewheel.device.tagging.comment_tag import CommentTag
from tonewheel.device.tagging.delta import apply_delta, make_delta
from tonewheel.device.tagging.journal import Journal, Undo
from tonewheel.device.tagging.label import label_of, with_label, without_label
from tonewheel.device.tagging.proof import same_audio


class Comments:
    place = "comment"

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def plan(self, track: Track, label: str) -> tuple[str, str]:
        tag = CommentTag(track.path)
        before, after = tag.text, with_label(tag.text, label)
        if after != before and label and tag.is_fragmented:
            raise TonewheelError("it is a fragmented MP4 file, which new tags would damage")
        if after != before:
            _check_replaceable(track.path)
        return before, after

    def write(self, track: Track, label: str, before: str, after: str) -> None:
        path = track.path.resolve()  # a symbolic link stays one
        self._journal.begin(path, path)
        if before != without_label(before):
            self._restore(track.id, path)  # so that one step leads back to the original
        if label:
            with _rewriting(path) as copy:
                _write_proved(path, label, copy)
                delta, modified = make_delta(copy, path), path.stat().st_mtime_ns
                self._journal.note(Undo(track.id, self.place, _digest(copy), delta, modified))

    def _restore(self, track_id: int, path: Path) -> None:
        with _rewriting(path) as copy:
            if undo := self._journal.find(track_id, self.place, _digest(path)):
                apply_delta(path, undo.original, copy)
                if not _is_original(copy, path):
                    raise TonewheelError("the journal does not lead back to its audio")
                os.utime(copy, ns=(undo.modified_ns, undo.modified_ns))
            else:  # somebody has edited it since, and their changes stay
                _write_proved(path, "", copy)
        self._journal.forget(track_id, self.place)


def _write_proved(path: Path, label: str, copy: Path) -> None:
    """Make `copy` the file under another label, or raise."""
    tag = CommentTag(path)
    shutil.copyfile(path, copy)
    tag.save(label, copy)
    if not same_audio(path, copy):
        raise TonewheelError("writing its tags would change its audio")
    if label_of(CommentTag(copy, like=tag).text) != label:
        raise TonewheelError("its new comment can't be read back")


def _is_original(restored: Path, labelled: Path) -> bool:
    """Whether labelling `restored` gives that very file, or else at least its audio.

    The first also holds where a label that was written without a proof has damaged the audio.
    """
    tag = CommentTag(labelled)
    with NamedTemporaryFile(prefix=PARTIAL_PREFIX, dir=labelled.parent) as scratch:
        again = Path(scratch.name)
        shutil.copyfile(restored, again)
        CommentTag(restored, like=tag).save(label_of(tag.text), again)
        return _digest(again) == _digest(labelled) or same_audio(labelled, restored)


def _check_replaceable(path: Path) -> None:
    status = path.stat()
    if status.st_nlink > 1:
        raise TonewheelError("it has other hard links, and replacing it would part them")
    if not status.st_mode & stat.S_IWUSR or not os.access(path, os.W_OK):
        raise TonewheelError("it is read-only")


@contextmanager
def _rewriting(path: Path) -> Iterator[Path]:
    """Like `replacing`, but the owner, permissions and extended attributes carry over."""
    before = path.stat()
    _check_replaceable(path)
    with replacing(path) as copy:
        copy.touch(0o600)
        yield copy
        written = copy.stat()
        if (written.st_uid, written.st_gid) != (before.st_uid, before.st_gid):
            try:
                os.chown(copy, before.st_uid, before.st_gid)
            except PermissionError:
                raise TonewheelError("replacing it would change its owner or group") from None
        shutil.copystat(path, copy)
        os.utime(copy, ns=(written.st_atime_ns, written.st_mtime_ns))
        flush_to_disk(copy)  # the slow step, so that little time passes after the last look
        if _version(path.stat()) != _version(before):
            raise TonewheelError("another program is changing it")


def _version(status: os.stat_result) -> tuple[int, ...]:
    """The change time gives away a program that restores the modification time."""
    return status.st_ino, status.st_nlink, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _digest(path: Path) -> bytes:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
