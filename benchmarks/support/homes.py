"""Large homes with made-up names and clustered vectors, built in seconds."""

import os
from pathlib import PurePath

import numpy as np

from tests.support.derived import update_wheel
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library, LibraryEntry, Track
from tonewheel.device.library.tags import make_tags
from tonewheel.device.library.walk import stamp_of
from tonewheel.device.similarity.model import Space
from tonewheel.device.similarity.space import save_space
from tonewheel.device.similarity.store import Analyses, Analysis, Traits

GENRES = ("Rock", "Jazz", "Folk", "Metal", "Techno", "Soul", "Pop", "Reggae", "Baroque", "Blues")
_SYLLABLES = [a + b for a in "bdfgklmnprstvz" for b in ("a", "e", "i", "o", "u", "an", "ö", "el")]
_ALBUM_TRACKS = 10
_ARTIST_TRACKS = 20
_STYLES = 60


def synthetic_home(path, tracks, audio=(), seed=0, dimensions=64, entries=None):
    """Its files are links to the four-minute files in `audio`, or else empty.

    `entries` takes the place of `_entries`, which makes the files and their tags.
    """
    home, random = Home(path.resolve()), np.random.default_rng(seed)
    ids = random.integers(2**52, size=tracks)
    artists = np.arange(tracks) // _ARTIST_TRACKS
    styles = random.integers(_STYLES, size=tracks // _ARTIST_TRACKS + 1)[artists]
    with Library(home, write=True) as library:
        library.folders.add(home.music)
        library.put((entries or _entries)(home, ids.tolist(), styles.tolist(), audio, random))
    with Analyses(home, write=True) as analyses, analyses.transaction():
        for track, (tempo, h2a) in zip(ids.tolist(), random.random((tracks, 2)), strict=True):
            analyses.put(track, Analysis({}, Traits(70 + 90 * tempo, h2a, -14.0, 80.0, False)))
    vectors = 0.6 * random.standard_normal((tracks, dimensions), np.float32)
    for groups, spread in ((styles % len(GENRES), 0.8), (styles, 0.7), (artists, 0.5)):
        centres = random.standard_normal((groups.max(initial=0) + 1, dimensions), np.float32)
        vectors += spread * centres[groups]
    save_space(home, Space.from_vectors("compact", ids, vectors))
    update_wheel(home)
    return home


def made_up_name(random, words=2):
    picks = random.integers(len(_SYLLABLES), size=(words, 3)).tolist()
    return " ".join("".join(_SYLLABLES[i] for i in word).title() for word in picks)


def _entries(home, ids, styles, audio, random):
    for index, track_id in enumerate(ids):
        if index % _ARTIST_TRACKS == 0:
            artist = made_up_name(random)
        if index % _ALBUM_TRACKS == 0:
            album, year = made_up_name(random), str(random.integers(1960, 2026))
            (home.music / artist / album).mkdir(parents=True)
        source = audio[index % len(audio)] if audio else None
        name = f"{index % _ALBUM_TRACKS + 1:02} {made_up_name(random)}"
        relative = PurePath(artist, album, name + (source.suffix if source else ".mp3"))
        path = home.music / relative
        path.symlink_to(source) if source else path.touch()
        raw = {"artist": artist, "year": year, "genre": GENRES[styles[index] % len(GENRES)]}
        track = Track(track_id, path, 0.0, None, 240.0, 6_000_000, False, make_tags(raw, relative))
        yield LibraryEntry(track, stamp_of(os.stat(path)), track_id)
