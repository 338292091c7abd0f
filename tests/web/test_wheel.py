"""The front page and its sound, in Chromium."""

import pytest
from playwright.sync_api import expect

from benchmarks.support.homes import synthetic_home
from tests.support.audio import write_song
from tests.web.serving import until
from tests.web.world import FORMATS, track_named
from tonewheel.device.scan.run import scan
from tonewheel.device.wheel.model import load_wheel

AUDIO = "document.querySelector('audio')"


@pytest.fixture
def dial(full, tab):
    tab.goto("/?at=20")
    expect(tab.locator("#dial")).to_have_attribute("aria-valuenow", "20")
    return tab.locator("#dial")


def sounding(tab, track):
    until(tab, f"{AUDIO}.currentSrc.includes('{track}') && {AUDIO}.played.length")


def rests_at(dial, home, position):
    expect(dial).to_have_attribute("aria-valuenow", str(position))
    sounding(dial.page, load_wheel(home).ids[position])


def point(dial, x, y):
    """In radii from the dial's centre."""
    box = dial.bounding_box()
    return box["x"] + box["width"] * (1 + x) / 2, box["y"] + box["height"] * (1 + y) / 2


def swipe(dial, *moves):
    session = dial.page.context.new_cdp_session(dial.page)
    kinds = ["touchStart", *["touchMove"] * (len(moves) - 1), "touchEnd"]
    for kind, fingers in zip(kinds, [*moves, []], strict=True):
        points = [dict(zip("xy", point(dial, *at), strict=True)) for at in fingers]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


def test_keys_scroll_and_drag_turn_the_wheel_with_sound(full, tab, dial):
    wheel = load_wheel(full)
    tab.keyboard.press("ArrowRight")
    rests_at(dial, full, 21)
    tab.keyboard.press("Shift+ArrowRight")
    rests_at(dial, full, border := wheel.regions_at(21)[0].stop % len(wheel))
    tab.mouse.move(*point(dial, 0.8, 0))
    tab.mouse.down()
    for x, y in ((0, -0.8), (-0.8, 0)):
        tab.mouse.move(*point(dial, x, y))
    tab.mouse.up()
    rests_at(dial, full, opposite := (border + len(wheel) // 2) % len(wheel))
    tab.mouse.wheel(0, 120)
    rests_at(dial, full, (opposite + 1) % len(wheel))
    tab.keyboard.press("Space")
    until(tab, f"{AUDIO}.paused")


def test_a_finger_turns_and_two_zoom(full, tab, dial):
    swipe(dial, [(0.8, 0)], [(0, -0.8)], [(-0.8, 0)])
    size = len(load_wheel(full))
    rests_at(dial, full, (20 + size // 2) % size)
    swipe(dial, [(-0.4, 0.6), (0.4, 0.6)], [(-0.8, 0.6), (0.8, 0.6)])
    swipe(dial, [(0, -0.8)], [(0.8, 0)], [(0, 0.8)], [(-0.8, 0)], [(0, -0.8)])
    rests_at(dial, full, 20)  # at twice the size, a full turn is half the wheel


def test_regions_split_as_the_wheel_is_zoomed(home, tab, tmp_path):
    wheel = load_wheel(synthetic_home(home.path, 600, [write_song(tmp_path / "song.flac")]))
    path = max((wheel.regions_at(region.start) for region in wheel.regions()), key=len)
    outer, inner = path[0], path[-1]
    assert inner.size < outer.size
    tab.goto(f"/?at={outer.start}")
    expect(tab.locator("#branches b")).to_have_text(["Everything", *(each.name for each in path)])
    dial = tab.locator("#dial")
    dial.press("PageDown")
    rests_at(dial, home, outer.stop % len(wheel))
    dial.press("PageUp")
    rests_at(dial, home, outer.start)
    tab.locator(f"#zoom-{len(path)}").click()
    dial.press("PageDown")
    rests_at(dial, home, inner.stop % len(wheel))


def test_every_format_plays_and_seeks_from_a_search(full, tab):
    tab.goto("/")
    tab.keyboard.press("/")
    tab.keyboard.type("sampler")
    for title in FORMATS:
        tab.locator(".tracks").get_by_role("button", name=title).click()
        sounding(tab, track_named(full, title).id)
        assert tab.evaluate(f"{AUDIO}.duration") == pytest.approx(4, abs=0.15), title
        tab.get_by_label("Time").fill("3")
        until(
            tab, f"{AUDIO}.currentTime > 3 && {AUDIO}.played.start({AUDIO}.played.length - 1) > 2"
        )


def test_music_goes_on_between_pages_and_along_the_wheel(full, tab, dial):
    tab.keyboard.press("Enter")
    rests_at(dial, full, 20)
    tab.get_by_role("link", name="Genres").click()
    expect(tab.locator("h1")).to_have_text("The ring of genres")
    first = tab.locator("#bar-title").text_content()
    tab.evaluate(f"{AUDIO}.currentTime = {AUDIO}.duration - 0.001")
    expect(tab.locator("#bar-title")).not_to_have_text(first)
    tab.go_back()
    tab.get_by_label("Previous").click()
    rests_at(dial, full, 20)


def test_keys_work_after_a_click_and_a_pinch_on_the_cover_zooms_the_wheel(full, tab, dial):
    tab.locator("#hub-play").click()
    rests_at(dial, full, 20)
    tab.get_by_label("Like", exact=True).click()
    tab.keyboard.press("ArrowRight")
    rests_at(dial, full, 21)
    tab.get_by_label("Zoom out").click()
    tab.keyboard.press("Space")
    until(tab, f"{AUDIO}.paused")
    swipe(dial, [(-0.08, -0.1), (0.08, -0.1)], [(-0.2, -0.1), (0.2, -0.1)], [(-0.5, 0), (0.5, 0)])
    assert tab.evaluate("visualViewport.scale") == 1
    swipe(dial, [(0.8, 0)], [(0, -0.8)], [(-0.8, 0)])
    rests_at(dial, full, 21 + 11)  # at full zoom, a lap is 22 tracks


def test_the_hub_shows_what_sounds_after_back_and_on_a_new_wheel(full, tab, dial, tmp_path):
    dial.press("ArrowRight")
    rests_at(dial, full, 21)
    track = int(load_wheel(full).ids[21])
    tab.get_by_role("link", name="Genres").click()
    expect(tab.locator("h1")).to_have_text("The ring of genres")
    tab.go_back()
    rests_at(dial, full, 21)
    for seed in range(4):
        write_song(tmp_path / f"more/{seed}.flac", seed, 200 + seed, 4)
    scan(full, tmp_path / "more", jobs=1)
    expect(dial).to_have_attribute("aria-valuemax", str(len(load_wheel(full)) - 1))
    rests_at(dial, full, load_wheel(full).position(track))
    expect(tab.locator("#hub-title")).to_have_text(tab.locator("#bar-title").text_content())


def test_back_returns_to_the_place_in_a_list(full, tab):
    tab.goto("/search?q=song")
    link = tab.locator(".tracks a").last
    link.scroll_into_view_if_needed()
    place = tab.evaluate("scrollY")
    link.click()
    expect(tab.locator("#hub-title")).not_to_be_empty()
    tab.go_back()
    assert place > 300
    until(tab, f"scrollY === {place}")
