"""Find tracks from what a person types."""

import os
from itertools import islice
from pathlib import Path

from tonewheel.device.errors import TonewheelError
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.library.names import artist_key, has_words
from tonewheel.device.text import fold

_MAX_EXAMPLES = 5


def find_track(library: Library, text: str) -> Track:
    """Find one track by its path, or by words of its names. An ambiguous text is an error."""
    if tracks := library.at(Path(text)):
        return tracks[0]
    if os.path.exists(text):
        raise TonewheelError(f"{text} is not in the library. Add its folder with 'tonewheel scan'.")
    found = search_tracks(library, text, limit=200)
    exact = [track for track in found if fold(text) in (fold(track.tags.title), fold(track.label))]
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
        artists = {
            each.tags.artist_key
            for each in search_tracks(library, text, limit=200)
            if has_words(each.tags.main_artist, text)
        }
        if not by_artist and len(artists) != 1:
            raise
        return by_artist or library.by_artist(artists.pop())
    is_own_song = track.tags.artist_key == key
    return (
        by_artist
        if by_artist and (is_own_song or fold(track.tags.title) != fold(text))
        else [track]
    )


def find_album(library: Library, text: str) -> list[Track]:
    """Return the tracks of the one album with this title, perhaps after its artist, or none."""
    albums = {
        tags.album_key
        for tags in (track.tags for track in search_tracks(library, text, limit=200))
        if tags.album and fold(text) in (fold(tags.album), fold(tags.artist + tags.album))
    }
    return library.album(albums.pop()) if len(albums) == 1 else []


def search_tracks(library: Library, text: str, limit: int) -> list[Track]:
    """Return tracks whose artist, title or album hold all the words, shortest names first."""
    words = [fold(word) for word in text.split() if any(map(str.isalnum, word))][:20]
    return library.with_words(words or [fold(text)], limit)
