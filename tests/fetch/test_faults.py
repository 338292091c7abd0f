"""A malformed reply is the service's fault, and any other exception is ours."""

import copy
import json

import pytest

from tests.fetch.test_run import membership
from tests.fetch.world import Act
from tonewheel.device.sync_settings import FetchSettings
from tonewheel.sync.fetch import jobs, musicbrainz, replies, search, services
from tonewheel.sync.fetch.transport import FetchError

MALFORMED = "MusicBrainz: the reply has an unexpected form"


@pytest.fixture
def lures(world):
    world.lists("Lures", albums=["Night Tide"])
    world.own("Lures", "Night Tide")


@pytest.mark.parametrize("bug", [TypeError, KeyError, AttributeError, ValueError])
def test_our_own_bug_is_named_as_one_and_not_remembered(world, lures, bug):
    def broken(relations):
        raise bug("oops")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(musicbrainz, "_members", broken)
        for _ in range(3):
            (problem,) = world.fetch().problems
            assert f"a bug in Tonewheel stopped this ({bug.__name__}" in problem.reason
    assert world.fetch().identified == 1


@pytest.mark.parametrize("body", ["<html>", b"\xff\xfe\x00", "[" * 100_000, [], {"artists": [1]}])
def test_a_malformed_reply_is_one_line_and_rests_until_an_upgrade(world, lures, monkeypatch, body):
    for _ in range(2):
        world.musicbrainz.first = [body]
        assert world.fetch().problems == [("Lures", MALFORMED)]
    assert world.fetch().identified == 0
    monkeypatch.setattr(jobs, "code_checksum", lambda *folders: 7)
    assert world.fetch().identified == 1


def distortions(value):
    """`value` with each of its parts in turn left out, or replaced by another kind."""
    yield from (None, 1, 1.5, True, "", "x\ud800", [], [1], {}, {"x": 1})
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            without = copy.copy(value)
            del without[key]
            yield without
            for part in distortions(value[key]):
                changed = copy.copy(value)
                changed[key] = part
                yield changed


class Canned:
    settings = FetchSettings()

    def __init__(self, reply):
        self.reply = reply

    def json(self, service, path, query, schema):
        return replies.parse(json.dumps(self.reply).encode(), schema)


ACT = Act("Lures", albums=["A"], aliases=["L"], relations=[membership("Ann", True, "bass")])
RECORD = ACT.records("release-group")[0] | {"releases": [{"title": "A"}], "secondary-types": ["L"]}
ARTICLE = {
    "title": "Lures",
    "extract": "A band.",
    "pageprops": {"wikibase_item": "Q1"},
    "original": {"source": "x"},
    "extlinks": [{"*": "x"}],
}
WIKI = {
    "entities": {"Q1": {"id": "Q1", "sitelinks": {"enwiki": {"title": "Lures"}}}},
    "query": {"pages": {"1": ARTICLE}},
}
LASTFM = {
    "artist": {
        "name": "Lures",
        "mbid": "m",
        "url": "https://lastfm.test/",
        "bio": {"content": "A band."},
        "tags": {"tag": [{"name": "surf"}]},
    },
    "similarartists": {"artist": [{"name": "Nets"}]},
}
Brainz = musicbrainz.MusicBrainz


@pytest.mark.parametrize(
    ("reply", "read"),
    [
        (ACT.json(), lambda client: Brainz(client).artist("m")),
        ({"artists": [ACT.json()]}, lambda client: Brainz(client).search_artists("Lures")),
        ({"release-groups": [RECORD]}, lambda client: Brainz(client).discography("m")),
        (
            {"release-groups": [RECORD]},
            lambda client: Brainz(client).search_titles("release-group", ["m"], ["A"]),
        ),
        ({"release-group": RECORD}, lambda client: Brainz(client).group_of("m")),
        (WIKI, lambda client: services.wikipedia(client, ["wikidata.org/wiki/Q1"])),
        (
            [{"name": "Nets", "score": 3}],
            lambda client: services.listenbrainz(client, "m"),
        ),
        (LASTFM, lambda client: services.lastfm(client, "m", "Lures").pages),
        ({"results": [{"url": "x"}]}, lambda client: search.search(client, ["Lures"], "", 5)),
    ],
)
def test_no_distorted_reply_looks_like_a_bug(reply, read):
    assert read(Canned(reply))
    refused = 0
    for distorted in distortions(reply):
        try:
            read(Canned(distorted))
        except FetchError:
            refused += 1
    assert refused
