"""Name each region by the words that set it apart from its siblings, or as the listener did.

The box says a name aloud after its parent's, so the two must make sense together.
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, count

import numpy as np
from numpy.typing import NDArray

from tonewheel.device.storage.arrays import Ints
from tonewheel.device.wheel.model import NO_CUT, Cuts, Region, Wheel, arc_numbers, depth_of
from tonewheel.device.wheel.words import (
    CALM_WORDS,
    LIVELY_WORDS,
    SCALES,
    STYLES,
    VOCAL_WORDS,
    Words,
)

JOINER = " · "
_CANDIDATES = 12
_COMMON = 0.002
"""What a word is worth if every track has it, the siblings' too."""
_SECOND_WORD = 0.4
"""A second word is added if it scores this share of the first."""
_OWN_FIRST_WORD = 0.15
"""A word may lead, in place of a better one that a sibling leads with, from this share of it."""
_STILL_FITTING = 0.5
"""An old name stays while its words score this share of what the best ones do."""
_DISTINCT = 0.4
"""The score from which a child may repeat one of its parent's words."""
_LEAST_MATCH = 0.3
"""The share of a region that must be a given name's tracks, for it to bear that name."""

_ALTERNATIVES = (
    *SCALES,
    {"calm", "relaxing", "relaxed", "mellow", "chill", "chillout"},
    {"electronic", "electronica", "electro"},
    {"energetic", "percussive", "loud"},
    {"vocals", "female vocalists", "male vocalists"},
)
"""Words that say the same or exclude each other. A name and its parents' hold one of each set."""
_OPPOSITES = ((CALM_WORDS, LIVELY_WORDS), (VOCAL_WORDS, {"instrumental"}), ({"happy"}, {"sad"}))

Scores = dict[str, float]
"""A region's best words, best first."""


def name_regions(
    order: Ints, cuts: Cuts, words: Words | None, previous: Wheel | None, was: Ints
) -> list[list[str]]:
    """Make `Wheel.names`. `order` holds the row at each position, and `was` its old position."""
    words = words or Words([], np.zeros((len(order), 0), int), [])
    vocabulary = [word.replace(">", "›") for word in words.vocabulary]
    weights, width = np.array(words.weights), max(len(vocabulary), 1)
    is_classical = np.array([word.casefold() == "classical" for word in vocabulary], bool)
    is_unlike = np.array(list(map(_is_unlike_classical, vocabulary, words.weights)), bool)
    holders, codes, amounts = _occurrences(order, cuts, words, width)
    names = []
    parents, lineages = np.zeros(len(order), np.int64), [_Lineage()]
    parent_keys, parent_counts = _totals(codes, amounts)
    for level in range(depth_of(cuts)):
        arcs = arc_numbers(cuts, level)
        sizes = np.bincount(arcs)
        parent_of = parents[cuts <= level]
        others = np.bincount(parents)[parent_of] - sizes

        keys, counts = _totals(arcs[holders] * width + codes, amounts)
        arc, word = np.divmod(keys, width)
        in_parent = parent_counts[parent_keys.searchsorted(parent_of[arc] * width + word)]
        share, elsewhere = counts / sizes[arc], (in_parent - counts) / np.maximum(others[arc], 1)
        # A word that few of its tracks have describes a region badly, however rare elsewhere.
        score = np.maximum(share - elsewhere, 0) * np.minimum(1, 0.25 + 2 * share) + _COMMON * share
        score *= weights[word]

        named = (others > 0) | (level == 0)
        scores: list[Scores] = [{} for _ in sizes]
        best = _best_of_each(arc, score, named)
        is_mostly_classical = np.bincount(arc, share * is_classical[word]) > 0.5
        best = best[~(is_mostly_classical[arc] & is_unlike[word])[best]]
        above = [lineages[parent] for parent in parent_of.tolist()]
        candidates = (column[best].tolist() for column in (arc, word, score))
        for region, code, value in zip(*candidates, strict=True):
            stands_out = value > _DISTINCT and not scores[region]
            if above[region].allows(vocabulary[code], weights[code], stands_out=stands_out):
                scores[region][vocabulary[code]] = value
        inherited = _inherited(previous, level, arcs, was) if previous else {}
        siblings: dict[int, list[int]] = {}
        for region in np.flatnonzero(named)[np.argsort(-sizes[named], kind="stable")].tolist():
            siblings.setdefault(int(parent_of[region]), []).append(region)
        names.append([""] * len(sizes))
        for parent, regions in siblings.items():
            for region, name in _choose(regions, scores, inherited, lineages[parent]).items():
                names[-1][region] = name
        lineages = [lineage.below(name) for lineage, name in zip(above, names[-1], strict=True)]
        parents, parent_keys, parent_counts = arcs, keys, counts
    return names


def with_given_names(wheel: Wheel, given: Mapping[str, Ints], previous: Wheel | None) -> Wheel:
    """Rename the regions that best match the tracks to which the listener gave these names.

    A name follows its region from wheel to wheel, so it outlasts the tracks that it was given to.
    """
    names, placed = list(map(list, wheel.names)), dict[str, Region]()
    for name, ids in given.items():
        key, choices = f"{zlib.crc32(ids.tobytes())} {name}", [ids]
        if previous and (old := previous.given.get(key)):
            level, start = old
            choices.insert(0, previous.ids[previous.span(previous.regions_at(start)[level])])
        if region := next(filter(None, (_best_match(wheel, c, placed) for c in choices)), None):
            placed[key] = region
            names[region.level][arc_numbers(wheel.cuts, region.level)[region.start]] = name
    return replace(wheel, names=names, given={key: [r.level, r.start] for key, r in placed.items()})


def _best_match(wheel: Wheel, ids: Ints, placed: Mapping[str, Region]) -> Region | None:
    """The region without a given name that shares most with these tracks, and least with others."""
    positions = wheel.positions(ids)
    positions, best, found = positions[positions >= 0], 0.0, None
    for level in range(wheel.depth):
        arcs, starts = arc_numbers(wheel.cuts, level), np.flatnonzero(wheel.cuts <= level)
        hits, sizes = np.bincount(arcs[positions], minlength=len(starts)), np.bincount(arcs)
        taken = [region.start for region in placed.values() if region.level == level]
        is_free = np.array(list(map(bool, wheel.names[level]))) & ~np.isin(starts, taken)
        fits = np.where(is_free & (hits >= _LEAST_MATCH * sizes), hits**2 / sizes, 0)
        if fits.max() > best:
            best, found = fits.max(), wheel.regions_at(int(starts[fits.argmax()]))[level]
    return found


@dataclass(frozen=True)
class _Lineage:
    """The words in the names above a region, in lower case."""

    words: frozenset[str] = frozenset()
    parent: frozenset[str] = frozenset()

    def below(self, name: str) -> "_Lineage":
        own = frozenset(name.casefold().split(JOINER))
        return _Lineage(self.words | own, own) if name else self

    def allows(self, word: str, weight: float, *, stands_out: bool) -> bool:
        """A parent with several words may be split by them, as 'Rock · Pop' into Rock and Pop."""
        if (word := word.casefold()) in self.words:
            return stands_out and word in self.parent and len(self.parent) > 1
        if "classical" in self.words and _is_unlike_classical(word, weight):
            return False
        is_part = _is_part(word, " \n ".join(self.words))  # no word holds a line break
        return not is_part and _clashing(word).isdisjoint(self.words)


def _is_unlike_classical(word: str, weight: float) -> bool:
    """Whether this is a guess of another style. A network hears any style in an orchestra."""
    return weight < 1 and word in STYLES and word not in ("classical", "opera")


@cache
def _clashes() -> dict[str, set[str]]:
    clashes: dict[str, set[str]] = {}
    pairs = (*((each, each) for each in _ALTERNATIVES), *_OPPOSITES)
    for ones, others in (*pairs, *(pair[::-1] for pair in _OPPOSITES)):
        for word in ones:
            clashes.setdefault(word, set()).update(others)
    return clashes


def _clashing(word: str) -> set[str]:
    return _clashes().get(word.casefold(), set())


def _occurrences(order: Ints, cuts: Cuts, words: Words, width: int) -> tuple[Ints, Ints, Ints]:
    """List each word of each innermost region: the region's start, the word, and its count."""
    leaves, table = arc_numbers(cuts, depth_of(cuts)) * width, words.codes[order]
    is_word = table >= 0
    keys = leaves.repeat(is_word.sum(axis=1)) + table[is_word]
    found, amounts = np.unique(keys, return_counts=True)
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
    siblings: list[int], scores: list[Scores], inherited: Mapping[int, str], lineage: _Lineage
) -> dict[int, str]:
    """Give each of `siblings` a name of its own, with a first word of its own where it can."""
    names: dict[int, str] = {}
    taken, leading = {lineage.parent}, set[str]()

    def claim(region: int, words: Sequence[str]) -> bool:
        key = frozenset(map(str.casefold, words))
        if is_free := key not in taken:
            taken.add(key)
            leading.add(words[0])
            names[region] = JOINER.join(words)
        return is_free

    for region in siblings:
        old = inherited.get(region, "").split(JOINER)
        could_differ = old[0] in leading and _own_leads(scores[region], leading)
        if _still_fits(old, scores[region]) and not could_differ:
            claim(region, old)
    best_words = [next(iter(scores[region]), "") for region in siblings]
    # The region that a word describes best has the first claim to it.
    for region in sorted(siblings, key=lambda each: -max(scores[each].values(), default=0)):
        if region not in names:
            is_shared = best_words.count(next(iter(scores[region]), "")) > 1
            proposals = _proposals(scores[region], leading, is_shared=is_shared)
            next(words for words in proposals if claim(region, words))
    return names


def _still_fits(words: list[str], scores: Scores) -> bool:
    """Whether an old name holds, or other words now describe the region much better."""
    told = [word for word in words if not word.isdigit()]
    if not told or told != _compatible(told) or not scores.keys() >= set(told):
        return False
    pairs = zip(sorted(map(scores.__getitem__, told), reverse=True), scores.values(), strict=False)
    return all(old >= _STILL_FITTING * best for old, best in pairs)


def _compatible(words: Sequence[str]) -> list[str]:
    """Leave out each word that clashes with an earlier one, or is part of it or holds it."""
    kept: list[str] = []
    for word in words:
        own = word.casefold()
        earlier = list(map(str.casefold, kept))
        overlaps = any(_is_part(own, old) or _is_part(old, own) for old in earlier)
        if not overlaps and _clashing(own).isdisjoint(earlier):
            kept.append(word)
    return kept


def _is_part(word: str, phrase: str) -> bool:
    return f" {word} " in f" {phrase} "


def _own_leads(scores: Scores, leading: set[str]) -> list[str]:
    """The words that describe a region well enough to lead its name, and lead no sibling's."""
    least = _OWN_FIRST_WORD * max(scores.values(), default=0)
    return [word for word, score in scores.items() if score >= least and word not in leading]


def _proposals(scores: Scores, leading: set[str], *, is_shared: bool) -> Iterator[list[str]]:
    """Yield names without end, best first. `is_shared` if a sibling has the same best word."""
    first, *rest = _compatible(list(scores)) or ["Music"]
    if first in leading:
        # The best word stays in the name if it can, as in 'piano · classical'.
        for own in sorted(_own_leads(scores, leading), key=lambda word: word not in rest):
            yield _compatible([own, first])
    if not rest or (not is_shared and scores[rest[0]] < _SECOND_WORD * scores[first]):
        yield [first]
    yield from ([first, second] for second in rest)
    yield from ([first, *pair] for pair in combinations(rest, 2))
    yield [first]
    yield from ([first, str(number)] for number in count(2))
