"""Which tracks a shuffle may draw from, by their tags, words and likes."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.log import History
from tonewheel.device.home import Home
from tonewheel.device.library.listing import Listing
from tonewheel.device.library.names import artist_key
from tonewheel.device.storage.arrays import Mask
from tonewheel.device.text import fold, plain
from tonewheel.device.wheel import words
from tonewheel.device.wheel.words import FAST, SLOW, Words

_TELLING = 0.4
"""A word of more weight is a style or a mood, and worth suggesting."""


@dataclass(frozen=True)
class TrackFilter:
    """A track must match every field given: any one of its values, but all of the `words`."""

    decades: Sequence[int] = ()
    """The decades' first years, such as 1980."""
    artists: Sequence[str] = ()
    genres: Sequence[str] = ()
    tempo: tuple[float, float] | None = None
    """The lowest and highest beats a minute."""
    words: Sequence[str] = ()
    """Words that a region could be named by, such as 'calm'."""
    without: Sequence[str] = ()
    """Words that a track must not have."""
    liked: bool = False

    def mask(self, home: Home, listing: Listing) -> Mask:
        """Mark the matching tracks. Raises TonewheelError for a name or word that none has."""
        mask = np.ones(len(listing["id"]), bool)
        if self.decades:
            mask &= np.isin(listing["year"] // 10 * 10, self.decades)
        if self.tempo:
            beats = words.tempi(listing)
            mask &= (beats > 0) & (beats >= self.tempo[0]) & (beats <= self.tempo[1])
        if self.artists:
            artists = [words.artist_words(listing), words.credited_words(listing)]
            mask &= np.any([_having("artist", a, artists, _typed_artist) for a in self.artists], 0)
        if self.genres:
            genres = [words.genre_words(listing)]
            mask &= np.any([_having("genre", genre, genres, fold) for genre in self.genres], 0)
        if self.liked:
            with History(home) as history:
                mask &= np.isin(listing["id"], list(history.liked()))
        if self.words or self.without:
            kinds = [library_words(home, listing), *words.name_words(listing)]
            for word in self.words:
                mask &= _having("word", word, kinds, fold)
            for word in self.without:
                mask &= ~_having("word", word, kinds, fold, is_broad=True)
        return mask


def library_words(home: Home, listing: Listing) -> Words:
    """The words that describe the listed tracks."""
    from tonewheel.device.similarity.space import load_space
    from tonewheel.device.wheel.source import read_words

    return read_words(home, listing, load_space(home))


def parse_decade(text: str) -> int:
    """Parse a decade: '1980s', '80s', '80' and '1984' all give 1980. '20s' is the 2020s."""
    if not (found := re.fullmatch(r"['’]?([0-9]{2}|[0-9]{4})(?:['’]?s)?", text.strip().lower())):
        raise ValueError(f"'{text}' is not a decade, such as 1980s or 80s.")
    year = int(found[1])
    if year < 100:
        year += 2000 if year < 30 else 1900
    return year // 10 * 10


def parse_tempo(text: str) -> tuple[float, float]:
    """Parse a word, a range such as '120-140' or '150-', or one number, give or take 5%."""
    text = text.strip().lower()
    medium = (SLOW, FAST - 1)
    named = {"slow": (0, SLOW - 1), "medium": medium, "mid-tempo": medium, "fast": (FAST, np.inf)}
    if text in named:
        return named[text]
    if re.fullmatch("[0-9]{1,3}", text):
        return 0.95 * int(text), 1.05 * int(text)
    if found := re.fullmatch(r"(?=.*[0-9])([0-9]{0,3}) *(?:[-–:]|\.\.) *([0-9]{0,3})", text):
        slowest, fastest = sorted((float(found[1] or 0), float(found[2] or np.inf)))
        return slowest, fastest
    raise ValueError(f"'{text}' is not slow, medium, fast or beats a minute, such as 120-140.")


def _typed_artist(name: str) -> str:
    return plain(artist_key(name))


def _having(
    what: str, text: str, kinds: list[Words], key: Callable[[str], str], is_broad: bool = False
) -> Mask:
    """Mark the tracks with a word. The genre 'rock' finds 'Indie Rock', but not 'Rocksteady'.

    Any other word matches part of a phrase only if no track has it whole. With `is_broad`, parts
    of the first kind's phrases always match.
    """
    wanted, spelt = key(text), fold if key is fold else plain

    def whole(word: str) -> bool:
        return key(word) == wanted

    def within(word: str) -> bool:
        parts = word.replace("-", " ").split()
        runs = (parts[a:b] for b in range(len(parts) + 1) for a in range(b))
        return wanted in spelt(word) and any(spelt("".join(run)) == wanted for run in runs)

    if is_broad and (mask := kinds[0].tracks_with(within)).any():
        return mask
    for matches in (within,) if what == "genre" else (whole, within):
        if (mask := np.any([kind.tracks_with(matches) for kind in kinds], 0)).any():
            return np.asarray(mask)
    nearest = ", ".join(_nearest(text, kinds[0]))
    hint = f" Try: {nearest}." if nearest else ""
    listed = " 'tonewheel words' lists them all." if what == "word" else ""
    raise TonewheelError(f"No track has the {what} '{text}'.{hint}{listed}")


def _nearest(text: str, kind: Words) -> list[str]:
    """Up to three words that tracks have: nearest in meaning or spelling, or else commonest."""
    from difflib import get_close_matches

    known = {word.casefold(): word for word in kind.counts()}
    spelt = get_close_matches(text.casefold()[:100], {*known, *words.SYNONYMS}, 5, 0.65)
    found = (each for word in spelt for each in (word, words.SYNONYMS.get(word)) if each in known)
    weights = dict(zip(kind.vocabulary, kind.weights, strict=True))
    telling = [word for word in known.values() if weights[word] > _TELLING]
    return [known[word] for word in dict.fromkeys(found)][:3] or telling[:3]
