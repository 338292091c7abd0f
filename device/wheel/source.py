"""All that the wheel knows about music: where each track lies, and which words describe it."""

import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.listing import Listing
from tonewheel.device.similarity.artists import ArtistShare, artist_settings, load_share
from tonewheel.device.similarity.model import Space, unit
from tonewheel.device.storage.arrays import Ints
from tonewheel.device.wheel.words import Words, describing_words, merged, name_words, unified
from tonewheel.native.kernels import Floats

_DIMENSIONS = 32
_MOST_WEB_SHARE = 0.9
"""The web's share of a vector at full weight. Sound must still order one artist's tracks."""
_EXAMPLES = 2000
_VOTERS = 8
_BLOCK = 1000


@dataclass(frozen=True)
class Source:
    ids: Ints
    """The track IDs, ascending."""
    vectors: Floats
    """Unit rows, whose cosine is high between tracks that belong together."""
    words: Words | None = None
    method: str = ""
    """Names what made the vectors. Under another method, the wheel is laid out anew."""
    estimated: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """The tracks whose vector is an estimate."""
    given_names: Mapping[str, Ints] = field(default_factory=dict)
    """The names that the listener gave to regions, each with the tracks that it had."""


def read_source(library: Library, space: Space, listing: Listing) -> Source:
    home, vectors, method = library.home, space.vectors(), space.method
    if len(space) and (web := _WebPlacement.load(home)):
        artists = listing.texts("artist_key")
        keys = [artists[code] for code in listing["artist_key"].tolist()]
        vectors = web.vectors(vectors, keys)
        # In coarse steps, so that a sync which brings a few more artists rebuilds nothing.
        if step := math.ceil(5 * web.weight * (web.share.rows(keys) >= 0).mean()):
            method += f" and artists {step}"
    words = merged([read_words(home, listing, space), *name_words(listing)])
    given = {name: np.array(ids, np.int64) for name, ids in library.region_names().items()}
    return Source(space.ids, vectors, words, method, space.estimated_ids, given)


def read_words(home: Home, listing: Listing, space: Space | None) -> Words:
    """Gather the words that describe the tracks. It must not import scipy."""
    topics = None
    if web := _WebPlacement.load(home):
        by_artist = list(map(web.words, listing.texts("artist_key")))
        topics = unified(by_artist, listing["artist_key"], weight=0.9)
    return describing_words(listing, space, topics)


def source_revision(home: Home, space: Space) -> str:
    """The revision of all that the source holds but tracks and tags. It is cheap to compute."""
    web = _WebPlacement.load(home)
    artists = f"{web.share.revision}/{web.weight}" if web else ""
    if web and web.share.matches.any():
        artists += f"/{zlib.crc32(web.share.matches.data)}"
    estimates = zlib.crc32(space.estimated_ids.data)
    return f"{space.measure} {space.model_revision} {estimates} {artists}"


@dataclass(frozen=True)
class _WebPlacement:
    """Puts related artists together, and gives words for their regions (Pohle 7.2.3)."""

    share: ArtistShare
    weight: float

    @classmethod
    def load(cls, home: Home) -> "_WebPlacement | None":
        share = load_share(home)
        return cls(share, artist_settings(home).web_weight) if share else None

    def words(self, artist_key: str) -> list[str]:
        """The leading term of the artist's topic, then its own styles. Empty if unknown."""
        row = self.share.row(artist_key)
        return [] if row is None else self.share.words(row)

    def vectors(self, sounds: Floats, artist_keys: Sequence[str]) -> Floats:
        """Extend each track's unit vector by its artist's vector from the web.

        A track without one borrows from the tracks that sound most like it. That is a guess, so
        the web weighs less the fewer tracks it covers.
        """
        artists = self.share.rows(artist_keys)
        covered, uncovered = np.flatnonzero(artists >= 0), np.flatnonzero(artists < 0)
        if not len(covered) or not self.weight:
            return sounds
        web_share = _MOST_WEB_SHARE * self.weight * len(covered) / len(sounds)
        places = unit(self.share.arrays["vectors"][:, :_DIMENSIONS])
        examples = covered[:: -(-len(covered) // _EXAMPLES)]
        voters = min(_VOTERS, len(examples))
        joined = np.hstack([sounds, places[artists]])
        web = joined[:, sounds.shape[1] :]
        for start in range(0, len(uncovered), _BLOCK):
            rows = uncovered[start : start + _BLOCK]
            nearest = np.argpartition(sounds[rows] @ -sounds[examples].T, voters - 1)[:, :voters]
            web[rows] = web[examples[nearest]].mean(axis=1)
        web *= np.sqrt(web_share / (1 - web_share))
        joined /= np.sqrt(np.einsum("ij,ij->i", joined, joined)).clip(1e-9)[:, None]
        return joined
