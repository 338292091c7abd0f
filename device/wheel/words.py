"""The words for each track, which name regions and filter a shuffle.

They come from the tags, the traits, a network and the web. Everyday words are made from those.
A file's own tags always outrank a guess.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tonewheel.device.library.listing import Listing, genres_in
from tonewheel.device.storage.arrays import Mask
from tonewheel.device.text import fold

if TYPE_CHECKING:
    from tonewheel.device.similarity.model import Space

_GENRES_A_TRACK, _MOODS_A_TRACK = 3, 5
SLOW, FAST = 100, 135
_CALM, _SHORTEST_PULSE = 0.58, 5
"""No tempo is believed from this H2A ratio up, or under this many seconds."""

# Each word holds from the number before it up to the number after it.
_TEMPO = (0, "drifting", 1, "slow", SLOW, "mid-tempo", FAST, "fast", np.inf)
_TEXTURE = (0, "percussive", 0.35, "rhythmic", 0.47, "flowing", _CALM, "calm", np.inf)
_LOUDNESS = (-np.inf, "quiet", -21, "soft", -16, "full-bodied", -11, "loud", np.inf)
_LENGTH = (0, "short", 90, "", 480, "long", np.inf)
SCALES = [set(map(str, scale[1::2])) for scale in (_TEMPO, _TEXTURE, _LOUDNESS, _LENGTH)]
_VAGUE = (
    *("drifting", "mid-tempo", "flowing", "full-bodied", "beautiful", "catchy", "electronica"),
    *("chill", "instrumental", "vocals", "male vocalists", "experimental", "alternative"),
)
"""These say little, and count half in a name."""

_INDIE = ("indie", "alternative", "indie rock", "alternative rock", "indie pop", "punk")
_ELECTRONIC = ("electronic", "electronica", "electro", "dance", "house", "techno", "ambient")
_NARROWER = {
    "rock": (*_INDIE, "classic rock", "hard rock", "progressive rock", "metal", "heavy metal"),
    "alternative": _INDIE,
    "indie": _INDIE,
    "metal": ("heavy metal",),
    "pop": ("indie pop", "dance", "oldies"),
    "classical": ("opera",),
    **dict.fromkeys(["electronic", "electronica", "dance", "edm"], (*_ELECTRONIC, "chillout")),
    **dict.fromkeys(["randb", "rnb", "soul"], ("soul", "funk", "rnb")),
}
"""The styles that a network may add to a genre tag, which is spelt as by `fold`."""
STYLES = {
    *(style for styles in _NARROWER.values() for style in styles),
    *("rock", "pop", "classical", "jazz", "folk", "blues", "country", "hip-hop", "new age"),
    *("easy listening", "experimental"),
}
_CLASSICAL_GENRES = {
    *("baroque", "barock", "renaissance", "opera", "chambermusic", "symphony", "sonata"),
    *("klassik", "klassiek", "classique", "clasica", "classica"),
}
_ANY_STYLE = {"soundtrack", "soundtracks", "ost", "score", "game", "videogame", "instrumental"}
_DECADES = {"60s", "70s", "80s", "90s", "00s"}
_MOODS = {"mellow", "chill", "party", "sad", "happy", "beautiful"}

CALM_WORDS = {
    *("calm", "slow", "drifting", "quiet", "soft", "mellow", "chill", "chillout", "ambient"),
    *("relaxing", "relaxed", "peaceful", "new age", "easy listening"),
}
LIVELY_WORDS = {
    *("percussive", "fast", "loud", "energetic", "aggressive", "party", "dance", "house", "techno"),
    *("punk", "metal", "heavy metal", "hard rock"),
}
VOCAL_WORDS = {"vocals", "female vocalists", "male vocalists", "opera", "choir", "hip-hop"}
_EVERYDAY: dict[str, tuple[Collection[str], Collection[str]]] = {
    "relaxing": (CALM_WORDS - {"slow", "drifting", "quiet", "soft"}, LIVELY_WORDS),
    "energetic": ({"upbeat", "lively", "intense", *LIVELY_WORDS} - {"fast"}, CALM_WORDS - {"soft"}),
    "party": ({"dance", "disco", "house", "danceable"}, CALM_WORDS - {"soft", "quiet"}),
    "happy": ({"cheerful", "joyful", "uplifting", "upbeat", "feel-good"}, {"sad"}),
    "sad": ({"melancholy", "melancholic", "mournful", "sombre", "somber"}, {"happy"}),
    "instrumental": ({"classical", "ambient"}, VOCAL_WORDS),
}
"""A track has an everyday word if it has one of the first words, and none of the second."""
SYNONYMS = {
    **dict.fromkeys(["relax", "sleep", "study", "focus", "gentle", "soothing"], "relaxing"),
    **dict.fromkeys(["workout", "running", "sport", "gym", "heavy", "angry", "wild"], "energetic"),
    **{word: everyday for everyday, (words, _) in _EVERYDAY.items() for word in (*words, everyday)},
}
"""The everyday word to suggest for a word that no track has."""


@dataclass(frozen=True)
class Words:
    """Words for tracks by ascending ID."""

    vocabulary: Sequence[str]
    codes: NDArray[np.integer]
    """(tracks, any number): each track's different words as indices, and -1 for none."""
    weights: Sequence[float]
    """How good a name each word makes. A genre has 1."""

    def tracks_with(self, wanted: Callable[[str], bool]) -> Mask:
        chosen = np.array([*map(wanted, self.vocabulary), False])
        return np.asarray(chosen[self.codes].any(axis=1))

    def counts(self) -> dict[str, int]:
        """How many tracks have each word, commonest first."""
        counts = np.bincount(self.codes[self.codes >= 0]).tolist()
        used = ((word, n) for word, n in zip(self.vocabulary, counts, strict=False) if n)
        return dict(sorted(used, key=lambda pair: (-pair[1], pair[0])))


def describing_words(listing: Listing, space: "Space | None", topics: Words | None) -> Words:
    """Every word but the names of artists and albums. `topics` are the web's words."""
    moods, decades = _mood_words(listing), listing["year"].astype(np.int32) // 10
    decade_names = ["", *(f"{n}0s" for n in range(1, decades.max(initial=0) + 1))]
    has_mood = moods.tracks_with(bool)
    kinds = [
        genre_words(listing),
        moods,
        *([topics] if topics else []),
        *([_guessed_words(listing, space, has_mood)] if space else []),
        _broader_words(listing),
        _single(decade_names, decades, weight=0.3),
        _graded(tempi(listing), _TEMPO, weight=0.3),
        texture_words(listing),
        _graded(listing["loudness"], _LOUDNESS, weight=0.2),
        _graded(listing["seconds"], _LENGTH, weight=0.2),
    ]
    found = merged(kinds)
    return merged([found, _everyday_words(found, moods, has_mood)])


def name_words(listing: Listing) -> list[Words]:
    """The names of artists and albums."""
    return [artist_words(listing), _single(listing.texts("album"), listing["album"], weight=0.3)]


def tempi(listing: Listing) -> NDArray[np.floating]:
    """Whole beats a minute, by the BPM tag or else by a clear pulse. 0 is none, and NaN unknown."""
    heard = np.where(listing["h2a"] >= _CALM, 0, listing["tempo"])
    heard = np.where(listing["seconds"] < _SHORTEST_PULSE, np.nan, heard)
    return np.where(listing["bpm"] > 0, listing["bpm"], heard).round()


def genre_words(listing: Listing) -> Words:
    tags = [genres_in(tag)[:_GENRES_A_TRACK] for tag in listing.texts("genre")]
    return unified(tags, listing["genre"], weight=1)


def artist_words(listing: Listing) -> Words:
    """The artists, each spelt as on most of their tracks."""
    spellings = listing.texts("artist")
    uses = np.bincount(listing["artist"], minlength=len(spellings))
    key_of = np.zeros(len(spellings), np.int64)
    key_of[listing["artist"]] = listing["artist_key"]
    rare_first = np.argsort(uses, kind="stable")[np.count_nonzero(uses == 0) :]
    spelt = dict(zip(key_of[rare_first].tolist(), rare_first.tolist(), strict=True))
    keys = range(len(listing.texts("artist_key")))
    vocabulary = [spellings[spelt[key]] if key in spelt else "" for key in keys]
    return _single(vocabulary, listing["artist_key"], weight=0.7)


def credited_words(listing: Listing) -> Words:
    """All the artists of the tracks that have several."""
    credits = [text.split("; ") if text else [] for text in listing.texts("artists")]
    return unified(credits, listing["artists"], weight=0.7)


def texture_words(listing: Listing) -> Words:
    return _graded(listing["h2a"], _TEXTURE, weight=0.35)


def unified(entries: list[list[str]], column: NDArray[np.integer], weight: float) -> Words:
    """Give each track the words of the entry that `column` names, in their commonest spelling."""
    table = np.full((len(entries), max(map(len, entries), default=0)), -1, np.int32)
    known: dict[str, tuple[int, str]] = {}
    for entry in np.argsort(-np.bincount(column, minlength=len(entries)), kind="stable").tolist():
        codes = {known.setdefault(fold(word), (len(known), word))[0]: 0 for word in entries[entry]}
        table[entry, : len(codes)] = list(codes)
    return Words([word for _, word in known.values()], table[column], [weight] * len(known))


def merged(kinds: Sequence[Words]) -> Words:
    """Join kinds of words. A word that several have keeps its first spelling and weight."""
    known: dict[str, tuple[int, str, float]] = {}
    tables = []
    for kind in kinds:
        used = np.bincount(kind.codes.ravel() + 1, minlength=len(kind.vocabulary) + 1)[1:].tolist()
        codes = [
            known.setdefault(word.casefold(), (len(known), word, weight))[0] if uses else -1
            for word, weight, uses in zip(kind.vocabulary, kind.weights, used, strict=True)
        ]
        tables.append(np.array([*codes, -1], np.int32)[kind.codes])
    table = np.sort(np.hstack(tables), axis=1)
    table[:, 1:][table[:, 1:] == table[:, :-1]] = -1
    entries = known.values()
    return Words([word for _, word, _ in entries], table, [weight for *_, weight in entries])


def _mood_words(listing: Listing) -> Words:
    """The mood tags. Some taggers also write what a track is not, as in 'Not sad'."""
    tags = (map(str.lower, genres_in(tag)) for tag in listing.texts("mood"))
    moods = [[mood for mood in tag if not mood.startswith("not ")][:_MOODS_A_TRACK] for tag in tags]
    return unified(moods, listing["mood"], weight=0.85)


def _broader_words(listing: Listing) -> Words:
    """The styles that genre tags belong to, so that 'rock' also finds 'Hard Rock'."""

    def styles(genre: str) -> list[str]:
        named = [part for part in genre.lower().replace("-", " ").split() if part in STYLES]
        return [*named, "classical"] if fold(genre) in _CLASSICAL_GENRES else named

    tags = (
        [s for genre in genres_in(tag) for s in styles(genre)] for tag in listing.texts("genre")
    )
    return unified([tag[:_GENRES_A_TRACK] for tag in tags], listing["genre"], weight=0.2)


def _guessed_words(listing: Listing, space: "Space", has_mood: Mask) -> Words:
    """A network's words, but for those on which the track's genre, year or mood tag has spoken."""
    vocabulary, codes = space.tags(listing["id"])
    words = [*map(str.lower, vocabulary), ""]
    allowed = np.ones((len(listing.texts("genre")), len(words)), bool)
    for row, tag in enumerate(listing.texts("genre")):
        if (genres := set(map(fold, genres_in(tag)))) - _ANY_STYLE:
            narrower = {style for genre in genres for style in _NARROWER.get(genre, ())}
            allowed[row] = [word not in STYLES or word in narrower for word in words]
    kept = allowed[listing["genre"][:, None], codes]
    # A network hears any style in an orchestra. Each track's guesses come strongest first.
    is_classical = kept & np.isin(words, ["classical", "opera"])[codes]
    is_other_style = np.isin(words, list(STYLES))[codes] & ~is_classical
    kept &= ~(is_other_style & np.logical_or.accumulate(is_classical, axis=1))
    for has_tag, guesses in ((listing["year"] > 0, _DECADES), (has_mood, _MOODS)):
        kept &= ~(has_tag[:, None] & np.isin(words, list(guesses))[codes])
    weights = [0.3 if word in _DECADES else 0.9 if word in STYLES else 0.75 for word in words[:-1]]
    return _weighted(vocabulary, np.where(kept, codes, -1), weights)


def _everyday_words(found: Words, moods: Words, has_mood: Mask) -> Words:
    def holds(words: Words, word: str) -> Mask:
        signs, against = _EVERYDAY[word]
        has_sign = words.tracks_with(lambda each: each.casefold() in signs)
        return has_sign & ~words.tracks_with(lambda each: each.casefold() in against)

    codes = np.full((len(has_mood), len(_EVERYDAY)), -1, np.int32)
    for code, word in enumerate(_EVERYDAY):
        by_mood = has_mood & (word != "instrumental")
        codes[np.where(by_mood, holds(moods, word), holds(found, word)), code] = code
    return _weighted(list(_EVERYDAY), codes, [0.45] * len(_EVERYDAY))


def _weighted(vocabulary: list[str], codes: NDArray[np.integer], weights: Sequence[float]) -> Words:
    pairs = zip(vocabulary, weights, strict=True)
    return Words(vocabulary, codes, [full / 2 if word in _VAGUE else full for word, full in pairs])


def _single(vocabulary: list[str], column: NDArray[np.integer], weight: float) -> Words:
    """Give each track one word, or none where that word is empty."""
    said = np.array(list(map(bool, vocabulary)), bool)[column]
    codes = np.where(said, column, -1).astype(np.int32)[:, None]
    return _weighted(vocabulary, codes, [weight] * len(vocabulary))


def _graded(values: NDArray[np.floating], scale: Sequence[float | str], weight: float) -> Words:
    grades = np.searchsorted(np.array(scale[2::2], float), values, "right")
    return _single([*map(str, scale[1::2]), ""], grades, weight)  # NaN sorts past the scale's end
