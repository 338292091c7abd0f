"""Band members and their instruments, from the way pages speak of them (Schedl 3.3.4).

Each token becomes one letter for its part in such a sentence, and each person's name a P. The
rules are regular expressions over those letters: "the drummer Ann Lee joined" reads "tRPJ".
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from math import log2

import numpy as np

from tonewheel.device.storage.arrays import Ints
from tonewheel.device.text import fold
from tonewheel.sync.artists.store import Member, bare_name
from tonewheel.sync.artists.tokens import Tokens

_INSTRUMENTS = {
    "vocals": (
        "singer vocalist frontman frontwoman rapper mc",
        "vocal vocals voice singing sings sang soprano alto tenor baritone",
    ),
    "guitar": ("guitarist axeman", "guitar guitars"),
    "bass": ("bassist", "bass"),
    "drums": ("drummer", "drum drums"),
    "percussion": ("percussionist", "percussion congas"),
    "keyboards": (
        "keyboardist keyboarder pianist organist",
        "keyboard keyboards keys piano organ synthesizer synthesizers synthesiser synth synths",
    ),
    "saxophone": ("saxophonist", "saxophone saxophones sax"),
    "trumpet": ("trumpeter", "trumpet"),
    "trombone": ("trombonist", "trombone"),
    "violin": ("violinist fiddler", "violin fiddle"),
    "viola": ("violist", "viola"),
    "cello": ("cellist", "cello"),
    "flute": ("flautist flutist", "flute"),
    "banjo": ("banjoist", "banjo"),
    "mandolin": ("mandolinist", "mandolin"),
    "harmonica": ("harmonicist", "harmonica"),
    "accordion": ("accordionist", "accordion"),
    "turntables": ("turntablist", "turntables"),
    "": ("instrumentalist", "programming samples electronics"),
}
"""For each instrument, the words for its player and the words for the instrument."""

_PARTS = {
    "R": " ".join(
        f"{one} {one}s" for players, _ in _INSTRUMENTS.values() for one in players.split()
    ),
    "I": " ".join(things for _, things in _INSTRUMENTS.values()),
    "m": "lead rhythm backing second acoustic electric steel pedal slide new original former then "
    "founding longtime long-time long-term current main primary principal songwriter leader "
    "player players brother brothers sister sisters cousin cousins friend friends twin later "
    "also first eventually subsequently soon permanent full-time officially lyricist occasional "
    "finally",
    "M": "member members lineup line-up founder founders co-founder bandmate bandmates trio duo "
    "quartet quintet",
    "F": "formed founded co-founded reformed",
    "K": "consists consisted consisting comprises comprised comprising composed",
    "J": "joined joining rejoined joins join left quit departed leave leaving fired sacked",
    "H": "recruited recruiting hired enlisted added adding addition departure departures",
    "X": "replaced replacing replace replacement succeeded",
    "G": "guest guests guested session producer producers produced manager engineer director "
    "directed critic journalist touring tribute collaborated collaboration featuring featured "
    "fill filled filling temporary temporarily influenced influences cited onstage stage "
    "additional sidemen substitute substitutes",
    "b": "band group they their",
    "e": "he she his her him",
    "y": "by with",
    "f": "of from",
    "o": "on as",
    "t": "the a an its",
    "&": "and &",
    "i": "is was are were has had been who",
    "p": "plays played play playing handles handled",
    "j": "jr sr",
    "v": "van von de der den del di da du la le",
    "x": "in at after before when while during however although though following since for to but "
    "this that these both it meanwhile despite according because around between until upon once "
    "january february march july september october november december",
}
_LETTERS = {word: letter for letter, words in _PARTS.items() for word in words.split()}
_MARKS = {"\0": "\n", "'s": "s", **{mark: mark for mark in '.,()"'}}
_NO_PERSON = re.compile(
    "records|recordings|music|studios?|awards?|festival|tour|album|orchestra|university|"
    "college|school|city|county|club|theatre|magazine|radio|show|live|rock|metal|united|states|"
    "angeles|american|british|english|canadian|australian|north|south|entertainment|project|boys"
)
_PLAYED = {
    word: instrument
    for instrument, spellings in _INSTRUMENTS.items()
    for word in " ".join(spellings).split()
}
_COMPOUND = re.compile(r"(?<=bass)-guitar\w*|(?:soprano|alto|tenor|baritone)-(?=sax|guitar)")
_ARTICLE = re.compile("^the ", re.IGNORECASE)
_SUFFIX = re.compile(r",? [JS]r\.?$", re.IGNORECASE)
_NICKNAME = re.compile('" (.*) "')
_PERSON = re.compile(
    r'[NL](?<![NCL].)(?:(?<=L)\.?(?:L\.?)?N|(?:N?"[NLt]{1,3}"|L\.?|v{1,2})?N{1,2})(?![NCL])'
    r"(?:,?j\.?)?"
)
_PLAYS = r"[RI](?:[,&]{0,2}m{0,2}[RI]){0,5}"
_ONE_NAME = re.compile(rf"(?<![NCLj])N(?=\(m{{0,2}}{_PLAYS})|(?<=\n)N(?=,m{{0,2}}{_PLAYS})")
"""A single name, as in "Bono (vocals)" or a line of a list. Elsewhere it is seldom a person."""
_ASIDE = r"(?:\([^()P]{0,16}\))?"
_ONE = rf"(?:[bs]{{0,2}}m{{0,3}}(?:{_PLAYS}m?,?)?)P{_ASIDE}(?:om?{_PLAYS})?"
_SEVERAL = rf"{_ONE}(?:(?:,&?|&){_ONE}){{0,9}}"
_LINES = r"(?:\n+P[^\n]*)+"

# A rule's points go to every person within its match.
_ROLE_RULES = {
    r"R(?:[,&]?m?[RI]){0,3}m?,?P": 3,  # guitarist M
    rf"P\(m{{0,2}}{_PLAYS}": 5,  # M (guitar)
    rf"P{_ASIDE},?(?:i?m?J(?:tb)?)?ot?m{{0,2}}{_PLAYS}": 2,  # M on guitar, M joined as guitarist
    rf"P,?i?m?(?:pt?|[i,]t(?:bs)?)m{{0,2}}{_PLAYS}": 3,  # M plays guitar; M, the guitarist
    rf"\nP[,(]m{{0,2}}{_PLAYS}": 7,  # a line of a list: M - guitar
}
_OTHER_RULES = {
    rf"F[^.\nP]{{0,12}}y{_SEVERAL}": 4,  # formed in 1990 by M and M
    rf"K[f,]{{0,2}}{_SEVERAL}": 3,  # consists of M and M
    rf"M(?:[fi,]{{0,2}}|x{{1,2}}){_SEVERAL}": 1,  # members M and M
    rf"X(?:[^.\nP]{{0,4}}y|,)?{_SEVERAL}": 4,  # replaced by M
    rf"Hf?{_SEVERAL}": 2,  # recruited M
    rf"P{_ASIDE}(?:,[^.\n,]{{1,10}},)?,?i{{0,2}}m?[JXFH]": 2,  # M left
    rf"\n[^\nPG.]{{0,3}}M{_LINES}": 2,  # a list headed "Former members"
    rf"\n[^\nP.]{{0,4}}G[^\nP.]{{0,4}}{_LINES}": -7,  # a list headed "Touring musicians"
    rf"[NC]s?m{{0,2}}{_PLAYS},?P": -1,  # Another Band's guitarist M
    rf"G[^.\nP]{{0,3}}{_SEVERAL}": -1.5,  # guest guitarist M
}
_RULES = [
    (re.compile(rule), points, rule in _ROLE_RULES)
    for rule, points in (_ROLE_RULES | _OTHER_RULES).items()
]
_OPENINGS = {80: 2, 250: 1}
"""Points for being named within so many tokens of a page's start."""
_THRESHOLDS = {300: 5, 1500: 9}
"""The points that a member needs, by the pages' length in tokens. Short pages repeat less."""
_SHARE_OF_BEST = 0.2
_MAX_INSTRUMENTS = 4


@dataclass
class _Candidate:
    spellings: Counter[str] = field(default_factory=Counter)
    instruments: Counter[str] = field(default_factory=Counter)
    hits: Counter[tuple[object, float]] = field(default_factory=Counter)
    """How often each rule applied, with its points."""

    def score(self, surname_uses: int) -> float:
        """Sum the points, with repeats counting ever less. Uses of the surname alone add some."""
        points = sum(points * log2(1 + count) for (_, points), count in self.hits.items())
        return points + log2(1 + surname_uses)


def find_members(tokens: Tokens, pages: Ints, band: str) -> list[Member]:
    """Find a band's members in consecutive pages, best attested first. A solo artist has none."""
    first, last = tokens.starts[pages[0]], tokens.starts[pages[-1] + 1]
    written = tokens.written[first:last]
    letters = tokens.vocabulary.column(_letter_of)[written]
    if np.count_nonzero(letters == b"b") < np.count_nonzero(letters == b"e"):
        return []
    words = tokens.vocabulary.words
    shown = np.ones(len(letters), bool)
    candidates: dict[str, _Candidate] = defaultdict(_Candidate)
    persons = {}
    for start, stop, name in _names(letters.tobytes().decode(), written, words):
        letters[start], shown[start + 1 : stop] = b"P", False
        persons[start] = person = candidates[person_key(name)]
        person.spellings[name] += 1
        depth = first + start - tokens.starts[tokens.page[first + start]]
        for opening, points in _OPENINGS.items():
            if depth < opening:
                person.hits[opening, points] = 1
    places = np.flatnonzero(shown)
    _apply_rules(letters[places].tobytes().decode(), places, persons, written, words)
    candidates.pop(person_key(_ARTICLE.sub("", bare_name(band))), None)
    surnames = Counter(words[word] for word in written[shown & (letters == b"N")].tolist())
    threshold = np.interp(len(written), list(_THRESHOLDS), list(_THRESHOLDS.values()))
    return _best(candidates.values(), surnames, float(threshold))


def merge_members(listed: Sequence[Member], found: Sequence[Member]) -> tuple[Member, ...]:
    """List a service's members first, then those that only the pages name."""
    merged: dict[str, Member] = {}
    for member in (*listed, *found):
        known = merged.setdefault(person_key(member.name), member)
        merged[person_key(member.name)] = replace(
            known,
            instruments=tuple(dict.fromkeys(known.instruments or member.instruments)),
            sources=tuple(dict.fromkeys(known.sources + member.sources)),
        )
    return tuple(merged.values())


@lru_cache(maxsize=4096)
def person_key(name: str) -> str:
    """A key for a name that ignores middle names and nicknames."""
    words = _SUFFIX.sub("", name).split()
    return fold("".join(words[:1] + words[1:][-1:]))


def _letter_of(word: str) -> bytes:
    """Classify a word: N is a possible name, L an initial, C another capital, x anything else."""
    lower = word.lower()
    letter = _MARKS.get(word) or _LETTERS.get(lower) or "x"
    if "-" in word and lower not in _LETTERS and lower.rpartition("-")[2] in _PLAYED:
        letter = _LETTERS[lower.rpartition("-")[2]]
    elif word[0].isupper() and (lower not in _LETTERS or letter == "v" or len(word) == 1):
        letter = "L" if len(word) == 1 else "C" if _NO_PERSON.fullmatch(lower) else "N"
    elif lower.startswith("ex-"):
        letter = "m"
    return letter.encode()


def _instruments_in(words: list[str]) -> list[str]:
    parts = _COMPOUND.sub("", "-".join(words).lower())
    played = (_PLAYED.get(part) or _PLAYED.get(part.removesuffix("s")) for part in parts.split("-"))
    return list(filter(None, played))


def _names(letters: str, written: Ints, words: list[str]) -> list[tuple[int, int, str]]:
    """Find each name's start, stop and spelling. Part of a full name is not a name of its own."""

    def found(pattern: re.Pattern[str]) -> list[tuple[int, int, str]]:
        spans = (match.span() for match in pattern.finditer(letters))
        return [(a, b, _spelled([words[word] for word in written[a:b].tolist()])) for a, b in spans]

    full = found(_PERSON)
    parts = {part for _, _, name in full for part in name.split()}
    taken = {place for start, stop, _ in full for place in range(start, stop)}
    return full + [one for one in found(_ONE_NAME) if one[0] not in taken and one[2] not in parts]


def _spelled(words: list[str]) -> str:
    name = " ".join(words).replace(" .", ".").replace(" ,", ",")
    return _NICKNAME.sub(r'"\1"', name) if '"' in name else name


def _apply_rules(
    letters: str, places: Ints, persons: dict[int, _Candidate], written: Ints, words: list[str]
) -> None:
    """Credit `persons` with each match. `places` maps letters to their keys, in `written`."""
    for rule, points, names_role in _RULES:
        for match in rule.finditer(letters):
            within = list(zip(places[match.start() : match.end()].tolist(), match[0], strict=True))
            for person in (persons[place] for place, letter in within if letter == "P"):
                person.hits[rule, points] += 1
                if names_role:
                    roles = [words[written[place]] for place, letter in within if letter != "P"]
                    person.instruments.update(_instruments_in(roles))


def _best(
    candidates: Iterable[_Candidate], surnames: Counter[str], threshold: float
) -> list[Member]:
    scored = []
    for candidate in candidates:
        if any(isinstance(rule, re.Pattern) for rule, _ in candidate.hits):
            ((name, _),) = candidate.spellings.most_common(1)
            played = tuple(each for each, _ in candidate.instruments.most_common(_MAX_INSTRUMENTS))
            score = candidate.score(surnames[_SUFFIX.sub("", name).split()[-1]])
            scored.append((score, Member(name, played, sources=("text",))))
    scored.sort(key=lambda pair: -pair[0])
    threshold = max(threshold, _SHARE_OF_BEST * scored[0][0]) if scored else 0
    return [member for score, member in scored if score >= threshold]
