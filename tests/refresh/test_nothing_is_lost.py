"""A home and three players go through random mishaps, and are compared with a plain model."""

import hashlib
import random
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass, field

import pytest

from tests.refresh.helpers import assert_playable, tracks
from tests.support.audio import write_song
from tests.support.damage import damage
from tonewheel.device.delivery.manifest import Asked
from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.log import Event, History
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.scan.run import scan
from tonewheel.sync.refresh.pins import pin_for
from tonewheel.sync.refresh.players import PlayerStore
from tonewheel.sync.refresh.run import sync_card

DAY = 86_400
START = 1_781_500_000.0  # 15 June 2026
WRONG = (-2400 * DAY, -200 * DAY, 3 * DAY, 9000 * DAY)
BUDGET = 10
STEPS = 70


@dataclass(eq=False)
class Machine:
    """The home computer or a card. A clone is another card of the same `player`."""

    home: Home
    player: str
    offset: float | None
    """How wrong its clock is. None if it has none."""
    synced: int = 0
    facts: list["Fact"] = field(default_factory=list)
    """What it has recorded, or inherited as a clone."""
    dates: dict = field(default_factory=dict)


@dataclass(eq=False)
class Fact:
    event: Event
    player: str
    step: int
    outranks: set["Fact"]
    undone: bool = False
    reached_home: int = 0
    """The step by which the home computer surely had it, if there is one yet."""


class World:
    def __init__(self, home, folder, seed, monkeypatch):
        self.random, self.folder, self.step = random.Random(seed), folder, 0
        self.has_wrong_clocks = seed % 2
        self.computer = self.running = Machine(home, "home", 0)
        monkeypatch.setattr(time, "time", self.clock)
        self.cards = [
            Machine(Home(folder / name), name, offset)
            for name, offset in (("a", 0), ("b", None), ("c", None))
        ]
        self.facts, self.pinned = [], set()
        self.music = digests(home.music)
        self.favourites = sorted(tracks(home))[:4]  # few, so that verdicts meet
        for card in self.cards:
            sync_card(home, card.home.path, Asked(tracks=BUDGET))
        own = write_song(self.cards[0].home.music / "mine" / "demo.flac", seed=99, seconds=4)
        self.own = own, own.read_bytes()

    def clock(self):
        offset = self.running.offset
        return 60.0 if offset is None else START + 3600 * self.step + offset

    def run(self):
        actions = {
            self.listen: 3,
            self.judge: 8,
            self.undo: 2,
            self.sync: 4,
            self.pull_card: 2,
            self.pin: 1,
            self.rename: 1,
            self.clone: 1,
            self.empty_store: 3,
            self.set_clock: 2 * self.has_wrong_clocks,
        }
        for action in self.random.choices([*actions], [*actions.values()], k=STEPS):
            self.step += 1
            print(self.step, action.__name__)
            action()

    def any_machine(self):
        self.running = self.random.choice([self.computer, *self.cards])
        return self.running

    def listen(self):
        self.record(self.random.choice(["finished", "skipped", "stopped"]), 3.0)

    def judge(self):
        self.record(self.random.choice(["like", "ban", "ban", "unban"]))

    def record(self, kind, seconds=None):
        machine = self.any_machine()
        with History(machine.home, write=True) as history:
            event = history.record(self.random.choice(self.favourites), kind, seconds)
        known = {*machine.facts}
        if machine is self.computer:
            known |= {fact for fact in self.facts if fact.reached_home}
        # Where clocks are right or absent, that includes what home has not even heard of.
        known |= {
            fact
            for fact in self.facts
            if fact.step < machine.synced
            and (not self.has_wrong_clocks or 0 < fact.reached_home <= machine.synced)
        }
        assert all(event.rank > self.rank_of(earlier) for earlier in known)
        fact = Fact(event, machine.player, self.step, known)
        fact.reached_home = self.step if machine is self.computer else 0
        self.facts.append(fact)
        machine.facts.append(fact)

    def rank_of(self, fact):
        """A sync lowers the ranks that a clock in the far future gave."""
        return fact.event.rank if fact.event.rank < 2e12 else 0

    def undo(self):
        if facts := self.any_machine().facts:
            fact = self.random.choice(facts[-3:])
            with History(self.running.home, write=True) as history:
                history.undo(fact.event)
            fact.undone = True

    def sync(self, card=None):
        card, self.running = card or self.random.choice(self.cards), self.computer
        sync_card(self.computer.home, card.home.path)
        card.synced = self.step
        for fact in card.facts:
            fact.reached_home = fact.reached_home or self.step
        assert_playable(card.home)
        assert len(tracks(card.home).keys() & tracks(self.computer.home).keys()) == BUDGET
        for machine in (card, self.computer):
            self.check_dates(machine)

    def pull_card(self):
        card, self.running = self.random.choice(self.cards).home.path, self.computer
        away, moment = self.folder / "away", iter(range(self.random.randrange(12), -1, -1))

        def pull(*_):
            if next(moment, None) == 0:
                card.rename(away)
                card.mkdir()

        with suppress(TonewheelError):
            sync_card(self.computer.home, card, progress=pull)
        if away.exists():
            away.replace(card)  # fails if anything was written in the card's place

    def pin(self):
        self.running, home = self.computer, self.computer.home
        scan(home, jobs=1)
        track = self.random.choice(sorted(tracks(home).values(), key=lambda track: track.id))
        album = {t.id for t in tracks(home).values() if t.tags.album == track.tags.album}
        whole = self.random.random() < 0.5
        if len(wanted := self.pinned | (album if whole else {track.id})) <= BUDGET:
            with Library(home) as library, PlayerStore(home, write=True) as players:
                players.pin(pin_for(library, str(track.path), album=whole))
            self.pinned = wanted

    def rename(self):
        folder = self.random.choice(sorted(self.computer.home.music.glob("*/*")))
        folder.rename(folder.with_name(f"Folder {self.step}"))

    def clone(self):
        if len(self.cards) < 5:
            card, path = self.random.choice(self.cards), self.folder / f"clone {self.step}"
            shutil.copytree(card.home.path, path)
            self.cards.append(Machine(Home(path), card.player, None, card.synced, [*card.facts]))

    def empty_store(self):
        kept = self.any_machine().home.kept
        store = self.random.choice(sorted([*kept.glob("*.db"), *kept.glob("*.json")]))
        damage(store, self.random.choice(["empty", "empty", "missing", "noise", "cut short"]))

    def set_clock(self):
        self.any_machine().offset = self.random.choice([0, 0, *WRONG])

    def check_dates(self, machine):
        with History(machine.home) as history:
            dates = {event[:2]: event.time for event in history.everything()}
        assert machine.dates.items() <= dates.items()
        machine.dates = {key: when for key, when in dates.items() if when and when < 2e9}

    def check(self):
        """Once every card has synced twice with a right clock at home."""
        self.computer.offset = 0
        for card in self.cards * 2:
            self.step += 1
            self.sync(card)
        with History(self.computer.home) as history:
            stored = {event[:2]: event for event in history.everything()}
            banned = history.banned()
        assert stored.keys() == {fact.event[:2] for fact in self.facts}
        for fact in self.facts:
            event = stored[fact.event[:2]]
            assert event[3:6] == fact.event[3:6]
            assert event.undone == fact.undone
            if fact.event.time and fact.event.time < 2e9:
                assert event.time == fact.event.time
            elif fact.player != "home" and not self.has_wrong_clocks:
                assert START <= event.time <= START + 3600 * fact.reached_home
        standing = [f for f in self.facts if f.event.seconds is None and not f.undone]
        for track in self.favourites:
            verdicts = {fact for fact in standing if fact.event.track == track}
            last = verdicts.difference(*(fact.outranks for fact in verdicts))
            assert (track in banned) in ({fact.event.kind == "ban" for fact in last} or {False})
        for card in self.cards:
            own = (f.event for f in standing if f.player in (card.player, "home"))
            with History(card.home) as history:
                assert history.banned() == banned
                assert history.liked() == {e.track for e in own if e.kind == "like"} - banned
                assert {e[:2] for e in history.everything()} >= {f.event[:2] for f in card.facts}
            assert self.pinned - banned <= tracks(card.home).keys()
            assert not banned & tracks(card.home).keys()
        with PlayerStore(self.computer.home) as players:
            assert [player.name for player in players.all()] == ["a", "b", "c"]
        assert digests(self.computer.home.music) == self.music
        assert self.own[0].read_bytes() == self.own[1]


def digests(folder):
    files = filter(lambda path: path.is_file(), folder.rglob("*"))
    return sorted((file.name, hashlib.sha256(file.read_bytes()).digest()) for file in files)


@pytest.mark.parametrize("seed", range(4))
def test_nothing_is_lost_and_all_agree(stocked, tmp_path, monkeypatch, seed):
    world = World(stocked, tmp_path.resolve(), seed, monkeypatch)
    world.run()
    world.check()
