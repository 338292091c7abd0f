"""Schedl's pictures of artists (4.2), and the geometry and wording that the templates need.

A picture is nodes with x and y from -1 to 1, y downward, and edges between their indices.
"""

import math
import time
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tonewheel.device.wheel.model import point_on_circle
from tonewheel.device.wheel.picture import svg_arc
from tonewheel.native.kernels import Floats, floats
from tonewheel.native.tour import shorten
from tonewheel.sync.artists.knowledge import Artist, Knowledge, Scored
from tonewheel.sync.web.artists import known_artist
from tonewheel.sync.web.collection import HomeCache, Record, missing_at_home

_GENRE_COLOURS = {
    "rock": (0.62, 0.21, 27),
    "metal": (0.52, 0.03, 260),
    "punk": (0.64, 0.25, 335),
    "pop": (0.81, 0.11, 355),
    "electronic": (0.8, 0.13, 205),
    "hip hop": (0.76, 0.17, 60),
    "soul": (0.52, 0.22, 300),
    "jazz": (0.66, 0.16, 245),
    "blues": (0.49, 0.21, 264),
    "country": (0.55, 0.1, 65),
    "folk": (0.56, 0.15, 147),
    "reggae": (0.8, 0.21, 140),
    "classical": (0.75, 0.11, 295),
    "latin": (0.88, 0.17, 100),
    "world": (0.64, 0.1, 190),
    "soundtrack": (0.48, 0.16, 0),
}
"""Lightness, chroma and hue in OKLCH. Hue alone can't tell so many apart."""

_NETWORK_SIZE, _NETWORK_LINKS = 28, 3
_FANS, _FAN_SIZE = 8, 5
_STEPS = 120
_FARTHEST = 4

# Sizes are in the picture's units, and the style sheet draws one as at least 0.7 pixels.
_HALF_SIZE, _RING_HALF_SIZE = 515, 620
_RADII = {"root": 17, "prototype": 14, "near": 9, "shared": 6, "leaf": 6}
_FONTS = {"root": 23, "prototype": 18, "near": 18, "shared": 17, "leaf": 17}
_LABEL_WIDTH, _LEAF_ROOM = 170, 190
_LINE = 1.3
_MARGIN, _GRID = 4, 8


def hue(name: str | None) -> int:
    """A hue in degrees that is always the same for a name."""
    return zlib.crc32((name or "").encode()) % 360


def colour(name: str | None) -> str:
    """A genre's CSS colour, one from the name for anything else, and grey for none."""
    other = (0.68, 0.13 if name else 0, hue(name))
    return "oklch({} {} {})".format(*_GENRE_COLOURS.get(name or "", other))


def direction(x: float, y: float) -> float:
    """The direction of a point in turns, clockwise from the top."""
    return math.atan2(x, -y) / math.tau % 1


def sector(start: float, extent: float, inner: float, outer: float) -> str:
    """An SVG path for part of a ring, from `start` over `extent` turns."""
    stop = start + extent
    return f"M{svg_arc(start, stop, outer)}L{svg_arc(stop, start, inner)}Z"


def day(unix_time: float) -> str:
    return time.strftime("%-d %b %Y", time.localtime(unix_time))


def moment(unix_time: float) -> str:
    return f"{day(unix_time)}, {time.strftime('%H:%M', time.localtime(unix_time))}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


class _Graph:
    """Nodes with room for their labels. Leaves lie on the rim, and their labels point outward."""

    def __init__(self, half_size: int = _HALF_SIZE, has_rim: bool = True) -> None:
        self._nodes: list[Record] = []
        self._edges: list[Record] = []
        self._half_size = half_size
        self.rim = 1 - _LEAF_ROOM / half_size
        self._inside = self.rim * half_size - 2 * _RADII["leaf"] if has_rim else math.inf
        steps = np.arange(-(half_size // _GRID), half_size // _GRID + 1) * _GRID
        self._x, self._y = steps[None], steps[:, None]
        self._taken: list[tuple[float, float, float, float]] = []

    def add(
        self, artist: Artist, place: complex, role: str, caption: str = "", **more: object
    ) -> int:
        """Add a node at the free place nearest to `place`. With no room left, it has no label."""
        radius, font = _RADII[role], _FONTS[role]
        label = _shortened(artist.name, _LABEL_WIDTH / _FONTS["leaf"])
        width, caption_width = font * _ems(label), _FONTS["leaf"] * _ems(caption)
        if role != "leaf":
            below = radius + _LINE * font * (2 if caption else 1)
            free = self._take(place, max(width / 2, caption_width / 2, radius), radius, below)
            if free is None:
                label, free = "", self._take(place, radius, radius, radius)
            place = place if free is None else free
        position = {"x": round(place.real, 4), "y": round(place.imag, 4)}
        drawing = {"radius": radius, "font": font, "label": label, "width": round(width)}
        if caption:
            drawing["caption_width"] = round(caption_width)
        self._nodes.append({"name": artist.name, "role": role, **position, **drawing, **more})
        return len(self._nodes) - 1

    def _take(self, wanted: complex, side: float, above: float, below: float) -> complex | None:
        """Reserve room for a node and its label near `wanted`, and return the place, if any."""
        x, y, wanted = self._x, self._y, wanted * self._half_size
        side, above, below = side + _MARGIN, above + _MARGIN, below + _MARGIN
        far_x, far_y = abs(x) + side, np.maximum(above - y, y + below)
        is_free = (np.maximum(far_x, far_y) <= self._half_size) & (
            far_x**2 + far_y**2 <= self._inside**2
        )
        left, right, top, bottom = np.reshape(self._taken, (-1, 4)).T
        rows = (y + below > top) & (y - above < bottom)
        columns = (x.T + side > left) & (x.T - side < right)
        # The product counts, for each place, the taken boxes that overlap it both ways.
        is_free &= (floats(rows) @ floats(columns).T) == 0
        if not is_free.any():
            return None
        distances = np.where(is_free, (x - wanted.real) ** 2 + (y - wanted.imag) ** 2, np.inf)
        row, column = np.unravel_index(distances.argmin(), distances.shape)
        at = complex(x[0, column], y[row, 0])
        self._taken.append((at.real - side, at.real + side, at.imag - above, at.imag + below))
        return at / self._half_size

    def join(self, source: int, target: int, score: float) -> None:
        self._edges.append({"source": source, "target": target, "score": round(score, 3)})

    def record(self, collection: HomeCache) -> Record:
        artists = collection.artist_records(node["name"] for node in self._nodes)
        nodes = [node | artist for node, artist in zip(self._nodes, artists, strict=True)]
        return {"nodes": nodes, "edges": self._edges, "half_size": self._half_size}


def _ems(text: str) -> float:
    """Estimate a label's width. The picture fits the text to it, so any font takes that room."""

    def width(letter: str) -> float:
        if unicodedata.east_asian_width(letter) in "WF" or letter in "…MW":
            return 0.95
        if letter in " iljI.,'’!:":
            return 0.28
        if letter in "frt-/()":
            return 0.39
        return 0.88 if letter in "mw" else 0.58 if letter.islower() else 0.67

    return sum(map(width, text))


def _shortened(name: str, ems: float) -> str:
    cuts = (name[:length].rstrip() + "…" for length in range(min(len(name), 40), 0, -1))
    return name if _ems(name) <= ems else next(cut for cut in cuts if _ems(cut) <= ems)


def ring(collection: HomeCache, neighbours: int) -> Record:
    """The similarity ring (4.1.4). Artists near one prototype lie outside, near several inside."""
    knowledge, graph = collection.require_knowledge(), _Graph(_RING_HALF_SIZE)
    prototypes = [knowledge.prototypes(genre, 1)[0].artist for genre in knowledge.genres()]
    if not prototypes:
        raise missing_at_home("No artist's pages name a genre.", "tonewheel-sync artists fetch")
    prototypes = _around(knowledge, prototypes)
    turns = [index / len(prototypes) for index in range(len(prototypes))]
    places = np.array([point_on_circle(turn, 0.58) for turn in turns])
    ties: defaultdict[Artist, dict[int, float]] = defaultdict(dict)
    for prototype, place in zip(prototypes, places, strict=True):
        index = graph.add(prototype, place, "prototype", knowledge.genre(prototype) or "")
        near = [one for one in _associates(knowledge, prototype) if one.artist not in prototypes]
        for other, score in near[:neighbours]:
            ties[other][index] = score
    for index, turn in enumerate(turns):
        own = [artist for artist, scores in ties.items() if list(scores) == [index]]
        fan = _fan(turn, len(prototypes), len(own), neighbours)
        for artist, place in zip(own, fan, strict=True):
            graph.join(index, graph.add(artist, graph.rim * place, "leaf"), ties[artist][index])
    shared = [artist for artist, scores in ties.items() if len(scores) > 1]
    between = [np.average(places[[*ties[a]]], weights=[*ties[a].values()]) * 0.55 for a in shared]
    for artist, place in zip(shared, between, strict=True):
        node = graph.add(artist, place, "shared")
        for index, score in ties[artist].items():
            graph.join(index, node, score)
    return graph.record(collection) | {"neighbours": neighbours}


def network(collection: HomeCache, name: str) -> Record:
    """The network (4.1.3): an artist's neighbourhood, with distances that follow similarity."""
    (knowledge, root), graph = known_artist(collection, name), _Graph(has_rim=False)
    artists = [root, *(other for other, _ in knowledge.similar(root, _NETWORK_SIZE))]
    scores = _similarities(knowledge, artists)
    links = np.zeros(scores.shape, bool)
    np.put_along_axis(links, np.argsort(-scores)[:, :_NETWORK_LINKS], True, axis=1)
    links[0, 1 : 1 + 2 * _NETWORK_LINKS] = True
    links = np.triu(_connected(links | links.T, scores), 1)
    places = _scaled(np.where(links, 1.5 - scores / scores.max(initial=1e-9), 0.0))
    for artist, place in zip(artists, places, strict=True):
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
        node = graph.add(artist, point_on_circle(turn, 0.4), "near")
        graph.join(centre, node, score)
        far = knowledge.similar(artist, _FAN_SIZE)
        places = _fan(turn, len(near), len(far), _FAN_SIZE)
        for (other, closeness), place in zip(far, places, strict=True):
            leaf = graph.add(other, graph.rim * place, "leaf", mutual=other == root)
            graph.join(node, leaf, closeness)
    return graph.record(collection) | {"name": root.name}


def _associates(knowledge: Knowledge, artist: Artist) -> list[Scored]:
    """Rank artists by mentions, which cross genres more often than similarity does.

    With a page or two each, most mentions tie, so similar and typical artists rank higher.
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
    from scipy.sparse.csgraph import shortest_path  # late, to save memory on a player

    count = len(lengths)
    wanted = shortest_path(lengths, directed=False).clip(1e-3, _FARTHEST)
    weights = (1 - np.eye(count)) / wanted + 1e-9
    weights /= weights.sum(axis=1, keepdims=True)
    places = wanted[0] * np.exp(2j * np.pi * np.arange(count) / count)
    for _ in range(_STEPS):
        gaps = places[:, None] - places
        places = (weights * (places + gaps * (wanted / (abs(gaps) + 1e-9)))).sum(axis=1)
    x, y = (np.interp(a, (a.min(), a.max()), (-0.85, 0.85)) for a in (places.real, places.imag))
    return np.asarray(x + 1j * y)


def _connected(links: NDArray[np.bool_], scores: Floats) -> NDArray[np.bool_]:
    """Join each island to the first artist's, by the most similar pair between them."""
    reached = np.arange(len(links)) == 0
    while not reached.all():
        if not (beside := links[reached].any(axis=0) & ~reached).any():
            across = np.where(reached[:, None] & ~reached, scores, -1)
            inner, outer = np.unravel_index(across.argmax(), across.shape)
            links[inner, outer] = links[outer, inner] = True
        reached |= beside
    return links
