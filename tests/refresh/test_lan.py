import http.client
import re
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.refresh.helpers import assert_consistent, counts, events, listen, sync, tracks
from tests.support.commands import TONEWHEEL_SYNC, records, run
from tests.support.damage import damage
from tonewheel.device.delivery.link import (
    Link,
    RequestRefused,
    Unreachable,
    pair,
    paired_link,
    pairing_key,
    proof,
)
from tonewheel.device.delivery.manifest import Asked, Offer, PairingReply, PairingRequest
from tonewheel.device.delivery.pull import pull
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.sync.lan.access import Access, server_fingerprint
from tonewheel.sync.lan.server import lan_sync
from tonewheel.sync.refresh import sending


@pytest.fixture
def url(stocked):
    with lan_sync(stocked) as url:
        yield url


@pytest.fixture
def player(stocked, card, url):
    pair(card, url, new_code(stocked))
    return card


def new_code(home):
    with Access(home, write=True) as access:
        return access.new_code(server_fingerprint(home))


@pytest.mark.cold
def test_pair_pull_and_revoke_through_the_commands(stocked, card, url):
    assert "not paired" in run("--home", card.path, "pull", url, status=1).stderr
    (made,) = records("pair", program=TONEWHEEL_SYNC)
    options = ["--code", made["code"].lower(), "--tracks", 6, "--name", "Kitchen"]
    (first,) = records("--home", card.path, "pull", url, *options)
    assert (first["added"], first["removed"], first["kept"]) == (6, 0, 0)
    assert_consistent(card)
    for secret in (
        card.kept / "pairing.json",
        stocked.kept / "lan.pem",
        stocked.kept / "access.db",
    ):
        assert secret.stat().st_mode & 0o077 == 0
    said = [run("players", "revoke", "kitchen", program=TONEWHEEL_SYNC).stdout for _ in range(2)]
    assert said == ["Kitchen is no longer paired.\n", "Kitchen was not paired.\n"]
    assert "not paired" in run("--home", card.path, "pull", status=1).stderr


def test_the_lan_and_the_card_are_one_player(stocked, player):
    pull(player, asked=Asked(tracks=6, transcode="opus"))
    listen(player, list(tracks(player))[:4], "skipped")
    foretold = sync(stocked, player, dry_run=True)
    report = pull(player)
    assert {c.track.id for c in report.added} == {c.track.id for c in foretold.added}
    assert counts(report) == (4, 4, 2)
    assert events(stocked) == events(player)
    assert_consistent(player)
    assert counts(sync(stocked, player)) == counts(pull(player)) == (0, 0, 6)
    assert not list((stocked.derived / "outbox").iterdir())


def test_a_code_is_for_one_player_a_few_guesses_and_ten_minutes(stocked, card, url, monkeypatch):
    monkeypatch.setattr("tonewheel.device.delivery.link._ROUNDS", 1)
    pair(card, url, code := new_code(stocked))
    with pytest.raises(RequestRefused, match="expired"):
        pair(card, url, code)
    code = new_code(stocked)
    for guess in [*(digit * 12 for digit in "01234"), code]:
        with pytest.raises(RequestRefused):
            pair(card, url, guess)
    code, later = new_code(stocked), time.time() + 601
    monkeypatch.setattr(time, "time", lambda: later)
    with pytest.raises(RequestRefused):
        pair(card, url, code)


def test_another_computer_can_neither_relay_a_pairing_nor_stand_in(stocked, player, url, tmp_path):
    stranger = Home(tmp_path / "stranger")
    key = pairing_key(new_code(stocked), server_fingerprint(stranger))
    with pytest.raises(RequestRefused):
        Link(url).call("pair", PairingRequest("x", "x", proof(key, "player", "x")), PairingReply)
    with lan_sync(stranger) as other, pytest.raises(TonewheelError, match="not the computer"):
        pull(player, other)


def test_a_home_must_prove_that_it_knows_the_code(card, url, monkeypatch):
    monkeypatch.setattr(Access, "admit", lambda *_: PairingReply("token", "made up"))
    with pytest.raises(TonewheelError, match="doesn't know the code"):
        pair(card, url, "0" * 12)
    assert not (card.kept / "pairing.json").exists()


def test_a_player_reads_only_what_it_is_offered(stocked, player, url, tmp_path):
    link, track = paired_link(player), next(iter(tracks(stocked)))
    for route in (f"tracks/{track}", "knowledge/../../kept/lan.pem", "kept/history.db"):
        assert "not found" in link.download(route, Offer(10), tmp_path / "file")
    for route in ("hello", "history", "plan", "knowledge", "prepare", "cover", "done"):
        with pytest.raises(RequestRefused, match="not paired"):
            Link(url).call(route, None, bool)
    for message in ("text", [[1, 2, 3, 4, "adored"]], [[2**70, 2, 3, 4, "like"]]):
        with pytest.raises(RequestRefused, match=r"says: (?!.*Server Error)"):
            link.call("history", message, bool)


def test_a_player_cannot_be_told_to_write_outside(player, tmp_path, monkeypatch):
    names = iter(["../../a.flac", f"{tmp_path}/b.flac", "..\\..\\c.flac"])
    honest = sending.transfer_for
    monkeypatch.setattr(sending, "transfer_for", lambda *a: replace(honest(*a), name=next(names)))
    assert counts(pull(player, asked=Asked(tracks=3))) == (3, 0, 0)
    assert len(list(player.music.rglob("*.flac"))) == 3
    assert_consistent(player)


def test_a_transfer_resumes_and_is_checked(stocked, player, monkeypatch):
    read, received = http.client.HTTPResponse.read1, []
    originals = tracks(stocked)
    sizes = {str(track.size) for track in originals.values()}

    def read_until_cut(response, size):
        if sum(received) > cut_at:
            raise ConnectionResetError
        block = read(response, size)
        if response.headers["Content-Range"].partition("/")[2] in sizes:
            received.append(len(block))
        return block

    monkeypatch.setattr(http.client.HTTPResponse, "read1", read_until_cut)
    cut_at = 400_000
    with pytest.raises(Unreachable):
        pull(player, asked=Asked(tracks=8))
    damaged = max(player.music.glob(".*/*-*"), key=lambda file: file.stat().st_size)
    damaged.write_bytes(bytes(damaged.stat().st_size))
    twice = originals[int(damaged.name.partition("-")[0])].size
    cut_at = float("inf")
    assert counts(pull(player)) == (8, 0, 0)
    assert sum(received) == twice + sum(track.size for track in tracks(player).values())
    for track in tracks(player).values():
        assert track.path.read_bytes() == originals[track.id].path.read_bytes()


def test_another_version_hands_over_its_history_and_no_more(stocked, player, monkeypatch):
    pull(player, asked=Asked(tracks=2))
    listen(player, before := tracks(player), "skipped")
    monkeypatch.setattr("tonewheel.sync.lan.server.inventory", SimpleNamespace(formats=dict))
    with pytest.raises(TonewheelError, match="another version"):
        pull(player)
    assert (tracks(player), len(events(stocked))) == (before, 2)


def test_both_ends_stay_paired_when_their_stores_are_lost(stocked, player, caplog):
    pull(player, asked=Asked(tracks=3))
    fingerprint = server_fingerprint(stocked)
    for store in (
        player.kept / "pairing.json",
        stocked.kept / "access.db",
        stocked.kept / "lan.pem",
    ):
        damage(store, "empty")
    assert server_fingerprint(stocked) == fingerprint

    report = pull(player)
    assert counts(report) == (0, 0, 3)
    assert sum("restored" in problem for problem in report.problems) == 3
    assert re.search("On .*: kept/pairing.json was empty", caplog.text)
    for secret in (player.backups / "pairing.json", stocked.backups / "access.db"):
        assert secret.stat().st_mode & 0o077 == 0


def test_a_restore_brings_no_revoked_token_back(stocked, player):
    (known,) = records("players", program=TONEWHEEL_SYNC)
    run("players", "revoke", known["id"], program=TONEWHEEL_SYNC)
    damage(stocked.kept / "access.db", "empty")
    with pytest.raises(RequestRefused, match="not paired"):
        pull(player)
