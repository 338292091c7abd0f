"""Parse CUE sheets, which split one file into tracks."""

import codecs
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any

from tonewheel.device.errors import TonewheelError, UnusableFile
from tonewheel.device.library.code_pages import Reading, reading_of
from tonewheel.device.text import fold, read_bytes

_LINE = re.compile(r"^[ \t]*(?:REM[ \t]+)?(\w+)[ \t]+(.*)", re.IGNORECASE | re.MULTILINE)
_KEYWORD = re.compile(rb'^[\sA-Z]*"|"[\sA-Z0-9]*$')
_TIME = re.compile(r"(\d{1,5}):(\d\d?)[:.](\d\d?)")
_FRAMES_PER_SECOND = 75
_CREDITS = {"SONGWRITER": "composer", "COMPOSER": "composer"}
_ALBUM_TAGS = _CREDITS | {
    "TITLE": "album",
    "PERFORMER": "album_artist",
    "GENRE": "genre",
    "DATE": "year",
    "YEAR": "year",
    "ORIGINALDATE": "original_year",
    "DISCNUMBER": "disc",
    "DISC": "disc",
    "MUSICBRAINZ_ALBUMID": "album_mbid",
    "MUSICBRAINZ_ALBUM_ID": "album_mbid",
    "REPLAYGAIN_ALBUM_GAIN": "album_gain_db",
    "REPLAYGAIN_ALBUM_PEAK": "album_peak",
}
_TRACK_TAGS = _CREDITS | {
    "TITLE": "title",
    "PERFORMER": "artist",
    "REPLAYGAIN_TRACK_GAIN": "gain_db",
    "REPLAYGAIN_TRACK_PEAK": "peak",
}


@dataclass(slots=True)
class CueTrack:
    file: str = ""
    time: str = ""
    tags: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Span:
    start: float
    stop: float | None
    tags: dict[str, str]


def read_cue(sheet: Path, code_page: str = "") -> list[CueTrack]:
    """Read a sheet. A doubt about its code page stands in each track's tags, as "problem"."""
    data = read_bytes(sheet, limit_mb=1)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        reading = Reading("utf-16")
    else:
        # Without the sheet's English words, which would outweigh its names.
        lines = (_KEYWORD.sub(b"", line) for line in data.splitlines() if not line.isascii())
        reading = reading_of(b"\n".join(lines), code_page)
    text = re.sub(r"\r\n?", "\n", reading.text(data))
    if not (tracks := parse_cue(text)):
        is_text = not re.search("[\0\ufffd]", text)
        raise UnusableFile(
            sheet, "lists no tracks." if is_text else "is not text that can be read."
        )
    for track in tracks if reading.problem else ():
        track.tags["problem"] = reading.problem
    return tracks


def block_as_text(block: Any, rate: int, comments: Any) -> str:
    """Turn a FLAC's CUESHEET block, which has no names, into a sheet with those of its comments."""
    lines = []
    for track in block.tracks:
        starts = [index.index_offset for index in track.indexes if index.index_number == 1]
        if starts and rate and not track.type:  # neither the lead-out nor a data track
            frames = round((track.start_offset + starts[0]) * _FRAMES_PER_SECOND / rate)
            seconds, frames = divmod(frames, _FRAMES_PER_SECOND)
            lines += ["TRACK 0 AUDIO", f"INDEX 01 {seconds // 60}:{seconds % 60}:{frames}"]
            for word in _TRACK_TAGS if comments else ():
                values = comments.get(f"cue_track{track.track_number:02}_{word}", ())
                lines += [f"{word} {' '.join(value.split())}" for value in values]
    return "\n".join(lines)


def parse_cue(text: str) -> list[CueTrack]:
    """Return a sheet's tracks, whose tags include the album's. Unknown lines are ignored."""
    album: dict[str, str] = {}
    tracks: list[CueTrack] = []
    file = ""
    for line in _LINE.finditer(text):
        word, rest = line[1].upper(), line[2].strip()
        if word == "FILE":
            file = _unquoted(re.sub(r"(?i)\s(?:WAVE|MP3|AIFF|FLAC|BINARY)$", "", rest))
        elif word == "TRACK":
            number = str(len(tracks) + 1)
            credit = {"artist": album["album_artist"]} if "album_artist" in album else {}
            tags = {**album, **credit, "number": number, "title": f"Track {number}"}
            tracks.append(CueTrack(tags=tags))
        elif word == "INDEX" and tracks and (index := re.match(r"0?1\s+(.*)", rest)):
            tracks[-1].file, tracks[-1].time = file, index[1]
        elif (name := (_TRACK_TAGS if tracks else _ALBUM_TAGS).get(word)) and _unquoted(rest):
            (tracks[-1].tags if tracks else album)[name] = _unquoted(rest)
    return [track for track in tracks if track.time]


class SheetIndex:
    """Finds what the sheets of one folder list for a file, which may be converted or renamed."""

    def __init__(self, sheets: Mapping[Path, list[CueTrack]]) -> None:
        self._naming = defaultdict[str, dict[Path, list[CueTrack]]](dict)
        self._named = defaultdict[str, dict[Path, list[CueTrack]]](dict)
        for sheet, tracks in sheets.items():
            stems = {file: fold(PureWindowsPath(file).stem) for file in {t.file for t in tracks}}
            for track in tracks:
                self._naming[stems[track.file]].setdefault(sheet, []).append(track)
            if len(stems) == 1:
                self._named[fold(sheet.stem)][sheet] = tracks

    def listings(self, audio: PurePath) -> dict[Path, list[CueTrack]]:
        """Return the tracks in `audio` by each sheet that names the file or shares its name."""
        stem, name = fold(audio.stem), fold(audio.name)
        found = self._named.get(name, {}) | self._named.get(stem, {}) | self._naming.get(stem, {})
        return {sheet: found[sheet] for sheet in sorted(found)}


def spans(tracks: list[CueTrack], seconds: float) -> list[Span]:
    """Divide a whole file among its tracks. A gap goes to the track before it, or to the first."""
    starts = [_seconds(track) for track in tracks]
    for track, start, limit in zip(tracks, starts, [*starts[1:], seconds], strict=True):
        if start >= limit:
            raise TonewheelError(
                f"track {track.tags['number']} starts at {track.time}, "
                "which is after the next track or the end of the audio"
            )
    bounds = zip([0.0, *starts[1:]], [*starts[1:], None], tracks, strict=True)
    return [Span(start, stop, track.tags) for start, stop, track in bounds]


def _seconds(track: CueTrack) -> float:
    if not (match := _TIME.fullmatch(track.time)):
        raise TonewheelError(f"'{track.time}' is not a time as minutes:seconds:frames")
    minutes, seconds, frames = map(int, match.groups())
    return minutes * 60 + seconds + frames / _FRAMES_PER_SECOND


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1].strip() if len(text) > 1 and text[0] in '"“' and text[-1] in '"”' else text
