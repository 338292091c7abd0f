"""The library as MPD's clients see it: songs with URIs, folders, covers and stored playlists.

A URI is only ever looked up in the library, and never opened as a path.
"""

import os
import re
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from itertools import chain
from pathlib import Path
from urllib.parse import quote_from_bytes, unquote_to_bytes

import numpy as np

from tonewheel.device.library import query
from tonewheel.device.library.artwork import embedded_covers, folder_covers
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.query import Condition
from tonewheel.device.playback.inputs.mpd import protocol
from tonewheel.device.playback.inputs.mpd.protocol import TAGS, Ack, Answer, Code, lines
from tonewheel.device.playback.lists import ReadList, named_lists
from tonewheel.device.playback.play_order import PlayOrder
from tonewheel.device.text import printable
from tonewheel.device.wheel.model import Region, load_wheel, wheel_file

_MAX_REGION_TRACKS = 1000
_NOT_IN_A_LINE = re.compile("[\x00-\x1f\udc80-\udcff]")
_ESCAPED = re.compile(rb"%[0189A-F][0-9A-F]")
_IMAGE_TYPES = {
    "image/jpeg": rb"\xff\xd8\xff",
    "image/png": rb"\x89PNG",
    "image/webp": rb"RIFF....WEBP",
    "image/gif": rb"GIF8",
    "image/bmp": rb"BM",
}
_reading = threading.Lock()
"""Playlists and embedded pictures take megabytes to read, so clients take turns."""


def _percent_encoded(path: bytes) -> str:
    """Percent-encode control codes and bytes that are no UTF-8, which a line can't hold."""
    text = path.decode(errors="surrogateescape")
    return _NOT_IN_A_LINE.sub(lambda bad: quote_from_bytes(os.fsencode(bad[0])), text)


class Songs:
    """Answers one client's request about the library."""

    def __init__(self, library: Library, tags: Collection[str]) -> None:
        """Songs are described with only these `tags`."""
        self.library, self._tags = library, tags

    @cached_property
    def _prefixes(self) -> dict[int, str]:
        """How each root's URIs start. Several roots are folders, named as on the disk."""
        roots, prefixes = self.library.folders.roots, dict[int, str]()
        for root, folder in sorted(roots.items()):
            name = printable(folder.name) or "root"
            prefixes[root] = f"{name} {root}/" if f"{name}/" in prefixes.values() else f"{name}/"
        return prefixes if len(roots) > 1 else dict.fromkeys(roots, "")

    def _uri(self, root: int, path: bytes, start: float = 0, stop: float | None = None) -> str:
        """A track of a CUE sheet is its file's URI, and the millisecond at which it starts."""
        part = f"#{round(1000 * start)}" if start or stop is not None else ""
        return self._prefixes.get(root, "") + _percent_encoded(path) + part

    def _locations(self, uri: str) -> Iterator[tuple[int, bytes]]:
        """Yield each root and path that a URI may stand for."""
        for root, prefix in self._prefixes.items():
            if uri.startswith(prefix):
                path = uri.removeprefix(prefix).encode()
                plain = _ESCAPED.sub(lambda code: unquote_to_bytes(code[0]), path)
                yield from ((root, each) for each in dict.fromkeys([path, plain]))

    def _folders(self, uri: str) -> list[tuple[int, bytes]]:
        if not (name := uri.strip("/")):
            return [(root, b"") for root in self._prefixes]
        return [] if uri.startswith("/") else list(self._locations(f"{name}/"))

    def _condition(self, kind: str, uri: str) -> Condition:
        if kind == "base":
            return query.joined("OR", [query.under(*folder) for folder in self._folders(uri)])
        files = [query.in_file(*location) for location in self._locations(uri)]
        if part := re.fullmatch("(.+)#([0-9]{1,12})", uri):
            files += [query.in_file(*at, int(part[2]) / 1000) for at in self._locations(part[1])]
        return query.joined("OR", files)

    def in_file(self, uri: str) -> list[int]:
        return query.at(self.library, self._condition("file", uri))

    def one(self, uri: str) -> int:
        if not (ids := self.in_file(uri)):
            raise Ack("No such song", Code.NO_EXIST)
        return ids[0]

    def under(self, uri: str) -> Sequence[int]:
        """Return the tracks of a file, or of a folder at any depth."""
        ids = self.in_file(uri) or query.find(self.library, self._condition("base", uri))
        if not ids and uri.strip("/"):
            raise Ack("No such directory", Code.NO_EXIST)
        return ids

    def filter(self, arguments: Sequence[str], searching: bool = False) -> Condition:
        return protocol.Filter(self._condition, searching=searching).parse(arguments)

    def matching(self, arguments: list[str], searching: bool) -> Sequence[int]:
        """Return the tracks for a filter, which `sort` and `window` may follow."""
        window = protocol.span(protocol.take_option(arguments, "window") or "0:")
        sort = protocol.take_option(arguments, "sort")
        name = sort.removeprefix("-")
        # The library keeps no file's date.
        field = protocol.field(name) if name.lower() not in ("", "last-modified") else ""
        if not arguments:
            raise Ack("Incorrect number of filter arguments")
        condition = self.filter(arguments, searching)
        return query.find(self.library, condition, field, sort.startswith("-"))[window]

    def uris(self, ids: Sequence[int]) -> Iterator[tuple[int, str]]:
        return ((row[0], self._uri(*row[1:5])) for row in query.rows(self.library, ids))

    def described(self, ids: Sequence[int]) -> Iterator[tuple[int, str]]:
        """Yield the ID and the lines of each known track."""
        tags = [tag for tag in TAGS if tag in self._tags]
        for row in query.rows(self.library, ids, *map(TAGS.__getitem__, tags)):
            pairs = zip(tags, row[6:], strict=True)
            known = "".join([f"{tag}: {printable(value)}\n" for tag, value in pairs if value])
            length = f"Time: {round(row[5])}\nduration: {row[5]:.3f}\n"
            yield row[0], f"file: {self._uri(*row[1:5])}\n{known}{length}"

    def _info(self, ids: Sequence[int]) -> Iterator[str]:
        return (text for _, text in self.described(ids))

    def _names(self, ids: Sequence[int]) -> Iterator[str]:
        return (f"file: {uri}\n" for _, uri in self.uris(ids))

    def do_find(self, first: str, *rest: str) -> Answer:
        return self._info(self.matching([first, *rest], searching=False))

    def do_search(self, first: str, *rest: str) -> Answer:
        return self._info(self.matching([first, *rest], searching=True))

    def do_count(self, first: str, *rest: str) -> Answer:
        group = protocol.take_option(arguments := [first, *rest], "group")
        fields = [protocol.field(group)] if group else []
        for values, tracks, seconds in query.groups(self.library, self.filter(arguments), fields):
            yield from (f"{protocol.tag(group)}: {printable(value)}\n" for value in values)
            yield from lines(songs=tracks, playtime=int(seconds))

    def do_list(self, kind: str, *rest: str) -> Answer:
        arguments = list(rest)
        if kind.lower() in ("file", "filename"):
            yield from self._names(query.find(self.library, self.filter(arguments)))
            return
        tags = [protocol.tag(kind)]
        while group := protocol.take_option(arguments, "group"):
            if protocol.tag(group) in tags:
                raise Ack("Conflicting group")
            tags.insert(-1, protocol.tag(group))
        if tags[-1] == "Album" and len(arguments) == 1 and not arguments[0].startswith("("):
            arguments.insert(0, "artist")  # the oldest syntax
        fields = list(map(protocol.field, tags))
        before: tuple[str, ...] = ()
        for values, _, _ in query.groups(self.library, self.filter(arguments), fields):
            for index, (tag, value) in enumerate(zip(tags, values, strict=True)):
                if values[: index + 1] != before[: index + 1]:
                    yield f"{tag}: {printable(value)}\n"
            before = values

    def do_lsinfo(self, uri: str = "") -> Answer:
        if ids := self.in_file(uri):
            return self._info(ids)
        playlists = () if uri.strip("/") else self.do_listplaylists()  # where mpc looks for them
        if not uri.strip("/") and len(self._prefixes) > 1:
            return [*(f"directory: {name[:-1]}\n" for name in self._prefixes.values()), *playlists]
        folders = self._folders(uri)
        names = [
            f"directory: {self._uri(root, folder + name)}\n"
            for root, folder in folders
            for name in query.subfolders(self.library, root, folder)
        ]
        files = query.joined("OR", [query.directly_in(*folder) for folder in folders])
        found = query.find(self.library, files)
        if not names and not found and uri.strip("/"):
            raise Ack("No such directory", Code.NO_EXIST)
        return chain(names, self._info(found), playlists)

    def do_listall(self, uri: str = "") -> Answer:
        return _with_folders(self._names(self.under(uri)), uri)

    def do_listallinfo(self, uri: str = "") -> Answer:
        return _with_folders(self._info(self.under(uri)), uri)

    def changed_at(self) -> int:
        path = wheel_file(self.library.home)
        return int(path.stat().st_mtime) if path.exists() else 0

    def do_listplaylists(self) -> Answer:
        changed = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self.changed_at()))
        return [f"playlist: {name}\nLast-Modified: {changed}\n" for name in self._playlists()]

    def do_listplaylist(self, name: str) -> Answer:
        return self._names(self.playlist(name))

    def do_listplaylistinfo(self, name: str) -> Answer:
        return self._info(self.playlist(name))

    def playlist(self, name: str) -> Sequence[int]:
        if not (read := self._playlists().get(name)):
            raise Ack("No such playlist", Code.NO_EXIST)
        with _reading:
            return read(PlayOrder(self.library.home, self.library))

    def _playlists(self) -> dict[str, ReadList]:
        """The knob's lists, and then the outer regions."""
        if not (wheel := load_wheel(self.library.home)):
            return {}
        lists = named_lists(self.library.home, lambda notice: None)
        for outer in wheel.regions():
            for region in (outer, *wheel.children(outer)):
                # Clients take a slash in a playlist's name for a folder.
                name = printable(wheel.address(region)).replace("/", "-")
                while name in lists:
                    name += "'"
                lists[name] = partial(_region_tracks, region)
        return lists

    def picture(self, uri: str, offset: int, limit: int, *, from_folder: bool) -> Answer:
        """Return a piece of an embedded cover. `from_folder` prefers an image beside the file."""
        track = self.library.track(self.under(uri)[0] if from_folder and uri else self.one(uri))
        ids = self.library.album_ids(key) if from_folder and (key := track.tags.album_key) else []
        images = folder_covers(self.library, track, {track.id, *ids}) if from_folder else []
        for path in filter(Path.is_file, images):
            with path.open("rb") as file:
                if kind := _image_type(file.read(12)):
                    file.seek(offset)
                    return _piece(kind, path.stat().st_size, offset, file.read(limit))
        with _reading:
            data = _embedded(track.path, track.path.stat().st_ctime_ns)
        if data:
            return _piece(_image_type(data), len(data), offset, data[offset : offset + limit])
        if from_folder:
            raise Ack("No file exists", Code.NO_EXIST)
        return []


def _with_folders(songs: Iterable[str], top: str) -> Iterator[str]:
    """Name each folder from `top` down before its first song."""
    before: list[str] = []
    for song in songs:
        folders = song[len("file: ") : song.index("\n")].split("/")[:-1]
        for depth in range(top.strip("/").count("/") + 1, len(folders) + 1):
            if folders[:depth] != before[:depth]:
                yield f"directory: {'/'.join(folders[:depth])}\n"
        before = folders
        yield song


def _region_tracks(region: Region, order: PlayOrder) -> list[int]:
    """In the wheel's order. A large region is thinned out evenly, so that it fits the queue."""
    positions = order.wheel.span(region)
    ids = order.wheel.ids[positions[order.rules.allowed[positions]]]
    kept = np.linspace(0, len(ids) - 1, min(len(ids), _MAX_REGION_TRACKS)).round().astype(int)
    return [track for track in ids[kept].tolist() if track not in order.banned]


@lru_cache(maxsize=1)  # clients fetch a picture in many pieces
def _embedded(path: Path, changed: int) -> bytes:
    return next(filter(_image_type, embedded_covers(path)), b"")


def _image_type(data: bytes) -> str:
    """Judged by content, so that a link named cover.jpg can't give away another kind of file."""
    return next((kind for kind, mark in _IMAGE_TYPES.items() if re.match(mark, data, re.S)), "")


def _piece(kind: str, size: int, offset: int, data: bytes) -> Answer:
    if offset > size:
        raise Ack("Bad file offset")
    return [*lines(size=size, type=kind, binary=len(data)), data, "\n"]
