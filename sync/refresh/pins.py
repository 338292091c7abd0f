"""Resolve pins to tracks.

A pin remembers its tracks, so that it finds them again when an album's key or a playlist's paths no
longer lead to them. A playlist is still read anew at each sync.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from tonewheel.device.errors import TonewheelError, explain
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.library.lookup import find_track, named, search_tracks
from tonewheel.device.library.playlist import playlist_entries
from tonewheel.device.scan.identity import share_music
from tonewheel.device.text import first_few, fold, printable

_MOST_LABELS, _MOST_ENTRIES = 5, 200


class Pin(NamedTuple):
    kind: Literal["track", "album", "playlist"]
    key: str
    """A track's ID, an album's key or a playlist's absolute path."""


class PinnedTrack(NamedTuple):
    """One of a pin's tracks. The library may have forgotten it since."""

    track: int
    label: str
    audio_hash: int | None = None
    start: float = 0.0
    entry: str = ""
    """The path by which a playlist names it."""


@dataclass(frozen=True)
class ResolvedPin:
    """A pin, resolved against the library as it is now."""

    pin: Pin
    """The pin, with the key that leads to its music now."""
    members: list[PinnedTrack]
    """Its tracks in playing order, including missing ones."""
    problems: list[str] = field(default_factory=list)

    @property
    def tracks(self) -> list[int]:
        return [member.track for member in self.members]


def pin_for(library: Library, text: str, *, album: bool = False) -> Pin:
    """Make a pin from a playlist's path, a track's path or words, or an `album`'s words."""
    if Path(text).suffix.lower() in (".m3u", ".m3u8"):
        return Pin("playlist", str(Path(text).resolve()))
    if not album:
        return Pin("track", str(find_track(library, text).id))
    found = search_tracks(library, text, limit=200)
    exact = named(found, text, lambda track: [track.tags.album])
    albums = {track.tags.album_key for track in exact or found}
    key = albums.pop() if len(albums) == 1 else find_track(library, text).tags.album_key
    if not key:
        raise TonewheelError(f"'{text}' is on no album.")
    return Pin("album", key)


def pin_label(library: Library, pinned: ResolvedPin) -> str:
    if pinned.pin.kind == "playlist" or not pinned.members:
        return pinned.pin.key
    if pinned.pin.kind == "track":
        return pinned.members[0].label
    for track in library.tracks(pinned.tracks):
        tags = track.tags
        if tags.album_key == pinned.pin.key:
            return " - ".join(filter(None, (tags.album_artist or tags.artist, tags.album)))
    return pinned.pin.key


def resolve_pin(library: Library, pin: Pin, remembered: Sequence[PinnedTrack] = ()) -> ResolvedPin:
    """Find a pin's music, by its key and by the tracks that it last stood for."""
    if pin.kind == "track":
        return _follow_cuts(library, pin, remembered)
    members = _follow_tracks(library, remembered)
    return (_follow_album if pin.kind == "album" else _follow_playlist)(library, pin, members)


def recover(library: Library, pinned: ResolvedPin, unclaimed: Sequence[int]) -> ResolvedPin:
    """Guess the music of a pin that has no remembered tracks and whose key finds none.

    0.1.0 stored its pins without tracks. The evidence is `unclaimed`: the tracks that were sent to
    a player as pinned, and that belong to no other pin. An unreadable playlist gets them all.
    """
    pin, tracks = pinned.pin, list(library.tracks(unclaimed))
    if pin.kind == "playlist":
        members = [_member(library, track) for track in tracks]
        return resolve_pin(library, pin, members) if pinned.problems else pinned
    # An album's key is "title/owner". A renamed folder or a new tag seldom changes both.
    title, _, owner = pin.key.partition("/")
    sent = {track.tags.album_key for track in tracks} - {""}
    same_title = {key for (key,) in library.columns("album_key") if key.startswith(f"{title}/")}
    sent_with_same_owner = {key for key in sent if key.endswith(f"/{owner}")}
    # The surest evidence comes first. The first that leaves exactly one album decides.
    for keys in (sent & same_title, sent_with_same_owner, sent, same_title):
        if len(keys) == 1:
            return resolve_pin(library, Pin("album", keys.pop()))
    return pinned


def _member(library: Library, track: Track, entry: str = "") -> PinnedTrack:
    ((audio_hash,),) = library.columns("audio_hash", ids=[track.id])
    return PinnedTrack(track.id, track.label, audio_hash, track.start, entry)


def _follow_cuts(library: Library, pin: Pin, remembered: Sequence[PinnedTrack]) -> ResolvedPin:
    """Follow a pinned track, which is several once a CUE sheet has divided it."""
    key = int(pin.key)
    pinned = PinnedTrack(key, pin.key)
    members = [_member(library, track) for track in _successors(library, pinned)]
    members = members or _follow_tracks(library, remembered or [pinned])
    # A part stays the key while its file is whole, since the sheet may only have a typing error.
    is_joined = _is_part(library, key) and not _is_part(library, members[0].track)
    keeps_key = is_joined or len(members) > 1
    return ResolvedPin(pin if keeps_key else Pin("track", str(members[0].track)), members)


def _is_part(library: Library, track_id: int) -> bool:
    return any(track.is_cut for track in library.tracks([track_id]))


def _follow_tracks(library: Library, members: Iterable[PinnedTrack]) -> list[PinnedTrack]:
    """Replace missing tracks with their successors. One that has none stays, to be named."""
    followed, first_for = [], dict[PinnedTrack, int]()
    for member in members:
        tracks = _successors(library, member) or library.tracks([member.track])
        for each in [_member(library, track, member.entry) for track in tracks] or [member]:
            # Several parts may have one successor, but a playlist may also repeat a track.
            if first_for.setdefault(each, member.track) == member.track:
                followed.append(each)
    return followed


def _successors(library: Library, member: PinnedTrack) -> list[Track]:
    """Return the present tracks that hold a member's music.

    Its own track is best, then the same audio in its file or in a copy, then a new rip at its path.
    A copy that a CUE sheet cuts otherwise comes last for a part, since it may hold much more.
    """
    if not (known := next(library.tracks([member.track]), None)):
        cut = _same_audio(library, member)
        # Its end is forgotten too. If no part fits, the whole file is sure to hold it.
        return [t for t in cut if t.label == member.label or 0 < t.start == member.start] or cut
    if not known.missing:
        return [known]
    cut = _same_audio(library, _member(library, known), known)
    heirs = [track for track in cut if share_music(known, track)]
    is_alike = [(track.start, track.stop) for track in heirs] == [(known.start, known.stop)]
    if heirs and (is_alike or not known.is_cut or heirs[0].path == known.path):
        return heirs
    rip = [track for track in library.at(known.path) if not track.missing]
    if same := [t for t in rip if (t.label, t.start) == (known.label, known.start)]:
        return same if known.is_cut else rip
    # A music folder with no tracks left is most likely on a drive that will come back.
    root, _ = library.folders.relative(known.path)
    return heirs if heirs and library.folders.has_tracks(root) else []


def _same_audio(library: Library, member: PinnedTrack, known: Track | None = None) -> list[Track]:
    """Return the tracks of one file with a member's audio. Its own is best, then one cut alike."""
    present = [] if member.audio_hash is None else library.with_audio(member.audio_hash)
    if not (present := [track for track in present if not track.missing]):
        return []
    path, stop = (known.path, known.stop) if known else (None, None)
    best = min(present, key=lambda t: (t.path != path, t.start != member.start, t.stop != stop))
    return sorted((t for t in present if t.path == best.path), key=lambda track: track.start)


def _follow_album(library: Library, pin: Pin, members: list[PinnedTrack]) -> ResolvedPin:
    if not members and not library.album(pin.key):
        members = [_member(library, track) for track in library.former_album(pin.key)]
    known = list(library.tracks(member.track for member in members))
    keys = Counter(t.tags.album_key for t in known if t.tags.album_key and not t.missing)
    if keys and pin.key not in keys:
        ((key, count),) = keys.most_common(1)
        # Mere copies of a few lost tracks, as on a compilation, don't make the same album.
        lost = {_member(library, t).audio_hash for t in library.album(pin.key, missing=True)}
        found = {_member(library, t).audio_hash for t in known if t.tags.album_key == key}
        if found - lost or count > len(members) / 2:
            pin = Pin("album", key)
    if not members:
        known = library.album(pin.key, missing=True)
        members = _follow_tracks(library, (_member(library, track) for track in known))
    album = library.album(pin.key)
    # A missing track whose title the album has again was replaced, as by a better rip.
    titles = {fold(track.tags.title) for track in album}
    replaced = {track.id for track in known if track.missing and fold(track.tags.title) in titles}
    own = [_member(library, track) for track in album]
    held = {(member.audio_hash, member.start) for member in own}
    others = (m for m in members if m.track not in replaced and (m.audio_hash, m.start) not in held)
    return ResolvedPin(pin, list({member.track: member for member in (*own, *others)}.values()))


def _follow_playlist(library: Library, pin: Pin, members: list[PinnedTrack]) -> ResolvedPin:
    try:
        return _read_playlist(library, pin, members)
    except (OSError, TonewheelError) as error:
        problem = f"the list can't be read ({explain(error)})"
    if not Path(pin.key).exists() and (moved := next(_moved(library, pin, members), None)):
        return moved
    kept = ", so its last known tracks stay pinned" if members else ""
    return ResolvedPin(pin, members, [problem + kept])


def _read_playlist(library: Library, pin: Pin, remembered: list[PinnedTrack]) -> ResolvedPin:
    by_entry: dict[str, dict[int, PinnedTrack]] = defaultdict(dict)
    for member in remembered:
        by_entry[member.entry][member.track] = member
    members, unknown = [], []
    for path, tracks in playlist_entries(library, Path(pin.key)):
        entry = str(path)
        if tracks and not (tracks[0].missing and by_entry[entry]):
            members += _follow_tracks(library, (_member(library, t, entry) for t in tracks))
        elif by_entry[entry]:
            members += by_entry[entry].values()
        else:
            unknown.append(printable(entry))
    problems = [with_labels("not in the library", unknown, _MOST_ENTRIES)] if unknown else []
    return ResolvedPin(pin, members, problems)


def _moved(library: Library, pin: Pin, members: list[PinnedTrack]) -> Iterator[ResolvedPin]:
    """Find a playlist that moved with its music: it has the same name and the same tracks."""
    tracks = [member.track for member in members]
    for first in library.tracks(tracks[:1]):
        for path in (folder / Path(pin.key).name for folder in first.path.parents):
            try:
                found = _read_playlist(library, Pin("playlist", str(path)), members)
            except (OSError, TonewheelError):
                continue
            if found.tracks == tracks:
                yield found


def with_labels(reason: str, labels: Sequence[str], most: int = _MOST_LABELS) -> str:
    """Format a reason with the labels of the first few tracks that it applies to."""
    return f"{reason}: {first_few(labels, most, '; ')}"
