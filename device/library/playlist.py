"""Read and write M3U playlists."""

import codecs
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.library.code_pages import CODE_PAGES
from tonewheel.device.library.output_file import output_file
from tonewheel.device.text import printable, read_bytes

LARGEST_PLAYLIST_MB = 100
PINNED = "Pinned "
"""A pinned playlist's name on a card starts with this."""

_DRIVE = re.compile(r"(?i)[a-z]:[/\\]")
_UNDECODED = re.compile("[\udc80-\udcff]")
_TELLING_PARTS = 3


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
        if track.is_cut:
            if name in split_files:
                continue
            split_files.add(name)
        else:
            lines.append(f"#EXTINF:{round(track.seconds)},{printable(track.label)}")
        # Otherwise such a name would read as a comment, an option or an address.
        lines.append(f"./{name}" if folder and (name[0] in "#- " or ":" in name) else name)
    return os.fsencode("\n".join(lines) + "\n"), left_out


def is_playlist(path: Path) -> bool:
    return path.suffix.lower() in (".m3u", ".m3u8") and not path.is_dir()


def playlist_tracks(library: Library, path: Path) -> tuple[list[int], list[Path]]:
    """Return the IDs of a playlist's present tracks, and the entries that are none."""
    ids, unknown = [], []
    for entry, tracks in playlist_entries(library, path):
        if present := [track.id for track in tracks if not track.missing]:
            ids += present
        else:
            unknown.append(entry)
    return ids, unknown


def playlist_entries(library: Library, path: Path) -> Iterator[tuple[Path, list[Track]]]:
    """Yield each entry with its tracks, missing or not.

    An entry that leads to no file is matched by the end of its path, as if written elsewhere.
    """
    lines = _lines(path)
    entries = [_resolved(path, line) for line in lines]
    lost = {line for line, entry in zip(lines, entries, strict=True) if not os.path.exists(entry)}
    found = _by_path_ends(library, path, lost) if lost else {}
    spellings = cache(_spellings_in)
    for line, entry in zip(lines, entries, strict=True):
        tracks = library.at(entry) if entry.is_absolute() and "\0" not in str(entry) else []
        if line in found and all(track.missing for track in tracks):
            # Where the library knows which song is gone, a file of the same name isn't enough.
            other = library.at(found[line])
            tracks = other if not tracks or _is_same_music(library, tracks[0], other[0]) else tracks
        elif not tracks and line not in lost:
            tracks = library.at(_as_on_disk(entry, spellings))
        yield entry, tracks


def _is_same_music(library: Library, one: Track, other: Track) -> bool:
    hashes = set(library.columns("audio_hash", ids=[one.id, other.id]))
    return len(hashes) == 1 or _key(one.label) == _key(other.label)


def _as_on_disk(entry: Path, spellings: Callable[[Path], dict[str, str]]) -> Path:
    """Spell a path as its folders list it. A disk that ignores case opens other spellings too."""
    real = Path(entry.anchor)
    for part in entry.parts[1:]:
        names = spellings(real)
        real /= names.get(part) or names.get(f"/{_key(part)}", part)
    return real


def _spellings_in(folder: Path) -> dict[str, str]:
    """Map each name in a folder to itself. So does its key, after a slash that no name has."""
    with suppress(OSError):
        return {key: name for name in os.listdir(folder) for key in (name, f"/{_key(name)}")}
    return {}


def _lines(path: Path) -> list[str]:
    """Return the entries' lines. Bytes that are no UTF-8 stay as they are, as in a file's name."""
    data = read_bytes(path, LARGEST_PLAYLIST_MB)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", errors="replace")
    else:
        text = data.decode("utf-8", errors="surrogateescape")
    lines = (line.strip(" \t\ufeff").strip('"') for line in re.split("[\r\n]", text))
    return [line for line in lines if line and not line.startswith("#")]


def _resolved(playlist: Path, line: str) -> Path:
    """Return the path that a line means: as written if there is such a file, else as on Windows."""
    line = _local_path(line)
    if not os.path.exists(playlist.parent / line):
        line = _decoded(line, CODE_PAGES[0]).replace("\\", "/")
    return Path(line if _DRIVE.match(line) else os.path.abspath(playlist.parent / line))


def _local_path(line: str) -> str:
    # No URL parser: players leave "#", "?" and "[" in these unescaped.
    if address := re.match(r"(?i)file:(?://(?![a-z]:)[^/]*)?/*(.*)", line):
        path = unquote(address[1], errors="surrogateescape")
        return path if _DRIVE.match(path) else f"/{path}"
    return line


def _decoded(name: str, code_page: str) -> str:
    if not _UNDECODED.search(name):
        return name
    return name.encode(errors="surrogateescape").decode(code_page, errors="replace")


def _key(name: str) -> str:
    name = name if name.isascii() else unicodedata.normalize("NFC", _decoded(name, CODE_PAGES[0]))
    return name.casefold()


def _by_path_ends(library: Library, playlist: Path, lines: set[str]) -> dict[str, Path]:
    """Return the one file that each line's path ends like, where there is one.

    The library also tells a line's code page: it is the one in which the line names a file.
    """
    wanted = defaultdict(list)
    for line in lines:
        path = _local_path(line)
        pages = (library.code_page or CODE_PAGES[0], *CODE_PAGES)
        forms = {_decoded(path, page) for page in (pages if _UNDECODED.search(path) else pages[:1])}
        for form in forms | {unquote(path)} if "://" not in path else ():
            written = _parts(form.replace("\\", "/"))
            whole = _parts(os.path.abspath(playlist.parent / form.replace("\\", "/")))
            if written:
                # Many albums have an "01 Intro", and many artists a "Greatest Hits".
                telling = tuple(whole[: min(_TELLING_PARTS, len(written))])
                for depth in range(1, _TELLING_PARTS + 1):
                    wanted[depth, telling[:depth]].append((line, whole))
    matches: defaultdict[str, Counter[Path]] = defaultdict(Counter)
    names = {telling[0] for _, telling in wanted}
    for root, relative in library.files.ending_like(names):
        if _key(os.fsdecode(relative.rpartition(b"/")[2])) not in names:
            continue
        parts = _parts(str(file := library.folders.absolute(root, relative)))
        # A file near the top of its music folder has fewer names that must agree.
        depth = min(_TELLING_PARTS, relative.count(b"/") + 1)
        for length in range(1, depth + 1):
            for line, whole in wanted.get((depth, tuple(parts[:length])), ()):
                shared = sum(takewhile(bool, map(str.__eq__, whole, parts)))
                matches[line][file] = max(shared, matches[line][file])
    best = {line: files.most_common(2) for line, files in matches.items()}
    return {line: top[0][0] for line, top in best.items() if top[1:] == [] or top[0][1] > top[1][1]}


def _parts(path: str) -> list[str]:
    """Return the keys of a path's names, from the file's upward."""
    return [_key(part) for part in reversed(path.split("/")) if part not in ("", ".", "..")]
