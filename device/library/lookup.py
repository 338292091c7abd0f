"""Find tracks from what a person types."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

from tonewheel.device.errors import TonewheelError
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.library.names import artist_key, has_words
from tonewheel.device.text import fold, plain, printable

_MAX_EXAMPLES = 5
_MOST_COMPARED = 30_000


def find_track(library: Library, text: str) -> Track:
    """Find one track by its path, or by words of its names. An ambiguous text is an error."""
    if tracks := library.at(Path(text)):
        return tracks[0]
    if os.path.exists(text):
        raise TonewheelError(f"{text} is not in the library. Add its folder with 'tonewheel scan'.")
    found = search_tracks(library, text, limit=200)
    exact = named(found, text, lambda track: (track.tags.title, track.label))
    songs = {fold(track.label): track for track in exact or found}
    if not songs:
        raise TonewheelError(f"No track in the library matches '{text}'.")
    if len(songs) > 1:
        examples = "; ".join(track.label for track in islice(songs.values(), _MAX_EXAMPLES))
        raise TonewheelError(
            f"Several tracks match '{text}', such as: {examples}. Give more words."
        )
    return (exact or found)[0]


def find_track_or_artist(library: Library, text: str) -> list[Track]:
    """Find one track, or all of an artist's. A title goes before an artist of the same name."""
    by_artist = library.by_artist(key) if (key := artist_key(text)) else []
    try:
        track = find_track(library, text)
    except TonewheelError:
        found = search_tracks(library, text, limit=200)
        holding = [each for each in found if has_words(each.tags.main_artist, text)]
        holding = holding or named(
            found, text, lambda each: (each.tags.main_artist, each.tags.artist_key)
        )
        artists = {each.tags.artist_key for each in holding}
        if not by_artist and len(artists) != 1:
            raise
        return by_artist or library.by_artist(artists.pop())
    is_own_song = key in track.tags.artist_keys
    return (
        by_artist
        if by_artist and (is_own_song or plain(track.tags.title) != plain(text))
        else [track]
    )


def find_album(library: Library, text: str) -> list[Track]:
    """Return the tracks of the one album with this title, perhaps after its artist, or none."""
    found = [track for track in search_tracks(library, text, limit=200) if track.tags.album]
    exact = named(found, text, lambda t: (t.tags.album, t.tags.artist + t.tags.album))
    albums = {track.tags.album_key for track in exact}
    return library.album(albums.pop()) if len(albums) == 1 else []


def named(found: list[Track], text: str, names_of: Callable[[Track], Iterable[str]]) -> list[Track]:
    """Return the tracks of which one name is the text: as spelt, as typed plainly, or mistyped."""
    for key in (fold, plain):
        wanted = key(text)
        if exact := [track for track in found if wanted in map(key, names_of(track))]:
            return exact
    if not _is_forgivable(wanted) or any(wanted in plain(n) for t in found for n in names_of(t)):
        return []
    near = _near(wanted)
    return [track for track in found if any(near.fullmatch(plain(n)) for n in names_of(track))]


def search_tracks(library: Library, text: str, limit: int) -> list[Track]:
    """Return the tracks whose names hold all the words, or else do so but for one typing error.

    The names are those of the title, artists, composer and album. An exact title comes first.
    """
    words = [plain(word) for word in printable(text).split() if any(map(str.isalnum, word))][:20]
    words = words or [plain(printable(text))]
    if ids := [track for track, _ in library.with_words(words, limit)]:
        return list(library.tracks(ids))
    if any(library.with_words(words, 1, missing=True)):
        return []  # it is spelt right, and its drive is away
    found: dict[int, Track] = {}
    for index, word in enumerate(words):
        if _is_forgivable(word):
            others = words[:index] + words[index + 1 :]
            found |= {track.id: track for track in _mistyped(library, word, others, limit)}
    titled = named(list(found.values()), text, lambda track: [track.tags.title])
    return list(dict.fromkeys([*titled, *found.values()]))[:limit]


def _mistyped(library: Library, word: str, others: list[str], limit: int) -> Iterator[Track]:
    """Yield tracks with the `others`, and with a whole word that is one error away from `word`."""
    near, middle = _near(word), len(word) // 2
    # One error leaves one of the two ends intact, which SQLite finds far faster.
    rows = library.with_words(others, _MOST_COMPARED, either=[word[:middle], word[middle + 1 :]])
    likely = [(track, names) for track, names in rows if near.search(names)]
    likely.sort(key=lambda row: not near.fullmatch(row[1].partition(" ")[0]))  # titles first
    for track in library.tracks(track for track, _ in likely[: 10 * limit]):
        tags = track.tags
        names = (
            tags.title,
            tags.artist,
            tags.artists,
            tags.album,
            tags.album_artist,
            tags.composer,
        )
        spelt = " ".join(names)
        if any(near.fullmatch(plain(w)) for w in (*names, *spelt.split(), *re.split(r"\W", spelt))):
            yield track


def _is_forgivable(word: str) -> bool:
    """One error turns a short word or a number into another."""
    return 4 <= len(word) <= 60 and word.isalpha()


def _near(word: str) -> re.Pattern[str]:
    """Match a word of letters with one letter added, dropped, replaced or swapped with the next."""
    cuts = [(word[:index], word[index:]) for index in range(len(word))]
    forms = (f"{a}[^ ]?{b[1:]}|{a}[^ ]{b}|{a}{b[1:2]}{b[0]}{b[2:]}" for a, b in cuts)
    return re.compile("|".join([*forms, f"{word}[^ ]"]))
