"""A home's life with a network."""

import shutil
import sys

import numpy as np
import pytest

from tests.support.audio import write_audio, write_song
from tests.support.commands import TONEWHEEL, TONEWHEEL_SYNC, records, run
from tests.support.derived import update_space
from tests.support.models import write_tiny_model
from tests.support.wheels import degrees_moved
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.listing import load_listing
from tonewheel.device.scan.run import scan
from tonewheel.device.similarity.compact.measure import COMPACT
from tonewheel.device.similarity.space import load_space, save_space
from tonewheel.device.similarity.store import Analyses
from tonewheel.device.tools.evaluate import evaluate
from tonewheel.device.wheel.filters import TrackFilter
from tonewheel.device.wheel.model import load_wheel
from tonewheel.sync.learned.apply import apply_model, embed_new, with_real_vectors
from tonewheel.sync.learned.install import install_model, remove_model


def styles_near(home, name, count=3):
    space = load_space(home)
    with Library(home) as library:
        (track,) = library.at(home.music / name)
        rows, _ = space.nearest([space.row(track.id)], count)
        return {near.path.name[0] for near in library.tracks(space.ids[rows[0]])}


def interrupt_after(count):
    def progress(stage, done, total):
        if stage == "Embedding" and done == count:
            raise KeyboardInterrupt

    return progress


def test_without_a_model_nothing_changes(scanned):
    assert embed_new(scanned) is None
    for arguments, program in (
        (["model", "apply"], TONEWHEEL_SYNC),
        (["scan", "--measure", "learned"], TONEWHEEL),
    ):
        assert "model install" in run(*arguments, program=program, status=1).stderr
    assert load_space(scanned).measure == "compact"


def test_an_interrupted_run_goes_on_and_switches_only_at_the_end(scanned, tiny):
    before = load_wheel(scanned)
    install_model(scanned, tiny)
    with pytest.raises(KeyboardInterrupt):
        apply_model(scanned, jobs=1, progress=interrupt_after(15))
    assert load_space(scanned).measure == "compact"

    assert embed_new(scanned).embedded == 9
    assert records("status")[0]["measure"] == "learned"
    assert load_wheel(scanned).method != before.method
    assert np.median(degrees_moved(before, load_wheel(scanned))) <= 45
    assert embed_new(scanned).embedded == 0


@pytest.mark.cold
def test_a_bad_file_costs_one_line_and_keeps_an_estimated_place(scanned, tiny):
    install_model(scanned, tiny)
    (scanned.music / "1-1.wav").write_bytes(b"not music")
    done = run("model", "apply", "--jobs", 1, program=TONEWHEEL_SYNC)
    assert "Embedded now: 23. Problems: 1." in done.stdout
    assert ["1-1.wav" in line for line in done.stderr.splitlines()] == [True]
    assert len(load_space(scanned).estimated_ids) == 1
    assert styles_near(scanned, "1-1.wav") == {"1"}


def test_with_the_drive_absent_the_measure_stays(scanned, tiny):
    install_model(scanned, tiny)
    shutil.rmtree(scanned.music)
    report = apply_model(scanned, jobs=1)
    assert (report.in_use, len(report.failures)) == (False, 24)
    assert load_space(scanned).measure == "compact"


def test_a_new_track_is_estimated_until_it_is_embedded(embedded):
    write_song(embedded.music / "2-new.wav", style=2, seed=99, seconds=4)
    write_audio(embedded.music / "silence.wav", np.zeros(4000), 22_050)
    imports = run("scan", "--jobs", 1, program=[sys.executable, "-Ximporttime", *TONEWHEEL[1:]])
    assert "onnx" not in imports.stderr
    assert "tonewheel.sync" not in imports.stderr
    estimates = load_space(embedded)
    assert len(estimates.estimated_ids) == len(load_wheel(embedded).estimated) == 2
    assert styles_near(embedded, "2-new.wav") == {"2"}

    assert embed_new(embedded).embedded == 2
    space = load_space(embedded)
    assert len(space.estimated_ids) == len(load_wheel(embedded).estimated) == 0
    moved = (space.vectors() != estimates.vectors()).any(axis=1)
    assert space.ids[moved].tolist() == estimates.estimated_ids.tolist()
    assert np.linalg.norm(space.vectors(), axis=1) == pytest.approx(1, abs=1e-4)


def test_a_player_needs_only_the_space(embedded, tmp_path, monkeypatch):
    player = Home(tmp_path / "card")
    shutil.copytree(embedded.music, player.music, ignore=shutil.ignore_patterns("*-2?.wav"))
    scan(player, jobs=1)
    share = load_space(embedded).subset(load_space(player).ids)
    save_space(player, share)
    write_song(player.music / "3-by hand.wav", style=3, seed=99, seconds=4)
    scan(player, jobs=1, measure="learned")
    assert styles_near(player, "3-by hand.wav") == {"3"}
    assert sum(array[0].nbytes for array in share.tracks.values()) <= 80

    with Library(player) as library:
        by_hand = list(library.tracks(load_space(player).estimated_ids))
    synced = with_real_vectors(embedded, share, by_hand)
    assert (len(synced), len(synced.estimated_ids)) == (21, 0)

    # After an upgrade that changes the compact descriptor, it fits a regression of its own.
    save_space(player, share)
    monkeypatch.setattr(COMPACT, "version", COMPACT.version + 1)
    assert len(update_space(player)) == 20
    with Analyses(player, write=True) as analyses:
        analyses.execute("UPDATE descriptors SET version = version + 1")
        analyses.execute("UPDATE revision SET value = 1")
    assert len(update_space(player)) == 21
    assert styles_near(player, "3-by hand.wav") == {"3"}


def test_a_sync_embeds_by_itself_and_replaces_a_players_estimate(scanned, tiny, tmp_path):
    install_model(scanned, tiny)
    player = Home(tmp_path / "card")
    run("run", player.path, "--tracks", 12, program=TONEWHEEL_SYNC)
    write_song(player.music / "3-by hand.wav", style=3, seed=99, seconds=4)
    assert scan(player, jobs=1).analysed == 1
    space = load_space(player)
    assert (space.measure, len(space), len(space.estimated_ids)) == ("learned", 13, 1)

    run("run", player.path, program=TONEWHEEL_SYNC)
    space = load_space(player)
    assert (len(space), len(space.estimated_ids), len(load_wheel(player).estimated)) == (13, 0, 0)


def test_two_networks_never_meet(embedded, tmp_path):
    old, wheel = load_space(embedded), load_wheel(embedded)
    wider = install_model(embedded, write_tiny_model(tmp_path / "wider", 24, tags=[]))
    write_song(embedded.music / "0-new.wav", seed=99, seconds=4)
    scan(embedded, jobs=1)
    with pytest.raises(KeyboardInterrupt):
        apply_model(embedded, jobs=1, progress=interrupt_after(25))
    meanwhile = update_space(embedded)
    assert len(meanwhile.estimated_ids) == 1
    assert np.array_equal(meanwhile.subset(old.ids).vectors(), old.vectors())

    assert embed_new(embedded).embedded == 0
    space = load_space(embedded)
    assert (space.version, len(space), len(space.estimated_ids)) == (wider.id, 25, 0)
    assert load_wheel(embedded).method != wheel.method


def test_going_back_to_compact_lasts_through_a_sync(embedded):
    scan(embedded, measure="compact")
    assert embed_new(embedded) is None
    assert load_space(embedded).measure == "compact"
    scan(embedded, measure="learned")
    assert load_space(embedded).measure == "learned"
    remove_model(embedded)
    assert embed_new(embedded) is None
    assert load_wheel(embedded).method == "compact"


def test_with_derived_data_lost_a_scan_falls_back_and_a_sync_restores(embedded):
    shutil.rmtree(embedded.derived)
    scan(embedded, jobs=1)
    assert (load_space(embedded).measure, len(load_wheel(embedded))) == ("compact", 24)
    assert embed_new(embedded).embedded == 24
    assert load_space(embedded).measure == "learned"


def test_tags_name_regions_and_filter_a_shuffle(embedded):
    noise = np.random.default_rng(0).normal(0, 0.1, (6, 40_000))
    for number, samples in enumerate(noise):
        write_audio(embedded.music / f"hiss {number}.wav", np.diff(samples, 2), 8000)
    scan(embedded, jobs=1)
    embed_new(embedded)
    listing = load_listing(embedded)
    with Library(embedded) as library:
        hissy = library.tracks(listing["id"][TrackFilter(words=["Hissy"]).mask(embedded, listing)])
        names = {track.path.stem for track in hissy}
    assert {f"hiss {number}" for number in range(6)} <= names
    assert not any(name.startswith("0-") for name in names)  # a style without drums
    assert any("hissy" in name for level in load_wheel(embedded).names for name in level)


def test_evaluate_uses_it_and_passes_over_what_is_not_embedded(embedded, tmp_path):
    paths = [*embedded.music.iterdir(), write_song(tmp_path / "0-outside.wav", seconds=1)]
    labels = tmp_path / "labels.csv"
    labels.write_text("path,genre\n" + "".join(f"{path},{path.name[0]}\n" for path in paths))
    result = evaluate(embedded, labels, k=3)
    assert result.scores["learned"].by_query.mean() > 0.9
    assert [failure.path for failure in result.passed_over] == paths[-1:]
    remove_model(embedded)
    with pytest.raises(TonewheelError, match="model install"):
        evaluate(embedded, labels, ["learned"])
