import pytest

from tonewheel.sync.artists.titles import is_distinctive
from tonewheel.sync.fetch.wanted import mentions, words


@pytest.fixture
def namesakes(world):
    world.lists("Nirvana Revival", albums=["Nevermind"])
    return (
        world.lists("Nirvana", "US", ["Nevermind", "Greatest Hits"], ["Polly", "Lithium"]),
        world.lists("Nirvana", "UK", ["Local Anaesthetic", "Nirvana"], ["Tiny Goddess", "Lithium"]),
    )


@pytest.mark.parametrize(
    ("tracks", "expected"),
    [
        ([("NEVERMIND (Deluxe Edition)", "a")], 0),
        ([("Local Anaesthetic", "a"), ("Greatest Hits", "b")], 1),
        ([("", "Tiny Goddess")], 1),
        ([("", "Polly"), ("", "Lithium")], 0),
        ([("", "Lithium")], None),
        ([("Greatest Hits", "Intro")], None),
        ([("Nirvana", "a")], None),
        ([("Never", "Tiny")], None),
        ([("Nevermind", "a"), ("Local Anaesthetic", "b")], None),
    ],
)
def test_namesakes_are_told_apart_by_titles_or_left_unknown(world, namesakes, tracks, expected):
    for album, title in tracks:
        world.own("Nirvana", album, title)
    report = world.fetch()
    if expected is None:
        ((name, reason),) = report.unknown
        assert name == "Nirvana" and all(act.mbid in reason for act in namesakes)
        assert (world.facts("Nirvana").mbid, world.pages("Nirvana")) == ("", [])
    else:
        assert world.facts("Nirvana").mbid == namesakes[expected].mbid
        assert [page.title for page in world.pages("Nirvana")] == [namesakes[expected].article]


def test_an_mbid_in_the_tags_needs_no_search(world, namesakes):
    world.own("Nirvana", "Nevermind", artist_mbid=namesakes[1].mbid.upper())
    world.fetch()
    assert world.facts("Nirvana").mbid == namesakes[1].mbid
    assert "/ws/2/artist" not in world.musicbrainz.paths


def test_two_namesakes_in_the_tags_leave_the_name_unknown(world, namesakes):
    for act in namesakes:
        world.own("Nirvana", artist_mbid=act.mbid)
    assert "the tags give this name to 2 artists" in world.fetch().unknown[0].reason


@pytest.mark.parametrize("mbid", ["another's", "0" * 8 + "-0000" * 3 + "-" + "0" * 12, "../x"])
def test_a_wrong_mbid_in_the_tags_is_not_believed(world, namesakes, mbid):
    mbid = world.lists("Lures").mbid if mbid == "another's" else mbid
    world.own("Nirvana", "Nevermind", artist_mbid=mbid)
    world.fetch()
    assert world.facts("Nirvana").mbid == namesakes[0].mbid


@pytest.mark.parametrize(("album", "taken"), [("", True), ("Lures", True), ("Our Garage", False)])
def test_a_well_known_only_bearer_is_taken_unless_the_albums_differ(world, album, taken):
    world.lists("Lures", albums=["Tape", "Lures"])
    world.own("Lures", album)
    assert world.fetch().identified == taken


@pytest.mark.parametrize(("genre", "taken"), [("", False), ("Polka", False), ("Surf Rock", True)])
def test_a_famous_name_alone_is_not_enough(world, genre, taken):
    world.lists("Lures", albums=["Tape"])
    world.own("Lures", genre=genre)
    assert world.fetch().identified == taken


OBSCURE, FAMOUS = 2, 40


@pytest.mark.parametrize(
    ("votes", "titles", "taken"),
    [
        (OBSCURE, ["Track 1"], False),
        (OBSCURE, ["Our Garage"], False),
        (OBSCURE, ["Dizzy (Official Video) [HD]"], True),
        (OBSCURE, ["Home", "Our Garage", "Mum's Van"], False),
        (OBSCURE, ["Home", "Home (Live)", "Our Garage", "Mum's Van"], False),
        (OBSCURE, ["Home", "Dizzy", "Our Garage", "Mum's Van"], True),
        (FAMOUS, ["Track 1", "Track 2", "Song 3"], True),
        (FAMOUS, ["Our Garage"], False),
        (FAMOUS, ["Home", "Our Garage", "Mum's Van"], False),
    ],
)
def test_a_local_band_is_not_taken_for_its_only_namesake(world, votes, titles, taken):
    world.lists("Lures", albums=["Tape"], songs=["Home", "Dizzy (live)"], votes=votes)
    for title in titles:
        world.own("Lures", title=title)
    report = world.fetch()
    assert (report.identified, len(report.unknown)) == (taken, not taken)
    assert len(world.pages("Lures")) == taken


def test_more_songs_can_undo_an_identity(world):
    world.lists("Lures", songs=["Dizzy"])
    world.own("Lures")
    assert world.fetch().identified == 1
    world.own("Lures", title="Our Garage")
    assert (world.fetch().identified, world.pages("Lures")) == (0, [])


@pytest.mark.parametrize(
    ("votes", "paths", "taken"),
    [
        (FAMOUS, ["Lures/Tape/01.mp3"], True),
        (FAMOUS, ["Lures - Dizzy.mp3"], True),
        (FAMOUS, ["Lures/New folder/01.mp3"], False),
        (FAMOUS, ["Lures/Home.mp3", "Lures/Trout.mp3", "Lures/Pike.mp3"], False),
        (OBSCURE, ["Lures/Tape/01.mp3"], False),
        (OBSCURE, ["Lures/Home.mp3"], False),
        (OBSCURE, ["Lures/Tape/01 Dizzy.mp3"], True),
        (OBSCURE, ["Lures - Dizzy.mp3", "Lures - Home.mp3"], True),
    ],
)
def test_a_guessed_name_needs_two_titles_or_fame_and_one(world, votes, paths, taken):
    world.lists("Lures", albums=["Tape"], songs=["Home", "Dizzy"], votes=votes)
    for path in paths:
        world.own("", title="", path=path)
    report = world.fetch()
    assert (report.artists, report.identified) == (1, taken)


@pytest.mark.parametrize("name", ["AC/DC", "!!!", 'The "5" Royales\\', "a&b=c#d", "坂本龍一"])
def test_a_name_stays_text_in_the_query(world, name):
    act = world.lists("Another Name", aliases=[name])
    world.own(name)
    world.fetch()
    assert world.facts(name).mbid == act.mbid


def test_the_settings_correct_an_artist_or_withdraw_it(world, namesakes):
    world.own("Nirvana", "Nevermind")
    world.fetch()
    world.configure(mbids={"nirvana": f"https://musicbrainz.org/artist/{namesakes[1].mbid}"})
    world.fetch()
    assert [page.title for page in world.pages("Nirvana")] == ["Nirvana (UK)"]
    world.configure(mbids={"Nirvana": ""})
    report = world.fetch()
    assert (report.requests, report.unknown, world.pages("Nirvana")) == (0, [], [])


def test_titles():
    assert is_distinctive("1984", "Van Halen")
    assert not any(
        is_distinctive(t, "The Who") for t in ["The Best of The Who", "Who", "Track 07", ""]
    )
    assert mentions(words("On BJÖRK’s tour with Simon & Garfunkel"), ["Simon and Garfunkel"])
    assert mentions(words("これは坂本龍一の曲"), ["坂本龍一"])
    assert not mentions(words("their failures"), ["Lures", "!!!"])
