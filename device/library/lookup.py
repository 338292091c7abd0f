"""Find tracks from what a person types."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain, filterfalse, islice
from pathlib import Path

from tonewheel.device.errors import TonewheelError
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.library.names import artist_key, has_words
from tonewheel.device.text import fold, plain, printable

_MAX_EXAMPLES = 5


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
    if ids := library.with_words(words, limit):
        return list(library.tracks(ids))
    if library.count(missing=True) and library.with_words(words, 1, missing=True):
        return []  # it is spelt right, and its drive is away
    found = list(islice(_mistyped(library, words, 10 * limit), limit))
    return list(dict.fromkeys([*named(found, text, lambda track: [track.tags.title]), *found]))


def _mistyped(library: Library, words: list[str], limit: int) -> Iterator[Track]:
    """Yield the tracks that lack one of the words, and have a whole word one error away from it."""
    if not (forgivable := list(filter(_is_forgivable, words))):
        return
    near, trace, whole = cache(_near), cache(_trace), "".join(words)
    # The longest word rules out most tracks, so it is tried first.
    parts = {word: _parts(word) for word in sorted(words, key=len, reverse=True)}

    def likely(longest_title: int = 0) -> Iterator[tuple[int, str, str]]:
        for track, names in library.with_most_words(parts, longest_title):
            word = next((word for word in forgivable if word not in names), forgivable[0])
            if trace(word).search(names):
                yield track, names, word

    def rank(row: tuple[int, str, str]) -> tuple[int, ...]:
        """Prefer a title that is all that was typed, the mistyped word, or the other words."""
        _, names, word = row
        title = names.partition(" ")[0]
        is_as_long = abs(len(title) - len(whole)) <= 1  # which spares most searches a long pattern
        return (
            not (is_as_long and _is_forgivable(whole) and near(whole).fullmatch(title)),
            not near(word).fullmatch(title),
            title != whole.replace(word, ""),
            title not in whole,
            len(names),
        )

    def best_first() -> Iterator[tuple[int, str, str]]:
        """Rank all of the likely tracks only if the first few turn out not to be enough."""
        rows = list(islice(likely(), limit))
        has_more = len(rows) == limit
        if has_more:  # the best titles may be among the others
            rows += likely(longest_title=len(whole) + 1)
        yield from (tried := sorted(dict.fromkeys(rows), key=rank)[:limit])
        if has_more:
            yield from sorted(filterfalse(set(tried).__contains__, likely()), key=rank)[:limit]

    for track_id, _, word in best_first():
        for track in library.tracks([track_id]):
            if any(near(word).fullmatch(plain(name)) for name in _names_and_words(track)):
                yield track


def _parts(word: str) -> list[str]:
    """Return parts of a word, of which one error leaves one intact. SQLite finds them fast."""
    if not _is_forgivable(word):
        return [word]
    if len(word) == 4:  # its last letter alone would be in nearly every name
        return [word[:2], word[2:], word[0] + word[2] + word[1] + word[3]]
    return [word[: len(word) // 2], word[len(word) // 2 + 1 :]]


def _names_and_words(track: Track) -> list[str]:
    tags = track.tags
    names = (tags.title, tags.artist, tags.artists, tags.album, tags.album_artist, tags.composer)
    spelt = " ".join(names)
    return list(dict.fromkeys([*names, *spelt.split(), *re.split(r"\W", spelt)]))


def _is_forgivable(word: str) -> bool:
    """One error turns a short word or a number into another."""
    return 4 <= len(word) <= 60 and word.isalpha()


def _forms(word: str) -> list[str]:
    """Return patterns for a word with one letter added, dropped, replaced or swapped."""
    cuts = [(word[:index], word[index:]) for index in range(len(word))]
    forms = ((f"{a}[^ ]?{b[1:]}", f"{a}[^ ]{b}", f"{a}{b[1:2]}{b[0]}{b[2:]}") for a, b in cuts)
    return [*chain(*forms), f"{word}[^ ]"]


def _near(word: str) -> re.Pattern[str]:
    return re.compile("|".join(_forms(word)))


def _trace(word: str) -> re.Pattern[str]:
    """Find the same within a text. That is far faster if no form starts with a wildcard."""
    forms = (form.removeprefix("[^ ]").removeprefix("?") for form in _forms(word))
    return re.compile("|".join(forms))
