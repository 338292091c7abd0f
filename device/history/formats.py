"""Tell a file's format from its content, and read its rows.

The formats in JSON are here: our own, Spotify's and ListenBrainz's.
"""

import codecs
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from io import BufferedReader, TextIOWrapper
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, TextIO

import msgspec

from tonewheel.device.errors import TonewheelError
from tonewheel.device.history import lastfm, rockbox
from tonewheel.device.history.libraries import UnknownFormat, database_entries, itunes_entries
from tonewheel.device.history.log import OUTCOMES, VERDICTS, EventKind
from tonewheel.device.history.rows import (
    BadRow,
    Entries,
    Reference,
    Row,
    is_true,
    number,
    text_of,
    time_of,
)
from tonewheel.device.text import check_size, open_input, stated_size

MOST_ROWS = 5_000_000
LONGEST_LINE = 100_000
LARGEST_DOCUMENT_MB = 500
LARGEST_ARCHIVE_MB = 5000
FORMATS = (
    "our own JSON Lines, ListenBrainz's export, Last.fm's CSV, Spotify's extended history, "
    "Rockbox's playback.log and .scrobbler.log, the XML library of iTunes or Music, "
    "beets' and Navidrome's databases, and M3U playlists"
)

_KINDS: dict[str, EventKind] = {kind: kind for kind in (*OUTCOMES, *VERDICTS)}
_FIRST_LINES = 100
_JSON_DOCUMENT = re.compile(r'\s*(?:\[\s*(?:[{\[\]]|\Z)|\{\s*"(?:payload|feedback|count)")')
_SCROBBLER_LINE = re.compile(r"#AUDIOSCROBBLER/|#Parsed |# Started |(?:[^\t]*\t){5} *[LSls] *\t")
_FEEDBACK = "feedback.jsonl"
_ARCHIVED = re.compile(
    rf"(?:.*/)?(?:listens/\d+/\d+\.jsonl|{_FEEDBACK}|(?:Streaming_History_Audio|endsong)_.*\.json)"
)
# Export tools put the user's name into the file's, and that may be "beloved".
_LOVED = re.compile(r"(?i)(?!scrobbles|recent)(?:.*[^a-z])?loved")
_OWN_FIELDS = {"path", "outcome", "kind", "track"}


def read_log(path: Path, user: str | None = None) -> Iterator[Row | BadRow]:
    """Yield a file's rows. A bad row doesn't stop it. `user` is one of Navidrome's."""
    try:
        for count, (place, parse) in enumerate(_Reader(path, user).entries()):
            if count == MOST_ROWS:
                raise TonewheelError(f"{path} has more than the limit of {MOST_ROWS:,} rows.")
            try:
                parsed = parse()
            except UnicodeError:
                yield BadRow(place, "not UTF-8 text")
            except json.JSONDecodeError as error:
                yield BadRow(place, f"not one whole JSON object ({error.msg})")
            except (ValueError, TypeError, OverflowError, RecursionError) as error:
                yield BadRow(place, str(error))
            else:
                yield from parsed if isinstance(parsed, list) else (parsed,)
    except UnknownFormat:
        raise TonewheelError(
            f"{path} is in an unknown format. These are read: {FORMATS}."
        ) from None
    except UnicodeError:
        raise TonewheelError(f"{path} is not text that can be read. Save it as UTF-8.") from None


class _Reader:
    def __init__(self, path: Path, user: str | None) -> None:
        self._path, self._user = path, user
        self._recordings: dict[str, Reference] = {}
        """The tracks of ListenBrainz's listens, by the IDs that its feedback has for names."""

    def entries(self) -> Entries:
        if self._path.is_dir():  # an archive that the browser has unpacked
            names = (
                file.relative_to(self._path).as_posix() for file in self._path.rglob("*.json*")
            )
            for name in _archived(names):
                with open_input(self._path / name) as file:
                    yield from self._member(name, file, stated_size(file))
            return
        with open_input(self._path) as file:
            if file.peek().startswith(b"SQLite format 3\0"):
                yield from database_entries(self._path, self._user)
            elif file.peek().startswith(b"PK\3\4"):
                yield from self._archive(file)
            else:
                yield from self._text(file, stated_size(file))

    def _archive(self, file: BufferedReader) -> Entries:
        try:
            with zipfile.ZipFile(file) as archive:
                names = _archived(iter(archive.namelist()))
                if sum(archive.getinfo(n).file_size for n in names) > LARGEST_ARCHIVE_MB * 10**6:
                    raise TonewheelError(
                        f"{self._path} unpacks to more than the limit of {LARGEST_ARCHIVE_MB} MB."
                    )
                for name in names:
                    yield from self._member(
                        name, archive.open(name), archive.getinfo(name).file_size
                    )
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise TonewheelError(f"{self._path} can't be unpacked: {error}.") from None

    def _member(self, name: str, file: Any, size: int) -> Entries:
        return ((f"{name}, {place}", parse) for place, parse in self._text(file, size))

    def _text(self, raw: BufferedReader, size: int) -> Entries:
        with TextIOWrapper(raw, _encoding(raw, size), "surrogateescape") as file:
            lines = iter(partial(file.readline, LONGEST_LINE), "")
            first = [line.lstrip("\ufeff") for line in islice(lines, _FIRST_LINES)]
            head = "".join(first)
            if _JSON_DOCUMENT.match(head):
                yield from self._json_document(self._whole(head, file, size))
            elif re.match(r"(?s)\s*<(?:\?xml|!DOCTYPE|plist)", head) and "<plist" in head:
                yield from itunes_entries(str(self._path), self._whole(head, file, size))
            elif any(map(_is_log_line, first)):
                yield from self._lines(chain(first, lines))
            elif layout := lastfm.layout_of(first):
                text, loved = self._whole(head, file, size), bool(_LOVED.match(self._path.name))
                yield from lastfm.table_entries(str(self._path), text, layout, loved=loved)
            elif any(line.strip()[:1] not in "#" for line in first):
                raise UnknownFormat
            else:
                yield from self._lines(chain(first, lines))

    def _whole(self, head: str, file: TextIO, size: int) -> str:
        check_size(self._path, size, LARGEST_DOCUMENT_MB)
        chunks = [head, *islice(iter(partial(file.read, 1_000_000), ""), LARGEST_DOCUMENT_MB + 1)]
        check_size(self._path, sum(map(len, chunks)), LARGEST_DOCUMENT_MB)  # a pipe has no size
        return "".join(chunks)

    def _json_document(self, text: str) -> Entries:
        records: Any
        try:
            if text.lstrip().startswith("["):  # parsed one by one, which takes far less memory
                records = map(bytes, msgspec.json.decode(text, type=list[msgspec.Raw]))
            else:  # an answer of ListenBrainz's API
                answer = json.loads(text)
                records = map(json.dumps, answer.get("feedback") or answer["payload"]["listens"])
        except (KeyError, TypeError):
            raise UnknownFormat from None
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise TonewheelError(f"{self._path} is not valid JSON: {error}") from None
        for index, record in enumerate(records, start=1):
            yield f"entry {index}", partial(self._from_json, record)

    def _lines(self, lines: Iterator[str]) -> Entries:
        in_utc = False
        filled = ((at, line) for at, line in enumerate(lines, start=1) if not line.isspace())
        for (at, line), (_, following) in pairwise(chain(filled, [(0, "")])):
            if len(line) >= LONGEST_LINE:
                raise TonewheelError(
                    f"{self._path}: line {at} has over {LONGEST_LINE:,} characters."
                )
            text = line.lstrip("\ufeff").strip()
            # An artist's name may start with "#" too.
            if text.startswith("#") and ("\t" not in text or "\t#RATING" in text):
                in_utc |= text.upper() == "#TZ/UTC"
            elif text:
                yield (
                    f"line {at}",
                    partial(self._from_line, line.lstrip("\ufeff"), following, in_utc),
                )

    def _from_line(self, line: str, following: str, in_utc: bool) -> Row | list[Row]:
        line.encode()  # fails on the bytes that could not be decoded
        if line.count("\t") >= 6 and not line.lstrip().startswith('{"'):
            return rockbox.scrobbler_row(line, in_utc)
        if line.lstrip().startswith("{"):
            return self._from_json(line)
        if entry := rockbox.PLAYBACK_LINE.match(line):
            return rockbox.playback_row(entry, following)
        raise ValueError("neither a JSON object nor a whole line of one of Rockbox's logs")

    def _from_json(self, text: str | bytes) -> Row | list[Row]:
        record = _object(json.loads(text))
        if "listened_at" in record:
            return self._listen(record)
        if "score" in record and ("recording_mbid" in record or "recording_msid" in record):
            return self._feedback(record)
        fields = {name.strip().lower(): value for name, value in record.items() if value != ""}
        if "msplayed" in fields:
            raise ValueError("Spotify's short history lacks outcomes: ask it for the extended one")
        if "ms_played" in fields or "reason_end" in fields:
            return _spotify(fields)
        if _OWN_FIELDS.isdisjoint(fields):
            raise ValueError(f"an unknown format of JSON. These are read: {FORMATS}")
        return _own(fields)

    def _listen(self, record: dict[str, Any]) -> Row:
        reference = _recording(record)
        self._recordings[text_of(record, "recording_msid")] = reference
        self._recordings[reference.mbid] = reference
        if (when := time_of(record, "listened_at")) is None:
            raise ValueError("it has no 'listened_at'")
        return Row("scrobble", reference, "finished", when)

    def _feedback(self, record: dict[str, Any]) -> Row | list[Row]:
        reference = _recording(record)
        for key in filter(None, (text_of(record, "recording_msid"), reference.mbid)):
            if not reference.title and key in self._recordings:
                reference = self._recordings[key]
        when, score = time_of(record, "created"), text_of(record, "score")
        if score == "-1":  # no ban, which would hide the track on every player
            return Row("count", reference, "skipped", when, mark=0)
        return Row("like", reference, "like", when) if score == "1" else []


def _archived(names: Iterator[str]) -> list[str]:
    """Return an archive's logs, with the feedback after the listens that name its tracks."""
    logs = sorted(filter(_ARCHIVED.fullmatch, names), key=lambda n: (n.endswith(_FEEDBACK), n))
    if not logs:
        raise UnknownFormat
    return logs


def _encoding(file: BufferedReader, size: int) -> str:
    """Name a stream's encoding. In a UTF-8 log, a torn character must cost only its own row."""
    sample = file.peek()
    if sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if file.seekable() and not isinstance(file, zipfile.ZipExtFile):
        chunks = iter(partial(file.read, 1_000_000), b"")
        # A file that may yet be refused by its size is not searched to its end.
        most = LARGEST_DOCUMENT_MB if size <= LARGEST_DOCUMENT_MB * 1_000_000 else 1
        sample = next((c for c in islice(chunks, most) if not c.isascii()), b"")
        file.seek(0)
    is_utf8 = sample.isascii() or not sample.decode(errors="ignore").isascii()
    return "utf-8-sig" if is_utf8 else "cp1252"


def _is_log_line(line: str) -> bool:
    is_json = re.match(r'\s*\{\s*"', line)
    return bool(is_json or _SCROBBLER_LINE.match(line) or rockbox.PLAYBACK_LINE.match(line))


def _object(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("not a JSON object")
    return value


def _recording(record: dict[str, Any]) -> Reference:
    """Read the track of one of ListenBrainz's listens. The user's own ID outranks its guess."""
    track = _object(record.get("track_metadata") or record)
    mbid = (
        text_of(_object(track.get("additional_info") or {}), "recording_mbid")
        or text_of(record, "recording_mbid")
        or text_of(_object(track.get("mbid_mapping") or {}), "recording_mbid")
    )
    artist, title = text_of(track, "artist_name"), text_of(track, "track_name")
    return Reference(artist, title, text_of(track, "release_name"), mbid)


def _spotify(fields: dict[str, Any]) -> Row:
    artist, title, album = (
        text_of(fields, f"master_metadata_{name}_name")
        for name in ("album_artist", "track", "album_album")
    )
    reason = text_of(fields, "reason_end").lower()
    skipped = reason == "fwdbtn" or (is_true(fields.get("skipped")) and reason != "backbtn")
    kind: EventKind = "finished" if reason == "trackdone" else "skipped" if skipped else "stopped"
    seconds = number(fields.get("ms_played") or 0, "ms_played") / 1000
    when = time_of(fields, "ts")
    # Plays made offline can share the time at which they were uploaded.
    mark = (when, seconds, number(fields.get("offline_timestamp") or 0, "offline_timestamp"))
    return Row("spotify", Reference(artist, title, album), kind, when, seconds, mark)


def _own(fields: dict[str, Any]) -> Row:
    word = (text_of(fields, "outcome") or text_of(fields, "kind")).strip().lower()
    if word not in _KINDS:
        raise ValueError(f"'outcome' must be one of {', '.join(_KINDS)}, not '{word}'")
    track, start, seconds, run, sequence, rank = (
        None if fields.get(name) is None else number(fields[name], name)
        for name in ("track", "start", "seconds", "run", "sequence", "rank")
    )
    path, artist, title, album = (text_of(fields, n) for n in ("path", "artist", "title", "album"))
    if not path and not title and track is None:
        raise ValueError("it has no 'path'")
    reference = Reference(
        artist, title, album, "", path, start, None if track is None else int(track)
    )
    when, undone = time_of(fields, "time"), is_true(fields.get("undone"))
    row = Row("own", reference, _KINDS[word], when, seconds, when, undone=undone)
    if run is None or sequence is None:
        return row
    return row._replace(identity=(int(run), int(sequence), int(rank or 0)))
