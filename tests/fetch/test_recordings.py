"""Replies that the real services gave."""

import json
import logging

import pytest

from tests.covers.pictures import colour_of
from tests.support.needs import shared
from tonewheel.sync.covers.lookup import cover_for

KEY = "0123secret4567"
U2 = "a3cb23fc-acd3-4ce0-8f36-1e5aa6a18432"
NO_RELEASES = {"release-groups": []}


def recorded(name):
    return json.loads(shared(f"api/{name}.json").read_bytes())


def test_a_search_and_a_person_s_relations(world):
    world.own("Leonard Norman Cohen", genre="Folk")
    replies = [recorded(f"musicbrainz/artist_{n}") for n in ("search", "lookup_artist_rels_1")]
    world.musicbrainz.first = [*replies, NO_RELEASES]
    assert world.fetch().problems == []
    facts = world.facts("Leonard Norman Cohen")
    assert (facts.mbid, facts.members) == ("65314b12-0e08-43fa-ba33-baaa7b874c15", ())


def test_a_member_of_a_band_has_no_members(world):
    reply = recorded("musicbrainz/artist_lookup_artist_rels_2")
    world.own("Mary Hopkin", artist_mbid=reply["id"])
    world.musicbrainz.first = [reply, NO_RELEASES]
    assert (world.fetch().identified, world.facts("Mary Hopkin").members) == (1, ())


def test_titles_and_a_discography(world):
    lures = recorded("musicbrainz/artist_lookup")
    world.own("Lures", "There’s No Pressure")
    world.musicbrainz.first = [
        {"artists": [world.lists("Lures", "another").json(), lures]},
        recorded("musicbrainz/release_group_search"),
        lures,
        recorded("musicbrainz/release_group_browse"),
    ]
    world.fetch()
    facts = world.facts("Lures")
    assert facts.mbid == lures["id"]
    assert [(each.year, each.title, each.kind) for each in facts.discography[-2:]] == [
        (2014, "Tape", "album"),
        (2017, "There's No Pressure", "album"),
    ]


def test_a_wikidata_item_without_an_english_article(world):
    nirvana = recorded("musicbrainz/artist_lookup_url_rels")
    world.own("Nirvana", artist_mbid=nirvana["id"])
    world.musicbrainz.first = [nirvana, NO_RELEASES]
    world.wikidata.first = [recorded("wikimedia/wikidata_wbgetentities")]
    assert world.fetch().problems == []
    assert world.wikidata.requests[0].query["ids"] == "Q11649"
    assert world.wikipedia.requests == []


def test_a_release_without_art_takes_its_group_s(world):
    release = recorded("musicbrainz/picard_release")
    album = world.own("Various Artists", "The Dark Side of the Moon", album_mbid=release["id"])
    world.musicbrainz.first = [release]
    world.art[release["release-group"]["id"]] = "blue"
    world.fetch()
    assert colour_of(cover_for(world.home, album)) == "blue"


@pytest.fixture
def u2(world):
    world.own("U2", artist_mbid=U2)
    world.musicbrainz.first = [{"id": U2, "name": "U2"}, NO_RELEASES]
    world.configure(listenbrainz=True, lastfm_key=KEY)


def test_listening_services(world, u2):
    world.listenbrainz.first = [recorded("listenbrainz/labs.similar-artists")]
    world.lastfm.first = [recorded(f"lastfm/artist.{n}") for n in ("getinfo", "getsimilar")]
    world.fetch()
    assert world.fetch().requests == 0
    facts, (page,) = world.facts("U2"), world.pages("U2")
    assert facts.similar == ("Michael Jackson", "Passengers", "a-ha", "INXS")
    assert facts.tags[:2] == ("rock", "classic rock")
    assert page.text.endswith("pela sua magnitude.")


@pytest.mark.parametrize("trouble", ["placeholder", "namesakes"])
def test_lastfm_s_page_for_somebody_else_is_ignored(world, u2, trouble):
    reply = recorded("lastfm/artist.getinfo" + (".unknown" if trouble == "placeholder" else ""))
    if trouble == "namesakes":
        reply["artist"]["bio"]["content"] = "There are at least three bands called U2: 1) ..."
    world.lastfm.first = [reply]
    assert world.fetch().problems == []
    assert (world.facts("U2").tags, world.pages("U2")) == ((), [])


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ({"error": 10, "message": f"Invalid API key {KEY}"}, "Check 'lastfm_key'"),
        ((403, {}, {"error": 10}), "Check 'lastfm_key'"),
        ({"error": 29}, "asks for a pause"),
        ({"error": 8, "message": KEY}, "error 8"),
        ((500, {}, KEY), "status 500"),
        ((302, {"Location": f"/2.0/?api_key={KEY}"}, ""), "redirects"),
        (lambda stream: stream.write(f"{KEY}\r\n".encode()), "garbled"),
    ],
)
def test_the_key_reaches_no_message_log_or_file(world, u2, caplog, reply, message):
    caplog.set_level(logging.DEBUG)
    world.lastfm.answer = lambda request: reply
    report = repr(world.fetch())
    assert world.lastfm.requests[0].query["api_key"] == KEY
    assert message in report.replace("\\'", "'")
    assert KEY not in report + caplog.text
    holders = [f for f in world.home.path.rglob("*.*") if KEY.encode() in f.read_bytes()]
    assert holders == [world.home.settings_file]
