"""Against a loopback server that follows ListenBrainz's documentation, and keeps every repeat."""

import json
import shutil
import time
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fetch.network import FakeClock, Fence, Server, redirect
from tests.refresh.helpers import snapshot, sync, tracks
from tests.refresh.test_lan import new_code
from tests.support.audio import write_song
from tests.support.commands import TONEWHEEL_SYNC, run
from tonewheel.device.delivery.link import pair
from tonewheel.device.delivery.pull import pull
from tonewheel.device.history.importing import import_history
from tonewheel.device.history.log import Event, History
from tonewheel.device.home import Home
from tonewheel.device.scan.run import scan
from tonewheel.sync.lan.server import lan_sync
from tonewheel.sync.refresh import submitting
from tonewheel.sync.refresh.submitting import submit_listens

TOKEN = "0b5ec2e7-made-up-token"
THEN = 1_750_000_000
PER_WINDOW, WINDOW = 5, 10


class ListenBrainz:
    def __init__(self, home, fence):
        self.home, self.fence, self.clock = home, fence, FakeClock()
        self.clock.now = time.time()
        self.listens, self.mishaps, self.refused_titles = [], [], set()
        self.shows_listens, self.is_limited, self.too_fast = True, False, 0
        self._window, self._used = 0, 0
        self.server = Server(fence, self.clock, self._limited)
        self.configure()

    def configure(self, token=TOKEN, url=None):
        url = url or f"{self.server.url}/apis/lb"
        self.home.settings_file.write_text(
            f"[listenbrainz]\ntoken = {json.dumps(token)}\nurl = '{url}'"
        )

    def submit(self):
        return submit_listens(self.home, clock=self.clock)

    @property
    def times(self):
        return sorted(listen["listened_at"] for listen in self.listens)

    def _limited(self, request):
        if request.time >= self._window + WINDOW or not self.is_limited:
            self._window, self._used = request.time, 0
        self._used += 1
        limits = {
            "X-RateLimit-Remaining": max(0, PER_WINDOW - self._used),
            "X-RateLimit-Reset-In": int(self._window + WINDOW - request.time),
        }
        if self._used > PER_WINDOW:
            self.too_fast += 1
            return 429, limits, {"code": 429}
        mishap = self.mishaps.pop(0) if self.mishaps and request.method == "POST" else None
        if isinstance(mishap, tuple):
            return mishap
        status, body = self._answer(request)
        return (lambda stream: None) if mishap == "lost reply" else (status, limits, body)

    def _answer(self, request):
        path = request.path.removeprefix("/apis/lb/1")
        if (given := request.headers["Authorization"]) != f"Token {TOKEN}":
            return 401, {"code": 401, "error": f"Invalid: {given}"}
        if path == "/validate-token":
            return 200, {"valid": True, "user_name": "a b/c"}
        if path == "/user/a%20b%2Fc/listens" and self.shows_listens:
            older = [e for e in self.listens if e["listened_at"] < int(request.query["max_ts"])]
            older.sort(key=lambda listen: -listen["listened_at"])
            return 200, {"payload": {"listens": older[: min(1000, int(request.query["count"]))]}}
        if path != "/submit-listens":
            return 404, {"code": 404}
        sent = json.loads(request.body)
        payload = sent["payload"]
        fits = 0 < len(payload) <= 1000 and len(request.body) <= 10_240 * len(payload)
        if not (fits and sent["listen_type"] == "import" and all(map(self._is_valid, payload))):
            return 400, {"code": 400, "error": "invalid"}
        self.listens += payload
        return 200, {"status": "ok"}

    def _is_valid(self, listen):
        track = listen["track_metadata"]
        details = track["additional_info"]
        return (
            len(listen) == 2
            and 1_033_410_600 <= listen["listened_at"] < time.time() + 3600
            and track["artist_name"].strip()
            and track["track_name"].strip() not in {"", *self.refused_titles}
            and details["duration_ms"] > 0
            and all(map(uuid.UUID, details.get("artist_mbids", [])))
        )


@pytest.fixture
def service(stocked, monkeypatch):
    service = ListenBrainz(stocked, Fence(monkeypatch))
    yield service
    service.server.close()


def finish(player, count, run=7):
    """Log so many finishes of four seconds, and return when they began."""
    ids, ends = sorted(tracks(player)), [THEN + 100_000 * run + 10 * n for n in range(count)]
    with History(player, write=True) as history:
        history.merge(
            Event(run, n + 1, 1000 * end, ids[n % len(ids)], "finished", 4, end)
            for n, end in enumerate(ends)
        )
    return [end - 4 for end in ends]


def test_a_card_with_no_clock_cloned_and_restored(stocked, card, service, tmp_path):
    sync(stocked, card, tracks=4)
    ids = sorted(tracks(card))
    with History(card, write=True) as history:
        history.merge(Event(5, n, n, id, "finished", 4) for n, id in enumerate(ids, start=1))
    clone = Home(shutil.copytree(card.path, tmp_path / "clone"))
    assert sync(stocked, card, dry_run=True).submitted == 0 and not service.server.requests
    service.shows_listens = False
    assert sync(stocked, card).submitted == 4
    assert sync(stocked, clone).submitted == sync(stocked, card).submitted == 0
    titles = sorted(listen["track_metadata"]["track_name"] for listen in service.listens)
    assert titles == sorted(tracks(stocked)[id].tags.title for id in ids)
    files = snapshot(card.path) | snapshot(stocked.path)
    assert [p for p, (_, data) in files.items() if TOKEN.encode() in data] == [
        stocked.settings_file
    ]


def test_over_the_lan(stocked, card, service):
    with lan_sync(stocked) as url:
        service.fence.ports.add(int(url.rpartition(":")[2]))
        pair(card, url, new_code(stocked))
        pull(card, url)
        began = finish(card, 3)
        service.configure(token="wrong-token")
        (problem,) = pull(card, url).problems
        assert "Check 'token'" in problem and "wrong-token" not in problem
        service.configure()
        assert [pull(card, url).submitted for _ in range(2)] == [3, 0]
    assert service.times == began


def test_the_command_tells_and_never_shows_the_token(stocked, card, service):
    finish(stocked, 2)
    for token in ([TOKEN], f"{TOKEN} x"):
        service.configure(token=token)
        done = run("run", card.path, "--tracks", 2, program=TONEWHEEL_SYNC)
        assert "'token' must be" in done.stderr and TOKEN not in done.stdout + done.stderr
    service.configure(token=f" {TOKEN}\n", url=f"{service.server.url}/apis/lb/1/")
    assert "Listens submitted: 2." in run("run", card.path, program=TONEWHEEL_SYNC).stdout


def test_without_a_token_nothing_leaves(stocked, card, service):
    finish(stocked, 2)
    service.configure(token="")
    assert not sync(stocked, card, tracks=2).problems and not service.server.requests


def test_only_our_own_real_finishes_go(stocked, service, tmp_path):
    track = next(iter(tracks(stocked).values()))
    row = {"path": str(track.path), "outcome": "finished", "time": THEN}
    (file := tmp_path / "old.jsonl").write_text(f"{json.dumps(row)}\n" * 2)
    assert import_history(stocked, file).added == 2
    others = [("skipped", 4, THEN), ("stopped", 4, THEN), ("like", None, THEN)]
    others += [("finished", 1, THEN), ("finished", 4, None), ("finished", 4, time.time() + 9000)]
    with History(stocked, write=True) as history:
        history.merge(Event(3, n, n, track.id, *other) for n, other in enumerate(others, start=1))
        history.merge([Event(4, 1, 1, track.id, "finished", 4, THEN, undone=True)])
        # As 0.1.0 stored two equal rows of an import.
        history.merge(Event(6, n, 1, track.id, "finished", 4, THEN) for n in (0, 1))
    began = finish(stocked, 1)
    assert service.submit() == submitting.SubmissionReport(1)
    assert service.times == began


def test_another_homes_export_never_goes_and_our_own_still_does(stocked, service, tmp_path):
    began = finish(stocked, 2)
    own = run("history", "--json", "--home", stocked.path).stdout.splitlines()
    theirs = [json.dumps(row | {"run": 9, "time": THEN}) for row in map(json.loads, own)]
    (file := tmp_path / "export.jsonl").write_text("\n".join(own + theirs))
    assert import_history(stocked, file).added == 2
    assert service.submit() == submitting.SubmissionReport(2)
    assert service.times == began


def test_many_keep_to_the_limits_and_a_restored_home_repeats_none(stocked, service):
    service.is_limited = True
    began = finish(stocked, 2600)
    assert service.submit().submitted == 2600
    for store in stocked.path.glob("*/submissions.db*"):
        store.unlink()
    began += finish(stocked, 3, run=8)
    assert not service.submit().problems
    assert service.times == began and not service.too_fast


MISHAPS = [
    "lost reply",
    (503, {}, ""),
    (429, {"X-RateLimit-Reset-In": 30}, ""),
    (400, {}, ""),
    None,
]


def test_each_goes_once_whatever_fails(stocked, service, monkeypatch):
    monkeypatch.setattr(submitting, "_BATCH", 2)
    began = []

    @settings(max_examples=12)
    @given(st.lists(st.sampled_from(MISHAPS), max_size=8))
    def check(mishaps):
        began.extend(finish(stocked, 5, run=len(began) + 1))
        service.mishaps = list(mishaps)
        for _ in range(len(mishaps) + 1):
            report = service.submit()
        assert service.times == began and not report.problems

    check()


def test_a_listen_in_doubt_is_repeated_unchanged_after_a_retag(stocked, service, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    finish(stocked, 1)
    service.shows_listens = False
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(submitting.SubmissionStore, "finish", interrupt)
        service.submit()
    write_song(tracks(stocked)[min(tracks(stocked))].path, 0, seconds=4, artist="A", title="New")
    scan(stocked, jobs=1)
    service.submit()
    first, second = service.listens
    assert first == second


def test_a_rejected_listen_holds_up_no_others(stocked, service):
    finish(stocked, 20)
    service.refused_titles = {title := tracks(stocked)[min(tracks(stocked))].tags.title}
    report = service.submit()
    assert report.submitted == 19 and f"rejects '{title}'" in report.problems[0]
    service.refused_titles = set()
    assert service.submit().submitted == 1 and len(set(service.times)) == 20


def test_a_long_pause_is_remembered(stocked, service):
    finish(stocked, 1)
    service.mishaps = [(429, {"X-RateLimit-Reset-In": 600}, "")]
    assert "pause" in service.submit().problems[0]
    asked = len(service.server.requests)
    assert service.submit().problems and len(service.server.requests) == asked
    service.clock.sleep(601)
    assert service.submit().submitted == 1


def test_the_token_reaches_no_other_host(stocked, service, monkeypatch):
    finish(stocked, 1)
    other = Server(service.fence, service.clock, lambda request: {"status": "ok"})
    monkeypatch.setenv("http_proxy", other.url)
    service.fence.names = {"nas.test": ["127.0.0.1"], "far.test": ["11.22.33.44"]}
    service.configure(url=f"http://nas.test:{service.server.port}/apis/lb")
    service.mishaps = [redirect(other.url), (200, {}, "<html>Log in</html>")]
    for _ in range(2):
        assert "Check 'url'" in service.submit().problems[0]
    service.configure(url="http://far.test")
    assert "must start with https://" in service.submit().problems[0]
    service.configure(url="https://api.listenbrainz.org")
    assert "require a contact" in service.submit().problems[0]
    other.close()
    service.configure()
    assert service.submit().submitted == 1 and not other.requests
