import pytest
from PIL import Image

from tests.covers.pictures import colour_of, disc, encoded, picture
from tests.fetch.network import redirect
from tests.fetch.world import mbid_of
from tonewheel.sync.covers.lookup import CoverStore, cover_for, release_cover
from tonewheel.sync.fetch.jobs import DAY


def shown(world, album):
    return colour_of(cover_for(world.home, album))


def test_the_archive_by_release_or_title(world):
    act = world.lists("Lures", albums=["Tape", "Dizzy", "Vacant", "Unowned"])
    world.art = {mbid_of(act.mbid, title): "red" for title in ("Tape", "Dizzy", "Unowned")}
    world.art[mbid_of("edition")] = "green"
    albums = [
        world.own("Lures", "Tape (Deluxe Edition)"),
        world.own("Lures", "Dizzy", album_mbid=mbid_of("edition")),
        world.own("Lures", "Vacant"),
        world.own("Lures", "Tap"),
    ]
    report = world.fetch()
    assert [shown(world, album) for album in albums] == ["red", "green", None, None]
    assert colour_of(release_cover(world.home, mbid_of(act.mbid, "Unowned"))) == "red"
    assert (report.covers, report.problems, world.fetch().requests) == (5, [], 0)
    (world.home.path / CoverStore.FILE).unlink()
    assert world.fetch().covers == 5
    world.art[mbid_of(act.mbid, "Vacant")] = "blue"
    world.clock.sleep(100 * DAY)
    assert world.fetch().covers == 2
    assert shown(world, albums[2]) == "blue"


def test_an_album_with_its_own_art_is_not_asked_about(world, tmp_path):
    act = world.lists("Lures", albums=["Tape"])
    world.art[mbid_of(act.mbid, "Tape")] = "red"
    world.configure(discography_covers=False)
    album = world.own("Lures", "Tape", path="Tape/1.mp3")
    (folder := tmp_path / "music/Tape").mkdir(parents=True)
    (folder / "1.mp3").touch()
    (folder / "cover.png").write_bytes(picture("blue"))
    world.fetch()
    assert (shown(world, album), world.coverartarchive.requests) == ("blue", [])


@pytest.mark.parametrize(("year", "expected"), [(2001, "green"), (0, None)])
def test_records_of_one_title_are_told_apart_by_year(world, year, expected):
    act = world.lists("Weezer", albums=[("Weezer", 1994), ("Weezer", 2001)])
    world.art = dict(
        zip((mbid_of(act.mbid, a) for a in act.albums), ["blue", "green"], strict=True)
    )
    album = world.own("Weezer", "Weezer", year=year)
    world.fetch()
    assert shown(world, album) == expected


def test_a_cover_goes_with_the_identity_that_brought_it(world):
    act, other = world.lists("Lures", albums=["Tape"]), world.lists("Lures", "another")
    world.art[mbid_of(act.mbid, "Tape")] = "red"
    album = world.own("Lures", "Tape")
    world.fetch()
    assert shown(world, album) == "red"
    world.configure(mbids={"Lures": other.mbid})
    world.fetch()
    assert shown(world, album) is None


@pytest.mark.parametrize("reply", ["<html>", redirect("http://gone.test/a.jpg")])
def test_one_bad_image_costs_one_cover(world, reply):
    act = world.lists("Lures", albums=["Dizzy", "Tape"])
    world.art = {mbid_of(act.mbid, title): "red" for title in act.albums}
    usual, bad = world.coverartarchive.answer, mbid_of(act.mbid, "Dizzy")
    world.coverartarchive.answer = lambda request: reply if bad in request.path else usual(request)
    world.own("Lures")
    report = world.fetch()
    assert (report.covers, [each.subject for each in report.problems]) == (1, ["Dizzy"])


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('<img src="blue"><div><img src="red"><p>Tape</p></div>', "red"),
        ('<img src="wide" alt="Tape"><img src="disc" alt="Tape"><img src="red" alt="Tape">', "red"),
        ('<ul><li><img src="red"><b></b><i></i><b>Tape</b><li><img src="blue">Dizzy</ul>', "red"),
        ('<ul><li><img src="gone">Tape<li><img src="blue">Dizzy</ul>', None),
        ('<img src="blue" alt="Lures">', None),
    ],
)
def test_pages_are_the_last_resort(world, body, expected):
    world.configure(searxng_url=world.searxng.url)
    world.lists("Lures", albums=["Tape"])
    album = world.own("Lures", "Tape")
    world.results = ["/other", "/page"]
    world.files = {
        "/other": '<h1>Another Band</h1><img src="blue" alt="Tape">',
        "/page": f"<h1>Lures</h1>{body}",
        "/red": picture("red"),
        "/blue": picture("blue"),
        "/wide": picture("green", (400, 200)),
        "/disc": encoded(disc(Image.new("RGB", (300, 300), "yellow"))),
    }
    world.fetch()
    assert world.searxng.requests[-1].query["q"] == '"Lures" "Tape" cover'
    assert shown(world, album) == expected
