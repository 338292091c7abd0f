"""The players' pages tell what is on the card, and a newcomer needs no terminal."""

import re
import shutil
import time

import pytest
from playwright.sync_api import expect

from tests.support.audio import write_song
from tests.web.serving import until
from tests.web.world import track_named
from tonewheel.device.delivery.manifest import Asked
from tonewheel.device.history.log import Event, History
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.sync.refresh.players import Pin, PlayerStore
from tonewheel.sync.refresh.run import sync_card
from tonewheel.sync.web.app import create_app
from tonewheel.sync.web.guard import Guard
from tonewheel.sync.web.jobs import Jobs


def test_the_pages_show_an_unfinished_sync_and_only_what_arrived(full, card, client):
    def interrupt(stage, done, total):
        if stage == "Copying":
            raise KeyboardInterrupt

    def pages():
        return [client.get(address).text for address in ("/players", "/player?id=Kitchen")]

    with pytest.raises(KeyboardInterrupt):
        sync_card(full, card.path, Asked(tracks=11), progress=interrupt)
    assert all("sync unfinished" in page and "8 tracks" in page for page in pages())
    sync_card(full, card.path)
    assert all("unfinished" not in page and "11 tracks" in page for page in pages())


def tracks_on(card):
    with Library(card) as library:
        return {track.id: track for track in library.present() if track.path.exists()}


def titles_on(card):
    return sorted(track.tags.title for track in tracks_on(card).values())


def titles_under(tab, heading):
    return tab.locator(f"section:has(h2:text-is('{heading}')) .tracks b")


def test_the_forecast_is_the_dry_run_and_says_when_the_card_is_away(full, card, tab, tmp_path):
    before = tracks_on(card)
    tab.goto("/player?id=Kitchen")
    expect(tab.locator(".tally b")).to_have_text(["0", "0", "8"])
    with Library(card) as library, History(card, write=True) as history:
        skipped = enumerate(library.present_ids()[:6] * 2)
        history.merge(Event(1, n, n + 1, track, "skipped", 1, time.time()) for n, track in skipped)
    coming = len(sync_card(full, card.path, dry_run=True).added)
    assert coming
    expect(tab.locator(".tally b")).to_have_text([str(coming), str(coming), str(8 - coming)])
    going = titles_under(tab, "Going").all_text_contents()

    card.path.rename(tmp_path / "pocket")
    expect(tab.locator(".notice")).to_contain_text("The card is not at")
    expect(tab.locator("#forecast")).to_contain_text("Only a guess")
    expect(tab.locator("#sync")).to_be_disabled()
    tab.request.post("/api/player/sync?id=Kitchen", data={})
    expect(tab.locator("output")).to_contain_text("The card of 'Kitchen' is not at")
    assert not card.path.exists()

    (tmp_path / "pocket").rename(card.path)
    tab.locator("#sync").click()
    expect(tab.locator("output")).to_contain_text(f"{coming} came, {coming} went")
    expect(tab.locator("output")).to_contain_text(re.compile(r"\d \w{3} 2\d{3}, \d\d:\d\d"))
    expect(titles_under(tab, "Went in the last sync")).to_have_text(going)
    assert sorted(going) == sorted(before[i].tags.title for i in before.keys() - tracks_on(card))
    style = "(button) => ['color', 'backgroundColor'].map((n) => getComputedStyle(button)[n])"
    tab.locator("#sync").hover()
    assert tab.locator("#sync").evaluate(style) == ["rgb(250, 248, 244)", "rgb(30, 28, 36)"]
    sync_card(full, card.path)
    expect(tab.locator("output")).to_have_count(0)
    expect(titles_under(tab, "Went in the last sync")).to_have_count(0)


def test_the_page_is_true_with_the_card_pulled_at_every_stage(full, card, tab, monkeypatch):
    pulled, pocket, report = [], card.path.with_name("pocket"), Jobs._progress

    def pull_at_a_new_stage(jobs, name, stage, done, total):
        report(jobs, name, stage, done, total)
        if (key := (stage, done > 0)) not in pulled and card.path.exists():
            pulled.append(key)
            card.path.rename(pocket)

    def latest():
        return tab.request.get("/api/player/sync?id=Kitchen").json()

    monkeypatch.setattr(Jobs, "_progress", pull_at_a_new_stage)
    with PlayerStore(full, write=True) as players:
        player = players.named("Kitchen")
        players.save(players.changed(player, Asked(tracks=12)))
    tab.goto("/player?id=Kitchen")
    output, ended = tab.locator("output.done, output.failed"), None
    while True:
        tab.locator("#sync").click()
        until(tab, lambda ended=ended: latest().get("ended") not in (None, ended))
        sync = latest()
        if sync["state"] == "done" and card.path.exists():
            break
        ended = sync["ended"]
        expect(tab.locator(".notice").last).to_contain_text("The card is not at")
        assert not card.path.exists()
        assert set(tab.locator("#held b").all_text_contents()) <= set(titles_on(Home(pocket)))
        if pulled[-1][0] == "Copying":
            expect(output).to_contain_text("put the card back")
            expect(tab.locator(".notice").first).to_contain_text("did not finish")
        pocket.rename(card.path)
        expect(tab.locator("#sync")).to_be_enabled()
        assert sorted(tab.locator("#held b").all_text_contents()) == titles_on(card)
    assert {"Starting", "Choosing", "Copying"} <= {stage for stage, _ in pulled}
    expect(tab.locator("#held li")).to_have_count(12)
    expect(tab.locator(".notice")).to_have_count(0)


def test_lists_are_by_name_and_whole_and_know_what_was_copied_by_hand(full, card, client):
    songs = (track_named(full, f"jazz song {number:02}") for number in range(12))
    own = next(track for track in songs if track.tags.title not in titles_on(card))
    shutil.copy(own.path, card.music / "mine.flac")
    sync_card(full, card.path)
    held = client.get("/api/player?id=Kitchen").json["listed"]["tracks"]
    artists = [track["main_artist"] for track in held if track["main_artist"][0].isalpha()]
    assert artists == sorted(artists)
    pages = [client.get(f"/api/player?id=Kitchen&q=song&skip={n}").json["listed"] for n in (0, 30)]
    reasons = {track["id"]: track["why"] for page in pages for track in page["tracks"]}
    assert len(reasons) == pages[0]["count"] >= 48
    assert reasons[own.id] == "copied by hand"
    assert "q=song&amp;skip=30" in client.get("/player?id=Kitchen&q=song").text


def test_a_pin_for_every_player_is_lifted_and_titles_fit_a_phone(full, card, tab):
    track = track_named(full, "jazz song 03")
    with PlayerStore(full, write=True) as players:
        players.pin(Pin("track", str(track.id)))
    tab.set_viewport_size({"width": 360, "height": 700})
    tab.goto("/player?id=Kitchen")
    assert tab.locator("#held b").first.bounding_box()["width"] > 170
    tab.get_by_label(f"Unpin {track.label}").click()
    expect(tab.locator(".chips")).to_have_count(0)
    with PlayerStore(full) as players:
        assert not players.pins()


def test_a_newcomer_adds_music_and_a_player_in_the_browser(home, tab, tmp_path):
    for seed in range(4):
        write_song(tmp_path / f"songs/{seed}.flac", seed, seed, 4, title=f"Song {seed}")
    (tmp_path / "stick").mkdir()
    waiting = tab.context.new_page()
    waiting.goto("/")
    tab.goto("/")
    tab.get_by_role("link", name="Add a music folder").click()
    tab.get_by_label("Music folder").fill(str(tmp_path / "son"))
    expect(tab.locator("#folders option")).to_have_text([str(tmp_path / "songs")])
    tab.keyboard.press("Enter")
    expect(tab.locator("#music-job")).to_contain_text("is not a folder")
    tab.keyboard.type("gs\n")
    expect(tab.locator("#music-job")).to_contain_text("has 4 tracks")
    expect(waiting.locator("#dial")).to_have_attribute("aria-valuemax", "3")
    tab.get_by_label("Card", exact=True).fill(str(tmp_path / "stick"))
    tab.get_by_label("Name").fill("Shed")
    tab.get_by_label("Size").fill("0.5")
    tab.get_by_role("button", name="Fill the card").click()
    tab.get_by_role("link", name="See the players").click()
    expect(tab.locator(".players")).to_contain_text("Shed")
    assert len(titles_on(Home(tmp_path / "stick"))) == 4
    assert tab.request.get("/api/player?id=Shed").json()["wishes"]["size"] == 500_000_000


@pytest.mark.parametrize(
    "visitor",
    [
        {"environ_base": {"REMOTE_ADDR": "192.0.2.7"}},
        {"headers": {"Host": "192.0.2.1"}},
        {"headers": {"X-Forwarded-For": "192.0.2.7"}},
        {"headers": {"X-Forwarded-Proto": "https"}},
        {"environ_base": {"REMOTE_ADDR": "::ffff:192.0.2.7"}},
    ],
)
def test_only_this_machine_may_name_folders(home, tmp_path, visitor):
    client = create_app(home, Guard()).test_client()
    assert "/setup" in client.get("/").text
    assert "/setup" not in client.get("/", **visitor).text
    for path in ("/setup", "/api/setup", "/api/setup/folders"):
        assert client.get(path, **visitor).status_code == 403
    for path in ("/api/setup/music", "/api/setup/player"):
        assert client.post(path, json={"folder": str(tmp_path)}, **visitor).status_code == 403


@pytest.mark.parametrize("address", ["127.0.0.1", "::1", "::ffff:127.0.0.1"])
def test_this_machine_may_name_folders_over_either_protocol(home, address):
    client = create_app(home, Guard()).test_client()
    assert client.get("/api/setup", environ_base={"REMOTE_ADDR": address}).status_code == 200


def test_commands_name_a_home_that_is_not_the_usual_one(tmp_path):
    client = create_app(Home.at(tmp_path / "my home"), Guard()).test_client()
    commands = client.get("/api/wheel").json["commands"]
    assert commands[0] == f"tonewheel scan FOLDER --home '{tmp_path}/my home'"
