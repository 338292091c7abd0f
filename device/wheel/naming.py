"""Name each region by the words that set it apart from its siblings."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, count

import numpy as np
from numpy.typing import NDArray

from tonewheel.device.storage.arrays import Ints
from tonewheel.device.wheel.listing import Words
from tonewheel.device.wheel.model import NO_CUT, Cuts, Wheel, arc_numbers, depth_of

JOINER = " · "
_CANDIDATES = 6
_COMMON = 0.002
"""What a word is worth if every track has it, the siblings' too."""
_SECOND_WORD = 0.4
"""A second word is added if it scores this share of the first."""
_STILL_FITTING = 0.5
"""An old name stays while its words score this share of what the best ones do."""

Scores = dict[str, float]
"""A region's best words, best first."""


def name_regions(
    order: Ints, cuts: Cuts, words: Sequence[Words], previous: Wheel | None, was: Ints
) -> list[list[str]]:
    """Make `Wheel.names`. `order` holds the row at each position, and `was` its old position."""
    vocabulary = [word.replace(">", "›") for kind in words for word in kind.vocabulary]
    weights = np.repeat([kind.weight for kind in words], [len(kind.vocabulary) for kind in words])
    scales = {word: n for n, kind in enumerate(words) if kind.graded for word in kind.vocabulary}
    width = max(len(vocabulary), 1)
    holders, codes, amounts = _occurrences(order, cuts, words, width)
    names = []
    parents = np.zeros(len(order), np.int64)
    parent_keys, parent_counts = _totals(codes, amounts)
    for level in range(depth_of(cuts)):
        arcs = arc_numbers(cuts, level)
        parent_of = parents[cuts <= level]
        sizes = np.bincount(arcs)
        others = np.bincount(parents)[parent_of] - sizes

        keys, counts = _totals(arcs[holders] * width + codes, amounts)
        arc, word = np.divmod(keys, width)
        in_parent = parent_counts[parent_keys.searchsorted(parent_of[arc] * width + word)]
        share, elsewhere = counts / sizes[arc], (in_parent - counts) / np.maximum(others[arc], 1)
        score = weights[word] * (np.maximum(share - elsewhere, 0) + _COMMON * share)

        named = (others > 0) | (level == 0)
        scores: list[Scores] = [{} for _ in sizes]
        best = _best_of_each(arc, score, named)
        candidates = (column[best].tolist() for column in (arc, word, score))
        for region, code, value in zip(*candidates, strict=True):
            scores[region].setdefault(vocabulary[code], value)
        inherited = _inherited(previous, level, arcs, was) if previous else {}
        largest_first = np.flatnonzero(named)[np.argsort(-sizes[named], kind="stable")].tolist()
        names.append(_choose(largest_first, parent_of.tolist(), scores, inherited, scales))
        parents, parent_keys, parent_counts = arcs, keys, counts
    return names


def _occurrences(
    order: Ints, cuts: Cuts, words: Sequence[Words], width: int
) -> tuple[Ints, Ints, Ints]:
    """List each word of each innermost region: the region's start, the word, and its count.

    Words are numbered through all vocabularies, up to `width`.
    """
    leaves = arc_numbers(cuts, depth_of(cuts))[:, None] * width
    keys, offset = [order[:0]], 0
    for kind in words:
        table = kind.codes[order]
        keys.append((leaves + offset + table)[table >= 0])
        offset += len(kind.vocabulary)
    found, amounts = np.unique(np.concatenate(keys), return_counts=True)
    return np.flatnonzero(cuts != NO_CUT)[found // width], found % width, amounts


def _totals(keys: Ints, amounts: Ints) -> tuple[Ints, Ints]:
    found, places = np.unique(keys, return_inverse=True)
    return found, np.bincount(places, amounts).astype(np.int64)


def _best_of_each(arc: Ints, score: NDArray[np.floating], named: NDArray[np.bool_]) -> Ints:
    """The indices of each named arc's candidates, best first. `arc` ascends."""
    ranked = np.argsort(arc - score / (2 * score.max(initial=1)), kind="stable")
    firsts = np.flatnonzero(np.diff(arc, prepend=-1))
    ranks = np.arange(len(arc)) - np.repeat(firsts, np.diff(firsts, append=len(arc)))
    return ranked.compress((ranks < _CANDIDATES) & named[arc])


def _inherited(previous: Wheel, level: int, arcs: Ints, was: Ints) -> dict[int, str]:
    """Map arcs to the names of the old regions that gave them most of their old tracks."""
    if level >= previous.depth:
        return {}
    old_names, known = previous.names[level], was >= 0
    old_arcs = arc_numbers(previous.cuts, level)[was[known]]
    keys, counts = np.unique(arcs[known] * len(old_names) + old_arcs, return_counts=True)
    arc, old = np.divmod(keys, len(old_names))
    heirs = (2 * counts > np.bincount(arcs[known])[arc]) & (2 * counts > np.bincount(old_arcs)[old])
    return {a: old_names[o] for a, o in zip(arc[heirs].tolist(), old[heirs].tolist(), strict=True)}


def _choose(
    regions: list[int],
    parents: list[int],
    scores: list[Scores],
    inherited: dict[int, str],
    scales: dict[str, int],
) -> list[str]:
    """Give each of `regions` a name that no sibling has."""
    names = [""] * len(parents)
    taken: set[tuple[int, frozenset[str]]] = set()

    def claim(region: int, name: str) -> bool:
        key = parents[region], frozenset(name.casefold().split(JOINER))
        if is_free := key not in taken:
            taken.add(key)
            names[region] = name
        return is_free

    for region in regions:
        if region in inherited and _still_fits(inherited[region], scores[region]):
            claim(region, inherited[region])
    leading = [(parent, next(iter(best), "")) for parent, best in zip(parents, scores, strict=True)]
    rivals = Counter(leading)
    for region in regions:
        if not names[region]:
            proposals = _proposals(scores[region], scales, alone=rivals[leading[region]] == 1)
            next(words for words in proposals if claim(region, JOINER.join(words)))
    return names


def _still_fits(old_name: str, scores: Scores) -> bool:
    """Whether an old name holds, or other words now describe the region much better."""
    told = [scores.get(word, 0) for word in old_name.split(JOINER) if not word.isdigit()]
    for old, best in zip(sorted(told, reverse=True), scores.values(), strict=False):
        if old < _STILL_FITTING * best:
            return False
    return bool(told and scores)


def _proposals(scores: Scores, scales: dict[str, int], *, alone: bool) -> Iterator[list[str]]:
    """Yield names without end, best first. `alone` means that no sibling has the same best word."""
    # One word from each scale, since nothing is both calm and percussive.
    compatible: dict[int | str, str] = {}
    for word in scores:
        compatible.setdefault(scales.get(word, word.casefold()), word)
    first, *rest = compatible.values() or ["Music"]
    rest = [word for word in rest if first.casefold() not in word.casefold()]
    if not rest or (alone and scores[rest[0]] < _SECOND_WORD * scores[first]):
        yield [first]
    yield from ([first, second] for second in rest)
    yield from ([first, *pair] for pair in combinations(rest, 2))
    yield from ([first, str(number)] for number in count(2))
