"""Read a file's tracks, their tags and its audio hash. This runs in worker processes."""

import os
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path, PurePath

from tonewheel.device.audio.container import inspect
from tonewheel.device.audio.decoders import open_for_excerpts
from tonewheel.device.audio.excerpts import length_in_frames
from tonewheel.device.errors import TonewheelError, UnreadableAudio, UnusableFile, diagnose
from tonewheel.device.library import cue
from tonewheel.device.library.labelling import make_tags
from tonewheel.device.library.tags import read_tags
from tonewheel.device.library.track import Track
from tonewheel.device.scan.workers import JobFailure

_WHOLE_FILE = [cue.Span(0.0, None, {})]
_PER_TRACK_TAGS = ("title", "number", "artist_mbid")


@dataclass(frozen=True)
class FileContents:
    audio_hash: int
    tracks: list[Track]
    """Their IDs are not assigned yet."""
    problem: str
    """Why the CUE sheet that names this file doesn't fit it."""
    unreadable: dict[bytes, JobFailure]
    """The sheets that could not be read, whichever files they name."""


def read_contents(root: Path, relative: bytes, sheets: tuple[bytes, ...]) -> FileContents:
    """Read one file. Its path and those of the CUE sheets beside it are relative to `root`."""
    name = PurePath(os.fsdecode(relative))
    container = inspect(root / name)
    raw = read_tags(container)
    with closing(open_for_excerpts(container)) as decoder:
        seconds = length_in_frames(decoder) / decoder.rate
    if not seconds:
        raise UnreadableAudio("the file holds no audio")
    listings, unreadable = _listings(root, sheets, container.path)
    spans, problem = _split([*listings, cue.parse_cue(raw.pop("cuesheet", ""))], seconds)
    if len(spans) > 1:
        raw = {key: text for key, text in raw.items() if key not in _PER_TRACK_TAGS}
    size = container.path.stat().st_size
    tracks = [
        Track(
            id=0,
            path=container.path,
            start=span.start,
            stop=span.stop,
            seconds=(span.stop or seconds) - span.start,
            size=size,
            missing=False,
            tags=make_tags(raw | span.tags, name),
        )
        for span in spans
    ]
    return FileContents(container.audio_hash(), tracks, problem, unreadable)


def _listings(
    root: Path, sheets: tuple[bytes, ...], audio: Path
) -> tuple[list[list[cue.CueTrack]], dict[bytes, JobFailure]]:
    """Return what each sheet lists for `audio`, and the sheets that can't be read."""
    listings, unreadable = [], {}
    for path in sheets:
        sheet = root / os.fsdecode(path)
        try:
            listings.append(cue.tracks_in(cue.read_cue(sheet), sheet, audio))
        except UnusableFile as error:
            unreadable[path] = JobFailure(f"it {error.problem}", permanent=True)
        except OSError as error:
            unreadable[path] = JobFailure(*diagnose(error))
    return listings, unreadable


def _split(listings: list[list[cue.CueTrack]], seconds: float) -> tuple[list[cue.Span], str]:
    """Split a file by the first listing that fits, or else keep it whole and say what was wrong."""
    problem = ""
    for listed in (listed for listed in listings if len(listed) > 1):
        try:
            return cue.spans(listed, seconds), ""
        except TonewheelError as error:
            problem = problem or f"kept as one track, because of its CUE sheet: {error}"
    return _WHOLE_FILE, problem
