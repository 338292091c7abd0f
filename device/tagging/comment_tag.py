"""The comment that players show, in each format's own tags. All other tags stay as they are."""

import os
from pathlib import Path
from typing import Any

import mutagen
from mutagen import aiff, flac, id3, mp3, mp4, wave

from tonewheel.device.errors import TonewheelError
from tonewheel.device.library.tags import OGG_KINDS
from tonewheel.device.tagging.label import with_label

_ID3V1_SIZE = 128
# Trying every kind that mutagen knows takes longer than reading the tags.
_KINDS = [mp3.MP3, flac.FLAC, mp4.MP4, wave.WAVE, aiff.AIFF, *OGG_KINDS]


class CommentTag:
    def __init__(self, path: Path, *, like: "CommentTag | None" = None) -> None:
        """A copy takes its format from the tag that it is `like`, since its name has no suffix."""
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
        self._key = "©cmt" if isinstance(self._tags, mp4.MP4Tags) else "comment"

    @property
    def text(self) -> str:
        return str(next(iter(self._values()), ""))

    @property
    def is_fragmented(self) -> bool:
        """Such an MP4 file has offsets throughout, and mutagen moves only some of them."""
        if not isinstance(self._audio, mp4.MP4):
            return False
        with open(self._audio.filename or "", "rb") as file:
            return b"moof" in mp4.Atoms(file)  # type: ignore[attr-defined]

    def save(self, label: str, copy: Path) -> None:
        """Write the tags, under this label, into a copy of the file."""
        values = [*filter(None, [with_label(self.text, label)]), *self._values()[1:]]
        if isinstance(self._tags, id3.ID3):
            self._save_id3(values, copy)
            return
        if values:
            self._tags[self._key] = values
        else:
            del self._tags[self._key]
        self._audio.save(copy)

    def _values(self) -> list[str]:
        if isinstance(self._tags, id3.ID3):
            frames = [*self._frames(""), *self._frames("ID3v1 Comment")]
            return list(frames[0].text) if frames else []
        return list(self._tags.get(self._key, []))

    def _frames(self, description: str) -> list[Any]:
        """A comment with a description is some program's own data, such as iTunNORM."""
        return [frame for frame in self._tags.getall("COMM") if frame.desc == description]

    def _save_id3(self, values: list[str], copy: Path) -> None:
        plain = self._frames("")
        for frame in [*plain[:1], *self._frames("ID3v1 Comment")]:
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
