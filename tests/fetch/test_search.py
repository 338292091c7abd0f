import pytest

from tonewheel.sync.fetch.jobs import DAY

PROSE = "The guitars shimmer, and the drums keep a lazy pace from the first bar to the last. " * 4


def review(text, extra=""):
    return (
        "<html><head><title>A review</title><script>track()</script></head><body>"
        '<nav><a href="/">Home</a> <a href="/shop">Shop</a></nav>'
        f"<article><p>{text}</p><p>{PROSE}</p>{extra}</article><footer>Cookies</footer></body></html>"
    )


@pytest.fixture
def publish(world):
    def files(**pages):
        world.files.update({f"/{name}": page for name, page in pages.items()})
        world.results += [f"/{name}" for name in pages]

    world.configure(searxng_url=world.searxng.url, discography_covers=False)
    return files


def found(world, name="Lures"):
    return {p.url.rpartition("/")[2]: p for p in world.pages(name) if p.url.startswith("http:")}


def test_pages_give_their_main_text_and_links(world, publish):
    world.lists("Lures")
    world.own("Lures")
    media = '<img src="live.JPG"><a href="/a.mp3?x=1">Hear</a><a href="javascript:b.mp3">it</a>'
    legacy = review("Lures à Paris").replace("<head>", '<head><meta charset="windows-1252">')
    publish(
        good=review("Lures are from Seattle.", media),
        mirror=review("Lures are from Seattle.", media),
        legacy=(200, {"Content-Type": "text/html"}, legacy.encode("cp1252")),
        other=review("Nothing but failures."),
        pdf=(200, {"Content-Type": "application/pdf"}, review("Lures in print.")),
        empty="",
        deep="<div>" * 20_000,
        wide=review("Lures and more.", "<br>" * 40_000),
        huge=review("Lures at length.", "x" * 3_000_000),
        gone=None,
    )
    assert world.fetch().problems == []
    pages = found(world)
    assert set(pages) == {"good", "legacy"}
    assert "à Paris" in pages["legacy"].text
    page = pages["good"]
    assert page.text.startswith("Lures are from Seattle.\nThe guitars")
    assert not any(word in page.text for word in ("Shop", "Cookies", "track()"))
    assert (page.audio, page.images) == (
        (f"{world.site.url}/a.mp3?x=1",),
        (f"{world.site.url}/live.JPG",),
    )
    assert world.searxng.requests[0].query["q"] == '"Lures" music review'
    assert world.fetch().requests == 0


@pytest.mark.parametrize("listed", [True, False])
def test_a_name_that_others_may_share_needs_a_title_on_the_page(world, publish, listed):
    if listed:
        world.lists("Lures", "Seattle trio", ["No Pressure"])
    world.own("Lures", "No Pressure")
    publish(band=review("Lures return with No Pressure."), fishing=review("Lures for trout."))
    world.fetch()
    assert set(found(world)) == {"band"}
    world.configure(searxng_url=world.searxng.url, mbids={"Lures": ""})
    assert (world.fetch().requests, world.pages("Lures")) == (0, [])


def test_an_ambiguous_name_is_not_searched_for(world, publish):
    world.lists("Lures", "one")
    world.lists("Lures", "another")
    world.own("Lures", "No Pressure")
    world.fetch()
    assert world.searxng.requests == []


def test_a_result_cannot_lead_to_the_user_s_own_services(world, publish):
    world.lists("Lures")
    world.own("Lures")
    world.results = [f"{world.searxng.url}/config"]
    world.fetch()
    assert set(world.searxng.paths) == {"/search"}


def test_an_instance_without_json_is_named_once(world, publish):
    for name in ("Lures", "Alpha"):
        world.lists(name)
        world.own(name)
    world.searxng.answer = lambda request: (403, {}, "Forbidden")
    (message,) = world.fetch().down
    assert "Add 'json'" in message
    assert len(world.searxng.requests) == 1


@pytest.mark.parametrize("outage", ["one page", "the site", "the engines"])
def test_an_outage_loses_no_page(world, publish, outage):
    world.lists("Lures")
    world.own("Lures")
    publish(a=review("Lures, one."), b=review("Lures, two."))
    world.fetch()
    world.clock.sleep(100 * DAY)
    if outage == "the engines":
        world.searxng.first = [{"results": [], "unresponsive_engines": [["one", "timeout"]]}]
    world.files["/a" if outage == "one page" else "/robots.txt"] = (503, {}, "")
    assert len(world.fetch().problems) == (outage != "one page")
    assert set(found(world)) == {"a", "b"}
