import json
import shutil
import sqlite3
import sys
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image

from tests.refresh.helpers import assert_consistent, counts, events, listen, snapshot, sync, tracks
from tests.support.audio import set_tags, write_song
from tests.support.commands import TONEWHEEL_SYNC, records, run
from tests.support.playlists import read_m3u
from tonewheel.device.derived import Derived
from tonewheel.device.errors import NewerFormat, TonewheelError
from tonewheel.device.history.log import History
from tonewheel.device.home import Home
from tonewheel.device.library.artwork import embedded_covers
from tonewheel.device.scan.run import scan
from tonewheel.device.wheel.model import load_wheel
from tonewheel.sync.refresh import history as overview
from tonewheel.sync.refresh.plan import make_plan
from tonewheel.sync.refresh.players import Pin, PlayerStore


def test_a_round_through_the_commands(stocked, card, tmp_path):
    (first,) = records("run", card.path, "--tracks", 12, program=TONEWHEEL_SYNC)
    assert (first["added"], first["removed"], first["kept"]) == (12, 0, 0)
    wheel = records("--home", card.path, "wheel")
    assert len({line["artist"] for line in wheel}) == 6
    log = tmp_path / "log.jsonl"
    lines = [{"path": line["path"], "outcome": "skipped"} for line in wheel[:5]]
    log.write_text("\n".join(map(json.dumps, lines)))
    run("--home", card.path, "history", "import", log)

    (second,) = records("run", card.path, program=TONEWHEEL_SYNC)
    assert (second["added"], second["removed"], second["kept"]) == (5, 5, 7)
    assert second["taste"] + second["explore"] == 5
    gone = {(c["path"], c["why"]) for c in second["changes"] if c["change"] == "removed"}
    assert gone == {(line["path"], "skipped") for line in lines}
    assert events(stocked) == events(card)
    assert_consistent(card)
    (player,) = records("players", program=TONEWHEEL_SYNC)
    assert (player["name"], player["tracks"]) == ("card", 12)


@pytest.mark.parametrize(
    "words", ["--size 8XB", "--size 1GB --tracks 3", "--tracks 0", "--bitrate 96"]
)
def test_wrong_usage(home, card, words):
    run("run", card.path, *words.split(), program=TONEWHEEL_SYNC, status=2)


def test_options_are_remembered_until_they_are_given_again(stocked, card):
    def remembered(**asked):
        sync(stocked, card, **asked)
        with PlayerStore(stocked) as players:
            return players.all()[0].options.remembered()

    first = {"size": None, "tracks": 1, "transcode": "mp3", "bitrate": 64, "albums": False}
    assert remembered(tracks=1, transcode="mp3", bitrate=64, name="den", prune=True) == first
    assert remembered() == remembered(transcode="mp3") == first
    assert remembered(transcode="opus") == first | {"transcode": "opus", "bitrate": None}
    last = {"size": None, "tracks": None, "transcode": None, "bitrate": None, "albums": True}
    assert remembered(size=0, transcode="none", albums=True) == remembered() == last


def test_nothing_new_copies_nothing(stocked, card):
    sync(stocked, card, size=1_000_000)
    listen(card, list(tracks(card))[:3], "skipped")
    sync(stocked, card)
    before = snapshot(card.music) | snapshot(card.path / "playlists")
    assert counts(sync(stocked, card))[:2] == (0, 0)
    assert snapshot(card.music) | snapshot(card.path / "playlists") == before
    assert 800_000 < sum(track.size for track in tracks(card).values()) <= 1_000_000


def test_a_dry_run_foretells_and_changes_nothing(stocked, card, tmp_path):
    assert counts(sync(stocked, card, tracks=8, dry_run=True)) == (8, 0, 0)
    assert not card.path.exists()
    sync(stocked, card, tracks=8)
    listen(card, list(tracks(card))[:3], "skipped")
    listen(card, list(tracks(card))[3:4], "ban")
    before = snapshot(tmp_path)
    foretold = sync(stocked, card, dry_run=True)
    assert snapshot(tmp_path) == before
    done = sync(stocked, card)
    assert counts(done) == counts(foretold) == (4, 4, 4)
    assert {c.track.id for c in done.added} == {c.track.id for c in foretold.added}


@pytest.mark.parametrize("options", [{}, {"transcode": "opus", "bitrate": 32}])
def test_a_dry_run_gives_the_sizes_of_the_copies(stocked, card, options):
    foretold, done = (
        sum(c.track.size for c in sync(stocked, card, tracks=3, dry_run=dry, **options).added)
        for dry in (True, False)
    )
    assert done <= foretold <= done + 3 * 40_000 * bool(options)  # room for tags and a cover


@pytest.mark.parametrize("transcode", ["none", "opus", "mp3"])
def test_a_card_is_complete_wherever_it_is_mounted(stocked, card, tmp_path, transcode):
    sync(stocked, card, tracks=5, transcode=transcode)
    moved = Home(tmp_path.resolve() / "elsewhere")
    shutil.copytree(card.path, moved.path, copy_function=shutil.copyfile)
    shutil.rmtree(card.path)
    assert_consistent(moved)
    originals = tracks(stocked)
    for track in tracks(moved).values():
        assert track.path.suffix == (".flac" if transcode == "none" else f".{transcode}")
        assert track.tags == originals[track.id].tags
        assert track.seconds == pytest.approx(originals[track.id].seconds, abs=0.1)
    in_order = [tracks(moved)[id].path for id in load_wheel(moved).ids.tolist()]
    assert read_m3u(moved.path / "playlists" / "Wheel.m3u8") == in_order
    report = sync(stocked, moved)
    assert (*counts(report), report.updated) == (0, 0, 5, 0)


def test_new_tags_and_formats_replace_the_copy(stocked, card):
    sync(stocked, card, tracks=3)
    track = next(iter(tracks(card)))
    set_tags(tracks(stocked)[track].path, title="Renamed")
    assert sync(stocked, card).updated == 1
    assert tracks(card)[track].tags.title == "Renamed"
    for bitrate in (64, 48):
        report = sync(stocked, card, transcode="opus", bitrate=bitrate)
        assert (*counts(report), report.updated) == (0, 0, 3, 3)
        assert_consistent(card)


def test_what_the_user_put_there_is_never_deleted(stocked, card):
    sync(stocked, card, tracks=4)
    replaced, moved, *_ = tracks(card).values()
    write_song(replaced.path, seed=98, seconds=4)
    own = [replaced.path, write_song(card.music / "mine.flac", seed=99, seconds=4)]
    own.append(moved.path.rename(card.music / "moved.flac"))
    own.append(
        shutil.copy(
            next(t for t in tracks(stocked).values() if t.id not in tracks(card)).path, card.music
        )
    )
    (playlist := card.path / "playlists" / "Wheel.m3u8").write_text("mine.flac")
    before = {path: Path(path).read_bytes() for path in [*own, playlist]}
    sync(stocked, card)
    assert {str(path) for path in own} <= {str(track.path) for track in tracks(card).values()}
    listen(card, tracks(card), "ban")
    sync(stocked, card, prune=True)
    assert {path: Path(path).read_bytes() for path in before} == before
    assert_consistent(card)


def test_an_absent_drive_removes_nothing(stocked, card, tmp_path):
    for album in stocked.music.glob("*/*"):
        Image.new("RGB", (300, 300), "teal").save(album / "folder.png")
    sync(stocked, card, tracks=6)
    listen(card, tracks(card), "skipped")
    before = snapshot(card.music)
    stocked.music.rename(tmp_path / "away")
    stocked.music.mkdir()
    for dry_run in (True, False):
        report = sync(stocked, card, tracks=2, prune=True, dry_run=dry_run)
        assert counts(report) == (0, 0, 6)
        assert "nothing is removed" in report.problems[-1]
    assert snapshot(card.music) == before
    assert events(stocked) == events(card)
    assert_consistent(card)
    (tmp_path / "away").replace(stocked.music)
    assert counts(sync(stocked, card, tracks=6)) == (6, 6, 0)


def test_a_copy_whose_source_is_gone_goes_only_by_prune(stocked, card):
    sync(stocked, card, tracks=4)
    track = next(iter(tracks(card)))
    (source := tracks(stocked)[track].path).unlink()
    listen(card, [track], "ban")
    report = sync(stocked, card)
    assert counts(report) == (0, 0, 4)
    assert str(source) in report.problems[0]
    assert_consistent(card)
    assert counts(sync(stocked, card, prune=True)) == (1, 1, 3)
    assert track not in tracks(card)


def test_a_strange_folder_is_not_taken_over(stocked, card):
    (card.path / "lost+found").mkdir(parents=True)
    (card.path / "thesis.txt").write_text("mine")
    with pytest.raises(TonewheelError, match="--adopt"):
        sync(stocked, card)
    assert len(list(card.path.iterdir())) == 2
    for overlapping in (stocked.path, stocked.music / "card", stocked.path.parent):
        with pytest.raises(TonewheelError, match="overlaps"):
            sync(stocked, Home(overlapping), adopt=True)
    assert counts(sync(stocked, card, adopt=True)) == (24, 0, 0)
    assert (card.path / "thesis.txt").read_text() == "mine"


def test_an_empty_mount_point_is_not_filled(stocked, card, monkeypatch):
    with monkeypatch.context() as mounted:
        mounted.setattr("os.path.ismount", lambda path: path == card.path)
        sync(stocked, card, tracks=1)
    shutil.rmtree(card.path)
    with pytest.raises(TonewheelError, match="not mounted"):
        sync(stocked, card)


def test_a_newer_player_gives_its_history_and_is_left_alone(stocked, card):
    sync(stocked, card, tracks=3)
    listen(card, tracks(card), "skipped")
    database = sqlite3.connect(card.kept / "library.db")
    database.execute("PRAGMA user_version = 99")
    database.close()
    before = snapshot(card.path)
    with pytest.raises(NewerFormat):
        sync(stocked, card)
    assert snapshot(card.path) == before
    assert len(events(stocked)) == 3


def test_lost_analysis_is_sent_again(stocked, card):
    sync(stocked, card, tracks=5)
    shutil.rmtree(card.derived)
    assert counts(sync(stocked, card)) == (0, 0, 5)
    assert_consistent(card)


@pytest.mark.parametrize(
    "log, time", [(".scrobbler.log", 1750000000), (".scrobbler-timeless.log", 0)]
)
def test_rockbox_gets_the_same_refresh(stocked, card, log, time):
    sync(stocked, card, tracks=4)
    tags = next(iter(tracks(card).values())).tags
    line = f"{tags.artist}\t{tags.album}\t{tags.title}\t1\t240\tS\t{time}\t\n"
    (card.path / log).write_text(f"#AUDIOSCROBBLER/1.1\n{line}")
    assert counts(sync(stocked, card, dry_run=True)) == (1, 1, 3)
    assert [change.track.tags.title for change in sync(stocked, card).removed] == [tags.title]
    sync(stocked, card)
    assert len(events(stocked)) == 1


def test_rockbox_4_on_a_player_with_no_clock(stocked, card):
    sync(stocked, card, tracks=4)
    (own := card.path / ".rockbox").mkdir()
    (own / "rockbox-info.txt").write_text("Target: sansaclipplus\nVersion: 4.0\n")
    assert "Logging" in sync(stocked, card).problems[0]
    (own / "config.cfg").write_text("volume: -20\r\nplay log: on\r\n")
    first, second, *_ = tracks(card).values()
    skip, finish = (
        f"{tick}:{ms}:{round(1000 * track.seconds)}:/{track.path.relative_to(card.path)}\n"
        for tick, ms, track in [(90, 600, first), (900, round(1000 * second.seconds), second)]
    )
    (own / "playback_0001.log").write_text(skip)
    (own / "playback.log").write_text(finish)
    report = sync(stocked, card)
    assert ([change.track.id for change in report.removed][:1], report.problems) == ([first.id], [])
    # Exporting a scrobbler log gathers the others in playback_old.log.
    for log in own.glob("playback*"):
        log.unlink()
    (own / "playback_old.log").write_text(f" {skip} {finish}")
    line = f"{second.tags.artist}\t\t{second.tags.title}\t1\t8\tL\t0\t\n"
    (card.path / ".scrobbler-timeless.log").write_text(line)
    sync(stocked, card)
    assert [event.kind for event in History(stocked).events()] == ["skipped", "finished"]


def test_no_playlist_has_a_path_at_which_rockbox_would_end_it(home, card, tmp_path):
    for seed, title in enumerate(["я" * 100, "x", "я" * 100 + "!"]):
        write_song(tmp_path / "long" / ("д" * 90) / ("ж" * 90) / f"{title}.flac", seed=seed)
    scan(home, tmp_path / "long", jobs=1)
    sync(home, card)
    (card.path / ".rockbox").mkdir()
    write_song(card.music / ("a" * 150) / f"{'b' * 150}.flac", seed=9)
    assert "too long for Rockbox" in sync(home, card).problems[-1]
    lines = (card.path / "playlists/Wheel.m3u8").read_bytes().splitlines()
    entries = [b"/<microSD1>/playlists/" + line for line in lines if not line.startswith(b"#")]
    assert len(entries) == 3
    assert max(map(len, entries)) < 260
    assert len({entry.rpartition(b"/")[0] for entry in entries}) == 1


def test_pins(stocked, card, tmp_path):
    by_title = {track.tags.title: track for track in tracks(stocked).values()}
    (playlist := tmp_path / "Road trip.m3u").write_text(f"{by_title['Song 52'].path}\r\n")
    for words in (["song 11"], ["--album", "album 3"], [playlist]):
        run("pin", *words, program=TONEWHEEL_SYNC)
    sync(stocked, card, tracks=6)
    listen(card, tracks(card), "skipped", "skipped")
    assert counts(sync(stocked, card)) == (0, 0, 6)
    numbers = sorted(int(track.tags.title[5:]) for track in tracks(card).values())
    assert numbers == [11, 31, 32, 33, 34, 52]
    assert len(read_m3u(card.path / "playlists" / "Pinned Road trip.m3u8")) == 1
    run("pin", "--remove", "song 11", program=TONEWHEEL_SYNC)
    playlist.unlink()
    report = sync(stocked, card)
    assert counts(report) == (1, 1, 5)
    assert "Road trip" in report.problems[0]


def test_albums_stay_whole(stocked, card):
    sync(stocked, card, tracks=10, albums=True)
    first = {track.tags.album for track in tracks(card).values()}
    assert (len(first), len(tracks(card))) == (2, 8)
    listen(card, list(tracks(card))[:1], "skipped")
    assert counts(sync(stocked, card)) == (0, 0, 8)
    listen(card, tracks(card), "skipped")
    assert counts(sync(stocked, card)) == (8, 8, 0)


def test_players_share_bans_and_keep_their_own_listening(stocked, card, tmp_path):
    other = Home(tmp_path.resolve() / "second" / "card")
    other.path.mkdir(parents=True)
    for player in (card, other):
        sync(stocked, player, tracks=18)
    banned, *skipped = list(tracks(card).keys() & tracks(other).keys())[:6]
    listen(card, skipped, "skipped")
    sync(stocked, card)
    overview.ban(stocked, banned)
    with PlayerStore(stocked) as players:
        first, second = players.all()
    assert (first.name, second.name) == ("card", "card 2")
    assert [week[1:] for week in overview.skip_rates(stocked, first)] == [(5, 5)]
    assert overview.skip_rates(stocked, second) == []
    with PlayerStore(stocked) as players:
        assert players.copies(second.id).keys() == tracks(other).keys()
    foretold = make_plan(stocked, second)
    report = sync(stocked, other)
    assert [(c.track.id, c.why) for c in report.removed] == [(banned, "banned")]
    assert [c.track.id for c in report.added] == [choice.track for choice in foretold.added]
    with History(other) as history:
        assert history.banned() == {banned}


def test_covers_come_and_go_with_their_albums(stocked, card):
    for album in stocked.music.glob("*/*"):
        Image.new("RGB", (300, 300), "teal").save(album / "folder.png")
    sync(stocked, card, tracks=2, transcode="opus")
    for _ in range(2):
        folders = {track.path.parent for track in tracks(card).values()}
        assert {cover.parent for cover in card.music.rglob("cover.jpg")} == folders
        assert set(card.music.glob("*/*")) == folders
        assert all(list(embedded_covers(track.path)) for track in tracks(card).values())
        listen(card, tracks(card), "skipped")
        sync(stocked, card)


def test_each_change_after_an_idle_sync_takes_effect(stocked, card):
    def after(*_):
        sync(stocked, card)
        assert counts(sync(stocked, card))[:2] == (0, 0)
        return tracks(card)

    sync(stocked, card, tracks=6)
    skipped, retagged, deleted, *_ = held = after()
    source = tracks(stocked)[retagged]
    cover, covers = held[retagged].path.with_name("cover.jpg"), []
    for colour in ("teal", "gold"):
        Image.new("RGB", (300, 300), colour).save(source.path.with_name("folder.png"))
        after()
        covers.append(cover.read_bytes())
    assert covers[0] != covers[1]
    after(cover.unlink(), held[deleted].path.unlink())
    assert cover.read_bytes() == covers[1]
    assert len(list(card.music.rglob("*.flac"))) == 6
    assert after(set_tags(source.path, title="New"))[retagged].tags.title == "New"
    pinned = min(tracks(stocked).keys() - tracks(card).keys())
    with PlayerStore(stocked, write=True) as players:
        players.pin(Pin("track", str(pinned)))
    assert pinned in after()
    assert skipped not in after(listen(card, [skipped], "skipped"))
    other = next(track for track in tracks(card).values() if track.id != pinned)
    folder = tracks(stocked)[other.id].path.parent
    stocked.settings_file.write_text(f"[wheel]\nexclude_folders = ['{folder}']\n")
    assert other.id not in after()


def test_a_file_that_cannot_be_encoded_costs_only_itself(stocked, card, monkeypatch):
    scan(stocked)
    damaged = next(iter(tracks(stocked).values())).path
    damaged.write_bytes(b"fLaC")
    # The file breaks after the scan, so the sync must not scan again.
    monkeypatch.setattr("tonewheel.sync.refresh.run.update_collection", lambda *_: [])
    report = sync(stocked, card, transcode="mp3", bitrate=32)
    assert counts(report) == (23, 0, 0)
    assert damaged.stem in report.problems[0]


def test_a_sync_with_nothing_to_do_updates_each_derived_thing_once(stocked, card, monkeypatch):
    sync(stocked, card, tracks=6)
    updates = Counter()

    def counted(step):
        def run_step(derived, *arguments, **options):
            updates[derived.home, step.__name__] += 1
            return step(derived, *arguments, **options)

        return run_step

    for step in (Derived.space, Derived.duplicates, Derived.wheel):
        monkeypatch.setattr(Derived, step.__name__, counted(step))
    assert counts(sync(stocked, card)) == (0, 0, 6)
    steps = ("space", "duplicates", "wheel")
    assert updates == {(home, step): 1 for home in (stocked, card) for step in steps}


def test_a_sync_prints_a_summary_and_the_history_names_the_player(stocked, card):
    def printed(*options):
        return run("run", card.path, *options, program=TONEWHEEL_SYNC).stdout.splitlines()

    options = ("--tracks", 5, "--name", "kitchen", "--transcode", "opus", "--bitrate", 32)
    size = sum(t.size for t in tracks(card).values()) if (lines := printed(*options)) else 0
    assert lines == [f"Added: 5, {size / 1e6:.1f} MB. Removed: 0. Kept: 0."]
    listen(card, list(tracks(card))[:2], "skipped")
    assert [line[0] for line in printed("--verbose")] == list("++--A")
    assert {row["player"] for row in records("history")} == {"kitchen"}
    assert run("history").stdout.count("[kitchen]") == 2


def test_copies_that_a_pulled_fat_card_left_empty_are_sent_again(stocked, card):
    sync(stocked, card, tracks=4)
    paths = {track.path: track.size for track in tracks(card).values()}
    for path in list(paths)[:3]:
        path.write_bytes(b"")
    assert sync(stocked, card).problems == []
    assert {path: path.stat().st_size for path in card.music.rglob("*.flac")} == paths


def test_a_sync_with_nothing_to_do_loads_no_library_for_pictures_or_addresses(stocked, card):
    sync(stocked, card, tracks=4)
    program = [sys.executable, "-Ximporttime", *TONEWHEEL_SYNC[1:]]
    log = run("run", card.path, program=program).stderr
    imported = {line.split()[-1] for line in log.splitlines()}
    assert "numpy" in imported
    assert not imported & {"PIL", "urllib3"}
