"""The network that a scan runs: its arithmetic, its installation, and its way to a card."""

import csv
import os
import shlex
import shutil
import socket
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import mutagen
import numpy as np
import pytest
import soxr
from click.testing import CliRunner

from tests.support.audio import song, write_audio, write_song
from tests.support.commands import SILENTLY, TONEWHEEL, TONEWHEEL_SYNC, at_a_terminal, records, run
from tests.support.models import musicnn_archive, plain_convolution
from tests.support.needs import shared
from tests.support.wheels import degrees_moved
from tonewheel.device.cli.model import install_command
from tonewheel.device.delivery.link import pair
from tonewheel.device.delivery.manifest import Asked
from tonewheel.device.delivery.pull import pull
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.scan.run import scan
from tonewheel.device.similarity.musicnn import release
from tonewheel.device.similarity.musicnn.network import ID, TAGS, hear, load_networks, network_id
from tonewheel.device.similarity.musicnn.release import install_network
from tonewheel.device.similarity.space import load_space
from tonewheel.device.similarity.spectral import log_mel
from tonewheel.device.wheel.model import load_wheel
from tonewheel.native.kernels import VARIANTS, forced
from tonewheel.sync.lan.access import Access, server_fingerprint
from tonewheel.sync.lan.server import lan_sync
from tonewheel.sync.learned.install import install_model, remove_model
from tonewheel.sync.refresh.run import sync_card

TIME = np.arange(48_000) / 16_000
SOUND = np.float32(
    0.3 * np.sin(2 * np.pi * (110 + 400 * TIME) * TIME) * np.exp(-8 * (TIME % 0.5))
    + 0.1 * np.sin(2 * np.pi * 3000 * TIME**3 / 9 + 1)
)


@pytest.fixture(scope="session")
def heard_once(scanned_once, tmp_path_factory):
    home = Home(shutil.copytree(scanned_once.path, tmp_path_factory.mktemp("heard") / "home"))
    install_network(home, musicnn_archive())
    scan(home, jobs=1)
    return home


@pytest.fixture
def heard(heard_once, home):
    shutil.copytree(heard_once.path, home.path)
    return home


def state(home):
    space = load_space(home)
    return space.measure, len(space), len(space.estimated_ids)


def plain_embedding(name, mel):
    """The whole network, dead filters too, term by term and in double precision."""
    weights = release.read_weights(musicnn_archive().read_bytes(), name)

    def normalised(number, values):
        gamma, beta, mean, variance = (
            weights["batch_normalization", number, name]
            for name in ("gamma", "beta", "moving_mean", "moving_variance")
        )
        return (values - mean) / np.sqrt(variance + 1e-3) * gamma + beta

    def layer(number, image):
        sums = plain_convolution(weights["conv2d", number, "kernel"][:, :, 0].T, image).T
        rectified = np.maximum(sums + weights["conv2d", number, "bias"], 0)
        return normalised(number + 1, rectified).max(axis=1).T

    image = normalised(0, mel)
    maps = [np.vstack([layer(number, image) for number in range(5)])]
    maps.append(layer(5, maps[0]))
    for number in (6, 7):
        maps.append(maps[-1] + layer(number, maps[-1]))
    features = np.vstack(maps)
    pooled = normalised(9, np.c_[features.max(axis=1), features.mean(axis=1)].reshape(-1))
    hidden = pooled @ weights["dense", 0, "kernel"] + weights["dense", 0, "bias"]
    return normalised(10, np.maximum(hidden, 0))


def test_it_agrees_with_a_plain_reference_and_that_with_the_original(heard_once):
    """The recorded values are musicnn 0.1.0's own, with TensorFlow and librosa, rounded."""
    mel = log_mel(SOUND, 16_000, 96, 512, 256)
    plain, plain_mtt = plain_embedding("MSD", mel), plain_embedding("MTT", mel[:, :48])
    every_20th = [0.471, 1.872, -0.136, -0.25, 2.249, -0.353, -0.157, -0.49, -0.756, -0.588]
    assert plain[::20] == pytest.approx(every_20th, abs=2e-3)
    tags = {"electronic": 0.1899, "jazz": 0.1462, "blues": 0.1351, "experimental": 0.1208}
    msd, mtt = load_networks(heard_once.network_file)
    for variant in VARIANTS:
        with forced(variant):
            (embedding,), (scores,) = msd([mel])
            assert mtt([mel[:, :48]])[0][0] == pytest.approx(plain_mtt, abs=2e-3)
        assert embedding == pytest.approx(plain, abs=1e-3)
        best = {TAGS[i]: scores[i] for i in np.argsort(-scores)[:4]}
        assert best == pytest.approx(tags, abs=3e-4)


def test_it_hears_the_scans_rate_as_it_would_its_own(heard_once):
    music = np.float32(song(style=5, seconds=3)).mean(axis=1)
    mel = log_mel(soxr.resample(music, 22_050, 16_000), 16_000, 96, 512, 256)
    plain, found = plain_embedding("MSD", mel), hear(heard_once.network_file, [music]).embedding
    assert np.linalg.norm(found - plain) < 0.1 * np.linalg.norm(plain)


def test_a_scan_uses_it_with_no_extra_and_playing_does_not_load_it(scanned):
    assert "tonewheel model install" in run("status").stdout
    run("model", "install", musicnn_archive())
    assert records("status")[0]["network"] == "waiting"
    program = [sys.executable, "-Ximporttime", *TONEWHEEL[1:]]
    imports = run("scan", "--jobs", 1, program=program).stderr
    assert "onnx" not in imports and "tonewheel.sync" not in imports
    assert state(scanned) == ("learned", 24, 0)
    assert "musicnn" not in run("play", *SILENTLY, program=program).stderr

    def style(entry):
        return entry["path"].rpartition("/")[2][0]

    lists = records("similar", "--all", "--raw", "-n", 3)
    assert np.mean([style(near) == style(it) for it in lists for near in it["similar"]]) > 0.9


def test_an_interrupted_upgrade_plays_on_and_keeps_its_orientation(scanned):
    def stop(stage, done, total):
        if stage == "Analysing" and done >= 15:
            raise KeyboardInterrupt

    before = load_wheel(scanned)
    install_network(scanned, musicnn_archive())
    with pytest.raises(KeyboardInterrupt):
        scan(scanned, jobs=1, progress=stop)
    assert state(scanned) == ("compact", 24, 0)
    assert scan(scanned, jobs=1).analysed == 9
    assert state(scanned) == ("learned", 24, 0)
    assert np.median(degrees_moved(before, load_wheel(scanned))) <= 45


def test_odd_new_tracks_get_real_vectors(heard):
    write_audio(heard.music / "silence.wav", np.zeros(4000), 22_050)
    write_audio(heard.music / "click.wav", np.ones(1), 48_000)
    write_song(heard.music / "2-new.wav", style=2, seed=99, seconds=4)
    report = scan(heard, jobs=1)
    assert (report.analysed, report.failures, state(heard)) == (3, [], ("learned", 27, 0))
    assert np.isfinite(load_space(heard).vectors()).all()


@pytest.mark.parametrize("count", [0, 1, 2])
def test_a_first_scan_of_next_to_nothing(heard_once, home, count):
    install_network(home, musicnn_archive())
    home.music.mkdir()
    for path in sorted(heard_once.music.iterdir())[:count]:
        shutil.copy(path, home.music)
    assert scan(home, jobs=1, early=True).tracks == count
    write_song(home.music / "later.wav", seed=99, seconds=4)
    scan(home, jobs=1)
    assert state(home) == ("learned", count + 1, 0)


def test_the_compact_measure_stays_once_it_is_chosen(heard):
    scan(heard, measure="compact")
    write_song(heard.music / "2-new.wav", style=2, seed=99, seconds=4)
    scan(heard, jobs=1)
    assert state(heard) == ("compact", 25, 0)
    assert scan(heard, jobs=1, measure="learned").analysed == 1
    assert state(heard) == ("learned", 25, 0)
    remove_model(heard)
    scan(heard)
    assert (state(heard), network_id(heard)) == (("compact", 25, 0), 0)


def test_lost_derived_data_comes_back_with_no_sync(heard):
    shutil.rmtree(heard.derived)
    scan(heard, jobs=1)
    assert state(heard) == ("learned", 24, 0)


def test_damaged_weights_are_never_run(heard):
    with open(heard.network_file, "r+b") as file:
        file.seek(100_000)
        file.write(b"rot!")
    write_song(heard.music / "2-new.wav", style=2, seed=99, seconds=4)
    scan(heard, jobs=1)
    assert state(heard) == ("learned", 25, 1)
    assert "network.arrays is damaged" in run("doctor", status=1).stdout
    install_network(heard, musicnn_archive())
    scan(heard, jobs=1)
    assert state(heard) == ("learned", 25, 0)


@pytest.mark.parametrize("way", ["card", "lan"])
def test_a_sync_carries_it_and_the_player_hears_only_what_is_new(heard, tmp_path, monkeypatch, way):
    card = Home(tmp_path / "card")
    if way == "card":
        sync_card(heard, card.path, Asked(tracks=12))
    else:
        monkeypatch.setattr("tonewheel.device.delivery.link._ROUNDS", 1)
        with lan_sync(heard) as url:
            with Access(heard, write=True) as access:
                code = access.new_code(server_fingerprint(heard))
            pair(card, url, code)
            pull(card, asked=Asked(tracks=12))
    write_song(card.music / "3-by hand.wav", style=3, seed=99, seconds=4)
    assert scan(card, jobs=1).analysed == 1
    assert state(card) == ("learned", 13, 0)
    assert load_space(card).model_revision == load_space(heard).model_revision


def test_a_home_and_its_cards_have_one_network_at_a_time(heard, tiny, tmp_path):
    card = Home(tmp_path / "card")
    sync_card(heard, card.path, Asked(tracks=6))
    other = install_model(heard, tiny)
    sync_card(heard, card.path)
    assert scan(card).analysed == 0
    assert load_space(card).version == load_space(heard).version == other.id

    (tmp_path / musicnn_archive().name).symlink_to(musicnn_archive())
    assert "MSD_musicnn" in run("model", "install", tmp_path, program=TONEWHEEL_SYNC).stdout
    assert records("model", "apply", program=TONEWHEEL_SYNC) == [{"embedded": 24, "failed": 0}]
    sync_card(heard, card.path)
    assert scan(card).analysed == 0
    assert load_space(card).version == network_id(card) == ID


def test_it_is_downloaded_and_a_failure_leaves_nothing(home, monkeypatch):
    handler = partial(SimpleHTTPRequestHandler, directory=musicnn_archive().parent)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/"
        for url, cause in ((address + "gone", "can't be downloaded"), (address, "SHA-256 differs")):
            monkeypatch.setattr(release, "_URL", url)
            with pytest.raises(TonewheelError, match=cause):
                install_network(home)
        assert not home.path.exists()
        monkeypatch.setattr(release, "_URL", address + release.ARCHIVE)
        install_network(home)
        server.shutdown()
    assert network_id(home) == ID


def test_an_altered_archive_is_refused(home, tmp_path):
    altered = tmp_path / musicnn_archive().name
    altered.write_bytes(musicnn_archive().read_bytes() + b"\0")
    assert "SHA-256 differs" in run("model", "install", altered, status=1).stderr
    assert not network_id(home)


@pytest.mark.parametrize(("answer", "said"), [("n", "Going on without"), ("y", "can't be downl")])
def test_a_scan_at_a_terminal_offers_it_once(scanned, answer, said):
    # A proxy on a port that doesn't listen stands for having no connection.
    closed = socket.socket()
    closed.bind(("127.0.0.1", 0))
    proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
    offline = os.environ | {"https_proxy": proxy, "no_proxy": ""}
    with closed:
        first = at_a_terminal([*TONEWHEEL, "scan"], f"{answer}\n", offline)
        second = at_a_terminal([*TONEWHEEL, "scan"], f"{answer}\n", offline)
    assert "Download it" in first and said in first
    assert "Download it" not in second
    assert "tonewheel model install" in run("status").stdout


def test_set_up_installs_it_once_and_replaces_no_other(home, tiny, tmp_path):
    run("model", "install", "--once", musicnn_archive())
    assert network_id(home) == ID
    remove_model(home)
    other = Home(tmp_path / "other")
    install_model(other, tiny)
    for each in (home, other):
        run("--home", each.path, "model", "install", "--once", musicnn_archive())
        assert not network_id(each)


def test_a_player_keeps_its_network_when_home_has_none(scanned, tmp_path):
    card = Home(tmp_path / "card")
    sync_card(scanned, card.path, Asked(tracks=8))
    install_network(card, musicnn_archive())
    sync_card(scanned, card.path, Asked(tracks=12))
    assert len(load_wheel(card)) == 12
    scan(card, jobs=1)
    assert state(card) == ("learned", 12, 0)
    sync_card(scanned, card.path)
    assert state(card) == ("learned", 12, 0)


def test_real_music_without_tags_has_good_neighbours_and_names(home):
    folder = shared("emotify")
    with open(folder / "labels.csv") as file:
        labels = list(csv.DictReader(file))
    home.music.mkdir(parents=True)
    for number, label in enumerate(labels):
        mutagen.File(shutil.copy(folder / label["path"], home.music / f"{number}.mp3")).delete()
    install_network(home, musicnn_archive())
    scan(home)

    def label_of(entry):
        return labels[int(Path(entry["path"]).stem)]

    hits = []
    for entry in records("similar", "--all", "--raw", "-n", 30):
        own, near = label_of(entry), map(label_of, entry["similar"])
        hits += [n["genre"] == own["genre"] for n in near if n["artist"] != own["artist"]][:5]
    assert np.mean(hits) > 0.68
    classical = [entry for entry in records("wheel") if label_of(entry)["genre"] == "classical"]
    assert np.mean(["classical" in entry["region"] for entry in classical]) > 0.8
    assert not any("jazz" in entry["region"] for entry in classical)
    for word in ("relaxing", "energetic", "party", "happy", "sad", "instrumental", "piano"):
        assert records("shuffle", "--word", word, "-n", 1)


def test_set_up_leaves_a_chosen_measure_alone(scanned):
    run("scan", "--measure", "compact")
    run("model", "install", "--once", musicnn_archive())
    assert not network_id(scanned)


def test_set_up_downloads_nothing_for_a_home_that_cannot_keep_it(home, monkeypatch):
    fetched = []
    monkeypatch.setattr(release, "_download", lambda progress: fetched.append(1) or b"")
    home.path.mkdir(parents=True)
    home.kept.symlink_to("gone/kept")
    assert CliRunner().invoke(install_command, ["--once", "--home", str(home.path)]).exit_code
    assert not fetched


def test_a_scan_in_a_terminals_background_asks_nothing(scanned):
    said = at_a_terminal(["bash", "-c", f"set -m; {shlex.join([*TONEWHEEL, 'scan'])} & wait $!"])
    assert "Tracks: 24" in said and "Download it" not in said


def test_status_tells_a_network_that_waits_or_is_damaged(scanned, tiny):
    install_model(scanned, tiny)
    run("model", "apply", program=TONEWHEEL_SYNC)
    assert records("status")[0]["network"] == "in use"
    install_network(scanned, musicnn_archive())
    assert records("status")[0]["network"] == "waiting"
    scanned.network_file.write_bytes(b"")
    assert "damaged" in run("status").stdout


def test_a_track_plays_on_if_only_the_network_fails_on_it(scanned):
    def lose_the_network(stage, done, total):
        if stage == "Analysing":
            scanned.network_file.unlink(missing_ok=True)

    install_network(scanned, musicnn_archive())
    report = scan(scanned, jobs=1, progress=lose_the_network)
    assert (len(report.failures), report.missing, len(load_wheel(scanned))) == (24, 0, 24)
