"""Only new events travel, nothing is lost by that, and a long log is never in memory at once."""

import random
import shutil
import tracemalloc

import numpy as np
import pytest

from tests.refresh.helpers import listen, sync, tracks
from tonewheel.device import taste
from tonewheel.device.delivery import handover, inventory
from tonewheel.device.delivery.link import pair
from tonewheel.device.delivery.manifest import Asked
from tonewheel.device.delivery.pull import pull
from tonewheel.device.history.log import Event, History
from tonewheel.device.home import Home
from tonewheel.device.library.listing import load_listing
from tonewheel.device.taste import TrackHistory, lessons_in
from tonewheel.sync.lan.access import Access, server_fingerprint
from tonewheel.sync.lan.server import lan_sync
from tonewheel.sync.refresh import history as collecting
from tonewheel.sync.refresh import plan
from tonewheel.sync.refresh.players import PlayerStore

JUNE = 1_781_500_000.0
KINDS = {"finished": 60, "skipped": 30, "stopped": 6, "like": 3, "ban": 1}


def made_up(ids, count, *, dated=True):
    chance = random.Random(1)
    for n, kind in enumerate(chance.choices(list(KINDS), KINDS.values(), k=count)):
        when = JUNE - 600 * (count - n) if dated else None
        yield Event(n // 50, n % 50 + 1, n + 1, chance.choice(ids), kind, None, when)


def log_of(home):
    with History(home) as history:
        return list(history.everything())


def merge(home, events):
    with History(home, write=True) as history:
        history.merge(events)


@pytest.fixture(params=["card", "lan"])
def travelling(request, stocked, card, monkeypatch):
    """Sync a player, and return how many events went to the home computer and came from it."""
    counts, collect, missing = [0, 0], collecting._collect, plan.missing_verdicts

    def count_collected(players, history, player, events):
        counts[0] += len(events)
        collect(players, history, player, events)

    def count_sent(*arguments):
        counts[1] += len(verdicts := missing(*arguments))
        return verdicts

    def run(player=card):
        counts[:] = 0, 0
        if request.param == "lan":
            pull(player, asked=Asked(tracks=2))
        else:
            sync(stocked, player, tracks=2)
        return tuple(counts)

    monkeypatch.setattr(collecting, "_collect", count_collected)
    monkeypatch.setattr(plan, "missing_verdicts", count_sent)
    monkeypatch.setattr(handover, "_LONGEST_STRETCH", 100)
    monkeypatch.setattr("tonewheel.device.delivery.link._ROUNDS", 1)
    with lan_sync(stocked) as url:
        with Access(stocked, write=True) as access:
            code = access.new_code(server_fingerprint(stocked))
        pair(card, url, code)
        merge(card, made_up(range(2000), 450))
        assert run() == (450, 0)
        yield run


def test_only_new_events_travel(stocked, card, travelling):
    assert travelling() == (0, 0)
    listen(card, [1, 2, 3], "finished")
    listen(stocked, [5000], "ban")
    assert travelling() == (3, 1)
    assert travelling() == (1, 0)  # the ban, which is new in the player's log
    assert travelling() == (0, 0)
    assert log_of(stocked) == log_of(card)


def test_gaps_dates_and_undoings_still_arrive(stocked, card, travelling):
    merge(card, [Event(77, n, 1000 + n, 1, "finished", 9.0, JUNE) for n in (1, 3)])
    assert travelling() == (2, 0)
    merge(card, [Event(77, 2, 1002, 1, "finished", 9.0, JUNE)])
    assert travelling() == (1, 0)

    merge(card, [Event(78, 1, 2000, 1, "finished")])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(inventory, "date_history", lambda *_: None)  # as with a doubted clock
        assert travelling() == (1, 0)
    assert travelling() == (1, 0)
    assert log_of(stocked)[-1].time

    likes = [event for event in log_of(card) if event.kind == "like"]
    merge(card, [likes[0]._replace(undone=True)])
    merge(stocked, [likes[-1]._replace(undone=True)])
    assert travelling() == (100, 1)
    assert log_of(stocked) == log_of(card)


def test_clones_that_go_their_own_ways_lose_and_repeat_nothing(stocked, card, travelling):
    clone = Home(shutil.copytree(card.path, card.path.with_name("clone")))
    for _ in range(2):
        for player in (card, clone):
            listen(player, [1, 2], "skipped")
            assert travelling(player) == (2, 0)
    assert set(log_of(stocked)) == {*log_of(card), *log_of(clone)}


def test_receipts_grow_with_the_log_and_not_with_the_syncs(stocked, card, travelling):
    def stored():
        with PlayerStore(stocked) as players, History(stocked) as history:
            return len(players.receipts(players.all()[0].id)), len(history.collected())

    counts = []
    for _ in range(6):
        listen(card, [1], "stopped")
        assert travelling() == (1, 0)
        counts.append(stored())
    assert counts[-1] == counts[-3]


def test_receipts_for_stretches_of_any_length_still_count(card, monkeypatch):
    merge(card, made_up(range(20), 250))
    with History(card) as history:
        spans = [(1, 30), (31, 130), (131, 240)]
        receipts = [handover.Receipt(*span, history.digest(*span)) for span in spans]
    monkeypatch.setattr(handover, "_LONGEST_STRETCH", 100)
    sent = [event for _, events in handover.handovers(card, receipts) for event in events]
    assert sent == log_of(card)[240:]


@pytest.mark.parametrize("store", ["history.db", "players.db"])
def test_a_home_with_one_old_store_collects_again(stocked, card, travelling, store):
    old = (stocked.kept / store).read_bytes()
    listen(card, [1, 2, 3], "finished")
    travelling()
    for folder in (stocked.kept, stocked.backups):
        (folder / store).write_bytes(old)
    listen(stocked, [4, 5, 6], "stopped")
    assert travelling() == (3, 0)
    assert set(log_of(stocked)) > set(log_of(card))
    with PlayerStore(stocked) as players:
        runs = players.runs(players.all()[0].id)
    assert all(event.run in runs for event in log_of(card))


@pytest.mark.parametrize("store", ["history.db", "players.db"])
def test_a_store_that_is_lost_after_giving_its_receipts_collects_again(stocked, card, store):
    def collect(receipts):
        collecting.collect_history(stocked, "player", handover.handovers(card, receipts))
        return collecting.receipts_for(stocked, "player")

    merge(card, made_up(range(20), 250))
    receipts = collect([])
    listen(card, [1], "stopped")
    for folder in (stocked.kept, stocked.backups):  # a writer finds damage that a reader misses
        (folder / store).unlink()
    collect(collect(receipts))
    assert log_of(stocked) == log_of(card)
    with PlayerStore(stocked) as players:
        runs = players.runs("player")
    assert all(event.run in runs for event in log_of(card))


def test_a_home_whose_receipts_are_damaged_collects_again(stocked, card, travelling, monkeypatch):
    with History(stocked) as history:
        page = history.value("SELECT rootpage FROM sqlite_master WHERE name = 'collected'")
    with open(stocked.kept / "history.db", "r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 2 * 4096)  # the table and its index
    monkeypatch.setattr("tonewheel.device.storage.database._MOST_CHECKED_BY_READERS", 0)
    assert travelling() == (450, 0)
    assert log_of(stocked) == log_of(card)


def test_a_dry_run_counts_uncollected_and_undone_events_as_the_sync_does(stocked, card):
    sync(stocked, card, tracks=8)
    held = list(tracks(card))
    listen(card, held[:1], "like")
    listen(card, held[:2], "skipped")
    sync(stocked, card)
    with History(card, write=True) as history:
        history.undo()
        history.merge([Event(1, 1, 1, track := max(tracks(card)), "ban")])
    listen(card, held[2:5], "skipped")
    foretold, done = (sync(stocked, card, dry_run=dry_run) for dry_run in (True, False))
    assert track not in tracks(card)
    for side in ("added", "removed"):
        one, other = ({(c.track.id, c.why) for c in getattr(r, side)} for r in (foretold, done))
        assert one == other


def test_summing_old_events_keeps_every_count_and_nearly_every_weight(stocked, monkeypatch):
    monkeypatch.setattr(taste, "_KEPT_APART", 200)
    monkeypatch.setattr(taste, "too_short", lambda listing: listing["seconds"] < 0)
    listing, ids = load_listing(stocked), np.arange(0, 300, 2)
    events, liked, banned = list(made_up(range(300), 6000)), set(range(200)), {200, 202}
    whole = TrackHistory.of(lessons_in(events, listing), ids, liked, banned)
    summed = TrackHistory.of_log(reversed(events), listing, ids, liked, banned)
    assert len(summed.rows) < len(whole.rows) / 2 and summed.total == whole.total
    for fact in (
        lambda h: h.count(h.is_listen),
        lambda h: h.count(h.is_listen & h.is_positive),
        lambda h: h.since(h.is_listen & ~h.is_positive),
        lambda h: h.skips_in_a_row(),
        lambda h: h.steadiness(20),
    ):
        assert np.array_equal(fact(summed), fact(whole))
    weights = [history.sums(history.recent_weights(20)) for history in (summed, whole)]
    assert weights[0] == pytest.approx(weights[1], rel=0.01)


def test_dating_collecting_and_planning_hold_no_more_of_a_longer_history(tmp_path, monkeypatch):
    monkeypatch.setattr(taste, "_KEPT_APART", 200)
    monkeypatch.setattr(handover, "_LONGEST_STRETCH", 200)
    monkeypatch.setattr(History.merge, "__defaults__", (200,))

    def peak(count):
        home, card = (Home(tmp_path / f"{name} {count}") for name in ("home", "card"))
        merge(card, (e._replace(kind="skipped") for e in made_up(range(20), count, dated=False)))
        tracemalloc.start()
        try:
            inventory.date_history(card, JUNE)
            collecting.collect_history(home, "player", handover.handovers(card))
            read = collecting.read_player_history(home, np.arange(20), ())
            assert read.listening.total == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(10)  # what is imported or cached on first use
    assert peak(4000) - peak(1000) < 100 * 3000  # an event takes over 200 bytes
