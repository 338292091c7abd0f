"""Read pages as a string of letters, one for each word's part in a sentence about a line-up.

A person's name becomes one P, and a later use of the surname alone a Q. So "the drummer Ann Lee
joined" reads "tRPJ", and rules about members can be regular expressions.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tonewheel.device.storage.arrays import Ints
from tonewheel.device.text import fold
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

_PEOPLES = """american australian austrian belgian brazilian briton californian canadian colombian
    cuban dane dutchman englishman frenchman german hungarian irishman italian jamaican
    londoner mexican norwegian russian scot scotsman spaniard swede texan welshman zealander"""
_PARTS = {
    "R": " ".join(
        f"{one} {one}s" for players, _ in _INSTRUMENTS.values() for one in players.split()
    ),
    "I": " ".join(things for _, things in _INSTRUMENTS.values()),
    "D": " ".join(f"{one} {one}s" for one in _PEOPLES.split())
    + " british english irish scottish welsh french dutch swedish danish finnish swiss japanese",
    "m": "lead rhythm backing background second acoustic electric upright steel pedal slide new "
    "original former then founding longtime long-time long-term main primary principal "
    "songwriter songwriters leader musician musicians player players cousin cousins friend friends "
    "schoolmates twin later older younger fellow also first eventually subsequently soon quickly "
    "permanent full-time officially lyricist occasional finally co-lead founder co-founder",
    "B": "brother brothers sister sisters siblings twins",
    "c": "current currently present now",
    "M": "member members lineup line-up personnel founders co-founders bandmate bandmates",
    "F": "formed founded co-founded reformed",
    "K": "consisted consisting comprised comprising composed",
    "k": "consists consist comprises comprise",
    "J": "joined joining rejoined joins join",
    "Z": "left quit departed leave leaving fired sacked dismissed retired exited resigned",
    "H": "recruited recruiting recruitment hired hire hiring enlisted enlisting added adding "
    "addition",
    "z": "departure departures firing dismissal exit",
    "d": "died death deaths",
    "X": "replaced replacing replace replacement succeeded",
    "G": "guest guests guested session producer producers produced manager engineer director "
    "directed critic journalist touring tribute collaborated collaboration featuring "
    "fill filled filling fill-in temporary temporarily influenced influences cited onstage stage "
    "additional sidemen substitute substitutes auditioned",
    "b": "band group they their trio duo quartet quintet supergroup",
    "e": "he she his her him born",
    "y": "by with",
    "f": "of from",
    "o": "on as",
    "n": "in at near",
    "t": "the a an its",
    "&": "and &",
    "i": "is are has have been who",
    "w": "was were had",
    "p": "plays played play playing handles handled",
    "j": "jr sr",
    "v": "van von de der den del di da du la le",
    "x": "after before when while during however although though following since for to but "
    "this that these both it meanwhile despite according because around between until upon once "
    "january february march july september october november december instruments past timeline "
    "said post two",
}
_LETTERS = {word: letter for letter, words in _PARTS.items() for word in words.split()}
_MARKS = {"\0": "\n", "'s": "s", "-": ",", **{mark: mark for mark in '.,()"'}}
_NO_PERSON = re.compile(
    "records|recordings|music|studios?|awards?|festival|tour|albums?|orchestra|university|"
    "college|school|city|county|club|theatre|magazine|radio|show|live|rock|metal|united|states|"
    "angeles|north|south|entertainment|project|boys|discography|singles|history|years|.*n't"
)
_PLAYED = {
    word: instrument
    for instrument, spellings in _INSTRUMENTS.items()
    for word in " ".join(spellings).split()
}
_COMPOUND = re.compile(r"(?<=bass)-guitar\w*|(?:soprano|alto|tenor|baritone)-(?=sax|guitar)")
_SUFFIX = re.compile(r",? [JS]r\.?$", re.IGNORECASE)
_NICKNAME = re.compile(r' ?" (.*) "')
_RUN_ON = re.compile(r"(?<=\w{3})(?:lead|rhythm|bass|drums|guitars?|keyboards|vocals)$")
"""An instrument that lost the dash before it when a list was turned into plain text."""
_WORD_AS_SURNAME = re.compile("[DU](?<=[^N]N.)(?![NDRICb])")
"""As in Joe English and Eric Bass."""
_FULL_NAME = re.compile(
    r'[NL](?<![NCLn"].)(?:(?<=L)\.?(?:L\.?)?N|(?:N?"[NLt.]{1,4}"|L\.?|v{1,2})?N{1,2})(?![NCL])'
    r"(?:,?j\.?)?"
)
PLAYS = r"[RI](?:[,&]{0,2}m{0,2}[RI]){0,5}"
_ONE_NAME = re.compile(
    rf"N(?<![NCLjn].)(?=\(m{{0,2}}{PLAYS})|N(?<=\nN)(?=,m{{0,2}}{PLAYS})|N(?<=RN)(?=[,&.])"
)
"""A single name, as in "Bono (vocals)" or a line of a list. Elsewhere it is seldom a person."""
_SIBLING = re.compile(r"B,?(N)(?:\([^()]{0,9}\))?&(N)N(?!N)")
_ALONE = re.compile("N(?<![NCL].)(?![NCL])")


@dataclass(frozen=True)
class Reading:
    letters: str
    places: list[int]
    """For each letter, its first token."""
    persons: dict[int, str]
    """The `person_key` at each P and Q."""
    names: dict[str, str]
    """Each person's usual name."""
    tokens: Tokens

    def within(self, start: int, stop: int) -> Iterator[tuple[int, str]]:
        """Yield the position and key of each person among these letters."""
        return ((at, self.persons[at]) for at in range(start, stop) if at in self.persons)

    def word(self, at: int) -> str:
        return self.tokens.vocabulary.words[int(self.tokens.written[self.places[at]])]

    def instruments(self, start: int, stop: int) -> list[str]:
        words = (self.word(at) for at in range(start, stop) if self.letters[at] in "RI")
        parts = _COMPOUND.sub("", "-".join(words).lower()).split("-")
        played = (_PLAYED.get(part) or _PLAYED.get(part.removesuffix("s")) for part in parts)
        return list(filter(None, played))


def letters_of(tokens: Tokens, first: int, last: int) -> str:
    return tokens.vocabulary.column(_letter_of)[tokens.written[first:last]].tobytes().decode()


def read_people(tokens: Tokens, first: int, last: int, band: str) -> Reading:
    """Read the tokens from `first` up to `last`, which are about `band`."""
    plain = _WORD_AS_SURNAME.sub("N", letters_of(tokens, first, last))
    plain = plain.replace("D", "m").replace("U", "I")
    words = list(map(tokens.vocabulary.words.__getitem__, tokens.written[first:last].tolist()))
    found = _names(plain, words)
    letters, shown = bytearray(plain.encode()), np.ones(len(plain), bool)
    spellings: dict[str, Counter[str]] = {}
    persons = {}
    aliases = _aliases(name for _, name in found.values())
    for start, (stop, name) in found.items():
        letters[start], shown[start + 1 : stop] = ord("P"), False
        persons[start] = aliases.get(name) or person_key(name)
        spellings.setdefault(persons[start], Counter())[name] += 1
    # A surname means whoever was first named in full with it, and likewise a nickname.
    short: dict[str, str] = {}
    for start, (_, name) in sorted(found.items()):
        for part in (_SUFFIX.sub("", name).split()[-1], *name.split('"')[1:2]):
            short.setdefault(part, persons[start])
    for word in band.split():
        short.pop(word, None)
    uses: Counter[str] = Counter()
    for match in _ALONE.finditer(plain):
        if (at := match.start()) not in persons and shown[at] and words[at] in short:
            letters[at], persons[at] = ord("Q"), short[words[at]]
            uses[words[at]] += 1
    places: Ints = np.flatnonzero(shown)
    positions = (shown.cumsum() - 1)[list(persons)].tolist()
    return Reading(
        np.frombuffer(letters, np.uint8)[places].tobytes().decode(),
        (places + first).tolist(),
        dict(zip(positions, persons.values(), strict=True)),
        {key: _usual(counts, uses) for key, counts in spellings.items()},
        tokens,
    )


@lru_cache(maxsize=4096)
def person_key(name: str) -> str:
    """A key for a name that ignores middle names and nicknames."""
    words = _SUFFIX.sub("", name).split()
    return fold("".join(words[:1] + words[1:][-1:]))


def _letter_of(word: str) -> bytes:
    """Classify a word: N is a possible name, L an initial, C another capital, x anything else."""
    lower = word.lower()
    letter = _MARKS.get(word) or _LETTERS.get(lower) or "x"
    ending = lower.rpartition("-")[2] if "-" in word and lower not in _LETTERS else ""
    if ending in _PLAYED:
        letter = _LETTERS[ending]
    elif ending in ("born", "based") or _LETTERS.get(ending) == "D" or lower.startswith("ex-"):
        letter = "m"
    elif word[0].isupper() and (lower not in _LETTERS or letter == "v" or len(word) == 1):
        letter = "L" if len(word) == 1 else "C" if _NO_PERSON.fullmatch(lower) else "N"
    elif word == "Bass":
        letter = "U"
    elif len(word) == 4 and word.isdecimal():
        letter = "Y"
    return letter.encode()


def _names(letters: str, words: list[str]) -> dict[int, tuple[int, str]]:
    """Find each name's start, with its stop and spelling."""
    names = {
        match.start(): (match.end(), _spelled(words[match.start() : match.end()]))
        for match in _FULL_NAME.finditer(letters)
    }
    # A sentence may begin with any word: "Losing Malcolm was hard."
    said = set(words)
    inside = {name for start, (_, name) in names.items() if letters[start - 1] != "."}
    names = {
        start: (stop, name)
        for start, (stop, name) in names.items()
        if name in inside or not (words[start].lower() in said or words[start].endswith("ing"))
    }
    # Of "Joe Van Dyke" and "Van Dyke", or "Bo Ray" and "Without Bo Ray", the first used is right.
    usual: dict[str, str] = {}
    for start, (stop, name) in names.items():
        tail = name.partition(" ")[2] if name.count(" ") > 1 else name
        names[start] = stop, usual.setdefault(name, usual.setdefault(tail, name))
    for match in _SIBLING.finditer(letters):  # brothers Max and Igor Cavalera
        names[match.start(1)] = match.end(1), f"{words[match.start(1)]} {words[match.end(2)]}"
    introduced: dict[str, int] = {}
    for start, (_, name) in sorted(names.items()):
        for part in name.replace('"', "").split():
            introduced.setdefault(part, start)
    taken = {place for start, (stop, _) in names.items() for place in range(start, stop)}
    for at in (match.start() for match in _ONE_NAME.finditer(letters)):
        if at not in taken and at < introduced.get(words[at], len(letters)):
            names[at] = at + 1, words[at]
            if words[at - 1] == "the" and letters[at + 1] == "(":
                names[at] = at + 1, f"The {words[at]}"
    return names


def _aliases(names: Iterable[str]) -> dict[str, str]:
    """Map 'Topper Headon' and 'Topper' to the key of 'Nicky "Topper" Headon'."""
    nicknamed = ((name, name.split('"')[1]) for name in names if '"' in name)
    return {
        alias: person_key(name)
        for name, nickname in nicknamed
        for alias in (nickname, f"{nickname} {name.split()[-1]}")
    }


def _spelled(words: list[str]) -> str:
    name = _RUN_ON.sub("", " ".join(words)).replace(" .", ".").replace(" ,", ",")
    return _NICKNAME.sub(r' "\1"', name) if '"' in name else name


def _usual(spellings: Counter[str], uses: Counter[str]) -> str:
    """Choose the commonest spelling, or the nickname if the pages call the person by it."""
    name = max(spellings, key=lambda each: (spellings[each], '"' not in each))
    nicknames = (each.split('"')[1] for each in spellings if '"' in each)
    return next((each for each in nicknames if uses[each] > 2 + uses[name.split()[-1]]), name)
