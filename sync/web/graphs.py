"""Schedl's pictures of artists (4.2), and the geometry and wording that the templates need.

A picture is nodes with x and y from -1 to 1, y downward, and edges between their indices.
"""

import math
import time
import zlib
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tonewheel.device.wheel.model import point_on_circle
from tonewheel.device.wheel.picture import svg_arc
from tonewheel.native.kernels import Floats
from tonewheel.native.tour import shorten
from tonewheel.sync.artists.dictionary import GENRES
from tonewheel.sync.artists.knowledge import Artist, Knowledge, Scored
from tonewheel.sync.web.artists import known_artist
from tonewheel.sync.web.collection import HomeCache, Record, missing_at_home

_GENRE_HUES = {genre: 20 + 360 * index // len(GENRES) for index, genre in enumerate(GENRES)}

_NETWORK_SIZE, _NETWORK_LINKS = 28, 3
_FANS, _FAN_SIZE = 8, 5
_LABEL = 0.3 + 0.11j
"""The room that a node with a level label needs."""
_STEPS = 120
_FARTHEST = 4


def hue(name: str | None) -> int:
    """A name's hue in degrees. Genres are spread evenly, and any other name is hashed."""
    return _GENRE_HUES.get(name or "", zlib.crc32((name or "").encode()) % 360)


def direction(x: float, y: float) -> float:
    """The direction of a point in turns, clockwise from the top."""
    return math.atan2(x, -y) / math.tau % 1


def sector(start: float, extent: float, inner: float, outer: float) -> str:
    """An SVG path for part of a ring, from `start` over `extent` turns."""
    stop = start + extent
    return f"M{svg_arc(start, stop, outer)}L{svg_arc(stop, start, inner)}Z"


def day(unix_time: float) -> str:
    return time.strftime("%-d %b %Y", time.localtime(unix_time))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


class _Graph:
    def __init__(self) -> None:
        self._nodes: list[Record] = []
        self._edges: list[Record] = []

    def add(self, artist: Artist, place: complex, role: str, **more: object) -> int:
        position = {"x": round(place.real, 3), "y": round(place.imag, 3)}
        self._nodes.append({"name": artist.name, "role": role, **position, **more})
        return len(self._nodes) - 1

    def join(self, source: int, target: int, score: float) -> None:
        self._edges.append({"source": source, "target": target, "score": round(score, 3)})

    def record(self, collection: HomeCache) -> Record:
        artists = collection.artist_records(node["name"] for node in self._nodes)
        nodes = [node | artist for node, artist in zip(self._nodes, artists, strict=True)]
        return {"nodes": nodes, "edges": self._edges}


def ring(collection: HomeCache, neighbours: int) -> Record:
    """The similarity ring (4.1.4). Artists near one prototype lie outside, near several inside."""
    knowledge, graph = collection.require_knowledge(), _Graph()
    prototypes = [knowledge.prototypes(genre, 1)[0].artist for genre in knowledge.genres()]
    if not prototypes:
        raise missing_at_home("No artist's pages name a genre.", "tonewheel-sync artists fetch")
    prototypes = _around(knowledge, prototypes)
    turns = [index / len(prototypes) for index in range(len(prototypes))]
    places = np.array([point_on_circle(turn, 0.6) for turn in turns])
    ties: defaultdict[Artist, dict[int, float]] = defaultdict(dict)
    for prototype, place in zip(prototypes, places, strict=True):
        index = graph.add(prototype, place, "prototype")
        near = [one for one in _associates(knowledge, prototype) if one.artist not in prototypes]
        for other, score in near[:neighbours]:
            ties[other][index] = score
    for index, turn in enumerate(turns):
        own = [artist for artist, scores in ties.items() if list(scores) == [index]]
        fan = _fan(turn, len(prototypes), len(own), neighbours)
        for artist, place in zip(own, fan, strict=True):
            graph.join(index, graph.add(artist, 0.76 * place, "leaf"), ties[artist][index])
    shared = [artist for artist, scores in ties.items() if len(scores) > 1]
    between = [np.average(places[[*ties[a]]], weights=[*ties[a].values()]) * 0.55 for a in shared]
    for artist, place in zip(shared, _apart(np.array(between, complex)), strict=True):
        node = graph.add(artist, place, "shared")
        for index, score in ties[artist].items():
            graph.join(index, node, score)
    return graph.record(collection) | {"neighbours": neighbours}


def network(collection: HomeCache, name: str) -> Record:
    """The network (4.1.3): an artist's neighbourhood, with distances that follow similarity."""
    (knowledge, root), graph = known_artist(collection, name), _Graph()
    artists = [root, *(other for other, _ in knowledge.similar(root, _NETWORK_SIZE))]
    scores = _similarities(knowledge, artists)
    links = np.zeros(scores.shape, bool)
    np.put_along_axis(links, np.argsort(-scores)[:, :_NETWORK_LINKS], True, axis=1)
    links[0, 1 : 1 + 2 * _NETWORK_LINKS] = True
    links = np.triu(links | links.T, 1)
    places = _scaled(np.where(links, 1.5 - scores / scores.max(initial=1e-9), 0.0))
    for artist, place in zip(artists, _apart(places), strict=True):
        graph.add(artist, place, "root" if artist == root else "near")
    for a, b in np.argwhere(links).tolist():
        graph.join(a, b, float(scores[a, b]))
    return graph.record(collection) | {"name": root.name}


def fans(collection: HomeCache, name: str) -> Record:
    """Circled fans (4.2.3): the nearest artists and theirs. `mutual` marks the root among those."""
    (knowledge, root), graph = known_artist(collection, name), _Graph()
    centre, near = graph.add(root, 0, "root"), knowledge.similar(root, _FANS)
    for index, (artist, score) in enumerate(near):
        turn = index / len(near)
        node = graph.add(artist, point_on_circle(turn, 0.42), "near")
        graph.join(centre, node, score)
        far = knowledge.similar(artist, _FAN_SIZE)
        places = _fan(turn, len(near), len(far), _FAN_SIZE)
        for (other, closeness), place in zip(far, places, strict=True):
            leaf = graph.add(other, 0.74 * place, "leaf", mutual=other == root)
            graph.join(node, leaf, closeness)
    return graph.record(collection) | {"name": root.name}


def _associates(knowledge: Knowledge, artist: Artist) -> list[Scored]:
    """Rank artists by mentions, which cross genres more often than similarity does.

    With a page or two each, most mentions tie. The alike and the well known then come first.
    """
    named = knowledge.cooccurring(artist, len(knowledge)) or knowledge.similar(artist)
    alike = knowledge.share.similarity(artist.row, np.array([o.row for o, _ in named], np.int64))
    weighed = [
        Scored(other, score * (likeness + knowledge.prototypicality(other) + 0.01))
        for (other, score), likeness in zip(named, alike.tolist(), strict=True)
    ]
    return sorted(weighed, key=lambda each: -each.score)


def _fan(turn: float, fans: int, count: int, most: int) -> list[complex]:
    step = min(1 / fans / (most + 0.7), 0.16 / math.tau)
    return [point_on_circle(turn + step * (index - (count - 1) / 2), 1) for index in range(count)]


def _similarities(knowledge: Knowledge, artists: Sequence[Artist]) -> Floats:
    """The artists' similarities, symmetric and with a diagonal of zero."""
    rows = np.array([artist.row for artist in artists])
    scores = np.array([knowledge.share.similarity(artist.row, rows) for artist in artists])
    np.fill_diagonal(scores, 0)
    return np.asarray((scores + scores.T) / 2)


def _around(knowledge: Knowledge, artists: list[Artist]) -> list[Artist]:
    """Sort artists into the order of a short round trip."""
    there_and_back = [*artists, artists[0]]
    order = shorten(1 - _similarities(knowledge, there_and_back), kicks=50)
    return [there_and_back[index] for index in order[:-1]]


def _scaled(lengths: NDArray[np.floating]) -> NDArray[np.complex128]:
    """Sammon's mapping of the distances along the edges, stretched to fill the picture."""
    from scipy.sparse.csgraph import shortest_path  # a player's remote is spared its memory

    count = len(lengths)
    wanted = shortest_path(lengths, directed=False).clip(1e-3, _FARTHEST)
    weights = (1 - np.eye(count)) / wanted + 1e-9
    places = wanted[0] * np.exp(2j * np.pi * np.arange(count) / count)
    for _ in range(_STEPS):
        gaps = places[:, None] - places
        places = np.average(places + wanted * gaps / (abs(gaps) + 1e-9), 1, weights)
    x, y = (np.interp(a, (a.min(), a.max()), (-0.9, 0.9)) for a in (places.real, places.imag))
    return np.asarray(x + 1j * y)


def _apart(places: NDArray[np.complex128]) -> NDArray[np.complex128]:
    """Nudge nodes up and down where their labels would collide."""
    places = places + 1e-4j * np.arange(len(places))
    for _ in range(_STEPS):
        gaps = places[:, None] - places
        overlap = (abs(gaps.real) < _LABEL.real) * (_LABEL.imag - abs(gaps.imag)).clip(0)
        places += 0.3j * (np.sign(gaps.imag) * overlap).sum(axis=1)
    return places
