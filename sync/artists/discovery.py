"""Artists that the library lacks and the listener would probably like."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from tonewheel.device.history.log import History
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.listing import load_listing
from tonewheel.device.similarity.space import load_space
from tonewheel.device.storage.arrays import Ints, is_among
from tonewheel.device.taste import (
    Reals,
    SimilarityKernel,
    TrackHistory,
    distinct,
    fit_taste,
    rated_sample,
)
from tonewheel.native.kernels import floats
from tonewheel.sync.artists.knowledge import Artist, Knowledge

NO_DISCOVERIES = (
    "There is nobody to suggest yet. That takes finished or liked tracks by artists with pages, "
    "and pages about similar artists that the library lacks."
)
_HALF_LIFE = 2000
_EVENTS = 10 * _HALF_LIFE
"""Only so many are read. An older one would have faded to a hundredth."""
_EXAMPLES = 1000
_SHORTLIST = 500
_REASONS = 3
_LEAST_COSINE = 0.2
_REPEAT = 0.85
"""The discount for each earlier suggestion with the same first reason."""


class Discovery(NamedTuple):
    artist: Artist
    because: list[str]
    """The liked artists that speak most for it."""


def discover(home: Home, knowledge: Knowledge, n: int = 20) -> list[Discovery]:
    """Rank artists by the taste model. Their sound is unknown, so only their web data counts."""
    share = knowledge.share
    with Library(home) as library:
        heard, pull, is_liked = _taste_by_artist(library, knowledge)
        owned = library.ids_by_artist()
    if not is_liked.any():
        return []
    tastes = share.vectors(heard)
    scores = share.vectors(np.arange(len(share))) @ floats(pull @ tastes)
    namesakes = (row for row, key in enumerate(share.keys) if key in owned)
    scores[[row for row in namesakes if not share.is_doubted(row)]] = 0
    repeats: Counter[int] = Counter()
    found = []
    for artist, _ in knowledge.best(scores, max(n, _SHORTLIST)):
        cosines = tastes @ share.vectors([artist.row])[0]
        support = pull * cosines**3 * is_liked * (cosines > _LEAST_COSINE)
        reasons = [int(heard[at]) for at in np.argsort(-support)[:_REASONS] if support[at] > 0]
        if reasons:
            discovery = Discovery(artist, [share.names[row] for row in reasons])
            found.append((scores[artist.row] * _REPEAT ** repeats[reasons[0]], discovery))
            repeats[reasons[0]] += 1
    return [discovery for _, discovery in sorted(found, key=lambda each: -each[0])[:n]]


def _taste_by_artist(library: Library, knowledge: Knowledge) -> tuple[Ints, Reals, Ints]:
    """Return the rows of the artists heard, the model's amount for each, and 1 if mostly liked."""
    home, listing = library.home, load_listing(library.home)
    space = load_space(home, library.measure)
    listed = space.among(listing["id"]) if space else listing["id"][:0]
    with History(home) as history:
        events = history.recent(_EVENTS, ("finished", "skipped", "like", "ban"))
        liked, banned = history.liked(), history.banned()
        listening = TrackHistory.of_log(events, listing, listed, liked, banned)
    # The fit takes only the heaviest tracks, so the kernel needs no others.
    weights = listening.sums(listening.recent_weights(_HALF_LIFE))
    heaviest = listed[np.argsort(-weights, kind="stable")[:_EXAMPLES]]
    rated = rated_sample(listing, _EXAMPLES)
    ids = distinct(heaviest, rated[is_among(rated, listed)])
    listening = listening.on(listed, ids).rated(listing, ids, liked, banned)
    if not space or not listening.likes_any:
        return ids[:0], np.zeros(0), ids[:0]
    kernel = SimilarityKernel.of(home, space, listing, ids)
    _, examples, amounts = fit_taste(listening, kernel, _HALF_LIFE, None, _EXAMPLES)
    verdicts = listening.sums(np.where(listening.is_positive, 1, -1) * listening.weights)
    verdicts = (verdicts + listening.ratings)[examples]
    rows = knowledge.share.rows(library.texts("artist_key", ids[examples].tolist()))
    known = rows >= 0
    heard, places = np.unique(rows[known], return_inverse=True)
    pull, balance = (np.bincount(places, each[known]) for each in (amounts, verdicts))
    return heard, pull.astype(np.float64), (balance > 0).astype(np.int64)
