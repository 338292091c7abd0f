import socket
from itertools import pairwise

import pytest

from tests.fetch.network import LOOPBACK
from tests.fetch.world import MEMBER_OF_BAND
from tonewheel.device.errors import TonewheelError
from tonewheel.sync.artists.knowledge import load_knowledge
from tonewheel.sync.artists.store import IMPORTED, Member, Page, PageStore
from tonewheel.sync.fetch.jobs import DAY
from tonewheel.sync.fetch.run import fetch_if_opted_in

NAMES = ["Alpha", "Beta", "Gamma", "Delta", "Omega"]


@pytest.fixture
def five(world):
    for name in NAMES:
        world.lists(name, albums=[f"{name} Rising"])
        world.own(name, f"{name} Rising")


def membership(name, ended, *attributes, direction="backward"):
    about = {"ended": ended, "attributes": attributes, "direction": direction}
    return {"type": "member of band", "type-id": MEMBER_OF_BAND, "artist": {"name": name}, **about}


def test_facts_and_the_article(world):
    members = [
        membership("Ann", True, "original", "guitar"),
        membership("Ann", False, "lead vocals"),
        membership("Bo\x1b", True),
        membership("Some Supergroup", False, direction="forward"),
    ]
    world.lists("Lures", albums=[(f"Opus {n}", 2100 - n) for n in range(130)], relations=members)
    world.own("Lures feat. Bo", "Opus 7")
    world.configure(discography_covers=False)
    world.fetch()
    facts, (page,) = world.facts("Lures"), world.pages("Lures")
    assert facts.tags == ("surf", "pop")
    assert facts.members == (
        Member("Ann", ("guitar", "lead vocals"), True, ("musicbrainz",)),
        Member("Bo\ufffd", (), False, ("musicbrainz",)),
    )
    assert [release.year for release in facts.discography] == list(range(1971, 2101))
    assert page.url == "https://en.wikipedia.org/wiki/Lures_(band)"
    assert page.text == "Lures (band) play surf music.\n== Members ==\nAnn Lee – drums"
    assert "CC BY-SA" in page.credit
    assert (len(page.audio), len(page.images), len(page.video)) == (0, 1, 1)


@pytest.mark.parametrize(
    "page",
    [
        {"missing": ""},
        {"pageprops": {"disambiguation": ""}},
        {"pageprops": {"wikibase_item": "Q1"}},
    ],
)
def test_an_article_about_something_else_is_not_taken(world, page):
    world.lists("Lures")
    world.own("Lures")
    world.wikipedia.first = [{"query": {"pages": {"1": {"title": "L", "extract": "No.", **page}}}}]
    assert (world.fetch().problems, world.pages("Lures")) == ([], [])


def test_rate_limits(world, five):
    def shortest(requests):
        return min(b - a for a, b in pairwise(sorted(request.time for request in requests)))

    assert world.fetch().identified == 5
    assert shortest(world.musicbrainz.requests) == 1
    assert shortest(world.wikidata.requests + world.wikipedia.requests) == 0.5
    assert world.listenbrainz.requests == world.lastfm.requests == world.searxng.requests == []


def test_only_what_is_new_or_expired_is_fetched(world, five):
    world.own("Nobody Knows Us")
    world.fetch()
    again = world.fetch()
    assert (again.requests, again.identified, len(again.unknown)) == (0, 5, 1)
    world.lists("Lures")
    world.own("Lures")
    assert world.fetch().fetched == 1
    world.lists("Nobody Knows Us")
    world.clock.sleep(31 * DAY)
    assert world.fetch().fetched == 1
    world.clock.sleep(60 * DAY)
    assert world.fetch().fetched == 6
    assert world.fetch("beta", again=True).fetched == 1


def test_a_clock_that_jumps_back_blocks_nothing(world, five):
    world.fetch()
    world.clock.now = 1000.0
    world.musicbrainz.requests.clear()
    assert world.fetch().fetched == 5
    assert world.clock.now < 2000


def test_an_interrupted_run_is_resumed(world, five):
    def interrupt(stage, done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        world.fetch(progress=interrupt)
    assert world.fetch().fetched == 3
    assert len(world.wikipedia.requests) == 5


@pytest.mark.parametrize(
    "reply",
    ["<html>Log in", [], {"artists": [{"id": 5}]}, "[" * 100_000, (404, {}, "")],
    ids=["html", "list", "type", "nested", "404"],
)
def test_a_bad_reply_costs_one_artist_until_the_next_run(world, five, reply):
    world.musicbrainz.first = [reply]
    report = world.fetch()
    assert (report.identified, len(report.problems), report.unknown) == (4, 1, [])
    assert world.fetch().identified == 5


def test_artists_that_always_fail_do_not_block_the_rest(world, five):
    def answer(request):
        healthy = not any(name in str(request.query) for name in ("Alpha", "Beta", "Delta"))
        return world.answer_musicbrainz(request) if healthy else (500, {}, "")

    world.musicbrainz.answer = answer
    assert [world.fetch().identified for _ in range(3)] == [0, 0, 2]


def test_an_outage_loses_nothing_and_holds_up_no_other_service(world, five):
    world.fetch()
    world.clock.sleep(100 * DAY)
    world.wikipedia.answer = lambda request: (429, {"Retry-After": "900"}, "")
    report = world.fetch()
    assert report.fetched == 5
    assert "Wikipedia asks for a pause of 15 minutes." in report.down
    assert all(world.pages(name) for name in NAMES)


def test_imported_pages_outlast_a_change_of_identity(world):
    world.lists("Lures")
    world.own("Lures")
    mine = Page("https://mine.test/", "My notes.")
    with PageStore(world.home, write=True) as store:
        store.put_page("Lures", IMPORTED, mine)
    world.fetch()
    world.lists("Lures", "a newcomer")
    world.fetch(again=True)
    assert world.pages("Lures") == [mine]


@pytest.mark.parametrize("trouble", ["no name", "refused"])
def test_with_no_network_it_stops_at_once(world, five, fence, trouble):
    with socket.socket() as closed:
        closed.bind((LOOPBACK, 0))
        fence.ports.add(port := closed.getsockname()[1])
        host = LOOPBACK if trouble == "refused" else "nowhere.test"
        world.configure(musicbrainz_url=f"http://{host}:{port}")
        began = world.clock.now
        report = world.fetch()
    (message,) = report.down
    assert message.startswith("MusicBrainz can't be reached") and "Check the network" in message
    assert (world.clock.now - began, report.unknown, report.problems) == (2, [], [])
    world.configure()
    assert world.fetch().identified == 5


def test_no_other_service_is_tried_once_musicbrainz_is_out_of_reach(world, five):
    world.fetch()
    world.configure(musicbrainz_url="http://nowhere.test")
    report = world.fetch(again=True)
    assert (report.requests, len(report.down), report.identified) == (0, 1, 5)


def test_sync_fetches_only_when_told_to_and_for_a_while(world, five):
    assert fetch_if_opted_in(world.home, clock=world.clock) is None
    assert world.musicbrainz.requests == []
    world.configure(during_sync=True, sync_minutes=0.2)
    with world.home.lock("fetch"):
        assert fetch_if_opted_in(world.home, clock=world.clock) is None
    began = world.clock.now
    assert fetch_if_opted_in(world.home, clock=world.clock).out_of_time
    assert world.clock.now - began <= 12
    reports = [fetch_if_opted_in(world.home, clock=world.clock) for _ in range(2)]
    assert (reports[-1].identified, reports[-1].out_of_time) == (5, False)


def test_a_mistyped_name_is_refused(world, five):
    with pytest.raises(TonewheelError, match="Did you mean 'Gamma'"):
        world.fetch("Gama")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"contact": "me\r\nX: y"}, "plain ASCII"),
        ({"searxng_url": "search.test:8080"}, "must start with http"),
        ({"searxng_url": "http://me:hunter2@search.test"}, "no password"),
        ({"refresh_days": 0}, "above 0"),
        ({"private_hosts": "http://nas.test"}, "host:port"),
        ({"mbids": {"Lures": "Q1"}}, "no MusicBrainz ID"),
        ({"lastfm_kye": "hunter2"}, "Did you mean 'lastfm_key'"),
    ],
)
def test_bad_settings_are_named(world, changes, message):
    world.configure(**changes)
    with pytest.raises(TonewheelError, match=message) as caught:
        world.fetch()
    assert "hunter2" not in str(caught.value)


def test_knowledge_is_drawn_from_what_was_fetched(world, five):
    world.fetch()
    assert len(load_knowledge(world.home)) == 5
