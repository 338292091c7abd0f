"""Read and write M3U playlists."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.library.output_file import output_file
from tonewheel.device.text import printable, read_text

PINNED = "Pinned "
"""A pinned playlist's name on a card starts with this."""


def write_m3u(path: Path, tracks: Iterable[Track], home: Home | None = None) -> list[Track]:
    """Write a playlist with relative paths, so that it works wherever the card is mounted.

    M3U can't name a part of a file, so a file with a CUE sheet is listed once, as a whole.
    Returns the tracks left out because a line can't hold their name.
    It never replaces the music, pinned playlists or stores of `home`, or else of the default home.
    """
    if path.is_file() and not is_playlist(path):
        raise TonewheelError(f"{path} exists and is no playlist. Choose a name ending in .m3u.")
    content, left_out = m3u_content(tracks, path.parent.resolve())
    with output_file(path, home or Home.at()) as file:
        file.write(content)
    return left_out


def m3u_content(tracks: Iterable[Track], folder: Path | None) -> tuple[bytes, list[Track]]:
    """Return a playlist for `folder`, or else with absolute paths, and the tracks left out."""
    lines, left_out, split_files = ["#EXTM3U"], [], set()
    for track in tracks:
        name = os.path.relpath(track.path, folder) if folder else str(track.path)
        if "\n" in name or "\r" in name:
            left_out.append(track)
            continue
        if track.start or track.stop is not None:
            if name in split_files:
                continue
            split_files.add(name)
        else:
            lines.append(f"#EXTINF:{round(track.seconds)},{printable(track.label)}")
        # Otherwise such a name would read as a comment, an option or an address.
        lines.append(f"./{name}" if folder and (name[0] in "#- " or ":" in name) else name)
    return os.fsencode("\n".join(lines) + "\n"), left_out


def read_m3u(path: Path) -> list[Path]:
    """Return a playlist's entries as absolute paths, whether or not the files exist."""
    entries = (line.strip().strip('"') for line in read_text(path, limit_mb=100).split("\n"))
    return [
        Path(os.path.abspath(path.parent / _local_path(entry)))
        for entry in entries
        if entry and not entry.startswith("#")
    ]


def is_playlist(path: Path) -> bool:
    return path.suffix.lower() in (".m3u", ".m3u8") and not path.is_dir()


def playlist_tracks(library: Library, path: Path) -> tuple[list[int], list[Path]]:
    """Return the IDs of a playlist's present tracks, and the entries that are none."""
    ids, unknown = [], []
    for entry in read_m3u(path):
        tracks = [] if "\0" in str(entry) else library.at(entry)
        if present := [track.id for track in tracks if not track.missing]:
            ids += present
        else:
            unknown.append(entry)
    return ids, unknown


def _local_path(entry: str) -> str:
    # No URL parser: players leave "#", "?" and "[" in these unescaped.
    if address := re.match(r"(?i)file:(?://[^/]*)?(.*)", entry):
        return unquote(address[1], errors="surrogateescape")
    return entry if "/" in entry else entry.replace("\\", "/")
