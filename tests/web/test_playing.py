"""One engine behind the page, whether the box or the browser sounds, on a line that fails."""

import shutil
from contextlib import closing
from itertools import count

import pytest
from playwright.sync_api import expect

from tests.playback.players import Running
from tests.support.audio import write_song
from tests.web.serving import until
from tests.web.test_wheel import AUDIO, sounding
from tests.web.world import track_named
from tonewheel.device.history.log import History
from tonewheel.device.library.catalogue import Library
from tonewheel.device.playback.outputs import browser as browser_deck
from tonewheel.device.playback.state import load_resume
from tonewheel.device.scan.run import scan
from tonewheel.device.wheel.model import load_wheel

# Headless Chromium hides no tab, so this does what hiding does: no frames, and no timely timers.
HIDE = """() => {
    Object.defineProperty(document, "hidden", { value: true });
    window.requestAnimationFrame = window.setTimeout = () => 0;
    document.dispatchEvent(new Event("visibilitychange"));
}"""
KEEP_HANDLERS = """window.handlers = {};
    const set = navigator.mediaSession.setActionHandler.bind(navigator.mediaSession);
    navigator.mediaSession.setActionHandler = (name, run) => set(name, (handlers[name] = run));"""
HURRY = """(tracks) => addEventListener("loadstart", ({ target }) => {
    if (tracks.includes(Number(target.src.match(/audio.([0-9]+)/)[1]))) target.playbackRate = 8;
}, true)"""


@pytest.fixture
def box(full):
    """A paused player. Its input is a script, so its time stands still unless it is told."""
    with closing(Running()) as player:
        player.send("goto @5;pause on")
        player.expect("controls", paused=True)
        yield player


@pytest.fixture(params=["remote", "browser"])
def where(request, full, tab):
    """The front page at position 5, on either player."""
    if request.param == "remote":
        request.getfixturevalue("box")
    tab.goto("/?at=5")
    tab.locator("#hub-play").click()
    shows(tab, full, at(full, 5))
    return request.param


def at(home, position):
    return int(load_wheel(home).ids[position])


def state(tab, where):
    return tab.evaluate("import('/static/player.js').then(({ player }) => player.pushed)")[where]


def shows(tab, home, track):
    expect(tab.locator("#bar-cover img")).to_have_attribute("src", f"/covers/{track}?small=1")
    expect(tab.locator("#dial")).to_have_attribute(
        "aria-valuenow", str(load_wheel(home).position(track))
    )


def logged(home, *kinds):
    with History(home) as history:
        return [event.track for event in history.events() if event.kind in kinds]


def click(tab, name):
    tab.locator("#foot").get_by_role("button", name=name, exact=True).click()


def test_turning_previews_passes_over_bans_and_logs_no_listen(full, tab, where):
    tab.request.post("/api/ban", data={"track": at(full, 7)})
    for position in (6, 8, 9):
        tab.keyboard.press("ArrowRight")
        shows(tab, full, at(full, position))
    preview = tab.request.get("/api/wheel/tracks?start=9&count=1").json()["tracks"][0]["preview"]
    assert state(tab, where)["seconds"] >= preview - 0.1
    click(tab, "Like")
    until(tab, lambda: logged(full, "like") == [at(full, 9)])
    assert set(logged(full, "finished", "skipped", "stopped")) <= {at(full, 5)}
    assert bool(tab.evaluate(f"{AUDIO}.src")) == (where == "browser")


def test_verdicts_queue_and_modes_on_a_bad_line(full, tab, line, where):
    line.is_bad, first = True, at(full, 5)
    click(tab, "Like")
    expect(tab.locator("#like")).to_have_attribute("aria-pressed", "true")
    click(tab, "Ban")
    until(tab, lambda: logged(full, "ban") == [first])
    click(tab, "Undo")
    until(tab, lambda: not logged(full, "ban") and state(tab, where)["track"]["id"] == first)
    shows(tab, full, first)
    expect(tab.locator("#like")).to_have_attribute("aria-pressed", "true")

    for position in (9, 8, 7):
        tab.locator(f"#ahead [data-queue='{at(full, position)}']").click()
    click(tab, "Up next")
    expect(tab.locator("#clear-queue")).to_have_text("Clear 3 queued")
    expect(tab.locator("#upcoming li")).to_have_count(4)
    tab.keyboard.press("Escape")
    tab.evaluate("() => { next.click(); next.click(); }")
    click(tab, "Radio from this track")
    expect(tab.locator("#mode")).to_have_text("Radio")
    shows(tab, full, at(full, 9))
    click(tab, "End Radio")
    expect(tab.locator("#mode")).to_be_hidden()
    assert logged(full, "skipped") == [first]
    assert logged(full, "like") == [first]

    click(tab, "Volume")
    tab.locator("#volume").fill("35")
    expect(tab.locator("#percent")).to_have_text("35%")
    assert line.dropped
    assert bool(tab.evaluate(f"{AUDIO}.src")) == (where == "browser")


def test_a_shuffle_keeps_to_its_region_and_decade_when_it_runs_out(full, tab, where):
    wheel = load_wheel(full)
    largest = max(wheel.regions(), key=lambda region: region.size)
    with Library(full) as library:
        wanted = {
            t.id for t in library.tracks(wheel.ids[wheel.span(largest)]) if t.tags.year == 1985
        }
    assert len(wanted) > 1
    tab.goto(f"/?at={largest.start}")
    tab.get_by_label("Decade").select_option("1980s")
    tab.locator("#shuffle-1").click()
    expect(tab.locator("#mode")).to_have_text(f"Shuffle: {largest.name}, 1980s")
    heard = []
    while len(heard) < len(wanted) + 3:
        heard.append(state(tab, where)["track"]["id"])
        click(tab, "Next")
        until(tab, lambda: len(logged(full, "skipped")) == len(heard))
        tab.evaluate("import('/static/player.js').then(({ player }) => player.send('status'))")
    assert set(heard) == wanted


def test_a_ban_from_anywhere_reaches_the_box_and_is_listed(full, box, tab):
    tab.goto("/bans")
    tab.request.post("/api/ban", data={"track": at(full, 5)})
    until(tab, lambda: state(tab, "remote").get("track", {}).get("id") not in (None, at(full, 5)))
    expect(tab.locator("#pause")).to_have_attribute("aria-label", "Play")
    tab.get_by_role("button", name="Unban").click()
    expect(tab.locator("main")).to_contain_text("No track is banned")
    reply = tab.request.post("/api/remote", data={"command": "goto @5"}).json()
    assert (reply["running"], reply["track"]["id"], reply["banned"]) == (True, at(full, 5), False)
    assert tab.request.post("/api/remote", data={"command": "shutdown"}).status == 400


def test_no_fault_makes_the_remote_sound(full, box, tab, line):
    tab.goto("/")
    shows(tab, full, at(full, 5))
    line.cut()
    expect(tab.locator("#trouble")).to_contain_text("connection to Tonewheel is lost")
    tab.keyboard.press("ArrowRight")
    expect(tab.locator("#toast")).to_contain_text("didn't reach")
    shows(tab, full, at(full, 5))
    box.send("goto @12")
    line.mend()
    expect(tab.locator("#trouble")).to_be_empty()
    shows(tab, full, at(full, 12))
    box.finish()
    expect(tab.locator("#trouble")).to_contain_text("The player has stopped")
    tab.keyboard.press("Enter")
    expect(tab.locator("#toast")).to_contain_text("No player of yours")
    assert tab.evaluate(f"{AUDIO}.src") == ""
    tab.get_by_label("Play on").select_option("browser")
    tab.locator("#hub-play").click()
    sounding(tab, at(full, 12))


def test_a_player_starts_beside_the_browser_which_still_pauses(full, tab, line):
    tab.goto("/?at=20")
    tab.locator("#hub-play").click()
    sounding(tab, at(full, 20))
    click(tab, "Pause")
    click(tab, "Play")
    until(tab, f"!{AUDIO}.paused")
    assert load_resume(full) is None
    with closing(Running()) as player:
        player.expect("playing")
        expect(tab.get_by_label("Play on")).to_have_value("browser")
        expect(tab.get_by_label("Play on")).to_be_visible()
        line.cut()
        click(tab, "Pause")
        assert tab.evaluate(f"{AUDIO}.paused")
        line.mend()
        until(tab, lambda: state(tab, "browser")["paused"])
        assert tab.evaluate(f"{AUDIO}.paused") and not state(tab, "remote")["paused"]


def test_a_hidden_tab_plays_on_logs_and_follows_the_lock_screen(full, tab):
    tab.add_init_script(KEEP_HANDLERS)
    tab.goto("/search?q=jazz song")
    ids = [int(each.get_attribute("data-play")) for each in tab.locator("[data-play]").all()]
    tab.evaluate(HURRY, [*ids[:3], ids[4]])  # the fourth lasts until it is paused
    tab.locator("[data-play]").first.click()
    tab.evaluate(HIDE)
    until(tab, lambda: logged(full, "finished")[:3] == ids[:3])
    tab.evaluate("handlers.pause()")
    until(tab, lambda: state(tab, "browser")["paused"])
    track = state(tab, "browser")["track"]
    session = (
        "(({ metadata: m, playbackState }) => [m.title, m.artist, m.artwork[0].src, playbackState])"
    )
    title, artist, cover, playback = tab.evaluate(f"{session}(navigator.mediaSession)")
    assert (title, artist, playback) == (track["title"], track["artist"], "paused")
    assert cover.endswith(f"/covers/{ids[3]}")
    tab.evaluate("handlers.nexttrack()")
    until(tab, lambda: ids[4] in logged(full, "finished"))


def test_a_failed_load_is_explained_and_play_recovers(home, tab, line, tmp_path):
    for seed in range(3):
        write_song(tmp_path / f"music/{seed}.flac", seed, seed, 4, title=f"Song{seed}")
    scan(home, tmp_path / "music", jobs=1)
    tab.goto("/search?q=song")
    track_named(home, "Song0").path.write_text("No longer a song.")
    tab.get_by_role("button", name="Song0").click()
    expect(tab.locator("#toast")).to_contain_text("can't be played")
    until(tab, f"!{AUDIO}.paused && {AUDIO}.played.length")

    shutil.move(tmp_path / "music", tmp_path / "unplugged")
    click(tab, "Next")
    expect(tab.locator("#toast")).to_contain_text("drive mounted")
    shutil.move(tmp_path / "unplugged", tmp_path / "music")
    tab.route("**/audio/*", lambda route: route.abort(), times=3)
    tab.get_by_role("button", name="Song2").click()
    sounding(tab, track_named(home, "Song2").id)
    until(tab, f"!{AUDIO}.paused && !{AUDIO}.error")


def test_one_tab_sounds_and_another_can_take_over(full, tab):
    tab.goto("/?at=20")
    tab.locator("#hub-play").click()
    sounding(tab, at(full, 20))
    other = tab.context.new_page()
    other.goto("/")
    expect(other.get_by_label("Play on")).to_have_value("other")
    shows(other, full, at(full, 20))
    other.keyboard.press("ArrowRight")
    sounding(tab, at(full, 21))
    assert other.evaluate(f"{AUDIO}.src") == ""
    other.get_by_label("Play on").select_option("browser")
    sounding(other, at(full, 21))
    until(tab, f"{AUDIO}.paused")


def test_a_repeated_request_counts_once_and_a_silent_tab_as_paused(full, client, monkeypatch):
    def send(number, **body):
        reply = client.post("/api/state", json={"tab": "a", "number": number, **body})
        return reply.json["browser"]

    with closing(client.application.extensions["live"]):
        send(1, command="goto @5")
        for number in (3, 3, 2):
            shown = send(number, command="queue @9")
        assert (shown["queued"], shown["paused"]) == (1, False)
        report = {"cue": shown["deck"]["cues"][0]["id"], "seconds": 1.5, "heard": 1.5}
        for number in (4, 5):
            send(number, reports=[report])
        monkeypatch.setattr(browser_deck, "_SILENT_SECONDS", 0)
        shown = send(6, command="status")
        assert (shown["paused"], shown["deck"]["paused"]) == (True, False)
    with History(full) as history:
        assert [(event.kind, event.seconds) for event in history.events()] == [("stopped", 1.5)]


@pytest.fixture
def tabs(full, client):
    """Sends a tab's request and returns the browser's player. Tab "a" is playing."""
    numbers = count()

    def send(tab, command="status", *reports):
        body = {"tab": tab, "number": next(numbers), "command": command, "reports": reports}
        return client.post("/api/state", json=body).json["browser"]

    with closing(client.application.extensions["live"]):
        send("a", "goto @5")
        yield send


def finished(cue, heard=4):
    return {"cue": cue["id"], "seconds": 4, "heard": heard, "end": "finished"}


def test_a_like_beside_a_vanished_tab_starts_no_sound(tabs, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(browser_deck, "_SILENT_SECONDS", 0)
        assert tabs("b")["paused"]
    shown = tabs("b", "like")
    assert shown["paused"] and shown["deck"]["paused"]
    deck = tabs("b", "pause off")["deck"]
    assert (deck["tab"], deck["paused"]) == ("b", False)


def test_a_pause_holds_when_a_track_s_end_is_reported_late(tabs):
    first, second = tabs("a")["deck"]["cues"]
    tabs("b", "pause on")
    shown = tabs("a", "status", finished(first))
    assert shown["track"]["id"] == second["track"]
    assert shown["paused"] and shown["deck"]["paused"]


def test_what_a_cut_off_tab_played_counts_though_the_next_track_was_chosen_again(
    full, client, tabs
):
    cues = tabs("a")["deck"]["cues"]
    client.post("/api/ban", json={"track": at(full, 30)})
    for _ in range(2):  # the second answer follows the new choice
        tabs("b")
    tabs("a", "status", *map(finished, cues))
    client.application.extensions["live"].close()
    assert logged(full, "finished") == [cue["track"] for cue in cues]


@pytest.mark.parametrize("meanwhile", ["queue @30", "goto @30", "take"])
def test_what_a_cut_off_tab_played_counts_once_though_the_player_moved_on(
    full, client, tabs, meanwhile
):
    cues = tabs("a")["deck"]["cues"]
    if meanwhile == "take":
        client.post("/api/state", json={"tab": "b", "number": 0, "take": True})
    else:
        tabs("b", meanwhile)
    for _ in range(3):
        tabs("a", "status", *map(finished, cues))
    client.application.extensions["live"].close()
    assert logged(full, "finished") == [cue["track"] for cue in cues]


def test_a_tab_keeps_its_listens_until_they_have_arrived(full, tab):
    def drop_reports(route):
        route.continue_() if route.request.post_data_json["command"] else route.abort()

    tab.goto("/search?q=jazz song")
    tracks = [int(each.get_attribute("data-play")) for each in tab.locator("[data-play]").all()[:2]]
    tab.route("**/api/state", drop_reports)  # polls have a query, and go through
    tab.evaluate(HURRY, tracks)
    tab.locator("[data-play]").first.click()
    until(tab, f"{AUDIO}.ended && {AUDIO}.src.includes('/{tracks[1]}')")
    tab.request.post("/api/state", data={"tab": "b", "number": 1, "take": True})
    until(tab, lambda: state(tab, "browser")["deck"]["tab"] == "b")
    tab.unroute("**/api/state")
    until(tab, lambda: logged(full, "finished") == tracks)


def test_a_tab_can_t_have_heard_more_than_the_track(full, client, tabs):
    tabs("a", "status", finished(tabs("a")["deck"]["cues"][0], heard=1e300))
    client.application.extensions["live"].close()
    with History(full) as history:
        assert [event.seconds for event in history.events()] == [pytest.approx(4, abs=0.2)]
