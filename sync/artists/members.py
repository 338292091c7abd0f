"""Band members, their instruments and who has left, from the way pages speak of them.

The rules extend Schedl's (3.3.4). They are regular expressions over the letters of `people`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import log2

import numpy as np

from tonewheel.device.storage.arrays import Ints
from tonewheel.sync.artists.people import PLAYS, Reading, letters_of, person_key, read_people
from tonewheel.sync.artists.store import Member, bare_name
from tonewheel.sync.artists.tokens import Tokens

_ASIDE = r"(?:\([^()\n]{0,16}\))?"
_ONE = rf"(?:[bst]{{0,2}}[emBc]{{0,3}}(?:{PLAYS}[m&]{{0,2}},?)?)[PQ]{_ASIDE}(?:om?{PLAYS})?"
_SEVERAL = rf"{_ONE}(?:(?:,&?|&){_ONE}){{0,9}}"
_WHO = rf"[PQ]{_ASIDE}(?:,[^.\n,PQ]{{1,10}},)?,?[iw]{{0,2}}m?"

# A rule's points go to every person named in full within its match.
_ROLE_RULES = {
    r"R(?:[,&]?m?[RI]){0,3}m?,?P(?:&P(?![(o]))?": 3,  # guitarist M
    rf"P\(m{{0,2}}{PLAYS}": 4,  # M (guitar)
    rf"P{_ASIDE},?(?:[iw]?m?J(?:tb)?)?ot?m{{0,2}}{PLAYS}": 2,  # M on guitar, M joined as guitarist
    rf"P,?[iw]?m?(?:pt?|[iw,]t(?:bs)?)m{{0,2}}{PLAYS}": 3,  # M plays guitar; M, the guitarist
    rf"\nP[,(]m{{0,2}}{PLAYS}": 4,  # a line of a list: M - guitar
}
_OTHER_RULES = {
    rf"F[^.\nP]{{0,14}}y{_SEVERAL}": 4,  # formed in 1990 by M and M
    rf"[Kk][f,]{{0,2}}{_SEVERAL}": 3,  # consists of M and M
    rf"M(?:[fiw,]{{0,2}}|[ix]{{1,2}}){_SEVERAL}": 2,  # members M and M
    rf"X(?:[^.\nP]{{0,7}}y|,)?{_SEVERAL}": 5,  # replaced by M
    rf"(?:[Hz]f?|Jy){_SEVERAL}": 3,  # recruited M
    rf"{_WHO}[JZXFH]": 3,  # M left
    rf"[NC]s?m{{0,2}}{PLAYS},?P": -1,  # Another Band's guitarist M
    rf"G[^.\nP]{{0,3}}{_SEVERAL}": -2,  # guest guitarist M
}
_RULES = [
    (re.compile(rule), points, rule in _ROLE_RULES)
    for rule, points in (_ROLE_RULES | _OTHER_RULES).items()
]
_IN_LINE_UP, _BY_SURNAME = 5, 2
_LISTED, _IN_A_CROWD, _UNLISTED, _LISTED_AS_GUEST = 7, 0, -5, -8
_SHORTEST_LIST, _LONGEST_LIST = 3, 20
"""A shorter list of past members may be partial, and a longer one is mostly of hired hands."""
_OPENINGS = {80: 2, 250: 2}
"""Points for being named within so many tokens of a page's start."""
_THRESHOLDS = {300: 5, 1500: 10}
"""The points that a member needs, by the pages' length in tokens. Short pages repeat less."""
_SHARE_OF_BEST = 0.2
_MAX_INSTRUMENTS = 4

_GROUP = re.compile(r"\n[^\n]{0,40}?([iw])t[^.\ne]{0,12}?b")
"""A page's start, as in "X were an English rock band"."""
_SOLOIST = re.compile(r"\n[^\n]{0,12}\([^\n)]{0,12}(?:e|Y,[^\n)]{0,4}Y\))")
"""A page's start, with a birth or a life span."""
_LINE = re.compile(r"[^\n]+")
_LINE_UP = re.compile(
    r"(?:k|c[Mb]{1,2}[^.\nP]{0,3}[ixK]|ic?K|M[^.\nP]{0,2}i|b,?Kf)[^.\nPQ]{0,6}[PQ][^\n.]*"
)
"""The rest of a sentence such as "The band consists of M"."""
_PAST = re.compile(r"(?<=[,&PQ)])(?:[iy]?mM|[XZ]|[^PQ]{0,2}w).*")
_LEAVES = re.compile(
    rf"{_SEVERAL}(?:,[^.\n,PQ]{{1,10}},)?,?[iw]{{0,2}}m?(?:x{{1,2}}e?[wx]?)?(?:[Zd]|(?<=w)X|[se]+[zd])"
    rf"|[zd]f{_SEVERAL}|X(?<![iw]X){_ONE}"
)
_JOINS = re.compile(rf"{_WHO}[JH]|[PQ]X|(?:X[^.\nPQ]{{0,7}}y|H|Jy){_SEVERAL}")
_SENTENCE_END = re.compile(r'(?<![A-Z])(?<!\b[JSM]r)(?<!\bSt)[.!?]["”)]?(?=\s+[^a-z\s]|\s*$)')
_LONGEST_SENTENCE = 500


@dataclass
class _Candidate:
    instruments: Counter[str] = field(default_factory=Counter)
    hits: Counter[tuple[object, float]] = field(default_factory=Counter)
    """How often each rule applied, with its points."""
    evidence: tuple[float, int] = (0, 0)
    """The points of the strongest rule, and where it first applied."""
    listed_as: bool | None = None
    """Whether a list of members has the person as current."""

    def credit(self, rule: object, points: float, at: int) -> None:
        self.hits[rule, points] += 1
        if points > self.evidence[0]:
            self.evidence = points, at

    def score(self, surname_uses: int) -> float:
        """Sum the points, with repeats counting ever less. Uses of the surname alone add some."""
        points = sum(points * log2(1 + count) for (_, points), count in self.hits.items())
        return points + log2(1 + surname_uses)


def find_members(tokens: Tokens, pages: Ints, band: str) -> list[Member]:
    """Find a band's members in consecutive pages, best attested first. A solo artist has none."""
    first, last = int(tokens.starts[pages[0]]), int(tokens.starts[pages[-1] + 1])
    letters = letters_of(tokens, first, last)
    group = _GROUP.match(letters)
    if _SOLOIST.match(letters) or (not group and letters.count("b") < letters.count("e")):
        return []
    reading = read_people(tokens, first, last, band)
    line_up = _line_up(reading)
    candidates = _candidates(reading, line_up)
    candidates.pop(person_key(bare_name(band).removeprefix("The ")), None)
    candidates.pop(person_key(bare_name(band)), None)
    uses = Counter(key for at, key in reading.persons.items() if reading.letters[at] == "Q")
    scores = {key: each.score(uses[key]) for key, each in candidates.items() if each.evidence[0]}
    threshold = max(
        np.interp(last - first, list(_THRESHOLDS), list(_THRESHOLDS.values())),
        _SHARE_OF_BEST * max(scores.values(), default=0),
    )
    keys = sorted((key for key in scores if scores[key] >= threshold), key=lambda k: -scores[k])
    if group and group[1] == "w":
        current: dict[str, bool | None] = dict.fromkeys(keys, False)
    else:
        current = _who_is_current(reading, {key: candidates[key] for key in keys}, line_up)
    return [
        Member(
            reading.names[key],
            tuple(each for each, _ in candidates[key].instruments.most_common(_MAX_INSTRUMENTS)),
            current[key],
            ("text",),
            _sentence(tokens, reading.places[candidates[key].evidence[1]]),
        )
        for key in keys
    ]


def merge_members(listed: Sequence[Member], found: Sequence[Member]) -> tuple[Member, ...]:
    """List a service's members, then those that only the pages name. The service's word wins."""
    merged = {person_key(member.name): member for member in listed}
    knows_line_up = any(member.current is not None for member in listed)
    for member in found:
        key = person_key(member.name)
        if known := merged.get(key):
            merged[key] = Member(
                known.name,
                known.instruments or member.instruments,
                member.current if known.current is None else known.current,
                tuple(dict.fromkeys(known.sources + member.sources)),
                member.sentence,
            )
        else:
            is_disputed = knows_line_up and member.current
            merged[key] = replace(member, current=None) if is_disputed else member
    return tuple(merged.values())


def _candidates(reading: Reading, line_up: dict[str, int]) -> dict[str, _Candidate]:
    candidates: dict[str, _Candidate] = defaultdict(_Candidate)
    letters, tokens = reading.letters, reading.tokens
    for key, at in line_up.items():
        candidates[key].credit("line-up", _IN_LINE_UP, at)
    for rule, points, names_role in _RULES:
        for match in rule.finditer(letters):
            for at, key in reading.within(*match.span()):
                if letters[at] == "P":
                    candidates[key].credit(rule, points, at)
                    if names_role:
                        candidates[key].instruments.update(reading.instruments(*match.span()))
                elif points > 0:
                    candidates[key].credit("by surname", _BY_SURNAME, at)
    _credit_lists(reading, candidates)
    for at, key in reading.persons.items():
        if key in candidates and letters[at] == "P":
            place = reading.places[at]
            depth = place - tokens.starts[tokens.page[place]]
            for opening, points in _OPENINGS.items():
                if depth < opening:
                    candidates[key].hits[opening, points] = 1
    return candidates


def _credit_lists(reading: Reading, candidates: dict[str, _Candidate]) -> None:
    entries = list(_listed(reading))
    listed = {reading.persons[at] for at, is_guest, _ in entries if not is_guest}
    for at, is_guest, is_current in entries:
        candidate = candidates[reading.persons[at]]
        if not is_guest:
            is_crowd = len(listed) > _LONGEST_LIST and not is_current
            candidate.credit("listed", _IN_A_CROWD if is_crowd else _LISTED, at)
            candidate.listed_as = candidate.listed_as or is_current
        elif reading.persons[at] not in listed:
            candidate.credit("guest", _LISTED_AS_GUEST, at)
    # Many pages list only today's members, and leave the others to the story.
    if (
        sum(not is_guest and not is_current for _, is_guest, is_current in entries)
        >= _SHORTEST_LIST
    ):
        for key in candidates.keys() - listed:
            candidates[key].credit("unlisted", _UNLISTED, 0)


def _listed(reading: Reading) -> Iterator[tuple[int, bool, bool | None]]:
    """Yield each entry in lists of personnel, with whether it is a guest, and whether current."""
    in_list, is_guest = False, False
    status: bool | None = None
    for line in _LINE.finditer(reading.letters):
        text, at = line[0], line.start()
        if text[0] == "P" and re.match(r"P(?:$|[,(mRI])", text) and not text.endswith("."):
            if in_list:
                is_open = "c" in text or "Y,)" in text
                yield at, is_guest, is_open or (False if "Y" in text else status)
        elif len(text) <= 7 and not re.search("[RI(]", text):
            words = {reading.word(place).lower() for place in range(at, line.end())}
            is_guest = "G" in text or not words.isdisjoint(("live", "studio", "backing", "other"))
            is_former = not words.isdisjoint(("former", "past", "previous", "early", "earlier"))
            in_list = "M" in text or "musicians" in words or is_guest or is_former or "c" in text
            status = True if "c" in text else False if is_former else None
        elif text.endswith("."):
            in_list = False


def _line_up(reading: Reading) -> dict[str, int]:
    """Find the people in the first sentence that gives today's line-up, and their positions."""
    match = _LINE_UP.search(reading.letters, 0, 400)
    if not match:
        return {}
    stop = match.start() + len(_PAST.sub("", match[0]))
    people = {key: at for at, key in reading.within(match.start(), stop)}
    return people if len(people) > 1 else {}


def _who_is_current(
    reading: Reading, members: dict[str, _Candidate], line_up: dict[str, int]
) -> dict[str, bool | None]:
    """Go by a list of members, else by today's line-up, else by who last came or went."""
    events = sorted(
        (at, stays, key)
        for rule, stays in ((_LEAVES, False), (_JOINS, True))
        for match in rule.finditer(reading.letters)
        for at, key in reading.within(*match.span())
    )
    latest = {key: stays for _, stays, key in events}
    opening = {key for _, key in reading.within(0, max(_OPENINGS))}
    has_list = any(member.listed_as for member in members.values())

    def is_current(key: str) -> bool | None:
        if members[key].listed_as is not None:
            return members[key].listed_as
        if line_up or has_list:
            return key in line_up
        return latest.get(key, True if key in opening else None)

    return {key: is_current(key) for key in members}


def _sentence(tokens: Tokens, place: int) -> str:
    """The sentence, or line of a list, that holds a token. A very long one is cut around it."""
    text, spans = tokens.paragraph(place)
    at = spans[place][0]
    ends = [match.end() for match in _SENTENCE_END.finditer(text)]
    start = max((end for end in ends if end <= at), default=0)
    stop = min((end for end in ends if end > at), default=len(text))
    if stop - start <= _LONGEST_SENTENCE:
        return text[start:stop].strip()
    first, last = max(start, at - _LONGEST_SENTENCE // 2), min(stop, at + _LONGEST_SENTENCE // 2)
    return "…" * (first > start) + text[first:last].strip() + "…" * (last < stop)
