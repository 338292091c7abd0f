"""The wheel as an SVG picture: its regions as a ring, and inside it where each genre lies.

The background is transparent, and every colour reads on white as well as on black.
"""

import math
from collections.abc import Iterator
from html import escape

import numpy as np
from numpy.typing import NDArray

from tonewheel.device.library.listing import Listing
from tonewheel.device.text import printable
from tonewheel.device.wheel.model import Region, Wheel, point_on_circle
from tonewheel.device.wheel.naming import JOINER
from tonewheel.device.wheel.words import artist_words, genre_words, texture_words

_WIDTH, _HEIGHT = 1080, 680
_INK = "#7d8590"
_PALETTE = (  # in order of hue
    *("#e5534b", "#e8823a", "#c99a1c", "#7fa93a", "#2fa772"),
    *("#22a7b8", "#3d8fe0", "#7a7cf0", "#b06ee0", "#e0659f"),
)
_REGION_RING, _CHILD_RING, _GENRE_RING = (254, 272), (240, 250), (144, 228)
_LABELS_AT = 292
_LABEL_HEIGHT = 44
_LONGEST_LABEL = 22
_SLICES = 180


class Styles:
    """The commonest genres and their colours. Without genres, artists or textures stand in."""

    def __init__(self, wheel: Wheel, listing: Listing) -> None:
        positions = wheel.positions(listing["id"])
        for words in (genre_words(listing), artist_words(listing), texture_words(listing)):
            self.codes = np.full(len(wheel), -1)
            if words.codes.size:
                self.codes[positions[positions >= 0]] = words.codes[positions >= 0, 0]
            counts = np.bincount(self.codes[self.codes >= 0])
            common = np.argsort(-counts, kind="stable")[: min(len(_PALETTE), (counts > 0).sum())]
            if 2 * counts[common].sum() >= len(wheel):
                break
        around = np.exp(2j * np.pi * np.linspace(0, 1, len(wheel), endpoint=False))
        clockwise = sorted(common, key=lambda c: np.angle(around[self.codes == c].sum()) % math.tau)
        self.names = words.vocabulary
        self.colours = {
            code: _PALETTE[rank * len(_PALETTE) // len(common)]
            for rank, code in enumerate(clockwise)
        }
        self._wheel = wheel

    def colour(self, region: Region) -> str:
        """The colour of the style that a region is named after, or else of its commonest style."""
        for code, colour in self.colours.items():
            if self.names[code] == region.name.split(JOINER)[0]:
                return colour
        codes = self.codes[self._wheel.span(region)]
        return self.colours.get(np.bincount(codes[codes >= 0], minlength=1).argmax(), _INK)


def draw(wheel: Wheel, listing: Listing) -> str:
    """Draw the wheel as an SVG document, with position 0 at the top."""
    regions, styles = wheel.regions(), Styles(wheel, listing)
    children = [child for region in regions for child in wheel.children(region) or [region]]
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" '
        f'viewBox="{-_WIDTH // 2} {-_HEIGHT // 2} {_WIDTH} {_HEIGHT}" role="img" '
        f'font-family="system-ui, Helvetica, Arial, sans-serif" fill="{_INK}">',
        f"<title>A wheel of {len(wheel):,} tracks in {len(regions)} regions</title>",
        *(_arc(wheel, region, _REGION_RING, styles.colour(region), 1) for region in regions),
        *(_arc(wheel, child, _CHILD_RING, styles.colour(child), 0.55) for child in children),
        *_labels(wheel, styles),
        *_distribution(styles),
        "</svg>\n",
    ]
    return "\n".join(parts)


def density(marked: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The share of marked positions around each slice."""
    running = np.r_[0, marked.cumsum()]
    bounds = np.linspace(0, len(marked), _SLICES + 1)
    shares = np.diff(np.interp(bounds, range(len(running)), running)) * _SLICES / len(marked)
    offsets = (np.arange(_SLICES)[:, None] - np.arange(_SLICES) + _SLICES / 2 - 0.5) % _SLICES
    blur = np.exp(-0.5 * ((offsets - _SLICES / 2) / 2.5) ** 2)
    return np.asarray(blur @ shares / blur.sum(axis=1))


def svg_arc(start: float, stop: float, radius: float) -> str:
    """Path data for a first point and an arc from it, in two halves so that it can be a circle."""
    points = (_point(turn, radius) for turn in (start, (start + stop) / 2, stop))
    return f"A{radius},{radius} 0 0 {int(stop > start)} ".join(points)


def _arc(wheel: Wheel, region: Region, ring: tuple[int, int], colour: str, opacity: float) -> str:
    """Draw a region as a thick stroke along a ring."""
    radius, start, stop = sum(ring) / 2, region.start / len(wheel), region.stop / len(wheel)
    gap = min(1.5 / (math.tau * radius), (stop - start) / 4)
    path = f"M{svg_arc(start + gap, stop - gap, radius)}"
    return (
        f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{ring[1] - ring[0]}" '
        f'opacity="{opacity}"><title>{_safe(region.name)}</title></path>'
    )


def _labels(wheel: Wheel, styles: Styles) -> Iterator[str]:
    regions = wheel.regions()
    for side in (1, -1):
        turns = {r: turn for r in regions if ((turn := _middle(wheel, r)) < 0.5) == (side == 1)}
        downward = sorted(turns, key=lambda region: side * turns[region])
        wanted = [point_on_circle(turns[region], _LABELS_AT + 12).imag for region in downward]
        for region, y in zip(downward, _spread(wanted), strict=True):
            turn, anchor = turns[region], "start" if side == 1 else "end"
            # Clear of the ring at the label's nearer edge, too.
            nearer = max(abs(y) - _LABEL_HEIGHT / 2, 0)
            x = side * max(math.sqrt(max(_LABELS_AT**2 - nearer**2, 0)), 20)
            first, *rest = region.name.split(JOINER)
            colour, line = styles.colour(region), f"L{x - side * 6:.1f},{y:.1f}"
            start = _point(turn, _REGION_RING[1])
            yield f'<path d="M{start}{line}" stroke="{colour}" stroke-width="1.5"/>'
            yield _text(first, x, y - 2 if rest else y + 6, 18, anchor, colour, weight=600)
            if rest:
                yield _text(JOINER.join(rest), x, y + 16, 15, anchor)


def _spread(heights: list[float]) -> list[float]:
    """Move ascending heights apart until no two labels overlap or leave the picture."""
    steps = _LABEL_HEIGHT * np.arange(len(heights))
    slack = np.array(heights) - steps
    slack = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
    edge = (_HEIGHT - _LABEL_HEIGHT) / 2
    return list(slack.clip(-edge, edge - steps.max(initial=0)) + steps)


def _distribution(styles: Styles) -> Iterator[str]:
    """Draw the styles' shares as stacked bands, with their legend in the middle."""
    count, top = len(styles.codes), 2 - 9.5 * len(styles.colours)
    yield _text(f"{count:,} track{'s' * (count != 1)}", 0, top, 19, "middle", weight=600)
    inner, outer = _GENRE_RING
    yield (
        f'<circle r="{(inner + outer) / 2}" fill="none" stroke="{_INK}" opacity="0.14" '
        f'stroke-width="{outer - inner}"/>'
    )
    longest = min(max((len(styles.names[code]) for code in styles.colours), default=0), 17)
    left = 9 - 3.6 * longest
    edge = np.full(_SLICES, float(outer))
    for rank, (code, colour) in enumerate(styles.colours.items()):
        below = edge - (outer - inner) * density(styles.codes == code)
        outline = "".join(
            "M" + " ".join(_point(i / _SLICES, radius) for i, radius in enumerate(radii)) + "Z"
            for radii in (edge, below)
        )
        y = top + 24 + 19 * rank
        yield f'<path d="{outline}" fill="{colour}" fill-rule="evenodd" opacity="0.85"/>'
        yield f'<circle cx="{left - 12:.1f}" cy="{y - 5}" r="5.5" fill="{colour}"/>'
        yield _text(styles.names[code], left, y, 14, "start", longest=longest)
        edge = below


def _text(
    text: str,
    x: float,
    y: float,
    size: int,
    anchor: str,
    colour: str = _INK,
    weight: int = 400,
    longest: int = _LONGEST_LABEL,
) -> str:
    shown = text if len(text) <= longest else text[: longest - 1].rstrip() + "…"
    return (
        f'<text x="{x:.1f}" y="{y:.1f}" font-size="{size}" font-weight="{weight}" '
        f'text-anchor="{anchor}" fill="{colour}">{_safe(shown)}</text>'
    )


def _safe(text: str) -> str:
    """Escape text for XML, which has no way to write U+FFFE and U+FFFF."""
    return escape(printable(text)).replace("\ufffe", "").replace("\uffff", "")


def _middle(wheel: Wheel, region: Region) -> float:
    return (region.start + region.stop) / 2 / len(wheel) % 1


def _point(turn: float, radius: float) -> str:
    return "{0.real:.1f},{0.imag:.1f}".format(point_on_circle(turn, radius))
