"""Label a file's comment on a copy, which replaces the file once its audio is proved unchanged."""

import hashlib
import os
import shutil
import stat
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import av
import mutagen
from mutagen import aiff, flac, id3, mp3, mp4, wave

from tonewheel.device.audio.container import inspect
from tonewheel.device.audio.decoders import open_decoder
from tonewheel.device.errors import TonewheelError, UnreadableAudio
from tonewheel.device.home import flush_to_disk
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.folders import AudioFile
from tonewheel.device.library.tags import (
    OGG_KINDS,
    comment_frames,
    comment_key,
    comments_in,
    is_fragmented,
    label_of,
    with_label,
    without_label,
)
from tonewheel.device.library.walk import stamp_of
from tonewheel.device.storage.files import PARTIAL_PREFIX, replacing
from tonewheel.device.tools.tagging.journal import JournalEntry, TagJournal, apply_delta, make_delta

_ID3V1_SIZE = 128
# Trying every kind that mutagen knows takes longer than reading the tags.
_KINDS = [mp3.MP3, flac.FLAC, mp4.MP4, wave.WAVE, aiff.AIFF, *OGG_KINDS]
_BLOCK_FRAMES = 1 << 16


class CommentLabeller:
    place = "comment"

    def __init__(self, journal: TagJournal, library: Library, *, is_preview: bool) -> None:
        self._journal, self._library, self._is_preview = journal, library, is_preview

    def plan(self, file: AudioFile, label: str) -> tuple[str, str]:
        status = file.path.stat()
        if self._is_preview and file.comment and file.comment.stamp == stamp_of(status):
            before = file.comment.text
        else:
            before = (tag := CommentTag(file.path)).text
            if label and with_label(before, label) != before and tag.is_fragmented:
                raise TonewheelError("it is a fragmented MP4 file, which new tags would damage")
        if (after := with_label(before, label)) != before:
            _check_replaceable(file.path, status)
        return before, after

    def write(self, file: AudioFile, label: str, before: str, after: str) -> None:
        path = file.path.resolve()  # a symbolic link stays one
        self._journal.begin(path, path)
        if before != without_label(before):
            self._restore(file.track, path)  # so that one step leads back to the original
        if label:
            with _rewriting(path) as copy:
                _write_verified(path, label, copy)
                delta, modified = make_delta(copy, path), path.stat().st_mtime_ns
                entry = JournalEntry(file.track, self.place, _digest(copy), delta, modified)
                self._journal.put(entry)

    def _restore(self, track_id: int, path: Path) -> None:
        with _rewriting(path) as copy:
            written = _digest(path)
            if entry := self._journal.find(track_id, self.place, written):
                apply_delta(path, entry.original, copy)
                if not _is_original(copy, path):
                    raise TonewheelError("the journal does not lead back to its audio")
                os.utime(copy, ns=(entry.modified_ns, entry.modified_ns))
            else:  # somebody has edited it since, and their changes stay
                _write_verified(path, "", copy)
        self._journal.forget(self._library, track_id, self.place, written)


class CommentTag:
    def __init__(self, path: Path, *, like: "CommentTag | None" = None) -> None:
        """Read a file's comment. A copy has no suffix, so it takes its format from `like`."""
        self._audio: Any = type(like._audio)(path) if like else mutagen.File(path, _KINDS)
        if self._audio is None:
            raise TonewheelError("this kind of file has no tags that we can write")
        if isinstance(self._audio.tags, id3.ID3):
            # Translation would drop the frames that ID3v2.4 has no place for.
            self._audio.load(path, translate=self._audio.tags.version < (2, 3, 0))
        elif self._audio.tags is None:
            self._audio.add_tags()
            if isinstance(self._audio.tags, id3.ID3):
                self._audio.tags.version = (2, 3, 0)  # which more players read
        self._tags = self._audio.tags

    @property
    def text(self) -> str:
        return next(iter(comments_in(self._tags)), "")

    @property
    def is_fragmented(self) -> bool:
        return is_fragmented(self._audio)

    def save(self, label: str, copy: Path) -> None:
        """Write the tags, under this label, into a copy of the file."""
        values = [*filter(None, [with_label(self.text, label)]), *comments_in(self._tags)[1:]]
        if isinstance(self._tags, id3.ID3):
            self._save_id3(values, copy)
            return
        if values:
            self._tags[comment_key(self._tags)] = values
        else:
            del self._tags[comment_key(self._tags)]
        self._audio.save(copy)

    def _save_id3(self, values: list[str], copy: Path) -> None:
        plain = comment_frames(self._tags, "")
        for frame in [*plain[:1], *comment_frames(self._tags, "ID3v1 Comment")]:
            del self._tags[frame.HashKey]
        if values:
            language = plain[0].lang if plain else "eng"
            self._tags.add(id3.COMM(id3.Encoding.UTF8, language, "", values))
        version = 3 if self._tags.version[:2] == (2, 3) else 4
        with open(copy, "r+b") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _ID3V1_SIZE, 0))
            tail = file.read()
            file.seek(0)
            self._audio.save(file, v2_version=version, v23_sep=None)
            if isinstance(self._audio, mp3.MP3) and tail.startswith(b"TAG"):
                # mutagen rewrites an ID3v1 tag from the ID3v2 one, and loses its comment.
                file.seek(-_ID3V1_SIZE, os.SEEK_END)
                file.write(tail)


def same_audio(original: Path, copy: Path) -> bool:
    """Whether both hold the same audio. Raises UnreadableAudio if the original can't be decoded.

    The samples are what we play. The packets also cover what only other players reach: further
    streams, and audio past a wrong length in the header.
    """
    samples, packets = _samples(original), _packets(original)
    try:
        return _samples(copy) == samples and (not packets or _packets(copy) == packets)
    except UnreadableAudio:
        return False


def _samples(path: Path) -> tuple[int, int, bytes]:
    """Return the sample rate, the number of frames and a digest of all samples."""
    digest, frames = hashlib.sha256(), 0
    with closing(open_decoder(inspect(path))) as decoder:
        while len(block := decoder.read(_BLOCK_FRAMES)):
            digest.update(block.tobytes())
            frames += len(block)
        if not frames:
            raise UnreadableAudio("it holds no audio that can be decoded")
        return decoder.rate, frames, digest.digest()


def _packets(path: Path) -> list[bytes]:
    """Return a digest of each stream but the cover, as far as FFmpeg can read the file."""
    digests = defaultdict[int, "hashlib._Hash"](hashlib.sha256)
    with (
        suppress(av.FFmpegError, IndexError),
        av.open(f"file:{path}", format=inspect(path).format, metadata_errors="ignore") as file,
    ):
        for packet in file.demux():
            if packet.size and not packet.stream.disposition & av.stream.Disposition.attached_pic:
                digests[packet.stream.index].update(bytes(packet))
    return sorted(digest.digest() for digest in digests.values())


def _write_verified(path: Path, label: str, copy: Path) -> None:
    """Write the file to `copy` under another label, and check its audio and its new comment."""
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


def _check_replaceable(path: Path, status: os.stat_result) -> None:
    if status.st_nlink > 1:
        raise TonewheelError("it has other hard links, and replacing it would part them")
    if not status.st_mode & stat.S_IWUSR or not os.access(path, os.W_OK):
        raise TonewheelError("it is read-only")


@contextmanager
def _rewriting(path: Path) -> Iterator[Path]:
    """Yield a copy that will replace the file, with its owner, permissions and attributes."""
    before = path.stat()
    _check_replaceable(path, before)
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
        flush_to_disk(copy)  # the slow step, so that little time passes after the last check
        if _version(path.stat()) != _version(before):
            raise TonewheelError("another program is changing it")


def _version(status: os.stat_result) -> tuple[int, ...]:
    """Return values that change with the file, even if its modification time is restored."""
    return status.st_ino, status.st_nlink, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _digest(path: Path) -> bytes:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
