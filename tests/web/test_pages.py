"""The artists' and players' pages, in Chromium."""

import time
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.web.world import MARKUP, track_named
from tonewheel.device.history.log import Event, History
from tonewheel.device.library.catalogue import Library
from tonewheel.device.wheel.model import load_wheel

VIEWS = ("artist", "artists", "artist/network", "artist/fans", "artist/sunburst")


def follow(tab, name):
    """By keyboard."""
    tab.get_by_role("link", name=name).first.press("Enter")


def test_empty_states_name_the_command(tab):
    for path, command in {
        "/": "tonewheel scan FOLDER",
        "/search?q=a": "tonewheel scan FOLDER",
        "/artists": "tonewheel-sync artists fetch",
        "/genres": "tonewheel-sync artists import FILE",
        "/players": "tonewheel-sync run TARGET",
    }.items():
        tab.goto(path)
        expect(tab.locator("main")).to_contain_text(command)


def test_a_misspelt_name_leads_to_the_artists_page_and_on_by_a_term(full, tab):
    tab.goto("/genres")
    tab.get_by_role("searchbox").fill("iorn vulture")
    tab.locator(".artists a").first.press("Enter")
    expect(tab.locator("h1")).to_have_text("Iron Vulture")
    expect(tab.locator(".heading")).to_contain_text("prototypicality 1.00")
    expect(tab.locator(".artists a").first).to_contain_text("metal")
    expect(tab.locator(".facts li", has_text="Ada Stone")).to_contain_text("drums")
    expect(tab.locator(".facts li", has_text="review0")).to_contain_text("A. Critic, CC BY")
    expect(tab.locator(".albums li")).to_have_count(2)
    tab.get_by_role("button", name="Owned First Light").click()
    expect(tab.locator("#bar-artist")).to_have_text("Iron Vulture")
    follow(tab, "thrash metal")
    expect(tab.locator("h1")).to_have_text("thrash metal")
    expect(tab.locator(".artists")).to_contain_text("Grave Anvil")


def test_the_browsers_list_follows_its_sliders(full, tab):
    tab.goto("/artists")
    tab.get_by_label("Start from another artist").fill("grave anvl")
    tab.keyboard.press("Enter")
    expect(tab.locator("main")).to_contain_text("Did you mean Grave Anvil")
    follow(tab, "Grave Anvil")
    expect(tab.locator("h1")).to_have_text("More like Grave Anvil")
    expect(tab.locator(".tabs [aria-current]")).to_have_text("Browse")
    tab.get_by_label("Weight").press("End")
    expect(tab.locator(".artists a").first).to_contain_text("metal")
    for slider in tab.locator(".mixer label").all():
        slider.locator("input").press("End" if "reggae" in slider.inner_text() else "Home")
    expect(tab.locator(".artists a").first).to_contain_text("reggae")
    expect(tab.locator(".artists")).not_to_contain_text("Mango Prophets")
    tab.get_by_label("In my library").press("ArrowRight")
    expect(tab.locator(".artists")).to_contain_text("Mango Prophets")


def test_the_ring_leads_to_the_network_and_the_fans(full, tab):
    tab.goto("/genres")
    expect(tab.locator("#graph .prototype")).to_have_count(4)
    tab.get_by_label("Neighbours").press("Home")
    expect(tab.locator("#graph line")).to_have_count(4)
    follow(tab, "Blue Lantern")
    follow(tab, "Network")
    expect(tab.locator("#graph .root")).to_contain_text("Blue Lantern")
    follow(tab, "Velvet Fifths")
    expect(tab.locator("#graph .root")).to_contain_text("Velvet Fifths")
    follow(tab, "Circled fans")
    expect(tab.locator("#graph .mutual").first).to_contain_text("Velvet Fifths")


def test_the_sunburst_leads_to_pages_and_their_media(full, tab):
    tab.goto("/artist/sunburst?name=Iron Vulture")
    expect(tab.locator("#passages h2")).to_have_text("10 pages")
    tab.locator(".depth-1", has_text="ballad").press("Enter")
    expect(tab.locator("#passages h2")).to_have_text("3 pages with ballad")
    expect(tab.locator(".depth-1", has_text="ballad")).to_be_focused()
    expect(tab.locator("mark:visible")).to_have_text(["ballad"] * 3)
    follow(tab, "Video")
    expect(tab.locator(".height")).to_have_count(0)
    follow(tab, "Images")
    expect(tab.locator(".depth-1", has_text="ballad")).to_contain_text("2 links to images")
    expect(tab.get_by_role("link", name="1.jpg")).to_have_attribute(
        "href", "https://example.org/1.jpg"
    )


def test_markup_stays_text_and_no_page_outgrows_a_phone(full, card, tab):
    tab.set_viewport_size({"width": 360, "height": 700})
    with Library(full) as library:
        track = next(track for track in library.present() if track.tags.title == MARKUP)
    text = quote(MARKUP)
    paths = [f"/?at={load_wheel(full).position(track.id)}", f"/search?q={text}", f"/term?q={text}"]
    paths += [f"/{view}?name={text}&layer=video" for view in VIEWS]
    paths += [
        "/artist?name=Iron Vulture",
        "/genres",
        f"/player?id={text}",
        "/player?id=Kitchen&q=img",
    ]
    for path in paths:
        tab.goto(path)
        expect(tab.locator("#hub-title" if "?at" in path else "main")).to_contain_text(MARKUP)
        expect(tab.locator("#injected, a[href^=javascript]")).to_have_count(0)
        assert tab.evaluate("document.documentElement.scrollWidth") == 360, path


def test_tab_reaches_every_control(card, tab):
    unreached = """[...document.querySelectorAll("a[href], button, input, select, canvas")]
        .filter((each) => each.checkVisibility() && each.type !== "radio" && !each.reached)
        .map((each) => each.outerHTML)"""
    tab.add_init_script("addEventListener('focusin', (event) => (event.target.reached = true))")
    for path, last in {
        "/": "#ahead-3",
        "/genres": "#graph",
        "/player?id=Kitchen": ".tally",
    }.items():
        tab.goto(path)
        expect(tab.locator(last)).to_be_visible()
        for _ in range(len(tab.evaluate(unreached)) + 3):
            tab.keyboard.press("Tab")
        assert tab.evaluate(unreached) == []


def test_a_player_is_pinned_banned_and_synced(full, card, tab):
    with Library(card) as library, History(card, write=True) as history:
        held = {track.id: track for track in library.present()}
        unwanted, *others = held.values()
        kinds = ("skipped", "finished", "finished", "finished")
        history.merge(
            Event(1, n, n + 1, others[n].id, kind, 3, time.time()) for n, kind in enumerate(kinds)
        )
    songs = (track_named(full, f"jazz song {number:02}") for number in range(12))
    wanted = next(track for track in songs if track.id not in held)
    tab.goto("/players")
    follow(tab, "Kitchen")
    expect(tab.locator("#held li")).to_have_count(8)
    tab.locator(f"#ban-held-{unwanted.id}").press("Enter")
    expect(
        tab.locator("#forecast li", has=tab.locator(f"#ban-removed-{unwanted.id}"))
    ).to_contain_text("banned")
    expect(tab.locator(f"#ban-held-{unwanted.id}")).to_be_focused()
    tab.get_by_label("Find any track").fill(wanted.tags.title)
    expect(tab.locator("#held li")).to_have_count(1)
    tab.locator(f"#pin-held-{wanted.id}").click()
    expect(tab.locator("#forecast li", has_text=wanted.tags.title)).to_contain_text("pinned")
    tab.get_by_role("button", name="Sync now").click()
    expect(tab.locator("output")).to_contain_text("stayed")
    expect(tab.locator(".skips")).to_contain_text("1 of 4 skipped")
    with Library(card) as library:
        assert [track.id for track in library.tracks([wanted.id, unwanted.id])] == [wanted.id]
    tab.get_by_label(f"Unpin {wanted.label}").click()
    expect(tab.locator(".chips")).to_have_count(0)


@pytest.mark.usefixtures("full")
def test_the_sections_fit_a_small_phone(tab):
    tab.set_viewport_size({"width": 360, "height": 700})
    tab.goto("/search")
    off_centre = """(link) => {
        const text = new Range();
        text.selectNodeContents(link);
        const [inner, outer] = [text, link].map((each) => each.getBoundingClientRect());
        return Math.abs(inner.left + inner.right - outer.left - outer.right) / 2;
    }"""
    assert max(link.evaluate(off_centre) for link in tab.locator("#sections a").all()) < 1
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
