"""All that the wheel knows about music: where each track lies, and which words describe it.

To bring in more knowledge, change the three functions here and nothing else.
"""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tonewheel.device.home import Home
from tonewheel.device.similarity.artists import ArtistShare, artist_settings, load_share
from tonewheel.device.similarity.model import Space, unit
from tonewheel.device.storage.arrays import Ints
from tonewheel.device.wheel.listing import Listing
from tonewheel.device.wheel.words import Words, listed_words, unified
from tonewheel.native.kernels import Floats

_DIMENSIONS = 32
_MOST_SAY = 0.9
"""At full weight. Sound must still order the tracks of one artist."""
_EXAMPLES = 2000
_VOTERS = 8
_BLOCK = 1000


@dataclass(frozen=True)
class WebPlacing:
    """Puts related artists together, and gives words for their regions (Pohle 7.2.3)."""

    share: ArtistShare
    weight: float

    @classmethod
    def load(cls, home: Home) -> "WebPlacing | None":
        share = load_share(home)
        return cls(share, artist_settings(home).web_weight) if share else None

    @property
    def revision(self) -> str:
        """Differs whenever `vectors` or `words` may."""
        return f"{self.share.revision}/{self.weight}"

    def words(self, artist_key: str) -> list[str]:
        """The leading term of the artist's topic, then its own styles. Empty if unknown."""
        row = self.share.row(artist_key)
        return [] if row is None else self.share.words(row)

    def vectors(self, sounds: Floats, artist_keys: Sequence[str]) -> Floats:
        """Each track's unit vector, lengthened by its artist's place on the web.

        A track without one borrows from the tracks that sound most like it. That is a guess, so
        the web has less say the fewer tracks it covers.
        """
        artists = self.share.rows(artist_keys)
        covered, uncovered = np.flatnonzero(artists >= 0), np.flatnonzero(artists < 0)
        if not len(covered) or not self.weight:
            return sounds
        say = _MOST_SAY * self.weight * len(covered) / len(sounds)
        places = unit(self.share.arrays["vectors"][:, :_DIMENSIONS])
        examples = covered[:: -(-len(covered) // _EXAMPLES)]
        voters = min(_VOTERS, len(examples))
        joined = np.hstack([sounds, places[artists]])
        web = joined[:, sounds.shape[1] :]
        for start in range(0, len(uncovered), _BLOCK):
            rows = uncovered[start : start + _BLOCK]
            nearest = np.argpartition(sounds[rows] @ -sounds[examples].T, voters - 1)[:, :voters]
            web[rows] = web[examples[nearest]].mean(axis=1)
        web *= np.sqrt(say / (1 - say))
        joined /= np.sqrt(np.einsum("ij,ij->i", joined, joined)).clip(1e-9)[:, None]
        return joined


@dataclass(frozen=True)
class Source:
    ids: Ints
    """Ascending."""
    vectors: Floats
    """Unit rows, whose cosine is high between tracks that belong together."""
    words: Sequence[Words] = ()
    basis: str = ""
    """Names the idea of similarity behind the vectors. Under another, the wheel is rebuilt."""
    estimated: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """The tracks whose vector is an estimate."""


def read_source(home: Home, space: Space, listing: Listing) -> Source:
    vectors, basis = space.vectors(), space.method
    if len(space) and (web := WebPlacing.load(home)):
        artists = listing.texts("artist_key")
        keys = [artists[code] for code in listing["artist_key"].tolist()]
        vectors = web.vectors(vectors, keys)
        # In coarse steps, so that a sync which brings a few more artists rebuilds nothing.
        if say := math.ceil(5 * web.weight * (web.share.rows(keys) >= 0).mean()):
            basis += f" and artists {say}"
    return Source(space.ids, vectors, read_words(home, listing, space), basis, space.estimated_ids)


def read_words(home: Home, listing: Listing, space: Space | None) -> list[Words]:
    """They name regions and narrow a shuffle. Called on the player, so without scipy."""
    words = listed_words(listing)
    if space:
        words.append(Words(*space.tags(listing["id"]), weight=0.65))
    if web := WebPlacing.load(home):
        topics = list(map(web.words, listing.texts("artist_key")))
        words.append(unified(topics, listing["artist_key"], weight=0.9))
    return words


def source_revision(home: Home, space: Space) -> str:
    """Cheap, and different whenever the source would be, short of a change of tracks or tags."""
    web = WebPlacing.load(home)
    estimates = zlib.crc32(space.estimated_ids.data)
    return f"{space.measure} {space.model_revision} {estimates} {web.revision if web else ''}"
